/* pairing.c - names that two builds share. The new build's names are kept. */
#include "report/diff/pairing.h"

#include "base/file.h"

#include <stdlib.h>

struct module {
	struct module *partner; /* in the other run */
	bool rebuilt; /* the two are not known to be the same file */
	struct ptk_table names; /* of the functions that tell it from others */
};

/* Functions */

/* The compiler numbers a function's copies and parts afresh in each build, and
 * NAME#HEX holds an offset. */
static size_t stable_length(struct ptk_str symbol)
{
	static const char *const suffixes[] = {
		".isra",       ".constprop", ".part",	  ".cold", ".lto_priv",
		".localalias", ".llvm.",     " [clone .", "#",
	};
	size_t len = symbol.len;

	for (size_t i = 0; i < PTK_COUNT(suffixes); i++) {
		const char *at = symbol.at, *end = at + symbol.len;
		size_t size = strlen(suffixes[i]);
		uint64_t offset;

		for (; (at = memmem(at, (size_t)(end - at), suffixes[i], size));
		     at++)
			/* A lambda's name has "#1}" in it. */
			if (at > symbol.at &&
			    (*at != '#' ||
			     ptk_parse_hex(
				     (struct ptk_str){ at + 1,
						       (size_t)(end - at) - 1 },
				     &offset)))
				len = PTK_MIN(len, (size_t)(at - symbol.at));
	}
	return len;
}

/* Every program has these. */
static bool is_start_up_code(struct ptk_str symbol)
{
	return ptk_str_starts(symbol, "_") || ptk_str_is(symbol, "main") ||
	       ptk_str_is(symbol, "frame_dummy") ||
	       ptk_str_is(symbol, "register_tm_clones") ||
	       ptk_str_is(symbol, "deregister_tm_clones") ||
	       ptk_str_starts(symbol, "[");
}

/* Modules */

static void list_modules(struct ptk_table *modules, const struct ptk_sums *sums)
{
	for (size_t i = 0; i < sums->functions.values.count; i++) {
		struct ptk_str symbol =
			ptk_row_key(sums->functions.values.at[i]);
		struct ptk_str name = symbol;
		struct module *m;

		ptk_parse_field(&symbol, '!', &name);
		m = ptk_table_put(modules, name.at, name.len, sizeof(*m), NULL);
		if (symbol.len && !ptk_is_sub_hex(symbol) &&
		    !is_start_up_code(symbol))
			ptk_table_put(&m->names, symbol.at,
				      stable_length(symbol), 1, NULL);
	}
}

static const char *id_of(const struct ptk_summed_run *run,
			 const struct module *m)
{
	const struct ptk_diff_module *file =
		ptk_diff_input_module(&run->input, ptk_row_key(m));

	return file && strcmp(file->id, "-") != 0 ? file->id : NULL;
}

static bool is_same_file(const struct ptk_summed_run *runs,
			 const struct module *old, const struct module *new)
{
	const char *a = id_of(&runs[PTK_RUN_OLD], old);
	const char *b = id_of(&runs[PTK_RUN_NEW], new);

	return a && b && strcmp(a, b) == 0;
}

static void pair(const struct ptk_summed_run *runs, struct module *old,
		 struct module *new)
{
	if (!old || !new || old->partner || new->partner)
		return;
	old->partner = new;
	new->partner = old;
	old->rebuilt = new->rebuilt = !is_same_file(runs, old, new);
}

/* The share of their functions that both have; 1 for the same file. */
static double likeness(const struct ptk_summed_run *runs,
		       const struct module *old, const struct module *new)
{
	size_t both = 0,
	       all = old->names.values.count + new->names.values.count;

	if (is_same_file(runs, old, new))
		return 1;
	for (size_t i = 0; i < old->names.values.count; i++) {
		struct ptk_str name = ptk_row_key(old->names.values.at[i]);

		both += ptk_table_get(&new->names, name.at, name.len) != NULL;
	}
	/* Two programs may have only main(); two libraries prove nothing. */
	if (!all)
		return ptk_is_executable_name(ptk_row_key(old)) &&
		       ptk_is_executable_name(ptk_row_key(new));
	return (double)both / (double)(all - both);
}

static void pair_by_likeness(struct ptk_pairing *p,
			     const struct ptk_summed_run *runs,
			     struct module *old)
{
	const struct ptk_table *modules = &p->modules[PTK_RUN_NEW];
	struct module *best = NULL;
	double most = 0.5;

	for (size_t i = 0; !old->partner && i < modules->values.count; i++) {
		struct module *new = modules->values.at[i];
		double share = new->partner ? 0 : likeness(runs, old, new);

		if (share > most || (share == most && !best)) {
			best = new;
			most = share;
		}
	}
	pair(runs, old, best);
}

static struct module *module_named(const struct ptk_pairing *p,
				   enum ptk_diff_run run, struct ptk_str name)
{
	return ptk_table_get(&p->modules[run], name.at, name.len);
}

static int pair_as_told(struct ptk_pairing *p,
			const struct ptk_summed_run *runs, const char *same,
			struct ptk_error *err)
{
	struct ptk_str names[PTK_RUNS] = { [PTK_RUN_NEW] = ptk_str_of(same) };
	struct module *m[PTK_RUNS];

	ptk_parse_field(&names[PTK_RUN_NEW], '=', &names[PTK_RUN_OLD]);
	for (enum ptk_diff_run run = 0; run < PTK_RUNS; run++)
		if (!(m[run] = module_named(p, run, names[run])))
			return ptk_error_set(
				err,
				"--same: nothing ran in a module %.*s in %s; "
				"'ptk-stat --by module' lists them",
				PTK_STR_ARGS(names[run]), runs[run].input.name);
	pair(runs, m[PTK_RUN_OLD], m[PTK_RUN_NEW]);
	return 0;
}

/* An executable of the run, unless one of them has a partner. */
static const char *lone_program(const struct ptk_table *modules)
{
	const char *name = NULL;

	for (size_t i = 0; i < modules->values.count; i++) {
		const struct module *m = modules->values.at[i];

		if (!ptk_is_executable_name(ptk_row_key(m)))
			continue;
		if (m->partner)
			return NULL;
		name = ptk_row_key(m).at;
	}
	return name;
}

static int pair_modules(struct ptk_pairing *p,
			const struct ptk_summed_run *runs,
			struct ptk_error *err)
{
	const struct ptk_diff_options *opt = runs->input.options;
	const struct ptk_table *old = &p->modules[PTK_RUN_OLD];
	const char *a, *b;

	for (size_t i = 0; i < opt->same.count; i++)
		if (pair_as_told(p, runs, opt->same.at[i], err) < 0)
			return -1;
	for (size_t i = 0; i < old->values.count; i++)
		pair(runs, old->values.at[i],
		     module_named(p, PTK_RUN_NEW,
				  ptk_row_key(old->values.at[i])));
	for (size_t i = 0; i < old->values.count; i++)
		pair_by_likeness(p, runs, old->values.at[i]);
	a = lone_program(old);
	b = lone_program(&p->modules[PTK_RUN_NEW]);
	if (!a || !b)
		return 0;
	return ptk_error_set(err,
			     "%s and %s ran different programs: %s and %s have "
			     "few functions in common; if they are two builds "
			     "of one, add --same %s=%s",
			     runs[PTK_RUN_OLD].input.name,
			     runs[PTK_RUN_NEW].input.name, a, b, a, b);
}

/* Source files */

static bool is_line(const struct ptk_key *key)
{
	return key->part == PTK_KEY_TAG && strcmp(key->name, "line") == 0;
}

static struct ptk_str file_of(struct ptk_str line)
{
	const char *colon = memrchr(line.at, ':', line.len);

	return (struct ptk_str){ line.at,
				 colon ? (size_t)(colon - line.at) : line.len };
}

static void list_files(struct ptk_table *files, const struct ptk_keys *keys,
		       const struct ptk_sums *sums)
{
	for (size_t row = 0; row < sums->rows.values.count; row++) {
		struct ptk_str rest = ptk_row_key(sums->rows.values.at[row]);
		struct ptk_str field;

		for (size_t i = 0; ptk_parse_field(&rest, '\t', &field); i++)
			if (is_line(&keys->list.at[i]))
				ptk_table_put(files, field.at,
					      file_of(field).len,
					      sizeof(const char *), NULL);
	}
}

/* 0 unless their base names are equal. */
static size_t common_ending(struct ptk_str a, struct ptk_str b)
{
	size_t len = 0;

	if (strcmp(ptk_file_base_name(a.at), ptk_file_base_name(b.at)) != 0)
		return 0;
	while (len < PTK_MIN(a.len, b.len) &&
	       a.at[a.len - len - 1] == b.at[b.len - len - 1])
		len++;
	return len;
}

/* Two builds are often made in two directories. */
static const char *find_moved_file(const struct ptk_pairing *p,
				   struct ptk_str old)
{
	const struct ptk_table *files = &p->files[PTK_RUN_NEW];
	const char *best = NULL;
	size_t most = 0;

	if (ptk_table_get(files, old.at, old.len))
		return NULL;
	for (size_t i = 0; i < files->values.count; i++) {
		struct ptk_str new = ptk_row_key(files->values.at[i]);
		size_t len = common_ending(old, new);

		if (!len || len < most ||
		    ptk_table_get(&p->files[PTK_RUN_OLD], new.at, new.len))
			continue;
		best = len > most ? new.at : NULL;
		most = len;
	}
	return best;
}

int ptk_pairing_make(struct ptk_pairing *p, const struct ptk_summed_run *runs,
		     struct ptk_sums *const *sums, struct ptk_error *err)
{
	const struct ptk_table *files = &p->files[PTK_RUN_OLD];

	for (enum ptk_diff_run run = 0; run < PTK_RUNS; run++) {
		list_modules(&p->modules[run], sums[run]);
		list_files(&p->files[run], &runs[run].keys, sums[run]);
	}
	for (size_t i = 0; i < files->values.count; i++)
		*(const char **)files->values.at[i] =
			find_moved_file(p, ptk_row_key(files->values.at[i]));
	return pair_modules(p, runs, err);
}

void ptk_pairing_clear(struct ptk_pairing *p)
{
	for (enum ptk_diff_run run = 0; run < PTK_RUNS; run++) {
		struct ptk_table *modules = &p->modules[run];

		for (size_t i = 0; i < modules->values.count; i++)
			ptk_table_clear(
				&((struct module *)modules->values.at[i])
					 ->names);
		ptk_table_clear(modules);
		ptk_table_clear(&p->files[run]);
	}
}

/* sub_HEX is another function in each build, so it counts as its module. */
void ptk_pairing_put_code(struct ptk_pairing *p, enum ptk_diff_run run,
			  struct ptk_str code, struct ptk_buf *out)
{
	struct ptk_str function = ptk_function_of(code), symbol = function,
		       name = function;
	const struct module *m;

	ptk_parse_field(&symbol, '!', &name);
	m = module_named(p, run, name);
	ptk_buf_str(out, m && m->partner && run == PTK_RUN_OLD ?
				 ptk_row_key(m->partner) :
				 name);
	if (symbol.len && m && m->rebuilt && function.len == code.len)
		symbol.len = ptk_is_sub_hex(symbol) ? 0 : stable_length(symbol);
	if (symbol.len)
		ptk_buf_char(out, '!');
	ptk_buf_str(out, symbol);
	ptk_buf_add(out, code.at + function.len, code.len - function.len);
}

static void put_line(const struct ptk_pairing *p, enum ptk_diff_run run,
		     struct ptk_str line, struct ptk_buf *out)
{
	struct ptk_str file = file_of(line);
	const char **moved = ptk_table_get(&p->files[run], file.at, file.len);

	ptk_buf_str(out, *moved ? ptk_str_of(*moved) : file);
	ptk_buf_add(out, line.at + file.len, line.len - file.len);
}

void ptk_pairing_put_key(struct ptk_pairing *p, enum ptk_diff_run run,
			 const struct ptk_keys *keys, struct ptk_str key,
			 struct ptk_buf *out)
{
	struct ptk_str field;

	for (size_t i = 0; ptk_parse_field(&key, '\t', &field); i++) {
		enum ptk_column column = keys->list.at[i].column;

		if (i)
			ptk_buf_char(out, '\t');
		if (is_line(&keys->list.at[i]))
			put_line(p, run, field, out);
		else if (column == PTK_COL_PLACE ||
			 column == PTK_COL_TARGET_PLACE)
			ptk_pairing_put_code(p, run, field, out);
		else
			ptk_buf_str(out, field);
	}
}
