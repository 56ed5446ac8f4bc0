// SPDX-License-Identifier: GPL-2.0-only
/* The frame of a JSON document, around values that jansson encodes. */
#include "report/json.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"

#define INDENT 2
#define PERCENT_DIGITS 6
#define PRECISE_DIGITS 15

static void put_value(struct json_stream *json, json_t *value, int digits)
{
	struct output *output = json->output;

	if (!output_failed(output) &&
	    json_dumpf(value, output->stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits)) &&
	    !output_failed(output))
		output->failure = ENOMEM;
	json_decref(value);
}

static void begin_value(struct json_stream *json, const char *key)
{
	if (json->depth)
		fprintf(json->output->stream, "%s\n%*s", json->needs_comma ? "," : "",
			json->depth * INDENT, "");
	if (key) {
		put_value(json, json_text(key), 0);
		fputs(": ", json->output->stream);
	}
	json->needs_comma = true;
}

static void begin_container(struct json_stream *json, const char *key, const char brackets[2])
{
	assert(json->depth < JSON_MAX_NESTING);
	begin_value(json, key);
	fputc(brackets[0], json->output->stream);
	json->closers[json->depth++] = brackets[1];
	json->needs_comma = false;
}

void json_begin_object(struct json_stream *json, const char *key)
{
	begin_container(json, key, "{}");
}

void json_begin_array(struct json_stream *json, const char *key)
{
	begin_container(json, key, "[]");
}

void json_put(struct json_stream *json, const char *key, json_t *value)
{
	begin_value(json, key);
	put_value(json, value, PERCENT_DIGITS);
}

void json_put_precise(struct json_stream *json, const char *key, json_t *value)
{
	begin_value(json, key);
	put_value(json, value, PRECISE_DIGITS);
}

void json_put_members(struct json_stream *json, json_t *object)
{
	const char *key;
	json_t *value;

	if (!object)
		json->output->failure = ENOMEM;
	json_object_foreach(object, key, value)
		json_put(json, key, json_incref(value));
	json_decref(object);
}

void json_end(struct json_stream *json)
{
	json->depth--;
	if (json->needs_comma)
		fprintf(json->output->stream, "\n%*s", json->depth * INDENT, "");
	fputc(json->closers[json->depth], json->output->stream);
	json->needs_comma = true;
	if (!json->depth)
		output_end_line(json->output);
}

json_t *json_text(const char *text)
{
	SCOPED(buffer_free) struct buffer escaped = { 0 };

	if (!text)
		return json_null();
	text = text_put_printable(&escaped, text);
	return escaped.failed ? NULL : json_string(text);
}

json_t *json_figure(uint64_t figure)
{
	return figure > INT64_MAX ? json_null() : json_integer(figure);
}

json_t *json_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

json_t *json_with_member(json_t *object, const char *key, json_t *value)
{
	SCOPED(buffer_free) struct buffer escaped = { 0 };

	if (!json_object_set_new(object, text_put_printable(&escaped, key), value) &&
	    !escaped.failed)
		return object;
	json_decref(object);
	return NULL;
}

json_t *json_with_members(json_t *object, json_t *members)
{
	if (!json_object_update_new(object, members))
		return object;
	json_decref(object);
	return NULL;
}

json_t *json_with_item(json_t *array, json_t *value)
{
	if (!json_array_append_new(array, value))
		return array;
	json_decref(array);
	return NULL;
}

json_t *json_with_self(json_t *object, const struct amount *self, uint64_t whole)
{
	object = json_with_member(object, "samples", json_figure(self->samples));
	object = json_with_member(object, "weight", json_figure(self->weight));
	return json_with_member(object, "percent", json_real(percent_of(self->weight, whole)));
}

json_t *json_with_total(json_t *object, uint64_t total, uint64_t whole)
{
	object = json_with_member(object, "total_weight", json_figure(total));
	return json_with_member(object, "total_percent",
				total == HPROF_UNKNOWN ? json_null()
						       : json_real(percent_of(total, whole)));
}

json_t *json_of_members(const struct json_member *members)
{
	json_t *object = json_object();

	for (; members->key; members++)
		object = json_with_member(object, members->key, members->value);
	return object;
}
