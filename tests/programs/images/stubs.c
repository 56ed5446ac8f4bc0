// SPDX-License-Identifier: GPL-2.0-only
/* Each call_NAME branches to the stub for NAME. */
#include <stdlib.h>
#include <unistd.h>

#include "marks.h"

#define CALLER(name)                       \
	OUT_OF_LINE long call_##name(void) \
	{                                  \
		return name() + 1;         \
	}

static int chosen(void)
{
	return 4;
}

static int (*choose(void))(void)
{
	return chosen;
}

__attribute__((ifunc("choose"), visibility("hidden"))) int dispatched(void);

CALLER(getpid)
CALLER(getuid)
CALLER(random)
CALLER(rand)
CALLER(dispatched)

/* A function whose address is taken too gets another kind of stub. */
int (*address_of_rand(void))(void)
{
	return rand;
}

int main(void)
{
	return !call_getpid();
}
