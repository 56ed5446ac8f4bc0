// SPDX-License-Identifier: GPL-2.0-only
/*
 * A recording defines a thread, frame or stack once in a segment, but every excerpt needs its own.
 * So the definitions are kept, and each is copied into an excerpt when a sample first uses it
 * there.
 */
#include "profile/live_feed.h"

#include <errno.h>

#include "base/clock.h"
#include "profile/ledger.h"
#include "profile/names.h"
#include "profile/run_images.h"
#include "profile/runs.h"
#include "recording/reader.h"

/* How far the samples in a chunk may trail its flush, while the recorder puts them in order. */
#define MAX_LAG_NS (200 * NS_PER_MS)

/* An interval may end this much early, rather than wait for one more chunk. */
#define MAX_HASTE_NS (250 * NS_PER_MS)

/* `copy` is the number in the excerpt that is being made, or 0. */
struct known_thread {
	struct recording_thread thread;
	uint32_t copy;
};

struct known_frame {
	struct recording_frame frame;
	uint32_t copy;
};

struct known_stack {
	struct recording_stack stack;
	uint32_t copy;
};

struct known_symbol {
	struct symbol symbol;
	uint32_t image;
};

struct segment_names {
	VECTOR(struct recording_image) images;
	VECTOR(struct known_symbol) symbols;
	struct strings strings;
};

struct feed {
	const struct live_listener *listener;
	void *context;
	uint64_t interval_ns, due_ns;
	uint64_t begin_ns, flushed_ns, newest_sample_ns;
	uint64_t samples;

	struct strings event_names;
	VECTOR(struct profile_event) events;
	INTERNED(struct profile_ledger) ledgers;
	char *note;

	/* Generated code is named a chunk late, so the last segment's names bridge a new one. */
	struct segment_names earlier, names;
	VECTOR(struct known_thread) threads;
	VECTOR(struct known_frame) frames;
	VECTOR(struct known_stack) stacks;

	struct profile profile;
	struct run_images images;
	struct map images_hit;
	VECTOR(uint32_t) path;
};

static void forget_names(struct segment_names *names)
{
	vector_free(&names->images);
	vector_free(&names->symbols);
	strings_free(&names->strings);
}

static void feed_free(struct feed *feed)
{
	strings_free(&feed->event_names);
	vector_free(&feed->events);
	interned_free(&feed->ledgers);
	free(feed->note);
	forget_names(&feed->earlier);
	forget_names(&feed->names);
	vector_free(&feed->threads);
	vector_free(&feed->frames);
	vector_free(&feed->stacks);
	run_images_free(&feed->images);
	profile_free(&feed->profile);
	map_free(&feed->images_hit);
	vector_free(&feed->path);
}

static bool keep_text(struct strings *pool, const char **text)
{
	*text = strings_intern(pool, *text);
	return *text;
}

static struct error *begin_excerpt(struct feed *feed)
{
	run_images_free(&feed->images);
	profile_free(&feed->profile);
	map_clear(&feed->images_hit);
	feed->profile = (struct profile){ 0 };
	feed->images = (struct run_images){ .profile = &feed->profile };
	vector_for_each(thread, &feed->threads)
		thread->copy = 0;
	vector_for_each(frame, &feed->frames)
		frame->copy = 0;
	vector_for_each(stack, &feed->stacks)
		stack->copy = 0;
	vector_for_each(event, &feed->events)
		TRY_ALLOC(intern(&feed->profile.events, event, name));
	if (interned_count(&feed->profile.events) != feed->events.count)
		return error_new("two events have the same name; leave one of them out");
	return NULL;
}

static struct error *copy_names(struct feed *feed, const struct segment_names *names)
{
	vector_for_each(image, &names->images)
		if (map_get(&feed->images_hit, image->number, 0))
			TRY(run_images_describe(&feed->images, image));
	vector_for_each(known, &names->symbols)
		if (map_get(&feed->images_hit, known->image, 0))
			TRY(run_images_add_symbol(&feed->images, known->image, &known->symbol));
	return NULL;
}

/* While the recorder holds samples back, as it does to wait for an image, the clock tells nothing.
 */
static uint64_t complete_until_ns(const struct feed *feed, const struct hprof_ledger *ledger)
{
	uint64_t end_ns = MAX(feed->newest_sample_ns, feed->begin_ns);

	if (ledger->stored != HPROF_UNKNOWN && ledger->stored > feed->samples)
		return end_ns;
	return MAX(end_ns, feed->flushed_ns - MIN(MAX_LAG_NS, feed->interval_ns / 2));
}

static void sum_ledgers(const struct feed *feed, struct live_excerpt *excerpt)
{
	for (uint32_t event = 0; event < feed->events.count; event++) {
		struct hprof_ledger sum = { 0 };

		interned_for_each(ledger, &feed->ledgers)
			if (ledger->event == event)
				ledger_add(&sum, &ledger->totals);
		ledger_gather_other_losses(&sum);
		ledger_add(&excerpt->ledger, &sum);
		if (sum.running_ns < sum.enabled_ns && sum.enabled_ns != HPROF_UNKNOWN)
			excerpt->turns[event] = (double)sum.running_ns / (double)sum.enabled_ns;
	}
}

static struct error *end_excerpt(struct feed *feed, bool is_due)
{
	struct live_excerpt excerpt = { .profile = &feed->profile,
					.is_due = is_due,
					.note = feed->note };

	sum_ledgers(feed, &excerpt);
	excerpt.end_ns = complete_until_ns(feed, &excerpt.ledger);
	excerpt.span_ns = excerpt.end_ns - feed->begin_ns;
	TRY(copy_names(feed, &feed->earlier));
	TRY(copy_names(feed, &feed->names));
	TRY(run_images_finish(&feed->images));
	TRY(profile_name_frames(&feed->profile));
	TRY(profile_label_functions(&feed->profile));
	TRY(feed->listener->excerpt(feed->context, &excerpt));
	feed->begin_ns = excerpt.end_ns;
	return begin_excerpt(feed);
}

static struct error *on_run(void *context, const struct recording_run *run)
{
	struct feed *feed = context;

	if (run->event_count > HPROF_MAX_EVENTS)
		return error_new("the recorder's stream has more than %d events", HPROF_MAX_EVENTS);
	for (size_t i = 0; i < run->event_count; i++) {
		SCOPED(buffer_free) struct buffer name = { 0 };
		struct profile_event event = { .name = run_put_event_name(&name, run, i),
					       .unit = run->events[i].unit };

		TRY_ALLOC(!name.failed && keep_text(&feed->event_names, &event.name) &&
			  keep_text(&feed->event_names, &event.unit));
		TRY_ALLOC(vector_push(&feed->events, event));
	}
	TRY(begin_excerpt(feed));
	return feed->listener->run(feed->context, run);
}

static struct error *on_segment(void *context)
{
	struct feed *feed = context;

	if (interned_count(&feed->profile.costs))
		TRY(end_excerpt(feed, false));
	forget_names(&feed->earlier);
	feed->earlier = feed->names;
	feed->names = (struct segment_names){ 0 };
	feed->threads.count = feed->frames.count = feed->stacks.count = 0;
	TRY_ALLOC(vector_push(&feed->threads, (struct known_thread){ 0 }) &&
		  vector_push(&feed->frames, (struct known_frame){ 0 }) &&
		  vector_push(&feed->stacks, (struct known_stack){ 0 }));
	return NULL;
}

static struct error *on_image(void *context, const struct recording_image *image)
{
	struct segment_names *names = &((struct feed *)context)->names;
	struct recording_image kept = *image;

	TRY_ALLOC(keep_text(&names->strings, &kept.path) &&
		  keep_text(&names->strings, &kept.problem) && vector_push(&names->images, kept));
	return NULL;
}

static struct error *on_symbol(void *context, uint32_t image, const struct symbol *symbol)
{
	struct segment_names *names = &((struct feed *)context)->names;
	struct known_symbol kept = { *symbol, image };

	TRY_ALLOC(keep_text(&names->strings, &kept.symbol.name) &&
		  vector_push(&names->symbols, kept));
	return NULL;
}

static struct error *on_thread(void *context, const struct recording_thread *thread)
{
	struct feed *feed = context;
	struct recording_thread kept = *thread;

	kept.process_name = *kept.process_name ? kept.process_name : "[unknown]";
	kept.name = *kept.name ? kept.name : kept.process_name;
	TRY_ALLOC(keep_text(&feed->names.strings, &kept.process_name) &&
		  keep_text(&feed->names.strings, &kept.name) &&
		  vector_push(&feed->threads, (struct known_thread){ .thread = kept }));
	return NULL;
}

static struct error *on_frame(void *context, const struct recording_frame *frame)
{
	struct feed *feed = context;

	TRY_ALLOC(vector_push(&feed->frames, (struct known_frame){ .frame = *frame }));
	return NULL;
}

static struct error *on_stack(void *context, const struct recording_stack *stack)
{
	struct feed *feed = context;

	TRY_ALLOC(vector_push(&feed->stacks, (struct known_stack){ .stack = *stack }));
	return NULL;
}

static struct error *copy_thread(struct profile *profile, struct known_thread *known)
{
	struct profile_process process = { .name = known->thread.process_name,
					   .pid = known->thread.pid };
	struct profile_thread thread = { .name = known->thread.name,
					 .tid = known->thread.tid,
					 .idle = known->thread.idle };

	TRY_ALLOC(keep_text(&profile->strings, &process.name) &&
		  keep_text(&profile->strings, &thread.name));
	TRY_ALLOC(thread.process = intern(&profile->processes, &process, pid));
	TRY_ALLOC(known->copy = intern(&profile->threads, &thread, idle));
	return NULL;
}

static struct error *copy_stack(struct feed *feed, uint32_t number)
{
	struct known_stack *stacks = feed->stacks.items;

	for (; number && !stacks[number].copy; number = stacks[number].stack.parent)
		TRY_ALLOC(vector_push(&feed->path, number));
	while (feed->path.count) {
		struct known_stack *known = &stacks[feed->path.items[--feed->path.count]];
		struct known_frame *leaf = &feed->frames.items[known->stack.frame];

		if (!leaf->copy) {
			TRY_ALLOC(leaf->copy = run_images_add_frame(&feed->images, &leaf->frame));
			TRY_ALLOC(map_put(&feed->images_hit, leaf->frame.image, 0, true));
		}

		struct profile_node node = { stacks[known->stack.parent].copy, leaf->copy };

		TRY_ALLOC(known->copy = intern(&feed->profile.nodes, &node, frame));
	}
	return NULL;
}

static struct error *on_samples(void *context, const struct recording_sample *samples, size_t count)
{
	struct feed *feed = context;

	for (const struct recording_sample *sample = samples; sample < samples + count; sample++) {
		struct known_thread *thread = &feed->threads.items[sample->thread];

		if (!thread->copy)
			TRY(copy_thread(&feed->profile, thread));
		TRY(copy_stack(feed, sample->stack));

		struct profile_cost cost = {
			.node = feed->stacks.items[sample->stack].copy,
			.thread = thread->copy,
			.event = sample->event + 1,
			.stop = sample->stop,
			.amount = { .samples = 1, .weight = sample->weight },
		};

		TRY(profile_add_cost(&feed->profile, &cost));
		feed->newest_sample_ns = MAX(feed->newest_sample_ns, sample->time_ns);
	}
	feed->samples += count;
	return NULL;
}

static struct error *on_ledger(void *context, const struct recording_ledger *ledger)
{
	struct feed *feed = context;
	struct profile_ledger fresh = { .event = ledger->event, .cpu = ledger->cpu };
	uint32_t number = intern(&feed->ledgers, &fresh, cpu);

	TRY_ALLOC(number);
	feed->ledgers.items[number].totals = ledger->totals;
	return NULL;
}

static struct error *on_note(void *context, const char *text)
{
	struct feed *feed = context;

	free(feed->note);
	TRY_ALLOC(feed->note = strdup(text));
	return NULL;
}

static struct error *on_chunk(void *context, uint64_t end_ns)
{
	struct feed *feed = context;

	feed->flushed_ns = end_ns;
	if (!feed->due_ns) {
		feed->begin_ns = end_ns;
		feed->due_ns = end_ns + feed->interval_ns;
	}
	if (end_ns + MIN(MAX_HASTE_NS, feed->interval_ns / 4) < feed->due_ns)
		return NULL;
	/* After a stop, intervals do not make up for the time that was missed. */
	feed->due_ns = MAX(feed->due_ns, end_ns - feed->interval_ns / 4) + feed->interval_ns;
	return end_excerpt(feed, true);
}

struct error *live_feed_read(int fd, uint64_t interval_ns, const struct live_listener *listener,
			     void *context)
{
	static const struct recording_visitor visitor = {
		.run = on_run,
		.segment = on_segment,
		.image = on_image,
		.symbol = on_symbol,
		.thread = on_thread,
		.frame = on_frame,
		.stack = on_stack,
		.samples = on_samples,
		.ledger = on_ledger,
		.note = on_note,
		.chunk = on_chunk,
	};
	SCOPED(feed_free)
	struct feed feed = { .listener = listener, .context = context, .interval_ns = interval_ns };
	struct recording_summary summary;
	SCOPED(drop_error)
	struct error *error =
		recording_read(fd, "the recorder's stream", &visitor, &feed, &summary);

	if (error)
		return error->code == ENODATA ? NULL : take(error);
	return summary.finished ? end_excerpt(&feed, true) : NULL;
}
