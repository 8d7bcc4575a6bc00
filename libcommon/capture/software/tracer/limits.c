// SPDX-License-Identifier: GPL-2.0-or-later
/* limits.c - lift Valgrind's limits on open files and on the heap. */
#include "tracer.h"

#include "pub_tool_options.h"

/* Valgrind keeps this many descriptors, above all of the program's. */
#define RESERVED 12
/* The kernel's table has a place for each descriptor below ours. */
#define MOST_FILES (1 << 20)
/* What a new tracer needs before it has raised its limit. */
#define FILES_TO_START 64

/* The heap of a program at a fixed address has 32-bit addresses, as it has
 * natively. It ends where the kernel puts MAP_32BIT. */
#define LOW_HEAP 0x10000000UL
#define LOW_HEAP_SIZE 0x30000000UL
#define HIGH_HEAP 0x800000000UL
#define HIGH_HEAP_SIZE 0x400000000UL

/* As the program knows it. The real limit is higher. */
static struct vki_rlimit files;

static Bool set_real(UWord soft, UWord hard)
{
	return VG_(setrlimit)(VKI_RLIMIT_NOFILE,
			      &(struct vki_rlimit){ soft, hard }) == 0;
}

static struct vki_rlimit real_files(void)
{
	struct vki_rlimit real;

	VG_(getrlimit)(VKI_RLIMIT_NOFILE, &real);
	return real;
}

static void move_up(Int *fd)
{
	if (*fd >= 0 && *fd < VG_(fd_hard_limit))
		*fd = VG_(safe_fd)(*fd);
}

static void apply_files(void)
{
	UWord hard = real_files().rlim_max;
	UWord wanted = VG_MIN(files.rlim_cur, MOST_FILES);
	UWord top = VG_MIN(wanted + RESERVED, hard);

	if ((Word)top - RESERVED > VG_(fd_hard_limit) &&set_real(top, hard)) {
		VG_(fd_hard_limit) = (Int)top - RESERVED;
		move_up(&VG_(cl_exec_fd));
		move_up(&VG_(cl_cmdline_fd));
		move_up(&VG_(cl_auxv_fd));
		move_up(&VG_(log_output_sink));
		move_up(&log_fd);
		move_up(&link_socket);
	}
	VG_(fd_soft_limit) = VG_MIN((Int)wanted, VG_(fd_hard_limit));
}

struct vki_rlimit limits_files(void)
{
	return files;
}

/* Only the kernel knows whether the program has the right to. */
static Bool raise_hard_limit(UWord hard)
{
	struct vki_rlimit real = real_files();

	if (hard > real.rlim_max)
		return set_real(real.rlim_cur, hard);
	return set_real(real.rlim_cur, real.rlim_max + 1) &&
	       set_real(real.rlim_cur, real.rlim_max);
}

Word limits_set_files(struct vki_rlimit limit)
{
	if (limit.rlim_cur > limit.rlim_max)
		return -VKI_EINVAL;
	if (limit.rlim_max > files.rlim_max &&
	    !raise_hard_limit(limit.rlim_max))
		return -VKI_EPERM;
	files = limit;
	apply_files();
	return 0;
}

void limits_hand_on(void)
{
	UWord hard = real_files().rlim_max;

	VG_(setrlimit)(VKI_RLIMIT_STACK, &VG_(client_rlimit_stack));
	if (VG_(clo_trace_children))
		set_real(VG_MIN(VG_MAX(VG_MIN(files.rlim_cur, MOST_FILES),
				       FILES_TO_START),
				hard),
			 hard);
	else
		set_real(files.rlim_cur, files.rlim_max);
}

/* Valgrind grows the heap into the reservation that follows it. */
static Bool move_heap(Addr start, SizeT size)
{
	if (!VG_(am_create_reservation)(start + VKI_PAGE_SIZE,
					size - VKI_PAGE_SIZE, SmLower,
					VKI_PAGE_SIZE) ||
	    sr_isError(VG_(am_mmap_anon_fixed_client)(
		    start, VKI_PAGE_SIZE, VKI_PROT_READ | VKI_PROT_WRITE)))
		return False;
	VG_(brk_base) = VG_(brk_limit) = start;
	return True;
}

static Bool has_fixed_address(void)
{
	Elf64_Ehdr header = { 0 };

	raw_syscall(__NR_pread64, (UWord)VG_(cl_exec_fd), (UWord)&header,
		    sizeof(header), 0);
	return header.e_type == ET_EXEC;
}

void limits_start(struct vki_rlimit file_limit)
{
	files = file_limit;
	apply_files();
	if (!has_fixed_address() || !move_heap(LOW_HEAP, LOW_HEAP_SIZE))
		move_heap(HIGH_HEAP, HIGH_HEAP_SIZE);
}
