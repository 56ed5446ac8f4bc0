// SPDX-License-Identifier: GPL-2.0-only
/* Two coroutines on stacks of their own take turns with the thread's. */
#include <ucontext.h>

#include "work.h"

#define ROUNDS 10

static ucontext_t scheduler, contexts[2];
static char stacks[2][32 * 1024];

OWN_FRAME void ping_work(void)
{
	WORK(1.0 / ROUNDS);
}

OWN_FRAME void pong_work(void)
{
	WORK(1.0 / ROUNDS);
}

OWN_FRAME void between(void)
{
	WORK(1.0 / ROUNDS);
}

OWN_FRAME void ping(void)
{
	do
		ping_work();
	while (!swapcontext(&contexts[0], &contexts[1]));
}

OWN_FRAME void pong(void)
{
	do
		pong_work();
	while (!swapcontext(&contexts[1], &scheduler));
}

static void prepare(int which, void (*entry)(void))
{
	getcontext(&contexts[which]);
	contexts[which].uc_stack = (stack_t){ .ss_sp = stacks[which], .ss_size = sizeof(*stacks) };
	makecontext(&contexts[which], entry, 0);
}

int main(void)
{
	prepare(0, ping);
	prepare(1, pong);
	for (volatile int round = 0; round < ROUNDS; round++) {
		swapcontext(&scheduler, &contexts[0]);
		between();
	}
	return 0;
}
