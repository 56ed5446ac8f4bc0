/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes any inputs as one recording, in which each run stays a run of its own. */
#pragma once

#include "profile/inputs.h"

struct copier;

struct copy_job {
	const char *const *paths;
	size_t path_count; /* 1 or more */
	const struct input_formats *formats;

	/* Any but `warn` may be NULL. */
	void *context;
	struct error *(*warn)(void *context, const char *text);
	bool (*keeps_blob)(void *context, const struct recording_image *image,
			   enum recording_blob_kind kind);

	/* At the end of a run, for each of its images. It may call copier_put_blob(). */
	struct error *(*extend)(void *context, struct copier *copier,
				const struct recording_image *image);
};

struct copy_result {
	size_t runs;
	uint64_t bytes;
	char *moved_to; /* as from file_create(); the caller frees it */
};

/* `out` may be "-", or one of the inputs. It is not touched until all of them have been read. */
MUST_CHECK struct error *copy_inputs(const struct copy_job *job, const char *out,
				     struct copy_result *result);

/* Of any size. */
MUST_CHECK struct error *copier_put_blob(struct copier *copier, const struct recording_blob *blob);
