/* modules.c - take in MODULE chunks, and give each module its name. */
#include "module/modules-private.h"

#include "base/lock.h"
#include "module/debuginfod.h"
#include "module/kernel.h"
#include "module/paths.h"
#include "module/pipe-cache.h"
#include "text/put.h"

#include <stdlib.h>

struct ptk_modules *ptk_modules_new(const struct ptk_search *search)
{
	struct ptk_modules *mods = PTK_NEW(struct ptk_modules);

	if (search)
		mods->search = *search;
	if (!mods->search.offline)
		mods->search.servers = ptk_debuginfod_new(mods->search.warn);
	ptk_brief_lock_init(&mods->lock);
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
	for (size_t i = 0; i < mods->modules.count; i++)
		if (mods->modules.at[i]->tables)
			mods->free_tables(mods->modules.at[i]->tables);
	ptk_map_clear(&mods->jit_tables, mods->free_tables);
	for (size_t i = 0; i < mods->images.count; i++)
		ptk_image_free(mods->images.at[i]);
	for (size_t i = 0; i < mods->damage.sentences.count; i++)
		free(mods->damage.sentences.at[i]);
	free_traces(mods);
	ptk_modules_clear_jit(mods);
	ptk_cache_free(mods->cache);
	ptk_kernel_names_free(mods->kernel_names);
	free(mods->images.at);
	free(mods->modules.at);
	free(mods->damage.sentences.at);
	ptk_table_clear(&mods->by_path);
	ptk_table_clear(&mods->contents);
	ptk_table_clear(&mods->linked);
	ptk_debuginfod_free(mods->search.servers);
	ptk_table_clear(&mods->names);
	ptk_table_clear(&mods->declared);
	ptk_table_clear(&mods->described);
	ptk_buf_free(&mods->scratch);
	ptk_arena_clear(&mods->arena);
	pthread_mutex_destroy(&mods->lock);
	pthread_mutex_destroy(&mods->damage.lock);
	free(mods);
}

struct ptk_trace *ptk_modules_new_trace(struct ptk_modules *mods,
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
	return ptk_modules_new_trace(mods, src);
}

const char *ptk_modules_keep_text(struct ptk_modules *mods, const char *text)
{
	return ptk_arena_dup(&mods->arena, text, strlen(text));
}

struct ptk_module *ptk_modules_add(struct ptk_modules *mods,
				   enum ptk_module_class class,
				   const struct ptk_module_desc *desc,
				   const char *plain)
{
	struct ptk_module *mod = ptk_arena_alloc(&mods->arena, sizeof(*mod));

	mod->owner = mods;
	mod->class = class;
	mod->desc = *desc;
	mod->desc.path = ptk_modules_keep_text(mods, desc->path);
	mod->plain = ptk_modules_keep_text(mods, plain);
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

struct ptk_image *ptk_modules_content(const struct ptk_modules *mods,
				      enum ptk_module_kind kind,
				      const struct ptk_build_id *id)
{
	uint8_t key[CONTENT_KEY];
	struct ptk_image **latest;

	content_key(key, kind, id);
	latest = ptk_table_get(&mods->contents, key, sizeof(key));
	return latest && id->size ? *latest : NULL;
}

struct ptk_image *ptk_modules_named_content(const struct ptk_modules *mods,
					    enum ptk_module_kind kind,
					    const char *plain)
{
	struct ptk_build_id id = id_of_name(plain);

	return ptk_modules_content(mods, kind, &id);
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

bool ptk_build_ids_conflict(const struct ptk_build_id *a,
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
	name = ptk_table_put(&mod->owner->names, text.data, text.len,
			     sizeof(*name), &added);
	ptk_buf_free(&text);
	mod->name.at = ptk_table_key(name, &mod->name.len);
	if (added)
		name->module = mod;
	return added || mod->class == PTK_CLASS_JIT ||
	       mod->class == PTK_CLASS_MEMORY ||
	       (name->module && same_content(&name->module->desc, &mod->desc));
}

/* Whether other content has its build-id, which then tells nothing apart. */
static bool shares_build_id(const struct ptk_module *mod)
{
	const struct ptk_image *image = ptk_modules_content(
		mod->owner, PTK_MODULE_FILE, &mod->desc.build_id);

	for (int i = 0; image && i < PTK_VERSIONS_MAX;
	     i++, image = image->older)
		if (image->desc.hash != mod->desc.hash)
			return mod->desc.hash != 0;
	return false;
}

void ptk_module_give_name(struct ptk_module *mod)
{
	uint32_t digits = shares_build_id(mod) ?
				  (uint32_t)(mod->desc.hash >> 32) :
				  version_digits(&mod->desc);
	uint64_t seed[] = { digits, mod->owner->modules.count };

	if (try_name(mod, NULL))
		return;
	while (!try_name(mod, &digits))
		seed[0] = digits = (uint32_t)ptk_hash(seed, sizeof(seed));
}

void ptk_module_name_jit(struct ptk_module *mod, bool versioned)
{
	uint32_t digits = version_digits(&mod->desc);

	try_name(mod, versioned ? &digits : NULL);
}

/* Only a file goes by its path: the rest have many spellings. */
struct ptk_module **ptk_modules_latest(struct ptk_modules *mods,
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

struct ptk_module *ptk_modules_add_named(struct ptk_modules *mods,
					 struct ptk_module **latest,
					 enum ptk_module_class class,
					 const struct ptk_module_desc *desc,
					 const char *plain)
{
	struct ptk_module *mod = ptk_modules_add(mods, class, desc, plain);

	mod->older = *latest;
	*latest = mod;
	ptk_module_give_name(mod);
	return mod;
}

/* Chunks */

static void list_module(struct ptk_modules *mods, struct ptk_image *image,
			enum ptk_module_class class, const char *plain)
{
	const struct ptk_module_desc *desc = &image->desc;
	struct ptk_module **latest =
		ptk_modules_latest(mods, class, desc->path, plain);
	struct ptk_module *mod = *latest;

	/* A kernel's identity, code and names come in separate chunks. */
	if (class == PTK_CLASS_KERNEL && mod &&
	    !ptk_build_ids_conflict(&mod->desc.build_id, &desc->build_id)) {
		if (desc->build_id.size > mod->desc.build_id.size)
			mod->desc.build_id = desc->build_id;
	} else if (class == PTK_CLASS_FILE && mod && !mod->listed &&
		   same_content(&mod->desc, desc)) {
		/* A mapping with its build-id came first. */
		mod->desc.hash = desc->hash;
		mod->desc.size = desc->size;
		mod->desc.inode = desc->inode;
	} else if (class == PTK_CLASS_KERNEL || class == PTK_CLASS_FILE ||
		   !mod) {
		mod = ptk_modules_add_named(mods, latest, class, desc, plain);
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
		ptk_modules_add(mods, PTK_CLASS_FILE, &image->desc, plain);
	struct ptk_buf name = { 0 };

	ptk_put_module_name(&name, plain);
	mod->name =
		ptk_str_of(ptk_modules_keep_text(mods, ptk_buf_cstr(&name)));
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

bool ptk_modules_is_full(const struct ptk_modules *mods)
{
	return mods->modules.count >= PTK_MODULES_MAX ||
	       mods->taken >= PTK_MODULES_MAX;
}

static struct ptk_image *image_of(struct ptk_modules *mods,
				  struct ptk_source *src, uint32_t stream)
{
	struct ptk_trace *trace = trace_of(mods, src);
	struct ptk_image *image = ptk_map_get(&trace->streams, stream);

	if (image || mods->taken >= PTK_MODULES_MAX)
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

struct ptk_module *ptk_modules_at(const struct ptk_modules *mods, size_t index)
{
	return index < mods->modules.count ? mods->modules.at[index] : NULL;
}

const struct ptk_search *ptk_modules_search(const struct ptk_modules *mods)
{
	return &mods->search;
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
