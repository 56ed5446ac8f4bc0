// SPDX-License-Identifier: GPL-2.0-only
/* What the intervals cannot know. */
#include "profile/diff_steps.h"
#include "profile/ledger.h"

#define NOTABLE_LOSS 0.01
#define INCREDIBLE_SAMPLES 1e8 /* in one run, of a format that does not say what it counts */

/* Whether two repeats that follow each other were running at once. */
static bool has_overlap(const struct diff_side *side)
{
	const struct profile_run *runs = side->profile->runs.items;

	for (size_t run = 1; run < side->profile->runs.count; run++) {
		uint64_t own = runs[run].about.start_wall_ns,
			 last = runs[run - 1].about.start_wall_ns;
		const uint32_t *repeat = &side->repeat_of_run[run];

		if (repeat[0] && repeat[-1] && repeat[0] != repeat[-1] && own && last &&
		    own != last && own < last + runs[run - 1].duration_ns &&
		    last < own + runs[run].duration_ns)
			return true;
	}
	return false;
}

const struct profile_run *diff_partial_run(const struct diff_side *side)
{
	vector_for_each(run, &side->profile->runs)
		if (!run_is_whole(run) &&
		    (!side->selection.threads || side->repeat_of_run[run->first_part]))
			return run;
	return NULL;
}

static struct error *note_side(struct diff *diff, int index)
{
	const struct diff_side *side = &diff->sides[index];
	const struct hprof_ledger ledger = profile_ledger(side->profile, side->selection.event);
	const double lost = (double)ledger_known_losses(&ledger);
	const char own = diff_side_letter(index), other = diff_side_letter(!index);
	const enum diff_view view = diff->request.view;
	const struct profile_run *partial = diff_partial_run(side);

	if (partial)
		TRY(diff_note(diff, "%c's %s is cut short or damaged, so its costs are too low",
			      own, partial->name));
	if (lost > NOTABLE_LOSS * (lost + (double)ledger.stored))
		TRY(diff_note(
			diff,
			"%c lost %.1f%% of its samples, so its costs are too low; hprof info says why",
			own, 100 * lost / (lost + (double)ledger.stored)));
	if (has_overlap(side))
		TRY(diff_note(
			diff,
			"%c's runs overlap in time; if they are parts of one job, give --ranks",
			own));
	if (event_is_scaled(side->event))
		TRY(diff_note(diff, "%c's %s took turns on a counter, so its costs are estimates",
			      own, side->event->name));
	if (!strcmp(side->event->name, "samples") && !diff_knows_run_noise(diff) &&
	    (double)side->event->busy.samples > INCREDIBLE_SAMPLES)
		TRY(diff_note(
			diff,
			"%c's counts are taken for samples; if they are nanoseconds or events, the noise is far greater",
			own));
	if (!side->has_lines && diff->sides[!index].has_lines)
		TRY(diff_note(
			diff,
			"%c has no lines, so a function that only %c has may be inlined in %c", own,
			other, own));
	if (!profile_has_stacks(side->profile) && (diff->table.by_total || view == DIFF_BOTTOM_UP))
		TRY(diff_note(diff, "%c has no call stacks, which this view needs; record with -g",
			      own));
	return NULL;
}

static bool took_turns(const struct diff *diff)
{
	uint64_t first[DIFF_SIDES] = { UINT64_MAX, UINT64_MAX }, last[DIFF_SIDES] = { 0 };

	vector_for_each(repeat, &diff->repeats) {
		if (!repeat->start_wall_ns)
			return true;
		first[repeat->side] = MIN(first[repeat->side], repeat->start_wall_ns);
		last[repeat->side] = MAX(last[repeat->side], repeat->start_wall_ns);
	}
	return first[DIFF_A] <= last[DIFF_B] && first[DIFF_B] <= last[DIFF_A];
}

static struct error *note_machines(struct diff *diff)
{
	const char *a = diff->sides[DIFF_A].profile->runs.items[0].about.cpu_model;
	const char *b = diff->sides[DIFF_B].profile->runs.items[0].about.cpu_model;

	return *a && *b && strcmp(a, b) != 0 ? diff_note(diff, "A ran on %s, and B on %s", a, b)
					     : NULL;
}

struct error *diff_note_doubts(struct diff *diff)
{
	const struct profile_event *a = diff->sides[DIFF_A].event, *b = diff->sides[DIFF_B].event;

	for_each_side(side)
		TRY(note_side(diff, side));
	TRY(note_machines(diff));
	if (diff->request.keys & FLAT_INSTRUCTION)
		TRY(diff_note(
			diff,
			"Instructions go by their offsets, so only those of one build match"));
	if (!diff_knows_run_noise(diff))
		return diff_note(
			diff,
			"With one run a side, the noise between runs is unknown, %s; repeated runs show it",
			a->exact && b->exact ? "and these counts have no sampling noise"
					     : "and only that of sampling is allowed for");
	if (diff->total.flagged && !took_turns(diff))
		return diff_note(
			diff,
			"One side ran wholly before the other, so the machine may be what changed; record them in turns");
	return NULL;
}
