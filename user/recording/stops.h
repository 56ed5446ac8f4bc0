/* SPDX-License-Identifier: GPL-2.0-only */
/* Why a stack ends early, and what the user can do about it. */
#pragma once

#include <hprof/records.h>
#include <stdbool.h>

struct stop_advice {
	const char *cause, *remedy;
};

/* Its name in JSON. */
const char *stop_key(enum hprof_stop stop);

/* For a stack that is cut. `source` names the recording's; `generated` is for code without a file.
 */
struct stop_advice stop_advice(enum hprof_stop stop, const char *source, bool generated);
