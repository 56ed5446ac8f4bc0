/* SPDX-License-Identifier: GPL-2.0-only */
/* The tags by which a warehouse files a run. Any may be absent. docs/upload.md has their sources.
 */
#pragma once

#define PROJECT_TAG "project"
#define WORKLOAD_TAG "workload"
#define COMMIT_TAG "commit"
#define BRANCH_TAG "branch"
#define AUTHOR_TAG "author"
#define COMMIT_TIME_TAG "commit_time" /* such as 2026-01-31T23:59:59Z */
#define DIRTY_TAG "dirty"	      /* yes or no: whether tracked files differ from the commit */
