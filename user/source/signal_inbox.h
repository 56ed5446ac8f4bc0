/* SPDX-License-Identifier: GPL-2.0-only */
/* The socket to which a job sends its messages. */
#pragma once

#include "base/vector.h"
#include "source/signal_job.h"

struct signal_inbox {
	int fd;		    /* readable when a message is on its way; -1 if closed */
	VECTOR(int) silent; /* connections whose message has not come yet, oldest first */
	uint8_t bytes[SIGNAL_MAX_MESSAGE];
};

/* `name` is in the abstract namespace. */
MUST_CHECK struct error *signal_inbox_open(struct signal_inbox *inbox, const char *name);

/* Gives the job all that has arrived, each sender's in order. It never waits. */
MUST_CHECK struct error *signal_inbox_empty(struct signal_inbox *inbox, struct signal_job *job);

void signal_inbox_close(struct signal_inbox *inbox);
