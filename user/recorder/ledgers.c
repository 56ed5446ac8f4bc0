// SPDX-License-Identifier: GPL-2.0-only
/* The ledger in the recording. */
#include "recorder/ledgers.h"

#include <string.h>

union figures {
	struct hprof_ledger ledger;
	uint64_t all[sizeof(struct hprof_ledger) / sizeof(uint64_t)];
};

static uint64_t known(uint64_t figure)
{
	return figure == HPROF_UNKNOWN ? 0 : figure;
}

static uint64_t plus(uint64_t a, uint64_t b)
{
	return a == HPROF_UNKNOWN || b == HPROF_UNKNOWN ? HPROF_UNKNOWN : a + b;
}

static uint64_t minus(uint64_t figure, uint64_t part)
{
	return figure == HPROF_UNKNOWN ? figure : figure - MIN(figure, part);
}

static uint64_t if_known(uint64_t figure, uint64_t replacement)
{
	return figure == HPROF_UNKNOWN ? figure : replacement;
}

struct error *ledgers_init(struct ledgers *ledgers, struct source *source, unsigned int event_count)
{
	*ledgers = (struct ledgers){ .source = source,
				     .event_count = event_count,
				     .count = (size_t)source->ledger_parts * event_count };
	TRY_ALLOC(ledgers->accounts = calloc(ledgers->count, sizeof(*ledgers->accounts)));
	TRY_ALLOC(ledgers->given = calloc(ledgers->count, sizeof(*ledgers->given)));
	return NULL;
}

void ledgers_free(struct ledgers *ledgers)
{
	free(ledgers->accounts);
	free(ledgers->given);
}

struct error *ledgers_read(struct ledgers *ledgers)
{
	struct source *source = ledgers->source;

	if (source->ops->collect_threads)
		TRY(source->ops->collect_threads(source));
	for (size_t i = 0; i < ledgers->count; i++)
		TRY(source->ops->read_ledger(source, i / ledgers->event_count,
					     i % ledgers->event_count,
					     &ledgers->accounts[i].source));
	return NULL;
}

/* The part of the source's totals that is this file's. */
static union figures share_of(const struct ledgers *ledgers, size_t entry)
{
	const struct ledger_account *account = &ledgers->accounts[entry];
	const struct sample_tally *given = &ledgers->given[entry];
	union figures share = { account->source }, booked = { account->booked };
	struct hprof_ledger *ledger = &share.ledger;

	for (size_t i = 0; i < ARRAY_SIZE(share.all); i++)
		share.all[i] = minus(share.all[i], booked.all[i]);
	if (!ledgers->settled)
		return share;

	uint64_t overflows = given->samples - account->pieces + given->coalesced;

	for (size_t cause = 0; cause < HPROF_LOSS_SLOTS; cause++)
		overflows = plus(overflows, ledger->lost[cause]);
	ledger->overflows = if_known(ledger->overflows, overflows);
	ledger->stored = if_known(ledger->stored, given->samples - account->pieces);
	ledger->coalesced = if_known(ledger->coalesced, given->coalesced);
	return share;
}

static struct hprof_ledger ledger_of_file(const struct ledgers *ledgers, size_t entry)
{
	const struct ledger_account *account = &ledgers->accounts[entry];
	const struct sample_tally *dropped = &account->dropped;
	struct hprof_ledger ledger = share_of(ledgers, entry).ledger;

	ledger.overflows = plus(ledger.overflows, account->pieces);
	ledger.stored = minus(plus(ledger.stored, account->pieces), dropped->samples);
	ledger.coalesced = minus(ledger.coalesced, dropped->coalesced);
	ledger.lost[HPROF_LOSS_DISK_FULL] = dropped->samples + dropped->coalesced;
	ledger.lost_weight = plus(ledger.lost_weight, dropped->weight);
	return ledger;
}

/* Each file is judged by its own time: beside a daemon's days, an hour of turns would not show. */
static void find_always_counted(const struct ledgers *ledgers, bool *always_counted)
{
	const double error = ledgers->source->turns_error;
	double surplus_ns[HPROF_MAX_EVENTS] = { 0 };

	for (size_t i = 0; error > 0 && i < ledgers->count; i++) {
		const struct hprof_ledger share = share_of(ledgers, i).ledger;
		const size_t event = i % ledgers->event_count;

		surplus_ns[event] +=
			(double)share.running_ns - (double)share.enabled_ns * (1 - error);
		always_counted[event] = surplus_ns[event] >= 0;
	}
}

void ledgers_write(struct ledgers *ledgers, struct writer *writer, bool all)
{
	bool always_counted[HPROF_MAX_EVENTS] = { 0 };

	find_always_counted(ledgers, always_counted);
	for (size_t i = 0; i < ledgers->count; i++) {
		struct hprof_ledger *written = &ledgers->accounts[i].written;
		struct recording_ledger ledger = {
			.cpu = ledgers->source->ledger_by_cpu ? i / ledgers->event_count
							      : RECORDING_ALL_CPUS,
			.event = i % ledgers->event_count,
			.totals = ledger_of_file(ledgers, i),
		};

		/* Its time stays, since a reader scales a whole rotation by one ratio. */
		if (always_counted[ledger.event])
			ledger.totals.running_ns = ledger.totals.enabled_ns;
		if (all || memcmp(&ledger.totals, written, sizeof(*written)) != 0)
			writer_put_ledger(writer, &ledger);
		*written = ledger.totals;
	}
}

void ledgers_count_piece(struct ledgers *ledgers, unsigned int cpu, unsigned int event)
{
	size_t part = MIN(cpu, ledgers->source->ledger_parts - 1);

	ledgers->accounts[part * ledgers->event_count + event].pieces++;
}

static struct sample_tally without(struct sample_tally all, struct sample_tally some)
{
	return (struct sample_tally){ all.samples - some.samples, all.coalesced - some.coalesced,
				      all.weight - some.weight };
}

void ledgers_tally_kept(const struct ledgers *ledgers, struct sample_tally *kept)
{
	for (size_t i = 0; i < ledgers->count; i++)
		kept[i] = without(ledgers->given[i], ledgers->accounts[i].dropped);
}

void ledgers_keep_only(struct ledgers *ledgers, const struct sample_tally *kept)
{
	for (size_t i = 0; i < ledgers->count; i++)
		ledgers->accounts[i].dropped = without(ledgers->given[i], kept[i]);
}

void ledgers_book(struct ledgers *ledgers)
{
	ledgers->earlier = ledgers_sum(ledgers);
	for (size_t entry = 0; entry < ledgers->count; entry++) {
		struct ledger_account *account = &ledgers->accounts[entry];
		union figures share = share_of(ledgers, entry), booked = { account->booked };

		for (size_t i = 0; i < ARRAY_SIZE(share.all); i++)
			booked.all[i] += known(share.all[i]);
		*account = (struct ledger_account){ .source = account->source,
						    .booked = booked.ledger };
		ledgers->given[entry] = (struct sample_tally){ 0 };
	}
}

struct ledger_sum ledgers_sum(const struct ledgers *ledgers)
{
	struct ledger_sum sum = ledgers->earlier;

	for (size_t i = 0; i < ledgers->count; i++) {
		const struct hprof_ledger *ledger = &ledgers->accounts[i].written;

		sum.coalesced += known(ledger->coalesced);
		sum.backoffs += known(ledger->backoffs);
		sum.lost_to_full_rings += known(ledger->lost[HPROF_LOSS_RING_FULL]);
		sum.lost_to_full_disk += ledger->lost[HPROF_LOSS_DISK_FULL];
		sum.samples_dropped += ledgers->accounts[i].dropped.samples;
		for (size_t cause = 0; cause < HPROF_LOSS_SLOTS; cause++) {
			sum.lost += known(ledger->lost[cause]);
			sum.more_may_be_lost |= ledger->lost[cause] == HPROF_UNKNOWN;
		}
	}
	return sum;
}
