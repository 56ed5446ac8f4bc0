/* SPDX-License-Identifier: GPL-2.0-only */
/* Findings as one screen of text, or as JSON. */
#pragma once

#include "analysis/findings.h"
#include "report/source_files.h"

struct findings_view {
	const struct profile *profile;
	struct selection selection; /* of the findings' event */
	const struct finding_list *findings;
	struct source_files *sources;
	bool shows_all;

	/* For the commands that it suggests. The options are shell words, each after a space. */
	const char *const *paths;
	size_t path_count;
	const char *options, *source_options;
};

void findings_view_print(struct output *output, const struct findings_view *view);
MUST_CHECK struct error *findings_view_put(struct output *output, const struct findings_view *view);
