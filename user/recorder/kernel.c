// SPDX-License-Identifier: GPL-2.0-only
/*
 * Modules come and go at the same addresses, and their symbols can only be read as they are now.
 * So a change empties the space of modules, and a reading holds only from the last change before
 * it.
 */
#include "recorder/kernel.h"

void kernel_init(struct kernel *kernel, struct images *images)
{
	*kernel = (struct kernel){ .images = images, .stale = true };
}

void kernel_free(struct kernel *kernel)
{
	space_leave(&kernel->space, kernel->images);
	space_leave(&kernel->lasting, kernel->images);
	space_leave(&kernel->pending, kernel->images);
	error_free(kernel->complaint);
}

void kernel_begin_file(const struct kernel *kernel)
{
	if (kernel->complaint)
		writer_put_note(kernel->images->writer, kernel->complaint->message);
}

struct error *kernel_read(struct kernel *kernel)
{
	if (kernel->being_read || !kernel->stale)
		return NULL;
	TRY(resolver_submit(
		kernel->images->resolver,
		&(struct resolver_job){ .kind = RESOLVER_LOAD_KERNEL, .urgent = true }));
	kernel->being_read = true;
	kernel->read_as_of = kernel->announced;
	return NULL;
}

static void use_space(struct kernel *kernel, struct space *space)
{
	space_share(space);
	space_leave(&kernel->space, kernel->images);
	kernel->space = space;
}

static void use_pending_when_due(struct kernel *kernel)
{
	if (kernel->replayed != kernel->pending_as_of)
		return;
	use_space(kernel, kernel->pending);
	space_leave(&kernel->pending, kernel->images);
}

static struct error *add_image(struct kernel *kernel, struct resolver_image *found)
{
	struct images *images = kernel->images;
	const struct mapping *known = space_find(kernel->lasting, found->start);

	if (found->kind == IMAGE_KERNEL && known)
		return space_map(&kernel->pending, images, known);

	struct recorded_image *image = images_add(images, found->kind, found->name);

	TRY_ALLOC(image);
	images_adopt(images, image, found);
	image->start = found->base;

	const struct mapping mapping = { found->start, found->end, found->start - found->base,
					 image };
	struct error *error = space_map(&kernel->pending, images, &mapping);

	if (!error && found->kind == IMAGE_KERNEL)
		error = space_map(&kernel->lasting, images, &mapping);
	images_let_go(images, image);
	return error;
}

static int widest_first(const void *a, const void *b)
{
	const struct resolver_image *left = a, *right = b;

	return COMPARE(right->end - right->start, left->end - left->start);
}

struct error *kernel_take_result(struct kernel *kernel, struct resolver_result *result)
{
	kernel->being_read = false;
	if (result->problem && !kernel->complaint) {
		kernel->complaint = take(result->problem);
		kernel_begin_file(kernel);
	}

	/* Generated code is scattered among the modules, which must win where they overlap. */
	vector_sort(&result->images, widest_first);
	space_leave(&kernel->pending, kernel->images);
	vector_for_each(found, &result->images)
		TRY(add_image(kernel, found));
	use_space(kernel, kernel->lasting);

	/* A change during the reading may or may not be in it. */
	kernel->stale = kernel->announced != kernel->read_as_of;
	if (!kernel->stale) {
		kernel->pending_as_of = kernel->read_as_of;
		use_pending_when_due(kernel);
	}
	return NULL;
}

void kernel_code_changed(struct kernel *kernel)
{
	kernel->replayed++;
	use_space(kernel, kernel->lasting);
	if (kernel->replayed > kernel->pending_as_of)
		kernel->stale = true;
	use_pending_when_due(kernel);
}

bool kernel_needs_reading(const struct kernel *kernel, const __u64 *addresses, size_t count)
{
	for (size_t i = 0; kernel->stale && i < count; i++)
		if (!space_find(kernel->space, addresses[i]))
			return true;
	return false;
}
