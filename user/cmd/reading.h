/* SPDX-License-Identifier: GPL-2.0-only */
/* What the commands that read a recording share: their options, and the course of their run. */
#pragma once

#include <getopt.h>

#include "profile/filter.h"
#include "profile/load.h"
#include "profile/sources.h"
#include "profile/stack_filter.h"
#include "report/output.h"

/* Groups of shared options. Every command has those that choose the input and its samples. */
enum {
	READS_IMAGES = 1 << 0,
	PRINTS_VIEW = 1 << 1,
	PRINTS_CSV = 1 << 2,
};

#define FIRST_LONG_OPTION 0x100

struct reading {
	const char *path, *operand;
	const char *const *paths; /* `path` is the first */
	size_t path_count;
	const char *event, *regions;
	struct thread_filter filter;
	struct stack_filter stacks;
	struct load_options load;
	struct input_formats formats;
	struct image_search search;
	struct output_options output_options;
	bool json, csv;
	struct buffer
		choices; /* the options that chose samples and binaries, as a shell takes them */
	const char *next_word; /* during `option`, which takes it by optind++; or NULL */

	struct profile profile;
	struct selection selection;
	struct output output;
	struct buffer advice; /* printable lines to follow an error */
};

struct reading_command {
	const char *name; /* as it is typed */
	const char *usage, *help;
	unsigned int shared;
	const char *short_options;
	const struct option *options;
	bool takes_operand;    /* after the file */
	bool takes_paths;      /* any number of files, whose runs are added up */
	bool takes_events;     /* its `option` gets each -e, and `reading` has no event */
	bool loads_itself;     /* by reading_load() in `prepare`; there is no default file */
	bool takes_no_filters; /* it needs all of its input, and has no options that choose */
	bool with_idle;	       /* unless the user says otherwise */

	/* Any but `print` may be NULL. An error from the first two is one of usage. */
	struct error *(*option)(void *context, struct reading *reading, int option,
				const char *value);
	struct error *(*check)(void *context, struct reading *reading);
	struct error *(*prepare)(void *context, struct reading *reading); /* before any output */
	struct error *(*print)(void *context, struct reading *reading);
};

/* Returns the exit status. */
int reading_run(const struct reading_command *command, void *context, int argc, char **argv);

/*
 * Fills the empty `profile` and its `selection`, as the shared options say. A command that
 * `loads_itself` may do so several times.
 */
MUST_CHECK struct error *reading_load(struct reading *reading, const char *const *paths,
				      size_t count, struct profile *profile,
				      struct selection *selection);

/* Has the warnings of such a profile printed at the end. */
MUST_CHECK struct error *reading_keep_warnings(struct reading *reading,
					       const struct profile *profile);

/* Narrows the selection to the first event with samples, unless the user chose one. */
MUST_CHECK struct error *reading_choose_one_event(struct reading *reading);

/* Appends a space and the option, for a command that is suggested. `value` may be NULL. */
void reading_put_option(struct buffer *to, const char *name, const char *value);

MUST_CHECK struct error *reading_check_directory(const char *option, const char *path);
MUST_CHECK struct error *reading_parse_percent(const char *text, double *percent);

/* For --help and --version. Returns the exit status. */
PRINTF_LIKE(1, 2) int print_and_finish(const char *format, ...);
