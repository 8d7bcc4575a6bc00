// SPDX-License-Identifier: GPL-2.0-or-later
/* events.c - report system calls, signals, and how each thread ends. */
#include "tracer.h"

#include "pub_tool_machine.h"
#include "pub_tool_threadstate.h"

/* VgSrc_FatalSig, which the installed headers do not declare. */
#define REASON_FATAL_SIGNAL 3

/* The core shows each signal to its gdbserver just before it acts on it. */
static vki_siginfo_t latest;

/* How the process ends, and the thread that has called exit(); where that is
 * not known, the kind is 0. */
static struct ptk_thread_event_body process_ending;

static struct ptk_thread_event_body *thread_endings;

static void send_event(Int tid, const struct ptk_thread_event_body *body)
{
	link_event(PTK_MESSAGE_EVENT, tid, 0, body, sizeof(*body));
}

void events_init(void)
{
	thread_endings = threads_new_table(sizeof(*thread_endings));
}

void events_syscall(UWord number)
{
	send_event(encoder_tid(),
		   &(struct ptk_thread_event_body){ .kind = PTK_THREAD_SYSCALL,
						    .number = (Int)number });
	encode_syscall();
	stacks_send(VG_(get_IP)(VG_(get_running_tid)()), (Int)number);
}

void events_before_syscall(ThreadId tid, UInt number, const UWord *args)
{
	struct ptk_thread_event_body ending = { .kind = PTK_THREAD_ENDING,
						.number = args[0] & 0xff };

	if (number == __NR_exit_group && !process_ending.kind)
		process_ending = ending;
	ending.flags = PTK_THREAD_ALONE;
	if (number == __NR_exit)
		thread_endings[tid] = ending;
}

void events_thread_exit(ThreadId tid)
{
	struct ptk_thread_event_body *own = &thread_endings[tid];

	if (own->kind || process_ending.kind)
		send_event(thread_id(tid), own->kind ? own : &process_ending);
	own->kind = 0;
}

static Bool is_fault(const vki_siginfo_t *info)
{
	Int number = info->si_signo;

	/* A general protection fault has SI_KERNEL, and no address. */
	return info->si_code > 0 && info->si_code < 0x80 &&
	       (number == VKI_SIGSEGV || number == VKI_SIGBUS ||
		number == VKI_SIGILL || number == VKI_SIGFPE);
}

void events_signal(ThreadId tid, Bool fatal)
{
	struct ptk_thread_event_body body = {
		.kind = PTK_THREAD_SIGNAL,
		.flags = fatal ? PTK_THREAD_FATAL : 0,
		.number = latest.si_signo,
		.code = latest.si_code,
		.ip = VG_(get_IP)(tid),
	};

	if (is_fault(&latest)) {
		body.flags |= PTK_THREAD_FAULT;
		body.value = (Addr)latest._sifields._sigfault._addr;
		/* The kernel gave the address of the translated code. */
		if (body.number == VKI_SIGILL || body.number == VKI_SIGFPE)
			body.value = body.ip;
		/* Valgrind's own reservations are no mappings of the program's.
		 */
		if (body.number == VKI_SIGSEGV &&
		    !VG_(am_is_valid_for_client)(body.value, 1, VKI_PROT_NONE))
			body.code = VKI_SEGV_MAPERR;
	}
	send_event(thread_id(tid), &body);
}

Bool __wrap_vgPlain_gdbserver_report_signal(vki_siginfo_t *info, ThreadId tid);

/* True lets the signal through. */
Bool __wrap_vgPlain_gdbserver_report_signal(vki_siginfo_t *info, ThreadId tid)
{
	latest = *info;
	return True;
}

void __real_vgPlain_nuke_all_threads_except(ThreadId tid, Int reason);
void __wrap_vgPlain_nuke_all_threads_except(ThreadId tid, Int reason);

/* No hook tells a tool of a signal that has no handler. */
void __wrap_vgPlain_nuke_all_threads_except(ThreadId tid, Int reason)
{
	if (reason == REASON_FATAL_SIGNAL && !process_ending.kind) {
		interrupt_current();
		events_signal(tid, True);
		process_ending = (struct ptk_thread_event_body){
			.kind = PTK_THREAD_ENDING,
			.flags = PTK_THREAD_FATAL,
			.number = latest.si_signo
		};
	}
	__real_vgPlain_nuke_all_threads_except(tid, reason);
}
