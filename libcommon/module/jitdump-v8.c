/* jitdump-v8.c - recover the source files' names in a jitdump that V8 wrote. */
#include "module/jitdump-v8.h"

/* What glibc's free() overwrites. It starts with a pointer, whose seventh and
 * eighth bytes are NULs. */
#define OVERWRITTEN 16
#define POINTER_SIZE 8

static void make_key(struct ptk_v8_scripts *scripts, struct ptk_str path)
{
	size_t lost = PTK_MIN(path.len, OVERWRITTEN);

	scripts->key.len = 0;
	ptk_buf_le(&scripts->key, path.len, 8);
	ptk_buf_add(&scripts->key, path.at + lost, path.len - lost);
}

void ptk_v8_scripts_add(struct ptk_v8_scripts *scripts, struct ptk_str function)
{
	const char *end = function.at + function.len, *at;
	struct ptk_str path;
	const char **script;
	bool added;

	for (int i = 0; i < 2 && end; i++)
		end = memrchr(function.at, ':', (size_t)(end - function.at));
	if (!end)
		return;
	/* Both the name and the path may have spaces. */
	path = (struct ptk_str){ function.at, (size_t)(end - function.at) };
	at = memmem(path.at, path.len, " file:/", strlen(" file:/")) ?:
		     memmem(path.at, path.len, " /", strlen(" /"))   ?:
		     memrchr(path.at, ' ', path.len);
	if (!at)
		return;
	path = (struct ptk_str){ at + 1, (size_t)(end - at - 1) };
	/* The names of node's own scripts are not copied, and come whole. */
	if (ptk_str_starts(path, "node:"))
		return;
	make_key(scripts, path);
	script = ptk_table_put(&scripts->by_remains, scripts->key.data,
			       scripts->key.len, sizeof(*script), &added);
	if (added)
		*script = ptk_arena_dup(&scripts->paths, path.at, path.len);
	else if (*script && !ptk_str_is(path, *script))
		*script = NULL;
}

/* The length of the name at the cursor; c->left if it has no end. */
static size_t find_length(const struct ptk_v8_scripts *scripts,
			  const struct ptk_cursor *c, bool last, uint64_t start,
			  uint64_t end)
{
	size_t len = strnlen((const char *)c->at, c->left);

	if (last)
		return len < POINTER_SIZE ?
			       PTK_MIN(scripts->last_len, c->left) :
			       len;
	for (; len + 1 + 8 <= c->left; len++)
		if (!c->at[len] &&
		    ptk_le(c->at + len + 1, 8) - start <= end - start)
			return len;
	return c->left;
}

const char *ptk_v8_take_file(struct ptk_v8_scripts *scripts,
			     struct ptk_cursor *c, bool last, uint64_t start,
			     uint64_t end)
{
	size_t len = find_length(scripts, c, last, start, end);
	const char *text = (const char *)ptk_cursor_take(c, len + 1);
	const char **script;

	scripts->last_len = len;
	if (!text || text[len])
		return "";
	if (len >= POINTER_SIZE && strlen(text) == len)
		return text;
	make_key(scripts, (struct ptk_str){ text, len });
	script = ptk_table_get(&scripts->by_remains, scripts->key.data,
			       scripts->key.len);
	return script && *script ? *script : "";
}

void ptk_v8_scripts_clear(struct ptk_v8_scripts *scripts)
{
	ptk_table_clear(&scripts->by_remains);
	ptk_arena_clear(&scripts->paths);
	ptk_buf_free(&scripts->key);
}
