// SPDX-License-Identifier: GPL-2.0-only
/* A library whose function is called NAME and has a frame of FRAME bytes. */
#include "../stacks/work.h"

#ifndef NAME
#define NAME plugin_work
#define FRAME 64
#endif

OWN_FRAME static void NAME(double turns)
{
	char frame[FRAME], *used = frame;

	OPAQUE(used);
	WORK(turns);
}

OWN_FRAME void entry(double turns)
{
	NAME(turns);
}
