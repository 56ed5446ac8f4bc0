/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The arithmetic of one counter's periods, compiled into the module and into its unit tests.
 *
 * Overflows are points on the counter's own line of events, and each is placed from the one before,
 * not from the moment of its interrupt. A sample weighs the events between two such points, so the
 * weights add up to the count whatever jitter, lateness, a frequency or the storm guard do.
 */
#ifndef HPROF_PERIOD_H
#define HPROF_PERIOD_H

#include <hprof/abi.h>

#ifndef __KERNEL__
#include <stdbool.h>
#endif

#define HPROF_PERIOD_WINDOW 32		/* interrupts between two reviews of the period */
#define HPROF_PERIOD_STORM_PACE_NS 4000 /* interrupts that come faster than this are a storm */
#define HPROF_PERIOD_CALM_WINDOWS 16	/* without a storm, before a back-off is halved */
#define HPROF_PERIOD_MAX_BACKOFF 24

struct hprof_period {
	__u64 armed;		 /* events from the last overflow to the next */
	__u64 events;		 /* up to the last overflow */
	__u64 shortest, choices; /* a period is one of so many, from the shortest up */
	__u64 random;
	__u64 base; /* the mean period: `wanted` after the back-off */
	__u64 window_start_events, window_start_ns, window_end_ns;
	__u32 window_left;
	__u32 stalls; /* in this window */

	__u64 wanted;
	__u64 interval_ns;	    /* between samples, if the period follows a frequency; else 0 */
	__u64 pace_ns, pace_events; /* from one interrupt to the next, in the last window */
	__u64 backoffs;
	__u32 backoff; /* a shift */
	__u32 calm_windows;
	bool jitter;
};

/* What one interrupt stands for. */
struct hprof_overflow {
	__u64 weight;
	__u64 coalesced;
};

static inline void hprof_period_open_window(struct hprof_period *period, __u64 now_ns)
{
	__u64 base = period->wanted << period->backoff;

	period->base = base < HPROF_MAX_PERIOD ? base : HPROF_MAX_PERIOD;
	/*
	 * Up to a quarter to either side. A program that repeats once a period is then met at a
	 * new point within a few samples, and unequal weights add only 2% to a profile's variance.
	 */
	period->shortest = period->base - (period->jitter ? period->base / 4 : 0);
	period->choices = 2 * (period->base - period->shortest) + 1;

	period->window_start_events = period->events;
	period->window_left = HPROF_PERIOD_WINDOW;
	period->stalls = 0;
	period->window_start_ns = now_ns;
	period->window_end_ns = ~0ULL;
	if (period->interval_ns)
		period->window_end_ns = now_ns + 2 * HPROF_PERIOD_WINDOW * period->interval_ns;
}

/* Marsaglia's xorshift. */
static inline __u64 hprof_period_random(struct hprof_period *period)
{
	period->random ^= period->random << 13;
	period->random ^= period->random >> 7;
	period->random ^= period->random << 17;
	return period->random;
}

static inline __u64 hprof_period_draw(struct hprof_period *period)
{
	return period->shortest +
	       (__u64)((unsigned __int128)hprof_period_random(period) * period->choices >> 64);
}

/* With an @interval_ns, @events is only the first guess. Follow with hprof_period_start(). */
static inline void hprof_period_init(struct hprof_period *period, __u64 events, __u64 interval_ns,
				     bool jitter, __u64 seed)
{
	*period = (struct hprof_period){
		.wanted = events,
		.interval_ns = interval_ns,
		.jitter = jitter,
		.random = seed | 1,
	};
}

static inline void hprof_period_start(struct hprof_period *period, __u64 now_ns)
{
	hprof_period_open_window(period, now_ns);
	period->armed = hprof_period_draw(period);
}

/* The counter has stood still, which says nothing of the pace of events while it runs. */
static inline void hprof_period_rested(struct hprof_period *period, __u64 rest_ns)
{
	period->window_start_ns += rest_ns;
	if (period->window_end_ns != ~0ULL)
		period->window_end_ns += rest_ns;
}

/* Two of these differ by the events that were counted between them. */
static inline __u64 hprof_period_position(const struct hprof_period *period, __s64 left)
{
	return period->events + period->armed - left;
}

/*
 * The period grows at once, but shrinks by at most half: a CPU that has been idle says little about
 * the rate of events once it is busy.
 */
static inline void hprof_period_follow_frequency(struct hprof_period *period, __u64 elapsed_ns)
{
	__u64 events = period->events - period->window_start_events, ideal;

	while (events > ~0ULL / period->interval_ns) {
		events /= 2;
		elapsed_ns /= 2;
	}
	ideal = events * period->interval_ns / (elapsed_ns ? elapsed_ns : 1);
	if (ideal <= period->wanted / 2)
		ideal = (period->wanted + 1) / 2;
	period->wanted = ideal < HPROF_MAX_PERIOD ? ideal : HPROF_MAX_PERIOD;
}

static inline void hprof_period_guard(struct hprof_period *period, bool storm)
{
	if (storm) {
		period->calm_windows = 0;
		if (period->backoff < HPROF_PERIOD_MAX_BACKOFF && period->base < HPROF_MAX_PERIOD) {
			period->backoff++;
			period->backoffs++;
		}
	} else if (period->backoff && ++period->calm_windows == HPROF_PERIOD_CALM_WINDOWS) {
		period->calm_windows = 0;
		period->backoff--;
	}
}

/* Returns the window's length. It has had an interrupt. */
static inline __u64 hprof_period_measure_pace(struct hprof_period *period, __u64 now_ns)
{
	__u32 interrupts = HPROF_PERIOD_WINDOW - period->window_left;
	__u64 elapsed_ns = now_ns > period->window_start_ns ? now_ns - period->window_start_ns : 0;

	period->pace_ns = elapsed_ns / interrupts;
	period->pace_events = (period->events - period->window_start_events) / interrupts;
	return elapsed_ns;
}

/* Out of line, to keep the interrupt's usual path free of its registers. */
static __attribute__((__noinline__, __unused__)) void
hprof_period_review(struct hprof_period *period, __u64 now_ns)
{
	__u64 elapsed_ns = hprof_period_measure_pace(period, now_ns);
	__u64 wanted = period->wanted;

	if (period->interval_ns)
		hprof_period_follow_frequency(period, elapsed_ns);
	/* A first guess that was too short has just been put right, and is no storm. */
	if (period->wanted / 2 < wanted)
		hprof_period_guard(period, period->stalls >= HPROF_PERIOD_WINDOW / 2 ||
						   period->pace_ns < HPROF_PERIOD_STORM_PACE_NS);
	if (period->wanted > HPROF_MAX_PERIOD >> period->backoff)
		period->backoff =
			__builtin_clzll(period->wanted) - __builtin_clzll(HPROF_MAX_PERIOD);
	hprof_period_open_window(period, now_ns);
}

/*
 * The counter's owner has stopped it for interrupting too often, which counts as a storm. The pause
 * says nothing of the pace of events, so the next window begins with hprof_period_resumed().
 */
static inline void hprof_period_throttled(struct hprof_period *period, __u64 now_ns)
{
	if (period->window_left < HPROF_PERIOD_WINDOW)
		hprof_period_measure_pace(period, now_ns);
	hprof_period_guard(period, true);
	hprof_period_start(period, now_ns);
	period->window_end_ns = ~0ULL;
}

/* After accounting for the first interrupt since the pause. */
static inline void hprof_period_resumed(struct hprof_period *period, __u64 now_ns)
{
	hprof_period_open_window(period, now_ns);
}

/* Is an interrupt this late worth checking for a stall? */
static inline bool hprof_period_is_late(const struct hprof_period *period, __u64 late)
{
	return late > period->base / 8;
}

/* The interrupted code has not run since the last interrupt. Call before accounting for this. */
static inline void hprof_period_stalled(struct hprof_period *period)
{
	period->stalls++;
}

static inline void hprof_period_advance(struct hprof_period *period, __u64 weight, __u64 now_ns)
{
	period->events += weight;
	if (__builtin_expect(!--period->window_left || now_ns >= period->window_end_ns, 0))
		hprof_period_review(period, now_ns);
	period->armed = hprof_period_draw(period);
}

/* Most interrupts are: not late, and not the last of their window. */
static inline bool hprof_period_is_routine(const struct hprof_period *period, __u64 late,
					   __u64 now_ns)
{
	return !hprof_period_is_late(period, late) && period->window_left != 1 &&
	       now_ns < period->window_end_ns;
}

/* Accounts for such a one. Nothing has coalesced, and the next overflow is `armed` after it. */
static inline void hprof_period_routine(struct hprof_period *period, __u64 weight)
{
	period->events += weight;
	period->window_left--;
	period->armed = hprof_period_draw(period);
}

/*
 * Accounts for an interrupt that came @late events after its overflow. The next overflow lies
 * `weight - old armed + new armed` events after that one, which is always beyond @late.
 */
static inline struct hprof_overflow hprof_period_overflow(struct hprof_period *period, __u64 late,
							  __u64 now_ns)
{
	struct hprof_overflow overflow = { .weight = period->armed };

	if (__builtin_expect(late >= period->base, 0)) {
		overflow.coalesced = late / period->base;
		overflow.weight += overflow.coalesced * period->base;
		late %= period->base;
	}
	hprof_period_advance(period, overflow.weight, now_ns);
	if (period->armed <= late)
		period->armed = late + 1;
	return overflow;
}

/* The same for a counter that someone else reloads, and that has counted @events since the last. */
static inline struct hprof_overflow hprof_period_measured(struct hprof_period *period, __u64 events,
							  __u64 loaded, __u64 now_ns)
{
	struct hprof_overflow overflow = { .weight = events };

	if (__builtin_expect(events >= loaded + period->base, 0))
		overflow.coalesced = (events - loaded) / period->base;
	hprof_period_advance(period, events, now_ns);
	return overflow;
}

#endif /* HPROF_PERIOD_H */
