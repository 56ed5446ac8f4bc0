/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Puts images and kernel code into the recording. Compressing them would disturb what is being
 * measured, so they wait for the end unless they come to take much memory.
 */
#pragma once

#include "base/map.h"
#include "recorder/resolver.h"
#include "recording/writer.h"

struct embedded_block {
	uint32_t image;
	enum recording_blob_kind kind;
	struct resolver_block block;
};

struct wanted_code {
	uint32_t image;
	uint64_t base, offset, size;
};

struct embedder {
	bool enabled; /* a vDSO is embedded regardless, as it exists in no file */
	struct writer *writer;

	VECTOR(struct embedded_block) blocks;
	size_t next_block, block_done; /* how far writing has come */
	size_t waiting_bytes;
	struct map sizes; /* of the largest block so far, by its image's identity and its kind */

	unsigned int files_left_out;
	char *first_left_out; /* why */

	VECTOR(struct wanted_code) code;
	struct map code_wanted;
	unsigned int jobs; /* that have no result yet */
	bool code_refused;
};

/* Takes the block, unless it is empty or another copy of that build has given as much. */
MUST_CHECK struct error *embedder_add(struct embedder *embedder, uint32_t image,
				      const struct image_id *id, enum recording_blob_kind kind,
				      struct resolver_block *block);

/* The same for an image that is too small to wait. The block stays the caller's. */
MUST_CHECK struct error *embedder_write_small(struct embedder *embedder, uint32_t image,
					      const struct image_id *id,
					      const struct resolver_block *block);

/* A sampled file cannot be embedded, or not with all that belongs to it. */
void embedder_leave_out(struct embedder *embedder, const struct error *problem);

/* A kernel function was sampled. Its image's offset 0 is at the address `base`. */
MUST_CHECK struct error *embedder_want_code(struct embedder *embedder, uint32_t image,
					    uint64_t base, const struct symbol *function);
MUST_CHECK struct error *embedder_read_code(struct embedder *embedder, struct resolver *resolver);
void embedder_take_code(struct embedder *embedder, const struct resolver_result *result);

/* Writes one piece if there is any and, unless `at_once`, too much is waiting. */
bool embedder_write_piece(struct embedder *embedder, bool at_once);

/* Forgets what was written, and drops what was not. */
void embedder_begin_file(struct embedder *embedder);

void embedder_free(struct embedder *embedder);
