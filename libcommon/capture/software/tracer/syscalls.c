// SPDX-License-Identifier: GPL-2.0-or-later
/* syscalls.c - the system calls that Valgrind lacks, limits or dies of.
 *
 * Each is answered here, or turned into one that Valgrind does well. The
 * program finds its registers as the kernel would leave them.
 */
#include "tracer.h"

#include "pub_tool_machine.h"

#define SHARING (VKI_CLONE_VM | VKI_CLONE_FS | VKI_CLONE_FILES)
#define LEAST_CLONE_ARGS 64

struct clone_args {
	ULong flags, pidfd, child_tid, parent_tid, exit_signal;
	ULong stack, stack_size, tls, set_tid, set_tid_size, cgroup;
};

#define REGISTER(name) offsetof(VexGuestAMD64State, guest_##name)

static const UInt arg_registers[] = { REGISTER(RDI), REGISTER(RSI),
				      REGISTER(RDX), REGISTER(R10),
				      REGISTER(R8) };

/* The program's own form of the call under way, if that was changed. Such a
 * call never blocks before it has made its thread. */
static const struct syscall *original;
/* Its clone3 has just failed. A C library goes on to try clone. */
static ThreadId refused_clone3;

static void get_register(ThreadId tid, UInt offset, UWord *value)
{
	VG_(get_shadow_regs_area)(tid, (UChar *)value, 0, offset,
				  sizeof(*value));
}

static void set_register(ThreadId tid, UInt offset, UWord value)
{
	VG_(set_shadow_regs_area)(tid, 0, offset, sizeof(value),
				  (const UChar *)&value);
}

static void set_args(ThreadId tid, const struct syscall *call)
{
	for (UInt i = 0; i < SYSCALL_ARGS; i++)
		set_register(tid, arg_registers[i], call->args[i]);
}

void syscalls_start_thread(ThreadId tid)
{
	if (original)
		set_args(tid, original);
	original = NULL;
}

static Bool is_thread(UWord flags)
{
	return (flags & (SHARING | VKI_CLONE_VFORK)) == SHARING;
}

static Bool is_fork(UWord flags)
{
	UWord allowed = flags & VKI_CLONE_VFORK ? VKI_CLONE_VM : 0;

	return !(flags & (SHARING | VKI_CLONE_SETTLS) & ~allowed);
}

static Word prepare_clone(UWord flags)
{
	if (is_thread(flags) && !threads_make_room()) {
		WARN_ONCE("a process has 10,240 threads, which is the software "
			  "tracer's limit; making another fails with EAGAIN");
		return -VKI_EAGAIN;
	}
	if (is_thread(flags) || is_fork(flags))
		return SYSCALL_GOES_ON;
	WARN_ONCE("the program calls clone for what is neither a thread nor a "
		  "fork, which fails with EINVAL under the software tracer");
	return -VKI_EINVAL;
}

static Word prepare_clone3(ThreadId tid, struct syscall *call)
{
	struct clone_args a = { 0 };
	SizeT size = call->args[1];
	Bool has_pidfd;

	if (size < LEAST_CLONE_ARGS)
		return -VKI_EINVAL;
	if (!VG_(am_is_valid_for_client)(call->args[0], size, VKI_PROT_READ))
		return -VKI_EFAULT;
	VG_(memcpy)(&a, guest_memory(call->args[0]), VG_MIN(size, sizeof(a)));
	has_pidfd = (a.flags & VKI_CLONE_PIDFD) != 0;
	if (a.exit_signal > _VKI_NSIG || !a.stack != !a.stack_size)
		return -VKI_EINVAL;
	if (size > sizeof(a) || a.flags >> 32 || a.flags & VKI_CSIGNAL ||
	    a.set_tid || (has_pidfd && a.flags & VKI_CLONE_PARENT_SETTID)) {
		refused_clone3 = tid;
		return -VKI_ENOSYS;
	}
	*call = (struct syscall){
		__NR_clone,
		{ a.flags | a.exit_signal, a.stack + a.stack_size,
		  has_pidfd ? a.pidfd : a.parent_tid, a.child_tid, a.tls }
	};
	return prepare_clone(a.flags);
}

/* Either address may be 0. */
static Word exchange_file_limit(Addr new, Addr old)
{
	struct vki_rlimit before = limits_files();
	Word result = 0;

	if ((new && !VG_(am_is_valid_for_client)(new, sizeof(before),
						 VKI_PROT_READ)) ||
	    (old &&
	     !VG_(am_is_valid_for_client)(old, sizeof(before), VKI_PROT_WRITE)))
		return -VKI_EFAULT;
	if (new)
		result = limits_set_files(
			*(const struct vki_rlimit *)guest_memory(new));
	if (old && !result)
		*(struct vki_rlimit *)guest_memory(old) = before;
	return result;
}

static Word prepare(ThreadId tid, struct syscall *call)
{
	const UWord *args = call->args;

	switch (call->number) {
	case __NR_clone:
		return prepare_clone(args[0]);
	case __NR_clone3:
		return prepare_clone3(tid, call);
	case __NR_execve:
	case __NR_execveat:
		return exec_prepare(call);
	case __NR_getrlimit:
		if ((UInt)args[0] == VKI_RLIMIT_NOFILE && args[1])
			return exchange_file_limit(0, args[1]);
		break;
	case __NR_setrlimit:
		if ((UInt)args[0] == VKI_RLIMIT_NOFILE && args[1])
			return exchange_file_limit(args[1], 0);
		break;
	case __NR_prlimit64:
		if ((UInt)args[1] == VKI_RLIMIT_NOFILE &&
		    (!(Int)args[0] || (Int)args[0] == VG_(getpid)()))
			return exchange_file_limit(args[2], args[3]);
		break;
	}
	return SYSCALL_GOES_ON;
}

static void warn_of_clone3(ThreadId tid, UWord next_call)
{
	if (tid != refused_clone3)
		return;
	refused_clone3 = 0;
	if (next_call != __NR_clone)
		WARN_ONCE("the program asks clone3 for more than clone can do, "
			  "which fails with ENOSYS under the software tracer");
}

void __real_vgPlain_client_syscall(ThreadId tid, UInt reason);
void __wrap_vgPlain_client_syscall(ThreadId tid, UInt reason);

void __wrap_vgPlain_client_syscall(ThreadId tid, UInt reason)
{
	struct syscall given, call;
	Word result;

	get_register(tid, REGISTER(RAX), &given.number);
	for (UInt i = 0; i < SYSCALL_ARGS; i++)
		get_register(tid, arg_registers[i], &given.args[i]);
	warn_of_clone3(tid, given.number);
	call = given;
	result = prepare(tid, &call);
	original = NULL;
	if (result != SYSCALL_GOES_ON) {
		set_register(tid, REGISTER(RAX), (UWord)result);
	} else if (VG_(memcmp)(&call, &given, sizeof(call)) == 0) {
		__real_vgPlain_client_syscall(tid, reason);
	} else {
		original = &given;
		set_register(tid, REGISTER(RAX), call.number);
		set_args(tid, &call);
		__real_vgPlain_client_syscall(tid, reason);
		set_args(tid, &given);
	}
}

SysRes __real_vgPlain_do_syscall(UWord number, UWord a, UWord b, UWord c,
				 UWord d, UWord e, UWord f, UWord g, UWord h);
SysRes __wrap_vgPlain_do_syscall(UWord number, UWord a, UWord b, UWord c,
				 UWord d, UWord e, UWord f, UWord g, UWord h);

/* Valgrind's own calls. It does not come back from either of these. */
SysRes __wrap_vgPlain_do_syscall(UWord number, UWord a, UWord b, UWord c,
				 UWord d, UWord e, UWord f, UWord g, UWord h)
{
	if (number == __NR_execve)
		limits_hand_on();
	else if (number == __NR_exit_group)
		link_end(PTK_REQUEST_FAILED);
	return __real_vgPlain_do_syscall(number, a, b, c, d, e, f, g, h);
}
