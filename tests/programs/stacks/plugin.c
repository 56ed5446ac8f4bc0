// SPDX-License-Identifier: GPL-2.0-only
/* Built twice, with another LEAF and FRAME_BYTES, to give two libraries of the same shape. */
#include "work.h"

#ifndef LEAF
#define LEAF leaf
#define FRAME_BYTES 256
#endif

OWN_FRAME static void LEAF(void)
{
	char bytes[FRAME_BYTES], *address = bytes;

	OPAQUE(address);
	WORK(0.5);
}

OWN_FRAME void plugin_entry(void)
{
	LEAF();
}
