/* SPDX-License-Identifier: GPL-2.0-only */
/* What all threads' events share: the recording's regions and paths, and what to tell the user. */
#pragma once

#include "base/strings.h"
#include "recorder/stacks.h"
#include "recorder/tasks.h"
#include "recorder/trace_request.h"
#include "recording/trace_sums.h"

struct booked_region {
	struct recording_region region;
	uint32_t described_in; /* the segment */
};

/* Set the first group, and zero the rest. Region N is item N - 1. */
struct region_book {
	struct tasks *tasks;
	struct stacks *stacks;
	const struct trace_request *request;
	const char *counter_names[HPROF_MAX_REGION_COUNTERS];
	void (*warn)(const char *text); /* or NULL */

	VECTOR(struct booked_region) regions;
	struct map by_name;
	struct strings texts;
	size_t text_bytes;

	struct region_paths paths;
	VECTOR(uint32_t) paths_described_in;
	VECTOR(uint32_t) undescribed;

	VECTOR(struct recording_rank) ranks;
	uint32_t ranks_described_in;

	struct strings notes; /* of this file */
	unsigned int note_count;
	bool is_suspended; /* visits are followed, but neither summed nor written */
};

static inline struct writer *region_book_writer(const struct region_book *book)
{
	return book->tasks->images->writer;
}

static inline const struct recording_region *region_book_get(const struct region_book *book,
							     uint32_t number)
{
	return &book->regions.items[number - 1].region;
}

/* Ignores the number in `region`. Past the limits, all new ones are one region that says so. */
MUST_CHECK struct error *region_book_add(struct region_book *book,
					 const struct recording_region *region, uint32_t *number);

/* Each writes what this segment lacks. */
static inline void region_book_describe(struct region_book *book, uint32_t number)
{
	struct booked_region *booked = &book->regions.items[number - 1];

	if (likely(booked->described_in == book->tasks->images->segment))
		return;
	booked->described_in = book->tasks->images->segment;
	writer_put_region(region_book_writer(book), &booked->region);
}

MUST_CHECK struct error *region_book_describe_path(struct region_book *book, uint32_t path);
void region_book_describe_ranks(struct region_book *book);

MUST_CHECK struct error *region_book_add_rank(struct region_book *book,
					      const struct recording_rank *rank);
void region_book_forget_rank(struct region_book *book, uint32_t pid);

/* NULL if that process is no rank. */
const struct recording_rank *region_book_rank(const struct region_book *book, uint32_t pid);

/* For the file and the user, once. A program can cause any number, so only the first are kept. */
PRINTF_LIKE(2, 3) void region_book_note(struct region_book *book, const char *format, ...);
void region_book_forget_notes(struct region_book *book);

void region_book_free(struct region_book *book);
