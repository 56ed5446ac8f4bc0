// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs short processes, one at a time. Usage: churn PROCESSES EVERY
 * Every so many, the program that it runs is a new file in the current folder, with a new build ID.
 * It prints how many it has run after each tenth, and then waits for a line.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char self[1 << 20];

static void write_program(const char *path, size_t size, long number)
{
	static const char note[] = "\x14\0\0\0\3\0\0\0GNU";
	char *id = memmem(self, size, note, sizeof(note));
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);

	if (!id)
		errx(1, "no build ID");
	memcpy(id + sizeof(note), &number, sizeof(number));
	if (fd < 0 || write(fd, self, size) != (ssize_t)size || close(fd))
		err(1, "%s", path);
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		for (volatile int i = 0; i < 100000; i++)
			;
		return 0;
	}

	const long processes = atol(argv[1]), every = atol(argv[2]);
	const size_t size = read(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), self, sizeof(self));
	char path[32] = "";
	pid_t child;

	for (long done = 0; done < processes;) {
		if (done % every == 0) {
			unlink(path);
			snprintf(path, sizeof(path), "./job%ld", done);
			write_program(path, size, done);
		}
		if (posix_spawn(&child, path, NULL, NULL, (char *[]){ path, NULL }, environ))
			errx(1, "cannot run %s", path);
		waitpid(child, NULL, 0);
		if (++done % (processes / 10) == 0) {
			printf("%ld\n", done);
			fflush(stdout);
			getchar();
		}
	}
	unlink(path);
	return 0;
}
