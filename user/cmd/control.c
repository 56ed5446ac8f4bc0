// SPDX-License-Identifier: GPL-2.0-only
/* hprof control: tells a running recorder what to do, and waits until it has. */
#include <getopt.h>
#include <string.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_errors.h"
#include "cmd/option_values.h"
#include "cmd/reading.h"
#include "recorder/control_socket.h"

/* A script may ask straight after starting the recorder in the background. */
#define DEFAULT_WAIT_NS (2 * NS_PER_S)

#define REQUESTS "start, pause, resume, snapshot, status or stop"

static const char help[] =
	"Usage: hprof control [--wait TIME] PATH REQUEST\n"
	"Controls the hprofd or hprof record that was started with --control PATH. It returns\n"
	"once the request has taken effect.\n\n"
	"  start, resume    sample from now on\n"
	"  pause            take no samples until then\n"
	"  snapshot         finish the file, print its name, and go on in a new one\n"
	"  status           print the state, the file, and the samples and losses so far\n"
	"  stop             end the recording, and print the name of its last file\n\n"
	"      --wait TIME  how long to wait for the recorder to appear (default 2 s)\n";

static int ask(const char *path, const char *request, uint64_t wait_ns)
{
	SCOPED(buffer_free) struct buffer reply = { 0 };
	SCOPED(buffer_free) struct buffer printable = { 0 };
	struct error *error = control_socket_ask(path, request, monotonic_ns() + wait_ns, &reply);

	if (error || !reply.size)
		return message_outcome(error);

	/* A script needs a file's name as it is. */
	if (control_request_named(request) != CONTROL_STATUS && isatty(STDOUT_FILENO))
		return print_and_finish("%s\n",
					text_put_printable(&printable, buffer_text(&reply)));
	return print_and_finish("%s\n", buffer_text(&reply));
}

int command_control(int argc, char **argv)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "wait", required_argument, NULL, 'w' },
		{ 0 },
	};
	uint64_t wait_ns = DEFAULT_WAIT_NS;

	optind = 0;
	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h')
			return print_and_finish("%s", help);
		if (option != 'w')
			return option_reject(option, argv, options, "hprof control");
		if (!strcmp(optarg, "0"))
			wait_ns = 0;
		else if (message_outcome(option_duration("--wait", optarg, &wait_ns)))
			return EXIT_USAGE;
	}
	if (argc - optind != 2)
		return message_usage("a path and a request are needed; give the path of the "
				     "recorder's --control, then " REQUESTS);
	if (control_request_named(argv[optind + 1]) == CONTROL_UNKNOWN)
		return message_usage("there is no request '%s'; after the path, give " REQUESTS,
				     argv[optind + 1]);
	return ask(argv[optind], argv[optind + 1], wait_ns);
}
