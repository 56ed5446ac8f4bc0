// SPDX-License-Identifier: GPL-2.0-only
/* hprof report */
#include <strings.h>

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/report_mpi.h"
#include "cmd/report_options.h"
#include "cmd/sort_keys.h"
#include "profile/lookup.h"
#include "profile/spinning.h"

#define FLAT_PERCENT_LIMIT 0.1
#define TREE_PERCENT_LIMIT 0.5
#define DATA_ROWS 30
#define MAX_CANDIDATES 10

static bool has_several_commands(const struct profile *profile)
{
	const char *first = NULL;

	interned_for_each(cost, &profile->costs) {
		const char *name = profile_process_of(profile, cost->thread)->name;

		if (first && name != first)
			return true;
		first = name;
	}
	return false;
}

static struct error *choose_keys(struct report_options *options, const struct profile *profile,
				 bool for_programs)
{
	if (for_programs || has_several_commands(profile))
		TRY(sort_keys_parse("command", options->keys, &options->key_count));
	if (for_programs || profile_knows_images(profile))
		TRY(sort_keys_parse("image", options->keys, &options->key_count));
	return sort_keys_parse("function", options->keys, &options->key_count);
}

static void choose_limits(struct report_options *options, bool for_programs)
{
	if (options->percent_limit != NO_LIMIT_GIVEN)
		return;
	if (for_programs || options->view >= REPORT_THREADS)
		options->percent_limit = 0;
	else
		options->percent_limit =
			report_is_tree(options) ? TREE_PERCENT_LIMIT : FLAT_PERCENT_LIMIT;
	options->row_limit = DATA_ROWS;
}

static struct error *add_event(struct report_request *request, const struct profile *profile,
			       const char *name)
{
	uint32_t event;

	TRY(profile_find_event(profile, name, &event));
	vector_for_each(known, &request->events)
		if (*known == event)
			return NULL;
	TRY_ALLOC(vector_push(&request->events, event));
	return NULL;
}

/* A name may itself have commas, as cpu/event=1,umask=2/ does. */
static struct error *add_events(struct report_request *request, const struct profile *profile,
				const char *list)
{
	SCOPED(drop_error) struct error *as_one = add_event(request, profile, list);
	SCOPED(drop_memory) char *copy = strdup(list);
	bool in_terms = false;

	TRY_ALLOC(copy);
	if (!as_one || !strchr(list, ','))
		return take(as_one);
	for (char *at = copy, *name = copy;; at++) {
		char character = *at;

		in_terms ^= character == '/';
		if (character && (character != ',' || in_terms))
			continue;
		*at = '\0';
		TRY(add_event(request, profile, name + strspn(name, " ")));
		if (!character)
			return NULL;
		name = at + 1;
	}
}

static struct error *check_data(const struct report_request *request, const struct profile *profile)
{
	vector_for_each(event, &request->events)
		if (profile->events.items[*event].data_addresses)
			return NULL;
	interned_for_each(event, &profile->events)
		if (event->data_addresses && !request->events.count)
			return NULL;
	return error_new(
		"%s has no data addresses%s%s; record with --data, and -e page-faults or a precise (:p) event of loads or stores",
		profile->path, request->events.count ? " for " : "",
		request->events.count ? request->event_names.items[0] : "");
}

static struct error *choose_events(struct report_request *request, struct reading *reading)
{
	struct report_options *options = &request->options;

	vector_for_each(list, &request->event_names)
		TRY(add_events(request, &reading->profile, *list));
	options->events = request->events.items;
	options->event_count = request->events.count;
	if (options->event_count == 1)
		reading->selection.event = options->events[0];
	if (options->view == REPORT_DATA)
		return check_data(request, &reading->profile);
	if (!request->groups)
		return NULL;

	const struct metric_request wanted = { options->events, request->formulas.items,
					       options->event_count, request->formulas.count };

	options->group = &request->group;
	return metric_set_build(&reading->profile, &reading->selection, &wanted, &request->group);
}

static struct error *find_sources(const struct report_request *request, struct reading *reading)
{
	const struct report_options *options = &request->options;
	struct profile *profile = &reading->profile;

	if (options->view == REPORT_THREADS || options->view == REPORT_REGIONS ||
	    (options->view == REPORT_FLAT &&
	     !(report_keys(options) & (FLAT_FUNCTION_KEYS | FLAT_FILE))))
		return NULL;
	if (!report_needs_sources(profile, &reading->selection, options))
		return profile_find_sources(profile, &reading->search, SOURCE_MISSING_NAMES);
	TRY(profile_find_sources(profile, &reading->search,
				 request->with_loops ? SOURCE_WITH_LOOPS : SOURCE_ALL_FRAMES));
	return profile_warn_of_missing_lines(profile);
}

typedef INTERNED(struct profile_note) name_set;

static void name_set_free(name_set *names)
{
	interned_free(names);
}

static struct error *add_name(name_set *names, const char *name)
{
	TRY_ALLOC(intern(names, &(struct profile_note){ name }, text));
	return NULL;
}

static bool ends_in_name(const char *name, const char *typed)
{
	size_t before = strlen(name) - strlen(typed);

	return strlen(name) >= strlen(typed) && !strcasecmp(name + before, typed) &&
	       (!before || name[before - 1] == ':');
}

/* Overloads share a name, and so a node of a tree. */
static struct error *find_names(const struct profile *profile, const char *typed, name_set *names,
				bool *are_similar)
{
	SCOPED(function_matches_free) struct function_matches matches = { 0 };
	SCOPED(flat_view_free) struct flat_view view = { 0 };

	interned_for_each(function, &profile->functions)
		if (!strcmp(function->name, typed))
			return add_name(names, function->name);
	interned_for_each(function, &profile->functions)
		if (function->inlined && ends_in_name(function->name, typed))
			TRY(add_name(names, function->name));
	TRY(flat_view_build(profile, &(struct selection){ .with_idle = true }, FLAT_FUNCTION,
			    FLAT_BY_TOTAL, &view));
	TRY(profile_match_functions(profile, &view, NULL, typed, &matches));
	*are_similar = !names->count && matches.quality < MATCH_LOOSE;
	vector_for_each(row, &matches.rows)
		if (*are_similar || matches.quality >= MATCH_LOOSE)
			TRY(add_name(names, profile->functions.items[(*row)->function].name));
	return NULL;
}

/* Replaces what was typed by the function's name. */
static struct error *choose_function(struct reading *reading, const char **name)
{
	SCOPED(name_set_free) name_set names = { 0 };
	bool are_similar = false;

	if (!*name)
		return NULL;
	TRY(find_names(&reading->profile, *name, &names, &are_similar));
	if (interned_count(&names) == 1 && !are_similar) {
		*name = names.items[1].text;
		return NULL;
	}
	for (size_t i = 1; i < names.count && i <= MAX_CANDIDATES; i++) {
		SCOPED(buffer_free) struct buffer word = { 0 };

		buffer_printf(&reading->advice, "  ");
		text_put_printable(&reading->advice,
				   text_put_shell_word(&word, names.items[i].text));
		buffer_printf(&reading->advice, "\n");
	}
	if (!are_similar)
		return error_new("'%s' fits %zu functions; name one, such as:", *name,
				 interned_count(&names));
	return error_new("no function '%s' is on the stacks of %s; %s", *name,
			 reading->profile.path,
			 names.count ? "these are similar:"
				     : "hprof report --inline --children lists those that are");
}

static struct error *find_spinning(struct report_request *request, struct reading *reading)
{
	struct profile *profile = &reading->profile;
	const bool *chosen = reading->selection.nodes;

	TRY(profile_find_spinning(profile, &reading->search, &request->spinning));
	if (!request->leaves_out_spinning || !request->spinning) {
		request->options.spinning = request->spinning;
		return NULL;
	}
	for (size_t node = 0; node < profile->nodes.count; node++)
		request->spinning[node] = !request->spinning[node] && (!chosen || chosen[node]);
	reading->selection.nodes = request->spinning;
	return NULL;
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct report_request *request = context;
	struct report_options *options = &request->options;
	bool for_programs = reading->json || reading->csv;

	if (options->view == REPORT_REGIONS && !interned_count(&reading->profile.regions))
		return error_new(
			"%s has no regions; name some with <hprof/region.h> or hprof mark%s",
			reading->profile.path,
			reading->load.all_regions
				? ""
				: ", or see functions and MPI calls with --regions=all");
	if (report_keys(options) & FLAT_RANK && !reading->profile.rank_count)
		return error_new(
			"%s has no ranks; record a job with mpirun hprof record -- COMMAND",
			reading->profile.path);
	TRY(choose_events(request, reading));
	choose_limits(options, for_programs);
	if (!options->key_count)
		TRY(choose_keys(options, &reading->profile, for_programs));
	TRY(find_sources(request, reading));
	TRY(find_spinning(request, reading));
	TRY(choose_function(reading, &options->callers_of));
	return choose_function(reading, &options->callees_of);
}

static struct error *print(void *context, struct reading *reading)
{
	const struct report_options *options = &((struct report_request *)context)->options;

	if (reading->csv)
		return report_print_csv(&reading->output, &reading->profile, &reading->selection,
					options);
	return (reading->json ? report_print_json : report_print)(
		&reading->output, &reading->profile, &reading->selection, options);
}

int command_report(int argc, char **argv)
{
	static const struct reading_command command = {
		.name = "hprof report",
		.usage = "[OPTION]... [FILE]...",
		.help = report_help,
		.shared = READS_IMAGES | PRINTS_VIEW | PRINTS_CSV,
		.short_options = report_short_options,
		.options = report_long_options,
		.takes_paths = true,
		.takes_events = true,
		.option = report_take_option,
		.check = report_check_options,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(report_request_free)
	struct report_request request = { .options.percent_limit = NO_LIMIT_GIVEN };

	if (report_asks_for_mpi(argc, argv))
		return report_mpi(argc, argv);
	return reading_run(&command, &request, argc, argv);
}
