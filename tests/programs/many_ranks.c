// SPDX-License-Identifier: GPL-2.0-only
/* Plays the ranks of a large job one after another, without MPI: a ring, and all tell rank 0. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hprof/emit.h>

static void call(const char *name, int peer, uint64_t bytes)
{
	const uint32_t region = hprof_define_region(HPROF_REGION_MPI, name, NULL, 0);

	hprof_emit_enter(region, NULL);
	if (bytes)
		hprof_emit_message(HPROF_TRACE_SEND, &(struct hprof_message){
							     .communicator = HPROF_WORLD,
							     .peer = peer,
							     .sent = bytes,
						     });
	hprof_emit_leave(region);
}

int main(int argc, char **argv)
{
	const int size = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;

	for (int rank = 0; rank < size; rank++) {
		if (fork()) {
			wait(NULL);
			continue;
		}
		hprof_emit_rank(rank, size, 1);
		call("MPI_Send", (rank + 1) % size, 1 << 20);
		call("MPI_Send", 0, 8);
		call("MPI_Finalize", 0, 0);
		break;
	}
	return 0;
}
