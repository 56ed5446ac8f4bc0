// SPDX-License-Identifier: GPL-2.0-only
/* hprof upload: sends files, and what waits in the spool, to hprof serve. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/message.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_errors.h"
#include "cmd/option_values.h"
#include "cmd/reading.h"
#include "cmd/settings.h"
#include "cmd/upload_list.h"
#include "cmd/upload_options.h"
#include "report/figures.h"
#include "upload/address.h"
#include "upload/uploader.h"

#define PROGRAM "hprof upload"
#define RETRIES 7
#define MAX_RETRIES 1000000
#define WAIT_FOR_OTHERS_NS (60 * NS_PER_S)
#define LOOK_AGAIN_NS (250 * NS_PER_MS)

enum {
	OPTION_KEY = FIRST_LONG_OPTION,
	OPTION_TAG,
	OPTION_RETRIES,
	OPTION_ALL,
	OPTION_LIST,
	OPTION_JSON,
};

static const struct option long_options[] = {
	{ "to", required_argument, NULL, OPTION_UPLOAD_URL },
	{ "with", required_argument, NULL, OPTION_UPLOAD_WITH },
	{ "timeout", required_argument, NULL, OPTION_UPLOAD_TIMEOUT },
	SPOOL_OPTIONS,
	{ "project", required_argument, NULL, OPTION_KEY },
	{ "workload", required_argument, NULL, OPTION_KEY },
	{ "commit", required_argument, NULL, OPTION_KEY },
	{ "branch", required_argument, NULL, OPTION_KEY },
	{ "tag", required_argument, NULL, OPTION_TAG },
	{ "retries", required_argument, NULL, OPTION_RETRIES },
	{ "all", no_argument, NULL, OPTION_ALL },
	{ "list", no_argument, NULL, OPTION_LIST },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct request {
	struct upload_options options;
	struct buffer query;
	bool takes_all, lists, json;
};

static void request_free(struct request *request)
{
	upload_options_free(&request->options);
	buffer_free(&request->query);
}

static int print_help(void)
{
	return print_and_finish(
		"Usage: " PROGRAM " --to URL [OPTION]... [FILE]...\n"
		"   or: " PROGRAM " --list [--json] [--spool DIR]\n\n"
		"Sends each FILE to hprof serve as one run, and then what waits in the spool for that\n"
		"server. FILE is a recording, a job's directory or another tool's profile. A run that\n"
		"does not arrive stays in the spool, and one that is sent twice is stored once.\n\n"
		"      --to URL            the server (default: HPROF_UPLOAD)\n"
		"      --with WHAT         sources, the default, sends their text with the code and its\n"
		"                          lines; lines leaves them out; names sends FILE as it is\n"
		"      --project NAME, --workload NAME, --commit ID, --branch NAME, --tag NAME=VALUE\n"
		"                          file each FILE under these, whatever its own tags say\n" SPOOL_OPTIONS_HELP
		"      --retries N         tries after one that fails (default 7, about a minute)\n"
		"      --timeout TIME      give up after that long in all\n"
		"      --all               also send what was refused, or meant for another URL\n"
		"      --list              show what is in the spool and why, and send nothing\n"
		"      --json              that list as JSON\n"
		"  -q, --quiet             say nothing unless something fails\n"
		"  -h, --help              show this\n");
}

static struct error *take_retries(const char *text, unsigned int *retries)
{
	uint64_t count = 0;

	if (strcmp(text, "0") != 0)
		TRY(option_count("--retries", text, MAX_RETRIES, &count));
	*retries = count;
	return NULL;
}

static struct error *take_option(struct request *request, int option, const char *name,
				 const char *value)
{
	char flag[32];

	snprintf(flag, sizeof(flag), "--%s", name);
	if (is_upload_option(option))
		return upload_options_take(&request->options, option, flag, value);
	if (option == OPTION_RETRIES)
		return take_retries(value, &request->options.retries);
	if (option == OPTION_TAG)
		TRY(option_tag(value, &(size_t){ 0 }));
	if (option == OPTION_KEY || option == OPTION_TAG)
		text_put_parameter(&request->query, name, value);
	request->takes_all |= option == OPTION_ALL;
	request->lists |= option == OPTION_LIST;
	request->json |= option == OPTION_JSON;
	request->options.quiet |= option == 'q';
	return NULL;
}

/* Those that hprof record reads, so that one environment serves both. Flags come after. */
static struct error *take_variables(struct upload_options *options)
{
	static const struct {
		const char *name;
		int option;
	} variables[] = {
		{ "HPROF_UPLOAD", OPTION_UPLOAD_URL },
		{ "HPROF_UPLOAD_WITH", OPTION_UPLOAD_WITH },
		{ "HPROF_SPOOL", OPTION_SPOOL },
		{ "HPROF_SPOOL_SIZE", OPTION_SPOOL_SIZE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		SCOPED(buffer_free) struct buffer value = { 0 };

		settings_put_variable(&value, variables[i].name);
		if (value.size)
			TRY(upload_options_take(options, variables[i].option, variables[i].name,
						buffer_text(&value)));
	}
	return NULL;
}

static struct error *check(const struct request *request, int files)
{
	if (request->lists && files)
		return error_new("--list shows the spool, and takes no file");
	if (request->json && !request->lists)
		return error_new("--json goes with --list");
	if (!request->lists && !request->options.url)
		return error_new(
			"the server is missing; give --to URL, or see what waits with --list");
	if (request->query.size && !files)
		return error_new("a run in the spool keeps its own key; name a file");
	TRY_ALLOC(!request->query.failed);
	return NULL;
}

static struct error *send_file(struct uploader *uploader, const char *path, const char *query)
{
	SCOPED(parcel_free) struct parcel parcel = NO_PARCEL;
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_os(errno, "cannot open %s", path);
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return error_new("%s is no file or directory; save the profile in one first", path);

	struct error *error = uploader_wrap(
		uploader, path, S_ISREG(status.st_mode) ? take_fd(&fd) : -1, query, NULL, &parcel);

	if (error)
		return error_wrap(error, "cannot upload %s", path);
	uploader_send(uploader, &parcel);
	return NULL;
}

/* Success means that nothing waits, so it stays to see what becomes of those that others hold. */
static void empty_spool(struct uploader *uploader, bool takes_all)
{
	const uint64_t end_ns = MIN(uploader->deadline_ns, monotonic_ns() + WAIT_FOR_OTHERS_NS);

	while (uploader_drain(uploader, takes_all) && !uploader->has_fallen_short &&
	       monotonic_ns() < end_ns)
		nanosleep(&(struct timespec){ .tv_nsec = LOOK_AGAIN_NS }, NULL);
}

/* True if runs wait for this server. */
static bool say_what_is_left(struct uploader *uploader)
{
	SCOPED(spool_listing_free) struct spool_listing listing = { 0 };
	size_t waiting = 0, refused = 0, for_others = 0;

	error_free(spool_list(&uploader->spool, &listing));
	vector_for_each(entry, &listing.entries) {
		SCOPED(parcel_free) struct parcel parcel = NO_PARCEL;
		SCOPED(drop_error)
		struct error *error = spool_describe(&uploader->spool, entry, &parcel);

		if (error)
			continue;
		if (entry->is_refused)
			refused++;
		else if (strcmp(buffer_text(&parcel.url), uploader->options->url) != 0)
			for_others++;
		else
			waiting++;
	}
	if (waiting || ((refused || for_others) && !uploader->options->quiet))
		message("the spool still has %s for this server, %zu for others and %zu refused; see " PROGRAM
			" --list",
			as_count_of(waiting, "run").text, for_others, refused);
	else if (!uploader->arrived && !uploader->has_fallen_short && !uploader->options->quiet)
		message("nothing waits in the spool %s", buffer_text(&uploader->spool.path));
	return waiting;
}

static int send_all(struct request *request, char **paths)
{
	SCOPED(uploader_free) struct uploader uploader;

	uploader_init(&uploader, &request->options);
	if (request->options.timeout_ns)
		uploader.deadline_ns = monotonic_ns() + request->options.timeout_ns;
	signal(SIGCHLD, SIG_DFL);
	signal(SIGXFSZ, SIG_IGN);
	for (char **path = paths; *path; path++)
		if (message_outcome(send_file(&uploader, *path, buffer_text(&request->query))))
			uploader.has_fallen_short = true;
	if (*paths) {
		const bool has_failed = uploader.has_fallen_short;

		uploader.retries_left = 0;
		uploader_drain(&uploader, request->takes_all);
		return has_failed;
	}
	empty_spool(&uploader, request->takes_all);
	return say_what_is_left(&uploader) || uploader.has_fallen_short;
}

int command_upload(int argc, char **argv)
{
	SCOPED(request_free)
	struct request request = { .options = { .spool_bytes = UPLOAD_SPOOL_BYTES,
						.retries = RETRIES } };
	struct error *error = take_variables(&request.options);

	optind = 0;
	while (!error) {
		int index = 0;
		const int option = getopt_long(argc, argv, ":hq", long_options, &index);

		if (option == -1)
			break;
		if (option == 'h')
			return print_help();
		if (option == ':' || option == '?')
			return option_reject(option, argv, long_options, PROGRAM);
		error = take_option(&request, option, long_options[index].name, optarg);
	}
	error = error ?: check(&request, argc - optind);
	if (error)
		return option_complain(error);
	if (request.lists)
		return message_outcome(upload_list(&request.options, request.json));
	return send_all(&request, argv + optind);
}
