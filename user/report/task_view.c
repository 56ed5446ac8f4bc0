// SPDX-License-Identifier: GPL-2.0-only
/* The ledger by process and thread, as text and as JSON. */
#include "report/task_view.h"

#include "profile/accounts.h"
#include "profile/ledger.h"
#include "report/figures.h"
#include "report/quality.h"

struct task_table {
	const struct profile *profile;
	const struct profile_event *event;
	const struct task_limits *limits;
	uint64_t whole;
	bool has_ledger, has_counts, has_causes;
	struct table table;
	size_t hidden_threads;
};

static void task_table_free(struct task_table *view)
{
	table_free(&view->table);
}

void task_view_add_name(struct table *table, const struct profile *profile, const char *indent,
			const char *name, uint32_t id, uint32_t run)
{
	const char *file = basename(profile->runs.items[run].name);
	/* A format without processes has one thread, whose ID of 0 says nothing. A rank 0 does. */
	bool has_id = id || !run_is_imported(&profile->runs.items[run]) ||
		      interned_count(&profile->threads) > profile->runs.count;
	bool has_runs = profile->runs.items[profile->runs.count - 1].first_part;

	if (!has_id)
		table_add(table, STYLE_PLAIN, "%s%s%s%s", indent, name, has_runs ? " in " : "",
			  has_runs ? file : "");
	else if (has_runs)
		table_add(table, STYLE_PLAIN, "%s%s (%u in %s)", indent, name, id, file);
	else
		table_add(table, STYLE_PLAIN, "%s%s (%u)", indent, name, id);
}

static bool is_some(uint64_t figure)
{
	return figure && figure != HPROF_UNKNOWN;
}

static bool has_known_losses(const struct tally *tally)
{
	for (int cause = 0; cause < LOSS_KINDS; cause++)
		if (is_some(tally->lost[cause]))
			return true;
	return false;
}

static void add_columns(struct task_table *view, const struct accounts *accounts)
{
	const char *const headings[] = { "Share", view->event->off_cpu ? "Waits" : "Samples",
					 "Coalesced", "Lost", "Overflows" };

	if (!view->has_ledger) {
		table_add_column(&view->table, "Share", ALIGN_RIGHT);
		table_add_column(&view->table,
				 view->event->summed ? view->event->name : headings[1],
				 ALIGN_RIGHT);
		table_add_column(&view->table, "Process and thread", ALIGN_LEFT);
		return;
	}
	view->has_causes = has_known_losses(&accounts->unowned);
	vector_for_each(thread, &accounts->threads) {
		view->has_causes |= has_known_losses(&thread->tally);
		view->has_counts |=
			thread->has_count && thread->tally.scaled_count != HPROF_UNKNOWN;
	}
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_add_column(&view->table, headings[i], ALIGN_RIGHT);
	if (view->has_counts)
		table_add_column(&view->table,
				 event_is_scaled(view->event) ? "Count (scaled)" : "Count",
				 ALIGN_RIGHT);
	table_add_column(&view->table, "Process and thread", ALIGN_LEFT);
	if (view->has_causes)
		table_add_column(&view->table, "Lost to", ALIGN_LEFT);
}

/* In full, also for a clock, as it is exact. */
static void add_count(struct task_table *view, uint64_t count)
{
	if (view->has_counts)
		table_add(&view->table, STYLE_PLAIN, "%s%s", as_count(count).text,
			  view->event->is_time && count != HPROF_UNKNOWN ? " ns" : "");
}

static void add_causes(struct task_table *view, const struct tally *tally)
{
	SCOPED(buffer_free) struct buffer causes = { 0 };

	if (!view->has_causes)
		return;
	for (int cause = 0; cause < LOSS_KINDS; cause++)
		if (is_some(tally->lost[cause]))
			buffer_printf(&causes, "%s%s %s", causes.size ? ", " : "",
				      loss_names[cause].key, as_count(tally->lost[cause]).text);
	table_add(&view->table, STYLE_WARNING, "%s", buffer_text(&causes));
}

static void add_account(struct task_table *view, const struct account *account)
{
	const struct profile *profile = view->profile;
	const struct profile_life *life = &profile->lives.items[account->life];
	const uint64_t figures[] = { account->amount.samples, account->tally.coalesced,
				     tally_lost(&account->tally), account_overflows(account) };

	table_add_percent(&view->table, account->amount.weight, view->whole);
	if (view->event->summed)
		table_add(&view->table, STYLE_PLAIN, "%s",
			  as_amount(account->amount.weight, view->event).text);
	else if (!view->has_ledger)
		table_add(&view->table, STYLE_PLAIN, "%s", as_count(figures[0]).text);
	for (size_t i = 0; i < ARRAY_SIZE(figures) && view->has_ledger; i++)
		table_add(&view->table, STYLE_PLAIN, "%s", as_count(figures[i]).text);
	add_count(view, account->tally.scaled_count);
	task_view_add_name(&view->table, profile, life->process ? "  " : "",
			   life->process ? profile->threads.items[life->latest].name
					 : profile->processes.items[life->latest].name,
			   life->id, life->run);
	add_causes(view, &account->tally);
}

static void add_unowned(struct task_table *view, const struct tally *unowned)
{
	uint64_t lost = tally_lost(unowned);

	if (!has_known_losses(unowned) || !view->has_ledger)
		return;
	for (int blank = 0; blank < 3; blank++)
		table_add(&view->table, STYLE_PLAIN, "%s", "");
	table_add(&view->table, STYLE_PLAIN, "%s", as_count(lost).text);
	table_add(&view->table, STYLE_PLAIN, "%s", as_count(lost).text);
	if (view->has_counts)
		table_add(&view->table, STYLE_PLAIN, "%s", "");
	table_add(&view->table, STYLE_FAINT, "[no thread's]");
	add_causes(view, unowned);
}

static bool is_shown(const struct task_table *view, const struct account *account, size_t place,
		     size_t most)
{
	return (!most || place < most) &&
	       percent_of(account->amount.weight, view->whole) >= view->limits->percent;
}

/* A process of one thread takes one row. */
static void add_threads(struct task_table *view, const struct account *threads, size_t count)
{
	const struct profile_life *lives = view->profile->lives.items,
				  *first = &lives[threads->life];

	if (count == 1 && first->id == lives[first->process].id)
		return;
	for (size_t i = 0; i < count; i++)
		if (is_shown(view, &threads[i], i, view->limits->threads))
			add_account(view, &threads[i]);
		else
			view->hidden_threads++;
}

struct error *task_view_print(struct output *output, const struct profile *profile,
			      const struct selection *selection, const struct task_limits *limits,
			      size_t indent)
{
	SCOPED(accounts_free) struct accounts accounts = { 0 };
	SCOPED(task_table_free)
	struct task_table view = {
		.profile = profile,
		.event = &profile->events.items[selection->event],
		.limits = limits,
		.has_ledger = quality_has_ledger(profile, selection->event),
		.whole = profile_total(profile, selection).weight,
	};

	TRY(accounts_build(profile, selection, &accounts));
	add_columns(&view, &accounts);
	vector_for_each(process, &accounts.processes) {
		if (is_shown(&view, &process->all, process - accounts.processes.items,
			     limits->processes)) {
			add_account(&view, &process->all);
			add_threads(&view, &accounts.threads.items[process->first_thread],
				    process->thread_count);
		} else {
			view.hidden_threads += process->thread_count;
		}
	}
	add_unowned(&view, &accounts.unowned);
	if (view.table.cells.count || view.hidden_threads)
		output_end_line(output);
	TRY(table_print(&view.table, output, indent));
	if (view.hidden_threads)
		output_paragraph(output, STYLE_FAINT, indent, "and %s; %s",
				 as_count_of(view.hidden_threads, "more thread").text,
				 limits->advice);
	return NULL;
}

static json_t *losses_json(const struct tally *tally)
{
	json_t *lost = json_object();

	for (int cause = 0; cause < LOSS_KINDS; cause++)
		lost = json_with_member(lost, loss_names[cause].key,
					json_figure(tally->lost[cause]));
	return lost;
}

static json_t *with_account(json_t *object, const struct profile *profile,
			    const struct account *account, uint64_t whole)
{
	const struct tally *tally = &account->tally;

	object = json_with_member(
		object, "start_ns",
		json_figure(profile->lives.items[account->life].start_ns ?: HPROF_UNKNOWN));
	object = json_with_self(object, &account->amount, whole);
	object = json_with_member(object, "count", json_figure(tally->scaled_count));
	return json_with_member(
		object, "ledger",
		JSON_MEMBERS({ "overflows", json_figure(account_overflows(account)) },
			     { "stored", json_figure(account->amount.samples) },
			     { "coalesced", json_figure(tally->coalesced) },
			     { "lost", losses_json(tally) },
			     { "lost_weight", json_figure(tally->lost_weight) },
			     { "count", json_figure(tally->count) }));
}

static json_t *thread_json(const struct profile *profile, const struct account *account,
			   uint64_t whole)
{
	const struct profile_thread *thread =
		&profile->threads.items[profile->lives.items[account->life].latest];

	return with_account(JSON_MEMBERS({ "thread", json_text(thread->name) },
					 { "tid", json_figure(thread->tid) }),
			    profile, account, whole);
}

static json_t *process_keys_json(const struct profile *profile, const struct account *account)
{
	const struct profile_process *process =
		&profile->processes.items[profile->lives.items[account->life].latest];

	return JSON_MEMBERS({ "command", json_text(process->name) },
			    { "run", json_figure(process->run) },
			    { "pid", json_figure(process->pid) });
}

struct error *task_view_put_threads(struct rows *rows, const struct profile *profile,
				    const struct selection *selection, double percent_limit)
{
	SCOPED(accounts_free) struct accounts accounts = { 0 };
	uint64_t whole = profile_total(profile, selection).weight;

	TRY(accounts_build(profile, selection, &accounts));
	vector_for_each(process, &accounts.processes) {
		const struct account *threads = &accounts.threads.items[process->first_thread];

		for (size_t i = 0; i < process->thread_count && !output_failed(rows->output); i++)
			if (percent_of(threads[i].amount.weight, whole) >= percent_limit)
				rows_put(rows, json_with_members(
						       process_keys_json(profile, &process->all),
						       thread_json(profile, &threads[i], whole)));
	}
	return NULL;
}

struct error *task_view_put(struct json_stream *json, const struct profile *profile,
			    const struct selection *selection, double percent_limit)
{
	SCOPED(accounts_free) struct accounts accounts = { 0 };
	uint64_t whole = profile_total(profile, selection).weight;

	TRY(accounts_build(profile, selection, &accounts));
	json_begin_array(json, "processes");
	vector_for_each(process, &accounts.processes) {
		const struct account *threads = &accounts.threads.items[process->first_thread];

		if (percent_of(process->all.amount.weight, whole) < percent_limit ||
		    output_failed(json->output))
			break;
		json_begin_object(json, NULL);
		json_put_members(json, with_account(process_keys_json(profile, &process->all),
						    profile, &process->all, whole));
		json_begin_array(json, "threads");
		for (size_t i = 0; i < process->thread_count; i++)
			if (percent_of(threads[i].amount.weight, whole) >= percent_limit)
				json_put(json, NULL, thread_json(profile, &threads[i], whole));
		json_end(json);
		json_end(json);
	}
	json_end(json);
	json_put(json, "unowned",
		 JSON_MEMBERS({ "lost", losses_json(&accounts.unowned) },
			      { "lost_weight", json_figure(accounts.unowned.lost_weight) },
			      { "count", json_figure(accounts.unowned.count) }));
	return NULL;
}
