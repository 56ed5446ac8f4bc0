// SPDX-License-Identifier: GPL-2.0-only
/* Parses the options of an upload. */
#include "cmd/upload_options.h"

#include <string.h>
#include <strings.h>

#include "cmd/option_values.h"
#include "upload/address.h"

static struct error *parse_contents(const char *flag, const char *text,
				    enum upload_contents *contents)
{
	static const char *const names[] = {
		[UPLOAD_SOURCES] = "sources",
		[UPLOAD_LINES] = "lines",
		[UPLOAD_NAMES] = "names",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcasecmp(text, names[i])) {
			*contents = i;
			return NULL;
		}
	}
	return error_new("%s takes sources, lines or names, not '%s'", flag, text);
}

static struct error *take_path(const char *flag, const char *text, char **path)
{
	TRY(option_path(flag, text, &text));
	free(*path);
	TRY_ALLOC(*path = strdup(text));
	return NULL;
}

struct error *upload_options_take(struct upload_options *options, int option, const char *flag,
				  const char *value)
{
	switch (option) {
	case OPTION_UPLOAD_URL:
		free(take(options->url));
		return strcasecmp(value, "no") ? address_parse(flag, value, &options->url) : NULL;
	case OPTION_UPLOAD_WITH:
		return parse_contents(flag, value, &options->contents);
	case OPTION_UPLOAD_TIMEOUT:
		return option_duration(flag, value, &options->timeout_ns);
	case OPTION_TOKEN_FILE:
		return take_path(flag, value, &options->token_file);
	case OPTION_SPOOL:
		return take_path(flag, value, &options->spool);
	default:
		return option_size(flag, value, &options->spool_bytes);
	}
}

void upload_options_free(struct upload_options *options)
{
	free(options->url);
	free(options->token_file);
	free(options->spool);
}
