// SPDX-License-Identifier: GPL-2.0-only
#include "web/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>

DEFINE_DROP(addresses, struct addrinfo, freeaddrinfo)

union address {
	struct sockaddr any;
	struct sockaddr_in four;
	struct sockaddr_in6 six;
};

static void describe(struct listener *listener, const union address *address)
{
	if (address->any.sa_family == AF_INET6) {
		listener->port = ntohs(address->six.sin6_port);
		listener->is_loopback = IN6_IS_ADDR_LOOPBACK(&address->six.sin6_addr);
		listener->is_wildcard = IN6_IS_ADDR_UNSPECIFIED(&address->six.sin6_addr);
		return;
	}

	uint32_t host = ntohl(address->four.sin_addr.s_addr);

	listener->port = ntohs(address->four.sin_port);
	listener->is_loopback = host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	listener->is_wildcard = host == INADDR_ANY;
}

/* Returns 0 or an errno value. */
static int listen_at(struct listener *listener, const struct addrinfo *place)
{
	SCOPED(drop_fd)
	int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	union address bound = { 0 };
	socklen_t size = sizeof(bound);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, &bound.any, &size))
		return errno;
	describe(listener, &bound);
	listener->fd = take_fd(&fd);
	return 0;
}

struct error *listener_open(struct listener *listener, const char *address, uint16_t port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	SCOPED(drop_addresses) struct addrinfo *places = NULL;
	char service[sizeof("65535")];

	snprintf(service, sizeof(service), "%u", port);

	int code = getaddrinfo(address, service, &hints, &places);

	if (code)
		return error_new("cannot listen on %s: %s; give --bind an address of this machine",
				 address, gai_strerror(code));
	for (const struct addrinfo *place = places; place && code != EADDRINUSE;
	     place = place->ai_next) {
		code = listen_at(listener, place);
		if (!code)
			return NULL;
	}
	errno = code;
	return error_coded(code, "cannot listen on port %u of %s: %m; give another %s", port,
			   address, code == EADDRINUSE || code == EACCES ? "--port" : "--bind");
}
