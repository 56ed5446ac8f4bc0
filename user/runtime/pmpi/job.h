/* SPDX-License-Identifier: GPL-2.0-only */
/* This rank's life in its job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Between MPI_Init and MPI_Finalize. */
bool job_is_running(void);

void job_note_no_memory(void);

/* One step of a hash that is the same on every host. */
static inline uint64_t job_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 + value + 1;
	return (hash ^ hash >> 32) * 0x94d049bb133111eb;
}

static inline uint64_t job_mix_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = job_mix(hash, (unsigned char)*text++);
	return hash;
}
