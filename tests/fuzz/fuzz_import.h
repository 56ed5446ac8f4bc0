/* SPDX-License-Identifier: GPL-2.0-only */
/* The body of an importer's fuzz target: loads the bytes into the model, which checks every number.
 */
#pragma once

#include <fcntl.h>

#include "formats/importer.h"
#include "image/image.h"
#include "profile/load.h"
#include "profile/tree.h"

struct fuzzed_input {
	struct input_formats formats;
	const struct importer *importer;
	const uint8_t *bytes;
	size_t size;
};

static inline struct error *fuzzed_read(const struct input_formats *formats, UNUSED int fd,
					const char *name, const struct recording_visitor *visitor,
					void *context, struct recording_summary *summary)
{
	static const struct image_search nowhere;
	const struct fuzzed_input *input = container_of(formats, struct fuzzed_input, formats);
	struct import import = { .name = name,
				 .path = name,
				 .what = input->importer->what,
				 .file = { .bytes = input->bytes, .size = input->size },
				 .search = &nowhere,
				 .visitor = visitor,
				 .context = context,
				 .summary = summary };

	*summary = (struct recording_summary){ .finished = true };
	return input->importer->read(&import);
}

static inline int fuzz_import(const struct importer *importer, const uint8_t *bytes, size_t size)
{
	struct fuzzed_input input = { { .read = fuzzed_read }, importer, bytes, size };
	struct load_options options = { .formats = &input.formats, .with_loops = size % 2 };
	SCOPED(profile_free) struct profile profile = { 0 };
	SCOPED(tree_view_free) struct tree_view tree = { 0 };

	if (!size || !importer->recognises(bytes, MIN(size, IMPORT_HEAD_SIZE)))
		return 0;

	SCOPED(drop_error) struct error *refusal = profile_load(&profile, "/dev/null", &options);

	if (!refusal &&
	    tree_view_build(&profile, &(struct selection){ .event = 1 }, TREE_KEEP_IMAGES, &tree))
		abort();
	return 0;
}
