/* SPDX-License-Identifier: GPL-2.0-only */
/* The letters that end an event's name: u, k, p and P. */
#pragma once

#include "events/event.h"

/* Cuts them off the end of `text`, and sets the event's fields. Other colons are a vendor's. */
void modifiers_take(char *text, struct event *event);

/* Names it BASE:u, or with a `pmu` PMU/BASE/u, by its fields. `base` may be in the event. */
void modifiers_name(struct event *event, const char *pmu, const char *base);
