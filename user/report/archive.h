/* SPDX-License-Identifier: GPL-2.0-only */
/* An archive's input is read twice: to learn what it needs, and to copy it with that. */
#pragma once

#include "formats/copier.h"
#include "report/source_packing.h"

/* Zeroed, it is empty. */
struct archive {
	struct profile profile;
	struct source_packing sources;
	struct map images; /* the profile's numbers for those that have an excerpt */
	struct map written;
};

/* Loads the job's one input. A pipe becomes standard input, from a copy. */
MUST_CHECK struct error *archive_load(struct archive *archive, struct copy_job *job);

/* Readies the job to add code and lines, and the sources too unless `files` is NULL. */
MUST_CHECK struct error *archive_pack(struct archive *archive, struct copy_job *job,
				      const struct source_files *files);

/* Also serves as SCOPED(archive_free). */
void archive_free(struct archive *archive);
