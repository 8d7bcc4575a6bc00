/* time-span.c - times that count from a recording's start or end. */
#include "file/time-span.h"

#include "base/file.h"

static void widen(struct ptk_span *all, uint64_t time)
{
	if (time == PTK_NO_TIME || time == PTK_END_OF_TIME)
		return;
	all->begin = PTK_MIN(all->begin, time);
	all->end = PTK_MAX(all->end, time + 1);
}

static int measure(const struct ptk_source *src, struct ptk_span *all,
		   struct ptk_error *err)
{
	const char *name = ptk_source_name(src);
	bool container = ptk_source_is_container(src);
	struct ptk_source *again;
	struct ptk_chunk chunk;
	int rc;

	if (!ptk_source_can_seek(src) ||
	    (!container && strcmp(name, ptk_file_input_name("-")) == 0))
		return ptk_error_set(err,
				     "%s: a time with + or - needs a file that "
				     "can be read twice; save the recording, "
				     "and give its name",
				     name);
	again = container ? ptk_source_reopen(src, err) :
			    ptk_source_open(name, err);
	if (!again)
		return -1;
	*all = (struct ptk_span){ PTK_END_OF_TIME, 0 };
	while ((rc = ptk_source_next(again, &chunk, err)) > 0) {
		if (chunk.type == PTK_CHUNK_WATERMARK)
			continue;
		widen(all, chunk.time_first);
		widen(all, chunk.time_last);
	}
	ptk_source_close(again);
	if (!rc && !all->end)
		return ptk_error_set(err, "%s: has no times to count from",
				     name);
	return rc;
}

static uint64_t resolve(const struct ptk_span *all, char sign, uint64_t time)
{
	if (sign == '+')
		return all->begin + PTK_MIN(time, PTK_END_OF_TIME - all->begin);
	return sign ? all->end - PTK_MIN(time, all->end - 1) : time;
}

int ptk_source_resolve(const struct ptk_source *src,
		       const struct ptk_relative_span *relative,
		       struct ptk_span *span, struct ptk_error *err)
{
	struct ptk_span all = { 0 };

	if ((relative->begin_sign || relative->end_sign) &&
	    measure(src, &all, err) < 0)
		return -1;
	span->begin = resolve(&all, relative->begin_sign, relative->span.begin);
	span->end = resolve(&all, relative->end_sign, relative->span.end);
	if (span->begin < span->end || !all.end)
		return 0;
	return ptk_error_set(err,
			     "%s: --time ends before it begins; the recording "
			     "lasts %.9f s",
			     ptk_source_name(src),
			     (double)(all.end - all.begin) / PTK_SECOND);
}
