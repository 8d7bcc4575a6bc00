/* symbols-twin.c - the second half of symbols.c: a static function of the same
 * name, assembly without sizes, and names from other languages. */
static volatile int state;

static __attribute__((noinline)) int twin(int x)
{
	return x ^ state;
}

int twin_entry(int x)
{
	return twin(x) + 1;
}

#define NAMED(function, name)                                                  \
	void function(void) __asm__(name);                                     \
	void function(void)                                                    \
	{                                                                      \
		state = __LINE__;                                              \
	}

NAMED(rust_old, "_ZN4shop4cart5total17h0123456789abcdefE")
NAMED(rust_generic_1, "_ZN4shop3sum17h1f2e3d4c5b6a7988E")
NAMED(rust_generic_2, "_ZN4shop3sum17hfedcba9876543210E.llvm.1234")
NAMED(rust_generic_3, "_RNvCs1234_4shop3sum")
NAMED(rust_array, "_RINvCs1234_4shop4sortAhj4_EB2_")
NAMED(not_mangled, "_Zebra")
#ifdef HUGE_NAME
/* Each parameter is a pair of the one before: gigabytes, when spelt out. The
 * binutils that judge the other tests would never finish. */
NAMED(huge, "_Z4huge1PIiiES_IS0_S0_ES_IS1_S1_ES_IS2_S2_ES_IS3_S3_ES_IS4_S4_E"
	    "S_IS5_S5_ES_IS6_S6_ES_IS7_S7_ES_IS8_S8_ES_IS9_S9_ES_ISA_SA_E"
	    "S_ISB_SB_ES_ISC_SC_ES_ISD_SD_ES_ISE_SE_ES_ISF_SF_ES_ISG_SG_E"
	    "S_ISH_SH_ES_ISI_SI_ES_ISJ_SJ_ES_ISK_SK_ES_ISL_SL_ES_ISM_SM_E"
	    "S_ISN_SN_ES_ISO_SO_ES_ISP_SP_ES_ISQ_SQ_ES_ISR_SR_ES_ISS_SS_E")
#endif

__asm__(".pushsection .text.assembly, \"ax\"\n"
	".globl unsized, outer\n"
	".type unsized, @function\n"
	"unsized: nop; nop; nop; ret\n"
	".type outer, @function\n"
	"outer: nop\n"
	"label: nop\n"
	".type nested, @function\n"
	"nested: nop; nop\n"
	".size nested, . - nested\n"
	"nop; ret\n"
	".size outer, . - outer\n"
	".fill 4, 1, 0xcc\n"
	".popsection");
