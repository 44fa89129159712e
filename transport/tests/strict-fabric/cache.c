/* What a provider's registration cache would remember, and the one way in which it forgets.
 *
 * A real cache patches libc's munmap. This redirects the loaded objects' calls to it, which misses
 * libc's own. Those are of anonymous memory, so only mappings of files are remembered. */
#define _GNU_SOURCE
#include "strict_fabric.h"

#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct entry {
	struct entry *next;
	uintptr_t start, end;
	unsigned long inode;
} *entries;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Drops the entries over a range. Returns whether one was of another file than `inode`. */
static bool forget(uintptr_t start, size_t bytes, unsigned long inode)
{
	bool other = false;
	pthread_mutex_lock(&lock);
	for (struct entry **link = &entries, *entry; (entry = *link);) {
		if (entry->start < start + bytes && start < entry->end) {
			other |= entry->inode != inode;
			*link = entry->next;
			free(entry);
		} else {
			link = &entry->next;
		}
	}
	pthread_mutex_unlock(&lock);
	return other;
}

static int watched_munmap(void *start, size_t bytes)
{
	forget((uintptr_t)start, bytes, 0);
	return syscall(SYS_munmap, start, bytes);
}

/* The file that is mapped at `address`, or 0. */
static unsigned long inode_at(uintptr_t address)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uintptr_t start, end;
	unsigned long inode, found = 0;
	while (maps && fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %*s %lu%*[^\n]", &start, &end, &inode) == 3)
		if (start <= address && address < end)
			found = inode;
	if (maps)
		fclose(maps);
	return found;
}

void cache_region(uintptr_t start, size_t bytes)
{
	unsigned long inode = inode_at(start);
	REQUIRE(!forget(start, bytes, inode), "registered memory was unmapped past libc, so a cache is stale");
	if (!inode)
		return;
	struct entry *entry = allocate(sizeof *entry);
	pthread_mutex_lock(&lock);
	*entry = (struct entry){ entries, start, start + bytes, inode };
	entries = entry;
	pthread_mutex_unlock(&lock);
}

static int redirect_calls(struct dl_phdr_info *object, size_t size, void *unused)
{
	uintptr_t tag[DT_NUM] = { 0 }, page = sysconf(_SC_PAGESIZE);
	(void)size, (void)unused;
	for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
		if (part->p_type == PT_DYNAMIC)
			for (const ElfW(Dyn) *it = (void *)(object->dlpi_addr + part->p_vaddr); it->d_tag; it++)
				if (it->d_tag < DT_NUM)
					tag[it->d_tag] = it->d_un.d_val;
	const uintptr_t tables[][2] = { { tag[DT_RELA], tag[DT_RELASZ] }, { tag[DT_JMPREL], tag[DT_PLTRELSZ] } };
	for (int table = 0; table < 2; table++) {
		const ElfW(Rela) *each = (void *)tables[table][0];
		for (size_t left = tables[table][1] / sizeof *each; left; left--, each++) {
			const ElfW(Sym) *symbol = (ElfW(Sym) *)tag[DT_SYMTAB] + ELF64_R_SYM(each->r_info);
			uintptr_t slot = object->dlpi_addr + each->r_offset;
			if (!strcmp((char *)tag[DT_STRTAB] + symbol->st_name, "munmap") &&
			    !mprotect((void *)(slot - slot % page), page, PROT_READ | PROT_WRITE))
				*(typeof(munmap) **)slot = watched_munmap;
		}
	}
	return 0;
}

void watch_unmappings(void)
{
	dl_iterate_phdr(redirect_calls, NULL);
}
