/* SPDX-License-Identifier: GPL-2.0-only */
/* What helps and hinders profiling on this machine. */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "base/vector.h"

enum finding_status {
	FINDING_OK,
	FINDING_NOTE,	 /* a limit that most work never meets */
	FINDING_WARNING, /* it costs samples, events or names */
	FINDING_STATUSES
};

extern const char *const finding_statuses[FINDING_STATUSES];

struct finding {
	const char *topic, *text;
	const char *fix; /* NULL if all is well, and only then */
	enum finding_status status;
};

/* Zeroed, it is empty. Running out of memory is sticky. */
struct findings {
	VECTOR(struct finding) list;
	struct strings strings;
	bool failed;
};

PRINTF_LIKE(5, 6)
void findings_add(struct findings *findings, const char *topic, enum finding_status status,
		  const char *fix, const char *format, ...);

/* Adds a message of the form "cause; remedy". `fix` serves if it has no remedy. */
void findings_add_error(struct findings *findings, const char *topic, enum finding_status status,
			const char *fix, const struct error *error);

MUST_CHECK struct error *findings_gather(struct findings *findings);

/* Its parts. The first reads only /proc and /sys, under `root`. */
void findings_of_settings(struct findings *findings, const char *root);
void findings_of_sources(struct findings *findings);
void findings_of_counters(struct findings *findings);
void findings_of_files(struct findings *findings);

/* Also serves as SCOPED(findings_free). */
void findings_free(struct findings *findings);
