/* perfdata-samples - a seeded property test of the sample parser.
 *
 * For any attr, bytes that parse are written back to a sample that parses and
 * is written the same again, and no part of that sample parses without its end.
 */
#include "random.h"

#include "perf/sample.h"

#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 20000
#define WORDS 160

static struct ptk_event random_event(uint64_t *state)
{
	struct ptk_event event = { .name = "event", .asked = "" };

	event.attr.size = sizeof(event.attr);
	event.attr.sample_type = next_random(state) & 0x1ffffff;
	event.attr.read_format = next_random(state) & 0x1f;
	event.attr.branch_sample_type = next_random(state) & 0xfffff;
	event.attr.sample_regs_user = next_random(state) & 0x10107;
	event.attr.sample_regs_intr = next_random(state) * 0x101 & 0xc0000003f;
	return event;
}

/* Parses a copy of exactly that size, so that a sanitizer sees any overrun. */
static bool rewrite(const struct ptk_events *events, const void *record,
		    size_t size, struct ptk_buf *out)
{
	uint8_t *copy = ptk_realloc(NULL, size, 1);
	struct ptk_cursor in = { copy, size, false };
	uint16_t header_size = (uint16_t)size;
	struct ptk_sample sample;
	struct ptk_record rec;
	struct ptk_error err;
	bool ok;

	memcpy(copy, record, size);
	memcpy(copy + 6, &header_size, sizeof(header_size));
	out->len = 0;
	ok = ptk_record_next(events, &in, &rec, &err) > 0 &&
	     ptk_sample_parse(&rec, &sample, &err) == 0 &&
	     ptk_sample_put(out, &rec.event->attr, &sample);
	free(copy);
	return ok;
}

/* Returns -1 for a failure, else whether the random bytes were a sample. */
static int check(uint64_t seed)
{
	struct ptk_buf first = { 0 }, second = { 0 };
	struct ptk_events *events = ptk_events_new();
	struct ptk_event event = random_event(&seed);
	uint64_t words[WORDS] = { PERF_RECORD_SAMPLE };
	struct ptk_chunk chunk;
	struct ptk_error err;
	int rc;

	ptk_event_put(&first, &event);
	chunk = ptk_chunk_of(PTK_CHUNK_EVENT, first.data, first.len);
	rc = ptk_events_add(events, &chunk, &err);
	for (size_t i = 1; i < WORDS; i++) /* small, to serve as counts too */
		words[i] = next_random(&seed) % 3 * 4;
	if (rc == 0 && rewrite(events, words, sizeof(words), &first)) {
		rc = rewrite(events, first.data, first.len, &second) &&
				     second.len == first.len &&
				     !memcmp(first.data, second.data,
					     first.len) ?
			     1 :
			     -1;
		for (size_t size = 8; size < first.len; size += 8)
			if (rewrite(events, first.data, size, &second))
				rc = -1;
	}
	ptk_buf_free(&first);
	ptk_buf_free(&second);
	ptk_events_free(events);
	return rc;
}

int main(void)
{
	int parsed = 0;

	for (int seed = 1; seed <= ROUNDS; seed++) {
		int rc = check((uint64_t)seed * 0x9e3779b97f4a7c15);

		if (rc < 0) {
			printf("fails with seed %d\n", seed);
			return 1;
		}
		parsed += rc;
	}
	printf("%d of %d parsed\n", parsed, ROUNDS);
	return parsed < ROUNDS / 4;
}
