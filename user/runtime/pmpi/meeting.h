/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Whether all ranks of a job are traced. MPI cannot be asked: a rank without the wrappers would
 * never answer, or take the question for a message of the program's.
 *
 * So each leaves a card in a directory before MPI_Init. Afterwards one of them counts the cards,
 * and all follow the first verdict that is written. If they do not see the same directory, none
 * finds all cards, and the verdicts agree again.
 */
#pragma once

#include <stdint.h>

enum verdict {
	VERDICT_SOME_ABSENT = 'a',
	VERDICT_ONE_CLOCK = 'o',
	VERDICT_MANY_CLOCKS = 'm',
};

void meeting_arrive(const char *directory, uint64_t clock);

/* The last to leave removes the directory. */
enum verdict meeting_leave(int ranks);
