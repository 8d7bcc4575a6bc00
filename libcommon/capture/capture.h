/* capture.h - what ptk-capture asks of a back end. */
#ifndef PTK_CAPTURE_CAPTURE_H
#define PTK_CAPTURE_CAPTURE_H

#include "module/embed.h"

#include <sys/types.h>

enum ptk_chain {
	PTK_CHAIN_NONE,
	PTK_CHAIN_FP,
	PTK_CHAIN_DWARF,
	PTK_CHAIN_LBR
};

enum ptk_timing {
	PTK_TIMING_DEFAULT, /* hardware: MTC; software: as COARSE */
	PTK_TIMING_COARSE, /* where tracing starts and stops, and at PSBs */
	PTK_TIMING_FINE, /* hardware: CYC; software: every call and return */
};

/* The command line. Zero is the default of each field. */
struct ptk_capture_options {
	char **command; /* or NULL */
	pid_t pid; /* -p */
	bool all_cpus; /* -a */
	bool stdout_to_stderr; /* the trace goes to standard output */
	uint64_t duration; /* --duration, in nanoseconds */
	bool switches; /* --switches */

	bool flow;
	bool kernel; /* --kernel: trace the kernel's flow too */
	bool per_thread; /* --per-thread: a PT stream a thread, not a CPU */
	enum ptk_timing timing; /* --timing coarse|fine */
	uint64_t buffer_size; /* --buffer: each PT buffer or snapshot ring */
	PTK_VEC(const char *) only;
	bool snapshot;
	const char *trigger;

	PTK_VEC(const char *) samples;
	uint64_t frequency, period;
	enum ptk_chain chain;
	uint64_t stack_size; /* --stack-size, for --chain dwarf */
	bool registers; /* --registers */
	bool lbr; /* --lbr */
	uint64_t min_latency; /* --min-latency, for mem-loads */
	bool raw_pebs; /* --raw-pebs: PEBS output through PT */

	bool count;
	const char *count_events; /* or NULL */
	uint64_t interval; /* --interval, in nanoseconds */
};

/* One run. The file holds the machine's facts when the back end starts, and
 * the caller finishes it. */
struct ptk_capture {
	const struct ptk_capture_options *opt;
	struct ptk_writer *writer;
	struct ptk_embedder *embedder;
	ptk_warn_fn *warn;
	/* Made before the writer; the back end forks the command through it. */
	struct ptk_launch *launch;
	const char *command_path; /* found already; NULL with no command */
	struct ptk_switch_rings *switch_rings; /* the software back end's */

	/* The back end fills these. */
	int exit_status; /* the command's, as a shell gives it; or 126, 127 */
	uint64_t samples, snapshots;
	uint64_t losses; /* lost records and full buffers */
};

/* Returns the path of the software tracer, which the caller frees; or NULL
 * with the cause and the remedy in err. */
char *ptk_software_find_tracer(struct ptk_error *err);
/* Whether the software back end can trace that program: 0, or -1 with the cause
 * and the remedy. */
int ptk_software_check(const char *command_path, struct ptk_error *err);

/* Each runs the capture to its end. Returns 0, or -1 (err filled) if the
 * capture failed; the caller then waits for a command that still runs. */
int ptk_software_capture(struct ptk_capture *cap, struct ptk_error *err);
int ptk_hardware_capture(struct ptk_capture *cap, struct ptk_error *err);

/* Returns 0 if hardware PT can be used, or -1 with the cause in err, as one
 * short clause. */
int ptk_hardware_has_pt(struct ptk_error *err);

/* Whether the kernel would let the hardware back end record what opt asks
 * for: 0, or -1 with the cause and the remedy. Called before the output is
 * created. */
int ptk_hardware_check(const struct ptk_capture_options *opt,
		       struct ptk_error *err);

#endif
