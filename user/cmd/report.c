// SPDX-License-Identifier: GPL-2.0-only
/* hprof report */
#include "report/report.h"

#include <strings.h>

#include "cmd/commands.h"
#include "cmd/reading.h"

#define FLAT_PERCENT_LIMIT 0.1
#define TREE_PERCENT_LIMIT 0.5
#define NO_LIMIT_GIVEN (-1)

enum {
	OPTION_CHILDREN = FIRST_LONG_OPTION,
	OPTION_NO_CHILDREN,
	OPTION_INLINE,
	OPTION_PERCENT_LIMIT,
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
	return error_new("cannot sort by '%.*s' (there are: command, process, thread, image, "
			 "function, line)",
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
	if (options->view != REPORT_DEFAULT && options->view != view)
		return error_new("--sort makes a table and -g a tree, so give only one");
	options->view = view;
	return NULL;
}

static struct error *take_option(void *context, UNUSED struct reading *reading, int option,
				 const char *value)
{
	struct report_options *options = context;

	switch (option) {
	case 's':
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
	interned_for_each(process, &profile->processes)
		if (process->name != profile->processes.items[1].name)
			return true;
	return false;
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct report_options *options = context;
	struct profile *profile = &reading->profile;
	bool names_code = options->view != REPORT_FLAT;

	if (options->percent_limit == NO_LIMIT_GIVEN && reading->json)
		options->percent_limit = 0;
	else if (options->percent_limit == NO_LIMIT_GIVEN)
		options->percent_limit =
			options->view == REPORT_TREE ? TREE_PERCENT_LIMIT : FLAT_PERCENT_LIMIT;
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
			"      --children       order the rows by Total, not by Self\n"
			"      --inline         give inlined functions rows of their own\n"
			"      --percent-limit PERCENT\n"
			"                       hide what is smaller; by default 0.1, and 0.5 in the tree\n",
		.shared = READS_IMAGES | PRINTS_VIEW,
		.short_options = "s:gn",
		.options = options,
		.option = take_option,
		.prepare = prepare,
		.print = print,
	};
	struct report_options request = { .percent_limit = NO_LIMIT_GIVEN };

	return reading_run(&command, &request, argc, argv);
}
