// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes a PLT stub jump to itself until a timer ends that, since some CPUs hardly ever stop on a
 * single jump. Built without PIE, so that a library function's address is that of its stub.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/time.h>

#include "work.h"

static void *volatile *slot, *target;

static void restore(int number)
{
	OPAQUE(number);
	*slot = target;
}

OWN_FRAME long call_stub(long value)
{
	return labs(value) + 1;
}

int main(void)
{
	const struct itimerval timer = { .it_value = { turn_ns / 500000000,
						       turn_ns % 500000000 / 500 } };
	const ElfW(Dyn) *entry = _DYNAMIC;

	call_stub(0);
	target = dlsym(RTLD_NEXT, "labs");
	while (entry->d_tag != DT_PLTGOT)
		entry++;
	for (slot = (void *)entry->d_un.d_ptr; *slot != target;)
		slot++;
	*slot = (void *)labs;
	signal(SIGVTALRM, restore);
	setitimer(ITIMER_VIRTUAL, &timer, NULL);
	return (int)call_stub(0) - 1;
}
