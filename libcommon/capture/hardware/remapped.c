/* remapped.c - recognise a file's code that a process has copied into anonymous
 * memory at the same address. */
#include "capture/hardware/remapped.h"

#include "base/file.h"
#include "capture/hardware/kernel.h"
#include "capture/hardware/process.h"
#include "module/identity.h"

#include <stdlib.h>
#include <unistd.h>

/* No file's code is further than this from its other segments. */
#define CODE_MAX ((uint64_t)2 << 30)
#define COMPARED_AT_ONCE ((size_t)256 << 10)

/* The mappings of files that are nearest to an address. A file's code lies
 * between its other segments, or before them. */
struct neighbours {
	uint64_t address;
	struct ptk_mmap below, above; /* each owns its path, or has none */
};

static int take_neighbour(void *arg, const struct ptk_record *rec)
{
	struct neighbours *n = arg;
	struct ptk_mmap *side;

	if (rec->type != PERF_RECORD_MMAP2 || !rec->mmap.inode ||
	    strstr(rec->mmap.path, "/anon_hugepage") || n->above.path)
		return 0;
	side = rec->mmap.start < n->address ? &n->below : &n->above;
	free((char *)side->path);
	*side = rec->mmap;
	side->path = ptk_strdup(rec->mmap.path);
	return 0;
}

static uint64_t first_page(const GElf_Phdr *segment)
{
	return segment->p_offset & -PTK_PAGE;
}

/* Whether the file, loaded as its mapping shows, has code for all of map. Sets
 * *offset to where that starts. A page may be in two segments, so each segment
 * that the file's mapping could be is tried. */
static bool has_code_for(Elf *elf, const struct ptk_mmap *file,
			 const struct ptk_mmap *map, uint64_t *offset)
{
	GElf_Phdr shown, code;

	for (int i = 0; gelf_getphdr(elf, i, &shown); i++) {
		uint64_t base = file->start - file->offset -
				(shown.p_vaddr - shown.p_offset);

		if (shown.p_type != PT_LOAD ||
		    file->offset < first_page(&shown) ||
		    file->offset >= shown.p_offset + shown.p_filesz)
			continue;
		for (int j = 0; gelf_getphdr(elf, j, &code); j++) {
			*offset = map->start - base -
				  (code.p_vaddr - code.p_offset);
			if (code.p_type == PT_LOAD && code.p_flags & PF_X &&
			    *offset >= first_page(&code) &&
			    *offset < code.p_offset + code.p_filesz)
				return true;
		}
	}
	return false;
}

/* What lies past the file's end holds no code, and is not compared. */
static bool holds_file(const struct ptk_mmap *map, int fd, uint64_t offset)
{
	int memory = ptk_sysfs_open("/proc/%d/mem", map->pid);
	uint8_t *ours = ptk_realloc(NULL, 2, COMPARED_AT_ONCE);
	uint8_t *theirs = ours + COMPARED_AT_ONCE;
	bool same = memory >= 0;

	for (uint64_t at = 0; same && at < map->size; at += COMPARED_AT_ONCE) {
		ssize_t size = ptk_file_pread(
			fd, ours, PTK_MIN(map->size - at, COMPARED_AT_ONCE),
			offset + at);

		same = size > 0 &&
		       ptk_file_pread(memory, theirs, (size_t)size,
				      map->start + at) == size &&
		       memcmp(ours, theirs, (size_t)size) == 0;
	}
	if (memory >= 0)
		close(memory);
	free(ours);
	return same;
}

int ptk_remapped_open(const struct ptk_mmap *map,
		      struct ptk_fileless_range *fileless,
		      struct ptk_mmap *file)
{
	struct neighbours n = { .address = map->start };
	const struct ptk_mmap *sides[] = { &n.below, &n.above };
	int found = -1;

	if (map->pid == fileless->pid && map->start >= fileless->start &&
	    map->start < fileless->end)
		return -1;
	ptk_process_describe(map->pid, 0, true, take_neighbour, &n);
	for (size_t i = 0; i < PTK_COUNT(sides) && found < 0; i++) {
		int fd = sides[i]->path ? ptk_mapping_open(sides[i]) : -1;
		Elf *elf = fd < 0 ? NULL : ptk_elf_of_fd(fd);
		uint64_t offset;
		bool placed = elf && has_code_for(elf, sides[i], map, &offset);

		elf_end(elf);
		if (placed && holds_file(map, fd, offset)) {
			*file = *map;
			file->offset = offset;
			file->inode = sides[i]->inode;
			file->path = ptk_strdup(sides[i]->path);
			found = fd;
		} else if (fd >= 0) {
			close(fd);
		}
	}
	if (n.above.path)
		*fileless = (struct ptk_fileless_range){
			map->pid, n.below.start + n.below.size + CODE_MAX,
			n.above.start - PTK_MIN(n.above.start, CODE_MAX)
		};
	free((char *)n.below.path);
	free((char *)n.above.path);
	return found;
}
