// SPDX-License-Identifier: GPL-2.0-only
/* Scores the exact sums of an instrumented run. */
#include <math.h>

#include "analysis/score.h"

/*
 * What an event takes in the file once it is compressed. Its time is the gap since the last, of
 * which all but the first few bits are noise.
 */
#define CODE_BYTES 0.25
#define STEADY_BITS 3
#define LEAST_TIME_BITS 3
#define MESSAGE_BYTES 4

struct path {
	uint32_t parent, region;
	uint64_t visits, time_ns, inner_visits, inner_ns;
	uint64_t messages;
};

/* All but the first three are of the run that is being read. */
struct sum_reader {
	struct score *score;
	struct profile *profile;
	size_t runs;
	VECTOR(uint32_t) regions; /* the score's numbers */
	VECTOR(struct path) paths;
	VECTOR(struct recording_thread) threads; /* of the segment */
	struct map seen_threads, threads_by_pid;
};

static void sum_reader_free(struct sum_reader *reader)
{
	vector_free(&reader->regions);
	vector_free(&reader->paths);
	vector_free(&reader->threads);
	map_free(&reader->seen_threads);
	map_free(&reader->threads_by_pid);
}

static struct error *take_run(void *context, UNUSED const struct recording_run *run)
{
	struct sum_reader *reader = context;

	reader->runs++;
	reader->threads.count = 0;
	return NULL;
}

static struct error *take_segment(void *context)
{
	((struct sum_reader *)context)->threads.count = 0;
	return NULL;
}

static struct error *take_thread(void *context, const struct recording_thread *thread)
{
	TRY_ALLOC(vector_push(&((struct sum_reader *)context)->threads, *thread));
	return NULL;
}

static struct error *take_region(void *context, const struct recording_region *region)
{
	struct sum_reader *reader = context;
	const uint32_t number =
		score_add_region(reader->score, region->kind, region->name, region->file);

	TRY_ALLOC(number && vector_push(&reader->regions, number));
	return NULL;
}

static struct error *take_path(void *context, const struct recording_region_path *path)
{
	struct sum_reader *reader = context;

	TRY_ALLOC(vector_push(&reader->paths,
			      (struct path){ .parent = path->parent,
					     .region = reader->regions.items[path->region - 1] }));
	return NULL;
}

static struct error *count_thread(struct sum_reader *reader, const struct recording_thread *thread)
{
	struct score *score = reader->score;

	if (map_get(&reader->seen_threads, thread->pid, thread->tid))
		return NULL;

	const size_t threads = map_get(&reader->threads_by_pid, thread->pid, 0) + 1;

	TRY_ALLOC(map_put(&reader->seen_threads, thread->pid, thread->tid, 1) &&
		  map_put(&reader->threads_by_pid, thread->pid, 0, threads));
	score->threads++;
	score->processes += threads == 1;
	score->most_threads = MAX(score->most_threads, threads);
	return NULL;
}

static struct error *take_sum(void *context, const struct recording_region_sum *sum)
{
	struct sum_reader *reader = context;
	struct path *path = &reader->paths.items[sum->path - 1];

	path->visits += sum->visits;
	path->time_ns += sum->time_ns;
	path->messages += sum->sent || sum->received ? sum->visits : 0;
	return count_thread(reader, &reader->threads.items[sum->thread - 1]);
}

static double event_bytes(const struct path *path, uint64_t self_ns)
{
	const double gap_ns = (double)self_ns / (double)MAX(path->visits + path->inner_visits, 1);

	return CODE_BYTES + fmax(log2(gap_ns + 1) - STEADY_BITS, LEAST_TIME_BITS) / 8;
}

/* A path comes after its parent, so going backwards finds each complete. */
static struct error *end_run(void *context, const struct recording_summary *summary)
{
	struct sum_reader *reader = context;
	struct score_region *regions = reader->score->regions.items;
	SCOPED(drop_memory) bool *leads_to_mpi = calloc(reader->paths.count + 1, sizeof(bool));

	TRY_ALLOC(leads_to_mpi);
	for (size_t number = reader->paths.count; number; number--) {
		const struct path *path = &reader->paths.items[number - 1];
		struct score_region *region = &regions[path->region];
		const uint64_t self_ns = path->time_ns - MIN(path->inner_ns, path->time_ns);

		region->figures.visits += path->visits;
		region->figures.self_ns += self_ns;
		region->figures.trace_bytes +=
			MESSAGE_BYTES * path->messages +
			(uint64_t)fmin(ceil(2 * event_bytes(path, self_ns) * (double)path->visits),
				       (double)INT64_MAX);
		if (leads_to_mpi[number] && region->group == SCORE_USR)
			region->group = SCORE_COM;
		leads_to_mpi[path->parent] |= leads_to_mpi[number] || region->group == SCORE_MPI;
		if (path->parent) {
			reader->paths.items[path->parent - 1].inner_ns += path->time_ns;
			reader->paths.items[path->parent - 1].inner_visits += path->visits;
		}
	}
	sum_reader_free(reader);
	return *summary->warning ? profile_warn(reader->profile, "%s", summary->warning) : NULL;
}

static struct error *warn(void *context, const char *text)
{
	return profile_warn(((struct sum_reader *)context)->profile, "%s", text);
}

static struct error *read_file(void *context, const struct input_formats *formats, int fd,
			       const char *name)
{
	static const struct recording_visitor visitor = {
		.run = take_run,
		.segment = take_segment,
		.thread = take_thread,
		.note = warn,
		.region = take_region,
		.region_path = take_path,
		.region_sum = take_sum,
		.next_run = end_run,
	};
	struct recording_summary summary = { 0 };

	sum_reader_free(context);
	TRY(inputs_read(formats, fd, name, &visitor, context, &summary));
	return end_run(context, &summary);
}

static size_t count_runs(void *context)
{
	return ((struct sum_reader *)context)->runs;
}

struct error *score_read_sums(struct score *score, const char *const *paths, size_t count,
			      const struct input_formats *formats, struct profile *profile)
{
	static const struct input_taker taker = { read_file, count_runs, warn };
	SCOPED(sum_reader_free) struct sum_reader reader = { .score = score, .profile = profile };

	return inputs_for_each(paths, count, formats, &taker, &reader);
}
