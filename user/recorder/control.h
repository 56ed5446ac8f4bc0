/* SPDX-License-Identifier: GPL-2.0-only */
/* Serves `hprof control`: each request is answered once it has taken effect. */
#pragma once

#include "recorder/recorder.h"

struct control;

/* The socket exists from here on, and its clients wait for control_serve(). */
MUST_CHECK struct error *control_open(const char *path, struct control **control);

/* After each step of the recorder. */
MUST_CHECK struct error *control_serve(struct control *control, struct loop *loop,
				       struct recorder *recorder);

bool control_wants_stop(const struct control *control);

/* For recorder_setup.file_done. */
void control_file_done(struct control *control, uint32_t number, const char *path);

/* Before the recorder and the loop are closed. It removes the socket. */
void control_stop_serving(struct control *control);

/* Answers whoever waits for the end, with `failure` unless that is NULL. */
void control_close(struct control *control, const char *failure);
