// SPDX-License-Identifier: GPL-2.0-only
/* What changed between a pair: by function, and in the call tree. */
#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/text.h"
#include "web/comparison.h"

#define FUNCTION_PERCENT_LIMIT 0.01
#define MAX_UNFLAGGED_FUNCTIONS 200
#define MAX_TREE_ROWS 1500 /* beside the callers of the zoomed one */
#define LEAST_PART 10000.0
#define ID_MASK ((UINT64_C(1) << 48) - 1)
#define MAX_EMBEDDED_SOURCES 40

static struct error *answer_functions(const struct route_request *request, struct json_stream *json)
{
	const struct served_diff *compared;

	TRY(served_compare(request, DIFF_FLAT, NULL, false, &compared));

	const struct diff_display display = { .diff = &compared->diff,
					      .percent_limit = FUNCTION_PERCENT_LIMIT,
					      .row_limit = MAX_UNFLAGGED_FUNCTIONS };

	return diff_print_json(json->output, &display);
}

struct tree_row {
	uint64_t id;	/* a hash of the names on its path */
	uint32_t place; /* in the answer, counted from 1; or 0 */
	bool is_below, is_kept;
	double size;
};

static uint64_t hash_with(uint64_t seed, const char *text)
{
	return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

static int largest_first(const void *left, const void *right, void *context)
{
	const struct tree_row *rows = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(rows[b].size, rows[a].size) ?: COMPARE(a, b);
}

/* Returns the row that has the ID, or else 0. */
static uint32_t measure_rows(const struct diff *diff, uint64_t id, struct tree_row *rows)
{
	uint32_t found = 0;

	rows[0].size = fmax(diff->total.mean[DIFF_A], diff->total.mean[DIFF_B]);
	for (uint32_t i = 1; i < diff->table.rows.count; i++) {
		const struct diff_row *row = &diff->table.rows.items[i];

		rows[i].id = hash_with(hash_with(rows[row->parent].id, row->image), row->function) &
			     ID_MASK;
		rows[i].size = fmin(fmax(row->estimate.mean[DIFF_A], row->estimate.mean[DIFF_B]),
				    rows[row->parent].size);
		found = rows[i].id == id ? i : found;
	}
	return found;
}

static struct error *keep_rows(const struct diff_table *table, uint32_t zoomed,
			       struct tree_row *rows)
{
	SCOPED(drop_vector) VECTOR(uint32_t) candidates = { 0 };

	rows[zoomed].is_below = true;
	for (uint32_t i = zoomed + 1; i < table->rows.count; i++) {
		rows[i].is_below = rows[table->rows.items[i].parent].is_below;
		if (rows[i].is_below && rows[i].size > rows[zoomed].size / LEAST_PART)
			TRY_ALLOC(vector_push(&candidates, i));
	}
	if (candidates.count)
		qsort_r(candidates.items, candidates.count, sizeof(uint32_t), largest_first, rows);
	for (size_t i = 0; i < MIN(candidates.count, MAX_TREE_ROWS); i++)
		rows[candidates.items[i]].is_kept = true;
	for (uint32_t i = zoomed; i; i = table->rows.items[i].parent)
		rows[i].is_kept = true;
	return NULL;
}

static struct error *answer_tree(const struct route_request *request, struct json_stream *json)
{
	const char *zoom = query_text(request->query, "zoom");
	const struct served_diff *compared;
	uint32_t count = 0;

	TRY(served_compare(request, DIFF_TOP_DOWN, NULL, false, &compared));

	const struct diff_table *table = &compared->diff.table;
	SCOPED(drop_memory) struct tree_row *rows = calloc(table->rows.count + 1, sizeof(*rows));

	TRY_ALLOC(rows);
	TRY(keep_rows(table,
		      measure_rows(&compared->diff, zoom ? strtoull(zoom, NULL, 16) : 0, rows),
		      rows));
	json_begin_object(json, NULL);
	json_put_diff_scale(json, &compared->diff);
	json_begin_array(json, "rows");
	vector_for_each(number, &table->order) {
		const struct diff_row *row = &table->rows.items[*number];

		if (!rows[*number].is_kept)
			continue;
		rows[*number].place = ++count;
		json_put(
			json, NULL,
			json_with_estimate(
				JSON_MEMBERS({ "id", json_sprintf("%" PRIx64, rows[*number].id) },
					     { "parent",
					       json_figure((uint64_t)rows[row->parent].place - 1) },
					     { "function", json_text(row->function) },
					     { "image", json_text(row->image) }),
				&row->estimate));
	}
	json_end(json);
	json_end(json);
	return NULL;
}

static struct error *embed_sources(struct route_page *page, const json_t *rows, size_t most,
				   bool by_total, struct strings *names, struct map *done)
{
	SCOPED(buffer_free) struct buffer query = { 0 };

	for (size_t i = 0; i < json_array_size(rows) && most; i++) {
		const json_t *row = json_array_get(rows, i);
		const char *name = json_string_value(json_object_get(row, "function"));

		if (!name || (by_total && !json_is_true(json_object_get(row, "flagged"))))
			continue;
		TRY_ALLOC(name = strings_intern(names, name));
		if (map_get(done, (uintptr_t)name, by_total))
			continue;
		query.size = 0;
		text_put_parameter(&query, "function", name);
		text_put_parameter(&query, "children", by_total ? "1" : NULL);
		TRY_ALLOC(!query.failed && map_put(done, (uintptr_t)name, by_total, true));
		TRY(route_embed(page, "diff/source", buffer_text(&query), NULL));
		most--;
	}
	return NULL;
}

/* The table leads to a function's own costs, and the graph to those with its callees. */
static struct error *embed_diff(struct route_page *page, UNUSED struct served *served)
{
	SCOPED(strings_free) struct strings names = { 0 };
	SCOPED(map_free) struct map done = { 0 };
	const json_t *functions, *tree;

	TRY(route_embed(page, "diff/functions", "", &functions));
	TRY(route_embed(page, "diff/tree", "", &tree));
	TRY(embed_sources(page, json_object_get(functions, "rows"), MAX_EMBEDDED_SOURCES, false,
			  &names, &done));
	return embed_sources(page, json_object_get(tree, "rows"), MAX_EMBEDDED_SOURCES, true,
			     &names, &done);
}

const struct route diff_routes[] = {
	{ .path = "diff/functions",
	  .needs_pair = true,
	  .answer = answer_functions,
	  .embed = embed_diff },
	{ .path = "diff/tree", .parameters = "zoom", .needs_pair = true, .answer = answer_tree },
	{ .path = "diff/source",
	  .parameters = "function children",
	  .needs_pair = true,
	  .answer = answer_diff_source },
	{ 0 },
};
