/* SPDX-License-Identifier: GPL-2.0-only */
/* Brings the members of each collective operation together, in a process that its number picks. */
#pragma once

#include "trace/trace.h"

/* One rank's part. */
struct attendance {
	uint64_t communicator;
	struct moment entered;
	int64_t left_ns, stay_ns; /* of the call that finished it; both 0 if none did */
	uint32_t sequence, transfer;
	uint8_t operation, shape;
	bool is_root, blocks, holds_all, has_data;
};

/* Ties go to the lower rank. */
struct gathering {
	const struct attendance *lowest, *root; /* the latter may be NULL */
	const struct attendance *latest, *runner_up;
	bool disagrees; /* on the operation, so these are not the same call */
};

struct gathering_visitor {
	/* For each part in an operation that all agree on. It may answer `sender`. */
	void (*visit)(void *context, const struct gathering *gathering,
		      const struct attendance *attendance, uint32_t sender);
	void *context;
	uint64_t count, disagreements; /* of the operations that met here */
};

/* Takes one round. */
MUST_CHECK struct error *collectives_gather(const struct trace *trace, struct post *post,
					    struct gathering_visitor *visitor);
