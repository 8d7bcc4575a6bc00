/* packets.h - list PT packets, in the order of the file. */
#ifndef PTK_DECODE_PACKETS_H
#define PTK_DECODE_PACKETS_H

#include "decode/session.h"

struct ptk_packet_lister;

struct ptk_packet_lister *ptk_packet_lister_new(struct ptk_session *s);
void ptk_packet_lister_free(struct ptk_packet_lister *l);

/* Takes a loaded PT chunk. */
void ptk_packet_lister_add(struct ptk_packet_lister *l,
			   const struct ptk_chunk *chunk);

#endif
