/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The open connections, each with the time by which it must have done its part. One that dawdles is
 * cut off, and when there are many, a newcomer displaces one that has yet to make a request.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/list.h"

#define CLIENTS_MOST 512

enum client_state {
	CLIENT_ASKING,	/* it is idle, or sends its headers */
	CLIENT_SENDING, /* its body */
	CLIENT_WAITING, /* for us */
	CLIENT_READING, /* the answer */
	CLIENT_CUT_OFF,
};

struct client;

struct clients {
	pthread_mutex_t lock;
	struct list all; /* by the time of their last change of state */
	size_t count;
	uint64_t patience_ns;
};

/* NULL if memory ran out, which the other functions accept. */
struct client *clients_add(struct clients *clients, int fd);
void clients_remove(struct clients *clients, struct client *client);

/* `bytes` are those that it is about to read. */
void clients_enter(struct clients *clients, struct client *client, enum client_state state,
		   uint64_t bytes);
void clients_credit(struct clients *clients, struct client *client, uint64_t bytes_sent);

/* Cuts off those that are late. Returns how many are in the middle of a request. */
size_t clients_sweep(struct clients *clients);
