/* SPDX-License-Identifier: GPL-2.0-only */
/* One recording, from opening its source to the end of its command. It talks to the user. */
#pragma once

#include "recorder/describe.h"
#include "recorder/experiment.h"
#include "recorder/mpi_preload.h"
#include "recorder/series.h"
#include "recorder/trace_request.h"

/* Where finished files go. Zeroed, nowhere. */
struct delivery {
	const char *destination;

	/* A file or a whole job's directory, with the command's status if it has ended. */
	void (*hand_over)(void *context, const char *path, int status);
	void (*finish)(void *context); /* after the command's end */
	void *context;
};

struct session_options {
	struct source_request request;
	struct error *(*open_source)(struct source_request *request, struct source **source);
	struct run_labels labels;
	const char *output;
	struct experiment_request experiment;
	struct rotation rotation;
	const char *control;  /* the path of its socket, or NULL */
	uint64_t duration_ns; /* 0 for no limit */
	uint64_t live_ns;     /* for a live view: how often to flush. No summary is said */
	bool embed, quiet, dry_run;
	struct trace_request trace;
	enum mpi_choice mpi;
	struct delivery delivery;

	/* For the command, as recorder/environment.h takes them. Either may be NULL. */
	const char *const *preloads;
	char *const *settings;
};

static inline bool session_has_many_files(const struct session_options *options)
{
	return options->rotation.enabled || options->control;
}

/* Returns the exit status: the command's, or 1 if that is 0 and the recording failed. */
int session_run(struct session_options *options);
