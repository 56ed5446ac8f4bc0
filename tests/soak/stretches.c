// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: stretches RECORDING < TIMES
 *
 * Adds up a recording's samples between the ascending TIMES. Stretch 0 ends at the first. Each line
 * of the output is STRETCH EVENT CPU TID SAMPLES COALESCED WEIGHT. Python would take minutes.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recording/reader.h"

#define MAX_TIMES 100000
#define MAX_THREADS (1 << 20)

struct key {
	uint32_t stretch, event, cpu, tid;
};

struct cell {
	struct key key;
	uint64_t samples, coalesced, weight;
};

struct tally {
	uint64_t times[MAX_TIMES];
	uint32_t time_count, stretch;
	uint32_t tids[MAX_THREADS + 1], thread_count; /* of this segment */
	void *cells;
	struct cell *last;
};

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct key));
}

static struct cell *cell_of(struct tally *tally, struct key key)
{
	struct cell **found = tfind(&key, &tally->cells, compare_keys), *cell;

	if (found)
		return *found;
	cell = calloc(1, sizeof(*cell));
	if (cell)
		cell->key = key;
	if (!cell || !tsearch(cell, &tally->cells, compare_keys))
		err(1, "tsearch");
	return cell;
}

static uint32_t stretch_of(struct tally *tally, uint64_t time_ns)
{
	while (tally->stretch < tally->time_count && time_ns >= tally->times[tally->stretch])
		tally->stretch++;
	while (tally->stretch && time_ns < tally->times[tally->stretch - 1])
		tally->stretch--;
	return tally->stretch;
}

static struct error *begin_segment(void *context)
{
	((struct tally *)context)->thread_count = 0;
	return NULL;
}

static struct error *add_thread(void *context, const struct recording_thread *thread)
{
	struct tally *tally = context;

	tally->tids[++tally->thread_count] = thread->tid;
	return NULL;
}

static struct error *add_samples(void *context, const struct recording_sample *sample, size_t count)
{
	struct tally *tally = context;

	for (; count--; sample++) {
		struct key key = { stretch_of(tally, sample->time_ns), sample->event, sample->cpu,
				   tally->tids[sample->thread] };

		if (!tally->last || compare_keys(&key, tally->last) != 0)
			tally->last = cell_of(tally, key);
		tally->last->samples++;
		tally->last->coalesced += sample->coalesced;
		tally->last->weight += sample->weight;
	}
	return NULL;
}

static void print_cell(const void *node, VISIT visit, int depth)
{
	const struct cell *cell = *(const struct cell *const *)node;

	(void)depth;
	if (visit == postorder || visit == leaf)
		printf("%u %u %u %u %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", cell->key.stretch,
		       cell->key.event, cell->key.cpu, cell->key.tid, cell->samples,
		       cell->coalesced, cell->weight);
}

int main(int argc, char **argv)
{
	static const struct recording_visitor visitor = { .segment = begin_segment,
							  .thread = add_thread,
							  .samples = add_samples };
	static struct tally tally;
	struct recording_summary summary;
	struct error *error;
	char line[32];
	int fd;

	if (argc != 2)
		errx(2, "usage: stretches RECORDING < TIMES");
	while (fgets(line, sizeof(line), stdin)) {
		if (tally.time_count == MAX_TIMES)
			errx(1, "more than %d times", MAX_TIMES);
		tally.times[tally.time_count++] = strtoull(line, NULL, 10);
	}
	fd = open(argv[1], O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(1, "%s", argv[1]);
	error = recording_read(fd, argv[1], &visitor, &tally, &summary);
	if (error)
		errx(1, "%s", error->message);
	if (*summary.warning)
		errx(1, "%s", summary.warning);
	twalk(tally.cells, print_cell);
	return 0;
}
