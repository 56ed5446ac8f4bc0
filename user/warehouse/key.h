/* SPDX-License-Identifier: GPL-2.0-only */
/* What a run is filed under. */
#pragma once

#include "profile/profile.h"
#include "warehouse/times.h"

#define DEFAULT_PROJECT "default"
#define UNKNOWN_HARDWARE "unknown"

/* In bytes: of a project, workload, hardware, commit, branch or tag's name, and of other text. */
#define KEY_MAX_NAME 512
#define KEY_MAX_TEXT (64 * KIB)
#define KEY_MAX_TAGS 1000

/* Zeroed, nothing is known. Its texts are printable UTF-8, or NULL. */
struct run_key {
	const char *project, *workload;
	const char *hardware; /* within which runs are compared; by default the CPU's model */
	const char *commit, *branch, *author;
	const char *compiler, *compiler_flags;
	const char *host, *cpu_model;
	int64_t commit_time; /* in seconds since 1970, or 0 */
	VECTOR(struct recording_tag) tags;
	struct strings strings;
};

/*
 * Sets the member with this name, and otherwise a free tag, to a copy of `value`. An empty value
 * does nothing. Errors are EINVAL.
 */
MUST_CHECK struct error *run_key_set(struct run_key *key, const char *name, const char *value);

/* Steps through all that is known, from 0, in the terms of run_key_set(). False at the end. */
bool run_key_next(const struct run_key *key, size_t *at, struct recording_tag *entry,
		  struct time_text *room);

/* Sets in `to` all that `from` knows. */
MUST_CHECK struct error *run_key_merge(struct run_key *to, const struct run_key *from);

/* Takes what is still unknown from the profile's tags and hosts, and then from the defaults. */
MUST_CHECK struct error *run_key_complete(struct run_key *key, struct profile *profile);

/* The pool's copy, as a terminal would show it. That is also valid for either database. */
const char *intern_printable(struct strings *pool, const char *text);

/* Also serves as SCOPED(run_key_free). */
void run_key_free(struct run_key *key);
