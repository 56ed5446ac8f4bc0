/* SPDX-License-Identifier: GPL-2.0-only */
/* What the recorder and a parser say to each other, over a socket that keeps messages apart. */
#pragma once

#include <limits.h>

#include "image/identity.h"

enum message_type {
	/* Requests. For an image, `text` is its path and `number` counts the roots to search. */
	ASK_IDENTITY,
	ASK_COMPANIONS, /* the identity too */
	ASK_SYMBOLS,
	ASK_TABLE_AND_SYMBOLS,
	ASK_KERNEL,   /* with /proc/kallsyms, and /proc/modules if there is one */
	ASK_PERF_MAP, /* `text` names it */

	/* To the spawner, with a channel and a leash. */
	ASK_PARSER,
	ASK_VDSO32, /* its child sends one message, with a memfd if it can */

	/* A parser wants the path in `text`, under root `number`. The answer may bring no file. */
	SAY_OPEN,
	ANSWER_OPEN,

	SAY_READY,	/* its first message: `number` is its PID */
	SAY_DEBUG_FILE, /* the file that was opened last is the image's debug file */
	SAY_COMPANION,	/* it is a companion of the debug file, under the name in `text` */
	SAY_IMAGE,	/* begins an image, with its name in `text` and its kind in `number` */
	SAY_TABLE,	/* these two bring a sealed memfd, or else `end` bytes follow in pieces */
	SAY_SYMBOLS,
	SAY_PROBLEM, /* `number` is its code */
	SAY_DONE,
};

struct channel_message {
	uint32_t type, number;
	uint64_t start, end, base;
	struct image_id id;
	char text[PATH_MAX];
};

/* Those in use come first, and the rest are -1. */
struct channel_fds {
	int fds[2];
};

#define NO_CHANNEL_FDS ((struct channel_fds){ { -1, -1 } })

void channel_fds_close(struct channel_fds *fds);

/* `text` may be NULL, and is cut to fit. */
void channel_compose(struct channel_message *message, enum message_type type, uint32_t number,
		     const char *text);

/* The descriptors, which may be -1, stay the caller's. False if the other end has gone. */
bool channel_send(int channel, const struct channel_message *message, int fd, int second_fd);

/* False if the other end has gone, or sent no valid message. The text is terminated. */
bool channel_receive(int channel, struct channel_message *message, struct channel_fds *fds);

/* Bare bytes, as many messages as it takes. */
bool channel_send_pieces(int channel, const void *bytes, size_t size);
bool channel_receive_pieces(int channel, void *bytes, size_t size);
