/* SPDX-License-Identifier: GPL-2.0-only */
/* What the subcommands of hprof warehouse share: their options, and the course of their run. */
#pragma once

#include "cmd/reading.h"
#include "report/json.h"
#include "warehouse/runs.h"

/* Groups of shared options. Every subcommand has --db, --raw-dir, --json and --help. */
enum {
	CHOOSES_SERIES = 1 << 0, /* --project, --workload, --hardware */
	CHOOSES_RUNS = 1 << 1, /* --branch, --host, --author, --compiler, --tag, --since, --until */
	CHOOSES_LAST = 1 << 2, /* -n, --last */
	CHOOSES_EVENT = 1 << 3, /* -e, --event */
};

struct warehouse_call {
	struct warehouse_options options;
	struct run_filter filter;
	const char *event;
	bool json;
	char **operands;
	size_t operand_count;

	struct warehouse warehouse;
	struct output output;
	int status; /* to exit with, if there is no error */

	VECTOR(struct recording_tag) tags;
	struct strings strings;
	struct output_options output_options;
};

struct warehouse_command {
	const char *name; /* as it is typed: "hprof warehouse list" */
	const char *usage, *help;
	const char *options_help; /* its own; descriptions start in column 26 */
	unsigned int shared;
	const char *short_options;
	const struct option *options; /* its own, with values from 2 * FIRST_LONG_OPTION */
	size_t min_operands, max_operands;
	size_t default_last;
	bool creates;	 /* the warehouse, if there is none */
	bool takes_urls; /* as operands */

	/* Any but `print` may be NULL. An error from the first two is one of usage. */
	struct error *(*option)(void *context, struct warehouse_call *call, int option,
				const char *value);
	struct error *(*check)(void *context, struct warehouse_call *call);
	struct error *(*prepare)(void *context,
				 struct warehouse_call *call); /* before any output */
	struct error *(*print)(void *context, struct warehouse_call *call);
};

/* Returns the exit status. */
int warehouse_command_run(const struct warehouse_command *command, void *context, int argc,
			  char **argv);

/* The whole of a --json answer. Consumes the value, which is NULL for a lack of memory. */
MUST_CHECK struct error *warehouse_print_json(struct warehouse_call *call, json_t *value);

/* Replaces `runs` with what an operand names, among those that the options chose. */
MUST_CHECK struct error *warehouse_call_find(struct warehouse_call *call, const char *name,
					     struct run_list *runs);

/* --db's default: $HPROF_DB, or else DEFAULT_WAREHOUSE. */
const char *warehouse_default_location(void);

/* Where hprof serve listens unless it is told otherwise. */
#define DEFAULT_VIEWER_URL "http://127.0.0.1:8470/"
#define VIEWER_URL_HELP                                                                            \
	"      --url URL           that of hprof serve, for links; by default " DEFAULT_VIEWER_URL \
	"\n"

/* What a suggested command must give to --db, or NULL. */
const char *warehouse_suggested_location(const struct warehouse_call *call);

/* Appends "hprof warehouse SUBCOMMAND", with --db if that was needed. Returns the buffer's text. */
const char *warehouse_suggest(struct buffer *to, const struct warehouse_call *call,
			      const char *subcommand);

/* The subcommands. Each gets its own name as argv[0], and returns the exit status. */
int warehouse_command_add(int argc, char **argv);
int warehouse_command_list(int argc, char **argv);
int warehouse_command_show(int argc, char **argv);
int warehouse_command_trend(int argc, char **argv);
int warehouse_command_flags(int argc, char **argv);
int warehouse_command_compare(int argc, char **argv);
int warehouse_command_pin(int argc, char **argv);
int warehouse_command_prune(int argc, char **argv);
int warehouse_command_remove(int argc, char **argv);
int warehouse_command_copy(int argc, char **argv);
