/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A filter as filter_file.h compiles it: one block of bytes with no pointers. Programs and
 * `hprof score` judge regions with this same code, which allocates nothing and knows no locale.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "recorder/glob.h"

#define FILTER_VARIABLE "HPROF_RECORDER_FILTER" /* the path of the block */
#define FILTER_MAGIC UINT64_C(0x01746c6966727068)
#define FILTER_SPELLINGS 3

enum filter_subject {
	FILTER_FILE,
	FILTER_NAME,
	FILTER_SYMBOL
};

struct filter_rule {
	uint32_t text;	/* its offset in the block */
	uint32_t order; /* from 1; the greatest that matches holds */
	uint8_t subject, excludes;
};

/* Rules without wildcards come first, unescaped and sorted by subject, text and falling order. */
struct filter_rules {
	uint64_t magic;
	uint32_t literal_count, count;
	struct filter_rule rules[];
};

struct filter_names {
	const char *symbol;
	const char *spellings[FILTER_SPELLINGS]; /* as the source may have it; "" if unused */
	const char *file;			 /* "" if unknown */
};

static inline int filter_compare_rule(const struct filter_rules *filter,
				      const struct filter_rule *rule, enum filter_subject subject,
				      const char *text)
{
	return (int)rule->subject - (int)subject ?: strcmp((const char *)filter + rule->text, text);
}

/* The last rule that matches `text`, or `last` if that is later. */
static inline struct filter_rule filter_match(const struct filter_rules *filter,
					      enum filter_subject subject, const char *text,
					      struct filter_rule last)
{
	const struct filter_rule *rules = filter->rules;
	uint32_t low = 0, high = filter->literal_count;

	if (!text || !*text)
		return last;
	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;

		if (filter_compare_rule(filter, &rules[middle], subject, text) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < filter->literal_count && rules[low].order > last.order &&
	    !filter_compare_rule(filter, &rules[low], subject, text))
		last = rules[low];
	for (uint32_t i = filter->count;
	     i-- > filter->literal_count && rules[i].order > last.order;)
		if (rules[i].subject == subject &&
		    glob_matches((const char *)filter + rules[i].text, text))
			return rules[i];
	return last;
}

/* `filter` may be NULL. An excluded file beats an included name. */
static inline bool filter_excludes(const struct filter_rules *filter,
				   const struct filter_names *names)
{
	struct filter_rule last = { 0 };

	if (!filter)
		return false;
	if (filter_match(filter, FILTER_FILE, names->file, last).excludes)
		return true;
	for (int i = 0; i < FILTER_SPELLINGS; i++)
		last = filter_match(filter, FILTER_NAME, names->spellings[i], last);
	return filter_match(filter, FILTER_SYMBOL, names->symbol, last).excludes;
}
