/* SPDX-License-Identifier: GPL-2.0-only */
/* What the commands that ask about this machine share: their options, and their output. */
#pragma once

#include "report/output.h"

struct inquiry {
	const char *operand; /* or NULL */
	bool json, flagged;
	struct output output;
	bool failed; /* the answer is "no": the exit status is 1, with no further message */
};

struct inquiry_command {
	const char *name; /* as it is typed */
	const char *usage, *help;
	const char *flag; /* a long option of its own, or NULL */
	bool takes_operand, pages;
	struct error *(*answer)(struct inquiry *inquiry);
};

/* Returns the exit status. */
int inquiry_run(const struct inquiry_command *command, int argc, char **argv);
