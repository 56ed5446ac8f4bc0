// SPDX-License-Identifier: GPL-2.0-only
/* Needs no header, so it builds for any target that has a C library. */
int main(void)
{
	return 0;
}
