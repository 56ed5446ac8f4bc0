// SPDX-License-Identifier: GPL-2.0-only
/* Reads folded stacks: once for what only the whole file tells, and once for the stacks. */
#include "formats/folded.h"
#include "formats/importers.h"
#include "formats/marks.h"
#include "formats/named_threads.h"
#include "formats/text_input.h"

#define MAX_DECIMALS 9
#define MAX_SAMPLES 0x1p46 /* more are surely nanoseconds or bytes */
#define MAX_TOTAL ((double)INT64_MAX)

struct folded_line {
	struct cursor stack;
	uint64_t whole;
	struct cursor fraction; /* its digits, without zeros at their end */
};

struct folded_reader {
	struct text_input input;
	struct builder builder;
	struct strings names;
	struct named_threads threads;
	struct map lone_frames; /* by their text, for those with nothing inlined */
	VECTOR(struct recording_scope) scopes;

	bool has_processes, counts_samples, has_two_counts;
	unsigned int decimals, written_decimals;
};

static void reader_free(struct folded_reader *reader)
{
	text_input_free(&reader->input);
	builder_free(&reader->builder);
	strings_free(&reader->names);
	named_threads_free(&reader->threads);
	map_free(&reader->lone_frames);
	vector_free(&reader->scopes);
}

/* Names may hold blanks, so the count is the last word. */
static bool split_line(struct cursor text, struct folded_line *line)
{
	struct cursor count = text;

	for (count.at = count.end; count.at != text.at && !is_blank(count.at[-1]);)
		count.at--;
	line->stack = cursor_over(text.at, count.at - text.at);
	trim_blanks(&line->stack);
	take_suffix(&line->stack, ";");
	line->whole = take_number(&count, 10);
	take_prefix(&count, ".");
	line->fraction = count;
	while (is_digit(peek_byte(&count)))
		count.at++;
	while (take_suffix(&line->fraction, "0"))
		;
	return !count.failed && !cursor_left(&count);
}

static bool is_comment(struct cursor text)
{
	struct folded_line line;

	return take_prefix(&text, "# ") || (peek_byte(&text) == '#' && !split_line(text, &line));
}

static struct cursor next_name(struct cursor *stack)
{
	struct cursor name;

	if (!next_line(stack, ';', &name))
		name = cursor_part(stack, cursor_left(stack));
	trim_blanks(&name);
	return name;
}

static bool has_byte(struct cursor text, char byte)
{
	return cursor_left(&text) && memchr(text.at, byte, cursor_left(&text));
}

/* In prose and in code, a blank follows a semicolon. */
static bool has_call(struct cursor stack)
{
	struct cursor name;

	while (next_line(&stack, ';', &name))
		if (cursor_left(&name) && peek_byte(&stack) > ' ')
			return true;
	return false;
}

/* Most lines must end in a count, and either some have calls, or all are one name and a count. */
static bool recognises(const uint8_t *head, size_t size)
{
	SCOPED(text_input_free) struct text_input input = { 0 };
	size_t lines = 0, counted = 0, lone_names = 0;
	bool has_calls = false;
	struct folded_line line;
	struct cursor text;

	if (!text_input_open_head(&input, head, size))
		return false;
	while (text_input_next(&input, &text)) {
		if (is_comment(text))
			continue;
		lines++;
		if (!split_line(text, &line))
			continue;
		counted++;
		has_calls |= has_call(line.stack);
		lone_names += peek_byte(&line.stack) > '9' && !has_byte(line.stack, ' ');
	}
	return has_calls ? 2 * counted >= lines : lines && lone_names == lines;
}

/* Nothing calls these, so whatever stands before one is no function. */
static bool starts_with_process(struct cursor stack)
{
	static const char *const roots[] = { MARK_CUT, "_start", "__clone", "__clone3", "clone3" };

	next_name(&stack);

	struct cursor second = next_name(&stack);

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (is_word(second, roots[i]))
			return true;
	return false;
}

static struct error *survey(struct folded_reader *reader)
{
	struct folded_line line, inner;
	struct cursor text;
	double total = 0;

	reader->has_two_counts = true;
	while (text_input_next(&reader->input, &text)) {
		if (is_comment(text))
			continue;
		if (!split_line(text, &line))
			return text_input_damaged(
				&reader->input,
				"does not end with a count, as `main;work 12` does");
		if (has_byte(text, 0))
			return text_input_damaged(&reader->input, "has a zero byte");
		total += (double)line.whole + !!cursor_left(&line.fraction);
		if (total >= MAX_TOTAL)
			return text_input_refused(
				&reader->input,
				"takes the total past the limit of 2^63; divide the counts");
		reader->written_decimals = MAX(reader->written_decimals,
					       MIN(cursor_left(&line.fraction), MAX_DECIMALS + 1));
		reader->has_processes |= starts_with_process(line.stack);
		reader->has_two_counts = reader->has_two_counts && split_line(line.stack, &inner);
	}
	reader->counts_samples = total < MAX_SAMPLES;
	while (reader->decimals < MIN(reader->written_decimals, MAX_DECIMALS) &&
	       (total *= 10) < MAX_TOTAL)
		reader->decimals++;
	text_input_rewind(&reader->input);
	return NULL;
}

static uint64_t weight_of(const struct folded_line *line, unsigned int decimals)
{
	struct cursor digits = line->fraction;
	uint64_t weight = line->whole;

	while (decimals--)
		weight = 10 * weight + (cursor_left(&digits) ? cursor_u8(&digits) - '0' : 0);
	return weight + (peek_byte(&digits) >= '5');
}

static struct error *push_scope(struct folded_reader *reader, struct cursor name)
{
	struct recording_scope scope = { .name = keep_text(&reader->names, name) };

	TRY_ALLOC(scope.name && vector_push(&reader->scopes, scope));
	return NULL;
}

static bool take_inlined(struct cursor *stack, struct cursor *name)
{
	struct cursor rest = *stack;

	*name = next_name(&rest);
	if (!take_suffix(name, FOLDED_INLINED))
		return false;
	*stack = rest;
	return true;
}

/* A function, and the inlined calls that follow it. */
static struct error *read_frame(struct folded_reader *reader, struct cursor *stack, uint32_t *frame)
{
	struct cursor name = next_name(stack), inlined;
	bool has_inlined = take_inlined(stack, &inlined);
	uintptr_t key = (uintptr_t)keep_text(&reader->names, name);

	TRY_ALLOC(key);
	*frame = has_inlined ? 0 : map_get(&reader->lone_frames, key, 0);
	if (*frame)
		return NULL;

	bool guessed = take_suffix(&name, MARK_GUESSED);
	const char *path = NULL;
	uint32_t image;

	for (size_t i = 0; i < ARRAY_SIZE(folded_origins) && !path; i++)
		if (take_suffix(&name, folded_origins[i].suffix))
			path = folded_origins[i].image;
	reader->scopes.count = 0;
	TRY(push_scope(reader, name));
	for (bool more = has_inlined; more; more = take_inlined(stack, &inlined))
		TRY(push_scope(reader, inlined));
	TRY(builder_image(&reader->builder, IMAGE_NAMED, path, NULL, &image));
	TRY(builder_named_frame(&reader->builder, image, reader->scopes.items, reader->scopes.count,
				guessed, frame));
	TRY_ALLOC(has_inlined || map_put(&reader->lone_frames, key, 0, *frame));
	return NULL;
}

static struct error *read_stack(struct folded_reader *reader, const struct folded_line *line)
{
	struct recording_sample sample = { .weight = weight_of(line, reader->decimals),
					   .count = reader->counts_samples ? weight_of(line, 0) : 1,
					   .stop = HPROF_STOP_ROOT };
	struct cursor stack = line->stack;
	struct named_thread thread = { 0 };

	if (reader->has_processes)
		TRY_ALLOC(thread.process_name = keep_text(&reader->names, next_name(&stack)));
	TRY(named_threads_find(&reader->threads, &reader->builder, thread, &sample.thread));

	struct cursor rest = stack;

	if (is_word(next_name(&rest), MARK_CUT)) {
		sample.stop = STOP_OF_MARK_CUT;
		stack = rest;
	}
	for (size_t depth = 0; cursor_left(&stack); depth++) {
		uint32_t frame;

		if (depth == IMPORT_MAX_DEPTH)
			return text_input_refused(
				&reader->input,
				"has more than the limit of %d frames; shorten its stack",
				IMPORT_MAX_DEPTH);
		TRY(read_frame(reader, &stack, &frame));
		TRY(builder_stack(&reader->builder, sample.stack, frame, &sample.stack));
	}
	return builder_sample(&reader->builder, &sample);
}

static struct error *begin(struct folded_reader *reader)
{
	const struct import *import = reader->builder.import;
	char unit[32] = "samples";
	struct recording_event event = {
		.name = "samples", .unit = unit, .summed = true, .decimals = reader->decimals
	};

	if (reader->decimals)
		snprintf(unit, sizeof(unit), "1e-%u samples", reader->decimals);
	TRY(builder_begin(
		&reader->builder,
		&(struct recording_run){ .stacks = true, .events = &event, .event_count = 1 }));
	if (reader->decimals < reader->written_decimals)
		TRY(import_note(import, "the counts of %s were rounded to %u decimals",
				import->name, reader->decimals));
	if (reader->has_two_counts)
		TRY(import_note(
			import,
			"every line of %s ends with two numbers, as in a differential flame graph; the last was taken as the count, and the other as part of a name",
			import->name));
	return NULL;
}

static struct error *read_folded(struct import *import)
{
	SCOPED(reader_free) struct folded_reader reader = { .builder.import = import };
	struct folded_line line;
	struct cursor text;

	TRY(text_input_open(&reader.input, import));
	TRY(survey(&reader));
	TRY(begin(&reader));
	while (text_input_next(&reader.input, &text))
		if (!is_comment(text) && split_line(text, &line))
			TRY(read_stack(&reader, &line));
	return NULL;
}

const struct importer folded_importer = {
	.what = FOLDED_NAME,
	.recognises = recognises,
	.read = read_folded,
	.name_parts = (const char *const[]){ "folded", "collapsed", NULL },
};
