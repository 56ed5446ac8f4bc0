// SPDX-License-Identifier: GPL-2.0-only
/* Writes folded stacks, each below its process. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/folded.h"
#include "formats/levels.h"
#include "formats/marks.h"

/* What came from folded stacks goes back as it was, with its suffixes and its decimals. */
static bool came_folded(const struct profile *profile)
{
	vector_for_each(run, &profile->runs)
		if (strcmp(run->about.backend, FOLDED_NAME))
			return false;
	return true;
}

static const char *suffix_of(const struct profile *profile, const struct tree_node *node)
{
	if (node->kind == TREE_INLINED)
		return FOLDED_INLINED;
	for (size_t i = 0; node->image && i < ARRAY_SIZE(folded_origins); i++)
		if (!strcmp(profile->images.items[node->image].name, folded_origins[i].image))
			return folded_origins[i].suffix;
	return "";
}

/* The format has no escapes. */
static void put_frame(struct buffer *line, const struct profile *profile,
		      const struct tree_node *node)
{
	if (line->size)
		buffer_put_u8(line, ';');

	size_t start = line->size;

	text_put_printable(line, node->name);
	for (size_t at = start; at < line->size; at++)
		if (line->bytes[at] == ';')
			line->bytes[at] = ':';
	buffer_printf(line, "%s%s", suffix_of(profile, node), node->guessed ? MARK_GUESSED : "");
}

static void print_line(FILE *to, const char *stack, uint64_t value, int decimals)
{
	char digits[UINT8_MAX + 2];
	int whole = snprintf(digits, sizeof(digits), "%0*" PRIu64, decimals + 1, value) - decimals;

	fprintf(to, "%s %.*s%s%s\n", stack, whole, digits, decimals ? "." : "", digits + whole);
}

static struct error *write_folded(const struct profile *profile,
				  const struct export_options *options, FILE *to)
{
	SCOPED(tree_view_free) struct tree_view view = { 0 };
	SCOPED(buffer_free) struct buffer line = { 0 };
	SCOPED(drop_vector) VECTOR(size_t) ends = { 0 }; /* of each frame in the line */
	bool as_it_was = came_folded(profile), with_processes = profile_has_processes(profile);
	int decimals = as_it_was ? profile->events.items[options->selection.event].decimals : 0;

	TRY(tree_view_build(profile, &options->selection,
			    as_it_was ? TREE_KEEP_IMAGES : TREE_MERGE_NAMES, &view));
	for (uint32_t at = 0; (at = tree_view_next(&view, at, true)) && !ferror(to);) {
		const struct tree_node *node = &view.nodes.items[at];

		ends.count = MIN(ends.count, node->depth);
		line.size = ends.count ? ends.items[ends.count - 1] : 0;
		if (node->depth || with_processes)
			put_frame(&line, profile, node);
		TRY_ALLOC(!line.failed && vector_push(&ends, line.size));
		if (node->self.samples && options->count_samples)
			print_line(to, buffer_text(&line), node->self.samples, 0);
		else if (node->self.samples)
			print_line(to, buffer_text(&line), node->self.weight, decimals);
	}
	return NULL;
}

const struct exporter folded_exporter = {
	.name = FOLDED_NAME,
	.write = write_folded,
};
