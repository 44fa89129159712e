/* Registration, which pins. */

typedef struct {
    struct ibv_mr mr;
    char *view, *alias;
    size_t alias_bytes;
    int access;
} Region;

static Region **regions;
static unsigned region_count = 1;
static long registrations, pinned, pinned_most, connections;
static int devices_used;

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *at, size_t bytes, uint64_t iova, unsigned access) {
    char *first = (char *)((uintptr_t)at & ~4095ul);
    size_t span = ((char *)at + bytes - first + 4095) & ~4095ul;
    if (pinned + (long)span > setting("SOFTVERBS_MEMLOCK", 1l << 60)) return errno = ENOMEM, NULL;
    int writes = access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    if (syscall(SYS_madvise, first, span, writes ? 23 : 22)) return errno = EFAULT, NULL; /* populate */
    Region *r = NEW(Region);
    char *alias = (char *)syscall(SYS_mremap, first, 0, span, MREMAP_MAYMOVE); /* only shared pages */
    r->alias = alias == MAP_FAILED ? 0 : alias;
    r->alias_bytes = span;
    r->access = access;
    r->view = r->alias ? r->alias + ((char *)at - first) : at;
    r->mr = (struct ibv_mr){.context = pd->context, .pd = pd, .addr = at, .length = bytes};
    LOCK;
    if (!regions)
        regions =
            (Region **)syscall(SYS_mmap, 0, 1ul << 30, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    regions[r->mr.lkey = r->mr.rkey = region_count++] = r;
    registrations++;
    pinned += span;
    if (pinned > pinned_most) pinned_most = pinned;
    UNLOCK;
    return &r->mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *at, size_t bytes, int access) {
    return ibv_reg_mr_iova2(pd, at, bytes, 0, access);
}

int ibv_dereg_mr(struct ibv_mr *mr) {
    Region *r = (Region *)mr;
    LOCK;
    regions[mr->rkey] = 0;
    pinned -= r->alias_bytes;
    UNLOCK;
    if (r->alias) syscall(SYS_munmap, r->alias, r->alias_bytes);
    free(r);
    return 0;
}

static char *translate(unsigned key, uint64_t at, size_t bytes, int access) {
    Region *r = key < region_count ? regions[key] : 0;
    if (!r || (r->access & access) != access) return 0;
    uint64_t offset = at - (uintptr_t)r->mr.addr;
    return offset <= r->mr.length && bytes <= r->mr.length - offset ? r->view + offset : 0;
}
