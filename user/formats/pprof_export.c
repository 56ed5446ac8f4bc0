// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes pprof's profiles. Messages that follow each other merge, so each record is written as a
 * Profile of its own when it is first needed, and nothing but the IDs is kept.
 */
#include <pprof.pb-c.h>
#include <zlib.h>

#include "base/buffer.h"
#include "formats/exporter.h"
#include "formats/marks.h"
#include "formats/named_threads.h"

/* The model has offsets and no addresses, so each image gets a range of its own. */
#define RANGE_BITS 40
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define CHUNK_SIZE (64 * KIB)
#define THREAD_LABELS 4

/* Where an event's figures are among a sample's values, from 1; or 0. */
struct columns {
	uint32_t samples, value;
};

struct image_state {
	bool has_names, written;
};

struct pprof_writer {
	const struct profile *profile;
	const struct export_options *options;
	FILE *to;
	z_stream gzip;
	struct buffer packed;
	bool failed; /* for want of memory */

	struct strings pool;
	struct map texts, functions;
	struct columns *columns; /* by event */
	size_t column_count;
	struct image_state *images;
	bool *has_location; /* by ID, which is the frame's number */
	VECTOR(Pprof__Line) lines;
	VECTOR(Pprof__Line *) line_list;
	VECTOR(uint64_t) locations;
};

static void writer_free(struct pprof_writer *writer)
{
	deflateEnd(&writer->gzip);
	buffer_free(&writer->packed);
	strings_free(&writer->pool);
	map_free(&writer->texts);
	map_free(&writer->functions);
	free(writer->columns);
	free(writer->images);
	free(writer->has_location);
	vector_free(&writer->lines);
	vector_free(&writer->line_list);
	vector_free(&writer->locations);
}

static void compress_packed(struct pprof_writer *writer, int flush)
{
	uint8_t chunk[CHUNK_SIZE];

	writer->gzip.next_in = writer->packed.bytes;
	writer->gzip.avail_in = writer->packed.size;
	do {
		writer->gzip.next_out = chunk;
		writer->gzip.avail_out = sizeof(chunk);
		deflate(&writer->gzip, flush);
		fwrite(chunk, 1, sizeof(chunk) - writer->gzip.avail_out, writer->to);
	} while (!writer->gzip.avail_out);
	writer->packed.size = 0;
}

static void put(struct pprof_writer *writer, const Pprof__Profile *part)
{
	uint8_t *room = buffer_room(&writer->packed, pprof__profile__get_packed_size(part));

	writer->failed |= !room;
	if (room)
		writer->packed.size += pprof__profile__pack(part, room);
	if (writer->packed.size >= CHUNK_SIZE)
		compress_packed(writer, Z_NO_FLUSH);
}

#define PUT_RECORD(writer, member, record)                   \
	do {                                                 \
		Pprof__Profile part_ = PPROF__PROFILE__INIT; \
		__typeof__(record) record_ = (record);       \
		part_.n_##member = 1;                        \
		part_.member = &record_;                     \
		put(writer, &part_);                         \
	} while (0)

static uint64_t index_of(struct pprof_writer *writer, const char *text)
{
	const char *kept = strings_intern(&writer->pool, text ?: "");
	uint64_t number = map_get(&writer->texts, (uintptr_t)kept, 0);

	if (number)
		return number - 1;
	if (!kept || !map_put(&writer->texts, (uintptr_t)kept, 0, writer->texts.count + 1)) {
		writer->failed = true;
		return 0;
	}
	PUT_RECORD(writer, strings, (char *)kept);
	return writer->texts.count - 1;
}

static uint64_t index_of_both(struct pprof_writer *writer, const char *text, const char *suffix)
{
	SCOPED(buffer_free) struct buffer both = { 0 };

	buffer_printf(&both, "%s%s", text, suffix);
	writer->failed |= both.failed;
	return index_of(writer, buffer_text(&both));
}

static uint64_t start_of(const struct profile *profile, uint32_t image)
{
	return image_kind_has_file(profile->images.items[image].kind)
		       ? (uint64_t)image << RANGE_BITS
		       : 0;
}

static void put_mapping(struct pprof_writer *writer, uint32_t number)
{
	const struct profile_image *image = &writer->profile->images.items[number];
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	if (writer->images[number].written)
		return;
	writer->images[number].written = true;
	mapping.id = number;
	mapping.start = start_of(writer->profile, number);
	mapping.end = mapping.start ? mapping.start + (1ULL << RANGE_BITS) : INT64_MAX;
	mapping.path_text = index_of(writer, image->path);
	if (image->id.kind == IMAGE_ID_BUILD)
		mapping.build_id_text = index_of(writer, image_id_hex(&image->id).text);
	/* Without these, pprof looks for the file and names the addresses itself. */
	mapping.has_functions = writer->images[number].has_names || image->kind != IMAGE_FILE;
	mapping.has_files = mapping.has_lines = mapping.has_inlined_calls = mapping.has_functions;
	PUT_RECORD(writer, mappings, &mapping);
}

/* pprof takes the first mapping for the program's. */
static void put_program(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct recording_run *run = &profile->runs.items[0].about;

	for (uint32_t i = 1; run->command_count && i < profile->images.count; i++)
		if (!strcmp(profile->images.items[i].name, basename(run->command[0]))) {
			put_mapping(writer, i);
			return;
		}
}

static uint64_t function_id(struct pprof_writer *writer, const struct profile_function *named,
			    const char *file, bool guessed)
{
	uint64_t subkey = (uint64_t)(uintptr_t)file << 1 | guessed;
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = map_get(&writer->functions, (uintptr_t)named, subkey);
	if (function.id)
		return function.id;
	function.id = writer->functions.count + 1;
	writer->failed |= !map_put(&writer->functions, (uintptr_t)named, subkey, function.id);
	function.name_text = index_of_both(writer, named->name, guessed ? MARK_GUESSED : "");
	/* pprof would shorten a name that equals its symbol. */
	if (named->symbol != named->name)
		function.symbol_text = index_of(writer, named->symbol);
	function.file_text = index_of(writer, file);
	PUT_RECORD(writer, functions, &function);
	return function.id;
}

static void add_line(struct pprof_writer *writer, Pprof__Location *location, uint64_t function,
		     uint32_t number)
{
	Pprof__Line *line = &writer->lines.items[location->n_lines];

	pprof__line__init(line);
	line->function = function;
	line->line = number;
	location->lines[location->n_lines++] = line;
}

static void describe_frame(struct pprof_writer *writer, const struct profile_frame *frame,
			   Pprof__Location *location)
{
	const struct profile *profile = writer->profile;
	const struct profile_scope *scopes = profile_scopes_of(profile, frame);
	const struct profile_function *functions = profile->functions.items;

	put_mapping(writer, frame->image);
	location->mapping = frame->image;
	if (profile->images.items[frame->image].kind != IMAGE_NAMED)
		location->address = start_of(profile, frame->image) + frame->offset;
	if (!writer->images[frame->image].has_names &&
	    profile->images.items[frame->image].kind == IMAGE_FILE)
		return;
	for (uint32_t i = frame->scope_count; i--;)
		add_line(writer, location,
			 function_id(writer, &functions[scopes[i].function], scopes[i].file,
				     frame->guessed && !i),
			 scopes[i].line);
}

/* The ID after the last frame's is that of the mark of a cut. */
static struct error *push_location(struct pprof_writer *writer, uint64_t id)
{
	static const struct profile_function cut = { .name = MARK_CUT };
	const struct profile *profile = writer->profile;
	const struct profile_frame *frame =
		id < profile->frames.count ? &profile->frames.items[id] : NULL;
	size_t lines = frame ? frame->scope_count : 1;
	Pprof__Location location = PPROF__LOCATION__INIT;

	TRY_ALLOC(vector_push(&writer->locations, id));
	if (writer->has_location[id])
		return NULL;
	writer->has_location[id] = true;
	TRY_ALLOC(vector_reserve(&writer->lines, lines) &&
		  vector_reserve(&writer->line_list, lines));
	location.id = id;
	location.lines = writer->line_list.items;
	if (frame)
		describe_frame(writer, frame, &location);
	else
		add_line(writer, &location, function_id(writer, &cut, NULL, false), 0);
	PUT_RECORD(writer, locations, &location);
	return NULL;
}

static void add_label(struct pprof_writer *writer, Pprof__Sample *sample, const char *key,
		      const char *text, uint32_t number)
{
	Pprof__Label *label = sample->labels[sample->n_labels];

	if (!number && (!text || !*text || !strcmp(text, UNKNOWN_PROCESS)))
		return;
	pprof__label__init(label);
	label->key_text = index_of(writer, key);
	label->value_text = index_of(writer, text);
	label->number = number;
	sample->n_labels++;
}

static struct error *put_sample(struct pprof_writer *writer, const struct profile_cost *cost,
				int64_t *values)
{
	const struct profile *profile = writer->profile;
	const struct profile_thread *thread = &profile->threads.items[cost->thread];
	const struct profile_process *process = profile_process_of(profile, cost->thread);
	Pprof__Label labels[THREAD_LABELS];
	Pprof__Label *label_list[THREAD_LABELS] = { labels, labels + 1, labels + 2, labels + 3 };
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	writer->locations.count = 0;
	for (uint32_t node = cost->node; node; node = profile->nodes.items[node].parent)
		TRY(push_location(writer, profile->nodes.items[node].frame));
	if (stop_is_cut(cost->stop))
		TRY(push_location(writer, interned_count(&profile->frames) + 1));
	sample.locations = writer->locations.items;
	sample.n_locations = writer->locations.count;
	sample.values = values;
	sample.n_values = writer->column_count;
	sample.labels = label_list;
	add_label(writer, &sample, "comm", process->name, 0);
	add_label(writer, &sample, "pid", NULL, process->pid);
	add_label(writer, &sample, "thread", thread->name, 0);
	add_label(writer, &sample, "tid", NULL, thread->tid);
	PUT_RECORD(writer, samples, &sample);
	return NULL;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct profile_cost *a = *(const struct profile_cost *const *)left;
	const struct profile_cost *b = *(const struct profile_cost *const *)right;

	return COMPARE(a->node, b->node) ?: COMPARE(a->thread, b->thread) ?: COMPARE(stop_is_cut(a->stop), stop_is_cut(b->stop));
}

static struct error *put_samples(struct pprof_writer *writer)
{
	SCOPED(drop_vector) VECTOR(const struct profile_cost *) costs = { 0 };
	SCOPED(drop_memory) int64_t *values = calloc(writer->column_count + 1, sizeof(*values));
	struct selection one = writer->options->selection;

	TRY_ALLOC(values);
	interned_for_each(cost, &writer->profile->costs) {
		one.event = cost->event;
		if (writer->columns[cost->event].value &&
		    selection_includes(&one, writer->profile, cost))
			TRY_ALLOC(vector_push(&costs, cost));
	}
	vector_sort(&costs, compare_stacks);
	for (size_t i = 0; i < costs.count && !ferror(writer->to); i++) {
		const struct amount *amount = &costs.items[i]->amount;
		const struct columns *columns = &writer->columns[costs.items[i]->event];

		if (columns->samples)
			values[columns->samples] += amount->samples;
		values[columns->value] +=
			writer->options->count_samples ? amount->samples : amount->weight;
		if (i + 1 < costs.count && !compare_stacks(&costs.items[i], &costs.items[i + 1]))
			continue;
		TRY(put_sample(writer, costs.items[i], values + 1));
		memset(values + 1, 0, writer->column_count * sizeof(*values));
	}
	return NULL;
}

static Pprof__Metric metric_of(struct pprof_writer *writer, const struct profile_event *event)
{
	bool counts = writer->options->count_samples || !strcmp(event->unit, "events") ||
		      !strcmp(event->unit, "samples");
	Pprof__Metric metric = PPROF__METRIC__INIT;

	metric.name_text = index_of(writer, event->name);
	metric.unit_text = index_of(writer, counts	     ? "count"
					    : event->is_time ? "nanoseconds"
							     : event->unit);
	return metric;
}

/* A sampled event has the number of its samples beside it, by which its noise is judged. */
static void put_metrics(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct selection *selection = &writer->options->selection;
	bool alone = selection->event || interned_count(&profile->events) == 1;
	struct selection one;

	selection_for_each_event(&one, selection, profile) {
		const struct profile_event *event = &profile->events.items[one.event];
		Pprof__Metric metric = metric_of(writer, event), samples = PPROF__METRIC__INIT;

		if (!event->summed && !writer->options->count_samples) {
			samples.name_text = index_of_both(writer, alone ? "" : event->name,
							  alone ? "samples" : "_samples");
			samples.unit_text = index_of(writer, "count");
			PUT_RECORD(writer, metrics, &samples);
			writer->columns[one.event].samples = ++writer->column_count;
		}
		PUT_RECORD(writer, metrics, &metric);
		writer->columns[one.event].value = ++writer->column_count;
	}
}

static struct error *put_run(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	uint32_t event = writer->options->selection.event;

	if (!event)
		TRY(profile_find_event(profile, NULL, &event));

	Pprof__Metric metric = metric_of(writer, &profile->events.items[event]);

	part.default_metric_text = metric.name_text;
	part.period_metric = &metric;
	part.period = writer->options->count_samples ? 1 : profile->events.items[event].period;
	part.start_unix_ns = profile->runs.items[0].about.start_wall_ns;
	vector_for_each(run, &profile->runs)
		part.duration_ns += run->duration_ns;
	put(writer, &part);
	return NULL;
}

static struct error *write_pprof(const struct profile *profile,
				 const struct export_options *options, FILE *to)
{
	SCOPED(writer_free)
	struct pprof_writer writer = {
		.profile = profile,
		.options = options,
		.to = to,
		.columns = calloc(profile->events.count + 1, sizeof(*writer.columns)),
		.images = calloc(profile->images.count + 1, sizeof(*writer.images)),
		.has_location = calloc(profile->frames.count + 2, sizeof(*writer.has_location)),
	};

	TRY_ALLOC(writer.columns && writer.images && writer.has_location);
	TRY_ALLOC(deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			       MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
	interned_for_each(function, &profile->functions)
		writer.images[function->image].has_names |= function->symbol || function->inlined;
	index_of(&writer, "");
	put_metrics(&writer);
	TRY(put_run(&writer));
	put_program(&writer);
	TRY(put_samples(&writer));
	TRY_ALLOC(!writer.failed);
	compress_packed(&writer, Z_FINISH);
	return NULL;
}

const struct exporter pprof_exporter = {
	.name = "pprof",
	.all_events = true,
	.binary = true,
	.write = write_pprof,
};
