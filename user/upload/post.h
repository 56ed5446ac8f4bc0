/* SPDX-License-Identifier: GPL-2.0-only */
/* One try at sending one run. docs/upload.md has the protocol. */
#pragma once

#include "upload/options.h"
#include "upload/spool.h"

enum post_outcome {
	POST_STORED,
	POST_KNOWN,	  /* the server had it already */
	POST_REFUSED,	  /* and always will be */
	POST_UNSUPPORTED, /* until the server is upgraded; it may take other runs */
	POST_MISDIRECTED, /* the URL, the token or this machine needs mending */
	POST_FAILED,	  /* for now */
};

struct post_result {
	enum post_outcome outcome;
	uint32_t retry_after_s;
	char text[1024]; /* the run's ID, or what went wrong */
};

static inline bool post_has_arrived(const struct post_result *result)
{
	return result->outcome == POST_STORED || result->outcome == POST_KNOWN;
}

/* A child does the talking, without privileges. */
void post_parcel(const struct upload_options *options, struct parcel *parcel, uint64_t deadline_ns,
		 struct post_result *result);
