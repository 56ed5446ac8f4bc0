// SPDX-License-Identifier: GPL-2.0-only
/* hprof export */
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cmd/commands.h"
#include "cmd/export_archive.h"
#include "formats/export_waits.h"
#include "cmd/reading.h"
#include "formats/timeline.h"
#include "profile/ledger.h"
#include "report/figures.h"
#include "report/job_notes.h"

enum {
	OPTION_FORMAT = FIRST_LONG_OPTION,
	OPTION_SAMPLES,
	OPTION_LOOPS,
};

#define MAX_SPELLINGS 4

static const struct export_format {
	const struct exporter *exporter;
	const char *help;
	const char *suffixes[MAX_SPELLINGS]; /* of an output's name; the help shows the first */
	const char *aliases[MAX_SPELLINGS];
} formats[] = {
	{ .exporter = &svg_exporter,
	  .help = "a flame graph, for any browser",
	  .suffixes = { ".svg" },
	  .aliases = { "flamegraph", "flame-graph" } },
	{ .exporter = &speedscope_exporter,
	  .help = "for speedscope",
	  .suffixes = { ".speedscope.json", ".speedscope" } },
	{ .exporter = &firefox_exporter,
	  .help = "for the Firefox Profiler",
	  .suffixes = { ".firefox.json" },
	  .aliases = { "firefox-profiler" } },
	{ .exporter = &cube_exporter,
	  .help = "CUBE4, for Cube and Extra-P",
	  .suffixes = { ".cubex" },
	  .aliases = { "cube4", "cubex" } },
	{ .exporter = &folded_exporter,
	  .help = "one line for each stack, for flame graph tools",
	  .suffixes = { ".folded", ".collapsed" },
	  .aliases = { "collapsed" } },
	{ .exporter = &pprof_exporter,
	  .help = "for go tool pprof, Perfetto and Parca",
	  .suffixes = { ".pb.gz", ".pprof", ".pprof.gz" } },
	{ .exporter = &callgrind_exporter,
	  .help = "for KCachegrind and callgrind_annotate",
	  .suffixes = { ".callgrind" },
	  .aliases = { "kcachegrind", "cachegrind" } },
	{ .exporter = &igprof_exporter, .help = "for igprof-analyse", .suffixes = { ".igprof" } },
	{ .exporter = &chrome_exporter,
	  .help = "a --trace run, for Perfetto and chrome://tracing",
	  .suffixes = { ".trace.json", ".chrome.json", ".perfetto.json" },
	  .aliases = { "perfetto" } },
	{ .exporter = &otf2_exporter,
	  .help = "a --trace run, for Vampir; OUT is a directory",
	  .suffixes = { ".otf2", ".otf2/" } },
};

struct export_request {
	const char *format;
	const struct exporter *exporter;
	struct export_options options;
	const char *archive; /* the output, if it is a directory */
	struct timeline timeline;
	struct export_waits waits;
};

static void export_request_free(struct export_request *request)
{
	timeline_free(&request->timeline);
	export_waits_free(&request->waits);
}

static struct error *take_option(void *context, struct reading *reading, int option,
				 const char *value)
{
	struct export_request *request = context;

	if (option == OPTION_FORMAT)
		request->format = value;
	else if (option == OPTION_LOOPS)
		reading->load.with_loops = true;
	else
		request->options.count_samples = true;
	return NULL;
}

static bool has_name(const struct export_format *format, const char *name)
{
	for (size_t i = 0; i < MAX_SPELLINGS && format->aliases[i]; i++)
		if (!strcasecmp(name, format->aliases[i]))
			return true;
	return !strcasecmp(name, format->exporter->name);
}

static bool has_suffix(const struct export_format *format, const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < MAX_SPELLINGS && format->suffixes[i]; i++) {
		size_t tail = strlen(format->suffixes[i]);

		if (tail <= length && !strcasecmp(path + length - tail, format->suffixes[i]))
			return true;
	}
	return false;
}

static struct error *find_exporter(struct export_request *request, const char *path)
{
	SCOPED(buffer_free) struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		request->exporter = formats[i].exporter;
		if (request->format ? has_name(&formats[i], request->format)
				    : path && has_suffix(&formats[i], path))
			return NULL;
		buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].exporter->name);
	}
	if (request->format)
		return error_new("unknown format '%s' (there is: %s)", request->format,
				 buffer_text(&names));
	return error_new("--format is missing%s (there is: %s)",
			 path ? ", and the output's name does not tell it" : "",
			 buffer_text(&names));
}

static bool can_be_read_again(const char *path)
{
	struct stat status;

	return strcmp(path, "-") && !file_names_descriptor(path) &&
	       (stat(path, &status) || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

static struct error *check_for_trace(struct export_request *request, struct reading *reading,
				     const char *out)
{
	const char *name = request->exporter->name;

	if (!request->options.path)
		return error_new("%s reads its input more than once, so that cannot be a pipe",
				 name);
	if (reading->event || request->options.count_samples || reading->load.with_loops ||
	    reading->regions || reading->load.by_region || reading->stacks.images ||
	    reading->load.times || reading->load.cpus || reading->stacks.focus.text ||
	    reading->stacks.ignore.text)
		return error_new("%s holds timed events, and these options choose among samples",
				 name);
	if (!request->exporter->write_archive)
		return NULL;
	if (!out)
		return error_new("%s is a directory of files; name it with -o", name);
	request->archive = take(reading->output_options.path);
	return NULL;
}

static struct error *check(void *context, struct reading *reading)
{
	struct export_request *request = context;
	const char *path = reading->output_options.path;

	if (path && !strcmp(path, "-"))
		path = NULL;
	TRY(find_exporter(request, path));
	request->options.path = can_be_read_again(reading->path) ? reading->path : NULL;
	request->options.formats = &reading->formats;
	if (!request->exporter->write)
		return check_for_trace(request, reading, path);
	if (request->exporter->binary && !path && isatty(STDOUT_FILENO))
		return error_new("%s is binary, and not for a terminal; name a file with -o",
				 request->exporter->name);
	return NULL;
}

static struct error *warn_of_turns(struct profile *profile, const struct export_options *options)
{
	const struct profile_event *event = &profile->events.items[options->selection.event];

	if (event->uncounted)
		TRY(profile_warn(
			profile,
			"%s was not counted%s, as it never got a counter; sample fewer events, or record for longer",
			event->name,
			event_is_uncounted(event) ? "" : " in some of its parts or runs"));
	if (!event_is_scaled(event))
		return NULL;
	return profile_warn(profile, "%s was counted %s of the time, %s", event->name,
			    as_percent(event->running_ns, event->enabled_ns).text,
			    options->count_samples ? "and has samples only of that"
						   : "so its values are scaled, and are estimates");
}

static struct error *warn_of_notes(struct profile *profile)
{
	SCOPED(buffer_free) struct buffer line = { 0 };
	struct job_notes of_job = { 0 };

	interned_for_each(note, &profile->notes)
		if (profile->rank_count > 1)
			job_notes_add(&of_job, note->text);
		else
			TRY(profile_warn(profile, "%s", note->text));
	for (size_t i = 0; job_notes_line(&of_job, i, &line); i++)
		TRY(profile_warn(profile, "%s", buffer_text(&line)));
	return NULL;
}

/* An exported file has no place for these. */
static struct error *warn_of_omissions(struct reading *reading)
{
	struct profile *profile = &reading->profile;
	struct hprof_ledger ledger = profile_ledger(profile, reading->selection.event);
	uint64_t lost = ledger_known_losses(&ledger);

	/* What is missing from a damaged file has had its warning. */
	if (lost && lost != ledger.lost[LOSS_NOT_IN_FILE])
		TRY(profile_warn(profile, "the recording lost %s (%s); hprof info says why",
				 as_count_of(lost, "sample").text,
				 as_percent(lost, lost + ledger.stored).text));
	TRY(warn_of_notes(profile));
	return profile_warn_of_missing_lines(profile);
}

static struct error *prepare_trace(struct export_request *request, struct reading *reading)
{
	request->options.selection = reading->selection;
	if (request->archive && reading->selection.threads)
		return error_new(
			"an OTF2 archive holds all threads, as its messages need both ends; choose none, or use --format chrome");
	TRY(warn_of_notes(&reading->profile));
	return timeline_survey(&request->timeline, &reading->profile, &request->options);
}

/* Waits belong to no event, and cannot follow a choice among samples. */
static struct error *find_waits(struct export_request *request, struct reading *reading)
{
	struct trace_input input = { &reading->path, 1, &reading->formats, &reading->search };

	if (!reading->profile.rank_count || reading->selection.event ||
	    request->options.count_samples ||
	    selection_splits_threads(&reading->selection, &reading->profile))
		return NULL;
	if (!request->options.path)
		return profile_warn(&reading->profile,
				    "any wait states are left out, as a pipe cannot be read again");
	TRY(export_waits_find(&request->waits, &input, &reading->profile));
	request->options.waits = request->waits.metrics;
	return NULL;
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct export_request *request = context;
	struct export_options one = request->options;

	if (!request->exporter->write)
		return prepare_trace(request, reading);
	if (!request->exporter->all_events)
		TRY(reading_choose_one_event(reading));
	request->options.selection = reading->selection;
	TRY(profile_find_sources(&reading->profile, &reading->search,
				 reading->load.with_loops ? SOURCE_WITH_LOOPS : SOURCE_ALL_FRAMES));
	selection_for_each_event(&one.selection, &reading->selection, &reading->profile)
		TRY(warn_of_turns(&reading->profile, &one));
	if (request->exporter->takes_waits)
		TRY(find_waits(request, reading));
	return warn_of_omissions(reading);
}

static struct error *print(void *context, struct reading *reading)
{
	struct export_request *request = context;

	if (request->archive)
		return export_archive(request->exporter, &request->timeline, request->archive);
	if (request->exporter->write_trace)
		return request->exporter->write_trace(&request->timeline, reading->output.stream);
	return request->exporter->write(&reading->profile, &request->options,
					reading->output.stream);
}

static const char *put_help(struct buffer *help)
{
	buffer_printf(help, "Writes a profile for other tools.\n\n"
			    "  FORMAT      OUT ends in\n");
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		buffer_printf(help, "  %-11s %-17s %s%s\n", formats[i].exporter->name,
			      formats[i].suffixes[0], formats[i].help,
			      formats[i].exporter->all_events ? "; all events" : "");
	buffer_printf(
		help,
		"\n      --format FORMAT  one of these; needed unless the end of OUT tells it\n"
		"      --samples        count samples, and not the events or nanoseconds in them\n"
		"      --loops          make each loop a level of its own, below its function\n");
	return buffer_text(help);
}

int command_export(int argc, char **argv)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, OPTION_FORMAT },
		{ "samples", no_argument, NULL, OPTION_SAMPLES },
		{ "loops", no_argument, NULL, OPTION_LOOPS },
		{ 0 },
	};
	SCOPED(buffer_free) struct buffer help = { 0 };
	const struct reading_command command = {
		.name = "hprof export",
		.usage = "[--format FORMAT] [-o OUT] [OPTION]... [FILE]",
		.help = put_help(&help),
		.shared = READS_IMAGES,
		.options = options,
		.with_idle = true,
		.option = take_option,
		.check = check,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(export_request_free) struct export_request request = { 0 };

	return reading_run(&command, &request, argc, argv);
}
