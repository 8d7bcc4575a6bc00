/* modules.c - which module a chunk or a mapping means, and what it is called.
 */
#include "symbols/set.h"

#include "symbols/cache.h"
#include "symbols/kernel.h"
#include "symbols/paths.h"
#include "text/put.h"

#include <stdlib.h>

struct ptk_modules *ptk_modules_new(const struct ptk_search *search)
{
	struct ptk_modules *mods = PTK_NEW(struct ptk_modules);

	if (search)
		mods->search = *search;
	pthread_mutex_init(&mods->lock, NULL);
	pthread_mutex_init(&mods->damage.lock, NULL);
	return mods;
}

static void free_traces(struct ptk_modules *mods)
{
	for (size_t i = 0; i < mods->traces.count; i++) {
		struct ptk_trace *trace = mods->traces.at[i];

		if (trace->owned)
			ptk_source_close(trace->source);
		ptk_map_clear(&trace->streams, NULL);
	}
	free(mods->traces.at);
}

void ptk_modules_free(struct ptk_modules *mods)
{
	if (!mods)
		return;
	for (size_t i = 0; i < mods->images.count; i++)
		ptk_image_free(mods->images.at[i]);
	for (size_t i = 0; i < mods->damage.sentences.count; i++)
		free(mods->damage.sentences.at[i]);
	free_traces(mods);
	ptk_set_clear_jit(mods);
	ptk_cache_free(mods->cache);
	ptk_kernel_names_free(mods->kernel_names);
	free(mods->images.at);
	free(mods->modules.at);
	free(mods->damage.sentences.at);
	ptk_table_clear(&mods->by_path);
	ptk_table_clear(&mods->contents);
	ptk_table_clear(&mods->names);
	ptk_table_clear(&mods->declared);
	ptk_table_clear(&mods->described);
	ptk_buf_free(&mods->scratch);
	ptk_arena_clear(&mods->arena);
	pthread_mutex_destroy(&mods->lock);
	pthread_mutex_destroy(&mods->damage.lock);
	free(mods);
}

struct ptk_trace *ptk_set_add_trace(struct ptk_modules *mods,
				    struct ptk_source *src)
{
	struct ptk_trace *trace = ptk_arena_alloc(&mods->arena, sizeof(*trace));

	trace->source = src;
	trace->names_modules = true;
	*PTK_PUSH(mods->traces) = trace;
	return trace;
}

static struct ptk_trace *trace_of(struct ptk_modules *mods,
				  struct ptk_source *src)
{
	for (size_t i = mods->traces.count; i--;)
		if (mods->traces.at[i]->source == src)
			return mods->traces.at[i];
	return ptk_set_add_trace(mods, src);
}

static const char *keep_text(struct ptk_modules *mods, const char *text)
{
	return ptk_arena_dup(&mods->arena, text, strlen(text));
}

struct ptk_module *ptk_set_add_module(struct ptk_modules *mods,
				      enum ptk_module_class class,
				      const struct ptk_module_desc *desc,
				      const char *plain)
{
	struct ptk_module *mod = ptk_arena_alloc(&mods->arena, sizeof(*mod));

	mod->set = mods;
	mod->class = class;
	mod->desc = *desc;
	mod->desc.path = keep_text(mods, desc->path);
	mod->plain = keep_text(mods, plain);
	*PTK_PUSH(mods->modules) = mod;
	return mod;
}

/* Contents */

#define CONTENT_KEY (1 + PTK_BUILD_ID_MAX)

static void content_key(uint8_t *key, enum ptk_module_kind kind,
			const struct ptk_build_id *id)
{
	key[0] = (uint8_t)kind;
	memcpy(key + 1, id->bytes, PTK_BUILD_ID_MAX);
}

static struct ptk_build_id id_of_name(const char *plain)
{
	return ptk_build_id_of_hash(ptk_hash(plain, strlen(plain)));
}

struct ptk_image *ptk_set_content(const struct ptk_modules *mods,
				  enum ptk_module_kind kind,
				  const struct ptk_build_id *id)
{
	uint8_t key[CONTENT_KEY];
	struct ptk_image **latest;

	content_key(key, kind, id);
	latest = ptk_table_get(&mods->contents, key, sizeof(key));
	return latest && id->size ? *latest : NULL;
}

struct ptk_image *ptk_set_named_content(const struct ptk_modules *mods,
					enum ptk_module_kind kind,
					const char *plain)
{
	struct ptk_build_id id = id_of_name(plain);

	return ptk_set_content(mods, kind, &id);
}

static void add_content(struct ptk_modules *mods, struct ptk_image *image,
			const char *plain)
{
	enum ptk_module_kind kind = image->desc.kind;
	struct ptk_build_id id = image->desc.build_id;
	uint8_t key[CONTENT_KEY];
	struct ptk_image **latest;

	if (kind == PTK_MODULE_KERNEL || kind == PTK_MODULE_SYMBOLS)
		id = id_of_name(plain);
	content_key(key, kind, &id);
	latest = ptk_table_put(&mods->contents, key, sizeof(key),
			       sizeof(void *), NULL);
	image->older = *latest;
	*latest = image;
}

bool ptk_set_ids_conflict(const struct ptk_build_id *a,
			  const struct ptk_build_id *b)
{
	return a->size > sizeof(uint64_t) && b->size > sizeof(uint64_t) &&
	       !ptk_build_id_equal(a, b);
}

/* Names */

static bool same_content(const struct ptk_module_desc *a,
			 const struct ptk_module_desc *b)
{
	return a->build_id.size &&
	       ptk_build_id_equal(&a->build_id, &b->build_id) &&
	       (!a->hash || !b->hash || a->hash == b->hash);
}

static uint32_t version_digits(const struct ptk_module_desc *desc)
{
	if (desc->build_id.size)
		return __builtin_bswap32(
			(uint32_t)ptk_le(desc->build_id.bytes, 4));
	return (uint32_t)(ptk_hash(desc->path, strlen(desc->path)) +
			  desc->inode * 0x9e3779b1);
}

/* Takes the name, with digits unless they are NULL, if it is free or is that
 * of the same content. Generated code shares its names. */
static bool try_name(struct ptk_module *mod, const uint32_t *digits)
{
	struct ptk_buf text = { 0 };
	struct ptk_name *name;
	bool added;

	ptk_put_module_name(&text, mod->plain);
	if (digits)
		ptk_buf_printf(&text, "#%08x", *digits);
	name = ptk_table_put(&mod->set->names, text.data, text.len,
			     sizeof(*name), &added);
	ptk_buf_free(&text);
	mod->name.at = ptk_table_key(name, &mod->name.len);
	if (added)
		name->module = mod;
	return added || mod->class == PTK_CLASS_JIT ||
	       mod->class == PTK_CLASS_MEMORY ||
	       (name->module && same_content(&name->module->desc, &mod->desc));
}

static void give_name(struct ptk_module *mod)
{
	uint32_t digits = version_digits(&mod->desc);
	uint64_t seed[3] = { mod->desc.hash, ptk_hash(mod->desc.build_id.bytes,
						      PTK_BUILD_ID_MAX) };

	if (try_name(mod, NULL))
		return;
	while (!try_name(mod, &digits)) {
		digits = (uint32_t)ptk_hash(seed, sizeof(seed));
		seed[2] = seed[2] ? seed[2] + 1 : mod->set->modules.count << 20;
	}
}

void ptk_set_name_jit(struct ptk_module *mod, bool versioned)
{
	uint32_t digits = version_digits(&mod->desc);

	try_name(mod, versioned ? &digits : NULL);
}

/* Only a file goes by its path: the rest have many spellings. */
static struct ptk_module **latest_with_path(struct ptk_modules *mods,
					    enum ptk_module_class class,
					    const char *path, const char *plain)
{
	struct ptk_buf key = { 0 };
	struct ptk_module **latest;

	ptk_buf_le(&key, class, 1);
	ptk_buf_text(&key, class == PTK_CLASS_FILE ? path : plain);
	latest = ptk_table_put(&mods->by_path, key.data, key.len,
			       sizeof(void *), NULL);
	ptk_buf_free(&key);
	return latest;
}

static struct ptk_module *add_named(struct ptk_modules *mods,
				    struct ptk_module **latest,
				    enum ptk_module_class class,
				    const struct ptk_module_desc *desc,
				    const char *plain)
{
	struct ptk_module *mod = ptk_set_add_module(mods, class, desc, plain);

	mod->older = *latest;
	*latest = mod;
	give_name(mod);
	return mod;
}

/* Chunks */

static void list_module(struct ptk_modules *mods, struct ptk_image *image,
			enum ptk_module_class class, const char *plain)
{
	const struct ptk_module_desc *desc = &image->desc;
	struct ptk_module **latest =
		latest_with_path(mods, class, desc->path, plain);
	struct ptk_module *mod = *latest;

	/* A kernel's identity, code and names come in separate chunks. */
	if (class == PTK_CLASS_KERNEL && mod &&
	    !ptk_set_ids_conflict(&mod->desc.build_id, &desc->build_id)) {
		if (desc->build_id.size > mod->desc.build_id.size)
			mod->desc.build_id = desc->build_id;
	} else if (class == PTK_CLASS_KERNEL || class == PTK_CLASS_FILE ||
		   !mod) {
		mod = add_named(mods, latest, class, desc, plain);
	}
	mod->listed = true;
	mod->number = image->stream;
	if (class == PTK_CLASS_FILE && desc->stored)
		mod->embedded = image;
}

/* "#module" lines give the names; this only shows that the file is there. */
static void list_unnamed(struct ptk_modules *mods, struct ptk_image *image,
			 const char *plain)
{
	struct ptk_module *mod =
		ptk_set_add_module(mods, PTK_CLASS_FILE, &image->desc, plain);
	struct ptk_buf name = { 0 };

	ptk_put_module_name(&name, plain);
	mod->name = ptk_str_of(keep_text(mods, ptk_buf_cstr(&name)));
	mod->embedded = image;
	ptk_buf_free(&name);
}

static void index_image(struct ptk_modules *mods, struct ptk_image *image)
{
	const struct ptk_module_desc *desc = &image->desc;
	enum ptk_module_kind kind = desc->kind;
	bool kernel = kind == PTK_MODULE_KERNEL ||
		      (ptk_path_is_kernel(desc->path) &&
		       (kind == PTK_MODULE_SYMBOLS ||
			(kind == PTK_MODULE_FILE && !desc->stored)));
	enum ptk_module_class class;
	const char *plain;

	mods->scratch.len = 0;
	class = ptk_path_name(desc->path, kernel, true, &mods->scratch);
	plain = ptk_buf_cstr(&mods->scratch);
	if (desc->stored || kind == PTK_MODULE_JIT)
		add_content(mods, image, plain);
	if (!image->trace->names_modules) {
		if (kind == PTK_MODULE_FILE && desc->stored)
			list_unnamed(mods, image, plain);
	} else if (kind == PTK_MODULE_FILE || kind == PTK_MODULE_KERNEL ||
		   (kind == PTK_MODULE_SYMBOLS && class != PTK_CLASS_FILE)) {
		list_module(mods, image, class, plain);
	}
}

static void turn_into_damage(struct ptk_modules *mods, struct ptk_source *src,
			     struct ptk_chunk *chunk)
{
	mods->scratch.len = 0;
	ptk_buf_printf(&mods->scratch,
		       "%s: the description of module %u is malformed",
		       ptk_source_name(src), chunk->stream);
	*chunk = ptk_chunk_of(PTK_CHUNK_DAMAGE, ptk_buf_cstr(&mods->scratch),
			      mods->scratch.len);
}

static bool is_full(const struct ptk_modules *mods)
{
	return mods->modules.count >= PTK_MODULES_MAX ||
	       mods->taken >= PTK_MODULES_MAX;
}

static struct ptk_image *image_of(struct ptk_modules *mods,
				  struct ptk_source *src, uint32_t stream)
{
	struct ptk_trace *trace = trace_of(mods, src);
	struct ptk_image *image = ptk_map_get(&trace->streams, stream);

	if (image || is_full(mods))
		return image;
	image = ptk_image_new(&mods->damage);
	image->stream = stream;
	image->trace = trace;
	*PTK_PUSH(mods->images) = image;
	ptk_map_put(&trace->streams, stream, image);
	mods->taken++;
	return image;
}

static int take(struct ptk_modules *mods, struct ptk_source *src,
		struct ptk_chunk *chunk, struct ptk_error *err)
{
	struct ptk_image *image = image_of(mods, src, chunk->stream);
	struct ptk_module_desc desc;

	if (!image)
		return ptk_error_set(err,
				     "%s: more than %zu modules, which is the "
				     "limit",
				     ptk_source_name(src), PTK_MODULES_MAX);
	if (chunk->type == PTK_CHUNK_MODULE_DATA)
		ptk_image_add(image, src, chunk);
	if (chunk->type != PTK_CHUNK_MODULE || image->described)
		return 0;
	if (ptk_source_load(src, chunk, err) < 0)
		return -1;
	if (chunk->type == PTK_CHUNK_DAMAGE)
		return 0;
	if (!ptk_module_desc_get(chunk, &desc) ||
	    strlen(desc.path) > PTK_PATH_MAX ||
	    desc.size > PTK_MODULE_SIZE_MAX) {
		turn_into_damage(mods, src, chunk);
		return 0;
	}
	ptk_image_describe(image, &desc);
	image->pid = chunk->pid;
	index_image(mods, image);
	return 0;
}

int ptk_modules_take(struct ptk_modules *mods, struct ptk_source *src,
		     struct ptk_chunk *chunk, struct ptk_error *err)
{
	int rc;

	pthread_mutex_lock(&mods->lock);
	rc = take(mods, src, chunk, err);
	pthread_mutex_unlock(&mods->lock);
	return rc;
}

/* Mappings */

static bool shows(const struct ptk_module *mod,
		  const struct ptk_module_desc *mapped)
{
	const struct ptk_module_desc *desc = &mod->desc;

	if (mod->class == PTK_CLASS_KERNEL)
		return !ptk_set_ids_conflict(&desc->build_id,
					     &mapped->build_id);
	if (mod->class != PTK_CLASS_FILE)
		return true;
	if (mapped->build_id.size)
		return ptk_build_id_equal(&desc->build_id, &mapped->build_id);
	/* An id that came with another mapping is no proof for this one. */
	if (desc->build_id.size && !mod->listed)
		return false;
	return !desc->inode || !mapped->inode || desc->inode == mapped->inode;
}

/* The spare copy of a damaged MODULE chunk comes late, so "latest" goes by
 * number. */
static struct ptk_module *best_match(struct ptk_module *mod,
				     const struct ptk_module_desc *mapped)
{
	struct ptk_module *best = NULL;

	for (; mod; mod = mod->older)
		if (shows(mod, mapped) &&
		    (!best || (mod->listed && mod->number > best->number)))
			best = mod;
	return best;
}

/* perf lists one build-id for each path, whatever was mapped from it. */
static void check_inode(struct ptk_module *mod,
			const struct ptk_module_desc *mapped)
{
	if (mod->class != PTK_CLASS_FILE || mapped->build_id.size ||
	    !mapped->inode || mod->doubted)
		return;
	if (!mod->mapped_inode)
		mod->mapped_inode = mapped->inode;
	mod->doubted = mod->mapped_inode != mapped->inode;
	if (mod->doubted)
		PTK_WARN(mod->set,
			 "%s: different files were mapped from this path, and "
			 "the recording identifies only one; its names are "
			 "unverified",
			 mod->desc.path);
}

static struct ptk_module *overflow_module(struct ptk_modules *mods)
{
	const struct ptk_module_desc nothing = { .path = "?" };

	if (mods->overflow)
		return mods->overflow;
	mods->overflow =
		ptk_set_add_module(mods, PTK_CLASS_MEMORY, &nothing, "?");
	give_name(mods->overflow);
	ptk_damage_log_add(&mods->damage,
			   ptk_format("more than %zu modules, which is the "
				      "limit; the places of the rest are ?",
				      PTK_MODULES_MAX));
	return mods->overflow;
}

/* The path under which to look for a mapping's module. */
static const char *effective_path(struct ptk_modules *mods,
				  const struct ptk_mmap *map)
{
	if (map->build_id.size || map->kernel)
		return map->path;
	/* A 32-bit process on a 64-bit kernel has a vDSO of its own. */
	if (mods->wide && map->start <= UINT32_MAX &&
	    strcmp(map->path, "[vdso]") == 0)
		return "[vdso32]";
	/* Runtimes that map their code twice keep it in a memfd. */
	if (map->executable && strstr(map->path, "/memfd:") == map->path &&
	    !*latest_with_path(mods, PTK_CLASS_FILE, map->path, NULL))
		return "[jit]";
	return map->path;
}

static struct ptk_module *for_mapping(struct ptk_modules *mods,
				      const struct ptk_mmap *map)
{
	struct ptk_module_desc desc = {
		.build_id = ptk_build_id_trim(&map->build_id),
		.inode = map->inode,
	};
	struct ptk_image *jit =
		ptk_set_content(mods, PTK_MODULE_JIT, &desc.build_id);
	struct ptk_module **latest, *mod;
	enum ptk_module_class class;
	const char *plain;

	if (is_full(mods) || strlen(map->path) > PTK_PATH_MAX)
		return overflow_module(mods);
	if (jit)
		return ptk_set_jit_module(mods, jit, map);
	mods->wide |= map->start + map->size - 1 > UINT32_MAX &&
		      (!map->kernel || map->start > UINT32_MAX);
	desc.path = effective_path(mods, map);
	mods->scratch.len = 0;
	class = ptk_path_name(desc.path, map->kernel, map->executable,
			      &mods->scratch);
	plain = ptk_buf_cstr(&mods->scratch);
	latest = latest_with_path(mods, class, desc.path, plain);
	mod = best_match(*latest, &desc);
	if (!mod)
		mod = add_named(mods, latest, class, &desc, plain);
	check_inode(mod, &desc);
	if (class == PTK_CLASS_KERNEL) {
		/* The mapping's path says what the offsets count from. */
		if (strcmp(mod->desc.path, desc.path) != 0 &&
		    ptk_path_kernel_anchor(desc.path))
			mod->desc.path = keep_text(mods, desc.path);
		if (desc.build_id.size > mod->desc.build_id.size)
			mod->desc.build_id = desc.build_id;
	}
	return mod;
}

struct ptk_module *ptk_modules_for_mapping(struct ptk_modules *mods,
					   const struct ptk_mmap *map)
{
	struct ptk_module *mod;

	pthread_mutex_lock(&mods->lock);
	mod = for_mapping(mods, map);
	pthread_mutex_unlock(&mods->lock);
	return mod;
}

uint64_t ptk_module_place_offset(const struct ptk_module *mod,
				 const struct ptk_mmap *map)
{
	const char *anchor = ptk_path_kernel_anchor(map->path);

	switch (mod->class) {
	case PTK_CLASS_KERNEL:
		/* With kptr_restrict, perf knows neither address: both are 0.
		 */
		return anchor && map->offset ?
			       map->start -
				       ptk_kernel_origin(anchor, map->offset) :
			       0;
	case PTK_CLASS_FILE:
		/* Old kernels give the address as the vDSO's page offset. */
		return *map->path == '[' && map->offset == map->start ?
			       0 :
			       map->offset;
	default:
		return map->start;
	}
}

struct ptk_module *ptk_modules_at(const struct ptk_modules *mods, size_t index)
{
	return index < mods->modules.count ? mods->modules.at[index] : NULL;
}

size_t ptk_modules_count(const struct ptk_modules *mods)
{
	return mods->modules.count;
}

struct ptk_str ptk_module_name(const struct ptk_module *mod)
{
	return mod->name;
}

const char *ptk_module_path(const struct ptk_module *mod)
{
	return mod->desc.path;
}

enum ptk_module_class ptk_module_class(const struct ptk_module *mod)
{
	return mod->class;
}

const struct ptk_build_id *ptk_module_build_id(const struct ptk_module *mod)
{
	return &mod->desc.build_id;
}

const char *ptk_modules_next_damage(struct ptk_modules *mods)
{
	struct ptk_damage_log *log = &mods->damage;
	const char *sentence = NULL;

	pthread_mutex_lock(&log->lock);
	if (log->taken < log->sentences.count)
		sentence = log->sentences.at[log->taken++];
	pthread_mutex_unlock(&log->lock);
	return sentence;
}
