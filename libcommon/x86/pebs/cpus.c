/* cpus.c - Intel's processors: their PEBS format and their type of core. */
#include "x86/pebs/cpus.h"

#include "base/parse.h"

#include <ctype.h>

#define CORE(name) (1 << PTK_CORE_##name)

/* Formats 4 and 5 have the same records, so it does not matter which of the two
 * Alder Lake and Sapphire Rapids use. */
static const struct ptk_cpu cpus[] = {
	{ "core2", 0, CORE(NO_MEMORY), { 0x0f, 0x16 } },
	{ "penryn", 0, CORE(NO_MEMORY), { 0x17, 0x1d } },
	{ "bonnell", 0, CORE(NO_MEMORY), { 0x1c, 0x26, 0x27, 0x35, 0x36 } },
	{ "nehalem", 1, CORE(NEHALEM), { 0x1a, 0x1e, 0x1f, 0x2e } },
	{ "westmere", 1, CORE(WESTMERE), { 0x25, 0x2c, 0x2f } },
	{ "sandy-bridge", 1, CORE(SANDY_BRIDGE), { 0x2a, 0x2d } },
	{ "ivy-bridge", 1, CORE(SANDY_BRIDGE), { 0x3a, 0x3e } },
	{ "haswell", 2, CORE(HASWELL), { 0x3c, 0x3f, 0x45, 0x46 } },
	{ "broadwell", 2, CORE(HASWELL), { 0x3d, 0x47, 0x4f, 0x56 } },
	{ "silvermont", 2, CORE(NO_MEMORY), { 0x37, 0x4a, 0x4c, 0x4d, 0x5a } },
	{ "skylake", 3, CORE(SKYLAKE), { 0x4e, 0x5e } },
	{ "kaby-lake", 3, CORE(SKYLAKE), { 0x8e, 0x9e } },
	{ "coffee-lake", 3, CORE(SKYLAKE), { 0 } },
	{ "comet-lake", 3, CORE(SKYLAKE), { 0xa5, 0xa6 } },
	{ "skylake-server", 3, CORE(SKYLAKE_SERVER), { 0x55 } },
	{ "cascade-lake", 3, CORE(SKYLAKE_SERVER), { 0 } },
	{ "goldmont", 3, CORE(GOLDMONT), { 0x5c, 0x5f } },
	{ "goldmont-plus", 3, CORE(GOLDMONT), { 0x7a } },
	{ "tremont", 4, CORE(GOLDMONT), { 0x86, 0x96, 0x9c } },
	{ "ice-lake", 4, CORE(SKYLAKE), { 0x7d, 0x7e } },
	{ "ice-lake-server", 4, CORE(SKYLAKE_SERVER), { 0x6a, 0x6c } },
	{ "tiger-lake", 4, CORE(SKYLAKE), { 0x8c, 0x8d } },
	{ "rocket-lake", 4, CORE(SKYLAKE), { 0xa7 } },
	{ "golden-cove", 4, CORE(GOLDEN_COVE), { 0 } },
	{ "gracemont", 4, CORE(GRACEMONT), { 0xbe } },
	{ "alder-lake",
	  4,
	  CORE(GOLDEN_COVE) | CORE(GRACEMONT),
	  { 0x97, 0x9a } },
	{ "raptor-lake",
	  4,
	  CORE(GOLDEN_COVE) | CORE(GRACEMONT),
	  { 0xb7, 0xba, 0xbf } },
	{ "sapphire-rapids", 4, CORE(GOLDEN_COVE_SERVER), { 0x8f } },
	{ "emerald-rapids", 4, CORE(GOLDEN_COVE_SERVER), { 0xcf } },
	{ "redwood-cove", 5, CORE(GOLDEN_COVE), { 0 } },
	{ "crestmont", 5, CORE(CRESTMONT), { 0 } },
	{ "meteor-lake",
	  5,
	  CORE(GOLDEN_COVE) | CORE(CRESTMONT),
	  { 0xaa, 0xac, 0xb5 } },
	{ "granite-rapids", 5, CORE(GOLDEN_COVE_SERVER), { 0xad, 0xae } },
	{ "sierra-forest", 5, CORE(CRESTMONT), { 0xaf, 0xb6 } },
	{ "lion-cove", 6, CORE(LION_COVE), { 0 } },
	{ "skymont", 6, CORE(CRESTMONT), { 0 } },
	{ "lunar-lake", 6, CORE(LION_COVE) | CORE(CRESTMONT), { 0xbd } },
	{ "arrow-lake", 6, CORE(LION_COVE) | CORE(CRESTMONT), { 0xc5, 0xc6 } },
};

static bool same_name(const char *typed, const char *name)
{
	for (;; typed++, name++) {
		typed += strspn(typed, " -_");
		name += *name == '-';
		if (tolower((unsigned char)*typed) != *name)
			return false;
		if (!*name)
			return true;
	}
}

const struct ptk_cpu *ptk_cpu_by_name(const char *name)
{
	for (size_t i = 0; i < PTK_COUNT(cpus); i++)
		if (same_name(name, cpus[i].name))
			return &cpus[i];
	return NULL;
}

const struct ptk_cpu *ptk_cpu_by_model(uint64_t family, uint64_t model)
{
	for (size_t i = 0; family == 6 && i < PTK_COUNT(cpus); i++)
		for (const uint8_t *m = cpus[i].models; *m; m++)
			if (*m == model)
				return &cpus[i];
	return NULL;
}

bool ptk_cpu_parse(const char *text, uint64_t id[3])
{
	struct ptk_str rest = ptk_str_of(text), field;
	size_t count = 0;

	id[2] = 0;
	while (ptk_parse_field(&rest, '/', &field))
		if (count == 3 || !ptk_parse_number(field, &id[count]) ||
		    id[count++] > UINT8_MAX)
			return false;
	return count >= 2;
}

uint16_t ptk_cores_of_format(unsigned format)
{
	uint16_t cores = 0;

	for (size_t i = 0; i < PTK_COUNT(cpus); i++)
		if (cpus[i].format == format ||
		    (format == 5 && cpus[i].format == 4 &&
		     cpus[i].cores > CORE(SKYLAKE_SERVER)))
			cores |= cpus[i].cores;
	return cores & (uint16_t) ~(CORE(NO_MEMORY) | CORE(GOLDMONT));
}
