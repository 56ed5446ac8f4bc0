/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that the recorders and hprof upload share. */
#pragma once

#include "base/error.h"
#include "upload/options.h"

/* Values for getopt_long(), clear of the commands' own. */
enum {
	OPTION_UPLOAD_URL = 1024,
	OPTION_UPLOAD_WITH,
	OPTION_UPLOAD_TIMEOUT,
	OPTION_TOKEN_FILE,
	OPTION_SPOOL,
	OPTION_SPOOL_SIZE,
};

/* clang-format off */
#define SPOOL_OPTIONS \
	{ "token-file", required_argument, NULL, OPTION_TOKEN_FILE }, \
	{ "spool", required_argument, NULL, OPTION_SPOOL }, \
	{ "spool-size", required_argument, NULL, OPTION_SPOOL_SIZE }
/* clang-format on */

#define SPOOL_OPTIONS_HELP                                                                    \
	"      --token-file FILE   the server's token; by default it is HPROF_TOKEN\n"        \
	"      --spool DIR         where runs wait for the server (default\n"                 \
	"                          ~/.local/state/hprof/spool, or root's /var/spool/hprof)\n" \
	"      --spool-size SIZE   the most that may wait there (default 1G)\n"

static inline bool is_upload_option(int option)
{
	return option >= OPTION_UPLOAD_URL && option <= OPTION_SPOOL_SIZE;
}

/* `flag` is the option's name, for errors. */
MUST_CHECK struct error *upload_options_take(struct upload_options *options, int option,
					     const char *flag, const char *value);

void upload_options_free(struct upload_options *options);
