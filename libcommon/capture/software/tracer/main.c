// SPDX-License-Identifier: GPL-2.0-or-later
/* main.c - Valgrind's hooks: threads, signals, system calls and mappings. */
#include "tracer.h"

#include "pub_tool_machine.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"

/* About a millisecond of running. */
#define BLOCKS_A_COMMIT 100000

struct thread {
	struct stream stream;
	/* pthread_setname_np() writes to another thread's file in /proc. */
	Int name_fd, named_tid;
};

static struct thread *threads; /* by Valgrind's number */
static ThreadId current; /* whose stream the encoder has */
static UInt living_threads;
static Bool exit_was_called, is_creating_thread;

/* The mmap() under way. It never blocks, so no other thread can run. */
static Int mapping_fd = -1;
static Bool mapping_is_shared;

Int thread_id(ThreadId tid)
{
	return threads[tid].stream.tid;
}

void interrupt_current(void)
{
	if (!flow.on)
		return;
	encode_interrupt(VG_(get_IP)(current));
	stacks_send(VG_(get_IP)(current), -1);
}

static void switch_to(ThreadId tid)
{
	if (tid == current)
		return;
	interrupt_current();
	encoder_switch(tid ? &threads[tid].stream : NULL);
	stacks_switch(tid);
	current = tid;
}

/* Valgrind leaves the program's code very often, mostly to translate more of
 * it. A thread counts as interrupted only once another one runs. */
static void on_start_code(ThreadId tid, ULong blocks)
{
	static ULong committed_at;

	switch_to(tid);
	if (blocks - committed_at >= BLOCKS_A_COMMIT) {
		committed_at = blocks;
		encoder_commit();
		if (flow.on)
			stacks_send(VG_(get_IP)(tid), -1);
	}
	if (!flow.on && !config.filtered)
		encode_resume(VG_(get_IP)(tid));
}

static void on_signal(ThreadId tid, Int number, Bool on_own_stack)
{
	if (tid == current)
		interrupt_current();
	events_signal(tid, False);
	stacks_enter_handler(tid);
}

static void on_thread_create(ThreadId parent, ThreadId child)
{
	threads[child] = (struct thread){ 0 };
	is_creating_thread = parent != VG_INVALID_THREADID;
	syscalls_start_thread(child);
	stacks_new_thread(child);
}

static void on_thread_start(ThreadId tid)
{
	threads[tid].stream.tid = VG_(gettid)();
	living_threads++;
}

/* The parent announces it, before it can run. So threads are recorded in the
 * order of their creation, whichever of them runs first. */
static void announce_thread(ThreadId parent, Int tid)
{
	link_event(PTK_MESSAGE_THREAD, tid, (ULong)thread_id(parent), NULL, 0);
	/* The collector can look up its id only while the thread is there. */
	if (config.nested)
		link_wait_for_collector();
}

static void on_thread_exit(ThreadId tid)
{
	if (tid == current)
		switch_to(VG_INVALID_THREADID);
	if (!threads[tid].stream.tid)
		return;
	events_thread_exit(tid);
	link_event(PTK_MESSAGE_EXIT, threads[tid].stream.tid, 0, NULL, 0);
	living_threads--;
	threads[tid].stream.tid = 0;
}

static void before_fork(ThreadId tid)
{
	switch_to(VG_INVALID_THREADID);
	link_before_fork();
}

static void in_forked_child(ThreadId tid)
{
	link_in_child();
	VG_(memset)(threads, 0, VG_N_THREADS * sizeof(*threads));
	threads[tid].stream.tid = VG_(gettid)();
	living_threads = 1;
	exit_was_called = False;
}

static void before_syscall(ThreadId tid, UInt number, UWord *args, UInt count)
{
	/* It may block for long. */
	encoder_commit();
	events_before_syscall(tid, number, args);
	mapping_fd = number == __NR_mmap ? (Int)args[4] : -1;
	mapping_is_shared = number == __NR_shmat ||
			    (number == __NR_mmap && args[3] & VKI_MAP_SHARED);
	if (number == __NR_exit_group ||
	    (number == __NR_exit && living_threads == 1))
		exit_was_called = True;
}

static void send_name(Int tid, Addr text, SizeT length)
{
	HChar name[VKI_TASK_COMM_LEN];

	program_read_text(
		name, length < sizeof(name) ? length + 1 : sizeof(name), text);
	link_event(PTK_MESSAGE_NAME, tid, 0, name, VG_(strlen)(name) + 1);
}

/* The thread whose name the file holds, or 0. */
static Int thread_named_by(Addr path_address)
{
	static const HChar directory[] = "/proc/self/task/";
	HChar path[48], *rest;
	Long tid;

	program_read_text(path, sizeof(path), path_address);
	if (VG_(strncmp)(path, directory, sizeof(directory) - 1) != 0)
		return 0;
	tid = VG_(strtoll10)(path + sizeof(directory) - 1, &rest);
	return VG_STREQ(rest, "/comm") ? (Int)tid : 0;
}

static void watch_names(struct thread *t, UInt number, const UWord *args,
			UWord result)
{
	Int named = t->named_tid;

	t->named_tid = number == __NR_openat ? thread_named_by(args[1]) : 0;
	if (t->named_tid)
		t->name_fd = (Int)result;
	else if (number == __NR_write && named && (Int)args[0] == t->name_fd)
		send_name(named, args[1], result);
	else if (number == __NR_prctl && args[0] == VKI_PR_SET_NAME)
		send_name(t->stream.tid, args[1], VKI_TASK_COMM_LEN);
}

static void after_syscall(ThreadId tid, UInt number, UWord *args, UInt count,
			  SysRes result)
{
	link_after_fork();
	if (is_creating_thread && !sr_isError(result))
		announce_thread(tid, (Int)sr_Res(result));
	is_creating_thread = False;
	if (number == __NR_execve || number == __NR_execveat)
		exec_has_failed();
	if (number == __NR_brk && args[0] > VG_(brk_limit))
		WARN_ONCE("brk has failed: under the software tracer it gives "
			  "16 GB, or 768 MB to a program at a fixed address");
	if (!sr_isError(result))
		watch_names(&threads[tid], number, args, sr_Res(result));
}

static void on_first_mapping(Addr start, SizeT size, Bool readable,
			     Bool writable, Bool executable, ULong debug_info)
{
	code_mapped(start, size, VG_(cl_exec_fd), False);
}

static void on_mapping(Addr start, SizeT size, Bool readable, Bool writable,
		       Bool executable, ULong debug_info)
{
	code_mapped(start, size, mapping_fd, mapping_is_shared);
}

static void on_protect(Addr start, SizeT size, Bool readable, Bool writable,
		       Bool executable)
{
	code_protected(start, size, writable, executable);
}

static UInt needs_self_check(void *closure, VexRegisterUpdates *updates,
			     const VexGuestExtents *extents)
{
	return code_may_change(extents->base[0], extents->len[0]);
}

VexTranslateResult __real_LibVEX_Translate(VexTranslateArgs *args);
VexTranslateResult __wrap_LibVEX_Translate(VexTranslateArgs *args);

/* Valgrind's --smc-check either misses patched and doubly mapped files, or
 * slows down all code. We know which code can change. */
VexTranslateResult __wrap_LibVEX_Translate(VexTranslateArgs *args)
{
	const VgCallbackClosure *closure = args->callback_opaque;
	VexTranslateResult result;

	switch_to(closure->tid);
	args->needs_self_check = needs_self_check;
	result = __real_LibVEX_Translate(args);
	code_discard_stale();
	return result;
}

void __real_vgPlain_disp_run_translations(HWord *results, UChar *state,
					  Addr code);
void __wrap_vgPlain_disp_run_translations(HWord *results, UChar *state,
					  Addr code);

/* No hook tells a tool where a thread's state is. */
void __wrap_vgPlain_disp_run_translations(HWord *results, UChar *state,
					  Addr code)
{
	encoder_set_state(state);
	__real_vgPlain_disp_run_translations(results, state, code);
	encoder_set_state(NULL);
}

ULong __wrap_vgPlain_di_notify_mmap(Addr start, Bool own, Int fd);

/* Reading symbols and DWARF takes most of Valgrind's start-up, can fail on a
 * new compiler's output, and serves only tools that report errors. */
ULong __wrap_vgPlain_di_notify_mmap(Addr start, Bool own, Int fd)
{
	return 0;
}

void __wrap_sanityCheckIRSB(const IRSB *block, const HChar *caller, Bool flat,
			    IRType guest_word);

/* Checking the types of each block again and again takes an eighth of the time
 * of translation. Take this out while changing instrument.c. */
void __wrap_sanityCheckIRSB(const IRSB *block, const HChar *caller, Bool flat,
			    IRType guest_word)
{
}

static void start(void)
{
	VexControl *vex = &VG_(clo_vex_control);

	/* Otherwise a block holds instructions that may not run. */
	vex->guest_chase = False;
	vex->iropt_unroll_thresh = 0;
	/* Otherwise the address of a fault is that of an earlier instruction.
	 * registers.c removes the stores that nothing can see. */
	vex->iropt_register_updates_default = VexRegUpdAllregsAtEachInsn;

	threads = threads_new_table(sizeof(*threads));
	events_init();
	stacks_init();
	code_init();
	program_start();
	VG_(atfork)(before_fork, NULL, in_forked_child);
}

static void finish(Int status)
{
	switch_to(VG_INVALID_THREADID);
	if (!exit_was_called)
		link_event(PTK_MESSAGE_CRASH, VG_(getpid)(), 0, NULL, 0);
	link_end(PTK_REQUEST_END);
}

static void print_no_usage(void)
{
}

static void describe(void)
{
	VG_(details_name)("ptk-tracer");
	VG_(details_version)(NULL);
	VG_(details_description)("Intel PT in software");
	VG_(details_copyright_author)("Part of ptkit, under the GNU GPL.");
	VG_(details_bug_reports_to)("the maintainers of ptkit");
	VG_(details_avg_translation_sizeB)(260);

	VG_(basic_tool_funcs)(start, instrument, finish);
	VG_(needs_command_line_options)(program_option, print_no_usage,
					print_no_usage);
	VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
	VG_(track_start_client_code)(on_start_code);
	VG_(track_pre_deliver_signal)(on_signal);
	VG_(track_post_deliver_signal)(stacks_leave_handler);
	VG_(track_pre_thread_ll_create)(on_thread_create);
	VG_(track_pre_thread_first_insn)(on_thread_start);
	VG_(track_pre_thread_ll_exit)(on_thread_exit);
	VG_(track_new_mem_startup)(on_first_mapping);
	VG_(track_new_mem_mmap)(on_mapping);
	VG_(track_copy_mem_remap)(code_moved);
	VG_(track_change_mem_mprotect)(on_protect);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
