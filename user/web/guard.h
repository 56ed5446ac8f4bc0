/* SPDX-License-Identifier: GPL-2.0-only */
/* Who may ask: by the name under which they reached us, the page that sent them, and a token. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#define TOKEN_MIN_BYTES 16
#define TOKEN_MAX_BYTES 1024

/* Each is NULL if the request has none. */
struct guarded_headers {
	const char *host, *origin, *authorization;
	const char *fetch_site, *fetch_mode; /* Sec-Fetch-Site and Sec-Fetch-Mode */
	const char *forwarded;		     /* or X-Forwarded-For */
};

enum access {
	ACCESS_NONE,
	ACCESS_READ,
	ACCESS_WRITE,
};

/* Zeroed, it admits the names of loopback, and lets anyone read. */
struct guard {
	VECTOR(char *) hosts, origins;
	const char *write_token, *read_token; /* or NULL */
	bool reading_needs_token;
};

MUST_CHECK struct error *guard_allow_host(struct guard *guard, const char *name);

/* The address that browsers see in front of a proxy, as https://example.org/hprof/. */
MUST_CHECK struct error *guard_allow_url(struct guard *guard, const char *url);

/* Refuses a Host that is not ours, and a request that another site's page made. */
MUST_CHECK struct error *guard_check(const struct guard *guard,
				     const struct guarded_headers *headers);

/* The time that it takes tells nothing of a token. */
enum access guard_access(const struct guard *guard, const struct guarded_headers *headers);

/* Appends a secret of 192 bits, in letters and digits. */
MUST_CHECK struct error *guard_make_secret(struct buffer *to);

void guard_free(struct guard *guard);
