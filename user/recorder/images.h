/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The images that a recording's frames lie in: has the resolver read each one, writes the symbols
 * that samples hit, and lets go of what nothing maps any more.
 */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "recorder/embedder.h"
#include "recorder/resolver.h"
#include "recording/writer.h"

enum image_state {
	IMAGE_UNREAD,
	IMAGE_BEING_READ,
	IMAGE_READ
};

struct recorded_image {
	uint32_t number;
	enum image_kind kind;
	char *path;
	struct image_id id;
	struct error *problem;
	uint32_t described_in; /* the segment */

	/* Where it comes from. */
	uint32_t file;
	uint64_t file_size, file_mtime_ns;
	pid_t pid;
	uint64_t start, end;
	uint64_t mapped_ns; /* most recently */

	enum image_state state;
	bool hit, urgent;
	struct resolver_block symbol_block, unwind_table, vdso_contents;
	struct symbol_table symbols;
	VECTOR(uint64_t) unnamed;   /* offsets that wait for symbols */
	uint64_t reread_ns;	    /* generated code: when its map may next be read */
	size_t unnamed_before_read; /* generated code: those that the map being read can know */

	unsigned int holders; /* mappings, announcements and jobs */
	struct link link;     /* in `idle` or `released` when nothing holds it */
	struct link naming_link;
	uint64_t idle_ns;
	bool released;
};

struct images {
	struct source *source;
	struct resolver *resolver;
	struct writer *writer;
	struct embedder *embedder;

	struct map by_number, by_file;
	uint32_t last_number, segment;
	unsigned int jobs;	    /* that have no result yet */
	unsigned int foreseen_jobs; /* those of them that no sample has needed */
	unsigned int keeping_jobs;  /* those of them that copy a file */
	bool keeps_nothing;	    /* not even in the cache */
	struct recorded_image *unknown;

	struct list idle;     /* still pinned, in case they are mapped again soon */
	struct list released; /* only their symbols and tables are left */
	size_t released_count, released_bytes;
	struct list naming; /* generated code with unnamed frames */
};

/* The caller sets `writer` before anything is to be written. */
MUST_CHECK struct error *images_init(struct images *images, struct source *source,
				     struct resolver *resolver, struct embedder *embedder);
void images_free(struct images *images);

/* What the next file is to embed must be hit again. */
void images_begin_file(struct images *images);

/* A new image with one holder, or NULL if memory ran out. */
struct recorded_image *images_add(struct images *images, enum image_kind kind, const char *path);

/*
 * A mapping record has arrived, ahead of its turn, so its file can be read while it is still there.
 * The record holds the image until images_claim() passes that hold to the caller.
 */
MUST_CHECK struct error *images_announce(struct images *images, const struct hprof_map *map);
struct recorded_image *images_claim(struct images *images, const struct hprof_map *map);

/* The generated code of one process, with one holder. */
struct recorded_image *images_add_generated(struct images *images, pid_t pid);

void images_hold(struct recorded_image *image);
void images_let_go(struct images *images, struct recorded_image *image);

/* Starts reading it unless that has been done: samples are waiting. */
MUST_CHECK struct error *images_read(struct images *images, struct recorded_image *image);

/* Takes the identity and the blocks out of what the resolver found. */
void images_adopt(struct images *images, struct recorded_image *image,
		  struct resolver_image *found);

/* Writes its description unless this segment has it. */
void images_describe(struct images *images, struct recorded_image *image);

/* The number of this frame in the current segment. Its symbol is written now or when known. */
MUST_CHECK struct error *images_frame(struct images *images, struct recorded_image *image,
				      uint64_t offset, bool guessed, uint32_t *frame);

/* Takes the result of a job for a file or a perf map. */
MUST_CHECK struct error *images_take_result(struct images *images, struct resolver_result *result);

/* Reads the perf maps that may have names for new frames; at UINT64_MAX, all of them. */
MUST_CHECK struct error *images_name_generated(struct images *images, uint64_t now_ns);

/* Releases what has been idle for a while. */
MUST_CHECK struct error *images_expire(struct images *images, uint64_t now_ns);
