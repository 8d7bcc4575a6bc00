/* flow-encoder.h - write PT packets in all the ways that hardware may. */
#ifndef PTK_TESTS_FLOW_ENCODER_H
#define PTK_TESTS_FLOW_ENCODER_H

#include "base/buf.h"

#include <stdlib.h>

#define ENCODER_RETURNS 64
#define ENCODER_DEFERRED 3

struct encoder {
	struct ptk_buf out;
	uint64_t proofs; /* how many packets have shown where the program was */
	/* This CPU's habits. */
	bool long_tnt, defers, compresses, timing, is_32_bit;

	uint64_t bits, last_ip, tsc;
	unsigned bit_count, crystal;
	uint64_t deferred[ENCODER_DEFERRED], returns[ENCODER_RETURNS];
	unsigned deferred_count, return_count;
	bool in_transaction;
};

static inline unsigned below(unsigned limit)
{
	return (unsigned)(lrand48() % limit);
}

void encoder_start(struct encoder *e);

/* An ip of 0 means that tracing is off. */
void encode_psb(struct encoder *e, uint64_t ip);
void encode_bit(struct encoder *e, bool taken);
void encode_tip(struct encoder *e, uint64_t target, bool may_defer);
void encode_call(struct encoder *e, uint64_t return_address);
void encode_return(struct encoder *e, uint64_t target);
void encode_on(struct encoder *e, uint64_t target);
void encode_off(struct encoder *e, bool with_ip, uint64_t target);
/* A target of 0 stops tracing. */
void encode_async(struct encoder *e, uint64_t ip, uint64_t target, bool aborts);
void encode_transaction(struct encoder *e, uint64_t ip);
void encode_ptwrite(struct encoder *e, uint64_t ip);
void encode_overflow(struct encoder *e, uint64_t resume);

#endif
