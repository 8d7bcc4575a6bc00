// SPDX-License-Identifier: GPL-2.0-or-later
/* program.c - give the program the arguments, environment and descriptors that
 * it would have had without Valgrind, and follow it through exec.
 *
 * The tracer is one executable that needs no other file of Valgrind's. For an
 * exec the core runs "the launcher" with our arguments, and we are that too.
 */
#include "tracer.h"

#include "pub_tool_clientstate.h"
#include "pub_tool_options.h"

/* Stands for Valgrind's directory, so that its traces can be told. */
#define NO_DIRECTORY "/ptk-tracer"
#define PRELOAD "LD_PRELOAD="
#define AT_NULL 0
#define X_OK 1

/* An option that we hand on to the next program with a new value. */
struct relayed {
	const HChar *prefix;
	HChar text[VKI_PATH_MAX + 16];
};

static struct relayed socket_option = { .prefix = "--socket=" };
static struct relayed log_option = { .prefix = "--log-fd=" };
static struct relayed argv0_option = { .prefix = "--argv0=" };
static struct relayed self_option = { .prefix = "--self=" };
static Int socket_fd, log_fd;
static struct vki_rlimit real_file_limit;

HChar *__real_vgPlain_getenv(const HChar *name);
const HChar *__wrap_vgPlain_getenv(const HChar *name);

/* The core asks for these before it calls the tool. */
const HChar *__wrap_vgPlain_getenv(const HChar *name)
{
	if (VG_STREQ(name, "VALGRIND_LAUNCHER") ||
	    VG_STREQ(name, "VALGRIND_LIB"))
		return NO_DIRECTORY;
	return __real_vgPlain_getenv(name);
}

static Bool starts_with(const HChar *text, const HChar *prefix)
{
	return VG_(strncmp)(text, prefix, VG_(strlen)(prefix)) == 0;
}

Bool program_option(const HChar *arg)
{
	Bool ours = starts_with(arg, socket_option.prefix) ||
		    starts_with(arg, argv0_option.prefix) ||
		    starts_with(arg, self_option.prefix);

	return VG_(check_clom)(cloP, arg, "", ours);
}

/* Returns the value that the option has, and takes it over. */
static const HChar *take_option(struct relayed *option)
{
	for (Word i = 0; i < VG_(sizeXA)(VG_(args_for_valgrind)); i++) {
		HChar **arg = VG_(indexXA)(VG_(args_for_valgrind), i);
		const HChar *given = *arg;

		if (starts_with(given, option->prefix)) {
			*arg = VG_(strcpy)(option->text, option->prefix);
			return given + VG_(strlen)(option->prefix);
		}
	}
	VG_(fmsg)("ptk-capture runs this program; it has no use of its own\n");
	VG_(exit)(2);
}

void __real_vgPlain_split_up_argv(Int argc, HChar **argv);
void __wrap_vgPlain_split_up_argv(Int argc, HChar **argv);

/* A program that runs /proc/self/exe means itself, not us. */
void __wrap_vgPlain_split_up_argv(Int argc, HChar **argv)
{
	const HChar *self;

	__real_vgPlain_split_up_argv(argc, argv);
	self = take_option(&self_option);
	if (VG_STREQ(VG_(args_the_exename), "/proc/self/exe"))
		VG_(args_the_exename) = self;
}

static void relay_self(void)
{
	SizeT used = VG_(sprintf)(self_option.text, "%s", self_option.prefix);
	HChar link[32];

	VG_(sprintf)(link, "/proc/self/fd/%d", VG_(cl_exec_fd));
	VG_(readlink)(link, self_option.text + used, VKI_PATH_MAX);
}

/* Moves a descriptor among those that Valgrind keeps from the program. */
static Int take_descriptor(struct relayed *option)
{
	Int fd = VG_(safe_fd)((Int)VG_(strtoll10)(take_option(option), NULL));

	VG_(sprintf)(option->text, "%s%d", option->prefix, fd);
	return fd;
}

/* Returns False if the variable is Valgrind's alone. */
static Bool restore_variable(HChar *variable)
{
	HChar *own;

	if (!starts_with(variable, PRELOAD NO_DIRECTORY "/"))
		return !VG_STREQ(variable, "VALGRIND_LIB=" NO_DIRECTORY);
	own = VG_(strchr)(variable, ':');
	if (own)
		VG_(memmove)(variable + sizeof(PRELOAD) - 1, own + 1,
			     VG_(strlen)(own));
	return own != NULL;
}

/* The auxiliary vector has to follow the environment directly. */
static void restore_environment(void)
{
	HChar **kept = VG_(client_envp);
	UWord *auxv = VG_(client_auxv);
	SizeT words = 2;

	for (HChar **variable = kept; *variable; variable++)
		if (restore_variable(*variable))
			*kept++ = *variable;
	*kept++ = NULL;
	while (auxv[words - 2] != AT_NULL)
		words += 2;
	VG_(client_auxv) = VG_(memmove)(kept, auxv, words * sizeof(*auxv));
}

/* Valgrind makes argv[0] the path of the program. */
static void restore_argv0(const HChar *name)
{
	UWord count = 1 + (UWord)VG_(sizeXA)(VG_(args_for_client));
	HChar **argv = VG_(client_envp) - 1 - count;
	SizeT length = VG_(strlen)(name), room;
	SysRes memory;

	/* A script's interpreter comes first, and the kernel does the same. */
	if ((UWord)argv[-1] != count)
		return;
	room = VG_(strlen)(argv[0]);
	if (length <= room) {
		argv[0] = VG_(strcpy)(argv[0] + room - length, name);
		return;
	}
	memory = VG_(am_mmap_anon_float_client)(VG_PGROUNDUP(length + 1),
						VKI_PROT_READ | VKI_PROT_WRITE);
	if (!sr_isError(memory))
		argv[0] = VG_(strcpy)(guest_memory(sr_Res(memory)), name);
}

void program_start(void)
{
	static HChar own_path[VKI_PATH_MAX];
	const HChar *slash = VG_(strrchr)(VG_(args_the_exename), '/');
	HChar name[VKI_TASK_COMM_LEN] = "";

	socket_fd = take_descriptor(&socket_option);
	log_fd = take_descriptor(&log_option);
	restore_argv0(take_option(&argv0_option));
	restore_environment();
	relay_self();
	VG_(readlink)("/proc/self/exe", own_path, sizeof(own_path) - 1);
	VG_(name_of_launcher) = own_path;

	VG_(strncpy)(name, slash ? slash + 1 : VG_(args_the_exename),
		     sizeof(name) - 1);
	VG_(prctl)(VKI_PR_SET_NAME, (UWord)name, 0, 0, 0);
	link_open(socket_fd, name);
}

void program_read_text(HChar *out, SizeT room, Addr address)
{
	for (SizeT i = 0; i + 1 < room; i++, address++) {
		if ((!i || VG_IS_PAGE_ALIGNED(address)) &&
		    !VG_(am_is_valid_for_client)(address, 1, VKI_PROT_READ))
			break;
		if (!(*out++ = *(const HChar *)guest_memory(address)))
			return;
	}
	*out = '\0';
}

/* Whether exec would work, but not under Valgrind: the program gains
 * privileges, cannot be read, or is not for x86-64. */
static Bool must_run_natively(const HChar *path)
{
	UChar header[20] = { 0 };
	Bool is_setuid = False;
	struct vg_stat st;
	Int fd;

	if (sr_isError(VG_(stat)(path, &st)) || !VKI_S_ISREG(st.mode) ||
	    raw_syscall(__NR_access, (UWord)path, X_OK, 0, 0) < 0)
		return False;
	VG_(check_executable)(&is_setuid, path, False);
	fd = VG_(fd_open)(path, VKI_O_RDONLY, 0);
	if (fd < 0)
		return True;
	VG_(read)(fd, header, sizeof(header));
	VG_(close)(fd);
	return is_setuid || ptk_tracer_is_foreign(header);
}

static void read_exec_path(HChar *path, Int directory, Addr address)
{
	HChar given[VKI_PATH_MAX];

	program_read_text(given, sizeof(given), address);
	if (directory == VKI_AT_FDCWD || *given == '/')
		VG_(strcpy)(path, given);
	else
		VG_(snprintf)(path, VKI_PATH_MAX, "/proc/self/fd/%d%s%s",
			      directory, *given ? "/" : "", given);
}

/* The program only believes that it has its limit on open files. The real one
 * is higher, and would grow with each exec. */
static void lower_file_limit(void)
{
	struct vki_rlimit limit;

	VG_(getrlimit)(VKI_RLIMIT_NOFILE, &real_file_limit);
	limit = real_file_limit;
	limit.rlim_cur = (UWord)VG_(fd_soft_limit);
	VG_(setrlimit)(VKI_RLIMIT_NOFILE, &limit);
}

void program_after_exec(void)
{
	VG_(setrlimit)(VKI_RLIMIT_NOFILE, &real_file_limit);
}

void program_before_exec(Int directory, Addr path_address, Addr argv)
{
	SizeT used = VG_(sprintf)(argv0_option.text, "%s", argv0_option.prefix);
	HChar path[VKI_PATH_MAX];
	UWord flags;

	read_exec_path(path, directory, path_address);
	if (VG_(am_is_valid_for_client)(argv, sizeof(Addr), VKI_PROT_READ))
		program_read_text(argv0_option.text + used, VKI_PATH_MAX,
				  *(const Addr *)guest_memory(argv));
	VG_(clo_trace_children) = link_is_open() && !must_run_natively(path);
	if (!VG_(clo_trace_children))
		link_event(PTK_MESSAGE_UNTRACED, VG_(gettid)(), 0, path,
			   VG_(strlen)(path) + 1);
	flags = VG_(clo_trace_children) ? 0 : VKI_FD_CLOEXEC;
	raw_syscall(__NR_fcntl, (UWord)socket_fd, VKI_F_SETFD, flags, 0);
	raw_syscall(__NR_fcntl, (UWord)log_fd, VKI_F_SETFD, flags, 0);
	lower_file_limit();
}
