// SPDX-License-Identifier: GPL-2.0-only
/* A line of /proc/PID/maps, of which a process chooses the path. */
#include <assert.h>

#include "source/procfs.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	SCOPED(drop_memory) char *line = strndup((const char *)input, size);
	size_t length = strlen(line);
	struct mapping mapping;

	if (procfs_parse_mapping(line, &mapping)) {
		assert(mapping.start < mapping.end);
		assert(mapping.path > line && mapping.path + strlen(mapping.path) <= line + length);
	}
	return 0;
}
