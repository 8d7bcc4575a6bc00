/* mapping.h - a range of addresses that shows a module. */
#ifndef PTK_PROCESS_MAPPING_H
#define PTK_PROCESS_MAPPING_H

#include "module/modules.h"

struct ptk_mapping {
	uint64_t start, end;
	uint64_t offset; /* the place's offset at start */
	struct ptk_module *module;
	bool executable;
};

#endif
