/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * JSON that is written as it is made, so that a million rows need the memory of one. Each function
 * that takes a value consumes it, and a NULL value, for lack of memory, fails the output.
 */
#pragma once

#include <jansson.h>

#include "profile/profile.h"
#include "report/output.h"

#define JSON_MAX_NESTING 8

/* Set `output`, and zero the rest. */
struct json_stream {
	struct output *output;
	char closers[JSON_MAX_NESTING];
	int depth;
	bool needs_comma;
};

/* `key` is NULL at the top and inside an array. */
void json_begin_object(struct json_stream *json, const char *key);
void json_begin_array(struct json_stream *json, const char *key);
void json_put(struct json_stream *json, const char *key, json_t *value);
void json_put_precise(struct json_stream *json, const char *key, json_t *value); /* 15 digits */
void json_put_members(struct json_stream *json, json_t *object);
void json_end(struct json_stream *json);

/* Any bytes, escaped as a terminal would show them; null for NULL. */
json_t *json_text(const char *text);

/* null for HPROF_UNKNOWN. */
json_t *json_figure(uint64_t figure);

/* A string, as many parsers round integers beyond 2^53. */
json_t *json_address(uint64_t address);

/* These return the container, or free it and return NULL. They accept NULL. */
json_t *json_with_member(json_t *object, const char *key, json_t *value);
json_t *json_with_members(json_t *object, json_t *members);
json_t *json_with_item(json_t *array, json_t *value);

/* Adds `samples`, `weight` and `percent`. */
json_t *json_with_self(json_t *object, const struct amount *self, uint64_t whole);

/* Adds `total_weight` and `total_percent`, which may be HPROF_UNKNOWN. */
json_t *json_with_total(json_t *object, uint64_t total, uint64_t whole);

struct json_member {
	const char *key;
	json_t *value;
};

json_t *json_of_members(const struct json_member *members);

/* An object: JSON_MEMBERS({ "line", json_figure(7) }, ...). */
#define JSON_MEMBERS(...) json_of_members((const struct json_member[]){ __VA_ARGS__, { 0 } })
