// SPDX-License-Identifier: GPL-2.0-or-later
/* program.c - give the program the arguments, environment and descriptors that
 * it would have had without Valgrind.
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
#define MFD_CLOEXEC 1

/* The options that we hand on to the next tracer, with new values. */
enum relayed {
	SOCKET,
	LOG,
	ARGV0,
	FILES, /* the program's limits on them: soft, a comma, hard */
	STACK,
	CLOSE, /* a descriptor that has served for the exec, or -1 */
	RELAYED
};

static const HChar *const prefixes[RELAYED] = {
	"--socket=", "--log-fd=",	  "--argv0=",
	"--files=",  "--main-stacksize=", "--close=",
};

Int log_fd = -1;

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

/* The core knows LOG and STACK, and takes them first. */
Bool program_option(const HChar *arg)
{
	Bool ours = False;

	for (UInt i = 0; i < RELAYED; i++)
		ours |= starts_with(arg, prefixes[i]);
	return VG_(check_clom)(cloP, arg, "", ours);
}

static HChar **find_option(enum relayed option)
{
	for (Word i = 0; i < VG_(sizeXA)(VG_(args_for_valgrind)); i++) {
		HChar **arg = VG_(indexXA)(VG_(args_for_valgrind), i);

		if (starts_with(*arg, prefixes[option]))
			return arg;
	}
	VG_(fmsg)("ptk-capture runs this program; it has no use of its own\n");
	VG_(exit)(2);
}

static const HChar *option_text(enum relayed option)
{
	return *find_option(option) + VG_(strlen)(prefixes[option]);
}

static Int option_number(enum relayed option)
{
	return (Int)VG_(strtoll10)(option_text(option), NULL);
}

static void set_option(enum relayed option, const HChar *value)
{
	static HChar *texts[RELAYED];
	HChar **arg = find_option(option);
	SizeT size = VG_(strlen)(prefixes[option]) + VG_(strlen)(value) + 1;

	VG_(free)(texts[option]);
	*arg = texts[option] = VG_(malloc)("ptk.option", size);
	VG_(strcat)(VG_(strcpy)(*arg, prefixes[option]), value);
}

static void set_number(enum relayed option, Long value)
{
	HChar text[24];

	VG_(sprintf)(text, "%lld", value);
	set_option(option, text);
}

void program_relay(const HChar *argv0, Int to_close)
{
	struct vki_rlimit files = limits_files();
	HChar text[48];

	VG_(sprintf)(text, "%lu,%lu", files.rlim_cur, files.rlim_max);
	set_option(FILES, text);
	set_option(ARGV0, argv0);
	set_number(SOCKET, link_socket);
	set_number(LOG, log_fd);
	set_number(CLOSE, to_close);
	set_number(STACK, (Long)ptk_tracer_stack_size(
				  VG_(client_rlimit_stack).rlim_cur));
}

void __real_vgPlain_split_up_argv(Int argc, HChar **argv);
void __wrap_vgPlain_split_up_argv(Int argc, HChar **argv);

/* From here on the collector can be told if Valgrind gives up. */
void __wrap_vgPlain_split_up_argv(Int argc, HChar **argv)
{
	__real_vgPlain_split_up_argv(argc, argv);
	link_socket = option_number(SOCKET);
}

Int __wrap_vgPlain_mkstemp(const HChar *part, HChar *path);
Int __real_vgPlain_unlink(const HChar *path);
Int __wrap_vgPlain_unlink(const HChar *path);

/* Valgrind keeps two files that stand in for those of /proc, and unlinks them
 * at once. In memory they need no writable directory. */
Int __wrap_vgPlain_mkstemp(const HChar *part, HChar *path)
{
	Word fd =
		raw_syscall(__NR_memfd_create, (UWord)part, MFD_CLOEXEC, 0, 0);

	*path = '\0';
	return fd < 0 ? -1 : VG_(safe_fd)((Int)fd);
}

Int __wrap_vgPlain_unlink(const HChar *path)
{
	return *path ? __real_vgPlain_unlink(path) : 0;
}

void *program_new_memory(SizeT size)
{
	SysRes memory = VG_(am_mmap_anon_float_client)(
		VG_PGROUNDUP(size), VKI_PROT_READ | VKI_PROT_WRITE);

	return sr_isError(memory) ? NULL : guest_memory(sr_Res(memory));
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
	HChar *memory;

	/* A script's interpreter comes first, and the kernel does the same. */
	if ((UWord)argv[-1] != count)
		return;
	room = VG_(strlen)(argv[0]);
	if (length <= room) {
		argv[0] = VG_(strcpy)(argv[0] + room - length, name);
		return;
	}
	memory = program_new_memory(length + 1);
	if (memory)
		argv[0] = VG_(strcpy)(memory, name);
}

static struct vki_rlimit given_file_limit(void)
{
	struct vki_rlimit limit;
	HChar *rest;

	limit.rlim_cur = VG_(strtoull10)(option_text(FILES), &rest);
	limit.rlim_max = VG_(strtoull10)(rest + 1, NULL);
	return limit;
}

void program_start(void)
{
	static HChar own_path[VKI_PATH_MAX];
	const HChar *slash = VG_(strrchr)(VG_(args_the_exename), '/');
	HChar name[VKI_TASK_COMM_LEN] = "";

	if (option_number(CLOSE) >= 0)
		VG_(close)(option_number(CLOSE));
	link_socket = VG_(safe_fd)(link_socket);
	log_fd = VG_(safe_fd)(option_number(LOG));
	limits_start(given_file_limit());
	restore_argv0(option_text(ARGV0));
	restore_environment();
	VG_(readlink)("/proc/self/exe", own_path, sizeof(own_path) - 1);
	VG_(name_of_launcher) = own_path;

	VG_(strncpy)(name, slash ? slash + 1 : VG_(args_the_exename),
		     sizeof(name) - 1);
	VG_(prctl)(VKI_PR_SET_NAME, (UWord)name, 0, 0, 0);
	link_open(name);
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

Word program_text_length(Addr address)
{
	for (Addr at = address;; at++) {
		if ((at == address || VG_IS_PAGE_ALIGNED(at)) &&
		    !VG_(am_is_valid_for_client)(at, 1, VKI_PROT_READ))
			return -1;
		if (!*(const HChar *)guest_memory(at))
			return (Word)(at - address);
	}
}
