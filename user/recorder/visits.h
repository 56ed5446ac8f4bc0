/* SPDX-License-Identifier: GPL-2.0-only */
/* One thread's open regions. It keeps its sums, and its events in the file, nested and balanced. */
#pragma once

#include "recorder/region_book.h"

struct open_region {
	uint32_t region;
	uint32_t sample_path; /* to the innermost user's region, as of when it was last summed */
	uint64_t iteration;
	bool has_iteration;
	bool is_counted;    /* as a visit */
	bool is_until_exit; /* its thread's end is its own */
	bool is_inherited;  /* from before a fork */
};

struct visits {
	struct region_book *book;
	uint32_t pid, tid;
	uint64_t time_ns; /* of the latest event; the caller moves it on */
	VECTOR(struct open_region) open;
	struct thread_sums sums; /* has the open regions too, unless the book is suspended */
	uint64_t sums_due_ns;
	uint32_t number, numbered_in; /* the thread's, and the segment for which that holds */
};

void visits_init(struct visits *visits, struct region_book *book, uint32_t pid, uint32_t tid);

/* NULL if memory ran out. */
struct thread *visits_thread(const struct visits *visits);

/* `return_address` may be 0. With `is_cut`, the region has been open since some time before. */
MUST_CHECK struct error *visits_enter(struct visits *visits, struct open_region region,
				      uint64_t return_address, bool is_cut);
MUST_CHECK struct error *visits_leave(struct visits *visits, bool is_cut);

/* Leaves regions, as cut, until `depth` are open. */
MUST_CHECK struct error *visits_cut_to(struct visits *visits, size_t depth);

/* A message or a gap, whose time and thread it fills in. */
MUST_CHECK struct error *visits_put(struct visits *visits, struct recording_trace_event *event);

/* Tells of a region that is left while `inner` is open in it, or with 0 while it is not open. */
void visits_note_mismatch(struct visits *visits, uint32_t region, uint32_t inner);

/* The thread has ended, or exec'd: what is open is closed, and the user told. */
MUST_CHECK struct error *visits_end(struct visits *visits, bool has_exited);

/* Just before the book is suspended, and just after that has ended. */
MUST_CHECK struct error *visits_suspend(struct visits *visits);
MUST_CHECK struct error *visits_resume(struct visits *visits);

/* Unless `is_last`, it may put that off: the more there is to write, the longer. */
MUST_CHECK struct error *visits_write_sums(struct visits *visits, uint64_t time_ns, bool is_last);

/* That of the samples taken now. */
static inline uint32_t visits_sample_path(const struct visits *visits)
{
	return visits->open.count ? visits->open.items[visits->open.count - 1].sample_path
				  : visits->sums.base_path;
}

void visits_free(struct visits *visits);
