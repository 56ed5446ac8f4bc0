// SPDX-License-Identifier: GPL-2.0-only
/* The index runs_once decides who stores a run. The others wait for it, and find the run there. */
#include "warehouse/store.h"

#include <errno.h>
#include <time.h>

#include "warehouse/symbols.h"

#define RUN_COLUMNS                                                                                \
	"series_id, content, time, commit_id, branch, author, commit_time, compiler, "             \
	"compiler_flags, host, cpu_model, name, command, recorded_time, added_time, duration_ns, " \
	"ranks, is_whole, is_pinned"
#define RUN_VALUES "$1,$2,$3,$4,$5,$6,$7,$8,$9,$10,$11,$12,$13,$14,$15,$16,$17,$18,0"

#define COST_COLUMNS "run_id, event_id, symbol_id, self_samples, self, total_samples, total"
#define COST_WIDTH 7

struct cost_row {
	struct sql_value values[COST_WIDTH];
};

struct error *warehouse_look_up(struct warehouse *warehouse, const struct new_run *run, int64_t *id)
{
	const struct run_key *key = run->key;

	return sql_query_integer(
		warehouse->sql, id,
		"SELECT id FROM runs WHERE content = $1 AND COALESCE(commit_id, '') = $2 AND series_id = "
		"(SELECT id FROM series WHERE project = $3 AND workload = $4 AND hardware = $5)",
		SQL_VALUES(sql_string(run->content.text), sql_string(key->commit ?: ""),
			   sql_string(key->project), sql_string(key->workload),
			   sql_string(key->hardware)));
}

static struct error *intern_series(struct sql *sql, const struct run_key *key, int64_t *id)
{
	return sql_find_or_add(
		sql, id,
		"SELECT id FROM series WHERE project = $1 AND workload = $2 AND hardware = $3",
		"INSERT INTO series (project, workload, hardware) VALUES ($1, $2, $3) "
		"ON CONFLICT DO NOTHING",
		SQL_VALUES(sql_string(key->project), sql_string(key->workload),
			   sql_string(key->hardware)));
}

/* With no other writer at work. `id` is 0 if the wanted one cannot be had. */
static struct error *claim_id(struct sql *sql, int64_t wanted, int64_t *id)
{
	int64_t highest;

	TRY(sql_query_integer(sql, &highest, "SELECT max(id) FROM runs", NULL));
	*id = wanted > highest ? wanted : 0;
	if (!*id || !sql_is_postgres(sql))
		return NULL;
	return sql_query(sql, NULL,
			 "SELECT setval('runs_id_seq', greatest($1, last_value)) FROM runs_id_seq",
			 SQL_VALUES(sql_integer(*id)));
}

static struct error *insert_run(struct sql *sql, const struct new_run *run, bool *is_new)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };
	const struct run_key *key = run->key;
	const struct run_summary *summary = run->summary;
	const int64_t added = run->added_time ?: time(NULL);
	int64_t series, id = 0;

	TRY(intern_series(sql, key, &series));
	if (run->wanted_id)
		TRY(claim_id(sql, run->wanted_id, &id));
	TRY(sql_query(sql, &rows,
		      id ? "INSERT INTO runs (" RUN_COLUMNS ", id) VALUES (" RUN_VALUES ",$19)"
			 : "INSERT INTO runs (" RUN_COLUMNS ") VALUES (" RUN_VALUES
			   ") ON CONFLICT DO NOTHING",
		      SQL_VALUES(sql_integer(series), sql_string(run->content.text),
				 sql_integer(key->commit_time ?: added), sql_string(key->commit),
				 sql_string(key->branch), sql_string(key->author),
				 sql_nonzero(key->commit_time), sql_string(key->compiler),
				 sql_string(key->compiler_flags), sql_string(key->host),
				 sql_string(key->cpu_model), sql_string(summary->name),
				 sql_string(summary->command), sql_nonzero(summary->recorded_time),
				 sql_integer(added), sql_nonzero((int64_t)summary->duration_ns),
				 sql_nonzero(summary->ranks), sql_integer(!summary->is_damaged),
				 id ? sql_integer(id) : (struct sql_value){ .kind = SQL_END })));
	*is_new = rows.changed;
	return NULL;
}

static struct error *insert_tags(struct sql *sql, const struct run_key *key, int64_t id)
{
	vector_for_each(tag, &key->tags)
		TRY(sql_query(
			sql, NULL, "INSERT INTO run_tags (run_id, name, value) VALUES ($1, $2, $3)",
			SQL_VALUES(sql_integer(id), sql_string(tag->key), sql_string(tag->value))));
	return NULL;
}

static struct error *insert_totals(struct sql *sql, const struct run_summary *summary, int64_t id,
				   const int64_t *events)
{
	vector_for_each(total, &summary->totals) {
		int64_t place = total - summary->totals.items;

		TRY(sql_query(
			sql, NULL,
			"INSERT INTO run_events (run_id, event_id, place, unit, decimals, "
			"is_exact, is_summed, samples, weight) VALUES ($1,$2,$3,$4,$5,$6,$7,$8,$9)",
			SQL_VALUES(sql_integer(id), sql_integer(events[place]), sql_integer(place),
				   sql_string(total->unit ?: ""), sql_integer(total->decimals),
				   sql_integer(total->is_exact), sql_integer(total->is_summed),
				   sql_integer((int64_t)total->samples),
				   sql_integer((int64_t)total->weight))));
	}
	return NULL;
}

static int compare_costs(const void *left, const void *right)
{
	const struct sql_value *a = left, *b = right;

	return COMPARE(a[1].integer, b[1].integer) ?: COMPARE(a[2].integer, b[2].integer);
}

/* In the order of the key, which fills the index's pages. */
static struct error *insert_costs(struct warehouse *warehouse, const struct run_summary *summary,
				  int64_t id, const int64_t *events)
{
	const size_t count = summary->rows.count;
	SCOPED(drop_memory) int64_t *symbols = calloc(count + 1, sizeof(*symbols));
	SCOPED(drop_memory) struct cost_row *rows = calloc(count + 1, sizeof(*rows));

	TRY_ALLOC(symbols && rows);
	TRY(intern_symbols(warehouse, summary, symbols));
	for (size_t i = 0; i < count; i++) {
		const struct summary_row *row = &summary->rows.items[i];

		rows[i] = (struct cost_row){ { sql_integer(id), sql_integer(events[row->event]),
					       sql_integer(symbols[i]),
					       sql_integer((int64_t)row->cost.self_samples),
					       sql_integer((int64_t)row->cost.self),
					       sql_integer((int64_t)row->cost.total_samples),
					       sql_integer((int64_t)row->cost.total) } };
	}
	qsort(rows, count, sizeof(*rows), compare_costs);
	for (size_t i = 1; i < count; i++)
		if (!compare_costs(&rows[i - 1], &rows[i]))
			return error_coded(EBADMSG, "the summary of %s has one name twice",
					   summary->name ?: "a run");
	return sql_load(warehouse->sql, "costs", COST_COLUMNS, (const struct sql_value *)rows,
			COST_WIDTH, count);
}

static struct error *insert_summary(struct warehouse *warehouse, const struct new_run *run,
				    int64_t id)
{
	SCOPED(drop_memory)
	int64_t *events = calloc(run->summary->totals.count + 1, sizeof(*events));

	TRY_ALLOC(events);
	TRY(insert_tags(warehouse->sql, run->key, id));
	TRY(intern_events(warehouse, run->summary, events));
	TRY(insert_totals(warehouse->sql, run->summary, id, events));
	return insert_costs(warehouse, run->summary, id, events);
}

/* A run that is there keeps its file. If that has expired or is lost, it gets this one. */
static struct error *attach_raw(struct warehouse *warehouse, const struct new_run *run, int64_t id)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };
	SCOPED(buffer_free) struct buffer path = { 0 };

	TRY(sql_query(warehouse->sql, &rows, "SELECT raw FROM runs WHERE id = $1",
		      SQL_VALUES(sql_integer(id))));

	const char *old = sql_next(&rows) ? sql_string_at(&rows, 0) : NULL;

	if (old && !access(raw_path(warehouse, old, &path), F_OK))
		return NULL;
	TRY(raw_file_publish(warehouse, run->raw));
	TRY(sql_query(warehouse->sql, NULL,
		      "UPDATE runs SET raw = $2, raw_size = $3, raw_time = $4 WHERE id = $1",
		      SQL_VALUES(sql_integer(id), sql_string(run->raw->digest.text),
				 sql_integer((int64_t)run->raw->size),
				 sql_integer(run->raw_time ?: time(NULL)))));
	return NULL;
}

static struct error *store(struct warehouse *warehouse, const struct new_run *run, int64_t *id,
			   bool *is_new)
{
	*is_new = false;
	TRY(warehouse_look_up(warehouse, run, id));
	if (!*id) {
		TRY(insert_run(warehouse->sql, run, is_new));
		TRY(warehouse_look_up(warehouse, run, id));
	}
	if (*is_new)
		TRY(insert_summary(warehouse, run, *id));
	if (run->raw)
		TRY(attach_raw(warehouse, run, *id));
	if (!run->is_pinned)
		return NULL;
	return sql_query(warehouse->sql, NULL,
			 "UPDATE runs SET is_pinned = 1 WHERE id = $1 AND raw IS NOT NULL",
			 SQL_VALUES(sql_integer(*id)));
}

struct error *warehouse_store(struct warehouse *warehouse, const struct new_run *run, int64_t *id,
			      bool *is_new)
{
	TRY(sql_begin(warehouse->sql, run->wanted_id ? SQL_EXCLUSIVE : SQL_WRITE));

	struct error *error = sql_end(warehouse->sql, store(warehouse, run, id, is_new));

	if (error)
		map_free(&warehouse->known_symbols); /* some were rolled back */
	return error;
}
