/* frame-lines.c - the source line of each frame of a stack. */
#include "report/symbolize/frame-lines.h"

#include <inttypes.h>

/* Takes what has been put into line, which may be nothing. */
static void put_entry(struct ptk_buf *out, struct ptk_buf *line, size_t skip)
{
	if (line->len <= skip)
		ptk_buf_char(out, '-');
	for (size_t i = skip; i < line->len; i++)
		if (line->data[i] == ';')
			ptk_buf_text(out, "\\x3b");
		else
			ptk_buf_char(out, line->data[i]);
	ptk_buf_char(out, ';');
	line->len = 0;
}

void ptk_put_frame_lines(struct ptk_places *places,
			 struct ptk_symbol_cache *modules,
			 struct ptk_question frame, size_t inlined,
			 struct ptk_moment *moment, struct ptk_buf *out)
{
	struct ptk_buf inside = { 0 }, line = { 0 };
	struct ptk_cached_symbols *known;
	struct ptk_question question;
	struct ptk_place_text place;

	if (!ptk_place_parse(frame.place, &place) || place.symbol.len) {
		put_entry(out, &line, 0);
		return;
	}
	/* A return address may be on the line after the call. */
	place.offset -= frame.role == PTK_ROLE_RETURN && place.offset;
	ptk_buf_printf(&inside, "%.*s+0x%" PRIx64, PTK_STR_ARGS(place.module),
		       place.offset);
	ptk_buf_reserve(&inside, PTK_SCAN_SLACK);
	ptk_places_ask(places, (struct ptk_str){ inside.data, inside.len },
		       PTK_ROLE_LINE, &question);
	ptk_places_put(places, &question, moment, &line);
	put_entry(out, &line, strlen("\tline="));
	for (size_t i = 0; i < inlined; i++) {
		known = ptk_symbol_cache_get(modules, place.module,
					     moment->pid);
		ptk_dwarf_put_call_line(ptk_symbol_cache_dwarf(modules, known),
					place.offset, i, &line);
		ptk_symbol_cache_release(modules, known);
		put_entry(out, &line, 0);
	}
	ptk_buf_free(&inside);
	ptk_buf_free(&line);
}
