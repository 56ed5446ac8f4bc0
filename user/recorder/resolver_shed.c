// SPDX-License-Identifier: GPL-2.0-only
/* Unmaps the pages of large files on a CPU timer. They come back when they are next read. */
#include "recorder/resolver_shed.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#define LARGE_FILE_SIZE (8 * MIB)
#define INTERVAL_US 2000

static const struct elf_file *volatile files[SHED_SLOTS];

static void shed(UNUSED int number)
{
	int saved = errno;

	for (int slot = 0; slot < SHED_SLOTS; slot++)
		if (files[slot])
			madvise((void *)files[slot]->bytes, files[slot]->size, MADV_DONTNEED);
	errno = saved;
}

void shed_start(void)
{
	const struct sigaction action = { .sa_handler = shed, .sa_flags = SA_RESTART };
	const struct itimerval timer = { { 0, INTERVAL_US }, { 0, INTERVAL_US } };
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!sigaction(SIGPROF, &action, NULL))
		setitimer(ITIMER_PROF, &timer, NULL);
}

/* libelf copies a file that it cannot map. A large copy follows malloc's header, off a page's
 * start. */
void shed_pages_of(enum shed_slot slot, const struct elf_file *file)
{
	if (file && file->size >= LARGE_FILE_SIZE && !((uintptr_t)file->bytes % getpagesize()))
		files[slot] = file;
}

void shed_forget(void)
{
	for (int slot = 0; slot < SHED_SLOTS; slot++)
		files[slot] = NULL;
}
