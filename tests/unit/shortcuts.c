/* shortcuts.c - compare each quick way with the plain one that it stands for.
 *
 *   shortcuts numbers|places|sort|insn-cache|byte-scan
 *
 * It prints how many cases were of the kind that matters, or the first that
 * differs.
 */
#include "random.h"

#include "base/sort.h"
#include "chunk/pt-packet.h"
#include "text/line.h"
#include "x86/pt/byte-scan.h"
#include "x86/pt/insn-cache.h"

#include <inttypes.h>
#include <regex.h>
#include <stdio.h>

#define CASES 100000

static uint64_t seed = 1;

static size_t below(size_t bound)
{
	return next_random(&seed) % bound;
}

/* Of any length, and often next to a power of ten or of two. */
static uint64_t any_number(void)
{
	uint64_t value = 1, base = below(2) ? 2 : 10;

	if (below(2)) {
		for (int i = 0; i < 3; i++)
			value = value << 31 ^ next_random(&seed);
		return value >> below(64);
	}
	for (size_t n = below(base == 2 ? 65 : 20); n; n--)
		value *= base;
	return value + below(3) - 1;
}

static void expect(bool holds, const char *what)
{
	if (holds)
		return;
	printf("wrong: %s\n", what);
	exit(1);
}

static size_t check_numbers(void)
{
	struct ptk_buf got = { 0 };

	for (size_t i = 0; i < CASES; i++) {
		uint64_t value = any_number(), read;
		struct ptk_stamp back,
			stamp = { value ?: 1, 0,
				  (int32_t)(any_number() & INT32_MAX), -1 };
		char want[128 + PTK_SCAN_SLACK] = "";
		struct ptk_str kind;

		got.len = 0;
		ptk_put_head(&got, "k", &stamp);
		ptk_put_tag_dec(&got, "d", value);
		ptk_put_tag_hex(&got, "h", value);
		snprintf(want, sizeof(want),
			 "k\t%" PRIu64 ".%09" PRIu64 "\t0\t%d\t-\td=%" PRIu64
			 "\th=0x%" PRIx64,
			 stamp.time / PTK_SECOND, stamp.time % PTK_SECOND,
			 stamp.pid, value, value);
		expect(strcmp(ptk_buf_cstr(&got), want) == 0, want);
		expect(ptk_line_parse_head(want, &kind, &back) &&
			       back.time == stamp.time && back.pid == stamp.pid,
		       want);
		snprintf(want, sizeof(want), i % 2 ? "%016" PRIx64 : "%" PRIX64,
			 value);
		expect(ptk_parse_hex(ptk_str_of(want), &read) && read == value,
		       want);
	}
	ptk_buf_free(&got);
	return CASES;
}

static size_t check_places(void)
{
	static const char strays[] = "/:@G`gXx0+AF\xb1\xe1";
	size_t valid = 0;
	regex_t form;

	regcomp(&form, "^.+\\+0[xX]([0-9a-fA-F]{1,16})$", REG_EXTENDED);
	for (size_t i = 0; i < CASES; i++) {
		char *text =
			ptk_format("%.*s+0x%0*" PRIx64, (int)below(12),
				   "face00xbeef", (int)below(18), any_number());
		struct ptk_place_text place;
		regmatch_t parts[2];
		bool is_place;

		if (below(2))
			text[below(strlen(text))] =
				strays[below(sizeof(strays) - 1)];
		is_place = regexec(&form, text, 2, parts, 0) == 0;
		expect(ptk_place_parse(ptk_str_of(text), &place) == is_place,
		       text);
		expect(!is_place ||
			       (place.offset == strtoull(text + parts[1].rm_so,
							 NULL, 16) &&
				place.module.len == (size_t)parts[1].rm_so - 3),
		       text);
		valid += is_place;
		free(text);
	}
	regfree(&form);
	return valid;
}

struct element {
	uint64_t key, serial;
};

static int compare_elements(const void *left, const void *right)
{
	const struct element *a = left, *b = right;

	return PTK_ORDER(a->key, b->key) ?: PTK_ORDER(a->serial, b->serial);
}

static size_t check_sort(void)
{
	struct element got[500], want[PTK_COUNT(got)];
	size_t sorted = 0;

	while (sorted < CASES) {
		size_t count = below(PTK_COUNT(got)) >> below(8);
		uint64_t mask = any_number();

		for (size_t i = 0; i < count; i++)
			got[i] = want[i] =
				(struct element){ any_number() & mask, i };
		ptk_sort_by_word(got, count, sizeof(*got));
		qsort(want, count, sizeof(*want), compare_elements);
		expect(memcmp(got, want, count * sizeof(*got)) == 0,
		       "the order");
		sorted += count;
	}
	return sorted;
}

/* Zydis works out the target for its listing in a way of its own. */
static bool lists_target(const struct ptk_insn_decoder *d, const uint8_t *bytes,
			 uint64_t ip, uint64_t target)
{
	struct ptk_listing listing;

	return ptk_insn_list(d, PTK_MODE_64, bytes, PTK_INSN_MAX, ip,
			     &listing) &&
	       strtoull(strrchr(listing.text, ' '), NULL, 16) == target;
}

/* Returns whether the bytes are a direct branch. */
static bool check_insn(struct ptk_insn_cache *cache,
		       const struct ptk_insn_decoder *d, enum ptk_mode mode,
		       const uint8_t *bytes, size_t size)
{
	const uint64_t ip = 0x7f0012345678;
	struct ptk_insn got = { 0 }, want = { 0 };
	struct ptk_buf text = { 0 };
	bool direct;

	ptk_buf_hex_bytes(&text, bytes, size);
	expect(ptk_insn_cache_decode(cache, mode, bytes, size, ip, &got) ==
			       ptk_insn_decode(d, mode, bytes, size, ip,
					       &want) &&
		       got.len == want.len && got.exit == want.exit &&
		       got.kind == want.kind && got.traits == want.traits &&
		       got.target == want.target,
	       ptk_buf_cstr(&text));
	direct = got.exit >= PTK_EXIT_JUMP && got.exit <= PTK_EXIT_CONDITIONAL;
	if (direct && mode == PTK_MODE_64)
		expect(lists_target(d, bytes, ip, got.target), text.data);
	ptk_buf_free(&text);
	return direct;
}

/* Each case is the one before with a byte changed, so most start with bytes
 * that is known. */
static size_t check_insn_cache(void)
{
	static const uint8_t common[] = { 0x0f, 0x66, 0x67, 0xf3, 0x48, 0xff,
					  0xe8, 0x74, 0x84, 0xc7, 0xc5 };
	struct ptk_insn_decoder *decoder = ptk_insn_decoder_new();
	uint8_t bytes[PTK_INSN_MAX] = { 0 };
	size_t direct = 0;

	for (int mode = 0; mode < PTK_MODES; mode++) {
		struct ptk_insn_cache *cache = ptk_insn_cache_new();

		for (size_t i = 0; i < CASES; i++) {
			bytes[below(1 + below(sizeof(bytes)))] =
				below(2) ? common[below(sizeof(common))] :
					   (uint8_t)below(256);
			direct += check_insn(cache, decoder,
					     (enum ptk_mode)mode, bytes,
					     below(4) ? sizeof(bytes) :
							below(sizeof(bytes)));
		}
		ptk_insn_cache_free(cache);
	}
	ptk_insn_decoder_free(decoder);
	return direct;
}

/* Whether the scan has taken a byte as the packet reader does, if a packet
 * started there. *bit counts the TNT bits so far. */
static bool scan_agrees(const uint8_t *bytes, size_t at,
			const struct ptk_byte_window *w,
			const struct ptk_tnt_bits *tnt, size_t *bit)
{
	struct ptk_packets p = { .at = bytes + at,
				 .end = bytes + at + PTK_PSB_SIZE };
	struct ptk_packet packet = { 0 };
	bool read = ptk_packets_next(&p, &packet) == PTK_PACKET_READ;
	bool is_short =
		read && packet.size == 1 && packet.type <= PTK_PACKET_TNT;
	bool timing = read && (packet.type == PTK_PACKET_MTC ||
			       (packet.type == PTK_PACKET_CYC &&
				(packet.size == 1 ||
				 (packet.size == 2 && bytes[at + 2] != 0xf3))));
	const uint64_t own = (uint64_t)1 << at % PTK_WINDOW;

	if (!(w->others & own) != is_short || !!(w->timing & own) != timing ||
	    !!(w->pairs & own) != (timing && packet.size == 2) ||
	    ptk_tnt_bits_before(tnt, at) != *bit)
		return false;
	for (size_t left = w->tnt & own ? packet.extra : 0; left--; ++*bit)
		if ((tnt->bits[*bit / 8] >> (7 - *bit % 8) & 1) !=
		    (packet.value >> left & 1))
			return false;
	return true;
}

static size_t check_byte_scan(void)
{
	enum {
		WINDOWS = 2000,
		SIZE = WINDOWS * PTK_WINDOW
	};
	static uint8_t bytes[SIZE + PTK_WINDOW_SLACK], bits[SIZE], within[SIZE];
	static uint32_t before[SIZE / 8];
	static struct ptk_byte_window windows[WINDOWS];
	const struct ptk_tnt_bits tnt = { bits, before, within };
	const struct ptk_byte_scanner *scanner;
	size_t bit = 0;

	for (unsigned rank = 0; (scanner = ptk_byte_scanner_get(rank));
	     rank++) {
		/* Some windows are all TNT packets of six bits. */
		for (size_t i = 0; i < SIZE; i++)
			bytes[i] = (uint8_t)(i / PTK_WINDOW % 8 ?
						     below(256) :
						     128 + 2 * below(64));
		scanner->classify(bytes, WINDOWS, windows);
		for (size_t i = 0; i < WINDOWS; i++)
			windows[i].tnt = ~windows[i].others &
					 (i % 3 ? UINT64_MAX : any_number());
		scanner->join(bytes, WINDOWS, windows, tnt);
		bit = 0;
		for (size_t i = 0; i < SIZE; i++)
			if (!scan_agrees(bytes, i, &windows[i / PTK_WINDOW],
					 &tnt, &bit)) {
				printf("%s differs at byte %zu\n",
				       scanner->name, i);
				exit(1);
			}
	}
	return bit;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		size_t (*run)(void);
	} checks[] = { { "numbers", check_numbers },
		       { "places", check_places },
		       { "sort", check_sort },
		       { "insn-cache", check_insn_cache },
		       { "byte-scan", check_byte_scan } };

	for (size_t i = 0; argc == 2 && i < PTK_COUNT(checks); i++)
		if (strcmp(argv[1], checks[i].name) == 0)
			return printf("%zu\n", checks[i].run()) < 0;
	return 2;
}
