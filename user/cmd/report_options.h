/* SPDX-License-Identifier: GPL-2.0-only */
/* What the user asks of hprof report, before there is a profile. */
#pragma once

#include "cmd/reading.h"
#include "report/report.h"

#define NO_LIMIT_GIVEN (-1)

struct report_request {
	struct report_options options; /* with the names of functions as they were typed */
	const char *view_flag;	       /* that chose the view */
	bool groups, with_loops, leaves_out_spinning;
	VECTOR(const char *) event_names;
	VECTOR(struct expression) formulas;

	/* What `options` comes to point to. */
	VECTOR(uint32_t) events;
	struct metric_set group;
	bool *spinning; /* or with --no-spin its opposite, for the selection */
};

extern const struct option report_long_options[];
extern const char report_short_options[], report_help[];

/* For a reading_command whose context is a report_request. */
MUST_CHECK struct error *report_take_option(void *context, struct reading *reading, int option,
					    const char *value);
MUST_CHECK struct error *report_check_options(void *context, struct reading *reading);

/* Also serves as SCOPED(report_request_free). */
void report_request_free(struct report_request *request);
