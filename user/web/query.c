// SPDX-License-Identifier: GPL-2.0-only
/* Decodes and encodes a query as browsers do a form. */
#include "web/query.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define DIGITS "0123456789"

static int hex_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	digit |= 'a' - 'A';
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* In place. A NUL is refused, as it would cut the text short unnoticed. */
static struct error *decode(char *text)
{
	char *to = text;

	for (const char *at = text; *at; at++) {
		if (*at != '%') {
			*to++ = (char)(*at == '+' ? ' ' : *at);
			continue;
		}

		int high = hex_value(at[1]), low = high < 0 ? -1 : hex_value(at[2]);

		if (low < 0 || !(high | low))
			return error_coded(EINVAL,
					   "'%.3s' in the query is no character; write %% as %%25",
					   at);
		*to++ = (char)(high << 4 | low);
		at += 2;
	}
	*to = '\0';
	return NULL;
}

struct error *query_parse(struct query *query, const char *text)
{
	if (strlen(text) > QUERY_MAX_BYTES)
		return error_coded(EINVAL, "the query is longer than %zu bytes", QUERY_MAX_BYTES);
	TRY_ALLOC(query->decoded = strdup(text));
	for (char *rest = query->decoded, *value; (value = strsep(&rest, "&"));) {
		if (!*value)
			continue;
		if (query->count == QUERY_MAX_PARAMETERS)
			return error_coded(EINVAL, "the query has more than %d parameters",
					   QUERY_MAX_PARAMETERS);

		char *name = strsep(&value, "=");

		TRY(decode(name));
		if (value)
			TRY(decode(value));
		query->parameters[query->count++] = (struct query_parameter){ name, value ?: "" };
	}
	return NULL;
}

void query_free(struct query *query)
{
	free(query->decoded);
	query->decoded = NULL;
	query->count = 0;
}

const char *query_text(const struct query *query, const char *name)
{
	for (size_t i = query->count; i--;)
		if (!strcmp(query->parameters[i].name, name))
			return *query->parameters[i].value ? query->parameters[i].value : NULL;
	return NULL;
}

struct error *query_required(const struct query *query, const char *name, const char **text)
{
	*text = query_text(query, name);
	return *text ? NULL : error_coded(EINVAL, "the parameter %s is missing", name);
}

struct error *query_count(const struct query *query, const char *name, uint64_t most,
			  uint64_t *count)
{
	const char *text = query_text(query, name);

	if (!text)
		return NULL;
	errno = 0;

	uint64_t value = strtoull(text, NULL, 10);

	if (errno || text[strspn(text, DIGITS)] || value > most)
		return error_coded(EINVAL, "%s takes a whole number up to %" PRIu64 ", not '%s'",
				   name, most, text);
	*count = value;
	return NULL;
}

struct error *query_real(const struct query *query, const char *name, double least, double most,
			 double *real)
{
	const char *text = query_text(query, name);
	char *end;

	if (!text)
		return NULL;

	double value = strtod(text, &end);

	if (*end || !(value >= least && value <= most))
		return error_coded(EINVAL, "%s takes a number from %g to %g, not '%s'", name, least,
				   most, text);
	*real = value;
	return NULL;
}

struct error *query_word(const struct query *query, const char *name, const char *const *words,
			 unsigned int *index)
{
	SCOPED(buffer_free) struct buffer known = { 0 };
	const char *text = query_text(query, name);

	if (!text)
		return NULL;
	for (unsigned int i = 0; words[i]; i++) {
		if (!strcmp(text, words[i])) {
			*index = i;
			return NULL;
		}
		buffer_printf(&known, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
	}
	return error_coded(EINVAL, "%s takes %s, not '%s'", name, buffer_text(&known), text);
}

struct error *query_flag(const struct query *query, const char *name, bool *flag)
{
	static const char *const words[] = { "0", "1", "false", "true", NULL };
	unsigned int index = *flag;

	TRY(query_word(query, name, words, &index));
	*flag = index % 2;
	return NULL;
}

static bool lists(const char *names, const char *name)
{
	while (names && *names) {
		size_t length = strcspn(names, " ");

		if (length == strlen(name) && !memcmp(names, name, length))
			return true;
		names += length + (names[length] == ' ');
	}
	return false;
}

struct error *query_check_names(const struct query *query, const char *names,
				const char *more_names)
{
	for (size_t i = 0; i < query->count; i++) {
		const char *name = query->parameters[i].name;

		if (!lists(names, name) && !lists(more_names, name))
			return error_coded(EINVAL,
					   "there is no parameter '%s' here; it takes %s%s%s", name,
					   names ?: (more_names ? "" : "none"),
					   names && more_names ? " " : "", more_names ?: "");
	}
	return NULL;
}
