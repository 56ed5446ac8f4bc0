// SPDX-License-Identifier: GPL-2.0-only
/* An ordinary program, built in many ways: a shared leaf, inlining, a callback and a PLT stub. */
#include "work.h"

OWN_FRAME void shared_leaf(double turns)
{
	WORK(turns);
}

static NO_FRAME void inlined_caller(void)
{
	shared_leaf(1.5);
}

OWN_FRAME void heavy(void)
{
	inlined_caller();
}

OWN_FRAME void light(void)
{
	shared_leaf(0.5);
}

static NO_FRAME void inlined_leaf(void)
{
	WORK(0.5);
}

static NO_FRAME void inlined_middle(void)
{
	inlined_leaf();
}

OWN_FRAME void host(void)
{
	inlined_middle();
}

OWN_FRAME int callback(const void *a, const void *b)
{
	WORK(0.5);
	return a < b;
}

OWN_FRAME void sort(void)
{
	int pair[2] = { 0 };

	qsort(pair, 2, sizeof(*pair), callback);
}

OWN_FRAME void call_library(void)
{
	unsigned int seed = 1;

	FOR_TURNS(1)
	for (int i = 0; i < 10000; i++)
		rand_r(&seed);
}

int main(void)
{
	heavy();
	light();
	host();
	sort();
	call_library();
	return 0;
}
