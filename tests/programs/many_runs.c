// SPDX-License-Identifier: GPL-2.0-only
/* many_runs DB FIRST COUNT FUNCTIONS: stores hourly runs, one transaction each, as an add does. */
#include "base/message.h"
#include "warehouse/store.h"

#define START_TIME 1700000000
#define PERIOD_NS 250000

static struct error *make_summary(struct run_summary *summary, size_t functions)
{
	TRY_ALLOC(vector_push(&summary->totals,
			      (struct run_total){ .event = "cpu-clock", .unit = "ns" }));
	for (size_t i = 0; i < functions; i++) {
		char name[80];

		snprintf(name, sizeof(name), "reco::Module%zu::process_%zu", i / 10, i);

		struct summary_row row = { .name = strings_intern(&summary->strings, name) };

		TRY_ALLOC(row.name && vector_push(&summary->rows, row));
	}
	return NULL;
}

static void draw_costs(struct run_summary *summary, unsigned int seed)
{
	struct run_total *total = summary->totals.items;

	total->samples = 0;
	for (size_t i = 0; i < summary->rows.count; i++) {
		uint64_t samples = 100000 / (i + 1) + rand_r(&seed) % 32;

		summary->rows.items[i].cost =
			(struct symbol_cost){ samples, samples * PERIOD_NS, 2 * samples,
					      2 * samples * PERIOD_NS };
		total->samples += samples;
	}
	total->weight = total->samples * PERIOD_NS;
}

static struct error *fill(const char *location, long first, long count, size_t functions)
{
	SCOPED(warehouse_close) struct warehouse warehouse = { 0 };
	SCOPED(run_summary_free) struct run_summary summary = { 0 };
	char commit[DIGEST_LENGTH + 1];
	struct run_key key = { .project = "bench",
			       .workload = "reco",
			       .hardware = "any",
			       .branch = "main",
			       .commit = commit };

	TRY(warehouse_open(&warehouse,
			   &(struct warehouse_options){ .location = location, .creates = true }));
	TRY(make_summary(&summary, functions));
	for (long number = first; number < first + count; number++) {
		struct new_run run = { &key, &summary,
				       .content = digest_of(&number, sizeof(number)) };
		int64_t id;
		bool is_new;

		memcpy(commit, run.content.text, sizeof(commit));
		key.commit_time = START_TIME + 3600 * number;
		draw_costs(&summary, number);
		TRY(warehouse_store(&warehouse, &run, &id, &is_new));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return message_usage("usage: many_runs DB FIRST COUNT FUNCTIONS");
	return message_outcome(fill(argv[1], strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10),
				    strtoul(argv[4], NULL, 10)));
}
