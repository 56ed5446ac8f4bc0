// SPDX-License-Identifier: GPL-2.0-only
/* Works for about a millisecond. */
#include <time.h>

static volatile unsigned long state;

__attribute__((noipa)) static void brief_work(void)
{
	for (int i = 0; i < 20000; i++)
		state++;
}

int main(void)
{
	clock_t end = clock() + CLOCKS_PER_SEC / 1000;

	do
		brief_work();
	while (clock() < end);
	return 0;
}
