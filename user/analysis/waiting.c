// SPDX-License-Identifier: GPL-2.0-only
/*
 * Time off the CPU. Only the threads that run most count: others wait for them, or for work, in
 * any healthy program.
 */
#include "analysis/analysis.h"
#include "base/clock.h"
#include "profile/ledger.h"
#include "profile/wall_time.h"

#define WAITING_PERCENT 20
#define LEAST_WAIT_NS (NS_PER_S / 20)
#define NOT_RUNNING_PERCENT 50
#define LEAST_RUN_NS NS_PER_S
#define LEAST_EXPECTED_SAMPLES 100

struct waits {
	struct analysis *analysis;
	struct selection selection;
	bool *is_worker; /* by life */
	size_t worker_count;
	uint64_t wall_ns; /* the workers' together */
};

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static uint64_t running_ns(const struct thread_time *time)
{
	uint64_t elapsed = thread_time_elapsed_ns(time),
		 away = time->blocked_ns + time->runnable_ns;

	return time->running_ns != HPROF_UNKNOWN ? time->running_ns : elapsed - MIN(elapsed, away);
}

static struct error *find_workers(struct waits *waits)
{
	const struct profile *profile = waits->analysis->profile;
	SCOPED(wall_times_free) struct wall_times times = { 0 };
	uint64_t most_ns = 0;

	TRY(wall_times_measure(profile, &waits->selection, &times));
	vector_for_each(time, &times.threads)
		most_ns = MAX(most_ns, running_ns(time));
	vector_for_each(time, &times.threads) {
		if (running_ns(time) < most_ns / 2)
			continue;
		waits->is_worker[profile->threads.items[time->thread].life] = true;
		waits->worker_count++;
		waits->wall_ns = figure_add(waits->wall_ns, running_ns(time) + time->blocked_ns +
								    time->runnable_ns);
	}
	return NULL;
}

static void describe_blocking(struct draft *draft, struct ranking *doers, bool mostly_locks)
{
	ranking_sort(doers);
	buffer_printf(&draft->title, mostly_locks ? "Waiting for other threads" : BLOCKED_TITLE);
	if (doers->rows.count)
		buffer_printf(&draft->evidence, ", most of all in %s",
			      (const char *)(uintptr_t)doers->rows.items[1].key);
	draft->finding.look = (struct finding_look){ .what = "Every wait",
						     .command = "hprof report",
						     .of_all_events = true };
	buffer_printf(&draft->advice, "%s",
		      mostly_locks ? "Hold locks more briefly, or give each thread its own data."
				   : BLOCKED_ADVICE);
}

static struct error *report(struct waits *waits, bool for_cpu)
{
	struct analysis *analysis = waits->analysis;
	SCOPED(ranking_free) struct ranking places = { 0 }, doers = { 0 };
	struct amount sum = { 0 };
	uint64_t lock_ns = 0;

	analysis_for_each_cost(cost, analysis, &waits->selection) {
		const struct node_traits *node = &analysis->attribution.nodes[cost->node];
		struct profile_cost part = *cost;

		part.amount.weight =
			for_cpu ? cost->amount.runnable_ns : amount_blocked_ns(&cost->amount);
		if (!waits->is_worker[analysis->profile->threads.items[cost->thread].life] ||
		    !part.amount.weight || (!for_cpu && node->activity == ACTIVITY_JOINING))
			continue;
		amount_add(&sum, &part.amount);
		if (node->activity == ACTIVITY_LOCKS || node->activity == ACTIVITY_OPENMP)
			lock_ns += part.amount.weight;
		TRY(places_add(&places, analysis, &part));
		if (node->doer && profile_has_stacks(analysis->profile))
			TRY(ranking_add(&doers, (uintptr_t)node->doer, 0, cost->node,
					&part.amount));
	}

	double percent = percent_of(sum.weight, waits->wall_ns);
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = for_cpu ? "no_cpu" : "blocked",
					    .kind = FINDING_WASTE,
					    .event = waits->selection.event,
					    .samples = sum.samples,
					    .measure = "percent",
					    .value = percent,
					    .threshold = WAITING_PERCENT,
					    .rank = percent } };

	if (percent < WAITING_PERCENT || sum.weight < LEAST_WAIT_NS)
		return NULL;
	if (waits->worker_count == 1)
		buffer_printf(&draft.evidence, "The busiest thread was");
	else
		buffer_printf(&draft.evidence, "The %zu busiest threads were", waits->worker_count);
	buffer_printf(&draft.evidence, " %s for %.0f%% of the elapsed time (%.2f s of %.2f s)",
		      for_cpu ? "ready, but without a CPU," : "blocked", percent,
		      seconds(sum.weight), seconds(waits->wall_ns));
	if (for_cpu) {
		buffer_printf(&draft.title, "Waiting for a CPU");
		buffer_printf(&draft.advice,
			      "Run no more threads than there are cores, and look for "
			      "other jobs, a CPU quota, or threads bound to one core.");
	} else {
		describe_blocking(&draft, &doers, lock_ns > sum.weight / 2);
		draft_places(&draft, analysis, &places, waits->wall_ns);
	}
	buffer_printf(&draft.evidence, ".");
	return analysis_add(analysis, &draft);
}

/* Without an off-CPU event, a clock that falls short of the run's length is the only sign. */
static struct error *find_unseen_time(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	const struct profile_event *event = analysis->event;
	struct hprof_ledger ledger = profile_ledger(profile, analysis->selection.event);
	uint64_t elapsed_ns = 0;

	if (!event->is_time || event->summed || analysis->selection.threads ||
	    !ledger_lost_only_a_trace(&ledger))
		return NULL;
	vector_for_each(run, &profile->runs) {
		if (*run->about.cpus || !run_is_whole(run))
			return NULL;
		elapsed_ns = figure_add(elapsed_ns,
					run->duration_ns - MIN(run->paused_ns, run->duration_ns));
	}

	uint64_t period_ns = event->frequency_hz ? NS_PER_S / event->frequency_hz : event->period;
	double percent = 100 - percent_of(analysis->total.weight, elapsed_ns);
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = "not_running",
					    .kind = FINDING_WASTE,
					    .samples = analysis->total.samples,
					    .measure = "percent",
					    .value = percent,
					    .threshold = NOT_RUNNING_PERCENT,
					    .rank = percent } };

	if (elapsed_ns < LEAST_RUN_NS || elapsed_ns == HPROF_UNKNOWN ||
	    elapsed_ns / LEAST_EXPECTED_SAMPLES < period_ns || percent < NOT_RUNNING_PERCENT)
		return NULL;
	buffer_printf(&draft.title, "Most of the elapsed time is not in this profile");
	buffer_printf(&draft.evidence,
		      "%s took %.2f s, but only %.2f s was sampled. For the rest the program was "
		      "waiting%s.",
		      profile->runs.count > 1 ? "Added up, the ranks or runs" : "The run",
		      seconds(elapsed_ns), seconds(analysis->total.weight),
		      strstr(event->name, ":u") ? ", or in the kernel" : ", or had no CPU");
	buffer_printf(
		&draft.advice,
		"Record with -g -e wall to see where it waits, or as root with -g --off-cpu.");
	return analysis_add(analysis, &draft);
}

struct error *find_waiting(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	SCOPED(drop_memory) bool *is_worker = calloc(profile->lives.count + 1, sizeof(*is_worker));
	struct waits waits = { analysis, analysis->selection, .is_worker = is_worker };

	TRY_ALLOC(is_worker);
	if (selection_splits_threads(&analysis->selection, profile))
		return NULL;
	/* On a whole machine, daemons sleep. */
	vector_for_each(run, &profile->runs)
		if (run->about.system_wide && !analysis->selection.threads)
			return NULL;
	waits.selection.event = 0;
	interned_for_each(event, &profile->events)
		if (event->off_cpu)
			waits.selection.event = event - profile->events.items;
	if (!waits.selection.event)
		return find_unseen_time(analysis);
	TRY(find_workers(&waits));
	TRY(report(&waits, false));
	return report(&waits, true);
}
