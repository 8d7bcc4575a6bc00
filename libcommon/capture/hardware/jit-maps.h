/* jit-maps.h - embed the /tmp/perf-PID.map files in which recorded processes
 * name their generated code. Both back ends use it. */
#ifndef PTK_CAPTURE_HARDWARE_JIT_MAPS_H
#define PTK_CAPTURE_HARDWARE_JIT_MAPS_H

#include "module/embed.h"

struct ptk_jit_map {
	int pid, fd;
	int64_t started; /* as ptk_process_start_time gives it */
	uint64_t taken;
};

/* All zero is empty. */
struct ptk_jit_maps {
	PTK_VEC(struct ptk_jit_map) list;
};

/* The process has generated code. Its map need not be there yet. */
void ptk_jit_maps_watch(struct ptk_jit_maps *maps, int pid);
/* Embeds the lines that are new, and lets go of the processes that have ended.
 * Returns 0, or -1 if writing failed. */
int ptk_jit_maps_embed(struct ptk_jit_maps *maps, struct ptk_embedder *embedder,
		       struct ptk_error *err);
void ptk_jit_maps_clear(struct ptk_jit_maps *maps);

#endif
