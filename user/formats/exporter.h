/* SPDX-License-Identifier: GPL-2.0-only */
/* Other tools' formats, as hprof writes them. */
#pragma once

#include "profile/profile.h"

struct export_options {
	struct selection selection; /* of one event */
	bool count_samples;	    /* and not their weights */
};

struct exporter {
	const char *name;
	/* Stops at the stream's first error, which the caller reports. */
	struct error *(*write)(const struct profile *profile, const struct export_options *options,
			       FILE *to);
};

extern const struct exporter folded_exporter;
