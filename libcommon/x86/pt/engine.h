/* engine.h - turn PSB periods into the steps that the program took.
 *
 * Two engines stand behind this interface. The default walks cached paths.
 * The reference follows libipt; the default hands it any period that has an
 * error or a rare sequence, so the two agree there by construction.
 */
#ifndef PTK_X86_PT_ENGINE_H
#define PTK_X86_PT_ENGINE_H

#include "x86/pt/engine-options.h"

/* One thread at a time may use an engine. */
struct ptk_engine;

struct ptk_engine *ptk_engine_new(const struct ptk_engine_options *opt);
void ptk_engine_free(struct ptk_engine *e);

/* Appends the events of some periods. The stream's tid is -1 if it is a CPU's.
 */
void ptk_engine_decode(struct ptk_engine *e, const struct ptk_stamp *stream,
		       const struct ptk_period *periods, size_t count,
		       struct ptk_flow *flow);

/* Drops the least recently used graphs beyond 96 MiB. */
void ptk_engine_trim(struct ptk_engine *e);

#endif
