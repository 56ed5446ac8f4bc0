// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ranks meet in pairs, as in a tournament. The first of a pair leaves its tally as the target of a
 * symbolic link, which appears with its contents in one step. The second finds the name taken,
 * adds that to its own, and goes on to the next round. So a rank costs four calls on average.
 */
#include "recorder/job_tally.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define SEPARATOR "\t"
#define MAX_LINK_BYTES 1023 /* XFS takes no more */

#define SUMS(t)                                                                                   \
	{                                                                                         \
		&(t)->ranks, &(t)->ranks_noted, &(t)->urgent, &(t)->summary.samples,              \
			&(t)->summary.incomplete_stacks, &(t)->summary.bytes, &(t)->summary.gaps, \
			&(t)->summary.ledger.coalesced, &(t)->summary.ledger.backoffs,            \
			&(t)->summary.ledger.lost, &(t)->summary.ledger.lost_to_full_rings,       \
			&(t)->summary.ledger.lost_to_full_disk,                                   \
			&(t)->summary.ledger.samples_dropped                                      \
	}

static const char *encode(struct buffer *to, struct job_tally *tally)
{
	uint64_t *const sums[] = SUMS(tally);

	for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
		buffer_printf(to, "%" PRIu64 SEPARATOR, *sums[i]);
	buffer_printf(to, "%d" SEPARATOR "%d" SEPARATOR "%s" SEPARATOR "%s" SEPARATOR "%s",
		      tally->summary.ledger.more_may_be_lost, tally->summary.commonest_cut,
		      tally->source, tally->note, tally->moved_to);
	to->size = MIN(to->size, (size_t)MAX_LINK_BYTES);
	return buffer_text(to);
}

static const char *next_text(char **text)
{
	return strsep(text, SEPARATOR) ?: "";
}

static uint64_t next_number(char **text)
{
	return strtoull(next_text(text), NULL, 10);
}

static void add_encoded(struct job_tally *tally, char *text)
{
	struct recorder_summary *summary = &tally->summary;
	uint64_t *const sums[] = SUMS(tally);
	const uint64_t own_cuts = summary->incomplete_stacks, own_urgent = tally->urgent;

	for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
		*sums[i] += next_number(&text);
	summary->ledger.more_may_be_lost |= next_number(&text);

	const uint64_t cut = next_number(&text);

	if (summary->incomplete_stacks - own_cuts > own_cuts && cut < HPROF_STOPS)
		summary->commonest_cut = cut;
	if (strcmp(next_text(&text), tally->source) != 0)
		strcpy(tally->source, "mixed");

	const char *note = next_text(&text);

	if (!*tally->note || (tally->urgent && !own_urgent))
		snprintf(tally->note, sizeof(tally->note), "%s", note);
	if (!*tally->moved_to)
		snprintf(tally->moved_to, sizeof(tally->moved_to), "%s", text ?: "");
}

bool job_tally_gather(int directory_fd, const struct job *job, struct job_tally *tally)
{
	for (uint32_t width = 1; width < job->size; width *= 2) {
		SCOPED(buffer_free) struct buffer own = { 0 };
		const uint32_t second_half = (job->rank & ~(width - 1)) | width;
		char name[32], other[MAX_LINK_BYTES + 1] = "";

		if (second_half >= job->size)
			continue;
		snprintf(name, sizeof(name), ".tally-%" PRIu32, second_half);
		if (!symlinkat(encode(&own, tally), directory_fd, name))
			return false;
		if (errno != EEXIST || readlinkat(directory_fd, name, other, MAX_LINK_BYTES) < 0)
			break;
		unlinkat(directory_fd, name, 0);
		add_encoded(tally, other);
	}
	return true;
}
