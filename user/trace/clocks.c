// SPDX-License-Identifier: GPL-2.0-only
/*
 * Measured offsets, then estimated ones, then a controlled logical clock.
 *
 * The last works in rounds, not by replay: each rank moves its receives that are too early, which
 * moves its sends, and so perhaps other ranks' receives. A rank's result depends only on the round
 * before, and not on which process holds it.
 */
#include "base/text.h"
#include "trace/clock_line.h"

#define MAX_ROUNDS 100

/* After a jump a clock runs slower by one part in this many, and before it faster. */
#define DECAY 100000
#define RAMP 20

/* A rank's time `ns` has to be later by `by_ns`. */
struct jump {
	int64_t ns, by_ns;
	int64_t after_ns, before_ns; /* as earlier and later jumps have it at this one's time */
};

struct jumps {
	VECTOR(struct jump) all;
};

static void retime(struct rank *rank, int64_t (*offset_at)(const void *context, int64_t ns),
		   const void *context)
{
	vector_for_each(call, &rank->calls) {
		call->enter_ns = clock_clamp(call->enter_ns + offset_at(context, call->enter_ns));
		call->leave_ns = clock_clamp(call->leave_ns + offset_at(context, call->leave_ns));
	}
	vector_for_each(lane, &rank->lanes)
		vector_for_each(span, &lane->spans)
			span->ns = clock_clamp(span->ns + offset_at(context, span->ns));
}

static int64_t offset_on_line(const void *line, int64_t ns)
{
	return clock_line_offset(line, ns);
}

static void apply_line(struct rank *rank, const struct clock_line *line, uint64_t *greatest_ns)
{
	if (!rank->calls.count || (!line->offset_ns && line->rate == 0))
		return;
	*greatest_ns = MAX(*greatest_ns,
			   (uint64_t)llabs(clock_line_offset(line, rank->calls.items->enter_ns)));
	retime(rank, offset_on_line, line);
}

static int64_t error_of(const struct recording_clock_offset *offset)
{
	return (int64_t)MIN(offset->error_ns, (uint64_t)TRACE_MAX_NS);
}

static struct clock_line line_at(const struct recording_clock_offset *offset)
{
	return (struct clock_line){ (int64_t)MIN(offset->time_ns, (uint64_t)TRACE_MAX_NS),
				    clock_clamp(offset->offset_ns), 0 };
}

/* The simplest that fits the measurements: ranks on one host have one clock, and need none. */
static struct clock_line measured_line(const struct rank *rank, uint64_t *worst_error_ns)
{
	const struct recording_clock_offset *first = rank->offsets.items, *last = first;
	bool differs = false;

	vector_for_each(offset, &rank->offsets) {
		first = offset->time_ns < first->time_ns ? offset : first;
		last = offset->time_ns > last->time_ns ? offset : last;
		differs |= llabs(line_at(offset).offset_ns) > error_of(offset);
		*worst_error_ns = MAX(*worst_error_ns, (uint64_t)error_of(offset));
	}
	if (!differs)
		return (struct clock_line){ 0 };

	struct clock_line line = line_at(first), end = line_at(last);

	if (llabs(end.offset_ns - line.offset_ns) <= error_of(first) + error_of(last))
		return error_of(first) <= error_of(last) ? line : end;
	line.rate = clock_rate(end.offset_ns - line.offset_ns, end.at_ns - line.at_ns);
	return line;
}

static int64_t too_early_by(const struct rank *rank, const struct transfer *transfer)
{
	if (!transfer_must_follow(transfer))
		return 0;
	return MAX(transfer->awaited.ns - rank->calls.items[transfer->finished].leave_ns, 0);
}

static struct error *count_early(struct trace *trace, struct post *post, uint64_t *count,
				 uint64_t *worst_ns)
{
	*count = *worst_ns = 0;
	TRY(trace_share_times(trace, post));
	vector_for_each(rank, &trace->ranks)
		vector_for_each(transfer, &rank->transfers) {
			uint64_t early_ns = too_early_by(rank, transfer);

			*count += early_ns > 0;
			*worst_ns = MAX(*worst_ns, early_ns);
		}
	TRY(post_sum(post, count));
	return post_greatest(post, worst_ns);
}

static int64_t offset_by_jumps(const void *context, int64_t ns)
{
	const struct jumps *jumps = context;
	const struct jump *all = jumps->all.items;
	size_t low = 0, high = jumps->all.count;
	int64_t offset_ns = 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].ns <= ns)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		offset_ns = MAX(offset_ns, all[low - 1].after_ns - (ns - all[low - 1].ns) / DECAY);
	if (low < jumps->all.count)
		offset_ns = MAX(offset_ns, all[low].before_ns - (all[low].ns - ns) / RAMP);
	return offset_ns;
}

static int compare_jumps(const void *left, const void *right)
{
	const struct jump *a = left, *b = right;

	return COMPARE(a->ns, b->ns) ?: COMPARE(a->by_ns, b->by_ns);
}

static struct error *move_early_receives(struct rank *rank)
{
	SCOPED(drop_vector) struct jumps jumps = { 0 };

	vector_for_each(transfer, &rank->transfers) {
		int64_t by_ns = clock_clamp(too_early_by(rank, transfer));

		if (by_ns)
			TRY_ALLOC(vector_push(
				&jumps.all,
				(struct jump){ rank->calls.items[transfer->finished].leave_ns,
					       by_ns, by_ns, by_ns }));
	}
	if (!jumps.all.count)
		return NULL;
	vector_sort(&jumps.all, compare_jumps);

	struct jump *first = jumps.all.items, *last = first + jumps.all.count - 1;

	for (struct jump *jump = first; jump < last; jump++)
		jump[1].after_ns =
			MAX(jump[1].by_ns, jump->after_ns - (jump[1].ns - jump->ns) / DECAY);
	for (struct jump *jump = last; jump > first; jump--)
		jump[-1].before_ns =
			MAX(jump[-1].by_ns, jump->before_ns - (jump->ns - jump[-1].ns) / RAMP);
	retime(rank, offset_by_jumps, &jumps);
	return NULL;
}

static struct error *apply_estimates(struct trace *trace, struct post *post)
{
	SCOPED(drop_memory)
	struct clock_line *lines = calloc(trace->ranks.count + 1, sizeof(*lines));

	TRY_ALLOC(lines);
	TRY(clock_lines_estimate(trace, post, lines));
	for (size_t i = 0; i < trace->ranks.count; i++)
		apply_line(&trace->ranks.items[i], &lines[i], &trace->clocks.estimated_ns);
	return post_greatest(post, &trace->clocks.estimated_ns);
}

/* Estimates are coarser than measurements, and replace those only where they are plainly wrong. */
static struct error *correct(struct trace *trace, bool is_measured, struct post *post)
{
	uint64_t *left = &trace->clocks.still_early, worst_ns;

	if (!is_measured) {
		TRY(apply_estimates(trace, post));
		TRY(count_early(trace, post, left, &worst_ns));
	}
	for (int round = 0; *left && round < MAX_ROUNDS; round++) {
		vector_for_each(rank, &trace->ranks)
			TRY(move_early_receives(rank));
		TRY(count_early(trace, post, left, &worst_ns));
	}
	return NULL;
}

struct error *trace_align_clocks(struct trace *trace, bool corrects, struct post *post)
{
	SCOPED(buffer_free) struct buffer count = { 0 };
	struct clock_report *report = &trace->clocks;
	uint64_t error_ns = 0, unmeasured = 0;

	vector_for_each(rank, &trace->ranks) {
		struct clock_line line = measured_line(rank, &error_ns);

		apply_line(rank, &line, &report->measured_ns);
		unmeasured += rank->number && rank->calls.count && !rank->offsets.count;
	}
	TRY(post_greatest(post, &report->measured_ns));
	TRY(post_greatest(post, &error_ns));
	TRY(post_sum(post, &unmeasured));
	TRY(count_early(trace, post, &report->early, &report->worst_early_ns));
	report->still_early = report->early;
	if (corrects)
		TRY(correct(trace, !unmeasured && report->worst_early_ns <= 2 * error_ns, post));
	if (!report->still_early)
		return NULL;
	text_put_count(&count, report->still_early);
	if (corrects)
		return profile_warn(&trace->profile,
				    "messages still arrive before they were sent (%s of them); "
				    "events are missing or a clock jumped, so doubt these waits",
				    buffer_text(&count));
	return profile_warn(
		&trace->profile,
		"messages arrive before they were sent (%s of them, by up to %.6f s), so "
		"the ranks' clocks differ; add --time-correct",
		buffer_text(&count), (double)report->worst_early_ns / 1e9);
}
