/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/* Timed events, as a program emits them and a recording keeps them. Numbers never change meaning.
 */
#ifndef HPROF_TRACE_H
#define HPROF_TRACE_H

#include <stdint.h>

#define HPROF_MAX_REGION_COUNTERS 8
#define HPROF_MAX_REGION_DEPTH 16384

enum hprof_region_kind {
	HPROF_REGION_USER,
	HPROF_REGION_FUNCTION,
	HPROF_REGION_MPI,
	HPROF_REGION_KINDS
};

/* Those from SEND on have a struct hprof_message, and lie inside the region of their MPI call. */
enum hprof_trace_kind {
	HPROF_TRACE_ENTER,
	HPROF_TRACE_LEAVE,
	HPROF_TRACE_GAP, /* events of this thread were lost */

	HPROF_TRACE_SEND,	       /* as it starts. With a request it is non-blocking */
	HPROF_TRACE_SEND_DONE,	       /* that request has completed */
	HPROF_TRACE_RECEIVE_POSTED,    /* a non-blocking receive starts */
	HPROF_TRACE_RECEIVE,	       /* as it ends. With a request it completes a posted one */
	HPROF_TRACE_CANCELLED,	       /* a request ends, and nothing was transferred */
	HPROF_TRACE_COLLECTIVE_POSTED, /* a non-blocking collective operation starts */
	HPROF_TRACE_COLLECTIVE,	       /* as it ends. With a request it completes a posted one */
	HPROF_TRACE_KINDS
};

enum hprof_collective {
	HPROF_COLLECTIVE_OTHER,
	HPROF_COLLECTIVE_BARRIER,
	HPROF_COLLECTIVE_BCAST,
	HPROF_COLLECTIVE_GATHER,
	HPROF_COLLECTIVE_GATHERV,
	HPROF_COLLECTIVE_SCATTER,
	HPROF_COLLECTIVE_SCATTERV,
	HPROF_COLLECTIVE_ALLGATHER,
	HPROF_COLLECTIVE_ALLGATHERV,
	HPROF_COLLECTIVE_ALLTOALL,
	HPROF_COLLECTIVE_ALLTOALLV,
	HPROF_COLLECTIVE_ALLTOALLW,
	HPROF_COLLECTIVE_ALLREDUCE,
	HPROF_COLLECTIVE_REDUCE,
	HPROF_COLLECTIVE_REDUCE_SCATTER,
	HPROF_COLLECTIVE_REDUCE_SCATTER_BLOCK,
	HPROF_COLLECTIVE_SCAN,
	HPROF_COLLECTIVE_EXSCAN,
	HPROF_COLLECTIVE_CREATE, /* of a communicator, and MPI_Init */
	HPROF_COLLECTIVE_FREE,	 /* of a communicator, and MPI_Finalize */
	HPROF_COLLECTIVE_NEIGHBOR,
	HPROF_COLLECTIVES
};

#define HPROF_NO_RANK (-1)
#define HPROF_WORLD 1 /* the identity of MPI_COMM_WORLD */

/* What does not apply to an event's kind is 0, and `peer` then HPROF_NO_RANK. */
struct hprof_message {
	uint64_t communicator;	 /* its identity, on which all members agree; never 0 */
	uint64_t request;	 /* unique among the process's pending ones; 0 if the call blocks */
	uint64_t sent, received; /* bytes */
	int32_t peer;		 /* or the root, as a rank of the world */
	int32_t tag;
	uint32_t operation; /* enum hprof_collective */
};

/* The ranks first, first + stride, and so on, of the world. */
struct hprof_ranks {
	int32_t first, stride;
	uint32_t count;
};

#endif /* HPROF_TRACE_H */
