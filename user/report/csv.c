// SPDX-License-Identifier: GPL-2.0-only
/* Flattens JSON objects into rows. */
#include "report/csv.h"

#include <errno.h>
#include <strings.h>

/* Quotes do not keep a spreadsheet from interpreting a cell. */
static bool needs_guard(const char *text)
{
	text += strspn(text, " ");
	if (*text && strchr("=+-@'", *text))
		return true;
	if (!strcasecmp(text, "true") || !strcasecmp(text, "false"))
		return true;
	return strpbrk(text, "0123456789") && !text[strspn(text, "0123456789 .,:/%$()eE+-")];
}

static void put_text(struct buffer *line, const char *text)
{
	bool quoted = strpbrk(text, ",\";") || *text == ' ';

	buffer_printf(line, "%s%s", quoted ? "\"" : "", needs_guard(text) ? "'" : "");
	for (; *text; text++) {
		if (*text == '"')
			buffer_put_u8(line, '"');
		buffer_put_u8(line, *text);
	}
	buffer_printf(line, "%s", quoted ? "\"" : "");
}

/* As in folded stacks. */
static void put_texts(struct buffer *line, const json_t *array)
{
	SCOPED(buffer_free) struct buffer joined = { 0 };

	for (size_t i = 0; i < json_array_size(array); i++)
		buffer_printf(&joined, "%s%s", i ? ";" : "",
			      json_string_value(json_array_get(array, i)) ?: "");
	put_text(line, buffer_text(&joined));
	line->failed |= joined.failed;
}

static void put_value(struct buffer *line, const json_t *value)
{
	if (json_is_array(value))
		put_texts(line, value);
	else if (json_is_string(value))
		put_text(line, json_string_value(value));
	else if (json_is_integer(value))
		buffer_printf(line, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		buffer_printf(line, "%.9g", json_real_value(value));
	else if (json_is_boolean(value))
		buffer_printf(line, "%s", json_is_true(value) ? "true" : "false");
}

/* Each cell is followed by a comma. It recurses as deep as our own objects nest. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void put_members(struct buffer *line, json_t *object, struct buffer *heading)
{
	size_t prefix_size = heading ? heading->size : 0;
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		if (heading) {
			heading->size = prefix_size;
			buffer_printf(heading, "%s%s", prefix_size ? "." : "", key);
		}
		if (json_is_object(value)) {
			put_members(line, value, heading);
			continue;
		}
		if (heading)
			put_text(line, buffer_text(heading));
		else
			put_value(line, value);
		buffer_put_u8(line, ',');
	}
}

static void put_line(struct output *output, json_t *object, struct buffer *heading)
{
	SCOPED(buffer_free) struct buffer line = { 0 };

	put_members(&line, object, heading);
	if (!line.size || line.failed || (heading && heading->failed)) {
		output->failure = ENOMEM;
		return;
	}
	fwrite(line.bytes, 1, line.size - 1, output->stream);
	output_end_line(output);
}

void csv_put(struct csv_stream *csv, json_t *object)
{
	SCOPED(buffer_free) struct buffer heading = { 0 };

	if (!csv->has_heading)
		put_line(csv->output, object, &heading);
	csv->has_heading = true;
	put_line(csv->output, object, NULL);
	json_decref(object);
}
