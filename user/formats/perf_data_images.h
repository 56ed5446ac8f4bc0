/* SPDX-License-Identifier: GPL-2.0-only */
/* The images of a perf.data file. Each is looked for when a sample first hits it. */
#pragma once

#include "formats/builder.h"
#include "formats/perf_data_kallsyms.h"
#include "formats/perf_data_origin.h"
#include "image/locate.h"
#include "recorder/space.h"

#define PERF_DATA_MAX_IMAGES (1 << 20)

struct perf_image {
	/* What spaces and the walker know of it. The importer's own hold on it never ends. */
	struct recorded_image base;

	struct perf_inode inode;
	uint64_t bias; /* taken from a mapping's offset to give a frame's */
	bool is_opened;
	bool is_named_last;	  /* when all the offsets that were hit are in `base.unnamed` */
	struct image_files files; /* until it has been named */
	struct buffer symbol_block, unwind_table;
	const char *lone_symbol; /* covers all of it */
};

/* The file that was mapped last under a path. */
struct perf_latest_file {
	const char *path; /* among the header's strings */
	struct perf_inode inode;
	uint64_t time_ns;
};

struct perf_kernel {
	struct perf_image *image;
	const char *anchor; /* the symbol by which perf placed it */
	uint64_t anchor_address;
	char list[PATH_MAX]; /* the kallsyms that will name it, or "" */

	struct kallsyms_head running;
	bool has_read_running;
};

/* Set the first three, and zero the rest. */
struct perf_images {
	struct builder *builder;
	struct perf_header *header;
	struct perf_origin origin;

	VECTOR(struct perf_image *) list;
	struct map by_key, told_symbols;
	INTERNED(struct perf_latest_file) latest_files;
	struct perf_kernel kernel;
};

static inline struct perf_image *perf_image_of(const struct mapping *mapping)
{
	return container_of(mapping->image, struct perf_image, base);
}

/* The image that is like this in kind, path, ID, inode, process and addresses; new if need be. */
MUST_CHECK struct error *perf_images_get(struct perf_images *images, const struct perf_image *like,
					 struct perf_image **image);

/* The number of the frame at an offset of a mapping. The visitor is told its symbol. */
MUST_CHECK struct error *perf_images_frame(struct perf_images *images, struct perf_image *image,
					   uint64_t offset, bool guessed, uint32_t *frame);

/* Afterwards the walker no longer waits for it, whether or not it has a table. */
MUST_CHECK struct error *perf_images_compile(struct perf_images *images, struct perf_image *image);

/* Finds the files that have its ID. `fd` is one to try first, or -1. */
MUST_CHECK struct error *perf_images_locate(const struct perf_images *images,
					    struct perf_image *image, int fd);

/* After the last sample. */
MUST_CHECK struct error *perf_images_finish(struct perf_images *images);

void perf_images_free(struct perf_images *images);
