// SPDX-License-Identifier: GPL-2.0-only
/* hprof report */
#include "report/report.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_values.h"
#include "cmd/reading.h"

#define FLAT_PERCENT_LIMIT 0.1
#define TREE_PERCENT_LIMIT 0.5
#define DATA_ROWS 30
#define NO_LIMIT_GIVEN (-1)

enum {
	OPTION_CHILDREN = FIRST_LONG_OPTION,
	OPTION_NO_CHILDREN,
	OPTION_INLINE,
	OPTION_PERCENT_LIMIT,
	OPTION_DATA,
	OPTION_GROUP,
};

/* hprof's names, each followed by perf's. */
static const struct {
	const char *name;
	enum flat_key key;
} key_names[] = {
	{ "command", FLAT_COMMAND },   { "comm", FLAT_COMMAND },    { "process", FLAT_PROCESS },
	{ "pid", FLAT_PROCESS },       { "tgid", FLAT_PROCESS },    { "thread", FLAT_THREAD },
	{ "tid", FLAT_THREAD },	       { "image", FLAT_IMAGE },	    { "dso", FLAT_IMAGE },
	{ "function", FLAT_FUNCTION }, { "symbol", FLAT_FUNCTION }, { "sym", FLAT_FUNCTION },
	{ "line", FLAT_LINE },	       { "srcline", FLAT_LINE },
};

/* 0 for another word. Those with a d for data are perf's. */
static uint64_t datum_size_named(const char *name, size_t length)
{
	static const struct {
		const char *name;
		uint64_t size;
	} units[] = {
		{ "address", 1 },
		{ "symbol_daddr", 1 },
		{ "cacheline", DATUM_CACHE_LINE },
		{ "dcacheline", DATUM_CACHE_LINE },
		{ "page", DATUM_PAGE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strncasecmp(name, units[i].name, length) && !units[i].name[length])
			return units[i].size;
	return 0;
}

static struct error *parse_datum_size(const char *text, uint64_t *size)
{
	*size = datum_size_named(text, strlen(text));
	if (*size)
		return NULL;

	SCOPED(drop_error)
	struct error *error = text_to_count(text, size) && isdigit(text[strlen(text) - 1])
				      ? NULL
				      : option_size("--data", text, size);

	if (error || !*size || *size & (*size - 1))
		return error_new(
			"--data takes address, cacheline, page, or a power of two such as 128 or 2M, not '%s'",
			text);
	return NULL;
}

static struct error *add_key(struct report_options *options, const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_names); i++) {
		size_t at = 0;

		if (strncasecmp(name, key_names[i].name, length) || key_names[i].name[length])
			continue;
		while (at < options->key_count && options->keys[at] != key_names[i].key)
			at++;
		if (at == options->key_count)
			options->keys[options->key_count++] = key_names[i].key;
		return NULL;
	}
	if (datum_size_named(name, length))
		return error_new(
			"'%.*s' takes no other key, as its table names processes and functions anyway",
			(int)length, name);
	return error_new("cannot sort by '%.*s' (there are: command, process, thread, image, "
			 "function, line; or alone: address, cacheline, page)",
			 (int)length, name);
}

static struct error *add_keys(struct report_options *options, const char *list)
{
	do {
		size_t length = strcspn(list, ", ");

		TRY(add_key(options, list, length));
		list += length;
		list += strspn(list, ", ");
	} while (*list);
	return NULL;
}

static struct error *choose_view(struct report_options *options, enum report_view view)
{
	static const char *const flags[] = { [REPORT_FLAT] = "--sort or --group",
					     [REPORT_TREE] = "-g",
					     [REPORT_THREADS] = "--threads",
					     [REPORT_DATA] = "--data" };

	if (options->view != REPORT_DEFAULT && options->view != view)
		return error_new("%s makes one view and %s another, so give only one",
				 flags[options->view], flags[view]);
	options->view = view;
	return NULL;
}

static struct error *take_option(void *context, struct reading *reading, int option,
				 const char *value)
{
	struct report_options *options = context;

	switch (option) {
	case OPTION_DATA:
		TRY(choose_view(options, REPORT_DATA));
		return parse_datum_size(value, &reading->load.datum_size);
	case OPTION_GROUP:
		options->group = true;
		return choose_view(options, REPORT_FLAT);
	case 'T':
		return choose_view(options, REPORT_THREADS);
	case 's':
		reading->load.datum_size = datum_size_named(value, strlen(value));
		if (reading->load.datum_size)
			return choose_view(options, REPORT_DATA);
		TRY(choose_view(options, REPORT_FLAT));
		return add_keys(options, value);
	case 'g':
		return choose_view(options, REPORT_TREE);
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		options->order = option == OPTION_CHILDREN ? FLAT_BY_TOTAL : FLAT_BY_SELF;
		return NULL;
	case OPTION_INLINE:
		options->inlined = true;
		return NULL;
	case OPTION_PERCENT_LIMIT:
		return reading_parse_percent(value, &options->percent_limit);
	default:
		return NULL; /* -n, as samples are always shown */
	}
}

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

static void choose_limits(struct report_options *options, bool json)
{
	if (options->percent_limit != NO_LIMIT_GIVEN)
		return;
	if (json || options->view == REPORT_THREADS || options->view == REPORT_DATA)
		options->percent_limit = 0;
	else
		options->percent_limit =
			options->view == REPORT_TREE ? TREE_PERCENT_LIMIT : FLAT_PERCENT_LIMIT;
	options->row_limit = DATA_ROWS;
}

static struct error *check_events(const struct report_options *options,
				  const struct reading *reading)
{
	const struct profile *profile = &reading->profile;
	size_t count = 0, with_addresses = 0;
	struct selection one;

	selection_for_each_event(&one, &reading->selection, profile) {
		count++;
		with_addresses += profile->events.items[one.event].data_addresses;
	}
	if (options->group && count > REPORT_MAX_GROUP)
		return error_new(
			"%s has %zu events, and --group shows at most %d; name fewer recordings",
			profile->path, count, REPORT_MAX_GROUP);
	if (options->view == REPORT_DATA && !with_addresses)
		return error_new(
			"%s has no data addresses%s%s; record with --data, and -e page-faults or a precise (:p) event of loads or stores",
			profile->path, reading->event ? " for " : "", reading->event ?: "");
	return NULL;
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct report_options *options = context;
	struct profile *profile = &reading->profile;
	bool names_code = options->view != REPORT_FLAT;

	TRY(check_events(options, reading));
	choose_limits(options, reading->json);
	if (options->view == REPORT_THREADS)
		return NULL;
	if (!options->key_count && (reading->json || has_several_commands(profile)))
		TRY(add_keys(options, "command,image,function"));
	else if (!options->key_count)
		TRY(add_keys(options, "image,function"));

	for (size_t i = 0; i < options->key_count; i++)
		names_code |= options->keys[i] & (FLAT_FUNCTION | FLAT_LINE);
	if (!names_code)
		return NULL;
	if (!report_needs_sources(profile, &reading->selection, options))
		return profile_find_sources(profile, &reading->search, SOURCE_MISSING_NAMES);
	TRY(profile_find_sources(profile, &reading->search, SOURCE_ALL_FRAMES));
	return profile_warn_of_missing_lines(profile);
}

static struct error *print(void *context, struct reading *reading)
{
	return (reading->json ? report_print_json : report_print)(
		&reading->output, &reading->profile, &reading->selection, context);
}

int command_report(int argc, char **argv)
{
	static const struct option options[] = {
		{ "sort", required_argument, NULL, 's' },
		{ "call-graph", no_argument, NULL, 'g' },
		{ "threads", no_argument, NULL, 'T' },
		{ "data", required_argument, NULL, OPTION_DATA },
		{ "group", no_argument, NULL, OPTION_GROUP },
		{ "children", no_argument, NULL, OPTION_CHILDREN },
		{ "no-children", no_argument, NULL, OPTION_NO_CHILDREN },
		{ "inline", no_argument, NULL, OPTION_INLINE },
		{ "percent-limit", required_argument, NULL, OPTION_PERCENT_LIMIT },
		{ "show-nr-samples", no_argument, NULL, 'n' },
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof report",
		.usage = "[OPTION]... [FILE]",
		.help = "Shows where the time went. Self is a row's own share, and Total adds what it calls.\n\n"
			"  -s, --sort KEYS      rows by any of command, process, thread, image, function and\n"
			"                       line, with commas between; by default command,image,function\n"
			"  -g, --call-graph     the call tree, with inlined calls\n"
			"  -T, --threads        samples, overflows, losses and counts of each process and thread\n"
			"      --data UNIT      rows by the data that was touched: address, cacheline, page, or a\n"
			"                       size such as 2M; for a recording made with --data\n"
			"      --group          several events side by side in one table\n"
			"      --children       order the rows by Total, not by Self\n"
			"      --inline         give inlined functions rows of their own\n"
			"      --percent-limit PERCENT\n"
			"                       hide what is smaller; by default 0.1, and 0.5 in the tree\n",
		.shared = READS_IMAGES | PRINTS_VIEW,
		.short_options = "s:gnT",
		.options = options,
		.option = take_option,
		.prepare = prepare,
		.print = print,
	};
	struct report_options request = { .percent_limit = NO_LIMIT_GIVEN };

	return reading_run(&command, &request, argc, argv);
}
