/* bpf.h - the eBPF programs that are loaded already. */
#ifndef PTK_CAPTURE_HARDWARE_BPF_H
#define PTK_CAPTURE_HARDWARE_BPF_H

#include "capture/hardware/process.h"
#include "perf/kallsyms.h"

/* Calls fn with the record that the kernel wrote for each of their functions
 * when it was loaded. Without CAP_SYS_ADMIN there are none. Returns 0, or -1 if
 * fn did. */
int ptk_bpf_describe(const struct ptk_kallsyms *symbols, uint64_t time,
		     ptk_record_fn *fn, void *arg);

#endif
