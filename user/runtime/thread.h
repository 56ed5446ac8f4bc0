/* SPDX-License-Identifier: GPL-2.0-only */
/* What the runtime keeps for a thread. When a thread ends, the next one takes it over. */
#pragma once

#include <signal.h>

#include "base/macros.h"
#include "runtime/capture.h"
#include "runtime/channel.h"
#include "runtime/driver.h"

#define THREAD_WORK_STACK (32 * KIB)

struct thread {
	struct thread *next;
	bool in_use;
	pid_t tid;

	/* From pthread_create() to the new thread. */
	void *routine, *argument;
	size_t stack_size;

	unsigned int exit_rounds;
	uint64_t samples, failures;
	char name[HPROF_NAME_SIZE];

	uint64_t job_mask; /* the mask that the job last asked for */
	stack_t job_stack; /* the alternate stack that it believes in */

	const struct driver *driver; /* NULL while the thread is not being sampled */
	uint64_t random;
	uint64_t scan_debt_ns, delay_ns; /* see guard_against_scans() */
	struct event_state event;
	struct timer_state timers;

	uint8_t *signal_stack, *work_stack_top;
	size_t signal_stack_size;
	struct channel channel;
	struct capture capture;
	union {
		struct hprof_sample sample;
		uint8_t sample_bytes[HPROF_MAX_RECORD_SIZE];
	};
};

/* NULL in a thread that the runtime does not know. */
extern __thread struct thread *current __attribute__((tls_model("initial-exec")));

/* Starts the runtime, once, and says whether it samples. Wrappers run before its constructor. */
bool runtime_start(void);
