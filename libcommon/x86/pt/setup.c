/* setup.c - what a PT decoder has to know about the machine that traced. */
#include "x86/pt/setup.h"

#include <stdlib.h>

/* Bits of the intel_pt event's attr.config, which are IA32_RTIT_CTL's. */
#define CONFIG_MTC_PERIOD 14

/* Field number index of a value such as "6/85/7"; 0 if there is none. */
static uint64_t part(const struct ptk_info *info, const char *key,
		     char separator, unsigned index)
{
	const char *text = ptk_info_text(info, key);
	struct ptk_str rest = ptk_str_of(text ? text : ""), field;
	uint64_t value;

	do
		if (!ptk_parse_field(&rest, separator, &field))
			return 0;
	while (index--);
	return ptk_parse_number(field, &value) ? value : 0;
}

static uint64_t number(const struct ptk_info *info, const char *key)
{
	return part(info, key, '\0', 0);
}

static void read_cpu(struct ptk_setup *setup, const struct ptk_info *info)
{
	const char *vendor = ptk_info_text(info, "cpu-vendor");
	const char *backend = ptk_info_text(info, "backend");

	/* Packets made in software have none of the CPU's errata. */
	if ((vendor && strcmp(vendor, "GenuineIntel") != 0) ||
	    (backend && strcmp(backend, "software") == 0))
		return;
	setup->cpu = (struct pt_cpu){
		.vendor = pcv_intel,
		.family = (uint16_t)part(info, "cpu", '/', 0),
		.model = (uint8_t)part(info, "cpu", '/', 1),
		.stepping = (uint8_t)part(info, "cpu", '/', 2),
	};
	if (pt_cpu_errata(&setup->errata, &setup->cpu) == 0)
		return;
	/* A model that is newer than this libipt. Every big core so far has
	 * these two, and their workarounds change no valid trace. */
	setup->errata = (struct pt_errata){ .bdm70 = !!setup->cpu.family,
					    .skd022 = !!setup->cpu.family };
}

static void read_filter(struct ptk_setup *setup, const struct ptk_fact *fact)
{
	struct ptk_filter filter = { .stop = strcmp(fact->key, "stop") == 0 };
	struct ptk_str rest = ptk_str_of(fact->value), start, end;

	if ((filter.stop || strcmp(fact->key, "only") == 0) &&
	    ptk_parse_field(&rest, ' ', &start) &&
	    ptk_parse_field(&rest, ' ', &end) &&
	    ptk_parse_number(start, &filter.start) &&
	    ptk_parse_number(end, &filter.end)) {
		filter.path = rest.at ? rest.at : "";
		*PTK_PUSH(setup->filters) = filter;
	}
}

void ptk_setup_read(struct ptk_setup *setup, const struct ptk_info *info)
{
	uint64_t config = number(info, "pt-config");

	ptk_setup_clear(setup);
	read_cpu(setup, info);
	setup->mtc_period = config >> CONFIG_MTC_PERIOD & 15;
	setup->ctc_numerator = (uint32_t)part(info, "pt-ctc-ratio", ':', 0);
	setup->ctc_denominator = (uint32_t)part(info, "pt-ctc-ratio", ':', 1);
	setup->nominal_ratio = (uint8_t)number(info, "pt-nominal-ratio");
	setup->tsc_reference = number(info, "tsc-reference");
	setup->tsc_mult = number(info, "tsc-mult");
	setup->tsc_shift = number(info, "tsc-shift") & 63;
	setup->tsc_zero = number(info, "tsc-zero");
	setup->switch_ip = number(info, "pt-switch-ip");
	for (size_t i = 0; i < info->facts.count; i++)
		read_filter(setup, &info->facts.at[i]);
}

void ptk_setup_clear(struct ptk_setup *setup)
{
	free(setup->filters.at);
	memset(setup, 0, sizeof(*setup));
}

uint64_t ptk_setup_time(const struct ptk_setup *setup, uint64_t tsc)
{
	if (!tsc || !setup->tsc_mult)
		return tsc;
	return setup->tsc_zero +
	       (uint64_t)((unsigned __int128)tsc * setup->tsc_mult >>
			  setup->tsc_shift);
}
