/* SPDX-License-Identifier: GPL-2.0-only */
/* The command line of a reader, for reading.c alone. */
#pragma once

#include "cmd/reading.h"

/* A run of a command, with what `reading` only points to. */
struct invocation {
	const struct reading_command *command;
	void *context;
	struct reading reading;
	bool wants_help, wants_version;
	VECTOR(const char *) debug_directories;
	struct time_spans times;
	cpu_set_t cpus[LOAD_MAX_CPUS / CPU_SETSIZE];
};

/* Stops at --help or --version. Any error is one of usage. */
MUST_CHECK struct error *reading_parse(struct invocation *call, int argc, char **argv);

/* Returns the exit status. */
int reading_print_help(const struct reading_command *command);
