/* flood N - overfill a 32 KiB PT buffer while the parent, which is the
 * recorder, is stopped. The oldest unread trace is N calls to early(). The rest
 * is calls to filler(), whose number is printed.
 *
 * The buffer has four ToPA regions of two pages. The driver places STOP anew
 * each time this program wakes up, at the head's page plus the whole pages that
 * are free. That is one page short whenever the head is further into its page
 * than the tail. If the page is then in the head's own region, STOP is a whole
 * lap away. This program watches aux_head in order to wake up at such a place.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "counted.h"

#define REGION 0x2000
#define MOST_RINGS 16
#define MOST_STEPS 1000
#define CALLS_PER_STEP 100

COUNTED(early)
COUNTED(filler)

static int recorder_memory;
static off_t rings[MOST_RINGS];
static int ring_count;
static long filler_calls;

/* Finds the header pages of the recorder's rings that have an AUX area. */
static void find_rings(void)
{
	struct perf_event_mmap_page page;
	char text[512];
	FILE *maps;

	snprintf(text, sizeof(text), "/proc/%d/mem", getppid());
	recorder_memory = open(text, O_RDONLY);
	snprintf(text, sizeof(text), "/proc/%d/maps", getppid());
	maps = fopen(text, "r");
	while (maps && ring_count < MOST_RINGS &&
	       fgets(text, sizeof(text), maps)) {
		off_t start = strtoll(text, NULL, 16);

		/* A header is at offset 0 of its event. */
		if (strstr(text, "[perf_event]") &&
		    strstr(text, " 00000000 ") &&
		    pread(recorder_memory, &page, sizeof(page), start) > 0 &&
		    page.aux_size)
			rings[ring_count++] = start;
	}
	if (!ring_count) {
		fputs("flood: the parent has no PT buffer\n", stderr);
		exit(1);
	}
	fclose(maps);
}

/* The header of the busiest buffer, as of the last sleep. */
static struct perf_event_mmap_page busiest(void)
{
	struct perf_event_mmap_page page, best = { 0 };

	for (int i = 0; i < ring_count; i++)
		if (pread(recorder_memory, &page, sizeof(page), rings[i]) > 0 &&
		    page.aux_head > best.aux_head)
			best = page;
	return best;
}

/* A call makes between a third of a byte and one byte, with its MTC packets. */
static void fill(long calls)
{
	filler_calls += calls;
	while (calls-- > 0)
		filler();
}

/* Ends just after a wake-up, unless tracing stops first. */
static void creep_to(unsigned long head)
{
	for (int i = 0; i < MOST_STEPS && busiest().aux_head < head; i++) {
		fill(CALLS_PER_STEP);
		usleep(500);
	}
}

int main(int argc, char **argv)
{
	unsigned long base;

	if (argc != 2)
		return 2;
	find_rings();
	usleep(500);
	base = (busiest().aux_head / REGION + 1) * REGION;

	/* The recorder reads up to here, so the tail is in a first page. */
	creep_to(base + 0x800);
	for (unsigned long page = busiest().aux_head & ~0xfffUL;
	     busiest().aux_tail < page;)
		usleep(100000);
	sleep(1);
	kill(getppid(), SIGSTOP);
	usleep(50000);
	for (long n = atol(argv[1]); n > 0; n--)
		early();

	/* Waking early in a page puts STOP rightly after the last region. */
	creep_to(base + 0x5300);
	fill(10000);
	/* Waking late in a page of the last region puts it a lap ahead. */
	usleep(500);
	creep_to(base + 0x7c00);
	fill(20000);

	usleep(500);
	kill(getppid(), SIGCONT);
	printf("%ld\n", filler_calls);
	return 0;
}
