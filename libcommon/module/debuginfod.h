/* debuginfod.h - download files by build-id from the servers that
 * DEBUGINFOD_URLS names. */
#ifndef PTK_MODULE_DEBUGINFOD_H
#define PTK_MODULE_DEBUGINFOD_H

#include "chunk/payload.h"

struct ptk_debuginfod;

/* NULL unless DEBUGINFOD_URLS is set. Call it before other threads start. warn
 * may be NULL. */
struct ptk_debuginfod *ptk_debuginfod_new(ptk_warn_fn *warn);
void ptk_debuginfod_free(struct ptk_debuginfod *servers);

/* The path, to be freed, of a file or its debug file in libdebuginfod's cache;
 * or NULL. After one failure other than "not found" there is a warning, and no
 * server is asked again. servers may be NULL. Safe in any thread. */
char *ptk_debuginfod_fetch(struct ptk_debuginfod *servers,
			   const struct ptk_build_id *id, bool debug_file);

#endif
