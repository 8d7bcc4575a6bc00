/* facts.h - where, when and by whom a recording was made. */
#ifndef PTK_CAPTURE_FACTS_H
#define PTK_CAPTURE_FACTS_H

#include "file/container/writer.h"

/* Writes the machine's facts as an INFO chunk. command may be NULL. Returns 0
 * or -1. */
int ptk_facts_write(struct ptk_writer *w, const char *backend, char **command,
		    struct ptk_error *err);

/* Writes one fact as an INFO chunk. Returns 0 or -1. */
int ptk_fact_write(struct ptk_writer *w, const char *key, const char *value,
		   struct ptk_error *err);

#endif
