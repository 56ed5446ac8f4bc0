/* SPDX-License-Identifier: GPL-2.0-only */
/* Where hprof view and hprof serve listen, and the course of their run. */
#pragma once

#include "cmd/reading.h"
#include "web/exchange.h"
#include "web/listener.h"

enum {
	OPTION_BIND = 5 * FIRST_LONG_OPTION,
	OPTION_PORT,
	OPTION_PUBLIC_URL,
	OPTION_CLIENT_TIMEOUT,
};

/* clang-format off */
#define SERVER_OPTIONS							\
	{ "bind", required_argument, NULL, OPTION_BIND },		\
	{ "port", required_argument, NULL, OPTION_PORT },		\
	{ "public-url", required_argument, NULL, OPTION_PUBLIC_URL },	\
	{ "client-timeout", required_argument, NULL, OPTION_CLIENT_TIMEOUT }
/* clang-format on */
#define SERVER_OPTIONS_HELP                                                                  \
	"      --bind ADDRESS   listen there, and not on 127.0.0.1; 0.0.0.0 is everywhere\n" \
	"      --public-url URL what browsers ask for, as behind a proxy; may be repeated\n" \
	"      --client-timeout TIME  cut off a client that stalls this long; by default 30s\n"

/* Set `listener.fd` to -1 and `port` to its default, and zero the rest. */
struct server {
	const char *address, *public_url;
	uint16_t port;
	bool has_options;
	uint64_t patience_ns;
	struct guard guard;
	struct listener listener;
};

static inline bool is_server_option(int option)
{
	return option >= OPTION_BIND && option <= OPTION_CLIENT_TIMEOUT;
}

MUST_CHECK struct error *server_take_option(struct server *server, int option, const char *value);

/* Before any long work, so that a port that is taken or a missing library is reported at once. */
MUST_CHECK struct error *server_listen(struct server *server);

/* Whether other machines can reach it. */
static inline bool server_is_exposed(const struct server *server)
{
	return !server->listener.is_loopback || server->public_url;
}

/* Prints the URL, with `token` in it unless that is NULL, and serves until a signal comes. */
MUST_CHECK struct error *server_run(struct server *server, const struct api *api,
				    const char *token);

void server_free(struct server *server);
