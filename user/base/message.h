/* SPDX-License-Identifier: GPL-2.0-only */
/* What the programs say on standard error, and how they end. */
#pragma once

#include "base/error.h"

#define EXIT_USAGE 2

/* One line, "PROGRAM: ...", with whatever a terminal would obey escaped. */
PRINTF_LIKE(1, 2) void message(const char *format, ...);

/* Says it and returns EXIT_USAGE. */
PRINTF_LIKE(1, 2) int message_usage(const char *format, ...);

/* Says and frees the error, if any, and returns the exit status for it. */
int message_outcome(struct error *error);
