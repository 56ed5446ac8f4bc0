/* SPDX-License-Identifier: GPL-2.0-only */
/* The command line of `hprof stat`. */
#pragma once

#include "profile/count_plan.h"
#include "source/counting.h"

#define STAT_GO_ON (-1)

struct stat_options {
	struct count_plan plan;
	struct count_request request; /* `pid` is 0 for a command too, until that runs */
	bool counts_command;
	char **command; /* or NULL */
	uint64_t runs;
	uint64_t duration_ns, interval_ns; /* 0 for none */

	const char *output; /* NULL for standard error */
	const char *separator;
	bool json, append;

	cpu_set_t *cpus;
	char *cgroup;
	bool system_wide, detailed;
};

/* Returns STAT_GO_ON, or an exit status once it has printed the help or a complaint. */
int stat_options_parse(int argc, char **argv, struct stat_options *options);

void stat_options_free(struct stat_options *options);
