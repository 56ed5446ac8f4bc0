// SPDX-License-Identifier: GPL-2.0-only
/* Gathers addresses from the leaf up, then numbers their frames from the root down. */
#include "formats/perf_data_stacks.h"

#include "formats/perf_data_registers.h"

#define CACHE_BITS 13

/* Linux 6.19: the user frames come in a later record. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum side {
	SIDE_USER,
	SIDE_KERNEL,
	SIDE_GUEST, /* or a hypervisor */
	SIDES
};

struct perf_step {
	uint64_t address;
	uint8_t side;
	bool guessed;
};

struct perf_cached_frame {
	uint64_t address, tag;
	uint32_t frame;
	uint32_t parent, stack; /* its last use, or a `stack` of 0 */
};

static bool records_calls(const struct perf_data_event *event)
{
	return event->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       event->branch_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

bool perf_event_has_stacks(const struct perf_data_event *event)
{
	return event->sample_type & PERF_SAMPLE_CALLCHAIN || perf_event_copies_stacks(event) ||
	       records_calls(event);
}

static enum side side_of_mode(unsigned int mode)
{
	return mode == PERF_RECORD_MISC_KERNEL		    ? SIDE_KERNEL
	       : mode == PERF_RECORD_MISC_USER || mode == 0 ? SIDE_USER
							    : SIDE_GUEST;
}

static enum side side_of_marker(uint64_t marker)
{
	return marker == PERF_CONTEXT_KERNEL ? SIDE_KERNEL
	       : marker == PERF_CONTEXT_USER ? SIDE_USER
					     : SIDE_GUEST;
}

/* There is room. */
static void add_step(struct perf_stacks *stacks, uint64_t address, enum side side, bool guessed)
{
	stacks->steps.items[stacks->steps.count++] = (struct perf_step){ address, side, guessed };
}

/* Each side begins with the address at which it was interrupted, and goes on with return addresses.
 */
static enum hprof_stop add_chain(struct perf_stacks *stacks, const struct perf_sample *sample)
{
	enum side side = side_of_mode(sample->mode);
	struct perf_bytes chain = sample->chain;
	bool is_return = false;

	while (perf_left(&chain)) {
		uint64_t address = perf_u64(&chain);

		if (address == CONTEXT_USER_DEFERRED) {
			stacks->deferred++;
			return HPROF_STOP_UNREADABLE;
		}
		if (address >= PERF_CONTEXT_MAX)
			side = side_of_marker(address);
		else if (address)
			add_step(stacks, address - is_return, side, false);
		is_return = address < PERF_CONTEXT_MAX;
	}
	return stacks->steps.count >= sample->event->max_stack ? HPROF_STOP_DEPTH : HPROF_STOP_ROOT;
}

static size_t first_user_step(const struct perf_stacks *stacks)
{
	size_t at = 0;

	while (at < stacks->steps.count && stacks->steps.items[at].side != SIDE_USER)
		at++;
	return at;
}

/* A precise sample's address lies before the interrupt's, with which its chain begins. */
static void set_leaf(struct perf_stacks *stacks, const struct perf_sample *sample)
{
	const struct perf_step leaf = { sample->ip, side_of_mode(sample->mode), false };
	struct perf_step *steps = stacks->steps.items;

	if (!(sample->event->sample_type & PERF_SAMPLE_IP))
		return;
	if (!stacks->steps.count || steps->side != leaf.side)
		memmove(steps + 1, steps, stacks->steps.count++ * sizeof(*steps));
	*steps = leaf;
}

static void add_calls(struct perf_stacks *stacks, struct perf_bytes branches)
{
	size_t user = first_user_step(stacks);

	if (user == stacks->steps.count)
		return;
	stacks->steps.count = user + 1;
	while (perf_left(&branches)) {
		add_step(stacks, perf_u64(&branches), SIDE_USER, false);
		perf_skip(&branches, 2 * sizeof(uint64_t)); /* the callee, and flags */
	}
}

static struct error *add_walk(struct perf_stacks *stacks, const struct perf_sample *sample,
			      const struct space *space, uint8_t *stop)
{
	struct perf_images *images = stacks->tasks->images;
	struct late_walker *walker = &stacks->walker;
	enum hprof_unwind_arch machine;

	if (!perf_event_machine(images->header, sample->event, &machine)) {
		stacks->foreign += !!sample->abi;
		*stop = sample->abi ? HPROF_STOP_NO_TABLE : *stop;
		return NULL;
	}
	if (!stacks->copy)
		TRY_ALLOC(stacks->copy = malloc(sizeof(*stacks->copy) + HPROF_MAX_STACK_COPY));
	if (!perf_sample_copy_stack(sample, machine, stacks->copy)) {
		*stop = sample->mode == PERF_RECORD_MISC_USER ? HPROF_STOP_UNREADABLE : *stop;
		return NULL;
	}
	for (;;) {
		TRY(late_walk_over(walker, machine, space, stacks->copy, stacks->copy->bytes, 0));
		if (!walker->awaited)
			break;
		TRY(perf_images_compile(images,
					container_of(walker->awaited, struct perf_image, base)));
	}
	stacks->steps.count = first_user_step(stacks);
	for (size_t i = 0; i < walker->count; i++)
		add_step(stacks, walker->frames[i] & ~HPROF_FRAME_GUESSED, SIDE_USER,
			 walker->frames[i] & HPROF_FRAME_GUESSED);
	*stop = walker->stop;
	return NULL;
}

static struct error *gather(struct perf_stacks *stacks, const struct perf_sample *sample,
			    const struct space *space, uint8_t *stop)
{
	const struct perf_data_event *event = sample->event;
	size_t words =
		(perf_left(&sample->chain) + perf_left(&sample->branches)) / sizeof(uint64_t);

	stacks->steps.count = 0;
	TRY_ALLOC(vector_reserve(&stacks->steps, words + HPROF_MAX_USER_FRAMES + 2));
	*stop = perf_event_has_stacks(event) ? add_chain(stacks, sample) : HPROF_STOP_NOT_WALKED;
	if (perf_event_copies_stacks(event))
		TRY(add_walk(stacks, sample, space, stop));
	set_leaf(stacks, sample);
	if (*stop == HPROF_STOP_NOT_WALKED || perf_event_copies_stacks(event))
		return NULL;
	if (records_calls(event))
		add_calls(stacks, sample->branches);
	if (first_user_step(stacks) == stacks->steps.count)
		return NULL;
	stacks->by_frame_pointer += !records_calls(event);
	if (!space_find(space, stacks->steps.items[stacks->steps.count - 1].address))
		*stop = HPROF_STOP_NO_MAPPING;
	return NULL;
}

static struct error *number_frame(struct perf_images *images, const struct space *space,
				  const struct perf_step *step, uint32_t *frame)
{
	const struct mapping *mapping = space_find(space, step->address);
	struct perf_image *image;

	if (mapping)
		return perf_images_frame(images, perf_image_of(mapping),
					 mapping_offset(mapping, step->address), step->guessed,
					 frame);

	const struct perf_image unknown = {
		.base.path = (char *)(step->side == SIDE_GUEST ? "[guest]" : "[unknown]"),
	};

	TRY(perf_images_get(images, &unknown, &image));
	return perf_images_frame(images, image, step->address, step->guessed, frame);
}

static struct error *descend(struct perf_stacks *stacks, const struct space *space,
			     const struct perf_step *step, uint32_t *stack)
{
	const uint64_t tag = (space_version(space) * SIDES + step->side) << 1 | step->guessed;
	const uint64_t hash = (step->address + (tag << 32)) * 0x9e3779b97f4a7c15;
	struct perf_cached_frame *slot = &stacks->cache[hash >> (64 - CACHE_BITS)];
	struct perf_images *images = stacks->tasks->images;

	if (slot->address != step->address || slot->tag != tag) {
		*slot = (struct perf_cached_frame){ .address = step->address, .tag = tag };
		TRY(number_frame(images, space, step, &slot->frame));
	}
	if (!slot->stack || slot->parent != *stack) {
		slot->parent = *stack;
		TRY(builder_stack(images->builder, *stack, slot->frame, &slot->stack));
	}
	*stack = slot->stack;
	return NULL;
}

struct error *perf_stacks_find(struct perf_stacks *stacks, const struct perf_sample *sample,
			       const struct space *user_space, struct recording_sample *resolved)
{
	const struct space *spaces[SIDES] = { user_space, stacks->tasks->kernel, NULL };

	if (!stacks->cache)
		TRY_ALLOC(stacks->cache = calloc(1 << CACHE_BITS, sizeof(*stacks->cache)));
	TRY(gather(stacks, sample, user_space, &resolved->stop));
	resolved->stack = 0;
	for (size_t i = stacks->steps.count; i--;) {
		const struct perf_step *step = &stacks->steps.items[i];

		TRY(descend(stacks, spaces[step->side], step, &resolved->stack));
	}
	return NULL;
}

void perf_stacks_free(struct perf_stacks *stacks)
{
	vector_free(&stacks->steps);
	free(stacks->cache);
	free(stacks->copy);
	late_walker_free(&stacks->walker);
}
