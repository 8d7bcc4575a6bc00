/* cpus.h - Intel's processors: their PEBS format and their type of core. */
#ifndef PTK_X86_PEBS_CPUS_H
#define PTK_X86_PEBS_CPUS_H

#include "base/buf.h"

/* Cores that differ in what a record's memory fields mean. Files hold these
 * numbers, as bits of a mask. */
enum ptk_core {
	PTK_CORE_NO_MEMORY, /* the fields are absent or reserved */
	PTK_CORE_GOLDMONT, /* and Tremont: an address, and nothing else */
	PTK_CORE_NEHALEM,
	PTK_CORE_WESTMERE,
	PTK_CORE_SANDY_BRIDGE,
	PTK_CORE_HASWELL,
	PTK_CORE_SKYLAKE, /* to Tiger Lake */
	PTK_CORE_SKYLAKE_SERVER,
	PTK_CORE_GOLDEN_COVE, /* and Redwood Cove */
	PTK_CORE_GOLDEN_COVE_SERVER,
	PTK_CORE_GRACEMONT,
	PTK_CORE_CRESTMONT, /* and Skymont */
	PTK_CORE_LION_COVE,
	PTK_CORES,
};

struct ptk_cpu {
	const char *name;
	uint8_t format;
	uint16_t cores; /* two bits for a hybrid */
	uint8_t models[8]; /* of family 6, up to a zero */
};

/* Each returns NULL if there is none. In a name, case, spaces, "-" and "_" do
 * not matter. */
const struct ptk_cpu *ptk_cpu_by_name(const char *name);
const struct ptk_cpu *ptk_cpu_by_model(uint64_t family, uint64_t model);

/* Parses FAMILY/MODEL[/STEPPING]. The stepping is 0 if left out. */
bool ptk_cpu_parse(const char *text, uint64_t id[3]);

/* The mask of the cores with data sources that write a format. */
uint16_t ptk_cores_of_format(unsigned format);

#endif
