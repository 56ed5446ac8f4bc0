/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Encodes a recording into chunks, which the caller writes to the file in order.
 *
 * Running out of memory is sticky, and is reported by the next flush; until then numbers may be 0.
 * In each segment the caller describes every image and symbol that it uses there.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "recording/model.h"

struct stack_encoder;
struct writer;

/* Copies the run's description, with which every segment begins. */
MUST_CHECK struct error *writer_open(const struct recording_run *run, struct writer **writer);
void writer_close(struct writer *writer);
DEFINE_DROP(writer, struct writer, writer_close)

void writer_put_image(struct writer *writer, const struct recording_image *image);

/* A symbol that this segment has already is not written again. */
void writer_put_symbol(struct writer *writer, uint32_t image, const struct symbol *symbol);
bool writer_has_symbol(const struct writer *writer, uint32_t image, uint64_t offset);
void writer_put_place(struct writer *writer, const struct recording_place *place);
void writer_put_mapping(struct writer *writer, const struct recording_mapping *mapping);
void writer_put_ledger(struct writer *writer, const struct recording_ledger *ledger);
void writer_put_thread_ledger(struct writer *writer, const struct recording_thread_ledger *ledger);
void writer_put_pause(struct writer *writer, const struct recording_pause *pause);
void writer_put_blob(struct writer *writer, const struct recording_blob *blob);

/* Something that every reader should be told, such as lost mapping records. */
void writer_put_note(struct writer *writer, const char *text);

/* These return numbers that are valid in this segment. Each call defines a new thread. */
uint32_t writer_put_thread(struct writer *writer, const struct recording_thread *thread);
uint32_t writer_intern_frame(struct writer *writer, const struct recording_frame *frame,
			     bool *is_new);

/*
 * The stack that is `parent` and then `count` frames, outermost first. stacks[i] gets each step,
 * and may be the same array as `frames`.
 */
uint32_t writer_intern_stack(struct writer *writer, uint32_t parent, const uint32_t *frames,
			     size_t count, uint32_t *stacks);

/* For stack_encoder_index(), which spares a call for each stack. */
struct stack_encoder *writer_stacks(struct writer *writer);

#define WRITER_BATCH 256

struct sample_tally {
	uint64_t samples, coalesced, weight;
};

/* A writer begins with this. Samples are encoded a batch at a time, which is far cheaper. */
struct writer_intake {
	struct recording_sample *next;
	struct sample_tally *tallies;
	uint32_t last_tallied_cpu, event_count;
	struct recording_sample batch[WRITER_BATCH];
};

void writer_take_batch(struct writer *writer);

/* The first half of writer_put_sample(), for a sample that is like `model` but for these three. */
static inline void writer_queue_sample(struct writer *writer, const struct recording_sample *model,
				       uint64_t time_ns, uint64_t weight, uint32_t stack)
{
	struct writer_intake *intake = (struct writer_intake *)writer;
	struct recording_sample *sample = intake->next++;

	*sample = *model;
	sample->time_ns = time_ns;
	sample->weight = weight;
	sample->stack = stack;
	if (unlikely(sample == intake->batch + WRITER_BATCH - 1))
		writer_take_batch(writer);
}

/* The second, which may serve several samples at once. It is due before the next flush. */
static inline void writer_tally(struct writer *writer, uint32_t cpu, uint32_t event,
				struct sample_tally more)
{
	const struct writer_intake *intake = (struct writer_intake *)writer;
	struct sample_tally *tally =
		&intake->tallies[MIN(cpu, intake->last_tallied_cpu) * intake->event_count + event];

	tally->samples += more.samples;
	tally->coalesced += more.coalesced;
	tally->weight += more.weight;
}

/* Its time is rounded down to a microsecond. */
static inline void writer_put_sample(struct writer *writer, const struct recording_sample *sample)
{
	writer_tally(writer, sample->cpu, sample->event,
		     (struct sample_tally){ 1, sample->coalesced, sample->weight });
	writer_queue_sample(writer, sample, sample->time_ns, sample->weight, sample->stack);
}

/* A region or a path is defined before anything names it. Each segment had best define it again. */
void writer_put_region(struct writer *writer, const struct recording_region *region);
void writer_put_region_path(struct writer *writer, const struct recording_region_path *path);
void writer_put_region_sum(struct writer *writer, const struct recording_region_sum *sum);
void writer_put_traffic(struct writer *writer, const struct recording_traffic *traffic);
void writer_put_communicator(struct writer *writer,
			     const struct recording_communicator *communicator);
void writer_put_rank(struct writer *writer, const struct recording_rank *rank);
void writer_put_clock_offset(struct writer *writer, const struct recording_clock_offset *offset);
void writer_put_trace_event(struct writer *writer, const struct recording_trace_event *event);

/* From now on adds samples to tallies[cpu * events + event]. The last CPU stands for higher ones.
 */
void writer_tally_samples(struct writer *writer, struct sample_tally *tallies, unsigned int cpus);

/* Whether so much is pending that the caller should flush before it adds more. Cheap. */
bool writer_chunk_is_full(const struct writer *writer);

/* Whether the dictionaries or the age of this segment call for a new one. */
bool writer_segment_is_full(const struct writer *writer);

enum writer_flush {
	WRITER_END_CHUNK,
	WRITER_END_SEGMENT,   /* also forgets every thread, frame, stack and symbol */
	WRITER_END_RECORDING, /* also marks the file as whole */
};

/* Appends what is pending to `out`, after the file's header the first time. */
MUST_CHECK struct error *writer_flush(struct writer *writer, enum writer_flush how, uint64_t now_ns,
				      struct buffer *out);

struct writer_position {
	uint32_t sequence, segment;
};

/* Straight after writer_open() or a flush. */
struct writer_position writer_position(const struct writer *writer);

/*
 * For a caller that drops the chunks after that position. What is pending is dropped too, and a new
 * segment begins there, with every note so far.
 */
void writer_rewind(struct writer *writer, struct writer_position position, uint64_t now_ns);
