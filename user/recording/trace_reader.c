// SPDX-License-Identifier: GPL-2.0-only
/* Checks the records of regions and messages, and numbers regions and paths without holes. */
#include <errno.h>

#include "recording/reader_state.h"
#include "recording/trace_events.h"
#include "recording/trace_records.h"

/* Beyond any file's numbers, for the one region that stands for all that were lost. */
#define LOST_REGION UINT64_MAX

static struct error *number_anew(struct map *numbers, uint64_t in_file, const char *what,
				 uint32_t *number)
{
	if (numbers->count == MAX_RUN_REGIONS)
		return error_coded(EBADMSG, "its run has more than the limit of %d %s",
				   MAX_RUN_REGIONS, what);
	*number = numbers->count + 1;
	TRY_ALLOC(map_put(numbers, in_file, 0, *number));
	return NULL;
}

static struct error *find_lost_region(struct reader *reader, uint32_t *number)
{
	struct recording_region lost = { .name = "[damaged]", .file = "" };

	if (!reader->scanner.damage)
		return error_coded(EBADMSG, "it names a region or a path that is not defined");
	*number = map_get(&reader->regions, LOST_REGION, 0);
	if (*number)
		return NULL;
	TRY(number_anew(&reader->regions, LOST_REGION, "regions", &lost.number));
	*number = lost.number;
	return VISIT(reader, region, &lost);
}

static inline struct error *find_region(struct reader *reader, uint32_t *region)
{
	*region = map_get(&reader->regions, *region, 0);
	return likely(*region) ? NULL : find_lost_region(reader, region);
}

struct error *reader_find_path(struct reader *reader, uint32_t *path)
{
	struct recording_region_path lost = { 0 };

	if (!*path)
		return NULL;
	*path = map_get(&reader->paths, *path, 0);
	if (*path)
		return NULL;
	TRY(find_lost_region(reader, &lost.region));
	*path = map_get(&reader->paths, LOST_REGION, 0);
	if (*path)
		return NULL;
	TRY(number_anew(&reader->paths, LOST_REGION, "paths of regions", &lost.number));
	*path = lost.number;
	return VISIT(reader, region_path, &lost);
}

static struct error *read_region(struct reader *reader, struct cursor *body)
{
	struct recording_region region;

	decode_region(body, &region);
	TRY(reader_check_body(body, "a region"));
	if (map_get(&reader->regions, region.number, 0))
		return NULL;
	TRY(number_anew(&reader->regions, region.number, "regions", &region.number));
	return VISIT(reader, region, &region);
}

static struct error *read_region_path(struct reader *reader, struct cursor *body)
{
	struct recording_region_path path;

	decode_region_path(body, &path);
	TRY(reader_check_body(body, "a path of regions"));
	if (map_get(&reader->paths, path.number, 0))
		return NULL;
	TRY(reader_find_path(reader, &path.parent));
	TRY(find_region(reader, &path.region));
	TRY(number_anew(&reader->paths, path.number, "paths of regions", &path.number));
	return VISIT(reader, region_path, &path);
}

static struct error *read_region_sum(struct reader *reader, struct cursor *body)
{
	struct recording_region_sum sum;

	decode_region_sum(body, &sum);
	TRY(reader_check_body(body, "a region's sum"));
	TRY(reader_check_thread(reader, &sum.thread));
	TRY(reader_find_path(reader, &sum.path));
	return VISIT(reader, region_sum, &sum);
}

static struct error *read_traffic(struct reader *reader, struct cursor *body)
{
	struct recording_traffic traffic;

	decode_traffic(body, &traffic);
	TRY(reader_check_body(body, "a sum of messages"));
	TRY(reader_check_thread(reader, &traffic.thread));
	return VISIT(reader, traffic, &traffic);
}

static struct error *read_communicator(struct reader *reader, struct cursor *body)
{
	struct recording_communicator communicator;

	if (!reader->ranges)
		TRY_ALLOC(reader->ranges =
				  malloc(RECORDING_MAX_RANK_RANGES * sizeof(*reader->ranges)));
	decode_communicator(body, &communicator, reader->ranges);
	TRY(reader_check_body(body, "a communicator"));
	return VISIT(reader, communicator, &communicator);
}

static struct error *read_rank(struct reader *reader, struct cursor *body)
{
	struct recording_rank rank;

	decode_rank(body, &rank);
	return reader_check_body(body, "a rank") ?: VISIT(reader, rank, &rank);
}

static struct error *read_clock_offset(struct reader *reader, struct cursor *body)
{
	struct recording_clock_offset offset;

	decode_clock_offset(body, &offset);
	return reader_check_body(body, "a clock's offset") ?: VISIT(reader, clock_offset, &offset);
}

static inline struct error *check_event(struct reader *reader, struct recording_trace_event *event)
{
	if (unlikely(event->thread - 1 >= reader->thread_count))
		TRY(reader_check_thread(reader, &event->thread));
	if (event->kind > HPROF_TRACE_LEAVE)
		return NULL;
	if (unlikely(event->call_site > reader->frame_count)) {
		if (!reader->definitions_lost)
			return error_coded(EBADMSG, "a call site is a frame that is not defined");
		event->call_site = 0;
	}
	return find_region(reader, &event->region);
}

static struct error *read_trace(struct reader *reader, struct cursor *body)
{
	struct trace_history last = { 0 };
	size_t left = decode_at_most(body, MAX_CHUNK_TRACE_EVENTS);

	if (reader->chunk_has_trace)
		return error_coded(EBADMSG, "it has two records of timed events");
	reader->chunk_has_trace = true;
	TRY(reader_check_body(body, "the count of timed events"));
	while (left && reader->visitor->trace) {
		const size_t count = MIN(left, ARRAY_SIZE(reader->events));

		for (size_t i = 0; i < count; i++)
			trace_decode(&last, &reader->columns, &reader->events[i]);
		if (columns_failed(&reader->columns))
			return error_coded(EBADMSG, "a timed event is malformed");
		for (size_t i = 0; i < count; i++)
			TRY(check_event(reader, &reader->events[i]));
		TRY(VISIT(reader, trace, reader->events, count));
		left -= count;
	}
	return NULL;
}

struct error *reader_read_trace_record(struct reader *reader, uint64_t type, struct cursor *body)
{
	switch (type) {
	case RECORD_REGION:
		return read_region(reader, body);
	case RECORD_REGION_PATH:
		return read_region_path(reader, body);
	case RECORD_REGION_SUM:
		return read_region_sum(reader, body);
	case RECORD_TRAFFIC:
		return read_traffic(reader, body);
	case RECORD_COMMUNICATOR:
		return read_communicator(reader, body);
	case RECORD_RANK:
		return read_rank(reader, body);
	case RECORD_CLOCK_OFFSET:
		return read_clock_offset(reader, body);
	case RECORD_TRACE:
		return read_trace(reader, body);
	default:
		return NULL;
	}
}
