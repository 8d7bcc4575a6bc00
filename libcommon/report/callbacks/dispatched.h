/* dispatched.h - follow a dispatcher's calls to the callback that it runs. */
#ifndef PTK_REPORT_CALLBACKS_DISPATCHED_H
#define PTK_REPORT_CALLBACKS_DISPATCHED_H

#include "report/callbacks/dispatch.h"
#include "report/callbacks/frame.h"

/* For one branch that starts inside the scope. */
struct ptk_dispatch_step {
	struct ptk_sites *sites;
	struct ptk_dispatchers *dispatchers;
	struct ptk_callback_ranking *ranking;
	struct ptk_stack *stack;
	struct ptk_entry *entry; /* filled if found is set */

	bool found; /* the branch shows a callback */
	enum ptk_dispatch caller; /* private */
};

/* Call these two before and after the tracker follows the branch. */
void ptk_dispatched_before(struct ptk_dispatch_step *d, struct ptk_site *from);
void ptk_dispatched_after(struct ptk_dispatch_step *d, struct ptk_site *from,
			  struct ptk_site *to, const struct ptk_transfer *t);

#endif
