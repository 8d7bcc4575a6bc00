/* files.c - the files that traced processes map as code. */
#include "capture/software/files.h"

#include "base/file.h"
#include "base/table.h"
#include "capture/only.h"
#include "module/symtab.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>

struct file {
	char *path;
	uint32_t number; /* its index in known */
	bool is_module;
	struct ptk_symtab *symbols; /* only for --timing fine */
	struct ptk_build_id build_id;
	struct ptk_file_ranges selected, triggers;
};

struct ptk_files {
	struct ptk_capture *cap;
	struct ptk_table known; /* of struct file, by version and path */
	PTK_VEC(struct ptk_selector) only;
	struct ptk_selector trigger;
};

struct ptk_files *ptk_files_new(struct ptk_capture *cap)
{
	struct ptk_files *files = PTK_NEW(struct ptk_files);
	const struct ptk_capture_options *opt = cap->opt;

	files->cap = cap;
	for (size_t i = 0; i < opt->only.count; i++)
		ptk_selector_init(PTK_PUSH(files->only), opt->only.at[i], false,
				  cap->command_path);
	if (opt->trigger)
		ptk_selector_init(&files->trigger, opt->trigger, true,
				  cap->command_path);
	return files;
}

void ptk_files_free(struct ptk_files *files)
{
	if (!files)
		return;
	for (size_t i = 0; i < files->known.values.count; i++) {
		struct file *file = files->known.values.at[i];

		free(file->path);
		ptk_symtab_free(file->symbols);
		free(file->selected.list.at);
		free(file->triggers.list.at);
	}
	ptk_table_clear(&files->known);
	for (size_t i = 0; i < files->only.count; i++)
		ptk_selector_clear(&files->only.at[i]);
	free(files->only.at);
	ptk_selector_clear(&files->trigger);
	free(files);
}

static int select_ranges(struct ptk_files *files, struct file *file, int fd,
			 struct ptk_error *err)
{
	struct ptk_capture *cap = files->cap;
	struct ptk_file_ranges *selected = &file->selected;

	for (size_t i = 0; i < files->only.count; i++) {
		struct ptk_selector *s = &files->only.at[i];
		bool found_before = s->found;

		ptk_selector_resolve(s, fd, file->path, selected);
		if (s->found && !found_before && !s->symbol &&
		    files->only.count == 1)
			ptk_only_warn_stub(fd, file->path, cap->warn);
	}
	if (files->trigger.text)
		ptk_selector_resolve(&files->trigger, fd, file->path,
				     &file->triggers);
	if (selected->list.count + file->triggers.list.count > PTK_REPLY_RANGES)
		return ptk_error_set(err,
				     "%s: more than %d functions match; give "
				     "--only the whole module instead",
				     file->path, PTK_REPLY_RANGES);
	for (size_t i = 0; i < selected->list.count; i++)
		if (ptk_only_write(cap->writer, selected->list.at[i],
				   file->path, err) < 0)
			return -1;
	return 0;
}

static int read_file(struct ptk_files *files, struct file *file, int fd,
		     struct ptk_error *err)
{
	char magic[SELFMAG];

	file->is_module = ptk_file_pread(fd, magic, SELFMAG, 0) == SELFMAG &&
			  memcmp(magic, ELFMAG, SELFMAG) == 0;
	if (!file->is_module)
		return 0;
	if (select_ranges(files, file, fd, err) < 0)
		return -1;
	if (files->only.count && !file->selected.list.count)
		return ptk_embed_names(files->cap->embedder, fd, file->path,
				       &file->build_id, err);
	if (files->cap->opt->timing == PTK_TIMING_FINE)
		file->symbols = ptk_symtab_read(fd, -1);
	return ptk_embed_file(files->cap->embedder, fd, file->path,
			      &file->build_id, err);
}

static struct file *file_of(struct ptk_files *files, const struct stat *st,
			    const char *path, bool *added)
{
	struct ptk_buf key = { 0 };
	struct file *file;

	ptk_buf_le(&key, st->st_dev, 8);
	ptk_buf_le(&key, st->st_ino, 8);
	ptk_buf_le(&key, (uint64_t)st->st_size, 8);
	ptk_buf_add(&key, &st->st_ctim, sizeof(st->st_ctim));
	ptk_buf_text(&key, path);
	file = ptk_table_put(&files->known, key.data, key.len, sizeof(*file),
			     added);
	if (*added) {
		file->path = ptk_strdup(path);
		file->number = (uint32_t)files->known.values.count - 1;
	}
	ptk_buf_free(&key);
	return file;
}

static void add_ranges(struct ptk_reply *reply,
		       const struct ptk_request *request,
		       const struct ptk_file_ranges *ranges, bool is_trigger)
{
	for (size_t i = 0; i < ranges->list.count; i++) {
		struct ptk_file_range r = ranges->list.at[i];
		uint64_t start = PTK_MAX(r.start, request->offset);
		uint64_t end = PTK_MIN(is_trigger ? r.start + 1 : r.end,
				       request->offset + request->size);

		if (start < end)
			reply->ranges[reply->count++] =
				(struct ptk_reply_range){
					request->start +
						(start - request->offset),
					end - start, is_trigger
				};
	}
}

int ptk_files_map(struct ptk_files *files, const struct ptk_request *request,
		  int fd, struct ptk_reply *reply, struct ptk_mmap *map,
		  struct ptk_error *err)
{
	struct file *file;
	struct stat st;
	bool added;

	if (fstat(fd, &st) < 0)
		return 0;
	file = file_of(files, &st, request->text, &added);
	if (added && read_file(files, file, fd, err) < 0)
		return -1;
	reply->is_module = file->is_module;
	reply->file = file->number;
	add_ranges(reply, request, &file->selected, false);
	add_ranges(reply, request, &file->triggers, true);
	map->path = file->path;
	map->inode = st.st_ino;
	map->build_id = file->build_id;
	return 0;
}

/* Whether a jump within it, other than to its start, stays in one function. */
static bool is_one_function(const struct ptk_symtab *tab,
			    const struct ptk_symbol *symbol)
{
	size_t count;
	const struct ptk_symbol *all = ptk_symtab_all(tab, &count);
	const struct ptk_symbol *later = symbol;

	while (later < all + count && later->start == symbol->start &&
	       later->end >= symbol->end)
		later++;
	return symbol->kind != PTK_SYMBOL_PLT &&
	       symbol->kind != PTK_SYMBOL_VARIABLE &&
	       (later == all + count || later->start >= symbol->end);
}

void ptk_files_function(const struct ptk_files *files,
			const struct ptk_request *request,
			struct ptk_reply *reply)
{
	const struct ptk_symbol *symbol;
	const struct file *file;

	if (request->file >= files->known.values.count)
		return;
	file = files->known.values.at[request->file];
	symbol = ptk_symtab_at(file->symbols, request->offset);
	if (symbol && is_one_function(file->symbols, symbol))
		reply->ranges[reply->count++] =
			(struct ptk_reply_range){ .start = symbol->start,
						  .size = symbol->end -
							  symbol->start };
}

void ptk_files_report(const struct ptk_files *files, bool any_trace,
		      bool triggered)
{
	ptk_warn_fn *warn = files->cap->warn;
	struct ptk_error why;

	for (size_t i = 0; i < files->only.count; i++) {
		const struct ptk_selector *s = &files->only.at[i];

		if (ptk_selector_check(s, "--only", &why) < 0)
			warn("%s", why.text);
		else if (!any_trace)
			warn("--only %s: that code was loaded, but never ran",
			     s->text);
	}
	if (!files->trigger.text || triggered)
		return;
	if (ptk_selector_check(&files->trigger, "--trigger", &why) < 0)
		warn("%s", why.text);
	else
		warn("--trigger %s: that function was never reached",
		     files->trigger.text);
}
