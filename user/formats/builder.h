/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For importers: defines each image, frame and stack to the visitor once, and numbers it. Wherever
 * a string may be unknown, NULL will do.
 */
#pragma once

#include "base/map.h"
#include "formats/importer.h"
#include "profile/interned.h"

/* Set `import`, and zero the rest. */
struct builder {
	const struct import *import;

	bool is_summed[RECORDING_MAX_EVENTS];
	uint32_t thread_count, image_count;
	struct map images, frames;
	INTERNED(struct recording_stack) stacks;
	VECTOR(struct recording_scope) scopes; /* of the frame in hand */
};

/*
 * Describes the run: first, and once. Unless they are set, its `source` is "import" and its
 * `backend` the format. Refuses more than RECORDING_MAX_EVENTS, or none.
 */
MUST_CHECK struct error *builder_begin(struct builder *builder, const struct recording_run *run);

/* Each call defines another thread. */
MUST_CHECK struct error *builder_thread(struct builder *builder,
					const struct recording_thread *thread, uint32_t *number);

/* `id` may be NULL. Other tools' images are mostly IMAGE_NAMED, whose path may be unknown too. */
MUST_CHECK struct error *builder_image(struct builder *builder, enum image_kind kind,
				       const char *path, const struct image_id *id,
				       uint32_t *number);

/* An offset in an image that has code. Readers look its names and lines up themselves. */
MUST_CHECK struct error *builder_frame(struct builder *builder, const struct recording_frame *frame,
				       uint32_t *number);

/* A frame of an IMAGE_NAMED, as recording_place has it. More scopes than the limit are refused. */
MUST_CHECK struct error *builder_named_frame(struct builder *builder, uint32_t image,
					     const struct recording_scope *scopes, size_t count,
					     bool guessed, uint32_t *number);

/* Stack 0 has no frame. `number` may point to `parent`'s variable. */
MUST_CHECK struct error *builder_stack(struct builder *builder, uint32_t parent, uint32_t frame,
				       uint32_t *number);

/* A whole stack has HPROF_STOP_ROOT. A sample of a summed event with no weight is dropped. */
MUST_CHECK struct error *builder_sample(struct builder *builder,
					const struct recording_sample *sample);

/* Also serves as SCOPED(builder_free). */
void builder_free(struct builder *builder);
