#include "capture/hardware/names.h"

#include "base/parse.h"
#include "capture/hardware/catalog.h"
#include "capture/hardware/tracefs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define MODIFIERS "ukhpPGHID"

/* An event's text, divided. */
struct parts {
	char *base; /* a name, or a PMU's when there are terms */
	char *terms; /* or NULL */
	const char *modifiers;
};

static void spec_clear(struct ptk_spec *spec)
{
	free(spec->name);
	free(spec->pmu);
}

void ptk_specs_free(ptk_specs *specs)
{
	for (size_t i = 0; i < specs->count; i++)
		spec_clear(&specs->at[i]);
	free(specs->at);
	*specs = (ptk_specs){ 0 };
}

void ptk_names_split(ptk_words *names, const char *list)
{
	const char *start = list;
	bool inside = false;

	for (const char *at = list;; at++) {
		inside ^= *at == '/';
		if (*at && (inside || *at != ','))
			continue;
		*PTK_PUSH(*names) = ptk_memdup(start, (size_t)(at - start));
		if (!*at)
			return;
		start = at + 1;
	}
}

/* Says that name is no known thing of its kind, and frees known. */
static int unknown(struct ptk_error *err, const char *kind, const char *name,
		   ptk_words *known)
{
	struct ptk_buf hint = { 0 };

	ptk_catalog_suggest(&hint, name, known);
	ptk_error_set(err, "there is no %s '%s' on this machine%s", kind, name,
		      hint.len ? ptk_buf_cstr(&hint) :
				 "; ptk-probe --events lists the names");
	ptk_buf_free(&hint);
	ptk_words_free(known);
	return -1;
}

static int no_pmu(struct ptk_error *err, const char *what)
{
	ptk_error_set(err, "this machine has no %s", what);
	err->code = ENOENT;
	return -1;
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
	if (strcmp(name, "config") == 0)
		return &attr->config;
	if (strcmp(name, "config1") == 0)
		return &attr->config1;
	return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Spreads value over bits such as "0-7,32-35"; false if it does not fit. */
static bool spread(__u64 *field, char *bits, uint64_t value)
{
	do {
		unsigned long first = strtoul(bits, &bits, 10);
		unsigned long last =
			*bits == '-' ? strtoul(bits + 1, &bits, 10) : first;

		for (unsigned long bit = first; bit <= last && bit < 64;
		     bit++, value >>= 1)
			*field = (*field & ~(1ULL << bit)) | (value & 1) << bit;
	} while (*bits++ == ',');
	return !value;
}

int ptk_pmu_set(const char *pmu, const char *term, uint64_t value,
		struct perf_event_attr *attr, struct ptk_error *err)
{
	char *format = ptk_sysfs_text(PTK_PMUS "/%s/format/%s", pmu, term);
	char *bits = format;
	ptk_words known = { 0 };
	__u64 *field;
	int rc = 0;

	if (!format) {
		ptk_sysfs_list(&known, PTK_PMUS "/%s/format", pmu);
		ptk_sysfs_list(&known, PTK_PMUS "/%s/events", pmu);
		return unknown(err, "term", term, &known);
	}
	field = config_field(attr, strsep(&bits, ":"));
	if (!field || !bits)
		rc = ptk_error_set(err,
				   "the term '%s' sets %s, which is newer than "
				   "this program",
				   term, format);
	else if (!spread(field, bits, value))
		rc = ptk_error_set(err,
				   "%" PRIu64 " does not fit the term '%s', "
				   "which has bits %s",
				   value, term, bits);
	free(format);
	return rc;
}

/* TERM or TERM=VALUE. */
static int set_term(struct ptk_spec *spec, char *text, struct ptk_error *err)
{
	const char *term = strsep(&text, "=");
	__u64 *field = config_field(&spec->attr, term);
	uint64_t value = 1;

	if (text && strcmp(term, "name") == 0) {
		free(spec->name);
		spec->name = ptk_strdup(text);
		return 0;
	}
	if (text && !ptk_parse_number(ptk_str_of(text), &value))
		return ptk_error_set(err,
				     "the term '%s' needs a number, not '%s'",
				     term, text);
	if (field) {
		*field = value;
	} else if (strcmp(term, "period") == 0 || strcmp(term, "freq") == 0) {
		spec->attr.freq = term[0] == 'f';
		spec->attr.sample_period = value;
	} else {
		return ptk_pmu_set(spec->pmu, term, value, &spec->attr, err);
	}
	return 0;
}

/* Sets the terms of an event that the PMU lists. Returns 1, 0 if it lists no
 * such event, or -1. */
static int set_alias(struct ptk_spec *spec, const char *name,
		     struct ptk_error *err)
{
	char *terms = ptk_sysfs_text(PTK_PMUS "/%s/events/%s", spec->pmu, name);
	char *rest = terms;
	int rc = terms != NULL;

	while (rest && rc > 0)
		if (set_term(spec, strsep(&rest, ","), err) < 0)
			rc = -1;
	spec->loads |= terms && strcmp(name, "mem-loads") == 0;
	spec->stores |= terms && strcmp(name, "mem-stores") == 0;
	free(terms);
	return rc;
}

static uint32_t pmu_type(const char *pmu)
{
	return (uint32_t)ptk_sysfs_number(10, PERF_TYPE_RAW,
					  PTK_PMUS "/%s/type", pmu);
}

/* Makes a generic event one of spec->pmu alone. */
static void direct_generic(struct ptk_spec *spec)
{
	if (spec->attr.type == PERF_TYPE_RAW)
		spec->attr.type = pmu_type(spec->pmu);
	else if (strcmp(spec->pmu, "cpu") != 0)
		spec->attr.config |= (uint64_t)pmu_type(spec->pmu) << 32;
}

static bool needs_core(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE ||
	       attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;
}

/* The named event goes first, so that the other terms replace its fields. */
static int set_terms(struct ptk_spec *spec, char *terms, struct ptk_error *err)
{
	ptk_words words = { 0 };
	struct perf_event_attr generic = { 0 };
	int rc = 0;

	ptk_names_split(&words, terms);
	for (size_t i = 0; i < words.count && rc >= 0; i++) {
		rc = *words.at[i] ? set_alias(spec, words.at[i], err) : 0;
		if (!rc && spec->core &&
		    ptk_catalog_generic(words.at[i], &generic) &&
		    needs_core(&generic)) {
			spec->attr.type = generic.type;
			spec->attr.config = generic.config;
			direct_generic(spec);
			rc = 1;
		}
		if (rc)
			*words.at[i] = '\0';
	}
	for (size_t i = 0; i < words.count && rc >= 0; i++) {
		spec->latency_given |= strncmp(words.at[i], "ldlat=", 6) == 0;
		if (*words.at[i])
			rc = set_term(spec, words.at[i], err);
	}
	ptk_words_free(&words);
	return rc < 0 ? -1 : 0;
}

static struct ptk_spec *add_spec(ptk_specs *specs, const char *pmu,
				 const ptk_words *cores)
{
	struct ptk_spec *spec = PTK_PUSH(*specs);

	*spec = (struct ptk_spec){ .attr.size = sizeof(spec->attr) };
	if (pmu) {
		spec->pmu = ptk_strdup(pmu);
		spec->attr.type = pmu_type(pmu);
		spec->core = ptk_words_have(cores, pmu);
	}
	return spec;
}

/* PMU/TERMS/. On a hybrid CPU, "cpu" stands for every kind of core. */
static int parse_pmu(ptk_specs *specs, const struct parts *p,
		     const ptk_words *cores, struct ptk_error *err)
{
	bool any_core = strcmp(p->base, "cpu") == 0;
	ptk_words known = { 0 };

	if (any_core && !cores->count)
		return no_pmu(err, "hardware counters");
	if (strcmp(p->base, PTK_PT_PMU) == 0)
		return ptk_error_set(err, "Intel PT is recorded with --flow");
	if (!any_core && !ptk_sysfs_exists(PTK_PMUS "/%s/type", p->base)) {
		ptk_sysfs_list(&known, PTK_PMUS);
		return unknown(err, "PMU", p->base, &known);
	}
	for (size_t i = 0; i < (any_core ? cores->count : 1); i++) {
		const char *pmu = any_core ? cores->at[i] : p->base;
		struct ptk_spec *spec = add_spec(specs, pmu, cores);

		spec->name = ptk_format("%s/%s/", pmu, p->terms);
		if (set_terms(spec, p->terms, err) < 0)
			return -1;
	}
	return 0;
}

static char *name_on(const char *pmu, const char *name, size_t pmu_count)
{
	return pmu_count > 1 ? ptk_format("%s/%s/", pmu, name) :
			       ptk_strdup(name);
}

static void add_generic(ptk_specs *specs, const char *name,
			const struct perf_event_attr *attr,
			const ptk_words *cores)
{
	size_t count = needs_core(attr) ? cores->count : 0;

	for (size_t i = 0; i < PTK_MAX(count, 1); i++) {
		struct ptk_spec *spec =
			add_spec(specs, count ? cores->at[i] : NULL, cores);

		spec->attr = *attr;
		spec->core = needs_core(attr);
		spec->name = name_on(spec->pmu, name, count);
		if (count)
			direct_generic(spec);
	}
}

/* Adds the event of every PMU that lists the name. Returns how many, or -1. */
static int add_listed(ptk_specs *specs, const char *name,
		      const ptk_words *cores, struct ptk_error *err)
{
	ptk_words pmus = { 0 }, owners = { 0 };
	int count = 0;

	ptk_sysfs_list(&pmus, PTK_PMUS);
	for (size_t i = 0; i < pmus.count && *name; i++)
		if (ptk_sysfs_exists(PTK_PMUS "/%s/events/%s", pmus.at[i],
				     name))
			*PTK_PUSH(owners) = ptk_strdup(pmus.at[i]);
	for (size_t i = 0; i < owners.count && count >= 0; i++) {
		struct ptk_spec *spec = add_spec(specs, owners.at[i], cores);

		spec->name = name_on(spec->pmu, name, owners.count);
		count = set_alias(spec, name, err) < 0 ? -1 : count + 1;
	}
	ptk_words_free(&owners);
	ptk_words_free(&pmus);
	return count;
}

/* A model's name belongs to one PMU, which libpfm4 has chosen. Some look
 * like the names of tracepoints, and go first. */
static int parse_model(ptk_specs *specs, const char *name,
		       const ptk_words *cores, struct ptk_error *err)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	int rc = ptk_catalog_model(name, &attr, err);
	struct ptk_buf text = { 0 };
	ptk_words known = { 0 };
	const char *pmu = NULL;
	struct ptk_spec *spec;

	if (!rc && ptk_tracefs_is_name(name)) {
		if (ptk_tracefs_find(name, &attr, err) < 0)
			return -1;
		rc = 1;
	}
	if (rc <= 0) {
		ptk_catalog_list(&known);
		if (!rc)
			return unknown(err, "event", name, &known);
		ptk_buf_text(&text, err->text);
		ptk_catalog_suggest(&text, name, &known);
		ptk_error_set(err, "%s", ptk_buf_cstr(&text));
		ptk_buf_free(&text);
		ptk_words_free(&known);
		return -1;
	}
	for (size_t i = 0; i < cores->count; i++)
		if (pmu_type(cores->at[i]) == attr.type)
			pmu = cores->at[i];
	spec = add_spec(specs, pmu, cores);
	spec->attr = attr;
	spec->core |= needs_core(&attr);
	spec->name = ptk_strdup(name);
	return 0;
}

static int parse_name(ptk_specs *specs, const char *name,
		      const ptk_words *cores, struct ptk_error *err)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	int rc;

	if (ptk_catalog_generic(name, &attr)) {
		add_generic(specs, name, &attr, cores);
		return 0;
	}
	rc = add_listed(specs, name, cores, err);
	if (rc)
		return rc < 0 ? -1 : 0;
	if (strcmp(name, "mem-loads") == 0 || strcmp(name, "mem-stores") == 0)
		return no_pmu(err, "PEBS event for it");
	return parse_model(specs, name, cores, err);
}

bool ptk_event_is_kernels(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return true;
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

/* Page faults, and on Intel the retired loads and stores of events 0xD0 to
 * 0xD3. */
static bool has_addresses(const struct ptk_spec *spec)
{
	uint64_t config = spec->attr.config;

	if (spec->attr.type == PERF_TYPE_SOFTWARE)
		return config == PERF_COUNT_SW_PAGE_FAULTS ||
		       config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		       config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
	return spec->core && spec->pmu &&
	       spec->attr.type == pmu_type(spec->pmu) &&
	       (config & 0xfc) == 0xd0 &&
	       ptk_sysfs_exists(PTK_PMUS "/%s/events/mem-loads", spec->pmu);
}

static int modify(struct ptk_spec *spec, const char *modifiers,
		  struct ptk_error *err)
{
	struct perf_event_attr *attr = &spec->attr;
	struct ptk_buf name = { 0 };
	unsigned precision = 0;

	ptk_buf_text(&name, spec->name);
	for (const char *m = modifiers; *m; m++) {
		precision += *m == 'p';
		if (*m == 'p' || *m == 'P')
			continue;
		if (name.len == strlen(spec->name) && !strchr(spec->name, '/'))
			ptk_buf_char(&name, ':');
		ptk_buf_char(&name, *m);
	}
	free(spec->name);
	ptk_buf_cstr(&name);
	spec->name = name.data;
	if (precision > 3)
		return ptk_error_set(err, "the highest precision is ppp");

	spec->addresses = has_addresses(spec);
	attr->precise_ip = precision & 3;
	spec->rings_given = strpbrk(modifiers, "ukh");
	if (spec->rings_given) {
		attr->exclude_user = !strchr(modifiers, 'u');
		attr->exclude_kernel = !strchr(modifiers, 'k');
		attr->exclude_hv = !strchr(modifiers, 'h');
	}
	attr->exclude_guest = !strchr(modifiers, 'G');
	attr->exclude_host = strchr(modifiers, 'G') && !strchr(modifiers, 'H');
	attr->exclude_idle = strchr(modifiers, 'I') != NULL;
	attr->pinned = strchr(modifiers, 'D') != NULL;
	return 0;
}

static bool all_modifiers(const char *text)
{
	return text[strspn(text, MODIFIERS)] == '\0';
}

/* Cuts text up in place. */
static int divide(char *text, struct parts *p, struct ptk_error *err)
{
	char *rest = text, *colon = strrchr(text, ':');
	struct perf_event_attr attr;

	*p = (struct parts){ .base = strsep(&rest, "/"), .modifiers = "" };
	if (rest) {
		p->terms = strsep(&rest, "/");
		if (!rest)
			return ptk_error_set(err,
					     "the terms need a closing '/'");
		p->modifiers = rest + (*rest == ':');
	} else if (colon) {
		/* libpfm4's names have colons of their own. */
		*colon = '\0';
		if (all_modifiers(colon + 1) ||
		    ptk_catalog_generic(text, &attr))
			p->modifiers = colon + 1;
		else
			*colon = ':';
	}
	if (all_modifiers(p->modifiers))
		return 0;
	return ptk_error_set(err,
			     "'%c' is no modifier; there are u, k, h, p, P, G, "
			     "H, I and D",
			     p->modifiers[strspn(p->modifiers, MODIFIERS)]);
}

int ptk_specs_parse(ptk_specs *specs, const char *text, struct ptk_error *err)
{
	char *copy = ptk_strdup(text);
	size_t first = specs->count;
	struct ptk_error cause = { 0 };
	ptk_words cores = { 0 };
	struct parts p;
	int rc = divide(copy, &p, &cause);

	ptk_sysfs_core_pmus(&cores);
	if (!rc)
		rc = p.terms ? parse_pmu(specs, &p, &cores, &cause) :
			       parse_name(specs, p.base, &cores, &cause);
	for (size_t i = first; i < specs->count && !rc; i++)
		rc = modify(&specs->at[i], p.modifiers, &cause);
	if (rc) {
		while (specs->count > first)
			spec_clear(&specs->at[--specs->count]);
		ptk_error_set(err, "%s: %s", text, cause.text);
		err->code = cause.code;
	}
	ptk_words_free(&cores);
	free(copy);
	return rc;
}
