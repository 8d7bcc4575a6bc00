/* import-perf.c - a perf.data, and the files that it names, to a container. */
#include "edit/import/import.h"

#include "module/find.h"
#include "module/paths.h"
#include "perf/sample.h"
#include "x86/pebs/grabber.h"

#include <stdlib.h>

/* The tracepoints of one PEBS record are closer together than this. */
#define GRABBER_SLACK (PTK_SECOND / 1000)

struct copy {
	struct ptk_import *imp;
	struct ptk_source *source;
	struct ptk_events *events;
	struct ptk_info info;
	struct ptk_modules *modules;
	struct ptk_map numbers; /* the source's module numbers: ours */
	struct ptk_arena arena;
	struct ptk_map seen; /* modules that have been looked for */
	size_t missing, unproven;
	bool identified; /* some file has a build-id */
	bool damaged, grabbing;
	struct ptk_grabber grabber;
	struct ptk_buf others; /* samples that are not the grabber's */
};

static bool first_sight(struct copy *c, struct ptk_module *mod)
{
	if (ptk_map_get(&c->seen, (uintptr_t)mod))
		return false;
	ptk_map_put(&c->seen, (uintptr_t)mod, mod);
	return true;
}

/* Returns 1 if the file was found and embedded, 0 or -1. */
static int embed_file(struct copy *c, const struct ptk_module *mod,
		      struct ptk_error *err)
{
	struct ptk_module_desc want = { .kind = PTK_MODULE_FILE,
					.path = ptk_module_path(mod),
					.build_id = *ptk_module_build_id(mod) };
	struct ptk_import *imp = c->imp;
	struct ptk_found found;
	const void *vdso;
	int rc = 1;

	if (!want.build_id.size || !imp->embed)
		return 0;
	c->identified = true;
	found = ptk_find_file(ptk_modules_search(c->modules), &want);
	if (found.fd >= 0) {
		if (ptk_embed_file(imp->embedder, found.fd, want.path, NULL,
				   err) < 0)
			rc = -1;
	} else if ((vdso = ptk_find_own_vdso(&want.build_id, &want.size))) {
		if (ptk_embed_bytes(imp->embedder, &want, -1, vdso, err) < 0)
			rc = -1;
	} else {
		if (found.path)
			imp->search.warn("%s: not embedded, since its build-id "
					 "differs from the recorded one",
					 found.path);
		c->missing++;
		rc = 0;
	}
	ptk_found_close(&found);
	return rc;
}

static int embed_kernel_names(struct copy *c, struct ptk_module *mod,
			      struct ptk_error *err)
{
	struct ptk_module_desc desc = { .kind = PTK_MODULE_SYMBOLS,
					.path = ptk_module_path(mod),
					.build_id = *ptk_module_build_id(mod) };
	struct ptk_buf list = { 0 };
	int rc = 0;

	if (!desc.build_id.size || !c->imp->embed ||
	    ptk_module_has_symbol_list(mod))
		return 0;
	if (ptk_module_symbol_list(mod, -1, &list)) {
		desc.size = list.len;
		rc = ptk_embed_bytes(c->imp->embedder, &desc, -1, list.data,
				     err);
	} else {
		c->missing++;
	}
	ptk_buf_free(&list);
	return rc;
}

static int copy_module(struct copy *c, struct ptk_chunk *chunk,
		       struct ptk_error *err)
{
	size_t known = ptk_modules_count(c->modules);
	struct ptk_module *mod;
	uint32_t *number;
	int rc = 0;

	if (ptk_modules_take(c->modules, c->source, chunk, err) < 0)
		return -1;
	mod = ptk_modules_at(c->modules, known);
	if (mod && ptk_module_class(mod) == PTK_CLASS_FILE &&
	    first_sight(c, mod) && ptk_module_stream(mod) < 0)
		rc = embed_file(c, mod, err);
	if (rc || chunk->type != PTK_CHUNK_MODULE)
		return rc;
	number = ptk_arena_alloc(&c->arena, sizeof(*number));
	*number = ptk_writer_module_number(c->imp->writer);
	ptk_map_put(&c->numbers, chunk->stream, number);
	chunk->stream = *number;
	return 0;
}

/* Mappings may carry build-ids that no table listed. The kernel's names wait
 * for its mapping, which says what its offsets count from. */
static int embed_mapped(struct copy *c, const struct ptk_chunk *chunk,
			struct ptk_error *err)
{
	struct ptk_cursor payload = ptk_chunk_cursor(chunk);
	struct ptk_error ignored;
	struct ptk_record rec;
	int got, rc = 0;

	while (rc >= 0 &&
	       (got = ptk_record_next(c->events, &payload, &rec, &ignored))) {
		struct ptk_module *mod;

		if (got < 0 || rec.type != PERF_RECORD_MMAP2 ||
		    !(rec.mmap.executable || rec.mmap.kernel))
			continue;
		mod = ptk_modules_for_mapping(c->modules, &rec.mmap);
		if (!first_sight(c, mod))
			continue;
		if (ptk_module_class(mod) == PTK_CLASS_KERNEL) {
			rc = embed_kernel_names(c, mod, err);
		} else if (ptk_module_class(mod) == PTK_CLASS_FILE) {
			c->unproven += !ptk_module_build_id(mod)->size;
			rc = embed_file(c, mod, err);
		}
	}
	return rc < 0 ? -1 : 0;
}

static bool is_grabbed(const struct ptk_event *event)
{
	return event && event->attr.sample_type & PERF_SAMPLE_RAW &&
	       strncmp(event->name, "pebs:", strlen("pebs:")) == 0 &&
	       ptk_grabber_knows(ptk_str_of(event->name));
}

static int take_event(struct copy *c, const struct ptk_chunk *chunk,
		      struct ptk_error *err)
{
	const struct ptk_event *event;

	if (ptk_events_add(c->events, chunk, err) < 0)
		return -1;
	for (size_t i = 0; (event = ptk_events_at(c->events, i)); i++)
		c->grabbing |= is_grabbed(event);
	return 0;
}

static bool grab(struct copy *c, const struct ptk_record *rec)
{
	struct ptk_stamp stamp = { rec->time, rec->cpu, rec->pid, rec->tid };
	struct ptk_error ignored;
	struct ptk_sample sample;

	return is_grabbed(rec->event) &&
	       ptk_sample_parse(rec, &sample, &ignored) == 0 &&
	       ptk_grabber_sample(&c->grabber, rec->event->name, sample.raw,
				  &stamp);
}

/* Takes pebs-grabber's tracepoints out of the chunk, as PEBS records. */
static void grab_samples(struct copy *c, struct ptk_chunk *chunk)
{
	struct ptk_cursor payload = ptk_chunk_cursor(chunk);
	struct ptk_error ignored;
	struct ptk_record rec;

	c->grabber.drop_tsc = !ptk_info_text(&c->info, "tsc-mult");
	if (!c->imp->setup.cores)
		c->imp->setup.cores = ptk_cores_of_recording(&c->info);
	c->others.len = 0;
	while (payload.left) {
		struct ptk_cursor before = payload;

		if (ptk_record_next(c->events, &payload, &rec, &ignored) <= 0 ||
		    !grab(c, &rec))
			ptk_buf_add(&c->others, before.at,
				    before.left - payload.left);
	}
	chunk->data = (const uint8_t *)c->others.data;
	chunk->size = c->others.len;
}

static int put_watermark(struct copy *c, uint64_t time, struct ptk_error *err)
{
	if (c->grabbing && time > GRABBER_SLACK && time != PTK_END_OF_TIME)
		time -= GRABBER_SLACK;
	ptk_grabber_flush(&c->grabber, time);
	if (ptk_import_put_grabbed(c->imp, &c->grabber.records, err) < 0)
		return -1;
	return ptk_writer_watermark(c->imp->writer, time, err);
}

/* Returns 0 if the chunk is to be written, 1 if it has been dealt with, or
 * -1. */
static int prepare(struct copy *c, struct ptk_chunk *chunk,
		   struct ptk_error *err)
{
	const uint32_t *number;

	switch (chunk->type) {
	case PTK_CHUNK_INFO:
		ptk_info_add(&c->info, chunk);
		return 0;
	case PTK_CHUNK_EVENT:
		return take_event(c, chunk, err);
	case PTK_CHUNK_MODULE:
		return copy_module(c, chunk, err);
	case PTK_CHUNK_MODULE_DATA:
		number = ptk_map_get(&c->numbers, chunk->stream);
		if (number)
			chunk->stream = *number;
		return !number;
	case PTK_CHUNK_SIDEBAND:
		return embed_mapped(c, chunk, err);
	case PTK_CHUNK_SAMPLES:
		if (!c->grabbing)
			return 0;
		grab_samples(c, chunk);
		return ptk_import_put_grabbed(c->imp, &c->grabber.records,
					      err) < 0 ?
			       -1 :
			       !chunk->size;
	case PTK_CHUNK_WATERMARK:
		return put_watermark(c, chunk->time_last, err) < 0 ? -1 : 1;
	default:
		return 0;
	}
}

static int copy_chunks(struct copy *c, struct ptk_error *err)
{
	struct ptk_chunk chunk;
	uint64_t done, total;
	int rc;

	while ((rc = ptk_source_next(c->source, &chunk, err)) > 0) {
		if (ptk_source_load(c->source, &chunk, err) < 0 ||
		    (rc = prepare(c, &chunk, err)) < 0)
			return -1;
		if (chunk.type == PTK_CHUNK_DAMAGE && !c->damaged)
			c->imp->search.warn("%s: %.*s", c->imp->name,
					    (int)chunk.size,
					    (const char *)chunk.data);
		c->damaged |= chunk.type == PTK_CHUNK_DAMAGE;
		if (!rc && ptk_writer_put(c->imp->writer, &chunk, err) < 0)
			return -1;
		ptk_source_extent(c->source, &done, &total);
		c->imp->progress(done, total);
	}
	if (rc < 0)
		return -1;
	ptk_grabber_flush(&c->grabber, PTK_END_OF_TIME);
	return ptk_import_put_grabbed(c->imp, &c->grabber.records, err);
}

/* perf lists only the files that samples fell in, so mappings with no
 * build-id are worth a word only if it listed none. */
static void report(const struct copy *c)
{
	const struct ptk_import *imp = c->imp;

	if (c->missing)
		imp->search.warn("%s: %zu file(s) with the recorded build-id "
				 "were not found, and are not embedded; "
				 "ptk-info lists them, and --sysroot DIR says "
				 "where to look",
				 imp->name, c->missing);
	if (imp->embed && c->unproven && !c->identified)
		imp->search.warn("%s: it has no build-ids, so no file is "
				 "embedded and names will be unverified; perf "
				 "record --buildid-mmap adds them",
				 imp->name);
}

static int run(struct copy *c, struct ptk_error *err)
{
	struct ptk_import *imp = c->imp;

	imp->name = ptk_source_name(c->source);
	if (ptk_source_is_container(c->source))
		return ptk_error_set(err,
				     "%s: this is a container already; "
				     "ptk-decode reads it",
				     imp->name);
	if (ptk_import_create(imp, err) < 0 || copy_chunks(c, err) < 0 ||
	    ptk_import_finish(imp, err) < 0)
		return -1;
	report(c);
	return c->damaged ? PTK_DAMAGED : PTK_OK;
}

int ptk_import_perf(struct ptk_import *imp, struct ptk_error *err)
{
	struct copy c = { .imp = imp };
	int rc;

	c.source = ptk_source_open(imp->input, err);
	if (!c.source)
		return -1;
	c.events = ptk_events_new();
	c.modules = ptk_modules_new(&imp->search);
	rc = run(&c, err);
	ptk_modules_free(c.modules);
	ptk_events_free(c.events);
	ptk_source_close(c.source);
	ptk_info_clear(&c.info);
	ptk_map_clear(&c.numbers, NULL);
	ptk_map_clear(&c.seen, NULL);
	ptk_arena_clear(&c.arena);
	ptk_grabber_clear(&c.grabber);
	ptk_buf_free(&c.others);
	return rc;
}
