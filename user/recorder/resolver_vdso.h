/* SPDX-License-Identifier: GPL-2.0-only */
/* The vDSO has no file, so it is copied from memory. */
#pragma once

#include "recorder/resolver.h"
#include "recorder/resolver_spawner.h"

/* A sealed memfd that holds the vDSO which the job names. */
MUST_CHECK struct error *vdso_copy(const struct spawner *spawner, const struct resolver_job *job,
				   int *memfd);

/* The life of the spawner's child for ASK_VDSO32. */
_Noreturn void vdso_serve_32_bit(int channel);
