/* A stand-in for libfabric.so.1 that makes a software provider as demanding as RDMA hardware.
 *
 * It forwards to the real library (STRICT_FABRIC_LIBRARY, or the system's), and aborts with a
 * message at the first broken rule. Its providers keep their names, but:
 * - demand FI_CONTEXT2, FI_ASYNC_IOV, FI_MR_LOCAL, FI_MR_VIRT_ADDR, FI_MR_ALLOCATED,
 *   FI_MR_PROV_KEY and FI_MR_ENDPOINT, and take one segment on each side;
 * - are busy now and then, and deliver each batch of completions backwards;
 * - pin what they register, which fails unless all of it is writable, and would cache it;
 * - want one thread at a time in a domain, and objects closed before what they depend on.
 *
 * It has only the calls that Sateen makes. All ranks of a job must use it, or none. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <stdatomic.h>
#include <stdbool.h>

#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

/* Marks the domain as in use until the enclosing block ends. */
#define ENTER(domain_) \
	struct domain *entered __attribute__((cleanup(leave), unused)) = enter(domain_)

/* Each object begins with the struct that the caller sees, so that a cast leads back to it. */

struct fabric {
	struct fid_fabric face, *real;
	atomic_int domains;
};

struct domain {
	struct fid_domain face, *real;
	struct fabric *fabric;
	atomic_bool in_use;
	int children;
	struct queue *queue;
	struct region *regions;
	struct operation *operations;
	uint8_t keys_made;
	unsigned posts, receives;
	bool lost_one; /* whether STRICT_FABRIC_BREAKS has lost its message or write */
	bool lost_used_region; /* which is fine only if the endpoint closes next */
};

struct queue {
	struct fid_cq face, *real;
	struct domain *domain;
};

struct endpoint {
	struct fid_ep face, *real;
	struct domain *domain;
	int bound_regions;
};

struct region {
	struct fid_mr face, *real; /* only remote access needs a real one */
	struct domain *domain;
	struct region *next;
	struct endpoint *endpoint;
	uintptr_t start;
	size_t bytes;
	uint64_t access;
	bool enabled;
};

/* strict_fabric.c */
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *allocate(size_t bytes);
struct domain *enter(struct domain *domain);
void leave(struct domain **domain);

/* cache.c */
void watch_unmappings(void);
void cache_region(uintptr_t start, size_t bytes);

/* regions.c */
extern struct fi_ops_mr registration_calls;
void check_local(struct endpoint *endpoint, const void *start, size_t bytes, void *descriptor,
		 uint64_t access);
uint64_t remote_offset(uint64_t address, uint64_t key);

/* transfers.c */
extern struct fi_ops_msg message_calls;
extern struct fi_ops_rma rma_calls;
extern struct fi_ops_atomic atomic_calls;
extern struct fi_ops_cq queue_calls;
bool is_in_flight(const struct region *region);
bool post_due_writes(struct domain *domain); /* whether some are still held back */
void require_quiet(struct domain *domain);
void cancel_operations(struct domain *domain);
