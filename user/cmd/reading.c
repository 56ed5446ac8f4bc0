// SPDX-License-Identifier: GPL-2.0-only
/* Runs a reader: loads its recording, and opens and closes its output. */
#include "cmd/reading.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/message.h"
#include "base/progress.h"
#include "cmd/reading_options.h"
#include "formats/import.h"
#include "profile/regions.h"
#include "report/figures.h"

int print_and_finish(const char *format, ...)
{
	struct output output;
	struct error *error = output_open(&output, &(struct output_options){ .no_pager = true });
	va_list arguments;

	if (error)
		return message_outcome(error);
	va_start(arguments, format);
	vfprintf(output.stream, format, arguments);
	va_end(arguments);
	return message_outcome(output_close(&output, NULL));
}

struct error *reading_check_directory(const char *option, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return error_os(errno, "%s %s", option, path);
	return S_ISDIR(status.st_mode) ? NULL : error_os(ENOTDIR, "%s %s", option, path);
}

static bool has_patterns(const struct reading *reading)
{
	return reading->stacks.focus.text || reading->stacks.ignore.text;
}

static struct error *check_selection(const struct reading *reading, const struct profile *profile,
				     struct selection selection)
{
	uint64_t longest_ns = 0;

	selection.with_idle = true;
	if (profile_total(profile, &selection).samples)
		return NULL;
	for (size_t run = 0; run < profile->runs.count; run++)
		longest_ns = MAX(longest_ns, profile_run_duration_ns(profile, run));
	if (reading->load.times && !interned_count(&profile->costs))
		return error_new(
			"%s has no sample at that time%s; it lasts %s, and --time counts from its start",
			profile->path, reading->load.cpus ? " on those CPUs" : "",
			as_duration(longest_ns).text);
	if (reading->load.cpus && !interned_count(&profile->costs))
		return error_new(
			"%s has no sample on those CPUs; hprof report --sort cpu lists those that it has",
			profile->path);
	return error_new("no sample of %s is left by these options together; leave one out",
			 profile->path);
}

struct error *reading_load(struct reading *reading, const char *const *paths, size_t count,
			   struct profile *profile, struct selection *selection)
{
	*selection = (struct selection){ .with_idle = reading->selection.with_idle };
	TRY(profile_load_all(profile, paths, count, &reading->load));
	if (reading->event)
		TRY(profile_find_event(profile, reading->event, &selection->event));
	TRY(profile_filter_threads(profile, &reading->filter, &profile->chosen_threads));
	selection->threads = profile->chosen_threads;
	if (profile->is_excerpt)
		TRY(check_selection(reading, profile, *selection));
	TRY(profile_filter_regions(profile, reading->regions, &profile->chosen_regions));
	selection->regions = profile->chosen_regions;
	if (has_patterns(reading))
		TRY(profile_find_sources(profile, &reading->search, SOURCE_ALL_FRAMES));
	TRY(profile_filter_stacks(profile, &reading->stacks, &profile->chosen_nodes));
	selection->nodes = profile->chosen_nodes;
	return selection->nodes ? check_selection(reading, profile, *selection) : NULL;
}

struct error *reading_keep_warnings(struct reading *reading, const struct profile *profile)
{
	interned_for_each(warning, &profile->warnings)
		TRY(profile_warn(&reading->profile, "%s", warning->text));
	return NULL;
}

static struct error *execute(struct invocation *call)
{
	const struct reading_command *command = call->command;
	struct reading *reading = &call->reading;

	reading->load.keep_embedded = command->shared & READS_IMAGES || has_patterns(reading);
	if (reading->search.sysroot)
		TRY(reading_check_directory("--sysroot", reading->search.sysroot));
	vector_for_each(directory, &call->debug_directories)
		TRY(reading_check_directory("--debug-dir", *directory));
	reading->formats = import_formats(&reading->search);
	reading->load.formats = &reading->formats;
	progress_enable();
	if (!command->loads_itself)
		TRY(reading_load(reading, reading->paths, reading->path_count, &reading->profile,
				 &reading->selection));
	if (command->prepare)
		TRY(command->prepare(call->context, reading));

	reading->output_options.no_pager |=
		reading->json || reading->csv || !(command->shared & PRINTS_VIEW);
	reading->output_options.holds_back = true;
	progress_end();
	TRY(output_open(&reading->output, &reading->output_options));
	return output_close(&reading->output, command->print(call->context, reading));
}

struct error *reading_choose_one_event(struct reading *reading)
{
	struct profile *profile = &reading->profile;
	size_t count = 0;

	if (reading->selection.event)
		return NULL;
	TRY(profile_find_event(profile, NULL, &reading->selection.event));
	interned_for_each(event, &profile->events)
		count += !event->sum;
	if (count <= 1)
		return NULL;
	return profile_warn(profile, "this is only %s, one of %zu events; choose one with -e",
			    profile->events.items[reading->selection.event].name, count);
}

static void invocation_free(struct invocation *call)
{
	profile_free(&call->reading.profile);
	vector_free(&call->debug_directories);
	buffer_free(&call->reading.advice);
	buffer_free(&call->reading.choices);
	stack_filter_free(&call->reading.stacks);
}

int reading_run(const struct reading_command *command, void *context, int argc, char **argv)
{
	SCOPED(invocation_free)
	struct invocation call = {
		.command = command,
		.context = context,
		.reading.selection.with_idle = command->with_idle,
	};
	SCOPED(drop_error) struct error *misuse = reading_parse(&call, argc, argv);

	if (misuse)
		return message_usage("%s; see %s --help", misuse->message, command->name);
	if (call.wants_help)
		return reading_print_help(command);
	if (call.wants_version)
		return print_and_finish("%s %s\n", program_invocation_short_name, HPROF_VERSION);

	struct error *error = execute(&call);

	progress_end();
	/* Last, where a long report or a pager does not hide them. */
	interned_for_each(warning, &call.reading.profile.warnings)
		message("warning: %s", warning->text);

	int status = message_outcome(error);

	fputs(buffer_text(&call.reading.advice), stderr);
	return status;
}
