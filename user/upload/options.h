/* SPDX-License-Identifier: GPL-2.0-only */
/* Where runs are sent, with what, and how patiently. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

#define UPLOAD_TIMEOUT_NS (30 * NS_PER_S)
#define UPLOAD_SPOOL_BYTES GIB

enum upload_contents {
	UPLOAD_SOURCES,
	UPLOAD_LINES, /* and code */
	UPLOAD_NAMES, /* the recording as it is */
};

struct upload_options {
	char *url;	  /* with no slash at its end; NULL for no upload */
	char *token_file; /* NULL for the environment's */
	char *spool;	  /* NULL for the usual place */
	uint64_t spool_bytes, timeout_ns;
	unsigned int retries;
	enum upload_contents contents;
	bool quiet;

	/* A recorder's upload, whose file may be gone by the time that anyone reads a complaint. */
	bool is_unattended;

	/* The recording may name other users' files, which root must not read for them. */
	bool distrusts_paths;
};
