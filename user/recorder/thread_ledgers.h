/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives each THREAD_LEDGER record to its thread, which may be gone by the time that it arrives. */
#pragma once

#include "recorder/tasks.h"

#define DEPARTED_THREADS 4096

struct departed_thread {
	uint32_t pid, tid; /* tid is 0 in an empty slot */
	uint64_t start_ns, process_start_ns;
	char name[HPROF_NAME_SIZE + 1], process_name[HPROF_NAME_SIZE + 1];
};

/* Zeroed, it is ready. */
struct thread_ledgers {
	struct departed_thread departed[DEPARTED_THREADS]; /* by the ID's remainder */
};

/* The thread is about to be freed, or its ID to go to another. */
void thread_ledgers_remember(struct thread_ledgers *ledgers, const struct thread *thread);

MUST_CHECK struct error *thread_ledgers_replay(const struct thread_ledgers *ledgers,
					       struct tasks *tasks,
					       const struct hprof_thread_ledger *record);
