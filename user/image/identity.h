/* SPDX-License-Identifier: GPL-2.0-only */
/* What tells one build of an image from another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IMAGE_ID_MAX_SIZE 64

enum image_id_kind {
	IMAGE_ID_NONE,
	IMAGE_ID_BUILD, /* the linker's build ID */
	IMAGE_ID_HASH,	/* a hash of the contents, for an image that has no build ID */
};

struct image_id {
	uint8_t kind, size;
	uint8_t bytes[IMAGE_ID_MAX_SIZE];
};

/* Each kind says what the offset of a frame or a symbol counts from. */
enum image_kind {
	IMAGE_UNKNOWN, /* no mapping is known: the offset is the address */
	IMAGE_FILE,    /* the start of the file */
	IMAGE_VDSO,    /* the start of its ELF image */
	IMAGE_KERNEL,  /* the symbol _stext */
	IMAGE_MODULE,  /* the module's load address, as /proc/modules has it */
	IMAGE_JIT, /* generated code, of one process or of the kernel: the offset is the address */
	IMAGE_NAMED, /* another tool gave only names: the offset is a hash of them */
	IMAGE_KINDS
};

static inline bool image_kind_has_file(enum image_kind kind)
{
	return kind != IMAGE_UNKNOWN && kind != IMAGE_JIT && kind != IMAGE_NAMED;
}

/* False if either has no identity. */
bool image_id_equal(const struct image_id *a, const struct image_id *b);

struct image_id_text {
	char text[2 * IMAGE_ID_MAX_SIZE + 1];
};

/* In lower-case hexadecimal, for use within one expression: image_id_hex(id).text. */
struct image_id_text image_id_hex(const struct image_id *id);

/*
 * The build ID among ELF notes, such as those of /sys/kernel/notes or
 * /sys/module/NAME/notes/.note.gnu.build-id. Its kind is IMAGE_ID_NONE if there is none.
 */
struct image_id image_id_from_notes(const void *notes, size_t size);

/* The identity of a file that has no build ID. */
struct image_id image_id_from_contents(const void *bytes, size_t size);
