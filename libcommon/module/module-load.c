/* module-load.c - get a module's bytes and ELF tables, from the recording or
 * from disk. */
#include "module/modules-private.h"

#include "module/find.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool ptk_image_applies(const struct ptk_image *image,
		       const struct ptk_module *mod)
{
	return (image->trace->names_modules || image->trace->current) &&
	       !ptk_build_ids_conflict(&image->desc.build_id,
				       &mod->desc.build_id);
}

/* Scores how likely an image is to be the module's own copy. Stripping or
 * patching a file leaves its build-id, so several images may have that. A
 * module from a "#module" line has no hash, but the "#" digits of its name are
 * those of the hash in this case. */
static unsigned likeness(const struct ptk_image *image,
			 const struct ptk_module *mod)
{
	char digits[sizeof("#12345678")];
	size_t len = sizeof(digits) - 1;
	bool same = image->desc.hash == mod->desc.hash;

	snprintf(digits, sizeof(digits), "#%08x",
		 (unsigned)(image->desc.hash >> 32));
	if (!mod->desc.hash)
		same = mod->name.len > len &&
		       memcmp(mod->name.at + mod->name.len - len, digits,
			      len) == 0;
	return (same ? 4U : 0) | (image->trace->current ? 2U : 0) |
	       (strcmp(image->desc.path, mod->desc.path) == 0 ? 1U : 0);
}

struct ptk_image *ptk_module_embedded(struct ptk_module *mod)
{
	struct ptk_image *image;

	if (mod->embedded)
		return mod->embedded;
	if (mod->class == PTK_CLASS_KERNEL) {
		image = ptk_modules_named_content(mod->owner, PTK_MODULE_KERNEL,
						  mod->plain);
		while (image && !ptk_image_applies(image, mod))
			image = image->older;
		return image;
	}
	if (mod->class != PTK_CLASS_FILE)
		return NULL;
	image = ptk_modules_content(mod->owner, PTK_MODULE_FILE,
				    &mod->desc.build_id);
	for (int i = 0; image && i < PTK_VERSIONS_MAX;
	     i++, image = image->older)
		if (!mod->embedded ||
		    likeness(image, mod) >= likeness(mod->embedded, mod))
			mod->embedded = image;
	return mod->embedded;
}

static struct ptk_image *adopt(struct ptk_modules *mods,
			       struct ptk_image *image)
{
	if (image)
		*PTK_PUSH(mods->images) = image;
	return image;
}

static void warn_about_file(const struct ptk_module *mod,
			    const struct ptk_found *found)
{
	struct ptk_buf id = { 0 };

	ptk_buf_hex_bytes(&id, mod->desc.build_id.bytes,
			  mod->desc.build_id.size);
	if (mod->disk && !id.len)
		PTK_WARN(mod->owner,
			 "%s: the recording has no build-id for this file, so "
			 "its names and code are unverified",
			 found->path);
	else if (mod->refused && !id.len)
		PTK_WARN(mod->owner,
			 "%s: not used, since its code does not fit the "
			 "recorded mapping of %s (0x%" PRIx64
			 " bytes from offset 0x%" PRIx64 "); "
			 "give the recorded file with --sysroot DIR",
			 found->path, mod->desc.path, mod->mapped.size,
			 mod->mapped.offset);
	else if (mod->refused)
		PTK_WARN(mod->owner,
			 "%s: not used, since it differs from the recorded "
			 "file (build-id %s); give that with --sysroot DIR",
			 found->path, ptk_buf_cstr(&id));
	ptk_buf_free(&id);
}

static struct ptk_image *on_disk(struct ptk_module *mod)
{
	struct ptk_found found;
	const void *vdso;
	uint64_t size;

	if (mod->sought || mod->class != PTK_CLASS_FILE)
		return mod->disk;
	mod->sought = true;
	found = mod->desc.build_id.size ?
			ptk_find_file(&mod->owner->search, &mod->desc) :
			ptk_find_unidentified(&mod->owner->search,
					      mod->desc.path, &mod->mapped);
	if (found.fd >= 0)
		mod->disk = ptk_image_of_file(found.fd, found.path);
	else if ((vdso = ptk_find_own_vdso(&mod->desc.build_id, &size)))
		mod->disk = ptk_image_of_memory(vdso, size, "[vdso]");
	mod->refused = !mod->disk && found.path;
	adopt(mod->owner, mod->disk);
	warn_about_file(mod, &found);
	ptk_found_close(&found);
	return mod->disk;
}

static struct ptk_image *locked(struct ptk_image *(*get)(struct ptk_module *),
				struct ptk_module *mod)
{
	struct ptk_image *image;

	pthread_mutex_lock(&mod->owner->lock);
	image = get(mod);
	pthread_mutex_unlock(&mod->owner->lock);
	return image;
}

/* If there is an embedded copy, the file on disk is read only where that is
 * damaged, so that a whole recording decodes the same on every machine. */
size_t ptk_module_read(struct ptk_module *mod, uint64_t offset, void *data,
		       size_t size)
{
	struct ptk_image *image = locked(ptk_module_embedded, mod);
	size_t got = 0;

	if (image) {
		got = ptk_image_read(image, offset - mod->origin, data, size);
		if (got == size || !ptk_image_damaged(image))
			return got;
	}
	image = locked(on_disk, mod);
	return image ? ptk_image_read(image, offset, data, size) : got;
}

Elf *ptk_module_elf(struct ptk_module *mod)
{
	struct ptk_image *image = locked(ptk_module_embedded, mod);
	Elf *elf;

	if (mod->class != PTK_CLASS_FILE)
		return NULL;
	elf = ptk_image_elf(image, false);
	if (image && (elf || !ptk_image_damaged(image)))
		return elf;
	return ptk_image_elf(locked(on_disk, mod), false);
}

static struct ptk_image *embedded_debug(const struct ptk_module *mod)
{
	return mod->class != PTK_CLASS_FILE ?
		       NULL :
		       ptk_modules_content(mod->owner, PTK_MODULE_DEBUG,
					   &mod->desc.build_id);
}

static struct ptk_image *debug_on_disk(struct ptk_module *mod)
{
	struct ptk_module_desc want = mod->desc;
	struct ptk_found found;
	Elf *elf;

	if (mod->sought_debug || !(elf = ptk_module_elf(mod)))
		return mod->disk_debug;
	mod->sought_debug = true;
	if (!want.build_id.size)
		ptk_build_id_of_elf(elf, &want.build_id);
	found = ptk_find_debug(&mod->owner->search, &want, elf);
	pthread_mutex_lock(&mod->owner->lock);
	if (found.fd >= 0)
		mod->disk_debug = adopt(
			mod->owner, ptk_image_of_file(found.fd, found.path));
	else if (found.path)
		PTK_WARN(mod->owner,
			 "%s: not used, since it is not the debug file of the "
			 "recorded %s",
			 found.path, mod->plain);
	pthread_mutex_unlock(&mod->owner->lock);
	ptk_found_close(&found);
	return mod->disk_debug;
}

Elf *ptk_module_debug_elf(struct ptk_module *mod)
{
	Elf *elf = ptk_image_elf(embedded_debug(mod), false);

	if (ptk_elf_has_symtab(elf))
		return elf;
	if (ptk_elf_has_symtab(ptk_module_elf(mod)))
		return NULL;
	elf = ptk_image_elf(debug_on_disk(mod), false);
	return ptk_elf_has_symtab(elf) ? elf : NULL;
}

/* While there is an embedded copy, a file that has been rebuilt or deleted is
 * no cause for a warning or a download. */
static struct ptk_image *quietly_on_disk(struct ptk_module *mod)
{
	struct ptk_search *search = &mod->owner->search, usual = *search;
	struct ptk_image *image;

	if (ptk_module_embedded(mod)) {
		search->warn = NULL;
		search->servers = NULL;
	}
	image = on_disk(mod);
	*search = usual;
	return image;
}

Elf *ptk_module_dwarf_elf(struct ptk_module *mod)
{
	Elf *elf;

	if (mod->class != PTK_CLASS_FILE)
		return NULL;
	elf = ptk_image_elf(locked(ptk_module_embedded, mod), true);
	if (!ptk_elf_has_dwarf(elf))
		elf = ptk_image_elf(embedded_debug(mod), true);
	if (!ptk_elf_has_dwarf(elf))
		elf = ptk_image_elf(locked(quietly_on_disk, mod), true);
	if (!ptk_elf_has_dwarf(elf))
		elf = ptk_image_elf(debug_on_disk(mod), true);
	return ptk_elf_has_dwarf(elf) ? elf : NULL;
}

struct ptk_image *ptk_module_linked_images(const struct ptk_module *mod)
{
	struct ptk_build_id id = ptk_link_build_id(&mod->desc.build_id);

	id = ptk_build_id_trim(&id);
	return ptk_modules_content(mod->owner, PTK_MODULE_DEBUG, &id);
}

static struct ptk_image *linked_on_disk(struct ptk_module *mod,
					const struct ptk_link *link,
					const char *path)
{
	struct ptk_modules *mods = mod->owner;
	struct ptk_image **image;
	struct ptk_found found;
	bool added;

	pthread_mutex_lock(&mods->lock);
	mods->scratch.len = 0;
	ptk_buf_le(&mods->scratch, (uintptr_t)mod, sizeof(uintptr_t));
	ptk_buf_text(&mods->scratch, path);
	image = ptk_table_put(&mods->linked, mods->scratch.data,
			      mods->scratch.len, sizeof(void *), &added);
	if (added) {
		found = ptk_find_linked(&mods->search, mod->desc.path, link);
		if (found.fd >= 0)
			*image = adopt(mods,
				       ptk_image_of_file(found.fd, found.path));
		ptk_found_close(&found);
	}
	pthread_mutex_unlock(&mods->lock);
	return *image;
}

Elf *ptk_module_linked_elf(struct ptk_module *mod, const struct ptk_link *link)
{
	struct ptk_image *image = ptk_module_linked_images(mod);
	char *path = ptk_link_path(link);
	Elf *elf;

	while (image && strcmp(image->desc.path, path) != 0)
		image = image->older;
	elf = ptk_image_elf(image, true);
	if (!ptk_link_accepts(link, elf))
		elf = ptk_image_elf(linked_on_disk(mod, link, path), true);
	free(path);
	return elf;
}

static bool translate(struct ptk_module *mod, bool to_address, uint64_t from,
		      uint64_t *to)
{
	Elf *elf = ptk_module_elf(mod);
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		uint64_t into = from - (to_address ? segment.p_offset :
						     segment.p_vaddr);

		if (segment.p_type == PT_LOAD && into < segment.p_filesz) {
			*to = into +
			      (to_address ? segment.p_vaddr : segment.p_offset);
			return true;
		}
	}
	return false;
}

bool ptk_module_to_address(struct ptk_module *mod, uint64_t offset,
			   uint64_t *address)
{
	return translate(mod, true, offset, address);
}

bool ptk_module_to_offset(struct ptk_module *mod, uint64_t address,
			  uint64_t *offset)
{
	return translate(mod, false, address, offset);
}

int64_t ptk_module_stream(const struct ptk_module *mod)
{
	struct ptk_image *image =
		locked(ptk_module_embedded, (struct ptk_module *)mod);

	return image ? (int64_t)image->stream : -1;
}

bool ptk_module_refused(const struct ptk_module *mod)
{
	return mod->refused;
}

static enum ptk_availability availability_of_names(struct ptk_module *mod)
{
	struct ptk_buf list = { 0 };
	bool found;

	if (ptk_module_has_symbol_list(mod))
		return PTK_COPY_EMBEDDED;
	found = ptk_module_symbol_list(mod, -1, &list);
	ptk_buf_free(&list);
	return found ? PTK_COPY_FOUND : PTK_COPY_MISSING;
}

enum ptk_availability ptk_module_availability(struct ptk_module *mod,
					      const char **found)
{
	struct ptk_image *image;

	if (found)
		*found = NULL;
	if (locked(ptk_module_embedded, mod))
		return PTK_COPY_EMBEDDED;
	if (mod->class != PTK_CLASS_FILE)
		return availability_of_names(mod);
	image = locked(on_disk, mod);
	if (!image)
		return PTK_COPY_MISSING;
	if (found)
		*found = image->desc.path;
	return mod->desc.build_id.size ? PTK_COPY_FOUND : PTK_COPY_UNVERIFIED;
}
