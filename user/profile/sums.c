// SPDX-License-Identifier: GPL-2.0-only
/* Adds up the parts of metrics. */
#include "profile/sums.h"

#include "profile/ledger.h"
#include "profile/scaling.h"

bool is_part_of_sum(const struct recording_run *run, const struct recording_event *event)
{
	for (size_t i = 0; i < run->event_count; i++)
		if (run->events[i].factor <= 0 && !strcmp(run->events[i].part_of, event->part_of))
			return false;
	return *event->part_of;
}

/* Overflows stay as many as they were, but each stands for more. */
static struct hprof_ledger weigh_ledger(struct hprof_ledger ledger, uint32_t factor)
{
	__u64 *const in_events[] = { &ledger.lost_weight, &ledger.remainder, &ledger.other_weight,
				     &ledger.count, &ledger.head_start };

	for (size_t i = 0; i < ARRAY_SIZE(in_events); i++)
		*in_events[i] = figure_times(*in_events[i], factor);
	return ledger;
}

static struct error *copy_ledger(struct profile *profile, struct profile_run_event part)
{
	struct hprof_ledger ledger = weigh_ledger(part.totals, part.factor);
	struct profile_ledger empty = { .is_copy = true,
					.event = part.sum,
					.cpu = RECORDING_ALL_CPUS };
	struct profile_run_event *sum = profile_run_event(profile, part.run, part.sum);
	struct profile_event *event = &profile->events.items[part.sum];
	uint32_t number = intern(&profile->ledgers, &empty, cpu);

	TRY_ALLOC(sum && number);
	ledger_add(&profile->ledgers.items[number].totals, &ledger);
	ledger_add(&sum->totals, &ledger);
	sum->incomplete |= part.incomplete;
	if (!ledger_takes_turns(&ledger))
		return NULL;
	event->enabled_ns = figure_add(event->enabled_ns, ledger.enabled_ns);
	event->running_ns = figure_add(event->running_ns, ledger.running_ns);
	event->uncounted += !ledger.running_ns;
	return NULL;
}

static const struct profile_run_event *part_of(struct profile *profile, uint32_t thread,
					       uint32_t event)
{
	return profile_run_event(profile, profile_process_of(profile, thread)->run, event);
}

static struct error *copy_cost(struct profile *profile, struct profile_cost cost)
{
	const struct profile_run_event *part = part_of(profile, cost.thread, cost.event);

	TRY_ALLOC(part);
	if (!part->sum)
		return NULL;
	cost.event = part->sum;
	cost.is_copy = true;
	cost.amount.weight = figure_times(cost.amount.weight, part->factor);

	struct error *error = profile_add_cost(profile, &cost);

	return error ? error_wrap(error, "%s", profile->path) : NULL;
}

static struct error *copy_tally(struct profile *profile, struct profile_tally own)
{
	const struct profile_run_event *part = part_of(profile, own.thread, own.event);

	TRY_ALLOC(part);
	if (!part->sum)
		return NULL;

	struct profile_tally *sum = profile_tally(profile, own.thread, part->sum);

	TRY_ALLOC(sum);
	own.tally.lost_weight = figure_times(own.tally.lost_weight, part->factor);
	own.tally.count = figure_times(own.tally.count, part->factor);
	own.tally.scaled_count = figure_times(own.tally.scaled_count, part->factor);
	tally_add(&sum->tally, &own.tally);
	sum->has_count |= own.has_count;
	return NULL;
}

/* The tables grow meanwhile, so items are passed by value, and the copies are not reached. */
struct error *profile_fill_sums(struct profile *profile)
{
	bool any = false;

	for (size_t i = 1, count = profile->run_events.count; i < count; i++) {
		if (!profile->run_events.items[i].sum)
			continue;
		TRY(copy_ledger(profile, profile->run_events.items[i]));
		any = true;
	}
	for (size_t i = 1, count = profile->costs.count; any && i < count; i++)
		TRY(copy_cost(profile, profile->costs.items[i]));
	for (size_t i = 1, count = profile->tallies.count; any && i < count; i++)
		TRY(copy_tally(profile, profile->tallies.items[i]));
	return NULL;
}

static void add_term(struct difference *difference, const struct profile_run_event *term,
		     uint64_t weight)
{
	int64_t product;

	if (__builtin_mul_overflow(weight, term->factor, &product) ||
	    __builtin_add_overflow(difference->total, product, &difference->total))
		difference->known = false;
	if (!ledger_takes_turns(&term->totals))
		return;
	difference->scaled = true;
	if (!term->totals.running_ns)
		difference->known = false;
}

static bool is_term(const struct profile_run_event *run_event)
{
	return run_event->part_of && !run_event->sum;
}

struct error *differences_measure(const struct profile *profile, const struct selection *selection,
				  struct differences *differences)
{
	SCOPED(map_free) struct map weights = { 0 }; /* by run and event, plus one */

	interned_for_each(term, &profile->run_events)
		TRY_ALLOC(!is_term(term) || map_put(&weights, term->run, term->event, 1));
	if (!weights.count)
		return NULL;
	interned_for_each(cost, &profile->costs) {
		struct map_entry *entry = map_probe(
			&weights, profile_process_of(profile, cost->thread)->run, cost->event);

		if (entry->value && selection_includes_thread(selection, profile, cost->thread))
			entry->value += cost->amount.weight;
	}
	interned_for_each(term, &profile->run_events) {
		if (!is_term(term))
			continue;

		struct difference fresh = { .name = term->part_of, .known = true };
		uint32_t number = intern(&differences->all, &fresh, name);

		TRY_ALLOC(number);
		add_term(&differences->all.items[number], term,
			 map_get(&weights, term->run, term->event) - 1);
	}
	return NULL;
}

void differences_free(struct differences *differences)
{
	interned_free(&differences->all);
}
