/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that hprofd and `hprof record` share. */
#pragma once

#include "base/vector.h"
#include "cmd/settings.h"
#include "recorder/session.h"
#include "upload/options.h"

#define RECORD_GO_ON (-1)

/* The first lines of both programs' lists of options. */
extern const char record_options_help[];

struct record_options {
	bool reads_variables; /* for the caller to set */
	struct settings settings;
	struct buffer configuration;
	struct session_options session;
	const char *source; /* as typed, or NULL */
	VECTOR(struct recording_tag) tags;
	bool without_auto_tags;
	struct upload_options upload;
	cpu_set_t *cpus;
	char *cgroup;
	struct buffer output; /* if it is not as typed */
};

/* Returns RECORD_GO_ON, or an exit status once it has printed the help or a complaint. */
int record_options_parse(int argc, char **argv, const char *program, void (*print_help)(void),
			 struct record_options *options);

/* Chooses the source as `hprof record` does, and records. Returns the exit status. */
int record_run(struct record_options *options);

/* The same, once the source is chosen. */
int record_session_run(struct record_options *options);

void record_options_free(struct record_options *options);
