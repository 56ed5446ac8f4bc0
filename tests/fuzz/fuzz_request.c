// SPDX-License-Identifier: GPL-2.0-only
/* Lines as a request's path, query and headers: through the guard and every parser behind it. */
#include "base/text.h"
#include "web/exchange.h"
#include "web/warehouse_routes.h"

#define TOKEN "0123456789abcdef"

static void check_round_trip(const struct query *query)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(query_free) struct query again = { 0 };

	for (size_t i = 0; i < query->count; i++)
		text_put_parameter(&text, query->parameters[i].name, query->parameters[i].value);
	if (text.size > QUERY_MAX_BYTES)
		return;
	if (query_parse(&again, buffer_text(&text)) || again.count != query->count)
		abort();
	for (size_t i = 0; i < query->count; i++)
		if (strcmp(query->parameters[i].name, again.parameters[i].name) != 0 ||
		    strcmp(query->parameters[i].value, again.parameters[i].value) != 0)
			abort();
}

static void try_query(const char *text)
{
	SCOPED(query_free) struct query query = { 0 };
	SCOPED(run_key_free) struct run_key key = { 0 };
	SCOPED(drop_error) struct error *error = query_parse(&query, text);
	struct filter_storage storage = { 0 };
	double real;

	if (error)
		return;
	check_round_trip(&query);
	error_free(query_run_key(&query, &key));
	error_free(query_run_filter(&query, &storage, &(struct run_filter){ 0 }));
	error_free(query_real(&query, "confidence", 0, 100, &real));
	error_free(query_flag(&query, "all", &(bool){ false }));
	strings_free(&storage.strings);
}

static void try_path(const char *path)
{
	SCOPED(buffer_free) struct buffer id = { 0 };
	struct run_sides sides;

	warehouse_route_find(path, &id);
	path = strchrnul(path, '/');
	path += *path == '/';
	error_free(run_sides_parse(&path, &sides));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(drop_memory) char *text = strndup((const char *)data, size);
	SCOPED(guard_free)
	struct guard guard = { .write_token = TOKEN, .reading_needs_token = true };
	struct exchange exchange = { .body_fd = -1, .file_fd = -1 };
	char *rest = text;

	exchange.method = strsep(&rest, "\n");
	exchange.path = strsep(&rest, "\n") ?: "";
	exchange.query = strsep(&rest, "\n") ?: "";
	exchange.headers.host = strsep(&rest, "\n");
	exchange.headers.authorization = strsep(&rest, "\n");
	exchange.headers.origin = strsep(&rest, "\n");
	error_free(guard_allow_url(&guard, strsep(&rest, "\n") ?: ""));
	exchange.headers.fetch_site = strsep(&rest, "\n");
	exchange_begin(&exchange, &guard, &(struct api){ .takes_writes = true });
	if (!exchange.status && !strstr(exchange.headers.authorization, TOKEN))
		abort();
	try_path(exchange.path);
	try_query(exchange.query);
	buffer_free(&exchange.body);
	return 0;
}
