/* places.h - turn one place's offset into a name, or into a source line. */
#ifndef PTK_REPORT_SYMBOLIZE_PLACES_H
#define PTK_REPORT_SYMBOLIZE_PLACES_H

#include "report/symbolize/symbol-cache.h"

/* What a place is to its record. */
enum ptk_role {
	PTK_ROLE_PLAIN,
	PTK_ROLE_FRAME, /* in a chain, so --lines adds what is inlined there */
	PTK_ROLE_RETURN, /* the same, and a return address */
	PTK_ROLE_LINE, /* yields a TAB and a line= tag, or nothing */
};

struct ptk_places;

/* Both arguments must outlive it. */
struct ptk_places *ptk_places_new(struct ptk_symbol_cache *modules,
				  const struct ptk_symbolize_options *opt);
void ptk_places_free(struct ptk_places *p);
/* Drops the answers that it has kept. */
void ptk_places_forget(struct ptk_places *p);

struct ptk_question {
	struct ptk_str place;
	size_t slot;
	enum ptk_role role;
	uint8_t check;
};

/* Starts to fetch an answer into the CPU's cache. Asking several questions
 * before putting any lets the fetches overlap. The place is part of a line. */
void ptk_places_ask(struct ptk_places *p, struct ptk_str place,
		    enum ptk_role role, struct ptk_question *q);

/* Whose a record is, and when: that decides the names of generated code. */
struct ptk_moment {
	int32_t pid;
	uint64_t time;
	bool time_matters; /* set once an answer has depended on it */
};

/* Appends what a place becomes. One that has a name already,
 * or that no symbol covers, stays as it is. Returns the number of inlined
 * frames that were put before it. */
size_t ptk_places_put(struct ptk_places *p, const struct ptk_question *q,
		      struct ptk_moment *moment, struct ptk_buf *out);

#endif
