/* announce.c - write the "#trace" and "#module" lines, which tell a filter what
 * the modules in a decoder's places are. module-lines.c reads them. */
#include "module/modules-private.h"

#include "module/pipe-cache.h"
#include "text/put.h"

#include <inttypes.h>
#include <stdlib.h>

static void save_to_cache(struct ptk_modules *mods,
			  struct ptk_image *const *images, size_t count,
			  struct ptk_buf *lines)
{
	char *path;

	if (!mods->cache)
		mods->cache = ptk_cache_new(mods->search.warn);
	path = ptk_cache_save(mods->cache, images, count);
	if (path)
		ptk_put_note(lines, "trace", path, NULL);
	free(path);
}

static void announce_images(struct ptk_modules *mods,
			    struct ptk_image *const *images, size_t count,
			    struct ptk_buf *lines)
{
	struct ptk_trace *trace = images[0]->trace;
	const char *path = ptk_source_path(trace->source);

	if (!path)
		save_to_cache(mods, images, count, lines);
	else if (!trace->announced)
		ptk_put_note(lines, "trace", path, NULL);
	trace->announced = true;
}

/* Points to a file's embedded copy and its debug data. A filter has no use for
 * the bytes of the kernel or of generated code. */
static void announce_file(struct ptk_module *mod, struct ptk_buf *lines)
{
	struct ptk_image *image = ptk_module_embedded(mod);
	struct ptk_image_list list = { 0 };

	if (mod->class != PTK_CLASS_FILE || !image)
		return;
	*PTK_PUSH(list.images) = image;
	image = ptk_modules_content(mod->owner, PTK_MODULE_DEBUG,
				    &mod->desc.build_id);
	if (image)
		*PTK_PUSH(list.images) = image;
	for (image = ptk_module_linked_images(mod); image; image = image->older)
		*PTK_PUSH(list.images) = image;
	announce_images(mod->owner, list.images.at, list.images.count, lines);
	free(list.images.at);
}

/* A live recording sends more names as its process makes more code. */
static void announce_new_lists(struct ptk_module *mod, struct ptk_buf *lines)
{
	struct ptk_image_list lists = { 0 };
	size_t *done = mod->class == PTK_CLASS_JIT ?
			       &mod->owner->jit_lists_announced :
			       &mod->lists_announced;

	ptk_module_lists(mod, &lists);
	if (lists.images.count > *done)
		announce_images(mod->owner, lists.images.at + *done,
				lists.images.count - *done, lines);
	*done = lists.images.count;
	free(lists.images.at);
}

static void announce_dumps(struct ptk_modules *mods, struct ptk_buf *lines)
{
	for (size_t i = 0; i < mods->unannounced_dumps.count; i++) {
		const struct ptk_dump_file *dump =
			mods->unannounced_dumps.at[i];

		ptk_buf_printf(lines, "#jitdump\t%d", dump->pid);
		ptk_put_field(lines, dump->path);
		ptk_buf_text(lines,
			     dump->same_clock ? "\tmonotonic\n" : "\t-\n");
	}
	mods->unannounced_dumps.count = 0;
}

static void announce_identity(const struct ptk_module *mod,
			      struct ptk_buf *lines)
{
	const struct ptk_build_id *id = &mod->desc.build_id;
	bool jit = mod->class == PTK_CLASS_JIT;

	ptk_buf_text(lines, "#module\t");
	ptk_buf_str(lines, mod->name);
	ptk_buf_char(lines, '\t');
	if (id->size && !jit)
		ptk_buf_hex_bytes(lines, id->bytes, id->size);
	else
		ptk_buf_char(lines, '-');
	ptk_put_field(lines, jit ? mod->plain : mod->desc.path);
	ptk_buf_char(lines, '\n');
	if (id->size || !mod->mapped.size)
		return;
	ptk_buf_text(lines, "#mapping\t");
	ptk_buf_str(lines, mod->name);
	ptk_buf_printf(lines, "\t0x%" PRIx64 "\t0x%" PRIx64 "\t0x%" PRIx64 "\n",
		       mod->mapped.start, mod->mapped.size, mod->mapped.offset);
}

bool ptk_module_announce(struct ptk_module *mod, struct ptk_buf *lines)
{
	struct ptk_modules *mods = mod->owner;
	size_t start = lines->len;
	bool dumps =
		mod->class == PTK_CLASS_JIT && mods->unannounced_dumps.count;
	struct ptk_name *name;

	if (mod->class == PTK_CLASS_MEMORY ||
	    (mod->announced && mod->images_announced == mods->taken && !dumps))
		return false;
	pthread_mutex_lock(&mods->lock);
	if (dumps)
		announce_dumps(mods, lines);
	mod->announced = true;
	mod->images_announced = mods->taken;
	name = ptk_table_get(&mods->names, mod->name.at, mod->name.len);
	mod = name->module;
	announce_new_lists(mod, lines);
	if (!name->announced) {
		announce_file(mod, lines);
		announce_identity(mod, lines);
	}
	name->announced = true;
	pthread_mutex_unlock(&mods->lock);
	return lines->len > start;
}
