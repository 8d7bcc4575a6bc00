AC_PREREQ([2.69])
AC_INIT([ptkit], [0.1.0])
AC_CONFIG_SRCDIR([libcommon/cli/cli.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
AC_CANONICAL_HOST
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([capture-only],
	[AS_HELP_STRING([--enable-capture-only],
		[build only ptk-capture, ptk-probe and ptk-mark, static])])
AM_CONDITIONAL([WORKSTATION], [test "$enable_capture_only" != yes])
AS_IF([test "$enable_capture_only" = yes],
	[AC_DEFINE([CAPTURE_ONLY], [1], [There is no decoder in this build.])
	 LDFLAGS="$LDFLAGS -static"])

AC_ARG_ENABLE([werror],
	[AS_HELP_STRING([--enable-werror], [make warnings in the product errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
	[AC_SUBST([SANITIZE],
		['-fsanitize=address,undefined -fno-sanitize-recover=all'])])

# PTK_NEED(HEADER, LIBRARY, FUNCTION, DEBIAN-PACKAGE)
AC_DEFUN([PTK_NEED],
	[AC_CHECK_HEADER([$1],
		[m4_ifval([$2], [AC_SEARCH_LIBS([$3], [$2], [],
			[missing="$missing $4"])], [:])],
		[missing="$missing $4"], [AC_INCLUDES_DEFAULT])])

missing=
PTK_NEED([zstd.h], [zstd], [ZSTD_compress2], [libzstd-dev])
PTK_NEED([xxhash.h], [], [], [libxxhash-dev])
PTK_NEED([zlib.h], [z], [crc32], [zlib1g-dev])
PTK_NEED([gelf.h], [elf], [elf_memory], [libelf-dev])
AS_IF([test "$enable_capture_only" != yes], [
	PTK_NEED([elfutils/libdw.h], [dw], [dwarf_begin_elf], [libdw-dev])
	PTK_NEED([libiberty/demangle.h], [iberty], [cplus_demangle],
		[libiberty-dev])
	PTK_NEED([intel-pt.h], [ipt], [pt_blk_next], [libipt-dev])
	PTK_NEED([Zydis/Zydis.h], [Zydis], [ZydisDecoderDecodeInstruction],
		[libzydis-dev])
])
AS_IF([test -n "$missing"],
	[AC_MSG_ERROR([libraries are missing; on Debian install:$missing])])

# PTK_OPTIONAL(NAME, MACRO, DESCRIPTION, DEBIAN-PACKAGE) acts on have_NAME.
AC_DEFUN([PTK_OPTIONAL],
	[AS_IF([test $have_$1 = yes], [AC_DEFINE([$2], [1], [$3])],
		[test "$with_$1" = yes],
		[AC_MSG_ERROR([$1 is missing; on Debian install: $4])])])

AC_ARG_WITH([libpfm],
	[AS_HELP_STRING([--without-libpfm], [no model-specific event names])])
have_libpfm=no
AS_IF([test "$with_libpfm" != no],
	[AC_CHECK_HEADER([perfmon/pfmlib.h],
		[AC_SEARCH_LIBS([pfm_initialize], [pfm], [have_libpfm=yes])])])
PTK_OPTIONAL([libpfm], [HAVE_LIBPFM], [libpfm4 gives event names.],
	[libpfm4-dev])

AC_ARG_WITH([lzma],
	[AS_HELP_STRING([--without-lzma], [no names from MiniDebugInfo])])
have_lzma=no
AS_IF([test "$with_lzma" != no],
	[AC_CHECK_HEADER([lzma.h],
		[AC_SEARCH_LIBS([lzma_code], [lzma], [have_lzma=yes])])])
PTK_OPTIONAL([lzma], [HAVE_LZMA], [liblzma unpacks MiniDebugInfo.],
	[liblzma-dev])

# The library itself is loaded when it is first needed.
AC_ARG_WITH([debuginfod],
	[AS_HELP_STRING([--without-debuginfod], [never download debug files])])
have_debuginfod=no
AS_IF([test "$with_debuginfod" != no && test "$enable_capture_only" != yes],
	[AC_CHECK_HEADER([elfutils/debuginfod.h],
		[AC_SEARCH_LIBS([dlopen], [dl], [have_debuginfod=yes])])])
PTK_OPTIONAL([debuginfod], [HAVE_DEBUGINFOD],
	[libdebuginfod downloads debug files.], [libdebuginfod-dev])

AC_ARG_WITH([protobuf-c],
	[AS_HELP_STRING([--without-protobuf-c], [no ptk-render --to pprof])])
have_protobuf_c=no
AS_IF([test "$with_protobuf_c" != no && test "$enable_capture_only" != yes], [
	AC_CHECK_PROGS([PROTOC_C], [protoc-c])
	AS_IF([test -n "$PROTOC_C"],
		[AC_CHECK_HEADER([protobuf-c/protobuf-c.h],
			[AC_SEARCH_LIBS([protobuf_c_message_pack], [protobuf-c],
				[have_protobuf_c=yes])])])
])
PTK_OPTIONAL([protobuf_c], [HAVE_PROTOBUF_C], [protobuf-c writes pprof files.],
	[libprotobuf-c-dev protobuf-c-compiler])
AM_CONDITIONAL([PROTOBUF_C], [test $have_protobuf_c = yes])

AC_ARG_WITH([traceevent],
	[AS_HELP_STRING([--without-traceevent], [no fields of tracepoints])])
have_traceevent=no
AS_IF([test "$with_traceevent" != no && test "$enable_capture_only" != yes],
	[AC_CHECK_HEADER([traceevent/event-parse.h],
		[AC_SEARCH_LIBS([tep_alloc], [traceevent], [have_traceevent=yes])])])
PTK_OPTIONAL([traceevent], [HAVE_TRACEEVENT],
	[libtraceevent reads the formats of tracepoints.], [libtraceevent-dev])

m4_include([m4/tracer.m4])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([model-specific event names (libpfm4-dev): $have_libpfm])
AC_MSG_NOTICE([MiniDebugInfo (liblzma-dev): $have_lzma])
AC_MSG_NOTICE([debuginfod (libdebuginfod-dev): $have_debuginfod])
AC_MSG_NOTICE([pprof files (libprotobuf-c-dev, protobuf-c-compiler): $have_protobuf_c])
AC_MSG_NOTICE([fields of tracepoints (libtraceevent-dev): $have_traceevent])
AC_MSG_NOTICE([software tracer (valgrind): $have_tracer])
