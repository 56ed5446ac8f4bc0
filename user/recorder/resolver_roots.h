/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens files that other users may have placed, and under other processes' root folders. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define MAX_KNOWN_ROOTS 8

/* An O_PATH descriptor, which has no effect on a device or a FIFO, or -1. */
int root_of_process(pid_t pid);

/* The same for an absolute path. Under a root other than -1, no link leads out of it. */
int root_pin(int root, const char *path);

/* Opens what `pinned` refers to for reading, if it is a regular file that holds data. Else -1. */
int pinned_open(int pinned);

/* Containers' roots that were seen lately, for the sake of processes that have gone. */
struct known_roots {
	pthread_mutex_t lock;
	size_t count;
	struct known_root {
		int fd;
		dev_t device;
		ino_t inode;
		uint64_t seen_ns;
	} roots[MAX_KNOWN_ROOTS];
};

/* Where one job looks. The last is our own root, which is -1. */
struct root_list {
	int fds[MAX_KNOWN_ROOTS + 1];
	size_t count;
};

/* Any root will do for a debug file, which is checked against its image. */
struct root_list roots_to_search(struct known_roots *known, pid_t pid);
void root_list_close(struct root_list *list);

/* Lets go of those last seen long before `now_ns`, and says whether any are left. */
bool known_roots_expire(struct known_roots *known, uint64_t now_ns);
