/* Two software RDMA adapters for LD_PRELOAD, so that libfabric's real verbs and rxm providers run.
 *
 * Reliable connections are Unix sockets in $SOFTVERBS_DIR. Threads play the adapter, so writes
 * and reads need nothing of the target. Registration pins: shared pages are kept through a second
 * mapping, and write access to read-only pages fails with EFAULT, as in the kernel.
 * On the hosts of hosts.sh, mlx5_0 is under eth0 with 25 Gb/s, and mlx5_1 under eth1 with 200 Gb/s.
 *
 *   SOFTVERBS_DEAD=BITS    connections through these adapters get "unreachable"
 *   SOFTVERBS_CLOSED=BITS  these adapters are listed, but refuse an endpoint's completion queue
 *   SOFTVERBS_EQUAL=1      both have 200 Gb/s, and one fabric name
 *   SOFTVERBS_MEMLOCK=B    pinning more than B bytes fails with ENOMEM
 *   SOFTVERBS_LOG=1        totals at exit
 *
 * The parts share their state, so they are compiled as one. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#undef ibv_reg_mr
#undef ibv_query_port

/* The signatures are libibverbs'. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static pthread_mutex_t big = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
#define LOCK pthread_mutex_lock(&big)
#define UNLOCK pthread_mutex_unlock(&big)
#define NEW(type) ((type *)calloc(1, sizeof(type)))

static long setting(const char *name, long otherwise) {
    char *v = getenv(name);
    return v ? atol(v) : otherwise;
}

static int fail(int code) {
    errno = code;
    return -1;
}

typedef struct Link {
    struct Link *next;
} Link;

typedef struct {
    Link *head, *tail;
} Fifo;

static void push(Fifo *f, void *p) {
    Link *l = p;
    l->next = 0;
    if (f->head)
        f->tail->next = l;
    else
        f->head = l;
    f->tail = l;
}

static void *pop(Fifo *f) {
    Link *l = f->head;
    if (l) f->head = l->next;
    return l;
}

static int number(struct ibv_context *c) { return c->device->name[5] - '0'; }

static int is_among(const char *name, struct ibv_context *c) { return setting(name, 0) >> number(c) & 1; }

#include "memory.h"
#include "completions.h"
#include "queue_pairs.h"
#include "devices.h"
#include "connections.h"
