/* Queue pairs: posting work, and flushing it. */

enum { REQUEST, ACCEPT, REJECT, READY, SEND, WRITE, READ, ANSWER };

typedef struct {
    Link link;
    int kind, status;
    unsigned key;
    uint64_t at, wanted, bytes;
    char data[];
} Frame;

typedef struct {
    Link link;
    uint64_t id;
    int opcode, signaled, count;
    struct ibv_sge parts[8];
} Work;

typedef struct Id {
    struct rdma_cm_id id;
    int socket, open, gone, established, closed;
    Fifo out;
    struct Id *listener;
} Id;

typedef struct {
    struct ibv_qp qp;
    Fifo receives, sent;
    Id *id;
    int broken, signal_all;
} Qp;

static Frame *frame(int kind, size_t bytes) {
    Frame *f = calloc(1, sizeof *f + bytes);
    f->kind = kind;
    f->bytes = bytes;
    return f;
}

static void emit(Id *id, Frame *f) {
    push(&id->out, f);
    pthread_cond_broadcast(&changed);
}

static void flush(Qp *qp) {
    qp->broken = 1;
    for (Work *w; (w = pop(&qp->sent)); free(w))
        complete(qp, qp->qp.send_cq, (struct ibv_wc){.wr_id = w->id, .status = IBV_WC_WR_FLUSH_ERR});
    for (Work *w; (w = pop(&qp->receives)); free(w))
        complete(qp, qp->qp.recv_cq,
                 (struct ibv_wc){.wr_id = w->id, .status = IBV_WC_WR_FLUSH_ERR, .opcode = IBV_WC_RECV});
    pthread_cond_broadcast(&changed);
}

static Work *work(uint64_t id, struct ibv_sge *parts, int count) {
    Work *w = NEW(Work);
    w->id = id;
    w->count = count;
    memcpy(w->parts, parts, count * sizeof *parts);
    return w;
}

static int scatter(Work *w, char *data, size_t bytes) {
    for (int i = 0; i < w->count && bytes; i++) {
        size_t n = bytes < w->parts[i].length ? bytes : w->parts[i].length;
        char *to = translate(w->parts[i].lkey, w->parts[i].addr, n, IBV_ACCESS_LOCAL_WRITE);
        if (!to) return IBV_WC_LOC_PROT_ERR;
        memcpy(to, data, n);
        data += n;
        bytes -= n;
    }
    return bytes ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
}

static int post_recv(struct ibv_qp *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    Qp *qp = (Qp *)base;
    LOCK;
    for (; wr; wr = wr->next) push(&qp->receives, work(wr->wr_id, wr->sg_list, wr->num_sge));
    if (qp->broken) flush(qp);
    pthread_cond_broadcast(&changed);
    UNLOCK;
    return 0;
}

static int post_send(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    Qp *qp = (Qp *)base;
    LOCK;
    for (; wr; wr = wr->next) {
        Work *w = work(wr->wr_id, wr->sg_list, wr->num_sge);
        w->signaled = qp->signal_all || wr->send_flags & IBV_SEND_SIGNALED;
        size_t bytes = 0;
        for (int i = 0; i < w->count; i++) bytes += w->parts[i].length;
        int kind = wr->opcode == IBV_WR_SEND         ? SEND
                   : wr->opcode == IBV_WR_RDMA_WRITE ? WRITE
                   : wr->opcode == IBV_WR_RDMA_READ  ? READ
                                                     : -1;
        if (kind < 0) {
            fprintf(stderr, "[adapter] no opcode %d\n", wr->opcode);
            abort();
        }
        w->opcode = kind == SEND ? IBV_WC_SEND : kind == WRITE ? IBV_WC_RDMA_WRITE : IBV_WC_RDMA_READ;
        push(&qp->sent, w);
        if (qp->broken) {
            flush(qp);
            continue;
        }
        Frame *f = frame(kind, kind == READ ? 0 : bytes);
        f->key = wr->wr.rdma.rkey;
        f->at = wr->wr.rdma.remote_addr;
        f->wanted = bytes;
        char *to = f->data;
        for (int i = 0; kind != READ && i < w->count; to += w->parts[i++].length) {
            struct ibv_sge p = w->parts[i];
            char *from = wr->send_flags & IBV_SEND_INLINE || !p.length
                             ? (char *)p.addr
                             : translate(p.lkey, p.addr, p.length, 0);
            if (!from) {
                fprintf(stderr, "[adapter] a local key does not cover its bytes\n");
                abort();
            }
            memcpy(to, from, p.length);
        }
        emit(qp->id, f);
    }
    UNLOCK;
    return 0;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *a) {
    if (a->cap.max_inline_data > 828 || a->qp_type != IBV_QPT_RC) return errno = EINVAL, NULL;
    Qp *qp = NEW(Qp);
    qp->signal_all = a->sq_sig_all;
    qp->qp = (struct ibv_qp){.context = pd->context,
                             .pd = pd,
                             .send_cq = a->send_cq,
                             .recv_cq = a->recv_cq,
                             .qp_type = a->qp_type,
                             .qp_context = a->qp_context};
    return &qp->qp;
}

int ibv_destroy_qp(struct ibv_qp *qp) { return 0; }

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *a, int mask) {
    if (mask & IBV_QP_STATE && a->qp_state == IBV_QPS_ERR) {
        LOCK;
        flush((Qp *)qp);
        UNLOCK;
    }
    return 0;
}
