// SPDX-License-Identifier: GPL-2.0-only
/* The table by any of the flat keys. */
#include <inttypes.h>

#include "profile/accounts.h"
#include "profile/ledger.h"
#include "profile/sources.h"
#include "report/figures.h"
#include "report/rank_columns.h"
#include "report/task_view.h"
#include "report/views.h"

#define MAX_IMAGES_EXPLAINED 3
#define CALLER_PERCENT 5.0

struct layout {
	const struct section *section;
	unsigned int keys;
	bool has_totals, has_spreads;
	uint32_t ranks; /* that are selected */

	/* For rows that are whole threads or processes, by overflow_key(). Plus two, as no entry is
	 * 0. */
	struct map overflows;
	bool knows_overflows;
};

static void layout_free(struct layout *layout)
{
	map_free(&layout->overflows);
}

struct error *flat_build(const struct section *section, struct flat_view *view)
{
	return flat_view_build(section->profile, &section->selection, report_keys(section->options),
			       section->options->order, view);
}

static uint64_t overflow_key(const struct layout *layout, const struct flat_row *row)
{
	if (layout->keys & FLAT_THREAD)
		return row->thread;
	if (layout->keys & FLAT_PROCESS)
		return row->process;
	return layout->keys & FLAT_COMMAND ? (uintptr_t)row->command : 0;
}

static uint64_t overflow_run(const struct layout *layout, const struct flat_row *row)
{
	return (uint64_t)(layout->keys & FLAT_RANK ? row->rank_plus_one : 0) << 32 |
	       (layout->keys & FLAT_RUN ? row->run_plus_one : 0);
}

static uint64_t overflows_of(const struct layout *layout, const struct flat_row *row)
{
	uint64_t entry =
		map_get(&layout->overflows, overflow_key(layout, row), overflow_run(layout, row));

	return entry ? entry - 2 : 0;
}

static struct error *count_overflows(struct layout *layout)
{
	const struct profile *profile = layout->section->profile;
	SCOPED(accounts_free) struct accounts accounts = { 0 };

	TRY(accounts_build(profile, &layout->section->selection, &accounts));
	for (uint32_t thread = 1; thread < profile->threads.count; thread++) {
		const struct flat_row row = {
			.command = profile_process_of(profile, thread)->name,
			.process = profile->threads.items[thread].process,
			.run_plus_one = profile_process_of(profile, thread)->run + 1,
			.rank_plus_one = profile_process_of(profile, thread)->rank_plus_one,
			.thread = thread
		};
		uint64_t overflows = account_overflows(&accounts.by_name[thread]);

		if (!accounts.by_name[thread].in_use)
			continue;
		layout->knows_overflows |= overflows != HPROF_UNKNOWN;
		TRY_ALLOC(map_put(&layout->overflows, overflow_key(layout, &row),
				  overflow_run(layout, &row),
				  figure_add(overflows_of(layout, &row), overflows) + 2));
	}
	return NULL;
}

static struct error *build(const struct section *section, struct layout *layout,
			   struct flat_view *view)
{
	*layout = (struct layout){ .section = section, .keys = report_keys(section->options) };
	layout->has_totals = layout->keys & FLAT_CODE_KEYS && profile_has_stacks(section->profile);
	if (!(layout->keys & (FLAT_CODE_KEYS | FLAT_CPU | FLAT_REGION)) &&
	    !section->event->summed &&
	    !selection_splits_threads(&section->selection, section->profile))
		TRY(count_overflows(layout));
	TRY(profile_count_ranks(section->profile, &section->selection, &layout->ranks));
	layout->has_spreads = layout->ranks > 1 &&
			      !(layout->keys & (FLAT_RANK | FLAT_RUN | FLAT_PROCESS | FLAT_THREAD));
	return flat_view_build(section->profile, &section->selection,
			       layout->keys | (layout->has_spreads ? FLAT_OVER_RANKS : 0),
			       section->options->order, view);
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

/* A line or a loop means little without its function, and an instruction without its line. */
static enum flat_key added_key(const struct report_options *options)
{
	unsigned int keys = report_keys(options);

	if (keys & FLAT_INSTRUCTION)
		return keys & FLAT_LINE ? 0 : FLAT_LINE;
	return keys & (FLAT_LINE | FLAT_LOOP) && !(keys & FLAT_FUNCTION) ? FLAT_FUNCTION : 0;
}

static const char *heading_of(enum flat_key key)
{
	static const struct {
		enum flat_key key;
		const char *text;
	} headings[] = {
		{ FLAT_RUN, "Run" },	     { FLAT_COMMAND, "Command" },
		{ FLAT_PROCESS, "Process" }, { FLAT_THREAD, "Thread" },
		{ FLAT_CPU, "CPU" },	     { FLAT_IMAGE, "Image" },
		{ FLAT_FILE, "File" },	     { FLAT_LOOP, "Loop" },
		{ FLAT_LINE, "Line" },	     { FLAT_INSTRUCTION, "Instruction" },
		{ FLAT_REGION, "Region" },   { FLAT_RANK, "Rank" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		if (headings[i].key == key)
			return headings[i].text;
	return "Function";
}

void flat_add_key_columns(struct table *table, const struct report_options *options)
{
	for (size_t i = 0; i < options->key_count; i++)
		table_add_column(table, heading_of(options->keys[i]), ALIGN_LEFT);
	if (added_key(options))
		table_add_column(table, heading_of(added_key(options)), ALIGN_LEFT);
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
	if (section->event->summed)
		table_add_column(table, section->event->name, ALIGN_RIGHT);
	else
		table_add_column(table, section->event->off_cpu ? "Waits" : "Samples", ALIGN_RIGHT);
	if (layout->knows_overflows)
		table_add_column(table, "Overflows", ALIGN_RIGHT);
	if (layout->has_spreads)
		rank_columns_add(table);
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

static void add_run(struct table *table, const struct profile *profile, uint32_t number)
{
	const struct profile_run *run = &profile->runs.items[number];

	table_add(table, STYLE_PLAIN, "%u: %s%s%s", number, basename(run->name),
		  *run->about.host ? " on " : "", run->about.host);
}

static bool has_offset(const struct profile *profile, const struct flat_row *row)
{
	return row->image && profile->images.items[row->image].kind != IMAGE_NAMED;
}

/* Of code without a symbol, the offset is in its image. */
static void add_instruction(struct table *table, const struct profile *profile,
			    const struct flat_row *row)
{
	const struct profile_function *function = &profile->functions.items[row->function];

	if (has_offset(profile, row))
		table_add(table, STYLE_PLAIN, "%s+0x%" PRIx64, function->label,
			  row->offset - function->offset);
	else
		table_add(table, STYLE_FAINT, "%s [no address]",
			  row->function ? function->label : "[unknown]");
}

static void add_file(struct table *table, const struct profile *profile, const struct flat_row *row)
{
	if (row->file)
		table_add(table, STYLE_SOURCE, "%s", row->file);
	else
		table_add(table, STYLE_FAINT, "[no file] in %s",
			  row->image ? profile->images.items[row->image].name : "[unknown]");
}

/* Where the code is not at hand, nobody knows whether it is in a loop. */
static void add_loop(struct table *table, const struct profile *profile, const struct flat_row *row)
{
	const struct profile_image *image = row->image ? &profile->images.items[row->image] : NULL;

	if (row->loop)
		table_add(table, STYLE_SOURCE, "%s", profile->functions.items[row->loop].name);
	else if (image && (image->found || image->code.count || image->kind == IMAGE_NAMED))
		table_add(table, STYLE_FAINT, "[no loop]");
	else
		table_add(table, STYLE_FAINT, "[no code]");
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
	case FLAT_RUN:
		add_run(table, profile, row->run_plus_one - 1);
		break;
	case FLAT_RANK:
		if (row->rank_plus_one)
			table_add(table, STYLE_PLAIN, "%u", row->rank_plus_one - 1);
		else
			table_add(table, STYLE_FAINT, "[no rank]");
		break;
	case FLAT_CPU:
		if (row->cpu_plus_one)
			table_add(table, STYLE_PLAIN, "%u", row->cpu_plus_one - 1);
		else
			table_add(table, STYLE_FAINT, "[unknown]");
		break;
	case FLAT_REGION:
		table_add(table, row->region ? STYLE_PLAIN : STYLE_FAINT, "%s",
			  row->region ? profile->regions.items[row->region].label : NO_REGION_NAME);
		break;
	case FLAT_FILE:
		add_file(table, profile, row);
		break;
	case FLAT_LOOP:
		add_loop(table, profile, row);
		break;
	case FLAT_INSTRUCTION:
		add_instruction(table, profile, row);
		break;
	case FLAT_IMAGE:
		table_add(table, STYLE_PLAIN, "%s",
			  row->image ? profile->images.items[row->image].name : "[unknown]");
		break;
	case FLAT_LINE:
		if (row->line)
			table_add(table, STYLE_SOURCE, "%s:%u", basename(row->file), row->line);
		else if (row->file)
			table_add(table, STYLE_FAINT, "%s [no line]", basename(row->file));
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
	if (added_key(options))
		add_key(table, profile, row, added_key(options));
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
	if (has_self && section->event->summed)
		table_add(table, STYLE_PLAIN, "%s",
			  as_amount(row->self.weight, section->event).text);
	else
		table_add(table, STYLE_PLAIN, "%s",
			  has_self ? as_count(row->self.samples).text : "");
	if (layout->knows_overflows)
		table_add(table, STYLE_PLAIN, "%s", as_count(overflows_of(layout, row)).text);
	if (layout->has_spreads)
		rank_columns_fill(table, section,
				  section->options->order == FLAT_BY_TOTAL ? &row->total_by_rank
									   : &row->self_by_rank,
				  layout->ranks);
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
	if (layout.ranks > 1)
		TRY(ranks_print_total(output, section, layout.ranks));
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
	if (layout.keys & (FLAT_LINE | FLAT_FILE | FLAT_INSTRUCTION))
		explain_missing_lines(output, section, &view);
	return NULL;
}

static json_t *with_task(json_t *object, const struct profile *profile, const struct flat_row *row)
{
	if (row->run_plus_one) {
		const struct profile_run *run = &profile->runs.items[row->run_plus_one - 1];

		object = json_with_member(object, "run", json_figure(row->run_plus_one - 1));
		object = json_with_member(object, "run_name", json_text(run->name));
	}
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

static json_t *with_code(json_t *object, const struct profile *profile, unsigned int keys,
			 const struct flat_row *row)
{
	static const struct profile_function several;
	const struct profile_function *function =
		row->only_function ? &profile->functions.items[row->only_function] : &several;
	uint32_t image = row->image ?: function->image;

	if (keys & FLAT_CODE_KEYS)
		object = json_with_member(
			object, "image",
			json_text(image ? profile->images.items[image].name : NULL));
	if (keys & FLAT_FUNCTION_KEYS) {
		object = json_with_member(object, "function", json_text(function->name));
		object = json_with_member(object, "symbol", json_text(function->symbol));
		object = json_with_member(object, "inlined", json_boolean(function->inlined));
	}
	if (keys & FLAT_LOOP)
		object = json_with_member(
			object, "loop",
			json_text(row->loop ? profile->functions.items[row->loop].name : NULL));
	if (keys & (FLAT_FILE | FLAT_LINE | FLAT_INSTRUCTION))
		object = json_with_member(object, "file", json_text(row->file));
	if (keys & (FLAT_LINE | FLAT_INSTRUCTION))
		object = json_with_member(object, "line", json_figure(row->line ?: HPROF_UNKNOWN));
	if (keys & FLAT_INSTRUCTION) {
		bool is_known = has_offset(profile, row);

		object = json_with_member(object, "offset",
					  is_known ? json_address(row->offset) : json_null());
		object = json_with_member(object, "function_offset",
					  json_figure(is_known && function->symbol
							      ? row->offset - function->offset
							      : HPROF_UNKNOWN));
	}
	return object;
}

json_t *flat_keys_json(const struct section *section, const struct flat_row *row)
{
	unsigned int keys = report_keys(section->options);
	json_t *object = with_task(json_object(), section->profile, row);

	if (keys & FLAT_RANK)
		object = json_with_member(object, "rank",
					  json_figure((uint64_t)row->rank_plus_one - 1));
	if (keys & FLAT_CPU)
		object = json_with_member(
			object, "cpu",
			json_figure(row->cpu_plus_one ? row->cpu_plus_one - 1 : HPROF_UNKNOWN));
	if (keys & FLAT_REGION)
		object = json_with_member(
			object, "region",
			json_text(row->region ? section->profile->regions.items[row->region].label
					      : NULL));
	return with_code(object, section->profile, keys, row);
}

static json_t *with_spreads(json_t *object, const struct layout *layout, const struct flat_row *row)
{
	static const struct rank_spread unknown;

	object = json_with_member(object, "self_by_rank",
				  rank_spread_json(&row->self_by_rank, layout->ranks));
	return json_with_member(
		object, "total_by_rank",
		rank_spread_json(layout->has_totals ? &row->total_by_rank : &unknown,
				 layout->ranks));
}

struct error *flat_put(struct rows *rows, const struct section *section)
{
	SCOPED(flat_view_free) struct flat_view view = { 0 };
	SCOPED(layout_free) struct layout layout = { 0 };

	TRY(build(section, &layout, &view));
	if (layout.ranks > 1 && rows->json)
		TRY(ranks_put_total(rows->json, section, layout.ranks));
	rows_begin(rows, "rows");
	vector_for_each(row, &view.rows) {
		if (!is_shown(section, row) || output_failed(rows->output))
			continue;

		json_t *object = flat_keys_json(section, row);

		object = json_with_self(object, &row->self, section->total.weight);
		object = json_with_total(object,
					 layout.has_totals ? row->total_weight : HPROF_UNKNOWN,
					 section->total.weight);
		if (!(layout.keys & FLAT_CODE_KEYS))
			object = json_with_member(object, "overflows",
						  json_figure(layout.knows_overflows
								      ? overflows_of(&layout, row)
								      : HPROF_UNKNOWN));
		if (layout.has_spreads)
			object = with_spreads(object, &layout, row);
		rows_put(rows, section_with_waiting(section, object, &row->self));
	}
	rows_end(rows);
	return NULL;
}
