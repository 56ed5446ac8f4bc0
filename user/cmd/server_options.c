// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/server_options.h"

#include <errno.h>
#include <limits.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/progress.h"
#include "base/text.h"
#include "cmd/option_values.h"
#include "web/assets.h"
#include "web/http.h"

#define DEFAULT_ADDRESS "127.0.0.1"
#define DEFAULT_PATIENCE_NS (30 * NS_PER_S)

static struct error *parse_port(const char *text, uint16_t *port)
{
	uint64_t number;

	if (!text_to_count(text, &number) || number > UINT16_MAX)
		return error_new("--port takes a number up to %d, or 0 for any, not '%s'",
				 UINT16_MAX, text);
	*port = number;
	return NULL;
}

struct error *server_take_option(struct server *server, int option, const char *value)
{
	server->has_options = true;
	switch (option) {
	case OPTION_BIND:
		server->address = value;
		return NULL;
	case OPTION_PORT:
		return parse_port(value, &server->port);
	case OPTION_PUBLIC_URL:
		server->public_url = server->public_url ?: value;
		return guard_allow_url(&server->guard, value);
	default:
		return option_duration("--client-timeout", value, &server->patience_ns);
	}
}

static const char *own_name(void)
{
	static char name[HOST_NAME_MAX + 1];

	return gethostname(name, sizeof(name) - 1) ? "localhost" : name;
}

struct error *server_listen(struct server *server)
{
	server->address = server->address ?: DEFAULT_ADDRESS;
	TRY(http_check());
	TRY(listener_open(&server->listener, server->address, server->port));
	return guard_allow_host(&server->guard,
				server->listener.is_wildcard ? own_name() : server->address);
}

static void print_url(const struct server *server, const char *token)
{
	const char *host = server->listener.is_wildcard ? own_name() : server->address;
	bool bracketed = strchr(host, ':');

	if (server->public_url)
		printf("%s%s", server->public_url,
		       text_ends_with(server->public_url, "/") ? "" : "/");
	else
		printf("http://%s%s%s:%u/", bracketed ? "[" : "", host, bracketed ? "]" : "",
		       server->listener.port);
	printf("%s%s\n", token ? "#token=" : "", token ?: "");
	fflush(stdout);
}

static void advise(const struct server *server)
{
	SCOPED(drop_error) struct error *no_viewer = web_assets_check();
	unsigned int port = server->listener.port;

	if (no_viewer)
		message("warning: only the API is served: %s", no_viewer->message);
	if (server->public_url)
		message("listening on port %u of %s", port, server->address);
	else if (!server->listener.is_loopback)
		message("warning: tokens and profiles cross the network unencrypted; put a TLS proxy in front, or use ssh -L");
	else if (getenv("SSH_CONNECTION"))
		message("to reach it from your own machine, run there: ssh -N -L %u:%s:%u %s", port,
			strchr(server->address, ':') ? "localhost" : server->address, port,
			own_name());
	if (isatty(STDERR_FILENO))
		message("open this in a browser; Ctrl-C ends the server");
}

struct error *server_run(struct server *server, const struct api *api, const char *token)
{
	SCOPED(drop_http_server) struct http_server *http = NULL;

	progress_stop();
	TRY(http_start(take_fd(&server->listener.fd), &server->guard, api,
		       server->patience_ns ?: DEFAULT_PATIENCE_NS, &http));
	advise(server);
	print_url(server, token);
	http_run(http);
	return NULL;
}

void server_free(struct server *server)
{
	drop_fd(&server->listener.fd);
	guard_free(&server->guard);
}
