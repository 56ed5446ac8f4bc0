// SPDX-License-Identifier: GPL-2.0-only
/* The estimates, the groups and the regions. With a filter, all is as it would be after it. */
#include "report/score_view.h"

#include "base/text.h"
#include "image/demangle.h"
#include "recorder/board_protocol.h"
#include "report/figures.h"
#include "report/json.h"
#include "report/table.h"

#define THREAD_BYTES (BOARD_DEFAULT_RING_BYTES + BOARD_STACK_BYTES)

static const char *const group_names[SCORE_GROUPS] = { "USR", "COM", "MPI" };

struct summary {
	struct score_figures all, kept, excluded, groups[SCORE_GROUPS];
	size_t excluded_count;
	VECTOR(const struct score_region *) regions; /* heaviest first */
};

static void summary_free(struct summary *summary)
{
	vector_free(&summary->regions);
}

static void add_figures(struct score_figures *to, const struct score_figures *more)
{
	to->visits += more->visits;
	to->self_ns += more->self_ns;
	to->trace_bytes += more->trace_bytes;
}

static int compare_regions(const void *left, const void *right)
{
	const struct score_region *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(b->figures.trace_bytes, a->figures.trace_bytes)
		       ?: COMPARE(b->figures.samples, a->figures.samples)
		       ?: strcmp(a->symbol, b->symbol) ?: strcmp(a->file, b->file);
}

static struct error *summarize(const struct score *score, struct summary *summary)
{
	interned_for_each(region, &score->regions) {
		if (score->is_sampled && region->kind != HPROF_REGION_FUNCTION)
			continue;
		TRY_ALLOC(vector_push(&summary->regions, region));
		add_figures(&summary->all, &region->figures);
		add_figures(region->is_excluded ? &summary->excluded : &summary->kept,
			    &region->figures);
		if (!region->is_excluded)
			add_figures(&summary->groups[region->group], &region->figures);
		summary->excluded_count += region->is_excluded;
	}
	vector_sort(&summary->regions, compare_regions);
	return NULL;
}

static const char *name_of(struct buffer *to, const struct score_region *region)
{
	to->size = 0;
	return region->kind == HPROF_REGION_FUNCTION ? demangle(to, region->symbol, NAME_FULL)
						     : region->symbol;
}

static void add_figure_columns(struct table *table)
{
	static const char *const headings[] = { "Trace", "Visits", "Self time", "Share",
						"Per visit" };

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_add_column(table, headings[i], ALIGN_RIGHT);
}

static void add_figure_cells(struct table *table, const struct score_figures *figures,
			     const struct summary *summary)
{
	table_add(table, STYLE_PLAIN, "%s", as_size(figures->trace_bytes).text);
	table_add(table, STYLE_PLAIN, "%s", as_count(figures->visits).text);
	table_add(table, STYLE_PLAIN, "%s", as_duration(figures->self_ns).text);
	table_add_percent(table, figures->self_ns, summary->all.self_ns);
	table_add(table, STYLE_PLAIN, "%s",
		  figures->visits ? as_duration(figures->self_ns / figures->visits).text : "");
}

static void add_group(struct table *table, const char *name, const char *meaning,
		      const struct score_figures *figures, const struct summary *summary)
{
	if (!figures->visits)
		return;
	table_add(table, STYLE_PLAIN, "%s", name);
	add_figure_cells(table, figures, summary);
	table_add(table, STYLE_FAINT, "%s", meaning);
}

static struct error *print_groups(struct output *output, const struct score_view *view,
				  const struct summary *summary)
{
	static const char *const meanings[SCORE_GROUPS] = { "computation", "on a path to MPI",
							    "MPI calls" };
	const struct score *score = view->score;
	SCOPED(table_free) struct table table = { 0 };

	output_paragraph(output, STYLE_HEADING, 0, "%s: %s, in %s of %s process%s", view->path,
			 as_count_of(summary->regions.count, "region").text,
			 as_count_of(score->threads, "thread").text,
			 as_count(score->processes).text, score->processes == 1 ? "" : "es");
	output_printf(output, STYLE_PLAIN, "Trace    about %s with --trace, besides the samples",
		      as_size(summary->kept.trace_bytes).text);
	if (view->filter)
		output_printf(output, STYLE_PLAIN, " (%s without the filter)",
			      as_size(summary->all.trace_bytes).text);
	output_end_line(output);
	output_paragraph(output, STYLE_PLAIN, 0,
			 "Buffers  at most %s in a process (%s), however long it runs",
			 as_size(score->most_threads * THREAD_BYTES).text,
			 as_count_of(score->most_threads, "thread").text);
	output_end_line(output);
	table_add_column(&table, "Group", ALIGN_LEFT);
	add_figure_columns(&table);
	table_add_column(&table, "", ALIGN_LEFT);
	add_group(&table, "ALL", view->filter ? "that the filter keeps" : "", &summary->kept,
		  summary);
	for (int i = 0; i < SCORE_GROUPS; i++)
		add_group(&table, group_names[i], meanings[i], &summary->groups[i], summary);
	add_group(&table, "FLT", "filtered out", &summary->excluded, summary);
	return table_print(&table, output, 0);
}

static void print_basis(struct output *output, const struct score_view *view)
{
	const struct score *score = view->score;

	output_paragraph(output, STYLE_HEADING, 0,
			 "%s: no instrumented functions; %s, %s of them in your code", view->path,
			 as_count_of(score->samples, "sample").text,
			 as_percent(score->samples_with_lines, score->samples).text);
	output_paragraph(
		output, STYLE_PLAIN, 0,
		"Samples count no visits, so the trace's size is unknown. A function is taken for brief if a tenth of its samples lie outside any loop, or if it is inlined into hot code and has none. One that was optimized away altogether cannot be seen.%s",
		score->has_stacks
			? ""
			: " Without stacks (hprof record -g), callees and paths to MPI are not seen either.");
}

static struct error *print_regions(struct output *output, const struct score_view *view,
				   const struct summary *summary)
{
	SCOPED(table_free) struct table table = { 0 };
	SCOPED(buffer_free) struct buffer name = { 0 };
	const bool is_sampled = view->score->is_sampled;

	if (view->filter)
		table_add_column(&table, "Filter", ALIGN_LEFT);
	table_add_column(&table, "Group", ALIGN_LEFT);
	if (is_sampled) {
		table_add_column(&table, "Samples", ALIGN_RIGHT);
		table_add_column(&table, "Seems", ALIGN_LEFT);
	} else {
		add_figure_columns(&table);
	}
	table_add_column(&table, "Region", ALIGN_LEFT);
	vector_for_each(each, &summary->regions) {
		const struct score_region *region = *each;
		const char *slash = strrchr(region->file, '/'),
			   *file = slash ? slash + 1 : region->file;

		if (view->filter)
			table_add(&table, STYLE_PLAIN, "%s", region->is_excluded ? "out" : "");
		table_add(&table, STYLE_PLAIN, "%s", group_names[region->group]);
		if (is_sampled) {
			table_add(&table, STYLE_PLAIN, "%s",
				  as_count(region->figures.samples).text);
			table_add(&table, STYLE_PLAIN, "%s%s%s", region->is_brief ? "brief" : "",
				  region->is_brief && region->is_inlined ? ", " : "",
				  region->is_inlined ? "inlined" : "");
		} else {
			add_figure_cells(&table, &region->figures, summary);
		}
		table_add(&table, region->is_excluded ? STYLE_FAINT : STYLE_PLAIN, "%s%s%s%s",
			  name_of(&name, region), *file ? "  (" : "", file, *file ? ")" : "");
	}
	output_end_line(output);
	return table_print(&table, output, 0);
}

static void print_next_step(struct output *output, const struct score_view *view,
			    const struct summary *summary)
{
	SCOPED(buffer_free) struct buffer word = { 0 };

	output_end_line(output);
	if (!view->filter) {
		output_paragraph(output, STYLE_FAINT, 0,
				 "%s-g proposes a filter, and -f FILTER previews one.",
				 view->lists_regions || view->score->is_sampled
					 ? ""
					 : "-r lists the regions, ");
		return;
	}
	if (view->is_proposal)
		output_paragraph(output, STYLE_PLAIN, 0, "Wrote %s, with %s.", view->filter,
				 view->proposed
					 ? as_count_of(view->proposed, "new rule").text
					 : "no new rule: nothing is both brief and frequent");
	output_paragraph(
		output, STYLE_PLAIN, 0,
		"The filter leaves out %s of %s. Use it with: hprof record --filter %s -- COMMAND",
		as_count(summary->excluded_count).text,
		as_count_of(summary->regions.count, "region").text,
		text_put_shell_word(&word, view->filter));
}

struct error *score_view_print(struct output *output, const struct score_view *view)
{
	SCOPED(summary_free) struct summary summary = { 0 };

	TRY(summarize(view->score, &summary));
	if (view->score->is_sampled)
		print_basis(output, view);
	else
		TRY(print_groups(output, view, &summary));
	if (view->lists_regions || view->score->is_sampled)
		TRY(print_regions(output, view, &summary));
	print_next_step(output, view, &summary);
	return NULL;
}

static json_t *json_of_figures(const struct score_figures *figures)
{
	return JSON_MEMBERS({ "visits", json_figure(figures->visits) },
			    { "self_ns", json_figure(figures->self_ns) },
			    { "trace_bytes", json_figure(figures->trace_bytes) });
}

static json_t *json_of_region(const struct score *score, const struct score_region *region)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	return json_with_members(
		JSON_MEMBERS({ "name", json_text(name_of(&name, region)) },
			     { "symbol", json_text(score->is_sampled ? NULL : region->symbol) },
			     { "file", json_text(*region->file ? region->file : NULL) },
			     { "group", json_text(group_names[region->group]) },
			     { "excluded", json_boolean(region->is_excluded) }),
		!score->is_sampled
			? json_of_figures(&region->figures)
			: JSON_MEMBERS({ "samples", json_figure(region->figures.samples) },
				       { "brief", json_boolean(region->is_brief) },
				       { "inlined", json_boolean(region->is_inlined) }));
}

struct error *score_view_put(struct output *output, const struct score_view *view)
{
	SCOPED(summary_free) struct summary summary = { 0 };
	const struct score *score = view->score;
	struct json_stream json = { .output = output };

	TRY(summarize(score, &summary));
	json_begin_object(&json, NULL);
	json_put(&json, "path", json_text(view->path));
	json_put(&json, "basis", json_text(score->is_sampled ? "samples" : "visits"));
	json_put(&json, "filter", json_text(view->filter));
	if (score->is_sampled) {
		json_put(&json, "samples", json_figure(score->samples));
	} else {
		json_put_members(
			&json,
			JSON_MEMBERS({ "processes", json_figure(score->processes) },
				     { "threads", json_figure(score->threads) },
				     { "trace_bytes", json_figure(summary.kept.trace_bytes) },
				     { "buffer_bytes",
				       json_figure(score->most_threads * THREAD_BYTES) }));
		json_begin_object(&json, "groups");
		json_put(&json, "ALL", json_of_figures(&summary.kept));
		for (int i = 0; i < SCORE_GROUPS; i++)
			json_put(&json, group_names[i], json_of_figures(&summary.groups[i]));
		json_put(&json, "FLT", json_of_figures(&summary.excluded));
		json_end(&json);
	}
	json_begin_array(&json, "regions");
	vector_for_each(region, &summary.regions)
		json_put(&json, NULL, json_of_region(score, *region));
	json_end(&json);
	json_end(&json);
	return NULL;
}
