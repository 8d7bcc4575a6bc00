#include "capture/hardware/filter.h"

#include "base/table.h"
#include "capture/hardware/process.h"
#include "capture/hardware/pt.h"
#include "capture/hardware/system.h"
#include "capture/only.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* What is selected in one file. Sets of selectors have a bit for each. */
struct file {
	bool read;
	unsigned selectors;
	struct ptk_file_ranges ranges;
};

struct ptk_address_filter {
	PTK_VEC(struct ptk_selector) selectors;
	unsigned programs; /* the selectors that have matched a program */
	unsigned most;
	bool told_too_many;
	struct ptk_table files; /* by path, and inode or build-id */
	struct ptk_table written; /* the ranges that the file has facts of */
};

/* One look at a process's mappings. */
struct placing {
	struct ptk_address_filter *f;
	struct ptk_capture *cap;
	struct ptk_placement *out;
	struct ptk_error *err;
	unsigned placed; /* the selectors that have matched */
};

static int too_few(const struct ptk_address_filter *f, size_t needed,
		   struct ptk_error *err)
{
	return ptk_error_set(err,
			     "--only needs %zu address filters, one for each "
			     "module or function, and this CPU has %u. Remedy: "
			     "name fewer, or a whole module in place of its "
			     "functions, or use --backend software",
			     needed, f->most);
}

struct ptk_address_filter *ptk_filter_new(const struct ptk_capture_options *opt,
					  const char *command_path,
					  struct ptk_error *err)
{
	struct ptk_address_filter *f;

	if (opt->all_cpus) {
		ptk_error_set(err, "--only needs a command or -p: the kernel "
				   "cannot filter whole CPUs by file");
		return NULL;
	}
	f = PTK_NEW(struct ptk_address_filter);
	f->most = ptk_pt_filter_count();
	if (opt->only.count > f->most) {
		too_few(f, opt->only.count, err);
		free(f);
		return NULL;
	}
	for (size_t i = 0; i < opt->only.count; i++)
		ptk_selector_init(PTK_PUSH(f->selectors), opt->only.at[i],
				  false, command_path);
	return f;
}

void ptk_filter_free(struct ptk_address_filter *f)
{
	if (!f)
		return;
	for (size_t i = 0; i < f->files.values.count; i++)
		free(((struct file *)f->files.values.at[i])->ranges.list.at);
	for (size_t i = 0; i < f->selectors.count; i++)
		ptk_selector_clear(&f->selectors.at[i]);
	free(f->selectors.at);
	ptk_table_clear(&f->files);
	ptk_table_clear(&f->written);
	free(f);
}

static int write_fact(struct placing *p, struct ptk_file_range range,
		      const char *path)
{
	struct ptk_buf key = { 0 };
	bool added;

	ptk_buf_add(&key, &range, sizeof(range));
	ptk_buf_text(&key, path);
	ptk_table_put(&p->f->written, key.data, key.len, 1, &added);
	ptk_buf_free(&key);
	return added ? ptk_only_write(p->cap->writer, range, path, p->err) : 0;
}

static int read_file(struct placing *p, struct file *file,
		     const struct ptk_mmap *map)
{
	int fd = ptk_mapping_open(map), rc = 0;

	if (fd < 0)
		return 0;
	file->read = true;
	for (size_t i = 0; i < p->f->selectors.count; i++) {
		struct ptk_selector *s = &p->f->selectors.at[i];
		size_t before = file->ranges.list.count;
		bool first = !s->found;

		ptk_selector_resolve(s, fd, map->path, &file->ranges);
		if (file->ranges.list.count == before)
			continue;
		file->selectors |= 1U << i;
		if (first && !s->symbol)
			ptk_only_warn_stub(fd, map->path, p->cap->warn);
	}
	close(fd);
	for (size_t i = 0; i < file->ranges.list.count && !rc; i++)
		rc = write_fact(p, file->ranges.list.at[i], map->path);
	return rc;
}

static struct file *file_of(struct ptk_address_filter *f,
			    const struct ptk_mmap *map)
{
	struct ptk_buf key = { 0 };
	struct file *file;

	ptk_buf_le(&key, map->inode, 8);
	ptk_buf_add(&key, map->build_id.bytes, map->build_id.size);
	ptk_buf_text(&key, map->path);
	file = ptk_table_put(&f->files, key.data, key.len, sizeof(*file), NULL);
	ptk_buf_free(&key);
	return file;
}

/* Ranges that touch share a filter. */
static void add_range(struct ptk_placement *out, struct ptk_address_range new)
{
	for (size_t i = out->ranges.count; i--;) {
		struct ptk_address_range old = out->ranges.at[i];

		if (old.start > new.end || new.start > old.end)
			continue;
		new.start = PTK_MIN(new.start, old.start);
		new.end = PTK_MAX(new.end, old.end);
		out->ranges.at[i] = out->ranges.at[--out->ranges.count];
	}
	*PTK_PUSH(out->ranges) = new;
}

static int select_in(struct placing *p, const struct ptk_mmap *map)
{
	uint64_t shift = map->start - map->offset;
	struct file *file;

	if (!ptk_mapping_is_file_code(map))
		return 0;
	file = file_of(p->f, map);
	if (!file->read && read_file(p, file, map))
		return -1;
	for (size_t i = 0; i < file->ranges.list.count; i++) {
		struct ptk_file_range in_file = file->ranges.list.at[i];
		uint64_t start = PTK_MAX(in_file.start, map->offset);
		uint64_t end = PTK_MIN(in_file.end, map->offset + map->size);

		if (start >= end)
			continue;
		add_range(p->out, (struct ptk_address_range){ start + shift,
							      end + shift });
		p->placed |= file->selectors;
	}
	if (file->selectors && ptk_mapping_is_program(map))
		p->f->programs |= file->selectors;
	return 0;
}

int ptk_filter_select(struct ptk_address_filter *f, struct ptk_capture *cap,
		      const struct ptk_mmap *map, struct ptk_placement *out,
		      struct ptk_error *err)
{
	if (select_in(&(struct placing){ f, cap, out, err, 0 }, map))
		return -1;
	return ptk_mapping_is_file_code(map) && file_of(f, map)->selectors;
}

static int take_described(void *arg, const struct ptk_record *rec)
{
	return rec->type == PERF_RECORD_MMAP2 ? select_in(arg, &rec->mmap) : 0;
}

static unsigned all_selectors(const struct ptk_address_filter *f)
{
	return (1U << f->selectors.count) - 1;
}

int ptk_filter_place(struct ptk_address_filter *f, struct ptk_capture *cap,
		     int pid, struct ptk_placement *out, struct ptk_error *err)
{
	struct placing p = { f, cap, out, err, 0 };
	struct ptk_error refusal;

	if (ptk_process_describe(pid, PTK_NO_TIME, false, take_described, &p))
		return -1;
	out->awaits_library = (p.placed | f->programs) != all_selectors(f);
	out->too_many = out->ranges.count > f->most;
	if (!out->too_many)
		return 0;
	too_few(f, out->ranges.count, &refusal);
	out->ranges.count = f->most;
	if (f->told_too_many)
		return 0;
	f->told_too_many = true;
	return ptk_system_note(cap, refusal.text, err);
}

bool ptk_filter_only_programs(const struct ptk_address_filter *f)
{
	return f->programs == all_selectors(f);
}

char *ptk_filter_text(const struct ptk_placement *placement)
{
	struct ptk_buf text = { 0 };

	for (size_t i = 0; i < placement->ranges.count; i++) {
		struct ptk_address_range r = placement->ranges.at[i];

		ptk_buf_printf(&text, "%sfilter 0x%" PRIx64 "/0x%" PRIx64,
			       i ? "," : "", r.start, r.end - r.start);
	}
	if (!text.len)
		ptk_buf_text(&text, PTK_FILTER_NOTHING);
	ptk_buf_cstr(&text);
	return text.data;
}

int ptk_filter_finish(const struct ptk_address_filter *f,
		      struct ptk_capture *cap, struct ptk_error *err)
{
	struct ptk_error missing;

	for (size_t i = 0; i < f->selectors.count; i++)
		if (ptk_selector_check(&f->selectors.at[i], "--only",
				       &missing) &&
		    ptk_system_note(cap, missing.text, err))
			return -1;
	return 0;
}
