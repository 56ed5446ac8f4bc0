// SPDX-License-Identifier: GPL-2.0-only
/* The bytes as an archive's sources, and as its excerpts, which must survive a second archive. */
#include <assert.h>

#include "image/excerpt.h"
#include "profile/packed_sources.h"

static void ask(struct excerpt *excerpt, struct excerpt *copy, uint64_t address)
{
	const struct address_range *line = excerpt_find(excerpt, EXCERPT_LINES, address);
	const uint8_t *code = excerpt_code(excerpt, address, 1);
	const struct source_frame *frames;
	struct symbol symbol, same;
	size_t count;

	assert(!code || *code == *excerpt_code(copy, address, 1));
	if (excerpt_symbol(excerpt, address, &symbol))
		assert(excerpt_symbol(copy, address, &same) && !strcmp(symbol.name, same.name));
	if (!line || !line->value)
		return;
	assert(!excerpt_frames(excerpt, line->value, &frames, &count) && count);
	line = excerpt_find(copy, EXCERPT_LINES, address);
	assert(excerpt_frame(copy, line->value).line == frames[count - 1].line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(packed_sources_free) struct packed_sources sources = { 0 };
	SCOPED(excerpt_free) struct excerpt excerpt = { 0 }, copy = { 0 };
	SCOPED(buffer_free) struct buffer bytes = { 0 };
	SCOPED(drop_error) struct error *error = excerpt_decode(&excerpt, data, size);

	error_free(packed_sources_decode(&sources, data, size));
	vector_for_each(source, &sources.files)
		assert(packed_sources_find(&sources, source->path) == source);
	if (error || !size)
		return 0;
	excerpt_encode(&excerpt, &bytes);
	error = excerpt_decode(&copy, bytes.bytes, bytes.size);
	assert(!error);
	for (size_t table = 0; table < EXCERPT_TABLES; table++)
		vector_for_each(range, &excerpt.tables[table].ranges) {
			ask(&excerpt, &copy, range->start);
			ask(&excerpt, &copy, range->end - 1);
		}
	return 0;
}
