/* SPDX-License-Identifier: GPL-2.0-only */
/* Other tools' formats, as hprof writes them. */
#pragma once

#include "base/buffer.h"
#include "formats/marks.h"
#include "formats/rank_metrics.h"
#include "profile/inputs.h"
#include "profile/profile.h"

struct export_options {
	struct selection selection; /* of one event, unless the exporter takes all */
	bool without_loops;	    /* in a shared tree */
	bool count_samples;	    /* and not their weights */

	/* The profile's input, for what the model does not hold. NULL if it cannot be read again.
	 */
	const char *path;
	const struct input_formats *formats;

	struct rank_metrics waits; /* for an exporter that takes them */
};

#define EXPORT_ARCHIVE_NAME "traces"

struct timeline;

struct exporter {
	const char *name;
	bool all_events; /* the selection's event is 0, unless the user chose one */
	bool binary;	 /* it is never written to a terminal */
	bool takes_waits;

	/* Stops at the stream's first error, which the caller reports. */
	struct error *(*write)(const struct profile *profile, const struct export_options *options,
			       FILE *to);

	/* A format of timed events has one of these instead. `name` is the directory's, for errors.
	 */
	struct error *(*write_trace)(struct timeline *timeline, FILE *to);
	struct error *(*write_archive)(struct timeline *timeline, const char *empty_directory,
				       const char *name);
};

static inline uint64_t export_value(const struct export_options *options,
				    const struct amount *amount)
{
	return options->count_samples ? amount->samples : amount->weight;
}

/* Appends a frame's name, as other tools show it. Returns the buffer's text. */
static inline const char *export_put_name(struct buffer *to, const char *name, bool guessed)
{
	buffer_printf(to, "%s%s", name, guessed ? MARK_GUESSED : "");
	return buffer_text(to);
}

extern const struct exporter chrome_exporter;
extern const struct exporter otf2_exporter;
extern const struct exporter cube_exporter;
extern const struct exporter firefox_exporter;
extern const struct exporter speedscope_exporter;
extern const struct exporter svg_exporter;
extern const struct exporter folded_exporter;
extern const struct exporter pprof_exporter;
extern const struct exporter callgrind_exporter;
extern const struct exporter igprof_exporter;
