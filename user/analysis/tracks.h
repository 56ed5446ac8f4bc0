/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What each thread was doing at any moment, by its samples and its timed events, for drawing.
 * Times count from the start of the job, or without ranks from that of the thread's run.
 */
#pragma once

#include "profile/load.h"

#define TRACKS_MAX_MARKS 200000000

enum track_layer {
	LAYER_REGIONS, /* and MPI calls */
	LAYER_FUNCTIONS,
	TRACK_LAYERS
};

enum label_kind {
	LABEL_FUNCTION,
	LABEL_REGION,
	LABEL_MPI,
	LABEL_OUTSIDE, /* of all regions */
	LABEL_OFF_CPU,
	LABEL_KINDS
};

struct track_label {
	const char *name;
	uint8_t kind;
};

/* A stack of calls or of regions. Its number is greater than its parent's. Path 0 is nothing. */
struct track_path {
	uint32_t parent, label;
	uint32_t depth; /* from 1; what starts a thread has 0 */
	uint32_t gist;	/* the label that says most: the user's innermost code, or what it called */
};

/* From `ns` until the next, the thread is on this path. The last has none. */
struct track_mark {
	int64_t ns;
	uint32_t path;
} __attribute__((packed, aligned(4)));

struct track_marks {
	VECTOR(struct track_mark) all;
	int64_t end_ns;
};

/* A thread under all its names. */
struct track {
	const char *name, *host;
	uint32_t run, pid, tid;
	uint32_t rank_plus_one;
	bool is_traced; /* its regions have exact times */
	int64_t busy_ns;
	struct track_marks layers[TRACK_LAYERS];
};

/* Zeroed, it is empty. */
struct tracks {
	VECTOR(struct track) all; /* by rank, process and thread */
	VECTOR(struct track_path) paths[TRACK_LAYERS];
	INTERNED(struct track_label) labels;
	struct strings strings;
	const char *event; /* whose samples these are, or NULL */
	int64_t duration_ns;
	bool has[TRACK_LAYERS];
	bool has_ranks;
};

/* Reads again what `profile` was loaded from. Input without times gives no tracks. */
MUST_CHECK struct error *tracks_read(struct tracks *tracks, struct profile *profile,
				     const char *const *paths, size_t path_count,
				     const struct load_options *options);

/* The index of the last mark at or before `ns`, or else 0. */
size_t track_seek(const struct track_marks *marks, int64_t ns);

/* By path: its label at this depth, or for depth 0 its gist. The caller frees it. */
uint32_t *tracks_label_paths(const struct tracks *tracks, enum track_layer layer, uint32_t depth);

/* Also serves as SCOPED(tracks_free). */
void tracks_free(struct tracks *tracks);
