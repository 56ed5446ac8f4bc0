// SPDX-License-Identifier: GPL-2.0-only
/* Host defeats DNS rebinding, Origin other sites' pages, and the token other users. */
#include "web/guard.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/random.h>

#define SECRET_BYTES 24
#define MAX_HOST_BYTES 255
#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._" DIGITS

struct authority {
	char host[MAX_HOST_BYTES + 1]; /* an IPv6 address without its brackets */
	const char *port, *end;	       /* `port` is at the colon, or else at `end` */
};

static bool parse_authority(const char *text, struct authority *authority)
{
	bool bracketed = *text == '[';
	size_t length =
		strspn(text + bracketed, bracketed ? DIGITS "abcdefABCDEF:." : NAME_CHARACTERS);

	if (!length || length > MAX_HOST_BYTES || (bracketed && text[1 + length] != ']'))
		return false;
	memcpy(authority->host, text + bracketed, length);
	authority->host[length] = '\0';
	authority->port = authority->end = text + length + (bracketed ? 2 : 0);
	if (*authority->port == ':')
		authority->end += 1 + strspn(authority->port + 1, DIGITS);
	return true;
}

static const char *after(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static const char *after_scheme(const char *url)
{
	return after(url, "http://") ?: after(url, "https://");
}

struct error *guard_allow_host(struct guard *guard, const char *name)
{
	TRY_ALLOC(vector_reserve(&guard->hosts, guard->hosts.count + 1));
	TRY_ALLOC(guard->hosts.items[guard->hosts.count] = strdup(name));
	guard->hosts.count++;
	return NULL;
}

struct error *guard_allow_url(struct guard *guard, const char *url)
{
	const char *usual_port = after(url, "https://") ? ":443" : ":80";
	struct authority authority;

	if (!after_scheme(url) || !parse_authority(after_scheme(url), &authority) ||
	    (*authority.end && *authority.end != '/'))
		return error_new("'%s' is no URL such as https://example.org/hprof/", url);

	/* Browsers leave the usual port out of an origin. */
	const char *end =
		after(authority.port, usual_port) == authority.end ? authority.port : authority.end;

	TRY_ALLOC(vector_reserve(&guard->origins, guard->origins.count + 1));
	TRY_ALLOC(guard->origins.items[guard->origins.count] = strndup(url, end - url));
	guard->origins.count++;
	return guard_allow_host(guard, authority.host);
}

/* Rebinding needs a name, so any address passes. So does any port, as tunnels change it. */
static bool is_our_host(const struct guard *guard, const char *header)
{
	struct authority authority;
	struct in6_addr address;

	if (!parse_authority(header, &authority) || *authority.end)
		return false;
	vector_for_each(host, &guard->hosts)
		if (!strcasecmp(*host, authority.host))
			return true;
	return !strcasecmp(authority.host, "localhost") ||
	       inet_pton(*header == '[' ? AF_INET6 : AF_INET, authority.host, &address) == 1;
}

static bool is_our_origin(const struct guard *guard, const struct guarded_headers *headers)
{
	vector_for_each(origin, &guard->origins)
		if (!strcasecmp(*origin, headers->origin))
			return true;
	return !strcasecmp(after_scheme(headers->origin) ?: "", headers->host);
}

/* An image or a script that another site embeds comes with no Origin. A link may be followed. */
static bool is_embedded_elsewhere(const struct guarded_headers *headers)
{
	return headers->fetch_site && strcmp(headers->fetch_site, "same-origin") != 0 &&
	       strcmp(headers->fetch_site, "none") != 0 &&
	       strcmp(headers->fetch_mode ?: "", "navigate") != 0;
}

struct error *guard_check(const struct guard *guard, const struct guarded_headers *headers)
{
	if (!headers->host)
		return error_new("the request has no Host header");
	if (!is_our_host(guard, headers->host))
		return error_new(
			"this server does not answer as '%.100s'; if that is its name, start it with --public-url",
			headers->host);
	if (headers->origin && !is_our_origin(guard, headers))
		return error_new(
			"pages of '%.100s' may not ask this server; if that is its proxy, start it with --public-url",
			headers->origin);
	if (is_embedded_elsewhere(headers))
		return error_new("pages of other sites may not ask this server");
	return NULL;
}

static bool is_token(const char *offered, const char *token)
{
	char padded[2][TOKEN_MAX_BYTES + 2] = { 0 };
	volatile uint8_t difference = 0;

	if (!token)
		return false;
	strncpy(padded[0], offered, TOKEN_MAX_BYTES + 1);
	strncpy(padded[1], token, TOKEN_MAX_BYTES + 1);
	for (size_t i = 0; i < sizeof(padded[0]); i++)
		difference |= padded[0][i] ^ padded[1][i];
	return !difference;
}

enum access guard_access(const struct guard *guard, const struct guarded_headers *headers)
{
	const char *authorization = headers->authorization;
	const char *offered = authorization ? after(authorization, "Bearer ") : NULL;

	if (offered) {
		offered += strspn(offered, " ");
		if (is_token(offered, guard->write_token))
			return ACCESS_WRITE;
		if (is_token(offered, guard->read_token))
			return ACCESS_READ;
	}
	/* A proxy exposes a server that was not told of it, too. */
	return guard->reading_needs_token || headers->forwarded ? ACCESS_NONE : ACCESS_READ;
}

struct error *guard_make_secret(struct buffer *to)
{
	uint8_t bytes[SECRET_BYTES];

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return error_os(errno, "cannot get random bytes");
	for (size_t i = 0; i < sizeof(bytes); i++)
		buffer_printf(to, "%02x", bytes[i]);
	TRY_ALLOC(!to->failed);
	return NULL;
}

void guard_free(struct guard *guard)
{
	vector_for_each(host, &guard->hosts)
		free(*host);
	vector_for_each(origin, &guard->origins)
		free(*origin);
	vector_free(&guard->hosts);
	vector_free(&guard->origins);
}
