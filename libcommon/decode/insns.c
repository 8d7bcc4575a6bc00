/* insns.c - a step's instructions as records. */
#include "decode/insns.h"

#include "decode/branch.h"

/* An instruction may run on into the next mapping. */
static size_t read_insn(const struct ptk_run *run, const struct ptk_place *at,
			uint8_t *bytes)
{
	size_t got =
		ptk_module_read(at->module, at->offset, bytes, PTK_INSN_MAX);
	struct ptk_mapping map;

	if (got < PTK_INSN_MAX &&
	    ptk_machine_locate(run->graph->machine, run->stamp.pid,
			       run->stamp.time, at->ip + got, &map))
		got += ptk_module_read(map.module,
				       at->ip + got - map.start + map.offset,
				       bytes + got, PTK_INSN_MAX - got);
	return got;
}

bool ptk_step_next_insn(struct ptk_step_insns *insns,
			struct ptk_trace_record *rec)
{
	const struct ptk_block *block = insns->step->block;
	struct ptk_listing *listing = &insns->listing;

	if (insns->done++ >= insns->step->count)
		return false;
	ptk_record_start(rec, PTK_RECORD_INSN, &insns->run->stamp, NULL);
	rec->ip = ptk_block_place(block, insns->distance);
	if (!ptk_insn_list(insns->decoder, block->mode, insns->bytes,
			   read_insn(insns->run, &rec->ip, insns->bytes),
			   rec->ip.ip, listing)) {
		insns->done = insns->step->count;
		return true;
	}
	rec->what = listing->mnemonic;
	ptk_tag_list(rec, "bytes", PTK_TAG_BYTES, insns->bytes, listing->len);
	ptk_tag_text(rec, "asm", listing->text);
	insns->distance += listing->len;
	return true;
}
