/* kernel.h - find the names of a kernel and its modules on this machine. */
#ifndef PTK_MODULE_KERNEL_H
#define PTK_MODULE_KERNEL_H

#include "module/find.h"

struct ptk_kernel_names;

/* search is borrowed. */
struct ptk_kernel_names *ptk_kernel_names_new(const struct ptk_search *search);
void ptk_kernel_names_free(struct ptk_kernel_names *names);

/* Appends the list of "[kernel]" or "[kernel:NAME]", if it has want's
 * build-id: from the running kernel, perf's cache, a vmlinux or a .ko file. */
void ptk_kernel_names_find(struct ptk_kernel_names *names,
			   const struct ptk_module_desc *want, const char *name,
			   struct ptk_buf *list);

/* Appends the running kernel's list, unproven, with a warning. */
void ptk_kernel_names_guess(struct ptk_kernel_names *names,
			    const struct ptk_module_desc *want,
			    struct ptk_buf *list);

#endif
