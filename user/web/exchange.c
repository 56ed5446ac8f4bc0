// SPDX-License-Identifier: GPL-2.0-only
/* What every server does alike: the guard's verdict, the viewer's files, and errors. */
#include "web/exchange.h"

#include "base/formatted.h"
#include "base/text.h"
#include "web/assets.h"
#include "web/route.h"

void exchange_refuse(struct exchange *exchange, unsigned int status, const char *format, ...)
{
	SCOPED(drop_memory) char *text = FORMATTED(format);

	exchange->status = status;
	exchange->type = NULL;
	buffer_free(&exchange->body);
	route_put_error(&exchange->body, text ?: "out of memory");
}

void exchange_conclude(struct exchange *exchange, struct error *error)
{
	if (error)
		exchange_refuse(exchange, route_status(error), "%s", error->message);
	else
		exchange->status = STATUS_OK;
	error_free(error);
}

bool exchange_has_method(struct exchange *exchange, const char *methods)
{
	size_t length = strlen(exchange->method);

	for (const char *at = methods; *at; at += strcspn(at, ","), at += strspn(at, ", "))
		if (strcspn(at, ",") == length && !memcmp(at, exchange->method, length))
			return true;
	exchange->allowed_methods = methods;
	exchange_refuse(exchange, STATUS_WRONG_METHOD, "this takes %s, and not %.20s", methods,
			exchange->method);
	return false;
}

static void serve_asset(struct exchange *exchange)
{
	SCOPED(drop_error) struct error *absent = web_assets_check();
	const char *name = exchange->path + (*exchange->path == '/');
	const struct web_asset *asset = web_asset_find(*name ? name : "index.html");

	if (!exchange_has_method(exchange, METHODS_READ))
		return;
	if (!asset && absent && !*name) {
		exchange_conclude(exchange, take(absent));
	} else if (!asset) {
		exchange_refuse(
			exchange, STATUS_NOT_FOUND,
			"there is nothing at %.200s; the viewer is at /, and the API under %s",
			exchange->path, API_PREFIX);
	} else {
		buffer_put(&exchange->body, asset->bytes, asset->size);
		exchange->type = asset->type;
		exchange->status = STATUS_OK;
	}
}

static bool has_access(struct exchange *exchange, const struct guard *guard, const struct api *api)
{
	const char *authorization = exchange->headers.authorization;
	bool writes = api->takes_writes && strcmp(exchange->method, "GET") != 0;

	exchange->access = guard_access(guard, &exchange->headers);
	if (exchange->access >= (writes ? ACCESS_WRITE : ACCESS_READ))
		return true;
	if (writes && !guard->write_token)
		exchange_refuse(exchange, STATUS_FORBIDDEN,
				"this server is read-only; start it with --token-file");
	else if (authorization)
		exchange_refuse(exchange, STATUS_UNAUTHORIZED, "that is not %s",
				writes ? "the token for writing" : "this server's token");
	else
		exchange_refuse(exchange, STATUS_UNAUTHORIZED, "%s needs %s",
				writes ? "a change" : "this server",
				api->takes_writes
					? "a token; ask whoever runs it"
					: "a token; open the URL that hprof view printed");
	return false;
}

void exchange_begin(struct exchange *exchange, const struct guard *guard, const struct api *api)
{
	SCOPED(drop_error) struct error *refusal = guard_check(guard, &exchange->headers);

	if (refusal) {
		exchange_refuse(exchange, STATUS_FORBIDDEN, "%s", refusal->message);
		return;
	}
	if (!text_starts_with(exchange->path, API_PREFIX)) {
		serve_asset(exchange);
		return;
	}
	exchange->path += strlen(API_PREFIX);
	if (!has_access(exchange, guard, api) || !(exchange->body_size || exchange->is_chunked))
		return;
	if (api->expect_body)
		api->expect_body(api->context, exchange);
	if (!exchange->status && exchange->body_fd < 0)
		exchange_refuse(exchange, STATUS_BAD_REQUEST,
				"this takes no body; give its parameters in the query");
}
