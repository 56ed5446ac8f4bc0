// SPDX-License-Identifier: GPL-2.0-only
/*
 * halo_job RANKS LAPS DIRECTORY: the recordings of a job that never ran. In each lap a rank works
 * for a random time, passes a message round a ring, and joins an MPI_Allreduce.
 */
#include <stdio.h>
#include <stdlib.h>

#include "recording/writer.h"

#define LAP_NS 1000000
#define MOST_WORK_NS 400000

enum {
	WORK = 1,
	INIT,
	SENDRECV,
	ALLREDUCE,
	FINALIZE,
	REGIONS
};

static const char *const names[] = {
	"", "work", "MPI_Init", "MPI_Sendrecv", "MPI_Allreduce", "MPI_Finalize"
};
static struct writer *writer;
static uint32_t thread;

static void put(uint64_t ns, enum hprof_trace_kind kind, uint32_t region)
{
	writer_put_trace_event(
		writer, &(struct recording_trace_event){ ns, thread, kind, .region = region });
}

static void put_message(uint64_t ns, enum hprof_trace_kind kind, int peer, uint32_t operation)
{
	writer_put_trace_event(writer,
			       &(struct recording_trace_event){
				       ns, thread, kind,
				       .message = { HPROF_WORLD, 0, 8, 8, peer, 0, operation } });
}

static void put_lap(uint64_t ns, int rank, int size)
{
	uint64_t worked_ns = ns + random() % MOST_WORK_NS,
		 passed_ns = ns + MOST_WORK_NS + random() % 1000;

	put(ns, HPROF_TRACE_ENTER, WORK);
	put(worked_ns, HPROF_TRACE_LEAVE, WORK);
	put(worked_ns, HPROF_TRACE_ENTER, SENDRECV);
	put_message(worked_ns, HPROF_TRACE_SEND, (rank + 1) % size, 0);
	put_message(passed_ns, HPROF_TRACE_RECEIVE, (rank + size - 1) % size, 0);
	put(passed_ns, HPROF_TRACE_LEAVE, SENDRECV);
	put(passed_ns + random() % MOST_WORK_NS, HPROF_TRACE_ENTER, ALLREDUCE);
	put_message(ns + LAP_NS, HPROF_TRACE_COLLECTIVE, HPROF_NO_RANK, HPROF_COLLECTIVE_ALLREDUCE);
	put(ns + LAP_NS, HPROF_TRACE_LEAVE, ALLREDUCE);
}

static void write_rank(int rank, int size, uint64_t laps, struct buffer *out)
{
	struct recording_event event = { "cpu-clock", "ns", .frequency_hz = 1000 };
	uint64_t end_ns = (laps + 1) * LAP_NS;

	if (writer_open(&(struct recording_run){ .events = &event, .event_count = 1 }, &writer))
		abort();
	thread = writer_put_thread(writer,
				   &(struct recording_thread){ 1, 1, "halo", .name = "halo" });
	for (uint32_t region = WORK; region < REGIONS; region++)
		writer_put_region(writer,
				  &(struct recording_region){ region,
							      region == WORK ? HPROF_REGION_USER
									     : HPROF_REGION_MPI,
							      names[region], "", 0 });
	writer_put_rank(writer, &(struct recording_rank){ 1, rank, size, 0 });
	put(0, HPROF_TRACE_ENTER, INIT);
	put(LAP_NS, HPROF_TRACE_LEAVE, INIT);
	for (uint64_t ns = LAP_NS; ns < end_ns; ns += LAP_NS) {
		if (writer_chunk_is_full(writer) && writer_flush(writer, WRITER_END_CHUNK, ns, out))
			abort();
		put_lap(ns, rank, size);
	}
	put(end_ns, HPROF_TRACE_ENTER, FINALIZE);
	put(end_ns, HPROF_TRACE_LEAVE, FINALIZE);
	if (writer_flush(writer, WRITER_END_RECORDING, end_ns, out))
		abort();
	writer_close(writer);
}

int main(int argc, char **argv)
{
	int size = argc == 4 ? (int)strtol(argv[1], NULL, 10) : 0;

	for (int rank = 0; rank < size; rank++) {
		SCOPED(buffer_free) struct buffer out = { 0 }, path = { 0 };

		write_rank(rank, size, strtoull(argv[2], NULL, 10), &out);
		buffer_printf(&path, "%s/rank-%d.hprof", argv[3], rank);

		SCOPED(drop_stream) FILE *file = fopen(buffer_text(&path), "we");

		if (!file || !fwrite(out.bytes, out.size, 1, file))
			return 1;
	}
	return !size;
}
