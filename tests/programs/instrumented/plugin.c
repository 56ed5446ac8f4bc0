// SPDX-License-Identifier: GPL-2.0-only
/* Built under several names, which then have one address. */
static volatile int sink;

static void NAME(void)
{
	sink++;
}

void plugin(void)
{
	NAME();
}
