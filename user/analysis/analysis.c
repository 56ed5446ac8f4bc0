// SPDX-License-Identifier: GPL-2.0-only
/* Drafts of findings, their places, and the test against noise. */
#include "analysis/analysis.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"

/* A further place is shown if it has this part of what the first has. */
#define LEAST_PLACE_RATIO 5

struct error *analysis_add(struct analysis *analysis, struct draft *draft)
{
	struct strings *strings = &analysis->profile->strings;
	struct finding *finding = &draft->finding;

	finding->event = finding->event ?: analysis->selection.event;
	finding->title = strings_intern(strings, buffer_text(&draft->title));
	finding->evidence = strings_intern(strings, buffer_text(&draft->evidence));
	finding->advice = strings_intern(strings, buffer_text(&draft->advice));
	TRY_ALLOC(!draft->title.failed && !draft->evidence.failed && !draft->advice.failed);
	TRY_ALLOC(finding->title && finding->evidence && finding->advice &&
		  vector_push(&analysis->findings->list, *finding));
	return NULL;
}

void draft_free(struct draft *draft)
{
	buffer_free(&draft->title);
	buffer_free(&draft->evidence);
	buffer_free(&draft->advice);
}

static const char *plain_name(const struct profile_event *event)
{
	if (event->is_time)
		return event->off_cpu ? "the waiting" : "the time";
	if (event_is_called(event, CYCLE_EVENTS))
		return "the cycles";
	if (event_is_called(event, INSTRUCTION_EVENTS))
		return "the instructions";
	return strcmp(event->name, "samples") ? event->name : "the samples";
}

void draft_share(struct draft *draft, const struct analysis *analysis, const struct amount *amount,
		 double threshold_percent)
{
	const struct profile_event *event = analysis->event;
	struct finding *finding = &draft->finding;

	finding->measure = "percent";
	finding->rank = finding->value = percent_of(amount->weight, analysis->total.weight);
	finding->threshold = threshold_percent;
	finding->samples = amount->samples;
	buffer_printf(&draft->evidence, "%.0f%% of %s", finding->value, plain_name(event));
	if (event->exact || !strcmp(event->name, "samples"))
		return;
	buffer_printf(&draft->evidence, " (");
	text_put_count(&draft->evidence, amount->samples);
	buffer_printf(&draft->evidence, " %s)", event->off_cpu ? "waits" : "samples");
}

/* The score test, which also holds for few samples: Wilson's lower bound is over the threshold. */
bool analysis_exceeds(const struct analysis *analysis, uint64_t weight, double threshold_percent)
{
	double share = percent_of(weight, analysis->total.weight) / 100;
	double threshold = threshold_percent / 100, samples = (double)analysis->total.samples;

	if (!weight || analysis->event->exact)
		return share >= threshold;
	/* One sample is taken off, as the normal curve is too hopeful where they are few. */
	return share - 1 / samples >=
	       threshold + NOISE_MARGIN * sqrt(threshold * (1 - threshold) / samples);
}

bool event_is_called(const struct profile_event *event, const char *names)
{
	const char *slash = strchr(event->name, '/');
	const char *name = slash && strchr(slash + 1, '/') ? slash + 1 : event->name;
	size_t wanted = strcspn(name, ":/,.");

	for (size_t length; *names; names += length + !!names[length]) {
		length = strcspn(names, " ");
		if (length == wanted && !strncasecmp(names, name, length))
			return true;
	}
	return false;
}

struct error *ranking_add(struct ranking *ranking, uint64_t key, uint64_t subkey, uint32_t example,
			  const struct amount *amount)
{
	struct ranking_row row = { .key = key, .subkey = subkey, .example = example };
	uint32_t number = intern(&ranking->rows, &row, subkey);

	TRY_ALLOC(number);
	amount_add(&ranking->rows.items[number].amount, amount);
	return NULL;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct ranking_row *a = left, *b = right;

	return COMPARE(b->amount.weight, a->amount.weight) ?: COMPARE(a->example, b->example);
}

void ranking_sort(struct ranking *ranking)
{
	if (ranking->rows.count)
		qsort(ranking->rows.items + 1, ranking->rows.count - 1,
		      sizeof(*ranking->rows.items), heaviest_first);
}

void ranking_free(struct ranking *ranking)
{
	interned_free(&ranking->rows);
}

struct finding_place place_of_frame(const struct analysis *analysis, uint32_t number)
{
	const struct profile *profile = analysis->profile;
	const struct profile_frame *frame = &profile->frames.items[number];
	const struct profile_scope *scope =
		profile_scopes_of(profile, frame) + analysis->attribution.frames[number].scope;

	return (struct finding_place){ .function = scope_function(profile, scope)->label,
				       .file = scope->line ? scope->file : NULL,
				       .line = scope->line,
				       .image = frame->image };
}

struct error *places_add(struct ranking *places, const struct analysis *analysis,
			 const struct profile_cost *cost)
{
	uint32_t frame = analysis->attribution.nodes[cost->node].place;

	if (!frame)
		return NULL;

	struct finding_place place = place_of_frame(analysis, frame);

	return ranking_add(places, (uintptr_t)(place.file ?: place.function), place.line, frame,
			   &cost->amount);
}

void draft_places(struct draft *draft, const struct analysis *analysis, struct ranking *places,
		  uint64_t whole)
{
	struct finding *finding = &draft->finding;

	ranking_sort(places);
	interned_for_each(row, &places->rows) {
		if (finding->place_count == FINDING_MAX_PLACES ||
		    row->amount.weight < places->rows.items[1].amount.weight / LEAST_PLACE_RATIO)
			break;

		struct finding_place *place = &finding->places[finding->place_count++];

		*place = place_of_frame(analysis, row->example);
		place->percent = percent_of(row->amount.weight, whole);
	}
}
