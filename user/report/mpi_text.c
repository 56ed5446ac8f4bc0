// SPDX-License-Identifier: GPL-2.0-only
/* The tables of MPI calls and of ranks. */
#include "report/figures.h"
#include "report/job_notes.h"
#include "report/mpi_view.h"
#include "report/table.h"

#define INDENT 2
#define MAX_CALLS 20
#define MAX_RANKS 16
#define RANKS_AT_EACH_END 5

static uint64_t total_duration_ns(const struct mpi_summary *summary)
{
	uint64_t total = 0;

	vector_for_each(rank, &summary->ranks)
		total += rank->duration_ns;
	return total;
}

static uint64_t in_mpi_ns(const struct mpi_rank *rank)
{
	return rank->measures[MEASURE_TIME] - rank->start_and_end_ns;
}

static void print_title(struct output *output, const struct mpi_summary *summary, const char *path)
{
	const uint64_t whole = total_duration_ns(summary);
	uint64_t in_mpi = 0, start_and_end = 0;
	char of_size[64] = "";

	vector_for_each(rank, &summary->ranks) {
		in_mpi += in_mpi_ns(rank);
		start_and_end += rank->start_and_end_ns;
	}
	if (summary->ranks.count < summary->size)
		snprintf(of_size, sizeof(of_size), " of %s", as_count(summary->size).text);
	output_paragraph(output, STYLE_PLAIN, 0, "%s: %s%s, %s on average", path,
			 as_count_of(summary->ranks.count, "rank").text, of_size,
			 as_duration(whole / summary->ranks.count).text);
	output_paragraph(output, STYLE_PLAIN, INDENT,
			 "In MPI: %s of that time, and another %s in MPI_Init and MPI_Finalize",
			 as_percent(in_mpi, whole).text, as_percent(start_and_end, whole).text);
	if (summary->has_threads)
		output_paragraph(
			output, STYLE_PLAIN, INDENT,
			"Several threads of a rank call MPI. Their times add up, so shares can pass 100%%");

	struct job_notes notes = { 0 };

	vector_for_each(note, &summary->notes)
		job_notes_add(&notes, *note);
	job_notes_print(output, &notes, INDENT);
}

static void add_size(struct table *table, uint64_t bytes)
{
	table_add(table, STYLE_PLAIN, "%s", bytes ? as_size(bytes).text : "");
}

static void add_call(struct table *table, const struct mpi_summary *summary,
		     const struct mpi_call *call, uint64_t whole)
{
	const struct rank_range *time = &call->measures[MEASURE_TIME];
	const uint64_t mean = mpi_mean(summary, time);

	table_add_percent(table, time->total, whole);
	table_add(table, call->name ? STYLE_PLAIN : STYLE_HEADING, "%s", call->name ?: "All calls");
	table_add(table, STYLE_PLAIN, "%s", as_count(call->measures[MEASURE_VISITS].total).text);
	add_size(table, call->measures[MEASURE_SENT].total);
	add_size(table, call->measures[MEASURE_RECEIVED].total);
	table_add(table, STYLE_PLAIN, "%s", as_duration(time->min).text);
	table_add(table, STYLE_PLAIN, "%s", as_duration(mean).text);
	table_add(table, STYLE_PLAIN, "%s", as_duration(time->max).text);
	table_add(table, STYLE_PLAIN, "%s", as_percent(time->max - mean, time->max).text);
	table_add(table, STYLE_PLAIN, "%u", time->max_rank);
}

static void add_columns(struct table *table, const char *const *headings, size_t count, size_t left)
{
	for (size_t i = 0; i < count; i++)
		table_add_column(table, headings[i], i == left ? ALIGN_LEFT : ALIGN_RIGHT);
}

static struct error *print_calls(struct output *output, const struct mpi_summary *summary,
				 size_t limit)
{
	static const char *const headings[] = { "Time", "Call", "Visits", "Sent",      "Received",
						"Min",	"Mean", "Max",	  "Imbalance", "Max rank" };
	SCOPED(table_free) struct table table = { 0 };
	const uint64_t whole = total_duration_ns(summary);

	output_end_line(output);
	add_columns(&table, headings, ARRAY_SIZE(headings), 1);
	for (size_t i = 0; i < MIN(summary->calls.count, limit); i++)
		add_call(&table, summary, &summary->calls.items[i], whole);
	add_call(&table, summary, &summary->all, whole);
	TRY(table_print(&table, output, 0));
	output_paragraph(
		output, STYLE_FAINT, 0,
		"Min, Mean and Max are a rank's time in the call; Imbalance is (Max - Mean) / Max");
	if (summary->calls.count > limit)
		output_paragraph(output, STYLE_FAINT, 0, "--mpi=calls shows all %zu calls",
				 summary->calls.count);
	return NULL;
}

static int by_time_in_mpi(const void *left, const void *right)
{
	const struct mpi_rank *a = left, *b = right;

	return COMPARE(in_mpi_ns(a), in_mpi_ns(b)) ?: COMPARE(a->rank, b->rank);
}

static void add_rank(struct table *table, const struct mpi_rank *rank)
{
	table_add(table, STYLE_PLAIN, "%u", rank->rank);
	table_add(table, STYLE_PLAIN, "%s", rank->host);
	table_add(table, STYLE_PLAIN, "%s", as_duration(in_mpi_ns(rank)).text);
	table_add_percent(table, in_mpi_ns(rank), rank->duration_ns);
	table_add(table, STYLE_PLAIN, "%s", as_count(rank->measures[MEASURE_VISITS]).text);
	add_size(table, rank->measures[MEASURE_SENT]);
	add_size(table, rank->measures[MEASURE_RECEIVED]);
}

static struct error *print_ranks(struct output *output, const struct mpi_summary *summary,
				 bool only_ends)
{
	static const char *const headings[] = { "Rank",	  "Host", "In MPI",  "Share",
						"Visits", "Sent", "Received" };
	const size_t count = summary->ranks.count;
	SCOPED(table_free) struct table table = { 0 };
	SCOPED(drop_memory) struct mpi_rank *ranks = calloc(count, sizeof(*ranks));

	TRY_ALLOC(ranks);
	memcpy(ranks, summary->ranks.items, count * sizeof(*ranks));
	output_end_line(output);
	if (only_ends) {
		qsort(ranks, count, sizeof(*ranks), by_time_in_mpi);
		output_paragraph(
			output, STYLE_PLAIN, 0,
			"The %d ranks with the least time in MPI, and the %d with the most",
			RANKS_AT_EACH_END, RANKS_AT_EACH_END);
	}
	add_columns(&table, headings, ARRAY_SIZE(headings), 1);
	for (size_t i = 0; i < count; i++)
		if (!only_ends || i < RANKS_AT_EACH_END || i >= count - RANKS_AT_EACH_END)
			add_rank(&table, &ranks[i]);
	TRY(table_print(&table, output, 0));
	if (count > 1)
		output_paragraph(
			output, STYLE_FAINT, 0,
			"A rank with little time in MPI is often the one that others wait for%s",
			only_ends ? "; --mpi=ranks shows all" : "");
	return NULL;
}

struct error *mpi_view_print(struct output *output, const struct mpi_summary *summary,
			     const char *path, enum mpi_table table)
{
	const bool is_overview = table == MPI_OVERVIEW;

	print_title(output, summary, path);
	if (is_overview || table == MPI_CALL_TABLE)
		TRY(print_calls(output, summary, is_overview ? MAX_CALLS : SIZE_MAX));
	if (is_overview || table == MPI_RANK_TABLE)
		TRY(print_ranks(output, summary, is_overview && summary->ranks.count > MAX_RANKS));
	return is_overview || table == MPI_MATRIX ? mpi_matrix_print(output, summary, !is_overview)
						  : NULL;
}
