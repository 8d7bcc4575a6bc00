// SPDX-License-Identifier: GPL-2.0-or-later
/* tracer.h - a Valgrind tool that writes Intel PT packets.
 *
 * Valgrind runs one thread at a time and calls the tool only under that lock,
 * and its hooks take no context, so the state here is plain globals.
 */
#ifndef PTK_TRACER_H
#define PTK_TRACER_H

#include "pub_tool_basics.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"
#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_tooliface.h"
#include "libvex_guest_amd64.h"

#include "capture/software/protocol.h"
#include "perf/thread-event-body.h"

#include <elf.h>

/* What Valgrind's core exports but its installed headers do not declare.
 * m4/tracer.m4 checks that each is there. */
extern const HChar *VG_(name_of_launcher);
extern UWord *VG_(client_auxv);
extern Int VG_(cl_exec_fd), VG_(cl_cmdline_fd), VG_(cl_auxv_fd);
extern Int VG_(log_output_sink); /* a struct that starts with its descriptor */
extern Int VG_(fd_soft_limit), VG_(fd_hard_limit);
extern Addr VG_(brk_base), VG_(brk_limit);
extern struct vki_rlimit VG_(client_rlimit_stack);
extern Word VG_(clo_valgrind_stacksize);
extern Bool VG_(is_valid_tid)(ThreadId tid);
extern void VG_(clear_syscallInfo)(ThreadId tid);
extern Bool VG_(am_create_reservation)(Addr start, SizeT size, ShrinkMode mode,
				       SSizeT free_below);
extern SysRes VG_(am_mmap_anon_fixed_client)(Addr start, SizeT size, UInt prot);
extern Bool VG_(clo_trace_children);
extern Int VG_(safe_fd)(Int fd);
extern Int VG_(check_executable)(Bool *is_setuid, const HChar *path,
				 Bool allow_setuid);
extern void VG_(discard_translations)(Addr start, ULong size, const HChar *who);
extern SysRes VG_(am_mmap_anon_float_client)(SizeT size, Int prot);
extern SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT size, UInt prot,
						      Int fd, Off64T offset);
extern void VG_(trampoline_stuff_start)(void);

/* The program's memory, at an address that Valgrind gives as a number. */
static inline void *guest_memory(Addr address)
{
	return (void *)address;
}

/* link.c: the way to the collector. Once that has gone, every function here
 * does nothing, and the program runs on. */

extern struct ptk_tracer_config config;
extern Int link_socket;

/* A system call of our own. Returns the result, or minus the errno. */
Word raw_syscall(Word number, UWord a, UWord b, UWord c, UWord d);

void link_open(const HChar *program_name);
Bool link_is_open(void);

void link_before_fork(void);
void link_in_child(void);
/* In the parent, whether or not the fork worked. */
void link_after_fork(void);

/* Later than every earlier result. */
ULong link_now(void);
/* Keeps watermarks behind what link_now gives from here on, until link_release.
 * It does not nest. */
void link_hold(void);
void link_release(void);
/* Changes when the collector wants a PSB of every thread. */
ULong link_resync(void);

void link_send(const struct ptk_message *message, const void *payload);
/* Sends a message that is dated now. */
void link_event(enum ptk_message_type type, Int tid, ULong value,
		const void *payload, SizeT size);
/* Sends a request, with fd unless that is -1. The reply lasts until the next
 * call, and is all zero if none came. */
const struct ptk_reply *link_ask(struct ptk_request *request, Int fd);
/* Returns once the collector has taken every message. */
void link_wait_for_collector(void);
/* The process is about to end. Only the first call counts. */
void link_end(enum ptk_request_type how);

/* Says that the program does not behave as it would without the tracer. */
void link_warn(const HChar *text);

#define WARN_ONCE(text)                                                        \
	do {                                                                   \
		static Bool warned;                                            \
		if (!warned)                                                   \
			link_warn(text);                                       \
		warned = True;                                                 \
	} while (0)

/* encoder.c: PT packets for the thread that is running. */

/* A stream belongs to a thread. All zero but tid is a new one. */
struct stream {
	Int tid;
	Word until_psb; /* bytes */
	ULong resync;
	ULong time; /* of its last stamp */
};

/* Translated code reaches a thread's state most cheaply. That holds the
 * registers and then room for a tool's own data, at these offsets. */
enum {
	/* A 1, and below it the outcomes of branches, oldest first. Whoever
	 * adds one has them written first if the 1 has reached the sign. */
	STATE_OUTCOMES = sizeof(VexGuestAMD64State),
	STATE_SCRATCH = STATE_OUTCOMES + 32, /* never read */
};

#define RETURN_STACK 64

/* Translated code works on these directly. */
struct flow {
	ULong on;
	/* A ring of the return addresses that decoders expect. The newest is
	 * at top, and a 0 is below the oldest. */
	ULong top, returns[RETURN_STACK];
};

extern struct flow flow;

/* Tracing must be off. */
void encoder_switch(struct stream *stream);
/* Translated code is about to run with that state; or, with NULL, has run. */
void encoder_set_state(UChar *state);
/* Sends what has been encoded. */
void encoder_commit(void);
/* The id of the thread whose stream it has. */
Int encoder_tid(void);

/* Tracing must be off for the first of these, and on for the others. An ip is
 * that of the next instruction to run. */
void encode_resume(Addr ip);
void encode_interrupt(Addr ip);
void encode_syscall(void);
/* A taken branch out of the selected code. */
void encode_exit(Addr target);
void encode_psb(Addr ip);
void encode_spill(Addr ip);
/* The same for a full word of outcomes, before a block's first instruction. */
void encode_full(void);
void encode_outcome(UWord taken);
/* For --timing fine: a direct call or jump at ip, and a conditional jump that
 * was taken and whose outcome is the newest. */
void encode_stamped_call(Addr ip, Addr return_address, Addr target);
void encode_stamped_jump(Addr ip, Addr target);
void encode_stamped_outcome(Addr target);
void encode_indirect_call(Addr return_address, Addr target);
void encode_indirect_jump(Addr target);
void encode_return(Addr target);
/* The same three, with the checks that --only and --timing fine need. A
 * jump into the body of its own function is not timed. */
void encode_checked_call(Addr return_address, Addr target);
void encode_checked_jump(Addr target, Addr body, SizeT body_size);
void encode_checked_return(Addr target);

/* Ends the trace at ip, has a snapshot saved and starts afresh. */
void encode_trigger(Addr ip);

/* code.c: which code is where, and whether the collector has its bytes. */

void code_init(void);
/* fd is the file that was mapped, or -1 if that is not known. */
void code_mapped(Addr start, SizeT size, Int fd, Bool shared);
void code_moved(Addr from, Addr to, SizeT size);
void code_protected(Addr start, SizeT size, Bool writable, Bool executable);

/* Whether the instruction there is to be traced. */
Bool code_is_selected(Addr address);
Bool code_is_trigger(Addr address);
/* Whether the bytes may differ from those of a module. */
Bool code_may_change(Addr start, SizeT size);

struct range {
	Addr start;
	SizeT size;
};

/* Where a jump from that address is no tail call: its function, but for the
 * first byte. It is empty if that is not known. Only for --timing fine. */
struct range code_function_body(Addr address);

/* Sends those instructions of a block that the collector does not have, before
 * they run. ip is where the thread stands. */
void code_announce(const IRSB *block, Addr ip);
/* Drops the translations that code_announce has made stale. */
void code_discard_stale(void);

/* main.c */

/* The kernel's id of a thread. */
Int thread_id(ThreadId tid);
/* Stops the trace of the thread that ran last, if it is on. */
void interrupt_current(void);

/* events.c: system calls, signals and endings. */

void events_init(void);
/* Translated code calls this in place of encode_syscall. */
void events_syscall(UWord number);
void events_before_syscall(ThreadId tid, UInt number, const UWord *args);
/* The signal that the core is acting on strikes the thread. */
void events_signal(ThreadId tid, Bool fatal);
void events_thread_exit(ThreadId tid);

/* stacks.c: each thread's return addresses, if config.keeps_stacks. */

void stacks_init(void);
void stacks_new_thread(ThreadId tid);
void stacks_switch(ThreadId tid);
void stacks_enter_handler(ThreadId tid);
void stacks_leave_handler(ThreadId tid, Int number);
/* Each takes the stack pointer after the instruction. */
void stacks_call(Addr sp, Addr return_address);
void stacks_return(Addr sp, Addr target);
void stacks_jump(Addr sp);
/* Of the encoder's thread, which goes on at ip. syscall is a number or -1. */
void stacks_send(Addr ip, Int syscall);

/* instrument.c */

IRSB *instrument(VgCallbackClosure *closure, IRSB *in,
		 const VexGuestLayout *layout, const VexGuestExtents *extents,
		 const VexArchInfo *host, IRType guest_word, IRType host_word);

/* registers.c */

/* For a block that starts there, before it is instrumented. */
void registers_remove_stores(IRSB *block, Addr start);

/* flags.c */

/* Whether the code at that address is sure to overwrite the status flags before
 * it reads any. It is followed only within the page. */
Bool flags_are_overwritten(Addr address, Addr page);

/* floats.c: each takes the parts of a block in order, as they are copied. */

void floats_begin_block(void);
/* An instruction's bytes, without its prefixes. */
void floats_watch_insn(const UChar *op, const UChar *end);
/* Before the exit is copied. */
void floats_watch_exit(IRSB *out, const IRStmt *exit);
/* After any other statement is. */
void floats_watch_statement(IRSB *out, const IRStmt *s);

/* program.c: the program as it would be without Valgrind. */

/* Where the next tracer's Valgrind is to write its messages. */
extern Int log_fd;

Bool program_option(const HChar *arg);
/* Hides the tracer from the program, and opens the link. */
void program_start(void);
/* Sets the options of the next tracer. to_close is a descriptor, or -1. */
void program_relay(const HChar *argv0, Int to_close);
/* Memory that counts as the program's, or NULL. */
void *program_new_memory(SizeT size);
/* Copies as much of a string of the program's as is there and fits. */
void program_read_text(HChar *out, SizeT room, Addr address);
/* -1 if the string runs into memory that the program cannot read. */
Word program_text_length(Addr address);

/* syscalls.c and exec.c */

#define SYSCALL_ARGS 5
#define SYSCALL_GOES_ON 1

struct syscall {
	UWord number, args[SYSCALL_ARGS];
};

/* A new thread has got a copy of its parent's registers. */
void syscalls_start_thread(ThreadId tid);

/* Takes an execve or an execveat, and may change it. Returns SYSCALL_GOES_ON,
 * or minus the errno with which it fails. */
Word exec_prepare(struct syscall *call);
void exec_has_failed(void);

/* limits.c */

void limits_start(struct vki_rlimit file_limit);
/* The program's limit on open files. Setting it gives 0, or minus an errno. */
struct vki_rlimit limits_files(void);
Word limits_set_files(struct vki_rlimit limit);
/* Sets the real limits, just before an exec that cannot fail. */
void limits_hand_on(void);

/* threads.c */

/* Valgrind numbers threads from 1. */
#define THREAD_SLOTS (10240 + 1)

/* Zeros for every slot, which take memory only as they are used. */
void *threads_new_table(SizeT entry_size);
/* Whether Valgrind can make one more thread. */
Bool threads_make_room(void);

#endif
