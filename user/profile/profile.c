// SPDX-License-Identifier: GPL-2.0-only
/* Building, querying and releasing the model. */
#include "profile/profile.h"

#include <stdarg.h>
#include <strings.h>

#include "base/buffer.h"
#include "image/image.h"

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
	interned_free(&profile->events);
	interned_free(&profile->images);
	interned_free(&profile->functions);
	map_free(&profile->function_starts);
	interned_free(&profile->frames);
	vector_free(&profile->scopes);
	interned_free(&profile->nodes);
	interned_free(&profile->processes);
	interned_free(&profile->threads);
	interned_free(&profile->costs);
	interned_free(&profile->ledgers);
	interned_free(&profile->notes);
	interned_free(&profile->warnings);
	strings_free(&profile->strings);
}

struct error *profile_add_cost(struct profile *profile, const struct profile_cost *cost)
{
	struct profile_event *event = &profile->events.items[cost->event];
	struct profile_cost empty = *cost;

	/* With this one test, no sum of an event's weights can overflow, not even in JSON. */
	if (cost->amount.weight > INT64_MAX - event->busy.weight - event->idle.weight)
		return error_new("the weights of %s add up to more than the limit of 2^63",
				 event->name);
	empty.amount = (struct amount){ 0 };

	uint32_t number = intern(&profile->costs, &empty, stop);

	TRY_ALLOC(number);
	amount_add(&profile->costs.items[number].amount, &cost->amount);
	amount_add(profile->threads.items[cost->thread].idle ? &event->idle : &event->busy,
		   &cost->amount);
	return NULL;
}

struct error *profile_warn(struct profile *profile, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);

	int length = vasprintf(&text, format, arguments);

	va_end(arguments);
	TRY_ALLOC(length >= 0);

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

struct error *profile_find_event(const struct profile *profile, const char *name, uint32_t *event)
{
	SCOPED(buffer_free) struct buffer names = { 0 };
	size_t near_matches = 0;

	for (uint32_t number = 1; number < profile->events.count; number++) {
		const char *known = profile->events.items[number].name;

		if (!name || !strcasecmp(known, name)) {
			*event = number;
			return NULL;
		}
		if (is_base_name(known, name)) {
			*event = number;
			near_matches++;
		}
		buffer_printf(&names, "%s%s", names.size ? ", " : "", known);
	}
	if (near_matches == 1)
		return NULL;
	if (!names.size)
		return error_new("%s has no events; record it again", profile->path);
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
