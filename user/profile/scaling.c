// SPDX-License-Identifier: GPL-2.0-only
/* Multiplies weights by enabled_ns / running_ns. */
#include "profile/scaling.h"

#include "profile/ledger.h"

/* `carry` is what rounding has left over so far, so that many small weights gain no bias. */
static uint64_t scale(uint64_t weight, const struct hprof_ledger *ledger, uint64_t *carry)
{
	if (!ledger_takes_turns(ledger))
		return weight;
	if (!ledger->running_ns)
		return HPROF_UNKNOWN;

	unsigned __int128 product = (unsigned __int128)weight * ledger->enabled_ns + *carry;
	unsigned __int128 scaled = product / ledger->running_ns;

	*carry = product % ledger->running_ns;
	return scaled > INT64_MAX ? HPROF_UNKNOWN : (uint64_t)scaled;
}

uint64_t scale_weight(uint64_t weight, const struct hprof_ledger *ledger)
{
	uint64_t half = ledger->running_ns / 2;

	return scale(weight, ledger, &half);
}

static struct error *note_turns(struct profile *profile, const struct profile_run_event *run_event)
{
	struct profile_event *event = &profile->events.items[run_event->event];
	const struct hprof_ledger *ledger = &run_event->totals;

	if (!ledger->running_ns && ledger->stored)
		return profile_warn(
			profile,
			"%s does not say how long %s was counted, so its weights are not scaled, and are too low",
			profile->runs.items[run_event->run].path, event->name);
	event->enabled_ns = figure_add(event->enabled_ns, ledger->enabled_ns);
	event->running_ns = figure_add(event->running_ns, ledger->running_ns);
	event->uncounted += !ledger->running_ns;
	return NULL;
}

static struct profile_run_event *run_event_of(struct profile *profile, uint32_t thread,
					      uint32_t event)
{
	return profile_run_event(profile, profile_process_of(profile, thread)->run, event);
}

static struct error *scale_cost(struct profile *profile, struct profile_cost *cost,
				const struct hprof_ledger *ledger, uint64_t *carry)
{
	struct profile_event *event = &profile->events.items[cost->event];
	struct amount *total =
		profile->threads.items[cost->thread].idle ? &event->idle : &event->busy;
	uint64_t scaled = scale(cost->amount.weight, ledger, carry);

	if (figure_add(event->busy.weight + event->idle.weight - cost->amount.weight, scaled) ==
	    HPROF_UNKNOWN)
		return error_new(
			"%s: the scaled weights of %s add up to more than the limit of 2^63",
			profile->path, event->name);
	total->weight += scaled - cost->amount.weight;
	cost->amount.weight = scaled;
	return NULL;
}

static struct error *scale_costs(struct profile *profile)
{
	SCOPED(drop_memory) uint64_t *carries = calloc(profile->run_events.count, sizeof(*carries));

	TRY_ALLOC(carries);
	interned_for_each(cost, &profile->costs) {
		const struct profile_run_event *run_event =
			run_event_of(profile, cost->thread, cost->event);

		TRY_ALLOC(run_event);
		if (run_event->totals.running_ns)
			TRY(scale_cost(profile, cost, &run_event->totals,
				       &carries[run_event - profile->run_events.items]));
	}
	return NULL;
}

struct error *profile_scale(struct profile *profile)
{
	bool any = false;

	interned_for_each(run_event, &profile->run_events) {
		if (!ledger_takes_turns(&run_event->totals))
			continue;
		TRY(note_turns(profile, run_event));
		any = true;
	}
	if (!any)
		return NULL;
	interned_for_each(own, &profile->tallies) {
		const struct profile_run_event *run_event =
			run_event_of(profile, own->thread, own->event);

		TRY_ALLOC(run_event);
		own->tally.scaled_count = scale_weight(own->tally.count, &run_event->totals);
	}
	return scale_costs(profile);
}
