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
#include "report/callbacks/frame.h"

struct ptk_callback_step {
	struct ptk_transfer transfer; /* as ptk_transfer_read() gives it */
	struct ptk_stamp stamp;
	struct ptk_site *from, *to; /* NULL: unknown */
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
