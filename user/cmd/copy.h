/* SPDX-License-Identifier: GPL-2.0-only */
/* What the commands that write their inputs as one recording share. */
#pragma once

#include <getopt.h>

#include "formats/copier.h"

struct copy_command {
	const char *name, *usage, *help;
	bool takes_many;
	bool shares_work; /* among the ranks of a launcher */

	/* The rest may be NULL. */
	const char *default_in;
	const char *default_out;      /* for the help, if name_output() chooses it */
	const struct option *options; /* its own, with values from 2 * FIRST_LONG_OPTION */
	const char *options_help;
	struct error *(*option)(void *context, int option, const char *value);
	const char *(*name_output)(void *context, const char *path);
	struct error *(*prepare)(void *context, struct copy_job *job);
	struct error *(*finish)(void *context, const char *out); /* once that is written */
};

/* Returns the exit status. */
int copy_run(const struct copy_command *command, void *context, int argc, char **argv);
