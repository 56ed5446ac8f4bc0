// SPDX-License-Identifier: GPL-2.0-only
#include "formats/joiner.h"

#include <string.h>

#include "base/file.h"
#include "base/progress.h"
#include "recording/chunk.h"

#define SOURCE "a temporary file"

struct joiner {
	int fd;
	const char *name;
	uint64_t written;
	uint32_t runs, first_run_id;

	/* The last chunk is at its end, and is sealed when it is known what follows. */
	struct buffer out;
	struct chunk_header last;
	bool has_last;
};

static void joiner_free(struct joiner *joiner)
{
	buffer_free(&joiner->out);
}

static struct error *damaged(void)
{
	return error_new(SOURCE " has been damaged; check the file system, and run it again");
}

static struct error *seal_last(struct joiner *joiner, uint16_t flags, size_t keep_up_to)
{
	struct buffer *out = &joiner->out;

	if (joiner->has_last) {
		struct chunk_builder chunk = {
			.out = out, .start = out->size - joiner->last.size - CHUNK_HEADER_SIZE
		};

		joiner->last.flags |= flags;
		chunk_end(&chunk, joiner->last);
		joiner->has_last = false;
	}
	TRY_ALLOC(!out->failed);
	if (out->size <= keep_up_to)
		return NULL;
	TRY(file_write_fd(joiner->fd, joiner->name, out->bytes, out->size));
	joiner->written += out->size;
	out->size = 0;
	progress_at(joiner->written);
	return NULL;
}

static struct error *take_chunk(struct joiner *joiner, int fd, uint64_t *offset)
{
	struct chunk_header *header = &joiner->last;
	uint8_t head[CHUNK_HEADER_SIZE];

	if (pread(fd, head, sizeof(head), (off_t)*offset) != sizeof(head))
		return damaged();
	if (!memcmp(head, FILE_MAGIC, MAGIC_SIZE)) {
		if (!joiner->runs++)
			buffer_put(&joiner->out, head, FILE_HEADER_SIZE);
		*offset += FILE_HEADER_SIZE;
		return seal_last(joiner, CHUNK_PRECEDES_RUN, MIB);
	}
	TRY(seal_last(joiner, 0, MIB));
	if (!chunk_header_parse(head, header))
		return damaged();

	size_t size = CHUNK_HEADER_SIZE + header->size;
	uint8_t *to = buffer_room(&joiner->out, size);

	TRY_ALLOC(to);
	if (pread(fd, to, size, (off_t)*offset) != (ssize_t)size ||
	    chunk_checksum(to + CHUNK_HEADER_SIZE, header->size) != header->checksum)
		return damaged();
	*offset += size;
	joiner->out.size += size;
	joiner->has_last = true;
	if (joiner->runs == 1)
		joiner->first_run_id = header->run_id;
	else
		header->flags |= CHUNK_FOLLOWS_RUN;
	header->run_id = joiner->first_run_id + joiner->runs - 1;
	return NULL;
}

struct error *joiner_write(const struct extent *extents, size_t count, int fd, const char *name,
			   uint64_t *bytes)
{
	SCOPED(joiner_free) struct joiner joiner = { .fd = fd, .name = name };
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += extents[i].size;
	progress_begin(total, "writing %s", name);
	for (const struct extent *extent = extents; extent < extents + count; extent++)
		for (uint64_t offset = extent->offset; offset < extent->offset + extent->size;)
			TRY(take_chunk(&joiner, extent->fd, &offset));
	TRY(seal_last(&joiner, 0, 0));
	*bytes = joiner.written;
	return NULL;
}
