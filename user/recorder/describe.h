/* SPDX-License-Identifier: GPL-2.0-only */
/* Describes the machine and the run at the head of a recording. */
#pragma once

#include "recording/writer.h"
#include "source/source.h"

/* What the user said of the run. */
struct run_labels {
	char **command; /* with NULL after the last word; or NULL */
	const struct recording_tag *tags;
	size_t tag_count;
	uint32_t part;	   /* among the files of a rotation, from 1; else 0 */
	uint64_t start_ns; /* 0 for now */
};

/* Whether the recording keeps the data addresses of this event's samples. */
bool describe_has_addresses(const struct source_request *request, unsigned int event);

/* Opens a writer for the run. */
MUST_CHECK struct error *describe_run(const struct source *source,
				      const struct source_request *request,
				      const struct run_labels *labels, struct writer **writer);

/* Appends the name of the first processor in the text of /proc/cpuinfo, or "unknown". */
void describe_cpu(const char *cpuinfo, struct buffer *to);
