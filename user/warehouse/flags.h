/* SPDX-License-Identifier: GPL-2.0-only */
/* Red flags: the changes in each workload's history. They are found anew for every question. */
#pragma once

#include "analysis/changes.h"
#include "report/json.h"
#include "warehouse/runs.h"

#define FLAGS_DEFAULT_LAST 1000 /* runs of each workload on each kind of hardware */
#define FLAG_MAX_WITNESSES 5

struct flags_request {
	struct run_filter runs; /* `last` is for each series */
	const char *event;	/* NULL for the first of each series' latest run */
	struct change_limits limits;
	const char *id; /* NULL, or the only flag wanted, in any state; ENOENT if it is gone */
	bool all;	/* also those that went away, or only moved */

	const char *database;	/* NULL, or what suggested commands give to --db */
	const char *viewer_url; /* NULL leaves links relative: "#/..." */
};

#define FLAGS_DEFAULT_REQUEST                                     \
	((struct flags_request){ .runs.last = FLAGS_DEFAULT_LAST, \
				 .limits = CHANGES_DEFAULT_LIMITS })

/* A run as a flag remembers it. */
struct flag_run {
	int64_t id, time;
	const char *commit, *author;
	bool has_raw;
};

/* The runs that were judged together. */
struct flag_history {
	struct series series;
	const char *branch; /* NULL for any */
	const char *event, *unit;
	uint8_t decimals;
	size_t run_count, left_out; /* the latter are damaged, or of branches with too few */
	bool has_earlier;
};

struct acknowledgement {
	const char *by, *note; /* each may be NULL */
	int64_t time;	       /* 0 if there is none */
};

struct flag {
	char id[32];
	size_t history;
	const char *name, *partner; /* of the change's rows, which are gone */
	struct change change;
	struct acknowledgement acknowledgement;

	int64_t run;				  /* that the ID names */
	struct flag_run last_before, first_after; /* the best estimate */
	struct flag_run range_from, range_to;	  /* it came after one, and by the other */
	size_t runs_since;
	struct {
		struct flag_run runs[FLAG_MAX_WITNESSES];
		size_t count;
	} before, after; /* for a comparison: if any have raw files on both sides, only those */
};

struct flag_list {
	VECTOR(struct flag_history) histories;
	VECTOR(struct flag) items; /* by history, and the newest first */
	size_t hidden;		   /* for want of `all` */
	const char *database, *viewer_url;
	struct strings strings;
};

/* Fills the zeroed list. */
MUST_CHECK struct error *warehouse_find_flags(struct warehouse *warehouse,
					      const struct flags_request *request,
					      struct flag_list *list);

/* Also serves as SCOPED(flag_list_free). */
void flag_list_free(struct flag_list *list);

/*
 * Acknowledges the flag `request->id`, or with `reopens` takes that back, and fills the zeroed
 * list with it as it then is. `by` and `note` may be NULL.
 */
MUST_CHECK struct error *warehouse_acknowledge(struct warehouse *warehouse,
					       const struct flags_request *request, bool reopens,
					       const char *by, const char *note,
					       struct flag_list *list);

/* "open", "acknowledged", "unconfirmed", "went_away" or "moved". */
const char *flag_state_name(const struct flag *flag);

/* Whether it is one that fails a CI job. */
bool flag_is_open_regression(const struct flag *flag);

const char *change_scope_name(enum change_scope scope);

/* These append, and return the buffer's text. The first is as "solve takes 12.1% more time". */
const char *flag_put_summary(struct buffer *to, const struct flag_list *list,
			     const struct flag *flag);
const char *flag_put_command(struct buffer *to, const struct flag_list *list,
			     const struct flag *flag);
const char *flag_put_url(struct buffer *to, const struct flag_list *list, const struct flag *flag);

MUST_CHECK struct error *flag_list_print(struct output *output, const struct flag_list *list);

/* NULL is a lack of memory. */
json_t *json_of_flag(const struct flag_list *list, const struct flag *flag);
json_t *json_of_flag_list(const struct flag_list *list);
