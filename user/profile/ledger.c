// SPDX-License-Identifier: GPL-2.0-only
/* Arithmetic on ledgers. */
#include "profile/ledger.h"

#define FIGURES (sizeof(struct hprof_ledger) / sizeof(uint64_t))

_Static_assert(LOSS_KINDS <= HPROF_LOSS_SLOTS, "a profile's causes need slots of their own");

const struct loss_name loss_names[LOSS_KINDS] = {
	[HPROF_LOSS_RING_FULL] = { "ring_full", "the recorder fell behind",
				   "lower the rate with -F, or write to a faster disk" },
	[HPROF_LOSS_THROTTLED] = { "throttled", "sampling was throttled",
				   "lower the rate with -F" },
	[HPROF_LOSS_TABLE_FULL] = { "table_full", "there was no room for a thread's state",
				    "profile fewer threads at once" },
	[HPROF_LOSS_NESTED] = { "nested", "another sample was being taken",
				"lower the rate with -F, or sample fewer events" },
	[HPROF_LOSS_STOPPED] = { "stopped", "pending when the counter stopped", NULL },
	[HPROF_LOSS_DISK_FULL] = { "disk_full", "the disk was full",
				   "make room, or record with --disk-budget" },
	[HPROF_LOSS_OTHER_CPU] = { "other_cpu", "a rank ran outside the CPUs that it began on",
				   "bind it in the launcher" },
	[LOSS_OTHER] = { "other", "the kernel gave no cause, or a later hprof named one", NULL },
	[LOSS_NOT_IN_FILE] = { "not_in_file", "taken, but missing from the file",
			       "the file is damaged, or its recorder was killed" },
};

void ledger_add(struct hprof_ledger *to, const struct hprof_ledger *ledger)
{
	uint64_t totals[FIGURES], more[FIGURES];

	memcpy(totals, to, sizeof(totals));
	memcpy(more, ledger, sizeof(more));
	for (size_t i = 0; i < FIGURES; i++)
		totals[i] = figure_add(totals[i], more[i]);
	memcpy(to, totals, sizeof(totals));
}

void tally_add(struct tally *to, const struct tally *tally)
{
	to->coalesced = figure_add(to->coalesced, tally->coalesced);
	for (int cause = 0; cause < LOSS_KINDS; cause++)
		to->lost[cause] = figure_add(to->lost[cause], tally->lost[cause]);
	to->lost_weight = figure_add(to->lost_weight, tally->lost_weight);
	to->count = figure_add(to->count, tally->count);
	to->scaled_count = figure_add(to->scaled_count, tally->scaled_count);
}

struct tally tally_of(const struct recording_thread_ledger *ledger)
{
	struct tally tally = { .lost_weight = ledger->lost_weight,
			       .count = ledger->count,
			       .scaled_count = ledger->count };

	for (int cause = 0; cause < HPROF_LOSS_SLOTS; cause++) {
		uint64_t *lost = &tally.lost[cause < HPROF_LOSS_CAUSES ? cause : LOSS_OTHER];

		*lost = figure_add(*lost, ledger->lost[cause]);
	}
	return tally;
}

uint64_t tally_lost(const struct tally *tally)
{
	uint64_t lost = 0;

	for (int cause = 0; cause < LOSS_KINDS; cause++)
		lost = figure_add(lost, tally->lost[cause]);
	return lost;
}

uint64_t ledger_known_losses(const struct hprof_ledger *ledger)
{
	uint64_t lost = 0;

	for (int cause = 0; cause < LOSS_KINDS; cause++)
		if (ledger->lost[cause] != HPROF_UNKNOWN)
			lost = figure_add(lost, ledger->lost[cause]);
	return lost;
}

bool ledger_has_unknown_losses(const struct hprof_ledger *ledger)
{
	for (int cause = 0; cause < LOSS_KINDS; cause++)
		if (ledger->lost[cause] == HPROF_UNKNOWN)
			return true;
	return false;
}

static uint64_t accounted_for(const struct hprof_ledger *ledger)
{
	if (ledger_has_unknown_losses(ledger))
		return HPROF_UNKNOWN;
	return figure_add(figure_add(ledger->stored, ledger->coalesced),
			  ledger_known_losses(ledger));
}

bool ledger_balances(const struct hprof_ledger *ledger)
{
	return ledger->overflows == HPROF_UNKNOWN || accounted_for(ledger) == HPROF_UNKNOWN ||
	       ledger->overflows == accounted_for(ledger);
}

static void catch_up(struct hprof_ledger *ledger, const struct ledger_witness *held)
{
	if (held->samples > ledger->stored) {
		ledger->overflows = figure_add(ledger->overflows, held->samples - ledger->stored);
		ledger->stored = held->samples;
	}
	if (held->coalesced > ledger->coalesced) {
		ledger->overflows =
			figure_add(ledger->overflows, held->coalesced - ledger->coalesced);
		ledger->coalesced = held->coalesced;
	}
	/* The figures of a running source are not read at one moment. */
	if (!ledger_balances(ledger))
		ledger->overflows = accounted_for(ledger);
}

void ledger_gather_other_losses(struct hprof_ledger *ledger)
{
	for (int cause = LOSS_OTHER + 1; cause < HPROF_LOSS_SLOTS; cause++) {
		ledger->lost[LOSS_OTHER] =
			figure_add(ledger->lost[LOSS_OTHER], ledger->lost[cause]);
		ledger->lost[cause] = 0;
	}
}

bool ledger_lost_only_a_trace(const struct hprof_ledger *ledger)
{
	return ledger_known_losses(ledger) == ledger->lost[LOSS_OTHER] &&
	       ledger->lost[LOSS_OTHER] <= ledger->stored / 100;
}

struct hprof_ledger ledger_settle(const struct hprof_ledger *recorded,
				  const struct ledger_witness *held, bool whole)
{
	struct hprof_ledger ledger = { 0 };

	if (recorded) {
		ledger_add(&ledger, recorded);
		ledger_gather_other_losses(&ledger);
	} else {
		memset(&ledger, 0xff, sizeof(ledger));
		ledger.coalesced = held->coalesced;
		for (int cause = HPROF_LOSS_CAUSES; cause < HPROF_LOSS_SLOTS; cause++)
			ledger.lost[cause] = 0;
	}

	if (ledger.stored == HPROF_UNKNOWN) {
		ledger.stored = held->samples;
		ledger.lost[LOSS_NOT_IN_FILE] = whole ? 0 : HPROF_UNKNOWN;
	} else if (ledger.stored > held->samples) {
		ledger.lost[LOSS_NOT_IN_FILE] = ledger.stored - held->samples;
		ledger.stored = held->samples;
		ledger.lost_weight = HPROF_UNKNOWN;
	}
	if (!whole)
		catch_up(&ledger, held);
	return ledger;
}

struct hprof_ledger profile_ledger(const struct profile *profile, uint32_t event)
{
	struct hprof_ledger total = { 0 };

	interned_for_each(ledger, &profile->ledgers)
		if (event ? ledger->event == event : !ledger->is_copy)
			ledger_add(&total, &ledger->totals);
	return total;
}
