/* own.c - which code --first compares, and what both runs call it. */
#include "report/diff/own.h"

#include "base/file.h"

#include <stdlib.h>

/* The path through these depends on addresses. In a static program no module
 * sets them apart. */
static const char address_dependent[] =
	"!(__libc_|__)?(malloc|calloc|realloc|c?free|memalign|posix_memalign|"
	"aligned_alloc)$|!operator (new|delete)|"
	"!__(mem|str|stp|wcs|wmem|rawmem)[a-z_]*_(sse|ssse|avx|evex|erms)|"
	"!(_dl_[a-z_]*|__tunables_init|_+IO_[a-z_]*|__vfprintf_internal)$";

struct module {
	bool compared;
	const char *name; /* in both runs */
	const char *id;
};

struct ptk_own_code {
	const struct ptk_diff_input *inputs;
	const struct ptk_diff_options *options;
	regex_t noise;
	struct ptk_table modules[PTK_RUNS];
	struct ptk_table uses[PTK_RUNS]; /* by function */
};

struct ptk_own_code *ptk_own_code_new(const struct ptk_diff_input *inputs)
{
	struct ptk_own_code *own = PTK_NEW(struct ptk_own_code);

	own->inputs = inputs;
	own->options = inputs->options;
	if (regcomp(&own->noise, address_dependent, REG_EXTENDED | REG_NOSUB))
		ptk_out_of_memory();
	return own;
}

void ptk_own_code_free(struct ptk_own_code *own)
{
	if (!own)
		return;
	for (size_t run = 0; run < PTK_RUNS; run++) {
		ptk_table_clear(&own->modules[run]);
		ptk_table_clear(&own->uses[run]);
	}
	regfree(&own->noise);
	free(own);
}

/* "libfoo" and "libfoo.so.1" both stand for libfoo.so.1.2. */
static bool is_named(const char *module, const char *wanted)
{
	const char *name = ptk_file_base_name(wanted);

	return ptk_starts(module, name) && strchr(".#", module[strlen(name)]);
}

/* A container's or a sysroot's files are under some directory of their own. */
static bool is_system_path(const char *path)
{
	return ptk_starts(path, "/lib") || strstr(path, "/usr/lib") ||
	       strstr(path, "/lib/x86_64-") || strstr(path, "/valgrind/");
}

static bool is_compared(const struct ptk_diff_options *opt, const char *name,
			const struct ptk_diff_module *file)
{
	for (size_t i = 0; i < opt->modules.count; i++)
		if (is_named(name, opt->modules.at[i]))
			return true;
	/* Places in generated code are addresses, which differ by chance. */
	if (opt->modules.count || !strcmp(name, "-") || *name == '?' ||
	    (*name == '[' && !ptk_starts(name, "[vdso]")))
		return false;
	return opt->all || ptk_is_executable_name(ptk_str_of(name)) ||
	       (file && *name != '[' && !is_system_path(file->path));
}

static const struct module *module_of(struct ptk_own_code *own,
				      enum ptk_diff_run run,
				      struct ptk_str name)
{
	const struct ptk_table *old = &own->modules[PTK_RUN_OLD];
	struct module *m = ptk_table_put(&own->modules[run], name.at, name.len,
					 sizeof(*m), NULL);
	const struct ptk_diff_module *file;

	if (m->name)
		return m;
	file = ptk_diff_input_module(&own->inputs[run], name);
	m->name = ptk_table_key(m, NULL);
	m->id = file && strcmp(file->id, "-") != 0 ? file->id : NULL;
	m->compared = is_compared(own->options, m->name, file);
	for (size_t i = 0; run == PTK_RUN_NEW && m->id && i < old->values.count;
	     i++) {
		const struct module *same = old->values.at[i];

		if (same->id && !strcmp(same->id, m->id) &&
		    !ptk_table_get(old, name.at, name.len))
			*m = *same;
	}
	return m;
}

static bool matches(const regex_t *re, const char *text)
{
	return re && regexec(re, text, 0, NULL, 0) == 0;
}

enum ptk_code_use ptk_own_code_use(struct ptk_own_code *own,
				   enum ptk_diff_run run,
				   struct ptk_str function)
{
	const struct ptk_diff_options *opt = own->options;
	struct ptk_str rest = function, module = function;
	bool added, compared, by_name = !opt->all && !opt->modules.count;
	enum ptk_code_use *use =
		ptk_table_put(&own->uses[run], function.at, function.len,
			      sizeof(*use), &added);
	const char *name = ptk_table_key(use, NULL);

	if (!added)
		return *use;
	ptk_parse_field(&rest, '!', &module);
	/* Such names are reserved for the compiler and the C library. */
	compared = module_of(own, run, module)->compared &&
		   !(by_name && ptk_str_starts(rest, "__"));
	/* Which call is the first through a stub, and binds it, is chance. */
	if (strstr(name, "@plt"))
		*use = PTK_CODE_PASSED_OVER;
	else if (matches(opt->ignore, name) ||
		 (by_name && matches(&own->noise, name)))
		*use = PTK_CODE_IGNORED;
	else
		*use = compared ? PTK_CODE_COMPARED : PTK_CODE_PASSED_OVER;
	return *use;
}

void ptk_own_code_put_place(struct ptk_own_code *own, enum ptk_diff_run run,
			    struct ptk_str place, struct ptk_buf *out)
{
	struct ptk_str module = ptk_module_of(place);

	ptk_buf_text(out, module_of(own, run, module)->name);
	if (ptk_str_starts(module, "[jit]") || ptk_str_is(module, "[anon]") ||
	    ptk_str_is(module, "?"))
		return;
	ptk_buf_add(out, place.at + module.len, place.len - module.len);
}

static const char *first_compared(const struct ptk_table *modules)
{
	for (size_t i = 0; i < modules->values.count; i++) {
		const struct module *m = modules->values.at[i];

		if (m->compared)
			return m->name;
	}
	return NULL;
}

int ptk_own_code_check(const struct ptk_own_code *own, struct ptk_error *err)
{
	const char *old = own->inputs[PTK_RUN_OLD].name;
	const char *new = own->inputs[PTK_RUN_NEW].name;
	const struct ptk_table *modules = own->modules;
	bool common = false;

	for (size_t run = 0; run < PTK_RUNS; run++)
		if (!first_compared(&modules[run]))
			return ptk_error_set(
				err,
				"%s has no branch in %s; 'ptk-stat --by "
				"module' "
				"lists those that --module can name",
				own->inputs[run].name,
				own->options->modules.count ?
					"a module of that name" :
					"the program's own code");
	for (size_t i = 0; i < modules[PTK_RUN_NEW].values.count; i++) {
		const struct module *m = modules[PTK_RUN_NEW].values.at[i];
		const struct module *was = ptk_table_get(
			&modules[PTK_RUN_OLD], m->name, strlen(m->name));

		if (!m->compared || !was)
			continue;
		if (m->id && was->id && strcmp(m->id, was->id) != 0)
			return ptk_error_set(
				err,
				"%s and %s ran different builds of %s, whose "
				"branches do not correspond; without --first, "
				"ptk-diff compares builds",
				old, new, m->name);
		common = true;
	}
	if (common)
		return 0;
	return ptk_error_set(err,
			     "%s and %s ran different programs (%s and %s); "
			     "--first needs two runs of one build",
			     old, new, first_compared(&modules[PTK_RUN_OLD]),
			     first_compared(&modules[PTK_RUN_NEW]));
}
