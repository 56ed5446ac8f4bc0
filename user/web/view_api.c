// SPDX-License-Identifier: GPL-2.0-only
#include "web/view_api.h"

#include <errno.h>
#include <pthread.h>

#include "base/text.h"
#include "web/route.h"

#define PROFILE_BASE "profile/"

json_t *api_describe_server(const char *mode, const struct served *served, bool may_write)
{
	json_t *names = json_array();

	for (size_t side = 0; served && side < served->side_count; side++)
		names = json_with_item(names, json_text(served->sides[side].name));
	return JSON_MEMBERS({ "api", json_figure(API_VERSION) },
			    { "version", json_text(HPROF_VERSION) }, { "mode", json_text(mode) },
			    { "names", names }, { "may_write", json_boolean(may_write) });
}

static struct error *print_server(void *served, struct json_stream *json)
{
	json_begin_object(json, NULL);
	json_put_members(json, api_describe_server("view", served, false));
	json_end(json);
	return NULL;
}

static struct error *answer(struct served *served, struct exchange *exchange)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	if (!strcmp(exchange->path, "server"))
		return route_capture(print_server, served, &exchange->body);
	if (!text_starts_with(exchange->path, PROFILE_BASE))
		return error_coded(
			ENOENT,
			"hprof view has no route '%.200s'; it has server, and those under %s",
			exchange->path, PROFILE_BASE);
	pthread_mutex_lock(&turn);

	struct error *error = route_answer(served, exchange->path + strlen(PROFILE_BASE),
					   exchange->query, &exchange->body);

	served_trim(served);
	pthread_mutex_unlock(&turn);
	return error;
}

static void respond(void *served, struct exchange *exchange)
{
	if (exchange_has_method(exchange, METHODS_READ))
		exchange_conclude(exchange, answer(served, exchange));
}

struct api view_api(struct served *served)
{
	return (struct api){ .respond = respond, .context = served };
}
