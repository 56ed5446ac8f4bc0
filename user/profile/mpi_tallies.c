// SPDX-License-Identifier: GPL-2.0-only
/* A visitor that reads only sums, so that a trace costs no more memory than a summary. */
#include "profile/mpi_tallies.h"

#include "recording/job.h"

struct reader {
	struct mpi_tallies *tallies;
	struct mpi_summary *summary;
	struct map known_notes;

	/* Of the current run. A name is NULL if its region is no MPI call. */
	uint32_t run;
	size_t first_process;
	uint64_t start_ns;
	struct mpi_process common;
	VECTOR(const char *) region_names, path_names;
	VECTOR(uint32_t) pids, tids; /* of the segment's threads */
};

static void reader_free(struct reader *reader)
{
	map_free(&reader->known_notes);
	vector_free(&reader->region_names);
	vector_free(&reader->path_names);
	vector_free(&reader->pids);
	vector_free(&reader->tids);
}

static struct error *on_segment(void *context)
{
	struct reader *reader = context;

	reader->pids.count = reader->tids.count = 0;
	return NULL;
}

static struct error *on_run(void *context, const struct recording_run *run)
{
	struct reader *reader = context;

	reader->common = (struct mpi_process){ .run = ++reader->run };
	reader->common.has_rank = job_rank_of_run(run, &reader->common.rank);
	TRY_ALLOC(reader->common.host = strings_intern(&reader->summary->strings, run->host));
	reader->start_ns = run->start_ns;
	reader->first_process = interned_count(&reader->tallies->processes) + 1;
	reader->region_names.count = reader->path_names.count = 0;
	return on_segment(context);
}

static struct error *on_thread(void *context, const struct recording_thread *thread)
{
	struct reader *reader = context;

	TRY_ALLOC(vector_push(&reader->pids, thread->pid));
	TRY_ALLOC(vector_push(&reader->tids, thread->tid));
	return NULL;
}

static struct error *on_region(void *context, const struct recording_region *region)
{
	struct reader *reader = context;
	const char *name = NULL;

	if (region->kind == HPROF_REGION_MPI)
		TRY_ALLOC(name = strings_intern(&reader->summary->strings, region->name));
	TRY_ALLOC(vector_push(&reader->region_names, name));
	return NULL;
}

static struct error *on_path(void *context, const struct recording_region_path *path)
{
	struct reader *reader = context;

	TRY_ALLOC(vector_push(&reader->path_names, reader->region_names.items[path->region - 1]));
	return NULL;
}

/* 0 if memory ran out. */
static uint32_t process_of(struct reader *reader, uint32_t pid)
{
	reader->common.pid = pid;
	return intern(&reader->tallies->processes, &reader->common, pid);
}

static struct error *on_rank(void *context, const struct recording_rank *rank)
{
	struct reader *reader = context;
	const uint32_t number = process_of(reader, rank->pid);

	TRY_ALLOC(number);
	reader->tallies->processes.items[number].has_rank = true;
	reader->tallies->processes.items[number].rank = *rank;
	return NULL;
}

static struct error *on_sum(void *context, const struct recording_region_sum *sum)
{
	struct reader *reader = context;
	struct call_tally key = { .name = reader->path_names.items[sum->path - 1] };

	if (!key.name)
		return NULL;
	TRY_ALLOC(key.process = process_of(reader, reader->pids.items[sum->thread - 1]));

	uint32_t *caller = &reader->tallies->processes.items[key.process].caller;
	const uint32_t tid = reader->tids.items[sum->thread - 1];

	reader->summary->has_threads |= *caller && *caller != tid;
	*caller = tid;

	const uint32_t number = intern(&reader->tallies->calls, &key, process);

	TRY_ALLOC(number);

	uint64_t *measures = reader->tallies->calls.items[number].measures;

	measures[MEASURE_TIME] += sum->time_ns;
	measures[MEASURE_VISITS] += sum->visits;
	measures[MEASURE_SENT] += sum->sent;
	measures[MEASURE_RECEIVED] += sum->received;
	return NULL;
}

static struct error *on_traffic(void *context, const struct recording_traffic *traffic)
{
	struct reader *reader = context;
	struct peer_tally key = { .peer = traffic->peer };

	TRY_ALLOC(key.process = process_of(reader, reader->pids.items[traffic->thread - 1]));

	const uint32_t number = intern(&reader->tallies->peers, &key, peer);

	TRY_ALLOC(number);

	struct peer_tally *tally = &reader->tallies->peers.items[number];

	tally->sends += traffic->sends;
	tally->sent += traffic->sent;
	tally->receives += traffic->receives;
	tally->received += traffic->received;
	return NULL;
}

static struct error *on_note(void *context, const char *text)
{
	struct reader *reader = context;
	const char *note = strings_intern(&reader->summary->strings, text);

	TRY_ALLOC(note);
	if (map_get(&reader->known_notes, (uintptr_t)note, 0))
		return NULL;
	TRY_ALLOC(map_put(&reader->known_notes, (uintptr_t)note, 0, true) &&
		  vector_push(&reader->summary->notes, note));
	return NULL;
}

struct error *mpi_summary_warn(struct mpi_summary *summary, const char *text)
{
	const char *warning = strings_intern(&summary->strings, text);

	TRY_ALLOC(warning && vector_push(&summary->warnings, warning));
	return NULL;
}

static struct error *warn(void *context, const char *text)
{
	return mpi_summary_warn(((struct reader *)context)->summary, text);
}

static struct error *end_run(void *context, const struct recording_summary *ended)
{
	struct reader *reader = context;

	for (size_t i = reader->first_process; i <= interned_count(&reader->tallies->processes);
	     i++)
		reader->tallies->processes.items[i].duration_ns =
			ended->end_ns - MIN(ended->end_ns, reader->start_ns);
	return *ended->warning ? warn(context, ended->warning) : NULL;
}

static struct error *read_file(void *context, const struct input_formats *formats, int fd,
			       const char *name)
{
	static const struct recording_visitor visitor = {
		.run = on_run,
		.segment = on_segment,
		.thread = on_thread,
		.note = on_note,
		.region = on_region,
		.region_path = on_path,
		.region_sum = on_sum,
		.traffic = on_traffic,
		.rank = on_rank,
		.next_run = end_run,
	};
	struct recording_summary ended;

	TRY(inputs_read(formats, fd, name, &visitor, context, &ended));
	return end_run(context, &ended);
}

static size_t count_runs(void *context)
{
	return ((struct reader *)context)->run;
}

struct error *mpi_tallies_read(struct mpi_tallies *tallies, struct mpi_summary *summary,
			       const char *const *paths, size_t count,
			       const struct input_formats *formats)
{
	static const struct input_taker taker = { read_file, count_runs, warn };
	SCOPED(reader_free) struct reader reader = { .tallies = tallies, .summary = summary };

	return inputs_for_each(paths, count, formats, &taker, &reader);
}

void mpi_tallies_free(struct mpi_tallies *tallies)
{
	interned_free(&tallies->processes);
	interned_free(&tallies->calls);
	interned_free(&tallies->peers);
}
