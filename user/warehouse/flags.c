// SPDX-License-Identifier: GPL-2.0-only
/*
 * Only acknowledgements are stored. They, and IDs, name a row and a run, and belong to that row's
 * nearest change, so that they hold while new runs shift its estimate.
 */
#include "warehouse/flags.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "warehouse/flags_history.h"
#include "warehouse/raw.h"

#define SUBJECT_DIGITS 8
#define REACH 5			   /* runs beyond a change's range that still name it */
#define WITNESS_REACH ((size_t)20) /* runs, among which some with raw files are sought */

struct judgement {
	struct warehouse *warehouse;
	const struct flags_request *request;
	struct flag_list *list;
	int64_t wanted_run; /* of the request's ID */

	const struct series_costs *costs;
	struct branch_history made;
	struct changes changes;
	VECTOR(struct flag) flags;
	struct map runs;     /* from an ID to a run of the history, plus one */
	struct map subjects; /* from the digits of an ID to that row's last flag, plus one */
	size_t *earlier;     /* by flag: its row's one before, plus one */
	bool failed;
};

static void judgement_free(struct judgement *judgement)
{
	branch_history_free(&judgement->made);
	changes_free(&judgement->changes);
	vector_free(&judgement->flags);
	map_free(&judgement->runs);
	map_free(&judgement->subjects);
	free(judgement->earlier);
}

const char *change_scope_name(enum change_scope scope)
{
	static const char *const names[] = { [SCOPE_FUNCTION] = "function",
					     [SCOPE_REGION] = "region",
					     [SCOPE_RUN_WIDE] = "run_wide",
					     [SCOPE_TOTAL] = "total" };

	return names[scope];
}

static const char *keep(struct judgement *judgement, const char *text)
{
	const char *kept = text ? strings_intern(&judgement->list->strings, text) : NULL;

	judgement->failed |= text && !kept;
	return kept;
}

static const struct stored_run *run_at(const struct judgement *judgement, size_t run)
{
	return &judgement->costs->functions.runs.items.items[judgement->made.places.items[run]];
}

static struct flag_run remember(struct judgement *judgement, size_t at)
{
	const struct stored_run *run = run_at(judgement, at);

	return (struct flag_run){ run->id, run->time, keep(judgement, run->commit),
				  keep(judgement, run->author), run->raw };
}

static const struct flag_history *history_of(const struct judgement *judgement)
{
	return &judgement->list->histories.items[judgement->list->histories.count - 1];
}

/* Of names alone, so that it is the same in a copy of the warehouse. */
static uint32_t subject_of(struct judgement *judgement, const char *scope, const char *name)
{
	const struct flag_history *history = history_of(judgement);
	const char *const parts[] = { history->series.project,
				      history->series.workload,
				      history->series.hardware,
				      history->event,
				      scope,
				      name };
	SCOPED(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		buffer_put_string(&text, parts[i]);
	judgement->failed |= text.failed;

	struct digest digest = digest_of(text.bytes, text.size);

	digest.text[SUBJECT_DIGITS] = '\0';
	return strtoul(digest.text, NULL, 16);
}

static void name_flag(struct flag *flag, uint32_t subject, int64_t run)
{
	flag->run = run;
	snprintf(flag->id, sizeof(flag->id), "%0*" PRIx32 "-%" PRId64, SUBJECT_DIGITS, subject,
		 run);
}

static uint32_t subject_in(const char *id)
{
	return strtoul(id, NULL, 16);
}

static void call_witnesses(struct judgement *judgement, struct flag *flag, bool needs_raw)
{
	const struct change_point *point = &flag->change.point;
	const size_t first = point->earliest - MIN(point->earliest - point->from, WITNESS_REACH);
	const size_t end = MIN(point->latest + WITNESS_REACH, point->to);
	size_t before[FLAG_MAX_WITNESSES], count = 0;

	flag->before.count = flag->after.count = 0;
	for (size_t run = point->earliest; run-- > first && count < FLAG_MAX_WITNESSES;)
		if (!needs_raw || run_at(judgement, run)->raw)
			before[count++] = run;
	while (count)
		flag->before.runs[flag->before.count++] = remember(judgement, before[--count]);
	for (size_t run = point->latest; run < end && flag->after.count < FLAG_MAX_WITNESSES; run++)
		if (!needs_raw || run_at(judgement, run)->raw)
			flag->after.runs[flag->after.count++] = remember(judgement, run);
}

static struct flag flag_of(struct judgement *judgement, const struct change *change)
{
	const struct change_point *point = &change->point;
	struct flag flag = {
		.history = judgement->list->histories.count - 1,
		.name = keep(judgement, change->row ? change->row->name : NULL),
		.partner = keep(judgement, change->partner ? change->partner->name : NULL),
		.change = *change,
		.last_before =
			remember(judgement, (point->is_gradual ? point->earliest : point->at) - 1),
		.first_after = remember(judgement, point->is_gradual ? point->latest : point->at),
		.range_from = remember(judgement, point->earliest - 1),
		.range_to = remember(judgement, point->latest),
		.runs_since = judgement->made.history.run_count -
			      (point->is_gradual ? point->latest : point->at),
	};

	flag.change.row = flag.change.partner = NULL;
	name_flag(&flag, subject_of(judgement, change_scope_name(change->scope), flag.name),
		  run_at(judgement, point->at)->id);
	call_witnesses(judgement, &flag, true);
	if (!flag.before.count || !flag.after.count)
		call_witnesses(judgement, &flag, false);
	return flag;
}

static struct error *raise_flags(struct judgement *judgement)
{
	TRY_ALLOC(judgement->earlier = calloc(judgement->changes.items.count + 1, sizeof(size_t)));
	for (size_t run = 0; run < judgement->made.history.run_count; run++)
		TRY_ALLOC(map_put(&judgement->runs, run_at(judgement, run)->id, 0, run + 1));
	vector_for_each(change, &judgement->changes.items) {
		const struct flag flag = flag_of(judgement, change);

		judgement->earlier[judgement->flags.count] =
			map_get(&judgement->subjects, subject_in(flag.id), 0);
		TRY_ALLOC(vector_push(&judgement->flags, flag) &&
			  map_put(&judgement->subjects, subject_in(flag.id), 0,
				  judgement->flags.count));
	}
	return NULL;
}

static struct flag *nearest_flag(const struct judgement *judgement, uint32_t subject, int64_t id)
{
	const size_t run = map_get(&judgement->runs, id, 0) - 1;
	struct flag *nearest = NULL;
	size_t least = REACH + 1;

	for (size_t number = map_get(&judgement->subjects, subject, 0); number && run != SIZE_MAX;
	     number = judgement->earlier[number - 1]) {
		struct flag *flag = &judgement->flags.items[number - 1];
		const struct change_point *point = &flag->change.point;
		const size_t distance = run < point->earliest ? point->earliest - run
							      : run - MIN(run, point->latest);

		if (distance < least) {
			least = distance;
			nearest = flag;
		}
	}
	return nearest;
}

/* Whoever acknowledged a drift did not know that it would go on for as long again. */
static bool has_outgrown(const struct judgement *judgement, const struct change_point *point,
			 int64_t time)
{
	size_t later = 0;

	for (size_t run = point->earliest; point->is_gradual && run < point->latest; run++)
		later += run_at(judgement, run)->added_time > time;
	return 2 * later > point->latest - point->earliest;
}

static struct error *read_acknowledgements(struct judgement *judgement)
{
	const struct flag_history *history = history_of(judgement);
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	TRY(sql_query(judgement->warehouse->sql, &rows,
		      "SELECT kind, symbol, run_id, acknowledged_by, note, acknowledged_time "
		      "FROM acknowledgements WHERE series_id = $1 AND event = $2 "
		      "ORDER BY acknowledged_time, run_id",
		      SQL_VALUES(sql_integer(history->series.id), sql_string(history->event))));
	while (sql_next(&rows)) {
		const uint32_t subject =
			subject_of(judgement, sql_string_at(&rows, 0), sql_string_at(&rows, 1));
		const int64_t run = sql_integer_at(&rows, 2), time = sql_integer_at(&rows, 5);
		struct flag *flag = nearest_flag(judgement, subject, run);

		if (!flag)
			continue;
		name_flag(flag, subject, run);
		flag->acknowledgement = (struct acknowledgement){
			keep(judgement, sql_string_at(&rows, 3)),
			keep(judgement, sql_string_at(&rows, 4)),
			has_outgrown(judgement, &flag->change.point, time) ? 0 : time
		};
	}
	return NULL;
}

static struct error *hand_over(struct judgement *judgement)
{
	const struct flags_request *request = judgement->request;
	struct flag_list *list = judgement->list;

	if (request->id) {
		const struct flag *flag =
			nearest_flag(judgement, subject_in(request->id), judgement->wanted_run);

		TRY_ALLOC(!flag || vector_push(&list->items, *flag));
		return NULL;
	}
	for (size_t i = judgement->flags.count; i--;) {
		const struct flag *flag = &judgement->flags.items[i];

		if (request->all || flag->change.fate <= CHANGE_UNCONFIRMED)
			TRY_ALLOC(vector_push(&list->items, *flag));
		else
			list->hidden++;
	}
	return NULL;
}

static struct error *judge_branch(const struct judgement *question, size_t branch)
{
	SCOPED(judgement_free) struct judgement judgement = *question;
	const struct window *window = &judgement.costs->functions;
	const struct series *series = &window->runs.items.items->series;
	const struct run_total *latest = &window->totals[window->runs.items.count - 1];

	TRY(branch_history_make(&judgement.made, judgement.costs, branch,
				judgement.request->limits.min_change));

	const struct flag_history history = {
		.series = { .id = series->id,
			    .project = keep(&judgement, series->project),
			    .workload = keep(&judgement, series->workload),
			    .hardware = keep(&judgement, series->hardware) },
		.branch = keep(&judgement, judgement.costs->branches.items[branch]),
		.event = keep(&judgement, window->event),
		.unit = keep(&judgement, latest->unit),
		.decimals = latest->decimals,
		.run_count = judgement.made.history.run_count,
		.left_out = branch ? 0 : judgement.costs->left_out,
		.has_earlier = window->runs.has_earlier,
	};

	TRY_ALLOC(!judgement.failed && vector_push(&judgement.list->histories, history));
	TRY(changes_find(&judgement.made.history, &judgement.request->limits, &judgement.changes));
	TRY(raise_flags(&judgement));
	TRY(read_acknowledgements(&judgement));
	TRY_ALLOC(!judgement.failed);
	return hand_over(&judgement);
}

static struct error *judge_series(struct judgement question, int64_t series, const char *event)
{
	SCOPED(series_costs_free) struct series_costs costs = { 0 };
	struct run_filter filter = question.request->runs;

	filter.series = series;
	TRY(series_costs_read(&costs, question.warehouse, &filter, event));
	question.costs = &costs;
	for (size_t branch = 0; costs.functions.event && branch < costs.branches.count; branch++)
		TRY(judge_branch(&question, branch));
	return NULL;
}

/* The ID's run tells the series, and has the event among its own. */
static struct error *find_one_flag(struct judgement question)
{
	const char *id = question.request->id;
	SCOPED(run_list_free) struct run_list runs = { 0 };
	char *end = NULL;

	if (strspn(id, "0123456789abcdef") == SUBJECT_DIGITS && id[SUBJECT_DIGITS] == '-')
		question.wanted_run = strtoll(id + SUBJECT_DIGITS + 1, &end, 10);
	if (question.wanted_run <= 0 || *end)
		return error_coded(EINVAL, "'%s' is no flag's ID, such as 3fa9c1d2-120", id);
	TRY(warehouse_list_runs(question.warehouse,
				&(struct run_filter){ .id = question.wanted_run }, &runs));
	vector_for_each(run, &runs.items) {
		vector_for_each(total, &run->totals) {
			if (question.request->event &&
			    strcmp(question.request->event, total->event) != 0)
				continue;
			question.list->histories.count = 0;
			TRY(judge_series(question, run->series.id, total->event));
			if (question.list->items.count)
				return NULL;
		}
	}
	return error_coded(
		ENOENT,
		"there is no flag %s; later runs may have cleared it, or it was found with other options",
		id);
}

/* A mistyped name must not pass for a workload without flags. */
static struct error *check_something_matched(struct warehouse *warehouse,
					     const struct flags_request *request)
{
	SCOPED(run_list_free) struct run_list runs = { 0 };
	struct run_filter filter = request->runs;

	filter.last = 1;
	TRY(warehouse_list_runs(warehouse, &filter, &runs));
	if (runs.items.count && request->event)
		return error_coded(
			ENOENT,
			"no run has the event '%s'; hprof warehouse show latest names a run's",
			request->event);
	if (runs.items.count)
		return NULL;
	TRY(warehouse_list_runs(warehouse, &(struct run_filter){ .last = 1 }, &runs));
	if (runs.items.count)
		return error_coded(
			ENOENT,
			"no run of %s matches; hprof warehouse list --workloads shows what there is",
			warehouse->name);
	return NULL;
}

struct error *warehouse_find_flags(struct warehouse *warehouse, const struct flags_request *request,
				   struct flag_list *list)
{
	const struct judgement question = { .warehouse = warehouse,
					    .request = request,
					    .list = list };
	SCOPED(series_list_free) struct series_list all = { 0 };

	list->database = request->database;
	list->viewer_url = request->viewer_url;
	if (request->id)
		return find_one_flag(question);
	TRY(warehouse_list_series(warehouse, &request->runs, &all));
	vector_for_each(series, &all.items)
		TRY(judge_series(question, series->id, request->event));
	return list->histories.count ? NULL : check_something_matched(warehouse, request);
}

void flag_list_free(struct flag_list *list)
{
	vector_free(&list->histories);
	vector_free(&list->items);
	strings_free(&list->strings);
}

static struct error *write_acknowledgement(struct sql *sql, const struct flag_history *history,
					   const struct flag *flag)
{
	const struct acknowledgement *made = &flag->acknowledgement;
	struct sql_value values[] = {
		sql_integer(history->series.id),
		sql_string(history->event),
		sql_string(change_scope_name(flag->change.scope)),
		sql_string(flag->name ?: ""),
		sql_integer(flag->run),
		{ .kind = SQL_END },
		sql_string(made->note),
		sql_integer(made->time),
		{ .kind = SQL_END },
	};

	TRY(sql_query(
		sql, NULL,
		"DELETE FROM acknowledgements WHERE series_id = $1 AND event = $2 AND kind = $3 "
		"AND symbol = $4 AND run_id = $5",
		values));
	if (!made->time)
		return NULL;
	values[5] = sql_string(made->by);
	return sql_query(
		sql, NULL,
		"INSERT INTO acknowledgements (series_id, event, kind, symbol, run_id, "
		"acknowledged_by, note, acknowledged_time) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
		values);
}

static struct error *keep_remark(struct flag_list *list, const char *text, const char **kept)
{
	if (text && strlen(text) > KEY_MAX_TEXT)
		return error_coded(EINVAL, "a name or a note may have %zu bytes at most",
				   KEY_MAX_TEXT);
	TRY_ALLOC(!text || !*text || (*kept = intern_printable(&list->strings, text)));
	return NULL;
}

struct error *warehouse_acknowledge(struct warehouse *warehouse,
				    const struct flags_request *request, bool reopens,
				    const char *by, const char *note, struct flag_list *list)
{
	struct acknowledgement made = { .time = reopens ? 0 : time(NULL) };

	TRY(keep_remark(list, by, &made.by));
	TRY(keep_remark(list, note, &made.note));
	TRY(warehouse_find_flags(warehouse, request, list));

	struct flag *flag = list->items.items;

	flag->acknowledgement = made;
	TRY(sql_begin(warehouse->sql, SQL_WRITE));
	return sql_end(
		warehouse->sql,
		write_acknowledgement(warehouse->sql, &list->histories.items[flag->history], flag));
}

const char *flag_state_name(const struct flag *flag)
{
	switch (flag->change.fate) {
	case CHANGE_WENT_AWAY:
		return "went_away";
	case CHANGE_MOVED:
		return "moved";
	default:
		return flag->acknowledgement.time		 ? "acknowledged"
		       : flag->change.fate == CHANGE_UNCONFIRMED ? "unconfirmed"
								 : "open";
	}
}

bool flag_is_open_regression(const struct flag *flag)
{
	return flag->change.fate == CHANGE_LASTS && !flag->acknowledgement.time &&
	       change_size(&flag->change) > 0;
}
