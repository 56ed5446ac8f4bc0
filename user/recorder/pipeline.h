/* SPDX-License-Identifier: GPL-2.0-only */
/* What a service of continuous integration says of the job, in its variables. */
#pragma once

/* Each is NULL if it is not told. All point into the environment. */
struct pipeline {
	const char *commit, *branch, *project, *author, *commit_time;
	const char *workspace; /* where it has checked the commit out */
};

struct pipeline pipeline_find(void);
