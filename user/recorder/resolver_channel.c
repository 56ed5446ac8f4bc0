// SPDX-License-Identifier: GPL-2.0-only
/* Messages that carry descriptors. */
#include "recorder/resolver_channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/macros.h"
#include "base/scoped.h"

#define TEXT_AT offsetof(struct channel_message, text)
#define PIECE_SIZE (32 * KIB)

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(struct channel_fds))];
};

void channel_fds_close(struct channel_fds *fds)
{
	for (size_t i = 0; i < ARRAY_SIZE(fds->fds); i++)
		drop_fd(&fds->fds[i]);
}

void channel_compose(struct channel_message *message, enum message_type type, uint32_t number,
		     const char *text)
{
	size_t length = text ? strnlen(text, sizeof(message->text) - 1) : 0;

	memset(message, 0, TEXT_AT);
	message->type = type;
	message->number = number;
	if (length)
		memcpy(message->text, text, length);
	message->text[length] = '\0';
}

bool channel_send(int channel, const struct channel_message *message, int fd, int second_fd)
{
	struct iovec part = { (void *)message, TEXT_AT + strlen(message->text) + 1 };
	struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1 };
	union control control = { .room = { 0 } };

	if (fd >= 0) {
		const int fds[] = { fd, second_fd };
		size_t size = second_fd < 0 ? sizeof(fd) : sizeof(fds);

		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(size);
		control.header.cmsg_len = CMSG_LEN(size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), fds, size);
	}
	return TEMP_FAILURE_RETRY(sendmsg(channel, &header, MSG_NOSIGNAL)) >= 0;
}

bool channel_receive(int channel, struct channel_message *message, struct channel_fds *fds)
{
	struct iovec part = { message, sizeof(*message) };
	union control control;
	struct msghdr header = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC));
	struct cmsghdr *rights = size < 0 ? NULL : CMSG_FIRSTHDR(&header);

	*fds = NO_CHANNEL_FDS;
	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(rights), MIN(rights->cmsg_len - CMSG_LEN(0), sizeof(*fds)));
	if (size > (ssize_t)TEXT_AT && !message->text[size - TEXT_AT - 1] &&
	    !(header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return true;
	channel_fds_close(fds);
	return false;
}

bool channel_send_pieces(int channel, const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += PIECE_SIZE)
		if (TEMP_FAILURE_RETRY(write(channel, (const char *)bytes + at,
					     MIN(size - at, PIECE_SIZE))) < 0)
			return false;
	return true;
}

bool channel_receive_pieces(int channel, void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += PIECE_SIZE) {
		size_t piece = MIN(size - at, PIECE_SIZE);

		if (TEMP_FAILURE_RETRY(read(channel, (char *)bytes + at, piece)) != (ssize_t)piece)
			return false;
	}
	return true;
}
