// SPDX-License-Identifier: GPL-2.0-only
/* Several events side by side with their derived metrics: the cells of any row, and the flat table.
 */
#include <math.h>

#include "report/figures.h"
#include "report/views.h"

#define DIGITS 3
#define ROUGH_MARK "~"

static const struct profile_event *event_at(const struct metric_set *set, size_t column)
{
	return &set->profile->events.items[set->events[column]];
}

size_t group_column_count(const struct metric_set *set)
{
	return set->shown_count + set->derived.count;
}

const char *group_heading(const struct metric_set *set, size_t column)
{
	return column < set->shown_count ? event_at(set, column)->name
					 : set->derived.items[column - set->shown_count].name;
}

static struct figure as_derived(struct derived_value derived)
{
	double size = fabs(derived.value);
	const char *mark = derived.is_rough ? ROUGH_MARK : "";
	struct figure figure = { "" };

	if (size >= 1e15 || (size > 0 && size < 1e-3))
		snprintf(figure.text, sizeof(figure.text), "%s%.*e", mark, DIGITS - 1,
			 derived.value);
	else if (size >= 1000)
		snprintf(figure.text, sizeof(figure.text), "%s%s%.40s", mark,
			 derived.value < 0 ? "-" : "", as_count((uint64_t)round(size)).text);
	else if (!isnan(size))
		snprintf(figure.text, sizeof(figure.text), "%s%.*f", mark,
			 size > 0 ? (size < 100) + (size < 10) + (size < 1) : 0, derived.value);
	return figure;
}

static struct derived_value derive(const struct metric_set *set, size_t metric,
				   const struct tree_weights *row, bool of_total)
{
	uint64_t weights[METRICS_MAX_EVENTS];

	for (size_t i = 0; i < set->event_count; i++)
		weights[i] = of_total ? row[i].total : row[i].self;
	return metric_set_derive(set, metric, weights);
}

struct group_cell group_cell(const struct metric_set *set, size_t column,
			     const struct tree_weights *row, bool of_total)
{
	if (column >= set->shown_count) {
		struct derived_value derived =
			derive(set, column - set->shown_count, row, of_total);

		return (struct group_cell){ as_derived(derived),
					    derived.is_rough ? STYLE_FAINT : STYLE_PLAIN };
	}

	uint64_t weight = of_total ? row[column].total : row[column].self;
	uint64_t whole = set->totals[column].weight;

	return (struct group_cell){ weight ? as_percent(weight, whole) : (struct figure){ "" },
				    style_of_percent(percent_of(weight, whole)) };
}

static json_t *derived_json(struct derived_value derived)
{
	return isnan(derived.value) ? json_null() : json_real(derived.value);
}

json_t *group_with_figures(json_t *object, const struct metric_set *set,
			   const struct tree_weights *row)
{
	json_t *events = json_object(), *metrics = json_object();

	for (size_t i = 0; i < set->event_count; i++) {
		uint64_t whole = set->totals[i].weight;
		json_t *own =
			JSON_MEMBERS({ "weight", json_figure(row[i].self) },
				     { "percent", json_real(percent_of(row[i].self, whole)) });

		events = json_with_member(events, event_at(set, i)->name,
					  json_with_total(own, row[i].total, whole));
	}
	for (size_t i = 0; i < set->derived.count; i++)
		metrics = json_with_member(
			metrics, set->derived.items[i].name,
			JSON_MEMBERS({ "self", derived_json(derive(set, i, row, false)) },
				     { "total", derived_json(derive(set, i, row, true)) }));
	return json_with_member(json_with_member(object, "events", events), "metrics", metrics);
}

static struct derived_value derive_overall(const struct metric_set *set, size_t metric)
{
	uint64_t weights[METRICS_MAX_EVENTS];

	for (size_t i = 0; i < set->event_count; i++)
		weights[i] = set->totals[i].weight;
	return metric_set_derive(set, metric, weights);
}

void group_print_metrics(struct output *output, const struct metric_set *set)
{
	bool is_sampled = false;

	if (!set->derived.count)
		return;
	output_end_line(output);
	for (size_t i = 0; i < set->derived.count; i++) {
		struct figure overall = as_derived(derive_overall(set, i));

		output_paragraph(output, STYLE_HEADING, 0, "%s = %s: %s overall",
				 set->derived.items[i].name, set->derived.items[i].formula.text,
				 *overall.text ? overall.text : "no value");
	}
	for (size_t i = 0; i < set->event_count; i++)
		is_sampled |= !event_at(set, i)->exact;
	if (is_sampled)
		output_paragraph(output, STYLE_FAINT, 2,
				 ROUGH_MARK
				 " marks a value that rests on fewer than %d samples of an event",
				 METRICS_ENOUGH_SAMPLES);
}

json_t *group_metrics_json(const struct metric_set *set)
{
	json_t *metrics = json_array();

	for (size_t i = 0; i < set->derived.count; i++)
		metrics = json_with_item(
			metrics,
			JSON_MEMBERS({ "name", json_text(set->derived.items[i].name) },
				     { "formula", json_text(set->derived.items[i].formula.text) },
				     { "value", derived_json(derive_overall(set, i)) }));
	return metrics;
}

struct group_row {
	struct flat_row key;
	size_t first_weight;
};

struct group {
	const struct metric_set *set;
	bool by_total;
	INTERNED(struct group_row) rows;
	VECTOR(struct tree_weights) weights; /* for each row, of each event */
};

static void group_free(struct group *group)
{
	interned_free(&group->rows);
	vector_free(&group->weights);
}

static struct error *add_column(struct group *group, struct section section, size_t column)
{
	SCOPED(flat_view_free) struct flat_view view = { 0 };

	section.selection.event = group->set->events[column];
	TRY(flat_build(&section, &view));
	vector_for_each(row, &view.rows) {
		struct group_row fresh = { *row, group->weights.count };
		uint32_t number = intern(&group->rows, &fresh, key.line);

		TRY_ALLOC(number);

		struct group_row *joined = &group->rows.items[number];

		while (group->weights.count < joined->first_weight + group->set->event_count)
			TRY_ALLOC(vector_push(&group->weights, (struct tree_weights){ 0 }));
		if (joined->key.only_function != row->only_function)
			joined->key.only_function = 0;
		group->weights.items[joined->first_weight + column] =
			(struct tree_weights){ row->self.weight, row->total_weight };
	}
	return NULL;
}

static uint64_t weight_of(const struct group *group, const struct group_row *row, size_t column)
{
	const struct tree_weights *weights = &group->weights.items[row->first_weight + column];

	return group->by_total ? weights->total : weights->self;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct group *group = context;
	const struct group_row *a = left, *b = right;

	for (size_t column = 0; column < group->set->shown_count; column++)
		if (weight_of(group, a, column) != weight_of(group, b, column))
			return COMPARE(weight_of(group, b, column), weight_of(group, a, column));
	return flat_compare_keys(&a->key, &b->key);
}

static struct error *build(const struct section *section, struct group *group)
{
	group->set = section->options->group;
	group->by_total = section->options->order == FLAT_BY_TOTAL;
	for (size_t column = 0; column < group->set->event_count; column++)
		TRY(add_column(group, *section, column));
	if (group->rows.count)
		qsort_r(group->rows.items + 1, interned_count(&group->rows),
			sizeof(struct group_row), compare_rows, group);
	return NULL;
}

static double greatest_percent(const struct group *group, const struct group_row *row)
{
	double greatest = 0;

	for (size_t column = 0; column < group->set->shown_count; column++)
		greatest = MAX(greatest, percent_of(weight_of(group, row, column),
						    group->set->totals[column].weight));
	return greatest;
}

struct error *group_print(struct output *output, const struct section *section)
{
	SCOPED(group_free) struct group group = { 0 };
	SCOPED(table_free) struct table table = { 0 };
	double limit = section->options->percent_limit;
	uint64_t hidden = 0;

	TRY(build(section, &group));
	for (size_t i = 0; i < group_column_count(group.set); i++)
		table_add_column(&table, group_heading(group.set, i), ALIGN_RIGHT);
	flat_add_key_columns(&table, section->options);
	interned_for_each(row, &group.rows) {
		double greatest = greatest_percent(&group, row);

		if (greatest == 0 || greatest < limit) {
			hidden += greatest > 0;
			continue;
		}
		for (size_t i = 0; i < group_column_count(group.set); i++) {
			struct group_cell cell =
				group_cell(group.set, i, &group.weights.items[row->first_weight],
					   group.by_total);

			table_add(&table, cell.style, "%*s", PERCENT_WIDTH, cell.figure.text);
		}
		flat_add_keys(&table, section->profile, section->options, &row->key);
	}
	TRY(table_print(&table, output, 0));
	if (hidden)
		output_paragraph(output, STYLE_FAINT, 0,
				 "and %s below %g%% of every event; --percent-limit 0 shows all",
				 as_count_of(hidden, "more row").text, limit);
	return NULL;
}

struct error *group_put(struct rows *rows, const struct section *section)
{
	SCOPED(group_free) struct group group = { 0 };

	TRY(build(section, &group));
	rows_begin(rows, "rows");
	interned_for_each(row, &group.rows)
		if (greatest_percent(&group, row) >= section->options->percent_limit &&
		    !output_failed(rows->output))
			rows_put(rows,
				 group_with_figures(flat_keys_json(section, &row->key), group.set,
						    &group.weights.items[row->first_weight]));
	rows_end(rows);
	return NULL;
}
