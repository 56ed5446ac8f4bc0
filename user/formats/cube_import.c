// SPDX-License-Identifier: GPL-2.0-only
/* CUBE4 profiles, as Score-P and Scalasca write them: a value for each metric, path and thread. */
#include "base/progress.h"
#include "base/text.h"
#include "formats/builder.h"
#include "formats/cube_rows.h"
#include "formats/cube_tar.h"
#include "formats/importers.h"
#include "formats/rounding.h"

#define FRACTION_DECIMALS 6

/* A metric that becomes an event. */
struct measured {
	const struct cube_type *type;
	enum cube_order order;
	bool has_rows;
	struct cursor index, data;
	struct recording_event event;
};

struct reader {
	const struct import *import;
	struct builder builder;
	struct cube_tar tar;
	struct cube_anchor anchor;
	uint64_t budget; /* bytes that may yet be unpacked */

	VECTOR(struct measured) metrics;
	struct buffer derived, not_sums, empty; /* the names of the other metrics */

	/* By call path. `rows` has the numbers, from 1, of the metric in hand. */
	uint32_t *stacks, *rows;
	uint32_t *call_path_at[CUBE_ORDERS];
};

static void reader_free(struct reader *reader)
{
	builder_free(&reader->builder);
	cube_tar_free(&reader->tar);
	cube_anchor_free(&reader->anchor);
	vector_free(&reader->metrics);
	buffer_free(&reader->derived);
	buffer_free(&reader->not_sums);
	buffer_free(&reader->empty);
	free(reader->stacks);
	free(reader->rows);
	for (size_t i = 0; i < CUBE_ORDERS; i++)
		free(reader->call_path_at[i]);
}

static void add_to_list(struct buffer *list, const char *name)
{
	buffer_printf(list, "%s%s", list->size ? ", " : "", name);
}

static struct error *set_unit(struct reader *reader, struct measured *metric, const char *unit)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	bool is_count = !strcmp(unit, "occ") || !strcmp(unit, "#");

	if (event_set_time_unit(&metric->event, unit))
		return NULL;
	metric->event.unit = is_count || !*unit ? "events" : unit;
	if (is_count || !strcmp(unit, "bytes") || !metric->type->is_real)
		return NULL;
	metric->event.decimals = FRACTION_DECIMALS;
	buffer_printf(&name, "millionths%s%s", *unit ? " of " : "", unit);
	TRY_ALLOC(metric->event.unit = strings_intern(&reader->anchor.strings, buffer_text(&name)));
	return NULL;
}

static struct error *find_rows(struct reader *reader, uint32_t id, struct measured *metric)
{
	char index[32], data[32];

	snprintf(index, sizeof(index), "%u.index", id);
	snprintf(data, sizeof(data), "%u.data", id);

	bool has_index = cube_tar_find(&reader->tar, reader->import, index, &metric->index);

	metric->has_rows = cube_tar_find(&reader->tar, reader->import, data, &metric->data);
	if (has_index == metric->has_rows)
		return NULL;
	return import_damaged(
		reader->import, cursor_offset(has_index ? &metric->index : &metric->data),
		"%s is there, but %s is not", has_index ? index : data, has_index ? data : index);
}

static struct error *consider_metric(struct reader *reader, const struct cube_metric *defined)
{
	/* What hprof wrote has the noise of the samples that it was made from. */
	bool by_hprof = text_starts_with(reader->anchor.creator ?: "", "hprof");
	struct measured metric = {
		.type = cube_find_type(defined->data_type),
		.event = { .name = defined->name, .summed = true, .exact = !by_hprof },
	};

	if (strstr(defined->kind, "DERIVED") || !metric.type) {
		add_to_list(strstr(defined->kind, "DERIVED") ? &reader->derived : &reader->not_sums,
			    defined->name);
		return NULL;
	}
	if (!strcmp(defined->kind, "INCLUSIVE"))
		metric.order = CUBE_CHILDREN_FIRST;
	else if (!strcmp(defined->kind, "SIMPLE"))
		metric.order = CUBE_BY_ID;
	TRY(set_unit(reader, &metric, defined->unit));
	TRY(find_rows(reader, defined->id, &metric));
	TRY_ALLOC(vector_push(&reader->metrics, metric));
	return NULL;
}

/* Score-P defines many metrics that it never fills. They would only crowd the views. */
static void drop_empty_metrics(struct reader *reader)
{
	size_t kept = 0;

	vector_for_each(metric, &reader->metrics)
		kept += metric->has_rows;
	if (!kept)
		return;
	kept = 0;
	vector_for_each(metric, &reader->metrics)
		if (metric->has_rows)
			reader->metrics.items[kept++] = *metric;
		else
			add_to_list(&reader->empty, metric->event.name);
	reader->metrics.count = kept;
}

/* The first event is the default one, and that should not be the visits. */
static void put_time_first(struct reader *reader)
{
	struct measured *first = reader->metrics.items;

	vector_for_each(metric, &reader->metrics) {
		struct measured time = *metric;

		if (strcmp(time.event.name, "time"))
			continue;
		memmove(first + 1, first, (metric - first) * sizeof(*first));
		*first = time;
		return;
	}
}

static struct error *describe_run(struct reader *reader)
{
	SCOPED(drop_vector) VECTOR(struct recording_event) events = { 0 };
	struct recording_tag empty = { "empty_metrics", buffer_text(&reader->empty) };
	struct recording_run run = { .recorder = reader->anchor.creator,
				     .stacks = true,
				     .tags = &empty,
				     .tag_count = reader->empty.size > 0 };

	vector_for_each(metric, &reader->metrics)
		TRY_ALLOC(vector_push(&events, metric->event));
	run.events = events.items;
	run.event_count = events.count;
	TRY(builder_begin(&reader->builder, &run));
	if (reader->not_sums.size)
		TRY(import_note(reader->import, "these metrics do not add up, and are left out: %s",
				buffer_text(&reader->not_sums)));
	if (reader->derived.size)
		TRY(import_note(
			reader->import,
			"these metrics are formulas that Cube derives, and are left out: %s",
			buffer_text(&reader->derived)));
	if (reader->anchor.is_clustered)
		TRY(import_note(
			reader->import,
			"Score-P clustered the iterations, so each stands for its cluster"));
	return NULL;
}

/* "MPI Rank 7" loses its 7, since views add up the processes of one name. */
static const char *put_process_name(struct buffer *to, const struct cube_process *process)
{
	char rank[16];
	int length = snprintf(rank, sizeof(rank), " %u", process->rank);

	to->size = 0;
	buffer_put(to, process->name,
		   strlen(process->name) - (text_ends_with(process->name, rank) ? length : 0));
	return buffer_text(to);
}

/* A column's thread has the next number. */
static struct error *define_threads(struct reader *reader)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	uint32_t number;

	vector_for_each(location, &reader->anchor.locations) {
		const struct cube_process *process =
			&reader->anchor.processes.items[location->process];
		struct recording_thread thread = { .pid = process->rank,
						   .tid = location->id,
						   .process_name = put_process_name(&name, process),
						   .name = location->name };

		TRY(builder_thread(&reader->builder, &thread, &number));
	}
	return NULL;
}

static struct error *define_frame(struct reader *reader, const struct cube_region *region,
				  uint32_t *frame)
{
	const char *module = region->module;
	bool is_library = !region->line && (!strpbrk(module, "./") || strstr(module, ".so"));
	bool is_mangled = text_starts_with(region->mangled_name, "_Z");
	struct recording_scope scope = { .name = is_mangled ? region->mangled_name : region->name,
					 .file = is_library ? NULL : module,
					 .line = region->line };
	uint32_t image;

	TRY(builder_image(&reader->builder, IMAGE_NAMED, is_library ? module : NULL, NULL, &image));
	return builder_named_frame(&reader->builder, image, &scope, 1, false, frame);
}

static struct error *define_stacks(struct reader *reader)
{
	const struct cube_anchor *anchor = &reader->anchor;
	size_t count = anchor->call_paths.count;
	SCOPED(drop_memory) uint32_t *frames = calloc(anchor->regions.count + 1, sizeof(*frames));

	TRY_ALLOC(frames && (reader->stacks = calloc(count + 1, sizeof(uint32_t))) &&
		  (reader->rows = calloc(count + 1, sizeof(uint32_t))));
	for (size_t i = 0; i < count; i++) {
		const struct cube_call_path *path = &anchor->call_paths.items[i];
		uint32_t parent = path->parent == CUBE_NO_PARENT ? 0 : reader->stacks[path->parent];

		if (!frames[path->region])
			TRY(define_frame(reader, &anchor->regions.items[path->region],
					 &frames[path->region]));
		TRY(builder_stack(&reader->builder, parent, frames[path->region],
				  &reader->stacks[i]));
	}
	for (enum cube_order order = 0; order < CUBE_ORDERS; order++)
		TRY_ALLOC((reader->call_path_at[order] = calloc(count + 1, sizeof(uint32_t))) &&
			  cube_number_call_paths(anchor, order, reader->call_path_at[order]));
	return NULL;
}

/* `own[row + 1]` becomes what the row's call path spent itself. `own[0]` takes what has no row. */
static void read_column(const struct reader *reader, const struct cube_rows *rows, size_t column,
			bool is_inclusive, long double *own)
{
	memset(own, 0, (rows->call_paths.count + 1) * sizeof(*own));
	for (size_t row = 0; row < rows->call_paths.count; row++) {
		uint32_t parent =
			reader->anchor.call_paths.items[rows->call_paths.items[row]].parent;
		long double value = cube_rows_value(rows, row, column);

		own[row + 1] += value;
		if (is_inclusive && parent != CUBE_NO_PARENT)
			own[reader->rows[parent]] -= value;
	}
}

static struct error *put_samples(struct reader *reader, const struct cube_rows *rows, size_t event)
{
	const struct measured *metric = &reader->metrics.items[event];
	SCOPED(drop_memory) long double *own = calloc(rows->call_paths.count + 1, sizeof(*own));
	struct recording_sample sample = { .event = event, .stop = HPROF_STOP_ROOT };
	struct rounding rounding = { .event = &metric->event };

	TRY_ALLOC(own);
	for (size_t column = 0; rows->call_paths.count && column < rows->column_count; column++) {
		read_column(reader, rows, column, metric->order == CUBE_CHILDREN_FIRST, own);
		sample.thread = column + 1;
		for (size_t row = 0; row <= rows->call_paths.count; row++) {
			sample.stack = row ? reader->stacks[rows->call_paths.items[row - 1]] : 0;
			TRY(rounding_take(&rounding, reader->import, rows->offset, own[row],
					  &sample.weight));
			TRY(builder_sample(&reader->builder, &sample));
		}
	}
	return rounding_note(&rounding, reader->import);
}

static struct error *read_metric(struct reader *reader, size_t event)
{
	const struct measured *metric = &reader->metrics.items[event];
	SCOPED(cube_rows_free)
	struct cube_rows rows = { .import = reader->import,
				  .type = metric->type,
				  .call_path_at = reader->call_path_at[metric->order],
				  .call_path_count = reader->anchor.call_paths.count,
				  .column_count = reader->anchor.locations.count };

	TRY(cube_rows_read(&rows, metric->index, metric->data, &reader->budget));
	for (size_t row = 0; row < rows.call_paths.count; row++) {
		if (reader->rows[rows.call_paths.items[row]])
			return import_damaged(reader->import, cursor_offset(&metric->index),
					      "%s has two rows for one call path",
					      metric->event.name);
		reader->rows[rows.call_paths.items[row]] = row + 1;
	}
	TRY(put_samples(reader, &rows, event));
	vector_for_each(call_path, &rows.call_paths)
		reader->rows[*call_path] = 0;
	input_file_release(&reader->import->file, rows.offset, cursor_left(&metric->data));
	return NULL;
}

static struct error *read_cube(struct import *import)
{
	size_t stored = import->summary->file_size ?: import->file.size;
	SCOPED(reader_free)
	struct reader reader = { .import = import,
				 .builder.import = import,
				 .budget = MAX(stored * INPUT_MAX_EXPANSION,
					       INPUT_ANY_UNPACKED_SIZE) };
	struct cursor anchor;
	size_t done = 0;

	if (!cube_tar_is_likely(import->file.bytes, import->file.size))
		return import_refused(
			import, 0,
			"it is bare XML, as CUBE3 was; give the whole .cubex, or convert it with cube3to4");
	TRY(cube_tar_list(&reader.tar, import));
	if (!cube_tar_find(&reader.tar, import, CUBE_ANCHOR, &anchor))
		return import_damaged(import, import->file.size, "it ends with no " CUBE_ANCHOR);
	TRY(cube_anchor_read(&reader.anchor, import, anchor, input_unpacked_limit(stored)));
	vector_for_each(metric, &reader.anchor.metrics)
		TRY(consider_metric(&reader, metric));
	drop_empty_metrics(&reader);
	put_time_first(&reader);
	TRY(describe_run(&reader));
	TRY(define_threads(&reader));
	TRY(define_stacks(&reader));
	for (size_t event = 0; event < reader.metrics.count; event++) {
		if (reader.metrics.items[event].has_rows)
			TRY(read_metric(&reader, event));
		progress_at(done += cursor_left(&reader.metrics.items[event].data));
	}
	return NULL;
}

static bool holds(const uint8_t *head, size_t size, const char *text)
{
	return memmem(head, size, text, strlen(text));
}

static bool is_cube(const uint8_t *head, size_t size)
{
	if (!cube_tar_is_likely(head, size))
		return holds(head, MIN(size, 8), "<?xml") &&
		       holds(head, MIN(size, KIB), "<cube version=");
	return holds(head, size, "CUBEX.") || holds(head, size, CUBE_ANCHOR) ||
	       holds(head, size, "remapping.spec");
}

const struct importer cube_importer = {
	.what = "CUBE4",
	.recognises = is_cube,
	.read = read_cube,
};
