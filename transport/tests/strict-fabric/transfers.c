/* Posting and completing operations, and watching what each lends the provider meanwhile. */
#include "strict_fabric.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BUSY_EVERY = 13, SOUND_RECEIVES = 200, MOST_LENT = 8, MOST_LOCAL = 3 };

/* The real provider gets this as the context. */
struct operation {
	struct operation *next, **link;
	void *context;
	void *descriptors[MOST_LOCAL];
	struct {
		const void *start;
		size_t bytes;
		char copy[sizeof(struct fi_context2)];
	} lent[MOST_LENT];
	int descriptor_count, lent_count;
	/* A write that the real provider has not got yet, if there is an endpoint. */
	struct {
		struct fid_ep *endpoint;
		struct fi_msg_rma request;
		struct fi_rma_iov remote;
		uint64_t flags;
		int64_t due;
	} held;
};

/* Notes memory that must not change before the completion. */
static void lend(struct operation *operation, const void *start, size_t bytes)
{
	typeof(operation->lent[0]) *lent = &operation->lent[operation->lent_count++];
	lent->start = start;
	lent->bytes = bytes;
	memcpy(lent->copy, start, bytes);
}

/* STRICT_FABRIC_BREAKS names a part that fails for good once a domain has had some messages. */
static bool is_broken(const struct domain *domain, const char *part)
{
	const char *chosen = domain->receives > SOUND_RECEIVES ? getenv("STRICT_FABRIC_BREAKS") : NULL;
	return chosen && !strcmp(chosen, part);
}

/* ofi_rxm answers so for as long as it cannot connect. */
static bool is_busy(struct domain *domain)
{
	return ++domain->posts % BUSY_EVERY == 0 || is_broken(domain, "connections");
}

/* A connection that breaks takes an operation with it, and ofi_rxm makes another without a word. */
static bool is_lost(struct domain *domain, const char *part)
{
	return !domain->lost_one && (domain->lost_one = is_broken(domain, part));
}

static struct operation *begin(struct domain *domain, void *context)
{
	REQUIRE(!domain->lost_used_region, "a region was closed while an operation used it");
	REQUIRE(context, "an operation has no context");
	for (struct operation *other = domain->operations; other; other = other->next)
		REQUIRE(labs((char *)context - (char *)other->context) >= (long)sizeof(struct fi_context2),
			"a context is already in use");
	struct operation *operation = allocate(sizeof *operation);
	operation->context = memset(context, 0xa5, sizeof(struct fi_context2));
	lend(operation, context, sizeof(struct fi_context2));
	operation->link = &domain->operations;
	if ((operation->next = domain->operations))
		operation->next->link = &operation->next;
	return domain->operations = operation;
}

/* Returns the caller's context. The real provider gives none for an injected message. */
static void *end(struct operation *operation)
{
	if (!operation)
		return NULL;
	for (int place = 0; place < operation->lent_count; place++) {
		typeof(operation->lent[0]) *lent = &operation->lent[place];
		REQUIRE(!memcmp(lent->start, lent->copy, lent->bytes), "%s changed before its completion",
			place ? "a segment or descriptor list" : "a context");
	}
	if ((*operation->link = operation->next))
		operation->next->link = operation->link;
	void *context = operation->context;
	free(operation);
	return context;
}

static ssize_t posted(struct operation *operation, ssize_t code)
{
	if (code)
		end(operation);
	return code;
}

void cancel_operations(struct domain *domain)
{
	while (domain->operations)
		end(domain->operations);
	domain->lost_used_region = false;
}

bool is_in_flight(const struct region *region)
{
	for (struct operation *each = region->domain->operations; each; each = each->next)
		for (int place = 0; place < each->descriptor_count; place++)
			if (each->descriptors[place] == region)
				return true;
	return false;
}

static void use_buffer(struct endpoint *endpoint, struct operation *operation, const void *start,
		       size_t bytes, void *descriptor, uint64_t access)
{
	check_local(endpoint, start, bytes, descriptor, access);
	operation->descriptors[operation->descriptor_count++] = descriptor;
}

/* `list` is of `iovec` with elements of one byte, or of `fi_ioc`, which has the same layout. */
static void use_list(struct endpoint *endpoint, struct operation *operation, const void *list,
		     void **descriptors, size_t count, size_t element_bytes, uint64_t access)
{
	struct fi_ioc segment;
	REQUIRE(count == 1, "%zu local segments; the limit is 1", count);
	REQUIRE(descriptors, "a local buffer has no descriptor");
	memcpy(&segment, list, sizeof segment);
	use_buffer(endpoint, operation, segment.addr, segment.count * element_bytes, *descriptors, access);
	lend(operation, list, sizeof segment);
	lend(operation, descriptors, sizeof *descriptors);
}

/* Messages */

static ssize_t receive(struct fid_ep *face, void *start, size_t bytes, void *descriptor,
		       fi_addr_t from, void *context)
{
	struct endpoint *endpoint = (struct endpoint *)face;
	ENTER(endpoint->domain);
	if (is_broken(endpoint->domain, "receives"))
		return -FI_ENOMEM;
	endpoint->domain->receives++;
	struct operation *operation = begin(endpoint->domain, context);
	use_buffer(endpoint, operation, start, bytes, descriptor, FI_RECV);
	return posted(operation, fi_recv(endpoint->real, start, bytes, NULL, from, operation));
}

static ssize_t send_message(struct fid_ep *face, const struct fi_msg *request, uint64_t flags)
{
	struct endpoint *endpoint = (struct endpoint *)face;
	ENTER(endpoint->domain);
	struct fi_msg inner = *request;
	struct operation *operation = inner.context = begin(endpoint->domain, request->context);
	use_list(endpoint, operation, request->msg_iov, request->desc, request->iov_count, 1, FI_SEND);
	inner.desc = NULL;
	if (is_lost(endpoint->domain, "one-message"))
		return 0;
	return posted(operation, is_busy(endpoint->domain) ? -FI_EAGAIN :
							     fi_sendmsg(endpoint->real, &inner, flags));
}

static ssize_t inject(struct fid_ep *face, const void *start, size_t bytes, fi_addr_t to)
{
	struct endpoint *endpoint = (struct endpoint *)face;
	ENTER(endpoint->domain);
	if (is_broken(endpoint->domain, "short-sends"))
		return -FI_EIO;
	if (is_lost(endpoint->domain, "one-message"))
		return 0;
	return is_busy(endpoint->domain) ? -FI_EAGAIN : fi_inject(endpoint->real, start, bytes, to);
}

struct fi_ops_msg message_calls = { .size = sizeof message_calls, .recv = receive,
				    .sendmsg = send_message, .inject = inject };

/* Writes and reads */

static int64_t milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

/* STRICT_FABRIC_DELAY_MS holds each write back, so that whatever comes next overtakes it. */
static bool hold(struct operation *operation, struct fid_ep *endpoint, const struct fi_msg_rma *request,
		 uint64_t flags)
{
	const char *delay = getenv("STRICT_FABRIC_DELAY_MS");
	if (!delay)
		return false;
	operation->held = (typeof(operation->held)){ endpoint, *request, *request->rma_iov, flags,
						     milliseconds() + atoi(delay) };
	operation->held.request.rma_iov = &operation->held.remote;
	return true;
}

bool post_due_writes(struct domain *domain)
{
	bool some_remain = false;
	for (struct operation *each = domain->operations; each; each = each->next) {
		typeof(each->held) *held = &each->held;
		if (held->endpoint && held->due <= milliseconds()) {
			ssize_t code = fi_writemsg(held->endpoint, &held->request, held->flags);
			REQUIRE(!code || code == -FI_EAGAIN, "a delayed write failed with %zd", code);
			if (!code)
				held->endpoint = NULL;
		}
		some_remain |= held->endpoint != NULL;
	}
	return some_remain;
}

static ssize_t transfer(struct fid_ep *face, const struct fi_msg_rma *request, uint64_t flags,
			uint64_t access)
{
	struct endpoint *endpoint = (struct endpoint *)face;
	ENTER(endpoint->domain);
	struct fi_msg_rma inner = *request;
	struct operation *operation = inner.context = begin(endpoint->domain, request->context);
	use_list(endpoint, operation, request->msg_iov, request->desc, request->iov_count, 1, access);
	REQUIRE(request->rma_iov_count == 1, "%zu remote segments; the limit is 1", request->rma_iov_count);
	lend(operation, request->rma_iov, sizeof *request->rma_iov);
	struct fi_rma_iov remote = *request->rma_iov;
	REQUIRE(remote.len == request->msg_iov->iov_len, "the two sides differ in length");
	remote.addr = remote_offset(remote.addr, remote.key);
	inner.rma_iov = &remote;
	inner.desc = NULL;
	if (is_busy(endpoint->domain))
		return posted(operation, -FI_EAGAIN);
	if (is_lost(endpoint->domain, "one-transfer"))
		return 0;
	if (access == FI_WRITE && hold(operation, endpoint->real, &inner, flags))
		return 0;
	return posted(operation, (access == FI_READ ? fi_readmsg : fi_writemsg)(endpoint->real, &inner, flags));
}

static ssize_t read_remote(struct fid_ep *face, const struct fi_msg_rma *request, uint64_t flags)
{
	return transfer(face, request, flags, FI_READ);
}

static ssize_t write_remote(struct fid_ep *face, const struct fi_msg_rma *request, uint64_t flags)
{
	REQUIRE(flags & FI_DELIVERY_COMPLETE, "a write lacks FI_DELIVERY_COMPLETE");
	return transfer(face, request, flags, FI_WRITE);
}

struct fi_ops_rma rma_calls = { .size = sizeof rma_calls, .readmsg = read_remote,
				.writemsg = write_remote };

/* Atomics */

static size_t element_bytes(enum fi_datatype datatype)
{
	static const size_t sizes[] = { 1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16 };
	REQUIRE(datatype <= FI_DOUBLE_COMPLEX, "datatype %d is not supported", datatype);
	return sizes[datatype];
}

/* All three kinds: `compares` and `results` may be absent. */
static ssize_t any_atomic(struct fid_ep *face, const struct fi_msg_atomic *request,
			  const struct fi_ioc *compares, void **compare_descriptors, size_t compare_count,
			  struct fi_ioc *results, void **result_descriptors, size_t result_count,
			  uint64_t flags)
{
	struct endpoint *endpoint = (struct endpoint *)face;
	size_t size = element_bytes(request->datatype);
	ENTER(endpoint->domain);
	struct fi_msg_atomic inner = *request;
	struct operation *operation = inner.context = begin(endpoint->domain, request->context);
	use_list(endpoint, operation, request->msg_iov, request->desc, request->iov_count, size, FI_WRITE);
	if (compares)
		use_list(endpoint, operation, compares, compare_descriptors, compare_count, size, FI_WRITE);
	if (results)
		use_list(endpoint, operation, results, result_descriptors, result_count, size, FI_READ);
	REQUIRE(request->rma_iov_count == 1, "%zu remote segments; the limit is 1", request->rma_iov_count);
	lend(operation, request->rma_iov, sizeof *request->rma_iov);
	struct fi_rma_ioc remote = *request->rma_iov;
	REQUIRE(remote.count == request->msg_iov->count, "the two sides differ in length");
	REQUIRE(remote.addr % (size < 8 ? size : 8) == 0, "an atomic's target is not aligned");
	remote.addr = remote_offset(remote.addr, remote.key);
	inner.rma_iov = &remote;
	inner.desc = NULL;
	struct fid_ep *real = endpoint->real;
	ssize_t code;
	if (is_busy(endpoint->domain))
		code = -FI_EAGAIN;
	else if (compares)
		code = fi_compare_atomicmsg(real, &inner, compares, NULL, 1, results, NULL, 1, flags);
	else if (results)
		code = fi_fetch_atomicmsg(real, &inner, results, NULL, 1, flags);
	else
		code = fi_atomicmsg(real, &inner, flags);
	return posted(operation, code);
}

static ssize_t fetch(struct fid_ep *face, const struct fi_msg_atomic *request, struct fi_ioc *results,
		     void **descriptors, size_t count, uint64_t flags)
{
	return any_atomic(face, request, NULL, NULL, 0, results, descriptors, count, flags);
}

static ssize_t update(struct fid_ep *face, const struct fi_msg_atomic *request, uint64_t flags)
{
	REQUIRE(flags & FI_DELIVERY_COMPLETE, "an atomic lacks FI_DELIVERY_COMPLETE");
	return fetch(face, request, NULL, NULL, 0, flags);
}

static int update_limit(struct fid_ep *face, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return fi_atomicvalid(((struct endpoint *)face)->real, datatype, op, count);
}

static int fetch_limit(struct fid_ep *face, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return fi_fetch_atomicvalid(((struct endpoint *)face)->real, datatype, op, count);
}

static int compare_limit(struct fid_ep *face, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return fi_compare_atomicvalid(((struct endpoint *)face)->real, datatype, op, count);
}

struct fi_ops_atomic atomic_calls = { .size = sizeof atomic_calls, .writemsg = update,
				      .readwritemsg = fetch, .compwritemsg = any_atomic,
				      .writevalid = update_limit, .readwritevalid = fetch_limit,
				      .compwritevalid = compare_limit };

/* Completions */

static ssize_t read_queue(struct fid_cq *face, void *room, size_t most)
{
	struct queue *queue = (struct queue *)face;
	struct fi_cq_msg_entry *entries = room;
	ENTER(queue->domain);
	REQUIRE(!queue->domain->lost_used_region, "a region was closed while an operation used it");
	if (is_broken(queue->domain, "queue"))
		return -FI_EOVERRUN;
	post_due_writes(queue->domain);
	ssize_t count = fi_cq_read(queue->real, entries, most);
	for (ssize_t place = 0; place < count; place++)
		entries[place].op_context = end(entries[place].op_context);
	for (ssize_t low = 0, high = count - 1; low < high; low++, high--) {
		struct fi_cq_msg_entry entry = entries[low];
		entries[low] = entries[high];
		entries[high] = entry;
	}
	return count;
}

/* ofi_rxm crashes if it closes on an unread message. STRICT_FABRIC_QUIET_ENDS waits for a late one. */
void require_quiet(struct domain *domain)
{
	struct fi_cq_msg_entry entry;
	for (int64_t end = milliseconds() + 20; getenv("STRICT_FABRIC_QUIET_ENDS") && milliseconds() < end;)
		REQUIRE(fi_cq_read(domain->queue->real, &entry, 1) != 1 || !(entry.flags & FI_RECV),
			"an endpoint was closed while a message could still arrive");
}

static ssize_t read_failure(struct fid_cq *face, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct queue *queue = (struct queue *)face;
	ENTER(queue->domain);
	ssize_t count = fi_cq_readerr(queue->real, entry, flags);
	if (count > 0) {
		/* Real providers also report failures of their own internal operations. */
		struct operation *operation = queue->domain->operations;
		while (operation && operation != entry->op_context)
			operation = operation->next;
		entry->op_context = end(operation);
	}
	return count;
}

struct fi_ops_cq queue_calls = { .size = sizeof queue_calls, .read = read_queue,
				 .readerr = read_failure };
