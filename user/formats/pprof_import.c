// SPDX-License-Identifier: GPL-2.0-only
/* Reads pprof's profiles. */
#include "base/progress.h"
#include "base/text.h"
#include "formats/importers.h"
#include "formats/marks.h"
#include "formats/named_threads.h"
#include "formats/pprof_tables.h"
#include "formats/text_input.h"

#define CUT_FRAME UINT32_MAX
#define MAX_COMMENT_SIZE (4 * KIB)
#define MAX_LABELS_NAMED 8

struct metric {
	const char *name, *unit;
	const struct metric *counts; /* NULL, or the one that has the number of its samples */
	uint8_t event;
};

struct mapping {
	const char *path;
	struct image_id id;
	uint64_t start, end, file_offset;
	bool has_functions;
};

struct function {
	const char *name, *file;
	bool guessed;
};

struct pprof_reader {
	struct pprof_tables tables;
	struct builder builder;
	struct named_threads threads;
	struct metric metrics[RECORDING_MAX_EVENTS];
	const char *program; /* or NULL */

	/* What has been used so far. The maps are by ID, and count from 1. */
	VECTOR(struct mapping) mappings;
	VECTOR(struct function) functions;
	struct map mapping_numbers, function_numbers, frames;

	VECTOR(struct recording_scope) scopes;
	struct map other_labels;
	struct buffer other_label_names;
};

static void reader_free(struct pprof_reader *reader)
{
	pprof_tables_free(&reader->tables);
	builder_free(&reader->builder);
	named_threads_free(&reader->threads);
	vector_free(&reader->mappings);
	vector_free(&reader->functions);
	map_free(&reader->mapping_numbers);
	map_free(&reader->function_numbers);
	map_free(&reader->frames);
	vector_free(&reader->scopes);
	map_free(&reader->other_labels);
	buffer_free(&reader->other_label_names);
}

/* Go's own build IDs are not hexadecimal, and are of no use in finding a file. */
static struct image_id parse_build_id(const char *text)
{
	struct image_id id = { .kind = IMAGE_ID_BUILD }, none = { 0 };
	struct cursor digits = cursor_of(text);

	while (cursor_left(&digits) && id.size < IMAGE_ID_MAX_SIZE) {
		struct cursor pair = cursor_part(&digits, 2);

		id.bytes[id.size++] = take_number(&pair, 16);
		if (pair.failed || cursor_left(&pair))
			return none;
	}
	return id.size && !cursor_left(&digits) ? id : none;
}

static struct error *find_mapping(struct pprof_reader *reader, size_t offset, uint64_t id,
				  struct mapping *mapping)
{
	const struct pprof_tables *tables = &reader->tables;
	uint64_t number = map_get(&reader->mapping_numbers, id, 0);
	SCOPED(drop_message) Pprof__Mapping *record = NULL;
	const char *build_id;

	*mapping = number ? reader->mappings.items[number - 1] : (struct mapping){ .path = "" };
	if (number || !id)
		return NULL;
	TRY(pprof_look_up(tables, &tables->mappings, id, &offset, &pprof__mapping__descriptor,
			  &record));
	TRY(pprof_text(tables, offset, record->path_text, &mapping->path));
	TRY(pprof_text(tables, offset, record->build_id_text, &build_id));
	*mapping =
		(struct mapping){ mapping->path, parse_build_id(build_id), record->start,
				  record->end,	 record->file_offset,	   record->has_functions };
	TRY_ALLOC(vector_push(&reader->mappings, *mapping) &&
		  map_put(&reader->mapping_numbers, id, 0, reader->mappings.count));
	return NULL;
}

static struct error *find_function(struct pprof_reader *reader, size_t offset, uint64_t id,
				   struct function *function)
{
	struct pprof_tables *tables = &reader->tables;
	uint64_t number = map_get(&reader->function_numbers, id, 0);
	SCOPED(drop_message) Pprof__Function *record = NULL;
	const char *symbol;

	*function = number ? reader->functions.items[number - 1] : (struct function){ .name = "" };
	if (number || !id)
		return NULL;
	TRY(pprof_look_up(tables, &tables->functions, id, &offset, &pprof__function__descriptor,
			  &record));
	TRY(pprof_text(tables, offset, record->name_text, &function->name));
	TRY(pprof_text(tables, offset, record->symbol_text, &symbol));
	TRY(pprof_text(tables, offset, record->file_text, &function->file));

	struct cursor name = cursor_of(function->name);

	function->guessed = take_suffix(&name, MARK_GUESSED);
	/* A mangled name tells overloads apart, and is then shown as in hprof's own recordings. */
	if (!cursor_left(&name) || text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R"))
		function->name = symbol;
	else
		TRY_ALLOC(function->name = keep_text(&tables->pool, name));
	TRY_ALLOC(vector_push(&reader->functions, *function) &&
		  map_put(&reader->function_numbers, id, 0, reader->functions.count));
	return NULL;
}

/* Readers name it themselves, if they find a file with this build ID. */
static struct error *add_address(struct builder *builder, const struct mapping *mapping,
				 uint64_t address, uint32_t *number)
{
	bool in_file = *mapping->path && *mapping->path != '[' && address >= mapping->start &&
		       address < mapping->end;
	struct recording_frame frame = {
		.offset = in_file ? address - mapping->start + mapping->file_offset : address
	};

	TRY(builder_image(builder, in_file ? IMAGE_FILE : IMAGE_UNKNOWN, mapping->path,
			  in_file ? &mapping->id : NULL, &frame.image));
	return builder_frame(builder, &frame, number);
}

static struct error *add_frame(struct pprof_reader *reader, size_t offset, uint64_t id,
			       uint32_t *frame)
{
	const struct pprof_tables *tables = &reader->tables;
	SCOPED(drop_message) Pprof__Location *location = NULL;
	bool guessed = false, named = false;
	struct mapping mapping;
	uint32_t image;

	TRY(pprof_look_up(tables, &tables->locations, id, &offset, &pprof__location__descriptor,
			  &location));
	TRY(find_mapping(reader, offset, location->mapping, &mapping));
	reader->scopes.count = 0;
	for (size_t i = location->n_lines; i--;) {
		uint64_t line = location->lines[i]->line;
		struct function function;

		TRY(find_function(reader, offset, location->lines[i]->function, &function));
		if (location->n_lines == 1 && !location->mapping &&
		    !strcmp(function.name, MARK_CUT)) {
			*frame = CUT_FRAME;
			return NULL;
		}
		guessed |= function.guessed;
		named |= *function.name;
		TRY_ALLOC(vector_push(
			&reader->scopes,
			(struct recording_scope){ function.name, function.file,
						  .line = line <= UINT32_MAX ? line : 0 }));
	}
	if (!named && location->address && !mapping.has_functions)
		return add_address(&reader->builder, &mapping, location->address, frame);
	TRY(builder_image(&reader->builder, IMAGE_NAMED, mapping.path, &mapping.id, &image));
	return builder_named_frame(&reader->builder, image, reader->scopes.items,
				   reader->scopes.count, guessed, frame);
}

static struct error *find_stack(struct pprof_reader *reader, size_t offset,
				const Pprof__Sample *record, struct recording_sample *sample)
{
	if (record->n_locations > IMPORT_MAX_DEPTH)
		return import_refused(
			reader->tables.import, offset,
			"a stack has more than the limit of %d frames; have its tool write shorter stacks",
			IMPORT_MAX_DEPTH);
	for (size_t i = record->n_locations; i--;) {
		uint32_t frame = map_get(&reader->frames, record->locations[i], 0);

		if (!frame) {
			TRY(add_frame(reader, offset, record->locations[i], &frame));
			TRY_ALLOC(map_put(&reader->frames, record->locations[i], 0, frame));
		}
		if (frame == CUT_FRAME)
			sample->stop = STOP_OF_MARK_CUT;
		else
			TRY(builder_stack(&reader->builder, sample->stack, frame, &sample->stack));
	}
	return NULL;
}

/* Each profiler spells these in its own way. */
static bool apply_label(struct named_thread *thread, const char *key, const char *text,
			uint64_t number)
{
	static const struct {
		const char *key;
		bool of_thread, is_id;
	} labels[] = {
		{ "pid", false, true },		{ "process_id", false, true },
		{ "tid", true, true },		{ "thread_id", true, true },
		{ "thread id", true, true },	{ "comm", false, false },
		{ "process", false, false },	{ "process_name", false, false },
		{ "thread", true, false },	{ "thread_name", true, false },
		{ "thread name", true, false }, { "thread_comm", true, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		if (strcmp(key, labels[i].key))
			continue;
		if (*text && !(labels[i].is_id && text_to_count(text, &number)))
			*(labels[i].of_thread ? &thread->name : &thread->process_name) = text;
		else
			*(labels[i].of_thread ? &thread->tid : &thread->pid) =
				number ^ number >> 32;
		return true;
	}
	return false;
}

static struct error *find_thread(struct pprof_reader *reader, size_t offset,
				 const Pprof__Sample *record, uint32_t *number)
{
	struct named_thread thread = { .process_name = reader->program };
	struct map *others = &reader->other_labels;

	for (size_t i = 0; i < record->n_labels; i++) {
		const char *key, *text;

		TRY(pprof_text(&reader->tables, offset, record->labels[i]->key_text, &key));
		TRY(pprof_text(&reader->tables, offset, record->labels[i]->value_text, &text));
		if (apply_label(&thread, key, text, record->labels[i]->number) ||
		    others->count > MAX_LABELS_NAMED || map_get(others, (uintptr_t)key, 0))
			continue;
		buffer_printf(&reader->other_label_names, "%s%.64s", others->count ? ", " : "",
			      others->count < MAX_LABELS_NAMED ? key : "...");
		TRY_ALLOC(map_put(others, (uintptr_t)key, 0, true));
	}
	return named_threads_find(&reader->threads, &reader->builder, thread, number);
}

static struct error *read_sample(struct pprof_reader *reader, size_t offset)
{
	const struct pprof_tables *tables = &reader->tables;
	struct recording_sample sample = { .stop = HPROF_STOP_ROOT };
	SCOPED(drop_message) Pprof__Sample *record = NULL;

	TRY(pprof_unpack(tables, offset, &pprof__sample__descriptor, &record));
	if (record->n_values != tables->metrics.count)
		return import_damaged(tables->import, offset,
				      "a sample has %zu values for %zu sample types",
				      record->n_values, tables->metrics.count);
	for (size_t i = 0; i < record->n_values; i++)
		if (record->values[i] < 0)
			return import_refused(
				tables->import, offset,
				"a sample has a negative %s, as in a difference of profiles; give the two profiles to `hprof diff`",
				reader->metrics[i].name);
	TRY(find_thread(reader, offset, record, &sample.thread));
	TRY(find_stack(reader, offset, record, &sample));
	for (size_t i = 0; i < record->n_values; i++) {
		const struct metric *metric = &reader->metrics[i];

		sample.event = metric->event;
		sample.weight = record->values[i];
		sample.count =
			metric->counts ? record->values[metric->counts - reader->metrics] : 1;
		TRY(builder_sample(&reader->builder, &sample));
	}
	return NULL;
}

static struct error *read_metric(const struct pprof_tables *tables, size_t offset,
				 struct metric *metric)
{
	SCOPED(drop_message) Pprof__Metric *record = NULL;

	TRY(pprof_unpack(tables, offset, &pprof__metric__descriptor, &record));
	TRY(pprof_text(tables, offset, record->name_text, &metric->name));
	return pprof_text(tables, offset, record->unit_text, &metric->unit);
}

/* Go has samples for cpu, perf_to_profile X_sample for X_event, and hprof X_samples for X. */
static bool counts_samples_of(const struct metric *counts, const struct metric *metric)
{
	struct cursor stem = cursor_of(counts->name), rest = cursor_of(metric->name);

	if (strcmp(counts->unit, "count"))
		return false;
	if (is_word(stem, "samples"))
		return true;
	take_suffix(&rest, "_event");
	return (take_suffix(&stem, "_samples") || take_suffix(&stem, "_sample")) &&
	       (counts == metric || (cursor_left(&stem) == cursor_left(&rest) &&
				     !memcmp(stem.at, rest.at, cursor_left(&stem))));
}

/* The default metric becomes the first event, which is hprof's default. */
static struct error *read_events(struct pprof_reader *reader, struct recording_event *events)
{
	const struct pprof_tables *tables = &reader->tables;
	const struct pprof_field *chosen = &tables->last_of[PPROF_DEFAULT_METRIC];
	size_t count = tables->metrics.count, first = count - 1;
	struct metric periodic = { .name = "", .unit = "" };
	const char *default_name;

	TRY(pprof_text(tables, chosen->offset, chosen->integer, &default_name));
	if (tables->last_of[PPROF_PERIOD_METRIC].number)
		TRY(read_metric(tables, tables->last_of[PPROF_PERIOD_METRIC].offset, &periodic));
	for (size_t i = count; i--;) {
		TRY(read_metric(tables, tables->metrics.items[i], &reader->metrics[i]));
		if (*default_name && reader->metrics[i].name == default_name)
			first = i;
	}
	for (size_t i = 0; i < count; i++) {
		struct metric *metric = &reader->metrics[i];
		bool is_periodic = metric->name == periodic.name && metric->unit == periodic.unit;

		for (size_t other = 0; other < count; other++)
			if (counts_samples_of(&reader->metrics[other], metric))
				metric->counts = &reader->metrics[other];
		metric->event = i == first ? 0 : i + (i < first);
		events[metric->event] = (struct recording_event){
			.name = *metric->name ? metric->name : "unnamed",
			.unit = !strcmp(metric->unit, "nanoseconds") ? "ns"
				: strcmp(metric->unit, "count")	     ? metric->unit
								     : NULL,
			.period = is_periodic ? tables->last_of[PPROF_PERIOD].integer : 0,
			.summed = true,
		};
	}
	return NULL;
}

static struct error *join_comments(const struct pprof_tables *tables, struct buffer *joined)
{
	vector_for_each(index, &tables->comments) {
		const char *text;

		TRY(pprof_text(tables, tables->last_of[PPROF_COMMENT].offset, *index, &text));
		if (joined->size < MAX_COMMENT_SIZE)
			buffer_printf(joined, "%s%.*s", joined->size ? "; " : "",
				      (int)MAX_COMMENT_SIZE, text);
	}
	return NULL;
}

static struct error *begin(struct pprof_reader *reader)
{
	struct pprof_tables *tables = &reader->tables;
	SCOPED(buffer_free) struct buffer comments = { 0 };
	struct recording_event events[RECORDING_MAX_EVENTS];
	struct recording_run run = { .stacks = true,
				     .start_wall_ns = tables->last_of[PPROF_START].integer,
				     .events = events,
				     .event_count = tables->metrics.count };
	struct mapping main;

	if (!tables->strings.count)
		return import_damaged(tables->import, tables->import->file.size,
				      "it ends with no table of strings");
	if (run.event_count <= RECORDING_MAX_EVENTS)
		TRY(read_events(reader, events));
	TRY(find_mapping(reader, 0, tables->first_mapping, &main));
	TRY(join_comments(tables, &comments));
	if (*main.path == '/')
		TRY_ALLOC(reader->program = strings_intern(&tables->pool, basename(main.path)));

	struct recording_tag comment = { "comment", buffer_text(&comments) };

	run.command = &main.path;
	run.command_count = !!reader->program;
	run.tags = &comment;
	run.tag_count = !!comments.size;
	return builder_begin(&reader->builder, &run);
}

static struct error *read_pprof(struct import *import)
{
	SCOPED(reader_free)
	struct pprof_reader reader = { .tables.import = import, .builder.import = import };
	struct cursor file = cursor_over(import->file.bytes, import->file.size);
	struct pprof_field field;

	TRY(pprof_tables_read(&reader.tables));
	TRY(begin(&reader));
	while (pprof_next_field(&file, &field)) {
		progress_at(field.offset);
		if (field.number == PPROF_SAMPLE)
			TRY(read_sample(&reader, field.offset));
	}
	import->summary->end_ns = MAX((int64_t)reader.tables.last_of[PPROF_DURATION].integer, 0);
	if (reader.other_labels.count)
		TRY(import_note(import,
				"samples that differ only in these labels were added up: %s",
				buffer_text(&reader.other_label_names)));
	if (reader.tables.last_of[PPROF_DROP_FRAMES].integer)
		TRY(import_note(import, "the frames that %s asks pprof to hide are shown",
				import->name));
	return NULL;
}

const struct importer pprof_importer = {
	.what = "pprof",
	.recognises = pprof_is_likely,
	.read = read_pprof,
};
