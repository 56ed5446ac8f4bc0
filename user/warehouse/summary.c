// SPDX-License-Identifier: GPL-2.0-only
/* Functions are merged by name before the walk, so that a total counts clones of one once. */
#include "warehouse/summary.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/ledger.h"
#include "profile/portable_names.h"
#include "profile/walk.h"

#define UNKNOWN_NAME "[unknown]"

/* Past both of these, what was lost would pass for a gain in speed. */
#define MAX_LOST_PERCENT 2
#define MAX_LOST_SAMPLES 10

struct account {
	const char *name;

	const char *image;
	struct symbol_cost cost;
	uint32_t depth;	       /* how many of its frames the walk is in */
	struct amount entered; /* `walked`, at the outermost of those */
};

struct summarizer {
	const struct profile *profile;
	struct run_summary *summary;
	INTERNED(struct account) symbols;
	uint32_t *of_function, *of_region;
	uint32_t unknown;
	struct amount walked;
	struct buffer scratch;
};

static void summarizer_free(struct summarizer *summarizer)
{
	interned_free(&summarizer->symbols);
	free(summarizer->of_function);
	free(summarizer->of_region);
	buffer_free(&summarizer->scratch);
}

static const char *keep(struct summarizer *summarizer, const char *text)
{
	return summarizer->scratch.failed ? NULL
					  : intern_printable(&summarizer->summary->strings, text);
}

/* 0 if memory ran out. */
static uint32_t symbol_named(struct summarizer *summarizer, const char *name, const char *image)
{
	struct account symbol = { .name = keep(summarizer, name), .image = image };

	return symbol.name ? intern(&summarizer->symbols, &symbol, name) : 0;
}

static uint32_t name_function(struct summarizer *summarizer,
			      const struct profile_function *function)
{
	struct buffer *scratch = &summarizer->scratch;
	const char *image =
		function->image ? summarizer->profile->images.items[function->image].name : "";

	if (!(image = keep(summarizer, portable_image_name(scratch, image))))
		return 0;
	if (function->symbol || function->inlined) {
		portable_function_name(scratch, function->name);
	} else {
		scratch->size = 0;
		buffer_printf(scratch, *image == '[' ? "%s" : "[%s]", *image ? image : "unknown");
	}
	return symbol_named(summarizer, scratch->size ? buffer_text(scratch) : UNKNOWN_NAME,
			    *image ? image : NULL);
}

static struct error *name_functions(struct summarizer *summarizer)
{
	const struct profile *profile = summarizer->profile;

	TRY_ALLOC(summarizer->of_function = calloc(profile->functions.count + 1, sizeof(uint32_t)));
	TRY_ALLOC(summarizer->unknown = symbol_named(summarizer, UNKNOWN_NAME, NULL));
	summarizer->of_function[0] = summarizer->unknown;
	interned_for_each(frame, &profile->frames) {
		uint32_t function =
			frame->scope_count ? profile_scopes_of(profile, frame)->function : 0;
		uint32_t *symbol = &summarizer->of_function[function];

		TRY_ALLOC(*symbol || (*symbol = name_function(
					      summarizer, &profile->functions.items[function])));
	}
	return NULL;
}

static struct account *symbol_of(struct summarizer *summarizer, const struct profile_frame *frame)
{
	uint32_t function =
		frame->scope_count ? profile_scopes_of(summarizer->profile, frame)->function : 0;

	return &summarizer->symbols.items[summarizer->of_function[function]];
}

static struct error *enter(void *context, const struct profile_frame *frame)
{
	struct summarizer *summarizer = context;
	struct account *symbol = symbol_of(summarizer, frame);

	if (!symbol->depth++)
		symbol->entered = summarizer->walked;
	return NULL;
}

static void leave(void *context, const struct profile_frame *frame)
{
	struct summarizer *summarizer = context;
	struct account *symbol = symbol_of(summarizer, frame);

	if (--symbol->depth)
		return;
	symbol->cost.total_samples += summarizer->walked.samples - symbol->entered.samples;
	symbol->cost.total += summarizer->walked.weight - symbol->entered.weight;
}

static struct error *count_cost(void *context, const struct profile_cost *cost)
{
	struct summarizer *summarizer = context;
	const struct profile *profile = summarizer->profile;
	struct account *symbol = &summarizer->symbols.items[summarizer->unknown];

	if (cost->node) {
		symbol = symbol_of(summarizer,
				   &profile->frames.items[profile->nodes.items[cost->node].frame]);
	} else {
		symbol->cost.total_samples += cost->amount.samples;
		symbol->cost.total += cost->amount.weight;
	}
	symbol->cost.self_samples += cost->amount.samples;
	symbol->cost.self += cost->amount.weight;
	amount_add(&summarizer->walked, &cost->amount);
	return NULL;
}

/* Moves the symbols' costs into rows of the latest event. */
static struct error *emit(struct summarizer *summarizer, enum symbol_kind kind)
{
	struct run_summary *summary = summarizer->summary;

	interned_for_each(symbol, &summarizer->symbols) {
		struct summary_row row = { kind, symbol->name, NULL, summary->totals.count - 1,
					   symbol->cost };

		row.image = kind == SYMBOL_FUNCTION ? symbol->image : NULL;
		if (row.cost.total || row.cost.total_samples)
			TRY_ALLOC(vector_push(&summary->rows, row));
		symbol->cost = (struct symbol_cost){ 0 };
	}
	return NULL;
}

static struct error *name_regions(struct summarizer *summarizer)
{
	const struct profile *profile = summarizer->profile;

	TRY_ALLOC(summarizer->of_region = calloc(profile->regions.count + 1, sizeof(uint32_t)));
	for (size_t i = 1; i < profile->regions.count; i++)
		TRY_ALLOC(summarizer->of_region[i] =
				  symbol_named(summarizer, profile->regions.items[i].label, NULL));
	return NULL;
}

static struct error *emit_regions(struct summarizer *summarizer, const struct symbol_cost *costs)
{
	for (size_t i = 1; i < summarizer->profile->regions.count; i++) {
		struct symbol_cost *to = &summarizer->symbols.items[summarizer->of_region[i]].cost;

		to->self_samples += costs[i].self_samples;
		to->self += costs[i].self;
		to->total_samples += costs[i].total_samples;
		to->total += costs[i].total;
	}
	return emit(summarizer, SYMBOL_REGION);
}

static struct error *sum_regions(struct summarizer *summarizer, const struct selection *selection)
{
	const struct profile *profile = summarizer->profile;
	SCOPED(drop_memory)
	struct symbol_cost *costs = calloc(profile->regions.count + 1, sizeof(*costs));

	TRY_ALLOC(costs);
	interned_for_each(cost, &profile->costs)
		if (selection_includes(selection, profile, cost)) {
			costs[cost->region].self_samples += cost->amount.samples;
			costs[cost->region].self += cost->amount.weight;
		}
	for (size_t i = interned_count(&profile->regions); i; i--) {
		struct symbol_cost *parent = &costs[profile->regions.items[i].parent];

		parent->total_samples += costs[i].total_samples += costs[i].self_samples;
		parent->total += costs[i].total += costs[i].self;
	}
	return emit_regions(summarizer, costs);
}

static struct error *add_total(struct summarizer *summarizer, struct run_total total)
{
	TRY_ALLOC((total.event = keep(summarizer, total.event)) &&
		  (total.unit = keep(summarizer, total.unit ?: "")) &&
		  vector_push(&summarizer->summary->totals, total));
	return NULL;
}

static struct error *sum_event(struct summarizer *summarizer, uint32_t number)
{
	static const struct profile_walker walker = { .enter = enter,
						      .cost = count_cost,
						      .leave = leave };
	const struct profile *profile = summarizer->profile;
	const struct profile_event *event = &profile->events.items[number];
	const struct selection selection = { .event = number };

	if (!event->busy.samples && !event->busy.weight)
		return NULL;
	summarizer->walked = (struct amount){ 0 };
	TRY(profile_walk(profile, &selection, &walker, summarizer));
	TRY(add_total(summarizer,
		      (struct run_total){ event->name, event->unit, summarizer->walked.samples,
					  summarizer->walked.weight, event->decimals, event->exact,
					  event->summed }));
	TRY(emit(summarizer, SYMBOL_FUNCTION));
	return interned_count(&profile->regions) ? sum_regions(summarizer, &selection) : NULL;
}

static struct error *sum_region_times(struct summarizer *summarizer)
{
	const struct profile *profile = summarizer->profile;
	struct run_total total = { REGION_TIME_EVENT, "ns", .is_exact = true };
	SCOPED(drop_memory)
	struct symbol_cost *costs = calloc(profile->regions.count + 1, sizeof(*costs));

	TRY_ALLOC(costs);
	interned_for_each(sum, &profile->region_sums) {
		costs[sum->region].self_samples = costs[sum->region].total_samples += sum->visits;
		costs[sum->region].self = costs[sum->region].total += sum->time_ns;
	}
	for (size_t i = 1; i < profile->regions.count; i++) {
		uint32_t parent = profile->regions.items[i].parent;

		/* Other threads may work inside a region that only one has entered. */
		costs[parent].self -= MIN(costs[parent].self, costs[i].total);
	}
	for (size_t i = 1; i < profile->regions.count; i++) {
		total.samples += costs[i].self_samples;
		total.weight += costs[i].self;
	}
	vector_for_each(other, &summarizer->summary->totals)
		if (!strcmp(other->event, total.event))
			return NULL;
	if (!total.samples && !total.weight)
		return NULL;
	TRY(add_total(summarizer, total));
	return emit_regions(summarizer, costs);
}

static struct error *describe(struct summarizer *summarizer)
{
	const struct profile *profile = summarizer->profile;
	struct run_summary *summary = summarizer->summary;
	struct buffer *command = &summarizer->scratch;

	summary->ranks = profile->rank_count;
	vector_for_each(run, &profile->runs) {
		const int64_t started = (int64_t)(run->about.start_wall_ns / NS_PER_S);

		summary->is_damaged |= !run_is_whole(run);
		if (run->first_part == run - profile->runs.items)
			summary->duration_ns =
				MAX(summary->duration_ns,
				    profile_run_duration_ns(profile, run->first_part));
		if (started && (!summary->recorded_time || started < summary->recorded_time))
			summary->recorded_time = started;
	}
	summary->is_damaged |= profile->rank_count < profile->job_size;
	command->size = 0;
	for (size_t i = 0; profile->runs.count && i < profile->runs.items->about.command_count;
	     i++) {
		buffer_printf(command, "%s", i ? " " : "");
		text_put_shell_word(command, profile->runs.items->about.command[i]);
	}
	TRY_ALLOC(!command->size || (summary->command = keep(summarizer, buffer_text(command))));
	return NULL;
}

static struct error *judge_losses(struct run_summary *summary, struct profile *profile)
{
	const struct hprof_ledger ledger = profile_ledger(profile, 0);
	const uint64_t lost = ledger_known_losses(&ledger);
	const double percent = percent_of(lost, lost + ledger.stored + ledger.coalesced);

	if (lost <= MAX_LOST_SAMPLES || percent <= MAX_LOST_PERCENT)
		return NULL;
	summary->is_damaged = true;
	return profile_warn(
		profile,
		"%s lost %.1f%% of its samples, so flags leave it out; hprof info says why",
		profile->path, percent);
}

struct error *run_summary_make(struct run_summary *summary, struct profile *profile)
{
	SCOPED(summarizer_free) struct summarizer summarizer = { profile, .summary = summary };

	TRY(describe(&summarizer));
	TRY(judge_losses(summary, profile));
	TRY(name_functions(&summarizer));
	TRY(name_regions(&summarizer));
	for (uint32_t event = 1; event < profile->events.count; event++)
		TRY(sum_event(&summarizer, event));
	return sum_region_times(&summarizer);
}

void run_summary_free(struct run_summary *summary)
{
	vector_free(&summary->totals);
	vector_free(&summary->rows);
	strings_free(&summary->strings);
}
