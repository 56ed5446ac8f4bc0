// SPDX-License-Identifier: GPL-2.0-only
/* What threads and ranks did over time, as a grid whose size does not grow with the profile. */
#include <errno.h>
#include <math.h>

#include "analysis/tracks.h"
#include "base/clock.h"
#include "web/route.h"

#define DEFAULT_ROWS 64
#define MAX_ROWS 512
#define DEFAULT_COLUMNS 512
#define MAX_COLUMNS 8192
#define MAX_CELLS 65536
#define MAX_LABELS 100
#define MAX_CELL_LABELS 6
#define MAX_SECONDS 1e9

enum row_kind {
	ROWS_BY_RANK,
	ROWS_BY_THREAD
};

static const char *const layer_names[] = { "regions", "functions", NULL };
static const char *const row_kind_names[] = { "rank", "thread", NULL };

struct label_time {
	uint32_t label;
	double ns;
};

struct grid {
	const struct tracks *tracks;
	unsigned int layer, row_kind;
	uint64_t depth, first, count, rows, columns;
	int64_t from_ns, to_ns;

	VECTOR(const struct track *) chosen;
	uint32_t *label_of_path;
	VECTOR(struct label_time) ranking; /* the longest first */
	uint8_t *slot_of_label; /* its place in the ranking, or MAX_LABELS for the rest */
	size_t *cursors;	/* by track of the row in hand: a mark */
};

static void grid_free(struct grid *grid)
{
	vector_free(&grid->chosen);
	vector_free(&grid->ranking);
	free(grid->label_of_path);
	free(grid->slot_of_label);
	free(grid->cursors);
}

static void release_tracks(void *tracks)
{
	tracks_free(tracks);
	free(tracks);
}
DEFINE_DROP(tracks, struct tracks, release_tracks)

static struct error *find_tracks(struct served *served, struct served_side *side,
				 const struct tracks **found)
{
	const char *key = side == served->sides ? "tracks of the first" : "tracks of the second";

	*found = served_find(served, key);
	if (*found)
		return NULL;

	SCOPED(drop_tracks) struct tracks *tracks = calloc(1, sizeof(*tracks));

	TRY_ALLOC(tracks);
	TRY(tracks_read(tracks, &side->profile, side->paths, side->path_count, &side->load));
	*found = tracks;
	return served_keep(served, key, take(tracks), release_tracks);
}

/* The thread that calls MPI stands for its rank, and else the busiest. */
static bool stands_for_rank(const struct track *track, const struct track *other)
{
	if (track->is_traced != other->is_traced)
		return track->is_traced;
	if ((track->tid == track->pid) != (other->tid == other->pid) && track->pid == other->pid)
		return track->tid == track->pid;
	return track->busy_ns > other->busy_ns;
}

static struct error *choose_tracks(struct grid *grid, const struct served_choice *choice)
{
	const struct profile *profile = choice->profile;
	const bool *threads = choice->selection.threads;
	SCOPED(map_free) struct map wanted = { 0 };

	for (uint32_t i = 1; threads && i < profile->threads.count; i++) {
		const struct profile_process *process = profile_process_of(profile, i);

		TRY_ALLOC(!threads[i] ||
			  map_put(&wanted, process->run,
				  (uint64_t)process->pid << 32 | profile->threads.items[i].tid,
				  true));
	}
	vector_for_each(track, &grid->tracks->all) {
		const struct track **last =
			grid->chosen.count ? &grid->chosen.items[grid->chosen.count - 1] : NULL;

		if (threads &&
		    !map_get(&wanted, track->run, (uint64_t)track->pid << 32 | track->tid))
			continue;
		if (grid->row_kind == ROWS_BY_THREAD || !last || !track->rank_plus_one ||
		    track->rank_plus_one != (*last)->rank_plus_one || track->run != (*last)->run)
			TRY_ALLOC(vector_push(&grid->chosen, track));
		else if (stands_for_rank(track, *last))
			*last = track;
	}
	return NULL;
}

static struct error *read_window(struct grid *grid, const struct query *query)
{
	double from = 0, to = (double)MAX(grid->tracks->duration_ns, 1) / NS_PER_S;

	TRY(query_real(query, "from", 0, MAX_SECONDS, &from));
	TRY(query_real(query, "to", 0, MAX_SECONDS, &to));
	grid->from_ns = llround(from * NS_PER_S);
	grid->to_ns = llround(to * NS_PER_S);
	if (grid->to_ns <= grid->from_ns)
		return error_coded(EINVAL, "the timeline from %g s to %g s is empty", from, to);

	grid->count = grid->chosen.count;
	grid->rows = DEFAULT_ROWS;
	grid->columns = DEFAULT_COLUMNS;
	TRY(query_count(query, "first", UINT32_MAX, &grid->first));
	TRY(query_count(query, "count", UINT32_MAX, &grid->count));
	TRY(query_count(query, "rows", MAX_ROWS, &grid->rows));
	TRY(query_count(query, "columns", MAX_COLUMNS, &grid->columns));
	grid->first = MIN(grid->first, MAX(grid->chosen.count, 1) - 1);
	grid->count = MIN(grid->count, grid->chosen.count - grid->first);
	grid->rows = MIN(MAX(grid->rows, 1), grid->count);
	grid->columns = MIN(MAX(grid->columns, 1), MAX_CELLS / MAX(grid->rows, 1));
	grid->columns = MIN(grid->columns, (uint64_t)(grid->to_ns - grid->from_ns));
	return NULL;
}

static const struct track_marks *marks_of(const struct grid *grid, size_t index)
{
	return &grid->chosen.items[grid->first + index]->layers[grid->layer];
}

static int64_t time_within(const struct track_mark *mark, int64_t from_ns, int64_t to_ns)
{
	return mark->path ? MAX(MIN(mark[1].ns, to_ns) - MAX(mark->ns, from_ns), 0) : 0;
}

static int longest_first(const void *left, const void *right)
{
	const struct label_time *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->label, b->label);
}

static struct error *rank_labels(struct grid *grid)
{
	const size_t count = grid->tracks->labels.count;
	SCOPED(drop_memory) double *sums = calloc(count, sizeof(*sums));

	TRY_ALLOC(sums && (grid->slot_of_label = malloc(count)));
	for (size_t i = 0; i < grid->count; i++) {
		const struct track_marks *marks = marks_of(grid, i);

		for (size_t at = track_seek(marks, grid->from_ns);
		     at + 1 < marks->all.count && marks->all.items[at].ns < grid->to_ns; at++)
			sums[grid->label_of_path[marks->all.items[at].path]] += (double)time_within(
				&marks->all.items[at], grid->from_ns, grid->to_ns);
	}
	for (uint32_t label = 1; label < count; label++)
		TRY_ALLOC(sums[label] <= 0 ||
			  vector_push(&grid->ranking, (struct label_time){ label, sums[label] }));
	vector_sort(&grid->ranking, longest_first);
	memset(grid->slot_of_label, MAX_LABELS, count);
	for (size_t slot = 0; slot < MIN(grid->ranking.count, MAX_LABELS); slot++)
		grid->slot_of_label[grid->ranking.items[slot].label] = slot;
	return NULL;
}

/* Pairs of a slot and its percentage, in the order of the slots. The last may be the rest's. */
struct cell {
	uint8_t size, figures[2 * (MAX_CELL_LABELS + 1)];
};

static void add_share(struct cell *cell, uint8_t slot, double percent)
{
	cell->figures[cell->size++] = slot;
	cell->figures[cell->size++] = (uint8_t)MAX(lround(percent), 1);
}

static struct cell cell_of(double ns[MAX_LABELS + 1], double whole_ns)
{
	uint8_t used[MAX_LABELS];
	size_t count = 0;
	struct cell cell = { 0 };

	for (size_t slot = 0; slot < MAX_LABELS; slot++)
		if (ns[slot] > 0)
			used[count++] = slot;
	for (; count > MAX_CELL_LABELS; count--) {
		size_t least = 0;

		for (size_t i = 1; i < count; i++)
			least = ns[used[i]] <= ns[used[least]] ? i : least;
		ns[MAX_LABELS] += ns[used[least]];
		memmove(used + least, used + least + 1, count - least - 1);
	}
	for (size_t i = 0; i < count; i++)
		add_share(&cell, used[i], 100 * ns[used[i]] / whole_ns);
	if (ns[MAX_LABELS] > 0)
		add_share(&cell, MAX_LABELS, 100 * ns[MAX_LABELS] / whole_ns);
	return cell;
}

static int64_t column_start_ns(const struct grid *grid, size_t column)
{
	const uint64_t span = grid->to_ns - grid->from_ns;

	return grid->from_ns + (int64_t)(span / grid->columns * column +
					 span % grid->columns * column / grid->columns);
}

static struct cell next_cell(struct grid *grid, size_t first, size_t count, size_t column)
{
	const int64_t from_ns = column_start_ns(grid, column);
	const int64_t to_ns = column_start_ns(grid, column + 1);
	double ns[MAX_LABELS + 1] = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct track_marks *marks = marks_of(grid, first + i);
		size_t at = column ? grid->cursors[i] : track_seek(marks, from_ns);

		for (; at + 1 < marks->all.count; at++) {
			const struct track_mark *mark = &marks->all.items[at];

			ns[grid->slot_of_label[grid->label_of_path[mark->path]]] +=
				(double)time_within(mark, from_ns, to_ns);
			if (mark[1].ns > to_ns)
				break;
		}
		grid->cursors[i] = at;
	}
	return cell_of(ns, (double)(to_ns - from_ns) * (double)count);
}

static json_t *stretch_json(size_t columns, const struct cell *cell)
{
	json_t *array = json_with_item(json_array(), json_figure(columns));

	for (size_t i = 0; i < cell->size; i++)
		array = json_with_item(array, json_integer(i % 2 || cell->figures[i] < MAX_LABELS
								   ? cell->figures[i]
								   : -1));
	return array;
}

static json_t *cells_json(struct grid *grid, size_t first, size_t count)
{
	struct cell last = next_cell(grid, first, count, 0);
	json_t *array = json_array();
	size_t since = 0;

	for (size_t column = 1; column < grid->columns; column++) {
		const struct cell cell = next_cell(grid, first, count, column);

		if (!memcmp(&cell, &last, sizeof(cell)))
			continue;
		array = json_with_item(array, stretch_json(column - since, &last));
		last = cell;
		since = column;
	}
	return json_with_item(array, stretch_json(grid->columns - since, &last));
}

static json_t *row_json(struct grid *grid, size_t row)
{
	const size_t first = grid->count * row / grid->rows;
	const size_t count = grid->count * (row + 1) / grid->rows - first;
	const struct track *const *tracks = &grid->chosen.items[grid->first + first];

	return JSON_MEMBERS(
		{ "first", json_figure(grid->first + first) }, { "count", json_figure(count) },
		{ "rank", json_figure((uint64_t)tracks[0]->rank_plus_one - 1) },
		{ "last_rank", json_figure((uint64_t)tracks[count - 1]->rank_plus_one - 1) },
		{ "name", json_text(tracks[0]->name) }, { "host", json_text(tracks[0]->host) },
		{ "pid", json_integer(tracks[0]->pid) }, { "tid", json_integer(tracks[0]->tid) },
		{ "cells", cells_json(grid, first, count) });
}

static json_t *seconds_json(double ns)
{
	return json_real(ns / NS_PER_S);
}

static void put_labels(struct json_stream *json, const struct grid *grid)
{
	static const char *const kinds[LABEL_KINDS] = { "function", "region", "mpi", "outside",
							"off_cpu" };
	double rest_ns = 0;

	json_begin_array(json, "labels");
	vector_for_each(ranked, &grid->ranking) {
		const struct track_label *label = &grid->tracks->labels.items[ranked->label];

		if (ranked - grid->ranking.items >= MAX_LABELS)
			rest_ns += ranked->ns;
		else
			json_put(json, NULL,
				 JSON_MEMBERS({ "name", json_text(label->name) },
					      { "kind", json_string(kinds[label->kind]) },
					      { "seconds", seconds_json(ranked->ns) }));
	}
	json_end(json);
	json_put(json, "rest_seconds", seconds_json(rest_ns));
}

/* As one that was imported from a trace, whose events have times but whose costs are sums. */
static bool has_sums(const struct profile *profile)
{
	interned_for_each(event, &profile->events)
		if (event->summed)
			return true;
	return false;
}

static void put_overview(struct json_stream *json, const struct grid *grid)
{
	const struct tracks *tracks = grid->tracks;
	json_t *layers = json_array();
	uint32_t deepest = 0;
	bool is_traced = false;

	for (int layer = 0; layer < TRACK_LAYERS; layer++)
		if (tracks->has[layer])
			layers = json_with_item(layers, json_string(layer_names[layer]));
	vector_for_each(path, &tracks->paths[grid->layer])
		deepest = MAX(deepest, path->depth);
	vector_for_each(track, &tracks->all)
		is_traced |= track->is_traced;
	json_put(json, "layers", layers);
	json_put_members(json, JSON_MEMBERS({ "layer", json_string(layer_names[grid->layer]) },
					    { "by", json_string(row_kind_names[grid->row_kind]) },
					    { "event", json_text(tracks->event) },
					    { "has_ranks", json_boolean(tracks->has_ranks) },
					    { "is_traced", json_boolean(is_traced) },
					    { "max_depth", json_integer(deepest) },
					    { "track_count", json_figure(grid->chosen.count) },
					    { "columns", json_figure(grid->columns) }));
	json_put_precise(json, "duration", seconds_json((double)tracks->duration_ns));
	json_put_precise(json, "from", seconds_json((double)grid->from_ns));
	json_put_precise(json, "to", seconds_json((double)grid->to_ns));
}

static struct error *answer_timeline(const struct route_request *request, struct json_stream *json)
{
	SCOPED(grid_free) struct grid grid = { 0 };
	const struct served_choice *choice;

	TRY(served_choose(request->served, request->query, &choice));
	TRY(find_tracks(request->served, choice->side, &grid.tracks));
	grid.layer = grid.tracks->has[LAYER_REGIONS] ? LAYER_REGIONS : LAYER_FUNCTIONS;
	TRY(query_word(request->query, "layer", layer_names, &grid.layer));
	TRY(query_word(request->query, "by", row_kind_names, &grid.row_kind));
	TRY(query_count(request->query, "depth", UINT32_MAX, &grid.depth));
	if (!grid.tracks->has_ranks)
		grid.row_kind = ROWS_BY_THREAD;
	TRY(choose_tracks(&grid, choice));
	TRY(read_window(&grid, request->query));
	TRY_ALLOC(grid.label_of_path = tracks_label_paths(grid.tracks, grid.layer, grid.depth));
	TRY_ALLOC(grid.cursors = calloc(grid.count + 1, sizeof(*grid.cursors)));
	TRY(rank_labels(&grid));

	json_begin_object(json, NULL);
	put_overview(json, &grid);
	json_put(json, "takes_time", json_boolean(!has_sums(choice->profile)));
	put_labels(json, &grid);
	json_begin_array(json, "rows");
	for (size_t row = 0; row < grid.rows; row++)
		json_put(json, NULL, row_json(&grid, row));
	json_end(json);
	json_end(json);
	return NULL;
}

/* A page zooms within the finest answer. */
static struct error *embed_timeline(struct route_page *page, UNUSED struct served *served)
{
	const json_t *first;

	TRY(route_embed(page, "timeline", "columns=8192", &first));

	const bool has_both = json_array_size(json_object_get(first, "layers")) == TRACK_LAYERS;
	const bool has_ranks = json_is_true(json_object_get(first, "has_ranks"));

	if (has_both)
		TRY(route_embed(page, "timeline", "columns=8192&layer=functions", NULL));
	if (has_ranks)
		TRY(route_embed(page, "timeline", "columns=8192&by=thread", NULL));
	if (has_ranks && has_both)
		TRY(route_embed(page, "timeline", "columns=8192&by=thread&layer=functions", NULL));
	return NULL;
}

const struct route timeline_routes[] = {
	{ .path = "timeline",
	  .parameters = "layer by depth from to first count rows columns",
	  .answer = answer_timeline,
	  .embed = embed_timeline },
	{ 0 },
};
