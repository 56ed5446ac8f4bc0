/* SPDX-License-Identifier: GPL-2.0-only */
/* The bodies of the records of regions and messages, in the manner of records.h. */
#pragma once

#include "recording/records.h"

void encode_region(struct buffer *to, const struct recording_region *region);
void decode_region(struct cursor *from, struct recording_region *region);

void encode_region_path(struct buffer *to, const struct recording_region_path *path);
void decode_region_path(struct cursor *from, struct recording_region_path *path);

void encode_region_sum(struct buffer *to, const struct recording_region_sum *sum);
void decode_region_sum(struct cursor *from, struct recording_region_sum *sum);

void encode_traffic(struct buffer *to, const struct recording_traffic *traffic);
void decode_traffic(struct cursor *from, struct recording_traffic *traffic);

void encode_communicator(struct buffer *to, const struct recording_communicator *communicator);
void decode_communicator(struct cursor *from, struct recording_communicator *communicator,
			 struct hprof_ranks ranges[RECORDING_MAX_RANK_RANGES]);

void encode_rank(struct buffer *to, const struct recording_rank *rank);
void decode_rank(struct cursor *from, struct recording_rank *rank);

void encode_clock_offset(struct buffer *to, const struct recording_clock_offset *offset);
void decode_clock_offset(struct cursor *from, struct recording_clock_offset *offset);
