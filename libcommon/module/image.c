/* image.c - the bytes of one module: embedded pieces, or a file on disk. */
#include "module/image.h"

#include "base/lock.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The most that is decompressed for one ELF handle. */
#define VIEW_MAX ((uint64_t)1 << 30)
/* Writers put pieces in order; this many may come before an earlier one. */
#define DISORDER_MAX 4096

void ptk_damage_log_add(struct ptk_damage_log *log, char *sentence)
{
	pthread_mutex_lock(&log->lock);
	*PTK_PUSH(log->sentences) = sentence;
	pthread_mutex_unlock(&log->lock);
}

struct ptk_image *ptk_image_new(struct ptk_damage_log *log)
{
	struct ptk_image *image = PTK_NEW(struct ptk_image);

	image->desc.size = PTK_MODULE_SIZE_MAX;
	image->log = log;
	ptk_brief_lock_init(&image->lock);
	return image;
}

void ptk_image_describe(struct ptk_image *image,
			const struct ptk_module_desc *desc)
{
	image->desc = *desc;
	image->desc.path = ptk_strdup(desc->path);
	image->desc.build_id = ptk_build_id_trim(&desc->build_id);
	image->described = true;
}

/* Writable, since libelf updates the header of a section that it inflates.
 * With fd -1, zeros that cost nothing until they are written. */
static uint8_t *map_privately(int fd, uint64_t size)
{
	void *at =
		mmap(NULL, size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0),
		     fd, 0);

	return at == MAP_FAILED ? NULL : at;
}

static struct ptk_image *whole_image(int fd, uint64_t size, const char *path)
{
	struct ptk_module_desc desc = { .path = path, .size = size };
	uint8_t *file = map_privately(fd, size);
	struct ptk_image *image;

	if (!file)
		return NULL;
	image = ptk_image_new(NULL);
	ptk_image_describe(image, &desc);
	image->file = file;
	return image;
}

struct ptk_image *ptk_image_of_file(int fd, const char *path)
{
	struct stat st;

	return fstat(fd, &st) < 0 ? NULL :
				    whole_image(fd, (uint64_t)st.st_size, path);
}

struct ptk_image *ptk_image_of_memory(const void *data, size_t size,
				      const char *path)
{
	struct ptk_image *image = whole_image(-1, size, path);

	if (image)
		memcpy(image->file, data, size);
	return image;
}

static void close_view(struct ptk_view *view, uint64_t size)
{
	elf_end(view->elf);
	if (view->memory)
		munmap(view->memory, size);
	view->elf = NULL;
	view->memory = NULL;
}

void ptk_image_free(struct ptk_image *image)
{
	if (!image)
		return;
	close_view(&image->tables, image->desc.size);
	close_view(&image->dwarf, image->desc.size);
	if (image->file)
		munmap(image->file, image->desc.size);
	for (size_t i = 0; i < image->pieces.count; i++)
		free(image->pieces.at[i].data);
	free(image->pieces.at);
	free((char *)image->desc.path);
	pthread_mutex_destroy(&image->lock);
	free(image);
}

/* The index of the first piece that ends after offset. */
static size_t piece_after(const struct ptk_image *image, uint64_t offset)
{
	size_t low = 0, high = image->pieces.count;

	while (low < high) {
		size_t mid = low + (high - low) / 2;
		const struct ptk_piece *piece = &image->pieces.at[mid];

		if (piece->offset + piece->size <= offset)
			low = mid + 1;
		else
			high = mid;
	}
	return low;
}

void ptk_image_add(struct ptk_image *image, struct ptk_source *src,
		   const struct ptk_chunk *chunk)
{
	size_t i, count;

	if (!chunk->size || chunk->position > image->desc.size ||
	    chunk->size > image->desc.size - chunk->position)
		return;
	pthread_mutex_lock(&image->lock);
	i = piece_after(image, chunk->position);
	count = image->pieces.count;
	if (i == count ||
	    (image->pieces.at[i].offset >= chunk->position + chunk->size &&
	     count - i <= DISORDER_MAX)) {
		PTK_RESERVE(image->pieces, count + 1);
		memmove(image->pieces.at + i + 1, image->pieces.at + i,
			(count - i) * sizeof(struct ptk_piece));
		image->pieces.count++;
		image->pieces.at[i] = (struct ptk_piece){
			.offset = chunk->position,
			.size = chunk->size,
			.kept = ptk_source_keep(src, chunk),
		};
		image->arrived += chunk->size;
	}
	pthread_mutex_unlock(&image->lock);
}

static void note_damage(struct ptk_image *image, const char *cause)
{
	if (!image->damaged)
		ptk_damage_log_add(image->log,
				   ptk_format("the embedded copy of %s is "
					      "damaged: %s",
					      image->desc.path, cause));
	image->damaged = true;
}

static bool load(struct ptk_image *image, struct ptk_piece *piece, void *data)
{
	struct ptk_error err = { 0 };

	if (!piece->damaged && ptk_kept_load(piece->kept, data, &err) < 0) {
		piece->damaged = true;
		note_damage(image, err.text);
	}
	return !piece->damaged;
}

static bool copy_piece(struct ptk_image *image, struct ptk_piece *piece,
		       size_t skip, uint8_t *data, size_t size)
{
	/* A caller that reads a whole piece is filling a copy of its own, so
	 * the piece is not cached as well. */
	if (!piece->data && size == piece->size)
		return load(image, piece, data);
	if (!piece->data && !piece->damaged) {
		piece->data = ptk_realloc(NULL, piece->size, 1);
		load(image, piece, piece->data);
	}
	if (piece->damaged)
		return false;
	memcpy(data, piece->data + skip, size);
	return true;
}

static size_t read_pieces(struct ptk_image *image, uint64_t offset,
			  uint8_t *data, size_t size)
{
	size_t done = 0;

	for (size_t i = piece_after(image, offset); done < size; i++) {
		struct ptk_piece *piece;
		size_t skip, take;

		if (i == image->pieces.count ||
		    image->pieces.at[i].offset > offset + done) {
			if (image->arrived < image->desc.stored)
				note_damage(image, "part of it is missing");
			break;
		}
		piece = &image->pieces.at[i];
		skip = offset + done - piece->offset;
		take = PTK_MIN(size - done, piece->size - skip);
		if (!copy_piece(image, piece, skip, data + done, take))
			break;
		done += take;
	}
	return done;
}

size_t ptk_image_read(struct ptk_image *image, uint64_t offset, void *data,
		      size_t size)
{
	if (offset >= image->desc.size)
		return 0;
	size = PTK_MIN(size, image->desc.size - offset);
	if (image->file) {
		memcpy(data, image->file + offset, size);
		return size;
	}
	pthread_mutex_lock(&image->lock);
	size = read_pieces(image, offset, data, size);
	pthread_mutex_unlock(&image->lock);
	return size;
}

bool ptk_image_damaged(struct ptk_image *image)
{
	bool damaged;

	pthread_mutex_lock(&image->lock);
	damaged = image->damaged;
	pthread_mutex_unlock(&image->lock);
	return damaged;
}

/* A view being filled: a sparse copy of the file, for libelf to read. */
struct filling {
	struct ptk_image *image;
	uint8_t *memory;
	uint64_t total;
	bool failed; /* something that was stored is lost */
};

static bool fill(struct filling *f, uint64_t offset, uint64_t size)
{
	uint64_t limit = f->image->desc.size;
	size_t got;

	if (!f->memory || offset > limit || size > limit - offset)
		return false;
	if (size > VIEW_MAX - f->total)
		return false;
	got = ptk_image_read(f->image, offset, f->memory + offset, size);
	f->total += got;
	if (got != size && ptk_image_damaged(f->image))
		f->failed = true;
	return got == size;
}

/* libelf reads the header tables as it opens a file, so they go in first. */
static bool fill_headers(struct filling *f)
{
	const Elf64_Ehdr *wide = (const void *)f->memory;
	const Elf32_Ehdr *narrow = (const void *)f->memory;
	uint64_t table, count, entry;
	bool is_wide;

	if (!fill(f, 0, sizeof(*wide)) ||
	    memcmp(f->memory, ELFMAG, SELFMAG) != 0)
		return false;
	is_wide = wide->e_ident[EI_CLASS] == ELFCLASS64;
	if (!fill(f, is_wide ? wide->e_phoff : narrow->e_phoff,
		  is_wide ? wide->e_phnum * sizeof(Elf64_Phdr) :
			    narrow->e_phnum * sizeof(Elf32_Phdr)))
		return false;

	table = is_wide ? wide->e_shoff : narrow->e_shoff;
	count = is_wide ? wide->e_shnum : narrow->e_shnum;
	entry = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	if (table && !count && fill(f, table, entry))
		count = ptk_le(f->memory + table +
				       (is_wide ?
						offsetof(Elf64_Shdr, sh_size) :
						offsetof(Elf32_Shdr, sh_size)),
			       is_wide ? 8 : 4);
	/* libelf allocates for every section that is claimed. */
	if (count > UINT16_MAX * 4)
		return false;
	fill(f, table, count * entry);
	return !f->failed;
}

static void fill_section(struct filling *f, Elf_Scn *scn, bool wanted)
{
	GElf_Shdr header;

	if (!gelf_getshdr(scn, &header) ||
	    (wanted && fill(f, header.sh_offset, header.sh_size)))
		return;
	header.sh_type = SHT_NOBITS;
	gelf_update_shdr(scn, &header);
}

static void fill_tables(struct filling *f, Elf *elf, unsigned uses)
{
	struct ptk_section s = { 0 };
	GElf_Phdr segment;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) == 0 && names)
		fill_section(f, elf_getscn(elf, names), true);
	while (ptk_section_next(elf, &s))
		if (s.use || !(s.header.sh_flags & SHF_EXECINSTR))
			fill_section(f, s.scn, s.use & uses);
	if (elf_nextscn(elf, NULL))
		return;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			fill(f, segment.p_offset, segment.p_filesz);
}

static void open_view(struct ptk_image *image, struct ptk_view *view,
		      unsigned uses)
{
	struct filling f = { .image = image };

	view->memory = f.memory = map_privately(-1, image->desc.size);
	if (fill_headers(&f))
		view->elf = ptk_elf_of_memory(f.memory, image->desc.size);
	if (view->elf)
		fill_tables(&f, view->elf, uses);
	/* With a table lost, an address would get its neighbour's name. */
	if (f.failed || !view->elf)
		close_view(view, image->desc.size);
}

Elf *ptk_image_elf(struct ptk_image *image, bool with_dwarf)
{
	struct ptk_view *view;

	if (!image)
		return NULL;
	view = with_dwarf && !image->file ? &image->dwarf : &image->tables;
	if (view->tried)
		return view->elf;
	view->tried = true;
	if (image->file)
		view->elf = ptk_elf_of_memory(image->file, image->desc.size);
	else
		open_view(image, view,
			  PTK_SECTION_NAMES |
				  (with_dwarf ? PTK_SECTION_DWARF :
						PTK_SECTION_TABLES |
							PTK_SECTION_GO));
	return view->elf;
}
