// SPDX-License-Identifier: GPL-2.0-only
/* Takes records in, replays them in order, and sends chunks out, without waiting for any file. */
#include "recorder/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <poll.h>
#include <sys/auxv.h>

#include "base/clock.h"
#include "recorder/output.h"
#include "recorder/replay.h"
#include "recorder/validate.h"

#define TICK_NS (100 * NS_PER_MS)
/* Checked at each tick, so that no more than a second passes between flushes. */
#define FLUSH_NS (900 * NS_PER_MS)

/* Past this the disk is too slow, and the source's rings count what they must drop. */
#define MAX_BACKLOG (16 * MIB)

/* Past this, samples no longer wait for the tables that would complete their stacks. */
#define MAX_QUEUED (128 * MIB)
#define MAX_QUEUED_PER_STREAM (4 * MIB)

/* A first gap is mended at once. A recorder that stays behind must not spend its time scanning. */
#define RESCAN_NS (900 * NS_PER_MS)

#define MAX_PRELOAD_NS (2 * NS_PER_S)

struct recorder {
	struct recorder_setup setup;
	struct source_sink sink;
	struct order order; /* the source's streams, and then one for scans */
	struct replay replay;
	struct images images;
	struct embedder embedder;
	struct ledgers ledgers;
	struct writer *writer;
	struct output output;
	struct loop_request results;

	uint64_t tick_ns, flush_ns, rescan_ns; /* when the next is due */
	uint64_t stopped_ns;		       /* what is written later does not lengthen the run */
	pid_t preloading; /* until sampling starts: this process, or a fork of it */
	bool sampling, stopped;
	bool blocked; /* the oldest sample waits for an image */
	bool segment_has_ledger, gap_noted;
	unsigned int hurry;
};

/*
 * Nearly every stack passes through the C library, the loader or the vDSO, which we map too. A
 * recording of the whole machine will also sample the rest of this program.
 */
static struct error *preload(struct recorder *recorder, const struct hprof_map *map)
{
	const uint64_t landmarks[] = { (uintptr_t)abort, _r_debug.r_brk,
				       getauxval(AT_SYSINFO_EHDR) };
	struct recorded_image *image = map_get_pointer(&recorder->images.by_file, map->file, 0);
	bool wanted = recorder->setup.request->system_wide;

	for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++)
		wanted |= map->start <= landmarks[i] && landmarks[i] < map->end;
	return image && wanted ? images_read(&recorder->images, image) : NULL;
}

/* Does what cannot wait for a record's turn. */
static struct error *announce(struct recorder *recorder, const struct hprof_record *record)
{
	if (record->type == HPROF_RECORD_KERNEL_CODE)
		recorder->replay.kernel.announced++;
	if (record->type != HPROF_RECORD_MAP)
		return NULL;

	const struct hprof_map *map = (const void *)record;

	TRY(images_announce(&recorder->images, map));
	return (pid_t)map->pid == recorder->preloading ? preload(recorder, map) : NULL;
}

/*
 * While one sample holds up the rest, asks for the table that a later one will need, so that tables
 * are compiled side by side. Its process may map other things by then, which only wastes the hint.
 */
static struct error *look_ahead(struct recorder *recorder, const struct hprof_sample *sample)
{
	const struct thread *thread = tasks_find(&recorder->replay.tasks, sample->pid, sample->tid);
	struct late_walker *late = &recorder->replay.late;

	if (!thread || !(sample->record.flags & HPROF_SAMPLE_COPY))
		return NULL;
	TRY(late_walk(late, thread->process->space, sample_copy(sample), sample->user_frames));
	return late->awaited ? images_read(&recorder->images, late->awaited) : NULL;
}

static struct error *deliver(struct source_sink *sink, unsigned int stream, const void *records,
			     size_t size)
{
	struct recorder *recorder = container_of(sink, struct recorder, sink);
	const unsigned int event_count = recorder->setup.request->event_count;
	uint64_t last_ns = 0;

	for (size_t at = 0; at < size;) {
		const struct hprof_record *record = (const void *)((const uint8_t *)records + at);

		if (unlikely(!validate_record(record, size - at, event_count)))
			return error_new(
				"the %s source gave a malformed record; check that it is of this version of hprof",
				recorder->setup.source->name);
		if (unlikely(record->type != HPROF_RECORD_SAMPLE))
			TRY(announce(recorder, record));
		else if (unlikely(recorder->blocked))
			TRY(look_ahead(recorder, (const void *)record));
		last_ns = record->time_ns;
		at += record->size;
	}
	return order_add(&recorder->order, stream, records, size, last_ns);
}

static struct error *deliver_scan(struct source_sink *sink, const void *records, size_t size)
{
	struct recorder *recorder = container_of(sink, struct recorder, sink);

	return deliver(sink, recorder->setup.source->stream_count, records, size);
}

static struct error *take_result(struct recorder *recorder, struct resolver_result *result)
{
	if (result->kind == RESOLVER_LOAD_KERNEL)
		return kernel_take_result(&recorder->replay.kernel, result);
	if (result->kind != RESOLVER_READ_KERNEL_CODE)
		return images_take_result(&recorder->images, result);
	embedder_take_code(&recorder->embedder, result);
	return NULL;
}

static struct error *take_results(struct loop_request *request, long events UNUSED)
{
	struct recorder *recorder = container_of(request, struct recorder, results);
	struct resolver *resolver = recorder->setup.resolver;
	struct resolver_result *result;

	while ((result = resolver_next(resolver))) {
		struct error *error = take_result(recorder, result);

		resolver_result_free(result);
		TRY(error);
	}
	return loop_await(recorder->setup.loop, request, resolver_fd(resolver));
}

/* Reading the kernel's symbols is work enough to show in a profile, so it comes first. */
static struct error *await_kernel(struct recorder *recorder)
{
	struct pollfd result = { .fd = resolver_fd(recorder->setup.resolver), .events = POLLIN };

	TRY(kernel_read(&recorder->replay.kernel));
	while (poll(&result, 1, -1) < 0)
		if (errno != EINTR)
			return error_os(errno, "cannot wait for the kernel's symbols");
	return NULL;
}

static struct error *set_up(struct recorder *recorder)
{
	const struct recorder_setup *setup = &recorder->setup;
	struct source *source = setup->source;

	recorder->sink = (struct source_sink){ .deliver = deliver, .deliver_scan = deliver_scan };
	recorder->embedder.enabled = setup->embed;
	recorder->results.done = take_results;
	output_init(&recorder->output, setup->loop, setup->fd, setup->path);
	TRY(images_init(&recorder->images, source, setup->resolver, &recorder->embedder));
	TRY(replay_init(&recorder->replay, &recorder->images, setup->request,
			source->stream_count + 1));
	TRY(order_init(&recorder->order, source->stream_count + 1));
	TRY(order_add(&recorder->order, source->stream_count, NULL, 0, UINT64_MAX));
	TRY(ledgers_init(&recorder->ledgers, source, setup->request->event_count));

	resolver_use_source(setup->resolver, source);
	if (source->samples_kernel)
		TRY(await_kernel(recorder));
	TRY(describe_run(source, setup->request, setup->labels, &recorder->writer));
	recorder->images.writer = recorder->embedder.writer = recorder->writer;
	return take_results(&recorder->results, POLLIN);
}

struct error *recorder_open(const struct recorder_setup *setup, struct recorder **recorder)
{
	TRY_ALLOC(*recorder = calloc(1, sizeof(**recorder)));
	(*recorder)->setup = *setup;

	struct error *error = set_up(*recorder);

	if (error)
		recorder_close(take(*recorder));
	return error;
}

static struct error *flush(struct recorder *recorder, enum writer_flush how)
{
	if (how == WRITER_END_CHUNK && writer_segment_is_full(recorder->writer))
		how = WRITER_END_SEGMENT;
	if (recorder->sampling || recorder->stopped) {
		TRY(ledgers_write(&recorder->ledgers, recorder->writer,
				  !recorder->segment_has_ledger));
		recorder->segment_has_ledger = true;
	}
	TRY(writer_flush(recorder->writer, how, recorder->stopped_ns ?: monotonic_ns(),
			 &recorder->output.pending));
	if (how == WRITER_END_SEGMENT) {
		recorder->images.segment++;
		recorder->segment_has_ledger = false;
		stacks_forget(&recorder->replay.stacks);
	}
	return output_send(&recorder->output);
}

static struct error *wait_a_tick(struct recorder *recorder)
{
	return loop_run(recorder->setup.loop, monotonic_ns() + TICK_NS);
}

static struct error *await_output(struct recorder *recorder, size_t backlog)
{
	while (output_backlog(&recorder->output) > backlog) {
		if (recorder->hurry > 1)
			return error_new("interrupted while writing %s; what it holds is readable",
					 recorder->setup.path);
		TRY(wait_a_tick(recorder));
	}
	return NULL;
}

/* A stack copy, which stands in for a table, does not reach from one stack to another. */
static struct error *await_preload(struct recorder *recorder)
{
	uint64_t deadline_ns = monotonic_ns() + MAX_PRELOAD_NS;

	while (recorder->preloading && recorder->images.jobs && monotonic_ns() < deadline_ns)
		TRY(wait_a_tick(recorder));
	recorder->preloading = 0;
	return NULL;
}

static uint64_t flush_interval_ns(const struct recorder *recorder)
{
	return MIN(recorder->setup.flush_ns ?: FLUSH_NS, FLUSH_NS);
}

struct error *recorder_start(struct recorder *recorder, pid_t command)
{
	struct source *source = recorder->setup.source;

	/* A file that cannot be written is found out before anything runs. */
	TRY(flush(recorder, WRITER_END_CHUNK));
	TRY(await_output(recorder, 0));
	if (recorder->setup.request->stacks && source->ops->upload_table)
		recorder->preloading = command ?: getpid();
	TRY(source->ops->attach(source, recorder->setup.loop, &recorder->sink, command));
	TRY(await_preload(recorder));
	TRY(source->ops->start(source));
	recorder->sampling = true;
	recorder->tick_ns = monotonic_ns() + TICK_NS;
	recorder->flush_ns = monotonic_ns() + flush_interval_ns(recorder);
	return NULL;
}

static bool is_patient(const struct recorder *recorder)
{
	const struct order *order = &recorder->order;

	return !recorder->hurry &&
	       order->queued_bytes < MAX_QUEUED + order->stream_count * MAX_QUEUED_PER_STREAM;
}

static struct error *replay_due(struct recorder *recorder)
{
	struct order *order = &recorder->order;
	uint64_t limit_ns = recorder->stopped ? UINT64_MAX : order_complete_ns(order);
	struct order_run run;
	bool blocked = false;

	while (!blocked && order_next_run(order, limit_ns, &run)) {
		TRY(replay_run(&recorder->replay, &run, is_patient(recorder), &blocked));
		order_end_run(order, &run);
		if (writer_chunk_is_full(recorder->writer))
			TRY(flush(recorder, WRITER_END_CHUNK));
	}
	recorder->blocked = blocked;
	if (!blocked && !recorder->stopped)
		recorder->replay.time_ns = MAX(recorder->replay.time_ns, limit_ns);
	return NULL;
}

static void note_gaps(struct recorder *recorder)
{
	if (!recorder->replay.gaps || recorder->gap_noted)
		return;
	writer_put_note(
		recorder->writer,
		"records of processes and mappings were lost, so some samples have no names; record with larger rings (-m)");
	recorder->gap_noted = true;
}

static struct error *rescan_after_gaps(struct recorder *recorder, uint64_t now_ns)
{
	struct source *source = recorder->setup.source;
	struct map *unmapped = &recorder->replay.unmapped;

	if (!unmapped->count || !source->ops->rescan || now_ns < recorder->rescan_ns)
		return NULL;
	recorder->rescan_ns = now_ns + RESCAN_NS;
	if (map_get(unmapped, 0, 0)) {
		TRY(source->ops->rescan(source, 0));
	} else {
		map_for_each(entry, unmapped)
			TRY(source->ops->rescan(source, (pid_t)entry->key));
	}
	map_clear(unmapped);
	return NULL;
}

static struct error *keep_house(struct recorder *recorder, uint64_t now_ns)
{
	note_gaps(recorder);
	TRY(replay_expire(&recorder->replay));
	TRY(images_name_generated(&recorder->images, now_ns));
	TRY(images_expire(&recorder->images, now_ns));
	return flush(recorder, WRITER_END_CHUNK);
}

struct error *recorder_step(struct recorder *recorder, uint64_t deadline_ns)
{
	struct source *source = recorder->setup.source;

	TRY(loop_run(recorder->setup.loop, MIN(deadline_ns, recorder->tick_ns)));

	uint64_t now_ns = monotonic_ns();

	recorder->sink.congested = output_backlog(&recorder->output) > MAX_BACKLOG;
	if (now_ns >= recorder->tick_ns) {
		recorder->tick_ns = now_ns + TICK_NS;
		TRY(source->ops->tick(source));
	}
	TRY(replay_due(recorder));
	TRY(rescan_after_gaps(recorder, now_ns));
	if (!recorder->sink.congested && embedder_write_piece(&recorder->embedder, false))
		TRY(flush(recorder, WRITER_END_CHUNK));
	if (now_ns < recorder->flush_ns)
		return NULL;
	recorder->flush_ns = now_ns + flush_interval_ns(recorder);
	return keep_house(recorder, now_ns);
}

static struct error *await_jobs(struct recorder *recorder)
{
	const struct images *images = &recorder->images;

	while ((images->jobs > images->foreseen_jobs || recorder->embedder.jobs) &&
	       !recorder->hurry) {
		TRY(wait_a_tick(recorder));
		if (writer_chunk_is_full(recorder->writer))
			TRY(flush(recorder, WRITER_END_CHUNK));
	}
	return NULL;
}

static struct error *replay_rest(struct recorder *recorder, uint64_t end_ns)
{
	TRY(replay_due(recorder));
	while (recorder->order.queued_bytes) {
		TRY(wait_a_tick(recorder));
		TRY(replay_due(recorder));
	}
	TRY(replay_end(&recorder->replay, end_ns));
	return flush(recorder, WRITER_END_CHUNK);
}

static struct error *complete_images(struct recorder *recorder)
{
	/* A reading of a perf map that is under way may be older than the last samples. */
	TRY(await_jobs(recorder));
	TRY(images_name_generated(&recorder->images, UINT64_MAX));
	TRY(embedder_read_code(&recorder->embedder, recorder->setup.resolver));
	TRY(await_jobs(recorder));
	while (!recorder->hurry && embedder_write_piece(&recorder->embedder, true)) {
		TRY(flush(recorder, WRITER_END_CHUNK));
		TRY(await_output(recorder, MAX_BACKLOG / 4));
	}
	return NULL;
}

static void write_last_notes(struct recorder *recorder)
{
	SCOPED(buffer_free) struct buffer note = { 0 };

	note_gaps(recorder);
	if (recorder->setup.source->note && !recorder->setup.source->note_is_routine)
		writer_put_note(recorder->writer, recorder->setup.source->note);
	if (recorder->hurry)
		writer_put_note(
			recorder->writer,
			"the recorder was interrupted while it read images, so names and embedded files may be missing");
	if (recorder->replay.off_cpu_events && recorder->setup.request->pid)
		writer_put_note(
			recorder->writer,
			"waits that began before the recording are not in it; to see them all, start the program under hprof record");
	if (!recorder->replay.waits.unpaired)
		return;
	buffer_printf(&note,
		      "the ends of %" PRIu64
		      " waits were lost, so their time is missing; record with larger rings (-m)",
		      recorder->replay.waits.unpaired);
	writer_put_note(recorder->writer, buffer_text(&note));
}

static struct error *stop_source(struct recorder *recorder)
{
	recorder->sampling = false;
	recorder->stopped = true;
	recorder->stopped_ns = monotonic_ns();
	return recorder->setup.source->ops->stop(recorder->setup.source);
}

static void count_cuts(const uint64_t *stops, struct recorder_summary *summary)
{
	summary->commonest_cut = HPROF_STOP_ROOT + 1;
	for (enum hprof_stop stop = summary->commonest_cut; stop < HPROF_STOPS; stop++) {
		summary->incomplete_stacks += stops[stop];
		if (stops[stop] > stops[summary->commonest_cut])
			summary->commonest_cut = stop;
	}
}

struct error *recorder_finish(struct recorder *recorder, struct recorder_summary *summary)
{
	uint64_t end_ns = monotonic_ns();

	TRY(stop_source(recorder));
	resolver_wind_down(recorder->setup.resolver);
	TRY(replay_rest(recorder, end_ns));
	TRY(complete_images(recorder));
	write_last_notes(recorder);
	TRY(flush(recorder, WRITER_END_RECORDING));
	TRY(await_output(recorder, 0));
	*summary = (struct recorder_summary){
		.samples = recorder->replay.samples,
		.bytes = recorder->output.written,
		.gaps = recorder->replay.gaps,
		.ledger = ledgers_sum(&recorder->ledgers),
		.files_left_out = recorder->embedder.files_left_out,
		.first_left_out = recorder->embedder.first_left_out,
	};
	count_cuts(recorder->replay.stops, summary);
	return NULL;
}

void recorder_hurry(struct recorder *recorder)
{
	recorder->hurry++;
}

void recorder_close(struct recorder *recorder)
{
	if (recorder->sampling)
		error_free(stop_source(recorder));
	loop_cancel(recorder->setup.loop, &recorder->results);
	output_free(&recorder->output);
	replay_free(&recorder->replay);
	images_free(&recorder->images);
	embedder_free(&recorder->embedder);
	ledgers_free(&recorder->ledgers);
	order_free(&recorder->order);
	if (recorder->writer)
		writer_close(recorder->writer);
	free(recorder);
}
