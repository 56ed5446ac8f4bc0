// SPDX-License-Identifier: GPL-2.0-only
/* Names are known by their hashes, so that equal frames of two runs have equal offsets. */
#include "formats/builder.h"

#include <xxhash.h>

static const char *or_empty(const char *text)
{
	return text ?: "";
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text, strlen(text), seed);
}

struct error *builder_begin(struct builder *builder, const struct recording_run *run)
{
	const struct import *import = builder->import;
	struct recording_event events[RECORDING_MAX_EVENTS];
	struct recording_run whole = *run;
	const char **texts[] = { &whole.host,	      &whole.cpu_model, &whole.kernel, &whole.cpus,
				 &whole.architecture, &whole.recorder,	&whole.cgroup };

	if (!run->event_count)
		return error_new(
			"the %s file %s has no metric; give a profile that measured something",
			import->what, import->name);
	if (run->event_count > RECORDING_MAX_EVENTS)
		return error_new(
			"the %s file %s has %zu metrics, and the limit is %d; have its tool write fewer",
			import->what, import->name, run->event_count, RECORDING_MAX_EVENTS);
	for (size_t i = 0; i < run->event_count; i++) {
		events[i] = run->events[i];
		events[i].name = or_empty(events[i].name);
		events[i].unit = events[i].unit && *events[i].unit ? events[i].unit : "events";
		events[i].part_of = or_empty(events[i].part_of);
		events[i].summed |= events[i].exact;
		builder->is_summed[i] = events[i].summed;
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = or_empty(*texts[i]);
	whole.events = events;
	whole.source = whole.source ?: "import";
	whole.backend = whole.backend ?: import->what;
	TRY(IMPORT_VISIT(import, run, &whole));
	return IMPORT_VISIT(import, segment);
}

struct error *builder_thread(struct builder *builder, const struct recording_thread *thread,
			     uint32_t *number)
{
	struct recording_thread whole = *thread;

	whole.process_name = or_empty(whole.process_name);
	whole.name = or_empty(whole.name);
	*number = ++builder->thread_count;
	return IMPORT_VISIT(builder->import, thread, &whole);
}

struct error *builder_image(struct builder *builder, enum image_kind kind, const char *path,
			    const struct image_id *id, uint32_t *number)
{
	struct recording_image image = { .kind = kind, .path = or_empty(path), .problem = "" };

	if (id)
		image.id = *id;

	uint64_t key = hash_text(image.path, kind);
	uint64_t subkey = XXH3_64bits(image.id.bytes, image.id.size);

	*number = map_get(&builder->images, key, subkey);
	if (*number)
		return NULL;
	*number = image.number = ++builder->image_count;
	TRY_ALLOC(map_put(&builder->images, key, subkey, *number));
	return IMPORT_VISIT(builder->import, image, &image);
}

static uint64_t subkey_of(const struct recording_frame *frame)
{
	return (uint64_t)frame->image << 1 | frame->guessed;
}

struct error *builder_frame(struct builder *builder, const struct recording_frame *frame,
			    uint32_t *number)
{
	*number = map_get(&builder->frames, frame->offset, subkey_of(frame));
	if (*number)
		return NULL;
	*number = builder->frames.count + 1;
	TRY_ALLOC(*number < INT32_MAX &&
		  map_put(&builder->frames, frame->offset, subkey_of(frame), *number));
	return IMPORT_VISIT(builder->import, frame, frame);
}

struct error *builder_named_frame(struct builder *builder, uint32_t image,
				  const struct recording_scope *scopes, size_t count, bool guessed,
				  uint32_t *number)
{
	struct recording_frame frame = { .image = image, .guessed = guessed };

	if (count >= RECORDING_MAX_SCOPES)
		return error_new(
			"the %s file %s nests more than the limit of %d inlined calls and loops; have its tool write it again",
			builder->import->what, builder->import->name, RECORDING_MAX_SCOPES - 1);
	builder->scopes.count = 0;
	if (!count || scopes->is_loop)
		TRY_ALLOC(vector_push(&builder->scopes,
				      (struct recording_scope){ "", "", .line = 0 }));
	for (size_t i = 0; i < count; i++) {
		struct recording_scope scope = { or_empty(scopes[i].name), or_empty(scopes[i].file),
						 scopes[i].line, scopes[i].is_loop };

		frame.offset = hash_text(scope.name, frame.offset);
		frame.offset = hash_text(scope.file,
					 frame.offset + 2 * (uint64_t)scope.line + scope.is_loop);
		TRY_ALLOC(vector_push(&builder->scopes, scope));
	}

	struct recording_place place = { image, frame.offset, builder->scopes.items,
					 builder->scopes.count };

	if (!map_get(&builder->frames, frame.offset, subkey_of(&frame)))
		TRY(IMPORT_VISIT(builder->import, place, &place));
	return builder_frame(builder, &frame, number);
}

struct error *builder_stack(struct builder *builder, uint32_t parent, uint32_t frame,
			    uint32_t *number)
{
	struct recording_stack stack = { parent, frame };
	size_t known = interned_count(&builder->stacks);

	TRY_ALLOC(*number = intern(&builder->stacks, &stack, frame));
	return *number > known ? IMPORT_VISIT(builder->import, stack, &stack) : NULL;
}

struct error *builder_sample(struct builder *builder, const struct recording_sample *sample)
{
	if (builder->is_summed[sample->event] && !sample->weight)
		return NULL;
	return IMPORT_VISIT(builder->import, samples, sample, 1);
}

void builder_free(struct builder *builder)
{
	map_free(&builder->images);
	map_free(&builder->frames);
	interned_free(&builder->stacks);
	vector_free(&builder->scopes);
}
