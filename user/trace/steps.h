/* SPDX-License-Identifier: GPL-2.0-only */
/* Call paths by name, so that processes that have read different files agree on them. */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"
#include "profile/interned.h"

enum step_kind {
	STEP_REGION,	   /* the user's */
	STEP_INSTRUMENTED, /* a function that tells when it is entered and left */
	STEP_FUNCTION,	   /* a frame of a stack */
	STEP_MPI,
	STEP_CALLERS,	/* stands for callers that no sample shows */
	STEP_UNSAMPLED, /* time in which its thread had no sample */
	STEP_KINDS
};

/* The last step of a path, and so the path. Its number is greater than its parent's. */
struct step {
	uint64_t id; /* a hash of the whole path, and never 0 */

	uint64_t code; /* the same for all lines and callers of a function, within one region */
	const char *name;
	const char *file; /* "" if unknown; for a function without a name, its offset in hex */
	uint32_t line;	  /* where it runs or calls the next step, or 0 */
	uint32_t parent;  /* 0 at the root */
	uint32_t region;  /* the nearest STEP_REGION among itself and its ancestors, or 0 */
	uint8_t kind;
	bool is_instrumented; /* it or an ancestor */
};

/* Zeroed, it is empty. */
struct steps {
	INTERNED(struct step) all;
	struct strings strings;
	bool failed; /* memory ran out, which is sticky */
};

/* The number of the step, which is added if it is new. It is 0 only after a failure. */
uint32_t steps_add(struct steps *steps, uint32_t parent, enum step_kind kind, const char *name,
		   const char *file, uint32_t line);

/* Step 0 is all zeros. */
static inline const struct step *step_at(const struct steps *steps, uint32_t number)
{
	static const struct step none;

	return number ? &steps->all.items[number] : &none;
}

static inline bool step_has_offset(const struct step *step)
{
	return step->name && *step->name == '[' && *step->file && !step->line;
}

/* The step that has its line: for an MPI call, and for the time before one, that is the caller. */
static inline const struct step *step_source(const struct steps *steps, uint32_t number)
{
	const struct step *step = step_at(steps, number);

	return step->kind == STEP_MPI || step->kind == STEP_UNSAMPLED ? step_at(steps, step->parent)
								      : step;
}

/* Appends "name (file.c:12)", or as much of that as is known. Returns the buffer's text. */
const char *step_put(struct buffer *to, const struct steps *steps, uint32_t number);

void steps_free(struct steps *steps);
