/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parsers' parent. It is forked before the recorder has threads or samples, so that a parser
 * inherits neither. It reads no file, and ends when the recorder does.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "recorder/resolver_channel.h"

struct spawner {
	pid_t pid;
	int channel;
};

MUST_CHECK struct error *spawner_start(struct spawner *spawner);

/* From any thread. The child is killed when `leash` is closed. If it cannot start, it hangs up. */
MUST_CHECK struct error *spawner_spawn(const struct spawner *spawner, enum message_type type,
				       int *channel, int *leash);

/* Ends it and every parser. The channel stays the caller's to close. */
void spawner_stop(const struct spawner *spawner);
