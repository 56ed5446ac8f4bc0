// SPDX-License-Identifier: GPL-2.0-only
/* Embedding of images and kernel code. */
#include "recorder/embedder.h"

#include <sys/mman.h>
#include <xxhash.h>

#define MAX_WAITING_BYTES (256 * MIB)

/* Stripping keeps the build ID, so the larger of two files says more. */
static struct error *claim(struct embedder *embedder, const struct image_id *id,
			   enum recording_blob_kind kind, size_t size, bool *is_news)
{
	uint64_t build = XXH3_64bits(id->bytes, id->size);

	*is_news = size > map_get(&embedder->sizes, build, kind);
	TRY_ALLOC(!*is_news || map_put(&embedder->sizes, build, kind, size));
	return NULL;
}

struct error *embedder_write_small(struct embedder *embedder, uint32_t image,
				   const struct image_id *id, const struct resolver_block *block)
{
	bool is_news;

	TRY(claim(embedder, id, RECORDING_BLOB_IMAGE, block->size, &is_news));
	if (is_news)
		writer_put_blob(embedder->writer,
				&(struct recording_blob){ image, RECORDING_BLOB_IMAGE, 0,
							  block->size, block->bytes, block->size });
	return NULL;
}

struct error *embedder_add(struct embedder *embedder, uint32_t image, const struct image_id *id,
			   enum recording_blob_kind kind, struct resolver_block *block)
{
	bool is_news;

	TRY(claim(embedder, id, kind, block->size, &is_news));
	if (!is_news)
		return NULL;
	TRY_ALLOC(vector_push(&embedder->blocks, (struct embedded_block){ image, kind, *block }));
	embedder->waiting_bytes += block->size;
	*block = (struct resolver_block){ 0 };
	return NULL;
}

void embedder_leave_out(struct embedder *embedder, const struct error *problem)
{
	if (embedder->enabled && !embedder->files_left_out++)
		embedder->first_left_out = strdup(problem->message);
}

struct error *embedder_want_code(struct embedder *embedder, uint32_t image, uint64_t base,
				 const struct symbol *function)
{
	if (!embedder->enabled || map_get(&embedder->code_wanted, image, function->offset))
		return NULL;

	const struct wanted_code code = { image, base, function->offset,
					  MIN(function->size, (uint64_t)RECORDING_MAX_BLOB_PIECE) };

	TRY_ALLOC(map_put(&embedder->code_wanted, image, function->offset, true));
	TRY_ALLOC(vector_push(&embedder->code, code));
	return NULL;
}

struct error *embedder_read_code(struct embedder *embedder, struct resolver *resolver)
{
	vector_for_each(code, &embedder->code) {
		const struct resolver_job job = {
			.kind = RESOLVER_READ_KERNEL_CODE,
			.owner = code - embedder->code.items,
			.start = code->base + code->offset,
			.end = code->base + code->offset + code->size,
		};

		TRY(resolver_submit(resolver, &job));
		embedder->jobs++;
	}
	return NULL;
}

void embedder_take_code(struct embedder *embedder, const struct resolver_result *result)
{
	const struct wanted_code *code = &embedder->code.items[result->owner];

	embedder->jobs--;
	if (result->problem && !embedder->code_refused) {
		SCOPED(buffer_free) struct buffer note = { 0 };

		buffer_printf(&note, "kernel code is not embedded: %s", result->problem->message);
		writer_put_note(embedder->writer, buffer_text(&note));
		embedder->code_refused = true;
	}
	vector_for_each(found, &result->images) {
		size_t size = MIN(found->contents.size, code->size);
		const struct recording_blob blob = { code->image,	    RECORDING_BLOB_CODE,
						     code->offset,	    size,
						     found->contents.bytes, size };

		if (size)
			writer_put_blob(embedder->writer, &blob);
	}
}

bool embedder_write_piece(struct embedder *embedder, bool at_once)
{
	if (embedder->waiting_bytes <= (at_once ? 0 : MAX_WAITING_BYTES))
		return false;

	struct embedded_block *next = &embedder->blocks.items[embedder->next_block];
	const struct recording_blob blob = {
		.image = next->image,
		.kind = next->kind,
		.offset = embedder->block_done,
		.whole_size = next->block.size,
		.bytes = (const uint8_t *)next->block.bytes + embedder->block_done,
		.size = MIN(next->block.size - embedder->block_done,
			    (size_t)RECORDING_MAX_BLOB_PIECE),
	};

	writer_put_blob(embedder->writer, &blob);
	madvise((void *)blob.bytes, blob.size, MADV_DONTNEED); /* else it stays resident */
	embedder->waiting_bytes -= blob.size;
	embedder->block_done += blob.size;
	if (embedder->block_done == next->block.size) {
		resolver_block_free(&next->block);
		embedder->next_block++;
		embedder->block_done = 0;
	}
	return true;
}

void embedder_begin_file(struct embedder *embedder)
{
	vector_for_each(embedded, &embedder->blocks)
		resolver_block_free(&embedded->block);
	vector_free(&embedder->blocks);
	map_free(&embedder->sizes);
	embedder->next_block = embedder->block_done = embedder->waiting_bytes = 0;
	embedder->code_refused = false;

	/* A job's result is matched to its place among these. */
	if (embedder->jobs)
		return;
	embedder->code.count = 0;
	map_clear(&embedder->code_wanted);
}

void embedder_free(struct embedder *embedder)
{
	embedder_begin_file(embedder);
	free(embedder->first_left_out);
	vector_free(&embedder->code);
	map_free(&embedder->code_wanted);
}
