#include "capture/hardware/filter.h"

#include "base/file.h"
#include "capture/hardware/process.h"
#include "capture/hardware/pt.h"
#include "capture/hardware/system.h"
#include "capture/only.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY_CACHE "/etc/ld.so.cache"
#define MOST_CACHE_BYTES ((size_t)64 << 20)
/* With no filter at all, everything would be traced. */
#define MATCH_NOTHING "filter 0x0/0x1@/proc/self/exe"

struct range {
	struct ptk_file_range in_file;
	int fd;
	char *path;
	size_t selector;
	bool mapped; /* until then it is a guess */
};

struct ptk_address_filter {
	PTK_VEC(struct ptk_selector) selectors;
	PTK_VEC(struct range) ranges;
	unsigned most;
	struct ptk_table shown; /* the files */
	struct ptk_buf text;
};

static void clear_range(struct range *r)
{
	close(r->fd);
	free(r->path);
}

static void drop_range(struct ptk_address_filter *f, size_t index)
{
	clear_range(&f->ranges.at[index]);
	f->ranges.at[index] = f->ranges.at[--f->ranges.count];
}

void ptk_filter_free(struct ptk_address_filter *f)
{
	if (!f)
		return;
	for (size_t i = 0; i < f->ranges.count; i++)
		clear_range(&f->ranges.at[i]);
	for (size_t i = 0; i < f->selectors.count; i++)
		ptk_selector_clear(&f->selectors.at[i]);
	free(f->selectors.at);
	free(f->ranges.at);
	ptk_table_clear(&f->shown);
	ptk_buf_free(&f->text);
	free(f);
}

static bool same_file(const struct stat *a, int fd)
{
	struct stat b;

	return fstat(fd, &b) == 0 && a->st_dev == b.st_dev &&
	       a->st_ino == b.st_ino;
}

/* Returns the range, which may have been there already. */
static struct range *add_range(struct ptk_address_filter *f, size_t selector,
			       int fd, const char *path,
			       struct ptk_file_range in_file)
{
	struct stat st;

	for (size_t i = 0; i < f->ranges.count && fstat(fd, &st) == 0; i++) {
		struct range *r = &f->ranges.at[i];

		if (same_file(&st, r->fd) &&
		    r->in_file.start <= in_file.start &&
		    r->in_file.end >= in_file.end)
			return r;
	}
	*PTK_PUSH(f->ranges) =
		(struct range){ in_file, fcntl(fd, F_DUPFD_CLOEXEC, 0),
				ptk_strdup(path), selector, false };
	return &f->ranges.at[f->ranges.count - 1];
}

/* The kernel takes a space or a comma for the end of a path, and looks it up
 * in our root. A descriptor's name is good for any file. */
static void compose(struct ptk_address_filter *f)
{
	f->text.len = 0;
	for (size_t i = 0; i < f->ranges.count; i++) {
		const struct range *r = &f->ranges.at[i];
		struct stat st;

		ptk_buf_printf(&f->text,
			       "%sfilter 0x%" PRIx64 "/0x%" PRIx64 "@",
			       i ? "," : "", r->in_file.start,
			       r->in_file.end - r->in_file.start);
		if (!strpbrk(r->path, " ,\n") && stat(r->path, &st) == 0 &&
		    same_file(&st, r->fd))
			ptk_buf_text(&f->text, r->path);
		else
			ptk_buf_printf(&f->text, "/proc/self/fd/%d", r->fd);
	}
	if (!f->ranges.count)
		ptk_buf_text(&f->text, MATCH_NOTHING);
	ptk_buf_cstr(&f->text);
}

const char *ptk_filter_text(const struct ptk_address_filter *f)
{
	return f->text.data;
}

/* Looking for one selector's module before it is seen mapped. */
struct search {
	struct ptk_address_filter *f;
	size_t selector;
	bool found;
};

/* Closes fd, which may be -1. */
static void guess_file(struct search *s, int fd, const char *path)
{
	struct ptk_selector trial = s->f->selectors.at[s->selector];
	struct ptk_file_ranges ranges = { 0 };

	if (fd < 0)
		return;
	if (!s->found)
		ptk_selector_resolve(&trial, fd, path, &ranges);
	for (size_t i = 0; i < ranges.list.count; i++)
		add_range(s->f, s->selector, fd, path, ranges.list.at[i]);
	s->found |= ranges.list.count > 0;
	free(ranges.list.at);
	close(fd);
}

static void guess_path(struct search *s, const char *path)
{
	char *real = s->found ? NULL : realpath(path, NULL);

	if (real)
		guess_file(s, ptk_file_open_regular(real), real);
	free(real);
}

static bool is_64_bit(const char *path)
{
	int fd = ptk_file_open_regular(path);
	uint8_t class = 0;

	if (fd >= 0) {
		ptk_file_pread(fd, &class, 1, EI_CLASS);
		close(fd);
	}
	return class == ELFCLASS64;
}

static void guess_library(struct search *s, const char *path)
{
	const char *module = s->f->selectors.at[s->selector].module;

	if (strncmp(ptk_file_base_name(path), module, strlen(module)) == 0 &&
	    is_64_bit(path))
		guess_path(s, path);
}

static void guess_directory(struct search *s, const char *directory)
{
	ptk_words names = { 0 };

	ptk_sysfs_list(&names, "%s", directory);
	for (size_t i = 0; i < names.count; i++) {
		char *path = ptk_format("%s/%s", directory, names.at[i]);

		guess_library(s, path);
		free(path);
	}
	ptk_words_free(&names);
}

/* Every format of the loader's cache ends with the paths, as strings. */
static void guess_cached(struct search *s)
{
	struct ptk_buf cache = { 0 };
	const char *text;

	ptk_file_slurp(LIBRARY_CACHE, MOST_CACHE_BYTES, &cache);
	text = ptk_buf_cstr(&cache);
	for (size_t at = 0; at < cache.len; at += strlen(text + at) + 1)
		if (text[at] == '/')
			guess_library(s, text + at);
	ptk_buf_free(&cache);
}

static void guess_near(struct search *s, const char *command_path)
{
	char *real = realpath(command_path, NULL), *beside;

	if (!real)
		return;
	guess_path(s, real);
	*strrchr(real, '/') = '\0';
	beside = ptk_format("%s/../lib", real);
	guess_directory(s, real);
	guess_directory(s, beside);
	free(beside);
	free(real);
}

static int guess_mapped(void *arg, const struct ptk_record *rec)
{
	if (rec->type == PERF_RECORD_MMAP2 &&
	    ptk_mapping_is_file_code(&rec->mmap))
		guess_file(arg, ptk_mapping_open(&rec->mmap), rec->mmap.path);
	return 0;
}

static void guess(struct search *s, pid_t pid, const char *command_path)
{
	const char *module = s->f->selectors.at[s->selector].module;
	const char *variable = getenv("LD_LIBRARY_PATH");
	char *directories = ptk_strdup(variable ? variable : "");

	if (pid)
		ptk_process_describe(pid, PTK_NO_TIME, false, guess_mapped, s);
	if (strchr(module, '/'))
		guess_path(s, module);
	for (char *rest = directories; rest;)
		guess_directory(s, strsep(&rest, ":"));
	if (command_path && !pid)
		guess_near(s, command_path);
	if (!s->found)
		guess_cached(s);
	free(directories);
}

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
	size_t unfound = 0;

	if (opt->all_cpus) {
		ptk_error_set(err, "--only needs a command or -p: the kernel "
				   "cannot filter whole CPUs by file");
		return NULL;
	}
	f = PTK_NEW(struct ptk_address_filter);
	f->most = ptk_pt_filter_count();
	for (size_t i = 0; i < opt->only.count; i++) {
		struct search s = { f, i, false };

		ptk_selector_init(PTK_PUSH(f->selectors), opt->only.at[i],
				  false, command_path);
		guess(&s, opt->pid, command_path);
		unfound += !s.found;
	}
	if (f->ranges.count + unfound > f->most) {
		too_few(f, f->ranges.count + unfound, err);
		ptk_filter_free(f);
		return NULL;
	}
	compose(f);
	return f;
}

/* Makes room by giving up a guess. Returns false if there is none. */
static bool drop_guess(struct ptk_address_filter *f, size_t selector)
{
	for (size_t i = 0; i < f->ranges.count; i++)
		if (!f->ranges.at[i].mapped &&
		    f->ranges.at[i].selector == selector) {
			drop_range(f, i);
			return true;
		}
	return false;
}

static int take_range(struct ptk_address_filter *f, struct ptk_capture *cap,
		      size_t selector, int fd, const char *path,
		      struct ptk_file_range in_file, struct ptk_error *err)
{
	struct range *r = add_range(f, selector, fd, path, in_file);
	struct ptk_error refusal;
	char *text;
	int rc;

	if (r->mapped)
		return 0;
	r->mapped = true;
	in_file = r->in_file;
	if (f->ranges.count <= f->most || drop_guess(f, selector))
		return ptk_only_write(cap->writer, in_file, path, err);
	too_few(f, f->ranges.count, &refusal);
	drop_range(f, f->ranges.count - 1);
	text = ptk_format("%s is not traced: %s", path, refusal.text);
	rc = ptk_system_note(cap, text, err);
	free(text);
	return rc;
}

static bool is_new(struct ptk_address_filter *f, int fd)
{
	struct stat st = { 0 };
	uint64_t key[2];
	bool added;

	fstat(fd, &st);
	key[0] = st.st_dev;
	key[1] = st.st_ino;
	ptk_table_put(&f->shown, key, sizeof(key), 1, &added);
	return added;
}

int ptk_filter_show(struct ptk_address_filter *f, struct ptk_capture *cap,
		    int fd, const char *path, struct ptk_error *err)
{
	struct ptk_file_ranges found = { 0 };
	char *before;
	int rc = 0;

	if (!is_new(f, fd))
		return 0;
	for (size_t i = 0; i < f->selectors.count; i++) {
		found.list.count = 0;
		ptk_selector_resolve(&f->selectors.at[i], fd, path, &found);
		if (found.list.count && !f->selectors.at[i].symbol)
			ptk_only_warn_stub(fd, path, cap->warn);
		for (size_t j = 0; j < found.list.count && !rc; j++)
			rc = take_range(f, cap, i, fd, path, found.list.at[j],
					err);
	}
	before = ptk_strdup(f->text.data);
	compose(f);
	if (!rc)
		rc = strcmp(before, f->text.data) != 0;
	free(before);
	free(found.list.at);
	return rc;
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
