#include "config.h"

#include "capture/hardware/catalog.h"

#include "base/parse.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef HAVE_LIBPFM
#include <perfmon/pfmlib.h>
#endif

#define MOST_SUGGESTIONS 3
#define LONGEST_NAME 128

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct {
	const char *name, *alias;
	uint32_t type, config;
} generic[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend",
	  HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend",
	  HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
};

/* In the order of PERF_COUNT_HW_CACHE_*. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const accesses[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

#define CACHE_EVENTS (PTK_COUNT(caches) * PTK_COUNT(accesses) * 2)

/* Writes the name of the nth cache event and returns its config. */
static uint64_t cache_event(size_t n, char name[LONGEST_NAME])
{
	size_t miss = n % 2, access = n / 2 % PTK_COUNT(accesses);
	size_t cache = n / 2 / PTK_COUNT(accesses);

	snprintf(name, LONGEST_NAME, "%s-%s", caches[cache],
		 accesses[access][miss]);
	return cache | access << 8 | miss << 16;
}

static bool found(struct perf_event_attr *attr, uint32_t type, uint64_t config)
{
	attr->type = type;
	attr->config = config;
	return true;
}

bool ptk_catalog_generic(const char *name, struct perf_event_attr *attr)
{
	char known[LONGEST_NAME];
	uint64_t config;

	for (size_t i = 0; i < PTK_COUNT(generic); i++)
		if (strcmp(name, generic[i].name) == 0 ||
		    (generic[i].alias && strcmp(name, generic[i].alias) == 0))
			return found(attr, generic[i].type, generic[i].config);
	for (size_t n = 0; n < CACHE_EVENTS; n++) {
		config = cache_event(n, known);
		if (strcasecmp(name, known) == 0)
			return found(attr, PERF_TYPE_HW_CACHE, config);
	}
	if (name[0] == 'r' && ptk_parse_hex(ptk_str_of(name + 1), &config))
		return found(attr, PERF_TYPE_RAW, config);
	return false;
}

#ifdef HAVE_LIBPFM

/* pfm_perf_encode_arg_t. The header that declares it brings a copy of the
 * kernel's, which clashes with the original. */
struct model_request {
	struct perf_event_attr *attr;
	char **canonical;
	size_t size;
	int index, cpu, flags, padding;
};

int ptk_catalog_model(const char *name, struct perf_event_attr *attr,
		      struct ptk_error *err)
{
	struct perf_event_attr encoded = { .size = sizeof(encoded) };
	struct model_request request = { .attr = &encoded,
					 .size = sizeof(request) };
	int rc;

	if (pfm_initialize() != PFM_SUCCESS)
		return 0;
	rc = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3,
				       PFM_OS_PERF_EVENT, &request);
	pfm_terminate();
	if (rc == PFM_ERR_NOTFOUND || rc == PFM_ERR_INVAL)
		return 0;
	if (rc != PFM_SUCCESS)
		return ptk_error_set(err, "%s", pfm_strerror(rc));
	attr->config1 = encoded.config1;
	attr->config2 = encoded.config2;
	return found(attr, encoded.type, encoded.config);
}

static void list_model_event(ptk_words *names, int index)
{
	pfm_event_info_t event = { .size = sizeof(event) };

	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	*PTK_PUSH(*names) = ptk_strdup(event.name);
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) ==
			    PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			*PTK_PUSH(*names) =
				ptk_format("%s.%s", event.name, mask.name);
	}
}

static void list_model(ptk_words *names)
{
	if (pfm_initialize() != PFM_SUCCESS)
		return;
	for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm_get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS ||
		    !pmu.is_present || pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int i = pmu.first_event; i != -1;
		     i = pfm_get_event_next(i))
			list_model_event(names, i);
	}
	pfm_terminate();
}

#else

int ptk_catalog_model(const char *name, struct perf_event_attr *attr,
		      struct ptk_error *err)
{
	(void)name, (void)attr, (void)err;
	return 0;
}

static void list_model(ptk_words *names)
{
	(void)names;
}

#endif

static void list_pmu(ptk_words *names, const char *pmu)
{
	ptk_words files = { 0 };

	ptk_sysfs_list(&files, PTK_PMUS "/%s/events", pmu);
	for (size_t i = 0; i < files.count; i++)
		/* NAME.scale and NAME.unit describe NAME. */
		if (!strchr(files.at[i], '.') &&
		    !ptk_words_have(names, files.at[i]))
			*PTK_PUSH(*names) = ptk_strdup(files.at[i]);
	ptk_words_free(&files);
}

void ptk_catalog_list(ptk_words *names)
{
	ptk_words pmus = { 0 };
	char name[LONGEST_NAME];

	for (size_t i = 0; i < PTK_COUNT(generic); i++)
		*PTK_PUSH(*names) = ptk_strdup(generic[i].name);
	*PTK_PUSH(*names) = ptk_strdup("mem-loads");
	*PTK_PUSH(*names) = ptk_strdup("mem-stores");
	for (size_t n = 0; n < CACHE_EVENTS; n++) {
		cache_event(n, name);
		*PTK_PUSH(*names) = ptk_strdup(name);
	}
	ptk_sysfs_list(&pmus, PTK_PMUS);
	for (size_t i = 0; i < pmus.count; i++)
		list_pmu(names, pmus.at[i]);
	ptk_words_free(&pmus);
	list_model(names);
}

/* Edits from a to b, ignoring case. Either is cut at LONGEST_NAME. */
static size_t distance(const char *a, const char *b)
{
	size_t row[LONGEST_NAME + 1], width = strnlen(b, LONGEST_NAME);

	for (size_t j = 0; j <= LONGEST_NAME; j++)
		row[j] = j;
	for (size_t i = 0; a[i] && i < LONGEST_NAME; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= width; j++) {
			bool same = tolower((uint8_t)a[i]) ==
				    tolower((uint8_t)b[j - 1]);
			size_t step = PTK_MIN(row[j], row[j - 1]) + 1;

			step = PTK_MIN(step, diagonal + !same);
			diagonal = row[j];
			row[j] = step;
		}
	}
	return row[width];
}

struct suggestion {
	const char *name;
	size_t edits, order;
};

static int nearest_first(const void *left, const void *right)
{
	const struct suggestion *a = left, *b = right;

	return a->edits != b->edits ? PTK_ORDER(a->edits, b->edits) :
				      PTK_ORDER(a->order, b->order);
}

void ptk_catalog_suggest(struct ptk_buf *text, const char *name,
			 const ptk_words *known)
{
	PTK_VEC(struct suggestion) near = { 0 };
	size_t reach = PTK_MAX(strlen(name) / 3, 2), count;

	for (size_t i = 0; i < known->count; i++) {
		size_t edits = distance(name, known->at[i]);
		bool part = strlen(name) > 2 && strcasestr(known->at[i], name);
		bool skip = edits > reach && !part;

		for (size_t j = 0; j < near.count && !skip; j++)
			skip = strcmp(near.at[j].name, known->at[i]) == 0;
		if (!skip)
			*PTK_PUSH(near) =
				(struct suggestion){ known->at[i], edits, i };
	}
	PTK_SORT(near, nearest_first);
	count = PTK_MIN(near.count, MOST_SUGGESTIONS);
	for (size_t i = 0; i < count; i++) {
		bool last = i + 1 == count;

		ptk_buf_text(text, !i	? "; did you mean " :
				   last ? " or " :
					  ", ");
		ptk_buf_printf(text, "%s%s", near.at[i].name, last ? "?" : "");
	}
	free(near.at);
}
