/* SPDX-License-Identifier: GPL-2.0-only */
/* A thread's end of its channel to the recorder. It is used with all signals blocked. */
#pragma once

#include <stddef.h>

#include "source/signal_protocol.h"

/* The job may overwrite `shared`, so whatever steers a write is kept here. */
struct channel {
	struct signal_channel *shared; /* NULL until it is opened */
	uint64_t head;
	uint32_t last_count;
	uint64_t last_frames[HPROF_MAX_USER_FRAMES]; /* root first */
};

/* Creates it and hands it to the recorder, unless an earlier thread has. */
bool channel_open(struct channel *channel);

size_t channel_room(const struct channel *channel);

/* False if there is no room. */
bool channel_write(struct channel *channel, const struct hprof_record *record);

/* The same, after stamping the record with the present. */
bool channel_put(struct channel *channel, struct hprof_record *record);

/* Leaves out of the sample the frames that the last one had. Without room it counts a loss. */
bool channel_put_sample(struct channel *channel, struct hprof_sample *sample);

void channel_lose(struct channel *channel, enum hprof_loss cause, uint64_t overflows,
		  uint64_t weight);
