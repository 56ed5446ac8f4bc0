/* SPDX-License-Identifier: GPL-2.0-only */
/* The program that the self-test records: one loop, run for three callers in known shares. */
#pragma once

#include <stdint.h>

#define WORKLOAD_OPTION "--self-test-workload"
#define WORKLOAD_PARTS 3

struct workload_part {
	const char *symbol;
	void (*run)(uint64_t turns);
	int percent;
};

extern const struct workload_part workload_parts[WORKLOAD_PARTS];

/* What the workload knows of its own loop. */
struct workload_account {
	uint64_t cpu_ns, user_ns, instructions;
};

/* Writes its account to standard output, and returns the exit status. */
int workload_main(void);
