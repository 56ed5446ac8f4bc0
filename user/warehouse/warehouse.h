/* SPDX-License-Identifier: GPL-2.0-only */
/* A database of runs' summaries, and a directory of their raw files. docs/schema.md has both. */
#pragma once

#include "base/strings.h"
#include "warehouse/sql.h"

#define WAREHOUSE_VERSION 1
#define DEFAULT_WAREHOUSE "hprof.db"

struct warehouse_options {
	const char *location;	   /* a path, or a postgresql:// URL */
	const char *raw_directory; /* NULL for the one that the warehouse knows */
	bool creates;		   /* if there is none; otherwise that is ENOENT */
};

/* One connection, for one thread at a time. Threads and processes may each have their own. */
struct warehouse {
	struct sql *sql;
	char *name;	     /* its location, without a password */
	char *raw_directory; /* its own, below the one that the user named */
	bool raw_is_beside;  /* an SQLite file, whoever opens that */

	struct map known_symbols; /* from a digest to an ID */
};

/* Fills the zeroed `warehouse`, which needs closing also after a failure. */
MUST_CHECK struct error *warehouse_open(struct warehouse *warehouse,
					const struct warehouse_options *options);

/* A row of the table `warehouse`. Reading replaces `value`, with nothing if there is none. */
MUST_CHECK struct error *warehouse_get(struct warehouse *warehouse, const char *name,
				       struct buffer *value);
MUST_CHECK struct error *warehouse_set(struct warehouse *warehouse, const char *name,
				       const char *value);

/* Also serves as SCOPED(warehouse_close). */
void warehouse_close(struct warehouse *warehouse);
