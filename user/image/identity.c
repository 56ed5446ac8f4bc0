// SPDX-License-Identifier: GPL-2.0-only
/* Build IDs and content hashes. */
#include "image/identity.h"

#include <elf.h>
#include <string.h>
#include <xxhash.h>

#include "base/cursor.h"

#define NOTE_ALIGNMENT 4

bool image_id_equal(const struct image_id *a, const struct image_id *b)
{
	return a->kind != IMAGE_ID_NONE && a->kind == b->kind && a->size == b->size &&
	       !memcmp(a->bytes, b->bytes, MIN(a->size, IMAGE_ID_MAX_SIZE));
}

struct image_id_text image_id_hex(const struct image_id *id)
{
	static const char digits[] = "0123456789abcdef";
	struct image_id_text hex = { 0 };

	for (size_t i = 0; i < MIN(id->size, IMAGE_ID_MAX_SIZE); i++) {
		hex.text[2 * i] = digits[id->bytes[i] >> 4];
		hex.text[2 * i + 1] = digits[id->bytes[i] & 0xf];
	}
	return hex;
}

struct image_id image_id_from_notes(const void *notes, size_t size)
{
	struct cursor cursor = cursor_over(notes, size);
	struct image_id id = { 0 };

	while (cursor_left(&cursor)) {
		size_t name_size = cursor_u32(&cursor);
		size_t id_size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const uint8_t *name = cursor_bytes(&cursor, ALIGN_UP(name_size, NOTE_ALIGNMENT));
		const uint8_t *bytes = cursor_bytes(&cursor, id_size);

		if (!cursor.failed && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof(ELF_NOTE_GNU) && !memcmp(name, ELF_NOTE_GNU, name_size) &&
		    id_size && id_size <= IMAGE_ID_MAX_SIZE) {
			id.kind = IMAGE_ID_BUILD;
			id.size = id_size;
			memcpy(id.bytes, bytes, id_size);
			break;
		}
		cursor_bytes(&cursor, ALIGN_UP(id_size, NOTE_ALIGNMENT) - id_size);
	}
	return id;
}

struct image_id image_id_from_contents(const void *bytes, size_t size)
{
	struct image_id id = { .kind = IMAGE_ID_HASH, .size = sizeof(XXH128_canonical_t) };
	XXH128_canonical_t hash;

	XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, size));
	memcpy(id.bytes, hash.digest, sizeof(hash.digest));
	return id;
}
