// SPDX-License-Identifier: GPL-2.0-only
/* Adds up time on and off the CPU for each thread. */
#include "profile/wall_time.h"

#include "events/event.h"

/* A clock that leaves out the kernel or the user would not add up. */
static bool is_whole_cpu_clock(const struct profile_event *recorded)
{
	/* A name from another machine is slow to refuse: the parser looks for similar ones. */
	if (!recorded->is_time || recorded->off_cpu)
		return false;

	struct event event;
	SCOPED(drop_error) struct error *error = event_parse(recorded->name, &event);

	return !error && event_is_cpu_clock(&event) && !event.exclude_user && !event.exclude_kernel;
}

static uint64_t paused_during(const struct profile *profile, const struct thread_time *time)
{
	uint32_t run = profile_process_of(profile, time->thread)->run;
	uint64_t paused_ns = 0;

	vector_for_each(pause, &profile->pauses) {
		uint64_t begin_ns = MAX(pause->begin_ns, time->first_ns);
		uint64_t end_ns = MIN(pause->end_ns, time->last_ns);

		if (pause->run == run && begin_ns < end_ns)
			paused_ns += end_ns - begin_ns;
	}
	return MIN(paused_ns, time->last_ns - time->first_ns);
}

static int compare_times(const void *left, const void *right)
{
	const struct thread_time *a = left, *b = right;

	if (a->running_ns != b->running_ns)
		return COMPARE(b->running_ns, a->running_ns);
	return COMPARE(b->runnable_ns, a->runnable_ns) ?: COMPARE(a->thread, b->thread);
}

struct error *wall_times_measure(const struct profile *profile, const struct selection *selection,
				 struct wall_times *times)
{
	SCOPED(map_free) struct map places = { 0 }; /* in `threads`, counted from 1 */
	struct selection running = *selection;
	uint32_t clock = 0;

	for (size_t event = profile->events.count; event-- > 1;)
		if (is_whole_cpu_clock(&profile->events.items[event]))
			clock = event;
	running.event = clock ?: selection->event;

	interned_for_each(cost, &profile->costs) {
		const struct profile_thread *thread = &profile->threads.items[cost->thread];
		uint64_t place = map_get(&places, thread->life, 0);

		if (thread->idle || !(selection_includes(selection, profile, cost) ||
				      selection_includes(&running, profile, cost)))
			continue;
		if (!place) {
			struct thread_time fresh = { .running_ns = clock ? 0 : HPROF_UNKNOWN,
						     .first_ns = UINT64_MAX };

			place = times->threads.count + 1;
			TRY_ALLOC(vector_push(&times->threads, fresh) &&
				  map_put(&places, thread->life, 0, place));
		}

		struct thread_time *time = &times->threads.items[place - 1];

		time->thread = MAX(time->thread, cost->thread);
		time->first_ns = MIN(time->first_ns, thread->first_ns);
		time->last_ns = MAX(time->last_ns, thread->last_ns);
		if (cost->event == clock) {
			time->running_ns += cost->amount.weight;
		} else {
			time->blocked_ns += amount_blocked_ns(&cost->amount);
			time->runnable_ns += cost->amount.runnable_ns;
		}
	}
	vector_for_each(time, &times->threads)
		time->paused_ns = paused_during(profile, time);
	vector_sort(&times->threads, compare_times);
	return NULL;
}

void wall_times_free(struct wall_times *times)
{
	vector_free(&times->threads);
}
