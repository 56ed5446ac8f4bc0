// SPDX-License-Identifier: GPL-2.0-only
/* A filter becomes only the conditions that it has, so that the databases can use their indexes. */
#include "warehouse/runs.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "warehouse/raw.h"

#define LAST_CHARACTER "\xf4\x8f\xbf\xbf" /* U+10FFFF */

struct query {
	struct buffer text;
	VECTOR(struct sql_value) values;
	struct strings strings;
	bool has_condition;
};

static void query_free(struct query *query)
{
	buffer_free(&query->text);
	vector_free(&query->values);
	strings_free(&query->strings);
}

/* Appends `text`, in which each ? stands for the value. Texts are compared as they are stored. */
static void put_value(struct query *query, const char *text, struct sql_value value)
{
	if (value.text && !(value.text = intern_printable(&query->strings, value.text)))
		query->text.failed = true;
	if (!vector_push(&query->values, value))
		query->text.failed = true;
	for (; *text; text++)
		if (*text == '?')
			buffer_printf(&query->text, "$%zu", query->values.count);
		else
			buffer_put_u8(&query->text, *text);
}

/* A NULL value asks nothing. */
static void require(struct query *query, const char *condition, struct sql_value value)
{
	if (value.kind == SQL_NULL)
		return;
	buffer_printf(&query->text, query->has_condition ? " AND " : " WHERE ");
	query->has_condition = true;
	put_value(query, condition, value);
}

static void require_series(struct query *query, const struct run_filter *filter)
{
	require(query, "series.id = ?", sql_nonzero(filter->series));
	require(query, "project = ?", sql_string(filter->project));
	require(query, "workload = ?", sql_string(filter->workload));
	require(query, "hardware = ?", sql_string(filter->hardware));
}

static void require_runs(struct query *query, const struct run_filter *filter)
{
	buffer_printf(&query->text, " FROM runs JOIN series ON series.id = series_id");
	require_series(query, filter);
	require(query, "runs.id = ?", sql_nonzero(filter->id));
	require(query, "branch = ?", sql_string(filter->branch));
	require(query, "host = ?", sql_string(filter->host));
	require(query, "replace(lower(author), lower(?), '') <> lower(author)",
		sql_string(filter->author));
	require(query, "replace(lower(compiler), lower(?), '') <> lower(compiler)",
		sql_string(filter->compiler));
	require(query, "commit_id BETWEEN ? AND ? || '" LAST_CHARACTER "'",
		sql_string(filter->commit));
	require(query, "time >= ?", sql_nonzero(filter->since));
	require(query, "time <= ?", sql_nonzero(filter->until));
	require(query, "(time, runs.id) < ((SELECT time FROM runs WHERE id = ?), ?)",
		sql_nonzero(filter->before_run));
	require(query, "is_pinned = ?", sql_nonzero(filter->only_pinned));
	/* Unlike EXISTS, these never become joins, which would read all runs to find the last. */
	require(query,
		"(SELECT 1 FROM run_events WHERE run_id = runs.id AND "
		"event_id = (SELECT id FROM events WHERE events.name = ?)) IS NOT NULL",
		sql_string(filter->event));
	for (size_t i = 0; i < filter->tag_count; i++) {
		require(query, "(SELECT value FROM run_tags WHERE run_id = runs.id AND name = ?)",
			sql_string(filter->tags[i].key));
		put_value(query, " = ?", sql_string(filter->tags[i].value));
	}
}

static struct error *ask(struct warehouse *warehouse, struct query *query, struct sql_rows *rows)
{
	TRY_ALLOC(*buffer_text(&query->text) &&
		  vector_push(&query->values, (struct sql_value){ .kind = SQL_END }));
	return sql_query(warehouse->sql, rows, buffer_text(&query->text), query->values.items);
}

/* Takes a row's columns in turn. */
struct reader {
	const struct sql_rows *rows;
	struct strings *pool;
	size_t column;
	bool failed;
};

static int64_t next_integer(struct reader *reader)
{
	return sql_integer_at(reader->rows, reader->column++);
}

static const char *next_text(struct reader *reader)
{
	const char *text = sql_string_at(reader->rows, reader->column++);
	const char *kept = text ? strings_intern(reader->pool, text) : NULL;

	reader->failed |= text && !kept;
	return kept;
}

#define SERIES_COLUMNS "series.id, project, workload, hardware"

static void read_series(struct reader *reader, struct series *series)
{
	series->id = next_integer(reader);
	series->project = next_text(reader) ?: "";
	series->workload = next_text(reader) ?: "";
	series->hardware = next_text(reader) ?: "";
}

static struct error *ask_for_series(struct warehouse *warehouse, struct query *query,
				    struct series_list *list)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	buffer_printf(&query->text, " ORDER BY project, workload, hardware");
	TRY(ask(warehouse, query, &rows));
	while (sql_next(&rows)) {
		struct reader reader = { .rows = &rows, .pool = &list->strings };
		struct series series = { 0 };

		read_series(&reader, &series);
		if (reader.column < rows.column_count) {
			series.run_count = next_integer(&reader);
			series.first_time = next_integer(&reader);
			series.last_time = next_integer(&reader);
		}
		TRY_ALLOC(!reader.failed && vector_push(&list->items, series));
	}
	return NULL;
}

struct error *warehouse_list_series(struct warehouse *warehouse, const struct run_filter *filter,
				    struct series_list *list)
{
	SCOPED(query_free) struct query query = { 0 };

	buffer_printf(&query.text, "SELECT " SERIES_COLUMNS " FROM series");
	require_series(&query, filter);
	require(&query,
		"(SELECT 1 FROM runs WHERE series_id = series.id ORDER BY time LIMIT 1) = ?",
		sql_integer(1));
	return ask_for_series(warehouse, &query, list);
}

struct error *warehouse_survey_series(struct warehouse *warehouse, const struct run_filter *filter,
				      struct series_list *list)
{
	SCOPED(query_free) struct query query = { 0 };

	buffer_printf(&query.text, "SELECT " SERIES_COLUMNS ", count(*), min(time), max(time)");
	require_runs(&query, filter);
	buffer_printf(&query.text, " GROUP BY " SERIES_COLUMNS);
	return ask_for_series(warehouse, &query, list);
}

#define RUN_COLUMNS                                                                             \
	"runs.id, time, commit_id, branch, author, compiler, compiler_flags, host, cpu_model, " \
	"name, command, commit_time, recorded_time, added_time, duration_ns, ranks, is_whole, " \
	"is_pinned, raw, raw_size, raw_time, content, " SERIES_COLUMNS

static void read_run(struct reader *reader, struct stored_run *run)
{
	run->id = next_integer(reader);
	run->time = next_integer(reader);
	run->commit = next_text(reader);
	run->branch = next_text(reader);
	run->author = next_text(reader);
	run->compiler = next_text(reader);
	run->compiler_flags = next_text(reader);
	run->host = next_text(reader);
	run->cpu_model = next_text(reader);
	run->name = next_text(reader);
	run->command = next_text(reader);
	run->commit_time = next_integer(reader);
	run->recorded_time = next_integer(reader);
	run->added_time = next_integer(reader);
	run->duration_ns = next_integer(reader);
	run->ranks = next_integer(reader);
	run->is_whole = next_integer(reader);
	run->is_pinned = next_integer(reader);
	run->raw = next_text(reader);
	run->raw_size = next_integer(reader);
	run->raw_time = next_integer(reader);
	run->content = next_text(reader) ?: "";
	read_series(reader, &run->series);
}

static bool read_total(struct reader *reader, struct stored_run *run)
{
	struct run_total total;

	total.event = next_text(reader) ?: "";
	total.unit = next_text(reader) ?: "";
	total.samples = next_integer(reader);
	total.weight = next_integer(reader);
	total.decimals = next_integer(reader);
	total.is_exact = next_integer(reader);
	total.is_summed = next_integer(reader);
	return vector_push(&run->totals, total);
}

static bool read_tag(struct reader *reader, struct stored_run *run)
{
	struct recording_tag tag;

	tag.key = next_text(reader) ?: "";
	tag.value = next_text(reader) ?: "";
	return vector_push(&run->tags, tag);
}

/* The statement's first column is a run's ID. */
static struct error *read_details(struct warehouse *warehouse, struct run_list *list,
				  const char *statement,
				  bool (*read)(struct reader *reader, struct stored_run *run))
{
	SCOPED(drop_vector) VECTOR(struct sql_value) ids = { 0 };
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };
	SCOPED(map_free) struct map by_id = { 0 };

	vector_for_each(run, &list->items)
		TRY_ALLOC(vector_push(&ids, sql_integer(run->id)) &&
			  map_put_pointer(&by_id, run->id, 0, run));
	TRY(sql_query_among(warehouse->sql, &rows, statement, NULL, ids.items, ids.count));
	while (sql_next(&rows)) {
		struct reader reader = { .rows = &rows, .pool = &list->strings };
		struct stored_run *run = map_get_pointer(&by_id, next_integer(&reader), 0);

		TRY_ALLOC(read(&reader, run) && !reader.failed);
	}
	return NULL;
}

struct error *warehouse_list_runs(struct warehouse *warehouse, const struct run_filter *filter,
				  struct run_list *list)
{
	SCOPED(query_free) struct query query = { 0 };
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	buffer_printf(&query.text, "SELECT " RUN_COLUMNS);
	require_runs(&query, filter);
	buffer_printf(&query.text, " ORDER BY time DESC, runs.id DESC");
	if (filter->last && filter->last < INT64_MAX)
		put_value(&query, " LIMIT ?", sql_integer((int64_t)filter->last + 1));
	TRY(ask(warehouse, &query, &rows));
	run_list_free(list);
	list->has_earlier = filter->last && rows.count > filter->last;
	for (rows.at = rows.count - list->has_earlier; rows.at; rows.at--) {
		struct reader reader = { .rows = &rows, .pool = &list->strings };
		struct stored_run run = { 0 };

		read_run(&reader, &run);
		TRY_ALLOC(!reader.failed && vector_push(&list->items, run));
	}
	TRY(read_details(
		warehouse, list,
		"SELECT run_id, (SELECT name FROM events WHERE id = event_id), unit, samples, "
		"weight, decimals, is_exact, is_summed "
		"FROM run_events WHERE run_id IN ... ORDER BY place",
		read_total));
	return read_details(
		warehouse, list,
		"SELECT run_id, name, value FROM run_tags WHERE run_id IN ... ORDER BY name",
		read_tag);
}

static void stored_run_free(struct stored_run *run)
{
	vector_free(&run->totals);
	vector_free(&run->tags);
}

/* Of the runs whose commits begin so, those of just this one; or all, if they have one commit. */
static struct error *keep_one_commit(struct run_list *list, const char *commit)
{
	const char *longest = "";
	bool has_exact = false;
	size_t kept = 0;

	vector_for_each(run, &list->items) {
		has_exact |= !strcmp(run->commit, commit);
		longest = strlen(run->commit) > strlen(longest) ? run->commit : longest;
	}
	vector_for_each(run, &list->items)
		if (!has_exact && !text_starts_with(longest, run->commit))
			return error_coded(EINVAL, "both %s and %s begin with %s; give more of it",
					   run->commit, longest, commit);
	vector_for_each(run, &list->items)
		if (has_exact && strcmp(run->commit, commit) != 0)
			stored_run_free(run);
		else
			list->items.items[kept++] = *run;
	list->items.count = kept;
	return NULL;
}

struct error *warehouse_find_runs(struct warehouse *warehouse, const char *name,
				  const struct run_filter *filter, struct run_list *list)
{
	struct run_filter narrowed = filter ? *filter : (struct run_filter){ 0 };
	const bool is_latest = !strcmp(name, "latest");
	const bool is_number = !name[strspn(name, "0123456789")] && *name > '0';

	run_list_free(list);
	narrowed.last = is_latest;
	narrowed.id = is_number ? strtoll(name, NULL, 10) : 0;
	if (is_latest || is_number)
		TRY(warehouse_list_runs(warehouse, &narrowed, list));
	narrowed.id = 0;
	narrowed.commit = name + (text_starts_with(name, "commit:") ? strlen("commit:") : 0);
	/* A mistyped ID must not find some commit that begins with its digits. */
	if (!list->items.count && !is_latest && *narrowed.commit &&
	    (!is_number || strlen(name) >= SHORT_COMMIT_LENGTH)) {
		TRY(warehouse_list_runs(warehouse, &narrowed, list));
		TRY(keep_one_commit(list, narrowed.commit));
	}
	list->has_earlier = false;
	if (list->items.count)
		return NULL;
	return error_coded(ENOENT, "no run or commit is '%s'; hprof warehouse list shows them",
			   name);
}

struct error *warehouse_raw_path(const struct warehouse *warehouse, const struct stored_run *run,
				 struct buffer *path)
{
	if (!run->raw || !is_digest(run->raw))
		return error_coded(ENOENT,
				   "run %" PRId64
				   " has only its summary; add its file again to have the rest",
				   run->id);
	TRY_ALLOC(*raw_path(warehouse, run->raw, path));
	if (!access(buffer_text(path), R_OK))
		return NULL;
	return error_coded(errno,
			   "cannot open %s, the raw file of run %" PRId64
			   ": %m; if such files are elsewhere, give --raw-dir",
			   buffer_text(path), run->id);
}

static struct error *pin(struct sql *sql, int64_t id, bool is_pinned)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	TRY(sql_query(sql, &rows, "SELECT raw FROM runs WHERE id = $1",
		      SQL_VALUES(sql_integer(id))));
	if (!sql_next(&rows))
		return error_coded(ENOENT, "there is no run %" PRId64, id);
	if (is_pinned && !sql_string_at(&rows, 0))
		return error_coded(ENOENT,
				   "run %" PRId64
				   " has no raw file to keep; add its file again, with --pin",
				   id);
	return sql_query(sql, NULL, "UPDATE runs SET is_pinned = $2 WHERE id = $1",
			 SQL_VALUES(sql_integer(id), sql_integer(is_pinned)));
}

struct error *warehouse_pin(struct warehouse *warehouse, int64_t id, bool is_pinned)
{
	TRY(sql_begin(warehouse->sql, SQL_WRITE));
	return sql_end(warehouse->sql, pin(warehouse->sql, id, is_pinned));
}

static struct error *remove_rows(struct sql *sql, int64_t id)
{
	static const char *const statements[] = {
		"DELETE FROM acknowledgements WHERE run_id = $1",
		"DELETE FROM costs WHERE run_id = $1",
		"DELETE FROM run_events WHERE run_id = $1",
		"DELETE FROM run_tags WHERE run_id = $1",
		"DELETE FROM runs WHERE id = $1",
	};
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(statements); i++)
		TRY(sql_query(sql, &rows, statements[i], SQL_VALUES(sql_integer(id))));
	return rows.changed ? NULL : error_coded(ENOENT, "there is no run %" PRId64, id);
}

struct error *warehouse_remove(struct warehouse *warehouse, int64_t id)
{
	TRY(sql_begin(warehouse->sql, SQL_EXCLUSIVE));
	return sql_end(warehouse->sql, remove_rows(warehouse->sql, id));
}

const struct run_total *stored_run_total(const struct stored_run *run, const char *event)
{
	vector_for_each(total, &run->totals)
		if (!event || !strcmp(total->event, event))
			return total;
	return NULL;
}

void series_list_free(struct series_list *list)
{
	vector_free(&list->items);
	strings_free(&list->strings);
}

void run_list_free(struct run_list *list)
{
	vector_for_each(run, &list->items)
		stored_run_free(run);
	vector_free(&list->items);
	strings_free(&list->strings);
	list->has_earlier = false;
}
