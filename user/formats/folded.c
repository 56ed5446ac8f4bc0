// SPDX-License-Identifier: GPL-2.0-only
/* Folded stacks, as flame graphs take them: process;root;...;leaf VALUE. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/exporter.h"
#include "profile/tree.h"

/* The format has no escapes. */
static void put_frame(struct buffer *line, const struct tree_node *node)
{
	if (node->depth)
		buffer_put_u8(line, ';');

	size_t start = line->size;

	text_put_printable(line, node->name);
	for (size_t at = start; at < line->size; at++)
		if (line->bytes[at] == ';')
			line->bytes[at] = ':';
	if (node->guessed)
		buffer_printf(line, " [guessed]");
}

static struct error *write_folded(const struct profile *profile,
				  const struct export_options *options, FILE *to)
{
	SCOPED(tree_view_free) struct tree_view view = { 0 };
	SCOPED(buffer_free) struct buffer line = { 0 };
	SCOPED(drop_vector) VECTOR(size_t) ends = { 0 }; /* of each frame in the line */

	TRY(tree_view_build(profile, &options->selection, TREE_MERGE_NAMES, &view));
	for (uint32_t at = 0; (at = tree_view_next(&view, at, true)) && !ferror(to);) {
		const struct tree_node *node = &view.nodes.items[at];

		ends.count = MIN(ends.count, node->depth);
		line.size = ends.count ? ends.items[ends.count - 1] : 0;
		put_frame(&line, node);
		TRY_ALLOC(!line.failed && vector_push(&ends, line.size));
		if (node->self.samples)
			fprintf(to, "%s %" PRIu64 "\n", buffer_text(&line),
				options->count_samples ? node->self.samples : node->self.weight);
	}
	return NULL;
}

const struct exporter folded_exporter = {
	.name = "folded",
	.write = write_folded,
};
