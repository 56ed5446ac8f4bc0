// SPDX-License-Identifier: GPL-2.0-only
/* Puts a report together from its views. */
#include "report/info.h"
#include "report/quality.h"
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

static struct error *print_section(struct output *output, const struct section *section)
{
	output_end_line(output);
	TRY(quality_print_event(output, section->profile, &section->selection));
	if (!section->total.samples)
		return NULL;
	output_end_line(output);
	if (section->event->off_cpu) {
		TRY(wall_times_print(output, section));
		output_end_line(output);
		if (section->options->view == REPORT_DEFAULT)
			return waits_print(output, section);
	}
	return section->options->view == REPORT_TREE ? tree_print(output, section)
						     : flat_print(output, section);
}

struct error *report_print(struct output *output, const struct profile *profile,
			   const struct selection *selection, const struct report_options *options)
{
	struct selection one;

	info_print_title(output, profile);
	selection_for_each_event(&one, selection, profile) {
		struct section section = section_of(profile, &one, options);

		TRY(print_section(output, &section));
	}
	return NULL;
}

static struct error *put_section(struct json_stream *json, const struct section *section)
{
	TRY(quality_put_event(json, section->profile, &section->selection));
	if (section->event->off_cpu) {
		TRY(wall_times_put(json, section));
		if (section->options->view == REPORT_DEFAULT)
			return waits_put(json, section);
	}
	return section->options->view == REPORT_TREE ? tree_put(json, section)
						     : flat_put(json, section);
}

struct error *report_print_json(struct output *output, const struct profile *profile,
				const struct selection *selection,
				const struct report_options *options)
{
	struct json_stream json = { .output = output };
	struct selection one;

	json_begin_object(&json, NULL);
	json_put(&json, "path", json_text(profile->path));
	json_begin_array(&json, "events");
	selection_for_each_event(&one, selection, profile) {
		struct section section = section_of(profile, &one, options);

		json_begin_object(&json, NULL);
		TRY(put_section(&json, &section));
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
