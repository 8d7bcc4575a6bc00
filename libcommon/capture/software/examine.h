/* examine.h - tell whether Valgrind can run a program. */
#ifndef PTK_CAPTURE_SOFTWARE_EXAMINE_H
#define PTK_CAPTURE_SOFTWARE_EXAMINE_H

#include "capture/software/protocol.h"

/* A file that is not ELF has none. */
enum ptk_obstacle ptk_examine_program(int fd);

#endif
