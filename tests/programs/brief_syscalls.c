// SPDX-License-Identifier: GPL-2.0-only
/* Makes a few system calls and ends, before a recorder could look at its memory. */
#include <unistd.h>

int main(void)
{
	for (int i = 0; i < 3000; i++)
		getppid();
	return 0;
}
