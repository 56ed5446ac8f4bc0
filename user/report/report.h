/* SPDX-License-Identifier: GPL-2.0-only */
/* hprof report: one view for each event, or one for all. */
#pragma once

#include "profile/flat.h"
#include "profile/metrics.h"
#include "report/json.h"

enum report_view {
	REPORT_DEFAULT, /* flat, but for waits, which all end in the scheduler */
	REPORT_FLAT,
	REPORT_TREE,
	REPORT_BOTTOM_UP,
	REPORT_BUTTERFLY, /* the callers of a function, its callees, or both */
	REPORT_THREADS,
	REPORT_REGIONS,
	REPORT_DATA, /* of a profile that was loaded with a datum_size */
};

struct report_options {
	enum report_view view;
	enum flat_key keys[FLAT_MAX_KEYS]; /* the columns, in order */
	size_t key_count;
	bool inlined;
	enum flat_order order;
	double percent_limit;
	size_t row_limit;		     /* in the text of REPORT_DATA; 0 for none */
	const char *callers_of, *callees_of; /* each NULL, or a function's name from the pool */
	const uint32_t *events;		     /* if there are any, only these of the selection */
	size_t event_count;
	const struct metric_set *group; /* NULL, or one table or tree for all of these */
	const bool *spinning;		/* NULL, or as profile_find_spinning() gives it */
};

MUST_CHECK struct error *report_print(struct output *output, const struct profile *profile,
				      const struct selection *selection,
				      const struct report_options *options);
MUST_CHECK struct error *report_print_json(struct output *output, const struct profile *profile,
					   const struct selection *selection,
					   const struct report_options *options);
MUST_CHECK struct error *report_print_csv(struct output *output, const struct profile *profile,
					  const struct selection *selection,
					  const struct report_options *options);

/* Whether the frames need their lines and inlined calls. */
bool report_needs_sources(const struct profile *profile, const struct selection *selection,
			  const struct report_options *options);

/* All its keys, with FLAT_INLINED. */
unsigned int report_keys(const struct report_options *options);

static inline bool report_is_tree(const struct report_options *options)
{
	return options->view >= REPORT_TREE && options->view <= REPORT_BUTTERFLY;
}
