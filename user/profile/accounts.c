// SPDX-License-Identifier: GPL-2.0-only
/* Holds the threads' tallies against their runs' ledgers. */
#include "profile/accounts.h"

#include "profile/ledger.h"
#include "profile/scaling.h"

struct run_account {
	struct tally owned; /* by any thread */
	struct tally blank; /* what a thread starts from: 0 or HPROF_UNKNOWN */
	bool counts_hold;   /* those that threads have */
	bool counts_add_up; /* so a thread without one has counted nothing */
};

uint64_t account_overflows(const struct account *account)
{
	return figure_add(figure_add(account->amount.samples, account->tally.coalesced),
			  tally_lost(&account->tally));
}

/* A running source's figures are not read at one moment, so the threads may be a little ahead. */
static uint64_t rest_of(uint64_t total, uint64_t owned)
{
	return total == HPROF_UNKNOWN || owned == HPROF_UNKNOWN ? HPROF_UNKNOWN
								: total - MIN(owned, total);
}

static bool threads_know_losses(const struct profile_run_event *run, int cause, uint64_t owned,
				uint64_t rest)
{
	if (rest == HPROF_UNKNOWN)
		return false;
	return !rest || cause == HPROF_LOSS_THROTTLED || (owned && !run->incomplete);
}

/* Returns what no thread owns. */
static struct tally settle_run(const struct profile *profile, const struct profile_run_event *run,
			       struct run_account *account)
{
	const struct hprof_ledger *totals = &run->totals;
	const struct tally *owned = &account->owned;
	struct tally *blank = &account->blank;
	struct tally rest = { .lost_weight = rest_of(totals->lost_weight, owned->lost_weight),
			      .count = rest_of(totals->count, owned->count) };

	if (totals->coalesced == HPROF_UNKNOWN)
		blank->coalesced = HPROF_UNKNOWN;
	for (int cause = 0; cause < LOSS_KINDS; cause++) {
		rest.lost[cause] = rest_of(totals->lost[cause], owned->lost[cause]);
		if (!threads_know_losses(run, cause, owned->lost[cause], rest.lost[cause]))
			blank->lost[cause] = blank->lost_weight = HPROF_UNKNOWN;
	}
	if (scale_weight(0, totals) == HPROF_UNKNOWN)
		blank->scaled_count = HPROF_UNKNOWN;
	account->counts_add_up = !run->incomplete && !rest.count;

	/* A thread's count of a sum may lack one of the parts. */
	account->counts_hold = profile->events.items[run->event].is_sum ? account->counts_add_up
									: !run->incomplete;
	return rest;
}

static void settle_runs(const struct profile *profile, uint32_t event, struct run_account *runs,
			struct tally *unowned)
{
	interned_for_each(own, &profile->tallies) {
		struct tally tally = own->tally;

		if (own->event != event)
			continue;
		if (tally.count == HPROF_UNKNOWN)
			tally.count = 0;
		tally_add(&runs[profile_process_of(profile, own->thread)->run].owned, &tally);
	}
	interned_for_each(run, &profile->run_events) {
		if (run->event != event)
			continue;

		struct tally rest = settle_run(profile, run, &runs[run->run]);

		tally_add(unowned, &rest);
	}
}

static void account_add(struct account *to, const struct account *account)
{
	to->in_use = true;
	to->has_count |= account->has_count;
	amount_add(&to->amount, &account->amount);
	tally_add(&to->tally, &account->tally);
}

static void fill_by_name(const struct profile *profile, const struct selection *selection,
			 const struct run_account *runs, struct account *by_name)
{
	interned_for_each(cost, &profile->costs) {
		if (!selection_includes(selection, profile, cost))
			continue;
		by_name[cost->thread].in_use = true;
		amount_add(&by_name[cost->thread].amount, &cost->amount);
	}
	interned_for_each(own, &profile->tallies)
		if (own->event == selection->event &&
		    selection_includes_thread(selection, profile, own->thread))
			account_add(&by_name[own->thread],
				    &(struct account){ .has_count = own->has_count,
						       .tally = own->tally });
	for (uint32_t thread = 1; thread < profile->threads.count; thread++)
		if (by_name[thread].in_use)
			tally_add(&by_name[thread].tally,
				  &runs[profile_process_of(profile, thread)->run].blank);
}

static uint64_t known(uint64_t figure)
{
	return figure == HPROF_UNKNOWN ? 0 : figure;
}

static int heaviest_first(const struct account *a, const struct account *b)
{
	if (a->amount.weight != b->amount.weight)
		return COMPARE(b->amount.weight, a->amount.weight);
	return COMPARE(known(b->tally.count), known(a->tally.count)) ?: COMPARE(a->life, b->life);
}

static int compare_processes(const void *a, const void *b)
{
	return heaviest_first(&((const struct process_account *)a)->all,
			      &((const struct process_account *)b)->all);
}

static int compare_threads(const void *left, const void *right, void *context)
{
	const struct profile_life *lives = context;
	const struct account *a = left, *b = right;

	return COMPARE(lives[a->life].process, lives[b->life].process) ?: heaviest_first(a, b);
}

static struct error *join_names(const struct profile *profile, const struct run_account *runs,
				struct accounts *accounts)
{
	SCOPED(drop_memory) uint32_t *places = calloc(profile->lives.count + 1, sizeof(*places));

	TRY_ALLOC(places);
	for (uint32_t thread = 1; thread < profile->threads.count; thread++) {
		uint32_t life = profile->threads.items[thread].life;

		if (!accounts->by_name[thread].in_use)
			continue;
		if (!places[life]) {
			TRY_ALLOC(
				vector_push(&accounts->threads, (struct account){ .life = life }));
			places[life] = accounts->threads.count;
		}
		account_add(&accounts->threads.items[places[life] - 1], &accounts->by_name[thread]);
	}
	vector_for_each(thread, &accounts->threads) {
		const struct run_account *run = &runs[profile->lives.items[thread->life].run];

		if (!(thread->has_count ? run->counts_hold : run->counts_add_up))
			thread->tally.count = thread->tally.scaled_count = HPROF_UNKNOWN;
	}
	if (accounts->threads.count)
		qsort_r(accounts->threads.items, accounts->threads.count, sizeof(struct account),
			compare_threads, profile->lives.items);
	return NULL;
}

static struct error *join_threads(const struct profile *profile, struct accounts *accounts)
{
	struct process_account *process = NULL;

	for (size_t i = 0; i < accounts->threads.count; i++) {
		const struct account *thread = &accounts->threads.items[i];
		uint32_t life = profile->lives.items[thread->life].process;

		if (!process || process->all.life != life) {
			TRY_ALLOC(vector_push(
				&accounts->processes,
				(struct process_account){ .all.life = life, .first_thread = i }));
			process = &accounts->processes.items[accounts->processes.count - 1];
		}
		account_add(&process->all, thread);
		process->thread_count++;
	}
	vector_sort(&accounts->processes, compare_processes);
	return NULL;
}

struct error *accounts_build(const struct profile *profile, const struct selection *selection,
			     struct accounts *accounts)
{
	SCOPED(drop_memory) struct run_account *runs = calloc(profile->runs.count, sizeof(*runs));

	accounts->by_name = calloc(profile->threads.count + 1, sizeof(*accounts->by_name));
	TRY_ALLOC(runs && accounts->by_name);
	settle_runs(profile, selection->event, runs, &accounts->unowned);
	fill_by_name(profile, selection, runs, accounts->by_name);
	TRY(join_names(profile, runs, accounts));
	return join_threads(profile, accounts);
}

void accounts_free(struct accounts *accounts)
{
	free(accounts->by_name);
	vector_free(&accounts->processes);
	vector_free(&accounts->threads);
}
