/* nmi.h - find the profiler's own NMI frames in a call chain. */
#ifndef PTK_REPORT_CALLCHAIN_NMI_H
#define PTK_REPORT_CALLCHAIN_NMI_H

#include "base/buf.h"

enum ptk_nmi_role {
	PTK_NMI_NONE,
	PTK_NMI_ENTRY,
	PTK_NMI_FRED_ENTRY, /* an entry that has the next two for callers */
	PTK_NMI_FRED_DISPATCH,
	PTK_NMI_FRED_STUB,
	PTK_NMI_WALKER, /* an old kernel's stack walker */
};

/* What is known of a function. Two frames of one function share it. */
struct ptk_chain_function {
	enum ptk_nmi_role role;
	bool named, kernel, inlined;
	bool dropped, root; /* a pattern matches */
	uint64_t through; /* a bit for each pattern that matches */
};

struct ptk_chain_frame {
	struct ptk_str text;
	const struct ptk_chain_function *function;
	bool resumed; /* resume= lists it: an exact ip, not a return address */
};

/* The role of a symbol of the kernel proper. */
enum ptk_nmi_role ptk_nmi_role(struct ptk_str symbol);

/* Removes the NMI's frames from a chain, leaf first; returns the new count. */
size_t ptk_nmi_strip(struct ptk_chain_frame *frames, size_t count);

#endif
