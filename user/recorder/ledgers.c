// SPDX-License-Identifier: GPL-2.0-only
/* The ledger in the recording. */
#include "recorder/ledgers.h"

#include <string.h>

static size_t entry_count(const struct ledgers *ledgers)
{
	return (size_t)ledgers->source->ledger_parts * ledgers->event_count;
}

struct error *ledgers_init(struct ledgers *ledgers, struct source *source, unsigned int event_count)
{
	*ledgers = (struct ledgers){ .source = source, .event_count = event_count };
	TRY_ALLOC(ledgers->written = calloc(entry_count(ledgers), sizeof(*ledgers->written)));
	return NULL;
}

void ledgers_free(struct ledgers *ledgers)
{
	free(ledgers->written);
}

struct error *ledgers_write(struct ledgers *ledgers, struct writer *writer, bool all)
{
	struct source *source = ledgers->source;

	for (size_t i = 0; i < entry_count(ledgers); i++) {
		unsigned int part = i / ledgers->event_count;
		struct recording_ledger ledger = {
			.cpu = source->ledger_by_cpu ? part : RECORDING_ALL_CPUS,
			.event = i % ledgers->event_count,
		};

		TRY(source->ops->read_ledger(source, part, ledger.event, &ledger.totals));
		if (all || memcmp(&ledger.totals, &ledgers->written[i], sizeof(ledger.totals)) != 0)
			writer_put_ledger(writer, &ledger);
		ledgers->written[i] = ledger.totals;
	}
	return NULL;
}

static uint64_t known(uint64_t figure)
{
	return figure == HPROF_UNKNOWN ? 0 : figure;
}

struct ledger_sum ledgers_sum(const struct ledgers *ledgers)
{
	struct ledger_sum sum = { 0 };

	for (size_t i = 0; i < entry_count(ledgers); i++) {
		const struct hprof_ledger *ledger = &ledgers->written[i];

		sum.coalesced += known(ledger->coalesced);
		sum.backoffs += known(ledger->backoffs);
		sum.lost_to_full_rings += known(ledger->lost[HPROF_LOSS_RING_FULL]);
		for (size_t cause = 0; cause < HPROF_LOSS_SLOTS; cause++) {
			sum.lost += known(ledger->lost[cause]);
			sum.more_may_be_lost |= ledger->lost[cause] == HPROF_UNKNOWN;
		}
	}
	return sum;
}
