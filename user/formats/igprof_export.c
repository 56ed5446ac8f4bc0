// SPDX-License-Identifier: GPL-2.0-only
/* Writes IgProf's dumps, with a tree for each event. Its readers merge trees. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/igprof.h"
#include "formats/levels.h"
#include "formats/marks.h"
#include "formats/named_threads.h"

struct igprof_writer {
	FILE *to;
	struct map functions, files; /* IDs, which are 1 too high */
	struct buffer text;

	const char *counter; /* until it has been defined */
	size_t counter_count;
	int depth;	   /* -1 above a process that is left out */
	bool line_is_open; /* for the values of its node */
	uint64_t value, samples;
};

static void writer_free(struct igprof_writer *writer)
{
	map_free(&writer->functions);
	map_free(&writer->files);
	buffer_free(&writer->text);
}

/* A name ends at the first closing parenthesis, and the format has no escapes. */
static const char *as_name(struct igprof_writer *writer, const char *name)
{
	writer->text.size = 0;
	text_put_printable(&writer->text, name);
	for (size_t at = 0; at < writer->text.size; at++)
		if (writer->text.bytes[at] == '(' || writer->text.bytes[at] == ')')
			writer->text.bytes[at] = writer->text.bytes[at] == '(' ? '[' : ']';
	return buffer_text(&writer->text);
}

static void close_line(struct igprof_writer *writer)
{
	if (writer->samples) {
		fprintf(writer->to, " V%zu", writer->counter_count - !writer->counter);
		if (writer->counter) {
			fprintf(writer->to, "=(%s)", as_name(writer, take(writer->counter)));
			writer->counter_count++;
		}
		fprintf(writer->to, ":(%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")", writer->samples,
			writer->value, writer->value);
	}
	if (writer->line_is_open)
		fputc('\n', writer->to);
	writer->line_is_open = false;
	writer->value = writer->samples = 0;
}

static struct error *print_file(struct igprof_writer *writer, const char *path)
{
	uint64_t number = map_get(&writer->files, (uintptr_t)path, 0);

	fprintf(writer->to, "F%" PRIu64, number ? number - 1 : writer->files.count);
	if (number)
		return NULL;
	fprintf(writer->to, "=(%s)", as_name(writer, path ?: ""));
	TRY_ALLOC(map_put(&writer->files, (uintptr_t)path, 0, writer->files.count + 1));
	return NULL;
}

static struct error *open_line(struct igprof_writer *writer, int depth, const struct level *level)
{
	const char *name = level->guessed ? level->name : level->symbol ?: level->name;
	uint64_t subkey = (uint64_t)(uintptr_t)level->image << 1 | level->guessed;
	uint64_t number = map_get(&writer->functions, (uintptr_t)name, subkey);

	writer->line_is_open = true;
	fprintf(writer->to, "C%d FN%" PRIu64, depth, number ? number - 1 : writer->functions.count);
	if (!number) {
		fputs("=(", writer->to);
		TRY(print_file(writer, level->image));
		fprintf(writer->to, "+0 N=(%s%s))", as_name(writer, name),
			level->guessed ? MARK_GUESSED : "");
		TRY_ALLOC(map_put(&writer->functions, (uintptr_t)name, subkey,
				  writer->functions.count + 1));
	}
	fputs("+0", writer->to);
	return NULL;
}

static struct error *enter(void *context, const struct level *level)
{
	struct igprof_writer *writer = context;

	close_line(writer);
	return ++writer->depth ? open_line(writer, writer->depth, level) : NULL;
}

static struct error *add_cost(void *context, uint64_t value, uint64_t samples)
{
	static const struct level no_frame = { .name = "[unknown]" };
	struct igprof_writer *writer = context;

	writer->value += value;
	writer->samples += samples;
	return writer->line_is_open ? NULL : open_line(writer, 1, &no_frame);
}

static void leave(void *context)
{
	struct igprof_writer *writer = context;

	close_line(writer);
	writer->depth--;
}

/* NULL if they have several names. */
static const struct profile_process *only_process(const struct profile *profile,
						  const struct selection *selection)
{
	const struct profile_process *only = NULL;

	interned_for_each(cost, &profile->costs) {
		const struct profile_process *process = profile_process_of(profile, cost->thread);

		if (!selection_includes_thread(selection, profile, cost->thread))
			continue;
		if (only && only->name != process->name)
			return NULL;
		only = process;
	}
	return only;
}

/* igprof-analyse shows only this one counter in seconds. */
static uint32_t choose_ticks(const struct profile *profile, const struct export_options *options)
{
	uint32_t chosen = 0;
	struct selection one;

	selection_for_each_event(&one, &options->selection, profile) {
		const struct profile_event *event = &profile->events.items[one.event];

		if (!strcmp(event->name, IGPROF_TICKS))
			return event->is_time ? one.event : 0;
		if (!chosen && event->is_time && !event->off_cpu)
			chosen = one.event;
	}
	return chosen;
}

static struct error *write_igprof(const struct profile *profile,
				  const struct export_options *options, FILE *to)
{
	static const struct level_walker walker = { enter, add_cost, leave };
	const struct profile_process *process = only_process(profile, &options->selection);
	SCOPED(writer_free) struct igprof_writer writer = { .to = to, .depth = process ? -1 : 0 };
	uint32_t ticks = options->count_samples ? 0 : choose_ticks(profile, options);
	struct export_options one = *options;

	/* A tick of a nanosecond keeps weights exact. */
	fprintf(to, "P=(ID=%u N=(%s) T=%s)\n", process ? process->pid : 0,
		as_name(&writer, process ? process->name : UNKNOWN_PROCESS),
		ticks ? "0.000000001" : "0.000000");
	selection_for_each_event(&one.selection, &options->selection, profile) {
		writer.counter = one.selection.event == ticks
					 ? IGPROF_TICKS
					 : profile->events.items[one.selection.event].name;
		if (!ferror(to))
			TRY(levels_walk(profile, &one, &walker, &writer));
	}
	TRY_ALLOC(!writer.text.failed);
	return NULL;
}

const struct exporter igprof_exporter = {
	.name = "igprof",
	.all_events = true,
	.write = write_igprof,
};
