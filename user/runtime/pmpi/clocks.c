// SPDX-License-Identifier: GPL-2.0-only
/*
 * Rank 0 exchanges messages with the first rank of each other clock, and keeps the quickest round
 * trip. Ranks that share a clock get the same offset, so that no error comes between them.
 */
#include "runtime/pmpi/clocks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "recorder/mpi_preload.h"
#include "runtime/mpi/note.h"
#include "runtime/pmpi/api.h"
#include "runtime/pmpi/job.h"
#include "runtime/pmpi/meeting.h"

#define ROUND_TRIPS 16

/* As MPI_INT64_T. */
struct offset {
	int64_t time_ns, offset_ns, error_ns;
};

static bool is_announced;
static enum verdict verdict;
static int own_rank, ranks;
static MPI_Comm private;
static int64_t own_leader; /* the first rank with this one's clock */

/* Only at rank 0, by rank. */
static int64_t *leaders;
static struct offset *offsets;

static uint64_t mix_file(uint64_t hash, const char *path)
{
	char text[256] = "";
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0)
		hash = job_mix_text(hash, text);
	if (fd >= 0)
		close(fd);
	return hash;
}

/* A clock is a boot of a host, and the offsets of a time namespace. */
static uint64_t clock_identity(void)
{
	char host[256] = "";

	gethostname(host, sizeof(host) - 1);
	return mix_file(mix_file(job_mix_text(0, host), "/proc/sys/kernel/random/boot_id"),
			"/proc/self/timens_offsets");
}

void clocks_announce(void)
{
	const char *directory = getenv(MPI_MEETING_VARIABLE);

	is_announced = directory && hprof_is_traced();
	if (is_announced)
		meeting_arrive(directory, clock_identity());
}

static struct offset ask(int rank)
{
	struct offset best = { .error_ns = INT64_MAX };

	for (int i = 0; i < ROUND_TRIPS; i++) {
		const int64_t sent_ns = (int64_t)monotonic_ns();
		int64_t theirs_ns = 0;

		mpi.Send(NULL, 0, mpi.byte, rank, 0, private);
		mpi.Recv(&theirs_ns, 1, mpi.int64, rank, 0, private, MPI_STATUS_IGNORE);

		const int64_t half_ns = ((int64_t)monotonic_ns() - sent_ns + 1) / 2;

		if (half_ns < best.error_ns)
			best = (struct offset){ theirs_ns, sent_ns + half_ns - theirs_ns, half_ns };
	}
	return best;
}

static void answer(void)
{
	for (int i = 0; i < ROUND_TRIPS; i++) {
		mpi.Recv(NULL, 0, mpi.byte, 0, 0, private, MPI_STATUS_IGNORE);

		const int64_t now_ns = (int64_t)monotonic_ns();

		mpi.Send(&now_ns, 1, mpi.int64, 0, 0, private);
	}
}

static void measure(void)
{
	struct offset own = { (int64_t)monotonic_ns(), 0, 0 };

	if (verdict == VERDICT_MANY_CLOCKS) {
		for (int rank = 0; !own_rank && rank < ranks; rank++)
			offsets[rank] = !rank			? own
					: leaders[rank] == rank ? ask(rank)
								: offsets[leaders[rank]];
		if (own_rank && own_leader == own_rank)
			answer();
		mpi.Scatter(offsets, 3, mpi.int64, &own, 3, mpi.int64, 0, private);
	}
	hprof_emit_clock_offset(own.time_ns, own.offset_ns, own.error_ns);
}

/* Turns each rank's clock into the first rank that has it. Without memory, each stands alone. */
static void choose_leaders(void)
{
	struct map firsts = { 0 };

	for (int rank = 0; rank < ranks; rank++) {
		const uint64_t clock = leaders[rank], first = map_get(&firsts, clock, 0);

		leaders[rank] = first ? (int64_t)first - 1 : rank;
		if (!first && !map_put(&firsts, clock, 0, rank + 1))
			continue;
	}
	map_free(&firsts);
}

static bool group_by_clock(void)
{
	const int64_t clock = (int64_t)clock_identity();
	int64_t has_memory = true;

	if (mpi.Comm_dup(mpi.world, &private))
		return false;
	if (!own_rank) {
		leaders = calloc(ranks, sizeof(*leaders));
		offsets = calloc(ranks, sizeof(*offsets));
		has_memory = leaders && offsets;
	}
	mpi.Bcast(&has_memory, 1, mpi.int64, 0, private);
	if (!has_memory)
		return false;
	mpi.Gather(&clock, 1, mpi.int64, leaders, 1, mpi.int64, 0, private);
	if (leaders)
		choose_leaders();
	mpi.Scatter(leaders, 1, mpi.int64, &own_leader, 1, mpi.int64, 0, private);
	return true;
}

void clocks_start(int rank, int size)
{
	if (!is_announced)
		return;
	own_rank = rank;
	ranks = size;
	verdict = meeting_leave(size);
	if (verdict == VERDICT_MANY_CLOCKS && !group_by_clock())
		verdict = VERDICT_SOME_ABSENT;
	if (verdict != VERDICT_SOME_ABSENT)
		measure();
	else
		NOTE("the clocks of the ranks were not compared, which matters only across hosts; trace all ranks into one directory that they share");
}

void clocks_stop(void)
{
	if (verdict == VERDICT_ONE_CLOCK || verdict == VERDICT_MANY_CLOCKS)
		measure();
	if (verdict == VERDICT_MANY_CLOCKS)
		mpi.Comm_free(&private);
	free(leaders);
	free(offsets);
}
