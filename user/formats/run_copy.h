/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Takes one run's threads, frames, stacks and samples to a writer. An importer has one segment of
 * any size, so they are numbered anew, and defined again in each segment that uses them.
 */
#pragma once

#include "base/strings.h"
#include "base/vector.h"
#include "recording/writer.h"

/* The writer's number for something, valid while `segment` is the copy's. */
struct renumbering {
	uint32_t segment, number;
};

struct copied_thread {
	struct recording_thread thread;
	struct renumbering as;
};

struct copied_stack {
	struct recording_stack stack;
	struct renumbering as;
};

/* Set `writer`, and zero the rest. The input's number N is item N - 1. */
struct run_copy {
	struct writer *writer;
	uint32_t ended_segments;
	VECTOR(struct copied_thread) threads;
	VECTOR(struct recording_frame) frames;
	VECTOR(struct copied_stack) stacks;
	VECTOR(uint32_t) path;
	struct strings names;
};

MUST_CHECK struct error *run_copy_thread(struct run_copy *copy,
					 const struct recording_thread *thread);
MUST_CHECK struct error *run_copy_sample(struct run_copy *copy,
					 const struct recording_sample *sample);

void run_copy_trace_event(struct run_copy *copy, const struct recording_trace_event *event);

/* The writer's number for the input's. */
uint32_t run_copy_thread_number(struct run_copy *copy, uint32_t number);

/* For when the input's numbering starts again. Also serves as SCOPED(run_copy_forget). */
void run_copy_forget(struct run_copy *copy);
