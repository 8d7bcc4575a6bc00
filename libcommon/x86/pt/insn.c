/* insn.c - x86 instructions, through Zydis. */
#include "x86/pt/insn.h"

#include "base/alloc.h"

#include <Zydis/Zydis.h>
#include <stdio.h>
#include <stdlib.h>

struct ptk_insn_decoder {
	ZydisDecoder full[PTK_MODES], minimal[PTK_MODES];
	ZydisFormatter formatter;
};

/* Branches that are newer than Zydis 4.0: FRED's returns and APX's jump. */
static const struct recent {
	const char *mnemonic;
	uint8_t start[4], start_len, len;
	enum ptk_exit exit;
	enum ptk_branch_kind kind;
} recent[] = {
	{ "erets",
	  { 0xf2, 0x0f, 0x01, 0xca },
	  4,
	  4,
	  PTK_EXIT_FAR,
	  PTK_BRANCH_IRET },
	{ "eretu",
	  { 0xf3, 0x0f, 0x01, 0xca },
	  4,
	  4,
	  PTK_EXIT_FAR,
	  PTK_BRANCH_IRET },
	{ "jmpabs",
	  { 0xd5, 0x00, 0xa1 },
	  3,
	  11,
	  PTK_EXIT_INDIRECT_JUMP,
	  PTK_BRANCH_JMP },
};

static const struct recent *find_recent(enum ptk_mode mode,
					const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; mode == PTK_MODE_64 && i < PTK_COUNT(recent); i++)
		if (size >= recent[i].len &&
		    memcmp(bytes, recent[i].start, recent[i].start_len) == 0)
			return &recent[i];
	return NULL;
}

struct ptk_insn_decoder *ptk_insn_decoder_new(void)
{
	struct ptk_insn_decoder *d = PTK_NEW(struct ptk_insn_decoder);
	static const ZydisFormatterProperty unpadded[] = {
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};

	ZydisDecoderInit(&d->full[PTK_MODE_16],
			 ZYDIS_MACHINE_MODE_LONG_COMPAT_16,
			 ZYDIS_STACK_WIDTH_16);
	ZydisDecoderInit(&d->full[PTK_MODE_32],
			 ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 ZYDIS_STACK_WIDTH_32);
	ZydisDecoderInit(&d->full[PTK_MODE_64], ZYDIS_MACHINE_MODE_LONG_64,
			 ZYDIS_STACK_WIDTH_64);
	for (int mode = 0; mode < PTK_MODES; mode++) {
		d->minimal[mode] = d->full[mode];
		ZydisDecoderEnableMode(&d->minimal[mode],
				       ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	}
	ZydisFormatterInit(&d->formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	ZydisFormatterSetProperty(
		&d->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	for (size_t i = 0; i < PTK_COUNT(unpadded); i++)
		ZydisFormatterSetProperty(&d->formatter, unpadded[i],
					  ZYDIS_PADDING_DISABLED);
	return d;
}

void ptk_insn_decoder_free(struct ptk_insn_decoder *d)
{
	free(d);
}

static void set(struct ptk_insn *insn, enum ptk_exit exit,
		enum ptk_branch_kind kind)
{
	insn->exit = exit;
	insn->kind = kind;
}

static bool is_conditional(const ZydisDecodedInstruction *z)
{
	if (z->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return false;
	if (z->opcode_map == ZYDIS_OPCODE_MAP_0F)
		return z->opcode >> 4 == 8;
	/* Jcc; LOOPNE, LOOPE, LOOP and JrCXZ. */
	return z->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
	       (z->opcode >> 4 == 7 || z->opcode >> 2 == 0xe0 >> 2);
}

/* Of CALL and JMP. Under FF, the far forms have an odd ModRM.reg. */
static enum ptk_exit exit_of(const ZydisDecodedInstruction *z,
			     enum ptk_exit direct, enum ptk_exit indirect)
{
	if (z->opcode == 0xff)
		return z->raw.modrm.reg & 1 ? PTK_EXIT_FAR : indirect;
	return z->opcode == 0x9a || z->opcode == 0xea ? PTK_EXIT_FAR : direct;
}

/* Of MOV, XCHG, LEA and POP, in their forms for whole registers. */
static unsigned stack_pointer_traits(const ZydisDecodedInstruction *z)
{
	const unsigned sp = 4, bp = 5;
	unsigned reg = z->raw.modrm.reg + 8U * z->raw.rex.R;
	unsigned rm = z->raw.modrm.rm + 8U * z->raw.rex.B;
	bool direct = z->raw.modrm.mod == 3;

	if (z->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
		return 0;
	if (z->opcode == 0x58 + sp && !z->raw.rex.B)
		return PTK_INSN_LOADS_SP;
	if (z->opcode == 0x8d)
		return reg == sp && rm == bp ? PTK_INSN_RESTORES_SP : 0;
	if ((z->opcode == 0x8b || z->opcode == 0x87) && reg == sp)
		return direct && rm == bp ? PTK_INSN_RESTORES_SP :
					    PTK_INSN_LOADS_SP;
	if ((z->opcode == 0x89 || z->opcode == 0x87) && direct && rm == sp)
		return reg == bp ? PTK_INSN_RESTORES_SP : PTK_INSN_LOADS_SP;
	return 0;
}

static void classify(const ZydisDecodedInstruction *z, struct ptk_insn *insn)
{
	switch (z->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		set(insn, exit_of(z, PTK_EXIT_CALL, PTK_EXIT_INDIRECT_CALL),
		    PTK_BRANCH_CALL);
		break;
	case ZYDIS_MNEMONIC_JMP:
		set(insn, exit_of(z, PTK_EXIT_JUMP, PTK_EXIT_INDIRECT_JUMP),
		    PTK_BRANCH_JMP);
		break;
	case ZYDIS_MNEMONIC_RET:
		set(insn, z->opcode & 8 ? PTK_EXIT_FAR : PTK_EXIT_RETURN,
		    PTK_BRANCH_RET);
		break;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_VMCALL:
		set(insn, PTK_EXIT_FAR, PTK_BRANCH_SYSCALL);
		break;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		set(insn, PTK_EXIT_FAR, PTK_BRANCH_SYSRET);
		break;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_INTO:
		set(insn, PTK_EXIT_FAR, PTK_BRANCH_INT);
		break;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		set(insn, PTK_EXIT_FAR, PTK_BRANCH_IRET);
		break;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		set(insn, PTK_EXIT_FAR, PTK_BRANCH_JMP);
		insn->traits = PTK_INSN_VM_ENTRY;
		break;
	case ZYDIS_MNEMONIC_PTWRITE:
		insn->traits = PTK_INSN_PTWRITE;
		break;
	case ZYDIS_MNEMONIC_MOV:
		if (z->opcode_map == ZYDIS_OPCODE_MAP_0F && z->opcode == 0x22 &&
		    z->raw.modrm.reg == 3 && !z->raw.rex.R)
			insn->traits = PTK_INSN_MOV_CR3;
		else
			insn->traits = stack_pointer_traits(z);
		break;
	case ZYDIS_MNEMONIC_XCHG:
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_POP:
		insn->traits = stack_pointer_traits(z);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		insn->traits = PTK_INSN_RESTORES_SP;
		break;
	default:
		if (is_conditional(z))
			set(insn, PTK_EXIT_CONDITIONAL, PTK_BRANCH_JCC);
		break;
	}
}

/* 3DNow! has its opcode last, and later encodings may hide a register in an
 * immediate. */
static unsigned key_len(const ZydisDecodedInstruction *z)
{
	unsigned bits = (unsigned)z->raw.disp.size + z->raw.imm[0].size +
			z->raw.imm[1].size;

	return z->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ?
		       z->length - bits / 8 :
		       0;
}

int ptk_insn_decode(const struct ptk_insn_decoder *d, enum ptk_mode mode,
		    const uint8_t *bytes, size_t size, uint64_t ip,
		    struct ptk_insn *insn)
{
	ZydisDecodedInstruction z;
	const struct recent *r;
	ZyanStatus status;

	if (!size)
		return 0;
	status = ZydisDecoderDecodeInstruction(&d->minimal[mode], NULL, bytes,
					       size, &z);
	if (!ZYAN_SUCCESS(status) && (r = find_recent(mode, bytes, size))) {
		*insn = (struct ptk_insn){ .len = r->len,
					   .exit = r->exit,
					   .kind = r->kind };
		return 1;
	}
	if (!ZYAN_SUCCESS(status))
		return status == ZYDIS_STATUS_NO_MORE_DATA ? 0 : -1;
	*insn = (struct ptk_insn){ .len = z.length, .key_len = key_len(&z) };
	classify(&z, insn);
	ptk_insn_aim(insn, mode, bytes, ip);
	return 1;
}

bool ptk_insn_list(const struct ptk_insn_decoder *d, enum ptk_mode mode,
		   const uint8_t *bytes, size_t size, uint64_t ip,
		   struct ptk_listing *listing)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const struct recent *r = find_recent(mode, bytes, size);
	ZydisDecodedInstruction z;

	if (r) {
		listing->len = r->len;
		listing->mnemonic = r->mnemonic;
		snprintf(listing->text, sizeof(listing->text), "%s",
			 r->mnemonic);
		return true;
	}

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&d->full[mode], bytes, size,
						 &z, operands)))
		return false;
	listing->len = z.length;
	listing->mnemonic = ZydisMnemonicGetString(z.mnemonic);
	return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
		&d->formatter, &z, operands, z.operand_count_visible,
		listing->text, sizeof(listing->text), ip, NULL));
}
