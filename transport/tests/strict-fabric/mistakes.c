/* Writes to itself through the strict layer, making the one mistake that its argument names. */
#define _GNU_SOURCE
#include <assert.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MISTAKE(name) (argc > 1 && !strcmp(argv[1], name))

/* Exposes a new file at `place`, or anywhere, and takes it away again. */
static void *expose_briefly(struct fid_domain *domain, void *place, int past_libc)
{
	struct fid_mr *region;
	int file = memfd_create("window", 0);
	assert(!ftruncate(file, 4096));
	void *start = mmap(place, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	assert(!fi_mr_reg(domain, start, 4096, FI_REMOTE_WRITE, 0, 0, 0, &region, NULL));
	assert(!fi_close(&region->fid));
	assert(!(past_libc ? syscall(SYS_munmap, start, 4096) : munmap(start, 4096)));
	return start;
}

int main(int argc, char **argv)
{
	static char memory[16] = "payload";
	struct fi_info *info, *hints = fi_allocinfo();
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *queue;
	struct fid_av *table;
	struct fid_ep *endpoint;
	struct fid_mr *source, *target;
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	alarm(60);

	hints->caps = FI_MSG | FI_RMA;
	hints->mode = FI_CONTEXT2 | FI_ASYNC_IOV;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	hints->fabric_attr->prov_name = strdup(fi_version() < FI_VERSION(1, 18) ? "net" : "tcp");
	assert(!fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
	assert(!fi_fabric(info->fabric_attr, &fabric, NULL) && !fi_domain(fabric, info, &domain, NULL));
	assert(!fi_cq_open(domain, &(struct fi_cq_attr){ .format = FI_CQ_FORMAT_MSG }, &queue, NULL));
	assert(!fi_av_open(domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &table, NULL));
	assert(!fi_endpoint(domain, info, &endpoint, NULL) && !fi_ep_bind(endpoint, &table->fid, 0));
	assert(!fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV) && !fi_enable(endpoint));

	uint64_t name[16];
	size_t name_bytes = sizeof name;
	fi_addr_t self;
	assert(!fi_getname(&endpoint->fid, name, &name_bytes));
	assert(fi_av_insert(table, name, 1, &self, 0, NULL) == 1);

	assert(!fi_mr_reg(domain, memory + 8, 8, FI_REMOTE_WRITE, 0, 7, 0, &target, NULL));
	assert(!fi_mr_bind(target, &endpoint->fid, 0) && !fi_mr_enable(target));
	assert(!fi_mr_reg(domain, memory, MISTAKE("short-region") ? 4 : 8, FI_WRITE | FI_RECV, 0, 0, 0, &source, NULL));
	if (!MISTAKE("unbound-region"))
		assert(!fi_mr_bind(source, &endpoint->fid, 0) && !fi_mr_enable(source));

	struct fid_mr *other;
	expose_briefly(domain, expose_briefly(domain, NULL, MISTAKE("bare-unmap")), 0);
	assert(fi_mr_reg(domain, "read-only", 8, FI_WRITE, 0, 0, 0, &other, NULL) == -FI_EFAULT);
	if (MISTAKE("second-registration"))
		fi_mr_reg(domain, memory + 8, 4, FI_WRITE, 0, 0, 0, &other, NULL);

	struct fi_context2 context;
	struct fi_cq_msg_entry entry;
	void *descriptor = MISTAKE("no-descriptor") ? NULL : fi_mr_desc(source);
	struct iovec local = { memory, 8 };
	struct fi_rma_iov remote = { MISTAKE("offset") ? 0 : (uintptr_t)memory + 8, 8,
				     MISTAKE("own-key") ? 7 : fi_mr_key(target) };
	struct fi_msg_rma request = { &local, &descriptor, 1, self, &remote,
				      MISTAKE("two-segments") ? 2 : 1, &context, 0 };
	while (fi_writemsg(endpoint, &request, FI_DELIVERY_COMPLETE) == -FI_EAGAIN)
		fi_cq_read(queue, &entry, 1);

	if (MISTAKE("reused-context"))
		fi_writemsg(endpoint, &request, FI_DELIVERY_COMPLETE);
	if (MISTAKE("touched-context"))
		context.internal[7] = NULL;
	if (MISTAKE("touched-list"))
		remote.len = 0;
	if (MISTAKE("early-close"))
		fi_close(&source->fid);
	while (fi_cq_read(queue, &entry, 1) == -FI_EAGAIN)
		continue;
	if (MISTAKE("close-order"))
		fi_close(&endpoint->fid);
	if (MISTAKE("unread-message")) {
		setenv("STRICT_FABRIC_QUIET_ENDS", "1", 1);
		assert(!fi_recv(endpoint, memory, 8, descriptor, FI_ADDR_UNSPEC, &context));
		assert(!fi_inject(endpoint, "late", 4, self));
		fi_close(&source->fid), fi_close(&target->fid), fi_close(&endpoint->fid);
	}
	return entry.op_context != &context || strcmp(memory + 8, "payload");
}
