/* flow-encoder.c - write PT packets in all the ways that hardware may. */
#include "flow-encoder.h"

enum {
	PGD = 0x01,
	TIP = 0x0d,
	PGE = 0x11,
	FUP = 0x1d
};

void encoder_start(struct encoder *e)
{
	e->long_tnt = !below(4);
	e->defers = below(2);
	e->compresses = below(5);
	e->timing = below(2);
	e->is_32_bit = !below(5);
	e->tsc = 1000000;
}

static void put(struct encoder *e, uint64_t bytes, size_t size)
{
	ptk_buf_le(&e->out, bytes, size);
}

static void put_timing(struct encoder *e)
{
	if (!below(20))
		put(e, 0, 1);
	if (!e->timing)
		return;
	if (!below(4)) {
		put(e, ++e->crystal << 8 | 0x59, 2);
		e->tsc += 800;
	}
	if (below(3))
		put(e, below(32) << 3 | 3, 1);
	else
		put(e, below(128) << 9 | below(32) << 3 | 7, 2);
}

/* Every ip is below 4 GiB, so any form will do but the shortest. */
static void put_ip(struct encoder *e, unsigned type, uint64_t ip)
{
	static const uint8_t forms[][2] = {
		{ 1, 2 }, { 2, 4 }, { 3, 6 }, { 4, 6 }, { 6, 8 }
	};
	const uint8_t *form =
		forms[ip >> 16 == e->last_ip >> 16 && below(4) ? 0 :
								 1 + below(4)];

	put(e, (unsigned)form[0] << 5 | type, 1);
	put(e, ip, form[1]);
	e->last_ip = ip;
	e->proofs++;
}

static void flush(struct encoder *e)
{
	uint64_t word = 1ULL << e->bit_count | e->bits;

	if (e->bit_count)
		put_timing(e);
	if (e->bit_count > 6)
		put(e, word << 16 | 0xa302, 8);
	else if (e->bit_count)
		put(e, word << 1, 1);
	for (unsigned i = 0; i < e->deferred_count; i++)
		put_ip(e, TIP, e->deferred[i]);
	e->bits = e->bit_count = e->deferred_count = 0;
}

static void put_mode(struct encoder *e)
{
	put(e, e->is_32_bit ? 0x0299 : 0x0199, 2);
}

void encode_psb(struct encoder *e, uint64_t ip)
{
	flush(e);
	for (int i = 0; i < 8; i++)
		put(e, 0x8202, 2);
	e->last_ip = e->return_count = 0;
	e->tsc += 5000;
	put(e, e->tsc << 8 | 0x19, 8);
	put(e, (uint64_t)(e->crystal << 3 & 0xffff) << 16 | 0x7302, 7);
	put(e, (20 + below(20)) << 16 | 0x0302, 4);
	put(e, 0x2099 | (unsigned)e->in_transaction << 8, 2);
	if (ip) {
		put_mode(e);
		put_ip(e, FUP, ip);
	}
	put(e, 0x2302, 2);
}

void encode_bit(struct encoder *e, bool taken)
{
	e->bits = e->bits << 1 | taken;
	e->proofs++;
	if (++e->bit_count == (e->long_tnt ? 47 : 6) || !below(30))
		flush(e);
}

void encode_tip(struct encoder *e, uint64_t target, bool may_defer)
{
	if (may_defer && e->defers && e->bit_count &&
	    e->deferred_count < ENCODER_DEFERRED) {
		e->deferred[e->deferred_count++] = target;
		e->proofs++;
		return;
	}
	flush(e);
	put_timing(e);
	put_ip(e, TIP, target);
}

void encode_call(struct encoder *e, uint64_t return_address)
{
	if (e->return_count == ENCODER_RETURNS)
		memmove(e->returns, e->returns + 1,
			--e->return_count * sizeof(*e->returns));
	e->returns[e->return_count++] = return_address;
}

/* After a return that is not compressed, the SDM and libipt keep different
 * stacks, so nothing older is compressed. */
void encode_return(struct encoder *e, uint64_t target)
{
	if (e->compresses && e->return_count &&
	    e->returns[--e->return_count] == target) {
		encode_bit(e, true);
	} else {
		e->return_count = 0;
		encode_tip(e, target, false);
	}
}

void encode_on(struct encoder *e, uint64_t target)
{
	put_timing(e);
	if (e->is_32_bit || below(2))
		put_mode(e);
	put_ip(e, PGE, target);
}

void encode_off(struct encoder *e, bool with_ip, uint64_t target)
{
	flush(e);
	put_timing(e);
	if (with_ip)
		put_ip(e, PGD, target);
	else
		put(e, PGD, 1);
	e->return_count = 0;
	e->proofs++;
}

void encode_async(struct encoder *e, uint64_t ip, uint64_t target, bool aborts)
{
	flush(e);
	if (aborts) {
		put(e, 0x2299, 2);
		e->in_transaction = false;
	}
	put_ip(e, FUP, ip);
	if (target)
		encode_tip(e, target, false);
	else
		encode_off(e, false, 0);
}

void encode_transaction(struct encoder *e, uint64_t ip)
{
	flush(e);
	e->in_transaction = !e->in_transaction;
	put(e, 0x2099 | (unsigned)e->in_transaction << 8, 2);
	put_ip(e, FUP, ip);
}

void encode_ptwrite(struct encoder *e, uint64_t ip)
{
	bool with_ip = below(2);

	flush(e);
	put(e, 0x12345678ULL << 16 | (with_ip ? 0x9202 : 0x1202), 6);
	if (with_ip)
		put_ip(e, FUP, ip);
	e->proofs++;
}

void encode_overflow(struct encoder *e, uint64_t resume)
{
	flush(e);
	put(e, 0xf302, 2);
	e->last_ip = e->return_count = 0;
	put_timing(e);
	put_ip(e, below(2) ? FUP : PGE, resume);
}
