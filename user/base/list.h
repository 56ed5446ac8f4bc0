/* SPDX-License-Identifier: GPL-2.0-only */
/* Doubly linked lists whose links live inside their items. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/* Zeroed, it is in no list. */
struct link {
	struct link *previous, *next;
};

/* Zeroed, it is empty. */
struct list {
	struct link *first, *last;
};

static inline void list_append(struct list *list, struct link *link)
{
	*link = (struct link){ list->last, NULL };
	*(list->last ? &list->last->next : &list->first) = link;
	list->last = link;
}

/* The link is in this list or in none. */
static inline bool list_holds(const struct list *list, const struct link *link)
{
	return link->previous || list->first == link;
}

static inline void list_remove(struct list *list, struct link *link)
{
	*(link->previous ? &link->previous->next : &list->first) = link->next;
	*(link->next ? &link->next->previous : &list->last) = link->previous;
	*link = (struct link){ 0 };
}

/* The item that holds a link, or NULL for no link. */
#define list_item(link, type, member) ((link) ? container_of(link, type, member) : NULL)
