// SPDX-License-Identifier: GPL-2.0-only
/* What is the same for both databases. */
#include <errno.h>

#include "base/text.h"
#include "warehouse/sql_driver.h"

/* Lists are padded to one of two lengths, so that few statements need preparing. */
#define SHORT_LIST 8
#define LONG_LIST 256

struct error *sql_open(const char *location, bool creates, struct sql **opened)
{
	struct sql *sql = calloc(1, sizeof(*sql));
	struct error *error;

	TRY_ALLOC(sql);
	sql_put_location(&sql->name, location);
	sql->is_postgres = text_starts_with(location, "postgresql://") ||
			   text_starts_with(location, "postgres://");
	if (sql->name.failed)
		error = error_no_memory();
	else if (sql->is_postgres)
		error = postgres_connect(sql, location);
	else if (sql_is_url(location) || !*location)
		error = error_coded(
			EINVAL,
			"'%s' names no database; give the path of an SQLite file, or postgresql://USER@HOST/DATABASE",
			sql_name(sql));
	else
		error = sqlite_connect(sql, location, creates);
	if (error)
		sql_close(take(sql));
	*opened = sql;
	return error;
}

void sql_close(struct sql *sql)
{
	if (!sql)
		return;
	if (sql->driver)
		sql->driver->close(sql);
	buffer_free(&sql->name);
	free(sql);
}

bool sql_is_postgres(const struct sql *sql)
{
	return sql->is_postgres;
}

bool sql_is_broken(const struct sql *sql)
{
	return sql->driver->is_broken && sql->driver->is_broken(sql);
}

size_t sql_count_values(const struct sql_value *values)
{
	size_t count = 0;

	while (values && values[count].kind != SQL_END)
		count++;
	return count;
}

bool sql_rows_add(struct sql_rows *rows, struct sql_value value)
{
	struct sql_cell cell = { value.kind, value.integer };

	if (value.kind == SQL_STRING) {
		cell.integer = (int64_t)rows->texts.size;
		buffer_put_string(&rows->texts, value.text);
	}
	return !rows->texts.failed && vector_push(&rows->cells, cell);
}

static void empty(struct sql_rows *rows)
{
	rows->count = rows->at = rows->changed = rows->cells.count = rows->texts.size = 0;
}

struct error *sql_query(struct sql *sql, struct sql_rows *rows, const char *statement,
			const struct sql_value *values)
{
	SCOPED(sql_rows_free) struct sql_rows unwanted = { 0 };

	rows = rows ?: &unwanted;
	empty(rows);
	return sql->driver->query(sql, rows, statement, values);
}

struct error *sql_query_among(struct sql *sql, struct sql_rows *rows, const char *statement,
			      const struct sql_value *values, const struct sql_value *among,
			      size_t count)
{
	const char *list = strstr(statement, "...");
	const size_t fixed = sql_count_values(values);
	const size_t length = count <= SHORT_LIST ? SHORT_LIST : LONG_LIST;
	SCOPED(drop_memory) struct sql_value *all = calloc(fixed + length + 1, sizeof(*all));
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(sql_rows_free) struct sql_rows unwanted = { 0 };

	buffer_printf(&text, "%.*s(", (int)(list - statement), statement);
	for (size_t i = 1; i <= length; i++)
		buffer_printf(&text, "$%zu%c", fixed + i, i < length ? ',' : ')');
	buffer_printf(&text, "%s", list + strlen("..."));
	TRY_ALLOC(all && *buffer_text(&text));
	for (size_t i = 0; i < fixed; i++)
		all[i] = values[i];
	rows = rows ?: &unwanted;
	empty(rows);
	for (size_t done = 0; done < count; done += length) {
		for (size_t i = 0; i < length; i++)
			all[fixed + i] = among[MIN(done + i, count - 1)];
		TRY(sql->driver->query(sql, rows, buffer_text(&text), all));
	}
	return NULL;
}

struct error *sql_query_integer(struct sql *sql, int64_t *integer, const char *statement,
				const struct sql_value *values)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	TRY(sql_query(sql, &rows, statement, values));
	*integer = sql_next(&rows) ? sql_integer_at(&rows, 0) : 0;
	return NULL;
}

struct error *sql_find_or_add(struct sql *sql, int64_t *id, const char *find, const char *add,
			      const struct sql_value *values)
{
	TRY(sql_query_integer(sql, id, find, values));
	if (*id)
		return NULL;
	TRY(sql_query(sql, NULL, add, values));
	return sql_query_integer(sql, id, find, values);
}

struct sql_value sql_value_at(const struct sql_rows *rows, size_t column)
{
	const struct sql_cell *cell =
		&rows->cells.items[(rows->at - 1) * rows->column_count + column];

	if (cell->kind == SQL_STRING)
		return sql_string((const char *)rows->texts.bytes + cell->integer);
	return cell->kind == SQL_INTEGER ? sql_integer(cell->integer) : sql_string(NULL);
}

int64_t sql_integer_at(const struct sql_rows *rows, size_t column)
{
	return sql_value_at(rows, column).integer;
}

const char *sql_string_at(const struct sql_rows *rows, size_t column)
{
	return sql_value_at(rows, column).text;
}

void sql_rows_free(struct sql_rows *rows)
{
	vector_free(&rows->cells);
	buffer_free(&rows->texts);
	empty(rows);
}

struct error *sql_load(struct sql *sql, const char *table, const char *columns,
		       const struct sql_value *values, size_t width, size_t count)
{
	return count ? sql->driver->load(sql, table, columns, values, width, count) : NULL;
}

struct error *sql_begin(struct sql *sql, enum sql_access access)
{
	struct error *error = sql->driver->begin(sql, access);

	return error ? sql_end(sql, error) : NULL;
}

struct error *sql_end(struct sql *sql, struct error *error)
{
	error = error ?: sql_query(sql, NULL, "COMMIT", NULL);
	if (error)
		error_free(sql_query(sql, NULL, "ROLLBACK", NULL));
	return error;
}
