/* keys.c - the keys of --by, and their values in a record. */
#include "report/stat/keys.h"

#include "report/stat/options.h"

#include <stdio.h>
#include <stdlib.h>

static const struct ptk_key columns[] = {
	{ "symbol", PTK_COL_PLACE, PTK_KEY_FUNCTION, true },
	{ "module", PTK_COL_PLACE, PTK_KEY_MODULE, true },
	{ "place", PTK_COL_PLACE, PTK_KEY_WHOLE, true },
	{ "caller", PTK_COL_PLACE, PTK_KEY_CALLER, true },
	{ "target", PTK_COL_TARGET_PLACE, PTK_KEY_WHOLE, true },
	{ "target-symbol", PTK_COL_TARGET_PLACE, PTK_KEY_FUNCTION, true },
	{ "target-module", PTK_COL_TARGET_PLACE, PTK_KEY_MODULE, true },
	{ "what", PTK_COL_WHAT, PTK_KEY_WHOLE, true },
	{ "pid", PTK_COL_PID, PTK_KEY_WHOLE, true },
	{ "tid", PTK_COL_TID, PTK_KEY_WHOLE, true },
	{ "cpu", PTK_COL_CPU, PTK_KEY_WHOLE, true },
};

bool ptk_stat_keys_valid(const char *keys)
{
	struct ptk_str rest = ptk_str_of(keys), key;

	while (ptk_parse_field(&rest, ',', &key))
		if (!key.len)
			return false;
	return !strpbrk(keys, "= \t\n");
}

static struct ptk_key key_named(const char *name)
{
	for (size_t i = 0; i < PTK_COUNT(columns); i++)
		if (strcmp(columns[i].name, name) == 0)
			return columns[i];
	return (struct ptk_key){ name, PTK_COL_WHAT, PTK_KEY_TAG, false };
}

struct ptk_keys ptk_keys_parse(const char *names)
{
	struct ptk_keys keys = { .names = ptk_strdup(names) };

	for (char *rest = keys.names; rest;)
		*PTK_PUSH(keys.list) = key_named(strsep(&rest, ","));
	keys.values = ptk_alloc(keys.list.count, sizeof(*keys.values));
	return keys;
}

void ptk_keys_clear(struct ptk_keys *keys)
{
	free(keys->values);
	free(keys->list.at);
	free(keys->names);
}

static struct ptk_str value_of(struct ptk_key *key, const struct ptk_item *item)
{
	struct ptk_str value = key->column == PTK_COL_PLACE ?
				       ptk_item_place(item) :
				       item->line->col[key->column];

	switch (key->part) {
	case PTK_KEY_FUNCTION:
		return ptk_function_of(value);
	case PTK_KEY_MODULE:
		return ptk_module_of(value);
	case PTK_KEY_CALLER:
		return ptk_function_of(item->line->col[key->column]);
	case PTK_KEY_TAG:
		key->seen = key->seen ||
			    ptk_line_tag(item->line, key->name, &value);
		return ptk_item_tag(item, key->name);
	default:
		return value;
	}
}

static struct ptk_str id_text(char text[16], int32_t id)
{
	snprintf(text, 16, "%d", id);
	return ptk_str_of(id < 0 ? "-" : text);
}

const struct ptk_str *ptk_keys_values(struct ptk_keys *keys,
				      const struct ptk_item *item)
{
	for (size_t i = 0; i < keys->list.count; i++) {
		struct ptk_key *key = &keys->list.at[i];

		if (key->column == PTK_COL_CPU)
			keys->values[i] = id_text(keys->cpu, item->stamp.cpu);
		else if (key->column == PTK_COL_TID)
			keys->values[i] = id_text(keys->tid, item->stamp.tid);
		else
			keys->values[i] = value_of(key, item);
	}
	return keys->values;
}

int ptk_keys_check(const struct ptk_keys *keys, struct ptk_scan *scan)
{
	for (size_t i = 0; i < keys->list.count; i++) {
		char *wanted;

		if (keys->list.at[i].seen && scan->series.count)
			continue;
		wanted = ptk_format("tag %s=", keys->list.at[i].name);
		ptk_scan_lacks(
			scan, wanted,
			"--by takes symbol, module, place, target, "
			"target-symbol, target-module, caller, what, pid, "
			"tid, cpu or a tag's name");
		free(wanted);
		return -1;
	}
	return 0;
}
