/* pt.c - fuzz the PT decoder.
 *
 * The input is a byte each for the decoder's mode, the CPU's model, the timing
 * and the address filter; two bytes for the size of the code; the code, which
 * is loaded at 0x400000; and the packets.
 */
#include "common.h"

#include "edit/import/import.h"

#define HEAD 6

static void put_facts(struct ptk_buf *facts, const uint8_t *head)
{
	ptk_info_put(facts, "cpu", "6/%u/0", head[1]);
	if (head[2] & 16) {
		ptk_info_put(facts, "pt-config", "%u",
			     0x2602U | (head[2] & 15U) << 14);
		ptk_info_put(facts, "pt-ctc-ratio", "200:2");
		ptk_info_put(facts, "pt-nominal-ratio", "24");
	}
	if (head[3] & 1)
		ptk_info_put(facts, "only", "0x400000 0x%x",
			     0x400000U + 4U * head[3]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ptk_import imp = { 0 };
	size_t code = size < HEAD ? 0 : ptk_le(data + 4, 2);

	if (!code || HEAD + code >= size)
		return 0;
	*PTK_PUSH(imp.images) =
		(struct ptk_import_image){ fuzz_file("code", data + HEAD, code),
					   0x400000, true };
	imp.input = fuzz_file("input", data + HEAD + code, size - HEAD - code);
	put_facts(&imp.facts, data);
	fuzz_import(&imp, ptk_import_pt, data[0]);
	return 0;
}
