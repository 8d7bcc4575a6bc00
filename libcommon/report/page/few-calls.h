/* few-calls.h - choose functions whose calls are few enough to time quickly. */
#ifndef PTK_REPORT_PAGE_FEW_CALLS_H
#define PTK_REPORT_PAGE_FEW_CALLS_H

#include "base/buf.h"

enum ptk_choice_of_calls {
	PTK_CHOSE_NONE,
	PTK_CHOSE_SOME, /* of the functions that are in no library */
	PTK_CHOSE_PROGRAMS, /* all of those */
	PTK_CHOSE_ALL,
};

/* Reads the symbolized lines of ptk-decode --edges. For SOME and PROGRAMS, it
 * appends an expression for --function. */
enum ptk_choice_of_calls ptk_choose_few_calls(const char *edges_path,
					      struct ptk_buf *expression);

#endif
