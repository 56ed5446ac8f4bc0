// SPDX-License-Identifier: GPL-2.0-only
/*
 * Values as measured hang on instructions, which hpcprof leaves out of the tree. So a context's own
 * cost is its inclusive value less those of its children in the tree.
 */
#include "formats/hpctoolkit.h"

#include <errno.h>
#include <strings.h>

#include "base/progress.h"
#include "formats/hpctoolkit_contexts.h"
#include "formats/importers.h"
#include "formats/rounding.h"

#define TRACE_EVENT "trace_records"
#define VALUE_IDS (UINT16_MAX + 1)

enum {
	SECTION_GENERAL,
	SECTION_ID_NAMES,
	SECTION_METRICS
};

enum {
	SCOPE_POINT = 1,
	SCOPE_EXECUTION = 2
};

/* Offsets in the structures, and their least sizes. */
enum {
	METRIC_NAME = 0x00,
	METRIC_INSTANCES = 0x08,
	METRIC_INSTANCE_COUNT = 0x18,
	METRIC_SIZE = 0x1c,
	INSTANCE_SCOPE = 0x00,
	INSTANCE_ID = 0x08,
	INSTANCE_SIZE = 0x0a,
	SCOPE_KIND = 0x08,

	PROFILE_VALUE_COUNT = 0x00,
	PROFILE_VALUES = 0x08,
	PROFILE_CONTEXT_COUNT = 0x10,
	PROFILE_CONTEXTS = 0x18,
	PROFILE_TUPLE = 0x20,
	PROFILE_FLAGS = 0x28,
	PROFILE_SIZE = 0x2c,
	VALUE_SIZE = 10, /* a metric's ID, and a double */
	INDEX_SIZE = 12, /* a context's ID, and its first value */
	ID_SIZE = 16,

	TRACE_PROFILE = 0x00,
	TRACE_START = 0x08,
	TRACE_END = 0x10,
	TRACE_SIZE = 0x18,
	RECORD_SIZE = 12, /* a time, and a context's ID */
};

struct metric {
	struct recording_event event;
	struct rounding rounding;
	bool is_inclusive, has_values;
	uint8_t number; /* as an event */
};

/* What one thread spent of one metric in one context. */
struct own_cost {
	uint32_t context, metric;
	long double value;
};

struct reader {
	struct import *import;
	struct database_file *meta, *profiles, *traces;
	struct builder builder;
	struct database_contexts contexts;

	VECTOR(struct metric) metrics;
	uint32_t *metric_of; /* by a value's ID: an index plus 1, or 0 for a value of no use */
	struct buffer left_out;
	uint8_t trace_event;

	struct database_array profile_list;
	uint32_t *threads; /* by profile; 0 for a summary */
	size_t thread_count;
	INTERNED(struct own_cost) costs;
	uint64_t unplaced; /* values and records of contexts that are not in the tree */
};

static void reader_free(struct reader *reader)
{
	builder_free(&reader->builder);
	database_contexts_free(&reader->contexts);
	vector_free(&reader->metrics);
	free(reader->metric_of);
	buffer_free(&reader->left_out);
	free(reader->threads);
	interned_free(&reader->costs);
}

/* The array with which most sections begin: a pointer, a count and a stride. */
static struct database_array section_array(struct database_file *file, size_t section, size_t size)
{
	uint64_t at = database_section(file, section);

	return database_array(file, database_pointer(file, at, 0), database_number(file, at, 8, 4),
			      database_number(file, at, 12, 1), size);
}

/* Arrays of one kind never overlap. If they could, a small file would take any time to read. */
static void claim(struct database_file *file, const struct database_array *array, uint64_t *claimed)
{
	*claimed += array->count * array->stride;
	if (*claimed > file->import.file.size)
		database_fail(file, array->offset, "arrays overlap");
}

/* It ends the name, as in "CPUTIME (sec)". */
static void set_unit(struct recording_event *event)
{
	const char *last = strrchr(event->name, '(');
	char unit[16] = "";

	if (last && sscanf(last, "(%15[^)]", unit) == 1 && event_set_time_unit(event, unit))
		return;
	event->unit = !strcmp(unit, "B") || !strcasecmp(unit, "bytes") ? "bytes" : "events";
}

static struct error *add_metric(struct reader *reader, const char *name,
				const struct database_array *instances)
{
	struct database_file *meta = reader->meta;
	struct metric metric = { .event = { .name = name, .summed = true } };
	uint64_t chosen = 0;

	for (uint64_t i = 0; i < instances->count && !metric.is_inclusive; i++) {
		uint64_t instance = database_item(instances, i);
		uint8_t scope = database_number(
			meta, database_pointer(meta, instance, INSTANCE_SCOPE), SCOPE_KIND, 1);

		metric.is_inclusive = scope == SCOPE_EXECUTION;
		if (metric.is_inclusive || scope == SCOPE_POINT)
			chosen = instance;
	}
	if (!chosen) {
		if (reader->left_out.size < KIB)
			buffer_printf(&reader->left_out, "%s%s", reader->left_out.size ? ", " : "",
				      name);
		return NULL;
	}

	uint32_t *number = &reader->metric_of[database_number(meta, chosen, INSTANCE_ID, 2)];

	if (*number)
		database_fail(meta, chosen, "two metrics have one ID");
	set_unit(&metric.event);
	TRY_ALLOC(vector_push(&reader->metrics, metric));
	*number = reader->metrics.count;
	return NULL;
}

static struct error *read_metrics(struct reader *reader)
{
	struct database_file *meta = reader->meta;
	struct database_array metrics = section_array(meta, SECTION_METRICS, METRIC_SIZE);
	uint8_t stride = database_number(meta, database_section(meta, SECTION_METRICS), 13, 1);
	uint64_t claimed = 0;

	TRY_ALLOC(reader->metric_of = calloc(VALUE_IDS, sizeof(*reader->metric_of)));
	for (uint64_t i = 0; i < metrics.count && !meta->fault; i++) {
		uint64_t metric = database_item(&metrics, i);
		struct database_array instances =
			database_array(meta, database_pointer(meta, metric, METRIC_INSTANCES),
				       database_number(meta, metric, METRIC_INSTANCE_COUNT, 2),
				       stride, INSTANCE_SIZE);

		claim(meta, &instances, &claimed);
		TRY(add_metric(reader, database_string(meta, metric, METRIC_NAME), &instances));
	}
	return database_fault(meta);
}

static bool is_summary(struct reader *reader, uint64_t index)
{
	uint64_t profile = database_item(&reader->profile_list, index);

	return !index || database_number(reader->profiles, profile, PROFILE_FLAGS, 4) & 1;
}

static struct database_array values_of(struct database_file *file, uint64_t profile)
{
	return database_array(file, database_pointer(file, profile, PROFILE_VALUES),
			      database_number(file, profile, PROFILE_VALUE_COUNT, 8), VALUE_SIZE,
			      VALUE_SIZE);
}

static struct database_array contexts_of(struct database_file *file, uint64_t profile)
{
	return database_array(file, database_pointer(file, profile, PROFILE_CONTEXTS),
			      database_number(file, profile, PROFILE_CONTEXT_COUNT, 4), INDEX_SIZE,
			      INDEX_SIZE);
}

static struct database_array ids_of(struct database_file *file, uint64_t profile)
{
	uint64_t tuple = database_pointer(file, profile, PROFILE_TUPLE);

	return database_array(file, tuple + 8, tuple ? database_number(file, tuple, 0, 2) : 0,
			      ID_SIZE, ID_SIZE);
}

/* Counts the threads, and finds the metrics in use: a GPU's run defines hundreds. */
static struct error *survey_profiles(struct reader *reader)
{
	struct database_file *file = reader->profiles;
	uint64_t claimed = 0, claimed_ids = 0;

	reader->profile_list = section_array(file, 0, PROFILE_SIZE);
	for (uint64_t i = 0; i < reader->profile_list.count && !file->fault; i++) {
		uint64_t profile = database_item(&reader->profile_list, i);

		if (is_summary(reader, i))
			continue;

		struct database_array values = values_of(file, profile);
		struct database_array contexts = contexts_of(file, profile);
		struct database_array ids = ids_of(file, profile);

		claim(file, &values, &claimed);
		claim(file, &contexts, &claimed);
		claim(file, &ids, &claimed_ids);
		reader->thread_count++;
		for (uint64_t at = 0; at < values.count; at++) {
			uint16_t id = database_number(file, database_item(&values, at), 0, 2);

			if (reader->metric_of[id])
				reader->metrics.items[reader->metric_of[id] - 1].has_values = true;
		}
	}
	return database_fault(file);
}

static const char *title_of(struct database_file *meta)
{
	return database_string(meta, database_section(meta, SECTION_GENERAL), 0);
}

static struct error *describe_run(struct reader *reader)
{
	SCOPED(drop_vector) VECTOR(struct recording_event) events = { 0 };
	char count[24];
	struct recording_tag tag = { "profiles", count };
	struct recording_run run = {
		.recorder = "HPCToolkit", .stacks = true, .tags = &tag, .tag_count = 1
	};
	bool any_in_use = false;

	snprintf(count, sizeof(count), "%zu", reader->thread_count);
	vector_for_each(metric, &reader->metrics)
		any_in_use |= metric->has_values;
	vector_for_each(metric, &reader->metrics) {
		metric->number = events.count;
		metric->rounding.event = &metric->event;
		if (metric->has_values || !any_in_use)
			TRY_ALLOC(vector_push(&events, metric->event));
	}
	if (reader->traces) {
		uint64_t section = database_section(reader->traces, 0);

		reader->trace_event = events.count;
		TRY_ALLOC(vector_push(&events, (struct recording_event){ .name = TRACE_EVENT }));
		run.start_wall_ns = database_number(reader->traces, section, 0x10, 8);
		if (run.start_wall_ns > INT64_MAX) /* as in an empty trace */
			run.start_wall_ns = 0;
		run.start_ns = reader->import->summary->end_ns = run.start_wall_ns;
	}
	run.events = events.items;
	run.event_count = events.count;
	TRY(builder_begin(&reader->builder, &run));
	if (!reader->left_out.size)
		return NULL;
	return import_note(reader->import, "these metrics do not add up, and are left out: %s",
			   buffer_text(&reader->left_out));
}

/*
 * A profile is known by a tuple such as NODE 0, RANK 3, THREAD 1. The rank, or else the node, is
 * its process, and what follows that names the thread.
 */
static struct error *define_thread(struct reader *reader, uint64_t index)
{
	struct database_file *meta = reader->meta, *file = reader->profiles;
	struct database_array ids = ids_of(file, database_item(&reader->profile_list, index));
	uint64_t kinds = database_section(meta, SECTION_ID_NAMES);
	struct recording_thread thread = { .tid = index, .process_name = title_of(meta) };
	SCOPED(buffer_free) struct buffer name = { 0 };
	bool has_rank = false;

	for (uint64_t i = 0; i < ids.count && name.size < KIB; i++) {
		uint8_t kind = database_number(file, database_item(&ids, i), 0, 1);
		uint32_t id = database_number(file, database_item(&ids, i), 4, 4);
		const char *word = "?";

		if (kind < database_number(meta, kinds, 8, 1))
			word = database_string(meta, database_pointer(meta, kinds, 0),
					       kind * sizeof(uint64_t));
		if (!strcmp(word, "RANK") || (!has_rank && !strcmp(word, "NODE"))) {
			has_rank = !strcmp(word, "RANK");
			thread.pid = id;
		} else {
			buffer_printf(&name, "%s%s %u", name.size ? " " : "", word, id);
		}
	}
	TRY(database_fault(meta));
	thread.name = buffer_text(&name);
	return builder_thread(&reader->builder, &thread, &reader->threads[index]);
}

static struct error *add_cost(struct reader *reader, uint32_t context, uint32_t metric,
			      long double value)
{
	struct own_cost empty = { context, metric, 0 };
	uint32_t number = intern(&reader->costs, &empty, metric);

	TRY_ALLOC(number);
	reader->costs.items[number].value += value;
	return NULL;
}

static struct error *take_value(struct reader *reader, uint32_t id, uint64_t at)
{
	uint32_t number = reader->metric_of[database_number(reader->profiles, at, 0, 2)], context;
	uint64_t bits = database_number(reader->profiles, at, 2, 8);
	double value;

	if (!number)
		return NULL;
	memcpy(&value, &bits, sizeof(value));

	bool is_in_tree = database_contexts_find(&reader->contexts, id, &context);

	if (!reader->metrics.items[number - 1].is_inclusive) {
		reader->unplaced += !is_in_tree;
		return add_cost(reader, context, number - 1, value);
	}
	if (!is_in_tree)
		return NULL;
	if (context)
		TRY(add_cost(reader, reader->contexts.all.items[context].parent, number - 1,
			     -value));
	return add_cost(reader, context, number - 1, value);
}

static struct error *put_costs(struct reader *reader, uint32_t thread, uint64_t offset)
{
	interned_for_each(cost, &reader->costs) {
		struct metric *metric = &reader->metrics.items[cost->metric];
		struct recording_sample sample = { .thread = thread, .event = metric->number };

		/* The global context need not have values of its own. */
		if (!cost->context && cost->value < 0)
			continue;
		TRY(rounding_take(&metric->rounding, &reader->profiles->import, offset, cost->value,
				  &sample.weight));
		if (sample.weight)
			TRY(database_contexts_place(&reader->contexts, cost->context, &sample));
		TRY(builder_sample(&reader->builder, &sample));
	}
	interned_free(&reader->costs);
	return NULL;
}

static struct error *read_profile(struct reader *reader, uint64_t index)
{
	struct database_file *file = reader->profiles;
	uint64_t profile = database_item(&reader->profile_list, index), end = 0;
	struct database_array values = values_of(file, profile);
	struct database_array contexts = contexts_of(file, profile);

	for (uint64_t i = 0; i < contexts.count; i++) {
		uint64_t entry = database_item(&contexts, i), start = end;
		uint32_t id = database_number(file, entry, 0, 4);

		end = i + 1 < contexts.count ? database_number(file, entry + INDEX_SIZE, 4, 8)
					     : values.count;
		if (database_number(file, entry, 4, 8) != start || end < start ||
		    end > values.count)
			return import_damaged(&file->import, entry, "values are out of order");
		for (; start < end; start++)
			TRY(take_value(reader, id, database_item(&values, start)));
	}
	if (end != values.count)
		return import_damaged(&file->import, profile, "values belong to no context");
	input_file_release(&file->import.file, values.offset, values.count * VALUE_SIZE);
	return put_costs(reader, reader->threads[index], values.offset);
}

static struct error *read_trace(struct reader *reader, uint64_t trace, uint64_t *claimed)
{
	struct database_file *file = reader->traces;
	uint32_t profile = database_number(file, trace, TRACE_PROFILE, 4), context;
	uint64_t start = database_pointer(file, trace, TRACE_START);
	uint64_t size = database_pointer(file, trace, TRACE_END) - start;
	struct database_array records =
		database_array(file, start, size / RECORD_SIZE, RECORD_SIZE, RECORD_SIZE);
	uint64_t *end_ns = &reader->import->summary->end_ns;

	claim(file, &records, claimed);
	if (size % RECORD_SIZE || profile >= reader->profile_list.count ||
	    !reader->threads[profile])
		database_fail(file, trace, "a trace is cut short, or belongs to no profile");
	for (uint64_t i = 0; i < records.count && !file->fault; i++) {
		uint64_t record = database_item(&records, i);
		struct recording_sample sample = { .time_ns = database_number(file, record, 0, 8),
						   .weight = 1,
						   .thread = reader->threads[profile],
						   .event = reader->trace_event };

		if (sample.time_ns > INT64_MAX)
			return import_damaged(&file->import, record, "a time is out of range");
		reader->unplaced += !database_contexts_find(
			&reader->contexts, database_number(file, record, 8, 4), &context);
		TRY(database_contexts_place(&reader->contexts, context, &sample));
		TRY(builder_sample(&reader->builder, &sample));
		*end_ns = MAX(*end_ns, sample.time_ns);
	}
	input_file_release(&file->import.file, start, records.count * RECORD_SIZE);
	return database_fault(file);
}

static struct error *read_traces(struct reader *reader)
{
	struct database_array traces = section_array(reader->traces, 0, TRACE_SIZE);
	uint64_t claimed = 0;

	progress_begin(traces.count, "reading %s", reader->traces->import.name);
	for (uint64_t i = 0; i < traces.count; i++) {
		TRY(read_trace(reader, database_item(&traces, i), &claimed));
		progress_at(i);
	}
	return database_fault(reader->traces);
}

struct error *hpctoolkit_read(struct import *import, struct database_file *meta,
			      struct database_file *profiles, struct database_file *traces)
{
	SCOPED(reader_free)
	struct reader reader = { .import = import,
				 .meta = meta,
				 .profiles = profiles,
				 .traces = traces,
				 .builder.import = import,
				 .contexts = { .meta = meta, .builder = &reader.builder } };

	TRY(read_metrics(&reader));
	TRY(database_contexts_read(&reader.contexts));
	TRY(survey_profiles(&reader));
	TRY(describe_run(&reader));
	TRY_ALLOC(reader.threads = calloc(reader.profile_list.count + 1, sizeof(*reader.threads)));
	progress_begin(reader.profile_list.count, "reading %s", profiles->import.name);
	for (uint64_t i = 0; i < reader.profile_list.count; i++) {
		if (is_summary(&reader, i))
			continue;
		TRY(define_thread(&reader, i));
		TRY(read_profile(&reader, i));
		progress_at(i);
	}
	if (traces)
		TRY(read_traces(&reader));
	vector_for_each(metric, &reader.metrics)
		TRY(rounding_note(&metric->rounding, import));
	if (!reader.unplaced)
		return NULL;
	return import_note(import, "%ju records have no stack, as meta.db lacks their contexts",
			   (uintmax_t)reader.unplaced);
}

static struct error *read_database(struct import *import)
{
	SCOPED(database_close) struct database_file meta = { 0 };
	SCOPED(database_close) struct database_file profiles = { 0 };
	SCOPED(database_close) struct database_file traces = { 0 };

	/* Were any part to stand for the whole, `*.db` would count it four times. */
	if (!database_is_part(&import->file, DATABASE_META) &&
	    strcmp(basename(import->path), "meta.db"))
		return import_refused(import, strlen(HPCTOOLKIT_MAGIC),
				      "it is only a part of a database; name its directory");
	TRY(database_adopt(&meta, import, DATABASE_META, &import->file));
	TRY(database_open(&profiles, import, DATABASE_PROFILES));

	SCOPED(drop_error) struct error *no_trace = database_open(&traces, import, DATABASE_TRACES);

	if (no_trace && no_trace->code != ENOENT)
		return take(no_trace);
	return hpctoolkit_read(import, &meta, &profiles, no_trace ? NULL : &traces);
}

static bool is_database(const uint8_t *head, size_t size)
{
	return size >= strlen(HPCTOOLKIT_MAGIC) &&
	       !memcmp(head, HPCTOOLKIT_MAGIC, strlen(HPCTOOLKIT_MAGIC));
}

const struct importer hpctoolkit_importer = {
	.what = "HPCToolkit",
	.recognises = is_database,
	.read = read_database,
};
