/* pebs.c - fuzz the import and the decoding of PEBS, BTS and DS dumps.
 *
 * The input is a byte each for the kind of dump, the format, the core and the
 * flags, and then the dump.
 */
#include "common.h"

#include "edit/import/import.h"

#define HEAD 4

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ptk_import imp = { 0 };
	bool ds;

	if (size < HEAD)
		return 0;
	ds = data[0] % 4 == PTK_FORM_UNKNOWN;
	imp.input = fuzz_file("input", data + HEAD, size - HEAD);
	imp.form = ds ? PTK_FORM_RECORDS : data[0] % 4;
	imp.setup.format = data[1] % (PTK_PEBS_LAST_FORMAT + 1);
	imp.setup.cores = (uint16_t)(1 << data[2] % PTK_CORES);
	imp.setup.flags = data[3] & PTK_PEBS_32_BIT;
	imp.setup.counters[1].name = data[3] & 2 ? "mem-loads" : NULL;
	imp.setup.any.name = data[3] & 4 ? "mem-stores" : NULL;
	imp.has_ds_address = data[3] & 8;
	imp.ds_address = 0x1000;
	fuzz_import(&imp, ds ? ptk_import_ds : ptk_import_pebs, 0);
	return 0;
}
