/* dispatch.h - the functions inside the scope that only pass a call on.
 *
 * A library's templates and generated code, and a library that is linked in,
 * stand between the outside and the functions that the program's author wrote.
 */
#ifndef PTK_REPORT_CALLBACKS_DISPATCH_H
#define PTK_REPORT_CALLBACKS_DISPATCH_H

#include "report/callbacks/sites.h"

enum ptk_dispatch {
	PTK_DISPATCH_NONE,
	/* Whatever it calls is a callback, unless that is a dispatcher too. */
	PTK_DISPATCH_ADAPTER,
	/* An event loop or one of its helpers: only what it calls through a
	 * pointer is. */
	PTK_DISPATCH_LOOP,
};

struct ptk_dispatchers;

/* more, unless NULL, matches further adapters. All must outlive the result. */
struct ptk_dispatchers *ptk_dispatchers_new(struct ptk_sites *sites,
					    const struct ptk_search *search,
					    const regex_t *more, bool demangle);
void ptk_dispatchers_free(struct ptk_dispatchers *d);

/* What the function that starts at site is, when the outside calls it. */
enum ptk_dispatch ptk_dispatch_of(struct ptk_dispatchers *d,
				  struct ptk_site *site);
/* What it is when the branch at from reaches it, in a call that is as given. */
enum ptk_dispatch ptk_dispatch_to(struct ptk_dispatchers *d,
				  enum ptk_dispatch caller,
				  struct ptk_site *from, struct ptk_site *to);

/* For a site in an adapter: the place of the callback that was inlined there,
 * as ptk_site_name() gives places; or NULL. */
const char *ptk_inlined_callback(struct ptk_dispatchers *d,
				 struct ptk_site *site);

#endif
