/* scope.c - --module and the "#only" lines, put together. */
#include "report/callbacks/scope.h"

#include "base/file.h"

#include <stdlib.h>

/* The most modules that a message lists. */
#define LISTED 12

struct range {
	uint64_t start, end;
};

struct ranges {
	PTK_VEC(struct range) list;
};

void ptk_scope_unlimit(struct ptk_scope *scope)
{
	for (size_t i = 0; i < scope->ranges.values.count; i++)
		free(((struct ranges *)scope->ranges.values.at[i])->list.at);
	ptk_table_clear(&scope->ranges);
}

void ptk_scope_clear(struct ptk_scope *scope)
{
	for (size_t i = 0; i < scope->wanted.count; i++)
		free(scope->wanted.at[i].name);
	free(scope->wanted.at);
	ptk_scope_unlimit(scope);
	ptk_table_clear(&scope->others);
	*scope = (struct ptk_scope){ 0 };
}

void ptk_scope_want(struct ptk_scope *scope, const char *module)
{
	struct ptk_buf name = { 0 };

	ptk_put_module_name(&name, ptk_file_base_name(module));
	*PTK_PUSH(scope->wanted) =
		(struct ptk_wanted){ .name = ptk_strdup(ptk_buf_cstr(&name)) };
	ptk_buf_free(&name);
}

int ptk_scope_limit(struct ptk_scope *scope, const struct ptk_text_reader *in,
		    const struct ptk_line *line, struct ptk_error *err)
{
	struct ptk_str module = line->col[1];
	struct ranges *ranges;
	struct range range;

	if (!module.len || !ptk_parse_hex(line->col[2], &range.start) ||
	    !ptk_parse_hex(line->col[3], &range.end))
		return ptk_text_error(in, err,
				      "#only needs a module, and the offsets "
				      "of a start and an end");
	ranges = ptk_table_put(&scope->ranges, module.at, module.len,
			       sizeof(*ranges), NULL);
	*PTK_PUSH(ranges->list) = range;
	return 0;
}

bool ptk_scope_is_empty(const struct ptk_scope *scope)
{
	return !scope->wanted.count && !scope->ranges.values.count;
}

static bool means(const char *wanted, struct ptk_str module)
{
	size_t len = strlen(wanted);
	const char *rest;

	if (module.len < len || memcmp(module.at, wanted, len) != 0)
		return false;
	rest = module.at + len;
	return module.len == len || *rest == '#' ||
	       (*rest == '.' && strstr(wanted, ".so")) ||
	       (module.len - len >= 3 && memcmp(rest, ".so", 3) == 0);
}

bool ptk_scope_has_module(struct ptk_scope *scope, struct ptk_str module)
{
	bool wanted = false;

	if (!scope->wanted.count)
		return ptk_table_get(&scope->ranges, module.at, module.len);
	for (size_t i = 0; i < scope->wanted.count; i++)
		if (means(scope->wanted.at[i].name, module))
			wanted = scope->wanted.at[i].seen = true;
	if (!wanted && scope->others.values.count <= LISTED)
		ptk_table_put(&scope->others, module.at, module.len, 1, NULL);
	return wanted;
}

bool ptk_scope_has_offset(const struct ptk_scope *scope, struct ptk_str module,
			  uint64_t offset)
{
	const struct ranges *ranges =
		ptk_table_get(&scope->ranges, module.at, module.len);

	for (size_t i = 0; ranges && i < ranges->list.count; i++)
		if (offset >= ranges->list.at[i].start &&
		    offset < ranges->list.at[i].end)
			return true;
	return !ranges;
}

static int never_ran(const struct ptk_scope *scope, const char *name,
		     struct ptk_error *err)
{
	struct ptk_buf list = { 0 };

	for (size_t i = 0; i < scope->others.values.count; i++)
		ptk_buf_printf(&list, "%s%s", i ? ", " : "; it has ",
			       i < LISTED ?
				       ptk_table_key(scope->others.values.at[i],
						     NULL) :
				       "...");
	ptk_error_set(err, "the input has no branch in a module named %s%s",
		      name, ptk_buf_cstr(&list));
	ptk_buf_free(&list);
	return -1;
}

int ptk_scope_check(const struct ptk_scope *scope, struct ptk_error *err)
{
	for (size_t i = 0; i < scope->wanted.count; i++)
		if (!scope->wanted.at[i].seen)
			return never_ran(scope, scope->wanted.at[i].name, err);
	return 0;
}
