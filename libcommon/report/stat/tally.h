/* tally.h - weights added up by key, and ranked. */
#ifndef PTK_REPORT_STAT_TALLY_H
#define PTK_REPORT_STAT_TALLY_H

#include "base/table.h"
#include "report/stat/page.h"

struct ptk_amount {
	uint64_t count; /* records, after count= */
	uint64_t weight; /* count times period= */
};

static inline void ptk_amount_add(struct ptk_amount *sum,
				  struct ptk_amount more)
{
	sum->count += more.count;
	sum->weight += more.weight;
}

/* All zero is empty. A key is one or more fields joined by TABs. */
struct ptk_tally {
	struct ptk_table rows; /* of struct ptk_amount */
	struct ptk_amount total;
	struct ptk_buf key;
};

/* Returns the row, which keeps its address. */
struct ptk_amount *ptk_tally_add(struct ptk_tally *tally,
				 const struct ptk_str *fields, size_t count,
				 struct ptk_amount amount);
/* Puts rows.values in order: the heaviest first, and ties by key. */
void ptk_tally_rank(struct ptk_tally *tally);
void ptk_tally_clear(struct ptk_tally *tally);

/* The key of a row of this or any other ptk_table. */
struct ptk_str ptk_row_key(const void *row);
/* Bytewise, as strcmp() orders. */
int ptk_str_compare(struct ptk_str a, struct ptk_str b);

/* What a ranking is called, and what its shares are shares of. */
struct ptk_ranking {
	const char *table; /* the first field of each TSV row */
	const char *of; /* the second: a kind of record, or an event */
	const char *unit; /* heads the column of counts */
	const char *keys; /* head the key's columns; joined by TABs */
	struct ptk_amount whole;
};

/* Ranks the tally and prints its top rows. */
void ptk_tally_print(struct ptk_tally *tally, const struct ptk_ranking *ranking,
		     struct ptk_page *page);

/* The parts of a TSV table. The row has no newline yet; ptk_tsv_end adds
 * the key, if any, and ends it. */
void ptk_tsv_header(struct ptk_page *page, const char *keys);
void ptk_tsv_row(struct ptk_page *page, const struct ptk_ranking *ranking,
		 struct ptk_amount amount);
void ptk_tsv_end(struct ptk_page *page, struct ptk_str key);

#endif
