// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads IgProf's dumps: once to learn the counters, which are defined where they are first used,
 * and once for the stacks. A process that forks can splice lines, so a bad line costs only itself.
 */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "formats/igprof.h"
#include "formats/importers.h"
#include "formats/marks.h"
#include "formats/named_threads.h"
#include "formats/text_input.h"

#define CUT_FRAME UINT32_MAX
#define MAX_TICK_SECONDS 1000

enum id_kind {
	ID_FUNCTION,
	ID_FILE,
	ID_COUNTER,
};

struct counter {
	const char *name;

	bool is_ticks, is_maximum, has_peaks;
	uint8_t peak_event;
	uint64_t largest;
};

/* The largest value of a counter such as MEM_MAX on one stack. */
struct maximum {
	uint32_t thread, stack;
	uint8_t event, stop;

	uint64_t value, count;
};

struct call {
	uint32_t depth, stack;
	uint8_t stop;
};

struct igprof_reader {
	struct text_input input;
	struct builder builder;
	struct named_threads threads;
	struct strings names;
	bool building; /* this is the second pass */

	/* Of the dump in hand, as a file may have several. */
	unsigned int base;
	uint64_t tick_ns;
	uint32_t thread;
	struct map ids;
	VECTOR(struct call) path; /* from depth 0 to the last line's, without those that are lost */

	const char *command;
	bool all_timed;
	INTERNED(struct counter) counters;
	INTERNED(struct maximum) maxima;
	uint64_t leaks, bad_lines;
	size_t first_bad_line, first_bad_offset;
	struct buffer name;
};

static void reader_free(struct igprof_reader *reader)
{
	text_input_free(&reader->input);
	builder_free(&reader->builder);
	named_threads_free(&reader->threads);
	strings_free(&reader->names);
	map_free(&reader->ids);
	vector_free(&reader->path);
	interned_free(&reader->counters);
	interned_free(&reader->maxima);
	buffer_free(&reader->name);
}

static bool recognises(const uint8_t *head, size_t size)
{
	SCOPED(text_input_free) struct text_input input = { 0 };
	struct cursor line;

	return text_input_open_head(&input, head, size) && text_input_next(&input, &line) &&
	       (take_prefix(&line, "P=(ID=") || take_prefix(&line, "P=(HEX ID="));
}

static void expect(struct cursor *line, const char *word)
{
	if (!take_prefix(line, word))
		cursor_fail(line);
}

/* Names have no escapes, so it takes more than a parenthesis to end one. */
static struct cursor take_until(struct cursor *line, const char *ending)
{
	const uint8_t *end = memmem(line->at, cursor_left(line), ending, strlen(ending));
	struct cursor text = cursor_part(line, end ? end - line->at : 0);

	expect(line, ending);
	return text;
}

static uint64_t number_after(const struct igprof_reader *reader, struct cursor *line,
			     const char *word)
{
	expect(line, word);
	return take_number(line, reader->base);
}

static uint64_t take_offset(const struct igprof_reader *reader, struct cursor *line)
{
	return take_prefix(line, "-") ? -take_number(line, reader->base)
				      : take_number(line, reader->base);
}

/* P=(HEX ID=7e6d N=(ls) T=0.010000) */
static struct error *read_header(struct igprof_reader *reader, struct cursor *line)
{
	unsigned int base = take_prefix(line, "HEX ") ? 16 : 10;

	expect(line, "ID=");

	struct named_thread thread = { .pid = take_number(line, base) };

	expect(line, " N=(");

	const char *command = keep_text(&reader->names, take_until(line, ") T="));
	const char *seconds = keep_text(&reader->names, take_until(line, ")"));
	char *end;

	TRY_ALLOC(command && seconds);

	double tick = strtod(seconds, &end);

	if (line->failed || *end || !(tick >= 0 && tick <= MAX_TICK_SECONDS))
		return text_input_damaged(&reader->input,
					  "is no header like P=(ID=12 N=(ls) T=0.01)");
	reader->base = base;
	reader->tick_ns = llround(tick * 1e9);
	reader->all_timed &= !!reader->tick_ns;
	reader->command = reader->command ?: command;
	reader->path.count = 1;
	map_free(&reader->ids);
	if (!reader->building)
		return NULL;
	thread.tid = thread.pid;
	TRY_ALLOC(thread.process_name = strings_intern(&reader->names, basename(command)));
	return named_threads_find(&reader->threads, &reader->builder, thread, &reader->thread);
}

/* IgProf gives all but exported symbols as @?ADDRESS, which differs in each run. */
static struct error *add_frame(struct igprof_reader *reader, const char *path, uint64_t offset,
			       struct cursor name, uint32_t *frame)
{
	bool guessed = take_suffix(&name, MARK_GUESSED);
	uint32_t image;

	reader->name.size = 0;
	if (!take_prefix(&name, "@?"))
		buffer_put(&reader->name, name.at, cursor_left(&name));
	else if (path && *path)
		buffer_printf(&reader->name, "%s+0x%" PRIx64, basename(path), offset);

	struct recording_scope scope = { .name = buffer_text(&reader->name) };

	TRY_ALLOC(!reader->name.failed);
	*frame = CUT_FRAME;
	if (!reader->building || !strcmp(scope.name, MARK_CUT))
		return NULL;
	TRY(builder_image(&reader->builder, IMAGE_NAMED, path, NULL, &image));
	return builder_named_frame(&reader->builder, image, &scope, 1, guessed, frame);
}

/* F3=(/lib/libc.so.6)+87962 N=(qsort))+143, or with F3 alone once it is known. */
static struct error *define_function(struct igprof_reader *reader, struct cursor *line, uint64_t id,
				     uint32_t *frame)
{
	uint64_t file = number_after(reader, line, "F");
	const char *path = map_get_pointer(&reader->ids, file, ID_FILE);

	if (take_prefix(line, "=(")) {
		TRY_ALLOC(path = keep_text(&reader->names, take_until(line, ")+")));
		TRY_ALLOC(line->failed || map_put_pointer(&reader->ids, file, ID_FILE, path));
	} else {
		expect(line, "+");
	}

	uint64_t offset = take_offset(reader, line);

	expect(line, " N=(");

	struct cursor name = take_until(line, "))+");

	if (line->failed)
		return NULL;
	TRY(add_frame(reader, path, offset, name, frame));
	TRY_ALLOC(map_put(&reader->ids, id, ID_FUNCTION, *frame));
	return NULL;
}

/* `*whole` is cleared if something that the line needs was lost with an earlier one. */
static struct error *read_call(struct igprof_reader *reader, struct cursor *line, bool *whole)
{
	uint64_t depth = number_after(reader, line, "C");
	uint64_t id = number_after(reader, line, " FN");
	uint32_t frame = map_get(&reader->ids, id, ID_FUNCTION);

	if (line->failed || !depth) {
		cursor_fail(line);
		return NULL;
	}
	if (depth > IMPORT_MAX_DEPTH)
		return text_input_refused(
			&reader->input,
			"is deeper than the limit of %d frames; have its tool write shorter stacks",
			IMPORT_MAX_DEPTH);
	if (take_prefix(line, "=("))
		TRY(define_function(reader, line, id, &frame));
	else
		expect(line, "+");
	take_offset(reader, line);
	if (line->failed)
		frame = 0;
	while (reader->path.items[reader->path.count - 1].depth >= depth)
		reader->path.count--;

	struct call call = reader->path.items[reader->path.count - 1];

	*whole = frame && call.depth + 1 == depth;
	if (++call.depth != depth)
		call = (struct call){ .depth = depth, .stop = STOP_OF_MARK_CUT };
	if (!frame)
		TRY(add_frame(reader, NULL, 0, cursor_over("", 0), &frame));
	if (frame == CUT_FRAME)
		call.stop = STOP_OF_MARK_CUT;
	else
		TRY(builder_stack(&reader->builder, call.stack, frame, &call.stack));
	TRY_ALLOC(vector_push(&reader->path, call));
	return NULL;
}

static struct error *add_maximum(struct igprof_reader *reader,
				 const struct recording_sample *sample)
{
	struct maximum fresh = { .thread = sample->thread,
				 .stack = sample->stack,
				 .event = sample->event,
				 .stop = sample->stop };
	uint32_t number = intern(&reader->maxima, &fresh, stop);

	TRY_ALLOC(number);
	reader->maxima.items[number].value =
		MAX(reader->maxima.items[number].value, sample->weight);
	reader->maxima.items[number].count += sample->count;
	return NULL;
}

static struct error *add_value(struct igprof_reader *reader, uint32_t number, uint64_t count,
			       uint64_t value, uint64_t peak)
{
	struct counter *counter = &reader->counters.items[number];
	const struct call *call = &reader->path.items[reader->path.count - 1];
	struct recording_sample sample = { .count = count,
					   .thread = reader->thread,
					   .stack = call->stack,
					   .event = number - 1,
					   .stop = call->stop };

	if (!reader->building) {
		counter->has_peaks |= peak > value;
		counter->largest = MAX(counter->largest, value);
		return NULL;
	}
	if (__builtin_mul_overflow(value, counter->is_ticks ? reader->tick_ns : 1, &sample.weight))
		return text_input_damaged(&reader->input,
					  "has more ticks than 64 bits of nanoseconds hold");
	TRY(counter->is_maximum ? add_maximum(reader, &sample)
				: builder_sample(&reader->builder, &sample));
	sample.event = counter->peak_event;
	sample.weight = counter->peak_event ? peak : 0;
	return builder_sample(&reader->builder, &sample);
}

/* V2=(MEM_LIVE):(2,722,722);LK=(0x91441c8,615);LK=(0x91633c0,107), or with V2 alone. */
static struct error *read_counter(struct igprof_reader *reader, struct cursor *line)
{
	uint64_t id = number_after(reader, line, " V");
	uint32_t number = map_get(&reader->ids, id, ID_COUNTER);

	if (take_prefix(line, "=(")) {
		struct counter counter = { .name = keep_text(&reader->names,
							     take_until(line, ")")) };

		TRY_ALLOC(counter.name);
		if (peek_byte(line) == ':') {
			TRY_ALLOC(number = intern(&reader->counters, &counter, name));
			TRY_ALLOC(map_put(&reader->ids, id, ID_COUNTER, number));
		}
	}

	uint64_t count = number_after(reader, line, ":(");
	uint64_t value = number_after(reader, line, ",");
	uint64_t peak = number_after(reader, line, ",");

	expect(line, ")");
	if (!number)
		cursor_fail(line);
	if (!line->failed)
		TRY(add_value(reader, number, count, value, peak));
	while (take_prefix(line, ";LK=(")) {
		take_until(line, ")");
		reader->leaks++;
	}
	return NULL;
}

static struct error *read_lines(struct igprof_reader *reader)
{
	struct cursor line;

	reader->leaks = reader->bad_lines = 0;
	text_input_rewind(&reader->input);
	while (text_input_next(&reader->input, &line)) {
		bool whole = true;

		if (take_prefix(&line, "P=(")) {
			TRY(read_header(reader, &line));
			continue;
		}
		if (!reader->base)
			return text_input_damaged(&reader->input, "is no header");
		TRY(read_call(reader, &line, &whole));
		while (cursor_left(&line))
			TRY(read_counter(reader, &line));
		if ((line.failed || !whole) && !reader->bad_lines++) {
			reader->first_bad_line = reader->input.line_number;
			reader->first_bad_offset = text_input_offset(&reader->input);
		}
	}
	return NULL;
}

static struct recording_event event_of(const struct igprof_reader *reader, struct counter *counter)
{
	bool is_memory = text_starts_with(counter->name, "MEM_");

	counter->is_ticks = reader->all_timed && !strcmp(counter->name, IGPROF_TICKS);
	counter->is_maximum = text_ends_with(counter->name, "_MAX");
	return (struct recording_event){
		.name = counter->name,
		.unit = counter->is_ticks ? "ns"
			: is_memory	  ? "bytes"
					  : NULL,
		.decimals = counter->is_ticks ? 9 : 0,
		.summed = true,
		.exact = is_memory || text_starts_with(counter->name, "FD_") ||
			 text_starts_with(counter->name, "CALL"),
	};
}

static struct error *begin(struct igprof_reader *reader)
{
	SCOPED(drop_vector) VECTOR(struct recording_event) events = { 0 };

	interned_for_each(counter, &reader->counters)
		TRY_ALLOC(vector_push(&events, event_of(reader, counter)));
	interned_for_each(counter, &reader->counters) {
		struct recording_event peaks = event_of(reader, counter);

		if (!counter->has_peaks)
			continue;
		reader->name.size = 0;
		buffer_printf(&reader->name, "%s_PEAK", counter->name);
		counter->peak_event = events.count;
		TRY_ALLOC(peaks.name = strings_intern(&reader->names, buffer_text(&reader->name)));
		TRY_ALLOC(vector_push(&events, peaks));
	}
	reader->building = true;
	return builder_begin(&reader->builder, &(struct recording_run){ .stacks = true,
									.events = events.items,
									.event_count = events.count,
									.command = &reader->command,
									.command_count = 1 });
}

static struct error *add_notes(const struct igprof_reader *reader, const struct import *import)
{
	interned_for_each(counter, &reader->counters)
		if (counter->is_maximum)
			TRY(import_note(
				import,
				"%.64s adds up the largest value of each stack; the largest of all is %" PRIu64,
				counter->name, counter->largest));
	if (reader->leaks)
		TRY(import_note(
			import,
			"the %" PRIu64
			" leaks count in the live counter of their stacks; their addresses were left out",
			reader->leaks));
	import->summary->finished = text_input_ends_in_newline(&reader->input);
	if (reader->bad_lines)
		TRY(import_note(
			import,
			"%s is damaged: %" PRIu64
			" of its lines are spliced or cut short, or lack their callers, the first being line %zu at offset %zu; what could not be read of them was left out",
			import->name, reader->bad_lines, reader->first_bad_line,
			reader->first_bad_offset));
	else if (!import->summary->finished)
		TRY(import_note(import,
				"%s ends inside a line, at offset %zu, so it is probably cut short",
				import->name, import->file.size));
	return NULL;
}

static struct error *read_igprof(struct import *import)
{
	SCOPED(reader_free)
	struct igprof_reader reader = { .builder.import = import, .all_timed = true };

	TRY(text_input_open(&reader.input, import));
	TRY_ALLOC(vector_push(&reader.path, (struct call){ .stop = HPROF_STOP_ROOT }));
	TRY(read_lines(&reader));
	TRY(begin(&reader));
	TRY(read_lines(&reader));
	interned_for_each(maximum, &reader.maxima) {
		struct recording_sample sample = { .weight = maximum->value,
						   .count = maximum->count,
						   .thread = maximum->thread,
						   .stack = maximum->stack,
						   .event = maximum->event,
						   .stop = maximum->stop };

		TRY(builder_sample(&reader.builder, &sample));
	}
	return add_notes(&reader, import);
}

const struct importer igprof_importer = {
	.what = "IgProf",
	.recognises = recognises,
	.read = read_igprof,
};
