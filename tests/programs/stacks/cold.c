// SPDX-License-Identifier: GPL-2.0-only
/* The compiler moves a branch that calls a cold function into NAME.cold. */
#include "work.h"

__attribute__((cold)) OWN_FRAME void rarely_called(void)
{
	WORK(1);
}

OWN_FRAME long is_split(long rare)
{
	char bytes[100], *address = bytes;

	OPAQUE(address);
	if (rare) {
		rarely_called();
		WORK(1);
	}
	OPAQUE(address);
	return rare;
}

int main(void)
{
	return (int)is_split(1) - 1;
}
