// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ranks meet in pairs, as in a tournament. The first of a pair leaves its sums as the target of a
 * symbolic link, which appears with its contents in one step. The second finds the name taken,
 * adds them to its own, and goes on to the next round. So a rank costs four calls on average.
 */
#include "recorder/job_tally.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define SUMS(s)                                                                                  \
	{                                                                                        \
		&(s)->samples, &(s)->incomplete_stacks, &(s)->bytes, &(s)->gaps,                 \
			&(s)->ledger.coalesced, &(s)->ledger.backoffs, &(s)->ledger.lost,        \
			&(s)->ledger.lost_to_full_rings, &(s)->ledger.lost_to_full_disk,         \
			&(s)->ledger.samples_dropped                                             \
	}

static const char *put_sums(struct buffer *to, struct recorder_summary *summary,
			    struct buffer *moved)
{
	uint64_t *const sums[] = SUMS(summary);

	buffer_printf(to, "%d,%d,", summary->ledger.more_may_be_lost, summary->commonest_cut);
	for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
		buffer_printf(to, "%" PRIu64 ",", *sums[i]);
	buffer_printf(to, "%s", buffer_text(moved));
	return buffer_text(to);
}

static uint64_t take_number(char **text)
{
	const uint64_t number = strtoull(*text, text, 10);

	*text += **text == ',';
	return number;
}

static void add_sums(char *text, struct recorder_summary *summary, struct buffer *moved)
{
	uint64_t *const sums[] = SUMS(summary);
	const uint64_t own_cuts = summary->incomplete_stacks;

	summary->ledger.more_may_be_lost |= take_number(&text);

	const uint64_t cut = take_number(&text);

	for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
		*sums[i] += take_number(&text);
	if (summary->incomplete_stacks - own_cuts > own_cuts && cut < HPROF_STOPS)
		summary->commonest_cut = cut;
	if (!moved->size)
		buffer_printf(moved, "%s", text);
}

enum job_tally job_tally(int directory_fd, const struct job *job, struct recorder_summary *summary,
			 struct buffer *moved)
{
	for (uint32_t width = 1; width < job->size; width *= 2) {
		SCOPED(buffer_free) struct buffer own = { 0 };
		const uint32_t second_half = (job->rank & ~(width - 1)) | width;
		char name[32], other[PATH_MAX] = "";

		if (second_half >= job->size)
			continue;
		snprintf(name, sizeof(name), ".tally-%" PRIu32, second_half);
		if (!symlinkat(put_sums(&own, summary, moved), directory_fd, name))
			return JOB_TALLY_HANDED_ON;
		if (errno != EEXIST || readlinkat(directory_fd, name, other, sizeof(other) - 1) < 0)
			return JOB_TALLY_FAILED;
		unlinkat(directory_fd, name, 0);
		add_sums(other, summary, moved);
	}
	return JOB_TALLY_COMPLETE;
}
