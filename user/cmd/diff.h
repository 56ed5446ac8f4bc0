/* SPDX-License-Identifier: GPL-2.0-only */
/* What hprof diff shares with the warehouse's subcommands. */
#pragma once

#include "profile/diff.h"

/* The command, with names for the sides in place of their paths. Each may be NULL. */
int command_diff_named(int argc, char **argv, const char *name_of_a, const char *name_of_b);

/* Percentages, as parts. A growth may be more than 100%. */
MUST_CHECK struct error *diff_parse_growth(const char *flag, const char *text, double *part);
MUST_CHECK struct error *diff_parse_confidence(const char *text, double *confidence);

/* For a gate, since a part of a run looks like a faster program. */
MUST_CHECK struct error *diff_check_whole_runs(const struct diff *diff);

/* Says why the gate did not simply pass, and returns the exit status. */
int diff_judge(const struct diff *diff, const struct diff_gate *gate);
