/* SPDX-License-Identifier: GPL-2.0-only */
/* Complaints about a command line. Each says its line, and returns the exit status. */
#pragma once

#include "base/error.h"

/* For getopt_long()'s ':' or '?', where `word` is the argument that it was reading. */
int option_refuse(int problem, const char *word, const char *program);

/* Consumes the error. */
int option_complain(struct error *error);
