// SPDX-License-Identifier: GPL-2.0-only
/* Works in a signal handler and in one within it. With an argument, on an alternate stack. */
#include <signal.h>

#include "work.h"

static char alternate[256 * 1024];

OWN_FRAME void outer_work(void)
{
	WORK(1);
}

OWN_FRAME void inner_handler(int number)
{
	OPAQUE(number);
	WORK(1);
}

OWN_FRAME void outer_handler(int number)
{
	OPAQUE(number);
	outer_work();
	raise(SIGUSR2);
}

OWN_FRAME void interrupted(void)
{
	raise(SIGUSR1);
}

int main(int argc, char **argv)
{
	int flags = argc > 1 && argv[1][0] ? SA_ONSTACK : 0;

	if (flags)
		sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = outer_handler, .sa_flags = flags },
		  NULL);
	/* 32-bit x86 has another kind of frame for SA_SIGINFO. */
	sigaction(
		SIGUSR2,
		&(struct sigaction){ .sa_handler = inner_handler, .sa_flags = flags | SA_SIGINFO },
		NULL);
	interrupted();
	return 0;
}
