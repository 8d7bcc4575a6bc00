/* bpf.h - the eBPF programs that are loaded already. */
#ifndef PTK_CAPTURE_HARDWARE_BPF_H
#define PTK_CAPTURE_HARDWARE_BPF_H

#include "file/container/writer.h"
#include "perf/kallsyms.h"

/* Writes the KSYMBOL record that the kernel wrote for each of their functions
 * when it was loaded. Without CAP_SYS_ADMIN there are none. Returns 0 or -1. */
int ptk_bpf_describe(struct ptk_writer *writer,
		     const struct ptk_kallsyms *symbols, uint64_t time,
		     struct ptk_error *err);

#endif
