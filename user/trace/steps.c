// SPDX-License-Identifier: GPL-2.0-only
#include "trace/steps.h"

#define HASH_PRIME 0x9e3779b97f4a7c15

static uint64_t hash_number(uint64_t hash, uint64_t number)
{
	hash = (hash ^ number) * HASH_PRIME + 1;
	return hash ^ hash >> 32;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	do
		hash = hash_number(hash, (uint8_t)*text);
	while (*text++);
	return hash;
}

static uint64_t code_of(const struct steps *steps, const struct step *step)
{
	uint64_t region = step_at(steps, step_at(steps, step->parent)->region)->id;

	if (step->kind == STEP_MPI || step->kind == STEP_REGION)
		return step->id;
	if (step->kind == STEP_UNSAMPLED)
		return hash_number(region, STEP_UNSAMPLED);
	return hash_text(region, step->name);
}

uint32_t steps_add(struct steps *steps, uint32_t parent, enum step_kind kind, const char *name,
		   const char *file, uint32_t line)
{
	const struct step *above = step_at(steps, parent);
	uint64_t id = hash_text(hash_text(hash_number(above->id, kind), name), file);
	struct step fresh = {
		.id = hash_number(id, line) ?: 1,
		.line = line,
		.parent = parent,
		.region = above->region,
		.kind = kind,
		.is_instrumented = above->is_instrumented || kind == STEP_INSTRUMENTED,
	};
	uint32_t number = intern(&steps->all, &fresh, id);
	struct step *step = number ? &steps->all.items[number] : NULL;

	if (step && !step->name) {
		step->file = strings_intern(&steps->strings, file);
		step->name = step->file ? strings_intern(&steps->strings, name) : NULL;
		if (step->name)
			step->code = code_of(steps, step);
		if (kind == STEP_REGION)
			step->region = number;
	}
	if (step && step->name)
		return number;
	steps->failed = true;
	return 0;
}

const char *step_put(struct buffer *to, const struct steps *steps, uint32_t number)
{
	const struct step *step = step_at(steps, number), *source = step_source(steps, number);

	buffer_printf(to, "%s%s", step->kind == STEP_REGION ? "region " : "",
		      step->name ?: "other code");
	if (source != step && source->name)
		buffer_printf(to, " in %s%s", source->kind == STEP_REGION ? "region " : "",
			      source->name);
	if (step_has_offset(source))
		buffer_printf(to, "+%s", source->file);
	if (source->line)
		buffer_printf(to, " (%s:%u)", basename(source->file), source->line);
	return buffer_text(to);
}

void steps_free(struct steps *steps)
{
	interned_free(&steps->all);
	strings_free(&steps->strings);
}
