// SPDX-License-Identifier: GPL-2.0-only
/* The recorder's side of the control socket. */
#include "recorder/control.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "recorder/control_socket.h"

#define MAX_CLIENTS 64

/* After running out of descriptors, the socket stays readable. */
#define ACCEPT_RETRY_NS (100 * NS_PER_MS)

#define AWAITS_END UINT32_MAX

struct client {
	struct control *control;
	struct loop_request request;
	int fd;		 /* -1 in a free slot */
	uint32_t awaits; /* 0, the number of a file, or AWAITS_END */
};

struct control {
	struct control_socket socket;
	struct loop *loop;
	struct recorder *recorder;
	struct loop_request knocked;
	uint64_t retry_ns;
	struct client clients[MAX_CLIENTS];
	bool wants_stop;
	char *last_file;
};

static void answer(struct client *client, bool succeeded, const char *text)
{
	control_socket_answer(client->fd, succeeded, text);
	drop_fd(&client->fd);
	client->awaits = 0;
}

/* The client's working directory is not ours. */
static char *absolute(const char *path)
{
	return realpath(path, NULL) ?: strdup(path);
}

static const char *put_status(struct buffer *to, const struct recorder *recorder)
{
	const struct recorder_summary summary = recorder_summarize(recorder);
	SCOPED(drop_memory) char *path = absolute(summary.path);

	buffer_printf(to, "state: %s\nfile: ",
		      summary.stopped  ? "ending"
		      : summary.paused ? "paused"
				       : "recording");
	text_put_printable(to, path ?: "");
	buffer_printf(to,
		      "\nsamples: %" PRIu64 "\nlost: %s%" PRIu64 "\nfiles: %u\ndeleted: %u\n"
		      "disk: %s\npid: %d",
		      summary.samples, summary.ledger.more_may_be_lost ? "at least " : "",
		      summary.ledger.lost, summary.files, summary.files_deleted,
		      summary.disk_full ? "full" : "ok", getpid());
	return buffer_text(to);
}

/* Sets `awaits` if the answer has to wait. */
static struct error *obey(struct client *client, const char *word, struct buffer *reply)
{
	struct control *control = client->control;

	switch (control_request_named(word)) {
	case CONTROL_START:
		return recorder_set_paused(control->recorder, false);
	case CONTROL_PAUSE:
		return recorder_set_paused(control->recorder, true);
	case CONTROL_SNAPSHOT:
		return recorder_cut(control->recorder, &client->awaits);
	case CONTROL_STATUS:
		put_status(reply, control->recorder);
		return NULL;
	case CONTROL_STOP:
		control->wants_stop = true;
		client->awaits = AWAITS_END;
		return NULL;
	default:
		return error_new("this recorder has no such request; use the hprof built with it");
	}
}

static struct error *take_request(struct loop_request *request, long events UNUSED)
{
	struct client *client = container_of(request, struct client, request);
	SCOPED(buffer_free) struct buffer reply = { 0 };
	char word[32] = "";

	if (recv(client->fd, word, sizeof(word) - 1, 0) < 0 && errno == EAGAIN)
		return loop_await(client->control->loop, request, client->fd);

	SCOPED(drop_error) struct error *error = obey(client, word, &reply);

	if (!client->awaits)
		answer(client, !error, error ? error->message : buffer_text(&reply));
	return NULL;
}

static struct client *free_slot(struct control *control)
{
	for (struct client *client = control->clients; client < control->clients + MAX_CLIENTS;
	     client++)
		if (client->fd < 0)
			return client;
	return NULL;
}

/* With every slot taken, further clients wait their turn in the socket's queue. */
static struct error *take_client(struct loop_request *request, long events UNUSED)
{
	struct control *control = container_of(request, struct control, knocked);
	struct client *client = free_slot(control);

	if (client)
		client->fd = control_socket_accept(&control->socket);
	if (client && client->fd >= 0)
		return loop_await(control->loop, &client->request, client->fd);
	control->retry_ns = monotonic_ns() + ACCEPT_RETRY_NS;
	return NULL;
}

struct error *control_open(const char *path, struct control **opened)
{
	SCOPED(drop_memory) struct control *control = calloc(1, sizeof(*control));

	TRY_ALLOC(control);
	control->knocked.done = take_client;
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		control->clients[i] = (struct client){ control, { .done = take_request }, -1, 0 };
	TRY(control_socket_listen(&control->socket, path));
	*opened = take(control);
	return NULL;
}

struct error *control_serve(struct control *control, struct loop *loop, struct recorder *recorder)
{
	control->loop = loop;
	control->recorder = recorder;
	if (control->knocked.in_flight || monotonic_ns() < control->retry_ns)
		return NULL;
	return loop_await(loop, &control->knocked, control->socket.fd);
}

bool control_wants_stop(const struct control *control)
{
	return control->wants_stop;
}

void control_file_done(struct control *control, uint32_t number, const char *path)
{
	free(control->last_file);
	control->last_file = path ? absolute(path) : NULL;
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		if (control->clients[i].awaits == number)
			answer(&control->clients[i], control->last_file,
			       control->last_file
				       ?: "the disk had no room for the file; make room");
}

void control_stop_serving(struct control *control)
{
	loop_cancel(control->loop, &control->knocked);
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		loop_cancel(control->loop, &control->clients[i].request);
	control_socket_close(&control->socket);
}

void control_close(struct control *control, const char *failure)
{
	for (size_t i = 0; i < MAX_CLIENTS; i++) {
		struct client *client = &control->clients[i];

		if (client->awaits)
			answer(client, !failure, failure ?: control->last_file ?: "");
		drop_fd(&client->fd);
	}
	free(control->last_file);
	free(control);
}
