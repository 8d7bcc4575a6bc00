/* import-ds.c - a dump of a Debug Store area and its buffers to a container. */
#include "edit/import/import.h"

#include "x86/pebs/record.h"

#include <inttypes.h>

#define POINTERS_SIZE 0x40
#define ADAPTIVE_LEAST 32
#define LENGTHS 3

struct buffer {
	const char *name;
	uint64_t base, index, maximum, threshold;
	size_t record_size; /* 0 if it varies or is not known */
	uint64_t offset; /* in the file */
};

struct dump {
	struct ptk_import *imp;
	struct buffer bts, pebs;
	uint64_t area_size;
};

static struct buffer read_pointers(struct ptk_cursor *area, const char *name,
				   size_t record_size)
{
	struct buffer b = { .name = name, .record_size = record_size };

	b.base = ptk_cursor_le(area, 8);
	b.index = ptk_cursor_le(area, 8);
	b.maximum = ptk_cursor_le(area, 8);
	b.threshold = ptk_cursor_le(area, 8);
	return b;
}

static uint64_t used(const struct buffer *b)
{
	return b->index - b->base;
}

static int out_of_order(const struct dump *d, const struct buffer *b,
			const char *field, uint64_t value, bool above,
			struct ptk_error *err)
{
	return ptk_error_set(err,
			     "%s: the %s %s, 0x%" PRIx64 ", is %s, 0x%" PRIx64
			     "; does the file start with a 64-bit DS area?",
			     d->imp->name, b->name, field, value,
			     above ? "above its maximum" : "below its base",
			     above ? b->maximum : b->base);
}

static int check_pointers(const struct dump *d, const struct buffer *b,
			  struct ptk_error *err)
{
	if (b->maximum < b->base)
		return out_of_order(d, b, "maximum", b->maximum, false, err);
	if (b->index < b->base || b->index > b->maximum)
		return out_of_order(d, b, "index", b->index,
				    b->index > b->maximum, err);
	if (b->threshold < b->base)
		return out_of_order(d, b, "threshold", b->threshold, false,
				    err);
	if (!b->base && b->maximum)
		return ptk_error_set(err,
				     "%s: the %s base is 0, but its maximum is "
				     "not",
				     d->imp->name, b->name);
	return 0;
}

/* A warning only: the records are good, but some may be missing. */
static void remark_on(const struct dump *d, const struct buffer *b)
{
	size_t least = b->record_size ? b->record_size : ADAPTIVE_LEAST;
	ptk_warn_fn *warn = d->imp->search.warn;
	const char *name = d->imp->name;

	if (!b->base)
		return;
	if (b->threshold > b->maximum)
		warn("%s: the %s threshold is above the maximum, so no "
		     "interrupt ever emptied the buffer; records may be "
		     "missing",
		     name, b->name);
	else if (b->record_size && (b->threshold - b->base) % b->record_size)
		warn("%s: the %s threshold is not a whole number of %zu-byte "
		     "records past the base",
		     name, b->name, b->record_size);
	if (used(b) && b->maximum - b->index < least)
		warn("%s: the %s buffer is full; later records may have been "
		     "lost",
		     name, b->name);
}

/* How much of a buffer a dump may hold: all, whole records, or what is used. */
static uint64_t length(const struct buffer *b, int choice)
{
	uint64_t all = b->maximum - b->base;

	if (choice == 2)
		return used(b);
	return choice == 1 && b->record_size ? all - all % b->record_size : all;
}

static bool packs(struct dump *d, uint64_t area_size)
{
	uint64_t size = d->imp->size;

	for (int i = 0; size >= area_size && i < LENGTHS * LENGTHS; i++) {
		uint64_t bts = length(&d->bts, i / LENGTHS);

		if (bts <= size - area_size &&
		    length(&d->pebs, i % LENGTHS) == size - area_size - bts) {
			d->area_size = d->bts.offset = area_size;
			d->pebs.offset = area_size + bts;
			return true;
		}
	}
	return false;
}

static bool holds(const struct dump *d, const struct buffer *b)
{
	return !used(b) ||
	       (b->offset >= POINTERS_SIZE && b->offset <= d->imp->size &&
		used(b) <= d->imp->size - b->offset);
}

static uint64_t usual_area_size(const struct ptk_import *imp)
{
	return imp->setup.format > 4  ? 0x1c0 :
	       imp->setup.format == 4 ? 0xa0 :
					0x60;
}

/* As a copy of memory from address on. */
static bool mirrors(struct dump *d, uint64_t address)
{
	d->bts.offset = d->bts.base - address;
	d->pebs.offset = d->pebs.base - address;
	d->area_size = PTK_MIN(usual_area_size(d->imp), d->imp->size);
	if (d->bts.base)
		d->area_size = PTK_MIN(d->area_size, d->bts.offset);
	if (d->pebs.base)
		d->area_size = PTK_MIN(d->area_size, d->pebs.offset);
	return holds(d, &d->bts) && holds(d, &d->pebs);
}

static int locate_buffers(struct dump *d, struct ptk_error *err)
{
	static const uint64_t area_sizes[] = { 0x60, 0xa0, 0x1c0, 0x48,
					       0x40, 0x80, 0x1000 };
	const struct ptk_import *imp = d->imp;

	if (imp->has_ds_address)
		return mirrors(d, imp->ds_address) ?
			       0 :
			       ptk_error_set(err,
					     "%s: the buffers' records are not "
					     "all within the %zu bytes from "
					     "0x%" PRIx64,
					     imp->name, imp->size,
					     imp->ds_address);
	if (mirrors(d, 0) || packs(d, usual_area_size(imp)))
		return 0;
	for (size_t i = 0; i < PTK_COUNT(area_sizes); i++)
		if (packs(d, area_sizes[i]))
			return 0;
	return ptk_error_set(
		err,
		"%s: its %zu bytes are not a DS area (%" PRIu64
		" bytes) followed by the BTS buffer (%" PRIu64
		" bytes, %" PRIu64 " used) and the PEBS buffer (%" PRIu64
		" bytes, %" PRIu64
		" used); for a copy of memory, give --ds FILE:ADDRESS",
		imp->name, imp->size, usual_area_size(imp), length(&d->bts, 0),
		used(&d->bts), length(&d->pebs, 0), used(&d->pebs));
}

/* A reset value is minus the period, in 64 bits or in the counter's width. */
static uint64_t period_of(uint64_t reset)
{
	int width = reset ? 64 - __builtin_clzll(reset) : 0;

	if (width == 64)
		return -reset;
	return width == 40 || width == 48 ? ((uint64_t)1 << width) - reset : 0;
}

static void read_periods(const struct dump *d, struct ptk_pebs_setup *setup)
{
	unsigned general = setup->format > 4 ? PTK_PEBS_FIRST_FIXED : 8;
	uint64_t end = PTK_MIN(d->area_size,
			       (uint64_t)(setup->format > 4 ? 0x1c0 : 0xa0));

	for (unsigned i = 0; POINTERS_SIZE + (i + 1) * 8 <= end; i++) {
		unsigned counter =
			i < general ? i : PTK_PEBS_FIRST_FIXED + i - general;

		setup->counters[counter].period = period_of(
			ptk_le(d->imp->data + POINTERS_SIZE + i * 8, 8));
	}
}

static struct ptk_cursor records_of(const struct dump *d,
				    const struct buffer *b)
{
	return (struct ptk_cursor){ d->imp->data + (used(b) ? b->offset : 0),
				    used(b), false };
}

static int read_area(struct dump *d, struct ptk_error *err)
{
	const struct ptk_import *imp = d->imp;
	struct ptk_cursor area = { imp->data, imp->size, false };

	d->bts = read_pointers(&area, "BTS", ptk_pebs_fixed_size(PTK_PEBS_BTS));
	d->pebs = read_pointers(&area, "PEBS",
				imp->form == PTK_FORM_RECORDS ?
					ptk_pebs_fixed_size(imp->setup.format) :
					0);
	if (area.overrun)
		return ptk_error_set(err,
				     "%s: %zu bytes are too few for a DS area",
				     imp->name, imp->size);
	if (check_pointers(d, &d->bts, err) < 0 ||
	    check_pointers(d, &d->pebs, err) < 0)
		return -1;
	if (!used(&d->bts) && !used(&d->pebs))
		return ptk_error_set(err,
				     "%s: both buffers are empty: each index "
				     "equals its base",
				     imp->name);
	if (used(&d->bts) % d->bts.record_size)
		return ptk_error_set(err,
				     "%s: the BTS index is %" PRIu64 " bytes "
				     "past the base, which is not a whole "
				     "number of %zu-byte records",
				     imp->name, used(&d->bts),
				     d->bts.record_size);
	if (locate_buffers(d, err) < 0)
		return -1;
	return !used(&d->pebs) ?
		       0 :
		       ptk_import_check_records(imp,
						": from PEBS base to index",
						records_of(d, &d->pebs), err);
}

int ptk_import_ds(struct ptk_import *imp, struct ptk_error *err)
{
	struct ptk_pebs_setup bts = { .format = PTK_PEBS_BTS,
				      .flags = imp->setup.flags };
	struct dump d = { .imp = imp };

	if (ptk_import_map(imp, err) < 0 || read_area(&d, err) < 0)
		return -1;
	remark_on(&d, &d.bts);
	remark_on(&d, &d.pebs);
	if (!imp->setup.any.period)
		read_periods(&d, &imp->setup);
	if (ptk_import_begin(imp, "raw-pebs", err) < 0 ||
	    ptk_import_put_records(imp, &bts, records_of(&d, &d.bts), err) <
		    0 ||
	    ptk_import_put_records(imp, &imp->setup, records_of(&d, &d.pebs),
				   err) < 0)
		return -1;
	return ptk_import_finish(imp, err);
}
