/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Adds a run, wholly or not at all. One measurement under one project, workload and commit is
 * stored once, however many add it at a time.
 */
#pragma once

#include "image/image.h"
#include "report/source_files.h"
#include "warehouse/summary.h"

struct add_request {
	const char *path;	   /* any importable file, or a directory */
	const char *name;	   /* for the run and in messages; NULL for the path */
	const struct run_key *key; /* NULL, or what comes before the recording's own tags */

	/* For uploads: a regular file, and nothing that it names is opened on this machine. */
	bool is_untrusted;

	/* Otherwise its code and sources are packed with it, as by hprof archive. Each may be NULL.
	 */
	const struct image_search *search;
	const struct source_files *sources; /* only its directories and prefix maps count */
	bool without_sources;

	bool without_raw, is_pinned;
};

struct add_result {
	int64_t id;
	bool is_new;
	VECTOR(const char *) warnings;
	struct strings strings;
};

/*
 * The error is EBADMSG if the input is at fault, and EINVAL if the key is: sending those again is
 * of no use. Any other is the warehouse's. The result is zeroed before, and freed after.
 */
MUST_CHECK struct error *warehouse_add(struct warehouse *warehouse,
				       const struct add_request *request,
				       struct add_result *result);
void add_result_free(struct add_result *result);

/*
 * The same for an untrusted file in two steps, so that the first can be sandboxed: it has no
 * database, and opens nothing but scratch files. The second distrusts the bytes, and copies `fd`.
 */
MUST_CHECK struct error *upload_digest(int fd, const char *name, const struct run_key *key,
				       struct buffer *to);
MUST_CHECK struct error *warehouse_add_digested(struct warehouse *warehouse,
						const struct buffer *bytes, int fd,
						struct add_result *result);
