// SPDX-License-Identifier: GPL-2.0-only
/* Building, querying and releasing the model. */
#include "profile/profile.h"

#include <strings.h>

#include "base/buffer.h"
#include "base/formatted.h"
#include "events/event.h"
#include "image/image.h"

/* So that the samples of all events together fit in 63 bits. */
#define MAX_EVENT_SAMPLES (UINT64_C(1) << 47)

static void free_image(struct profile_image *image)
{
	drop_image(&image->found);
	error_free(image->not_found);
	drop_fd(&image->image_fd);
	drop_fd(&image->debug_fd);
	drop_fd(&image->companions_fd);
	vector_for_each(code, &image->code)
		free(code->bytes);
	vector_free(&image->code);
	buffer_free(&image->excerpts);
}

void profile_free(struct profile *profile)
{
	vector_for_each(run, &profile->runs) {
		free((void *)run->about.command);
		free((void *)run->about.tags);
	}
	interned_for_each(image, &profile->images)
		free_image(image);
	vector_free(&profile->runs);
	vector_free(&profile->pauses);
	interned_free(&profile->events);
	interned_free(&profile->images);
	interned_free(&profile->functions);
	map_free(&profile->function_starts);
	interned_free(&profile->frames);
	vector_free(&profile->scopes);
	interned_free(&profile->places);
	vector_free(&profile->named_scopes);
	interned_free(&profile->nodes);
	interned_free(&profile->lives);
	interned_free(&profile->processes);
	interned_free(&profile->threads);
	map_free(&profile->ranks);
	interned_free(&profile->data);
	interned_free(&profile->costs);
	interned_free(&profile->ledgers);
	interned_free(&profile->run_events);
	interned_free(&profile->tallies);
	interned_free(&profile->notes);
	interned_free(&profile->warnings);
	interned_free(&profile->regions);
	interned_free(&profile->region_sums);
	interned_free(&profile->region_counters);
	interned_free(&profile->region_counts);
	packed_sources_free(&profile->packed_sources);
	strings_free(&profile->strings);
	free(take(profile->chosen_threads));
	free(take(profile->chosen_nodes));
	free(take(profile->chosen_regions));
}

struct error *profile_add_cost(struct profile *profile, const struct profile_cost *cost)
{
	struct profile_event *event = &profile->events.items[cost->event];
	struct profile_cost empty = *cost;

	/* With this one test, no sum of an event's weights can overflow, not even in JSON. */
	if (cost->amount.weight > INT64_MAX - event->busy.weight - event->idle.weight)
		return error_new("the weights of %s add up to more than the limit of 2^63",
				 event->name);
	if (cost->amount.samples > MAX_EVENT_SAMPLES - event->busy.samples - event->idle.samples)
		return error_new("%s has more than the limit of 2^47 samples", event->name);
	empty.amount = (struct amount){ 0 };

	uint32_t number = intern(&profile->costs, &empty, stop);

	TRY_ALLOC(number);
	amount_add(&profile->costs.items[number].amount, &cost->amount);
	amount_add(profile->threads.items[cost->thread].idle ? &event->idle : &event->busy,
		   &cost->amount);
	return NULL;
}

static uint32_t add_process(struct profile *profile, uint32_t run,
			    const struct recording_thread *recorded)
{
	struct profile_life life = { .start_ns = recorded->process_start_ns,
				     .run = run,
				     .id = recorded->pid };
	struct profile_process process = {
		.name = strings_intern(&profile->strings, *recorded->process_name
								  ? recorded->process_name
								  : "[unknown]"),
		.life = intern(&profile->lives, &life, process),
		.run = run,
		.pid = recorded->pid,
	};

	if (!process.name || !process.life)
		return 0;
	return profile->lives.items[process.life].latest =
		       intern(&profile->processes, &process, pid);
}

uint32_t profile_add_thread(struct profile *profile, uint32_t run,
			    const struct recording_thread *recorded)
{
	uint32_t number = add_process(profile, run, recorded);

	if (!number)
		return 0;

	const struct profile_process *process = &profile->processes.items[number];
	struct profile_life life = { recorded->start_ns, run, recorded->tid,
				     .process = process->life };
	struct profile_thread thread = {
		.name = *recorded->name ? strings_intern(&profile->strings, recorded->name)
					: process->name,
		.life = intern(&profile->lives, &life, process),
		.process = number,
		.tid = recorded->tid,
		.idle = recorded->idle,
	};

	if (!thread.name || !thread.life)
		return 0;
	return profile->lives.items[thread.life].latest = intern(&profile->threads, &thread, idle);
}

struct profile_run_event *profile_run_event(struct profile *profile, uint32_t run, uint32_t event)
{
	struct profile_run_event fresh = { .run = run, .event = event };
	uint32_t number = intern(&profile->run_events, &fresh, event);

	return number ? &profile->run_events.items[number] : NULL;
}

struct profile_tally *profile_tally(struct profile *profile, uint32_t thread, uint32_t event)
{
	struct profile_tally fresh = { .thread = thread, .event = event };
	uint32_t number = intern(&profile->tallies, &fresh, event);

	return number ? &profile->tallies.items[number] : NULL;
}

struct error *profile_warn(struct profile *profile, const char *format, ...)
{
	char *text = FORMATTED(format);

	TRY_ALLOC(text);

	const char *kept = strings_intern(&profile->strings, text);

	free(text);
	TRY_ALLOC(kept && intern(&profile->warnings, &(struct profile_note){ kept }, text));
	return NULL;
}

/* `cycles` also stands for cycles:u, as a source may have added the modifier. */
static bool is_base_name(const char *name, const char *base)
{
	return !strncasecmp(name, base, strlen(base)) && name[strlen(base)] == ':';
}

static uint32_t first_sampled_event(const struct profile *profile)
{
	for (uint32_t number = 1; number < profile->events.count; number++)
		if (event_has_samples(&profile->events.items[number]))
			return number;
	return 1;
}

static bool is_difference(const struct profile *profile, const char *name)
{
	interned_for_each(term, &profile->run_events)
		if (term->part_of && !term->sum && !strcasecmp(term->part_of, name))
			return true;
	return false;
}

/* 0 unless it is an event's name, or that of just one without its modifiers. */
static uint32_t event_named(const struct profile *profile, const char *name)
{
	uint32_t near_match = 0, near_matches = 0;

	for (uint32_t number = 1; number < profile->events.count; number++) {
		const char *known = profile->events.items[number].name;

		if (!strcasecmp(known, name))
			return number;
		if (is_base_name(known, name)) {
			near_match = number;
			near_matches++;
		}
	}
	return near_matches == 1 ? near_match : 0;
}

/* The file has the usual spelling of what the recorder was given, such as page-faults for faults.
 */
static uint32_t event_spelled(const struct profile *profile, const char *text)
{
	SCOPED(drop_vector) event_vector parts = { 0 };
	SCOPED(drop_error) struct error *error = event_expand(text, EVENT_TO_SAMPLE, &parts);

	return error ? 0 : event_named(profile, event_whole_name(parts.items));
}

struct error *profile_find_event(const struct profile *profile, const char *name, uint32_t *event)
{
	SCOPED(buffer_free) struct buffer names = { 0 };

	if (!interned_count(&profile->events))
		return error_new("%s has no events; record it again", profile->path);
	if (!name) {
		*event = first_sampled_event(profile);
		return NULL;
	}
	*event = event_named(profile, name) ?: event_spelled(profile, name);
	if (*event)
		return NULL;
	interned_for_each(known, &profile->events)
		buffer_printf(&names, "%s%s", names.size ? ", " : "", known->name);
	if (is_difference(profile, name))
		return error_new(
			"%s subtracts one event from another, so it has a total, which hprof info gives, but no profile; use one of %s",
			name, buffer_text(&names));
	return error_new("%s has no event '%s'; use one of %s", profile->path, name,
			 buffer_text(&names));
}

struct amount profile_total(const struct profile *profile, const struct selection *selection)
{
	struct amount total = { 0 };

	interned_for_each(cost, &profile->costs)
		if (selection_includes(selection, profile, cost))
			amount_add(&total, &cost->amount);
	return total;
}

size_t profile_count_runs(const struct profile *profile)
{
	size_t count = 0;

	for (size_t i = 0; i < profile->runs.count; i++)
		count += profile->runs.items[i].first_part == i;
	return count;
}

uint64_t profile_run_duration_ns(const struct profile *profile, uint32_t run)
{
	uint64_t end_ns = 0;

	if (run >= profile->runs.count)
		return 0;

	const struct profile_run *runs = profile->runs.items;

	for (size_t part = run; part < profile->runs.count && runs[part].first_part == run; part++)
		end_ns = runs[part].about.start_ns + runs[part].duration_ns;
	return end_ns - MIN(end_ns, runs[run].about.start_ns);
}

bool profile_knows_images(const struct profile *profile)
{
	interned_for_each(image, &profile->images)
		if (image->kind != IMAGE_NAMED || strcmp(image->name, "[unknown]"))
			return true;
	return false;
}

bool profile_has_stacks(const struct profile *profile)
{
	vector_for_each(run, &profile->runs)
		if (run->about.stacks)
			return true;
	return false;
}

bool profile_frame_in_kernel(const struct profile *profile, const struct profile_frame *frame)
{
	switch (profile->images.items[frame->image].kind) {
	case IMAGE_KERNEL:
	case IMAGE_MODULE:
		return true;
	case IMAGE_UNKNOWN:
	case IMAGE_JIT:
		return frame->offset >> 63;
	default:
		return false;
	}
}
