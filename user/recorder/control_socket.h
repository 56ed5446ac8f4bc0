/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Both ends of the control socket. A client connects, sends one packet with a request's name, and
 * gets one packet back: '+' or '-', and then text.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

enum control_request {
	CONTROL_START,
	CONTROL_PAUSE,
	CONTROL_SNAPSHOT,
	CONTROL_STATUS,
	CONTROL_STOP,
	CONTROL_UNKNOWN
};

enum control_request control_request_named(const char *name);

struct control_socket {
	int fd;
	const char *path;
	ino_t inode;
};

/* The path may be of any length. A socket that nobody listens on is replaced, and nothing else. */
MUST_CHECK struct error *control_socket_listen(struct control_socket *listener, const char *path);

/* A descriptor that does not block, or -1. Only the owner and root get one. */
int control_socket_accept(const struct control_socket *listener);
void control_socket_answer(int fd, bool succeeded, const char *text);
void control_socket_close(struct control_socket *listener);

/* Waits until `deadline_ns` for a recorder to listen there, and then for as long as it takes. */
MUST_CHECK struct error *control_socket_ask(const char *path, const char *request,
					    uint64_t deadline_ns, struct buffer *reply);
