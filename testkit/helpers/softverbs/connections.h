/* The connection manager, and the threads that play the adapter. */

typedef struct {
    Link link;
    struct rdma_cm_event event;
    char data[256];
} Event;

typedef struct {
    struct rdma_event_channel channel;
    Fifo events;
} Events;

static void tell(Id *id, int what, int status, Frame *f) {
    Events *to = (Events *)id->id.channel;
    if (!to || id->gone) return;
    Event *e = NEW(Event);
    e->event.id = &id->id;
    e->event.event = what;
    e->event.status = status;
    if (id->listener) e->event.listen_id = &id->listener->id;
    if (f && f->bytes) {
        memcpy(e->data, f->data, f->bytes);
        e->event.param.conn.private_data = e->data;
        e->event.param.conn.private_data_len = f->bytes;
    }
    push(&to->events, e);
    eventfd_write(to->channel.fd, 1);
}

struct rdma_event_channel *rdma_create_event_channel(void) {
    Events *e = NEW(Events);
    e->channel.fd = eventfd(0, EFD_SEMAPHORE);
    return &e->channel;
}

void rdma_destroy_event_channel(struct rdma_event_channel *c) { close(c->fd); }

int rdma_get_cm_event(struct rdma_event_channel *c, struct rdma_cm_event **out) {
    for (;;) {
        eventfd_t one;
        if (eventfd_read(c->fd, &one)) return -1;
        LOCK;
        Event *e = pop(&((Events *)c)->events);
        UNLOCK;
        if (!((Id *)e->event.id)->gone) return *out = &e->event, 0;
    }
}

int rdma_ack_cm_event(struct rdma_cm_event *e) { return 0; }

int rdma_create_id(struct rdma_event_channel *c, struct rdma_cm_id **out, void *user,
                   enum rdma_port_space ps) {
    Id *id = NEW(Id);
    id->id.channel = c;
    id->id.context = user;
    id->id.ps = ps;
    id->socket = -1;
    *out = &id->id;
    return 0;
}

int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *c) {
    LOCK;
    id->channel = c;
    UNLOCK;
    return 0;
}

int rdma_disconnect(struct rdma_cm_id *base) {
    Id *id = (Id *)base;
    LOCK;
    id->open = 0;
    if (base->qp) flush((Qp *)base->qp);
    pthread_cond_broadcast(&changed);
    UNLOCK;
    return 0;
}

/* mlx5 takes a destroyed queue pair's entries out of its queues. */
static void purge(struct ibv_cq *base, void *qp) {
    Fifo all = ((Cq *)base)->done;
    ((Cq *)base)->done = (Fifo){0};
    for (Done *d; (d = pop(&all));)
        if (d->qp == qp)
            free(d);
        else
            push(&((Cq *)base)->done, d);
}

int rdma_destroy_id(struct rdma_cm_id *base) {
    Id *id = (Id *)base;
    LOCK; /* What was posted has left by now on an adapter, so let it leave. */
    while (id->out.head && id->socket >= 0) pthread_cond_wait(&changed, &big);
    if (base->qp) {
        purge(base->qp->send_cq, base->qp);
        purge(base->qp->recv_cq, base->qp);
    }
    id->gone = 1;
    id->open = 0;
    base->qp = 0;
    pthread_cond_broadcast(&changed);
    if (id->socket >= 0) shutdown(id->socket, SHUT_RD);
    UNLOCK;
    return 0;
}

void rdma_destroy_ep(struct rdma_cm_id *id) { rdma_destroy_id(id); }

static struct sockaddr *copy(const void *a) {
    return a ? memcpy(calloc(1, 128), a, ((struct sockaddr *)a)->sa_family == AF_INET ? 16 : 28) : 0;
}

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
                     struct rdma_addrinfo **out) {
    struct sockaddr_in named = {.sin_family = AF_INET, .sin_port = htons(service ? atoi(service) : 0)};
    if (node && !inet_pton(AF_INET, strcmp(node, "localhost") ? node : "127.0.0.1", &named.sin_addr))
        return fail(EINVAL);
    struct rdma_addrinfo *r = *out = NEW(struct rdma_addrinfo);
    int passive = hints->ai_flags & RAI_PASSIVE, has = node || service;
    r->ai_flags = hints->ai_flags;
    r->ai_family = AF_INET;
    r->ai_qp_type = IBV_QPT_RC;
    r->ai_port_space = RDMA_PS_TCP;
    if ((r->ai_src_addr = copy(has && passive ? (void *)&named : hints->ai_src_addr))) r->ai_src_len = 16;
    if ((r->ai_dst_addr = copy(has && !passive ? (void *)&named : hints->ai_dst_addr))) r->ai_dst_len = 16;
    return 0;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *r) {}

static struct sockaddr_un place(struct sockaddr_in *a) {
    struct sockaddr_un u = {.sun_family = AF_UNIX};
    snprintf(u.sun_path, sizeof u.sun_path, "%s/%08x.%d", getenv("SOFTVERBS_DIR"), ntohl(a->sin_addr.s_addr),
             ntohs(a->sin_port));
    return u;
}

static struct ibv_context *owner(struct sockaddr_in *a) {
    unsigned ip = ntohl(a->sin_addr.s_addr), card = (ip >> 16 & 255) - 77;
    return ip >> 24 == 10 && card < DEVICES ? &cards[card].context : 0;
}

int rdma_bind_addr(struct rdma_cm_id *base, struct sockaddr *address) {
    struct sockaddr_in *a = &base->route.addr.src_sin;
    if (address->sa_family != AF_INET) return fail(ENODEV);
    *a = *(struct sockaddr_in *)address;
    base->verbs = owner(a);
    base->port_num = 1;
    if (!base->verbs && a->sin_addr.s_addr && ntohl(a->sin_addr.s_addr) >> 24 != 127) return fail(ENODEV);
    static int made;
    if (!a->sin_port) a->sin_port = htons(1024 + (getpid() * 61u + made++) % 60000);
    return 0;
}

__be16 rdma_get_src_port(struct rdma_cm_id *id) { return id->route.addr.src_sin.sin_port; }

int rdma_resolve_addr(struct rdma_cm_id *base, struct sockaddr *from, struct sockaddr *to, int ms) {
    struct sockaddr_in source = *(struct sockaddr_in *)(from ? from : to);
    source.sin_port = 0;
    if (rdma_bind_addr(base, (void *)&source)) return -1;
    base->route.addr.dst_sin = *(struct sockaddr_in *)to;
    LOCK;
    tell((Id *)base, RDMA_CM_EVENT_ADDR_RESOLVED, 0, 0);
    UNLOCK;
    return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int ms) {
    LOCK;
    tell((Id *)id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0, 0);
    UNLOCK;
    return 0;
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *a) {
    if (!(id->qp = ibv_create_qp(pd, a))) return -1;
    ((Qp *)id->qp)->id = (Id *)id;
    return 0;
}

static void *writer(void *p) {
    Id *id = p;
    LOCK;
    for (;;) {
        Frame *f = (Frame *)id->out.head;
        if (!f && !id->open) break;
        if (!f) {
            pthread_cond_wait(&changed, &big);
            continue;
        }
        UNLOCK;
        for (ssize_t done = 0, n; done < (ssize_t)(sizeof *f + f->bytes); done += n)
            if ((n = send(id->socket, (char *)f + done, sizeof *f + f->bytes - done, MSG_NOSIGNAL)) < 0) {
                if (errno != EINTR) break;
                n = 0;
            }
        LOCK;
        free(pop(&id->out));
        pthread_cond_broadcast(&changed);
    }
    shutdown(id->socket, SHUT_WR);
    id->socket = -1;
    pthread_cond_broadcast(&changed);
    UNLOCK;
    return 0;
}

static void serve(Id *id, Frame *f) {
    Qp *qp = (Qp *)id->id.qp;
    Frame *answer;
    char *at;
    Work *w;
    switch (f->kind) {
    case REQUEST:
        memcpy(&id->id.route.addr.dst_sin, &f->at, 8);
        tell(id, RDMA_CM_EVENT_CONNECT_REQUEST, 0, f);
        return;
    case ACCEPT:
        connections++;
        id->established = 1;
        emit(id, frame(READY, 0));
        tell(id, RDMA_CM_EVENT_ESTABLISHED, 0, f);
        return;
    case READY:
        connections++;
        id->established = 1;
        tell(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0);
        return;
    case REJECT:
        id->open = 0;
        tell(id, RDMA_CM_EVENT_REJECTED, 28, f);
        return;
    }
    while (f->kind == SEND && id->id.qp && !qp->broken && !qp->receives.head)
        pthread_cond_wait(&changed, &big);
    if (!id->id.qp || qp->broken) return;
    if (f->kind == ANSWER) {
        w = pop(&qp->sent);
        int status = f->status ? f->status : scatter(w, f->data, f->bytes);
        if (w->signaled || status)
            complete(
                qp, qp->qp.send_cq,
                (struct ibv_wc){.wr_id = w->id, .status = status, .opcode = w->opcode, .byte_len = f->bytes});
        free(w);
        if (status) flush(qp);
        return;
    }
    answer = frame(ANSWER, f->kind == READ ? f->wanted : 0);
    if (f->kind == SEND) {
        w = pop(&qp->receives);
        complete(qp, qp->qp.recv_cq,
                 (struct ibv_wc){.wr_id = w->id,
                                 .status = scatter(w, f->data, f->bytes),
                                 .opcode = IBV_WC_RECV,
                                 .byte_len = f->bytes});
        free(w);
    } else if (!(at = translate(f->key, f->at, f->wanted,
                                f->kind == READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE)))
        answer->status = IBV_WC_REM_ACCESS_ERR;
    else if (f->kind == READ)
        memcpy(answer->data, at, f->wanted);
    else
        memcpy(at, f->data, f->bytes);
    emit(id, answer);
}

static int fill(int socket, void *to, size_t bytes) {
    for (ssize_t n; bytes; to = (char *)to + n, bytes -= n)
        if ((n = recv(socket, to, bytes, 0)) <= 0) {
            if (n == 0 || errno != EINTR) return 0;
            n = 0;
        }
    return 1;
}

static void start(void *(*body)(void *), void *p) {
    pthread_t t;
    pthread_create(&t, 0, body, p);
    pthread_detach(t);
}

static void *reader(void *p) {
    Id *id = p;
    int socket = id->socket;
    Frame head;
    start(writer, id);
    while (fill(socket, &head, sizeof head)) {
        Frame *f = malloc(sizeof head + head.bytes);
        *f = head;
        if (!fill(socket, f->data, f->bytes)) break;
        LOCK;
        serve(id, f);
        UNLOCK;
        free(f);
    }
    LOCK;
    id->closed = 1;
    if (id->open && id->id.qp)
        tell(id, id->established ? RDMA_CM_EVENT_DISCONNECTED : RDMA_CM_EVENT_REJECTED, 0, 0);
    UNLOCK;
    return 0;
}

static void *listener(void *p) {
    Id *door = p;
    for (int socket; (socket = accept4(door->socket, 0, 0, SOCK_CLOEXEC)) >= 0;) {
        Id *id = NEW(Id);
        id->id = door->id;
        id->socket = socket;
        id->open = 1;
        id->listener = door;
        start(reader, id);
    }
    return 0;
}

int rdma_listen(struct rdma_cm_id *base, int backlog) {
    Id *id = (Id *)base;
    struct sockaddr_un u = place(&base->route.addr.src_sin);
    unlink(u.sun_path);
    id->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(id->socket, (void *)&u, sizeof u) || listen(id->socket, 256)) return -1;
    if (base->verbs) devices_used |= 1 << number(base->verbs);
    start(listener, id);
    return 0;
}

static int say(struct rdma_cm_id *id, int kind, const void *data, size_t bytes) {
    Frame *f = frame(kind, bytes);
    memcpy(f->data, data, bytes);
    memcpy(&f->at, &id->route.addr.src_sin, 8);
    LOCK;
    emit((Id *)id, f);
    UNLOCK;
    return 0;
}

int rdma_connect(struct rdma_cm_id *base, struct rdma_conn_param *p) {
    Id *id = (Id *)base;
    struct sockaddr_un u = place(&base->route.addr.dst_sin);
    int s = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (is_among("SOFTVERBS_DEAD", base->verbs) || connect(s, (void *)&u, sizeof u)) {
        close(s);
        LOCK;
        tell(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT, 0);
        UNLOCK;
        return 0;
    }
    id->socket = s;
    id->open = 1;
    say(base, REQUEST, p->private_data, p->private_data_len);
    start(reader, id);
    return 0;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *p) {
    LOCK;
    if (((Id *)id)->closed) tell((Id *)id, RDMA_CM_EVENT_REJECTED, 0, 0);
    UNLOCK;
    return say(id, ACCEPT, p->private_data, p->private_data_len);
}

int rdma_reject(struct rdma_cm_id *id, const void *data, uint8_t bytes) {
    return say(id, REJECT, data, bytes);
}
