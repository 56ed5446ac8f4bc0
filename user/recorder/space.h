/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What is mapped where, at one time. A space is shared, by a parent and its child or with a sample
 * that waits, and copied when one of its users changes it.
 */
#pragma once

#include "recorder/images.h"

struct mapping {
	uint64_t start, end, offset;
	struct recorded_image *image;
};

struct space {
	VECTOR(struct mapping) mappings; /* sorted, and not overlapping */
	uint64_t version; /* no other set of mappings ever has it, so it tags cached answers */
	unsigned int users;
};

/* NULL stands for a space in which nothing is known to be mapped. */
#define EMPTY_SPACE_VERSION 1

static inline uint64_t space_version(const struct space *space)
{
	return space ? space->version : EMPTY_SPACE_VERSION;
}

struct space *space_share(struct space *space);

/* Leaves NULL in `slot`. */
void space_leave(struct space **slot, struct images *images);

/* Replaces what the mapping overlaps. The space takes holds of its own on the image. */
MUST_CHECK struct error *space_map(struct space **slot, struct images *images,
				   const struct mapping *mapping);

/* Gives every mapping of one image to another. */
MUST_CHECK struct error *space_replace_image(struct space **slot, struct images *images,
					     const struct recorded_image *from,
					     struct recorded_image *to);

/* NULL if nothing is mapped there. */
const struct mapping *space_find(const struct space *space, uint64_t address);

static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}
