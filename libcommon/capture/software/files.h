/* files.h - the files that traced processes map as code. */
#ifndef PTK_CAPTURE_SOFTWARE_FILES_H
#define PTK_CAPTURE_SOFTWARE_FILES_H

#include "capture/capture.h"
#include "capture/software/protocol.h"

struct ptk_files;

struct ptk_files *ptk_files_new(struct ptk_capture *cap);
void ptk_files_free(struct ptk_files *files);

/* Answers a PTK_REQUEST_MAP that came with fd, and embeds the file if it is
 * new. For a module, also fills in the file's part of map, whose path then
 * lasts as long as files does. Returns 0, or -1 if writing failed. */
int ptk_files_map(struct ptk_files *files, const struct ptk_request *request,
		  int fd, struct ptk_reply *reply, struct ptk_mmap *map,
		  struct ptk_error *err);

/* Answers a PTK_REQUEST_FUNCTION. */
void ptk_files_function(const struct ptk_files *files,
			const struct ptk_request *request,
			struct ptk_reply *reply);

/* At the end: warns of each --only and --trigger that came to nothing. */
void ptk_files_report(const struct ptk_files *files, bool any_trace,
		      bool triggered);

#endif
