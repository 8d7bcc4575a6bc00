/* line.h - one line of the line format, in parts. */
#ifndef PTK_TEXT_LINE_H
#define PTK_TEXT_LINE_H

#include "text/put.h"
#include "text/scan.h"

enum ptk_column {
	PTK_COL_KIND,
	PTK_COL_TIME,
	PTK_COL_CPU,
	PTK_COL_PID,
	PTK_COL_TID,
	PTK_COL_WHAT,
	PTK_COL_IP,
	PTK_COL_PLACE,
	PTK_COL_TARGET,
	PTK_COL_TARGET_PLACE,
	PTK_COLUMNS,
};

#define PTK_TAG_HASHES 32

/* All text is borrowed until the next call, and is still escaped. It has been
 * checked: it holds no control character, each address is "-" or hex, and
 * each place, those in chain=, lbr= and via= too, is "-" or a place. The hex
 * of addresses and places has been put in lower case. */
struct ptk_line {
	struct ptk_str text; /* without the line's end */
	uint64_t number;
	/* A "#" line. col[0] is its key, with the "#"; its fields follow, and
	 * those that it lacks are empty. */
	bool note;
	struct ptk_str col[PTK_COLUMNS];
	struct ptk_str tags; /* after column 10's TAB; at is NULL if none */
	struct ptk_stamp stamp;
	/* Private. By the hash of a key: 1 plus an offset in tags, before which
	 * no tag has such a key; or 0 if none has. */
	uint16_t tag_starts[PTK_TAG_HASHES];
};

/* Splits and checks a line that is not blank and that PTK_SCAN_SLACK readable
 * bytes follow. Returns 0, or -1 with only the cause in err. */
int ptk_line_parse(struct ptk_line *line, char *text, size_t len,
		   const struct ptk_scanner *scanner, struct ptk_error *err);

/* Parses columns 1 to 5 at the start of text, a line that a newline and
 * PTK_SCAN_SLACK readable bytes follow. Returns their length with the fifth
 * TAB, or 0 if they are not valid. */
size_t ptk_line_parse_head(const char *text, struct ptk_str *kind,
			   struct ptk_stamp *stamp);

/* Of a key that is not empty. */
static inline size_t ptk_tag_hash(const char *key, size_t len)
{
	return ((uint8_t)key[0] + 2U * (uint8_t)key[len - 1] + 29 * len) %
	       PTK_TAG_HASHES;
}

/* Finds a tag of a record. It is inline, since most keys are constants. */
PTK_INLINE bool ptk_line_tag(const struct ptk_line *line, const char *key,
			     struct ptk_str *value)
{
	size_t len = strlen(key);
	size_t start = len ? line->tag_starts[ptk_tag_hash(key, len)] : 0;
	struct ptk_str rest, tag;

	if (!start--)
		return false;
	rest = (struct ptk_str){ line->tags.at + start,
				 line->tags.len - start };
	while (ptk_scan_field(&rest, '\t', &tag)) {
		if (tag.len > len && tag.at[len] == '=' &&
		    memcmp(tag.at, key, len) == 0) {
			*value = (struct ptk_str){ tag.at + len + 1,
						   tag.len - len - 1 };
			return true;
		}
	}
	return false;
}

/* Whether a tag, given as KEY=VALUE, holds places; if so, sets *places. */
static inline bool ptk_tag_places(struct ptk_str tag, struct ptk_str *places)
{
	size_t key = 0;

	if (ptk_str_starts(tag, "chain="))
		key = 6;
	else if (ptk_str_starts(tag, "lbr=") || ptk_str_starts(tag, "via="))
		key = 4;
	*places = (struct ptk_str){ tag.at + key, tag.len - key };
	return key > 0;
}

/* Appends the line as it is, and a newline. */
static inline void ptk_put_line(struct ptk_buf *buf,
				const struct ptk_line *line)
{
	ptk_buf_str(buf, line->text);
	ptk_buf_char(buf, '\n');
}

/* MODULE+0xOFFSET or MODULE!SYMBOL+0xOFFSET, in parts. */
struct ptk_place_text {
	struct ptk_str module;
	struct ptk_str symbol; /* empty if none, but never NULL */
	struct ptk_str function; /* all before "+0x" */
	uint64_t offset;
};

/* False for "-" and for anything else that is not a place. */
bool ptk_place_parse(struct ptk_str text, struct ptk_place_text *place);

#endif
