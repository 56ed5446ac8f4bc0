/* SPDX-License-Identifier: GPL-2.0-only */
/* An image's code, and which of it has call-frame information. Places are file offsets. */
#pragma once

#include "image/cfi_table.h"

enum cfi_origin {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
	CFI_ORIGINS
};

struct cfi_range {
	uint64_t start, end;
};

struct cfi_function {
	uint64_t start;
	uint32_t size;
	uint32_t position : 30; /* of its FDE */
	uint32_t origin : 1;
	uint32_t is_blank : 1; /* its FDE has no instruction */
};

struct cfi_image {
	const struct elf_file *file;
	enum hprof_unwind_arch arch;
	/* It holds no C library. Searching it for that one's oddities would read all its pages. */
	bool is_large_client;
	struct cfi_section sections[CFI_ORIGINS];
	VECTOR(struct cfi_function) functions; /* in order, and none overlaps another */
	VECTOR(struct cfi_range) gaps;	       /* the rest of the code, likewise */
};

/* `debug` may be NULL. Call cfi_image_free() also after a failure. */
MUST_CHECK struct error *cfi_image_read(struct cfi_image *image, const struct elf_file *file,
					const struct elf_file *debug);
void cfi_image_free(struct cfi_image *image);

/* From an address to the end of its executable segment. Empty if there is none. */
struct cfi_range cfi_image_code(const struct cfi_image *image, uint64_t address);

/* The first function that ends after `offset`, or NULL. */
const struct cfi_function *cfi_image_function_from(const struct cfi_image *image, uint64_t offset);

/* The gap that holds `offset`. Empty if there is none. */
struct cfi_range cfi_image_gap(const struct cfi_image *image, uint64_t offset);

void cfi_image_start_program(struct cfi_image *image, const struct cfi_function *function,
			     struct cfi_program *program);
