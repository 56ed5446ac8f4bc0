// SPDX-License-Identifier: GPL-2.0-only
/* hprof export */
#include <strings.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "formats/exporter.h"
#include "profile/ledger.h"
#include "report/figures.h"

enum {
	OPTION_FORMAT = FIRST_LONG_OPTION,
	OPTION_SAMPLES
};

static const struct exporter *const exporters[] = { &folded_exporter };

struct export_request {
	const char *format;
	const struct exporter *exporter;
	struct export_options options;
};

static struct error *take_option(void *context, UNUSED struct reading *reading, int option,
				 const char *value)
{
	struct export_request *request = context;

	if (option == OPTION_FORMAT)
		request->format = value;
	else
		request->options.count_samples = true;
	return NULL;
}

static struct error *find_exporter(void *context, UNUSED struct reading *reading)
{
	struct export_request *request = context;
	SCOPED(buffer_free) struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++) {
		request->exporter = exporters[i];
		if (request->format && !strcasecmp(request->format, exporters[i]->name))
			return NULL;
		buffer_printf(&names, "%s%s", i ? ", " : "", exporters[i]->name);
	}
	if (!request->format)
		return error_new("--format is missing (there is: %s)", buffer_text(&names));
	return error_new("unknown format '%s' (there is: %s)", request->format,
			 buffer_text(&names));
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
	interned_for_each(note, &profile->notes)
		TRY(profile_warn(profile, "%s", note->text));
	return profile_warn_of_missing_lines(profile);
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct export_request *request = context;

	TRY(reading_choose_one_event(reading));
	request->options.selection = reading->selection;
	TRY(profile_find_sources(&reading->profile, &reading->search, SOURCE_ALL_FRAMES));
	TRY(warn_of_turns(&reading->profile, &request->options));
	return warn_of_omissions(reading);
}

static struct error *print(void *context, struct reading *reading)
{
	struct export_request *request = context;

	return request->exporter->write(&reading->profile, &request->options,
					reading->output.stream);
}

int command_export(int argc, char **argv)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, OPTION_FORMAT },
		{ "samples", no_argument, NULL, OPTION_SAMPLES },
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof export",
		.usage = "--format FORMAT [OPTION]... [FILE]",
		.help = "Writes a recording for other tools.\n\n"
			"      --format folded  one line for each stack, for flame graphs\n"
			"      --samples        count samples, and not the events or nanoseconds in them\n",
		.shared = READS_IMAGES,
		.options = options,
		.with_idle = true,
		.option = take_option,
		.check = find_exporter,
		.prepare = prepare,
		.print = print,
	};
	struct export_request request = { 0 };

	return reading_run(&command, &request, argc, argv);
}
