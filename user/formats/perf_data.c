// SPDX-License-Identifier: GPL-2.0-only
/* Imports what `perf record` writes: a survey of the file, then a replay in time order. */
#include "formats/importers.h"
#include "formats/perf_data_maps.h"
#include "formats/perf_data_order.h"
#include "formats/perf_data_run.h"
#include "formats/perf_data_stacks.h"

/* The visitor's look-ups miss the cache less, and overlap, when they come together. */
#define BATCH_SIZE 512

struct perf_data {
	struct builder builder;
	struct perf_header header;
	struct perf_order order;
	struct perf_run run;
	struct perf_images images;
	struct perf_tasks tasks;
	struct perf_stacks stacks;
	struct map readings; /* each counter's last */
	VECTOR(struct recording_sample) batch;
};

static void perf_data_free(struct perf_data *perf)
{
	map_free(&perf->readings);
	vector_free(&perf->batch);
	perf_stacks_free(&perf->stacks);
	perf_tasks_free(&perf->tasks);
	perf_images_free(&perf->images);
	perf_order_free(&perf->order);
	perf_header_free(&perf->header);
	builder_free(&perf->builder);
}

static struct error *survey(void *context, const struct import *import, struct perf_record *record,
			    uint64_t time_ns)
{
	struct perf_data *perf = context;

	if (record->type == PERF_RECORD_MMAP2)
		return perf_mapping_survey(&perf->images, record, time_ns);
	return perf_run_survey(&perf->run, import, record);
}

static struct error *flush(struct perf_data *perf)
{
	size_t count = perf->batch.count;

	perf->batch.count = 0;
	return count ? IMPORT_VISIT(perf->builder.import, samples, perf->batch.items, count) : NULL;
}

static struct error *store(struct perf_data *perf, struct perf_data_event *event,
			   const struct perf_sample *sample, struct recording_sample resolved)
{
	if (!event || event->number == PERF_DATA_LEFT_OUT) {
		perf->run.strangers++;
		return NULL;
	}
	event->stored++;
	resolved.event = event->number;
	resolved.data_address = event->has_addresses ? sample->address : 0;
	TRY_ALLOC(vector_push(&perf->batch, resolved));
	return perf->batch.count == BATCH_SIZE ? flush(perf) : NULL;
}

/* Each counter of a group gets what it has counted since it was last read. */
static struct error *store_readings(struct perf_data *perf, struct perf_sample *sample,
				    struct recording_sample resolved)
{
	/* Inherited counters share an ID, and each thread reads its own. */
	const uint32_t reader = sample->event->inherited ? sample->tid : 0;
	uint64_t id, value;

	while (perf_sample_next_counter(sample, &id, &value)) {
		uint64_t last = map_get(&perf->readings, id, reader);

		if (!value || value == last)
			continue;
		TRY_ALLOC(map_put(&perf->readings, id, reader, value));
		resolved.weight = value > last ? value - last : value;
		TRY(store(perf, perf_header_event(&perf->header, id), sample, resolved));
	}
	return NULL;
}

static struct error *replay_sample(struct perf_data *perf, const struct import *import,
				   struct perf_record *record, uint64_t time_ns)
{
	struct recording_sample resolved = { .time_ns = time_ns };
	struct perf_thread *thread;
	struct perf_sample sample;

	if (!perf_sample_read_head(&perf->header, record, &sample))
		return store(perf, NULL, &sample, resolved);
	perf_sample_read_rest(record, &sample);
	TRY(perf_record_check(import, record));

	/* Tasks outside perf's PID namespace share the idle task's ID. */
	if (!sample.pid && (sample.mode == PERF_RECORD_MISC_USER || sample.abi))
		sample.pid = sample.tid = PERF_DATA_NO_TASK;
	TRY(perf_tasks_sampled(&perf->tasks, sample.pid, sample.tid, &thread));
	TRY(perf_stacks_find(&perf->stacks, &sample, thread->process->space, &resolved));
	resolved.thread = thread->number;
	resolved.cpu = sample.cpu;
	if (perf_event_reads_counters(sample.event))
		return store_readings(perf, &sample, resolved);
	resolved.weight = sample.event->sample_type & PERF_SAMPLE_PERIOD
				  ? sample.period
				  : perf_event_period(sample.event);
	return store(perf, sample.event, &sample, resolved);
}

static struct error *replay(void *context, const struct import *import, struct perf_record *record,
			    uint64_t time_ns)
{
	struct perf_data *perf = context;

	if (likely(record->type == PERF_RECORD_SAMPLE))
		return replay_sample(perf, import, record, time_ns);
	TRY(perf_tasks_replay(&perf->tasks, import, record, time_ns));
	return perf_record_check(import, record);
}

static void warn_unfinished(const struct import *import, uint64_t offset, const char *cause)
{
	struct recording_summary *summary = import->summary;

	summary->finished = false;
	snprintf(summary->warning, sizeof(summary->warning), "%.256s ends early, at offset %ju: %s",
		 import->name, (uintmax_t)offset, cause);
}

static void check_ending(const struct perf_data *perf, const struct import *import)
{
	const struct perf_header *header = &perf->header;

	if (header->missing_at)
		warn_unfinished(import, header->missing_at,
				"some of its description is missing; copy it again");
	vector_for_each(part, &perf->order.parts)
		if ((*part)->stream.cut_at)
			warn_unfinished(
				&(*part)->import, (*part)->stream.cut_at,
				"it is cut short, and only the samples before that are shown; copy it again");
	if (header->was_killed)
		warn_unfinished(
			import, import->file.size,
			"perf was killed or is still running, so its last samples and its build IDs are missing; end perf with Ctrl-C");
}

static struct error *note_gaps(const struct perf_data *perf, const struct import *import)
{
	uint64_t aux_bytes = 0;

	vector_for_each(part, &perf->order.parts)
		aux_bytes += (*part)->stream.aux_bytes;
	TRY(perf_note_count(
		import, aux_bytes, "byte",
		"of hardware trace left out; `perf inject --itrace` turns traces into samples"));
	TRY(perf_note_count(import, perf->order.late, "record",
			    "came too far out of time order to sort, so some names may be wrong"));
	TRY(perf_note_count(import, perf->stacks.foreign, "sample",
			    "without a user stack, as hprof unwinds only those of x86 and arm64"));
	TRY(perf_note_count(import, perf->stacks.deferred, "sample",
			    "without a user stack, as it was deferred; record without `defer`"));
	if (perf->stacks.by_frame_pointer)
		TRY(import_note(
			import,
			"perf followed frame pointers, so code built without them lacks its callers; record with --call-graph dwarf, or with hprof"));
	return NULL;
}

static struct error *read_perf_data(struct import *import)
{
	SCOPED(perf_data_free)
	struct perf_data perf = {
		.builder.import = import,
		.run.header = &perf.header,
		.images = { .builder = &perf.builder, .header = &perf.header },
		.tasks.images = &perf.images,
		.stacks.tasks = &perf.tasks,
	};

	TRY(perf_header_read(&perf.header, import));
	TRY(perf_order_open(&perf.order, import, &perf.header));
	TRY(perf_order_survey(&perf.order, survey, &perf));
	if (!perf.header.events.count)
		return import_damaged(import, perf.order.parts.items[0]->stream.at,
				      "it ends without having described an event");
	check_ending(&perf, import);
	import->summary->end_ns = perf.run.last_ns;
	perf.images.origin = perf_origin_find(import, &perf.header, perf.run.last_ns);
	TRY(perf_run_begin(&perf.run, &perf.builder));
	TRY(perf_order_replay(&perf.order, replay, &perf));
	TRY(flush(&perf));
	TRY(perf_images_finish(&perf.images));
	TRY(perf_run_end(&perf.run, import));
	return note_gaps(&perf, import);
}

const struct importer perf_data_importer = {
	.what = "perf.data",
	.recognises = perf_header_recognises,
	.read = read_perf_data,
};
