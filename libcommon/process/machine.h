/* machine.h - the recorded machine through time: what each process had
 * mapped, what each thread was called, and what ran on each CPU.
 *
 * Records go in in order of time. Questions may be about any time since the
 * last ptk_machine_forget(), from several threads, while nothing goes in.
 * PTK_NO_TIME asks for the latest state.
 */
#ifndef PTK_PROCESS_MACHINE_H
#define PTK_PROCESS_MACHINE_H

#include "module/modules.h"
#include "perf/address-space.h"
#include "text/put.h"

struct ptk_machine;

struct ptk_machine *ptk_machine_new(struct ptk_modules *mods);
void ptk_machine_free(struct ptk_machine *m);

/* Takes any record, and ignores those that say nothing about the machine. */
void ptk_machine_apply(struct ptk_machine *m, const struct ptk_record *rec);
/* Sideband was lost between the two times. From the first on, nothing is known
 * to be mapped. */
void ptk_machine_distrust(struct ptk_machine *m, uint64_t time, uint64_t until);
/* Whether any sideband has been lost. */
bool ptk_machine_has_lost(const struct ptk_machine *m);
/* Whether sideband may have been lost at that time. */
bool ptk_machine_is_losing(const struct ptk_machine *m, uint64_t time);
/* No question will be about a time before this one. */
void ptk_machine_forget(struct ptk_machine *m, uint64_t time);

/* Finds what pid, or the kernel, had mapped at an address. */
bool ptk_machine_locate(const struct ptk_machine *m, int32_t pid, uint64_t time,
			uint64_t address, struct ptk_mapping *found);

/* NULL if unknown. */
const char *ptk_machine_comm(const struct ptk_machine *m, int32_t tid,
			     uint64_t time);
/* -1 if unknown. */
int32_t ptk_machine_pid(const struct ptk_machine *m, int32_t tid,
			uint64_t time);
/* The thread on a CPU, or -1. */
int32_t ptk_machine_running(const struct ptk_machine *m, int32_t cpu,
			    uint64_t time);

/* The context switch that a CPU is in at some time, or else its next one. */
struct ptk_switch {
	bool under_way; /* one thread has left, and the next has not arrived */
	int32_t from, to; /* threads; -1 if unknown */
	uint64_t left; /* if it is under way */
	uint64_t arrived; /* PTK_END_OF_TIME if unknown */
};

struct ptk_switch ptk_machine_switch(const struct ptk_machine *m, int32_t cpu,
				     uint64_t time);

/* Fills in the thread from the CPU, and the process from the thread, where
 * they are missing and known. */
void ptk_machine_fill_stamp(const struct ptk_machine *m,
			    struct ptk_stamp *stamp);

/* Numbers that tell whether what was cached about a process is still valid. */
struct ptk_revision {
	uint64_t epoch; /* changes when executable code is replaced */
	uint64_t version; /* changes with every mapping */
};

struct ptk_revision ptk_machine_revision(const struct ptk_machine *m,
					 int32_t pid, uint64_t time);

/* When the process's epoch next changes, or PTK_END_OF_TIME. */
uint64_t ptk_machine_epoch_end(const struct ptk_machine *m, int32_t pid,
			       uint64_t time);

/* Finds the executable mapping that shows a file's offset. */
bool ptk_machine_find_file(const struct ptk_machine *m, int32_t pid,
			   uint64_t time, const char *path, uint64_t offset,
			   struct ptk_mapping *found);

#endif
