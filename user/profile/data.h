/* SPDX-License-Identifier: GPL-2.0-only */
/* The view by data address: for each address, cache line or page, the code that touched it. */
#pragma once

#include "profile/profile.h"

struct data_row {
	uint64_t address;
	uint32_t run;
	uint32_t process; /* not its life, as exec brings new memory. 0 for the kernel's */

	struct amount amount;
	uint32_t thread_count;
	size_t first_touch, touch_count;
};

struct data_touch {
	uint32_t row;	   /* only while the view is built */
	uint32_t function; /* 0 for a sample with no frame */

	struct amount amount;
};

struct data_view {
	INTERNED(struct data_row) rows;	     /* heaviest first */
	INTERNED(struct data_touch) touches; /* together for each row, and heaviest first */
	struct amount unaddressed;
};

/* With `inlined`, an inlined function counts as itself, and not as the one that holds it. */
MUST_CHECK struct error *data_view_build(const struct profile *profile,
					 const struct selection *selection, bool inlined,
					 struct data_view *view);

/* Also serves as SCOPED(data_view_free). */
void data_view_free(struct data_view *view);
