/* SPDX-License-Identifier: GPL-2.0-only */
/* A call's arguments by their roles, as runtime/mpi/calls.h gives them. */
#pragma once

#include <hprof/emit.h>

#include "runtime/mpi/visit.h"
#include "runtime/pmpi/api.h"

enum role {
	_, /* of no interest */
	NOTHING = _,
	SEND_COUNT,
	SEND_COUNTS,
	SHARED_COUNT, /* of a buffer that all neighbours get */
	SEND_TYPE,
	SEND_TYPES,
	RECEIVE_COUNT,
	RECEIVE_COUNTS,
	RECEIVE_TYPE,
	RECEIVE_TYPES,
	DESTINATION,
	SOURCE,
	ROOT,
	TAG,
	COMM,
	NEW_COMM,
	OLD_COMM,
	NAME,
	CODE,
	MESSAGE,
	NEW_REQUEST,
	REQUESTS, /* LENGTH of them, or else one */
	LENGTH,
	FLAG,
	INDICES, /* DONE_COUNT of them, or else one */
	DONE_COUNT,
	STATUS,
	STATUSES,
	ROLES
};

/* Calls of one shape are handled alike. */
enum shape {
	TIME_ONLY,
	INIT,
	FINALIZE,
	ABORT,
	TRANSFER,   /* sends, receives or both */
	PERSISTENT, /* prepares a transfer */
	MATCH,	    /* takes a message out of the queue */
	MATCHED,    /* receives such a message */
	START,
	COMPLETE,
	FORGET,
	COLLECTIVE,
	DERIVE,	  /* all members of a communicator make a new one */
	ASSEMBLE, /* only the members of the new one take part */
	DISSOLVE,
	RENAME,
	SHAPES
};

extern struct signature {
	uint8_t shape, operation;
	uint8_t places[ROLES]; /* from 1, or 0 if the call has none such */
} signatures[CALLS];

void signatures_load(void);

static inline bool has(const struct visit *visit, enum role role)
{
	return signatures[visit->call].places[role];
}

#define WORD(visit, role) ((visit)->arguments[signatures[(visit)->call].places[role] - 1])
#define ARGUMENT(type, visit, role) ((type)WORD(visit, role))

/* Those of so many items. MPI is not asked about a type that would make it raise an error. */
uint64_t bytes_of(int64_t count, MPI_Datatype type);

static inline int64_t count_argument(const struct visit *visit, enum role role)
{
	return visit->has_large_counts ? ARGUMENT(int64_t, visit, role)
				       : ARGUMENT(int, visit, role);
}

/* For the handlers of a shape to keep a struct from before the call to after it. */
#define NOTES(type, visit)                                                      \
	({                                                                      \
		_Static_assert(sizeof(type) <= sizeof((visit)->notes), "fits"); \
		(type *)(visit)->notes;                                         \
	})
