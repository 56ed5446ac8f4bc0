// SPDX-License-Identifier: GPL-2.0-only
#include "web/warehouse_query.h"

#include <errno.h>

#include "base/text.h"

#define MAX_ID_DIGITS 18
#define BETWEEN_SIDES ".."

static struct error *split_tag(const char *text, struct strings *strings, struct recording_tag *tag)
{
	const char *equals = strchr(text, '=');

	if (!equals || equals == text)
		return error_coded(EINVAL, "tag takes NAME=VALUE, not '%s'", text);
	TRY_ALLOC(tag->key = strings_intern_bytes(strings, text, equals - text));
	tag->value = equals + 1;
	return NULL;
}

static bool is_tag(const struct query_parameter *parameter)
{
	return !strcmp(parameter->name, "tag") && *parameter->value;
}

static struct error *query_time(const struct query *query, const char *name, bool is_end,
				int64_t *seconds)
{
	const char *text = query_text(query, name);

	return text ? parse_time_bound(name, text, is_end, seconds) : NULL;
}

struct error *query_run_filter(const struct query *query, struct filter_storage *storage,
			       struct run_filter *filter)
{
	uint64_t series = 0, last = filter->last;

	filter->project = query_text(query, "project");
	filter->workload = query_text(query, "workload");
	filter->hardware = query_text(query, "hardware");
	filter->branch = query_text(query, "branch");
	filter->host = query_text(query, "host");
	filter->author = query_text(query, "author");
	filter->compiler = query_text(query, "compiler");
	filter->tags = storage->tags;
	for (size_t i = 0; i < query->count; i++)
		if (is_tag(&query->parameters[i]))
			TRY(split_tag(query->parameters[i].value, &storage->strings,
				      &storage->tags[filter->tag_count++]));
	TRY(query_time(query, "since", false, &filter->since));
	TRY(query_time(query, "until", true, &filter->until));
	TRY(query_count(query, "series", INT64_MAX, &series));
	TRY(query_count(query, "last", QUERY_MAX_RUNS, &last));
	filter->series = (int64_t)series;
	filter->last = last ?: QUERY_MAX_RUNS;
	return NULL;
}

struct error *query_run_key(const struct query *query, struct run_key *key)
{
	TRY(query_check_names(query, KEY_PARAMETERS, NULL));
	for (size_t i = 0; i < query->count; i++) {
		const struct query_parameter *parameter = &query->parameters[i];
		struct recording_tag tag = { parameter->name, parameter->value };

		if (is_tag(parameter))
			TRY(split_tag(parameter->value, &key->strings, &tag));
		if (strcmp(parameter->name, "name") != 0)
			TRY(run_key_set(key, tag.key, tag.value));
	}
	return NULL;
}

static bool take_ids(const char **at, int64_t *ids, size_t *count)
{
	for (;; ++*at) {
		size_t digits = strspn(*at, "0123456789");

		if (!digits || digits > MAX_ID_DIGITS || **at == '0' || *count == WORKER_MAX_RUNS)
			return false;
		ids[(*count)++] = strtoll(*at, NULL, 10);
		*at += digits;
		/* encodeURIComponent() escapes a comma. */
		if (!strncasecmp(*at, "%2C", strlen("%2C")))
			*at += strlen("%2");
		else if (**at != ',')
			return true;
	}
}

struct error *run_sides_parse(const char **path, struct run_sides *sides)
{
	const char *at = *path;

	*sides = (struct run_sides){ 0 };

	bool is_sound = take_ids(&at, sides->ids[DIFF_A], &sides->counts[DIFF_A]);

	if (is_sound && text_starts_with(at, BETWEEN_SIDES)) {
		at += strlen(BETWEEN_SIDES);
		is_sound = take_ids(&at, sides->ids[DIFF_B], &sides->counts[DIFF_B]);
	}
	if (!is_sound || (*at && *at != '/'))
		return error_coded(
			EINVAL,
			"'%.*s' names no runs; write 12, 11..12 or 1,2..3,4, with at most %d a side",
			(int)MIN(strcspn(*path, "/"), 200), *path, WORKER_MAX_RUNS);
	*path = at + (*at == '/');
	return NULL;
}
