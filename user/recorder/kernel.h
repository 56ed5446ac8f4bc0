/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's own address space: its image, its modules and its generated code. */
#pragma once

#include "recorder/space.h"

struct kernel {
	struct images *images;
	struct space *space;
	struct space *lasting; /* the part that no module's coming or going changes */

	/* Counts of KERNEL_CODE records. */
	uint64_t announced, replayed;
	uint64_t read_as_of,
		pending_as_of; /* announced before the last reading, and before `pending` */
	struct space *pending; /* newer than the samples being replayed */

	bool stale, being_read;
	struct error *complaint; /* the first */
};

void kernel_init(struct kernel *kernel, struct images *images);
void kernel_free(struct kernel *kernel);

/* Repeats the complaint, if there is one. */
void kernel_begin_file(const struct kernel *kernel);

/* Starts reading the kernel's symbols, unless that is under way or they are current. */
MUST_CHECK struct error *kernel_read(struct kernel *kernel);
MUST_CHECK struct error *kernel_take_result(struct kernel *kernel, struct resolver_result *result);

/* A KERNEL_CODE record has its turn. */
void kernel_code_changed(struct kernel *kernel);

/* Whether the symbols would have to be read to place these addresses. */
bool kernel_needs_reading(const struct kernel *kernel, const __u64 *addresses, size_t count);
