/* SPDX-License-Identifier: GPL-2.0-only */
/* The CPUs and the cgroup to which a session keeps. */
#ifndef HPROF_FILTER_H
#define HPROF_FILTER_H

#include "session.h"

/* These sleep. Freeing may follow a failure. */
int hprof_filter_create(struct hprof_session *session, struct hprof_config *config);
void hprof_filter_free(struct hprof_session *session);

#endif /* HPROF_FILTER_H */
