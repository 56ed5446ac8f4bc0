// SPDX-License-Identifier: GPL-2.0-only
/* Encodes, decodes and finds packed source files. */
#include "profile/packed_sources.h"

#include <xxhash.h>

#include "base/cursor.h"

const struct packed_source *packed_sources_find(const struct packed_sources *sources,
						const char *path)
{
	XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
	uint64_t number = sources ? map_get(&sources->numbers, hash.low64, hash.high64) : 0;

	return number ? &sources->files.items[number - 1] : NULL;
}

void packed_source_encode(const struct packed_source *source, struct buffer *to)
{
	buffer_put_string(to, source->path);
	buffer_put_varint(to, source->modified_unix_ns);
	buffer_put_varint(to, source->contents.size);
	buffer_put(to, source->contents.bytes, source->contents.size);
}

static struct error *add(struct packed_sources *sources, const char *path,
			 uint64_t modified_unix_ns, const uint8_t *bytes, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
	struct packed_source source = { .path = strings_intern(&sources->paths, path),
					.modified_unix_ns = modified_unix_ns };

	TRY_ALLOC(source.path && vector_push(&sources->files, source));

	struct buffer *contents = &sources->files.items[sources->files.count - 1].contents;

	buffer_put(contents, bytes, size);
	TRY_ALLOC(!contents->failed &&
		  map_put(&sources->numbers, hash.low64, hash.high64, sources->files.count));
	return NULL;
}

struct error *packed_sources_decode(struct packed_sources *sources, const void *bytes, size_t size)
{
	struct cursor from = cursor_over(bytes, size);

	while (cursor_left(&from)) {
		const char *path = cursor_string(&from);
		uint64_t modified_unix_ns = cursor_varint(&from), length = cursor_varint(&from);
		const uint8_t *contents = cursor_bytes(&from, length);

		if (from.failed)
			return error_new("they are damaged at offset %zu", cursor_offset(&from));
		if (!packed_sources_find(sources, path))
			TRY(add(sources, path, modified_unix_ns, contents, length));
	}
	return NULL;
}

void packed_sources_free(struct packed_sources *sources)
{
	vector_for_each(source, &sources->files)
		buffer_free(&source->contents);
	vector_free(&sources->files);
	strings_free(&sources->paths);
	map_free(&sources->numbers);
}
