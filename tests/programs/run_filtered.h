/* SPDX-License-Identifier: GPL-2.0-only */
/* Replaces the program by the command of its arguments, under a seccomp filter. */
#pragma once

#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

_Noreturn static inline void run_filtered(struct sock_filter *steps, size_t size, char **command)
{
	struct sock_fprog filter = { size / sizeof(*steps), steps };

	if (!*command || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(1, "seccomp");
	execvp(*command, command);
	err(1, "%s", *command);
}
