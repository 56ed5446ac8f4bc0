/* SPDX-License-Identifier: GPL-2.0-only */
/* The run as a whole: what the first pass finds, its description, and its ledger. */
#pragma once

#include "formats/builder.h"
#include "formats/perf_data_header.h"

#define PERF_DATA_LEFT_OUT UINT32_MAX /* as an event's number */

/* Set `header`, and zero the rest. */
struct perf_run {
	struct perf_header *header;
	uint64_t first_ns, last_ns;
	uint64_t lost_records; /* of any kind and any event */
	uint64_t filtered, strangers;
	bool has_idle, counts_losses;
};

/* Takes a record of the first pass. */
MUST_CHECK struct error *perf_run_survey(struct perf_run *run, const struct import *import,
					 struct perf_record *record);

/* Numbers the events, and describes the run. */
MUST_CHECK struct error *perf_run_begin(struct perf_run *run, struct builder *builder);

/* The weight of a sample that does not state one. */
uint64_t perf_event_period(const struct perf_data_event *event);

/* Gives the ledger, and notes what was lost or left out. */
MUST_CHECK struct error *perf_run_end(const struct perf_run *run, const struct import *import);

/* "COUNT NOUNs REST", unless the count is 0. */
MUST_CHECK struct error *perf_note_count(const struct import *import, uint64_t count,
					 const char *noun, const char *rest);
