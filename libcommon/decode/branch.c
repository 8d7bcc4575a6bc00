/* branch.c - one taken branch: its text, and the functions at its ends. */
#include "decode/branch.h"

#include "text/put.h"

static struct ptk_branch_end end_at(const struct ptk_block *b,
				    unsigned distance)
{
	if (!b)
		return (struct ptk_branch_end){ 0 };
	return (struct ptk_branch_end){ b->ip + distance, b->offset + distance,
					b->module, true };
}

struct ptk_branch ptk_branch_of(const struct ptk_step *step)
{
	return (struct ptk_branch){ end_at(step->block, step->from),
				    end_at(step->next, 0), step->kind,
				    step->len, step->off };
}

void ptk_branch_put_end(const struct ptk_branch_end *end, struct ptk_buf *line,
			struct ptk_buf *notes)
{
	if (!end->known) {
		ptk_put_unknown(line, 2);
		return;
	}
	ptk_buf_char(line, '\t');
	ptk_buf_hex(line, end->ip);
	ptk_buf_char(line, '\t');
	ptk_put_place(end->module, end->offset, line, notes);
}

void ptk_branch_put(const struct ptk_branch *b, struct ptk_buf *line,
		    struct ptk_buf *notes)
{
	ptk_buf_char(line, '\t');
	ptk_buf_text(line, ptk_branch_name(b->kind));
	ptk_branch_put_end(&b->from, line, notes);
	ptk_branch_put_end(&b->to, line, notes);
	if (b->kind == PTK_BRANCH_CALL)
		ptk_put_tag_dec(line, "len", b->len);
	if (b->off)
		ptk_buf_text(line, "\ttrace=off");
}

uint64_t ptk_branch_function(int32_t pid, const struct ptk_branch_end *end)
{
	const struct ptk_symbol *symbol =
		end->module ?
			ptk_module_function(end->module, pid, end->offset) :
			NULL;

	return symbol ? end->ip - end->offset + symbol->start : 0;
}
