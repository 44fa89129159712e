/* The exported functions, and the objects from the fabric down to the endpoint. */
#define _GNU_SOURCE
#include "strict_fabric.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MODES (FI_CONTEXT2 | FI_ASYNC_IOV)
#define MR_MODES (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT)

static struct {
	typeof(fi_version) *fi_version;
	typeof(fi_strerror) *fi_strerror;
	typeof(fi_fabric) *fi_fabric;
	typeof(fi_getinfo) *fi_getinfo;
	typeof(fi_freeinfo) *fi_freeinfo;
	typeof(fi_dupinfo) *fi_dupinfo;
} real;

void violation(const char *format, ...)
{
	char message[256];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	fprintf(stderr, "strict fabric: %s\n", message);
	abort();
}

void *allocate(size_t bytes)
{
	void *memory = calloc(1, bytes);
	REQUIRE(memory, "out of memory");
	return memory;
}

struct domain *enter(struct domain *domain)
{
	REQUIRE(!atomic_exchange(&domain->in_use, true), "two threads are in one domain");
	return domain;
}

void leave(struct domain **domain)
{
	(*domain)->in_use = false;
}

__attribute__((constructor)) static void load(void)
{
	const char *path = getenv("STRICT_FABRIC_LIBRARY");
	void *library = dlopen(path && *path ? path : "libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
	REQUIRE(library, "%s", dlerror());
#define FIND(name, version) REQUIRE(real.name = dlvsym(library, #name, version), "%s", dlerror())
	FIND(fi_version, "FABRIC_1.0");
	FIND(fi_strerror, "FABRIC_1.0");
	FIND(fi_fabric, "FABRIC_1.1");
	FIND(fi_getinfo, "FABRIC_1.3");
	FIND(fi_freeinfo, "FABRIC_1.3");
	FIND(fi_dupinfo, "FABRIC_1.3");
	watch_unmappings();
}

/* A copy of `info` for the real provider, which gets none of the demands. */
static struct fi_info *relaxed(const struct fi_info *info)
{
	struct fi_info *copy = real.fi_dupinfo(info);
	REQUIRE(copy, "out of memory");
	copy->mode = copy->tx_attr->mode = copy->rx_attr->mode = 0;
	copy->domain_attr->mr_mode = 0;
	return copy;
}

static bool accepts_demands(const struct fi_info *info)
{
	return (info->mode & MODES) == MODES && (info->domain_attr->mr_mode & MR_MODES) == MR_MODES;
}

/* Endpoints */

static int endpoint_close(struct fid *fid)
{
	struct endpoint *endpoint = (struct endpoint *)fid;
	ENTER(endpoint->domain);
	REQUIRE(!endpoint->bound_regions, "an endpoint was closed before its regions");
	require_quiet(endpoint->domain);
	REQUIRE(!fi_close(&endpoint->real->fid), "the real endpoint did not close");
	cancel_operations(endpoint->domain);
	endpoint->domain->children--;
	free(endpoint);
	return 0;
}

static int endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	if (other->fclass == FI_CLASS_CQ)
		other = &((struct queue *)other)->real->fid;
	return fi_ep_bind(((struct endpoint *)fid)->real, other, flags);
}

static int endpoint_control(struct fid *fid, int command, void *argument)
{
	return fi_control(&((struct endpoint *)fid)->real->fid, command, argument);
}

static int endpoint_name(struct fid *fid, void *name, size_t *bytes)
{
	return fi_getname(&((struct endpoint *)fid)->real->fid, name, bytes);
}

static int open_endpoint(struct fid_domain *face, struct fi_info *info, struct fid_ep **out,
			 void *context)
{
	static struct fi_ops calls = { .size = sizeof calls, .close = endpoint_close,
				       .bind = endpoint_bind, .control = endpoint_control };
	static struct fi_ops_cm naming = { .size = sizeof naming, .getname = endpoint_name };
	struct domain *domain = (struct domain *)face;
	struct fid_ep *opened;
	ENTER(domain);
	struct fi_info *copy = relaxed(info);
	int code = fi_endpoint(domain->real, copy, &opened, context);
	real.fi_freeinfo(copy);
	if (code)
		return code;
	struct endpoint *endpoint = allocate(sizeof *endpoint);
	endpoint->face = (struct fid_ep){ .fid = { FI_CLASS_EP, context, &calls }, .cm = &naming,
					  .msg = &message_calls, .rma = &rma_calls,
					  .atomic = info->caps & FI_ATOMIC ? &atomic_calls : NULL };
	endpoint->real = opened;
	endpoint->domain = domain;
	domain->children++;
	*out = &endpoint->face;
	return 0;
}

/* Completion queues and address tables. A table has no rules to check, so it is the real one. */

static int queue_close(struct fid *fid)
{
	struct queue *queue = (struct queue *)fid;
	ENTER(queue->domain);
	REQUIRE(!fi_close(&queue->real->fid), "a completion queue was closed before its endpoint");
	queue->domain->children--;
	free(queue);
	return 0;
}

static int queue_control(struct fid *fid, int command, void *argument)
{
	return fi_control(&((struct queue *)fid)->real->fid, command, argument);
}

static int open_queue(struct fid_domain *face, struct fi_cq_attr *attributes, struct fid_cq **out,
		      void *context)
{
	static struct fi_ops calls = { .size = sizeof calls, .close = queue_close,
				       .control = queue_control };
	struct domain *domain = (struct domain *)face;
	struct fid_cq *opened;
	ENTER(domain);
	REQUIRE(attributes->format == FI_CQ_FORMAT_MSG, "only FI_CQ_FORMAT_MSG is supported");
	int code = fi_cq_open(domain->real, attributes, &opened, context);
	if (code)
		return code;
	struct queue *queue = allocate(sizeof *queue);
	*queue = (struct queue){ { { FI_CLASS_CQ, context, &calls }, &queue_calls }, opened, domain };
	domain->queue = queue;
	domain->children++;
	*out = &queue->face;
	return 0;
}

static int open_table(struct fid_domain *face, struct fi_av_attr *attributes, struct fid_av **out,
		      void *context)
{
	return fi_av_open(((struct domain *)face)->real, attributes, out, context);
}

/* Domains */

static int domain_close(struct fid *fid)
{
	struct domain *domain = enter((struct domain *)fid);
	REQUIRE(!domain->children && !domain->regions && !fi_close(&domain->real->fid),
		"a domain was closed before its objects");
	domain->fabric->domains--;
	free(domain);
	return 0;
}

static int open_domain(struct fid_fabric *face, struct fi_info *info, struct fid_domain **out,
		       void *context)
{
	static struct fi_ops calls = { .size = sizeof calls, .close = domain_close };
	static struct fi_ops_domain opening = { .size = sizeof opening, .av_open = open_table,
						.cq_open = open_queue, .endpoint = open_endpoint };
	struct fabric *fabric = (struct fabric *)face;
	struct fid_domain *opened;
	REQUIRE(accepts_demands(info), "a domain was opened without the mode bits");
	struct fi_info *copy = relaxed(info);
	int code = fi_domain(fabric->real, copy, &opened, context);
	real.fi_freeinfo(copy);
	if (code)
		return code;
	struct domain *domain = allocate(sizeof *domain);
	domain->face = (struct fid_domain){ { FI_CLASS_DOMAIN, context, &calls }, &opening,
					    &registration_calls };
	domain->real = opened;
	domain->fabric = fabric;
	fabric->domains++;
	*out = &domain->face;
	return 0;
}

/* Fabrics */

static int fabric_close(struct fid *fid)
{
	struct fabric *fabric = (struct fabric *)fid;
	REQUIRE(!fabric->domains, "a fabric was closed before its domains");
	int code = fi_close(&fabric->real->fid);
	free(fabric);
	return code;
}

static int try_wait(struct fid_fabric *face, struct fid **objects, int count)
{
	REQUIRE(count == 1 && objects[0]->fclass == FI_CLASS_CQ, "fi_trywait takes one queue here");
	struct queue *queue = (struct queue *)objects[0];
	struct fid *inner = &queue->real->fid;
	ENTER(queue->domain);
	if (post_due_writes(queue->domain))
		return -FI_EAGAIN;
	return fi_trywait(((struct fabric *)face)->real, &inner, 1);
}

/* A wait set has no rules to check, so it is the real one. */
static int open_wait_set(struct fid_fabric *face, struct fi_wait_attr *attributes, struct fid_wait **out)
{
	struct fid_fabric *fabric = ((struct fabric *)face)->real;
	return fabric->ops->wait_open(fabric, attributes, out);
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **out, void *context)
{
	static struct fi_ops calls = { .size = sizeof calls, .close = fabric_close };
	static struct fi_ops_fabric opening = { .size = sizeof opening, .domain = open_domain,
						.wait_open = open_wait_set, .trywait = try_wait };
	struct fid_fabric *opened;
	int code = real.fi_fabric(attributes, &opened, context);
	if (code)
		return code;
	struct fabric *fabric = allocate(sizeof *fabric);
	fabric->face = (struct fid_fabric){ { FI_CLASS_FABRIC, context, &calls }, &opening,
					    opened->api_version };
	fabric->real = opened;
	*out = &fabric->face;
	return 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **list)
{
	if (!hints || !accepts_demands(hints))
		return -FI_ENODATA;
	struct fi_info *copy = relaxed(hints);
	int code = real.fi_getinfo(version, node, service, flags, copy, list);
	real.fi_freeinfo(copy);
	for (struct fi_info *info = code ? NULL : *list; info; info = info->next) {
		info->mode = info->tx_attr->mode = info->rx_attr->mode = MODES;
		info->domain_attr->mr_mode = MR_MODES;
		info->tx_attr->iov_limit = info->tx_attr->rma_iov_limit = info->rx_attr->iov_limit = 1;
	}
	return code;
}

uint32_t fi_version(void)
{
	return real.fi_version();
}

const char *fi_strerror(int code)
{
	return real.fi_strerror(code);
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
	return real.fi_dupinfo(info);
}

void fi_freeinfo(struct fi_info *info)
{
	real.fi_freeinfo(info);
}
