/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A line on standard error that says what a long job is doing. It appears only on a terminal, in a
 * program that has enabled it, and after a second. So libraries may report freely.
 */
#pragma once

#include <stdint.h>

#include "base/macros.h"

void progress_enable(void);

/* Replaces the step before. `total` is 0 if it is unknown. */
PRINTF_LIKE(2, 3) void progress_begin(uint64_t total, const char *format, ...);

/* One store, so it suits any loop. */
void progress_at(uint64_t done);

/* Wipes the line, before anything else is printed. The next step shows it again. */
void progress_end(void);

/* Ends it for good, as the terminal now belongs to a pager or to output. */
void progress_stop(void);
