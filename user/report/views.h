/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of a report. Each prints text, or puts its rows and whatever else it has for JSON. */
#pragma once

#include "profile/tree.h"
#include "report/figures.h"
#include "report/report.h"
#include "report/rows.h"
#include "report/table.h"

/* One event's part of a report. */
struct section {
	const struct profile *profile;
	const struct report_options *options;
	struct selection selection;
	const struct profile_event *event;
	struct amount total;
	bool has_waiting; /* its rows have the keys of waits, if only to match others in CSV */
};

MUST_CHECK struct error *flat_print(struct output *output, const struct section *section);
MUST_CHECK struct error *flat_put(struct rows *rows, const struct section *section);

/* For other tables with the flat view's rows. */
MUST_CHECK struct error *flat_build(const struct section *section, struct flat_view *view);
void flat_add_key_columns(struct table *table, const struct report_options *options);
void flat_add_keys(struct table *table, const struct profile *profile,
		   const struct report_options *options, const struct flat_row *row);
json_t *flat_keys_json(const struct section *section, const struct flat_row *row);

MUST_CHECK struct error *data_print(struct output *output, const struct section *section);
MUST_CHECK struct error *data_put(struct rows *rows, const struct section *section);

/* If `is_brief`, only the largest regions, to stand above another view. */
MUST_CHECK struct error *regions_print(struct output *output, const struct section *section,
				       bool is_brief);
MUST_CHECK struct error *regions_put(struct rows *rows, const struct section *section);

MUST_CHECK struct error *overview_print(struct output *output, const struct section *sections,
					size_t count);

/* The flat table of `options->group`. The section is that of its first event. */
MUST_CHECK struct error *group_print(struct output *output, const struct section *section);
MUST_CHECK struct error *group_put(struct rows *rows, const struct section *section);

/* The formulas, and their values over everything. */
void group_print_metrics(struct output *output, const struct metric_set *set);
json_t *group_metrics_json(const struct metric_set *set);

struct group_cell {
	struct figure figure;
	enum style style;
};

/* The shown events, and then the derived metrics. A `row` has the weights of all the events. */
size_t group_column_count(const struct metric_set *set);
const char *group_heading(const struct metric_set *set, size_t column);
struct group_cell group_cell(const struct metric_set *set, size_t column,
			     const struct tree_weights *row, bool of_total);

/* Adds `events` and `metrics`. */
json_t *group_with_figures(json_t *object, const struct metric_set *set,
			   const struct tree_weights *row);

/* The totals of metrics that subtract. In JSON each is a member of its own. */
MUST_CHECK struct error *differences_print(struct output *output, const struct profile *profile,
					   const struct selection *selection);
MUST_CHECK struct error *differences_put(struct json_stream *json, const struct profile *profile,
					 const struct selection *selection);

/* Any of the views that are trees, also of a group. */
MUST_CHECK struct error *tree_print(struct output *output, const struct section *section);
MUST_CHECK struct error *tree_put(struct rows *rows, const struct section *section);

MUST_CHECK struct error *wall_times_print(struct output *output, const struct section *section);
MUST_CHECK struct error *wall_times_put(struct json_stream *json, const struct section *section);

MUST_CHECK struct error *waits_print(struct output *output, const struct section *section);
MUST_CHECK struct error *waits_put(struct rows *rows, const struct section *section);

static inline bool section_shows(const struct section *section, uint64_t weight)
{
	return percent_of(weight, section->total.weight) >= section->options->percent_limit;
}

/* Adds `blocked_ns` and `runnable_ns` to an object, if the event has them. */
json_t *section_with_waiting(const struct section *section, json_t *object,
			     const struct amount *amount);
