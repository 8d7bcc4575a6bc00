/* function.h - which function an offset is in, and what is special about it.
 *
 * The answers come from the module's own tables, so they are the same on every
 * machine.
 */
#ifndef PTK_MODULE_FUNCTION_H
#define PTK_MODULE_FUNCTION_H

#include "module/tables.h"

/* The function that holds an offset, or NULL. A cold part that has a name
 * counts as the function that it is named after. */
const struct ptk_symbol *ptk_module_function(struct ptk_module *mod,
					     int32_t pid, uint64_t offset);

enum ptk_code_role {
	PTK_CODE_UNKNOWN, /* no symbol or unwind entry covers it */
	PTK_CODE_ENTRY, /* a function's first instruction */
	PTK_CODE_BODY,
	PTK_CODE_STUB, /* in the PLT, named after the function that it reaches
			*/
	PTK_CODE_BINDER, /* the rest of the PLT, which leads to the loader */
	/* The rare paths that the compiler has moved out of a function. They
	 * are reached by jumps, and run in that function's frame. */
	PTK_CODE_COLD,
	PTK_CODE_RETPOLINE, /* a thunk that stands for an indirect branch */
};

/* It takes longer to recognise a cold part that has no name, so that is done
 * only for a place that was jumped to. */
enum ptk_code_role ptk_module_role(struct ptk_module *mod, int32_t pid,
				   uint64_t offset, bool jumped_to);

/* The length of a function's name without the suffix of a cold part, be the
 * name raw or demangled. */
size_t ptk_name_without_cold(struct ptk_str name);

#endif
