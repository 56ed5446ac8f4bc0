/* SPDX-License-Identifier: GPL-2.0-only */
/* hprof report --mpi reads no samples, and so has a course of its own. */
#pragma once

#include <stdbool.h>

bool report_asks_for_mpi(int argc, char **argv);

/* Returns the exit status. */
int report_mpi(int argc, char **argv);
