// SPDX-License-Identifier: GPL-2.0-only
/* Takes records in, replays them in order, and sends chunks out, without waiting for any file. */
#include "recorder/recorder.h"

#include <errno.h>
#include <link.h>
#include <poll.h>
#include <sys/auxv.h>

#include "base/clock.h"
#include "recorder/recorder_state.h"
#include "recorder/validate.h"
#include "source/heap_request.h"

#define TICK_NS (100 * NS_PER_MS)
/* Checked at each tick, so that no more than a second passes between flushes. */
#define FLUSH_NS (900 * NS_PER_MS)

/* Even an empty chunk has the run's description. */
#define PAUSED_FLUSH_NS (60 * NS_PER_S)

/* Past this, samples no longer wait for the tables that would complete their stacks. */
#define MAX_QUEUED (128 * MIB)
#define MAX_QUEUED_PER_STREAM (4 * MIB)

/* A first gap is mended at once. A recorder that stays behind must not spend its time scanning. */
#define RESCAN_NS (900 * NS_PER_MS)

#define MAX_PRELOAD_NS (2 * NS_PER_S)

/*
 * Nearly every stack passes through the C library, the loader or the vDSO, which we map too. A
 * recording of the whole machine will also sample the rest of this program.
 */
static struct error *preload(struct recorder *recorder, const struct hprof_map *map)
{
	const uint64_t landmarks[] = { (uintptr_t)abort, _r_debug.r_brk,
				       getauxval(AT_SYSINFO_EHDR) };
	struct recorded_image *image = map_get_pointer(&recorder->images.by_file, map->file, 0);
	bool wanted =
		recorder->setup.request->system_wide || request_is_of_heap(recorder->setup.request);

	for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++)
		wanted |= map->start <= landmarks[i] && landmarks[i] < map->end;
	return image && wanted ? images_read(&recorder->images, image) : NULL;
}

/* Does what cannot wait for a record's turn. */
static struct error *announce(struct recorder *recorder, const struct hprof_record *record)
{
	unsettled_note(&recorder->unsettled, record, recorder->replayed_ns);
	if (record->type == HPROF_RECORD_KERNEL_CODE)
		recorder->replay.kernel.announced++;
	if (record->type != HPROF_RECORD_MAP)
		return NULL;

	const struct hprof_map *map = (const void *)record;

	TRY(images_announce(&recorder->images, map));
	TRY(region_inbox_see_map(&recorder->inbox, map));

	/* A job waits for the tables of its heap's stacks, and cannot say which it needs. */
	if (request_is_of_heap(recorder->setup.request))
		return preload(recorder, map);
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
	const uint8_t *at = records, *end = size ? at + size : at;
	uint64_t last_ns = 0;

	while ((at = validate_plain_samples(at, end, event_count, &last_ns)) != end) {
		const struct hprof_record *record = (const void *)at;

		if (unlikely(!validate_record(record, end - at, event_count)))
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

/* With no change of its mappings in the queue, a process's space is now as at the sample's turn. */
static struct error *walk_early(struct source_sink *sink, const struct hprof_sample *sample,
				const struct hprof_stack_copy *copy, const uint8_t *bytes,
				struct source_walk *walk)
{
	struct recorder *recorder = container_of(sink, struct recorder, sink);
	const struct thread *thread = tasks_find(&recorder->replay.tasks, sample->pid, sample->tid);
	struct late_walker *late = &recorder->replay.late;

	if (!thread || unsettled_has(&recorder->unsettled, sample->pid, recorder->replayed_ns))
		return NULL;
	TRY(late_walk_over(late, HPROF_UNWIND_NATIVE, thread->process->space, copy, bytes, 0));
	if (!late->awaited)
		*walk = (struct source_walk){ late->frames, late->count, late->stop };
	return NULL;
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

	recorder->sink = (struct source_sink){ .deliver = deliver,
					       .deliver_scan = deliver_scan,
					       .walk = walk_early };
	recorder->embedder.enabled = setup->embed;
	recorder->results.done = take_results;
	TRY(images_init(&recorder->images, source, setup->resolver, &recorder->embedder));
	TRY(replay_init(&recorder->replay, &recorder->images, setup->request,
			source->stream_count + 1));
	TRY(order_init(&recorder->order, source->stream_count + 1));
	TRY(order_add(&recorder->order, source->stream_count, NULL, 0, UINT64_MAX));
	recorder->images.keeps_nothing = setup->live_ns;

	resolver_use_source(setup->resolver, source);
	if (source->samples_kernel)
		TRY(await_kernel(recorder));
	TRY(part_open_first(&recorder->part,
			    &(struct part_setup){ setup->loop, source, setup->request,
						  setup->labels, setup->series,
						  setup->max_backlog }));
	recorder->paused = setup->request->paused;
	if (recorder->paused)
		part_set_pause(&recorder->part,
			       (struct recording_pause){ recorder->part.start_ns, true });
	recorder_begin_file(recorder);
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

static struct error *wait_a_tick(struct recorder *recorder)
{
	return loop_run(recorder->setup.loop, monotonic_ns() + TICK_NS);
}

/* A file that cannot be written is found out before anything runs. */
static struct error *write_first_chunk(struct recorder *recorder)
{
	struct output *output = &recorder->part.output;

	TRY(recorder_flush(recorder, WRITER_END_CHUNK));
	while (output_backlog(output)) {
		if (output_is_stuck(output) && !output->made_room)
			return output_error(output, output->full);
		if (recorder->hurry)
			return error_new("interrupted while writing %s", output->series->path);
		TRY(output_send(output));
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
	return MIN(recorder->setup.live_ns ?: FLUSH_NS, FLUSH_NS);
}

static struct error *pause_for_program(struct region_inbox *inbox, bool paused)
{
	struct recorder *recorder = container_of(inbox, struct recorder, inbox);

	return recorder->sampling ? recorder_set_paused(recorder, paused) : NULL;
}

/* Only a command that was started for the recording is ever made to wait for it. */
static struct error *listen_for_regions(struct recorder *recorder, pid_t command)
{
	const struct recorder_setup *setup = &recorder->setup;
	struct replay *replay = &recorder->replay;

	regions_init(&replay->regions, &replay->tasks, &replay->stacks, setup->trace,
		     setup->region_socket, command);
	replay->regions.book.warn = setup->warn;
	replay->regions.rations_others = setup->request->system_wide;
	regions_show_pause(&replay->regions, true); /* until the source has started */
	TRY(regions_suspend(&replay->regions, recorder->paused, 0));
	recorder->inbox = (struct region_inbox){ .loop = setup->loop,
						 .regions = &replay->regions,
						 .request = setup->request,
						 .set_paused = pause_for_program };
	return region_inbox_open(&recorder->inbox, command);
}

struct error *recorder_start(struct recorder *recorder, pid_t command)
{
	const uint64_t interval_ns = recorder->setup.series->rotation.interval_ns;
	struct source *source = recorder->setup.source;

	TRY(write_first_chunk(recorder));
	if (recorder->setup.trace)
		TRY(listen_for_regions(recorder, command));
	if (recorder->setup.request->stacks && source->ops->upload_table)
		recorder->preloading = command ?: getpid();
	TRY(source->ops->attach(source, recorder->setup.loop, &recorder->sink, command));
	TRY(await_preload(recorder));
	TRY(region_inbox_search(&recorder->inbox, monotonic_ns()));
	TRY(source->ops->start(source));
	regions_show_pause(&recorder->replay.regions, recorder->paused);
	recorder->sampling = recorder->part.has_ledger = true;
	recorder->cut_ns = interval_ns ? monotonic_ns() + interval_ns : UINT64_MAX;
	recorder->tick_ns = monotonic_ns() + TICK_NS;
	recorder->flush_ns = monotonic_ns() + flush_interval_ns(recorder);
	return NULL;
}

struct error *recorder_set_paused(struct recorder *recorder, bool paused)
{
	struct source *source = recorder->setup.source;
	const uint64_t before_ns = monotonic_ns();

	if (recorder->stopped_ns)
		return error_new("the recording is ending; start another recorder");
	if (paused == recorder->paused)
		return NULL;
	if (!source->ops->set_paused)
		return error_new("the %s source cannot pause; record with another --source",
				 source->name);
	TRY_ALLOC(vector_reserve(&recorder->pauses, recorder->pauses.count + 1));
	TRY(source->ops->set_paused(source, paused));
	recorder->paused = paused;
	regions_show_pause(&recorder->replay.regions, paused);

	/* So that no sample lies inside a pause. */
	recorder->pauses.items[recorder->pauses.count++] =
		(struct recording_pause){ paused ? monotonic_ns() : before_ns, paused };
	return NULL;
}

static bool queue_has_room(const struct order *order)
{
	return order->queued_bytes < MAX_QUEUED + order->stream_count * MAX_QUEUED_PER_STREAM;
}

bool recorder_is_patient(const struct recorder *recorder)
{
	return !recorder->hurry && queue_has_room(&recorder->order);
}

static struct error *replay_until(struct recorder *recorder, uint64_t limit_ns)
{
	struct order *order = &recorder->order;
	struct order_run run;
	bool blocked = false;

	while (!blocked && order_next_run(order, limit_ns, &run)) {
		TRY(replay_run(&recorder->replay, &run, recorder_is_patient(recorder), &blocked));
		order_end_run(order, &run);
		if (writer_chunk_is_full(recorder->part.writer))
			TRY(recorder_flush(recorder, WRITER_END_CHUNK));
	}
	recorder->blocked = blocked;
	if (blocked || limit_ns == UINT64_MAX)
		return NULL;
	recorder->replayed_ns = limit_ns;
	recorder->replay.time_ns = MAX(recorder->replay.time_ns, limit_ns);
	return regions_replay(&recorder->replay.regions, limit_ns);
}

static struct error *replay_pause(struct recorder *recorder)
{
	struct recording_pause *first = recorder->pauses.items, pause = *first;

	memmove(first, first + 1, --recorder->pauses.count * sizeof(*first));
	part_set_pause(&recorder->part, pause);
	recorder->flushed_ns = 0;
	TRY(regions_suspend(&recorder->replay.regions, pause.paused, pause.time_ns));
	return pause.paused ? waits_close_all(&recorder->replay.waits, pause.time_ns) : NULL;
}

static struct error *replay_due(struct recorder *recorder)
{
	uint64_t limit_ns = order_complete_ns(&recorder->order);

	if (recorder->closing > CLOSING_REPLAY)
		return NULL;
	if (recorder->stopped_ns)
		limit_ns = recorder->is_last_file ? UINT64_MAX : recorder->stopped_ns;
	if (recorder->closing && !recorder->is_last_file)
		limit_ns = MIN(limit_ns, recorder->part.end_ns);

	while (recorder->pauses.count && recorder->pauses.items[0].time_ns <= limit_ns) {
		TRY(replay_until(recorder, recorder->pauses.items[0].time_ns));
		if (recorder->blocked)
			return NULL;
		TRY(replay_pause(recorder));
	}
	return replay_until(recorder, limit_ns);
}

static struct error *rescan(struct source *source, struct map *unmapped)
{
	if (map_get(unmapped, 0, 0))
		return source->ops->rescan(source, 0);
	map_for_each(entry, unmapped)
		TRY(source->ops->rescan(source, (pid_t)entry->key));
	return NULL;
}

static struct error *rescan_after_gaps(struct recorder *recorder, uint64_t now_ns)
{
	struct source *source = recorder->setup.source;
	struct map *unmapped = &recorder->replay.unmapped;

	if (!unmapped->count || !source->ops->rescan || now_ns < recorder->rescan_ns)
		return NULL;
	recorder->rescan_ns = now_ns + RESCAN_NS;

	SCOPED(drop_error) struct error *error = rescan(source, unmapped);

	/* A shortage of memory makes gaps, and may be over by the next try. */
	if (error)
		return error->code == ENOMEM ? NULL : take(error);
	map_clear(unmapped);
	tasks_bury_the_gone(&recorder->replay.tasks, now_ns);
	return NULL;
}

static bool rests(const struct recorder *recorder, uint64_t now_ns)
{
	return recorder->paused && !recorder->pauses.count && !recorder->part.output.full &&
	       recorder->flushed_ns && now_ns < recorder->flushed_ns + PAUSED_FLUSH_NS;
}

/* A file that is ending has its ledger already, and must not find ever new jobs to wait for. */
static struct error *keep_house(struct recorder *recorder, uint64_t now_ns)
{
	if (recorder->closing > CLOSING_REPLAY)
		return NULL;
	if (!recorder->closing)
		TRY(ledgers_read(&recorder->part.ledgers));
	recorder_note_gaps(recorder);
	TRY(regions_write_sums(&recorder->replay.regions, recorder->replayed_ns, false));
	TRY(heaps_settle(&recorder->replay.heaps, recorder->replayed_ns, false));
	TRY(recorder_write_heaps(recorder));
	TRY(replay_expire(&recorder->replay));
	TRY(images_name_generated(&recorder->images, now_ns));
	TRY(images_expire(&recorder->images, now_ns));
	return rests(recorder, now_ns) ? NULL : recorder_flush(recorder, WRITER_END_CHUNK);
}

/* What a full disk costs is counted under its own cause, so the rings are still read then. */
static bool is_congested(const struct recorder *recorder)
{
	const struct output *output = &recorder->part.output;

	if (recorder->closing > CLOSING_REPLAY && !queue_has_room(&recorder->order))
		return true;
	return output_backlog(output) > recorder->setup.max_backlog && !output->full;
}

static struct error *wait_for_work(struct recorder *recorder, uint64_t deadline_ns)
{
	const bool busy = recorder->busy;

	recorder->busy = false;
	return loop_run(recorder->setup.loop, busy ? 0 : deadline_ns);
}

static struct error *write_what_is_due(struct recorder *recorder)
{
	TRY(regions_drain(&recorder->replay.regions));
	TRY(replay_due(recorder));
	if (recorder->closing < CLOSING_WRITE && !recorder->hurry) {
		TRY(recorder_embed_piece(recorder));
		if (writer_chunk_is_full(recorder->part.writer))
			TRY(recorder_flush(recorder, WRITER_END_CHUNK));
	}
	return recorder_tend_file(recorder);
}

struct error *recorder_step(struct recorder *recorder, uint64_t deadline_ns)
{
	struct source *source = recorder->setup.source;

	TRY(wait_for_work(recorder, MIN(deadline_ns, recorder->tick_ns)));

	uint64_t now_ns = monotonic_ns();

	recorder->sink.congested = is_congested(recorder);
	if (now_ns >= recorder->tick_ns) {
		recorder->tick_ns = now_ns + TICK_NS;
		TRY(source->ops->tick(source));
	}
	TRY(region_inbox_search(&recorder->inbox, now_ns));
	TRY(write_what_is_due(recorder));
	TRY(rescan_after_gaps(recorder, now_ns));
	if (now_ns < recorder->flush_ns)
		return NULL;
	recorder->flush_ns = now_ns + flush_interval_ns(recorder);
	return keep_house(recorder, now_ns);
}

static struct error *stop_source(struct recorder *recorder)
{
	recorder->sampling = false;
	recorder->stopped_ns = monotonic_ns();
	region_inbox_close(&recorder->inbox);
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

int recorder_disk_full(const struct recorder *recorder)
{
	return recorder->part.output.full;
}

struct recorder_summary recorder_summarize(const struct recorder *recorder)
{
	const struct part *part = &recorder->part;
	const struct series *series = recorder->setup.series;
	struct recorder_summary summary = {
		.samples = recorder->replay.samples,
		.bytes = part->earlier_bytes + part->output.written,
		.gaps = recorder->replay.gaps,
		.ledger = ledgers_sum(&part->ledgers),
		.files_left_out = recorder->embedder.files_left_out,
		.first_left_out = recorder->embedder.first_left_out,
		.path = series->path,
		.files = series->finished,
		.files_deleted = series->budget.deleted,
		.paused = recorder->paused,
		.stopped = recorder->stopped_ns,
		.disk_full = part->output.full,
		.last_file_void = part->is_void,
	};

	count_cuts(recorder->replay.stops, &summary);
	return summary;
}

struct error *recorder_finish(struct recorder *recorder, struct recorder_summary *summary)
{
	TRY(stop_source(recorder));
	recorder->busy = true;
	while (recorder->closing != CLOSING_DONE) {
		TRY(wait_for_work(recorder, monotonic_ns() + TICK_NS));
		TRY(write_what_is_due(recorder));
	}
	*summary = recorder_summarize(recorder);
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
	region_inbox_close(&recorder->inbox);
	replay_free(&recorder->replay);
	images_free(&recorder->images);
	embedder_free(&recorder->embedder);
	order_free(&recorder->order);
	part_free(&recorder->part);
	vector_free(&recorder->pauses);
	free(recorder);
}
