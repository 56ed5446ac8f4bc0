/* SPDX-License-Identifier: GPL-2.0-only */
/* The parameters of a request. Every error here has the code EINVAL, and names the parameter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define QUERY_MAX_BYTES (16 * KIB)
#define QUERY_MAX_PARAMETERS 64

/* Zeroed, it is empty. */
struct query {
	struct query_parameter {
		const char *name, *value;
	} parameters[QUERY_MAX_PARAMETERS];
	size_t count;
	char *decoded;
};

/* Fills the empty `query` from what follows a URL's question mark, as a=1&b=x%20y. */
MUST_CHECK struct error *query_parse(struct query *query, const char *text);

/* Also serves as SCOPED(query_free). */
void query_free(struct query *query);

/* The last value of that name, or NULL. An empty one counts as none, as forms send those. */
const char *query_text(const struct query *query, const char *name);
MUST_CHECK struct error *query_required(const struct query *query, const char *name,
					const char **text);

/* These leave the result as it is if the parameter is absent, so set the default first. */
MUST_CHECK struct error *query_count(const struct query *query, const char *name, uint64_t most,
				     uint64_t *count);
MUST_CHECK struct error *query_real(const struct query *query, const char *name, double least,
				    double most, double *real);
MUST_CHECK struct error *query_flag(const struct query *query, const char *name, bool *flag);

/* `words` ends with NULL. */
MUST_CHECK struct error *query_word(const struct query *query, const char *name,
				    const char *const *words, unsigned int *index);

/* Refuses names that are in neither list, each of which has spaces between or is NULL. */
MUST_CHECK struct error *query_check_names(const struct query *query, const char *names,
					   const char *more_names);
