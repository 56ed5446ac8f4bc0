// SPDX-License-Identifier: GPL-2.0-only
/* Growable byte strings. */
#include "base/buffer.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/vector.h"

bool buffer_grow(struct buffer *buffer, size_t more)
{
	/* One byte is always spare, for buffer_text(). */
	if (more >= SIZE_MAX - buffer->size ||
	    !vector_grow(&buffer->bytes, &buffer->capacity, buffer->size + more + 1, 1)) {
		buffer->failed = true;
		return false;
	}
	return true;
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *to = buffer_room(buffer, size);

	if (!to || !size)
		return;
	memcpy(to, bytes, size);
	buffer->size += size;
}

void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
	value = htole32(value);
	buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
	value = htole64(value);
	buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
	uint8_t *to = buffer_room(buffer, VARINT_MAX_BYTES);

	if (to)
		buffer->size += varint_encode(to, value) - to;
}

void buffer_put_string(struct buffer *buffer, const char *text)
{
	if (!text)
		text = "";
	buffer_put(buffer, text, strlen(text) + 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	char *to = length < 0 ? NULL : (char *)buffer_room(buffer, length);

	if (!to) {
		buffer->failed = true;
		return;
	}
	va_start(arguments, format);
	buffer->size += vsnprintf(to, length + 1, format, arguments);
	va_end(arguments);
}

const char *buffer_text(struct buffer *buffer)
{
	if (buffer->failed || !buffer->bytes)
		return "";
	buffer->bytes[buffer->size] = '\0';
	return (const char *)buffer->bytes;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}
