/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes the recordings of a made-up MPI job, and analyses them with threads for processes. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analysis/waits.h"
#include "formats/copier.h"
#include "harness.h"
#include "image/image.h"
#include "recording/writer.h"
#include "report/waits_view.h"

#define MAX_RANKS 8
#define MAX_PROCESSES 5
#define START_NS 1000000000000

enum region {
	WORK = 1,
	EXTRA,
	INIT,
	FINALIZE,
	SEND,
	RECV,
	ISEND,
	IRECV,
	WAITALL,
	COLLECTIVE,
	PROBE,
	REGIONS
};

static const char *const region_names[REGIONS] = {
	NULL,	    "work",	 "extra",     "MPI_Init",    "MPI_Finalize",   "MPI_Send",
	"MPI_Recv", "MPI_Isend", "MPI_Irecv", "MPI_Waitall", "MPI_Collective", "MPI_Probe",
};

struct made_rank {
	VECTOR(struct recording_trace_event) events; /* in true time */
	int64_t now_ns;

	/* Its clock. */
	int64_t skew_ns;
	double drift;
	bool is_measured;

	bool is_missing;
};

struct made_job {
	struct made_rank ranks[MAX_RANKS];
	int size;
	uint64_t requests;
};

static inline void made_job_free(struct made_job *job)
{
	for (int rank = 0; rank < MAX_RANKS; rank++)
		vector_free(&job->ranks[rank].events);
}

static inline void emit(struct made_rank *rank, struct recording_trace_event event)
{
	event.time_ns = rank->now_ns;
	REQUIRE(vector_push(&rank->events, event));
}

static inline void enter(struct made_rank *rank, enum region region)
{
	emit(rank, (struct recording_trace_event){ .kind = HPROF_TRACE_ENTER, .region = region });
}

static inline void leave(struct made_rank *rank, enum region region)
{
	emit(rank, (struct recording_trace_event){ .kind = HPROF_TRACE_LEAVE, .region = region });
}

static inline void tell(struct made_rank *rank, enum hprof_trace_kind kind,
			struct hprof_message message)
{
	emit(rank, (struct recording_trace_event){ .kind = kind, .message = message });
}

static inline void spend(struct made_rank *rank, enum region region, int64_t ns)
{
	enter(rank, region);
	rank->now_ns += ns;
	leave(rank, region);
}

static inline uint64_t reading_at(const struct made_rank *rank, int64_t ns)
{
	return START_NS + ns + rank->skew_ns + (int64_t)(rank->drift * (double)ns);
}

static inline void put_offset(struct writer *writer, const struct made_rank *rank, int64_t ns)
{
	uint64_t reading = reading_at(rank, ns);

	writer_put_clock_offset(
		writer, &(struct recording_clock_offset){ 1, reading,
							  START_NS + ns - (int64_t)reading, 100 });
}

static inline struct writer *write_rank(const struct made_job *job, int number)
{
	const struct made_rank *rank = &job->ranks[number];
	struct recording_event event = { "cpu-clock", "ns", .frequency_hz = 1000 };
	struct recording_run run = { .start_ns = reading_at(rank, 0),
				     .events = &event,
				     .event_count = 1 };
	struct writer *writer;
	uint32_t threads[2];

	REQUIRE(!writer_open(&run, &writer));
	for (uint32_t i = 0; i < 2; i++)
		threads[i] = writer_put_thread(
			writer, &(struct recording_thread){ 1, 1 + i, "job", .name = "job" });
	for (uint32_t region = 1; region < REGIONS; region++)
		writer_put_region(writer,
				  &(struct recording_region){ region,
							      region < INIT ? HPROF_REGION_FUNCTION
									    : HPROF_REGION_MPI,
							      region_names[region], "", 0 });
	writer_put_rank(writer, &(struct recording_rank){ 1, number, job->size, 0 });
	if (rank->is_measured) {
		put_offset(writer, rank, 0);
		put_offset(writer, rank, rank->now_ns);
	}
	vector_for_each(made, &rank->events) {
		struct recording_trace_event read = *made;

		read.thread = threads[made->thread];
		read.time_ns = reading_at(rank, (int64_t)made->time_ns);
		writer_put_trace_event(writer, &read);
	}
	return writer;
}

static inline void finish_rank(struct writer *writer, struct buffer *out)
{
	REQUIRE(!writer_flush(writer, WRITER_END_RECORDING, 2 * START_NS, out));
	writer_close(writer);
}

/* A directory of ranks. */
static inline const char *write_job(const struct made_job *job, const char *name)
{
	REQUIRE(!mkdir(scratch_path(name), 0700));
	for (int rank = 0; rank < job->size; rank++) {
		SCOPED(buffer_free) struct buffer out = { 0 }, path = { 0 };

		if (job->ranks[rank].is_missing)
			continue;
		finish_rank(write_rank(job, rank), &out);
		buffer_printf(&path, "%s/rank-%d.hprof", name, rank);
		scratch_file(buffer_text(&path), out.bytes, out.size);
	}
	return scratch_path(name);
}

static inline struct error *refuse_warning(UNUSED void *context, const char *text)
{
	return error_new("%s", text);
}

static inline const char *merge_job(const char *directory)
{
	struct copy_result result = { 0 };

	REQUIRE(!copy_inputs(&(struct copy_job){ &directory, 1, .warn = refuse_warning },
			     scratch_path("merged"), &result));
	return scratch_path("merged");
}

struct crowd {
	pthread_barrier_t barrier;
	uint32_t count;
	const char *path;
	bool corrects_time;
	struct member {
		struct crowd *crowd;
		const struct buffer *out;
		struct waits waits;
	} members[MAX_PROCESSES];
};

static inline struct error *swap_letters(void *context, const struct buffer *out, struct buffer *in)
{
	struct member *self = context;
	struct crowd *crowd = self->crowd;

	self->out = out;
	pthread_barrier_wait(&crowd->barrier);
	for (uint32_t i = 0; i < crowd->count; i++) {
		const struct buffer *box = &crowd->members[i].out[self - crowd->members];

		if (box->size)
			buffer_put(&in[i], box->bytes, box->size);
	}
	pthread_barrier_wait(&crowd->barrier);
	return NULL;
}

static inline struct error *read_plainly(UNUSED const struct input_formats *formats, int fd,
					 const char *name, const struct recording_visitor *visitor,
					 void *context, struct recording_summary *summary)
{
	return recording_read(fd, name, visitor, context, summary);
}

static inline bool is_never_database(UNUSED int fd)
{
	return false;
}

static inline void *take_part(void *context)
{
	static const struct input_formats formats = { read_plainly,
						      .is_database = is_never_database };
	static const struct image_search search;
	struct member *self = context;
	struct crowd *crowd = self->crowd;
	struct error *error =
		waits_analyse(&self->waits,
			      &(struct waits_options){ { &crowd->path, 1, &formats, &search },
						       crowd->corrects_time },
			      &(struct post){ self - crowd->members, crowd->count, swap_letters,
					      .context = self });

	if (error)
		ck_abort_msg("%s", error->message);
	return NULL;
}

static inline struct waits analyse_with(uint32_t processes, const char *path, bool corrects_time)
{
	struct crowd crowd = { .count = processes, .path = path, .corrects_time = corrects_time };
	pthread_t threads[MAX_PROCESSES];

	pthread_barrier_init(&crowd.barrier, NULL, processes);
	for (uint32_t i = 0; i < processes; i++) {
		crowd.members[i].crowd = &crowd;
		REQUIRE(!i || !pthread_create(&threads[i], NULL, take_part, &crowd.members[i]));
	}
	take_part(crowd.members);
	for (uint32_t i = 1; i < processes; i++) {
		pthread_join(threads[i], NULL);
		waits_free(&crowd.members[i].waits);
	}
	return crowd.members->waits;
}

/* The JSON, which the caller frees. The text is made too, for the sanitizers to see. */
static inline char *json_of(const struct waits *waits)
{
	SCOPED(drop_memory) char *text = NULL;
	char *json = NULL;
	size_t size;
	struct output output = { .stream = open_memstream(&text, &size) };

	REQUIRE(!waits_view_print(&output, waits, true));
	fclose(output.stream);
	output.stream = open_memstream(&json, &size);
	waits_view_put_json(&output, waits);
	fclose(output.stream);
	buffer_free(&output.escaped);
	return json;
}
