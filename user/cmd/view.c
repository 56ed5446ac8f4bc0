// SPDX-License-Identifier: GPL-2.0-only
/* hprof view */
#include "base/message.h"
#include "base/progress.h"
#include "cmd/commands.h"
#include "cmd/option_values.h"
#include "cmd/server_options.h"
#include "cmd/source_options.h"
#include "report/source_packing.h"
#include "web/assets.h"
#include "web/held_inputs.h"
#include "web/page.h"
#include "web/view_api.h"
#include "web/viewer_routes.h"

enum {
	OPTION_HTML = FIRST_LONG_OPTION,
	OPTION_MAX_SIZE,
	OPTION_NO_SOURCES,
};

struct viewing {
	uint64_t max_size;
	bool without_sources;
	struct server server;
	struct held_inputs inputs;
	struct served served;
	struct buffer source_choices, html;
};

static void viewing_free(struct viewing *job)
{
	server_free(&job->server);
	served_free(&job->served);
	held_inputs_free(&job->inputs);
	buffer_free(&job->source_choices);
	buffer_free(&job->html);
}

static struct error *take_option(void *context, struct reading *reading, int option,
				 const char *value)
{
	struct viewing *job = context;
	struct served_side *sides = job->served.sides;

	if (is_server_option(option))
		return server_take_option(&job->server, option, value);
	switch (option) {
	case OPTION_HTML:
		reading->output_options.path = value;
		return NULL;
	case OPTION_MAX_SIZE:
		return option_size("--max-size", value, &job->max_size);
	case OPTION_NO_SOURCES:
		job->without_sources = true;
		return NULL;
	case OPTION_SOURCE_DIR_A:
	case OPTION_SOURCE_DIR_B:
		sides[option - OPTION_SOURCE_DIR_A].has_own_sources = true;
		return source_options_take(&sides[option - OPTION_SOURCE_DIR_A].sources,
					   OPTION_SOURCE_DIR, value);
	default:
		reading_put_option(&job->source_choices,
				   option == OPTION_SOURCE_DIR ? "source-dir" : "prefix-map",
				   value);
		for_each_side(side)
			TRY(source_options_take(&sides[side].sources, option, value));
		return NULL;
	}
}

static struct error *check(void *context, struct reading *reading)
{
	struct viewing *job = context;
	const struct served_side *sides = job->served.sides;
	bool makes_page = reading->output_options.path;

	if (!reading->path_count) {
		reading->paths = &reading->path;
		reading->path_count = 1;
	}
	if (reading->path_count > DIFF_SIDES)
		return error_new(
			"%zu files are given, and it shows one or compares two; put runs that belong together in a directory",
			reading->path_count);
	if (reading->path_count == DIFF_SIDES && !strcmp(reading->paths[DIFF_A], "-") &&
	    !strcmp(reading->paths[DIFF_B], "-"))
		return error_new("standard input can be read only once, so name the other file");
	if (reading->path_count == 1 &&
	    (sides[DIFF_A].has_own_sources || sides[DIFF_B].has_own_sources))
		return error_new("one file has no sides, so give --source-dir");
	if (makes_page && job->server.has_options)
		return error_new("--html needs no server, so leave out the server's options");
	if (!makes_page && (job->max_size || job->without_sources))
		return error_new("%s is for the page of --html",
				 job->max_size ? "--max-size" : "--no-sources");
	reading->load.with_loops = true;
	return NULL;
}

static struct error *load_side(struct viewing *job, struct reading *reading, size_t index)
{
	struct served_side *side = &job->served.sides[index];

	side->paths = &reading->paths[index];
	side->path_count = 1;
	side->name = strcmp(*side->paths, "-") ? *side->paths : "standard input";
	side->load = reading->load;
	side->search = reading->search;
	side->filters =
		(struct served_filters){ reading->filter, reading->regions, &reading->stacks };
	TRY(source_options_finish(&side->sources, &side->profile, &side->search));
	TRY(held_inputs_add_path(&job->inputs, *side->paths));
	TRY(reading_load(reading, side->paths, 1, &side->profile, &side->selection));
	TRY(served_finish_side(side));
	progress_end();
	interned_for_each(warning, &side->profile.warnings)
		message("warning: %s", warning->text);
	return NULL;
}

/* A page is sent to others, and a profile may name any file: it gets what an archive would. */
static struct error *seal_sources(struct served_side *side, bool without_sources)
{
	static const struct profile nothing_packed;
	SCOPED(source_packing_free) struct source_packing packing = { 0 };

	if (without_sources)
		side->sources.profile = &nothing_packed;
	else
		TRY(source_packing_collect(&packing, &side->profile, &side->sources));
	side->sources.is_sealed = true;
	return packed_sources_decode(&side->profile.packed_sources, packing.packed.bytes,
				     packing.packed.size);
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct viewing *job = context;
	bool makes_page = reading->output_options.path;
	struct page_outcome outcome;

	TRY(makes_page ? web_assets_check() : server_listen(&job->server));
	held_inputs_attach(&job->inputs, &reading->formats);
	job->served.side_count = reading->path_count;
	job->served.choices = buffer_text(&reading->choices);
	job->served.source_choices = buffer_text(&job->source_choices);
	for (size_t side = 0; side < job->served.side_count; side++)
		TRY(load_side(job, reading, side));
	if (!makes_page) {
		route_prepare_opening(&job->served);
		return NULL;
	}
	for (size_t side = 0; side < job->served.side_count; side++)
		TRY(seal_sources(&job->served.sides[side], job->without_sources));
	TRY(page_build(&job->served, job->max_size ?: PAGE_DEFAULT_BYTES, &job->html, &outcome));
	if (!outcome.left_out)
		return NULL;
	return profile_warn(&reading->profile,
			    "the page has no room for %zu of its %zu parts; raise --max-size",
			    outcome.left_out, outcome.left_out + outcome.answers);
}

/* Any user of this machine can reach the port, so even reading takes a token. */
static struct error *serve(struct viewing *job)
{
	SCOPED(buffer_free) struct buffer token = { 0 };
	const struct api api = view_api(&job->served);

	TRY(guard_make_secret(&token));
	job->server.guard.read_token = buffer_text(&token);
	job->server.guard.reading_needs_token = true;
	return server_run(&job->server, &api, buffer_text(&token));
}

static struct error *print(void *context, struct reading *reading)
{
	struct viewing *job = context;

	if (!reading->output_options.path)
		return serve(job);
	fwrite(job->html.bytes, 1, job->html.size, reading->output.stream);
	return NULL;
}

int command_view(int argc, char **argv)
{
	static const struct option options[] = {
		{ "html", required_argument, NULL, OPTION_HTML },
		{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
		{ "no-sources", no_argument, NULL, OPTION_NO_SOURCES },
		SERVER_OPTIONS,
		PAIR_SOURCE_OPTIONS,
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof view",
		.usage = "[OPTION]... [FILE]\n   or: hprof view [OPTION]... A B",
		.help = "Shows a profile in a browser, or what changed from A to B. It prints a URL that is\n"
			"for you alone, and serves it until you press Ctrl-C. FILE is " DEFAULT_RECORDING
			" by default.\n\n"
			"      --html OUT       write one page that needs no server, to keep or send; also -o\n"
			"      --max-size SIZE  prune that page to this size; by default 16M\n"
			"      --no-sources     leave the text of source files out of it\n"
			"      --port PORT      listen on this port; by default any that is free\n" SERVER_OPTIONS_HELP
				PAIR_SOURCE_OPTIONS_HELP,
		.shared = READS_IMAGES,
		.options = options,
		.takes_paths = true,
		.loads_itself = true,
		.option = take_option,
		.check = check,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(viewing_free) struct viewing job = { .server.listener.fd = -1 };

	return reading_run(&command, &job, argc, argv);
}
