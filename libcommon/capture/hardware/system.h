/* system.h - embed the code that comes from no file: the kernel, its modules
 * and the vDSO. Each function returns 0, or -1 if writing failed. */
#ifndef PTK_CAPTURE_HARDWARE_SYSTEM_H
#define PTK_CAPTURE_HARDWARE_SYSTEM_H

#include "capture/capture.h"
#include "perf/thread-event.h"
#include "text/put.h"

/* Writes the mappings of the kernel and its modules, dated at time, with their
 * symbols, and if asked their code as it is now. What the kernel keeps to
 * itself is a warning. */
int ptk_system_embed_kernel(struct ptk_capture *cap, uint64_t time,
			    bool with_code, struct ptk_error *err);

/* Embeds the vDSO of 64-bit processes, and sets *id; to none if there is none.
 */
int ptk_system_embed_vdso(struct ptk_capture *cap, struct ptk_build_id *id,
			  struct ptk_error *err);

/* Writes a record that the kernel did not write. */
int ptk_system_write_record(struct ptk_writer *w, const struct ptk_record *rec,
			    struct ptk_error *err);

/* Says a sentence on standard error and in the file. */
int ptk_system_note(struct ptk_capture *cap, const char *text,
		    struct ptk_error *err);

/* Writes a thread event; size is that of its body and any frames after it. */
int ptk_system_write_event(struct ptk_writer *w, const struct ptk_stamp *stamp,
			   const void *body, size_t size,
			   struct ptk_error *err);
/* Writes the event that says that a thread lives, with an unknown stack. */
int ptk_system_write_unknown_stack(struct ptk_writer *w,
				   const struct ptk_stamp *stamp,
				   struct ptk_error *err);

#endif
