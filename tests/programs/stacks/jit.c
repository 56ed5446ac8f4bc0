// SPDX-License-Identifier: GPL-2.0-only
/*
 * Generates a function with a frame pointer, and names it in a perf map, to which ./perf.map leads.
 * With an argument it does so as process 1 of a container that has a /tmp of its own.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "work.h"

#define EXIT_SKIPPED 77

/* Counts its first argument down, then calls its second. */
#ifdef __aarch64__
static const uint32_t code[] = {
	0xa9bf7bfd, /* stp x29, x30, [sp, -16]! */
	0x910003fd, /* mov x29, sp */
	0xf1000400, /* 1: subs x0, x0, 1 */
	0x54ffffe1, /* b.ne 1b */
	0xd63f0020, /* blr x1 */
	0xa8c17bfd, /* ldp x29, x30, [sp], 16 */
	0xd65f03c0, /* ret */
};
#else
static const uint8_t code[] = {
	0x55,		  /* push %rbp */
	0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
	0x48, 0xff, 0xcf, /* 1: dec %rdi */
	0x75, 0xfb,	  /* jnz 1b */
	0xff, 0xd6,	  /* call *%rsi */
	0x5d, 0xc3,	  /* pop %rbp; ret */
};
#endif

OWN_FRAME void runtime_call(void)
{
	COUNT_DOWN(500000);
}

OWN_FRAME void interpret(void (*generated)(long, void (*)(void)))
{
	FOR_TURNS(3)
	generated(500000, runtime_call);
}

static void enter_container(void)
{
	int status;

	if (unshare(CLONE_NEWPID | CLONE_NEWNS) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("tmpfs", "/tmp", "tmpfs", 0, NULL))
		err(EXIT_SKIPPED, "cannot make a container");
	if (fork())
		exit(wait(&status) < 0 || status);
}

int main(int argc, char **argv)
{
	bool contained = argc > 1 && argv[1][0];
	char path[64];

	if (contained)
		enter_container();
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	char *memory = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *map = fopen(path, "w");

	if (memory == MAP_FAILED || !map)
		err(1, "cannot generate code");
	memcpy(memory, code, sizeof(code));
	__builtin___clear_cache(memory, memory + sizeof(code));
	fprintf(map, "%lx %zx script: add(a, b) sum.js:7\n", (unsigned long)memory, sizeof(code));
	fclose(map);
	unlink("perf.map");
	if (!contained && symlink(path, "perf.map"))
		err(1, "perf.map");
	interpret((void (*)(long, void (*)(void)))memory);
	return 0;
}
