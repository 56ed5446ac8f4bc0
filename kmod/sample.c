// SPDX-License-Identifier: GPL-2.0-only
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/timekeeping.h>

#include "compat/sched.h"
#include "sample.h"
#include "stack.h"
#include "stream.h"
#include "threads.h"

#define FLAT_SIZE (sizeof(struct hprof_sample) + sizeof(u64))

/* struct pt_regs begins with them. */
#define GENERAL_REGISTERS (IS_ENABLED(CONFIG_ARM64) ? 32 : 15)

/* Where the CPU was. Without `regs`, `address` is in the kernel. */
struct origin {
	struct pt_regs *regs;
	unsigned long address;
	u64 data_address;	      /* or 0 */
	struct task_struct *arriving; /* whose sample it is, if the switch to it is under way */
};

static __always_inline struct origin origin_of(struct pt_regs *regs)
{
	return (struct origin){ regs, regs ? instruction_pointer(regs) : (unsigned long)schedule };
}

static __always_inline struct task_struct *task_of(struct origin origin)
{
	return origin.arriving ?: current;
}

static bool has_user_side(void)
{
	return current->mm && !(current->flags & NO_USER_SIDE);
}

static __always_inline void write_leaf(struct hprof_sample *sample, struct origin origin,
				       bool prefer_user)
{
	bool user = origin.regs && user_mode(origin.regs);

	if (!user && prefer_user && has_user_side()) {
		origin.address = instruction_pointer(task_pt_regs(current));
		user = true;
	}
	/* A program may jump anywhere, and the top bit of a user frame is a flag. */
	sample->frames[0] = user ? origin.address & ~HPROF_FRAME_GUESSED : origin.address;
	sample->user_frames = user;
	sample->kernel_frames = !user;
}

/* The caller has entered the ring. */
static __always_inline bool write_sample(struct hprof_cpu *cpu, struct hprof_counter *counter,
					 struct hprof_overflow overflow, struct origin origin,
					 u16 flags, bool is_wait)
{
	struct hprof_ring *ring = &cpu->stream.ring;
	u32 used = hprof_ring_used(ring), size = FLAT_SIZE;
	u32 trailer = origin.data_address ? sizeof(origin.data_address) : 0;
	u32 limit = hprof_ring_limit(ring, HPROF_RING_SAMPLE) - trailer;
	struct hprof_sample *sample = hprof_ring_next(ring);
	bool user_only = counter->flags & HPROF_EVENT_EXCLUDE_KERNEL;
	struct task_struct *task = task_of(origin);

	if (unlikely(used + size > limit))
		return false;
	*sample = (struct hprof_sample){
		.record.type = HPROF_RECORD_SAMPLE,
		.record.flags = flags | (task->pid ? 0 : HPROF_SAMPLE_IDLE),
		.record.time_ns = ring->time_ns,
		.pid = task->tgid,
		.tid = task->pid,
		.weight = overflow.weight,
		.coalesced = min_t(u64, overflow.coalesced, U32_MAX),
		.cpu = cpu->number,
		.event = counter->event,
	};
	if (unlikely(origin.arriving)) {
		/* The stack is still the other task's. */
		write_leaf(sample, origin, false);
		if (cpu->session->flags & HPROF_CONFIG_STACKS)
			sample->stop = HPROF_STOP_UNREADABLE;
	} else if (cpu->session->flags & HPROF_CONFIG_STACKS) {
		size = hprof_stack_write(cpu, sample, limit - used, origin.regs, user_only);
		if (unlikely(!size))
			return false;
	} else {
		/* Every wait is in the scheduler: what tells them apart is who called. */
		write_leaf(sample, origin, user_only || is_wait);
	}
	if (trailer) {
		sample->record.flags |= HPROF_SAMPLE_ADDRESS;
		*(u64 *)((void *)sample + size) = origin.data_address;
		size += trailer;
	}
	sample->record.size = size;
	hprof_stream_commit(&cpu->stream, size, used);
	return true;
}

static noinline void lose_to_full_ring(struct hprof_counter *counter, struct task_struct *task,
				       struct hprof_overflow overflow)
{
	counter->ledger.lost[HPROF_LOSS_RING_FULL] += 1 + overflow.coalesced;
	counter->ledger.lost_weight += overflow.weight;
	hprof_thread_lost(counter, task, HPROF_LOSS_RING_FULL, overflow);
}

static __always_inline void store(struct hprof_cpu *cpu, struct hprof_counter *counter,
				  struct hprof_overflow overflow, struct origin origin)
{
	struct hprof_ledger *ledger = &counter->ledger;

	if (likely(write_sample(cpu, counter, overflow, origin, 0, false))) {
		ledger->stored++;
		ledger->coalesced += overflow.coalesced;
	} else {
		lose_to_full_ring(counter, task_of(origin), overflow);
	}
}

/* The writer that this NMI interrupted may be updating the ledger, but not these fields of it. */
static noinline void defer(struct hprof_counter *counter, struct hprof_overflow overflow,
			   unsigned long address, struct task_struct *arriving)
{
	struct hprof_deferred *deferred = &counter->deferred;

	if (READ_ONCE(deferred->waiting)) {
		counter->ledger.lost[HPROF_LOSS_NESTED] += 1 + overflow.coalesced;
		deferred->lost_weight += overflow.weight;
		hprof_thread_lost(counter, arriving ?: current, HPROF_LOSS_NESTED, overflow);
		return;
	}
	deferred->overflow = overflow;
	deferred->address = address;
	deferred->arriving = arriving;
	WRITE_ONCE(deferred->waiting, true);
	hprof_ring_defer(&counter->cpu->stream.ring);
}

/* The thread and its callers are still those that the NMI saw. */
void hprof_sample_deferred(struct hprof_cpu *cpu)
{
	struct hprof_ring *ring = &cpu->stream.ring;

	do {
		hprof_ring_enter(ring, ktime_get_mono_fast_ns());
		for (u32 i = 0; i < cpu->session->event_count; i++) {
			struct hprof_counter *counter = &cpu->counters[i];
			struct hprof_deferred *deferred = &counter->deferred;

			if (!READ_ONCE(deferred->waiting))
				continue;
			barrier();
			store(cpu, counter, deferred->overflow,
			      (struct origin){ .address = deferred->address,
					       .arriving = deferred->arriving });
			barrier();
			WRITE_ONCE(deferred->waiting, false);
		}
	} while (hprof_ring_leave(ring));
}

static bool is_excluded(const struct hprof_counter *counter, struct pt_regs *regs)
{
	return counter->unfiltered &&
	       counter->flags & (regs && user_mode(regs) ? HPROF_EVENT_EXCLUDE_USER
							 : HPROF_EVENT_EXCLUDE_KERNEL);
}

static __always_inline void record(struct hprof_counter *counter, struct hprof_overflow overflow,
				   u64 now_ns, struct origin origin)
{
	struct hprof_cpu *cpu = counter->cpu;

	counter->ledger.overflows += 1 + overflow.coalesced;
	if (unlikely(hprof_ring_entered(&cpu->stream.ring))) {
		defer(counter, overflow, origin.address, origin.arriving);
		return;
	}
	hprof_ring_enter(&cpu->stream.ring, now_ns);
	store(cpu, counter, overflow, origin);
	hprof_leave_ring(cpu);
}

/* A thread's own counter runs from the scheduler's hook on, and an NMI may come before it does. */
static noinline void screen(struct hprof_counter *counter, struct hprof_overflow overflow,
			    u64 now_ns, struct pt_regs *regs, u64 data_address)
{
	struct hprof_cpu *cpu = counter->cpu;
	struct origin origin = origin_of(regs);

	origin.data_address = data_address;
	if (counter->ops->load && cpu->task != current)
		origin.arriving = cpu->task;
	if (cpu->session->flags & HPROF_CONFIG_COUNT || is_excluded(counter, regs) ||
	    !hprof_samples(cpu->session, task_of(origin)))
		counter->ledger.other_weight += overflow.weight;
	else if (READ_ONCE(cpu->crowded_out))
		hprof_sample_missed(counter, HPROF_LOSS_TABLE_FULL, 1 + overflow.coalesced,
				    overflow.weight);
	else
		record(counter, overflow, now_ns, origin);
}

static __always_inline void take(struct hprof_counter *counter, struct hprof_overflow overflow,
				 u64 now_ns, struct pt_regs *regs, u64 data_address)
{
	counter->ledger.interrupts++;
	if (counter->screened || data_address)
		screen(counter, overflow, now_ns, regs, data_address);
	else
		record(counter, overflow, now_ns, origin_of(regs));
}

/*
 * Late interrupts alone are no storm: hypervisors and deep idle states cause them too. It is one
 * when they find every register as they left it. An idle task may stand still, unless it has to go.
 */
static noinline void check_progress(struct hprof_counter *counter, struct pt_regs *regs)
{
	unsigned long context;

	if (!regs || (!current->pid && !need_resched()))
		return;
	context = instruction_pointer(regs);
	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		context = context * 31 + ((const unsigned long *)regs)[i];
	if (context == counter->last_context)
		hprof_period_stalled(&counter->period);
	counter->last_context = context;
}

static noinline u64 take_any_overflow(struct hprof_counter *counter, u64 late, u64 now_ns,
				      struct pt_regs *regs)
{
	struct hprof_period *period = &counter->period;
	u64 was_armed = period->armed;
	struct hprof_overflow overflow;

	if (unlikely(hprof_period_is_late(period, late)))
		check_progress(counter, regs);
	overflow = hprof_period_overflow(period, late, now_ns);
	take(counter, overflow, now_ns, regs, 0);
	return overflow.weight - was_armed + period->armed;
}

/* Of an interrupt in a session that samples every task, and with the ring free. */
static __always_inline bool is_plain(const struct hprof_counter *counter, struct pt_regs *regs)
{
	return regs && !counter->screened && !hprof_ring_entered(&counter->cpu->stream.ring);
}

static __always_inline void take_plain(struct hprof_counter *counter, u64 weight, u64 now_ns,
				       struct pt_regs *regs)
{
	struct hprof_cpu *cpu = counter->cpu;

	counter->ledger.interrupts++;
	counter->ledger.overflows++;
	hprof_ring_enter(&cpu->stream.ring, now_ns);
	store(cpu, counter, (struct hprof_overflow){ .weight = weight }, origin_of(regs));
	hprof_leave_ring(cpu);
}

u64 hprof_sample_overflow(struct hprof_counter *counter, u64 late, u64 now_ns, struct pt_regs *regs)
{
	u64 weight = counter->period.armed;

	if (unlikely(!hprof_period_is_routine(&counter->period, late, now_ns) ||
		     !is_plain(counter, regs)))
		return take_any_overflow(counter, late, now_ns, regs);
	hprof_period_routine(&counter->period, weight);
	take_plain(counter, weight, now_ns, regs);
	return counter->period.armed;
}

static noinline void take_any_measured(struct hprof_counter *counter, u64 events, u64 loaded,
				       u64 now_ns, struct pt_regs *regs, u64 data_address)
{
	struct hprof_period *period = &counter->period;

	if (events > loaded && hprof_period_is_late(period, events - loaded))
		check_progress(counter, regs);
	take(counter, hprof_period_measured(period, events, loaded, now_ns), now_ns, regs,
	     data_address);
}

void hprof_sample_measured(struct hprof_counter *counter, u64 events, u64 loaded, u64 now_ns,
			   struct pt_regs *regs, u64 data_address)
{
	struct hprof_period *period = &counter->period;

	if (unlikely(!hprof_period_is_routine(period, events - loaded, now_ns) ||
		     !is_plain(counter, regs) || data_address)) {
		take_any_measured(counter, events, loaded, now_ns, regs, data_address);
		return;
	}
	hprof_period_routine(period, events);
	take_plain(counter, events, now_ns, regs);
}

void hprof_sample_missed(struct hprof_counter *counter, enum hprof_loss cause, u64 overflows,
			 u64 weight)
{
	counter->ledger.overflows += overflows;
	counter->ledger.lost[cause] += overflows;
	counter->ledger.lost_weight += weight;
}

/* The weight of this sample is no amount, so none is counted as lost. */
void hprof_sample_wait(struct hprof_counter *counter, bool preempted)
{
	struct hprof_overflow overflow = { .weight = hprof_switches(current) };

	counter->ledger.overflows++;
	hprof_ring_enter(&counter->cpu->stream.ring, ktime_get_mono_fast_ns());
	if (write_sample(counter->cpu, counter, overflow, origin_of(NULL),
			 preempted ? HPROF_SAMPLE_PREEMPTED : 0, true))
		counter->ledger.stored++;
	else
		lose_to_full_ring(counter, current, (struct hprof_overflow){});
	hprof_leave_ring(counter->cpu);
}
