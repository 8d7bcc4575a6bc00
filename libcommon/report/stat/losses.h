/* losses.h - what a scan found lost or unnamed. */
#ifndef PTK_REPORT_STAT_LOSSES_H
#define PTK_REPORT_STAT_LOSSES_H

#include "report/stat/scan.h"

/* Ends a page with it. Prints nothing if there is nothing to say. */
void ptk_losses_print(struct ptk_scan *scan, struct ptk_page *page);
/* The same sentences, as warnings. */
void ptk_losses_warn(struct ptk_scan *scan);

#endif
