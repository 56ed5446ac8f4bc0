/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a recording from start to end, in memory that does not grow with its length. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "recording/model.h"

/* Of one run. */
struct recording_summary {
	uint32_t version;
	uint64_t file_size;
	uint64_t end_ns; /* when sampling stopped, or the last whole chunk was flushed */
	bool finished;	 /* its recorder ended it */
	uint64_t skipped_bytes;

	/* "", or the one warning for a file that is cut short or damaged: name, offset and cause.
	 */
	char warning[512];
};

/*
 * Any member may be NULL. What a call is given lasts only for that call, and has been checked:
 * every thread, frame, stack and event that it names exists, and every enum is in range. An image
 * may be named before it is described, or never be, and symbols may follow the samples that hit
 * them.
 */
struct recording_visitor {
	struct error *(*run)(void *context, const struct recording_run *run); /* first */
	struct error *(*segment)(void *context); /* numbering starts again */
	struct error *(*image)(void *context, const struct recording_image *image);
	struct error *(*symbol)(void *context, uint32_t image, const struct symbol *symbol);
	struct error *(*place)(void *context, const struct recording_place *place);
	struct error *(*mapping)(void *context, const struct recording_mapping *mapping);
	struct error *(*thread)(void *context, const struct recording_thread *thread);
	struct error *(*frame)(void *context, const struct recording_frame *frame);
	struct error *(*stack)(void *context, const struct recording_stack *stack);
	struct error *(*samples)(void *context, const struct recording_sample *samples,
				 size_t count);
	struct error *(*ledger)(void *context, const struct recording_ledger *ledger);
	struct error *(*blob)(void *context, const struct recording_blob *blob);
	struct error *(*note)(void *context, const char *text);
	struct error *(*thread_ledger)(void *context, const struct recording_thread_ledger *ledger);
	struct error *(*pause)(void *context, const struct recording_pause *pause);

	/* As recording/trace_model.h has them. Without `trace`, timed events are not even decoded.
	 */
	struct error *(*region)(void *context, const struct recording_region *region);
	struct error *(*region_path)(void *context, const struct recording_region_path *path);
	struct error *(*region_sum)(void *context, const struct recording_region_sum *sum);
	struct error *(*traffic)(void *context, const struct recording_traffic *traffic);
	struct error *(*communicator)(void *context,
				      const struct recording_communicator *communicator);
	struct error *(*rank)(void *context, const struct recording_rank *rank);
	struct error *(*clock_offset)(void *context, const struct recording_clock_offset *offset);
	struct error *(*trace)(void *context, const struct recording_trace_event *events,
			       size_t count);

	/* After its contents, with the time of its flush. */
	struct error *(*chunk)(void *context, uint64_t end_ns);

	/*
	 * Between the runs of a file that holds several, after which all begins again with `run`.
	 * Without it, only the first run is read.
	 */
	struct error *(*next_run)(void *context, const struct recording_summary *ended);
};

/*
 * Damage is no error while any chunk is whole. `name` names the file in messages, and the summary
 * is that of the last run.
 */
MUST_CHECK struct error *recording_read(int fd, const char *name,
					const struct recording_visitor *visitor, void *context,
					struct recording_summary *summary);

/* The same, for a caller that has read the first bytes of `fd` into `head`. */
MUST_CHECK struct error *recording_read_rest(const struct buffer *head, int fd, const char *name,
					     const struct recording_visitor *visitor, void *context,
					     struct recording_summary *summary);

/* Whether a file that begins so is a recording, even if its header is damaged. */
bool recording_is_likely(const uint8_t *bytes, size_t size);
