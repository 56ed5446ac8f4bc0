/* SPDX-License-Identifier: GPL-2.0-only */
/* The values of options that several commands take. An error names `flag`, and what it takes. */
#pragma once

#include <sched.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

MUST_CHECK struct error *option_count(const char *flag, const char *text, uint64_t most,
				      uint64_t *count);

/* For -p. It refuses a second process: `pid` starts as 0. */
MUST_CHECK struct error *option_pid(const char *text, pid_t *pid);

/* Seconds, or a number with ms, s, m, h or d. */
MUST_CHECK struct error *option_duration(const char *flag, const char *text, uint64_t *duration_ns);

/* A number with B, K, M, G or T, which are powers of 1,024. */
MUST_CHECK struct error *option_size(const char *flag, const char *text, uint64_t *bytes);

/* For -C: CPUs that this machine has. It adds to the set, which starts as NULL and is to be freed.
 */
MUST_CHECK struct error *option_cpus(const char *text, cpu_set_t **set, size_t *set_size);

/* For -G: the absolute path of a cgroup2 directory, which starts as NULL and is to be freed. */
MUST_CHECK struct error *option_cgroup(const char *name, char **directory);

/* It refuses an empty one, which an unset variable of a script would leave. */
MUST_CHECK struct error *option_path(const char *flag, const char *text, const char **path);

/* For --tag NAME=VALUE. The value follows the name and one more byte. */
MUST_CHECK struct error *option_tag(const char *text, size_t *name_length);
