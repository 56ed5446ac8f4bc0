/* SPDX-License-Identifier: GPL-2.0-only */
/* Posts a file by HTTP or HTTPS. It follows no redirect. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct http_request {
	const char *url;
	const char *token; /* may be "" */
	int body_fd;	   /* a regular file */
};

struct http_answer {
	long status;
	uint32_t retry_after_s;
	struct buffer run;  /* the header Hprof-Run */
	struct buffer body; /* its beginning */
};

MUST_CHECK struct error *http_load(void);

/* Once loaded. It fails if no answer came: with the code EAGAIN if another try may get one. */
MUST_CHECK struct error *http_post(const struct http_request *request, struct http_answer *answer);

void http_answer_free(struct http_answer *answer);
