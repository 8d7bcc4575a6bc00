# The software tracer is a Valgrind tool, linked against Valgrind's static
# libraries. Sets have_tracer, TRACER_CFLAGS and TRACER_LIBS.
AC_ARG_WITH([valgrind],
	[AS_HELP_STRING([--without-valgrind], [no software tracer])])

have_tracer=no
AS_IF([test "$with_valgrind" != no &&
       test "$($PKG_CONFIG --variable=platform valgrind 2>/dev/null)" = amd64-linux], [
	TRACER_CFLAGS="-std=gnu11 -O2 -g -fno-builtin -fno-stack-protector -fno-pie \
-fno-strict-aliasing -U_FORTIFY_SOURCE -DVGA_amd64=1 -DVGO_linux=1 -DVGP_amd64_linux=1 \
-isystem $($PKG_CONFIG --variable=includedir valgrind)"
	TRACER_LIBS="-static -nodefaultlibs -nostartfiles -u _start \
-Wl,-Ttext-segment=$($PKG_CONFIG --variable=valt_load_address valgrind) \
$($PKG_CONFIG --libs valgrind)"

	# tracer.h uses these, though Valgrind's headers do not declare them.
	tracer_needs=
	for name in name_of_launcher client_auxv cl_exec_fd clo_trace_children \
		safe_fd check_executable discard_translations di_notify_mmap \
		am_mmap_anon_float_client am_shared_mmap_file_float_valgrind \
		trampoline_stuff_start split_up_argv fd_soft_limit fd_hard_limit \
		cl_cmdline_fd cl_auxv_fd log_output_sink brk_base brk_limit \
		client_rlimit_stack clo_valgrind_stacksize is_valid_tid \
		clear_syscallInfo am_create_reservation am_mmap_anon_fixed_client \
		add_to_transtab am_alloc_VgStack arena_memalign client_syscall \
		do_syscall mkstemp gdbserver_report_signal nuke_all_threads_except \
		disp_run_translations; do
		tracer_needs="$tracer_needs -Wl,--require-defined=vgPlain_$name"
	done
	tracer_needs="$tracer_needs -Wl,--require-defined=ado_treebuild_BB"
	AC_MSG_CHECKING([whether a Valgrind tool links])
	AC_LANG_CONFTEST([AC_LANG_SOURCE([[
#include "pub_tool_tooliface.h"
static void start(void) {}
VG_DETERMINE_INTERFACE_VERSION(start)]])])
	AS_IF([$CC $TRACER_CFLAGS -o conftest conftest.c $TRACER_LIBS $tracer_needs \
		>&AS_MESSAGE_LOG_FD 2>&1], [have_tracer=yes])
	rm -f conftest conftest.c
	AC_MSG_RESULT([$have_tracer])
])
AS_IF([test "$with_valgrind" = yes && test $have_tracer = no],
	[AC_MSG_ERROR([Valgrind for x86-64 is missing; on Debian install: valgrind])])

AC_SUBST([TRACER_CFLAGS])
AC_SUBST([TRACER_LIBS])
AM_CONDITIONAL([TRACER], [test $have_tracer = yes])
