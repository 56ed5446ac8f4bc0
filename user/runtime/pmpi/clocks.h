/* SPDX-License-Identifier: GPL-2.0-only */
/* How far each host's clock is from rank 0's, at the start and the end of a traced job. */
#pragma once

/* Before MPI_Init, after it, and before MPI_Finalize. */
void clocks_announce(void);
void clocks_start(int rank, int size);
void clocks_stop(void);
