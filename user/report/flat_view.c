// SPDX-License-Identifier: GPL-2.0-only
/* The table by process, thread, image, function or line. */
#include "profile/sources.h"
#include "report/figures.h"
#include "report/table.h"
#include "report/views.h"

#define MAX_IMAGES_EXPLAINED 3
#define CALLER_PERCENT 5.0

struct layout {
	const struct section *section;
	unsigned int keys;
	bool has_totals;
};

static struct error *build(const struct section *section, struct layout *layout,
			   struct flat_view *view)
{
	const struct report_options *options = section->options;

	*layout = (struct layout){ section, options->inlined ? FLAT_INLINED : 0, false };
	for (size_t i = 0; i < options->key_count; i++)
		layout->keys |= options->keys[i];
	layout->has_totals = layout->keys & FLAT_CODE_KEYS && profile_has_stacks(section->profile);
	return flat_view_build(section->profile, &section->selection, layout->keys, options->order,
			       view);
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
static bool adds_function(const struct layout *layout)
{
	return (layout->keys & (FLAT_LINE | FLAT_FUNCTION)) == FLAT_LINE;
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
	for (size_t i = 0; i < section->options->key_count; i++)
		table_add_column(table, heading_of(section->options->keys[i]), ALIGN_LEFT);
	if (adds_function(layout))
		table_add_column(table, heading_of(FLAT_FUNCTION), ALIGN_LEFT);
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

/* Ranks on several hosts may share a PID. */
static void add_task(struct table *table, const struct profile *profile, const struct flat_row *row,
		     const char *name, uint32_t id)
{
	const struct profile_run *run =
		&profile->runs.items[profile->processes.items[row->process].run];

	if (profile->runs.count > 1)
		table_add(table, STYLE_PLAIN, "%s (%u in %s)", name, id, basename(run->path));
	else
		table_add(table, STYLE_PLAIN, "%s (%u)", name, id);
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
	for (size_t i = 0; i < section->options->key_count; i++)
		add_key(table, section->profile, row, section->options->keys[i]);
	if (adds_function(layout))
		add_function(table, section->profile, row);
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
	struct layout layout;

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
	struct layout layout;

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
		json_put(json, NULL, section_with_waiting(section, object, &row->self));
	}
	json_end(json);
	return NULL;
}
