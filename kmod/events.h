/* SPDX-License-Identifier: GPL-2.0-only */
/* A session's events: whether they can be had, and on which hardware counters. */
#ifndef HPROF_EVENTS_H
#define HPROF_EVENTS_H

#include "session.h"

/* Sets the session's `plan`, or refuses. These two need the lock on the list of sessions. */
int hprof_events_plan(struct hprof_session *session, struct hprof_config *config);

/* Refuses with -EBUSY and their names if rivals hold hardware counters, and else returns 0. */
int hprof_refuse_for_rivals(struct hprof_session *session, struct hprof_config *config);

/* Does @other hold hardware counters on any of @session's CPUs? */
static inline bool hprof_is_rival(const struct hprof_session *session,
				  const struct hprof_session *other)
{
	return other->hardware && other->state != HPROF_STOPPED &&
	       cpumask_intersects(session->chosen_cpus, other->chosen_cpus);
}

#endif /* HPROF_EVENTS_H */
