// SPDX-License-Identifier: GPL-2.0-only
/* Usage: cpu_time FILE COMMAND... Writes the CPU time of the command and all that it starts. */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rusage usage;
	int status = 1, failed;

	if (argc < 3 || prctl(PR_SET_CHILD_SUBREAPER, 1))
		return 2;

	pid_t command = fork();

	if (!command)
		_exit(execvp(argv[2], argv + 2));
	failed = waitpid(command, &status, 0) < 0 || status;
	while (wait(NULL) > 0)
		;

	FILE *file = fopen(argv[1], "w");

	if (!file || getrusage(RUSAGE_CHILDREN, &usage))
		return 1;
	fprintf(file, "%ld\n",
		(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
			usage.ru_stime.tv_usec);
	return fclose(file) || failed;
}
