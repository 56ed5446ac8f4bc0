/* SPDX-License-Identifier: GPL-2.0-only */
/* hprof report: one view for each event. */
#pragma once

#include "profile/flat.h"
#include "report/json.h"

#define REPORT_MAX_KEYS 6
#define REPORT_MAX_GROUP 32 /* events side by side */

enum report_view {
	REPORT_DEFAULT, /* flat, but for waits, which all end in the scheduler */
	REPORT_FLAT,
	REPORT_TREE,
	REPORT_THREADS,
	REPORT_DATA, /* of a profile that was loaded with a datum_size */
};

struct report_options {
	enum report_view view;
	enum flat_key keys[REPORT_MAX_KEYS]; /* the columns, in order */
	size_t key_count;
	bool inlined;
	enum flat_order order;
	double percent_limit;
	size_t row_limit; /* in the text of REPORT_DATA; 0 for none */
	bool group;	  /* one flat table for all events */
};

MUST_CHECK struct error *report_print(struct output *output, const struct profile *profile,
				      const struct selection *selection,
				      const struct report_options *options);
MUST_CHECK struct error *report_print_json(struct output *output, const struct profile *profile,
					   const struct selection *selection,
					   const struct report_options *options);

/* Whether the frames need their lines and inlined calls. */
bool report_needs_sources(const struct profile *profile, const struct selection *selection,
			  const struct report_options *options);
