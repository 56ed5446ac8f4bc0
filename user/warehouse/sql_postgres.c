// SPDX-License-Identifier: GPL-2.0-only
/* PostgreSQL. No statement is prepared and no lock outlasts its transaction, as poolers want it. */
#include "base/library.h"
#include "warehouse/sql_driver.h"

#define FEATURE "A warehouse in PostgreSQL"

#if __has_include(<postgresql/libpq-fe.h>)
#include <postgresql/libpq-fe.h>
#elif __has_include(<libpq-fe.h>)
#include <libpq-fe.h>
#endif

#ifdef LIBPQ_FE_H
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"

#define OLDEST_VERSION 110000 /* the first with hash partitions */
#define CONNECT_TIMEOUT_S "30"
#define COPY_PIECE (256 * KIB)

/* Writers share this advisory lock, and prune has it alone. It is "hprof" in ASCII. */
#define WRITERS_LOCK "448563146598"

/* From the catalogue pg_type. */
enum {
	TYPE_BIGINT = 20,
	TYPE_SMALLINT = 21,
	TYPE_INTEGER = 23,
	TYPE_TEXT = 25,
};

/* clang-format off */
#define FUNCTIONS(each) \
	each(conninfoParse) each(conninfoFree) each(connectdbParams) each(status) each(finish) \
	each(errorMessage) each(serverVersion) each(setNoticeProcessor) each(execParams) \
	each(resultStatus) each(resultErrorField) each(clear) each(ntuples) each(nfields) \
	each(ftype) each(getisnull) each(getvalue) each(cmdTuples) each(putCopyData) \
	each(putCopyEnd) each(getResult) each(parameterStatus)
/* clang-format on */

#define DECLARE(name) LIBRARY_MEMBER(PQ, name)
#define BIND(name) LIBRARY_FUNCTION(pq, PQ, name)

static struct {
	FUNCTIONS(DECLARE)
} pq;

DEFINE_DROP(result, PGresult, pq.clear)

static bool is_broken(const struct sql *sql)
{
	return pq.status(sql->connection) != CONNECTION_OK;
}

static int code_of(const char *state)
{
	/* Connections, rollbacks, resources, locks and the operator. */
	static const char *const passing[] = { "08", "40", "53", "55P03", "57" };

	if (!strcmp(state, "53100"))
		return ENOSPC;
	if (!strcmp(state, "42501") || !strcmp(state, "25006"))
		return EACCES;
	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		if (text_starts_with(state, passing[i]))
			return EAGAIN;
	return EIO;
}

/* `result` may be NULL. */
static struct error *failure(const struct sql *sql, const PGresult *result)
{
	const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
	const char *said = pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
				   ?: pq.errorMessage(sql->connection);

	return error_coded(is_broken(sql) ? EAGAIN : code_of(state ?: ""), "%s: %.*s",
			   sql_name(sql), (int)strcspn(said, "\n"), said);
}

static struct error *send_statement(struct sql *sql, const char *statement,
				    const struct sql_value *values, PGresult **result)
{
	const size_t count = sql_count_values(values);
	SCOPED(drop_memory) Oid *types = calloc(count + 1, sizeof(*types));
	SCOPED(drop_memory) const char **texts = calloc(count + 1, sizeof(*texts));
	SCOPED(drop_memory) char(*digits)[24] = calloc(count + 1, sizeof(*digits));

	TRY_ALLOC(types && texts && digits);
	for (size_t i = 0; values && i < count; i++) {
		if (values[i].kind == SQL_STRING) {
			types[i] = TYPE_TEXT;
			texts[i] = values[i].text;
		} else if (values[i].kind == SQL_INTEGER) {
			snprintf(digits[i], sizeof(digits[i]), "%" PRId64, values[i].integer);
			types[i] = TYPE_BIGINT;
			texts[i] = digits[i];
		}
	}
	*result =
		pq.execParams(sql->connection, statement, (int)count, types, texts, NULL, NULL, 0);
	return NULL;
}

static struct sql_value cell_of(const PGresult *result, int row, int column)
{
	const char *text = pq.getvalue(result, row, column);
	Oid type = pq.ftype(result, column);

	if (pq.getisnull(result, row, column))
		return sql_string(NULL);
	if (type == TYPE_BIGINT || type == TYPE_INTEGER || type == TYPE_SMALLINT)
		return sql_integer(strtoll(text, NULL, 10));
	return sql_string(text);
}

static struct error *query(struct sql *sql, struct sql_rows *rows, const char *statement,
			   const struct sql_value *values)
{
	SCOPED(drop_result) PGresult *result = NULL;

	TRY(send_statement(sql, statement, values, &result));
	if (pq.resultStatus(result) != PGRES_COMMAND_OK &&
	    pq.resultStatus(result) != PGRES_TUPLES_OK)
		return failure(sql, result);

	const int count = pq.ntuples(result), columns = pq.nfields(result);

	rows->column_count = columns;
	rows->changed += strtoull(pq.cmdTuples(result), NULL, 10);
	for (int row = 0; row < count; row++, rows->count++)
		for (int column = 0; column < columns; column++)
			TRY_ALLOC(sql_rows_add(rows, cell_of(result, row, column)));
	return NULL;
}

/* In COPY's text format. */
static void put_field(struct buffer *to, const struct sql_value *value, char end)
{
	if (value->kind == SQL_INTEGER)
		buffer_printf(to, "%" PRId64, value->integer);
	else if (value->kind == SQL_NULL)
		buffer_printf(to, "\\N");
	for (const char *at = value->text; at && *at; at++)
		if (strchr("\\\t\n\r", *at))
			buffer_printf(to, "\\%03o", *at);
		else
			buffer_put_u8(to, *at);
	buffer_put_u8(to, end);
}

static bool send_rows(struct sql *sql, const struct sql_value *values, size_t width, size_t count)
{
	SCOPED(buffer_free) struct buffer piece = { 0 };

	for (size_t row = 0; row < count; row++) {
		for (size_t i = 0; i < width; i++)
			put_field(&piece, values++, i + 1 < width ? '\t' : '\n');
		if (piece.size < COPY_PIECE && row + 1 < count)
			continue;
		if (piece.failed ||
		    pq.putCopyData(sql->connection, (char *)piece.bytes, (int)piece.size) != 1)
			return false;
		piece.size = 0;
	}
	return true;
}

static struct error *load(struct sql *sql, const char *table, const char *columns,
			  const struct sql_value *values, size_t width, size_t count)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(drop_result) PGresult *start = NULL;

	buffer_printf(&text, "COPY %s (%s) FROM STDIN", table, columns);
	TRY_ALLOC(*buffer_text(&text));
	TRY(send_statement(sql, buffer_text(&text), NULL, &start));
	if (pq.resultStatus(start) != PGRES_COPY_IN)
		return failure(sql, start);
	if (pq.putCopyEnd(sql->connection,
			  send_rows(sql, values, width, count) ? NULL : "cannot send the rows") !=
	    1)
		return failure(sql, NULL);

	SCOPED(drop_result) PGresult *end = pq.getResult(sql->connection);

	/* The next statement discards whatever results are left. */
	return pq.resultStatus(end) == PGRES_COMMAND_OK ? NULL : failure(sql, end);
}

static struct error *begin(struct sql *sql, enum sql_access access)
{
	char patience[64];

	if (access == SQL_READ)
		return sql_query(sql, NULL, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
				 NULL);
	snprintf(patience, sizeof(patience), "SET LOCAL lock_timeout = '%ds'", SQL_PATIENCE_S);
	/* After waiting for another writer, a statement must see what that wrote. */
	TRY(sql_query(sql, NULL, "BEGIN ISOLATION LEVEL READ COMMITTED", NULL));
	TRY(sql_query(sql, NULL, patience, NULL));
	return sql_query(sql, NULL,
			 access == SQL_WRITE ? "SELECT pg_advisory_xact_lock_shared(" WRITERS_LOCK
					       ")"
					     : "SELECT pg_advisory_xact_lock(" WRITERS_LOCK ")",
			 NULL);
}

static void disconnect(struct sql *sql)
{
	pq.finish(sql->connection);
}

static void ignore_notice(UNUSED void *context, UNUSED const char *text)
{
}

/* libpq's own complaints quote the URL, with its password. */
static struct error *check_url(const struct sql *sql, const char *url)
{
	PQconninfoOption *options = url_is_ambiguous(url) ? NULL : pq.conninfoParse(url, NULL);

	pq.conninfoFree(options);
	if (options)
		return NULL;
	return error_coded(
		EINVAL,
		"%s is not a valid URL; write postgresql://USER@HOST:PORT/DATABASE, with any @ / ? & or %% in a name or password percent-encoded",
		sql_name(sql));
}

/* Another would serve until the first name that it cannot spell, and then refuse that run. */
static struct error *check_encoding(const struct sql *sql)
{
	const char *encoding = pq.parameterStatus(sql->connection, "server_encoding");

	if (!encoding || !strcmp(encoding, "UTF8") || !strcmp(encoding, "SQL_ASCII"))
		return NULL;
	return error_coded(
		ENOTSUP,
		"%s has the encoding %s, which cannot hold every name; make one with createdb -E UTF8 --locale C -T template0",
		sql_name(sql), encoding);
}

struct error *postgres_connect(struct sql *sql, const char *url)
{
	static const struct sql_driver driver = { query, load, begin, is_broken, disconnect };
	static const char *const files[] = { "libpq.so.5", NULL };
	static const struct library_function functions[] = { FUNCTIONS(BIND){ 0 } };
	static struct library library = {
		.feature = FEATURE, .package = "libpq5", .files = files, .functions = functions
	};
	/* The URL overrules what comes before it. */
	const char *const keys[] = { "connect_timeout", "fallback_application_name", "dbname",
				     "client_encoding", NULL };
	const char *const values[] = { getenv("PGCONNECT_TIMEOUT") ?: CONNECT_TIMEOUT_S, "hprof",
				       url, "UTF8", NULL };

	TRY(library_load(&library));
	TRY(check_url(sql, url));
	TRY_ALLOC(sql->connection = pq.connectdbParams(keys, values, true));
	sql->driver = &driver;
	if (is_broken(sql))
		return error_wrap(failure(sql, NULL), "cannot reach the warehouse");
	pq.setNoticeProcessor(sql->connection, ignore_notice, NULL);
	if (pq.serverVersion(sql->connection) < OLDEST_VERSION)
		return error_coded(ENOTSUP,
				   "%s is too old for a warehouse; use PostgreSQL 11 or later",
				   sql_name(sql));
	TRY(check_encoding(sql));
	/* Until a table is analyzed, the planner would gather and sort all runs to find the last.
	 */
	return sql_query(sql, NULL, "SET enable_bitmapscan = off", NULL);
}
#else
struct error *postgres_connect(UNUSED struct sql *sql, UNUSED const char *url)
{
	return library_left_out(FEATURE, "libpq-dev");
}
#endif
