// SPDX-License-Identifier: GPL-2.0-only
/* Reads perf map files. */
#include "image/perf_map.h"

#include <errno.h>

#include "base/encoding.h"
#include "image/symbol_block.h"
#include "image/text_lines.h"

/* Buffered output, and a write that is under way, both end at a multiple of this. */
#define SMALLEST_BLOCK 512

static bool later_line(const struct symbol_range *a, const struct symbol_range *b)
{
	return a->rank > b->rank;
}

static bool parse_line(struct cursor *line, struct symbol_range *range)
{
	range->start = next_hex(line);
	range->end = range->start + next_hex(line);
	skip_blanks(line);
	while (cursor_left(line) && is_blank(line->end[-1]))
		line->end--;
	range->name = (const char *)line->at;
	range->length = cursor_left(line);
	return range->length && range->end >= range->start &&
	       !memchr(range->name, '\0', range->length);
}

struct error *perf_map_parse(const char *text, size_t size, struct buffer *block, size_t *bad_lines)
{
	SCOPED(drop_vector) VECTOR(struct symbol_range) ranges = { 0 };
	struct cursor rest = cursor_over(text, size), line;

	*bad_lines = 0;
	if (size > PERF_MAP_MAX_SIZE)
		return error_coded(EFBIG, "the perf map is larger than the limit of %zu MiB",
				   PERF_MAP_MAX_SIZE / MIB);
	cursor_bytes(&rest, utf8_mark_size(text, size));

	const char ending = size && !memchr(text, '\n', size) ? '\r' : '\n';

	while (next_line(&rest, ending, &line)) {
		struct symbol_range range = { .rank = ranges.count };

		skip_blanks(&line);
		if (!cursor_left(&line))
			continue;
		if (parse_line(&line, &range))
			TRY_ALLOC(vector_push(&ranges, range));
		else
			++*bad_lines;
	}

	struct symbol_range unended = { .rank = ranges.count };

	if (size % SMALLEST_BLOCK && parse_line(&rest, &unended))
		TRY_ALLOC(vector_push(&ranges, unended));
	return symbol_block_write(ranges.items, ranges.count, 0, later_line, block);
}
