/* SPDX-License-Identifier: GPL-2.0-only */
/* What each database provides to sql.c. */
#pragma once

#include "warehouse/sql.h"

/* How long a statement waits for a lock. */
#define SQL_PATIENCE_S 120

struct sql_driver {
	/* Appends to `rows`. */
	struct error *(*query)(struct sql *sql, struct sql_rows *rows, const char *statement,
			       const struct sql_value *values);
	struct error *(*load)(struct sql *sql, const char *table, const char *columns,
			      const struct sql_value *values, size_t width, size_t count);
	struct error *(*begin)(struct sql *sql, enum sql_access access);
	bool (*is_broken)(const struct sql *sql);
	void (*close)(struct sql *sql);
};

struct sql {
	const struct sql_driver *driver; /* NULL until there is something to close */
	void *connection;
	struct buffer name;
	bool is_postgres;
};

MUST_CHECK struct error *sqlite_connect(struct sql *sql, const char *path, bool creates);
MUST_CHECK struct error *postgres_connect(struct sql *sql, const char *url);

/* Whether an @ or a / in its password could make a part of that pass for a host or a database. */
bool url_is_ambiguous(const char *url);

/* Cells fill the rows from left to right. False if memory ran out. */
MUST_CHECK bool sql_rows_add(struct sql_rows *rows, struct sql_value value);

size_t sql_count_values(const struct sql_value *values);

static inline const char *sql_name(const struct sql *sql)
{
	return (const char *)sql->name.bytes;
}
