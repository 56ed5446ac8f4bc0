// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes every kind of MPI call on three ranks. Beside each call stand the bytes that it should be
 * given. Each rank writes those, its messages, and a digest of all that it received, to DIR/RANK.
 */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RANKS 3
#define WORLD MPI_COMM_WORLD
#define MANY 40
#define THREADS 3
#define ROOM 8192
#define JUNK MPI_DATATYPE_NULL

#define DO(Name, sent, received, ...)                                            \
	({                                                                       \
		fprintf(log_file, "call MPI_" #Name " %d %d\n", sent, received); \
		MPI_##Name(__VA_ARGS__);                                         \
	})
#define BARE(Name, ...) DO(Name, 0, 0, __VA_ARGS__)

/* A collective operation, blocking and not. */
#define BOTH(Name, name, sent, received, ...)                       \
	do {                                                        \
		DO(Name, sent, received, __VA_ARGS__);              \
		digest();                                           \
		DO(I##name, sent, received, __VA_ARGS__, requests); \
		BARE(Wait, requests, MPI_STATUS_IGNORE);            \
		digest();                                           \
	} while (0)

static FILE *log_file;
static int rank, next, previous, out[ROOM], in[ROOM];
static MPI_Request requests[2 * MANY];
static MPI_Status statuses[2 * MANY];
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

static void digest(void)
{
	unsigned int sum = 0;

	for (int i = 0; i < ROOM; i++)
		sum = sum * 31 + in[i];
	fprintf(log_file, "result %u\n", sum);
}

static void show(const MPI_Status *status)
{
	int count;

	MPI_Get_count(status, MPI_INT, &count);
	fprintf(log_file, "result %d %d %d\n", status->MPI_SOURCE, status->MPI_TAG, count);
	digest();
}

static int to(int world_rank, int bytes)
{
	fprintf(log_file, "message %d %d\n", world_rank, bytes);
	return bytes;
}

static void post(int tag, MPI_Request *request)
{
	BARE(Irecv, in, ROOM, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, request);
}

static void modes(void)
{
	static char space[4096];
	void *detached;
	int size;

	MPI_Buffer_attach(space, sizeof(space));
	for (int i = 0; i < 8; i++)
		BARE(Irecv, in + 100 * i, 100, MPI_INT, previous, i, WORLD, &requests[i]);
	BARE(Barrier, WORLD);
	DO(Send, to(next, 4), 0, out, 1, MPI_INT, next, 0, WORLD);
	DO(Bsend, to(next, 8), 0, out, 2, MPI_INT, next, 1, WORLD);
	DO(Ssend, to(next, 12), 0, out, 3, MPI_INT, next, 2, WORLD);
	DO(Rsend, to(next, 0), 0, out, 0, MPI_INT, next, 3, WORLD);
	DO(Isend, to(next, 20), 0, out, 5, MPI_INT, next, 4, WORLD, &requests[8]);
	DO(Ibsend, to(next, 24), 0, out, 6, MPI_INT, next, 5, WORLD, &requests[9]);
	DO(Issend, to(next, 28), 0, out, 7, MPI_INT, next, 6, WORLD, &requests[10]);
	DO(Irsend, to(next, 32), 0, out, 8, MPI_INT, next, 7, WORLD, &requests[11]);
	DO(Waitall, 0, 128, 12, requests, statuses);
	show(&statuses[6]);
	BARE(Buffer_detach, &detached, &size);

	MPI_Datatype spaced;

	MPI_Type_vector(3, 2, 5, MPI_INT, &spaced);
	MPI_Type_commit(&spaced);
	DO(Sendrecv, to(previous, 48), 48, out, 2, spaced, previous, 9, in, 100, MPI_INT,
	   MPI_ANY_SOURCE, 9, WORLD, statuses);
	show(statuses);
	MPI_Type_free(&spaced);
	DO(Sendrecv_replace, to(next, 16), 16, in, 4, MPI_INT, next, 1, previous, MPI_ANY_TAG,
	   WORLD, MPI_STATUS_IGNORE);
	digest();
}

static void nothing_moves(void)
{
	int is_cancelled, index;

	BARE(Send, out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	BARE(Recv, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, statuses);
	BARE(Isend, out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
	BARE(Irecv, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
	BARE(Waitall, 2, requests, no_statuses);
	BARE(Waitany, 2, requests, &index, MPI_STATUS_IGNORE);
	BARE(Waitall, 0, NULL, no_statuses);
	post(77, requests);
	BARE(Cancel, requests);
	BARE(Wait, requests, statuses);
	MPI_Test_cancelled(statuses, &is_cancelled);
	fprintf(log_file, "result %d %d\n", index == MPI_UNDEFINED, is_cancelled);
}

/* Errors on a communicator that returns them must not reach the world's fatal handler. */
static void errors(void)
{
	MPI_Comm lenient;
	int classes[4];

	BARE(Comm_dup, WORLD, &lenient);
	MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
	MPI_Error_class(BARE(Send, out, 1, JUNK, next, 0, lenient), &classes[0]);
	MPI_Error_class(BARE(Isend, out, 1, MPI_INT, RANKS, 0, lenient, requests), &classes[1]);
	MPI_Error_class(BARE(Irecv, in, -1, MPI_INT, next, 0, lenient, requests), &classes[2]);
	MPI_Error_class(BARE(Bcast, in, 1, MPI_INT, RANKS, lenient), &classes[3]);
	fprintf(log_file, "result %d %d %d %d\n", classes[0], classes[1], classes[2], classes[3]);
	errno = EDOM;
	BARE(Send, out, 1, MPI_INT, MPI_PROC_NULL, 0, lenient);
	fprintf(log_file, "result %d\n", errno);
	BARE(Comm_free, &lenient);
}

/* The bytes of a receive belong to the call that completes it, here after so many tries. */
#define UNTIL(done, Name, ...)                                               \
	do {                                                                 \
		requests[0] = requests[2] = MPI_REQUEST_NULL;                \
		post(20, &requests[1]);                                      \
		DO(Send, to(next, 12), 0, out, 3, MPI_INT, next, 20, WORLD); \
		do                                                           \
			BARE(Name, __VA_ARGS__);                             \
		while (!(done));                                             \
		fprintf(log_file, "bytes MPI_" #Name " 0 12\n");             \
		digest();                                                    \
	} while (0)

static void completions(void)
{
	int flag, count, indices[3];

	UNTIL(1, Wait, &requests[1], MPI_STATUS_IGNORE);
	UNTIL(1, Waitany, 3, requests, indices, statuses);
	UNTIL(1, Waitsome, 3, requests, &count, indices, no_statuses);
	UNTIL(flag, Test, &requests[1], &flag, MPI_STATUS_IGNORE);
	UNTIL(flag, Testall, 3, requests, &flag, statuses);
	UNTIL(flag, Testany, 3, requests, indices, &flag, MPI_STATUS_IGNORE);
	UNTIL(count, Testsome, 3, requests, &count, indices, statuses);
	show(statuses);

	for (int i = 0; i < MANY; i++) {
		BARE(Irecv, in + i, 1, MPI_INT, previous, 21, WORLD, &requests[i]);
		DO(Isend, to(next, 4), 0, out + i, 1, MPI_INT, next, 21, WORLD,
		   &requests[MANY + i]);
	}
	DO(Waitall, 0, 4 * MANY, 2 * MANY, requests, no_statuses);
	DO(Isend, to(next, 4 * ROOM), 0, out, ROOM, MPI_INT, next, 22, WORLD, requests);
	BARE(Request_free, requests);
	DO(Recv, 0, 4 * ROOM, in, ROOM, MPI_INT, previous, 22, WORLD, MPI_STATUS_IGNORE);
	digest();
}

static void persistent(void)
{
	BARE(Recv_init, in, 50, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, &requests[0]);
	BARE(Ssend_init, out, 5, MPI_INT, next, 30, WORLD, &requests[1]);
	BARE(Send_init, out, 5, MPI_INT, MPI_PROC_NULL, 30, WORLD, &requests[2]);
	for (int i = 0; i < 3; i++) {
		DO(Startall, to(next, 20), 0, 3, requests);
		DO(Waitall, 0, 20, 3, requests, no_statuses);
	}
	BARE(Waitall, 3, requests, statuses);
	BARE(Start, &requests[0]);
	DO(Start, to(next, 20), 0, &requests[1]);
	DO(Waitall, 0, 20, 2, requests, statuses);
	show(statuses);
	for (int i = 0; i < 3; i++)
		BARE(Request_free, &requests[i]);
}

static void probes(void)
{
	MPI_Message message;
	int flag;

	for (int i = 0; i < 3; i++)
		DO(Isend, to(next, 4 + 4 * i), 0, out, 1 + i, MPI_INT, next, 40, WORLD,
		   &requests[i]);
	BARE(Probe, previous, 40, WORLD, statuses);
	BARE(Iprobe, previous, 40, WORLD, &flag, statuses);
	DO(Recv, 0, 4, in, 9, MPI_INT, previous, 40, WORLD, statuses);
	BARE(Mprobe, MPI_ANY_SOURCE, 40, WORLD, &message, MPI_STATUS_IGNORE);
	DO(Mrecv, 0, 8, in, 9, MPI_INT, &message, MPI_STATUS_IGNORE);
	do
		BARE(Improbe, previous, 40, WORLD, &flag, &message, statuses);
	while (!flag);
	BARE(Imrecv, in, 9, MPI_INT, &message, &requests[3]);
	DO(Waitall, 0, 12, 4, requests, statuses);
	show(&statuses[3]);
	BARE(Mprobe, MPI_PROC_NULL, 40, WORLD, &message, MPI_STATUS_IGNORE);
	BARE(Mrecv, in, 9, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static const int counts[] = { 1, 2, 3 }, places[] = { 0, 16, 32 };

static void rooted(void)
{
	const int root = 1, is_root = rank == root, own = 4 * counts[rank];
	MPI_Datatype at_root = is_root ? MPI_INT : JUNK;

	BOTH(Bcast, bcast, is_root * 20, !is_root * 20, in, 5, MPI_INT, root, WORLD);
	BOTH(Reduce, reduce, 8, is_root * 8, out, in, 2, MPI_INT, MPI_SUM, root, WORLD);
	BOTH(Gather, gather, 8, is_root * 24, out, 2, MPI_INT, in, 2, at_root, root, WORLD);
	BOTH(Scatter, scatter, is_root * 24, 8, out, 2, at_root, in, 2, MPI_INT, root, WORLD);
	BOTH(Gatherv, gatherv, own, is_root * 24, is_root ? MPI_IN_PLACE : out,
	     is_root ? 999 : counts[rank], MPI_INT, in, is_root ? counts : NULL, places, at_root,
	     root, WORLD);
	BOTH(Scatterv, scatterv, is_root * 24, own, out, is_root ? counts : NULL, places, at_root,
	     is_root ? MPI_IN_PLACE : in, is_root ? 999 : counts[rank], MPI_INT, root, WORLD);
}

static void rootless(void)
{
	const int own = 4 * counts[rank], same[] = { counts[rank], counts[rank], counts[rank] };
	const int ones[] = { 1, 1, 1 };
	MPI_Datatype types[] = { MPI_CHAR, MPI_SHORT, MPI_INT };
	MPI_Datatype own_types[] = { types[rank], types[rank], types[rank] };

	BOTH(Barrier, barrier, 0, 0, WORLD);
	BOTH(Allreduce, allreduce, 12, 12, MPI_IN_PLACE, in, 3, MPI_INT, MPI_MAX, WORLD);
	BOTH(Allgather, allgather, 8, 24, MPI_IN_PLACE, 0, JUNK, in, 2, MPI_INT, WORLD);
	BOTH(Allgatherv, allgatherv, own, 24, out, counts[rank], MPI_INT, in, counts, places,
	     MPI_INT, WORLD);
	BOTH(Alltoall, alltoall, 24, 24, MPI_IN_PLACE, 0, JUNK, in, 2, MPI_INT, WORLD);
	BOTH(Alltoallv, alltoallv, 24, 3 * own, out, counts, places, MPI_INT, in, same, places,
	     MPI_INT, WORLD);
	BOTH(Alltoallw, alltoallw, 7, 3 << rank, out, ones, places, types, in, ones, places,
	     own_types, WORLD);
	BOTH(Reduce_scatter, reduce_scatter, 24, own, out, in, counts, MPI_INT, MPI_SUM, WORLD);
	BOTH(Reduce_scatter_block, reduce_scatter_block, 24, 8, out, in, 2, MPI_INT, MPI_SUM,
	     WORLD);
	BOTH(Scan, scan, 8, 8, out, in, 2, MPI_INT, MPI_SUM, WORLD);
	DO(Exscan, 8, !!rank * 8, out, (int[2]){ 0 }, 2, MPI_INT, MPI_SUM, WORLD);
}

static void ring(MPI_Comm comm, int step)
{
	int own;

	MPI_Comm_rank(comm, &own);
	DO(Sendrecv, to((rank + step) % RANKS, 4), 4, out, 1, MPI_INT, (own + 1) % RANKS, 0, in, 1,
	   MPI_INT, MPI_ANY_SOURCE, 0, comm, statuses);
	show(statuses);
}

static void derived(void)
{
	MPI_Comm reversed, twin, cart;
	MPI_Group group;

	BARE(Comm_split, WORLD, 0, -rank, &reversed);
	BARE(Comm_set_name, reversed, "reversed");
	ring(reversed, RANKS - 1);
	BARE(Comm_idup, reversed, &twin, requests);
	BARE(Wait, requests, MPI_STATUS_IGNORE);
	ring(twin, RANKS - 1);
	BARE(Comm_free, &twin);
	MPI_Comm_group(WORLD, &group);
	for (int i = 0; i < 2; i++) {
		BARE(Comm_create_group, WORLD, group, 5, &twin);
		ring(twin, 1);
		BARE(Comm_free, &twin);
	}
	MPI_Group_free(&group);

	/* A request outlives its communicator. */
	BARE(Irecv, in, 9, MPI_INT, MPI_ANY_SOURCE, 3, reversed, requests);
	DO(Send, to(next, 8), 0, out, 2, MPI_INT, RANKS - 1 - next, 3, reversed);
	BARE(Comm_free, &reversed);
	DO(Wait, 0, 8, requests, statuses);
	show(statuses);

	BARE(Cart_create, WORLD, 1, (int[]){ RANKS }, (int[]){ 1 }, 0, &cart);
	BOTH(Neighbor_allgather, neighbor_allgather, 8, 16, out, 2, MPI_INT, in, 2, MPI_INT, cart);
	BOTH(Neighbor_alltoall, neighbor_alltoall, 16, 16, out, 2, MPI_INT, in, 2, MPI_INT, cart);
	BARE(Comm_free, &cart);
	DO(Sendrecv, to(rank, 4), 4, out, 1, MPI_INT, 0, 0, in, 1, MPI_INT, 0, 0, MPI_COMM_SELF,
	   statuses);
}

/* Between rank 1 alone, and ranks 0 and 2. */
static void between_groups(void)
{
	const int alone = rank == 1;
	const int root = alone ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL;
	MPI_Comm half, inter, merged, none;

	BARE(Comm_split, WORLD, alone, rank, &half);
	BARE(Intercomm_create, half, 0, WORLD, !alone, 7, &inter);
	if (alone)
		DO(Send, to(2, 12), 0, out, 3, MPI_INT, 1, 0, inter);
	if (rank == 2)
		DO(Recv, 0, 12, in, 9, MPI_INT, MPI_ANY_SOURCE, 0, inter, statuses);
	DO(Bcast, (rank == 2) * 8, alone * 8, in, 2, MPI_INT, root, inter);
	DO(Gather, alone * 8, (rank == 2) * 8, out, 2, MPI_INT, in, 2, MPI_INT, root, inter);
	DO(Allgather, 4, alone ? 8 : 4, out, 1, MPI_INT, in, 1, MPI_INT, inter);
	digest();
	BARE(Intercomm_merge, inter, alone, &merged);
	BARE(Comm_split, merged, alone ? MPI_UNDEFINED : 0, 0, &none);
	if (!alone)
		BARE(Barrier, none);
	BARE(Comm_free, &inter);
}

/* MPI-IO is made of other MPI calls, which must not be counted. */
static void files_and_windows(const char *directory)
{
	char path[4096];
	MPI_File file;
	MPI_Win window;
	int *shared;

	snprintf(path, sizeof(path), "%s/file", directory);
	BARE(File_open, WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
	     MPI_INFO_NULL, &file);
	BARE(File_write_at_all, file, (MPI_Offset)8 * rank, out, 2, MPI_INT, statuses);
	BARE(Barrier, WORLD); /* another rank may still be writing this one's part */
	BARE(File_read_at, file, (MPI_Offset)8 * rank, in, 2, MPI_INT, statuses);
	BARE(File_close, &file);
	BARE(Win_allocate, 64, 4, MPI_INFO_NULL, WORLD, &shared, &window);
	*shared = rank;
	BARE(Win_fence, 0, window);
	BARE(Get_accumulate, out, 1, MPI_INT, in + 2, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_SUM,
	     window);
	BARE(Win_fence, 0, window);
	BARE(Win_free, &window);
	digest();
}

/* Each thread's messages have their own size, so requests that are mixed up show. */
static void *exchange(void *argument)
{
	const int tag = *(int *)argument;
	MPI_Request own[2 * MANY];
	int got[MANY][THREADS];

	for (int i = 0; i < MANY; i++) {
		BARE(Irecv, got[i], THREADS, MPI_INT, previous, tag, WORLD, &own[i]);
		DO(Isend, to(next, 4 * tag), 0, out, tag, MPI_INT, next, tag, WORLD,
		   &own[MANY + i]);
	}
	for (int i = 0; i < MANY; i++) {
		DO(Wait, 0, 4 * tag, &own[i], MPI_STATUS_IGNORE);
		BARE(Wait, &own[MANY + i], MPI_STATUS_IGNORE);
	}
	return NULL;
}

static void threads(void)
{
	pthread_t all[THREADS];
	int tags[THREADS];

	for (int i = 0; i < THREADS; i++) {
		tags[i] = i + 1;
		pthread_create(&all[i], NULL, exchange, &tags[i]);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
}

static void large_counts(void)
{
#if MPI_VERSION >= 4
	const MPI_Count wide[] = { 1, 2, 3 };
	const MPI_Aint wide_places[] = { 0, 16, 32 };

	fprintf(log_file, "call MPI_Allgatherv %d 24\n", 4 * counts[rank]);
	MPI_Allgatherv_c(out, wide[rank], MPI_INT, in, wide, wide_places, MPI_INT, WORLD);
	digest();
#endif
}

int main(int argc, char **argv)
{
	char path[4096];
	int provided;

	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	MPI_Comm_rank(WORLD, &rank);
	next = (rank + 1) % RANKS;
	previous = (rank + RANKS - 1) % RANKS;
	snprintf(path, sizeof(path), "%s/%d", argv[1], rank);
	log_file = fopen(path, "w");
	if (!log_file || provided != MPI_THREAD_MULTIPLE)
		return 1;
	for (int i = 0; i < ROOM; i++)
		out[i] = 1000 * rank + i;
	fprintf(log_file, "call MPI_Init_thread 0 0\ncall MPI_Finalize 0 0\n");
	modes();
	nothing_moves();
	errors();
	completions();
	persistent();
	probes();
	rooted();
	rootless();
	derived();
	between_groups();
	files_and_windows(argv[1]);
	large_counts();
	threads();
	MPI_Finalize();
	return fclose(log_file);
}
