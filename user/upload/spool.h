/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The directory where runs wait for their server. Any number of uploaders may share it.
 *
 *	NAME.part	being written		NAME.txt	where it goes and came from
 *	NAME.hprof	waiting			NAME.why	why its last try failed
 *	NAME.refused	not to be tried again
 *
 * Whoever holds a run has an flock() on it. Without locks it may be sent twice, and is stored once.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#define SPOOL_MAX_RUNS 10000
#define SPOOL_NAME_SIZE 48

struct spool {
	struct buffer path;
	int fd; /* -1 if it is not open */
	uint64_t capacity;
};

struct spool_entry {
	char name[SPOOL_NAME_SIZE]; /* "" if it is not in the spool */
	bool is_refused;
	uint64_t size, tried_ns; /* since 1970; at first, when it came */
};

struct spool_listing {
	VECTOR(struct spool_entry) entries; /* the one that was tried longest ago is first */
	uint64_t bytes;			    /* also of those that are being written */
};

/* A run on its way. */
struct parcel {
	struct spool_entry entry;
	struct buffer url, query, origin, problem;
	int body_fd, lock_fd;
};

#define NO_PARCEL ((struct parcel){ .body_fd = -1, .lock_fd = -1 })

/* The random part of its name. */
uint64_t spool_number(const struct spool_entry *entry);

/* Lets go of it. It stays in the spool. */
void parcel_free(struct parcel *parcel);

/* `path` is NULL for the usual place. One that is missing is made, or else the code is ENOENT. */
MUST_CHECK struct error *spool_open(struct spool *spool, const char *path, uint64_t capacity,
				    bool creates);
void spool_close(struct spool *spool);

/* It also deletes what killed uploaders have left half done. */
MUST_CHECK struct error *spool_list(const struct spool *spool, struct spool_listing *listing);
void spool_listing_free(struct spool_listing *listing);

/* Stores a durable copy of the body and holds it, in place of the parcel's earlier one if any. */
MUST_CHECK struct error *spool_put(const struct spool *spool, struct parcel *parcel);

/* Fills in the parcel's texts. The code is ENOENT if it has gone. */
MUST_CHECK struct error *spool_describe(const struct spool *spool, const struct spool_entry *entry,
					struct parcel *parcel);

/* For one that is described. The code is ENOENT if it has gone, and EAGAIN if another holds it. */
MUST_CHECK struct error *spool_hold(const struct spool *spool, struct parcel *parcel);

/* These do nothing to a parcel that is not in the spool. */
void spool_remove(const struct spool *spool, struct parcel *parcel);
void spool_note_failure(const struct spool *spool, struct parcel *parcel, const char *problem,
			bool is_refused);

const char *spool_put_path(struct spool *spool, const struct spool_entry *entry, struct buffer *to);
