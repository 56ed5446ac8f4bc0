/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes runs through the spool to a server, and tells the user what becomes of each. */
#pragma once

#include "base/map.h"
#include "upload/post.h"

struct uploader {
	const struct upload_options *options;
	struct spool spool;
	uint64_t deadline_ns;	   /* for the caller to set. At first there is none */
	unsigned int retries_left; /* likewise. A run that arrives restores them */

	bool is_stopped;	 /* by a failure that the next run would meet too */
	struct post_result last; /* which that was */
	unsigned int failures;	 /* in a row */
	bool has_fallen_short;	 /* some run has not arrived */
	size_t arrived;
	struct map passed_over; /* by spool_number(): what this server cannot read yet */
	bool says_only_news;	/* a failure like the last one is not worth a line */
};

void uploader_init(struct uploader *uploader, const struct upload_options *options);
void uploader_free(struct uploader *uploader);

/*
 * Makes a parcel of a file, whose descriptor it takes, or with -1 of a directory. `spooled`, unless
 * NULL, is called once the spool has a copy. A spool that has none is no failure: see `problem`.
 */
MUST_CHECK struct error *uploader_wrap(struct uploader *uploader, const char *path, int fd,
				       const char *query, void (*spooled)(void),
				       struct parcel *parcel);

/* With retries, unless it is stopped. */
void uploader_send(struct uploader *uploader, struct parcel *parcel);

/*
 * Sends what waits for this server, or with `takes_all` whatever the spool has, until it is
 * stopped. Returns how many runs it has left to other uploaders, which hold them.
 */
size_t uploader_drain(struct uploader *uploader, bool takes_all);

/* How long to wait before the next try. It grows with each failure, and varies by chance. */
uint64_t uploader_pause_ns(const struct uploader *uploader, uint64_t longest_ns);
