/* SPDX-License-Identifier: GPL-2.0-only */
/* One request and its response, and the API that makes the one from the other. */
#pragma once

#include "web/guard.h"
#include "web/status.h"

#define API_VERSION 1
#define API_PREFIX "/api/v1/"

#define METHODS_READ "GET, HEAD"
#define METHODS_CHANGE "POST, DELETE"

struct exchange {
	const char *method;	  /* GET for HEAD */
	const char *path, *query; /* as they came; the API sees the path without its prefix */
	struct guarded_headers headers;
	uint64_t body_size; /* as announced */
	bool is_chunked;    /* so the size is not known */
	int body_fd;	    /* -1, or where the body goes; it is closed with the exchange */
	enum access access;

	unsigned int status; /* 0 until there is a response */
	const char *type;    /* NULL for JSON */
	struct buffer body;
	int file_fd; /* -1, or what is sent in place of `body`; likewise closed */
	const char *allowed_methods;
	int64_t run; /* for Hprof-Run, or 0 */
};

/* Any number of threads call these at once, with requests that the guard has let through. */
struct api {
	/* May be NULL. Sees a request that announces a body, and sets `body_fd` or responds. */
	void (*expect_body)(void *context, struct exchange *exchange);
	void (*respond)(void *context, struct exchange *exchange);

	/* May be NULL. One is called twice a second, and the other to end what is under way. */
	void (*tidy)(void *context);
	void (*abandon)(void *context);
	void *context;
	bool takes_writes;
};

/* With the headers: responds to what needs no API or must not reach it, and readies a body. */
void exchange_begin(struct exchange *exchange, const struct guard *guard, const struct api *api);

/* Each responds with {"error": …}. The second consumes the error, and for NULL sets 200. */
PRINTF_LIKE(3, 4)
void exchange_refuse(struct exchange *exchange, unsigned int status, const char *format, ...);
void exchange_conclude(struct exchange *exchange, struct error *error);

/* Responds with 405 unless the method is in the list, which is as an Allow header has it. */
bool exchange_has_method(struct exchange *exchange, const char *methods);
