// SPDX-License-Identifier: GPL-2.0-only
/* Several events together: their totals, and their shares side by side. */
#include "profile/sums.h"
#include "report/figures.h"
#include "report/views.h"

#define INDENT 2

static void add_overview_row(struct table *table, const struct section *section)
{
	const struct profile_event *event = section->event;

	table_add(table, STYLE_PLAIN, "%s%s", event->sum ? "  " : "", event->name);
	table_add(table, STYLE_PLAIN, "%s", as_count(section->total.samples).text);
	table_add(table, STYLE_PLAIN, "%s",
		  event_is_uncounted(event) ? "not counted"
					    : as_weight(section->total.weight, event->unit).text);
	if (event_is_scaled(event))
		table_add(table, STYLE_WARNING, "scaled: counted %s of the time",
			  as_percent(event->running_ns, event->enabled_ns).text);
	else
		table_add(table, STYLE_PLAIN, "%s", "");
}

struct error *overview_print(struct output *output, const struct section *sections, size_t count)
{
	SCOPED(table_free) struct table table = { 0 };

	table_add_column(&table, "Event", ALIGN_LEFT);
	table_add_column(&table, "Samples", ALIGN_RIGHT);
	table_add_column(&table, "Total", ALIGN_RIGHT);
	table_add_column(&table, "", ALIGN_LEFT);
	for (size_t i = 0; i < count; i++)
		add_overview_row(&table, &sections[i]);
	output_end_line(output);
	return table_print(&table, output, 0);
}

struct error *differences_print(struct output *output, const struct profile *profile,
				const struct selection *selection)
{
	SCOPED(differences_free) struct differences differences = { 0 };

	TRY(differences_measure(profile, selection, &differences));
	interned_for_each(difference, &differences.all) {
		uint64_t size = difference->total < 0 ? -(uint64_t)difference->total
						      : (uint64_t)difference->total;

		output_end_line(output);
		if (difference->known)
			output_paragraph(output, STYLE_HEADING, 0, "%s: %s%s events%s",
					 difference->name, difference->total < 0 ? "-" : "",
					 as_count(size).text,
					 difference->scaled ? " (scaled)" : "");
		else
			output_paragraph(output, STYLE_HEADING, 0, "%s: not counted",
					 difference->name);
		output_paragraph(
			output, STYLE_PLAIN, INDENT,
			"It subtracts one sampled event from another, so only those have profiles");
	}
	return NULL;
}

struct error *differences_put(struct json_stream *json, const struct profile *profile,
			      const struct selection *selection)
{
	SCOPED(differences_free) struct differences differences = { 0 };

	TRY(differences_measure(profile, selection, &differences));
	interned_for_each(difference, &differences.all) {
		bool is_event = false;

		interned_for_each(event, &profile->events)
			is_event |= event->name == difference->name;
		if (!is_event)
			json_put(json, difference->name,
				 difference->known ? json_integer(difference->total) : json_null());
	}
	return NULL;
}

struct group_row {
	struct flat_row key;
	uint64_t weights[REPORT_MAX_GROUP];
	double greatest_percent;
};

struct group {
	INTERNED(struct group_row) rows;
};

static void group_free(struct group *group)
{
	interned_free(&group->rows);
}

static struct error *add_column(struct group *group, const struct section *section, size_t column)
{
	SCOPED(flat_view_free) struct flat_view view = { 0 };

	TRY(flat_build(section, &view));
	vector_for_each(row, &view.rows) {
		uint64_t weight = section->options->order == FLAT_BY_TOTAL ? row->total_weight
									   : row->self.weight;

		if (!weight)
			continue;

		uint32_t number =
			intern(&group->rows, &(struct group_row){ .key = *row }, key.line);

		TRY_ALLOC(number);

		struct group_row *joined = &group->rows.items[number];

		if (joined->key.only_function != row->only_function)
			joined->key.only_function = 0;
		joined->weights[column] = weight;
		joined->greatest_percent =
			MAX(joined->greatest_percent, percent_of(weight, section->total.weight));
	}
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct group_row *a = left, *b = right;

	for (size_t column = 0; column < REPORT_MAX_GROUP; column++)
		if (a->weights[column] != b->weights[column])
			return COMPARE(b->weights[column], a->weights[column]);
	return flat_compare_keys(&a->key, &b->key);
}

struct error *group_print(struct output *output, const struct section *sections, size_t count)
{
	SCOPED(group_free) struct group group = { 0 };
	SCOPED(table_free) struct table table = { 0 };
	double limit = sections->options->percent_limit;
	uint64_t hidden = 0;

	for (size_t i = 0; i < count; i++) {
		TRY(add_column(&group, &sections[i], i));
		table_add_column(&table, sections[i].event->name, ALIGN_RIGHT);
	}
	if (!group.rows.count)
		return NULL;
	flat_add_key_columns(&table, sections->options);
	qsort(group.rows.items + 1, interned_count(&group.rows), sizeof(struct group_row),
	      compare_rows);
	interned_for_each(row, &group.rows) {
		if (row->greatest_percent < limit) {
			hidden++;
			continue;
		}
		for (size_t i = 0; i < count; i++)
			table_add_percent(&table, row->weights[i], sections[i].total.weight);
		flat_add_keys(&table, sections->profile, sections->options, &row->key);
	}
	output_end_line(output);
	TRY(table_print(&table, output, 0));
	if (hidden)
		output_paragraph(output, STYLE_FAINT, 0,
				 "and %s below %g%% of every event; --percent-limit 0 shows all",
				 as_count_of(hidden, "more row").text, limit);
	return NULL;
}
