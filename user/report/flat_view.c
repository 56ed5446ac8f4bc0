// SPDX-License-Identifier: GPL-2.0-only
/* The table by process, thread, image, function or line. */
#include "profile/accounts.h"
#include "profile/ledger.h"
#include "profile/sources.h"
#include "report/figures.h"
#include "report/task_view.h"
#include "report/views.h"

#define MAX_IMAGES_EXPLAINED 3
#define CALLER_PERCENT 5.0

struct layout {
	const struct section *section;
	unsigned int keys;
	bool has_totals;

	/* For rows that are whole threads or processes, by overflow_key(). Plus two, as no entry is
	 * 0. */
	struct map overflows;
	bool knows_overflows;
};

static void layout_free(struct layout *layout)
{
	map_free(&layout->overflows);
}

static unsigned int keys_of(const struct report_options *options)
{
	unsigned int keys = options->inlined ? FLAT_INLINED : 0;

	for (size_t i = 0; i < options->key_count; i++)
		keys |= options->keys[i];
	return keys;
}

struct error *flat_build(const struct section *section, struct flat_view *view)
{
	return flat_view_build(section->profile, &section->selection, keys_of(section->options),
			       section->options->order, view);
}

static uint64_t overflow_key(const struct layout *layout, const struct flat_row *row)
{
	if (layout->keys & FLAT_THREAD)
		return row->thread;
	return layout->keys & FLAT_PROCESS ? row->process : (uintptr_t)row->command;
}

static uint64_t overflows_of(const struct layout *layout, const struct flat_row *row)
{
	uint64_t entry = map_get(&layout->overflows, overflow_key(layout, row), 0);

	return entry ? entry - 2 : 0;
}

static struct error *count_overflows(struct layout *layout)
{
	const struct profile *profile = layout->section->profile;
	SCOPED(accounts_free) struct accounts accounts = { 0 };

	TRY(accounts_build(profile, &layout->section->selection, &accounts));
	for (uint32_t thread = 1; thread < profile->threads.count; thread++) {
		const struct flat_row row = { .command = profile_process_of(profile, thread)->name,
					      .process = profile->threads.items[thread].process,
					      .thread = thread };
		uint64_t overflows = account_overflows(&accounts.by_name[thread]);

		if (!accounts.by_name[thread].in_use)
			continue;
		layout->knows_overflows |= overflows != HPROF_UNKNOWN;
		TRY_ALLOC(map_put(&layout->overflows, overflow_key(layout, &row), 0,
				  figure_add(overflows_of(layout, &row), overflows) + 2));
	}
	return NULL;
}

static struct error *build(const struct section *section, struct layout *layout,
			   struct flat_view *view)
{
	*layout = (struct layout){ .section = section, .keys = keys_of(section->options) };
	layout->has_totals = layout->keys & FLAT_CODE_KEYS && profile_has_stacks(section->profile);
	if (!(layout->keys & FLAT_CODE_KEYS))
		TRY(count_overflows(layout));
	return flat_build(section, view);
}

/* Ordered by Self, a table still has the callers through which much of the time passes. */
static bool is_shown(const struct section *section, const struct flat_row *row)
{
	if (section_shows(section, row->self.weight))
		return true;
	return section_shows(section, row->total_weight) &&
	       (section->options->order == FLAT_BY_TOTAL ||
		percent_of(row->total_weight, section->total.weight) >= CALLER_PERCENT);
}

/* A line means little without its function. */
static bool adds_function(const struct report_options *options)
{
	return (keys_of(options) & (FLAT_LINE | FLAT_FUNCTION)) == FLAT_LINE;
}

static const char *heading_of(enum flat_key key)
{
	switch (key) {
	case FLAT_COMMAND:
		return "Command";
	case FLAT_PROCESS:
		return "Process";
	case FLAT_THREAD:
		return "Thread";
	case FLAT_IMAGE:
		return "Image";
	case FLAT_LINE:
		return "Line";
	default:
		return "Function";
	}
}

void flat_add_key_columns(struct table *table, const struct report_options *options)
{
	for (size_t i = 0; i < options->key_count; i++)
		table_add_column(table, heading_of(options->keys[i]), ALIGN_LEFT);
	if (adds_function(options))
		table_add_column(table, heading_of(FLAT_FUNCTION), ALIGN_LEFT);
}

static void add_columns(struct table *table, const struct layout *layout)
{
	const struct section *section = layout->section;

	table_add_column(table, "Self", ALIGN_RIGHT);
	if (layout->has_totals)
		table_add_column(table, "Total", ALIGN_RIGHT);
	if (section->event->off_cpu) {
		table_add_column(table, "Blocked", ALIGN_RIGHT);
		table_add_column(table, "Runnable", ALIGN_RIGHT);
	}
	table_add_column(table, section->event->off_cpu ? "Waits" : "Samples", ALIGN_RIGHT);
	if (layout->knows_overflows)
		table_add_column(table, "Overflows", ALIGN_RIGHT);
	flat_add_key_columns(table, section->options);
}

static void add_function(struct table *table, const struct profile *profile,
			 const struct flat_row *row)
{
	const struct profile_function *functions = profile->functions.items;

	if (row->only_function)
		table_add(table, STYLE_PLAIN, "%s%s", functions[row->only_function].label,
			  functions[row->only_function].inlined ? " (inlined)" : "");
	else
		table_add(table, STYLE_FAINT, row->file ? "(several)" : "[unknown]");
}

static void add_task(struct table *table, const struct profile *profile, const struct flat_row *row,
		     const char *name, uint32_t id)
{
	task_view_add_name(table, profile, "", name, id,
			   profile->processes.items[row->process].run);
}

static void add_key(struct table *table, const struct profile *profile, const struct flat_row *row,
		    enum flat_key key)
{
	switch (key) {
	case FLAT_COMMAND:
		table_add(table, STYLE_PLAIN, "%s", row->command);
		break;
	case FLAT_PROCESS:
		add_task(table, profile, row, row->command,
			 profile->processes.items[row->process].pid);
		break;
	case FLAT_THREAD:
		add_task(table, profile, row, profile->threads.items[row->thread].name,
			 profile->threads.items[row->thread].tid);
		break;
	case FLAT_IMAGE:
		table_add(table, STYLE_PLAIN, "%s",
			  row->image ? profile->images.items[row->image].name : "[unknown]");
		break;
	case FLAT_LINE:
		if (row->file)
			table_add(table, STYLE_SOURCE, "%s:%u", basename(row->file), row->line);
		else
			table_add(table, STYLE_FAINT, "[no line]");
		break;
	default:
		add_function(table, profile, row);
	}
}

void flat_add_keys(struct table *table, const struct profile *profile,
		   const struct report_options *options, const struct flat_row *row)
{
	for (size_t i = 0; i < options->key_count; i++)
		add_key(table, profile, row, options->keys[i]);
	if (adds_function(options))
		add_function(table, profile, row);
}

static void add_row(struct table *table, const struct layout *layout, const struct flat_row *row)
{
	const struct section *section = layout->section;
	bool has_self = row->self.samples;

	table_add_percent(table, row->self.weight, section->total.weight);
	if (layout->has_totals)
		table_add_percent(table, row->total_weight, section->total.weight);
	if (section->event->off_cpu) {
		table_add(table, STYLE_PLAIN, "%s",
			  has_self ? as_duration(amount_blocked_ns(&row->self)).text : "");
		table_add(table, STYLE_PLAIN, "%s",
			  has_self ? as_duration(row->self.runnable_ns).text : "");
	}
	table_add(table, STYLE_PLAIN, "%s", has_self ? as_count(row->self.samples).text : "");
	if (layout->knows_overflows)
		table_add(table, STYLE_PLAIN, "%s", as_count(overflows_of(layout, row)).text);
	flat_add_keys(table, section->profile, section->options, row);
}

/* For the first few images whose rows have none. */
static void explain_missing_lines(struct output *output, const struct section *section,
				  const struct flat_view *view)
{
	uint32_t explained[MAX_IMAGES_EXPLAINED];
	size_t count = 0;

	vector_for_each(row, &view->rows) {
		size_t at = 0;

		if (row->file || !row->image || !row->self.samples ||
		    !section_shows(section, row->self.weight))
			continue;
		while (at < count && explained[at] != row->image)
			at++;

		const char *problem = profile_lines_problem(section->profile, row->image);

		if (at < count || count == MAX_IMAGES_EXPLAINED || !problem)
			continue;
		if (!count)
			output_end_line(output);
		explained[count++] = row->image;
		output_paragraph(output, STYLE_PLAIN, 0, "No lines: %s", problem);
	}
}

struct error *flat_print(struct output *output, const struct section *section)
{
	SCOPED(flat_view_free) struct flat_view view = { 0 };
	SCOPED(table_free) struct table table = { 0 };
	uint64_t hidden = 0, hidden_weight = 0;
	SCOPED(layout_free) struct layout layout = { 0 };

	TRY(build(section, &layout, &view));
	add_columns(&table, &layout);
	vector_for_each(row, &view.rows) {
		if (is_shown(section, row)) {
			add_row(&table, &layout, row);
		} else {
			hidden++;
			hidden_weight += row->self.weight;
		}
	}
	TRY(table_print(&table, output, 0));
	if (hidden)
		output_paragraph(
			output, STYLE_FAINT, 0,
			"%*s  in %s below %g%%; --percent-limit 0 shows all", PERCENT_WIDTH,
			as_percent(hidden_weight, section->total.weight).text,
			as_count_of(hidden, "more row").text, section->options->percent_limit);
	if (layout.keys & FLAT_LINE)
		explain_missing_lines(output, section, &view);
	return NULL;
}

static json_t *with_task(json_t *object, const struct profile *profile, const struct flat_row *row)
{
	if (row->command)
		object = json_with_member(object, "command", json_text(row->command));
	if (row->process) {
		const struct profile_process *process = &profile->processes.items[row->process];

		object = json_with_member(object, "run", json_figure(process->run));
		object = json_with_member(object, "pid", json_figure(process->pid));
	}
	if (row->thread) {
		const struct profile_thread *thread = &profile->threads.items[row->thread];

		object = json_with_member(object, "tid", json_figure(thread->tid));
		object = json_with_member(object, "thread", json_text(thread->name));
	}
	return object;
}

static json_t *with_code(json_t *object, const struct layout *layout, const struct flat_row *row)
{
	static const struct profile_function several;
	const struct profile *profile = layout->section->profile;
	const struct profile_function *function =
		row->only_function ? &profile->functions.items[row->only_function] : &several;
	uint32_t image = row->image ?: function->image;

	if (layout->keys & FLAT_CODE_KEYS)
		object = json_with_member(
			object, "image",
			json_text(image ? profile->images.items[image].name : NULL));
	if (layout->keys & (FLAT_FUNCTION | FLAT_LINE)) {
		object = json_with_member(object, "function", json_text(function->name));
		object = json_with_member(object, "symbol", json_text(function->symbol));
		object = json_with_member(object, "inlined", json_boolean(function->inlined));
	}
	if (layout->keys & FLAT_LINE) {
		object = json_with_member(object, "file", json_text(row->file));
		object = json_with_member(object, "line", json_figure(row->line ?: HPROF_UNKNOWN));
	}
	return object;
}

struct error *flat_put(struct json_stream *json, const struct section *section)
{
	SCOPED(flat_view_free) struct flat_view view = { 0 };
	SCOPED(layout_free) struct layout layout = { 0 };

	TRY(build(section, &layout, &view));
	json_begin_array(json, "rows");
	vector_for_each(row, &view.rows) {
		if (!is_shown(section, row) || output_failed(json->output))
			continue;

		json_t *object =
			with_code(with_task(json_object(), section->profile, row), &layout, row);

		object = json_with_self(object, &row->self, section->total.weight);
		object = json_with_total(object,
					 layout.has_totals ? row->total_weight : HPROF_UNKNOWN,
					 section->total.weight);
		if (!(layout.keys & FLAT_CODE_KEYS))
			object = json_with_member(object, "overflows",
						  json_figure(overflows_of(&layout, row)));
		json_put(json, NULL, section_with_waiting(section, object, &row->self));
	}
	json_end(json);
	return NULL;
}
