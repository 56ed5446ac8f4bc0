/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of a report. Each prints text, or adds members to the JSON object that is open. */
#pragma once

#include "report/report.h"
#include "report/table.h"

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

/* For other tables with the flat view's rows. */
MUST_CHECK struct error *flat_build(const struct section *section, struct flat_view *view);
void flat_add_key_columns(struct table *table, const struct report_options *options);
void flat_add_keys(struct table *table, const struct profile *profile,
		   const struct report_options *options, const struct flat_row *row);

MUST_CHECK struct error *data_print(struct output *output, const struct section *section);
MUST_CHECK struct error *data_put(struct json_stream *json, const struct section *section);

MUST_CHECK struct error *overview_print(struct output *output, const struct section *sections,
					size_t count);

/* Of 1 to REPORT_MAX_GROUP sections. */
MUST_CHECK struct error *group_print(struct output *output, const struct section *sections,
				     size_t count);

/* The totals of metrics that subtract. In JSON each is a member of its own. */
MUST_CHECK struct error *differences_print(struct output *output, const struct profile *profile,
					   const struct selection *selection);
MUST_CHECK struct error *differences_put(struct json_stream *json, const struct profile *profile,
					 const struct selection *selection);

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
