// SPDX-License-Identifier: GPL-2.0-only
/* Several events together: their totals. */
#include "profile/sums.h"
#include "report/figures.h"
#include "report/views.h"

#define INDENT 2

static void add_overview_row(struct table *table, const struct section *section, bool with_samples)
{
	const struct profile_event *event = section->event;

	table_add(table, STYLE_PLAIN, "%s%s", event->sum ? "  " : "", event->name);
	if (with_samples)
		table_add(table, STYLE_PLAIN, "%s",
			  event->summed ? "" : as_count(section->total.samples).text);
	if (event_is_uncounted(event))
		table_add(table, STYLE_PLAIN, "not counted");
	else
		table_add(table, STYLE_PLAIN, "%s", as_amount(section->total.weight, event).text);
	if (event_is_scaled(event))
		table_add(table, STYLE_WARNING, "scaled: counted %s of the time",
			  as_percent(event->running_ns, event->enabled_ns).text);
	else
		table_add(table, STYLE_PLAIN, "%s", "");
}

struct error *overview_print(struct output *output, const struct section *sections, size_t count)
{
	SCOPED(table_free) struct table table = { 0 };
	bool with_samples = false;

	for (size_t i = 0; i < count; i++)
		with_samples |= !sections[i].event->summed;
	table_add_column(&table, "Event", ALIGN_LEFT);
	if (with_samples)
		table_add_column(&table, "Samples", ALIGN_RIGHT);
	table_add_column(&table, "Total", ALIGN_RIGHT);
	table_add_column(&table, "", ALIGN_LEFT);
	for (size_t i = 0; i < count; i++)
		add_overview_row(&table, &sections[i], with_samples);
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
