/* filter.h - clean and select the call chains of samples. */
#ifndef PTK_REPORT_CALLCHAIN_FILTER_H
#define PTK_REPORT_CALLCHAIN_FILTER_H

#include "text/reader.h"

enum ptk_chain_rule {
	PTK_RULE_DROP, /* remove the frames that match */
	PTK_RULE_ROOT, /* remove the callers of the outermost match */
	PTK_RULE_THROUGH, /* remove the samples with no match */
};

/* The most PTK_RULE_THROUGH patterns. */
#define PTK_THROUGH_MAX 64

/* All zero removes NMI frames and nothing else. */
struct ptk_chain_options {
	bool keep_nmi;
	bool user_only, kernel_only;
	bool fold_recursion;
	bool keep_empty; /* pass on a sample whose frames have all gone */
	uint64_t depth; /* 0: any */
};

struct ptk_chain_filter;

struct ptk_chain_filter *ptk_chain_filter_new(void);
void ptk_chain_filter_free(struct ptk_chain_filter *f);

/* pattern is a POSIX extended expression, and must outlive the filter.
 * Returns 0, or -1 if it is malformed or one too many. */
int ptk_chain_filter_add(struct ptk_chain_filter *f, enum ptk_chain_rule rule,
			 const char *pattern, struct ptk_error *err);

/* Copies in to out until either ends. Returns 0 or -1. */
int ptk_chain_filter_run(struct ptk_chain_filter *f,
			 const struct ptk_chain_options *opt,
			 struct ptk_text_reader *in, struct ptk_out *out,
			 struct ptk_error *err);

/* Says what was dropped, and what could not be done. */
void ptk_chain_filter_report(const struct ptk_chain_filter *f,
			     ptk_warn_fn *warn);

#endif
