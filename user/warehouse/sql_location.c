// SPDX-License-Identifier: GPL-2.0-only
/* Shows a URL without its password. What is not known to be harmless is left out. */
#include "base/text.h"
#include "warehouse/sql_driver.h"

#define SCHEME_END "://"

/* libpq's other form, as in "host=db password=secret". */
static bool is_keyword_list(const char *location)
{
	return text_starts_with(location, "host=") || text_starts_with(location, "dbname=") ||
	       text_starts_with(location, "service=") || strstr(location, "password=");
}

bool sql_is_url(const char *location)
{
	return strstr(location, SCHEME_END) || is_keyword_list(location) ||
	       text_starts_with(location, "postgresql:") || text_starts_with(location, "postgres:");
}

bool url_is_ambiguous(const char *url)
{
	const char *rest = strstr(url, SCHEME_END) + strlen(SCHEME_END), *at = strrchr(rest, '@');

	return at && rest + strcspn(rest, "@/?") != at;
}

static void put_harmless_parameters(struct buffer *to, const char *query)
{
	static const char *const harmless[] = { "host=", "port=", "user=", "dbname=", "service=" };
	char separator = '?';

	for (; *query; query += 1 + strcspn(query + 1, "&"))
		for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
			if (text_starts_with(query + 1, harmless[i])) {
				buffer_printf(to, "%c%.*s", separator,
					      (int)strcspn(query + 1, "&?; "), query + 1);
				separator = '&';
			}
}

const char *sql_put_location(struct buffer *to, const char *location)
{
	const char *rest = location + strspn(location, "abcdefghijklmnopqrstuvwxyz0123456789+");

	if (!sql_is_url(location)) {
		buffer_printf(to, "%s", location);
		return buffer_text(to);
	}
	if (!text_starts_with(rest, SCHEME_END) || url_is_ambiguous(location)) {
		buffer_printf(to, "%.*s...", (int)(rest - location + strspn(rest, ":/=")),
			      location);
		return buffer_text(to);
	}
	rest += strlen(SCHEME_END);
	buffer_put(to, location, rest - location);
	if (strchr(rest, '@')) {
		buffer_printf(to, "%.*s@", (int)strcspn(rest, ":@"), rest);
		rest = strchr(rest, '@') + 1;
	}
	buffer_put(to, rest, strcspn(rest, "?&; "));
	put_harmless_parameters(to, strchrnul(rest, '?'));
	return buffer_text(to);
}
