/* SPDX-License-Identifier: GPL-2.0-only */
/* Each kind of job, as one thread does it from start to end. Any of them may block for ever. */
#pragma once

#include "base/map.h"
#include "recorder/resolver_parser.h"

#define EXPECTED_JITS 64

/* The way to each process's perf map, by owner. */
struct perf_maps {
	pthread_mutex_t lock;
	struct map by_owner;
	struct trail *expected[EXPECTED_JITS]; /* by PID, until an owner takes them */
	uint64_t since_wall_ns;		       /* when the recorder started */
};

/* What all jobs share. */
struct job_context {
	struct resolver_options options;
	struct source *source;
	struct known_roots roots;
	struct perf_maps perf_maps;
};

/* Returns the result's problem. */
typedef struct error *job_function(struct job_context *context, struct parser *parser,
				   const struct resolver_job *job, struct resolver_result *result);

job_function job_load_file, job_keep_file;
job_function job_load_kernel, job_read_kernel_code;
job_function job_expect_jit, job_load_jit, job_forget_jit;

/* Lets go of those expected long before `now_ns`, and says whether any are left. */
bool perf_maps_expire(struct perf_maps *maps, uint64_t now_ns);
void perf_maps_free(struct perf_maps *maps);
