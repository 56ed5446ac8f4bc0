// SPDX-License-Identifier: GPL-2.0-only
/* hprof mark: regions for scripts. */
#include <getopt.h>

#include "base/message.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_errors.h"
#include "cmd/reading.h"
#include "recorder/board_client.h"
#include "recorder/launch.h"

static const char help[] =
	"Usage: hprof mark [-i N] begin NAME\n"
	"   or: hprof mark end NAME\n"
	"   or: hprof mark [-i N] NAME -- COMMAND [ARGUMENT]...\n"
	"   or: hprof mark pause | resume\n"
	"Names a phase of a script that is being recorded. The region is that of the shell which\n"
	"runs hprof mark, and of every command that it starts meanwhile. Without a recorder it\n"
	"does nothing, and COMMAND runs as usual.\n\n"
	"  -i, --iteration N  this visit's number, for the spread over iterations\n";

static const struct {
	const char *word;
	enum board_request request;
	bool has_name;
} verbs[] = {
	{ "begin", BOARD_BEGIN, true },
	{ "end", BOARD_END, true },
	{ "pause", BOARD_PAUSE, false },
	{ "resume", BOARD_RESUME, false },
};

static int set_name(struct board_message *mark, const char *name)
{
	if (!*name || strlen(name) > BOARD_MAX_NAME)
		return message_usage("a region's name has 1 to %d bytes; give another",
				     BOARD_MAX_NAME);
	snprintf(mark->text, sizeof(mark->text), "%s", name);
	return 0;
}

/* The command takes this process's place, so its signals and its status are the caller's own. */
static int run_inside(struct board_message *mark, char **command)
{
	SCOPED(drop_memory) char *path = NULL;
	struct error *error = launch_find(command[0], &path);

	if (!error) {
		mark->request = BOARD_BEGIN;
		mark->flags |= BOARD_UNTIL_EXIT;
		board_call_any(mark, -1);
		execvp(path, command);
		error = error_os(errno, "cannot run %s", path);
	}

	const int status = error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

	message_outcome(error);
	return status;
}

static int tell(struct board_message *mark, int count, char **words)
{
	for (size_t i = 0; count && i < ARRAY_SIZE(verbs); i++) {
		if (strcmp(words[0], verbs[i].word) != 0)
			continue;
		if (count != 1 + verbs[i].has_name)
			return message_usage("%s takes %s; see hprof mark --help", words[0],
					     verbs[i].has_name ? "one name" : "no name");
		if (verbs[i].has_name && set_name(mark, words[1]))
			return EXIT_USAGE;
		mark->request = verbs[i].request;
		mark->flags |= BOARD_OF_PARENT;
		board_call_any(mark, -1);
		return EXIT_SUCCESS;
	}
	return message_usage(
		"give begin NAME, end NAME, NAME -- COMMAND, pause or resume; see hprof mark --help");
}

int command_mark(int argc, char **argv)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "iteration", required_argument, NULL, 'i' },
		{ 0 },
	};
	struct board_message mark = { .magic = BOARD_MAGIC };
	int own = 1;

	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	optind = 0;
	for (int option; (option = getopt_long(own, argv, ":hi:", options, NULL)) != -1;) {
		if (option == 'h')
			return print_and_finish("%s", help);
		if (option != 'i')
			return option_reject(option, argv, options, "hprof mark");
		if (!text_to_count(optarg, &mark.iteration))
			return message_usage("--iteration takes a whole number, not '%s'", optarg);
		mark.flags |= BOARD_HAS_ITERATION;
	}
	if (own == argc)
		return tell(&mark, argc - optind, argv + optind);
	if (own - optind != 1 || own + 1 == argc)
		return message_usage("give one name before --, and a command after it");
	return set_name(&mark, argv[optind]) ?: run_inside(&mark, argv + own + 1);
}
