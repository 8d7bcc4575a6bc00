/* record.c - the layouts of PEBS and BTS records. */
#include "x86/pebs/record.h"

#include <inttypes.h>
#include <stddef.h>

#define BASIC_SIZE 32
#define COUNTERS_HEADER 16
#define STAMP_SIZE 24
#define FORMAT_3_WORDS 25
#define LBRS_IN_BLOCK 11
#define FLAGS_OFFSET 5 /* in a chunk */

/* A sequence of 64-bit words in a raw record: the index of each in ours. */
struct layout {
	size_t count;
	uint8_t words[FORMAT_3_WORDS];
};

/* Each fixed record format is a prefix of this list. */
static const struct layout fixed = {
	FORMAT_3_WORDS,
	{ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,
	  13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24 },
};
static const size_t fixed_words[] = { 18, 22, 24, FORMAT_3_WORDS };

static const struct layout bts = {
	3, { PTK_PEBS_RIP, PTK_PEBS_ADDRESS, PTK_PEBS_SOURCE }
};
static const struct layout ip_only = { 1, { PTK_PEBS_RIP } };

/* The adaptive groups, which are also the blocks inside PT. */
static const struct layout basic = {
	3, { PTK_PEBS_EVENTING_IP, PTK_PEBS_STATUS, PTK_PEBS_TSC }
};
static const struct layout memory = {
	4, { PTK_PEBS_ADDRESS, PTK_PEBS_SOURCE, PTK_PEBS_LATENCY, PTK_PEBS_TSX }
};
/* RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI: the order of their encodings. */
static const struct layout registers = {
	PTK_PEBS_REGISTERS,
	{ 0, 1, 2, 4, 5, 3, 9, 8, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17 },
};

enum group {
	GROUP_MEMORY = 1 << 0,
	GROUP_REGISTERS = 1 << 1,
	GROUP_XMM = 1 << 2,
	GROUP_LBR = 1 << 3,
	GROUP_COUNTERS = 1 << 4 | 1 << 5,
	GROUP_BITS = 0xffffff,
};

enum block {
	BLOCK_REGISTERS = 1,
	BLOCK_BASIC = 4,
	BLOCK_MEMORY = 5,
	BLOCK_FIRST_LBR = 8,
	BLOCK_LAST_LBR = 10,
	BLOCK_XMM = 16,
};

static void set_word(struct ptk_pebs_record *rec, unsigned word, uint64_t value)
{
	rec->words[word] = value;
	rec->present |= 1U << word;
}

static void take_words(struct ptk_cursor *c, const struct layout *layout,
		       size_t count, struct ptk_pebs_record *rec)
{
	for (size_t i = 0; i < count; i++)
		set_word(rec, layout->words[i], ptk_cursor_le(c, 8));
}

void ptk_pebs_clear(struct ptk_pebs_record *rec)
{
	memset(rec, 0, offsetof(struct ptk_pebs_record, xmm));
	rec->stamp = PTK_NO_STAMP;
	rec->lbr_count = 0;
	rec->counters = (struct ptk_cursor){ 0 };
}

size_t ptk_pebs_fixed_size(unsigned format)
{
	switch (format) {
	case PTK_PEBS_BTS:
		return bts.count * 8;
	case PTK_PEBS_IPS:
		return 8;
	case PTK_PEBS_STAMPED:
		return FORMAT_3_WORDS * 8 + STAMP_SIZE;
	default:
		return format < PTK_COUNT(fixed_words) ?
			       fixed_words[format] * 8 :
			       0;
	}
}

static void take_array(struct ptk_cursor *c, void *to, size_t size)
{
	const uint8_t *from = ptk_cursor_take(c, size);

	if (from)
		memcpy(to, from, size);
}

static void take_counters(struct ptk_cursor *c, struct ptk_pebs_record *rec)
{
	struct ptk_cursor header = *c;
	uint64_t masks = ptk_cursor_le(&header, 8);
	size_t values = (size_t)__builtin_popcountll(masks) +
			(ptk_cursor_le(&header, 4) == 3 ? 2 : 0);

	rec->counters.left = COUNTERS_HEADER + values * 8;
	rec->counters.at = ptk_cursor_take(c, rec->counters.left);
}

static void take_groups(struct ptk_cursor *c, uint64_t first,
			struct ptk_pebs_record *rec)
{
	take_words(c, &basic, basic.count, rec);
	if (first >> 32 & 0xffff)
		set_word(rec, PTK_PEBS_RETIRE_LATENCY, first >> 32 & 0xffff);
	if (first & GROUP_MEMORY)
		take_words(c, &memory, memory.count, rec);
	if (first & GROUP_REGISTERS)
		take_words(c, &registers, registers.count, rec);
	if (first & GROUP_XMM) {
		rec->xmm_present = UINT32_MAX;
		take_array(c, rec->xmm, sizeof(rec->xmm));
	}
	if (first & GROUP_LBR) {
		rec->lbr_count = (first >> 24 & 0xff) + 1;
		take_array(c, rec->lbr, rec->lbr_count * sizeof(*rec->lbr));
	}
	if (first & GROUP_COUNTERS)
		take_counters(c, rec);
}

static int parse_adaptive(unsigned format, struct ptk_cursor *c,
			  struct ptk_pebs_record *rec, struct ptk_error *err)
{
	uint64_t known = format == PTK_PEBS_LAST_FORMAT ? 0x3f : 0xf;
	uint64_t first, size;
	struct ptk_cursor body;

	if (c->left < BASIC_SIZE)
		return ptk_error_set(err,
				     "%zu bytes are left, and a record needs "
				     "%d or more",
				     c->left, BASIC_SIZE);
	first = ptk_le(c->at, 8);
	size = first >> 48;
	if (first & GROUP_BITS & ~known)
		return ptk_error_set(err,
				     "a record names groups (0x%" PRIx64
				     ") that format %u does not have",
				     first & GROUP_BITS, format);
	if (size > c->left)
		return ptk_error_set(err,
				     "a record of %" PRIu64
				     " bytes is cut short after %zu",
				     size, c->left);
	body = (struct ptk_cursor){ .at = c->at, .left = size };
	take_groups(&body, ptk_cursor_le(&body, 8), rec);
	if (body.overrun || body.left)
		return ptk_error_set(err,
				     "a record's size, %" PRIu64
				     ", is not that of its groups (0x%" PRIx64
				     ")",
				     size, first & GROUP_BITS);
	ptk_cursor_take(c, size);
	return 1;
}

static void take_stamped(struct ptk_cursor *c, struct ptk_pebs_record *rec)
{
	take_words(c, &fixed, fixed.count, rec);
	rec->stamp.time = ptk_cursor_le(c, 8);
	rec->stamp.cpu = (int32_t)ptk_cursor_le(c, 4);
	rec->stamp.pid = (int32_t)ptk_cursor_le(c, 4);
	rec->stamp.tid = (int32_t)ptk_cursor_le(c, 4);
	rec->present &= (uint32_t)ptk_cursor_le(c, 4);
}

void ptk_pebs_put_stamped(struct ptk_buf *out,
			  const struct ptk_pebs_record *rec)
{
	ptk_buf_add(out, rec->words, FORMAT_3_WORDS * 8);
	ptk_buf_le(out, rec->stamp.time, 8);
	ptk_buf_le(out, (uint32_t)rec->stamp.cpu, 4);
	ptk_buf_le(out, (uint32_t)rec->stamp.pid, 4);
	ptk_buf_le(out, (uint32_t)rec->stamp.tid, 4);
	ptk_buf_le(out, rec->present, 4);
}

static bool is_adaptive(unsigned format)
{
	return format >= PTK_PEBS_FIRST_ADAPTIVE &&
	       format <= PTK_PEBS_LAST_FORMAT;
}

int ptk_pebs_parse(unsigned format, struct ptk_cursor *c,
		   struct ptk_pebs_record *rec, struct ptk_error *err)
{
	size_t size = ptk_pebs_fixed_size(format);

	if (!c->left)
		return 0;
	ptk_pebs_clear(rec);
	if (is_adaptive(format))
		return parse_adaptive(format, c, rec, err);
	if (!size)
		return ptk_error_set(err,
				     "record format %u is unknown; a newer "
				     "ptkit may read it",
				     format);
	if (c->left < size)
		return ptk_error_set(err,
				     "a record of %zu bytes is cut short after "
				     "%zu",
				     size, c->left);
	if (format == PTK_PEBS_STAMPED)
		take_stamped(c, rec);
	else if (format == PTK_PEBS_BTS)
		take_words(c, &bts, bts.count, rec);
	else
		take_words(c, format == PTK_PEBS_IPS ? &ip_only : &fixed,
			   size / 8, rec);
	return 1;
}

int ptk_pebs_open(struct ptk_pebs_reader *r, const struct ptk_chunk *chunk,
		  struct ptk_error *err)
{
	r->records =
		(struct ptk_cursor){ .at = chunk->data, .left = chunk->size };
	r->stamp = (struct ptk_stamp){ PTK_NO_TIME, chunk->cpu, chunk->pid,
				       chunk->tid };
	if (ptk_pebs_setup_get(&r->records, &r->setup))
		return 0;
	r->records.left = 0;
	return ptk_error_set(err, "a PEBS chunk's description is malformed");
}

int ptk_pebs_next(struct ptk_pebs_reader *r, struct ptk_pebs_record *rec,
		  struct ptk_error *err)
{
	int rc = ptk_pebs_parse(r->setup.format, &r->records, rec, err);

	if (rc < 0)
		r->records.left = 0;
	if (rc > 0 && r->setup.format != PTK_PEBS_STAMPED)
		rec->stamp = r->stamp;
	return rc;
}

static void add_lbr_item(struct ptk_pebs_record *rec, unsigned block,
			 unsigned id, uint64_t value)
{
	size_t entry = (block - BLOCK_FIRST_LBR) * LBRS_IN_BLOCK + id / 3;

	for (; rec->lbr_count <= entry; rec->lbr_count++)
		memset(rec->lbr[rec->lbr_count], 0, sizeof(*rec->lbr));
	rec->lbr[entry][id % 3] = value;
}

void ptk_pebs_add_item(struct ptk_pebs_record *rec, unsigned block, unsigned id,
		       uint64_t value)
{
	static const struct layout *const layouts[] = {
		[BLOCK_REGISTERS] = &registers,
		[BLOCK_BASIC] = &basic,
		[BLOCK_MEMORY] = &memory,
	};

	if (id >= PTK_PEBS_XMM_WORDS)
		return;
	if (block == BLOCK_XMM) {
		rec->xmm[id] = value;
		rec->xmm_present |= 1U << id;
	} else if (block >= BLOCK_FIRST_LBR && block <= BLOCK_LAST_LBR) {
		add_lbr_item(rec, block, id, value);
	} else if (block < PTK_COUNT(layouts) && layouts[block] &&
		   id < layouts[block]->count) {
		set_word(rec, layouts[block]->words[id], value);
	}
}

bool ptk_pebs_item_is_register(unsigned block, unsigned id)
{
	return block == BLOCK_XMM ||
	       (block == BLOCK_REGISTERS && id != PTK_PEBS_RIP);
}

/* Every layout has RFLAGS, RIP and the other registers together, and XMM0 to
 * XMM15 right after where those are or would be. */
static void zero_registers(unsigned format, uint8_t *record)
{
	uint64_t groups = GROUP_REGISTERS;

	if (format == PTK_PEBS_BTS || format == PTK_PEBS_IPS)
		return;
	if (is_adaptive(format)) {
		groups = ptk_le(record, 8);
		record += BASIC_SIZE +
			  (groups & GROUP_MEMORY ? memory.count * 8 : 0);
	}
	for (size_t i = 0; groups & GROUP_REGISTERS && i < registers.count;
	     i++, record += 8)
		if (i != PTK_PEBS_RIP)
			memset(record, 0, 8);
	if (groups & GROUP_XMM)
		memset(record, 0, PTK_PEBS_XMM_WORDS * 8);
}

bool ptk_pebs_redact(const struct ptk_chunk *chunk, struct ptk_buf *out)
{
	struct ptk_pebs_reader r;
	struct ptk_pebs_record rec;
	struct ptk_error err;
	uint8_t *copy;
	int rc;

	if (ptk_pebs_open(&r, chunk, &err) < 0)
		return false;
	copy = memcpy(ptk_buf_reserve(out, chunk->size), chunk->data,
		      chunk->size);
	copy[FLAGS_OFFSET] |= PTK_PEBS_REDACTED;
	do {
		uint8_t *record = copy + (r.records.at - chunk->data);

		rc = ptk_pebs_next(&r, &rec, &err);
		if (rc > 0)
			zero_registers(r.setup.format, record);
	} while (rc > 0);
	if (!rc)
		out->len += chunk->size;
	return !rc;
}

/* Before format 3 the status word is a copy of GLOBAL_STATUS, which shows
 * every counter that had overflowed; only the first four have PEBS. */
struct ptk_pebs_owners ptk_pebs_owners(const struct ptk_pebs_setup *setup,
				       const struct ptk_pebs_record *rec)
{
	bool exact = setup->format == PTK_PEBS_STAMPED ?
			     ptk_pebs_has(rec, PTK_PEBS_TSC) :
			     setup->format >= 3;
	uint64_t enabled = 0, bits = rec->words[PTK_PEBS_STATUS];

	for (unsigned i = 0; i < PTK_PEBS_COUNTERS; i++)
		enabled |= (uint64_t)(setup->counters[i].name != NULL) << i;
	if (setup->format == 0)
		return (struct ptk_pebs_owners){ .counters = 1 };
	bits &= exact	? ((uint64_t)1 << PTK_PEBS_COUNTERS) - 1 :
		enabled ? enabled :
			  0xf;
	if (!bits && !(enabled & (enabled - 1)))
		bits = enabled;
	return (struct ptk_pebs_owners){ bits, !exact && bits & (bits - 1) };
}
