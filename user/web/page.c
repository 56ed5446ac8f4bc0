// SPDX-License-Identifier: GPL-2.0-only
/* Asks the routes for their answers, within a budget, and wraps them so that they stay data. */
#include "web/page.h"

#include <errno.h>

#include "base/progress.h"
#include "web/assets.h"
#include "web/route.h"
#include "web/view_api.h"

#define PAGE_VERSION 1
#define REAL_DIGITS 15
#define CLOSING_BYTES 64 /* for what follows the answers in their object */
#define LEAST_ROOM (64 * KIB)

struct route_page {
	struct served *served;
	struct buffer *html;
	size_t limit;	 /* of the size of `html`, for the route whose turn it is */
	json_t *answers; /* by path and query; null for those that the page has no use of */
	struct page_outcome *outcome;
};

static void route_page_free(struct route_page *page)
{
	json_decref(page->answers);
}

/* JSON has a < only inside strings. Without any, nothing can end the element or open a comment. */
static int put_inert(const char *bytes, size_t size, void *to)
{
	for (const char *end = bytes + size; bytes < end;) {
		const char *bracket = memchr(bytes, '<', end - bytes) ?: end;

		buffer_put(to, bytes, bracket - bytes);
		if (bracket < end)
			buffer_printf(to, "\\u003c");
		bytes = bracket + (bracket < end);
	}
	return 0;
}

/* Consumes the value. */
static void put_json(struct buffer *to, json_t *value)
{
	to->failed |= json_dump_callback(value, put_inert, to,
					 JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS)) != 0;
	json_decref(value);
}

/* A value stays as it is wherever JSON can hold it, as the viewer must find it again. */
static struct error *describe_query(const char *text, json_t **object)
{
	SCOPED(query_free) struct query query = { 0 };

	TRY(query_parse(&query, text));
	*object = json_object();
	for (size_t i = 0; i < query.count; i++) {
		const char *name = query.parameters[i].name, *value = query_text(&query, name);

		if (value)
			*object = json_with_member(*object, name,
						   json_string(value) ?: json_text(value));
	}
	TRY_ALLOC(*object);
	return NULL;
}

static struct error *embed_new(struct route_page *page, const char *path, const char *query,
			       const char *key)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(drop_error) struct error *error = route_answer(page->served, path, query, &text);
	json_auto_t *parameters = NULL, *body = NULL;
	size_t before = page->html->size;

	if (error && error->code == ENOMEM)
		return take(error);
	if (error)
		route_put_error(&text, error->message);
	TRY(describe_query(query, &parameters));
	body = json_loadb((char *)text.bytes, text.size, JSON_DECODE_ANY, NULL);
	if (!body)
		return error_new("cannot embed the answer to %s", key);
	buffer_printf(page->html, "%s\n", page->outcome->answers ? "," : "");
	put_json(page->html,
		 JSON_MEMBERS({ "path", json_text(path) }, { "query", json_incref(parameters) },
			      { "status", json_figure(error ? route_status(error) : STATUS_OK) },
			      { "body", json_incref(body) }));

	bool fits = page->html->size <= page->limit;

	page->outcome->answers += fits;
	page->outcome->left_out += !fits;
	page->html->size = fits ? page->html->size : before;
	TRY_ALLOC(
		!json_object_set_nocheck(page->answers, key, fits && !error ? body : json_null()));
	return NULL;
}

struct error *route_embed(struct route_page *page, const char *path, const char *query,
			  const json_t **answer)
{
	SCOPED(buffer_free) struct buffer key = { 0 };

	buffer_printf(&key, "%s?%s", path, query);
	TRY_ALLOC(*buffer_text(&key));
	if (!json_object_get(page->answers, buffer_text(&key)))
		TRY(embed_new(page, path, query, buffer_text(&key)));

	const json_t *body = json_object_get(page->answers, buffer_text(&key));

	if (answer)
		*answer = json_is_null(body) ? NULL : body;
	return NULL;
}

size_t route_page_room(const struct route_page *page)
{
	return page->limit - MIN(page->limit, page->html->size);
}

/* Each route may take twice its even share of what is left, and passes on what it does not use. */
static struct error *embed_routes(struct route_page *page, size_t limit)
{
	SCOPED(drop_vector) VECTOR(const struct route *) routes = { 0 };

	for (const struct route *const *table = route_tables; *table; table++)
		for (const struct route *route = *table; route->path; route++)
			if (route->embed &&
			    (!route->needs_pair || page->served->side_count == DIFF_SIDES))
				TRY_ALLOC(vector_push(&routes, route));
	for (size_t i = 0; i < routes.count; i++) {
		size_t room = limit - page->html->size;

		progress_begin(0, "embedding %s", routes.items[i]->path);
		page->limit = page->html->size + room / (routes.count - i + 1) * 2;
		TRY(routes.items[i]->embed(page, page->served));
		served_trim(page->served);
	}
	return NULL;
}

/* In a script these occur only inside literals and comments, where the escape means the same. */
static void put_script(struct buffer *to, const struct web_asset *script)
{
	for (size_t i = 0; i < script->size; i++) {
		const char *at = script->bytes + i;
		size_t left = script->size - i;

		if (*at == '<' &&
		    ((left >= strlen("</script") &&
		      !strncasecmp(at, "</script", strlen("</script"))) ||
		     (left >= strlen("<!--") && !strncmp(at, "<!--", strlen("<!--")))))
			buffer_printf(to, "\\x3c");
		else
			buffer_put_u8(to, *at);
	}
}

static void put_head(struct buffer *html, const char *nonce, const struct served *served)
{
	const struct web_asset *style = web_asset_find("app.css");

	buffer_printf(html,
		      "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		      "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data: blob:; "
		      "base-uri 'none'; form-action 'none'\">\n"
		      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		      "<title>hprof</title>\n<style nonce=\"%s\">\n",
		      nonce, nonce, nonce);
	buffer_put(html, style->bytes, style->size);
	buffer_printf(
		html,
		"</style>\n</head>\n<body>\n<noscript>This profile needs JavaScript.</noscript>\n"
		"<script type=\"application/json\" id=\"hprof-answers\">"
		"{\"version\":%d,\"server\":",
		PAGE_VERSION);
	put_json(html, api_describe_server("page", served, false));
	buffer_printf(html, ",\"answers\":[");
}

struct error *page_build(struct served *served, size_t most_bytes, struct buffer *html,
			 struct page_outcome *outcome)
{
	SCOPED(buffer_free) struct buffer nonce = { 0 }, tail = { 0 };
	SCOPED(route_page_free)
	struct route_page page = {
		.served = served, .html = html, .answers = json_object(), .outcome = outcome
	};

	*outcome = (struct page_outcome){ 0 };
	TRY(web_assets_check());
	TRY(guard_make_secret(&nonce));
	put_head(html, buffer_text(&nonce), served);
	buffer_printf(&tail, "</script>\n<script type=\"module\" nonce=\"%s\">\n",
		      buffer_text(&nonce));
	put_script(&tail, web_asset_find("app.js"));
	buffer_printf(&tail, "\n</script>\n</body>\n</html>\n");
	TRY_ALLOC(page.answers && !html->failed && !tail.failed);

	size_t frame = html->size + CLOSING_BYTES + tail.size;

	if (most_bytes < frame + LEAST_ROOM)
		return error_new("a page needs at least %zuK; raise --max-size",
				 (frame + LEAST_ROOM) / KIB + 1);
	TRY(embed_routes(&page, most_bytes - CLOSING_BYTES - tail.size));
	buffer_printf(html, "\n],\"left_out\":%zu}", outcome->left_out);
	buffer_put(html, tail.bytes, tail.size);
	TRY_ALLOC(!html->failed);
	return NULL;
}
