/* period-decode.h - decode one period, with its times. Private to pt/. */
#ifndef PTK_X86_PT_PERIOD_DECODE_H
#define PTK_X86_PT_PERIOD_DECODE_H

#include "x86/pt/walk.h"

/* Appends the period's events or, if the engine counts, only its gaps. */
void ptk_period_decode(struct ptk_engine *e, const struct ptk_stamp *stream,
		       const struct ptk_period *period, struct ptk_flow *flow);

/* The parts of that which a walk that only counts needs too. */

/* Starts a walk over the packet queue as it has been scanned. */
void ptk_walk_begin(struct ptk_walk *w);
/* Ends a walk. A period cannot know whether tracing was on just before its
 * PSB. So when tracing is off at a period's end and on at the next PSB, the
 * earlier period writes the "enter". */
void ptk_walk_hand_over(struct ptk_walk *w);
/* Drops a flow's events, threads and gaps, and keeps its buffers. */
void ptk_flow_empty(struct ptk_flow *flow);

#endif
