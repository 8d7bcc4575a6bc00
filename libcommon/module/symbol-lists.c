/* symbol-lists.c - the names of the kernel and of generated code, which come
 * as lists of "START SIZE NAME" and not from an ELF file. */
#include "module/modules-private.h"

#include "base/file.h"
#include "module/jitdump.h"
#include "module/kernel.h"
#include "perf/kallsyms.h"

#include <stdlib.h>

#define LIST_MAX ((size_t)256 << 20)

void ptk_module_lists(struct ptk_module *mod, struct ptk_image_list *list)
{
	size_t first = list->images.count, last;

	for (struct ptk_image *image = ptk_modules_named_content(
		     mod->owner, PTK_MODULE_SYMBOLS, mod->plain);
	     image; image = image->older)
		if (ptk_image_applies(image, mod) &&
		    (mod->class != PTK_CLASS_FILE ||
		     ptk_build_id_equal(&image->desc.build_id,
					&mod->desc.build_id)))
			*PTK_PUSH(list->images) = image;
	for (last = list->images.count; first + 1 < last; first++) {
		struct ptk_image *swapped = list->images.at[--last];

		list->images.at[last] = list->images.at[first];
		list->images.at[first] = swapped;
	}
}

static void end_line(struct ptk_buf *list)
{
	if (list->len && list->data[list->len - 1] != '\n')
		ptk_buf_char(list, '\n');
}

/* Returns whether any list was stored, readable or not. */
static bool append_embedded_lists(struct ptk_module *mod, int32_t pid,
				  struct ptk_buf *list)
{
	struct ptk_image_list lists = { 0 };
	size_t start = list->len;
	bool any = false;

	ptk_module_lists(mod, &lists);
	for (size_t i = 0; i < lists.images.count; i++) {
		struct ptk_image *image = lists.images.at[i];
		size_t size = image->desc.size;

		if (mod->class == PTK_CLASS_JIT && image->pid != pid)
			continue;
		any = true;
		/* Part of a list would give addresses their neighbours' names.
		 */
		if (size > LIST_MAX || list->len - start > LIST_MAX ||
		    ptk_image_read(image, 0, ptk_buf_reserve(list, size),
				   size) != size) {
			list->len = start;
			break;
		}
		list->len += size;
		end_line(list);
	}
	free(lists.images.at);
	return any;
}

/* Under --sysroot by its path or base name, or else at its path. */
static int open_dump(const struct ptk_modules *mods, const char *recorded,
		     char **path)
{
	const char *root = mods->search.sysroot;
	int fd;

	*path = ptk_format("%s%s", root ? root : "", recorded);
	fd = ptk_file_open_regular(*path);
	if (fd >= 0 || !root)
		return fd;
	free(*path);
	*path = ptk_format("%s/%s", root, ptk_file_base_name(recorded));
	return ptk_file_open_regular(*path);
}

static void append_jitdump(struct ptk_modules *mods, int32_t pid,
			   struct ptk_buf *list)
{
	const struct ptk_dump_file *file =
		ptk_map_get(&mods->dumps, (uint32_t)pid);
	struct ptk_jitdump *dump;
	char *path = NULL;
	int fd = file ? open_dump(mods, file->path, &path) : -1;
	bool whole;

	if (fd >= 0) {
		dump = ptk_jitdump_open(fd, file->path);
		whole = ptk_jitdump_read(dump,
					 (struct ptk_jitdump_clock){
						 file->same_clock, 0 },
					 LIST_MAX, list) &&
			list->len <= LIST_MAX;
		ptk_jitdump_close(dump);
		PTK_WARN(mods,
			 "%s: nothing proves that this is the recorded "
			 "process's "
			 "file, so its names are unverified%s%s",
			 path,
			 whole ? "" :
				 "; it is malformed or too large, and only its "
				 "start is used",
			 file->same_clock ?
				 "" :
				 "; an address that had several functions "
				 "gets no name, unless you record with perf "
				 "record -k mono");
	} else if (file) {
		PTK_WARN(mods,
			 "%s: not found, so the code that it lists has no "
			 "names; "
			 "give it with --sysroot DIR",
			 file->path);
	}
	free(path);
}

static void append_jit_map(struct ptk_modules *mods, int32_t pid,
			   struct ptk_buf *list)
{
	const char *root = mods->search.sysroot;
	char *path = ptk_format("%s/tmp/perf-%d.map", root ? root : "", pid);
	size_t start = list->len;

	if (ptk_file_slurp(path, LIST_MAX, list) < 0)
		list->len = start;
	else
		PTK_WARN(mods,
			 "%s: nothing proves that this map is the recorded "
			 "process's, so its names are unverified",
			 path);
	end_line(list);
	free(path);
}

/* A perf.data in the pipe layout has no build-ids. The running kernel's names
 * are then used if it has the recorded release, as from uname -r. */
static void append_kernel_names(struct ptk_module *mod, struct ptk_buf *list)
{
	struct ptk_modules *mods = mod->owner;

	if (!mods->kernel_names)
		mods->kernel_names = ptk_kernel_names_new(&mods->search);
	if (mod->desc.build_id.size)
		ptk_kernel_names_find(mods->kernel_names, &mod->desc,
				      mod->plain, list);
	else if (mods->same_release)
		ptk_kernel_names_guess(mods->kernel_names, &mod->desc, list);
}

static bool is_kernel_function(const struct ptk_module *mod)
{
	return mod->class == PTK_CLASS_KERNEL &&
	       ptk_is_ksymbol_name(mod->desc.path);
}

bool ptk_module_symbol_list(struct ptk_module *mod, int32_t pid,
			    struct ptk_buf *list)
{
	struct ptk_modules *mods = mod->owner;
	size_t start = list->len;

	if (is_kernel_function(mod)) {
		ptk_symbol_list_put(list, 0, UINT32_MAX,
				    ptk_str_of(mod->desc.path));
		return true;
	}
	if (append_embedded_lists(mod, pid, list))
		return list->len > start;
	if (mod->class == PTK_CLASS_JIT && pid >= 0) {
		append_jit_map(mods, pid, list);
		append_jitdump(mods, pid, list);
	}
	if (mod->class == PTK_CLASS_KERNEL)
		append_kernel_names(mod, list);
	return list->len > start;
}

bool ptk_module_has_symbol_list(struct ptk_module *mod)
{
	struct ptk_image_list lists = { 0 };

	ptk_module_lists(mod, &lists);
	free(lists.images.at);
	return lists.images.count || is_kernel_function(mod);
}
