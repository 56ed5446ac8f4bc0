/* SPDX-License-Identifier: GPL-2.0-only */
/* The command line of `hprof top`. */
#pragma once

#include "cmd/record_options.h"
#include "report/top_view.h"

struct top_options {
	struct record_options record;
	VECTOR(char *) record_arguments; /* which `record` points into */
	uint64_t delay_ns, half_life_ns, window_ns;
	uint64_t iterations; /* 0 for no limit */
	uint64_t entries;    /* 0 for as many as suit the output */
	struct live_query query;
	bool plain;
	bool has_default_target;
};

/* Returns RECORD_GO_ON, or an exit status once it has printed the help or a complaint. */
int top_options_parse(int argc, char **argv, struct top_options *options);

void top_options_free(struct top_options *options);
