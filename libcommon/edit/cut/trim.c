/* trim.c - write a container's modules again, with less in them. */
#include "edit/cut/trim.h"

#include "edit/cut/extract.h"
#include "edit/cut/redact.h"
#include "module/paths.h"

#include <stdlib.h>

#define PIECE_SIZE ((uint64_t)1 << 20)
#define LIST_MAX ((size_t)256 << 20)

struct ptk_trimmer {
	const struct ptk_cut_options *opt;
	bool keeps_lines;
	struct ptk_map images; /* by stream */
	struct ptk_table debug_files; /* images, by build-id */
	struct ptk_table lists; /* struct list, by name */
	struct ptk_damage_log damage;

	struct ptk_table needs; /* by a module's content; see key_of() */
	struct ptk_module *last_module;
	struct ptk_needs *last_needs;
};

/* All the SYMBOLS modules of one name. */
struct list {
	PTK_VEC(struct ptk_image *) images;
	struct ptk_needs chosen;
	bool ready;
};

struct ptk_trimmer *ptk_trimmer_new(const struct ptk_cut_options *opt)
{
	struct ptk_trimmer *t = PTK_NEW(struct ptk_trimmer);

	t->opt = opt;
	pthread_mutex_init(&t->damage.lock, NULL);
	return t;
}

static void free_image(void *image)
{
	ptk_image_free(image);
}

void ptk_trimmer_free(struct ptk_trimmer *t)
{
	if (!t)
		return;
	ptk_map_clear(&t->images, free_image);
	for (size_t i = 0; i < t->needs.values.count; i++)
		ptk_needs_clear(t->needs.values.at[i]);
	for (size_t i = 0; i < t->lists.values.count; i++) {
		struct list *list = t->lists.values.at[i];

		free(list->images.at);
		ptk_needs_clear(&list->chosen);
	}
	for (size_t i = 0; i < t->damage.sentences.count; i++)
		free(t->damage.sentences.at[i]);
	free(t->damage.sentences.at);
	pthread_mutex_destroy(&t->damage.lock);
	ptk_table_clear(&t->needs);
	ptk_table_clear(&t->lists);
	ptk_table_clear(&t->debug_files);
	free(t);
}

/* Files go by build-id, so that copies and debug files share their needs.
 * The kernel and generated code go by their name, without any "#". */
static void key_of(const char *path, bool kernel, bool file,
		   const struct ptk_build_id *id, struct ptk_buf *key)
{
	struct ptk_build_id trimmed = ptk_build_id_trim(id);

	ptk_buf_char(key, file ? 'f' : 'n');
	if (file && trimmed.size)
		ptk_buf_add(key, trimmed.bytes, sizeof(trimmed.bytes));
	else if (file)
		ptk_buf_text(key, path);
	else
		ptk_path_name(path, kernel, true, key);
}

static void *entry_for(struct ptk_table *table, const struct ptk_image *image,
		       size_t size)
{
	const struct ptk_module_desc *desc = &image->desc;
	struct ptk_buf key = { 0 };
	void *value;

	key_of(desc->path,
	       desc->kind == PTK_MODULE_KERNEL ||
		       ptk_path_is_kernel(desc->path),
	       desc->kind <= PTK_MODULE_DEBUG, &desc->build_id, &key);
	value = ptk_table_put(table, key.data, key.len, size, NULL);
	ptk_buf_free(&key);
	return value;
}

void ptk_trimmer_touch(void *trimmer, struct ptk_module *mod, uint64_t offset,
		       uint64_t size)
{
	enum ptk_module_class class = ptk_module_class(mod);
	struct ptk_trimmer *t = trimmer;
	struct ptk_buf key = { 0 };

	if (class == PTK_CLASS_MEMORY)
		return;
	if (mod != t->last_module) {
		key_of(class == PTK_CLASS_JIT ? "[jit]" : ptk_module_path(mod),
		       class == PTK_CLASS_KERNEL, class == PTK_CLASS_FILE,
		       ptk_module_build_id(mod), &key);
		t->last_module = mod;
		t->last_needs = ptk_table_put(&t->needs, key.data, key.len,
					      sizeof(struct ptk_needs), NULL);
		ptk_buf_free(&key);
	}
	ptk_needs_touch(t->last_needs, offset, size);
}

bool ptk_trimmer_is_unused(const struct ptk_trimmer *t, const char *path)
{
	const struct ptk_needs *needs;
	struct ptk_buf key = { 0 };

	if (!t->opt->minimal || !ptk_is_ksymbol_name(path))
		return false;
	key_of(path, true, false, &(struct ptk_build_id){ 0 }, &key);
	needs = ptk_table_get(&t->needs, key.data, key.len);
	ptk_buf_free(&key);
	return !needs || !needs->places.all.count;
}

void ptk_trimmer_keep_lines(struct ptk_trimmer *t)
{
	t->keeps_lines = !t->opt->redact;
}

static void describe(struct ptk_trimmer *t, struct ptk_image *image,
		     const struct ptk_chunk *chunk)
{
	struct ptk_module_desc desc;
	struct ptk_image **debug;
	struct list *list;

	if (image->described || !ptk_module_desc_get(chunk, &desc) ||
	    desc.size > PTK_MODULE_SIZE_MAX)
		return;
	ptk_image_describe(image, &desc);
	if (desc.kind == PTK_MODULE_DEBUG) {
		debug = entry_for(&t->debug_files, image, sizeof(void *));
		*debug = image;
	} else if (desc.kind == PTK_MODULE_SYMBOLS) {
		list = entry_for(&t->lists, image, sizeof(*list));
		*PTK_PUSH(list->images) = image;
	}
}

int ptk_trimmer_take(struct ptk_trimmer *t, struct ptk_source *src,
		     const struct ptk_chunk *chunk, struct ptk_error *err)
{
	struct ptk_image *image = ptk_map_get(&t->images, chunk->stream);

	if (!image) {
		if (t->images.count >= PTK_MODULES_MAX)
			return ptk_error_set(
				err,
				"%s: more than %zu modules, which is the limit",
				ptk_source_name(src), PTK_MODULES_MAX);
		image = ptk_image_new(&t->damage);
		image->stream = chunk->stream;
		ptk_map_put(&t->images, chunk->stream, image);
	}
	if (chunk->type == PTK_CHUNK_MODULE)
		describe(t, image, chunk);
	else
		ptk_image_add(image, src, chunk);
	return 0;
}

/* A fresh copy of what was touched of an image's content. */
static struct ptk_needs needs_of(struct ptk_trimmer *t,
				 const struct ptk_image *image)
{
	struct ptk_needs needs = { 0 };

	ptk_needs_join(&needs, entry_for(&t->needs, image, sizeof(needs)));
	return needs;
}

struct output {
	struct ptk_writer *writer;
	const char *path;
	int32_t pid;
};

static int write_module(const struct output *out, struct ptk_extract *x,
			struct ptk_error *err)
{
	struct ptk_module_desc desc = x->image->desc;
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;
	int rc;

	if (x->too_large)
		return ptk_error_set(err, "%s: the module is too large to trim",
				     desc.path);
	ptk_ranges_tidy(&x->present);
	desc.path = out->path;
	desc.stored = 0;
	if (desc.kind == PTK_MODULE_SYMBOLS)
		desc.size = x->size;
	for (size_t i = 0; i < x->present.all.count; i++)
		desc.stored +=
			x->present.all.at[i].end - x->present.all.at[i].start;
	ptk_module_desc_put(&payload, &desc);
	chunk = ptk_chunk_of(PTK_CHUNK_MODULE, payload.data, payload.len);
	chunk.stream = x->image->stream;
	chunk.pid = out->pid;
	rc = ptk_writer_put(out->writer, &chunk, err);
	chunk.type = PTK_CHUNK_MODULE_DATA;
	for (size_t i = 0; i < x->present.all.count; i++) {
		struct ptk_range range = x->present.all.at[i];

		for (; !rc && range.start < range.end;
		     range.start += chunk.size) {
			chunk.position = range.start;
			chunk.data = x->bytes + range.start;
			chunk.size =
				PTK_MIN(range.end - range.start, PIECE_SIZE);
			rc = ptk_writer_put(out->writer, &chunk, err);
		}
	}
	ptk_buf_free(&payload);
	return rc;
}

/* Appends a whole list, or nothing: part of one would give wrong names. */
static void read_list(struct ptk_image *image, struct ptk_buf *text)
{
	size_t size = image->desc.size;

	if (size + text->len > LIST_MAX ||
	    ptk_image_read(image, 0, ptk_buf_reserve(text, size), size) != size)
		return;
	text->len += size;
	ptk_buf_char(text, '\n');
}

static const struct ptk_ranges *starts_in_lists(struct ptk_trimmer *t,
						struct ptk_image *image)
{
	struct list *list = entry_for(&t->lists, image, sizeof(*list));
	struct ptk_buf text = { 0 };
	struct ptk_symtab *tab;

	if (list->ready)
		return &list->chosen.starts;
	list->ready = true;
	list->chosen = needs_of(t, image);
	for (size_t i = 0; i < list->images.count; i++)
		read_list(list->images.at[i], &text);
	tab = ptk_symtab_from_list(&text);
	ptk_needs_choose(&list->chosen, tab);
	ptk_symtab_free(tab);
	return &list->chosen.starts;
}

static int write_list(struct ptk_trimmer *t, struct ptk_image *image,
		      const struct output *out, struct ptk_error *err)
{
	const struct ptk_ranges *starts =
		t->opt->minimal ? starts_in_lists(t, image) : NULL;
	struct ptk_extract x = { .image = image };
	struct ptk_buf text = { 0 }, kept = { 0 };
	struct ptk_str rest, line, words, word;
	uint64_t start;
	int rc;

	read_list(image, &text);
	rest = (struct ptk_str){ text.data, text.len };
	while (ptk_parse_field(&rest, '\n', &line)) {
		words = line;
		if (!ptk_parse_field(&words, ' ', &word) ||
		    !ptk_parse_hex(word, &start) ||
		    (starts && !ptk_ranges_have(starts, start)))
			continue;
		/* A source line goes, as DWARF does. */
		if (ptk_str_starts(words, "+"))
			continue;
		/* Runtimes put the source file's path in a function's name. */
		if (t->opt->redact)
			ptk_put_without_directories(&kept, line);
		else
			ptk_buf_str(&kept, line);
		ptk_buf_char(&kept, '\n');
	}
	x.bytes = (uint8_t *)kept.data;
	x.size = kept.len;
	ptk_extract_claim(&x, 0, kept.len);
	rc = write_module(out, &x, err);
	ptk_ranges_clear(&x.present);
	ptk_buf_free(&kept);
	ptk_buf_free(&text);
	return rc;
}

static void extract_file(struct ptk_trimmer *t, struct ptk_extract *file,
			 struct ptk_extract *debug, bool for_unwinding)
{
	struct ptk_needs needs = needs_of(t, file->image);
	bool is_elf = file->image->desc.kind == PTK_MODULE_FILE &&
		      (!t->opt->minimal || needs.places.all.count) &&
		      ptk_image_elf(file->image, false);

	needs.source_lines = t->keeps_lines;
	needs.no_other_names = t->opt->redact;
	if (is_elf)
		ptk_extract_elf(file, debug, t->opt->minimal ? &needs : NULL,
				for_unwinding);
	else if (t->opt->minimal)
		ptk_extract_code(file, &needs.code, 0, file->size);
	else if (!ptk_image_damaged(file->image))
		ptk_extract_copy(file, 0, file->size);
	if (needs.names_changed)
		t->opt->search.warn(
			"%s: without the symbols that the trace does not use, "
			"some of its places are named differently",
			file->image->desc.path);
	ptk_needs_clear(&needs);
}

/* A debug file is trimmed together with its file, and follows it. */
static int write_file(struct ptk_trimmer *t, struct ptk_image *image,
		      const struct output *out, bool for_unwinding,
		      struct ptk_error *err)
{
	struct ptk_image **debug_file =
		entry_for(&t->debug_files, image, sizeof(void *));
	struct ptk_extract file, debug;
	int rc;

	ptk_extract_init(&file, image);
	ptk_extract_init(&debug, *debug_file);
	extract_file(t, &file, &debug, for_unwinding);
	rc = write_module(out, &file, err);
	if (!rc && (debug.claimed || debug.too_large)) {
		rc = write_module(out, &debug, err);
		*debug_file = NULL;
	}
	ptk_extract_clear(&file);
	ptk_extract_clear(&debug);
	return rc;
}

int ptk_trimmer_write(struct ptk_trimmer *t, const struct ptk_chunk *chunk,
		      const char *path, bool for_unwinding,
		      struct ptk_writer *w, struct ptk_error *err)
{
	struct ptk_image *image = ptk_map_get(&t->images, chunk->stream);
	struct output out = { w, path, chunk->pid };
	struct ptk_extract whole;
	int rc;

	if (!image || !image->described || image->desc.kind == PTK_MODULE_DEBUG)
		return 0;
	if (image->desc.kind >= PTK_MODULE_KERNEL &&
	    ptk_trimmer_is_unused(t, image->desc.path))
		return 0;
	if (image->desc.kind == PTK_MODULE_FILE ||
	    image->desc.kind == PTK_MODULE_KERNEL)
		return write_file(t, image, &out, for_unwinding, err);
	if (image->desc.kind == PTK_MODULE_SYMBOLS)
		return write_list(t, image, &out, err);
	/* Versions of generated code are told apart by all their bytes. */
	ptk_extract_init(&whole, image);
	ptk_extract_copy(&whole, 0, whole.size);
	rc = write_module(&out, &whole, err);
	ptk_extract_clear(&whole);
	return rc;
}
