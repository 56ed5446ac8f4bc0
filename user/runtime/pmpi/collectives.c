// SPDX-License-Identifier: GPL-2.0-only
/*
 * Collective operations, and those that make and free communicators.
 *
 * A rank's bytes are those that its buffers give and take, its own share included, whatever MPI's
 * algorithm moves. MPI_IN_PLACE does not change them. Arguments that do not matter on a rank may
 * hold anything, and are not looked at.
 */
#include "runtime/pmpi/requests.h"
#include "runtime/pmpi/shapes.h"

struct side {
	enum role count, counts, type, types;
};

static const struct side sending = { SEND_COUNT, SEND_COUNTS, SEND_TYPE, SEND_TYPES };
static const struct side receiving = { RECEIVE_COUNT, RECEIVE_COUNTS, RECEIVE_TYPE, RECEIVE_TYPES };

static int64_t count_at(const struct visit *visit, enum role role, int index)
{
	return visit->has_large_counts ? ARGUMENT(int64_t *, visit, role)[index]
				       : ARGUMENT(int *, visit, role)[index];
}

/* Of the blocks for so many ranks, from `first` on. */
static uint64_t blocks(const struct visit *visit, const struct side *side, int first, int count)
{
	uint64_t total = 0;

	if (has(visit, side->types)) {
		for (int i = first; i < first + count; i++)
			total += bytes_of(count_at(visit, side->counts, i),
					  ARGUMENT(MPI_Datatype *, visit, side->types)[i]);
		return total;
	}
	if (has(visit, side->count))
		total = count_argument(visit, side->count) * count;
	else
		for (int i = first; i < first + count; i++)
			total += count_at(visit, side->counts, i);
	return bytes_of((int64_t)total, ARGUMENT(MPI_Datatype, visit, side->type));
}

/* A buffer stands right before its count or counts. */
static bool is_in_place(const struct visit *visit, const struct side *side)
{
	const uint8_t *places = signatures[visit->call].places;

	return (void *)visit->arguments[(places[side->count] ?: places[side->counts]) - 2] ==
	       MPI_IN_PLACE;
}

static uint64_t own_block(const struct visit *visit, const struct communicator *over,
			  const struct side *side, const struct side *other)
{
	return is_in_place(visit, side) ? blocks(visit, other, over->rank, 1)
					: blocks(visit, side, 0, 1);
}

static void count_rooted(const struct visit *visit, const struct communicator *over,
			 struct hprof_message *message)
{
	const int root = ARGUMENT(int, visit, ROOT), all = over->peer_count;
	const bool is_root = root == (over->is_inter ? MPI_ROOT : over->rank);
	const bool has_share = !over->is_inter || root >= 0;

	message->peer = is_root ? communicators_world()->rank : communicator_peer(over, root);
	switch (message->operation) {
	case HPROF_COLLECTIVE_BCAST:
		message->sent = is_root ? blocks(visit, &sending, 0, 1) : 0;
		message->received = has_share && !is_root ? blocks(visit, &sending, 0, 1) : 0;
		break;
	case HPROF_COLLECTIVE_REDUCE:
		message->sent = has_share ? blocks(visit, &sending, 0, 1) : 0;
		message->received = is_root ? blocks(visit, &sending, 0, 1) : 0;
		break;
	case HPROF_COLLECTIVE_GATHER:
	case HPROF_COLLECTIVE_GATHERV:
		message->sent = has_share ? own_block(visit, over, &sending, &receiving) : 0;
		message->received = is_root ? blocks(visit, &receiving, 0, all) : 0;
		break;
	default:
		message->sent = is_root ? blocks(visit, &sending, 0, all) : 0;
		message->received = has_share ? own_block(visit, over, &receiving, &sending) : 0;
	}
}

static void count_neighbours(const struct visit *visit, const struct communicator *over,
			     struct hprof_message *message)
{
	MPI_Comm handle = ARGUMENT(MPI_Comm, visit, COMM);
	int topology = MPI_UNDEFINED, sources = 0, destinations = 0, is_weighted;

	mpi.Topo_test(handle, &topology);
	if (topology == MPI_CART && !mpi.Cartdim_get(handle, &sources))
		destinations = sources *= 2;
	else if (topology == MPI_GRAPH && !mpi.Graph_neighbors_count(handle, over->rank, &sources))
		destinations = sources;
	else if (topology == MPI_DIST_GRAPH)
		mpi.Dist_graph_neighbors_count(handle, &sources, &destinations, &is_weighted);
	message->received = blocks(visit, &receiving, 0, sources);
	if (!has(visit, SHARED_COUNT))
		message->sent = blocks(visit, &sending, 0, destinations);
	else if (destinations)
		message->sent = bytes_of(count_argument(visit, SHARED_COUNT),
					 ARGUMENT(MPI_Datatype, visit, SEND_TYPE));
}

static void count_rootless(const struct visit *visit, const struct communicator *over,
			   struct hprof_message *message)
{
	switch (message->operation) {
	case HPROF_COLLECTIVE_ALLGATHER:
	case HPROF_COLLECTIVE_ALLGATHERV:
		message->sent = own_block(visit, over, &sending, &receiving);
		message->received = blocks(visit, &receiving, 0, over->peer_count);
		break;
	case HPROF_COLLECTIVE_ALLTOALL:
	case HPROF_COLLECTIVE_ALLTOALLV:
	case HPROF_COLLECTIVE_ALLTOALLW:
		message->sent = message->received = blocks(visit, &receiving, 0, over->peer_count);
		if (!is_in_place(visit, &sending))
			message->sent = blocks(visit, &sending, 0, over->peer_count);
		break;
	case HPROF_COLLECTIVE_REDUCE_SCATTER:
	case HPROF_COLLECTIVE_REDUCE_SCATTER_BLOCK:
		message->sent = blocks(visit, &sending, 0, over->size);
		message->received = blocks(visit, &sending, over->rank, 1);
		break;
	case HPROF_COLLECTIVE_ALLREDUCE:
	case HPROF_COLLECTIVE_SCAN:
	case HPROF_COLLECTIVE_EXSCAN:
		message->sent = blocks(visit, &sending, 0, 1);
		if (over->rank || message->operation != HPROF_COLLECTIVE_EXSCAN)
			message->received = message->sent;
		break;
	case HPROF_COLLECTIVE_NEIGHBOR:
		count_neighbours(visit, over, message);
		break;
	default:
		break;
	}
}

static struct operation collective_over(const struct visit *visit, uint64_t communicator)
{
	return (struct operation){
		.kind = OPERATION_COLLECTIVE,
		.message = { .communicator = communicator,
			     .peer = HPROF_NO_RANK,
			     .operation = signatures[visit->call].operation },
	};
}

static void end_or_post(const struct visit *visit, struct operation *operation)
{
	if (!has(visit, NEW_REQUEST)) {
		operation_emit_end(operation, NULL);
		return;
	}
	operation->message.request = requests_next_number();
	operation_emit_start(operation);
	requests_post(*ARGUMENT(MPI_Request *, visit, NEW_REQUEST), operation);
}

/* NULL if the call failed. */
static struct communicator *communicator_argument(const struct visit *visit)
{
	return visit->result ? NULL : communicator_of(ARGUMENT(MPI_Comm, visit, COMM));
}

void after_collective(struct visit *visit)
{
	const struct communicator *over = communicator_argument(visit);

	if (!over)
		return;

	struct operation operation = collective_over(visit, over->identity);

	if (has(visit, ROOT))
		count_rooted(visit, over, &operation.message);
	else
		count_rootless(visit, over, &operation.message);
	end_or_post(visit, &operation);
}

void after_derive(struct visit *visit)
{
	struct communicator *parent = communicator_argument(visit);

	if (!parent)
		return;

	struct operation operation = collective_over(visit, parent->identity);

	operation.new_handle = *ARGUMENT(MPI_Comm *, visit, NEW_COMM);
	operation.new_origin = communicator_next_origin(parent) | 1;
	end_or_post(visit, &operation);
}

void after_assemble(struct visit *visit)
{
	if (visit->result)
		return;

	/* That of MPI_Intercomm_create matters only to the leaders. */
	const struct communicator *new =
		communicator_assemble(*ARGUMENT(MPI_Comm *, visit, NEW_COMM),
				      has(visit, TAG) ? ARGUMENT(int, visit, TAG) : -1);

	if (new) {
		struct operation operation = collective_over(visit, new->identity);

		end_or_post(visit, &operation);
	}
}

void before_dissolve(struct visit *visit)
{
	const MPI_Comm *handle = ARGUMENT(MPI_Comm *, visit, OLD_COMM);
	const struct communicator *old = handle ? communicator_of(*handle) : NULL;

	*NOTES(struct operation, visit) = collective_over(visit, old ? old->identity : 0);
}

void after_dissolve(struct visit *visit)
{
	struct operation *operation = NOTES(struct operation, visit);

	if (!visit->result && operation->message.communicator)
		end_or_post(visit, operation);
}

void after_rename(struct visit *visit)
{
	const struct communicator *communicator = communicator_argument(visit);

	if (communicator)
		communicator_emit(communicator, ARGUMENT(const char *, visit, NAME));
}
