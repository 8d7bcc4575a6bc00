/* engine-options.h - what an engine decodes with, and what it reports. */
#ifndef PTK_X86_PT_ENGINE_OPTIONS_H
#define PTK_X86_PT_ENGINE_OPTIONS_H

#include "x86/pt/flow.h"

struct ptk_engine_options {
	const struct ptk_setup *setup;
	const struct ptk_machine *machine;
	bool reference;
	/* Unless NULL, the flow gets only gaps. Steps inside the span whose
	 * thread this accepts are counted instead: when a graph retires, the
	 * hits of its steps are complete. */
	bool (*counts)(void *user, int32_t pid, int32_t tid);
	const struct ptk_span *span;

	/* Unless NULL, sees each graph before the engine drops it. */
	void (*retire)(void *user, struct ptk_graph *graph);
	void *user;
};

#endif
