/* SPDX-License-Identifier: GPL-2.0-only */
/* Sums of ledgers, in which a figure that one source cannot know stays unknown. */
#pragma once

#include "profile/profile.h"

struct loss_name {
	const char *key; /* in JSON */
	const char *cause, *remedy;
};

extern const struct loss_name loss_names[LOSS_KINDS];

/* For a recorder's ledger: sums the causes that have no name here as LOSS_OTHER. */
void ledger_gather_other_losses(struct hprof_ledger *ledger);

/* Nothing, or no more than the 1% that a healthy kernel may drop without giving a cause. */
bool ledger_lost_only_a_trace(const struct hprof_ledger *ledger);

/* What a file really holds, to set against its ledger. */
struct ledger_witness {
	uint64_t samples, coalesced;
};

/*
 * Turns a recorder's ledger, or NULL if there was none, into an account of what can be read. In a
 * file that is not `whole` the last ledger may be older than the last samples, and is brought up to
 * them. In a whole one such a difference is the recorder's fault, and is left to be seen.
 */
struct hprof_ledger ledger_settle(const struct hprof_ledger *recorded,
				  const struct ledger_witness *held, bool whole);

/* What is too large to print as a JSON integer can only be damage, and is unknown too. */
static inline uint64_t figure_add(uint64_t a, uint64_t b)
{
	return a > INT64_MAX || b > INT64_MAX - a ? HPROF_UNKNOWN : a + b;
}

static inline uint64_t figure_times(uint64_t figure, uint32_t factor)
{
	return figure > INT64_MAX / MAX(factor, 1U) ? HPROF_UNKNOWN : figure * factor;
}

void ledger_add(struct hprof_ledger *to, const struct hprof_ledger *ledger);
void tally_add(struct tally *to, const struct tally *tally);

/* In a profile's terms. */
struct tally tally_of(const struct recording_thread_ledger *ledger);

/* Over all causes. */
uint64_t tally_lost(const struct tally *tally);

/* The sum of the losses that are known. */
uint64_t ledger_known_losses(const struct hprof_ledger *ledger);
bool ledger_has_unknown_losses(const struct hprof_ledger *ledger);

/* False only if every figure is known and they do not add up. */
bool ledger_balances(const struct hprof_ledger *ledger);

/* Over all CPUs, for one event or with 0 for all. */
struct hprof_ledger profile_ledger(const struct profile *profile, uint32_t event);
