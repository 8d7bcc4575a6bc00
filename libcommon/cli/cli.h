/* cli.h - what the commands share: options, help, diagnostics and exit. */
#ifndef PTK_CLI_CLI_H
#define PTK_CLI_CLI_H

#include "base/out.h"
#include "base/parse.h"

/* Keys from here up belong to options with no short form. */
#define PTK_LONG_ONLY 256

struct ptk_option {
	int key; /* the short form's letter, or PTK_LONG_ONLY + n */
	const char *name;
	const char *arg; /* NULL, "FILE", or "[=LIST]" for an optional one */
	const char *help; /* may hold newlines */
};

/* Options that mean the same in every command that has them. */
#define PTK_OPTION_FORCE(key)                                                  \
	{                                                                      \
		key, "force", NULL, "overwrite FILE, and keep no FILE.old"     \
	}
#define PTK_OPTION_TSV(key)                                                    \
	{                                                                      \
		key, "tsv", NULL, "write TAB-separated rows, for programs"     \
	}
#define PTK_OPTION_SYSROOT(key)                                                \
	{                                                                      \
		key, "sysroot", "DIR",                                         \
			"look under DIR for modules that are not embedded"     \
	}
#define PTK_OPTION_DEBUG_DIR(key)                                              \
	{                                                                      \
		key, "debug-dir", "DIR",                                       \
			"look in DIR too for separate debug files"             \
	}

struct ptk_command {
	const char *name;
	const char *usage; /* what follows the name; one form a line */
	const char *summary;
	const struct ptk_option *options; /* ends with a zero key */
	const char *example; /* one command a line */
	bool runs_command; /* options end at the first operand */
};

/* Returns the next option's key, with optarg set, or 0 with optind at the
 * operands. Exits on --help, --version and wrong usage. Call it before any file
 * is opened: it fills closed standard descriptors with O_PATH ones. */
int ptk_cli_option(const struct ptk_command *cmd, int argc, char **argv);

/* The value of the current option. Each exits on a wrong one. */
uint64_t ptk_cli_number(uint64_t least, uint64_t most);
uint64_t ptk_cli_size(uint64_t least, uint64_t most);
uint64_t ptk_cli_duration(void);
struct ptk_relative_span ptk_cli_span(void);
/* Compiles it into re. again says that the option has come before. */
const regex_t *ptk_cli_regex(regex_t *re, bool again);
/* Exits with PTK_FAILED if there is no such directory. */
const char *ptk_cli_directory(void);
/* The index of the value in choices, which ends with NULL. */
int ptk_cli_choice(const char *const *choices);

/* The one optional operand, or "-". If that leaves the command waiting on a
 * terminal, prints a hint that it expects "expects". */
const char *ptk_cli_input(int argc, char **argv, const char *expects);

/* The command's name and options, quoted for a shell; once all are parsed. */
const char *ptk_cli_invocation(void);

/* Prints "NAME: text" on stderr, as one line. A text that came before is only
 * counted, as are all but the first few with one format. The counts are printed
 * at exit. Safe in any thread. */
void ptk_cli_warn(const char *fmt, ...) PTK_PRINTF(1, 2);
/* Prints the error and returns PTK_FAILED. */
int ptk_cli_fail(const struct ptk_error *err);
_Noreturn void ptk_cli_usage(const char *fmt, ...) PTK_PRINTF(1, 2);

/* Standard output. From here on a closed pipe and a file size limit are
 * write errors, not signals. */
struct ptk_out ptk_cli_stdout(void);
/* Finishes out and returns the exit status: status, or PTK_FAILED with a
 * message if a write failed. A closed pipe is no failure. */
int ptk_cli_finish(struct ptk_out *out, int status);

/* The width of the terminal on fd, or 0 if there is none. */
unsigned ptk_cli_width(int fd);

/* Shows progress on stderr, if that is a terminal and stdout is not, once
 * the work has taken a second. Cheap to call; total is 0 when unknown. */
void ptk_cli_progress(uint64_t done_bytes, uint64_t total_bytes);
typedef void ptk_progress_fn(uint64_t done_bytes, uint64_t total_bytes);
/* Erases the progress line. ptk_cli_warn and ptk_cli_finish do it too. */
void ptk_cli_progress_end(void);

/* Appends a size for people: "912 B", "1.4 MB". */
void ptk_cli_put_size(struct ptk_buf *buf, uint64_t bytes);
/* The monotonic clock, in nanoseconds. */
uint64_t ptk_cli_now(void);

#endif
