// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes callgrind's format. Its readers take a function's total from the calls to it. So a process
 * calls every outermost function, and one that is on the stack already is f'2, as in callgrind.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "formats/callgrind.h"
#include "formats/levels.h"
#include "formats/marks.h"

/* A function's variant. */
enum {
	IS_GUESSED = 1,
	IS_RECURSIVE = 2,
};

struct function_state {
	const char *file; /* the first that is known */
	uint32_t times_open;
};

struct open_level {
	struct graph_site site;	 /* with no callee */
	uint32_t outermost;	 /* its function, as it is when not recursive */
	uint32_t call;		 /* the site that called it, or 0 */
	uint64_t value, samples; /* with its callees' */
};

struct callgrind_writer {
	FILE *to;
	struct call_graph
		graph; /* its last event has the samples, which stand for numbers of calls */
	size_t column;
	VECTOR(struct function_state) states;
	VECTOR(struct open_level) path;
	VECTOR(uint64_t) totals;

	struct site_index index;
	struct map objects, files, functions; /* the numbers of compressed names */
	struct strings event_names;
	struct buffer text;
};

static void writer_free(struct callgrind_writer *writer)
{
	call_graph_free(&writer->graph);
	vector_free(&writer->states);
	vector_free(&writer->path);
	vector_free(&writer->totals);
	site_index_free(&writer->index);
	map_free(&writer->objects);
	map_free(&writer->files);
	map_free(&writer->functions);
	strings_free(&writer->event_names);
	buffer_free(&writer->text);
}

static struct error *find_function(struct callgrind_writer *writer, const struct level *level,
				   bool recursive, uint32_t *number)
{
	static const char process_object[] = CALLGRIND_PROCESS_OBJECT;
	struct graph_function function = {
		.key = level->name,
		.object = level->is_process ? process_object : level->image,
		.variant = level->guessed * IS_GUESSED | recursive * IS_RECURSIVE
	};

	TRY_ALLOC(*number = intern(&writer->graph.functions, &function, variant));
	while (writer->states.count <= *number)
		TRY_ALLOC(vector_push(&writer->states, (struct function_state){ 0 }));
	writer->states.items[*number].file = writer->states.items[*number].file ?: level->file;
	return NULL;
}

static struct error *enter(void *context, const struct level *level)
{
	struct callgrind_writer *writer = context;
	struct open_level open = { .site = { .file = level->file, .line = level->line } };

	TRY(find_function(writer, level, false, &open.outermost));
	open.site.function = open.outermost;
	if (writer->states.items[open.outermost].times_open++)
		TRY(find_function(writer, level, true, &open.site.function));
	if (writer->path.count) {
		struct graph_site call = writer->path.items[writer->path.count - 1].site;

		call.callee = open.site.function;
		TRY_ALLOC(call_graph_add_site(&writer->graph, &call, &open.call));
	}
	TRY_ALLOC(vector_push(&writer->path, open));
	return NULL;
}

static struct error *add_cost(void *context, uint64_t value, uint64_t samples)
{
	struct callgrind_writer *writer = context;
	struct open_level *open = &writer->path.items[writer->path.count - 1];
	uint32_t number;
	uint64_t *costs = call_graph_add_site(&writer->graph, &open->site, &number);

	TRY_ALLOC(costs);
	costs[writer->column] += value;
	writer->totals.items[writer->column] += value;
	open->value += value;
	open->samples += samples;
	return NULL;
}

static void leave(void *context)
{
	struct callgrind_writer *writer = context;
	struct open_level *open = &writer->path.items[--writer->path.count];

	writer->states.items[open->outermost].times_open--;
	if (!open->call)
		return;

	uint64_t *costs = call_graph_costs(&writer->graph, open->call);

	costs[writer->column] = add_capped(costs[writer->column], open->value);
	if (!writer->column)
		costs[writer->totals.count] =
			add_capped(costs[writer->totals.count], open->samples);
	open[-1].value += open->value;
	open[-1].samples += open->samples;
}

static const char *printable(struct callgrind_writer *writer, const char *text)
{
	writer->text.size = 0;
	return text_put_printable(&writer->text,
				  text && text[strspn(text, " ")] ? text : CALLGRIND_UNKNOWN);
}

static struct error *print_name(struct callgrind_writer *writer, const char *key,
				struct map *numbers, const char *name, uint32_t marks)
{
	uint64_t number = map_get(numbers, (uintptr_t)name, marks);

	if (number) {
		fprintf(writer->to, "%s=(%" PRIu64 ")\n", key, number);
		return NULL;
	}
	TRY_ALLOC(map_put(numbers, (uintptr_t)name, marks, numbers->count + 1));
	fprintf(writer->to, "%s=(%zu) %s%s%s\n", key, numbers->count, printable(writer, name),
		marks & IS_GUESSED ? MARK_GUESSED : "",
		marks & IS_RECURSIVE ? CALLGRIND_RECURSION : "");
	return NULL;
}

static struct error *print_function(struct callgrind_writer *writer, uint32_t number, bool called)
{
	const struct graph_function *function = &writer->graph.functions.items[number];

	TRY(print_name(writer, called ? "cob" : "ob", &writer->objects, function->object, 0));
	TRY(print_name(writer, called ? "cfi" : "fl", &writer->files,
		       writer->states.items[number].file, 0));
	return print_name(writer, called ? "cfn" : "fn", &writer->functions, function->key,
			  function->variant);
}

static void print_costs(const struct callgrind_writer *writer, const uint64_t *costs)
{
	for (size_t i = 0; i < writer->totals.count; i++)
		fprintf(writer->to, " %" PRIu64, costs[i]);
	fputc('\n', writer->to);
}

static struct error *print_sites(struct callgrind_writer *writer, uint32_t function)
{
	const char *own_file = writer->states.items[function].file, *file = own_file;

	fputc('\n', writer->to);
	TRY(print_function(writer, function, false));
	site_index_for_each(number, &writer->index, function)
	{
		const struct graph_site *site = &writer->graph.sites.items[*number];
		const uint64_t *costs = call_graph_costs(&writer->graph, *number);

		if ((site->file ?: own_file) != file) {
			file = site->file ?: own_file;
			TRY(print_name(writer, file == own_file ? "fe" : "fi", &writer->files, file,
				       0));
		}
		if (site->callee) {
			TRY(print_function(writer, site->callee, true));
			fprintf(writer->to, "calls=%" PRIu64 " 0\n",
				MAX(costs[writer->totals.count], 1));
		}
		fprintf(writer->to, "%u", site->line);
		print_costs(writer, costs);
	}
	return NULL;
}

/* An event's short name is an identifier, and its long name is free. */
static struct error *print_event(struct callgrind_writer *writer, const struct profile_event *event,
				 const char *unit, struct buffer *list)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	size_t known = writer->event_names.by_hash.count;

	if (!isalpha((uint8_t)*event->name))
		buffer_put_u8(&name, 'E');
	for (const char *at = event->name; *at; at++)
		buffer_put_u8(&name, isalnum((uint8_t)*at) ? *at : '_');
	for (;; buffer_printf(&name, "_%zu", known + 1)) {
		TRY_ALLOC(strings_intern(&writer->event_names, buffer_text(&name)) && !name.failed);
		if (writer->event_names.by_hash.count > known)
			break;
	}
	buffer_printf(list, " %s", buffer_text(&name));
	fprintf(writer->to, "event: %s : %s", buffer_text(&name), printable(writer, event->name));
	fprintf(writer->to, " (%s)\n", printable(writer, unit));
	return NULL;
}

static struct error *print_header(struct callgrind_writer *writer, const struct profile *profile,
				  const struct export_options *options)
{
	const struct recording_run *run = &profile->runs.items[0].about;
	SCOPED(buffer_free) struct buffer list = { 0 };
	struct selection one;

	fputs("# callgrind format\nversion: 1\ncreator: hprof " HPROF_VERSION "\n", writer->to);
	for (size_t i = 0; i < run->command_count; i++)
		fprintf(writer->to, "%s %s%s", i ? "" : "cmd:", printable(writer, run->command[i]),
			i + 1 == run->command_count ? "\n" : "");
	fputs("desc: Calls: numbers of calls are numbers of samples\npositions: line\n",
	      writer->to);
	selection_for_each_event(&one, &options->selection, profile) {
		const struct profile_event *event = &profile->events.items[one.event];

		TRY(print_event(writer, event, options->count_samples ? "samples" : event->unit,
				&list));
	}
	TRY_ALLOC(!list.failed);
	fprintf(writer->to, "events:%s\nsummary:", buffer_text(&list));
	print_costs(writer, writer->totals.items);
	return NULL;
}

static struct error *write_callgrind(const struct profile *profile,
				     const struct export_options *options, FILE *to)
{
	static const struct level_walker walker = { enter, add_cost, leave };
	SCOPED(writer_free) struct callgrind_writer writer = { .to = to };
	struct export_options one = *options;

	selection_for_each_event(&one.selection, &options->selection, profile)
		TRY_ALLOC(vector_push(&writer.totals, 0));
	writer.graph.event_count = writer.totals.count + 1;
	selection_for_each_event(&one.selection, &options->selection, profile) {
		TRY(levels_walk(profile, &one, &walker, &writer));
		writer.column++;
	}
	TRY(site_index_build(&writer.index, &writer.graph, NULL, 0));
	TRY(print_header(&writer, profile, options));
	for (uint32_t function = 1; function < writer.graph.functions.count && !ferror(to);
	     function++)
		TRY(print_sites(&writer, function));
	fputs("\ntotals:", to);
	print_costs(&writer, writer.totals.items);
	TRY_ALLOC(!writer.text.failed);
	return NULL;
}

const struct exporter callgrind_exporter = {
	.name = "callgrind",
	.all_events = true,
	.write = write_callgrind,
};
