/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of a report. Each prints text, or adds members to the JSON object that is open. */
#pragma once

#include "report/report.h"

/* One event's part of a report. */
struct section {
	const struct profile *profile;
	const struct report_options *options;
	struct selection selection;
	const struct profile_event *event;
	struct amount total;
};

MUST_CHECK struct error *flat_print(struct output *output, const struct section *section);
MUST_CHECK struct error *flat_put(struct json_stream *json, const struct section *section);

MUST_CHECK struct error *tree_print(struct output *output, const struct section *section);
MUST_CHECK struct error *tree_put(struct json_stream *json, const struct section *section);

MUST_CHECK struct error *wall_times_print(struct output *output, const struct section *section);
MUST_CHECK struct error *wall_times_put(struct json_stream *json, const struct section *section);

MUST_CHECK struct error *waits_print(struct output *output, const struct section *section);
MUST_CHECK struct error *waits_put(struct json_stream *json, const struct section *section);

static inline bool section_shows(const struct section *section, uint64_t weight)
{
	return percent_of(weight, section->total.weight) >= section->options->percent_limit;
}

/* Adds `blocked_ns` and `runnable_ns` to an object, if the event has them. */
json_t *section_with_waiting(const struct section *section, json_t *object,
			     const struct amount *amount);
