/* SPDX-License-Identifier: GPL-2.0-only */
/* What a record of a mapping, or of code that the kernel generated, puts where. */
#pragma once

#include "formats/perf_data_images.h"

struct perf_mapping {
	enum {
		PERF_MAPPING_IGNORED, /* data, or a virtual machine's */
		PERF_MAPPING_PROCESS,
		PERF_MAPPING_KERNEL,
	} owner;
	uint32_t pid;
	struct mapping mapping; /* with no image for a process's generated code */
};

/* For MMAP, MMAP2 and KSYMBOL. */
MUST_CHECK struct error *perf_mapping_read(struct perf_images *images, struct perf_record *record,
					   struct perf_mapping *map);

/* In the first pass, for MMAP2. */
MUST_CHECK struct error *perf_mapping_survey(struct perf_images *images, struct perf_record *record,
					     uint64_t time_ns);
