/* pads.h - which call an exception lands under.
 *
 * Branches cannot tell which of a recursive function's calls has caught it.
 * The exception tables can, and the "#" lines say where those are.
 */
#ifndef PTK_REPORT_RENDER_PADS_H
#define PTK_REPORT_RENDER_PADS_H

#include "base/table.h"
#include "decode/stack.h"
#include "text/line.h"

/* All zero is empty. */
struct ptk_pads {
	bool filtered; /* there was an "#only" line */

	/* Private. */
	struct ptk_modules *modules;
	struct ptk_symtabs *symtabs;
	struct ptk_map tables; /* by module */
};

/* A transfer that may be to a landing pad. */
struct ptk_pad_transfer {
	struct ptk_transfer transfer;
	const struct ptk_landings *landings;
	uint64_t offset;
};

void ptk_pads_note(struct ptk_pads *pads, const struct ptk_line *note);
/* If the target is known to be a landing pad, sets the transfer's "lands". */
void ptk_pads_check(struct ptk_pads *pads, const struct ptk_place_text *target,
		    struct ptk_pad_transfer *t);
void ptk_pads_clear(struct ptk_pads *pads);

#endif
