/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The images of the recording that is being read. A recording may describe an image only after the
 * samples that hit it, so what is said of one is collected here, and joins the profile at the end.
 * There the same build is one image, however many runs and numbers have it.
 */
#pragma once

#include "profile/profile.h"

struct embedded_file;
struct run_image;
struct run_symbol;

/* Set `profile` and `keep_embedded`, and zero the rest. */
struct run_images {
	struct profile *profile;
	bool keep_embedded;
	uint64_t embedded_bytes;
	size_t first_frame; /* the profile's frames before this one are of earlier runs */
	INTERNED(struct run_image) images;
	INTERNED(struct run_symbol) symbols;
	struct embedded_file *sources; /* an archive's, or NULL */
};

MUST_CHECK struct error *run_images_describe(struct run_images *run,
					     const struct recording_image *image);
MUST_CHECK struct error *run_images_add_symbol(struct run_images *run, uint32_t image,
					       const struct symbol *symbol);
MUST_CHECK struct error *run_images_add_place(struct run_images *run,
					      const struct recording_place *place);
MUST_CHECK struct error *run_images_add_blob(struct run_images *run,
					     const struct recording_blob *blob);

/* The profile's number for the frame, or 0 if memory ran out. */
uint32_t run_images_add_frame(struct run_images *run, const struct recording_frame *frame);

/* Until this, the profile's new frames may not be read. */
MUST_CHECK struct error *run_images_finish(struct run_images *run);

/* Also serves as SCOPED(run_images_free). */
void run_images_free(struct run_images *run);
