/* paths.c - what the path of a mapping says about it. */
#include "module/paths.h"

#include "base/file.h"

#define KERNEL_PATH "[kernel.kallsyms]"

size_t ptk_path_length(const char *path)
{
	static const char deleted[] = " (deleted)";
	size_t len = strlen(path), tail = sizeof(deleted) - 1;

	return len > tail && strcmp(path + len - tail, deleted) == 0 ?
		       len - tail :
		       len;
}

/* Where ".ko" starts in the base name of a kernel module's file, or NULL. */
static const char *module_suffix(const char *base)
{
	static const char *const suffixes[] = { ".ko", ".ko.gz", ".ko.xz",
						".ko.zst" };
	size_t len = strlen(base);

	for (size_t i = 0; i < PTK_COUNT(suffixes); i++) {
		size_t tail = strlen(suffixes[i]);

		if (len > tail && strcmp(base + len - tail, suffixes[i]) == 0)
			return base + len - tail;
	}
	return NULL;
}

bool ptk_path_is_kernel(const char *path)
{
	const char *base = ptk_file_base_name(path);

	if (*path == '[')
		return !ptk_starts(path, "[vdso") &&
		       strcmp(path, "[jit]") != 0 &&
		       strcmp(path, "[vsyscall]") != 0;
	return module_suffix(base) || ptk_starts(base, "vmlinux");
}

const char *ptk_path_kernel_anchor(const char *path)
{
	const char *anchor;

	if (!ptk_starts(path, KERNEL_PATH))
		return NULL;
	anchor = path + strlen(KERNEL_PATH);
	return *anchor ? anchor : "_text";
}

uint64_t ptk_kernel_origin(const char *anchor, uint64_t address)
{
	return strcmp(anchor, "_text") == 0 ? address :
					      address & ~(uint64_t)0xfff;
}

void ptk_mmap_mend(struct ptk_mmap *map)
{
	const char *anchor = ptk_path_kernel_anchor(map->path);
	uint64_t end, origin;

	if (!map->kernel || !anchor || !map->offset)
		return;
	end = map->size > UINT64_MAX - map->start ? UINT64_MAX :
						    map->start + map->size;
	origin = ptk_kernel_origin(anchor, map->offset);
	if (origin > map->start && origin < end)
		map->start = origin;
	map->size = end - map->start;
}

/* The kernel writes a module's name with "_" where its file may have "-". */
static void put_kernel_name(const char *path, struct ptk_buf *name)
{
	const char *at = ptk_file_base_name(path), *end = module_suffix(at);

	if (!end && ptk_starts(path, "[") && !ptk_starts(path, "[kernel.") &&
	    strcmp(path, "[kernel]") != 0) {
		at = path +
		     (ptk_starts(path, "[kernel:") ? strlen("[kernel:") : 1);
		end = at + strcspn(at, "]");
	} else if (!end && *path != '[' && !ptk_starts(at, "vmlinux")) {
		end = at + strlen(at);
	}
	ptk_buf_text(name, end ? "[kernel:" : "[kernel");
	for (; end && at < end; at++)
		ptk_buf_char(name, *at == '-' ? '_' : *at);
	ptk_buf_char(name, ']');
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
		"[anon",  "[jit]",     "anon_inode:",	 "//toolong",
	};

	for (size_t i = 0; i < PTK_COUNT(prefixes); i++)
		if (ptk_starts(path, prefixes[i]))
			return true;
	return !*ptk_file_base_name(path);
}

enum ptk_module_class ptk_path_name(const char *path, bool kernel,
				    bool executable, struct ptk_buf *name)
{
	const char *base = ptk_file_base_name(path);

	if (kernel && strcmp(path, PTK_PATH_UNMAPPED) == 0) {
		ptk_buf_char(name, '?');
		return PTK_CLASS_MEMORY;
	}
	if (kernel) {
		put_kernel_name(path, name);
		return PTK_CLASS_KERNEL;
	}
	if (is_anonymous(path)) {
		executable = executable || ptk_starts(path, "[jit]");
		ptk_buf_text(name, executable ? "[jit]" : "[anon]");
		return executable ? PTK_CLASS_JIT : PTK_CLASS_MEMORY;
	}
	if (ptk_starts(path, "[heap]") || ptk_starts(path, "[stack")) {
		ptk_buf_text(name, path[1] == 'h' ? "[heap]" : "[stack]");
		return PTK_CLASS_MEMORY;
	}
	if (ptk_starts(path, "[vdso"))
		ptk_buf_text(name, "[vdso]");
	else
		ptk_buf_add(name, base, ptk_path_length(base));
	return PTK_CLASS_FILE;
}
