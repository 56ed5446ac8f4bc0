/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The bodies of the plain records, each with its encoder and decoder. A decoder reports a bad body
 * through its cursor, points into it, and leaves unread whatever a later version has appended.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "recording/model.h"

#define MAX_NAME_SIZE MIB /* the encoders cut longer names, paths and notes */

struct decoded_run {
	struct recording_run run;
	struct recording_event events[RECORDING_MAX_EVENTS];
	VECTOR(const char *) command;
	VECTOR(struct recording_tag) tags;
};

void encode_run(struct buffer *to, const struct recording_run *run);
MUST_CHECK struct error *decode_run(struct cursor *from, struct decoded_run *decoded);
void decoded_run_free(struct decoded_run *decoded);

void encode_image(struct buffer *to, const struct recording_image *image);
void decode_image(struct cursor *from, struct recording_image *image);

void encode_symbol(struct buffer *to, uint32_t image, const struct symbol *symbol);
void decode_symbol(struct cursor *from, uint32_t *image, struct symbol *symbol);

void encode_place(struct buffer *to, const struct recording_place *place);
void decode_place(struct cursor *from, struct recording_place *place,
		  struct recording_scope scopes[RECORDING_MAX_SCOPES]);

void encode_mapping(struct buffer *to, const struct recording_mapping *mapping);
void decode_mapping(struct cursor *from, struct recording_mapping *mapping);

void encode_thread(struct buffer *to, const struct recording_thread *thread);
void decode_thread(struct cursor *from, struct recording_thread *thread);

void encode_ledger(struct buffer *to, const struct recording_ledger *ledger);
void decode_ledger(struct cursor *from, struct recording_ledger *ledger);

void encode_thread_ledger(struct buffer *to, const struct recording_thread_ledger *ledger);
void decode_thread_ledger(struct cursor *from, struct recording_thread_ledger *ledger);

void encode_pause(struct buffer *to, const struct recording_pause *pause);
void decode_pause(struct cursor *from, struct recording_pause *pause);

void encode_blob(struct buffer *to, const struct recording_blob *blob);

/* False for a kind of blob that this version does not know. */
MUST_CHECK bool decode_blob(struct cursor *from, struct recording_blob *blob);

void encode_name(struct buffer *to, const char *text);

/* A varint that fails the cursor, and is 0, if it is above `most`. */
static inline uint64_t decode_at_most(struct cursor *from, uint64_t most)
{
	uint64_t value = cursor_varint(from);

	if (likely(value <= most))
		return value;
	cursor_fail(from);
	return 0;
}
