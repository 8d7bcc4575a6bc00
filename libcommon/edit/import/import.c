/* import.c - the input, the output and the images of an import. */
#include "edit/import/import.h"

#include "base/file.h"
#include "cli/output.h"
#include "module/identity.h"

#include <config.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define RAW_IMAGE_MAX ((size_t)2 << 30)
#define RELEASE_STEP ((size_t)4 << 20)
#define ZSTD_SKIPPABLE 0x184d2a5 /* without its last digit */
/* From 5 up, PT also decompresses in a quarter less time. */
#define ZSTD_LEVEL 6

void ptk_import_clear(struct ptk_import *imp)
{
	ptk_embedder_free(imp->embedder);
	ptk_writer_close(imp->writer);
	if (imp->data)
		munmap((void *)imp->data, imp->size);
	ptk_buf_free(&imp->facts);
	free(imp->images.at);
}

/* Returns a descriptor for a copy of all that fd gives, or -1. */
static int spool(const char *name, int fd, struct ptk_error *err)
{
	int copy = ptk_file_open_temporary();
	char block[65536];
	ssize_t got = 0;

	while (copy >= 0 && (got = ptk_file_read(fd, block, sizeof(block))) > 0)
		if (ptk_file_write(copy, block, (size_t)got) < 0)
			break;
	if (got < 0)
		ptk_error_sys(err, "%s: cannot read", name);
	else if (copy < 0 || got)
		ptk_error_sys(err, "%s: cannot keep a copy of %s (see TMPDIR)",
			      ptk_file_temporary_dir(), name);
	if (copy >= 0 && got) {
		close(copy);
		copy = -1;
	}
	return copy;
}

static int map_file(struct ptk_import *imp, int fd, struct ptk_error *err)
{
	struct stat st;
	void *data;

	if (fstat(fd, &st) < 0)
		return ptk_error_sys(err, "%s", imp->name);
	if (!st.st_size)
		return ptk_error_set(err, "%s: the input is empty", imp->name);
	data = mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return ptk_error_sys(err, "%s: cannot read", imp->name);
	imp->data = data;
	imp->size = (size_t)st.st_size;
	return 0;
}

static int refuse_known_formats(const struct ptk_import *imp,
				struct ptk_error *err)
{
	if (imp->size < 8)
		return 0;
	if (memcmp(imp->data, "PERFILE2", 8) == 0)
		return ptk_error_set(err,
				     "%s: this is a perf.data; import it "
				     "without --pt, --pebs or --ds",
				     imp->name);
	if (ptk_le(imp->data, 4) >> 4 == ZSTD_SKIPPABLE)
		return ptk_error_set(err,
				     "%s: this is a container already; "
				     "ptk-decode reads it",
				     imp->name);
	if (memcmp(imp->data, ELFMAG, SELFMAG) == 0)
		return ptk_error_set(err,
				     "%s: this is an ELF file, not a "
				     "recording; it goes with --elf",
				     imp->name);
	return 0;
}

int ptk_import_map(struct ptk_import *imp, struct ptk_error *err)
{
	int fd = ptk_file_open_input(imp->input, err), rc;
	struct stat st;

	imp->name = ptk_file_input_name(imp->input);
	if (fd < 0)
		return -1;
	/* Files of /proc and debugfs have no size, and cannot be mapped. */
	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || !st.st_size ||
	    lseek(fd, 0, SEEK_CUR) != 0) {
		int copy = spool(imp->name, fd, err);

		close(fd);
		if ((fd = copy) < 0)
			return -1;
	}
	rc = map_file(imp, fd, err);
	close(fd);
	return rc < 0 ? -1 : refuse_known_formats(imp, err);
}

void ptk_import_advance(struct ptk_import *imp, size_t offset)
{
	size_t whole = offset - offset % RELEASE_STEP;

	if (whole > imp->released)
		madvise((void *)(imp->data + imp->released),
			whole - imp->released, MADV_DONTNEED);
	imp->released = whole;
	imp->progress(offset, imp->size);
}

int ptk_import_create(struct ptk_import *imp, struct ptk_error *err)
{
	int fd = ptk_cli_output_open(imp->output, imp->force,
				     ptk_cli_output_mode(imp->input), err);

	if (fd < 0)
		return -1;
	imp->writer = ptk_writer_open(fd,
				      ptk_file_is_standard(imp->output) ?
					      "standard output" :
					      imp->output,
				      ZSTD_LEVEL, err);
	if (!imp->writer)
		return -1;
	imp->embedder =
		ptk_embedder_new(imp->writer, !imp->embed, imp->search.warn);
	ptk_embedder_as_copies(imp->embedder, &imp->search);
	return 0;
}

static int put_mapping(struct ptk_import *imp, const struct ptk_mmap *map,
		       struct ptk_error *err)
{
	struct ptk_record rec = { .type = PERF_RECORD_MMAP2,
				  .misc = PERF_RECORD_MISC_USER,
				  .cpu = -1,
				  .pid = -1,
				  .tid = -1,
				  .mmap = *map };
	struct ptk_buf raw = { 0 };
	int rc;

	if (!map->size)
		return 0;
	rec.mmap.pid = rec.mmap.tid = -1;
	ptk_record_put(&raw, &rec);
	rc = ptk_writer_record(imp->writer, raw.data, PTK_NO_TIME, err);
	ptk_buf_free(&raw);
	return rc;
}

static int put_raw(struct ptk_import *imp, const struct ptk_import_image *image,
		   const char *path, struct ptk_error *err)
{
	struct ptk_module_desc desc = { .kind = PTK_MODULE_FILE, .path = path };
	struct ptk_buf bytes = { 0 };
	int rc;

	if (ptk_file_slurp(path, RAW_IMAGE_MAX, &bytes) < 0) {
		rc = ptk_error_sys(err, "%s: cannot read", image->path);
	} else {
		desc.size = bytes.len;
		rc = ptk_embed_bytes(imp->embedder, &desc, -1, bytes.data, err);
	}
	ptk_buf_free(&bytes);
	return rc < 0 ? -1 :
			put_mapping(
				imp,
				&(struct ptk_mmap){ .start = image->address,
						    .size = desc.size,
						    .build_id = desc.build_id,
						    .executable = true,
						    .path = path },
				err);
}

static int put_segment(struct ptk_import *imp, struct ptk_mmap map,
		       const GElf_Phdr *segment, struct ptk_error *err)
{
	struct ptk_mmap zeros = { .path = "//anon" };

	map.start += segment->p_vaddr;
	map.size = segment->p_filesz;
	map.offset = segment->p_offset;
	map.executable = segment->p_flags & PF_X;
	zeros.start = map.start + map.size;
	if (segment->p_memsz > map.size)
		zeros.size = segment->p_memsz - map.size;
	return put_mapping(imp, &map, err) < 0 ? -1 :
						 put_mapping(imp, &zeros, err);
}

static int put_elf(struct ptk_import *imp, const struct ptk_import_image *image,
		   const char *path, struct ptk_error *err)
{
	struct ptk_mmap map = { .start = image->address, .path = path };
	int fd = ptk_file_open_regular(path), rc;
	GElf_Phdr segment;
	Elf *elf;

	if (fd < 0)
		return ptk_error_sys(err, "%s: cannot open", image->path);
	rc = ptk_embed_file(imp->embedder, fd, path, &map.build_id, err);
	elf = ptk_elf_of_fd(fd);
	for (int i = 0; !rc && elf && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			rc = put_segment(imp, map, &segment, err);
	elf_end(elf);
	close(fd);
	return rc;
}

static int put_image(struct ptk_import *imp,
		     const struct ptk_import_image *image,
		     struct ptk_error *err)
{
	char *path = realpath(image->path, NULL);
	int rc;

	if (!path)
		return ptk_error_sys(err, "%s: cannot open", image->path);
	rc = image->raw ? put_raw(imp, image, path, err) :
			  put_elf(imp, image, path, err);
	free(path);
	return rc;
}

static int check_elf(const struct ptk_import *imp,
		     const struct ptk_import_image *image, int fd,
		     struct ptk_error *err)
{
	Elf *elf = ptk_elf_of_fd(fd);
	GElf_Ehdr header;
	GElf_Phdr first;
	int rc = 0;

	if (!elf || !gelf_getehdr(elf, &header))
		rc = ptk_error_set(err,
				   "%s: not an ELF file; --raw FILE:ADDRESS "
				   "loads bare code",
				   image->path);
	else if (!gelf_getphdr(elf, 0, &first))
		rc = ptk_error_set(err,
				   "%s: has no segments to load; --elf needs a "
				   "linked program or library",
				   image->path);
	else if (header.e_type == ET_DYN && !image->address)
		imp->search.warn("%s: position-independent, and loaded at 0; "
				 "--elf FILE:BASE says where it was",
				 image->path);
	elf_end(elf);
	return rc;
}

static int check_image(const struct ptk_import *imp,
		       const struct ptk_import_image *image,
		       struct ptk_error *err)
{
	int fd = ptk_file_open_regular(image->path), rc = 0;
	struct stat st;

	if (fd < 0 && errno == EINVAL)
		return ptk_error_set(err, "%s: not a regular file",
				     image->path);
	if (fd < 0 || fstat(fd, &st) < 0)
		rc = ptk_error_sys(err, "%s: cannot open", image->path);
	else if (!st.st_size)
		rc = ptk_error_set(err, "%s: the file is empty", image->path);
	else if (!image->raw)
		rc = check_elf(imp, image, fd, err);
	else if ((uint64_t)st.st_size > UINT64_MAX - image->address)
		rc = ptk_error_set(err,
				   "%s: at that address it runs past the end "
				   "of memory",
				   image->path);
	if (fd >= 0)
		close(fd);
	return rc;
}

static int put_definitions(struct ptk_import *imp, const char *backend,
			   struct ptk_error *err)
{
	struct ptk_buf event = { 0 };
	struct ptk_chunk chunk;
	int rc;

	ptk_info_put(&imp->facts, "writer", "ptk-import %s", PACKAGE_VERSION);
	ptk_info_put(&imp->facts, "backend", "%s", backend);
	chunk = ptk_chunk_of(PTK_CHUNK_INFO, imp->facts.data, imp->facts.len);
	if (ptk_writer_put(imp->writer, &chunk, err) < 0)
		return -1;
	ptk_event_put(&event, ptk_event_synthetic());
	chunk = ptk_chunk_of(PTK_CHUNK_EVENT, event.data, event.len);
	rc = ptk_writer_put(imp->writer, &chunk, err);
	ptk_buf_free(&event);
	return rc;
}

int ptk_import_begin(struct ptk_import *imp, const char *backend,
		     struct ptk_error *err)
{
	for (size_t i = 0; i < imp->images.count; i++)
		if (check_image(imp, &imp->images.at[i], err) < 0)
			return -1;
	if (ptk_import_create(imp, err) < 0 ||
	    put_definitions(imp, backend, err) < 0)
		return -1;
	for (size_t i = 0; i < imp->images.count; i++)
		if (put_image(imp, &imp->images.at[i], err) < 0)
			return -1;
	return ptk_writer_watermark(imp->writer, PTK_END_OF_TIME, err);
}
