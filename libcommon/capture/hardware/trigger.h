/* trigger.h - --trigger, as a hardware breakpoint in each process that maps the
 * function. Unlike a uprobe it needs no privilege, and changes no code. */
#ifndef PTK_CAPTURE_HARDWARE_TRIGGER_H
#define PTK_CAPTURE_HARDWARE_TRIGGER_H

#include "capture/hardware/buffers.h"

struct ptk_trigger;

struct ptk_trigger *ptk_trigger_new(const char *text, const char *command_path);
/* Only after the buffers are closed. */
void ptk_trigger_free(struct ptk_trigger *t);

/* Takes a mapping of code, whose file is open at fd, and opens breakpoints
 * there, disabled. Each hit is a sample in a PTK_RING_TRIGGER. Returns 0, or -1
 * if the kernel refused one. */
int ptk_trigger_show(struct ptk_trigger *t, struct ptk_buffers *b,
		     const ptk_numbers *cpus, int fd,
		     const struct ptk_mmap *map, struct ptk_error *err);

/* Returns 0 if the function was ever mapped, or -1 with a sentence. */
int ptk_trigger_check(const struct ptk_trigger *t, struct ptk_error *err);

#endif
