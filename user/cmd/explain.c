// SPDX-License-Identifier: GPL-2.0-only
/* hprof explain */
#include "cmd/commands.h"
#include "cmd/source_options.h"
#include "report/findings_view.h"
#include "trace/trace.h"

#define OPTION_ALL FIRST_LONG_OPTION

struct explanation {
	bool shows_all;
	struct source_files sources;
	struct buffer source_options;
	struct finding_list findings;
};

static void explanation_free(struct explanation *explanation)
{
	source_files_free(&explanation->sources);
	buffer_free(&explanation->source_options);
	finding_list_free(&explanation->findings);
}

static struct error *take_option(void *context, UNUSED struct reading *reading, int option,
				 const char *value)
{
	struct explanation *explanation = context;

	if (is_source_option(option)) {
		reading_put_option(&explanation->source_options,
				   option == OPTION_SOURCE_DIR ? "source-dir" : "prefix-map",
				   value);
		return source_options_take(&explanation->sources, option, value);
	}
	explanation->shows_all = true;
	return NULL;
}

static struct error *check(UNUSED void *context, struct reading *reading)
{
	reading->load.with_loops = true;
	return NULL;
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct explanation *explanation = context;

	TRY(source_options_finish(&explanation->sources, &reading->profile, &reading->search));
	TRY(finding_list_make(&reading->profile, &reading->search, &reading->selection,
			      &explanation->findings));
	if (!reading->selection.threads &&
	    !selection_splits_threads(&reading->selection, &reading->profile))
		TRY(finding_list_add_efficiency(
			&reading->profile,
			&(struct trace_input){ reading->paths, reading->path_count,
					       &reading->formats, &reading->search },
			&explanation->findings));
	return profile_warn_of_missing_lines(&reading->profile);
}

static struct error *print(void *context, struct reading *reading)
{
	struct explanation *explanation = context;
	struct findings_view view = {
		.profile = &reading->profile,
		.selection = reading->selection,
		.findings = &explanation->findings,
		.sources = &explanation->sources,
		.shows_all = explanation->shows_all,
		.paths = reading->paths,
		.path_count = reading->path_count,
		.options = buffer_text(&reading->choices),
		.source_options = buffer_text(&explanation->source_options),
	};

	view.selection.event = explanation->findings.event;
	if (reading->json)
		return findings_view_put(&reading->output, &view);
	findings_view_print(&reading->output, &view);
	return NULL;
}

int command_explain(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, OPTION_ALL },
		SOURCE_OPTIONS,
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof explain",
		.usage = "[OPTION]... [FILE]...",
		.help = "Says in plain words where the time goes, what to try, and how far to trust it.\n"
			"It says most about a program that was built with -g and recorded with -g.\n\n"
			"      --all            every finding, and not only the first three\n" SOURCE_OPTIONS_HELP,
		.shared = READS_IMAGES | PRINTS_VIEW,
		.options = options,
		.takes_paths = true,
		.option = take_option,
		.check = check,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(explanation_free) struct explanation explanation = { 0 };

	return reading_run(&command, &explanation, argc, argv);
}
