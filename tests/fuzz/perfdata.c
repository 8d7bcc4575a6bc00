/* perfdata.c - fuzz the perf.data reader, and the commands behind it. */
#include "common.h"

#include "edit/export/export.h"

static void run_export(struct ptk_source *src)
{
	struct ptk_export_options opt = { .fd = fuzz_output().fd,
					  .name = "output",
					  .pipe_layout = true,
					  .warn = fuzz_warn,
					  .progress = ptk_cli_progress };
	struct ptk_error err;

	ptk_export_perf(src, &opt, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ptk_error err;
	struct ptk_source *src =
		ptk_source_open(fuzz_file("input", data, size), &err);

	if (src && fuzz_mode(size / 8, 4))
		fuzz_decode(src, (unsigned)size / 32);
	else if (src)
		run_export(src);
	ptk_source_close(src);
	return 0;
}
