/* SPDX-License-Identifier: GPL-2.0-only */
/* All that adding learns from an input, and its form on the way out of a sandbox. */
#pragma once

#include "warehouse/raw.h"
#include "warehouse/summary.h"

/* Zeroed, it is empty. */
struct digested {
	struct digest content;
	struct run_key key;
	struct run_summary summary;
	VECTOR(const char *) warnings; /* in the summary's pool */
};

/* It is never stored, so it has no version. */
void digested_encode(const struct digested *digested, struct buffer *to);

/* Takes any bytes: what is not as digested_encode() writes it is EBADMSG. */
MUST_CHECK struct error *digested_decode(struct digested *digested, const void *bytes, size_t size);

/* EBADMSG if the tables have no place for it. */
MUST_CHECK struct error *digested_check(const struct digested *digested);

/* Also serves as SCOPED(digested_free). */
void digested_free(struct digested *digested);
