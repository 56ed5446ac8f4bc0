// SPDX-License-Identifier: GPL-2.0-only
/* The text: first the verdict and the worst waits with their causes, then the tables. */
#include "report/waits_view.h"

#include <math.h>

#include "report/figures.h"
#include "report/quality.h"
#include "report/table.h"

#define FIRST_SITES 3
#define FIRST_CAUSES 3
#define FIRST_ROWS 8
#define FIRST_CALLERS 4
#define SMALL_PERCENT 1	      /* of all waiting, or of the critical path */
#define SMALL_CAUSE_PERCENT 5 /* of a site's waiting */
#define INDENT 3

struct view {
	struct output *output;
	const struct waits *waits;
	const struct steps *steps;
	bool shows_all;
};

/* One function's part in a site's waiting, on all late ranks. */
struct blame {
	uint64_t code;

	uint64_t ns;
	const struct wait_cause *first;
};

struct blames {
	INTERNED(struct blame) all;
};

static void blames_free(struct blames *blames)
{
	interned_free(&blames->all);
}

static void heading(const struct view *view, const char *text)
{
	output_end_line(view->output);
	output_paragraph(view->output, STYLE_HEADING, 0, "%s", text);
}

static void print_job(const struct view *view)
{
	const struct trace *trace = &view->waits->trace;
	SCOPED(buffer_free) struct buffer text = { 0 };

	if (trace->read_count < trace->seats.count)
		buffer_printf(&text, "%s of ", as_count(trace->read_count).text);
	buffer_printf(&text, "%s, %s", as_count_of(trace->seats.count, "rank").text,
		      as_duration(view->waits->efficiency.runtime_ns).text);
	if (trace->traced_count)
		buffer_printf(&text, ", %s, %s", as_count_of(trace->messages, "message").text,
			      as_count_of(trace->collectives, "collective operation").text);
	output_paragraph(view->output, STYLE_FAINT, 0, "%s: %s", trace->profile.path,
			 buffer_text(&text));
	if (trace->clocks.measured_ns)
		output_paragraph(view->output, STYLE_FAINT, 0,
				 "Clocks were moved by their measured offsets, of up to %s.",
				 as_duration(trace->clocks.measured_ns).text);
	if (trace->clocks.estimated_ns)
		output_paragraph(view->output, STYLE_FAINT, 0,
				 "Clocks were moved by estimated offsets of up to %s.",
				 as_duration(trace->clocks.estimated_ns).text);
	if (trace->clocks.early)
		output_paragraph(view->output,
				 trace->clocks.still_early ? STYLE_WARNING : STYLE_FAINT, 0,
				 "%s came up to %s before being sent, %s.",
				 as_count_of(trace->clocks.early, "message").text,
				 as_duration(trace->clocks.worst_early_ns).text,
				 trace->clocks.still_early ? "so these waits may be off by as much"
							   : "which has been corrected");
}

static void print_verdict(const struct view *view)
{
	const struct waits *waits = view->waits;
	const struct rank_totals *worst = waits->ranks.items;

	output_end_line(view->output);
	if (!waits->trace.traced_count) {
		output_paragraph(
			view->output, STYLE_PLAIN, 0,
			"This job has sums but no timed events. To see who waits for whom, "
			"record it with mpirun hprof record --trace -g -- PROGRAM.");
		return;
	}
	if (!waits->waited_ns) {
		output_paragraph(view->output, STYLE_HEADING, 0, "No rank waits for another.");
		return;
	}
	vector_for_each(rank, &waits->ranks)
		if (rank->caused_ns > worst->caused_ns)
			worst = rank;
	output_paragraph(view->output, STYLE_HEADING, 0,
			 "The ranks wait %s of their time (%s in all), %.0f%% of it for rank %u.",
			 as_percent(waits->waited_ns, waits_whole_ns(waits)).text,
			 as_duration(waits->waited_ns).text,
			 percent_of(worst->caused_ns, waits->waited_ns), worst->rank);
}

/* Innermost first. Regions are always shown, as they name the phase. */
static const char *put_callers(const struct view *view, struct buffer *to, uint32_t place)
{
	size_t count = 0;

	for (uint32_t number = step_source(view->steps, place)->parent; number;
	     number = step_at(view->steps, number)->parent) {
		const struct step *step = step_at(view->steps, number);
		bool is_shown =
			view->shows_all || step->kind == STEP_REGION || count < FIRST_CALLERS;

		if (step->kind == STEP_CALLERS)
			continue;
		if (is_shown || count == FIRST_CALLERS)
			buffer_printf(to, "%s", count ? " < " : "");
		if (is_shown)
			step_put(to, view->steps, number);
		else if (count == FIRST_CALLERS)
			buffer_printf(to, "...");
		count++;
	}
	return buffer_text(to);
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static struct error *print_waiters(const struct view *view, const struct wait_site *site)
{
	SCOPED(drop_vector) VECTOR(uint32_t) ranks = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < site->rank_count; i++)
		TRY_ALLOC(vector_push(&ranks, site->ranks[i].rank));
	vector_sort(&ranks, compare_numbers);
	ranks_put(&text, ranks.items, ranks.count);
	buffer_printf(&text, ", %s", as_count_of(site->count, "time").text);
	for (size_t i = 0; ranks.count > 1 && i < (view->shows_all ? ranks.count : 1); i++)
		buffer_printf(&text, "%s rank %u for %s", i ? "," : "; longest",
			      site->ranks[i].rank, as_duration(site->ranks[i].ns).text);
	output_paragraph(view->output, STYLE_PLAIN, INDENT, "Waiting: %s", buffer_text(&text));
	return NULL;
}

static int compare_blames(const void *left, const void *right)
{
	const struct blame *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->first, b->first);
}

static struct error *print_blame(const struct view *view, const struct wait_site *site,
				 const struct blame *blame)
{
	SCOPED(drop_vector) VECTOR(uint32_t) ranks = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };
	const struct step *step = step_at(view->steps, blame->first->place);

	for (const struct wait_cause *cause = blame->first;
	     cause < site->causes + site->cause_count; cause++)
		if (step_at(view->steps, cause->place)->code == blame->code)
			TRY_ALLOC(vector_push(&ranks, cause->late_rank));
	vector_sort(&ranks, compare_numbers);
	step_put(&text, view->steps, blame->first->place);
	if (step->region && step->kind != STEP_REGION && step->region != step->parent)
		buffer_printf(&text, " in region %s", step_at(view->steps, step->region)->name);
	buffer_printf(&text, " on ");
	ranks_put(&text, ranks.items, ranks.count);
	if (ranks.count > 1)
		buffer_printf(&text, ", most on %u", blame->first->late_rank);
	if (blame->first->origin) {
		buffer_printf(&text, ", which waited for ");
		step_put(&text, view->steps, blame->first->origin->place);
		buffer_printf(&text, " on rank %u", blame->first->origin->late_rank);
	}
	output_paragraph(view->output, STYLE_PLAIN, INDENT, "Cause:   %.0f%% %s",
			 percent_of(blame->ns, site->ns), buffer_text(&text));
	return NULL;
}

static const char *advice_for(const struct view *view, const struct wait_site *site, uint32_t place)
{
	switch (step_at(view->steps, place)->kind) {
	case STEP_MPI:
		return "The late rank was in MPI itself: moving data, polling, or without a core.";
	case STEP_UNSAMPLED:
		return "No sample shows the late rank. Unless this trace has none, it was asleep, "
		       "doing I/O or without a core; hprof record -e wall shows where.";
	default:
		return strcasecmp(step_at(view->steps, site->path)->name, "MPI_Finalize")
			       ? wait_patterns[site->pattern].advice
			       : "Even out the work at the end of the job.";
	}
}

static struct error *print_causes(const struct view *view, const struct wait_site *site)
{
	SCOPED(blames_free) struct blames blames = { 0 };

	for (size_t i = 0; i < site->cause_count; i++) {
		const struct wait_cause *cause = &site->causes[i];
		struct blame fresh = { step_at(view->steps, cause->place)->code, 0, cause };
		uint32_t number = intern(&blames.all, &fresh, code);

		TRY_ALLOC(number);
		blames.all.items[number].ns += cause->ns;
	}

	size_t count = interned_count(&blames.all);

	if (!count)
		return NULL;

	struct blame *all = blames.all.items + 1;

	qsort(all, count, sizeof(*all), compare_blames);
	for (size_t i = 0; i < MIN(count, view->shows_all ? FIRST_ROWS : FIRST_CAUSES); i++)
		if (!i || view->shows_all || percent_of(all[i].ns, site->ns) >= SMALL_CAUSE_PERCENT)
			TRY(print_blame(view, site, &all[i]));
	output_paragraph(view->output, STYLE_FAINT, INDENT, "%s",
			 advice_for(view, site, (all->first->origin ?: all->first)->place));
	return NULL;
}

static struct error *print_site(const struct view *view, size_t index)
{
	const struct wait_site *site = &view->waits->sites.items[index];
	SCOPED(buffer_free) struct buffer call = { 0 }, callers = { 0 };
	uint64_t whole_ns = waits_whole_ns(view->waits);

	output_end_line(view->output);
	output_paragraph(view->output, style_of_percent(percent_of(site->ns, whole_ns)), 0,
			 "%zu. %s (%s), %s: %s", index + 1, as_duration(site->ns).text,
			 as_percent(site->ns, whole_ns).text, wait_patterns[site->pattern].name,
			 step_put(&call, view->steps, site->path));
	if (*put_callers(view, &callers, site->path))
		output_paragraph(view->output, STYLE_PLAIN, INDENT, "From:    %s",
				 buffer_text(&callers));
	TRY(print_waiters(view, site));
	return print_causes(view, site);
}

static struct error *print_sites(const struct view *view)
{
	const struct waits *waits = view->waits;
	uint64_t left_ns = waits->waited_ns;
	size_t shown = 0;

	for (; shown < waits->sites.count; left_ns -= waits->sites.items[shown++].ns) {
		if (!view->shows_all && (shown == FIRST_SITES ||
					 (shown && percent_of(waits->sites.items[shown].ns,
							      waits->waited_ns) < SMALL_PERCENT)))
			break;
		TRY(print_site(view, shown));
	}
	if (shown == waits->sites.count)
		return NULL;
	output_end_line(view->output);
	output_paragraph(view->output, STYLE_FAINT, 0, "--all shows %s more, with %s.",
			 as_count_of(waits->sites.count - shown, "call path").text,
			 as_duration(left_ns).text);
	return NULL;
}

static struct error *print_patterns(const struct view *view)
{
	SCOPED(table_free) struct table table = { 0 };

	heading(view, "Waiting by pattern");
	for (int column = 0; column < 4; column++)
		table_add_column(&table, NULL, column < 2 ? ALIGN_RIGHT : ALIGN_LEFT);
	for (int pattern = 0; pattern < WAIT_PATTERNS; pattern++) {
		uint64_t ns = view->waits->pattern_ns[pattern];

		if (!ns)
			continue;
		table_add_percent(&table, ns, waits_whole_ns(view->waits));
		table_add(&table, STYLE_PLAIN, "%s", as_duration(ns).text);
		table_add(&table, STYLE_PLAIN, "%s", wait_patterns[pattern].name);
		table_add(&table, STYLE_FAINT, "%s", wait_patterns[pattern].meaning);
	}
	return table_print(&table, view->output, 2);
}

static struct error *print_critical_path(const struct view *view)
{
	SCOPED(table_free) struct table table = { 0 };
	const struct waits *waits = view->waits;

	heading(view, "Critical path: only speeding these up ends the job sooner");
	table_add_column(&table, "Share", ALIGN_RIGHT);
	table_add_column(&table, "Time", ALIGN_RIGHT);
	table_add_column(&table, "Imbalance", ALIGN_RIGHT);
	table_add_column(&table, "Most on", ALIGN_RIGHT);
	table_add_column(&table, "Code", ALIGN_LEFT);
	vector_for_each(part, &waits->critical) {
		SCOPED(buffer_free) struct buffer code = { 0 };
		size_t index = part - waits->critical.items;

		if (!view->shows_all && index &&
		    (index == FIRST_ROWS ||
		     percent_of(part->ns, waits->critical_ns) < SMALL_PERCENT))
			break;
		table_add_percent(&table, part->ns, waits->critical_ns);
		table_add(&table, STYLE_PLAIN, "%s", as_duration(part->ns).text);
		table_add(&table, STYLE_PLAIN, "%s", as_duration(critical_imbalance_ns(part)).text);
		table_add(&table, STYLE_PLAIN, "rank %u", part->rank);
		table_add(&table, STYLE_PLAIN, "%s", step_put(&code, view->steps, part->place));
	}
	return table_print(&table, view->output, 2);
}

static struct error *print_efficiency(const struct view *view)
{
	SCOPED(table_free) struct table table = { 0 };
	SCOPED(buffer_free) struct buffer cause = { 0 }, advice = { 0 };
	const struct efficiency *efficiency = &view->waits->efficiency;
	const struct {
		const char *name, *meaning;
		double value;
	} factors[] = {
		{ "global", "parallel efficiency times computation scaling", efficiency->global },
		{ "computation scaling", "the reference's computing against this job's",
		  efficiency->scaling },
		{ "parallel", "the share of the time spent computing", efficiency->parallel },
		{ "  load balance", "the mean rank's computing against the busiest's",
		  efficiency->load_balance },
		{ "  communication", "the busiest rank's share of computing",
		  efficiency->communication },
		{ "    serialisation", "what ranks that take turns leave",
		  efficiency->serialisation },
		{ "    transfer", "what moving data leaves", efficiency->transfer },
	};

	heading(view, "POP efficiencies: above 80% is acceptable");
	for (int column = 0; column < 3; column++)
		table_add_column(&table, NULL, column == 1 ? ALIGN_RIGHT : ALIGN_LEFT);
	for (size_t i = 0; i < ARRAY_SIZE(factors); i++) {
		if (isnan(factors[i].value))
			continue;
		table_add(&table, STYLE_PLAIN, "%s", factors[i].name);
		table_add(&table,
			  factors[i].value < EFFICIENCY_ACCEPTABLE ? STYLE_HOT : STYLE_PLAIN,
			  "%.1f%%", 100 * factors[i].value);
		table_add(&table, STYLE_FAINT, "%s", factors[i].meaning);
	}
	TRY(table_print(&table, view->output, 2));
	if (efficiency->parallel < EFFICIENCY_ACCEPTABLE) {
		efficiency_explain(efficiency, &cause, &advice);
		output_paragraph(view->output, STYLE_PLAIN, 2, "%s %s", buffer_text(&cause),
				 buffer_text(&advice));
	}
	return NULL;
}

static int compare_culprits(const void *left, const void *right)
{
	const struct rank_totals *a = *(const struct rank_totals *const *)left;
	const struct rank_totals *b = *(const struct rank_totals *const *)right;

	return COMPARE(b->caused_ns, a->caused_ns) ?:
	       COMPARE(b->runtime_ns - b->mpi_ns, a->runtime_ns - a->mpi_ns) ?:
									       COMPARE(a->rank, b->rank);
}

static void add_rank(const struct view *view, struct table *table, const struct rank_totals *rank)
{
	bool is_traced = trace_seat(&view->waits->trace, (int32_t)rank->rank);
	uint64_t times[] = { rank->runtime_ns - rank->mpi_ns, rank->mpi_ns, 0, rank->caused_ns,
			     rank->critical_ns };

	for (int pattern = 0; pattern < WAIT_PATTERNS; pattern++)
		times[2] += rank->waited_ns[pattern];
	table_add(table, STYLE_PLAIN, "%u", rank->rank);
	for (size_t i = 0; i + 1 < table->column_count; i++)
		table_add(table, STYLE_PLAIN, "%s",
			  as_duration(is_traced || i < 2 ? times[i] : HPROF_UNKNOWN).text);
}

static struct error *print_ranks(const struct view *view)
{
	static const char *const headings[] = { "Rank",	 "Computes",	"In MPI",
						"Waits", "Others wait", "On critical path" };
	SCOPED(drop_vector) VECTOR(const struct rank_totals *) ranks = { 0 };
	SCOPED(table_free) struct table table = { 0 };
	bool is_traced = view->waits->trace.traced_count;

	vector_for_each(rank, &view->waits->ranks)
		TRY_ALLOC(vector_push(&ranks, rank));
	if (view->shows_all || ranks.count <= FIRST_ROWS) {
		heading(view, "Ranks");
	} else {
		heading(view,
			is_traced ? "The ranks that others wait for most" : "The busiest ranks");
		vector_sort(&ranks, compare_culprits);
		ranks.count = FIRST_ROWS;
	}
	for (size_t i = 0; i < (is_traced ? ARRAY_SIZE(headings) : 3); i++)
		table_add_column(&table, headings[i], ALIGN_RIGHT);
	vector_for_each(rank, &ranks)
		add_rank(view, &table, *rank);
	return table_print(&table, view->output, 2);
}

struct error *waits_view_print(struct output *output, const struct waits *waits, bool shows_all)
{
	struct view view = { output, waits, &waits->trace.steps, shows_all };

	print_job(&view);
	print_verdict(&view);
	TRY(print_sites(&view));
	if (waits->waited_ns)
		TRY(print_patterns(&view));
	if (waits->critical_ns)
		TRY(print_critical_path(&view));
	if (!isnan(waits->efficiency.parallel))
		TRY(print_efficiency(&view));
	TRY(print_ranks(&view));
	if (waits->trace.profile.notes.count)
		output_end_line(output);
	quality_print_notes(output, &waits->trace.profile);
	return NULL;
}
