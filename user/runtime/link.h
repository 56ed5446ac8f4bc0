/* SPDX-License-Identifier: GPL-2.0-only */
/* The process's link to the recorder. All but link_open() are async-signal-safe. */
#pragma once

#include <sys/types.h>

#include <hprof/unwind_state.h>

#include "source/signal_protocol.h"

/* Only link.c writes it. */
extern struct recorder_link {
	const struct signal_directory *directory; /* NULL if nobody is recording */
	struct signal_settings settings;
	char variable[64]; /* NAME=VALUE, as this process received it */
	pid_t pid;	   /* the process that has announced itself */
	bool broken;
} recorder;

/* False unless the environment leads to a recorder that is running. */
bool link_open(void);

/* Introduces this process, which is new: after a fork with its parent, after an exec with 0. */
void link_announce(pid_t parent);

/* Whether the recorder still wants samples, as far as is known. */
bool link_is_up(void);

/* While it is up: whether it wants none for now. */
bool link_is_paused(void);

/* Whether it is up, after knocking at its door. */
bool link_probe(void);

/* Whether a program that this process started now could load the runtime and find the recorder. */
bool link_is_reachable(void);

/* False in the child of a vfork() or a raw clone(), whose view of the runtime is its parent's. */
bool link_is_ours(void);

/* Never waits. The descriptors stay the caller's. */
bool link_send(enum signal_message_type type, uint32_t detail, const void *body, size_t size,
	       const int *fds, unsigned int fd_count);

/* Tells the user of trouble with another program. */
bool link_report(enum signal_trouble trouble, const char *program);

/* The same for this process, once for each kind. */
void link_report_own(enum signal_trouble trouble);

/* A file's table. If it is pending, `hopeless` says whether it is sure to stay so. */
enum hprof_unwind_found link_find_table(uint64_t key, const struct hprof_unwind_table **table,
					bool *hopeless);
