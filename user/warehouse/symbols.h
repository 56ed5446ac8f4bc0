/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables that give names their IDs. Their rows never change, and are never removed. */
#pragma once

#include "warehouse/raw.h"
#include "warehouse/summary.h"

struct digest symbol_digest(enum symbol_kind kind, const char *name);

/*
 * Within a transaction that writes: each adds what is new, and fills `ids`, by total or by row.
 * They add in sorted order, so writers that call them in the same order never deadlock.
 */
MUST_CHECK struct error *intern_events(struct warehouse *warehouse,
				       const struct run_summary *summary, int64_t *ids);
MUST_CHECK struct error *intern_symbols(struct warehouse *warehouse,
					const struct run_summary *summary, int64_t *ids);
