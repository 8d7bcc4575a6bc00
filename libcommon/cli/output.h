/* output.h - a command's output file, which takes the place of an earlier one
 * only once it is whole. A command has at most one. */
#ifndef PTK_CLI_OUTPUT_H
#define PTK_CLI_OUTPUT_H

#include "base/error.h"

#include <stdbool.h>

enum ptk_output_mode {
	/* It is written under another name, which a failure or a signal
	 * removes. */
	PTK_OUTPUT_WHEN_WHOLE,
	/* The same, but its input is a pipe that cannot be read again. So after
	 * a signal it gets its name all the same, if no file has that name. */
	PTK_OUTPUT_FROM_PIPE,
	/* A recording: it has its name from the start, and stays whatever
	 * happens. The earlier file waits as PATH.old until it is whole. */
	PTK_OUTPUT_LIVE,
};

/* Returns a descriptor for the caller to write and close, or -1. A new file has
 * mode 0600. Unless force is set, the earlier one is kept as PATH.old, or else
 * the first free PATH.old.N. "-" is standard output, unless that is a terminal.
 * A device, a pipe and an empty file are written directly. */
int ptk_cli_output_open(const char *path, bool force, enum ptk_output_mode mode,
			struct ptk_error *err);

/* Takes the result of the work, which is negative after a failure. Returns it,
 * or -1 if the file could not be put in place. Does nothing if none is open. */
int ptk_cli_output_end(int result, struct ptk_error *err);

/* The mode for a container that is made from this input. */
enum ptk_output_mode ptk_cli_output_mode(const char *input);

#endif
