/* packet-scan.h - fill a packet queue from a period's bytes. */
#ifndef PTK_X86_PT_PACKET_SCAN_H
#define PTK_X86_PT_PACKET_SCAN_H

#include "x86/pt/packet-queue.h"

/* Unless timed, everything gets the time of the PSB, and the queue ends as
 * INVALID where it turns peculiar. */
void ptk_packet_scan_period(struct ptk_packet_queue *queue,
			    const struct ptk_setup *setup,
			    const struct ptk_period *period, bool timed);

#endif
