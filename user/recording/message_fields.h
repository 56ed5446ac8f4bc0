/* SPDX-License-Identifier: GPL-2.0-only */
/* A message's fields, in a ring and in the file. A request is told from the one before it. */
#pragma once

#include <hprof/trace.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define MAX_MESSAGE_BYTES (7 * VARINT_MAX_BYTES)

static inline uint8_t *encode_message(uint8_t *to, uint64_t *last_request,
				      const struct hprof_message *message)
{
	to = varint_encode(to, message->communicator);
	to = varint_encode(to, message->peer < 0 ? 0 : (uint32_t)message->peer + 1);
	to = varint_encode(to, zigzag_encode(message->tag));
	to = varint_encode(to, message->sent);
	to = varint_encode(to, message->received);
	to = varint_encode(to, message->operation << 1 | !!message->request);
	if (!message->request)
		return to;
	to = varint_encode(to, zigzag_encode((int64_t)(message->request - *last_request)));
	*last_request = message->request;
	return to;
}

void decode_message(struct cursor *from, uint64_t *last_request, struct hprof_message *message);
