/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One way to speak SQL to SQLite and to PostgreSQL. Statements are in what both understand, and
 * take their values as $1, $2... A connection serves one thread at a time.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct sql;

struct sql_value {
	enum {
		SQL_END,
		SQL_NULL,
		SQL_INTEGER,
		SQL_STRING
	} kind;
	int64_t integer;
	const char *text; /* UTF-8 */
};

static inline struct sql_value sql_integer(int64_t integer)
{
	return (struct sql_value){ .kind = SQL_INTEGER, .integer = integer };
}

/* NULL for NULL. */
static inline struct sql_value sql_string(const char *text)
{
	return (struct sql_value){ .kind = text ? SQL_STRING : SQL_NULL, .text = text };
}

/* NULL for 0. */
static inline struct sql_value sql_nonzero(int64_t integer)
{
	return (struct sql_value){ .kind = integer ? SQL_INTEGER : SQL_NULL, .integer = integer };
}

/* A statement's values. One without any takes NULL. */
#define SQL_VALUES(...) ((const struct sql_value[]){ __VA_ARGS__, { 0 } })

struct sql_cell {
	int kind;
	int64_t integer; /* of a string, where it is in `texts` */
};

/* A whole answer, in memory. Zeroed, it is empty. */
struct sql_rows {
	size_t count, column_count;
	size_t at;	/* counted from 1 */
	size_t changed; /* by an INSERT, UPDATE or DELETE */
	VECTOR(struct sql_cell) cells;
	struct buffer texts;
};

/* Of any kind, so that it may hold a password. */
bool sql_is_url(const char *location);

/* Appends a path or a URL as it may be shown: without a password. Returns the buffer's text. */
const char *sql_put_location(struct buffer *to, const char *location);

/* A path is SQLite's, and postgresql://... PostgreSQL's. A missing file is ENOENT, or is made. */
MUST_CHECK struct error *sql_open(const char *location, bool creates, struct sql **sql);
void sql_close(struct sql *sql);

bool sql_is_postgres(const struct sql *sql);

/* Whether its server went away, so that it must be opened anew. */
bool sql_is_broken(const struct sql *sql);

/*
 * Replaces `rows`, which may be NULL, with the answer. Errors that a later try may not meet, such
 * as a lost server or a lock that is never released, are EAGAIN.
 */
MUST_CHECK struct error *sql_query(struct sql *sql, struct sql_rows *rows, const char *statement,
				   const struct sql_value *values);

/*
 * The same for a statement with "IN ...", and any number of distinct values for that list. They are
 * asked for in batches, and an ORDER BY holds within each.
 */
MUST_CHECK struct error *sql_query_among(struct sql *sql, struct sql_rows *rows,
					 const char *statement, const struct sql_value *values,
					 const struct sql_value *among, size_t count);

/* The first column of the first row, or 0. */
MUST_CHECK struct error *sql_query_integer(struct sql *sql, int64_t *integer, const char *statement,
					   const struct sql_value *values);

/* The ID that `find` gives, if need be after `add`, which must not fail if another comes first. */
MUST_CHECK struct error *sql_find_or_add(struct sql *sql, int64_t *id, const char *find,
					 const char *add, const struct sql_value *values);

/* Steps to the first row, and then on. */
static inline bool sql_next(struct sql_rows *rows)
{
	return ++rows->at <= rows->count;
}

/* Columns count from 0. A NULL gives 0, or NULL. PostgreSQL's sum() needs a CAST to BIGINT. */
int64_t sql_integer_at(const struct sql_rows *rows, size_t column);
const char *sql_string_at(const struct sql_rows *rows, size_t column);
struct sql_value sql_value_at(const struct sql_rows *rows, size_t column);

/* Also serves as SCOPED(sql_rows_free). */
void sql_rows_free(struct sql_rows *rows);

/* Appends `count` rows of `width` values each: by COPY where there is that. For a transaction. */
MUST_CHECK struct error *sql_load(struct sql *sql, const char *table, const char *columns,
				  const struct sql_value *values, size_t width, size_t count);

enum sql_access {
	SQL_READ,      /* sees one moment */
	SQL_WRITE,     /* beside other writers, where the database can do that */
	SQL_EXCLUSIVE, /* with no other writer at work */
};

/* Transactions do not nest. Write: TRY(sql_begin(...)); return sql_end(sql, work(...)); */
MUST_CHECK struct error *sql_begin(struct sql *sql, enum sql_access access);

/* Commits if `error` is NULL, and else rolls back. Returns it, or the commit's own. */
MUST_CHECK struct error *sql_end(struct sql *sql, struct error *error);
