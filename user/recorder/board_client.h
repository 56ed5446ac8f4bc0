/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Calls on a recorder, for libhprof.so and `hprof mark`. These may set errno, and are cancellation
 * points. They allocate nothing.
 */
#pragma once

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "recorder/board_protocol.h"

/* For the answer of the recorder that started the command, and of any other. */
#define BOARD_OWN_PATIENCE_MS 10000
#define BOARD_PATIENCE_MS 200

static inline socklen_t board_address(const char *name, struct sockaddr_un *address)
{
	const size_t length = strnlen(name, BOARD_SOCKET_SIZE - 1);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path + 1, name, length);
	return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

/* Anyone can take a name, so it must be root's or this user's. -1 sets errno. */
static inline int board_connect(const char *name)
{
	struct sockaddr_un address;
	struct ucred peer;
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int code = EACCES;

	if (fd < 0)
		return -1;
	if (connect(fd, &address, board_address(name, &address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		code = errno;
	else if (!peer.uid || peer.uid == geteuid())
		return fd;
	close(fd);
	errno = code;
	return -1;
}

/* Sends the message, with `attached` unless that is -1, and waits until the recorder has acted. */
static inline bool board_call(const char *name, const struct board_message *message, int attached,
			      int patience_ms)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(attached))];
	} control = { .header = { CMSG_LEN(sizeof(attached)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec part = { (void *)message,
			      offsetof(struct board_message, text) + strlen(message->text) + 1 };
	const struct msghdr header = { .msg_iov = &part,
				       .msg_iovlen = 1,
				       .msg_control = &control,
				       .msg_controllen = attached < 0 ? 0 : sizeof(control) };
	struct pollfd answer = { .fd = board_connect(name), .events = POLLIN };
	const uint64_t deadline_ns = monotonic_ns() + patience_ms * NS_PER_MS;

	if (answer.fd < 0)
		return false;
	memcpy(control.bytes + CMSG_LEN(0), &attached, sizeof(attached));

	const bool sent = sendmsg(answer.fd, &header, MSG_NOSIGNAL) >= 0;

	while (sent && poll(&answer, 1, patience_ms) < 0 && errno == EINTR &&
	       monotonic_ns() < deadline_ns)
		continue;
	close(answer.fd);
	return sent;
}

/* The recorder that started this command, or else one that has attached. False if there is none. */
static inline bool board_call_any(const struct board_message *message, int attached)
{
	const char *own = secure_getenv(BOARD_VARIABLE);

	return (own && board_call(own, message, attached, BOARD_OWN_PATIENCE_MS)) ||
	       board_call(BOARD_NAME, message, attached, BOARD_PATIENCE_MS);
}
