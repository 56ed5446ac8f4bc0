/* SPDX-License-Identifier: GPL-2.0-only */
/* Each long option of hprof record has a variable: --trace-buffer has HPROF_TRACE_BUFFER. */
#pragma once

#include <getopt.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

enum setting_origin {
	SETTING_DEFAULT,
	SETTING_VARIABLE,
	SETTING_FLAG,
};

struct setting {
	const struct option *option;   /* NULL for a variable that has no flag */
	const struct option *negation; /* such as --no-mpi, or NULL */
	char variable[48];
	const char *usual; /* the default in words, or "" */
	enum setting_origin origin;
	struct buffer value; /* as the variable would have it */
};

/* Zeroed, it is empty, and notes nothing. */
struct settings {
	VECTOR(struct setting) all;
};

MUST_CHECK struct error *settings_init(struct settings *settings, const struct option *options);

/* `value` is NULL for a flag that has none. */
void settings_note_flag(struct settings *settings, const char *name, const char *value);

typedef struct error *settings_taker(void *context, int option, const char *value);

/* After the flags: takes each variable that no flag has overruled. */
MUST_CHECK struct error *settings_take_variables(struct settings *settings, settings_taker *apply,
						 void *context);

/* Of each variable that begins with HPROF_ and means nothing. */
void settings_warn_of_strangers(const struct settings *settings);

/* Appends a script for sh that sets them all. */
void settings_put_script(const struct settings *settings, struct buffer *to);

/* Appends its value, if any, without the blanks around it. */
void settings_put_variable(struct buffer *to, const char *variable);

void settings_free(struct settings *settings);
