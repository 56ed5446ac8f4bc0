// SPDX-License-Identifier: GPL-2.0-only
/* From a signal to a sample in the ring. */
#include "runtime/sampler.h"

#include <string.h>
#include <sys/prctl.h>

#include "runtime/link.h"
#include "runtime/maps.h"
#include "runtime/system.h"

#define SAMPLES_PER_NAME 16
#define FAILURES_PER_PROBE 256

/* Beyond an allowance, the job gets this many times as long as its scans take. */
#define SCAN_ALLOWANCE_NS (20 * NS_PER_MS)
#define JOB_PER_SCAN 8

/* Between a half and one and a half of the mean, which spreads samples over any shorter cycle. */
uint64_t driver_next_period(struct thread *thread)
{
	uint64_t period = recorder.settings.period + thread->delay_ns;

	if (!recorder.settings.jitter || period < 2)
		return period;
	thread->random = thread->random * 6364136223846793005U + 1442695040888963407U;
	return period - period / 2 + (uint64_t)((__uint128_t)thread->random * (period | 1) >> 64);
}

static bool try_driver(struct thread *thread, const struct driver *driver)
{
	thread->driver = driver->start(thread) ? driver : NULL;
	return thread->driver;
}

void sampler_start(struct thread *thread)
{
	enum signal_driver wanted = recorder.settings.driver;

	if (thread->driver || !thread->channel.shared || !link_is_up() ||
	    wanted == SIGNAL_DRIVER_HEAP)
		return;
	thread->random += sys_now_ns() * 0x9e3779b97f4a7c15 + thread->tid;
	if ((wanted == SIGNAL_DRIVER_CLOCK_EVENT || wanted == SIGNAL_DRIVER_COUNTER) &&
	    try_driver(thread, &event_driver))
		return;
	if (wanted == SIGNAL_DRIVER_COUNTER || !try_driver(thread, &timer_driver))
		link_report_own(SIGNAL_TROUBLE_NO_THREAD);
	else if (wanted == SIGNAL_DRIVER_CLOCK_EVENT)
		link_report_own(SIGNAL_TROUBLE_NO_EVENT);
}

static void set_parked(struct thread *thread, bool parked)
{
	uint64_t *count = &thread->channel.shared->park_count;

	/* PARK: pairs with the recorder's two loads of park_count. */
	if ((*count & 1) != parked)
		fetch_add(count, 1);
}

void sampler_stop(struct thread *thread)
{
	if (!thread->driver)
		return;
	set_parked(thread, false);
	thread->driver->stop(thread);
	thread->driver = NULL;
}

static void follow_name(struct thread *thread)
{
	struct hprof_name name = {
		.record = { .size = sizeof(name), .type = HPROF_RECORD_NAME },
		.tid = thread->tid,
	};

	sys(prctl, PR_GET_NAME, name.name);
	if (memcmp(name.name, thread->name, sizeof(name.name)) != 0 &&
	    channel_put(&thread->channel, &name.record))
		memcpy(thread->name, name.name, sizeof(name.name));
}

static void put_task(struct thread *thread, enum hprof_record_type type)
{
	struct hprof_task task = { { .size = sizeof(task), .type = type }, .tid = thread->tid };

	channel_put(&thread->channel, &task.record);
}

void sampler_introduce(struct thread *thread)
{
	thread->tid = (pid_t)sys(gettid);
	thread->samples = 0;
	memset(thread->name, 0, sizeof(thread->name));
	if (channel_open(&thread->channel))
		follow_name(thread);
	else
		link_report_own(SIGNAL_TROUBLE_NO_THREAD);
}

void sampler_retire(struct thread *thread)
{
	sampler_stop(thread);
	if (thread->channel.shared)
		put_task(thread, HPROF_RECORD_EXIT);
}

static void take_stack(struct thread *thread, const struct registers *at)
{
	unsigned int cpu = 0;

	if (thread->samples++ % SAMPLES_PER_NAME == 0)
		follow_name(thread);
	if (!maps_refresh(sys_now_ns()))
		put_task(thread, HPROF_RECORD_GAP);
	capture_sample(&thread->capture, at, channel_room(&thread->channel) / 2, &thread->sample);
	sys(getcpu, &cpu, NULL, NULL);
	thread->sample.cpu = cpu;
	thread->sample.tid = thread->tid;
}

/* A job that loads and unloads code all the time needs a scan for every sample. */
static void guard_against_scans(struct thread *thread, uint64_t weight)
{
	uint64_t cost_ns = maps_take_cost();

	thread->scan_debt_ns += cost_ns - MIN(thread->scan_debt_ns, weight / JOB_PER_SCAN);
	thread->delay_ns = 0;
	if (thread->scan_debt_ns > SCAN_ALLOWANCE_NS && cost_ns &&
	    recorder.settings.driver != SIGNAL_DRIVER_COUNTER) {
		thread->delay_ns = cost_ns * JOB_PER_SCAN;
		thread->channel.shared->counts.backoffs++;
	}
}

static void store_sample(struct thread *thread, const struct registers *at)
{
	take_stack(thread, at);

	struct overflow overflow = thread->driver->weigh(thread);

	guard_against_scans(thread, overflow.weight);
	thread->sample.weight = overflow.weight;
	thread->sample.coalesced = overflow.coalesced;
	/* A ring that stays full may have lost its reader. */
	if (!channel_put_sample(&thread->channel, &thread->sample) &&
	    ++thread->failures % FAILURES_PER_PROBE == 0)
		link_probe();
}

/* Nothing could tell a thread that a pause is over, so its signals go on and their weight is shed.
 */
static void take_sample(struct thread *thread, const struct registers *at)
{
	set_parked(thread, false);
	if (link_is_paused())
		thread->driver->weigh(thread);
	else
		store_sample(thread, at);
	if (!link_is_up()) {
		sampler_stop(thread);
	} else if (!thread->driver->rearm(thread)) {
		thread->driver = NULL;
		sampler_start(thread);
	}
}

struct interruption {
	struct thread *thread;
	const siginfo_t *info;
	const ucontext_t *context;
	const struct registers *at;
};

static void handle_signal(void *argument)
{
	const struct interruption *interruption = argument;
	struct thread *thread = interruption->thread;
	struct registers at = { 0 };

	registers_from_context(&at, interruption->context);
	thread->channel.shared->counts.interrupts++;
	if (thread->driver->fired(thread, interruption->info, &at))
		take_sample(thread, &at);
}

void sampler_signalled(struct thread *thread, const siginfo_t *info, const ucontext_t *context)
{
	struct interruption interruption = { .thread = thread, .info = info, .context = context };

	machine_call_on_stack(&interruption, handle_signal, thread->work_stack_top);
}

static void park(void *argument)
{
	const struct interruption *interruption = argument;
	struct thread *thread = interruption->thread;

	set_parked(thread, false);
	/* A thread that is named and then waits for ever has no later chance to say so. */
	follow_name(thread);
	take_stack(thread, interruption->at);
	memcpy(thread->channel.shared->parked, &thread->sample, thread->sample.record.size);
	set_parked(thread, true);
}

void sampler_park(struct thread *thread, const struct registers *at)
{
	machine_call_on_stack(&(struct interruption){ .thread = thread, .at = at }, park,
			      thread->work_stack_top);
}

static void unpark(void *argument)
{
	const struct interruption *interruption = argument;
	struct thread *thread = interruption->thread;

	set_parked(thread, false);
	thread->timers.blocked_pc = thread->timers.slack_ns = 0;
	if (sys_now_ns() >= thread->timers.due_ns)
		take_sample(thread, interruption->at);
}

void sampler_unpark(struct thread *thread, const struct registers *at)
{
	machine_call_on_stack(&(struct interruption){ .thread = thread, .at = at }, unpark,
			      thread->work_stack_top);
}
