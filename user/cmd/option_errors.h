/* SPDX-License-Identifier: GPL-2.0-only */
/* Complaints about a command line. An int is the exit status, after the line is said. */
#pragma once

#include <getopt.h>

#include "base/error.h"

/* What getopt_long()'s ':' or '?' stands for. It repeats no value, as that may hold a password. */
MUST_CHECK struct error *option_misuse(int problem, char *const *argv,
				       const struct option *options);

/* Says that, and where the help is. */
int option_reject(int problem, char *const *argv, const struct option *options,
		  const char *program);

/* Consumes the error. */
int option_complain(struct error *error);
