/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One event's ledger for each thread and process. With what no thread owns, they add up to the
 * event's. A thread's losses to a cause are unknown if there were some, and its source gave none of
 * them to a thread.
 */
#pragma once

#include "profile/profile.h"

struct account {
	uint32_t life; /* 0 in an account of a thread under one name */
	bool in_use, has_count;
	struct amount amount;
	struct tally tally;
};

struct process_account {
	struct account all;
	size_t first_thread, thread_count;
};

struct accounts {
	struct account *by_name; /* by a thread's number. Their counts mean nothing */
	VECTOR(struct process_account) processes; /* heaviest first */
	VECTOR(struct account) threads; /* together for each process, and heaviest first */
	struct tally unowned;		/* of the whole recording, whatever threads are selected */
};

/* `selection` has one event. */
MUST_CHECK struct error *accounts_build(const struct profile *profile,
					const struct selection *selection,
					struct accounts *accounts);

/* Also serves as SCOPED(accounts_free). */
void accounts_free(struct accounts *accounts);

uint64_t account_overflows(const struct account *account);
