// SPDX-License-Identifier: GPL-2.0-only
/* Lays findings out. */
#include "report/findings_view.h"

#include "base/text.h"
#include "profile/sources.h"
#include "report/figures.h"
#include "report/quality.h"

#define INDENT 3
#define FINDINGS_SHOWN 3
#define PLACES_SHOWN 2
#define SOURCE_BYTES_SHOWN 90

static const char *text_at(const struct findings_view *view, const struct finding_place *place)
{
	return source_files_text(view->sources, profile_built_unix_ns(view->profile, place->image),
				 (struct source_place){ place->file, place->line });
}

static void print_place(struct output *output, const struct findings_view *view,
			const struct finding_place *place)
{
	const char *text = text_at(view, place);

	output_spaces(output, INDENT);
	if (place->percent < 1)
		output_text(output, STYLE_PLAIN, " <1%  ");
	else
		output_printf(output, style_of_percent(place->percent), "%3.0f%%  ",
			      place->percent);
	if (place->file)
		output_printf(output, STYLE_PLAIN, "%s:%u", basename(place->file), place->line);
	if (text) {
		size_t length = strnlen(text, SOURCE_BYTES_SHOWN);

		while (length && (text[length] & 0xc0) == 0x80)
			length--;
		output_printf(output, STYLE_SOURCE, "  %.*s%s", (int)length, text,
			      text[length] ? "..." : "");
	} else {
		output_printf(output, STYLE_PLAIN, "%sin %s", place->file ? " " : "",
			      place->function);
	}
	output_end_line(output);
}

static bool says_more(const struct finding *finding, const struct finding_place *place)
{
	return place->file ||
	       (*place->function != '[' && !text_ends_with(finding->title, place->function));
}

static void put_word(struct buffer *to, const char *option, const char *word)
{
	buffer_printf(to, "%s ", option);
	text_put_shell_word(to, word);
}

/* Names the image only if another has a function of that label. */
static void put_function(struct buffer *to, const struct profile *profile, uint32_t number)
{
	const struct profile_function *own = &profile->functions.items[number];
	const struct profile_image *image = &profile->images.items[own->image];
	struct image_id_text id = image_id_hex(&image->id);

	put_word(to, "", own->label);
	interned_for_each(other, &profile->functions) {
		if (other->label == own->label && other->image != own->image && other->symbol) {
			put_word(to, " -d", *id.text ? id.text : image->path);
			return;
		}
	}
}

/* The whole command, which reads the samples that the finding rests on; or NULL. */
static const char *put_command(struct buffer *to, const struct findings_view *view,
			       const struct finding *finding)
{
	const struct profile *profile = view->profile;
	const struct finding_look *look = &finding->look;

	if (!look->what)
		return NULL;
	buffer_printf(to, "%s", look->command);
	for (size_t i = 0; i < view->path_count; i++)
		put_word(to, "", view->paths[i]);
	if (look->function)
		put_function(to, profile, look->function);
	if (interned_count(&profile->events) > 1 && !look->of_all_events)
		put_word(to, " -e", profile->events.items[finding->event].name);
	buffer_printf(to, "%s%s", view->options, look->function ? view->source_options : "");
	return buffer_text(to);
}

/* On one line however long, so that it can be pasted. */
static void print_command(struct output *output, const struct findings_view *view,
			  const struct finding *finding)
{
	SCOPED(buffer_free) struct buffer command = { 0 };

	if (!put_command(&command, view, finding))
		return;
	output_spaces(output, INDENT);
	output_printf(output, STYLE_PLAIN, "%s: %s", finding->look.what, buffer_text(&command));
	output_end_line(output);
}

static void print_finding(struct output *output, const struct findings_view *view,
			  const struct finding *finding)
{
	output_end_line(output);
	output_paragraph(output, STYLE_HEADING, 0, "%zu. %s",
			 (size_t)(finding - view->findings->list.items) + 1, finding->title);
	output_paragraph(output, STYLE_PLAIN, INDENT, "%s", finding->evidence);
	for (size_t i = 0; i < finding->place_count && (view->shows_all || i < PLACES_SHOWN); i++)
		if (says_more(finding, &finding->places[i]))
			print_place(output, view, &finding->places[i]);
	output_paragraph(output, STYLE_PLAIN, INDENT, "Try: %s", finding->advice);
	print_command(output, view, finding);
}

static void print_heading(struct output *output, const struct findings_view *view)
{
	const struct profile_event *event = &view->profile->events.items[view->selection.event];
	struct amount total = profile_total(view->profile, &view->selection);

	output_printf(output, STYLE_HEADING, "%s: ", view->profile->path);
	if (!event->exact && total.samples != total.weight)
		output_printf(output, STYLE_HEADING, "%s, ",
			      as_count_of(total.samples, event->off_cpu ? "wait" : "sample").text);
	output_printf(output, STYLE_HEADING, "%s %s%s", as_weight(total.weight, event->unit).text,
		      event->is_time ? "of " : "", event->name);
	output_end_line(output);
}

static void print_the_rest(struct output *output, const struct finding *rest, size_t count)
{
	SCOPED(buffer_free) struct buffer titles = { 0 };

	for (size_t i = 0; i < count; i++) {
		buffer_printf(&titles, "%s%s", i ? "; " : "", rest[i].title);
		if (!strcmp(rest[i].measure, "percent"))
			buffer_printf(&titles, " (%.0f%%)", rest[i].value);
	}
	output_end_line(output);
	output_paragraph(output, STYLE_PLAIN, 0, "Also, as --all shows: %s", buffer_text(&titles));
}

void findings_view_print(struct output *output, const struct findings_view *view)
{
	const struct finding *list = view->findings->list.items;
	size_t all = view->findings->list.count, count = 0;

	while (count < all && list[count].kind != FINDING_DOUBT)
		count++;

	size_t shown = view->shows_all ? count : MIN(count, FINDINGS_SHOWN);

	print_heading(output, view);
	for (size_t i = 0; i < shown; i++)
		print_finding(output, view, &list[i]);
	if (shown < count)
		print_the_rest(output, list + shown, count - shown);
	if (!count) {
		output_end_line(output);
		output_paragraph(
			output, STYLE_PLAIN, 0,
			"Nothing stands out from the noise; hprof report shows what there is.");
	}
	if (count < all) {
		output_end_line(output);
		output_paragraph(output, STYLE_WARNING, 0, "Take care with this profile");
	}
	for (size_t i = count; i < all; i++)
		output_paragraph(output, STYLE_PLAIN, INDENT, "%s: %s %s", list[i].title,
				 list[i].evidence, list[i].advice);
	quality_print_notes(output, view->profile);
	source_files_print_problems(output, view->sources);
}

static json_t *finding_json(const struct findings_view *view, const struct finding *finding)
{
	static const char *const kinds[] = { [FINDING_HOT_SPOT] = "hot_spot",
					     [FINDING_WASTE] = "waste",
					     [FINDING_DOUBT] = "doubt" };
	const struct profile *profile = view->profile;
	SCOPED(buffer_free) struct buffer command = { 0 };
	json_t *places = json_array();

	for (size_t i = 0; i < finding->place_count; i++) {
		const struct finding_place *place = &finding->places[i];

		places = json_with_item(
			places,
			JSON_MEMBERS(
				{ "function", json_text(place->function) },
				{ "image", json_text(profile->images.items[place->image].name) },
				{ "file", json_text(place->file) },
				{ "line", json_figure(place->file ? place->line : HPROF_UNKNOWN) },
				{ "text", json_text(text_at(view, place)) },
				{ "percent", json_real(place->percent) }));
	}
	return JSON_MEMBERS(
		{ "key", json_text(finding->key) }, { "kind", json_text(kinds[finding->kind]) },
		{ "title", json_text(finding->title) },
		{ "evidence", json_text(finding->evidence) },
		{ "advice", json_text(finding->advice) },
		{ "command", json_text(put_command(&command, view, finding)) },
		{ "event", json_text(profile->events.items[finding->event].name) },
		{ "samples", json_figure(finding->samples) },
		{ "measure", json_text(finding->measure) }, { "value", json_real(finding->value) },
		{ "threshold", json_real(finding->threshold) },
		{ "rank", json_real(finding->rank) }, { "places", places });
}

struct error *findings_view_put(struct output *output, const struct findings_view *view)
{
	struct json_stream json = { .output = output };

	json_begin_object(&json, NULL);
	json_put(&json, "path", json_text(view->profile->path));
	json_begin_object(&json, "event");
	TRY(quality_put_event(&json, view->profile, &view->selection));
	json_end(&json);
	json_begin_array(&json, "findings");
	vector_for_each(finding, &view->findings->list)
		json_put(&json, NULL, finding_json(view, finding));
	json_end(&json);
	source_files_put(&json, view->sources);
	quality_put_notes(&json, view->profile);
	json_end(&json);
	return NULL;
}
