// SPDX-License-Identifier: GPL-2.0-only
/*
 * SQLite. Its journal is left as it is: a write-ahead log is unsafe on the network file systems
 * where clusters keep their files.
 */
#include "base/library.h"
#include "warehouse/sql_driver.h"

#define FEATURE "A warehouse in a file"

#if __has_include(<sqlite3.h>)
#include <errno.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "base/strings.h"

#define OLDEST_VERSION 3024000 /* the first with ON CONFLICT */
#define MAX_PREPARED 256

/* clang-format off */
#define FUNCTIONS(each) \
	each(libversion) each(libversion_number) each(open_v2) each(close) each(busy_timeout) \
	each(errmsg) each(errcode) each(system_errno) each(prepare_v2) each(bind_int64) \
	each(bind_text) each(bind_null) each(step) each(reset) each(finalize) each(changes) \
	each(column_count) each(column_type) each(column_int64) each(column_text)
/* clang-format on */

#define DECLARE(name) LIBRARY_MEMBER(sqlite3_, name)
#define BIND(name) LIBRARY_FUNCTION(sqlite, sqlite3_, name)

static struct {
	FUNCTIONS(DECLARE)
} sqlite;

struct connection {
	sqlite3 *handle;
	struct strings texts;
	struct map prepared; /* by the address of the text */
};

static struct error *failure(const struct sql *sql)
{
	sqlite3 *handle = ((struct connection *)sql->connection)->handle;
	const char *name = sql_name(sql), *said = sqlite.errmsg(handle);

	switch (sqlite.errcode(handle)) {
	case SQLITE_NOMEM:
		return error_no_memory();
	case SQLITE_BUSY:
		return error_coded(EAGAIN, "%s is locked by another process; try again", name);
	case SQLITE_FULL:
		return error_coded(ENOSPC, "cannot write %s: %s; make room", name, said);
	case SQLITE_READONLY:
		return error_coded(EACCES, "cannot write %s; it and its directory must be writable",
				   name);
	case SQLITE_NOTADB:
		return error_coded(EIO, "%s is not a warehouse; name one with --db", name);
	case SQLITE_CORRUPT:
		return error_coded(EIO, "%s is damaged (%s); restore it from a backup", name, said);
	case SQLITE_CANTOPEN:
		return error_os(sqlite.system_errno(handle) ?: EIO, "cannot open %s", name);
	case SQLITE_IOERR:
		return error_os(sqlite.system_errno(handle) ?: EIO, "cannot use %s", name);
	default:
		return error_coded(EIO, "%s: %s", name, said);
	}
}

static void forget_statements(struct connection *connection)
{
	map_for_each(entry, &connection->prepared)
		sqlite.finalize(map_entry_pointer(entry));
	map_free(&connection->prepared);
	strings_free(&connection->texts);
}

static struct error *prepare(struct sql *sql, const char *text, sqlite3_stmt **statement)
{
	struct connection *connection = sql->connection;

	if (connection->prepared.count == MAX_PREPARED)
		forget_statements(connection);
	TRY_ALLOC(text = strings_intern(&connection->texts, text));
	*statement = map_get_pointer(&connection->prepared, (uintptr_t)text, 0);
	if (*statement)
		return NULL;

	SCOPED(drop_memory) char *numbered = strdup(text);

	TRY_ALLOC(numbered);
	/* To SQLite $2 is a name, whose number depends on where it first stands. */
	for (char *dollar = numbered; (dollar = strchr(dollar, '$'));)
		*dollar = '?';
	if (sqlite.prepare_v2(connection->handle, numbered, -1, statement, NULL))
		return failure(sql);
	if (map_put_pointer(&connection->prepared, (uintptr_t)text, 0, *statement))
		return NULL;
	sqlite.finalize(*statement);
	return error_no_memory();
}

static int bind_value(sqlite3_stmt *statement, int number, const struct sql_value *value)
{
	if (value->kind == SQL_INTEGER)
		return sqlite.bind_int64(statement, number, value->integer);
	if (value->kind == SQL_STRING)
		return sqlite.bind_text(statement, number, value->text, -1, SQLITE_STATIC);
	return sqlite.bind_null(statement, number);
}

static struct sql_value column_of(sqlite3_stmt *statement, int column)
{
	if (sqlite.column_type(statement, column) == SQLITE_INTEGER)
		return sql_integer(sqlite.column_int64(statement, column));
	return sql_string((const char *)sqlite.column_text(statement, column));
}

DEFINE_DROP(progress, sqlite3_stmt, sqlite.reset)

static struct error *execute(struct sql *sql, sqlite3_stmt *prepared,
			     const struct sql_value *values, size_t count, struct sql_rows *rows)
{
	SCOPED(drop_progress) sqlite3_stmt *statement = prepared;
	int status, columns = sqlite.column_count(statement);

	for (size_t i = 0; i < count; i++)
		if (bind_value(statement, (int)i + 1, &values[i]))
			return failure(sql);
	rows->column_count = columns;
	for (; (status = sqlite.step(statement)) == SQLITE_ROW; rows->count++)
		for (int column = 0; column < columns; column++)
			TRY_ALLOC(sql_rows_add(rows, column_of(statement, column)));
	return status == SQLITE_DONE ? NULL : failure(sql);
}

static struct error *query(struct sql *sql, struct sql_rows *rows, const char *text,
			   const struct sql_value *values)
{
	sqlite3_stmt *statement;

	TRY(prepare(sql, text, &statement));
	TRY(execute(sql, statement, values, sql_count_values(values), rows));
	rows->changed += sqlite.changes(((struct connection *)sql->connection)->handle);
	return NULL;
}

static struct error *load(struct sql *sql, const char *table, const char *columns,
			  const struct sql_value *values, size_t width, size_t count)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(sql_rows_free) struct sql_rows none = { 0 };
	sqlite3_stmt *statement;

	buffer_printf(&text, "INSERT INTO %s (%s) VALUES (", table, columns);
	for (size_t i = 1; i <= width; i++)
		buffer_printf(&text, "$%zu%c", i, i < width ? ',' : ')');
	TRY_ALLOC(*buffer_text(&text));
	TRY(prepare(sql, buffer_text(&text), &statement));
	for (size_t row = 0; row < count; row++)
		TRY(execute(sql, statement, values + row * width, width, &none));
	return NULL;
}

static struct error *begin(struct sql *sql, enum sql_access access)
{
	return sql_query(sql, NULL, access == SQL_READ ? "BEGIN" : "BEGIN IMMEDIATE", NULL);
}

static void disconnect(struct sql *sql)
{
	struct connection *connection = sql->connection;

	forget_statements(connection);
	sqlite.close(connection->handle);
	free(connection);
}

static struct error *load_library(void)
{
	static const char *const files[] = { "libsqlite3.so.0", NULL };
	static const struct library_function functions[] = { FUNCTIONS(BIND){ 0 } };
	static struct library library = { .feature = FEATURE,
					  .package = "libsqlite3-0",
					  .files = files,
					  .functions = functions };

	TRY(library_load(&library));
	if (sqlite.libversion_number() >= OLDEST_VERSION)
		return NULL;
	return error_coded(ENOTSUP, "SQLite %s is too old for a warehouse; install 3.24 or later",
			   sqlite.libversion());
}

struct error *sqlite_connect(struct sql *sql, const char *path, bool creates)
{
	static const struct sql_driver driver = { query, load, begin, NULL, disconnect };
	SCOPED(buffer_free) struct buffer plain = { 0 };
	struct connection *connection;
	struct stat status;

	TRY(load_library());
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return error_coded(EINVAL, "%s is not a regular file; give --db one such as %s",
				   path, "runs.db");
	/* Or :memory: and file:NAME would not be the files that they seem. */
	buffer_printf(&plain, "%s%s", *path == '/' ? "" : "./", path);
	TRY_ALLOC(*buffer_text(&plain) && (connection = calloc(1, sizeof(*connection))));
	sql->connection = connection;
	sql->driver = &driver;
	if (sqlite.open_v2(buffer_text(&plain), &connection->handle,
			   SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
				   (creates ? SQLITE_OPEN_CREATE : 0),
			   NULL))
		return failure(sql);
	sqlite.busy_timeout(connection->handle, SQL_PATIENCE_S * 1000);
	TRY(sql_query(sql, NULL, "PRAGMA foreign_keys = ON", NULL));
	/* An uploader deletes its copy once it hears of the commit. */
	return sql_query(sql, NULL, "PRAGMA synchronous = EXTRA", NULL);
}
#else
struct error *sqlite_connect(UNUSED struct sql *sql, UNUSED const char *path, UNUSED bool creates)
{
	return library_left_out(FEATURE, "libsqlite3-dev");
}
#endif
