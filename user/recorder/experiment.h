/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The directory that all ranks of a job write into. They cannot talk to each other, and agree only
 * through what is atomic on NFS and Lustre too: mkdir, rename, symlink and O_EXCL.
 */
#pragma once

#include "base/buffer.h"
#include "source/launcher.h"

struct experiment_request {
	bool wanted;		   /* the output is such a directory, and not a file */
	const char *configuration; /* the text to keep there, or NULL */
	const char *filter;	   /* the path of a file to keep there, or NULL */
};

struct experiment {
	char *path;
	int fd;
	char *rank_path;
	int rank_fd;	/* the new, empty file of this rank, for the caller to take */
	char *moved_to; /* where this rank moved an earlier experiment, or NULL */
};

/* The directory that `-o output` stands for: inside it, if it holds other things. */
MUST_CHECK struct error *experiment_locate(const char *output, char **path);

/* Makes the directory or finds it, and creates the rank's file. Close it whatever the outcome. */
MUST_CHECK struct error *experiment_join(struct experiment *experiment, const char *output,
					 const struct experiment_request *request,
					 const struct job *job);

/* Brings the paths up to date, as another job may have moved the directory aside. */
void experiment_follow(struct experiment *experiment, const struct job *job);

/* For a job of one that never began: puts the earlier experiment back. */
void experiment_undo(struct experiment *experiment);

/* Harmless on one that is zeroed. */
void experiment_close(struct experiment *experiment);
