// SPDX-License-Identifier: GPL-2.0-only
#include "trace/trace.h"

#include <inttypes.h>

#define MAX_LISTED_RANGES 4

struct texts {
	VECTOR(const char *) all;
};

enum collective_shape transfer_shape(const struct transfer *transfer)
{
	if (transfer->kind != TRANSFER_COLLECTIVE)
		return SHAPE_NONE;
	switch (transfer->operation) {
	case HPROF_COLLECTIVE_BARRIER:
	case HPROF_COLLECTIVE_CREATE:
	case HPROF_COLLECTIVE_FREE:
		return SHAPE_BARRIER;
	case HPROF_COLLECTIVE_ALLGATHER:
	case HPROF_COLLECTIVE_ALLGATHERV:
	case HPROF_COLLECTIVE_ALLTOALL:
	case HPROF_COLLECTIVE_ALLTOALLV:
	case HPROF_COLLECTIVE_ALLTOALLW:
	case HPROF_COLLECTIVE_ALLREDUCE:
	case HPROF_COLLECTIVE_REDUCE_SCATTER:
	case HPROF_COLLECTIVE_REDUCE_SCATTER_BLOCK:
		return SHAPE_N_TO_N;
	case HPROF_COLLECTIVE_BCAST:
	case HPROF_COLLECTIVE_SCATTER:
	case HPROF_COLLECTIVE_SCATTERV:
		return SHAPE_ONE_TO_N;
	case HPROF_COLLECTIVE_REDUCE:
	case HPROF_COLLECTIVE_GATHER:
	case HPROF_COLLECTIVE_GATHERV:
		return SHAPE_N_TO_ONE;
	default:
		return SHAPE_NONE;
	}
}

/* Where counts may differ by rank, some pairs exchange nothing, and need not meet. */
bool transfer_holds_all(const struct transfer *transfer)
{
	if (transfer->kind != TRANSFER_COLLECTIVE)
		return false;
	switch (transfer->operation) {
	case HPROF_COLLECTIVE_BARRIER:
		return true;
	case HPROF_COLLECTIVE_ALLGATHER:
	case HPROF_COLLECTIVE_ALLTOALL:
	case HPROF_COLLECTIVE_ALLREDUCE:
	case HPROF_COLLECTIVE_REDUCE_SCATTER_BLOCK:
		return transfer->has_data;
	default:
		return false;
	}
}

bool transfer_must_follow(const struct transfer *transfer)
{
	if (transfer->awaited.rank == HPROF_NO_RANK || transfer->finished == NO_CALL)
		return false;
	if (transfer->kind != TRANSFER_COLLECTIVE)
		return transfer->kind == TRANSFER_RECEIVE;
	return transfer_holds_all(transfer) ||
	       (transfer->has_data && transfer->operation != HPROF_COLLECTIVE_GATHERV &&
		transfer_shape(transfer) >= SHAPE_ONE_TO_N);
}

const char *ranks_put(struct buffer *to, const uint32_t *ranks, size_t count)
{
	size_t first = 0;

	buffer_printf(to, count == 1 ? "rank" : "ranks");
	for (size_t listed = 0; first < count && listed < MAX_LISTED_RANGES; listed++) {
		size_t end = first + 1;

		while (end < count && ranks[end] == ranks[end - 1] + 1)
			end++;
		buffer_printf(to, "%s %" PRIu32, listed ? "," : "", ranks[first]);
		if (end > first + 1)
			buffer_printf(to, "-%" PRIu32, ranks[end - 1]);
		first = end;
	}
	if (first < count)
		buffer_printf(to, " and %zu more", count - first);
	return buffer_text(to);
}

static int compare_texts(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sends them to the first process, and sorts what has come. */
static struct error *gather_texts(const struct profile_note *items, size_t count, struct post *post,
				  struct texts *texts)
{
	texts->all.count = 0;
	for (size_t i = 1; i < count; i++)
		buffer_put_string(post->out, items[i].text);
	TRY(post_deliver(post));
	for (const struct buffer *box = post->in; box < post->in + post->count; box++)
		for (size_t at = 0; at < box->size; at += strlen((char *)box->bytes + at) + 1)
			TRY_ALLOC(vector_push(&texts->all, (char *)box->bytes + at));
	vector_sort(&texts->all, compare_texts);
	return NULL;
}

struct error *trace_add_note(struct trace *trace, const char *text)
{
	struct profile_note note = { strings_intern(&trace->profile.strings, text) };

	TRY_ALLOC(note.text && intern(&trace->profile.notes, &note, text));
	return NULL;
}

struct error *trace_gather_warnings(struct trace *trace, struct post *post)
{
	SCOPED(drop_vector) struct texts texts = { 0 };
	struct profile *profile = &trace->profile;

	TRY(gather_texts(profile->warnings.items, profile->warnings.count, post, &texts));
	interned_free(&profile->warnings);
	vector_for_each(text, &texts.all)
		TRY(profile_warn(profile, "%s", *text));
	TRY(gather_texts(profile->notes.items, profile->notes.count, post, &texts));
	interned_free(&profile->notes);
	vector_for_each(text, &texts.all)
		TRY(trace_add_note(trace, *text));
	return NULL;
}

void lane_free(struct lane *lane)
{
	vector_free(&lane->marks);
	vector_free(&lane->samples);
	vector_free(&lane->spans);
}

void rank_free(struct rank *rank)
{
	vector_for_each(lane, &rank->lanes)
		lane_free(lane);
	vector_free(&rank->lanes);
	vector_free(&rank->calls);
	vector_free(&rank->transfers);
	vector_free(&rank->offsets);
}

void trace_free(struct trace *trace)
{
	vector_for_each(rank, &trace->ranks)
		rank_free(rank);
	vector_free(&trace->ranks);
	vector_free(&trace->seats);
	steps_free(&trace->steps);
	profile_free(&trace->profile);
}
