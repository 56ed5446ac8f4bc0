/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes any inputs as one recording, in which each run stays a run of its own. */
#pragma once

#include "formats/joiner.h"
#include "profile/inputs.h"

struct copier;

/* A file that runs share: it is stored with the first, and left out of the others. */
struct embedding {
	uint64_t key, size;
	uint32_t came_before, comes_here;
};

/* An input's runs as the output would have them, if the same files were embedded before. */
struct copy_piece {
	struct extent extent;
	size_t runs;
	const struct embedding *embeddings;
	size_t embedding_count;
};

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

	/* One that was made beforehand, or NULL. */
	const struct copy_piece *(*find_piece)(const struct copy_job *job,
					       const struct input_formats *formats,
					       const char *name);
};

struct copy_result {
	size_t runs;
	uint64_t bytes;
	char *moved_to; /* as from file_create(); the caller frees it */
};

/* `out` may be "-", or one of the inputs. It is not touched until all of them have been read. */
MUST_CHECK struct error *copy_inputs(const struct copy_job *job, const char *out,
				     struct copy_result *result);

/* The same, to a file that is open. */
MUST_CHECK struct error *copy_inputs_to_fd(const struct copy_job *job, int fd, const char *name);

/* Of any size. */
MUST_CHECK struct error *copier_put_blob(struct copier *copier, const struct recording_blob *blob);

/* For pieces, which it writes to `fd`. It takes that over. NULL if memory ran out. */
struct copier *copier_new(const struct copy_job *job, int fd);
void copier_delete(struct copier *copier);
DEFINE_DROP(copier, struct copier, copier_delete)

/* The piece lasts until the next call. It has no runs if the input gives any error or warning. */
MUST_CHECK struct error *copier_make_piece(struct copier *copier,
					   const struct input_formats *formats, const char *name,
					   struct copy_piece *piece);
