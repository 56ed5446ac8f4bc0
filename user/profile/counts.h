/* SPDX-License-Identifier: GPL-2.0-only */
/* What was counted, over one or more runs: each row's value, scaled where it took turns. */
#pragma once

#include "base/strings.h"
#include "profile/count_plan.h"
#include "source/counting.h"

/* A long double holds any 64-bit count exactly. */
struct series {
	uint32_t runs;
	long double mean, least, most;
	long double squares; /* the sum of the squared distances from the mean */
};

void series_add(struct series *series, long double value);

/* These are NAN where there is none. The second is that of the mean, as a percentage of it. */
double series_deviation(const struct series *series);
double series_error_percent(const struct series *series);

enum count_status {
	COUNT_ABSENT, /* the event does not belong to this place */
	COUNT_NOT_SUPPORTED,
	COUNT_NOT_COUNTED, /* it never got a counter */
	COUNT_COUNTED,
};

/* Over the runs in which it was counted. */
struct count_value {
	enum count_status status;
	struct series value;	       /* in the event's unit; nanoseconds for the clocks */
	struct series raw, running_ns; /* before any scaling; 0 ns if the source does not say */
	struct series share; /* of the time that it was counted: the least of its terms' */
	bool scaled;
};

struct count_column {
	struct count_place place;   /* without readings */
	struct count_value *values; /* by row */
};

struct count_row_facts {
	const char *name; /* with :u where the kernel had to be left out */
	const char *source, *refusal;
	bool user_only;
};

/* Set `plan`, and zero the rest. */
struct counts {
	const struct count_plan *plan;
	const char *backend; /* the module's, or NULL */
	struct count_row_facts *facts;
	struct count_column total;
	VECTOR(struct count_column) places; /* by CPU, or by process and thread */
	struct series elapsed_ns, user_ns, system_ns;
	VECTOR(const char *) notes;
	struct strings strings;
};

/* Adds what counting_read() has left, as one more run. */
MUST_CHECK struct error *counts_add(struct counts *counts, const struct counting *counting,
				    uint64_t elapsed_ns);

/* A note that is there already is not repeated. */
MUST_CHECK struct error *counts_note(struct counts *counts, const char *text);

/* Leaves it empty, with its plan. Also serves as SCOPED(counts_free). */
void counts_free(struct counts *counts);
