// SPDX-License-Identifier: GPL-2.0-only
/* The process that parses what was uploaded. It can open nothing, and reach only its server. */
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include "base/child.h"
#include "base/file.h"
#include "formats/cube_tar.h"
#include "formats/import.h"
#include "recorder/resolver_sandbox.h"
#include "warehouse/add.h"
#include "web/held_inputs.h"
#include "web/route.h"
#include "web/warehouse_query.h"
#include "web/worker_protocol.h"

#define FIRST_TO_BE_KILLED "1000"
#define NICENESS 5 /* the server stays quick while all workers are busy */

struct worker_state {
	uint64_t memory_bytes;
	struct image_search search;
	struct input_formats formats;
	struct held_inputs inputs;
	const char *paths[WORKER_MAX_INPUTS];
	struct strings strings;
	struct served served;
};

static const char *name_runs(struct worker_state *state, const char *ids, size_t length)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	buffer_printf(&name, "run%s %.*s", memchr(ids, ',', length) ? "s" : "", (int)length, ids);
	return strings_intern(&state->strings, buffer_text(&name));
}

static struct error *load_side(struct worker_state *state, const char *ids)
{
	struct served_side *side = &state->served.sides[state->served.side_count++];

	TRY_ALLOC(side->name = name_runs(state, ids, strlen(ids)));
	side->paths = &state->paths[state->inputs.inputs.count];
	for (const char *id = ids; *id; id += strcspn(id, ","), id += *id == ',') {
		size_t number = state->inputs.inputs.count;

		TRY_ALLOC(state->paths[number] = name_runs(state, id, strcspn(id, ",")));
		TRY(held_inputs_add(&state->inputs, state->paths[number],
				    WORKER_FIRST_INPUT_FD + (int)number));
		side->path_count++;
	}
	side->load = (struct load_options){ .keep_embedded = true,
					    .with_loops = true,
					    .formats = &state->formats };
	side->search = state->search;
	side->sources.is_sealed = true;
	TRY(profile_load_all(&side->profile, side->paths, side->path_count, &side->load));
	return served_finish_side(side);
}

static struct error *load(struct worker_state *state, const char *a, const char *b)
{
	state->search.is_sealed = true;
	state->served.is_confined = true;
	state->formats = import_formats(&state->search);
	held_inputs_attach(&state->inputs, &state->formats);
	TRY(load_side(state, a));
	return *b ? load_side(state, b) : NULL;
}

static struct error *digest(const char *name, const char *text, struct buffer *reply)
{
	SCOPED(query_free) struct query query = { 0 };
	SCOPED(run_key_free) struct run_key key = { 0 };

	TRY(query_parse(&query, text));
	TRY(query_run_key(&query, &key));
	return upload_digest(WORKER_FIRST_INPUT_FD, name, &key, reply);
}

static struct error *obey(struct worker_state *state, enum worker_order order, const char *first,
			  struct buffer *reply)
{
	const char *second = first + strlen(first) + 1;

	profile_limit_embedded(state->memory_bytes);
	if (order == ORDER_LOAD)
		return load(state, first, second);
	if (order == ORDER_DIGEST)
		return digest(first, second, reply);
	return route_answer(&state->served, first, second, reply);
}

static struct error *send_reply(int kind, const void *bytes, size_t size)
{
	const struct worker_header header = { kind, MIN(size, UINT32_MAX) };

	TRY(file_write_fd(WORKER_CHANNEL_FD, "the channel", &header, sizeof(header)));
	return file_write_fd(WORKER_CHANNEL_FD, "the channel", bytes, size);
}

static struct error *receive(size_t size, struct buffer *to)
{
	to->size = 0;
	TRY(file_read_some(WORKER_CHANNEL_FD, "the channel", size, to));
	return to->size == size ? NULL : error_new("the server has gone");
}

static struct error *take_order(struct worker_state *state, const struct error *unfit)
{
	SCOPED(buffer_free) struct buffer order = { 0 }, reply = { 0 };
	struct worker_header header;

	TRY(receive(sizeof(header), &order));
	memcpy(&header, order.bytes, sizeof(header));
	TRY(receive(header.size, &order));
	if (unfit)
		return send_reply(unfit->code, unfit->message, strlen(unfit->message));

	SCOPED(drop_error)
	struct error *error = obey(state, header.kind, (const char *)order.bytes, &reply);

	TRY(error ? send_reply(error->code, error->message, strlen(error->message))
		  : send_reply(REPLY_SUCCESS, reply.bytes, reply.size));
	served_trim(&state->served);
	return NULL;
}

/* Converters are libraries, which stay loaded while one of their kind is open. */
static void load_what_readers_need(void)
{
	static const char *const encodings[] = { "UTF-8", "UTF-16", "WINDOWS-1252" };
	static iconv_t kept[ARRAY_SIZE(encodings)] __attribute__((used));

	for (size_t i = 0; i < ARRAY_SIZE(encodings); i++)
		kept[i] = iconv_open("UTF-8", encodings[i]);
	error_free(cube_tar_load());
	json_object_seed(0);
	tzset();
}

static void yield_to_server(void)
{
	SCOPED(drop_fd) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	error_free(
		file_write_fd(fd, "oom_score_adj", FIRST_TO_BE_KILLED, strlen(FIRST_TO_BE_KILLED)));
	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
}

static struct error *confine(uint64_t memory_bytes, unsigned int input_count)
{
	child_close_from(WORKER_FIRST_INPUT_FD + (int)input_count);
	load_what_readers_need();
	yield_to_server();
	if (fcntl(WORKER_LEASH_FD, F_SETOWN, getpid()) ||
	    fcntl(WORKER_LEASH_FD, F_SETSIG, SIGKILL) || fcntl(WORKER_LEASH_FD, F_SETFL, O_ASYNC) ||
	    !sandbox_enter_reader(memory_bytes))
		return error_coded(
			ENOSYS,
			"this server cannot read profiles, as it cannot confine a process; run it where seccomp is allowed");
	return NULL;
}

int worker_main(uint64_t memory_bytes, unsigned int input_count)
{
	static struct worker_state state;
	const struct error *unfit = confine(memory_bytes, input_count);

	state.memory_bytes = memory_bytes;
	while (!take_order(&state, unfit))
		continue;
	_exit(EXIT_SUCCESS);
}
