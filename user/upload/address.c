// SPDX-License-Identifier: GPL-2.0-only
/* A URL is printed and stored, so it may hold no secret. */
#include "upload/address.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#define MAX_URL_BYTES 2048

static const char *skip_scheme(const char *text)
{
	static const char *const schemes[] = { "http://", "https://" };

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
		if (!strncasecmp(text, schemes[i], strlen(schemes[i])))
			return text + strlen(schemes[i]);
	return NULL;
}

struct error *address_parse(const char *flag, const char *text, char **url)
{
	const char *host = skip_scheme(text);
	size_t length = strlen(text);
	bool is_plain = host && !strchr("/:", *host) && length <= MAX_URL_BYTES;

	if (strpbrk(text, "@?#"))
		return error_new(
			"%s takes a URL without a password, a query or a #token; put the token in HPROF_TOKEN, or in a file for --token-file",
			flag);
	for (const char *at = text; *at; at++)
		is_plain &= isgraph((unsigned char)*at) != 0;
	if (!is_plain)
		return error_new(
			"%s takes the URL of hprof serve, such as https://host:port, not '%s'",
			flag, text);
	while (text[length - 1] == '/')
		length--;
	free(*url);
	TRY_ALLOC(*url = strndup(text, length));
	return NULL;
}
