/* Completion queues and their channels. */

typedef struct {
    Link link;
    struct ibv_wc wc;
    void *qp;
} Done;

typedef struct {
    struct ibv_cq cq;
    Fifo done;
    int armed;
} Cq;

typedef struct {
    struct ibv_comp_channel channel;
    Cq *cq;
} Channel;

static void complete(void *qp, struct ibv_cq *base, struct ibv_wc wc) {
    Cq *cq = (Cq *)base;
    Done *d = NEW(Done);
    d->wc = wc;
    d->qp = qp;
    push(&cq->done, d);
    if (cq->armed && base->channel) {
        cq->armed = 0;
        eventfd_write(base->channel->fd, 1);
    }
}

static int poll_cq(struct ibv_cq *base, int room, struct ibv_wc *out) {
    int n = 0;
    Done *d;
    if (!__atomic_load_n(&((Cq *)base)->done.head, __ATOMIC_RELAXED)) return 0;
    LOCK;
    while (n < room && (d = pop(&((Cq *)base)->done))) {
        out[n++] = d->wc;
        free(d);
    }
    UNLOCK;
    return n;
}

static int arm(struct ibv_cq *base, int solicited) {
    LOCK;
    ((Cq *)base)->armed = 1;
    UNLOCK;
    return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *c) {
    Channel *ch = NEW(Channel);
    ch->channel.context = c;
    ch->channel.fd = eventfd(0, EFD_SEMAPHORE);
    return &ch->channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *ch) { return close(ch->fd); }

struct ibv_cq *ibv_create_cq(struct ibv_context *c, int size, void *user, struct ibv_comp_channel *ch,
                             int vector) {
    if (size > 1000 && is_among("SOFTVERBS_CLOSED", c)) return errno = EIO, NULL;
    Cq *cq = NEW(Cq);
    cq->cq.context = c;
    cq->cq.cqe = size;
    cq->cq.cq_context = user;
    cq->cq.channel = ch;
    if (ch) ((Channel *)ch)->cq = cq;
    return &cq->cq;
}

int ibv_destroy_cq(struct ibv_cq *cq) {
    LOCK;
    cq->channel = 0;
    UNLOCK;
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *ch, struct ibv_cq **cq, void **user) {
    eventfd_t one;
    if (eventfd_read(ch->fd, &one)) return -1;
    *cq = &((Channel *)ch)->cq->cq;
    *user = (*cq)->cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned n) {}
