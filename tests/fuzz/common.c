/* common.c - what the fuzz targets share. */
#include "common.h"

#include "base/file.h"
#include "cli/output.h"
#include "print/print.h"
#include "edit/import/import.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define OUTPUT_MAX (4 << 20)

const struct ptk_search fuzz_search = { .sysroot = "no-such-directory",
					.warn = fuzz_warn };

void fuzz_warn(const char *fmt, ...)
{
	char text[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
}

struct ptk_out fuzz_output(void)
{
	static int fd = -1;

	if (fd < 0) {
		fd = memfd_create("output", MFD_ALLOW_SEALING);
		if (ftruncate(fd, OUTPUT_MAX) < 0 ||
		    fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
			abort();
	}
	lseek(fd, 0, SEEK_SET);
	return (struct ptk_out){ .fd = fd };
}

const char *fuzz_file(const char *name, const void *data, size_t size)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || ptk_file_write(fd, data, size) < 0 ||
	    ftruncate(fd, (off_t)size) < 0)
		abort();
	close(fd);
	return name;
}

void fuzz_decode(struct ptk_source *src, unsigned mode)
{
	struct ptk_decode_options opt = {
		.mode = mode % (PTK_DECODE_SPANS + 1),
		.reference = mode / (PTK_DECODE_SPANS + 1) % 4 == 1,
		.period = 7,
		.warn = fuzz_warn,
	};
	struct ptk_modules *mods = ptk_modules_new(&fuzz_search);
	struct ptk_out out = fuzz_output();
	struct ptk_error err;

	ptk_print(src, mods, &opt, &out, &err);
	ptk_out_finish(&out);
	ptk_modules_free(mods);
}

void fuzz_import(struct ptk_import *imp,
		 int (*import)(struct ptk_import *, struct ptk_error *),
		 unsigned mode)
{
	struct ptk_source *src = NULL;
	struct ptk_error err;

	/* An empty file is written directly. A draft would need handlers for
	 * signals, and take SIGALRM from libFuzzer. */
	imp->output = fuzz_file("imported", "", 0);
	imp->force = imp->embed = true;
	imp->search = fuzz_search;
	imp->progress = ptk_cli_progress;
	if (ptk_cli_output_end(import(imp, &err), &err) >= 0)
		src = ptk_source_open(imp->output, &err);
	if (src)
		fuzz_decode(src, mode);
	ptk_source_close(src);
	ptk_import_clear(imp);
}

/* libFuzzer's takes its place. */
__attribute__((weak)) int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct ptk_buf input = { 0 };

		if (ptk_file_slurp(argv[i], SIZE_MAX, &input) < 0) {
			perror(argv[i]);
			return 1;
		}
		puts(argv[i]);
		fflush(stdout);
		LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.len);
		ptk_buf_free(&input);
	}
	return 0;
}
