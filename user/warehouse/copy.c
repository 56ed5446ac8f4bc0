// SPDX-License-Identifier: GPL-2.0-only
/* Runs go in the order of their IDs, so those of equal times keep their order. */
#include "warehouse/copy.h"

#include <errno.h>
#include <fcntl.h>

#include "base/progress.h"
#include "warehouse/prune.h"
#include "warehouse/store.h"

struct transfer {
	struct warehouse *from, *to;
	struct warehouse_copy *copy;
	struct map ids; /* from old to new */
};

static void transfer_free(struct transfer *transfer)
{
	map_free(&transfer->ids);
}

/* It borrows all from the run, and so is not freed. */
static struct run_key key_of(const struct stored_run *run)
{
	return (struct run_key){ .project = run->series.project,
				 .workload = run->series.workload,
				 .hardware = run->series.hardware,
				 .commit = run->commit,
				 .branch = run->branch,
				 .author = run->author,
				 .compiler = run->compiler,
				 .compiler_flags = run->compiler_flags,
				 .host = run->host,
				 .cpu_model = run->cpu_model,
				 .commit_time = run->commit_time,
				 .tags = { .items = run->tags.items, .count = run->tags.count } };
}

/* Leaves `raw` empty if the file is lost or damaged. */
static struct error *fetch_raw(struct transfer *transfer, const struct stored_run *run,
			       struct raw_file *raw)
{
	SCOPED(buffer_free) struct buffer path = { 0 };
	SCOPED(drop_error) struct error *lost = warehouse_raw_path(transfer->from, run, &path);

	if (lost && lost->code != ENOENT)
		return take(lost);

	SCOPED(drop_fd) int fd = lost ? -1 : open(buffer_text(&path), O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		TRY(raw_file_create(transfer->to, raw));
		TRY(raw_file_fill(raw, fd, buffer_text(&path)));
		TRY(raw_file_finish(raw));
	}
	if (strcmp(raw->digest.text, run->raw) != 0)
		raw_file_drop(raw);
	transfer->copy->raw_files += !!raw->path;
	transfer->copy->missing_files += !raw->path;
	return NULL;
}

static struct error *copy_run(struct transfer *transfer, const struct stored_run *run)
{
	const struct run_key key = key_of(run);
	SCOPED(run_summary_free) struct run_summary summary = { 0 };
	SCOPED(raw_file_drop) struct raw_file raw = { 0 };
	struct new_run new = { .key = &key,
			       .summary = &summary,
			       .is_pinned = run->is_pinned,
			       .added_time = run->added_time,
			       .raw_time = run->raw_time };
	int64_t id, has_raw = 0;
	bool is_new = false;

	snprintf(new.content.text, sizeof(new.content.text), "%s", run->content);
	TRY(warehouse_look_up(transfer->to, &new, &id));
	if (id)
		TRY(sql_query_integer(transfer->to->sql, &has_raw,
				      "SELECT 1 FROM runs WHERE id = $1 AND raw IS NOT NULL",
				      SQL_VALUES(sql_integer(id))));
	else
		TRY(warehouse_read_summary(transfer->from, run, NULL, &summary));
	if (run->raw && !has_raw && !transfer->copy->without_raw)
		TRY(fetch_raw(transfer, run, &raw));
	new.raw = raw.path ? &raw : NULL;
	new.wanted_id = id ? 0 : run->id;
	if (!id || new.raw || new.is_pinned)
		TRY(warehouse_store(transfer->to, &new, &id, &is_new));
	transfer->copy->new_runs += is_new;
	transfer->copy->known_runs += !is_new;
	transfer->copy->renumbered_runs += is_new && id != run->id;
	TRY_ALLOC(map_put(&transfer->ids, run->id, 0, id));
	return NULL;
}

static struct error *copy_runs(struct transfer *transfer)
{
	SCOPED(sql_rows_free) struct sql_rows ids = { 0 };
	SCOPED(run_list_free) struct run_list list = { 0 };

	TRY(sql_query(transfer->from->sql, &ids, "SELECT id FROM runs ORDER BY id", NULL));
	while (sql_next(&ids)) {
		progress_begin(0, "copying run %zu of %zu", ids.at, ids.count);
		TRY(warehouse_list_runs(transfer->from,
					&(struct run_filter){ .id = sql_integer_at(&ids, 0) },
					&list));
		vector_for_each(run, &list.items)
			TRY(copy_run(transfer, run));
	}
	return NULL;
}

#define ACKNOWLEDGEMENT "event, kind, symbol, acknowledged_by, note, acknowledged_time"

static struct error *put_acknowledgements(struct transfer *transfer, struct sql_rows *old)
{
	SCOPED(sql_rows_free) struct sql_rows put = { 0 };

	while (sql_next(old)) {
		int64_t run = (int64_t)map_get(&transfer->ids, sql_integer_at(old, 6), 0);

		TRY(sql_query(
			transfer->to->sql, &put,
			"INSERT INTO acknowledgements (" ACKNOWLEDGEMENT ", run_id, series_id) "
			"SELECT $1, $2, $3, $4, $5, $6, id, series_id FROM runs WHERE id = $7 "
			"ON CONFLICT DO NOTHING",
			SQL_VALUES(sql_value_at(old, 0), sql_value_at(old, 1), sql_value_at(old, 2),
				   sql_value_at(old, 3), sql_value_at(old, 4), sql_value_at(old, 5),
				   sql_integer(run))));
		transfer->copy->acknowledgements += put.changed;
	}
	return NULL;
}

static struct error *copy_acknowledgements(struct transfer *transfer)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	TRY(sql_query(transfer->from->sql, &rows,
		      "SELECT " ACKNOWLEDGEMENT ", run_id FROM acknowledgements", NULL));
	TRY(sql_begin(transfer->to->sql, SQL_WRITE));
	return sql_end(transfer->to->sql, put_acknowledgements(transfer, &rows));
}

/* Or the default would expire what the other warehouse was told to keep. */
static struct error *copy_policy(struct transfer *transfer)
{
	SCOPED(buffer_free) struct buffer ours = { 0 }, theirs = { 0 };
	struct prune_policy policy;

	TRY(warehouse_get(transfer->from, "max_age_s", &ours));
	TRY(warehouse_get(transfer->to, "max_age_s", &theirs));
	if (!ours.size || theirs.size)
		return NULL;
	TRY(warehouse_read_policy(transfer->from, &policy));
	return warehouse_save_policy(transfer->to, &policy);
}

struct error *warehouse_copy(struct warehouse *from, struct warehouse *to,
			     struct warehouse_copy *copy)
{
	SCOPED(transfer_free) struct transfer transfer = { from, to, .copy = copy };

	if (!copy->without_raw)
		TRY(raw_check_directory(from));
	TRY(copy_policy(&transfer));
	TRY(copy_runs(&transfer));
	return copy_acknowledgements(&transfer);
}
