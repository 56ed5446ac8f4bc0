// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: imagined_job DIRECTORY RANKS SAMPLES STEPS
 *
 * Writes the files of an imagined traced job, with the recorder's own writer. In each step, of a
 * millisecond, every rank sends to the next. Rank R's clock is R seconds ahead.
 */
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "recording/job.h"
#include "recording/trace_sums.h"
#include "recording/writer.h"

#define PID 100
#define FUNCTIONS 500
#define FUNCTION_SIZE 64
#define DEPTH 12
#define RANKS_ON_A_HOST 64

enum {
	STEP = 1,
	SENDRECV
};

static uint32_t ranks, sample_count, steps;

static uint32_t random_below(uint32_t limit)
{
	static uint64_t state;

	state = state * 6364136223846793005 + 1442695040888963407;
	return (state >> 33) % limit;
}

static void put_samples(struct writer *writer, uint32_t thread, uint64_t start_ns)
{
	writer_put_image(writer,
			 &(struct recording_image){ .number = 1,
						    .kind = IMAGE_FILE,
						    .path = "/imagined/solver",
						    .id = { IMAGE_ID_BUILD, 4, { 1, 2, 3, 4 } },
						    .problem = "" });
	for (uint32_t i = 0; i < sample_count; i++) {
		uint32_t frames[DEPTH], leaf = random_below(1 + random_below(FUNCTIONS));

		for (uint32_t depth = 0; depth < DEPTH; depth++) {
			uint64_t function = leaf >> (DEPTH - 1 - depth);
			struct recording_frame frame = { .image = 1,
							 .offset = function * FUNCTION_SIZE };
			char name[32];
			bool is_new;

			frames[depth] = writer_intern_frame(writer, &frame, &is_new);
			snprintf(name, sizeof(name), "function_%ju", (uintmax_t)function);
			if (is_new)
				writer_put_symbol(writer, 1,
						  &(struct symbol){ .offset = frame.offset,
								    .size = FUNCTION_SIZE,
								    .name = name });
		}
		writer_put_sample(writer, &(struct recording_sample){
						  .time_ns = start_ns + i * NS_PER_US,
						  .weight = NS_PER_US,
						  .thread = thread,
						  .stack = writer_intern_stack(writer, 0, frames,
									       DEPTH, frames),
						  .stop = HPROF_STOP_ROOT });
	}
}

static struct error *put_sum(void *writer, const struct recording_region_sum *sum)
{
	writer_put_region_sum(writer, sum);
	return NULL;
}

static struct error *put_traffic(void *writer, const struct recording_traffic *traffic)
{
	writer_put_traffic(writer, traffic);
	return NULL;
}

static struct error *put_steps(struct writer *writer, uint32_t thread, uint32_t rank,
			       uint64_t start_ns)
{
	static const struct recording_visitor visitor = { .region_sum = put_sum,
							  .traffic = put_traffic };
	SCOPED(region_paths_free) struct region_paths paths = { 0 };
	SCOPED(thread_sums_free) struct thread_sums sums = { .paths = &paths };
	int32_t next = (int32_t)((rank + 1) % ranks), last = (int32_t)((rank + ranks - 1) % ranks);

	writer_put_region(writer, &(struct recording_region){ STEP, HPROF_REGION_USER,
							      "step \"<&>\\", "", 0 });
	writer_put_region(writer, &(struct recording_region){ SENDRECV, HPROF_REGION_MPI,
							      "MPI_Sendrecv", "", 0 });
	for (uint32_t step = 0; step < steps; step++) {
		struct recording_trace_event events[] = {
			{ .kind = HPROF_TRACE_ENTER,
			  .region = STEP,
			  .has_iteration = true,
			  .iteration = step },
			{ .kind = HPROF_TRACE_ENTER, .region = SENDRECV },
			{ .kind = HPROF_TRACE_SEND,
			  .message = { HPROF_WORLD, .sent = 8, .peer = next } },
			{ .kind = HPROF_TRACE_RECEIVE,
			  .message = { HPROF_WORLD, .received = 8, .peer = last } },
			{ .kind = HPROF_TRACE_LEAVE, .region = SENDRECV },
			{ .kind = HPROF_TRACE_LEAVE, .region = STEP },
		};

		for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
			events[i].time_ns = start_ns + step * NS_PER_MS + i * 100 * NS_PER_US;
			events[i].thread = thread;
			writer_put_trace_event(writer, &events[i]);
			TRY(thread_sums_take(&sums, &events[i]));
		}
	}
	vector_for_each(path, &paths.all)
		writer_put_region_path(writer, path);
	return thread_sums_give(&sums, thread, start_ns + steps * NS_PER_MS, true, &visitor,
				writer);
}

static struct error *write_rank(const char *directory, uint32_t rank)
{
	SCOPED(buffer_free) struct buffer host = { 0 }, path = { 0 }, bytes = { 0 };
	SCOPED(drop_writer) struct writer *writer = NULL;
	uint64_t start_ns = (rank + 1) * NS_PER_S;

	buffer_printf(&host, "node%u", rank / RANKS_ON_A_HOST);
	buffer_printf(&path, "%s/" EXPERIMENT_RANK_FORMAT, directory, rank);
	TRY(writer_open(
		&(struct recording_run){ .host = buffer_text(&host),
					 .cpu_model = "",
					 .kernel = "",
					 .architecture = "x86_64",
					 .recorder = "imagined_job",
					 .source = "perf",
					 .backend = "",
					 .cpu_count = 1,
					 .stacks = true,
					 .start_ns = start_ns,
					 .events = &(struct recording_event){ "cpu-clock", "ns",
									      .period = NS_PER_US,
									      .part_of = "" },
					 .event_count = 1,
					 .cpus = "",
					 .cgroup = "" },
		&writer));

	uint32_t thread = writer_put_thread(
		writer, &(struct recording_thread){ PID, PID, "solver", .name = "solver" });

	writer_put_rank(writer, &(struct recording_rank){ PID, rank, ranks, 1 });
	writer_put_clock_offset(writer, &(struct recording_clock_offset){
						PID, start_ns, -(int64_t)(rank * NS_PER_S), 1 });
	writer_put_communicator(writer,
				&(struct recording_communicator){
					HPROF_WORLD, "", &(struct hprof_ranks){ 0, 1, ranks }, 1 });
	put_samples(writer, thread, start_ns);
	TRY(put_steps(writer, thread, rank, start_ns));
	TRY(writer_flush(writer, WRITER_END_RECORDING, start_ns + steps * NS_PER_MS, &bytes));

	SCOPED(drop_fd) int fd = open(buffer_text(&path), O_WRONLY | O_CREAT | O_TRUNC, 0600);

	return file_write_fd(fd, buffer_text(&path), bytes.bytes, bytes.size);
}

int main(int argc, char **argv)
{
	struct error *error = NULL;

	if (argc != 5)
		return message_usage("usage: imagined_job DIRECTORY RANKS SAMPLES STEPS");
	ranks = strtoul(argv[2], NULL, 10);
	sample_count = strtoul(argv[3], NULL, 10);
	steps = strtoul(argv[4], NULL, 10);
	for (uint32_t rank = 0; rank < ranks && !error; rank++)
		error = write_rank(argv[1], rank);
	return message_outcome(error);
}
