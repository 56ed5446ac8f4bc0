// SPDX-License-Identifier: GPL-2.0-only
/* The MPI tables for programs. A row of CSV is an object of the JSON. */
#include "report/csv.h"
#include "report/mpi_view.h"

static const char *const measure_keys[MPI_MEASURES] = {
	[MEASURE_TIME] = "time_ns",
	[MEASURE_VISITS] = "visits",
	[MEASURE_SENT] = "sent_bytes",
	[MEASURE_RECEIVED] = "received_bytes",
};

static json_t *range_json(const struct mpi_summary *summary, const struct rank_range *range)
{
	const double mean = (double)range->total / (double)summary->ranks.count;

	return JSON_MEMBERS({ "total", json_figure(range->total) },
			    { "min", json_figure(range->min) }, { "mean", json_real(mean) },
			    { "max", json_figure(range->max) },
			    { "min_rank", json_figure(range->min_rank) },
			    { "max_rank", json_figure(range->max_rank) },
			    { "imbalance_percent",
			      json_real(range->max ? 100 * (1 - mean / (double)range->max) : 0) });
}

static json_t *with_ranges(json_t *object, const struct mpi_summary *summary,
			   const struct mpi_call *call)
{
	for (int i = 0; i < MPI_MEASURES; i++)
		object = json_with_member(object, measure_keys[i],
					  range_json(summary, &call->measures[i]));
	return object;
}

/* Each gives NULL only if memory ran out. */
static json_t *call_json(const struct mpi_summary *summary, size_t index)
{
	const struct mpi_call *call = &summary->calls.items[index];

	return with_ranges(JSON_MEMBERS({ "call", json_text(call->name) },
					{ "ranks", json_figure(call->callers) }),
			   summary, call);
}

static json_t *rank_json(const struct mpi_summary *summary, size_t index)
{
	const struct mpi_rank *rank = &summary->ranks.items[index];
	json_t *object =
		JSON_MEMBERS({ "rank", json_figure(rank->rank) }, { "host", json_text(rank->host) },
			     { "duration_ns", json_figure(rank->duration_ns) },
			     { "start_and_end_ns", json_figure(rank->start_and_end_ns) },
			     { "finalized", json_boolean(rank->has_finalized) });

	for (int i = 0; i < MPI_MEASURES; i++)
		object = json_with_member(object, measure_keys[i], json_figure(rank->measures[i]));
	return object;
}

static json_t *pair_json(const struct mpi_summary *summary, size_t index)
{
	const struct mpi_pair *pair = &summary->pairs.items[index];

	return JSON_MEMBERS({ "from", json_figure(pair->from) }, { "to", json_figure(pair->to) },
			    { "messages", json_figure(pair->messages) },
			    { "bytes", json_figure(pair->bytes) });
}

struct rows_of {
	const char *key;
	size_t count;
	json_t *(*row)(const struct mpi_summary *summary, size_t index);
};

static struct rows_of rows_of(const struct mpi_summary *summary, enum mpi_table table)
{
	if (table == MPI_RANK_TABLE)
		return (struct rows_of){ "ranks", summary->ranks.count, rank_json };
	if (table == MPI_MATRIX)
		return (struct rows_of){ "matrix", summary->pairs.count, pair_json };
	return (struct rows_of){ "calls", summary->calls.count, call_json };
}

static void put_texts(struct json_stream *json, const char *key, const char *const *texts,
		      size_t count)
{
	json_begin_array(json, key);
	for (size_t i = 0; i < count; i++)
		json_put(json, NULL, json_text(texts[i]));
	json_end(json);
}

void mpi_view_print_json(struct output *output, const struct mpi_summary *summary, const char *path,
			 enum mpi_table table)
{
	struct json_stream json = { .output = output };

	json_begin_object(&json, NULL);
	json_put(&json, "path", json_text(path));
	json_put(&json, "size", json_figure(summary->size));
	json_put_precise(&json, "all", with_ranges(json_object(), summary, &summary->all));
	for (enum mpi_table one = MPI_CALL_TABLE; one <= MPI_MATRIX; one++) {
		const struct rows_of rows = rows_of(summary, one);

		if (table != MPI_OVERVIEW && table != one)
			continue;
		json_begin_array(&json, rows.key);
		for (size_t i = 0; i < rows.count && !output_failed(output); i++)
			json_put_precise(&json, NULL, rows.row(summary, i));
		json_end(&json);
	}
	put_texts(&json, "notes", summary->notes.items, summary->notes.count);
	put_texts(&json, "warnings", summary->warnings.items, summary->warnings.count);
	json_end(&json);
}

void mpi_view_print_csv(struct output *output, const struct mpi_summary *summary,
			enum mpi_table table)
{
	const struct rows_of rows = rows_of(summary, table);
	struct csv_stream csv = { .output = output };

	for (size_t i = 0; i < rows.count && !output_failed(output); i++)
		csv_put(&csv, rows.row(summary, i));
}
