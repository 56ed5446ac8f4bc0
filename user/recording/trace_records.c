// SPDX-License-Identifier: GPL-2.0-only
/* The fields of the records of regions and messages. */
#include "recording/trace_records.h"

#include <math.h>

void recording_spread_add(struct recording_spread *sum, const struct recording_spread *more)
{
	if (!more->laps)
		return;
	if (!sum->laps) {
		*sum = *more;
		return;
	}

	const double laps = (double)sum->laps, more_laps = (double)more->laps;
	const double shift = (double)more->total_ns / more_laps - (double)sum->total_ns / laps;

	sum->squares += more->squares + shift * shift * laps * more_laps / (laps + more_laps);
	sum->laps += more->laps;
	sum->total_ns += more->total_ns;
	sum->min_ns = MIN(sum->min_ns, more->min_ns);
	if (more->max_ns > sum->max_ns) {
		sum->max_ns = more->max_ns;
		sum->by_iteration = more->by_iteration;
		sum->slowest = more->slowest;
	}
}

static uint32_t decode_number(struct cursor *from)
{
	uint32_t number = decode_at_most(from, UINT32_MAX);

	if (!number)
		cursor_fail(from);
	return number;
}

void encode_region(struct buffer *to, const struct recording_region *region)
{
	buffer_put_varint(to, region->number);
	buffer_put_varint(to, region->kind);
	encode_name(to, region->name);
	encode_name(to, region->file);
	buffer_put_varint(to, region->line);
}

void decode_region(struct cursor *from, struct recording_region *region)
{
	region->number = decode_number(from);

	uint64_t kind = cursor_varint(from);

	region->kind = kind < HPROF_REGION_KINDS ? kind : HPROF_REGION_USER;
	region->name = cursor_string(from);
	region->file = cursor_string(from);
	region->line = decode_at_most(from, UINT32_MAX);
}

void encode_region_path(struct buffer *to, const struct recording_region_path *path)
{
	buffer_put_varint(to, path->number);
	buffer_put_varint(to, path->parent);
	buffer_put_varint(to, path->region);
}

void decode_region_path(struct cursor *from, struct recording_region_path *path)
{
	path->number = decode_number(from);
	path->parent = decode_at_most(from, UINT32_MAX);
	path->region = decode_number(from);
}

static void encode_spread(struct buffer *to, const struct recording_spread *spread)
{
	uint64_t bits;

	buffer_put_varint(to, spread->laps);
	if (!spread->laps)
		return;
	memcpy(&bits, &spread->squares, sizeof(bits));
	buffer_put_varint(to, spread->min_ns);
	buffer_put_varint(to, spread->max_ns);
	buffer_put_varint(to, spread->total_ns);
	buffer_put_u64(to, bits);
	buffer_put_varint(to, spread->by_iteration);
	buffer_put_varint(to, spread->slowest);
}

static void decode_spread(struct cursor *from, struct recording_spread *spread)
{
	*spread = (struct recording_spread){ .laps = cursor_varint(from) };
	if (!spread->laps)
		return;
	spread->min_ns = cursor_varint(from);
	spread->max_ns = cursor_varint(from);
	spread->total_ns = cursor_varint(from);

	uint64_t bits = cursor_u64(from);

	memcpy(&spread->squares, &bits, sizeof(bits));
	spread->by_iteration = cursor_varint(from) & 1;
	spread->slowest = cursor_varint(from);
	if (!isfinite(spread->squares) || spread->squares < 0)
		cursor_fail(from);
}

void encode_region_sum(struct buffer *to, const struct recording_region_sum *sum)
{
	buffer_put_varint(to, sum->thread);
	buffer_put_varint(to, sum->path);
	buffer_put_varint(to, sum->visits);
	buffer_put_varint(to, sum->time_ns);
	buffer_put_varint(to, sum->sent);
	buffer_put_varint(to, sum->received);
	encode_spread(to, &sum->spread);
	buffer_put_varint(to, sum->counter_count);
	for (size_t i = 0; i < sum->counter_count; i++) {
		encode_name(to, sum->counters[i].name);
		buffer_put_varint(to, sum->counters[i].value);
	}
}

void decode_region_sum(struct cursor *from, struct recording_region_sum *sum)
{
	*sum = (struct recording_region_sum){ .thread = decode_number(from) };
	sum->path = decode_number(from);
	sum->visits = cursor_varint(from);
	sum->time_ns = cursor_varint(from);
	sum->sent = cursor_varint(from);
	sum->received = cursor_varint(from);
	decode_spread(from, &sum->spread);
	sum->counter_count = decode_at_most(from, HPROF_MAX_REGION_COUNTERS);
	for (size_t i = 0; i < sum->counter_count; i++) {
		sum->counters[i].name = cursor_string(from);
		sum->counters[i].value = cursor_varint(from);
	}
}

void encode_traffic(struct buffer *to, const struct recording_traffic *traffic)
{
	buffer_put_varint(to, traffic->thread);
	buffer_put_varint(to, traffic->peer);
	buffer_put_varint(to, traffic->sends);
	buffer_put_varint(to, traffic->sent);
	buffer_put_varint(to, traffic->receives);
	buffer_put_varint(to, traffic->received);
}

void decode_traffic(struct cursor *from, struct recording_traffic *traffic)
{
	traffic->thread = decode_number(from);
	traffic->peer = decode_at_most(from, RECORDING_MAX_RANKS - 1);
	traffic->sends = cursor_varint(from);
	traffic->sent = cursor_varint(from);
	traffic->receives = cursor_varint(from);
	traffic->received = cursor_varint(from);
}

void encode_communicator(struct buffer *to, const struct recording_communicator *communicator)
{
	buffer_put_varint(to, communicator->identity);
	encode_name(to, communicator->name);
	buffer_put_varint(to, communicator->range_count);
	for (size_t i = 0; i < communicator->range_count; i++) {
		buffer_put_varint(to, communicator->ranges[i].first);
		buffer_put_varint(to, zigzag_encode(communicator->ranges[i].stride));
		buffer_put_varint(to, communicator->ranges[i].count);
	}
}

void decode_communicator(struct cursor *from, struct recording_communicator *communicator,
			 struct hprof_ranks ranges[RECORDING_MAX_RANK_RANGES])
{
	uint64_t members = 0;

	communicator->identity = cursor_varint(from);
	communicator->name = cursor_string(from);
	communicator->ranges = ranges;
	communicator->range_count = decode_at_most(from, RECORDING_MAX_RANK_RANGES);
	for (size_t i = 0; i < communicator->range_count && !from->failed; i++) {
		struct hprof_ranks *range = &ranges[i];

		range->first = (int32_t)decode_at_most(from, RECORDING_MAX_RANKS - 1);
		range->stride = (int32_t)zigzag_decode(decode_at_most(from, UINT32_MAX));
		range->count = decode_at_most(from, RECORDING_MAX_RANKS);

		int64_t last = range->first + ((int64_t)range->count - 1) * range->stride;

		members += range->count;
		if (!range->count || last < 0 || last >= RECORDING_MAX_RANKS ||
		    members > RECORDING_MAX_RANKS)
			cursor_fail(from);
	}
}

void encode_rank(struct buffer *to, const struct recording_rank *rank)
{
	buffer_put_varint(to, rank->pid);
	buffer_put_varint(to, rank->rank);
	buffer_put_varint(to, rank->size);
	buffer_put_varint(to, rank->job);
}

void decode_rank(struct cursor *from, struct recording_rank *rank)
{
	rank->pid = decode_at_most(from, UINT32_MAX);
	rank->rank = decode_at_most(from, RECORDING_MAX_RANKS);
	rank->size = decode_at_most(from, RECORDING_MAX_RANKS);
	rank->job = cursor_varint(from);
	if (rank->rank >= rank->size)
		cursor_fail(from);
}

void encode_clock_offset(struct buffer *to, const struct recording_clock_offset *offset)
{
	buffer_put_varint(to, offset->pid);
	buffer_put_varint(to, offset->time_ns);
	buffer_put_varint(to, zigzag_encode(offset->offset_ns));
	buffer_put_varint(to, offset->error_ns);
}

void decode_clock_offset(struct cursor *from, struct recording_clock_offset *offset)
{
	offset->pid = decode_at_most(from, UINT32_MAX);
	offset->time_ns = cursor_varint(from);
	offset->offset_ns = zigzag_decode(cursor_varint(from));
	offset->error_ns = cursor_varint(from);
}
