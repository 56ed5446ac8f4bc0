// SPDX-License-Identifier: GPL-2.0-only
/* Puts a report together from its views. */
#include "report/info.h"
#include "report/quality.h"
#include "report/task_view.h"
#include "report/views.h"

static struct section section_of(const struct profile *profile, const struct selection *selection,
				 const struct report_options *options)
{
	return (struct section){ profile, options, *selection,
				 &profile->events.items[selection->event],
				 profile_total(profile, selection) };
}

static bool has_key(const struct report_options *options, enum flat_key key)
{
	for (size_t i = 0; i < options->key_count; i++)
		if (options->keys[i] == key)
			return true;
	return false;
}

bool report_needs_sources(const struct profile *profile, const struct selection *selection,
			  const struct report_options *options)
{
	struct selection one;

	selection_for_each_event(&one, selection, profile)
		if (profile->events.items[one.event].off_cpu && options->view == REPORT_DEFAULT)
			return true;
	return options->view == REPORT_TREE || options->inlined || has_key(options, FLAT_LINE);
}

struct sections {
	VECTOR(struct section) all;
};

static void sections_free(struct sections *sections)
{
	vector_free(&sections->all);
}

static struct error *find_sections(const struct profile *profile, const struct selection *selection,
				   const struct report_options *options, struct sections *sections)
{
	struct selection one;

	selection_for_each_event(&one, selection, profile)
		if (options->view != REPORT_DATA || profile->events.items[one.event].data_addresses)
			TRY_ALLOC(vector_push(&sections->all, section_of(profile, &one, options)));
	return NULL;
}

static struct error *print_section(struct output *output, const struct section *section)
{
	const struct report_options *options = section->options;
	const struct task_limits limits = { options->percent_limit,
					    .advice = "--percent-limit 0 shows all" };

	output_end_line(output);
	TRY(quality_print_event(output, section->profile, &section->selection));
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
	return options->view == REPORT_TREE ? tree_print(output, section)
					    : flat_print(output, section);
}

static size_t count_counters(const struct sections *sections)
{
	size_t count = 0;

	vector_for_each(section, &sections->all)
		count += !section->event->off_cpu;
	return count;
}

struct error *report_print(struct output *output, const struct profile *profile,
			   const struct selection *selection, const struct report_options *options)
{
	SCOPED(sections_free) struct sections sections = { 0 };

	TRY(find_sections(profile, selection, options, &sections));
	info_print_title(output, profile);
	if (count_counters(&sections) > 1 && !options->group) {
		TRY(overview_print(output, sections.all.items, sections.all.count));
		if (options->view == REPORT_DEFAULT || options->view == REPORT_FLAT)
			output_paragraph(
				output, STYLE_FAINT, 0,
				"-e chooses one event, and --group shows them side by side");
	}
	if (!selection->event)
		TRY(differences_print(output, profile, selection));
	vector_for_each(section, &sections.all)
		if (selection->event || !section->event->sum)
			TRY(print_section(output, section));
	if (!options->group || !sections.all.count)
		return NULL;
	return group_print(output, sections.all.items,
			   MIN(sections.all.count, (size_t)REPORT_MAX_GROUP));
}

static struct error *put_section(struct json_stream *json, const struct section *section)
{
	const struct report_options *options = section->options;

	TRY(quality_put_event(json, section->profile, &section->selection));
	if (options->view == REPORT_THREADS)
		return task_view_put(json, section->profile, &section->selection,
				     options->percent_limit);
	if (options->view == REPORT_DATA)
		return data_put(json, section);
	if (section->event->off_cpu) {
		TRY(wall_times_put(json, section));
		if (options->view == REPORT_DEFAULT)
			return waits_put(json, section);
	}
	return options->view == REPORT_TREE ? tree_put(json, section) : flat_put(json, section);
}

struct error *report_print_json(struct output *output, const struct profile *profile,
				const struct selection *selection,
				const struct report_options *options)
{
	SCOPED(sections_free) struct sections sections = { 0 };
	struct json_stream json = { .output = output };

	TRY(find_sections(profile, selection, options, &sections));
	json_begin_object(&json, NULL);
	json_put(&json, "path", json_text(profile->path));
	json_begin_array(&json, "events");
	vector_for_each(section, &sections.all) {
		json_begin_object(&json, NULL);
		TRY(put_section(&json, section));
		json_end(&json);
	}
	json_end(&json);
	quality_put_notes(&json, profile);
	json_end(&json);
	return NULL;
}

json_t *section_with_waiting(const struct section *section, json_t *object,
			     const struct amount *amount)
{
	if (!section->event->off_cpu)
		return object;
	object = json_with_member(object, "blocked_ns", json_figure(amount_blocked_ns(amount)));
	return json_with_member(object, "runnable_ns", json_figure(amount->runnable_ns));
}
