/* classify.h - follow each thread in and out of the scope, and tell why it came
 * back in.
 *
 * Only what a filtered trace shows is used: the branches that start inside,
 * and the addresses at which control comes in. So an unfiltered trace gives
 * the same answers.
 */
#ifndef PTK_REPORT_CALLBACKS_CLASSIFY_H
#define PTK_REPORT_CALLBACKS_CLASSIFY_H

#include "calls/tracker.h"
#include "report/callbacks/dispatch.h"
#include "report/callbacks/ranking.h"

struct ptk_callback_step {
	struct ptk_transfer transfer; /* as ptk_transfer_read() gives it */
	struct ptk_stamp stamp;
	struct ptk_site *from, *to; /* NULL: unknown */
};

enum ptk_entry_kind {
	PTK_ENTRY_CALLBACK,
	PTK_ENTRY_RETURN,
	PTK_ENTRY_RESUME,
	PTK_ENTRY_NONLOCAL,
	PTK_ENTRY_UNKNOWN,
};

struct ptk_entry {
	enum ptk_entry_kind kind;
	const char *basis;
	const char
		*inlined; /* the callback, if it is not the target; or NULL */
	const char *via; /* a place, or NULL */
	uint32_t depth;
	const char *uncertain; /* why via and depth may be wrong, or NULL */
	struct ptk_callback_count *tally; /* of a callback, if it is ranked */
};

struct ptk_classifier;

/* Callbacks and the time in them are counted into ranking. */
struct ptk_classifier *ptk_classifier_new(struct ptk_sites *sites,
					  struct ptk_dispatchers *dispatchers,
					  struct ptk_callback_ranking *ranking);
void ptk_classifier_free(struct ptk_classifier *c);

/* Returns true, with *entry filled, if the branch enters the scope, or
 * takes a dispatcher to a callback. */
bool ptk_classify(struct ptk_classifier *c,
		  const struct ptk_callback_step *step,
		  struct ptk_entry *entry);

/* To be told of gaps, and of threads that start or end. */
struct ptk_tracker *ptk_classifier_tracker(struct ptk_classifier *c);

#endif
