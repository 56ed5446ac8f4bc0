/* SPDX-License-Identifier: GPL-2.0-only */
/* Release by scope. A function that uses these has no goto. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SCOPED(drop) __attribute__((cleanup(drop)))

/* Defines drop_NAME(), which calls RELEASE on a TYPE pointer unless it is NULL. */
#define DEFINE_DROP(name, type, release)                                                     \
	static inline void drop_##name(type **slot) /* NOLINT(bugprone-macro-parentheses) */ \
	{                                                                                    \
		if (*slot)                                                                   \
			release(*slot);                                                      \
	}

/* Moves a pointer out of its variable, so that the scope no longer releases it. */
#define take(variable)                                    \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})

static inline int take_fd(int *slot)
{
	int fd = *slot;

	*slot = -1;
	return fd;
}

static inline void drop_fd(int *slot)
{
	if (*slot >= 0)
		close(take_fd(slot));
}

static inline void drop_memory(void *slot)
{
	free(*(void **)slot);
}

DEFINE_DROP(stream, FILE, fclose)
