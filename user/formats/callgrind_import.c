// SPDX-License-Identifier: GPL-2.0-only
/* Reads the files of callgrind, cachegrind and Xdebug: once for the events, then for the graph. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/callgrind.h"
#include "formats/importers.h"
#include "formats/marks.h"
#include "formats/text_input.h"

#define MAX_POSITIONS 3
#define MAX_COMMAND_WORDS 256

/* Each has its own numbers for compressed names. */
enum name_kind {
	NAME_OBJECT,
	NAME_FILE,
	NAME_FUNCTION,
};

struct event {
	const char *key; /* as in the events: line */

	const char *name, *unit; /* if hprof wrote the file */
	uint32_t number;	 /* from 1, or 0 if no events: line has it */
};

/* Where the next costs belong. A name is NULL until it is given. */
struct place {
	const char *object, *function_file, *file, *function;
	const char *callee_object, *callee;
	uint32_t function_number; /* 0 until it has a cost */
	uint64_t positions[MAX_POSITIONS];
	bool is_call;
};

struct callgrind_reader {
	struct text_input input;
	struct builder builder;
	struct named_threads threads;
	struct strings names;
	struct call_graph graph;
	INTERNED(struct event) events;
	const char *creator, *command;
	bool by_hprof, by_callgrind;

	/* Of the part in hand. */
	struct named_thread thread;
	uint8_t columns[RECORDING_MAX_EVENTS];
	size_t column_count, position_count;
	int line_position; /* or -1 */
	uint64_t part_totals[RECORDING_MAX_EVENTS];
	struct map compressed;
	struct place place;

	uint64_t totals[RECORDING_MAX_EVENTS], negative_costs;
	bool has_addresses, has_jumps, has_calls, ends_with_totals, totals_differ;
};

static void reader_free(struct callgrind_reader *reader)
{
	text_input_free(&reader->input);
	builder_free(&reader->builder);
	named_threads_free(&reader->threads);
	strings_free(&reader->names);
	call_graph_free(&reader->graph);
	interned_free(&reader->events);
	map_free(&reader->compressed);
}

/* Splits KEY: VALUE or KEY=VALUE. Returns the byte between them, or 0 for any other line. */
static uint8_t take_key(struct cursor *line, struct cursor *key)
{
	*key = *line;
	while (peek_byte(line) >= 'a' && peek_byte(line) <= 'z')
		line->at++;
	key->end = line->at;

	uint8_t separator = cursor_left(key) ? cursor_u8(line) : 0;

	skip_blanks(line);
	return separator == ':' || separator == '=' ? separator : 0;
}

/* Xdebug puts a row of equals signs between the runs that it appends. */
static bool is_comment(struct cursor line)
{
	return peek_byte(&line) == '#' || peek_byte(&line) == '=';
}

/* The first line is optional, so a header with events, before a name, has to do. */
static bool recognises(const uint8_t *head, size_t size)
{
	SCOPED(text_input_free) struct text_input input = { 0 };
	bool has_events = false;
	struct cursor line, key;

	if (!text_input_open_head(&input, head, size))
		return false;
	while (text_input_next(&input, &line)) {
		if (is_word(line, "# callgrind format") || take_prefix(&line, "creator: callgrind"))
			return true;
		if (is_comment(line))
			continue;

		uint8_t separator = take_key(&line, &key);

		if (separator != ':')
			return has_events && separator;
		has_events |= is_word(key, "events");
	}
	return false;
}

/* NULL if memory ran out. */
static struct event *find_event(struct callgrind_reader *reader, struct cursor key)
{
	struct event fresh = { .key = keep_text(&reader->names, key) };
	uint32_t number = fresh.key ? intern(&reader->events, &fresh, key) : 0;

	return number ? &reader->events.items[number] : NULL;
}

static struct error *read_events(struct callgrind_reader *reader, struct cursor line)
{
	for (reader->column_count = 0; cursor_left(&line); reader->column_count++) {
		struct event *event = find_event(reader, next_word(&line));

		TRY_ALLOC(event);
		event->number = event->number ?: ++reader->graph.event_count;
		if (event->number > RECORDING_MAX_EVENTS ||
		    reader->column_count == RECORDING_MAX_EVENTS)
			return text_input_refused(
				&reader->input,
				"has more than the limit of %d events; have its tool write fewer",
				RECORDING_MAX_EVENTS);
		reader->columns[reader->column_count] = event->number - 1;
		reader->part_totals[reader->column_count] = 0;
	}
	return NULL;
}

/* Cuts the unit off "NAME (UNIT)" or "NAME_(UNIT)". */
static struct cursor take_unit(struct cursor *name)
{
	struct cursor unit = *name;
	const uint8_t *open =
		take_suffix(&unit, ")") ? memrchr(unit.at, '(', cursor_left(&unit)) : NULL;

	if (!open || open == unit.at)
		return cursor_over("", 0);
	name->end = open - 1;
	unit.at = open + 1;
	return unit;
}

/* event: cpu_clock : cpu-clock (ns) */
static struct error *read_long_name(struct callgrind_reader *reader, struct cursor line)
{
	struct event *event = find_event(reader, next_word(&line));

	TRY_ALLOC(event);
	if (!take_prefix(&line, " : "))
		return NULL;
	TRY_ALLOC(event->unit = keep_text(&reader->names, take_unit(&line)));
	TRY_ALLOC(event->name = keep_text(&reader->names, line));
	return NULL;
}

static struct error *survey(struct callgrind_reader *reader)
{
	struct cursor line, key;

	while (text_input_next(&reader->input, &line)) {
		if (take_key(&line, &key) != ':')
			continue;
		if (is_word(key, "events")) {
			TRY(read_events(reader, line));
		} else if (is_word(key, "event") && reader->by_hprof) {
			TRY(read_long_name(reader, line));
		} else if (is_word(key, "cmd") && !reader->command) {
			TRY_ALLOC(reader->command = keep_text(&reader->names, line));
		} else if (is_word(key, "creator")) {
			TRY_ALLOC(reader->creator = keep_text(&reader->names, line));
			reader->by_hprof = text_starts_with(reader->creator, "hprof");
			reader->by_callgrind = text_starts_with(reader->creator, "callgrind");
		}
	}
	if (!reader->graph.event_count)
		return text_input_damaged(&reader->input, "ends it before any event is named");
	reader->column_count = 0;
	text_input_rewind(&reader->input);
	return NULL;
}

static struct error *begin(struct callgrind_reader *reader)
{
	struct recording_event events[RECORDING_MAX_EVENTS];
	const char *words[MAX_COMMAND_WORDS];
	struct recording_run run = { .recorder = reader->creator,
				     .stacks = true,
				     .events = events,
				     .event_count = reader->graph.event_count,
				     .command = words };
	struct cursor command = cursor_of(reader->command ?: "");

	while (cursor_left(&command) && run.command_count < MAX_COMMAND_WORDS)
		TRY_ALLOC(words[run.command_count++] =
				  keep_text(&reader->names, next_word(&command)));
	interned_for_each(event, &reader->events) {
		struct cursor key = cursor_of(event->key);

		TRY_ALLOC(event->unit = event->unit ?: keep_text(&reader->names, take_unit(&key)));
		if (event->number)
			events[event->number - 1] =
				(struct recording_event){ .name = event->name ?: event->key,
							  .unit = event->unit,
							  .summed = true,
							  .exact = !reader->by_hprof };
	}
	return builder_begin(&reader->builder, &run);
}

static uint64_t take_integer(struct cursor *text)
{
	return take_number(text, take_prefix(text, "0x") ? 16 : 10);
}

/* Cachegrind once wrote 0 as a dot. Xdebug's memory can shrink, which no cost here can. */
static uint64_t take_cost(struct callgrind_reader *reader, struct cursor *line)
{
	struct cursor word = next_word(line);
	bool negative = take_prefix(&word, "-");
	uint64_t cost = take_prefix(&word, ".") ? 0 : take_integer(&word);

	if (word.failed || cursor_left(&word))
		cursor_fail(line);
	reader->negative_costs += negative;
	return negative ? 0 : cost;
}

static void check_totals(struct callgrind_reader *reader, struct cursor line)
{
	for (size_t i = 0; i < reader->column_count; i++) {
		uint64_t stated = cursor_left(&line) ? take_cost(reader, &line) : 0;

		reader->totals_differ |= stated != reader->part_totals[i];
		reader->part_totals[i] = 0;
	}
	reader->ends_with_totals = true;
}

static struct error *read_positions(struct callgrind_reader *reader, struct cursor line)
{
	reader->line_position = -1;
	for (reader->position_count = 0; cursor_left(&line); reader->position_count++) {
		if (reader->position_count == MAX_POSITIONS)
			return text_input_damaged(&reader->input, "has more than %d positions",
						  MAX_POSITIONS);
		if (is_word(next_word(&line), "line"))
			reader->line_position = reader->position_count;
		else
			reader->has_addresses = true;
	}
	return NULL;
}

/* The summary: line is passed over, as it may be 0 or too high. */
static struct error *read_header(struct callgrind_reader *reader, struct cursor key,
				 struct cursor line)
{
	reader->place.function_number = 0;
	if (is_word(key, "events"))
		return read_events(reader, line);
	if (is_word(key, "positions"))
		return read_positions(reader, line);
	if (is_word(key, "version") && take_number(&line, 10) > 1)
		return text_input_refused(&reader->input,
					  "has a version after 1; try a newer hprof");
	if (is_word(key, "totals")) {
		check_totals(reader, line);
	} else if (is_word(key, "pid")) {
		reader->thread.pid = take_number(&line, 10);
	} else if (is_word(key, "thread")) {
		reader->thread.tid = take_number(&line, 10);
	} else if (is_word(key, "cmd") && !reader->by_hprof) {
		const char *program = keep_text(&reader->names, next_word(&line));

		TRY_ALLOC(program);
		TRY_ALLOC(reader->thread.process_name =
				  strings_intern(&reader->names, basename(program)));
	}
	return NULL;
}

/* NAME, or (NUMBER) NAME, and from then on (NUMBER). */
static struct error *read_name(struct callgrind_reader *reader, struct cursor line,
			       enum name_kind kind, const char **name)
{
	struct cursor rest = line;
	bool compressed = take_prefix(&rest, "(") && is_digit(peek_byte(&rest));
	uint64_t number = take_integer(&rest);

	compressed = compressed && take_prefix(&rest, ")");
	skip_blanks(&rest);
	if (compressed && !cursor_left(&rest)) {
		*name = map_get_pointer(&reader->compressed, number, kind);
		return *name ? NULL
			     : text_input_damaged(
				       &reader->input,
				       "uses the name (%" PRIu64 ") before it is defined", number);
	}
	line = compressed ? rest : line;
	TRY_ALLOC(*name = keep_text(&reader->names,
				    is_word(line, CALLGRIND_UNKNOWN) ? cursor_of("") : line));
	TRY_ALLOC(!compressed || map_put_pointer(&reader->compressed, number, kind, *name));
	return NULL;
}

static struct error *read_specification(struct callgrind_reader *reader, struct cursor key,
					struct cursor line)
{
	struct place *place = &reader->place;
	const char *unused;
	const struct {
		const char *key, **name;
		enum name_kind kind;
	} names[] = {
		{ "fn", &place->function, NAME_FUNCTION },
		{ "cfn", &place->callee, NAME_FUNCTION },
		{ "fl", &place->function_file, NAME_FILE },
		{ "fi", &place->file, NAME_FILE },
		{ "fe", &place->file, NAME_FILE },
		{ "ob", &place->object, NAME_OBJECT },
		{ "cob", &place->callee_object, NAME_OBJECT },
		{ "cfi", &unused, NAME_FILE },
		{ "cfl", &unused, NAME_FILE },
		{ "jfi", &unused, NAME_FILE },
		{ "jfn", &unused, NAME_FUNCTION },
		{ "frfn", &unused, NAME_FUNCTION },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!is_word(key, names[i].key))
			continue;
		TRY(read_name(reader, line, names[i].kind, names[i].name));
		if (is_word(key, "fn") || is_word(key, "fl"))
			place->file = place->function_file;
		if (is_word(key, "fn") || is_word(key, "ob"))
			place->function_number = 0;
		return NULL;
	}
	if (is_word(key, "calls") && !place->callee)
		return text_input_damaged(&reader->input, "has a call with no cfn= before it");
	if (is_word(key, "calls"))
		place->is_call = reader->has_calls = true;
	else if (is_word(key, "jump") || is_word(key, "jcnd"))
		reader->has_jumps = true;
	else if (!is_word(key, "rec") && !is_word(key, "bb") && !is_word(key, "ln"))
		return text_input_damaged(&reader->input, "has the unknown key %.*s=",
					  (int)MIN(cursor_left(&key), 32), key.at);
	return NULL;
}

/*
 * Callgrind tells levels of recursion and callers apart as f'2 and f'caller. They stay apart in the
 * graph, which sharpens its contexts, but are one function. Rust's lifetimes have quotes too.
 */
static struct error *name_function(struct callgrind_reader *reader, struct graph_function *function)
{
	struct cursor name = cursor_of(function->key);

	if (reader->by_hprof)
		take_suffix(&name, CALLGRIND_RECURSION);
	for (const uint8_t *at = name.at; reader->by_callgrind && at + 1 < name.end; at++)
		if (at[1] == '\'' && !strchr("<&: ", *at))
			name.end = at + 1;
	function->guessed = take_suffix(&name, MARK_GUESSED);
	if (function->object && !strcmp(function->object, CALLGRIND_PROCESS_OBJECT))
		function->role = GRAPH_PROCESS;
	else if (is_word(name, MARK_CUT))
		function->role = GRAPH_CUT;
	TRY_ALLOC(function->name = keep_text(&reader->names, name));
	return NULL;
}

static struct error *find_function(struct callgrind_reader *reader, const char *object,
				   const char *key, uint32_t *number)
{
	struct graph_function function = { .key = key,
					   .object = object && *object ? object : NULL };

	TRY(named_threads_find(&reader->threads, &reader->builder, reader->thread,
			       &function.variant));
	TRY_ALLOC(*number = intern(&reader->graph.functions, &function, variant));

	struct graph_function *found = &reader->graph.functions.items[*number];

	return found->name ? NULL : name_function(reader, found);
}

static void take_position(struct cursor *line, uint64_t *position)
{
	struct cursor word = next_word(line);

	if (take_prefix(&word, "+"))
		*position += take_integer(&word);
	else if (take_prefix(&word, "-"))
		*position -= take_integer(&word);
	else if (!take_prefix(&word, "*"))
		*position = take_integer(&word);
	if (word.failed || cursor_left(&word))
		cursor_fail(line);
}

static struct error *find_site(struct callgrind_reader *reader, uint64_t **costs)
{
	struct place *place = &reader->place;
	uint64_t line = reader->line_position < 0 ? 0 : place->positions[reader->line_position];
	struct graph_site site = { .file = place->file, .line = line <= UINT32_MAX ? line : 0 };
	uint32_t number;

	if (!place->function_number)
		TRY(find_function(reader, place->object, place->function ?: "",
				  &place->function_number));
	site.function = place->function_number;
	if (place->is_call)
		TRY(find_function(reader, take(place->callee_object) ?: place->object,
				  place->callee, &site.callee));
	if (reader->graph.costs.count > CALL_GRAPH_MAX_COSTS)
		return text_input_refused(
			&reader->input,
			"passes the limit of %d costs of distinct lines and calls; have its tool write fewer events",
			CALL_GRAPH_MAX_COSTS);
	TRY_ALLOC(*costs = call_graph_add_site(&reader->graph, &site, &number));
	return NULL;
}

static struct error *read_costs(struct callgrind_reader *reader, struct cursor line)
{
	bool is_call = reader->place.is_call;
	uint64_t *costs = NULL;

	if (!reader->column_count)
		return text_input_damaged(&reader->input, "comes before the events: line");
	for (size_t i = 0; i < reader->position_count; i++)
		take_position(&line, &reader->place.positions[i]);
	if (cursor_left(&line) || is_call)
		TRY(find_site(reader, &costs));
	for (size_t i = 0; costs && cursor_left(&line) && i < reader->column_count; i++) {
		uint64_t cost = take_cost(reader, &line),
			 *total = &reader->totals[reader->columns[i]];

		if (!is_call && cost > INT64_MAX - *total)
			return text_input_refused(
				&reader->input,
				"takes a total past the limit of 2^63; profile a shorter run");
		*total += is_call ? 0 : cost;
		reader->part_totals[i] += is_call ? 0 : cost;
		costs[reader->columns[i]] = add_capped(costs[reader->columns[i]], cost);
	}
	reader->place.is_call = reader->ends_with_totals = false;
	if (line.failed)
		return text_input_damaged(&reader->input,
					  "is neither costs nor a name, or has a bad number");
	return cursor_left(&line)
		       ? text_input_damaged(&reader->input, "has more costs than there are events")
		       : NULL;
}

static struct error *read_lines(struct callgrind_reader *reader)
{
	struct cursor line, key;

	while (text_input_next(&reader->input, &line)) {
		struct cursor value = line;
		uint8_t separator = take_key(&value, &key);

		if (is_comment(line))
			continue;
		if (!separator)
			TRY(read_costs(reader, line));
		else if (reader->place.is_call)
			break;
		else
			TRY(separator == ':' ? read_header(reader, key, value)
					     : read_specification(reader, key, value));
	}
	return reader->place.is_call
		       ? text_input_damaged(&reader->input, "leaves a call without its costs")
		       : NULL;
}

static struct error *note_left_out(const struct callgrind_reader *reader,
				   const struct import *import)
{
	const char *what = reader->has_calls && !reader->by_hprof ? "numbers of calls" : NULL;

	if (reader->has_addresses || reader->has_jumps)
		return import_note(
			import,
			"costs were added up by line; %s%sinstruction addresses and jumps were left out",
			what ?: "", what ? ", " : "");
	return what ? import_note(import, "%s were left out", what) : NULL;
}

static struct error *add_notes(const struct callgrind_reader *reader, const struct import *import)
{
	import->summary->finished =
		reader->ends_with_totals || !(reader->by_callgrind || reader->by_hprof);
	if (!import->summary->finished)
		TRY(import_note(
			import,
			"%s ends at offset %zu without its totals: line, so it is probably cut short",
			import->name, import->file.size));
	if (reader->totals_differ)
		TRY(import_note(
			import,
			"the costs in %s do not add up to its totals: line, so it may be damaged",
			import->name));
	if (reader->negative_costs)
		TRY(import_note(import, "%" PRIu64 " negative costs were taken as 0",
				reader->negative_costs));
	return note_left_out(reader, import);
}

static struct error *read_callgrind(struct import *import)
{
	SCOPED(reader_free)
	struct callgrind_reader reader = { .builder.import = import, .position_count = 1 };

	TRY(text_input_open(&reader.input, import));
	TRY(survey(&reader));
	TRY(begin(&reader));
	TRY(read_lines(&reader));
	TRY(add_notes(&reader, import));
	return call_graph_make_stacks(&reader.graph, &reader.builder, &reader.threads);
}

const struct importer callgrind_importer = {
	.what = "callgrind",
	.recognises = recognises,
	.read = read_callgrind,
};
