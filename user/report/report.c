// SPDX-License-Identifier: GPL-2.0-only
/* Puts a report together from its views. */
#include "report/figures.h"
#include "report/info.h"
#include "report/quality.h"
#include "report/task_view.h"
#include "report/views.h"

static struct section section_of(const struct profile *profile, const struct selection *selection,
				 const struct report_options *options)
{
	const struct profile_event *event = &profile->events.items[selection->event];

	return (struct section){
		profile,       options, *selection, event, profile_total(profile, selection),
		event->off_cpu
	};
}

unsigned int report_keys(const struct report_options *options)
{
	unsigned int keys = options->inlined ? FLAT_INLINED : 0;

	for (size_t i = 0; i < options->key_count; i++)
		keys |= options->keys[i];
	return keys;
}

bool report_needs_sources(const struct profile *profile, const struct selection *selection,
			  const struct report_options *options)
{
	struct selection one;

	selection_for_each_event(&one, selection, profile)
		if (profile->events.items[one.event].off_cpu && options->view == REPORT_DEFAULT)
			return true;
	return report_is_tree(options) ||
	       report_keys(options) &
		       (FLAT_INLINED | FLAT_FILE | FLAT_LOOP | FLAT_LINE | FLAT_INSTRUCTION);
}

struct sections {
	VECTOR(struct section) all;
};

static void sections_free(struct sections *sections)
{
	vector_free(&sections->all);
}

static struct error *add_section(const struct profile *profile, const struct selection *one,
				 const struct report_options *options, struct sections *sections)
{
	if (options->view != REPORT_DATA || profile->events.items[one->event].data_addresses)
		TRY_ALLOC(vector_push(&sections->all, section_of(profile, one, options)));
	return NULL;
}

static struct error *find_sections(const struct profile *profile, const struct selection *selection,
				   const struct report_options *options, struct sections *sections)
{
	const uint32_t *events = options->group ? options->group->events : options->events;
	size_t count = options->group ? options->group->shown_count : options->event_count;
	struct selection one = *selection;

	for (size_t i = 0; i < count; i++) {
		one.event = events[i];
		TRY(add_section(profile, &one, options, sections));
	}
	if (!count)
		selection_for_each_event(&one, selection, profile)
			TRY(add_section(profile, &one, options, sections));
	return NULL;
}

static struct amount spinning_in(const struct section *section)
{
	const bool *spinning = section->options->spinning;
	struct amount sum = { 0 };

	if (spinning)
		interned_for_each(cost, &section->profile->costs)
			if (spinning[cost->node] &&
			    selection_includes(&section->selection, section->profile, cost))
				amount_add(&sum, &cost->amount);
	return sum;
}

static void print_spinning(struct output *output, const struct section *section)
{
	const struct amount spinning = spinning_in(section);

	if (spinning.samples && section->options->view != REPORT_THREADS)
		output_paragraph(output, STYLE_PLAIN, 2,
				 "Waiting in OpenMP: %s (%s), included; --no-spin leaves it out",
				 as_percent(spinning.weight, section->total.weight).text,
				 as_count_of(spinning.samples, "sample").text);
}

static struct error *print_section(struct output *output, const struct section *section)
{
	const struct report_options *options = section->options;
	const struct task_limits limits = { options->percent_limit,
					    .advice = "--percent-limit 0 shows all" };

	output_end_line(output);
	TRY(quality_print_event(output, section->profile, &section->selection));
	print_spinning(output, section);
	if (options->view == REPORT_THREADS)
		return task_view_print(output, section->profile, &section->selection, &limits, 0);
	if (!section->total.samples || options->group)
		return NULL;
	output_end_line(output);
	if (options->view == REPORT_DATA)
		return data_print(output, section);
	if (section->event->off_cpu) {
		TRY(wall_times_print(output, section));
		output_end_line(output);
		if (options->view == REPORT_DEFAULT)
			return waits_print(output, section);
	}
	return report_is_tree(options) ? tree_print(output, section) : flat_print(output, section);
}

static size_t count_counters(const struct sections *sections)
{
	size_t count = 0;

	vector_for_each(section, &sections->all)
		count += !section->event->off_cpu;
	return count;
}

/* Another tool's metrics are many, and mostly aspects of the first. */
static bool are_metrics_of_one_tool(const struct sections *sections)
{
	vector_for_each(section, &sections->all)
		if (!section->event->summed && !run_is_imported(section->profile->runs.items))
			return false;
	return sections->all.count > 1 && sections->all.items[0].event->summed;
}

static const struct section *first_with_samples(const struct sections *sections)
{
	vector_for_each(section, &sections->all)
		if (section->total.samples)
			return section;
	return sections->all.items;
}

static struct error *print_group(struct output *output, const struct section *first)
{
	group_print_metrics(output, first->options->group);
	output_end_line(output);
	return report_is_tree(first->options) ? tree_print(output, first)
					      : group_print(output, first);
}

static bool introduces_regions(const struct section *section)
{
	return section->options->view == REPORT_DEFAULT &&
	       interned_count(&section->profile->regions) &&
	       !selection_splits_threads(&section->selection, section->profile);
}

struct error *report_print(struct output *output, const struct profile *profile,
			   const struct selection *selection, const struct report_options *options)
{
	SCOPED(sections_free) struct sections sections = { 0 };
	bool are_chosen = selection->event || options->event_count;

	TRY(find_sections(profile, selection, options, &sections));

	bool is_brief = are_metrics_of_one_tool(&sections) && (options->group || !are_chosen);

	info_print_title(output, profile);
	if (options->view == REPORT_REGIONS) {
		output_end_line(output);
		TRY(quality_print_event(output, profile,
					&first_with_samples(&sections)->selection));
		return regions_print(output, first_with_samples(&sections), false);
	}
	if (sections.all.count && introduces_regions(sections.all.items))
		TRY(regions_print(output, first_with_samples(&sections), true));
	if (is_brief || (count_counters(&sections) > 1 && !options->group))
		TRY(overview_print(output, sections.all.items, sections.all.count));
	if (count_counters(&sections) > 1 && !options->group && options->view < REPORT_THREADS)
		output_paragraph(output, STYLE_FAINT, 0,
				 "-e chooses %s, and --group shows them side by side",
				 is_brief ? "others than the one below" : "one event");
	if (!are_chosen)
		TRY(differences_print(output, profile, selection));
	vector_for_each(section, &sections.all)
		if (is_brief ? !options->group && section == first_with_samples(&sections)
			     : are_chosen || !section->event->sum)
			TRY(print_section(output, section));
	return options->group && sections.all.count ? print_group(output, sections.all.items)
						    : NULL;
}

static struct error *put_rows(struct rows *rows, const struct section *section)
{
	const struct report_options *options = section->options;

	if (report_is_tree(options))
		return tree_put(rows, section);
	if (options->group)
		return group_put(rows, section);
	if (options->view == REPORT_DATA)
		return data_put(rows, section);
	if (options->view == REPORT_DEFAULT && section->event->off_cpu)
		return waits_put(rows, section);
	return flat_put(rows, section);
}

/* Each event has its own rows, also where a group follows. */
static struct error *put_section(struct rows *rows, struct section section)
{
	struct report_options alone = *section.options;
	const struct amount spinning = spinning_in(&section);

	alone.group = NULL;
	section.options = &alone;
	TRY(quality_put_event(rows->json, section.profile, &section.selection));
	if (alone.spinning)
		json_put(rows->json, "openmp_waiting",
			 JSON_MEMBERS({ "samples", json_figure(spinning.samples) },
				      { "weight", json_figure(spinning.weight) }));
	if (alone.view == REPORT_THREADS)
		return task_view_put(rows->json, section.profile, &section.selection,
				     alone.percent_limit);
	if (section.event->off_cpu && alone.view != REPORT_DATA)
		TRY(wall_times_put(rows->json, &section));
	return put_rows(rows, &section);
}

struct error *report_print_json(struct output *output, const struct profile *profile,
				const struct selection *selection,
				const struct report_options *options)
{
	SCOPED(sections_free) struct sections sections = { 0 };
	struct json_stream json = { .output = output };
	struct rows rows = { .output = output, .json = &json };

	TRY(find_sections(profile, selection, options, &sections));
	json_begin_object(&json, NULL);
	json_put(&json, "path", json_text(profile->path));
	if (options->view == REPORT_REGIONS) {
		json_put(&json, "event", json_text(first_with_samples(&sections)->event->name));
		TRY(regions_put(&rows, first_with_samples(&sections)));
		quality_put_notes(&json, profile);
		json_end(&json);
		return NULL;
	}
	json_begin_array(&json, "events");
	vector_for_each(section, &sections.all) {
		json_begin_object(&json, NULL);
		TRY(put_section(&rows, *section));
		json_end(&json);
	}
	json_end(&json);
	if (options->group && sections.all.count) {
		json_begin_object(&json, "group");
		json_put(&json, "metrics", group_metrics_json(options->group));
		TRY(put_rows(&rows, sections.all.items));
		json_end(&json);
	}
	quality_put_notes(&json, profile);
	json_end(&json);
	return NULL;
}

struct error *report_print_csv(struct output *output, const struct profile *profile,
			       const struct selection *selection,
			       const struct report_options *options)
{
	SCOPED(sections_free) struct sections sections = { 0 };
	struct rows rows = { .output = output, .csv.output = output };
	struct report_options uniform = *options;

	TRY(find_sections(profile, selection, &uniform, &sections));
	if (options->group && sections.all.count)
		return put_rows(&rows, sections.all.items);
	if (options->view == REPORT_REGIONS)
		return regions_put(&rows, first_with_samples(&sections));
	if (uniform.view == REPORT_DEFAULT && sections.all.count > 1)
		uniform.view = REPORT_FLAT;
	vector_for_each(section, &sections.all) {
		section->has_waiting = count_counters(&sections) < sections.all.count;
		rows.event = section->event->name;
		if (options->view == REPORT_THREADS)
			TRY(task_view_put_threads(&rows, profile, &section->selection,
						  options->percent_limit));
		else
			TRY(put_rows(&rows, section));
	}
	return NULL;
}

json_t *section_with_waiting(const struct section *section, json_t *object,
			     const struct amount *amount)
{
	bool waits = section->event->off_cpu;

	if (!section->has_waiting)
		return object;
	object = json_with_member(object, "blocked_ns",
				  json_figure(waits ? amount_blocked_ns(amount) : HPROF_UNKNOWN));
	return json_with_member(object, "runnable_ns",
				json_figure(waits ? amount->runnable_ns : HPROF_UNKNOWN));
}
