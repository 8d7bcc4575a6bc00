/* archive.h - a thread that embeds modules, so that the rings never wait.
 *
 * Each request comes with a time, its hold. The watermark must stay before that
 * time until the request is done.
 */
#ifndef PTK_CAPTURE_HARDWARE_ARCHIVE_H
#define PTK_CAPTURE_HARDWARE_ARCHIVE_H

#include "capture/capture.h"
#include "capture/hardware/clock.h"

struct ptk_archive;

/* Uses cap's embedder until it is closed. Returns NULL on failure. */
struct ptk_archive *ptk_archive_open(struct ptk_capture *cap,
				     const struct ptk_capture_clock *clock,
				     struct ptk_error *err);
/* Finishes the requests. Returns 0, or -1 if any writing failed. */
int ptk_archive_close(struct ptk_archive *a, struct ptk_error *err);

/* Writes an MMAP2 record and embeds what it maps. A record that names its file
 * only by inode gets the file's identity first. Of a file, with_code embeds
 * more than its names. Returns 0 or -1. */
int ptk_archive_mapping(struct ptk_archive *a, const struct ptk_record *rec,
			bool with_code, uint64_t hold, struct ptk_error *err);
/* Embeds the kernel, the first time. Its mappings are dated at hold. */
void ptk_archive_kernel(struct ptk_archive *a, bool with_code, uint64_t hold);
/* Writes those mappings again, if it has written them. */
void ptk_archive_kernel_again(struct ptk_archive *a, uint64_t hold);
/* Embeds the new lines of the perf-PID.map of each process that generates code.
 * Once there is such a process, the watermark is held at the time of the last
 * call that has been completed. */
void ptk_archive_jit_maps(struct ptk_archive *a, uint64_t now);

/* The earliest hold of the open requests, or PTK_END_OF_TIME. */
uint64_t ptk_archive_hold(struct ptk_archive *a);

#endif
