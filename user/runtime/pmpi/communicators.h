/* SPDX-License-Identifier: GPL-2.0-only */
/* Communicators: their members, and identities on which those agree without a message. */
#pragma once

#include "runtime/pmpi/arguments.h"

struct communicator {
	uint64_t identity;
	uint64_t children; /* how many calls have derived others from it */
	unsigned int references;
	bool is_inter;
	int rank, size;	  /* in its local group */
	int peer_count;	  /* the size of its remote group, or else of the local one */
	int member_count; /* of both */
	const int *peers; /* within `members`. NULL for the world, which needs no list */
	int members[];	  /* ranks of the world, or HPROF_NO_RANK for those of another job */
};

/* After MPI_Init, and before MPI_Finalize. */
bool communicators_start(void);
void communicators_stop(void);
const struct communicator *communicators_world(void);

/* NULL for a null handle, or without memory. It lasts as long as the handle, unless held. */
struct communicator *communicator_of(MPI_Comm handle);
struct communicator *communicator_hold(struct communicator *communicator);
void communicator_release(struct communicator *communicator);

/* As a rank of the world, or HPROF_NO_RANK. */
int communicator_peer(const struct communicator *communicator, int rank);

/* Takes a new handle, which may be null. `origin` is the same in all of its members. */
struct communicator *communicator_adopt(MPI_Comm handle, uint64_t origin);
uint64_t communicator_next_origin(struct communicator *parent);

/* The same without a parent: by how many such its members have made before, with that tag. */
struct communicator *communicator_assemble(MPI_Comm handle, int tag);

void communicator_emit(const struct communicator *communicator, const char *name);
