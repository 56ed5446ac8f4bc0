// SPDX-License-Identifier: GPL-2.0-only
/* The layout of `hprof top`. */
#include "report/top_view.h"

#include <math.h>

#include "base/clock.h"
#include "base/formatted.h"
#include "base/text.h"
#include "profile/ledger.h"
#include "report/figures.h"

#define GAP 2
#define RATE_WIDTH 8
#define ID_WIDTH 7
#define MAX_MIDDLE_WIDTH 24
#define COLUMNS_FOR_RATES 48 /* in fewer, names would not have room */
#define COLUMNS_FOR_MIDDLE 64
#define HEADER_LINES 5 /* with the table's headings */
#define FOOTER_LINES 2
#define SHARE_STEPS 1000000000

const char *const top_grouping_names[LIVE_GROUPINGS] = { "function", "image", "process", "thread" };

static const char *const headings[LIVE_GROUPINGS] = { "Function", "Image", "Process", "Thread" };

struct page {
	const struct top_state *state;
	struct live_view view;
	struct output *output;
	size_t columns, column; /* columns is SIZE_MAX for no limit */
	size_t middle_width;	/* of a function's image, or a thread's process */
};

static void page_free(struct page *page)
{
	live_view_free(&page->view);
}

/* The longest beginning of `text` that fills no more than `width` columns, with ~ if it is cut. */
static const char *fit(struct buffer *to, const char *text, size_t width)
{
	text = text_put_printable(to, text);
	if (to->failed || output_width(text) <= width)
		return text;

	char *bytes = (char *)to->bytes;
	size_t used = 0, at = 0;

	while (bytes[at]) {
		char character[5] = { bytes[at] };
		size_t length = 1;

		for (; length < 4 && (bytes[at + length] & 0xc0) == 0x80; length++)
			character[length] = bytes[at + length];
		used += output_width(character);
		if (used >= width)
			break;
		at += length;
	}
	to->size = at;
	buffer_put_string(to, width ? "~" : "");
	return buffer_text(to);
}

static void put_text(struct page *page, enum style style, const char *text, size_t most)
{
	SCOPED(buffer_free) struct buffer fitted = { 0 };

	text = fit(&fitted, text, MIN(most, page->columns - page->column));
	output_text(page->output, style, text);
	page->column += output_width(text);
}

PRINTF_LIKE(3, 4) static void put(struct page *page, enum style style, const char *format, ...)
{
	char *text = FORMATTED(format);

	put_text(page, style, text ?: "", SIZE_MAX);
	free(text);
}

static void move_to(struct page *page, size_t column)
{
	column = MIN(MAX(column, page->column), page->columns);
	output_spaces(page->output, column - page->column);
	page->column = column;
}

static void put_right(struct page *page, enum style style, const char *text, size_t width)
{
	move_to(page, page->column + width - MIN(strlen(text), width));
	put_text(page, style, text, SIZE_MAX);
	move_to(page, page->column + GAP);
}

static void put_middle(struct page *page, enum style style, const char *text)
{
	size_t end = page->column + page->middle_width;

	put_text(page, style, text, page->columns == SIZE_MAX ? SIZE_MAX : page->middle_width);
	move_to(page, MAX(end, page->column) + GAP);
}

static void end_line(struct page *page)
{
	output_end_line(page->output);
	page->column = 0;
}

static const struct top_event *shown_event(const struct page *page)
{
	return &page->state->events[page->state->query.event];
}

/* Time as a share of one CPU, as top(1) has it; other events for each second. */
static struct figure as_rate(const struct page *page, double weight)
{
	double rate = page->view.seconds > 0 ? weight / page->view.seconds : 0;
	bool scaled = shown_event(page)->turns > 0;
	const char *prefix = " kMGT";
	struct figure figure;

	rate /= scaled ? shown_event(page)->turns : 1;
	if (shown_event(page)->is_time) {
		snprintf(figure.text, sizeof(figure.text), "%.1f%%", 100 * rate / NS_PER_S);
		return figure;
	}
	for (; rate >= 999.5 && prefix[1]; prefix++)
		rate /= 1000;
	snprintf(figure.text, sizeof(figure.text), "%s%.*f%.*s", scaled ? "~" : "",
		 (rate < 9.995) + (rate < 99.95), rate, *prefix != ' ', prefix);
	return figure;
}

static void put_title(struct page *page)
{
	const struct top_state *state = page->state;
	const struct live_history *history = &state->history;

	if (state->paused)
		put(page, STYLE_WARNING, "PAUSED  ");
	put(page, STYLE_HEADING, "%s", shown_event(page)->name);
	if (state->event_count > 1)
		put(page, STYLE_PLAIN, " (event %u of %u)", state->query.event + 1,
		    state->event_count);
	put(page, STYLE_PLAIN, ", %s %s, source %s: %s",
	    history->half_life_ns ? "half-life" : "last",
	    as_duration(history->half_life_ns ?: history->window_ns).text, state->source,
	    state->subject);
	end_line(page);
}

static void put_rates(struct page *page)
{
	const struct live_view *view = &page->view;

	if (!page->state->history.slices.count) {
		put(page, STYLE_FAINT, "Collecting samples...");
	} else {
		double rate = view->seconds > 0 ? view->samples / view->seconds : 0;

		put(page, STYLE_PLAIN, "%s samples/s, %s %s", as_count(llround(rate)).text,
		    as_rate(page, view->busy).text,
		    shown_event(page)->is_time ? "of a CPU" : "events/s");
		if (view->idle > 0)
			put(page, STYLE_PLAIN, ", and %s idle", as_rate(page, view->idle).text);
		if (shown_event(page)->turns > 0)
			put(page, STYLE_WARNING, ", scaled from %.1f%% of the time",
			    floor(1000 * shown_event(page)->turns) / 10);
	}
	end_line(page);
}

/* Losses come first, so that the narrowest terminal shows them. */
static void put_ledger(struct page *page)
{
	const struct hprof_ledger *ledger = &page->state->ledger;
	uint64_t lost = ledger_known_losses(ledger);
	bool unknown = ledger_has_unknown_losses(ledger);

	if (!page->state->has_ledger) {
		end_line(page);
		return;
	}
	if (lost)
		put(page, STYLE_WARNING, "%s%s lost", unknown ? "at least " : "",
		    as_count(lost).text);
	else
		put(page, STYLE_PLAIN, unknown ? "losses unknown" : "0 lost");
	for (int cause = 0; cause < LOSS_KINDS; cause++)
		if (ledger->lost[cause] && ledger->lost[cause] != HPROF_UNKNOWN)
			put(page, STYLE_WARNING, " (%s %s)", as_count(ledger->lost[cause]).text,
			    loss_names[cause].key);
	if (ledger->coalesced != HPROF_UNKNOWN)
		put(page, STYLE_PLAIN, ", %s coalesced", as_count(ledger->coalesced).text);
	put(page, STYLE_PLAIN, ", %s stored since the start", as_count(ledger->stored).text);
	if (ledger->backoffs && ledger->backoffs != HPROF_UNKNOWN)
		put(page, STYLE_WARNING, "; slowed by the storm guard");
	end_line(page);
}

static void put_selection(struct page *page)
{
	const struct top_state *state = page->state;
	const struct live_query *query = &state->query;
	double shown = 0;

	if (*state->filter || query->hide_kernel || query->hide_user) {
		vector_for_each(row, &page->view.rows)
			shown += row->self;
		put(page, STYLE_SOURCE, "Showing %.2f%%",
		    page->view.busy > 0 ? 100 * shown / page->view.busy : 0);
	}
	if (*state->filter)
		put(page, STYLE_SOURCE, ", with '%s'", state->filter);
	if (query->hide_kernel)
		put(page, STYLE_SOURCE, ", without kernel code");
	if (query->hide_user)
		put(page, STYLE_SOURCE, ", without user code");
	if (state->note)
		put(page, STYLE_WARNING, "%sNote: %s", page->column ? ". " : "", state->note);
	end_line(page);
}

static void put_header(struct page *page)
{
	put_title(page);
	put_rates(page);
	put_ledger(page);
	put_selection(page);
}

static bool shows_totals(const struct page *page)
{
	return page->state->stacks && page->state->query.grouping <= LIVE_BY_IMAGE;
}

static const char *middle_heading(const struct page *page)
{
	enum live_grouping grouping = page->state->query.grouping;

	if (page->columns < COLUMNS_FOR_MIDDLE)
		return NULL;
	if (grouping == LIVE_BY_FUNCTION)
		return headings[LIVE_BY_IMAGE];
	return grouping == LIVE_BY_THREAD ? headings[LIVE_BY_PROCESS] : NULL;
}

static void put_headings(struct page *page)
{
	const struct live_query *query = &page->state->query;

	put_right(page, STYLE_HEADING, shows_totals(page) && !query->by_total ? "*Self" : "Self",
		  PERCENT_WIDTH);
	if (shows_totals(page))
		put_right(page, STYLE_HEADING, query->by_total ? "*Total" : "Total", PERCENT_WIDTH);
	if (page->columns >= COLUMNS_FOR_RATES)
		put_right(page, STYLE_HEADING, shown_event(page)->is_time ? "CPU" : "Events/s",
			  RATE_WIDTH);
	if (query->grouping >= LIVE_BY_PROCESS)
		put_right(page, STYLE_HEADING, "PID", ID_WIDTH);
	if (query->grouping == LIVE_BY_THREAD)
		put_right(page, STYLE_HEADING, "TID", ID_WIDTH);
	if (middle_heading(page))
		put_middle(page, STYLE_HEADING, middle_heading(page));
	put(page, STYLE_HEADING, "%s", headings[query->grouping]);
	end_line(page);
}

static void put_share(struct page *page, double weight)
{
	double share = page->view.busy > 0 ? weight / page->view.busy : 0;

	put_right(page, style_of_percent(100 * share),
		  as_percent(llround(share * SHARE_STEPS), SHARE_STEPS).text, PERCENT_WIDTH);
}

static void put_id(struct page *page, uint32_t id)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%u", id);
	put_right(page, STYLE_PLAIN, figure.text, ID_WIDTH);
}

static void put_row(struct page *page, const struct live_row *row)
{
	enum live_grouping grouping = page->state->query.grouping;

	put_share(page, row->self);
	if (shows_totals(page))
		put_share(page, row->total);
	if (page->columns >= COLUMNS_FOR_RATES)
		put_right(page, STYLE_PLAIN, as_rate(page, row->self).text, RATE_WIDTH);
	if (grouping >= LIVE_BY_PROCESS)
		put_id(page, row->pid);
	if (grouping == LIVE_BY_THREAD)
		put_id(page, row->tid);
	if (middle_heading(page))
		put_middle(page, STYLE_FAINT, row->image ?: row->command);
	put_text(page, STYLE_PLAIN, row->name, SIZE_MAX);
	end_line(page);
}

static void put_table(struct page *page, size_t first, size_t count)
{
	const struct live_row *rows = page->view.rows.items;

	page->middle_width = strlen(middle_heading(page) ?: "");
	for (size_t i = first; i < first + count; i++) {
		size_t width = output_width(rows[i].image ?: rows[i].command ?: "");

		width = MIN(width, MIN(page->columns / 4, MAX_MIDDLE_WIDTH));
		page->middle_width = MAX(page->middle_width, width);
	}
	put_headings(page);
	for (size_t i = first; i < first + count; i++)
		put_row(page, &rows[i]);
}

static struct error *build_view(struct page *page, size_t entries)
{
	struct live_query query = page->state->query;

	query.filter = *page->state->filter ? page->state->filter : NULL;
	TRY(live_view_build(&page->state->history, &query, &page->view));
	put_header(page);
	if (entries)
		page->view.rows.count = MIN(page->view.rows.count, entries);
	return NULL;
}

struct error *top_print_text(const struct top_state *state, size_t entries, struct output *output)
{
	SCOPED(page_free) struct page page = { state, .output = output, .columns = SIZE_MAX };

	TRY(build_view(&page, entries));
	put_table(&page, 0, page.view.rows.count);
	end_line(&page);
	return NULL;
}

/* Returns the lines that it took. */
static size_t put_help(struct page *page, size_t most)
{
	size_t lines = 0;

	for (const char *at = top_keys_help; *at && lines < most; at = strchr(at, '\n') + 1) {
		put(page, STYLE_PLAIN, "%.*s", (int)strcspn(at, "\n"), at);
		end_line(page);
		lines++;
	}
	return lines;
}

static void put_footer(struct page *page, const char *news)
{
	const struct top_state *state = page->state;

	put_text(page, STYLE_WARNING, news, SIZE_MAX);
	end_line(page);
	if (state->typing)
		put(page, STYLE_HEADING, "Filter: %s_", state->filter);
	else if (state->helping)
		put(page, STYLE_FAINT, "q quits, and any other key goes back");
	else
		put(page, STYLE_FAINT, "q quit  h help  space %s  s group%s  / filter%s",
		    state->paused ? "go on" : "pause", state->stacks ? "  t sort" : "",
		    state->event_count > 1 ? "  e event" : "");
	end_line(page);
}

struct error *top_print_screen(struct top_state *state, size_t entries, unsigned int rows,
			       struct output *output)
{
	/* Erasing the rest of a line that is full would take its last character. */
	SCOPED(page_free) struct page page = { state, .output = output, output->columns - 1 };
	size_t room = rows - MIN(rows, HEADER_LINES + FOOTER_LINES), used;

	TRY(build_view(&page, entries));
	if (state->helping) {
		used = put_help(&page, room + 1);
	} else {
		size_t count = MIN(page.view.rows.count, room);

		state->page_rows = room;
		state->first_row = MIN(state->first_row, page.view.rows.count - count);
		put_table(&page, state->first_row, count);
		used = count + 1;
	}
	for (; used <= room; used++)
		end_line(&page);
	put_footer(&page, buffer_text(&state->news));
	return NULL;
}
