/* refusal.c - from an errno of the kernel to its cause and its remedy. */
#include "capture/hardware/diagnose.h"

#include "capture/hardware/sysfs.h"
#include "cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

#define SECCOMP_FILTER 2
#define PARANOID_UNKNOWN INT32_MIN

bool ptk_finding_set(struct ptk_finding *found, const char *cause,
		     const char *fmt, ...)
{
	va_list args;

	found->cause = cause;
	found->remedy[0] = '\0';
	va_start(args, fmt);
	vsnprintf(found->evidence, sizeof(found->evidence), fmt, args);
	va_end(args);
	return true;
}

bool ptk_finding_advise(struct ptk_finding *found, const char *fmt, ...)
{
	size_t len = strlen(found->remedy);
	va_list args;

	va_start(args, fmt);
	vsnprintf(found->remedy + len, sizeof(found->remedy) - len, fmt, args);
	va_end(args);
	return true;
}

int ptk_finding_error(const struct ptk_finding *found, const char *what,
		      struct ptk_error *err)
{
	return ptk_error_set(err, "%s: %s%s%s", what, found->evidence,
			     *found->remedy ? ". Remedy: " : "", found->remedy);
}

static bool in_container(void)
{
	return ptk_sysfs_exists("/.dockerenv") ||
	       ptk_sysfs_exists("/run/.containerenv") ||
	       ptk_sysfs_exists("/var/run/secrets/kubernetes.io") ||
	       getenv("KUBERNETES_SERVICE_HOST");
}

static bool capable(int capability)
{
	return (uint64_t)ptk_sysfs_status(0, "CapEff", 16, 0) >> capability & 1;
}

static void advise_container(struct ptk_finding *found, const char *capability)
{
	ptk_finding_advise(found,
			   "Docker and Podman: --cap-add %s; Kubernetes: "
			   "securityContext.capabilities.add: [\"%s\"]",
			   capability, capability);
}

/* The highest perf_event_paranoid that lets anyone open the event. */
static int paranoid_needed(const struct perf_event_attr *attr, pid_t pid)
{
	if (pid == -1)
		return 0;
	return attr->exclude_kernel ? 2 : 1;
}

static void explain_paranoid(int64_t level, int needed,
			     struct ptk_finding *found)
{
	static const char *const forbidden[] = { "recording whole CPUs",
						 "events in kernel mode",
						 "all performance events" };
	/* Debian's level 3 does not know CAP_PERFMON. */
	const char *capability = level > 2 ? "SYS_ADMIN" : "PERFMON";
	bool contained = in_container();

	ptk_finding_set(found, contained ? "capability" : "paranoid",
			"kernel.perf_event_paranoid is %" PRId64
			", which forbids %s without CAP_%s%s",
			level, forbidden[level > 2 ? 2 : needed], capability,
			contained ? ", and this container lacks that" : "");
	if (contained) {
		advise_container(found, capability);
		ptk_finding_advise(found, "; or on the host: ");
	} else {
		ptk_finding_advise(found, "run as root, or: ");
	}
	ptk_finding_advise(found, "sysctl kernel.perf_event_paranoid=%d",
			   needed);
}

static void explain_access(const struct perf_event_attr *attr, pid_t pid,
			   struct ptk_finding *found)
{
	int64_t level = ptk_sysfs_number(10, PARANOID_UNKNOWN,
					 PTK_SYSCTL "/perf_event_paranoid");
	int needed = paranoid_needed(attr, pid);
	bool exempt =
		capable(CAP_SYS_ADMIN) || (level <= 2 && capable(CAP_PERFMON));

	if (level > needed && !exempt) {
		explain_paranoid(level, needed, found);
	} else if (pid > 0 && !exempt) {
		ptk_finding_set(found, "owner",
				"process %d is another user's, or has more "
				"privilege than this one",
				pid);
		ptk_finding_advise(found, "run as its user or as root");
	} else {
		ptk_finding_set(found, "security",
				"the kernel denies access although "
				"kernel.perf_event_paranoid or this process's "
				"capabilities allow it");
		ptk_finding_advise(
			found, "look for a denial by SELinux or AppArmor in "
			       "the audit log; capabilities do not count in "
			       "a user namespace, as in a rootless container");
	}
}

static bool explain_seccomp(struct ptk_finding *found)
{
	struct perf_event_attr plain =
		ptk_user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int code = ptk_event_try(&plain, 0, -1, -1);

	/* A filter cannot look into the attr: it refuses all or none. */
	if ((code != EPERM && code != ENOSYS) ||
	    ptk_sysfs_status(0, "Seccomp", 10, 0) != SECCOMP_FILTER)
		return false;
	ptk_finding_set(found, "seccomp",
			"a seccomp filter blocks perf_event_open, as a "
			"container's does by default");
	advise_container(found, "PERFMON");
	return ptk_finding_advise(found,
				  ", or seccompProfile.type: Unconfined; "
				  "systemd: SystemCallFilter=perf_event_open");
}

static void explain_permission(const struct perf_event_attr *attr,
			       struct ptk_finding *found)
{
	if (attr->sample_type & PERF_SAMPLE_REGS_INTR) {
		ptk_finding_set(found, "security",
				"the kernel is locked down, and keeps its "
				"registers to itself");
		ptk_finding_advise(found, "leave out --registers");
		return;
	}
	ptk_finding_set(found, "security",
			"a security policy forbids perf_event_open");
	ptk_finding_advise(found, "run as root, or look for the denial in the "
				  "audit log");
}

static void explain_busy(const struct perf_event_attr *attr,
			 struct ptk_finding *found)
{
	bool pt = attr->type ==
		  ptk_sysfs_number(10, -1, PTK_PMUS "/" PTK_PT_PMU "/type");

	ptk_finding_set(
		found, "busy", "%s",
		pt ? "Intel PT is busy: another recording has it, or "
		     "uses the LBR or BTS, which some CPUs cannot run "
		     "beside it" :
		     "another recording has the hardware to itself, or "
		     "runs Intel PT, which excludes the LBR on some CPUs");
	ptk_finding_advise(found, "end the other recording (perf, gdb's record "
				  "btrace, a profiling agent)");
	if (pt)
		ptk_finding_advise(found, ", or use --backend software");
}

static void explain_invalid(const struct perf_event_attr *attr, int code,
			    struct ptk_finding *found)
{
	int64_t most = ptk_sysfs_number(
		10, INT64_MAX, PTK_SYSCTL "/perf_event_max_sample_rate");

	if (attr->freq && attr->sample_freq > (uint64_t)most) {
		ptk_finding_set(found, "rate",
				"%" PRIu64 " samples a second are more than "
				"kernel.perf_event_max_sample_rate, %" PRId64,
				(uint64_t)attr->sample_freq, most);
		ptk_finding_advise(found, "lower -F, or raise that setting");
		return;
	}
	ptk_finding_set(found, "unsupported",
			"the kernel does not support it on this CPU%s (%s)",
			attr->sample_period ? " with these options" : "",
			strerror(code));
	ptk_finding_advise(found, "ptk-probe shows what this machine records, "
				  "and --events lists its events");
}

void ptk_diagnose_refusal(const struct perf_event_attr *attr, pid_t pid,
			  int code, struct ptk_finding *found)
{
	if ((code == EPERM || code == ENOSYS) && explain_seccomp(found))
		return;
	switch (code) {
	case EACCES:
		explain_access(attr, pid, found);
		break;
	case EPERM:
		explain_permission(attr, found);
		break;
	case EBUSY:
		explain_busy(attr, found);
		break;
	case ENOSYS:
		ptk_finding_set(found, "kernel",
				"this kernel has no perf_event_open");
		ptk_finding_advise(found, "use one with CONFIG_PERF_EVENTS, "
					  "outside gVisor and qemu-user");
		break;
	case ESRCH:
		ptk_finding_set(found, "gone", "there is no process %d", pid);
		break;
	case EMFILE:
	case ENFILE:
		ptk_finding_set(found, "files",
				"each event needs a file descriptor for each "
				"thread and CPU, and there are too few");
		ptk_finding_advise(found, "raise the hard limit of ulimit -n");
		break;
	default:
		explain_invalid(attr, code, found);
	}
}

bool ptk_diagnose_ibs(const struct perf_event_attr *attr, pid_t pid,
		      struct ptk_finding *found)
{
	struct perf_event_attr plain = {
		.size = sizeof(plain),
		.type = (uint32_t)ptk_sysfs_number(
			10, 0, PTK_PMUS "/" PTK_IBS_PMU "/type"),
		.sample_period = 1 << 20,
		.disabled = 1,
	};

	if (attr->branch_sample_type)
		return ptk_finding_set(found, "unsupported",
				       "AMD's IBS has no branch records") &&
		       ptk_finding_advise(
			       found, "sample cycles, or leave out the LBR");
	if (attr->exclude_kernel || attr->exclude_user)
		return ptk_finding_set(found, "unsupported",
				       "AMD's IBS always samples both user "
				       "mode and the kernel") &&
		       ptk_finding_advise(found,
					  "leave out the modifiers u and k");
	if (pid != -1 && ptk_event_try(&plain, 0, -1, -1) == EINVAL)
		return ptk_finding_set(found, "kernel",
				       "before Linux 6.2, AMD's IBS records "
				       "only whole CPUs") &&
		       ptk_finding_advise(found, "add -a");
	return false;
}

void ptk_diagnose_mapping(int code, uint64_t bytes, struct ptk_finding *found)
{
	struct rlimit limit = { 0 };

	if (code != EPERM) {
		ptk_finding_set(found, "memory",
				"the kernel cannot supply %" PRIu64
				" KiB for buffers (%s)",
				bytes >> 10, strerror(code));
		ptk_finding_advise(found, "free some memory");
		return;
	}
	getrlimit(RLIMIT_MEMLOCK, &limit);
	ptk_finding_set(
		found, "mlock",
		"even %" PRIu64 " KiB of buffers exceed what is left of the "
		"limit on locked memory: kernel.perf_event_mlock_kb, %" PRId64
		" for each CPU and shared by this user's recordings, and then "
		"ulimit -l, %" PRIu64,
		bytes >> 10,
		ptk_sysfs_number(10, 0, PTK_SYSCTL "/perf_event_mlock_kb"),
		(uint64_t)limit.rlim_cur >> 10);
	ptk_finding_advise(
		found, "raise either, or end this user's other recordings; ");
	advise_container(found, "IPC_LOCK");
}
