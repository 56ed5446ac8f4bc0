/* SPDX-License-Identifier: GPL-2.0-only */
/* The tags by which a warehouse files a run. Any may be absent. docs/upload.md has their sources.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define PROJECT_TAG "project"
#define WORKLOAD_TAG "workload"
#define COMMIT_TAG "commit"
#define BRANCH_TAG "branch"
#define AUTHOR_TAG "author"
#define COMMIT_TIME_TAG "commit_time" /* such as 2026-01-31T23:59:59Z */
#define DIRTY_TAG "dirty"	      /* yes or no: whether tracked files differ from the commit */

/* As git abbreviates. A build's number, such as 12, may begin a commit's ID by chance. */
#define SHORTEST_COMMIT 7

static inline bool commit_is_named(const char *commit, const char *name)
{
	const size_t length = strlen(name);

	return !strncmp(commit, name, length) && (length >= SHORTEST_COMMIT || !commit[length]);
}
