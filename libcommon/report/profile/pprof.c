/* pprof.c - a profile in pprof's format: protocol buffers, in gzip.
 *
 * Messages that follow each other are read as one. So each sample, location
 * and string is written as a Profile of its own, as soon as it is known.
 */
#include "config.h"

#include "report/profile/profile.h"

#ifdef HAVE_PROTOBUF_C

#include "base/escape.h"
#include "libcommon/report/profile/pprof.pb-c.h"
#include "module/names.h"

#include <stdlib.h>
#include <zlib.h>

#define GZIP_WINDOW (16 + MAX_WBITS)
#define GZIP_MEMORY 8
#define DEFLATE_STEP 65536

/* Writes a Profile with one element in one of its fields. */
#define PUT(w, field, element)                                                 \
	do {                                                                   \
		PtkPprof__Profile one = PTK_PPROF__PROFILE__INIT;              \
		__typeof__(*one.field) only = (element);                       \
                                                                               \
		one.n_##field = 1;                                             \
		one.field = &only;                                             \
		put_message((w), &one);                                        \
	} while (0)

struct writer {
	struct ptk_profile profile;
	struct ptk_out *out;
	z_stream gzip;
	struct ptk_buf packed, text;
	struct ptk_table strings, functions; /* their numbers */
};

static void compress_packed(struct writer *w, int flush)
{
	w->gzip.next_in = (Bytef *)w->packed.data;
	w->gzip.avail_in = (uInt)w->packed.len;
	do {
		w->gzip.next_out =
			(Bytef *)ptk_buf_reserve(&w->out->buf, DEFLATE_STEP);
		w->gzip.avail_out = DEFLATE_STEP;
		deflate(&w->gzip, flush);
		ptk_buf_end(&w->out->buf, (char *)w->gzip.next_out);
		ptk_out_tick(w->out);
	} while (!w->gzip.avail_out);
	w->packed.len = 0;
}

static void put_message(struct writer *w, const PtkPprof__Profile *message)
{
	char *at = ptk_buf_reserve(
		&w->packed, ptk_pprof__profile__get_packed_size(message));

	w->packed.len += ptk_pprof__profile__pack(message, (uint8_t *)at);
	if (w->packed.len >= DEFLATE_STEP)
		compress_packed(w, Z_NO_FLUSH);
}

/* The text is escaped as in lines, and so is valid UTF-8. */
static int64_t string_of(struct writer *w, struct ptk_str text)
{
	bool added;
	int64_t *index = ptk_table_put(&w->strings, text.at, text.len,
				       sizeof(*index), &added);

	if (added) {
		*index = (int64_t)w->strings.values.count - 1;
		PUT(w, string_table, (char *)ptk_table_key(index, NULL));
	}
	return *index;
}

/* The string that w->text holds, which is then emptied. */
static int64_t take_text(struct writer *w)
{
	int64_t index = string_of(w, ptk_str_of(ptk_buf_cstr(&w->text)));

	w->text.len = 0;
	return index;
}

static void put_type(struct writer *w, const char *type, const char *unit)
{
	PtkPprof__ValueType message = PTK_PPROF__VALUE_TYPE__INIT;

	message.type = string_of(w, ptk_str_of(type));
	message.unit = string_of(w, ptk_str_of(unit));
	PUT(w, sample_type, &message);
}

/* Addresses are those of the ELF file, so a mapping starts at 0. */
static void put_mapping(struct writer *w,
			const struct ptk_profile_module *module)
{
	PtkPprof__Mapping message = PTK_PPROF__MAPPING__INIT;

	message.id = module->id;
	message.memory_limit = UINT64_MAX;
	message.filename = string_of(w, module->name);
	if (module->mod && *ptk_module_path(module->mod) == '/') {
		const struct ptk_build_id *id =
			ptk_module_build_id(module->mod);

		ptk_escape(&w->text, ptk_str_of(ptk_module_path(module->mod)),
			   "");
		message.filename = take_text(w);
		ptk_buf_hex_bytes(&w->text, id->bytes, id->size);
		message.build_id = take_text(w);
	}
	message.has_functions = message.has_filenames = true;
	message.has_line_numbers = message.has_inline_frames = true;
	PUT(w, mapping, &message);
}

static PtkPprof__Line line_of(struct writer *w, int64_t name,
			      struct ptk_source_line line)
{
	PtkPprof__Function function = PTK_PPROF__FUNCTION__INIT;
	PtkPprof__Line message = PTK_PPROF__LINE__INIT;
	const int64_t key[] = { name,
				line.file ? string_of(w, line.file->path) : 0 };
	uint64_t *id = ptk_table_put(&w->functions, key, sizeof(key),
				     sizeof(*id), NULL);

	if (!*id) {
		function.id = *id = w->functions.values.count;
		function.name = key[0];
		function.filename = key[1];
		PUT(w, function, &function);
	}
	message.function_id = *id;
	message.line = line.number;
	return message;
}

static void put_location(struct writer *w, const struct ptk_location *location)
{
	const struct ptk_profile_function *function = location->function;
	struct ptk_inlined_call calls[PTK_INLINED_MAX];
	size_t inlined =
		ptk_locations_inlined(&w->profile.locations, location, calls);
	struct ptk_source_line line = ptk_locations_line(
		&w->profile.locations, function, location->offset);
	PtkPprof__Line lines[PTK_INLINED_MAX + 1], *list[PTK_INLINED_MAX + 1];
	PtkPprof__Location message = PTK_PPROF__LOCATION__INIT;

	for (size_t i = 0; i < inlined; i++) {
		ptk_put_raw_name(&w->text, calls[i].name, true);
		lines[i] = line_of(w, take_text(w), line);
		line = calls[i].from;
	}
	ptk_buf_str(&w->text, function->name.len ? function->name :
						   function->module->name);
	lines[inlined] = line_of(w, take_text(w), line);
	for (size_t i = 0; i <= inlined; i++)
		list[i] = &lines[i];
	message.id = location->id;
	message.mapping_id = function->module->id;
	message.address = ptk_location_address(function, location->offset);
	message.n_line = inlined + 1;
	message.line = list;
	PUT(w, location, &message);
}

static void put_sample(struct writer *w, struct ptk_location *const *locations,
		       size_t count, struct ptk_amount amount)
{
	PtkPprof__Sample message = PTK_PPROF__SAMPLE__INIT;
	int64_t values[] = { (int64_t)amount.count, (int64_t)amount.weight };

	message.n_location_id = count;
	message.location_id = ptk_alloc(count, sizeof(uint64_t));
	for (size_t i = 0; i < count; i++)
		message.location_id[i] = locations[i]->id;
	message.n_value = w->profile.series->kind == PTK_KIND_SAMPLE ? 2 : 1;
	message.value = values;
	PUT(w, sample, &message);
	free(message.location_id);
}

static void put_samples(struct writer *w)
{
	const struct ptk_series *series = w->profile.series;
	const struct ptk_costs *costs = w->profile.costs;
	bool is_time = ptk_starts(series->name, "cpu-clock") ||
		       ptk_starts(series->name, "task-clock");

	put_type(w, "samples", "count");
	put_type(w, series->name,
		 is_time && series->has_period ? "nanoseconds" : "count");
	for (size_t i = 0; i < costs->chains.values.count; i++) {
		const struct ptk_profile_chain *chain =
			costs->chains.values.at[i];
		struct ptk_location **locations;
		size_t count = ptk_chain_locations(chain, &locations);

		put_sample(w, locations, count, chain->amount);
		free(locations);
	}
}

static void put_counts(struct writer *w)
{
	const struct ptk_costs *costs = w->profile.costs;

	put_type(w, "instructions", "count");
	for (size_t i = 0; i < costs->by_location.count; i++)
		if (costs->by_location.at[i].location)
			put_sample(w, &costs->by_location.at[i].location, 1,
				   costs->by_location.at[i].amount);
}

static void write_profile(struct writer *w)
{
	const struct ptk_location_set *locations = &w->profile.locations;

	if (deflateInit2(&w->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
			 GZIP_MEMORY, Z_DEFAULT_STRATEGY) != Z_OK)
		ptk_out_of_memory();
	string_of(w, ptk_str_of(""));
	/* pprof takes the first mapping for the program. */
	for (int programs = 1; programs >= 0; programs--)
		for (size_t i = 0; i < locations->modules.count; i++)
			if (ptk_profile_module_is_program(
				    locations->modules.at[i]) == programs)
				put_mapping(w, locations->modules.at[i]);
	for (size_t i = 0; i < locations->all.count; i++)
		put_location(w, locations->all.at[i]);
	if (w->profile.series->kind == PTK_KIND_SAMPLE)
		put_samples(w);
	else
		put_counts(w);
	compress_packed(w, Z_FINISH);
	deflateEnd(&w->gzip);
}

int ptk_render_pprof(struct ptk_render_job *job)
{
	static const enum ptk_kind kinds[] = { PTK_KIND_INSN, PTK_KIND_SAMPLE };
	struct writer w = { .profile = { .job = job, .wants_chains = true },
			    .out = job->scan.out };
	int rc = ptk_profile_read(&w.profile, kinds, PTK_COUNT(kinds),
				  "instructions or samples",
				  "decode with --counts, or for call stacks "
				  "with --profile N");

	if (!rc)
		write_profile(&w);
	ptk_table_clear(&w.strings);
	ptk_table_clear(&w.functions);
	ptk_buf_free(&w.packed);
	ptk_buf_free(&w.text);
	ptk_profile_clear(&w.profile);
	return rc;
}

#else

int ptk_render_pprof(struct ptk_render_job *job)
{
	return ptk_error_set(job->scan.err,
			     "this build cannot write pprof's format; install "
			     "libprotobuf-c-dev and protobuf-c-compiler, and "
			     "build again");
}

#endif
