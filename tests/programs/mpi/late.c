// SPDX-License-Identifier: GPL-2.0-only
/*
 * late SCENE...: in each, rank 1 of 3 dawdles and others wait for it. A busy machine stretches and
 * shrinks those waits, so each rank prints when it came to its call and when it left:
 * "SCENE RANK CAME_NS LEFT_NS", by the wall clock, which a time namespace does not move.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LATE 1
#define DELAY_NS 60000000
#define COMMON_NS 10000000
#define SCENE __attribute__((noinline, noclone))

static int rank, value, result;
static MPI_Comm backwards, pair;
static long long came_ns, left_ns;
static volatile unsigned long sink;

static long long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

#define BURN(ns)                                                  \
	for (long long end = now(CLOCK_THREAD_CPUTIME_ID) + (ns); \
	     now(CLOCK_THREAD_CPUTIME_ID) < end;)                 \
		for (int i = 0; i < 100000; i++)                  \
			sink += i;

#define TIMED(call)                            \
	do {                                   \
		came_ns = now(CLOCK_REALTIME); \
		call;                          \
		left_ns = now(CLOCK_REALTIME); \
	} while (0)

SCENE static void dawdle(void){
	BURN(DELAY_NS) /* the cause */
}

/* It comes last, so it is what the late rank runs as the wait ends, and yet it is not to blame. */
SCENE static void common_work(void){ BURN(COMMON_NS) }

SCENE static void late_sender(void)
{
	if (rank == LATE)
		TIMED(MPI_Send(&value, 1, MPI_INT, 0, 7, MPI_COMM_WORLD));
	else if (rank == 0)
		TIMED(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
			       MPI_STATUS_IGNORE));
}

SCENE static void late_sender_to_probe(void)
{
	if (rank == LATE)
		TIMED(MPI_Send(&value, 1, MPI_INT, 0, 7, MPI_COMM_WORLD));
	if (rank)
		return;
	TIMED(MPI_Probe(LATE, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
	MPI_Recv(&value, 1, MPI_INT, LATE, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

SCENE static void late_sender_to_waitall(void)
{
	MPI_Request requests[2];
	MPI_Status statuses[2];

	if (rank != 2) {
		TIMED(MPI_Send(&value, 1, MPI_INT, 0, 7, backwards));
		return;
	}
	MPI_Irecv(&value, 1, MPI_INT, 1, 7, backwards, &requests[0]);
	MPI_Irecv(&result, 1, MPI_INT, 2, 7, backwards, &requests[1]);
	TIMED(MPI_Waitall(2, requests, statuses));
}

SCENE static void late_receiver(void)
{
	if (rank == LATE)
		TIMED(MPI_Recv(&value, 1, MPI_INT, 2, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
	else if (rank == 2)
		TIMED(MPI_Ssend(&value, 1, MPI_INT, LATE, 7, MPI_COMM_WORLD));
}

SCENE static void late_receiver_to_wait(void)
{
	MPI_Request request;

	if (rank == LATE)
		TIMED(MPI_Recv(&value, 1, MPI_INT, 0, 7, pair, MPI_STATUS_IGNORE));
	if (rank)
		return;
	MPI_Issend(&value, 1, MPI_INT, LATE, 7, pair, &request);
	TIMED(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

SCENE static void barrier(void)
{
	if (rank != 2)
		TIMED(MPI_Barrier(pair));
}

SCENE static void n_to_n(void)
{
	TIMED(MPI_Allreduce(&value, &result, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
}

SCENE static void n_to_n_to_wait(void)
{
	MPI_Request request;

	if (rank == LATE)
		TIMED(MPI_Iallreduce(&value, &result, 1, MPI_INT, MPI_SUM, backwards, &request));
	else
		MPI_Iallreduce(&value, &result, 1, MPI_INT, MPI_SUM, backwards, &request);
	if (rank == LATE)
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	else
		TIMED(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

SCENE static void late_broadcast(void)
{
	TIMED(MPI_Bcast(&value, 1, MPI_INT, LATE, MPI_COMM_WORLD));
}

SCENE static void early_reduce(void)
{
	TIMED(MPI_Reduce(&value, &result, 1, MPI_INT, MPI_SUM, 0, backwards));
}

SCENE static void killed(void)
{
	if (rank == LATE)
		raise(SIGKILL);
}

#define NAMED(scene)          \
	{                     \
#scene, scene \
	}

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	NAMED(late_sender),
	NAMED(late_sender_to_probe),
	NAMED(late_sender_to_waitall),
	NAMED(late_receiver),
	NAMED(late_receiver_to_wait),
	NAMED(barrier),
	NAMED(n_to_n),
	NAMED(n_to_n_to_wait),
	NAMED(late_broadcast),
	NAMED(early_reduce),
	NAMED(killed),
};

SCENE static void play(size_t scene)
{
	came_ns = left_ns = 0;
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == LATE)
		dawdle();
	common_work();
	scenes[scene].play();
	printf("%s %d %lld %lld\n", scenes[scene].name, rank, came_ns, left_ns);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &backwards);
	MPI_Comm_split(MPI_COMM_WORLD, rank == 2, rank, &pair);
	for (int i = 1; i < argc; i++)
		for (size_t scene = 0; scene < sizeof(scenes) / sizeof(*scenes); scene++)
			if (!strcmp(argv[i], scenes[scene].name))
				play(scene);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
