AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/libcommon
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wconversion -Wshadow \
	-Wstrict-prototypes -Wmissing-prototypes $(WERROR) $(SANITIZE)
AM_LDFLAGS = -pthread -Wl,--as-needed $(SANITIZE)
ARFLAGS = cr
LDADD = libptk.a -lm

noinst_LIBRARIES = libptk.a
libptk_a_SOURCES =
bin_PROGRAMS =
check_PROGRAMS =
dist_man_MANS =
CLEANFILES =
dist_doc_DATA = LICENSE README.md formats/container.md formats/lines.md \
	formats/pebs.md
EXTRA_DIST = .clang-format .clang-tidy bootstrap packages.txt examples formats

include libcommon/Makemodule.am
include cmd/Makemodule.am
include man/Makemodule.am
include tests/Makemodule.am
