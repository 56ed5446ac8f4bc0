/* SPDX-License-Identifier: GPL-2.0-only */
/* One page of `hprof top`, and the keys that change it. */
#pragma once

#include "profile/live_history.h"
#include "report/output.h"

#define TOP_FILTER_SIZE 256

extern const char *const top_grouping_names[LIVE_GROUPINGS];
extern const char top_keys_help[];

struct top_event {
	const char *name;
	bool is_time;
	double turns; /* as in struct live_excerpt */
};

struct top_state {
	/* What is being recorded. */
	const char *subject, *source;
	struct top_event events[HPROF_MAX_EVENTS];
	unsigned int event_count;
	bool stacks;
	struct live_history history;
	struct hprof_ledger ledger;
	bool has_ledger;
	const char *note;   /* NULL, or what the recorder wants every reader to know */
	struct buffer news; /* the last line from the recorder or the command */

	/* What the user wants to see of it. */
	struct live_query query; /* but for its filter */
	char filter[TOP_FILTER_SIZE];
	size_t first_row, page_rows;
	bool paused, typing, helping, quitting;
};

/* The header and up to `entries` rows, or with 0 all. Nothing is cut short. */
MUST_CHECK struct error *top_print_text(const struct top_state *state, size_t entries,
					struct output *output);

/* The same with a footer, in `rows` lines of the output's columns. It corrects the scrolling. */
MUST_CHECK struct error *top_print_screen(struct top_state *state, size_t entries,
					  unsigned int rows, struct output *output);

void top_press(struct top_state *state, int key);
