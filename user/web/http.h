/* SPDX-License-Identifier: GPL-2.0-only */
/* The HTTP server. Each connection has a thread, so none waits for another. */
#pragma once

#include "web/exchange.h"

struct http_server;

/* Fails with ENOTSUP, and says what to install, where there can be no server. */
MUST_CHECK struct error *http_check(void);

/*
 * Takes the listening socket. From now on SIGINT, SIGTERM and SIGHUP are for http_run().
 * `patience_ns` is how long a client may take over its headers, or fall behind in a transfer.
 */
MUST_CHECK struct error *http_start(int listener, const struct guard *guard, const struct api *api,
				    uint64_t patience_ns, struct http_server **server);

/* Returns once a signal has come, and the requests under way have had some seconds to end. */
void http_run(struct http_server *server);

void http_stop(struct http_server *server);
DEFINE_DROP(http_server, struct http_server, http_stop)
