/* The two devices and their ports. */

#define DEVICES 2

static struct {
    struct ibv_device device;
    char room[512];
    struct ibv_context context;
} cards[DEVICES];

__attribute__((constructor)) static void plug(void) {
    for (int i = 0; i < DEVICES; i++) {
        sprintf(cards[i].device.name, "mlx5_%d", i);
        cards[i].device.node_type = IBV_NODE_CA;
        cards[i].context.device = &cards[i].device;
        cards[i].context.async_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        cards[i].context.ops.poll_cq = poll_cq;
        cards[i].context.ops.req_notify_cq = arm;
        cards[i].context.ops.post_send = post_send;
        cards[i].context.ops.post_recv = post_recv;
    }
}

__attribute__((destructor)) static void totals(void) {
    if (setting("SOFTVERBS_LOG", 0) && registrations)
        fprintf(stderr,
                "[adapter %d] listened on%s%s, %ld registrations, at most %ld KiB pinned, %ld connections\n",
                getpid(), devices_used & 1 ? " mlx5_0" : "", devices_used & 2 ? " mlx5_1" : "", registrations,
                pinned_most >> 10, connections);
}

struct ibv_device **ibv_get_device_list(int *n) {
    struct ibv_device **list = calloc(DEVICES + 1, sizeof *list);
    for (int i = 0; i < DEVICES; i++) list[i] = &cards[i].device;
    if (n) *n = DEVICES;
    return list;
}

void ibv_free_device_list(struct ibv_device **list) { free(list); }

struct ibv_context **rdma_get_devices(int *n) {
    struct ibv_context **list = calloc(DEVICES + 1, sizeof *list);
    for (int i = 0; i < DEVICES; i++) list[i] = &cards[i].context;
    if (n) *n = DEVICES;
    return list;
}

void rdma_free_devices(struct ibv_context **list) { free(list); }

const char *ibv_get_device_name(struct ibv_device *d) { return d->name; }

struct ibv_context *ibv_open_device(struct ibv_device *d) { return &cards[d->name[5] - '0'].context; }

int ibv_close_device(struct ibv_context *c) { return 0; }

int efadv_query_device(void) { return EOPNOTSUPP; }

int ibv_query_device(struct ibv_context *c, struct ibv_device_attr *a) {
    *a = (struct ibv_device_attr){.fw_ver = "0",
                                  .vendor_id = 0x15b3,
                                  .max_qp = 1 << 17,
                                  .max_qp_wr = 1 << 15,
                                  .max_sge = 30,
                                  .max_cq = 1 << 24,
                                  .max_cqe = 1 << 22,
                                  .max_mr = 1 << 24,
                                  .max_mr_size = -1,
                                  .phys_port_cnt = 1};
    return 0;
}

int ibv_query_port(struct ibv_context *c, uint8_t port, struct _compat_ibv_port_attr *out) {
    struct ibv_port_attr *a = (void *)out;
    int fast = number(c) || setting("SOFTVERBS_EQUAL", 0);
    a->state = IBV_PORT_ACTIVE;
    a->max_mtu = a->active_mtu = IBV_MTU_4096;
    a->max_msg_sz = 1 << 30;
    a->gid_tbl_len = a->pkey_tbl_len = 0;
    a->active_width = fast ? 2 : 1;
    a->active_speed = fast ? 64 : 32;
    a->link_layer = fast ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
    return 0;
}

int ibv_query_gid(struct ibv_context *c, uint8_t port, int index, union ibv_gid *gid) {
    memset(gid, 0, sizeof *gid);
    gid->raw[0] = 0xfe;
    gid->raw[1] = 0x80;
    return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *c) {
    struct ibv_pd *pd = NEW(struct ibv_pd);
    pd->context = c;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd) { return 0; }
