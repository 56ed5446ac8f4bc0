/* SPDX-License-Identifier: GPL-2.0-only */
/* What git knows of a working tree. Any of these calls may hang with its file system. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

struct repository {
	char *root;
	uid_t owner;
	gid_t group;
};

struct commit {
	struct buffer id, author, time;
};

void repository_free(struct repository *repository);
void commit_free(struct commit *commit);

/*
 * The working tree that holds `path`, which has no links in it. There is none for what a package
 * manager has put in a tree, nor for a home directory that is under git.
 */
bool repository_find(const char *path, struct repository *repository);

bool repository_holds(const struct repository *repository, const char *path);

/* The last part of its origin's address, or else of its own path. */
const char *repository_put_name(const struct repository *repository, struct buffer *to);

/* Appends nothing if none is checked out. */
const char *repository_put_branch(const struct repository *repository, struct buffer *to);

bool repository_read_commit(const struct repository *repository, const char *revision,
			    struct commit *commit);

/* Whether a checkout or a pull has changed sources since that program was built. */
bool repository_has_moved_on(const struct repository *repository, const char *program,
			     struct timespec built);

/* 1, 0, or -1 if unknown. Only this call can run a filter that the repository configures. */
int repository_is_dirty(const struct repository *repository, uint64_t deadline_ns);
