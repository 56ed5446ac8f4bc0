// SPDX-License-Identifier: GPL-2.0-only
/* Accepts connections, each of which brings at most one message. */
#include "source/signal_inbox.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Anyone may connect, and say nothing. */
#define MAX_SILENT 256

struct error *signal_inbox_open(struct signal_inbox *inbox, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);

	inbox->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (inbox->fd < 0 ||
	    bind(inbox->fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length) ||
	    listen(inbox->fd, SOMAXCONN))
		return error_os(errno, "cannot create a local socket");
	return NULL;
}

static void drop_letter(struct signal_letter *letter)
{
	for (size_t i = 0; i < ARRAY_SIZE(letter->fds); i++)
		drop_fd(&letter->fds[i]);
}

/* Closes the connection, unless it has said nothing yet. */
static struct error *receive(struct signal_inbox *inbox, int *fd, struct signal_job *job)
{
	SCOPED(drop_letter) struct signal_letter letter = { .bytes = inbox->bytes };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(letter.fds))];
	} control;
	struct iovec part = { inbox->bytes, sizeof(inbox->bytes) };
	struct msghdr header = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	struct ucred sender = { 0 };
	ssize_t size = recvmsg(*fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	memset(letter.fds, -1, sizeof(letter.fds));
	if (size < 0 && errno == EAGAIN)
		return NULL;
	if (size >= 0 && CMSG_FIRSTHDR(&header) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(letter.fds, control.bytes + CMSG_LEN(0),
		       control.header.cmsg_len - CMSG_LEN(0));
	getsockopt(*fd, SOL_SOCKET, SO_PEERCRED, &sender, &(socklen_t){ sizeof(sender) });
	drop_fd(fd);
	letter.sender = sender.pid;
	letter.size = MAX(size, 0);
	return signal_job_receive(job, &letter);
}

static struct error *ask_silent(struct signal_inbox *inbox, struct signal_job *job)
{
	struct error *error = NULL;
	size_t kept = 0;

	vector_for_each(fd, &inbox->silent) {
		error = error ?: receive(inbox, fd, job);
		if (*fd >= 0 && inbox->silent.items + inbox->silent.count - fd > MAX_SILENT)
			drop_fd(fd);
		if (*fd >= 0)
			inbox->silent.items[kept++] = *fd;
	}
	inbox->silent.count = kept;
	return error;
}

struct error *signal_inbox_empty(struct signal_inbox *inbox, struct signal_job *job)
{
	/* No more can have been waiting, and a busy job must not keep the recorder here. */
	for (int i = 0; i <= SOMAXCONN; i++) {
		SCOPED(drop_fd) int fd = accept4(inbox->fd, NULL, NULL, SOCK_CLOEXEC);

		/* Whatever this sender said before is there by now. */
		TRY(ask_silent(inbox, job));
		if (fd < 0)
			break;
		TRY_ALLOC(vector_push(&inbox->silent, fd));
		fd = -1;
	}
	return NULL;
}

void signal_inbox_close(struct signal_inbox *inbox)
{
	vector_for_each(fd, &inbox->silent)
		drop_fd(fd);
	vector_free(&inbox->silent);
	drop_fd(&inbox->fd);
}
