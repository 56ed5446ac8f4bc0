/* SPDX-License-Identifier: GPL-2.0-only */
/* The running kernel's images, from the text of /proc/kallsyms and /proc/modules. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"
#include "image/identity.h"

/* For image_id_from_notes(). The second is a format for the module's name. */
#define KERNEL_NOTES_PATH "/sys/kernel/notes"
#define MODULE_NOTES_PATH "/sys/module/%s/notes/.note.gnu.build-id"

struct kernel_image {
	enum image_kind kind;  /* IMAGE_KERNEL, IMAGE_MODULE or IMAGE_JIT */
	char name[64];	       /* [kernel], [ext4], [bpf] */
	char module[64];       /* ext4; empty for the other kinds */
	uint64_t start, end;   /* addresses of its code */
	uint64_t base;	       /* the address of offset 0 */
	struct buffer symbols; /* for symbol_table_view() */
};

/* In order of address, without overlaps: generated code between modules makes several images. */
struct kernel_images {
	VECTOR(struct kernel_image) list;
};

/*
 * Fills the zeroed `images`. Neither text needs a terminator, and `modules` may be empty. The
 * code is EPERM if the kernel hides its addresses; the message then names the sysctl.
 */
MUST_CHECK struct error *kernel_images_parse(const char *kallsyms, size_t kallsyms_size,
					     const char *modules, size_t modules_size,
					     struct kernel_images *images);

/* Also serves as SCOPED(kernel_images_free). */
void kernel_images_free(struct kernel_images *images);
