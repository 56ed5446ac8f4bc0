/* SPDX-License-Identifier: GPL-2.0-only */
/* What tells one build of an image from another. */
#pragma once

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
	IMAGE_KINDS
};
