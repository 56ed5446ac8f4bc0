/* SPDX-License-Identifier: GPL-2.0-only */
/* The job's processes, as their messages and channels describe them. */
#pragma once

#include "source/files.h"
#include "source/signal_reader.h"
#include "source/signal_tables.h"
#include "source/source.h"

struct signal_complaint {
	uint64_t count;
	char program[64]; /* the first */
};

struct signal_job {
	/* The caller sets these, and zeroes the rest. */
	const struct signal_settings *settings;
	uint64_t token;
	struct files *files;
	struct signal_tables *tables;

	struct map processes;
	struct buffer records; /* in no order, and not yet delivered */
	uint64_t delivered_ns;
	struct signal_totals totals;
	struct signal_complaint complaints[SIGNAL_TROUBLES];
	uint32_t heaps; /* so far */
	bool heard;	/* from any process */
	bool paused, has_paused;
};

/* A message as it arrived. Whoever takes a descriptor leaves -1 in its place. */
struct signal_letter {
	pid_t sender;
	uint8_t *bytes; /* may be changed */
	size_t size;
	int fds[SIGNAL_MAX_DESCRIPTORS];
};

/* One that makes no sense is ignored. */
MUST_CHECK struct error *signal_job_receive(struct signal_job *job, struct signal_letter *letter);

/*
 * A round is: read the clock, find the ended, receive every message, drain, deliver. So what was
 * sent before `now_ns` is delivered in order, and what is sent later can be moved up to `now_ns`
 * and still precede whatever depends on it.
 */
void signal_job_find_ended(struct signal_job *job);
MUST_CHECK struct error *signal_job_drain(struct signal_job *job, uint64_t now_ns);
MUST_CHECK struct error *signal_job_deliver(struct signal_job *job, uint64_t now_ns,
					    struct source_sink *sink);

/* After the last round: complains of heaps whose processes go on. */
void signal_job_stop(struct signal_job *job);

void signal_job_free(struct signal_job *job);
