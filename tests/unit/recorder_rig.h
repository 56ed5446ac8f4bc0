/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A recorder between a scripted source and a scripted resolver, which replaces the real one at
 * link time. The file /NAME has one function, NAME.
 */
#pragma once

#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "harness.h"
#include "image/symbol_block.h"
#include "recorder/recorder.h"
#include "recording/reader.h"

#define STREAMS 2
#define CODE_SIZE 0x1000
#define KERNEL_AT UINT64_C(0xffff800000000000)
#define MODULE_AT UINT64_C(0xffff900000000000)
#define MOST_NUMBERS 300000

enum {
	CLOCK_EVENT,
	WAIT_EVENT
};

static struct {
	struct source source;
	struct source_request request;
	struct run_labels labels;
	struct source_sink *sink;
	struct loop *loop;
	struct recorder *recorder;
	struct recorder_summary summary;
	struct series series;
	struct rotation rotation;
	size_t max_backlog; /* 0 for the usual */
	int fd;		    /* reads the first file */
	int results_fd;
	VECTOR(struct resolver_result *) results;
	size_t results_taken;
	const char *module; /* that is loaded now */
	unsigned int rescans;
	struct hprof_ledger (*ledgers)[2]; /* by stream and event; or NULL for 7 lost */
	bool paused;
	uint64_t stopped_ns;
	struct buffer asked;		  /* the files that were to be read */
	struct resolver_result *withheld; /* that of the file /slow */
} rig;

static void expect_success(struct error *error)
{
	ck_assert_msg(!error, "%s", error ? error->message : "");
}

static struct resolver_image image_of(enum image_kind kind, const char *name, uint64_t start)
{
	struct symbol_range range = { .end = CODE_SIZE, .name = name, .length = strlen(name) };
	struct buffer block = { 0 };

	expect_success(symbol_block_write(&range, 1, 0, symbol_range_better_symbol, &block));
	return (struct resolver_image){ .kind = kind,
					.start = start,
					.end = start + CODE_SIZE,
					.base = start,
					.symbols = { block.bytes, block.size } };
}

static void rig_answer(struct resolver_result *result)
{
	ck_assert(vector_push(&rig.results, result));
	eventfd_write(rig.results_fd, 1);
}

struct error *resolver_submit(struct resolver *resolver UNUSED, const struct resolver_job *job)
{
	struct resolver_result *result = calloc(1, sizeof(*result));

	*result = (struct resolver_result){ .kind = job->kind, .owner = job->owner };
	if (job->kind == RESOLVER_LOAD_FILE)
		ck_assert(vector_push(&result->images, image_of(IMAGE_FILE, job->path + 1, 0)));
	if (job->kind == RESOLVER_LOAD_KERNEL) {
		ck_assert(
			vector_push(&result->images, image_of(IMAGE_KERNEL, "kernel", KERNEL_AT)));
		ck_assert(vector_push(&result->images,
				      image_of(IMAGE_MODULE, rig.module, MODULE_AT)));
	}
	if (job->kind == RESOLVER_LOAD_FILE)
		buffer_printf(&rig.asked, "%s ", job->path);
	if (job->kind == RESOLVER_LOAD_FILE && !strcmp(job->path, "/slow"))
		rig.withheld = result;
	else
		rig_answer(result);
	return NULL;
}

void resolver_wind_down(struct resolver *resolver UNUSED)
{
}

struct resolver_result *resolver_next(struct resolver *resolver UNUSED)
{
	eventfd_t count;

	if (rig.results_taken < rig.results.count)
		return rig.results.items[rig.results_taken++];
	eventfd_read(rig.results_fd, &count);
	return NULL;
}

void resolver_expect_jit(struct resolver *resolver UNUSED, pid_t pid UNUSED)
{
}

int resolver_fd(const struct resolver *resolver UNUSED)
{
	return rig.results_fd;
}

void resolver_use_source(struct resolver *resolver UNUSED, struct source *source UNUSED)
{
}

void resolver_hurry(struct resolver *resolver UNUSED, uint32_t owner UNUSED)
{
}

void resolver_block_free(struct resolver_block *block)
{
	free((void *)block->bytes);
	*block = (struct resolver_block){ 0 };
}

void resolver_result_free(struct resolver_result *result)
{
	vector_for_each(image, &result->images)
		resolver_block_free(&image->symbols);
	vector_free(&result->images);
	free(result);
}

static struct error *rig_attach(struct source *source UNUSED, struct loop *loop UNUSED,
				struct source_sink *sink, pid_t command UNUSED)
{
	rig.sink = sink;
	return NULL;
}

static struct error *rig_nothing(struct source *source UNUSED)
{
	return NULL;
}

static struct error *rig_stop(struct source *source UNUSED)
{
	rig.stopped_ns = monotonic_ns();
	return NULL;
}

static struct error *rig_set_paused(struct source *source UNUSED, bool paused)
{
	rig.paused = paused;
	return NULL;
}

static struct error *rig_rescan(struct source *source UNUSED, pid_t pid UNUSED)
{
	rig.rescans++;
	return NULL;
}

static void rig_release(struct source *source UNUSED, uint32_t file UNUSED, uint64_t as_of UNUSED)
{
}

static struct error *rig_ledger(struct source *source UNUSED, unsigned int part, unsigned int event,
				struct hprof_ledger *ledger)
{
	*ledger =
		(struct hprof_ledger){ .lost[HPROF_LOSS_RING_FULL] = event == CLOCK_EVENT ? 7 : 0 };
	if (rig.ledgers)
		*ledger = rig.ledgers[part][event];
	return NULL;
}

static void rig_open(void)
{
	static const struct source_ops ops = { .attach = rig_attach,
					       .start = rig_nothing,
					       .set_paused = rig_set_paused,
					       .tick = rig_nothing,
					       .stop = rig_stop,
					       .rescan = rig_rescan,
					       .release_file = rig_release,
					       .read_ledger = rig_ledger };

	rig.source = (struct source){ .ops = &ops,
				      .name = "rig",
				      .backend = "rig",
				      .stream_count = STREAMS,
				      .ledger_parts = STREAMS,
				      .ledger_by_cpu = true,
				      .samples_kernel = true };
	rig.request = (struct source_request){ .events = { event_default(), event_off_cpu() },
					       .event_count = 2,
					       .stacks = true };
	rig.module = "first_module";
	rig.results_fd = eventfd(0, EFD_NONBLOCK);
	expect_success(series_open(&rig.series, scratch_path("recording"), &rig.rotation));
	rig.fd = open(rig.series.path, O_RDONLY);
	expect_success(loop_open(4, &rig.loop));
	expect_success(recorder_open(
		&(struct recorder_setup){ .loop = rig.loop,
					  .source = &rig.source,
					  .request = &rig.request,
					  .labels = &rig.labels,
					  .series = &rig.series,
					  .max_backlog = rig.max_backlog ?: RECORDER_MAX_BACKLOG },
		&rig.recorder));
	expect_success(recorder_start(rig.recorder, 0));
}

static void rig_close(void)
{
	struct resolver_result *result;

	recorder_close(rig.recorder);
	series_close(&rig.series);
	buffer_free(&rig.asked);
	if (rig.withheld)
		rig_answer(rig.withheld);
	while ((result = resolver_next(NULL)))
		resolver_result_free(result);
	vector_free(&rig.results);
	loop_close(rig.loop);
}

static void rig_step(void)
{
	expect_success(recorder_step(rig.recorder, monotonic_ns()));
}

/* The recording as text. */
static struct {
	const char *functions[64]; /* by image */
	char *threads[64];
	uint32_t frame_images[MOST_NUMBERS], parents[MOST_NUMBERS], stack_images[MOST_NUMBERS];
	uint32_t thread_count, frame_count, stack_count, segments;
	struct buffer text;
} seen;

static struct error *see_symbol(void *context UNUSED, uint32_t image, const struct symbol *symbol)
{
	if (!seen.functions[image])
		seen.functions[image] = strdup(symbol->name);
	return NULL;
}

static struct error *see_segment(void *context UNUSED)
{
	seen.thread_count = seen.frame_count = seen.stack_count = 0;
	seen.segments++;
	return NULL;
}

static struct error *see_thread(void *context UNUSED, const struct recording_thread *thread)
{
	free(seen.threads[++seen.thread_count]);
	seen.threads[seen.thread_count] = strdup(thread->process_name);
	return NULL;
}

static struct error *see_frame(void *context UNUSED, const struct recording_frame *frame)
{
	seen.frame_images[++seen.frame_count] = frame->image;
	return NULL;
}

static struct error *see_stack(void *context UNUSED, const struct recording_stack *stack)
{
	seen.parents[++seen.stack_count] = stack->parent;
	seen.stack_images[seen.stack_count] = seen.frame_images[stack->frame];
	return NULL;
}

/* Samples that weigh 1 are filler, and are left out. */
static struct error *see_samples(void *context UNUSED, const struct recording_sample *samples,
				 size_t count)
{
	for (const struct recording_sample *sample = samples; sample < samples + count; sample++) {
		if (sample->weight == 1)
			continue;
		buffer_printf(&seen.text, "%s:", seen.threads[sample->thread]);
		for (uint32_t at = sample->stack; at; at = seen.parents[at])
			buffer_printf(&seen.text, " %s",
				      seen.functions[seen.stack_images[at]] ?: "?");
		if (sample->stop > HPROF_STOP_ROOT)
			buffer_printf(&seen.text, " cut");
		if (sample->event == WAIT_EVENT)
			buffer_printf(&seen.text, " waited %" PRIu64 "/%" PRIu64, sample->weight,
				      sample->runnable_ns);
		buffer_printf(&seen.text, "|");
	}
	return NULL;
}

static void rig_read(const struct recording_visitor *visitor)
{
	struct recording_summary summary;

	lseek(rig.fd, 0, SEEK_SET);
	expect_success(recording_read(rig.fd, "recording", visitor, NULL, &summary));
	ck_assert(summary.finished);
	ck_assert_str_eq(summary.warning, "");
}

/* Adds to `seen.text`. Each sample reads "process: leaf ... root|". */
static void rig_read_samples(void)
{
	rig_read(&(struct recording_visitor){ .symbol = see_symbol });
	rig_read(&(struct recording_visitor){ .segment = see_segment,
					      .thread = see_thread,
					      .frame = see_frame,
					      .stack = see_stack,
					      .samples = see_samples });
}

/* Ends the recording, and returns its samples. */
static inline const char *rig_finish(void)
{
	expect_success(recorder_finish(rig.recorder, &rig.summary));
	rig_read_samples();
	return buffer_text(&seen.text);
}
