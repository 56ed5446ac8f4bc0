/* SPDX-License-Identifier: GPL-2.0-only */
/* --dry-run: says what a session would do. */
#pragma once

#include "recorder/environment.h"
#include "recorder/session.h"

/* `program` is NULL without a command. In a job, only rank 0 prints. */
MUST_CHECK struct error *dry_run_print(const struct session_options *options,
				       const struct source *source, const char *program,
				       const struct environment *environment);
