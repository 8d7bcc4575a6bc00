/* catalog.h - the event names that do not come from sysfs: the kernel's
 * generic ones, and libpfm4's. */
#ifndef PTK_CAPTURE_HARDWARE_CATALOG_H
#define PTK_CAPTURE_HARDWARE_CATALOG_H

#include "capture/hardware/kernel.h"
#include "capture/hardware/sysfs.h"

/* Sets attr's type and config if the name is a generic or a raw event's. */
bool ptk_catalog_generic(const char *name, struct perf_event_attr *attr);

/* The same for a name of this processor model. Returns 1, 0 if there is no
 * such event, or -1 (err filled) if what follows its name is wrong. */
int ptk_catalog_model(const char *name, struct perf_event_attr *attr,
		      struct ptk_error *err);

/* Appends every name that this machine knows, those in sysfs too. */
void ptk_catalog_list(ptk_words *names);

/* Appends "; did you mean A, B or C?" if any known names are near. */
void ptk_catalog_suggest(struct ptk_buf *text, const char *name,
			 const ptk_words *known);

#endif
