/* SPDX-License-Identifier: GPL-2.0-only */
/* What a recording is, and what became of every overflow. */
#pragma once

#include "profile/profile.h"
#include "report/output.h"

MUST_CHECK struct error *info_print(struct output *output, const struct profile *profile,
				    const struct selection *selection);
MUST_CHECK struct error *info_print_json(struct output *output, const struct profile *profile,
					 const struct selection *selection);

/* The line that heads a report, and the recorders' notes. */
void info_print_title(struct output *output, const struct profile *profile);
