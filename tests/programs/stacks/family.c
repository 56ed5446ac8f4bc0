// SPDX-License-Identifier: GPL-2.0-only
/* Usage: family threads|children. Children live for a tenth of a turn, and half of them exec. */
#include <err.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "work.h"

OWN_FRAME void after_fork(void)
{
	WORK(0.1);
}

OWN_FRAME void after_exec(void)
{
	WORK(0.1);
}

OWN_FRAME void spawn(const char *program)
{
	int status;

	if (fork()) {
		if (wait(&status) < 0 || status)
			errx(1, "a child failed");
		return;
	}
	if (program)
		execl(program, program, "child", NULL);
	else
		after_fork();
	_exit(program != NULL);
}

OWN_FRAME void *grandchild_thread(void *unused)
{
	WORK(1);
	return unused;
}

OWN_FRAME void thread_work(void)
{
	WORK(1);
}

OWN_FRAME void *child_thread(void *unused)
{
	pthread_t thread;

	pthread_create(&thread, NULL, grandchild_thread, NULL);
	thread_work();
	pthread_join(thread, NULL);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1 && !strcmp(argv[1], "threads")) {
		/* The process outlives its first thread. */
		pthread_create(&thread, NULL, child_thread, NULL);
		pthread_exit(NULL);
	}
	if (argc > 1 && !strcmp(argv[1], "child")) {
		after_exec();
		return 0;
	}
	unsetenv("STACKS_DELAY_MS");
	for (int i = 0; i < 40; i++)
		spawn(i % 2 ? argv[0] : NULL);
	return 0;
}
