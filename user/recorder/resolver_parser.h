/* SPDX-License-Identifier: GPL-2.0-only */
/* The recorder's side of a parser. Nothing that a parser says is trusted. */
#pragma once

#include <time.h>

#include "recorder/resolver.h"
#include "recorder/resolver_channel.h"
#include "recorder/resolver_roots.h"
#include "recorder/resolver_spawner.h"

/* One thread's parser process, which is replaced after any problem. */
struct parser {
	const struct spawner *spawner;
	pthread_mutex_t lock; /* for changing the rest, and for other threads to read it */
	int channel, leash;   /* -1 while there is no process */
	clockid_t clock;      /* of its CPU time, or 0 */
	bool interrupted;
};

struct parse_request {
	enum message_type type;
	const char *path;
	int fd, second_fd;	       /* they stay the caller's; the second may be -1 */
	const struct root_list *roots; /* for debug files, or NULL */

	/* Optional: called with a valid table, while the parser goes on to the symbols. */
	void (*table_ready)(struct parse_request *request, const struct resolver_block *table);
	int *debug_fd; /* optional: receives the image's debug file, if one is found */

	/* For ASK_COMPANIONS. The descriptor stays the caller's. */
	void (*companion_found)(struct parse_request *request, const char *name, int fd);
};

void parser_init(struct parser *parser, const struct spawner *spawner);

/* Does nothing if it is running. */
MUST_CHECK struct error *parser_start(struct parser *parser);
void parser_stop(struct parser *parser);

/* Adds images to `result`, also when it fails. `result->problem` is left alone. */
MUST_CHECK struct error *parser_run(struct parser *parser, struct parse_request *request,
				    struct resolver_result *result);

/* From any thread. While it is set, parser_start() and parser_run() fail, at once. */
void parser_set_interrupted(struct parser *parser, bool interrupted);

/* From any thread. It changes while the parser is getting somewhere. */
uint64_t parser_cpu_ns(struct parser *parser);

/* Frees the images, and leaves none. */
void resolver_result_drop_images(struct resolver_result *result);
