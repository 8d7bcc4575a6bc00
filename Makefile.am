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

include libcommon/base/Makemodule.am
include libcommon/container/Makemodule.am
include libcommon/text/Makemodule.am
include libcommon/perfdata/Makemodule.am
include libcommon/symbols/Makemodule.am
include libcommon/capture/Makemodule.am
include libcommon/capture/software/Makemodule.am
include libcommon/capture/hardware/Makemodule.am
include libcommon/pt/Makemodule.am
include libcommon/pebs/Makemodule.am
include libcommon/analysis/decode/Makemodule.am
include libcommon/analysis/symbolize/Makemodule.am
include libcommon/analysis/stat/Makemodule.am
include libcommon/analysis/render/Makemodule.am
include libcommon/analysis/callchain/Makemodule.am
include libcommon/analysis/callbacks/Makemodule.am
include libcommon/analysis/convert/Makemodule.am
include libcommon/analysis/inspect/Makemodule.am
include cmd/Makemodule.am
include tests/Makemodule.am
