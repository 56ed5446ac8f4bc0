// SPDX-License-Identifier: GPL-2.0-only
/* Matches each function once, and hands the result down the tree. */
#include "profile/stack_filter.h"

#include "base/progress.h"
#include "profile/filter.h"

/* regcomp() recurses on groups, and copies what is repeated by {N}. */
#define MAX_PATTERN_SIZE 4096
#define MAX_REPETITIONS 1000

enum {
	FOCUSED = 1 << 0,
	IGNORED = 1 << 1
};

/* The product of the counts in braces bounds the copies, however they nest. */
static bool repeats_too_often(const char *text)
{
	double product = 1;

	while ((text = strchr(text, '{'))) {
		char *end;
		double least = (double)strtoul(text + 1, &end, 10);
		double most = *end == ',' ? (double)strtoul(end + 1, &end, 10) : 0;

		product *= MAX(MAX(least, most), 1.0);
		text = end;
	}
	return product > MAX_REPETITIONS;
}

struct error *name_pattern_set(struct name_pattern *pattern, const char *option, const char *text)
{
	char cause[128];

	if (pattern->text)
		return error_new("%s is given twice; join the patterns with |", option);
	if (strlen(text) > MAX_PATTERN_SIZE || repeats_too_often(text))
		return error_new("%s takes at most %d bytes, and %d repetitions in braces", option,
				 MAX_PATTERN_SIZE, MAX_REPETITIONS);

	int code = regcomp(&pattern->compiled, text, REG_EXTENDED | REG_NOSUB);

	if (!code) {
		pattern->text = text;
		return NULL;
	}
	regerror(code, &pattern->compiled, cause, sizeof(cause));
	return error_new("%s '%s' is no regular expression: %s", option, text, cause);
}

static bool matches(const struct name_pattern *pattern, const struct profile_function *function)
{
	return pattern->text && !function->is_loop &&
	       !regexec(&pattern->compiled, function->name, 0, NULL, 0);
}

/* As a pattern, the name [libm.so.6] would be a set of letters, and match nearly everything. */
static bool is_a_name(const struct profile *profile, const struct name_pattern *pattern)
{
	if (!pattern->text || !strpbrk(pattern->text, "[(*+|"))
		return false;
	interned_for_each(function, &profile->functions)
		if (!strcmp(pattern->text, function->name))
			return true;
	return false;
}

static bool mark_functions(const struct profile *profile, const struct name_pattern *pattern,
			   uint8_t mark, uint8_t *marks)
{
	bool literal = is_a_name(profile, pattern), any = false;

	interned_for_each(function, &profile->functions) {
		if (literal ? strcmp(pattern->text, function->name) : !matches(pattern, function))
			continue;
		marks[function - profile->functions.items] |= mark;
		any = true;
	}
	return any || !pattern->text;
}

static struct error *mark_frames(const struct profile *profile, const struct stack_filter *filter,
				 uint8_t *by_frame)
{
	SCOPED(drop_memory) uint8_t *by_function = calloc(profile->functions.count + 1, 1);
	const char *in_vain = NULL;

	TRY_ALLOC(by_function);
	if (!mark_functions(profile, &filter->ignore, IGNORED, by_function))
		in_vain = filter->ignore.text;
	if (!mark_functions(profile, &filter->focus, FOCUSED, by_function))
		in_vain = filter->focus.text;
	if (in_vain)
		return error_new(
			"no function in %s matches '%s'; hprof report --inline --children lists those that it has",
			profile->path, in_vain);
	for (size_t number = 1; number < profile->frames.count; number++) {
		const struct profile_frame *frame = &profile->frames.items[number];

		for (uint32_t i = 0; i < frame->scope_count; i++)
			by_frame[number] |=
				by_function[profile_scopes_of(profile, frame)[i].function];
	}
	return NULL;
}

struct error *profile_filter_stacks(const struct profile *profile,
				    const struct stack_filter *filter, bool **nodes)
{
	*nodes = NULL;
	if (!filter->focus.text && !filter->ignore.text && !filter->images)
		return NULL;

	SCOPED(drop_memory) uint8_t *by_frame = calloc(profile->frames.count + 1, 1);
	SCOPED(drop_memory) uint8_t *by_node = calloc(profile->nodes.count + 1, 1);
	SCOPED(drop_memory) bool *listed = calloc(profile->images.count + 1, sizeof(*listed));
	SCOPED(drop_memory) bool *passes = calloc(profile->nodes.count + 1, sizeof(*passes));
	uint8_t wanted = filter->focus.text ? FOCUSED : 0;

	TRY_ALLOC(by_frame && by_node && listed && passes);
	progress_begin(0, "choosing stacks");
	TRY(profile_check_image_list(profile, filter->images));
	TRY(mark_frames(profile, filter, by_frame));
	for (size_t image = 1; image < profile->images.count; image++)
		listed[image] =
			profile_image_is_listed(&profile->images.items[image], filter->images);
	passes[0] = !wanted && !filter->images;
	for (size_t number = 1; number < profile->nodes.count; number++) {
		const struct profile_node *node = &profile->nodes.items[number];

		by_node[number] = by_node[node->parent] | by_frame[node->frame];
		passes[number] = by_node[number] == wanted &&
				 listed[profile->frames.items[node->frame].image];
	}
	*nodes = take(passes);
	return NULL;
}

void stack_filter_free(struct stack_filter *filter)
{
	if (filter->focus.text)
		regfree(&filter->focus.compiled);
	if (filter->ignore.text)
		regfree(&filter->ignore.compiled);
}
