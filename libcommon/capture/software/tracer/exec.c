// SPDX-License-Identifier: GPL-2.0-or-later
/* exec.c - follow the program through exec, or let the next one run untraced.
 *
 * Valgrind cannot go on after an exec that fails, and the next tracer cannot go
 * back. So whatever would fail is found out here first.
 */
#include "tracer.h"

#include "pub_tool_clientstate.h"

#define X_OK 1
/* The kernel's limits. */
#define LONGEST_ARGUMENT (128UL << 10)
#define LEAST_ARGUMENT_ROOM (128UL << 10)
#define MOST_ARGUMENT_ROOM (6UL << 20)
#define SCRIPT_LINE 256
#define SCRIPT_DEPTH 5
/* Valgrind's variable, and the options whose values are not set yet. */
#define SMALL_ADDITIONS 256

/* The next program, where no path leads to it. */
static Int held_fd = -1;

/* The descriptor whose file the path means, or -1. */
static Int descriptor_named_by(const HChar *path)
{
	static const HChar *const directories[] = { "/proc/self/fd/",
						    "/dev/fd/" };
	HChar *rest;

	if (VG_STREQ(path, "/proc/self/exe"))
		return VG_(cl_exec_fd);
	for (UInt i = 0; i < 2; i++) {
		SizeT length = VG_(strlen)(directories[i]);
		Long fd;

		if (VG_(strncmp)(path, directories[i], length) != 0)
			continue;
		fd = VG_(strtoll10)(path + length, &rest);
		return rest > path + length && !*rest ? (Int)fd : -1;
	}
	return -1;
}

static Bool is_same_file(const HChar *path, const struct vg_stat *st)
{
	struct vg_stat other;

	return !sr_isError(VG_(stat)(path, &other)) && other.dev == st->dev &&
	       other.ino == st->ino;
}

static Bool read_at(Int fd, void *out, SizeT size, ULong offset)
{
	return raw_syscall(__NR_pread64, (UWord)fd, (UWord)out, size, offset) ==
	       (Word)size;
}

static Bool is_elf(Int fd)
{
	HChar magic[SELFMAG];

	return read_at(fd, magic, SELFMAG, 0) &&
	       VG_(memcmp)(magic, ELFMAG, SELFMAG) == 0;
}

/* Finds a path for a descriptor's file that still holds after the exec. */
static Bool find_lasting_path(HChar *path, Int fd)
{
	HChar link[32];
	struct vg_stat st;
	SSizeT length;
	Int copy;

	VG_(sprintf)(link, "/proc/self/fd/%d", fd);
	length = VG_(readlink)(link, path, VKI_PATH_MAX - 1);
	if (length < 0 || VG_(fstat)(fd, &st) < 0 || !VKI_S_ISREG(st.mode))
		return False;
	path[length] = '\0';
	if (is_same_file(path, &st))
		return True;
	copy = VG_(fd_open)(link, VKI_O_RDONLY, 0);
	if (copy < 0)
		return False;
	held_fd = VG_(safe_fd)(copy);
	VG_(sprintf)(path, "/proc/self/fd/%d", held_fd);
	return True;
}

/* Makes the call an execve if Valgrind would get it wrong, and fills path with
 * what it runs. Valgrind reads that path only from the program's memory. */
static void simplify(struct syscall *call, HChar *path)
{
	static HChar *shared_path;
	Bool at = call->number == __NR_execveat;
	Int directory = at ? (Int)call->args[0] : VKI_AT_FDCWD, fd;
	UWord flags = at ? call->args[4] : 0;
	struct syscall plain = { __NR_execve,
				 { call->args[at], call->args[at + 1],
				   call->args[at + 2] } };
	HChar given[VKI_PATH_MAX];

	program_read_text(given, sizeof(given), plain.args[0]);
	fd = !*given && flags & VKI_AT_EMPTY_PATH ? directory :
						    descriptor_named_by(given);
	if (fd >= 0 && !shared_path)
		shared_path = program_new_memory(VKI_PATH_MAX);
	if (fd >= 0 && shared_path && find_lasting_path(shared_path, fd)) {
		plain.args[0] = (UWord)shared_path;
		*call = plain;
		VG_(strcpy)(path, shared_path);
	} else if (directory != VKI_AT_FDCWD && *given != '/') {
		VG_(snprintf)(path, VKI_PATH_MAX, "/proc/self/fd/%d%s%s",
			      directory, *given ? "/" : "", given);
	} else {
		VG_(strcpy)(path, given);
		if (at && !flags)
			*call = plain;
	}
}

/* Adds what the kernel needs for a list of strings. Returns 0, or minus an
 * errno. */
static Word measure(Addr list, SizeT *total)
{
	for (; list; list += sizeof(Addr)) {
		Addr text;
		Word length;

		if (!VG_(am_is_valid_for_client)(list, sizeof(Addr),
						 VKI_PROT_READ))
			return -VKI_EFAULT;
		text = *(const Addr *)guest_memory(list);
		if (!text)
			break;
		length = program_text_length(text);
		if (length < 0)
			return -VKI_EFAULT;
		if ((SizeT)length >= LONGEST_ARGUMENT)
			return -VKI_E2BIG;
		*total += sizeof(Addr) + (SizeT)length + 1;
	}
	return 0;
}

static SizeT argument_room(void)
{
	return VG_MAX(VG_MIN(VG_(client_rlimit_stack).rlim_cur / 4,
			     MOST_ARGUMENT_ROOM),
		      LEAST_ARGUMENT_ROOM);
}

static SizeT own_arguments_size(void)
{
	SizeT size = SMALL_ADDITIONS + VG_(strlen)(VG_(name_of_launcher));

	for (Word i = 0; i < VG_(sizeXA)(VG_(args_for_valgrind)); i++)
		size += sizeof(Addr) + 1 +
			VG_(strlen)(*(const HChar **)VG_(indexXA)(
				VG_(args_for_valgrind), i));
	return size;
}

/* Fills path with the program that the kernel starts for this file: a script's
 * interpreter, or an ELF file's loader. Returns whether there is one. */
static Bool find_interpreter(Int fd, HChar *path)
{
	HChar line[SCRIPT_LINE] = "", *name = line + 2;
	Elf64_Ehdr file;
	Elf64_Phdr part;

	raw_syscall(__NR_pread64, (UWord)fd, (UWord)line, sizeof(line) - 1, 0);
	if (line[0] == '#' && line[1] == '!') {
		name += VG_(strspn)(name, " \t");
		name[VG_(strcspn)(name, " \t\n")] = '\0';
		return *VG_(strcpy)(path, name) != '\0';
	}
	if (!is_elf(fd) || !read_at(fd, &file, sizeof(file), 0))
		return False;
	for (UInt i = 0; i < file.e_phnum; i++) {
		if (!read_at(fd, &part, sizeof(part),
			     file.e_phoff + i * sizeof(part)) ||
		    part.p_type != PT_INTERP || part.p_filesz >= VKI_PATH_MAX)
			continue;
		path[part.p_filesz] = '\0';
		return read_at(fd, path, part.p_filesz, part.p_offset);
	}
	return False;
}

/* Returns 0 or minus the errno of the exec. Sets *obstacle if the program can
 * run, but not under Valgrind. */
static Word examine(const HChar *program, const HChar **obstacle)
{
	static struct ptk_request request = { .type = PTK_REQUEST_EXAMINE };
	HChar path[VKI_PATH_MAX];
	Bool goes_on = True, is_setuid;
	struct vg_stat st;

	VG_(strcpy)(path, program);
	for (UInt depth = 0; goes_on && !*obstacle; depth++) {
		Word denied = raw_syscall(__NR_access, (UWord)path, X_OK, 0, 0);
		Int fd;

		if (denied)
			return denied;
		if (sr_isError(VG_(stat)(path, &st)) || !VKI_S_ISREG(st.mode))
			return -VKI_EACCES;
		if (depth > SCRIPT_DEPTH + 1)
			return -VKI_ELOOP;
		VG_(check_executable)(&is_setuid, path, False);
		fd = is_setuid ? -1 : VG_(fd_open)(path, VKI_O_RDONLY, 0);
		if (fd < 0) {
			*obstacle = is_setuid ? "it gains privileges" :
						"it cannot be read";
			break;
		}
		*obstacle = ptk_obstacle_text(link_ask(&request, fd)->obstacle);
		goes_on = find_interpreter(fd, path);
		VG_(close)(fd);
	}
	return 0;
}

/* After a chroot or a change of user, the next tracer may not start. */
static Bool tracer_can_start(void)
{
	const HChar *tracer = VG_(name_of_launcher);
	struct vg_stat st;

	return !sr_isError(VG_(stat)("/proc/self/exe", &st)) &&
	       is_same_file(tracer, &st) &&
	       raw_syscall(__NR_access, (UWord)tracer, X_OK, 0, 0) == 0;
}

static void set_inherited(Int fd, Bool inherited)
{
	raw_syscall(__NR_fcntl, (UWord)fd, VKI_F_SETFD,
		    inherited ? 0 : VKI_FD_CLOEXEC, 0);
}

static void decide(const HChar *path, const HChar *obstacle)
{
	static HChar text[VKI_PATH_MAX + 128];

	VG_(clo_trace_children) = link_is_open() && !obstacle;
	if (obstacle)
		link_event(PTK_MESSAGE_UNTRACED, VG_(gettid)(), 0, text,
			   1 + VG_(snprintf)(text, sizeof(text),
					     "%s runs untraced: %s", path,
					     obstacle));
	set_inherited(link_socket, VG_(clo_trace_children));
	set_inherited(log_fd, VG_(clo_trace_children));
	if (held_fd >= 0)
		set_inherited(held_fd,
			      VG_(clo_trace_children) || !is_elf(held_fd));
}

Word exec_prepare(struct syscall *call)
{
	const HChar *obstacle = NULL, *name = "";
	HChar path[VKI_PATH_MAX];
	const UWord *lists;
	SizeT size;
	Word error;

	encoder_commit();
	simplify(call, path);
	lists = call->args + (call->number == __NR_execve ? 1 : 2);
	size = VG_(strlen)(path) + 1;
	if ((error = examine(path, &obstacle)) ||
	    (error = measure(lists[0], &size)) ||
	    (error = measure(lists[1], &size)) || size > argument_room()) {
		exec_has_failed();
		return error ? error : -VKI_E2BIG;
	}
	if (lists[0] && *(const HChar **)guest_memory(lists[0]))
		name = *(const HChar **)guest_memory(lists[0]);
	/* A script's interpreter opens it by that path. */
	program_relay(name, held_fd >= 0 && is_elf(held_fd) ? held_fd : -1);
	/* The path takes the place of the name, which is in an option now. */
	size += VG_(strlen)(path) - VG_(strlen)(name);
	if (size + own_arguments_size() > argument_room() ||
	    VG_(strlen)(name) + SMALL_ADDITIONS > LONGEST_ARGUMENT)
		obstacle = "its arguments leave no room for the tracer's";
	if (!tracer_can_start())
		obstacle = "the tracer or /proc is out of its reach, as after "
			   "a chroot";
	decide(path, obstacle);
	return SYSCALL_GOES_ON;
}

void exec_has_failed(void)
{
	if (held_fd >= 0)
		VG_(close)(held_fd);
	held_fd = -1;
}
