/* import.h - foreign data to a container. */
#ifndef PTK_EDIT_IMPORT_IMPORT_H
#define PTK_EDIT_IMPORT_IMPORT_H

#include "cli/cli.h"
#include "module/embed.h"
#include "module/modules.h"
#include "x86/pebs/setup.h"

/* A file that was in memory, from --elf or --raw. */
struct ptk_import_image {
	const char *path;
	uint64_t address; /* of a raw file; added to an ELF file's addresses */
	bool raw;
};

enum ptk_import_form {
	PTK_FORM_UNKNOWN,
	PTK_FORM_RECORDS, /* as the CPU wrote them; see setup.format */
	PTK_FORM_SIMPLE_PEBS,
	PTK_FORM_GRABBER,
};

/* One import. The caller fills the first part, and zeroes the rest. */
struct ptk_import {
	const char *input, *output;
	bool force;
	bool embed;
	struct ptk_search search; /* its warn is for every warning */
	ptk_progress_fn *progress;
	PTK_VEC(struct ptk_import_image) images;
	struct ptk_buf facts; /* an INFO payload */
	enum ptk_import_form form;
	struct ptk_pebs_setup setup;
	bool has_ds_address;
	uint64_t ds_address;

	struct ptk_writer *writer;
	struct ptk_embedder *embedder;
	const char *name; /* of the input */
	const uint8_t *data; /* all of it, once mapped */
	size_t size, released;
	uint64_t collisions;
};

/* Each reads the input and writes the output, which is not created until the
 * input has been found to be what it should. Returns PTK_OK, PTK_DAMAGED with
 * a warning, or -1. */
int ptk_import_perf(struct ptk_import *imp, struct ptk_error *err);
int ptk_import_pt(struct ptk_import *imp, struct ptk_error *err);
int ptk_import_pebs(struct ptk_import *imp, struct ptk_error *err);
int ptk_import_ds(struct ptk_import *imp, struct ptk_error *err);

/* Frees what imp holds, whatever became of the import. */
void ptk_import_clear(struct ptk_import *imp);

/* The steps that those share. Each returns 0 or -1. */

/* Sets data and size. A pipe is first copied to a temporary file. An empty
 * input, a container and a perf.data are errors. */
int ptk_import_map(struct ptk_import *imp, struct ptk_error *err);
/* Says that the input before offset is done with. */
void ptk_import_advance(struct ptk_import *imp, size_t offset);
/* Creates the writer, the embedder and the output, for ptk_cli_output_end(). */
int ptk_import_create(struct ptk_import *imp, struct ptk_error *err);
/* The same, then writes the facts, the images and their mappings, and a last
 * watermark: the mappings hold for all that follows. */
int ptk_import_begin(struct ptk_import *imp, const char *backend,
		     struct ptk_error *err);

/* Fails unless the bytes are whole records of setup.format. what names them
 * for the message, which gives the formats that they would fit. */
int ptk_import_check_records(const struct ptk_import *imp, const char *what,
			     struct ptk_cursor records, struct ptk_error *err);
/* Writes records that have passed that check. */
int ptk_import_put_records(struct ptk_import *imp,
			   const struct ptk_pebs_setup *setup,
			   struct ptk_cursor records, struct ptk_error *err);
/* Writes whole records as one chunk, unless there are none. */
int ptk_import_put_chunk(struct ptk_import *imp,
			 const struct ptk_pebs_setup *setup, int32_t cpu,
			 struct ptk_str records, struct ptk_error *err);
/* The same for a ptk_grabber's records, which it takes out. */
int ptk_import_put_grabbed(struct ptk_import *imp, struct ptk_buf *records,
			   struct ptk_error *err);
/* Reports the collisions, and finishes the output. */
int ptk_import_finish(struct ptk_import *imp, struct ptk_error *err);

#endif
