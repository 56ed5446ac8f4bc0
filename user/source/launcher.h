/* SPDX-License-Identifier: GPL-2.0-only */
/* What mpirun or srun has told this process of its place in a job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Zeroed, there is no launcher. */
struct job {
	const char *launcher;
	uint32_t rank, size;
	uint32_t ranks_here; /* on this host: at most that many */
	uint64_t identity;   /* the same in all its ranks */
	bool is_anonymous;   /* other jobs of this size have the same identity */
};

MUST_CHECK struct error *launcher_find_job(struct job *job);
