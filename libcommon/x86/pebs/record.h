/* record.h - one PEBS or BTS record, whichever way it came. */
#ifndef PTK_X86_PEBS_RECORD_H
#define PTK_X86_PEBS_RECORD_H

#include "text/put.h"
#include "x86/pebs/setup.h"

/* Indexes of a record's words, and bits of its mask. The registers are in the
 * order of the fixed formats. */
enum ptk_pebs_word {
	PTK_PEBS_RFLAGS,
	PTK_PEBS_RIP,
	PTK_PEBS_RAX,
	PTK_PEBS_STATUS = 18,
	PTK_PEBS_ADDRESS, /* BTS: the target */
	PTK_PEBS_SOURCE, /* BTS: the flags */
	PTK_PEBS_LATENCY,
	PTK_PEBS_EVENTING_IP,
	PTK_PEBS_TSX,
	PTK_PEBS_TSC,
	PTK_PEBS_RETIRE_LATENCY,
	PTK_PEBS_WORDS,
};

#define PTK_PEBS_REGISTERS 18
#define PTK_PEBS_XMM_WORDS 32
#define PTK_PEBS_LBR_MAX 256

struct ptk_pebs_record {
	uint32_t present; /* a bit for each word */
	uint64_t words[PTK_PEBS_WORDS];
	/* What is known from outside the record; a TSC overrides its time. */
	struct ptk_stamp stamp;
	bool narrow; /* it was taken in 32-bit code */

	uint32_t xmm_present;
	uint64_t xmm[PTK_PEBS_XMM_WORDS];
	size_t lbr_count; /* an entry of zeros is unused */
	uint64_t lbr[PTK_PEBS_LBR_MAX][3];
	struct ptk_cursor counters; /* that group of format 6, borrowed */
};

static inline bool ptk_pebs_has(const struct ptk_pebs_record *rec,
				enum ptk_pebs_word word)
{
	return rec->present >> word & 1;
}

/* The size of a format's records, or 0 if it varies or is not known. */
size_t ptk_pebs_fixed_size(unsigned format);

/* Takes one record off the cursor. Returns 1, 0 at the end, or -1 with the
 * cause in err, and the cursor where it was. */
int ptk_pebs_parse(unsigned format, struct ptk_cursor *records,
		   struct ptk_pebs_record *rec, struct ptk_error *err);

/* Appends a record in the layout PTK_PEBS_STAMPED. */
void ptk_pebs_put_stamped(struct ptk_buf *out,
			  const struct ptk_pebs_record *rec);

/* Reads a PEBS chunk, from which it borrows. */
struct ptk_pebs_reader {
	struct ptk_pebs_setup setup;
	struct ptk_cursor records;
	struct ptk_stamp stamp;
};

/* Returns 0, or -1 if the chunk is malformed or of a newer format. */
int ptk_pebs_open(struct ptk_pebs_reader *r, const struct ptk_chunk *chunk,
		  struct ptk_error *err);
/* Returns 1, 0 at the end, or -1; the rest of the chunk is then lost. */
int ptk_pebs_next(struct ptk_pebs_reader *r, struct ptk_pebs_record *rec,
		  struct ptk_error *err);

/* Records inside PT. Clear the record before its first BBP, and add each BIP
 * with the type of its block; BEP ends the record. Unknown items are ignored.
 */
void ptk_pebs_clear(struct ptk_pebs_record *rec);
void ptk_pebs_add_item(struct ptk_pebs_record *rec, unsigned block, unsigned id,
		       uint64_t value);

/* Whether such an item holds a register other than the instruction pointer. */
bool ptk_pebs_item_is_register(unsigned block, unsigned id);
/* Appends a PEBS chunk's payload without those registers, or returns false if
 * it is malformed. */
bool ptk_pebs_redact(const struct ptk_chunk *chunk, struct ptk_buf *out);

/* Which counters a record is a sample of. */
struct ptk_pebs_owners {
	uint64_t counters; /* 0: unknown */
	bool collision; /* it belongs to one of them, but to which is unknown */
};

struct ptk_pebs_owners ptk_pebs_owners(const struct ptk_pebs_setup *setup,
				       const struct ptk_pebs_record *rec);

#endif
