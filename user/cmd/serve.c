// SPDX-License-Identifier: GPL-2.0-only
/* hprof serve */
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_errors.h"
#include "cmd/option_values.h"
#include "cmd/server_options.h"
#include "cmd/warehouse.h"
#include "upload/token.h"
#include "web/service.h"

#define DEFAULT_PORT 8470
#define DEFAULT_MAX_UPLOAD GIB
#define DEFAULT_WORKERS 4
#define MAX_WORKERS 256
#define DEFAULT_WORKER_MEMORY (4 * (uint64_t)GIB)
#define DEFAULT_WORKER_TIME_NS (300 * NS_PER_S)

enum {
	OPTION_DB = FIRST_LONG_OPTION,
	OPTION_RAW_DIR,
	OPTION_TOKEN_FILE,
	OPTION_READ_TOKEN_FILE,
	OPTION_MAX_UPLOAD,
	OPTION_WORKERS,
	OPTION_WORKER_MEMORY,
	OPTION_WORKER_TIMEOUT,
};

struct serving {
	const char *token_file, *read_token_file;
	struct buffer token, read_token;
	bool shows_token; /* one that was made for this session */
	struct server server;
	struct service service;
};

static const char help[] =
	"Usage: hprof serve [OPTION]...\n\n"
	"Shows a warehouse's trends, flags and profiles in a browser, answers a JSON API, and takes\n"
	"uploads. A change needs the token. So does reading, if other machines can reach the server.\n"
	"At a terminal and with no token, it makes one, and prints it in its URL.\n\n"
	"      --db LOCATION    a file, or a postgresql:// URL; by default HPROF_DB, or " DEFAULT_WAREHOUSE
	"\n"
	"      --raw-dir DIR    the raw files, if they are not where the warehouse says\n"
	"      --token-file FILE  the token for writing and reading; by default it is HPROF_TOKEN\n"
	"      --read-token-file FILE\n"
	"                       a token only for reading, which then needs one on localhost too\n"
	"      --port PORT      listen on this port, or with 0 on any; by default 8470\n" SERVER_OPTIONS_HELP
	"      --max-upload SIZE  refuse a larger upload; by default 1G\n"
	"      --workers N      profiles kept loaded, and uploads read at once; by default 4\n"
	"      --worker-memory SIZE  for each of those; by default 4G\n"
	"      --worker-timeout TIME  for each load, upload or answer; by default 5m\n"
	"  -h, --help           show this\n";

static void serving_free(struct serving *job)
{
	service_close(&job->service);
	server_free(&job->server);
	buffer_free(&job->token);
	buffer_free(&job->read_token);
}

static struct error *take_option(struct serving *job, int option, const char *value)
{
	struct service_options *options = &job->service.options;
	uint64_t count;

	switch (option) {
	case OPTION_DB:
		options->warehouse.location = value;
		return NULL;
	case OPTION_RAW_DIR:
		return option_path("--raw-dir", value, &options->warehouse.raw_directory);
	case OPTION_TOKEN_FILE:
		return option_path("--token-file", value, &job->token_file);
	case OPTION_READ_TOKEN_FILE:
		return option_path("--read-token-file", value, &job->read_token_file);
	case OPTION_MAX_UPLOAD:
		return option_size("--max-upload", value, &options->max_upload_bytes);
	case OPTION_WORKERS:
		TRY(option_count("--workers", value, MAX_WORKERS, &count));
		options->workers = count;
		return NULL;
	case OPTION_WORKER_MEMORY:
		return option_size("--worker-memory", value, &options->limits.memory_bytes);
	case OPTION_WORKER_TIMEOUT:
		return option_duration("--worker-timeout", value, &options->limits.time_ns);
	default:
		return server_take_option(&job->server, option, value);
	}
}

/* `file` is NULL for what the environment says. */
static struct error *read_token(const char *file, struct buffer *token)
{
	const char *path = file ?: getenv("HPROF_TOKEN_FILE");
	struct stat status;

	TRY(upload_token_read(file, token));
	if (token->size && (token->size < TOKEN_MIN_BYTES || token->size > TOKEN_MAX_BYTES))
		return error_new(
			"the token in %s must have %d to %d characters; make one with openssl rand -hex 24",
			path && *path ? path : "HPROF_TOKEN", TOKEN_MIN_BYTES, TOKEN_MAX_BYTES);
	if (path && !stat(path, &status) && S_ISREG(status.st_mode) && status.st_mode & S_IROTH)
		message("warning: every user may read the token in %s; chmod 600 it", path);
	return NULL;
}

/* A token is printed only to a terminal, never to what may be a log. */
static struct error *arm_guard(struct serving *job)
{
	struct guard *guard = &job->server.guard;

	TRY(read_token(job->token_file, &job->token));
	if (job->read_token_file)
		TRY(read_token(job->read_token_file, &job->read_token));
	job->shows_token = !job->token.size && !job->read_token.size && isatty(STDOUT_FILENO);
	if (job->shows_token)
		TRY(guard_make_secret(&job->token));
	guard->write_token = job->token.size ? buffer_text(&job->token) : NULL;
	guard->read_token = job->read_token.size ? buffer_text(&job->read_token) : NULL;
	guard->reading_needs_token = guard->read_token || server_is_exposed(&job->server);
	if (guard->reading_needs_token && !guard->write_token && !guard->read_token)
		return error_new(
			"a server that other machines can reach needs a token; give --token-file FILE");
	if (guard->read_token && !strcmp(guard->read_token, guard->write_token ?: ""))
		return error_new("%s holds the token for writing; give readers another",
				 job->read_token_file);
	return NULL;
}

static struct error *serve(struct serving *job)
{
	const struct api api = service_api(&job->service);

	/* If it were ignored, a worker's end could not be told, and its ID could go to another. */
	signal(SIGCHLD, SIG_DFL);
	TRY(server_listen(&job->server));
	TRY(arm_guard(job));
	job->service.options.warehouse.creates = job->token.size && !job->shows_token;
	TRY(service_open(&job->service));
	if (!job->token.size)
		message("read-only, as there is no --token-file");
	return server_run(&job->server, &api, job->shows_token ? buffer_text(&job->token) : NULL);
}

int command_serve(int argc, char **argv)
{
	static const struct option options[] = {
		{ "db", required_argument, NULL, OPTION_DB },
		{ "raw-dir", required_argument, NULL, OPTION_RAW_DIR },
		{ "token-file", required_argument, NULL, OPTION_TOKEN_FILE },
		{ "read-token-file", required_argument, NULL, OPTION_READ_TOKEN_FILE },
		SERVER_OPTIONS,
		{ "max-upload", required_argument, NULL, OPTION_MAX_UPLOAD },
		{ "workers", required_argument, NULL, OPTION_WORKERS },
		{ "worker-memory", required_argument, NULL, OPTION_WORKER_MEMORY },
		{ "worker-timeout", required_argument, NULL, OPTION_WORKER_TIMEOUT },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	if (argc == 4 && !strcmp(argv[1], WORKER_OPTION))
		return worker_main(strtoull(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));

	SCOPED(serving_free)
	struct serving job = {
		.server = { .listener.fd = -1, .port = DEFAULT_PORT },
		.service.options = { .warehouse.location = warehouse_default_location(),
				     .max_upload_bytes = DEFAULT_MAX_UPLOAD,
				     .workers = DEFAULT_WORKERS,
				     .limits.memory_bytes = DEFAULT_WORKER_MEMORY,
				     .limits.time_ns = DEFAULT_WORKER_TIME_NS },
	};

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h')
			return print_and_finish("%s", help);
		if (option == '?' || option == ':')
			return option_reject(option, argv, options, "hprof serve");

		struct error *error = take_option(&job, option, optarg);

		if (error)
			return option_complain(error);
	}
	if (optind < argc)
		return message_usage(
			"hprof serve takes no file; name a warehouse with --db, or show a profile with hprof view");
	return message_outcome(serve(&job));
}
