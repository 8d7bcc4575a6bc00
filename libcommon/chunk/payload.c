/* payload.c - the payloads of INFO, MODULE, COUNTERS, MARK and LOSS chunks. */
#include "chunk/payload.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void put_text(struct ptk_buf *payload, const char *text)
{
	ptk_buf_text(payload, text ? text : "");
	ptk_buf_char(payload, '\0');
}

void ptk_info_put(struct ptk_buf *payload, const char *key, const char *fmt,
		  ...)
{
	va_list args;
	size_t len;

	put_text(payload, key);
	va_start(args, fmt);
	len = (size_t)vsnprintf(NULL, 0, fmt, args) + 1;
	va_end(args);
	va_start(args, fmt);
	vsnprintf(ptk_buf_reserve(payload, len), len, fmt, args);
	va_end(args);
	payload->len += len;
}

bool ptk_info_add(struct ptk_info *info, const struct ptk_chunk *chunk)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);

	while (c.left) {
		const char *key = ptk_cursor_text(&c);
		const char *value = ptk_cursor_text(&c);
		size_t size = (size_t)((const char *)c.at - key);
		char *copy;

		if (c.overrun)
			return false;
		if (ptk_table_get(&info->pairs, key, size))
			continue;
		if (info->facts.count >= PTK_FACTS_MAX ||
		    info->pairs.arena.total + size > PTK_CHUNK_MAX)
			return false;
		copy = (char *)ptk_table_key(
			ptk_table_put(&info->pairs, key, size, 1, NULL), NULL);
		*PTK_PUSH(info->facts) =
			(struct ptk_fact){ copy, copy + (value - key) };
	}
	return true;
}

const char *ptk_info_text(const struct ptk_info *info, const char *key)
{
	for (size_t i = info->facts.count; i--;)
		if (strcmp(info->facts.at[i].key, key) == 0)
			return info->facts.at[i].value;
	return NULL;
}

bool ptk_info_number(const struct ptk_info *info, const char *key,
		     uint64_t *value)
{
	const char *text = ptk_info_text(info, key);

	return text && ptk_parse_number(ptk_str_of(text), value);
}

void ptk_info_clear(struct ptk_info *info)
{
	free(info->facts.at);
	ptk_table_clear(&info->pairs);
	*info = (struct ptk_info){ 0 };
}

void ptk_module_desc_put(struct ptk_buf *payload,
			 const struct ptk_module_desc *desc)
{
	const struct ptk_build_id *id = &desc->build_id;

	ptk_buf_le(payload, desc->kind, 2);
	ptk_buf_le(payload, id->size, 2);
	ptk_buf_add(payload, id->bytes, id->size);
	ptk_buf_zeros(payload, (size_t)PTK_BUILD_ID_MAX - id->size);
	ptk_buf_le(payload, desc->hash, 8);
	ptk_buf_le(payload, desc->size, 8);
	ptk_buf_le(payload, desc->inode, 8);
	ptk_buf_le(payload, desc->stored, 8);
	put_text(payload, desc->path);
}

bool ptk_module_desc_get(const struct ptk_chunk *chunk,
			 struct ptk_module_desc *desc)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);
	uint64_t kind = ptk_cursor_le(&c, 2), id_size = ptk_cursor_le(&c, 2);
	const uint8_t *id = ptk_cursor_take(&c, PTK_BUILD_ID_MAX);

	*desc = (struct ptk_module_desc){ .kind = (enum ptk_module_kind)kind };
	desc->hash = ptk_cursor_le(&c, 8);
	desc->size = ptk_cursor_le(&c, 8);
	desc->inode = ptk_cursor_le(&c, 8);
	desc->stored = ptk_cursor_le(&c, 8);
	desc->path = ptk_cursor_text(&c);
	if (!id || c.overrun || id_size > PTK_BUILD_ID_MAX ||
	    strlen(desc->path) > PTK_MODULE_PATH_MAX)
		return false;
	desc->build_id.size = (uint8_t)id_size;
	memcpy(desc->build_id.bytes, id, id_size);
	return true;
}

void ptk_reading_put(struct ptk_buf *payload, const struct ptk_reading *r)
{
	ptk_buf_le(payload, r->time, 8);
	ptk_buf_le(payload, r->value, 8);
	ptk_buf_le(payload, r->enabled, 8);
	ptk_buf_le(payload, r->running, 8);
	ptk_buf_le(payload, (uint32_t)r->cpu, 4);
	ptk_buf_le(payload, (uint32_t)r->pid, 4);
	ptk_buf_le(payload, (uint32_t)r->tid, 4);
	put_text(payload, r->event);
	put_text(payload, r->why);
}

bool ptk_reading_get(struct ptk_cursor *payload, struct ptk_reading *r)
{
	r->time = ptk_cursor_le(payload, 8);
	r->value = ptk_cursor_le(payload, 8);
	r->enabled = ptk_cursor_le(payload, 8);
	r->running = ptk_cursor_le(payload, 8);
	r->cpu = (int32_t)ptk_cursor_le(payload, 4);
	r->pid = (int32_t)ptk_cursor_le(payload, 4);
	r->tid = (int32_t)ptk_cursor_le(payload, 4);
	r->event = ptk_cursor_text(payload);
	r->why = ptk_cursor_text(payload);
	return !payload->overrun;
}

void ptk_notice_put(struct ptk_buf *payload, const struct ptk_notice *n)
{
	put_text(payload, n->what);
	put_text(payload, n->text);
}

bool ptk_notice_get(const struct ptk_chunk *chunk, struct ptk_notice *n)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);

	n->what = ptk_cursor_text(&c);
	n->text = ptk_cursor_text(&c);
	return !c.overrun && *n->what;
}
