/* SPDX-License-Identifier: GPL-2.0-only */
/* What a session knows of executable mappings, their files and their unwind tables. */
#ifndef HPROF_MAPS_H
#define HPROF_MAPS_H

#include "session.h"

/*
 * These sleep. Creating needs the rings and the followed processes, since MAP records flow at once.
 * None is written after stopping. Both that and destroying may be repeated, and may follow a
 * failed creation. Destroying unpins every file: no sample, hook or request may be running.
 */
int hprof_maps_create(struct hprof_session *session, struct hprof_config *config);
void hprof_maps_stop(struct hprof_session *session);
void hprof_maps_destroy(struct hprof_session *session);

/* The fork tracepoint, for a followed child, between creation and destruction. */
void hprof_maps_fork(struct hprof_session *session, struct task_struct *parent,
		     struct task_struct *child);

/* Requests. They sleep, and take no lock of the session's. */
int hprof_maps_scan(struct hprof_session *session, struct hprof_scan *scan);
int hprof_maps_open_file(struct hprof_session *session, const struct hprof_file_request *request);
int hprof_maps_release_file(struct hprof_session *session,
			    const struct hprof_file_request *request);
int hprof_maps_upload_table(struct hprof_session *session, const struct hprof_upload *upload);

#endif /* HPROF_MAPS_H */
