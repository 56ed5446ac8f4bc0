/* SPDX-License-Identifier: GPL-2.0-only */
/* What a run is filed under. */
#pragma once

#include "profile/profile.h"

#define DEFAULT_PROJECT "default"
#define UNKNOWN_HARDWARE "unknown"

#define KEY_MAX_NAME                                                                \
	512 /* bytes of a project, workload, hardware, commit, branch or tag's name \
	     */
#define KEY_MAX_TEXT (64 * KIB) /* of anything else */
#define KEY_MAX_TAGS 1000
#define DAY_S INT64_C(86400)
#define LATEST_TIME 253402300799 /* the end of the year 9999 */

struct time_text {
	char text[32];
};

/* Zeroed, nothing is known. Its texts are printable UTF-8, or NULL. */
struct run_key {
	const char *project, *workload;
	const char
		*hardware; /* runs are compared within one kind; by default it is the CPU's model */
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

/* Seconds since 1970, also after an @, or ISO 8601: 2026-03-01, 2026-03-01T12:00:00+01:00. */
MUST_CHECK struct error *parse_time(const char *what, const char *text, int64_t *seconds);

/* The same, or so long ago: 12h, 30d, 2w. A date alone that `is_end` means that day's last second.
 */
MUST_CHECK struct error *parse_time_bound(const char *what, const char *text, bool is_end,
					  int64_t *seconds);

/* 2026-03-01T11:00:00Z, for use within one expression. */
struct time_text as_iso_time(int64_t seconds);
