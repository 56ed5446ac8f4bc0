// SPDX-License-Identifier: GPL-2.0-only
/* Losses and cut stacks, in words and in JSON. */
#include "report/quality.h"

#include "profile/ledger.h"
#include "report/figures.h"
#include "report/job_notes.h"

#define INDENT 2
#define MAX_CUTS_SHOWN 5

static void print_unknown_losses(struct output *output, const struct hprof_ledger *ledger)
{
	SCOPED(buffer_free) struct buffer causes = { 0 };

	for (int cause = 0; cause < LOSS_KINDS; cause++)
		if (ledger->lost[cause] == HPROF_UNKNOWN)
			buffer_printf(&causes, "%s%s", causes.size ? ", " : "",
				      loss_names[cause].key);
	if (causes.size)
		output_paragraph(output, STYLE_PLAIN, INDENT,
				 "Losses that could not be counted, and are unknown: %s",
				 buffer_text(&causes));
}

static void print_losses(struct output *output, const struct hprof_ledger *ledger)
{
	uint64_t lost = ledger_known_losses(ledger);

	if (lost)
		output_paragraph(output, STYLE_WARNING, INDENT, "Lost: %s (%s)",
				 as_count_of(lost, "sample").text,
				 as_percent(lost, lost + ledger->stored).text);
	for (int cause = 0; cause < LOSS_KINDS; cause++) {
		const struct loss_name *name = &loss_names[cause];

		if (ledger->lost[cause] && ledger->lost[cause] != HPROF_UNKNOWN)
			output_paragraph(output, STYLE_PLAIN, 2 * INDENT, "%s: %s%s%s",
					 as_count(ledger->lost[cause]).text, name->cause,
					 name->remedy ? "; " : "", name->remedy ?: "");
	}
	print_unknown_losses(output, ledger);
	if (ledger->backoffs && ledger->backoffs != HPROF_UNKNOWN)
		output_paragraph(output, STYLE_WARNING, INDENT,
				 "The rate was lowered %s to keep the machine running; the weights "
				 "allow for that",
				 as_count_of(ledger->backoffs, "time").text);
}

static void print_turns(struct output *output, const struct profile_event *event)
{
	if (event_is_scaled(event))
		output_paragraph(
			output, STYLE_WARNING, INDENT,
			"Scaled: counted %s of the time, in turns with other events, so its values are estimates; for exact ones, sample fewer events",
			as_percent(event->running_ns, event->enabled_ns).text);
	if (event_is_uncounted(event))
		output_paragraph(
			output, STYLE_WARNING, INDENT,
			"It never got a counter; sample fewer events, or record for longer");
	else if (event->uncounted)
		output_paragraph(
			output, STYLE_WARNING, INDENT,
			"Too low: %s never got a counter; sample fewer events, or record for longer",
			as_count_of(event->uncounted, event->is_sum ? "part" : "run").text);
}

static void print_parts(struct output *output, const struct profile *profile, uint32_t sum)
{
	SCOPED(buffer_free) struct buffer parts = { 0 };
	SCOPED(map_free) struct map named = { 0 };

	interned_for_each(part, &profile->run_events) {
		if (part->sum != sum || map_get(&named, part->event, 0) ||
		    !map_put(&named, part->event, 0, true))
			continue;
		buffer_printf(&parts, "%s", parts.size ? " + " : "");
		if (part->factor != 1)
			buffer_printf(&parts, "%d x ", part->factor);
		buffer_printf(&parts, "%s", profile->events.items[part->event].name);
	}
	if (parts.size)
		output_paragraph(output, STYLE_PLAIN, INDENT, "The sum of %s; -e chooses one",
				 buffer_text(&parts));
}

bool quality_has_ledger(const struct profile *profile, uint32_t event)
{
	struct hprof_ledger ledger = profile_ledger(profile, event);

	if (profile->events.items[event].summed)
		return false;
	vector_for_each(run, &profile->runs)
		if (!run_is_imported(run))
			return true;
	return ledger_known_losses(&ledger);
}

uint64_t quality_weight(const struct profile_event *event, const struct amount *amount)
{
	return event_is_uncounted(event) ? HPROF_UNKNOWN : amount->weight;
}

static void print_chosen_share(struct output *output, const struct profile *profile,
			       const struct selection *selection, const struct amount *total)
{
	const struct profile_event *event = &profile->events.items[selection->event];
	uint64_t all = event->busy.weight + event->idle.weight;
	uint64_t stored = profile_ledger(profile, selection->event).stored;

	if (profile->is_excerpt && stored)
		output_printf(output, STYLE_PLAIN,
			      " (the selection: %s of the recording's samples)",
			      as_percent(total->samples, stored).text);
	else if ((selection->threads || selection->nodes || selection->regions) && all)
		output_printf(output, STYLE_PLAIN, " (the %s: %s of the recording)",
			      selection->nodes || selection->regions ? "selection"
								     : "chosen threads",
			      as_percent(total->weight, all).text);
}

static void print_heading(struct output *output, const struct profile *profile,
			  const struct selection *selection)
{
	const struct profile_event *event = &profile->events.items[selection->event];
	struct amount total = profile_total(profile, selection);
	const char *unit = unit_after_amount(event);

	output_printf(output, STYLE_HEADING, "%s: ", event->name);
	if (event_is_uncounted(event))
		output_text(output, STYLE_HEADING, "not counted");
	else if (!event->summed)
		output_printf(output, STYLE_HEADING, "%s%s",
			      as_count_of(total.samples, event->off_cpu ? "wait" : "sample").text,
			      total.samples ? ", " : "");
	if (total.samples || event->summed)
		output_printf(output, STYLE_HEADING, "%s%s%s%s",
			      as_amount(total.weight, event).text, *unit ? " " : "", unit,
			      event_is_scaled(event) ? " (scaled)" : "");
	else if (!selection->threads && !event_has_samples(event) && !event->off_cpu &&
		 !event->uncounted && !event->sum && !profile->is_excerpt)
		output_printf(output, STYLE_PLAIN,
			      "; record for longer, or raise the rate with -F");
	if (event->exact)
		output_printf(output, STYLE_PLAIN, ", %s and not sampled",
			      event->is_time ? "timed" : "counted");
	print_chosen_share(output, profile, selection, &total);
	output_end_line(output);
}

static const char *name_of_image(const struct profile *profile, uint32_t image)
{
	return image ? profile->images.items[image].name : NULL;
}

static void print_stacks(struct output *output, const struct profile *profile,
			 const struct completeness *stacks)
{
	SCOPED(buffer_free) struct buffer guessed = { 0 };
	uint64_t rest = 0;

	if (!stacks->walked)
		return;
	if (stacks->guessed)
		buffer_printf(&guessed, " (%s by way of a frame pointer, which is a guess)",
			      as_percent(stacks->guessed, stacks->walked).text);
	output_paragraph(output, stacks->cuts.count ? STYLE_WARNING : STYLE_PLAIN, INDENT,
			 "Stacks: %s complete%s",
			 as_percent(stacks->by_stop[HPROF_STOP_ROOT], stacks->walked).text,
			 buffer_text(&guessed));
	vector_for_each(cut, &stacks->cuts)
		if (cut < stacks->cuts.items + MAX_CUTS_SHOWN)
			output_paragraph(output, STYLE_PLAIN, 2 * INDENT, "%s cut in %s: %s; %s",
					 as_percent(cut->samples, stacks->walked).text,
					 name_of_image(profile, cut->image) ?: "unknown code",
					 cut->cause, cut->remedy);
		else
			rest += cut->samples;
	if (rest)
		output_paragraph(output, STYLE_PLAIN, 2 * INDENT,
				 "%s cut elsewhere; --json lists every place",
				 as_percent(rest, stacks->walked).text);
}

void quality_print_notes(struct output *output, const struct profile *profile)
{
	struct job_notes of_job = { 0 };

	interned_for_each(note, &profile->notes)
		if (profile->rank_count > 1)
			job_notes_add(&of_job, note->text);
		else
			output_paragraph(output, STYLE_WARNING, 0, "Note: %s", note->text);
	job_notes_print(output, &of_job, 0);
}

struct error *quality_print_event(struct output *output, const struct profile *profile,
				  const struct selection *selection)
{
	const struct profile_event *event = &profile->events.items[selection->event];
	struct hprof_ledger ledger = profile_ledger(profile, selection->event);
	uint64_t all = event->busy.weight + event->idle.weight;
	SCOPED(completeness_free) struct completeness stacks = { 0 };

	TRY(completeness_measure(profile, selection, &stacks));
	print_heading(output, profile, selection);
	print_parts(output, profile, selection->event);
	print_turns(output, event);
	if (event->idle.samples)
		output_paragraph(output, STYLE_PLAIN, INDENT, "Idle: %s of the recording (%s), %s",
				 as_percent(event->idle.weight, all).text,
				 as_count_of(event->idle.samples, "sample").text,
				 selection->with_idle ? "included"
						      : "left out; --idle includes it");
	if (quality_has_ledger(profile, selection->event))
		print_losses(output, &ledger);
	/* Few formats can say that a stack is cut, so that none is proves nothing. */
	if (!event->summed || stacks.cuts.count)
		print_stacks(output, profile, &stacks);
	return NULL;
}

json_t *quality_ledger_json(const struct hprof_ledger *ledger)
{
	json_t *lost = json_object();

	for (int cause = 0; cause < LOSS_KINDS; cause++)
		lost = json_with_member(lost, loss_names[cause].key,
					json_figure(ledger->lost[cause]));
	return JSON_MEMBERS({ "interrupts", json_figure(ledger->interrupts) },
			    { "overflows", json_figure(ledger->overflows) },
			    { "stored", json_figure(ledger->stored) },
			    { "coalesced", json_figure(ledger->coalesced) }, { "lost", lost },
			    { "lost_weight", json_figure(ledger->lost_weight) },
			    { "remainder", json_figure(ledger->remainder) },
			    { "other_weight", json_figure(ledger->other_weight) },
			    { "backoffs", json_figure(ledger->backoffs) },
			    { "count", json_figure(ledger->count) },
			    { "head_start", json_figure(ledger->head_start) },
			    { "enabled_ns", json_figure(ledger->enabled_ns) },
			    { "running_ns", json_figure(ledger->running_ns) });
}

json_t *quality_stacks_json(const struct profile *profile, const struct completeness *stacks)
{
	json_t *stops = json_object(), *cuts = json_array();

	for (int stop = HPROF_STOP_ROOT; stop < HPROF_STOPS; stop++)
		stops = json_with_member(stops, stop_key(stop), json_figure(stacks->by_stop[stop]));
	vector_for_each(cut, &stacks->cuts)
		cuts = json_with_item(
			cuts,
			JSON_MEMBERS({ "stop", json_text(stop_key(cut->stop)) },
				     { "image", json_text(name_of_image(profile, cut->image)) },
				     { "samples", json_figure(cut->samples) },
				     { "cause", json_text(cut->cause) },
				     { "remedy", json_text(cut->remedy) }));
	return JSON_MEMBERS({ "walked", json_figure(stacks->walked) },
			    { "complete", json_figure(stacks->by_stop[HPROF_STOP_ROOT]) },
			    { "guessed", json_figure(stacks->guessed) },
			    { "user", json_figure(stacks->user) },
			    { "user_exact", json_figure(stacks->user_exact) }, { "stops", stops },
			    { "cuts", cuts });
}

static json_t *running_percent_json(const struct profile_event *event,
				    const struct hprof_ledger *ledger)
{
	if (event->enabled_ns)
		return json_real(percent_of(event->running_ns, event->enabled_ns));
	return ledger->enabled_ns == HPROF_UNKNOWN ? json_null() : json_real(100);
}

struct error *quality_put_event(struct json_stream *json, const struct profile *profile,
				const struct selection *selection)
{
	const struct profile_event *event = &profile->events.items[selection->event];
	struct hprof_ledger ledger = profile_ledger(profile, selection->event);
	struct amount total = profile_total(profile, selection);
	SCOPED(completeness_free) struct completeness stacks = { 0 };

	TRY(completeness_measure(profile, selection, &stacks));
	json_put(json, "name", json_text(event->name));
	json_put(json, "unit", json_text(event->unit));
	json_put(json, "samples", json_figure(total.samples));
	json_put(json, "weight", json_figure(quality_weight(event, &total)));
	json_put(json, "counted", json_boolean(!event_is_uncounted(event)));
	json_put(json, "summed", json_boolean(event->summed));
	json_put(json, "exact", json_boolean(event->exact));
	json_put(json, "decimals", json_figure(event->decimals));
	json_put(json, "scaled", json_boolean(event_is_scaled(event)));
	json_put(json, "running_percent", running_percent_json(event, &ledger));
	json_put(json, "precise", json_figure(event->precise));
	json_put(json, "data_addresses", json_boolean(event->data_addresses));
	json_put(json, "part_of",
		 json_text(event->sum ? profile->events.items[event->sum].name : NULL));
	if (event->off_cpu) {
		json_put(json, "blocked_ns", json_figure(amount_blocked_ns(&total)));
		json_put(json, "runnable_ns", json_figure(total.runnable_ns));
	}
	json_put(json, "idle",
		 JSON_MEMBERS({ "samples", json_figure(event->idle.samples) },
			      { "weight", json_figure(event->idle.weight) },
			      { "included", json_boolean(selection->with_idle) }));
	json_put(json, "ledger", quality_ledger_json(&ledger));
	json_put(json, "stacks", quality_stacks_json(profile, &stacks));
	return NULL;
}

void quality_put_notes(struct json_stream *json, const struct profile *profile)
{
	json_begin_array(json, "notes");
	interned_for_each(note, &profile->notes)
		json_put(json, NULL, json_text(note->text));
	json_end(json);
	json_begin_array(json, "warnings");
	interned_for_each(warning, &profile->warnings)
		json_put(json, NULL, json_text(warning->text));
	json_end(json);
}
