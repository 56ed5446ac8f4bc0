/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Libraries return an error, or NULL for success; the program decides what to print.
 * A message names the object and the cause, then the remedy after a semicolon.
 */
#pragma once

#include "base/macros.h"
#include "base/scoped.h"

struct error {
	int code; /* an errno value, or 0 */
	const char *message;
};

#define RETURNS_ERROR MUST_CHECK __attribute__((returns_nonnull))

RETURNS_ERROR PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);

/* Like error_new(), with a code that callers can test. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_coded(int code, const char *format, ...);

/* "WHAT: the text of code". */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_os(int code, const char *format, ...);

/* "WHAT: the cause's message". Consumes the cause and keeps its code. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_wrap(struct error *cause, const char *format,
							 ...);

/* Needs no allocation. */
RETURNS_ERROR struct error *error_no_memory(void);

/* Accepts NULL, so it also discards the result of a call whose failure does not matter. */
void error_free(struct error *error);
DEFINE_DROP(error, struct error, error_free)

/* Returns from the calling function if the call fails. */
#define TRY(call)                                \
	do {                                     \
		struct error *failure_ = (call); \
		if (unlikely(failure_))          \
			return failure_;         \
	} while (0)

/* Returns from the calling function if an allocation gave NULL or false. */
#define TRY_ALLOC(result)                         \
	do {                                      \
		if (unlikely(!(result)))          \
			return error_no_memory(); \
	} while (0)
