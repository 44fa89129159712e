/* Memory regions, their descriptors and their keys.
 *
 * A key is the region's address, a serial byte and a check byte. That lets an origin in another
 * process refuse a made-up key or an address below the region, and turn the address into the
 * offset that the real provider wants. An access past the end is for the real target to refuse. */
#include "strict_fabric.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define REMOTE (FI_REMOTE_READ | FI_REMOTE_WRITE)

static uint64_t with_check_byte(uint64_t key)
{
	return (key & ~0xffull) | ((key >> 8) + 1) * 0x9e3779b97f4a7c15ull >> 56;
}

uint64_t remote_offset(uint64_t address, uint64_t key)
{
	REQUIRE(key == with_check_byte(key), "key %#" PRIx64 " is not from fi_mr_key", key);
	REQUIRE(address >= key >> 16, "remote address %#" PRIx64 " is below its region", address);
	return address - (key >> 16);
}

static bool covers(const struct region *region, const void *start, size_t bytes)
{
	uintptr_t offset = (uintptr_t)start - region->start;
	return offset <= region->bytes && bytes <= region->bytes - offset;
}

void check_local(struct endpoint *endpoint, const void *start, size_t bytes, void *descriptor,
		 uint64_t access)
{
	struct region *region = endpoint->domain->regions;
	REQUIRE(descriptor, "a local buffer has no descriptor");
	while (region && region != descriptor)
		region = region->next;
	REQUIRE(region, "a descriptor belongs to no open region of this domain");
	REQUIRE(region->enabled && region->endpoint == endpoint, "a region is not bound and enabled");
	REQUIRE(covers(region, start, bytes), "a local buffer lies outside its region");
	REQUIRE(region->access & access, "a region lacks access %#" PRIx64, access);
}

static int region_close(struct fid *fid)
{
	struct region *region = (struct region *)fid, **link = &region->domain->regions;
	ENTER(region->domain);
	region->domain->lost_used_region |= is_in_flight(region);
	while (*link != region)
		link = &(*link)->next;
	*link = region->next;
	if (region->endpoint)
		region->endpoint->bound_regions--;
	int code = region->real ? fi_close(&region->real->fid) : 0;
	free(region);
	return code;
}

static int region_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct region *region = (struct region *)fid;
	ENTER(region->domain);
	REQUIRE(other->fclass == FI_CLASS_EP && !flags && !region->endpoint,
		"a region is bound once, to an endpoint, without flags");
	region->endpoint = (struct endpoint *)other;
	region->endpoint->bound_regions++;
	return 0;
}

static int region_enable(struct fid *fid, int command, void *argument)
{
	struct region *region = (struct region *)fid;
	struct domain *domain = region->domain;
	ENTER(domain);
	if (command != FI_ENABLE || argument)
		return -FI_ENOSYS;
	REQUIRE(region->endpoint, "a region was enabled before it was bound");
	region->enabled = true;
	if (!(region->access & REMOTE))
		return 0;
	int code = -FI_ENOKEY;
	for (int attempt = 0; attempt < 256 && code == -FI_ENOKEY; attempt++) {
		region->face.key = with_check_byte((uint64_t)region->start << 16 | domain->keys_made++ << 8);
		code = fi_mr_reg(domain->real, (void *)region->start, region->bytes, region->access, 0,
				 region->face.key, 0, &region->real, NULL);
	}
	return code;
}

static int register_region(struct fid *fid, const void *start, size_t bytes, uint64_t access,
			   uint64_t offset, uint64_t requested_key, uint64_t flags,
			   struct fid_mr **out, void *context)
{
	static struct fi_ops calls = { .size = sizeof calls, .close = region_close,
				       .bind = region_bind, .control = region_enable };
	struct domain *domain = (struct domain *)fid;
	size_t into_page = (uintptr_t)start % sysconf(_SC_PAGESIZE);
	(void)requested_key;
	ENTER(domain);
	REQUIRE(bytes && !offset && !flags, "a region needs a length, and no offset or flags");
	/* Kernels before 5.14 refuse the advice even for no bytes. */
	char *first_page = (char *)start - into_page;
	if (!madvise(first_page, 0, MADV_POPULATE_WRITE) &&
	    madvise(first_page, into_page + bytes, MADV_POPULATE_WRITE))
		return -FI_EFAULT;
	if (access & REMOTE)
		cache_region((uintptr_t)start, bytes);
	/* A cache would give it the exposure's key, and ofi_rxm would then refuse atomics on that. */
	for (struct region *other = domain->regions; other && !(access & REMOTE); other = other->next)
		REQUIRE(!(other->access & REMOTE) || !covers(other, start, bytes),
			"exposed memory was registered again, instead of using its descriptor");
	struct region *region = allocate(sizeof *region);
	*region = (struct region){ .face = { { FI_CLASS_MR, context, &calls }, region, FI_KEY_NOTAVAIL },
				   .domain = domain, .next = domain->regions,
				   .start = (uintptr_t)start, .bytes = bytes, .access = access };
	domain->regions = region;
	*out = &region->face;
	return 0;
}

struct fi_ops_mr registration_calls = { .size = sizeof registration_calls, .reg = register_region };
