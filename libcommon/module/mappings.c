/* mappings.c - which module a mapping shows, and from what offset. */
#include "module/modules-private.h"

#include "module/jitdump.h"
#include "module/paths.h"

static bool shows(const struct ptk_module *mod,
		  const struct ptk_module_desc *mapped)
{
	const struct ptk_module_desc *desc = &mod->desc;

	if (mod->class == PTK_CLASS_KERNEL)
		return !ptk_build_ids_conflict(&desc->build_id,
					       &mapped->build_id);
	if (mod->class != PTK_CLASS_FILE)
		return true;
	if (mapped->build_id.size)
		return ptk_build_id_equal(&desc->build_id, &mapped->build_id);
	/* The module has its build-id from another mapping, which says nothing
	 * of the file in this one. */
	if (desc->build_id.size && !mod->listed)
		return false;
	return !desc->inode || !mapped->inode || desc->inode == mapped->inode;
}

/* The latest module that a mapping can show. That goes by the modules' numbers,
 * not their arrival: if a MODULE chunk is damaged, its repeat comes after later
 * ones. */
static struct ptk_module *best_match(struct ptk_module *mod,
				     const struct ptk_module_desc *mapped)
{
	struct ptk_module *best = NULL;

	for (int i = 0; mod && i < PTK_VERSIONS_MAX; i++, mod = mod->older)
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
		PTK_WARN(mod->owner,
			 "%s: different files were mapped from this path, and "
			 "the recording identifies only one; its names are "
			 "unverified",
			 mod->desc.path);
}

/* Keeps the first mapping of a file's code, and joins on the later parts of it:
 * /proc lists a mapping in parts once their protections have differed. */
static void keep_extent(struct ptk_module *mod, const struct ptk_mmap *map)
{
	struct ptk_extent *extent = &mod->mapped;

	if (mod->class != PTK_CLASS_FILE || mod->desc.build_id.size ||
	    !map->executable || *map->path != '/' || mod->sought)
		return;
	if (!extent->size) {
		*extent = (struct ptk_extent){ map->start, map->size,
					       map->offset };
		mod->mapped_by = map->pid;
	} else if (map->pid == mod->mapped_by && map->start >= extent->start &&
		   map->start - map->offset == extent->start - extent->offset) {
		extent->size = PTK_MAX(extent->size,
				       map->start + map->size - extent->start);
	}
}

static struct ptk_module *overflow_module(struct ptk_modules *mods)
{
	const struct ptk_module_desc nothing = { .path = "?" };

	if (mods->overflow)
		return mods->overflow;
	mods->overflow = ptk_modules_add(mods, PTK_CLASS_MEMORY, &nothing, "?");
	ptk_module_give_name(mods->overflow);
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
	/* A jitdump is mapped only so that recorders learn of it. */
	if (map->executable && ptk_path_is_jitdump(map->path))
		return "[jit]";
	/* A 32-bit process on a 64-bit kernel has a vDSO of its own. */
	if (mods->wide && map->start <= UINT32_MAX &&
	    strcmp(map->path, "[vdso]") == 0)
		return "[vdso32]";
	/* Runtimes that map their code twice keep it in a memfd. */
	if (map->executable && strstr(map->path, "/memfd:") == map->path &&
	    !*ptk_modules_latest(mods, PTK_CLASS_FILE, map->path, NULL))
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
		ptk_modules_content(mods, PTK_MODULE_JIT, &desc.build_id);
	struct ptk_module **latest, *mod;
	enum ptk_module_class class;
	const char *plain;

	if (ptk_modules_is_full(mods) || strlen(map->path) > PTK_PATH_MAX)
		return overflow_module(mods);
	if (jit)
		return ptk_modules_jit_module(mods, jit, map);
	if (map->executable && ptk_path_is_jitdump(map->path))
		*PTK_PUSH(mods->unannounced_dumps) = ptk_modules_add_dump(
			mods, (struct ptk_dump_file){ map->pid, map->path,
						      map->monotonic });
	mods->wide |= map->start + map->size - 1 > UINT32_MAX &&
		      (!map->kernel || map->start > UINT32_MAX);
	desc.path = effective_path(mods, map);
	mods->scratch.len = 0;
	class = ptk_path_name(desc.path, map->kernel, map->executable,
			      &mods->scratch);
	plain = ptk_buf_cstr(&mods->scratch);
	latest = ptk_modules_latest(mods, class, desc.path, plain);
	mod = best_match(*latest, &desc);
	if (!mod)
		mod = ptk_modules_add_named(mods, latest, class, &desc, plain);
	check_inode(mod, &desc);
	keep_extent(mod, map);
	if (class == PTK_CLASS_KERNEL) {
		/* The mapping's path says what the offsets count from. */
		if (strcmp(mod->desc.path, desc.path) != 0 &&
		    ptk_path_kernel_anchor(desc.path))
			mod->desc.path = ptk_modules_keep_text(mods, desc.path);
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
