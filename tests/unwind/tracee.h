/* SPDX-License-Identifier: GPL-2.0-only */
/* A child under ptrace, whose first thread can be stopped and unwound. Failures are fatal. */
#pragma once

#include <hprof/unwind_state.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/scoped.h"
#include "base/vector.h"

#define TRACEE_MAX_FRAMES 4096
#define TRACEE_MAX_STACK (8 * MIB)

struct tracee_mapping {
	uint64_t start, end, offset;
	const struct hprof_unwind_table *table; /* NULL for anonymous memory */
};

struct tracee_image {
	char *path;
	struct buffer table;
};

struct tracee {
	pid_t pid;
	int memory;
	struct hprof_stack_copy *copy; /* the registers and the stack at the last stop */
	struct hprof_unwind walk;
	struct buffer maps; /* as /proc had them */
	VECTOR(struct tracee_mapping) mappings;
	VECTOR(struct tracee_image) images;
};

__attribute__((noreturn)) void die(const char *what);

/* Leaves it stopped at the first instruction of the program. Its output is discarded. */
void tracee_start(struct tracee *tracee, char **command);

/* One of its files in /proc. */
int tracee_open(const struct tracee *tracee, const char *name);

/* Waits for the next stop and gives its signal; 0 if the child has exited with success. */
int tracee_wait(struct tracee *tracee);

/* True if its executable mappings have changed. */
bool tracee_read_maps(struct tracee *tracee);

/* To the first time that it executes `address`. */
void tracee_run_to(struct tracee *tracee, uint64_t address);

/* These fill `copy`, in this order. */
void tracee_copy_registers(struct tracee *tracee);
void tracee_copy_stack(struct tracee *tracee);

/* Unwinds the copy into `walk`. */
enum hprof_stop tracee_unwind(struct tracee *tracee);

/* NULL if there is none. */
const struct hprof_unwind_rule *tracee_rule(struct tracee *tracee, uint64_t address);

/* Prints an address as an image and an offset. */
void tracee_describe(const struct tracee *tracee, uint64_t address);
