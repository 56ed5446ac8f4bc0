// SPDX-License-Identifier: GPL-2.0-only
/* Each is kept as an attribute of its handle, so MPI tells when it ends. */
#include "runtime/pmpi/communicators.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "runtime/pmpi/job.h"

enum origin {
	ORIGIN_UNSEEN,
	ORIGIN_SELF
};

static struct communicator world = { .identity = HPROF_WORLD, .references = 1 };
static MPI_Group world_group;
static int keyval;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map assembled; /* how many, by members and tag */

struct communicator *communicator_hold(struct communicator *communicator)
{
	if (communicator != &world)
		__atomic_add_fetch(&communicator->references, 1, __ATOMIC_RELAXED);
	return communicator;
}

void communicator_release(struct communicator *communicator)
{
	if (communicator && communicator != &world &&
	    !__atomic_sub_fetch(&communicator->references, 1, __ATOMIC_ACQ_REL))
		free(communicator);
}

static int skip_copy(UNUSED MPI_Comm handle, UNUSED int key, UNUSED void *state, UNUSED void *value,
		     UNUSED void *copy, int *is_copied)
{
	*is_copied = false;
	return MPI_SUCCESS;
}

static int drop_attribute(UNUSED MPI_Comm handle, UNUSED int key, void *value, UNUSED void *state)
{
	communicator_release(value);
	return MPI_SUCCESS;
}

static bool translate(MPI_Group group, int size, int *members)
{
	int *own = calloc(size ?: 1, sizeof(*own));

	for (int i = 0; own && i < size; i++)
		own[i] = i;

	const bool ok = own && !mpi.Group_translate_ranks(group, size, own, world_group, members);

	for (int i = 0; ok && i < size; i++)
		if (members[i] == MPI_UNDEFINED)
			members[i] = HPROF_NO_RANK;
	free(own);
	return ok;
}

/* Both sides of an inter-communicator list first the group whose leader has the lower rank. */
static bool list_members(struct communicator *communicator, MPI_Group local, MPI_Group remote)
{
	int *members = communicator->members, *after = members + communicator->size;

	communicator->peers = communicator->is_inter ? after : members;
	if (!translate(local, communicator->size, members))
		return false;
	if (!communicator->is_inter)
		return true;
	if (!translate(remote, communicator->peer_count, after))
		return false;
	if (*members < *after)
		return true;
	communicator->peers = members;
	return translate(remote, communicator->peer_count, members) &&
	       translate(local, communicator->size, members + communicator->peer_count);
}

/* Its identity is that of its members only. */
static struct communicator *describe(MPI_Comm handle)
{
	int is_inter = false, size = 0, remote_size = 0;
	MPI_Group local, remote = world_group;

	if (!handle || handle == mpi.no_comm || mpi.Comm_test_inter(handle, &is_inter) ||
	    mpi.Comm_group(handle, &local))
		return NULL;
	mpi.Group_size(local, &size);
	if (is_inter && !mpi.Comm_remote_group(handle, &remote))
		mpi.Group_size(remote, &remote_size);

	struct communicator *new = calloc(1, sizeof(*new) + sizeof(int) * (size + remote_size));

	if (new) {
		new->references = 1;
		new->is_inter = remote_size;
		new->size = size;
		new->peer_count = remote_size ?: size;
		new->member_count = size + remote_size;
		mpi.Comm_rank(handle, &new->rank);
	}

	const bool ok = new &&list_members(new, local, remote);

	mpi.Group_free(&local);
	if (remote_size)
		mpi.Group_free(&remote);
	if (!ok) {
		free(new);
		job_note_no_memory();
		return NULL;
	}
	for (int i = 0; i < new->member_count; i++)
		new->identity = job_mix(new->identity, new->members[i]);
	return new;
}

void communicator_emit(const struct communicator *communicator, const char *name)
{
	int *ranks = calloc(communicator->member_count, sizeof(*ranks));
	size_t count = 0;

	if (!ranks) {
		job_note_no_memory();
		return;
	}
	for (int i = 0; i < communicator->member_count; i++)
		if (!communicator->peers || communicator->members[i] != HPROF_NO_RANK)
			ranks[count++] = communicator->peers ? communicator->members[i] : i;
	hprof_emit_communicator(communicator->identity, name, ranks, count);
	free(ranks);
}

static struct communicator *attach(MPI_Comm handle, struct communicator *new, uint64_t origin)
{
	if (!new)
		return NULL;
	new->identity = MAX(job_mix(new->identity, origin), HPROF_WORLD + 1);
	if (mpi.Comm_set_attr(handle, keyval, new)) {
		free(new);
		return NULL;
	}
	communicator_emit(new, handle == mpi.self ? "MPI_COMM_SELF" : NULL);
	return new;
}

struct communicator *communicator_adopt(MPI_Comm handle, uint64_t origin)
{
	return attach(handle, describe(handle), origin);
}

uint64_t communicator_next_origin(struct communicator *parent)
{
	return job_mix(parent->identity,
		       __atomic_add_fetch(&parent->children, 1, __ATOMIC_RELAXED));
}

struct communicator *communicator_assemble(MPI_Comm handle, int tag)
{
	struct communicator *new = describe(handle);

	if (!new)
		return NULL;
	pthread_mutex_lock(&lock);

	const uint64_t count = map_get(&assembled, new->identity, tag) + 1;

	if (!map_put(&assembled, new->identity, tag, count))
		job_note_no_memory();
	pthread_mutex_unlock(&lock);
	return attach(handle, new, job_mix(~(uint64_t)tag, count));
}

static struct communicator *attribute_of(MPI_Comm handle)
{
	struct communicator *known = NULL;
	int is_set = false;

	return !mpi.Comm_get_attr(handle, keyval, &known, &is_set) && is_set ? known : NULL;
}

struct communicator *communicator_of(MPI_Comm handle)
{
	if (handle == mpi.world)
		return &world;
	if (!handle || handle == mpi.no_comm)
		return NULL;

	struct communicator *known = attribute_of(handle);

	if (likely(known))
		return known;

	/* It was made by a call that is not followed, such as MPI_Comm_spawn, or in a callback. */
	pthread_mutex_lock(&lock);
	known = attribute_of(handle)
			?: communicator_adopt(handle,
					      handle == mpi.self ? ORIGIN_SELF : ORIGIN_UNSEEN);
	pthread_mutex_unlock(&lock);
	return known;
}

int communicator_peer(const struct communicator *communicator, int rank)
{
	if (rank < 0 || rank >= communicator->peer_count)
		return HPROF_NO_RANK;
	return communicator->peers ? communicator->peers[rank] : rank;
}

bool communicators_start(void)
{
	if (mpi.Comm_rank(mpi.world, &world.rank) || mpi.Comm_size(mpi.world, &world.size) ||
	    mpi.Comm_group(mpi.world, &world_group) ||
	    mpi.Comm_create_keyval(skip_copy, drop_attribute, &keyval, NULL))
		return false;
	world.peer_count = world.member_count = world.size;
	return true;
}

void communicators_stop(void)
{
	mpi.Group_free(&world_group);
}

const struct communicator *communicators_world(void)
{
	return &world;
}
