// SPDX-License-Identifier: GPL-2.0-only
/* A time-out for silence alone would let a byte now and then hold a connection for good. */
#include "web/clients.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"

#define NS_PER_BYTE (NS_PER_S / (8 * KIB)) /* the slowest transfer that is tolerated */

struct client {
	struct link link;
	int fd;
	enum client_state state;
	uint64_t deadline_ns;
};

static struct client *client_of(struct link *link)
{
	return list_item(link, struct client, link);
}

static void cut_off(struct clients *clients, struct client *client)
{
	shutdown(client->fd, SHUT_RDWR);
	client->state = CLIENT_CUT_OFF;
	clients->count--;
}

static void displace_one(struct clients *clients)
{
	for (struct link *link = clients->all.first; link; link = link->next) {
		if (client_of(link)->state == CLIENT_ASKING) {
			cut_off(clients, client_of(link));
			return;
		}
	}
}

struct client *clients_add(struct clients *clients, int fd)
{
	struct client *client = malloc(sizeof(*client));

	if (!client)
		return NULL;
	*client = (struct client){ .fd = fd, .deadline_ns = monotonic_ns() + clients->patience_ns };
	pthread_mutex_lock(&clients->lock);
	list_append(&clients->all, &client->link);
	if (++clients->count > CLIENTS_MOST)
		displace_one(clients);
	pthread_mutex_unlock(&clients->lock);
	return client;
}

void clients_remove(struct clients *clients, struct client *client)
{
	if (!client)
		return;
	pthread_mutex_lock(&clients->lock);
	list_remove(&clients->all, &client->link);
	clients->count -= client->state != CLIENT_CUT_OFF;
	pthread_mutex_unlock(&clients->lock);
	free(client);
}

void clients_enter(struct clients *clients, struct client *client, enum client_state state,
		   uint64_t bytes)
{
	pthread_mutex_lock(&clients->lock);
	if (client && client->state != CLIENT_CUT_OFF) {
		client->state = state;
		client->deadline_ns = monotonic_ns() + clients->patience_ns + bytes * NS_PER_BYTE;
		list_remove(&clients->all, &client->link);
		list_append(&clients->all, &client->link);
	}
	pthread_mutex_unlock(&clients->lock);
}

/* A quick start buys no right to a long trickle. */
void clients_credit(struct clients *clients, struct client *client, uint64_t bytes_sent)
{
	pthread_mutex_lock(&clients->lock);
	if (client)
		client->deadline_ns = MIN(client->deadline_ns + bytes_sent * NS_PER_BYTE,
					  monotonic_ns() + clients->patience_ns);
	pthread_mutex_unlock(&clients->lock);
}

size_t clients_sweep(struct clients *clients)
{
	uint64_t now_ns = monotonic_ns();
	size_t busy = 0;

	pthread_mutex_lock(&clients->lock);
	for (struct link *link = clients->all.first; link; link = link->next) {
		struct client *client = client_of(link);

		if (client->state == CLIENT_CUT_OFF)
			continue;
		if (client->state != CLIENT_WAITING && now_ns > client->deadline_ns)
			cut_off(clients, client);
		else
			busy += client->state != CLIENT_ASKING;
	}
	pthread_mutex_unlock(&clients->lock);
	return busy;
}
