/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Fits events to the counters that each may use, compiled into the module and into its unit tests.
 * A slot is a hardware counter's number. Events that do not fit together take turns.
 */
#ifndef HPROF_SCHEDULE_H
#define HPROF_SCHEDULE_H

#include <hprof/records.h>

#ifndef __KERNEL__
#include <stdbool.h>
#endif

#define HPROF_SLOTS 32
#define HPROF_NO_SLOT 0xff

struct hprof_turn {
	__u8 slots[HPROF_MAX_EVENTS]; /* by event: HPROF_NO_SLOT if it waits, 0 if it needs none */
	__u8 next;
};

/* Turns are numbered by the event that chooses first. */
struct hprof_plan {
	struct hprof_turn turns[HPROF_MAX_EVENTS];
	__u32 slots;	   /* that any turn uses */
	__u32 multiplexed; /* events that wait in some turn */
};

struct hprof_matching {
	const __u32 *allowed;
	__u32 available, occupied, tried;
	__u8 tenants[HPROF_SLOTS];
};

/*
 * Kuhn's matching: it moves earlier events aside, and recurses once for each event at most. It
 * begins at the top, where the counters are that the fewest events can use.
 */
static inline bool hprof_match(struct hprof_matching *matching, unsigned int event)
{
	__u32 usable = matching->allowed[event] & matching->available;
	__u32 vacant = usable & ~matching->occupied;

	while (usable & ~matching->tried) {
		unsigned int slot = 31 - __builtin_clz(vacant ? vacant : usable & ~matching->tried);

		matching->tried |= 1U << slot;
		if (vacant || hprof_match(matching, matching->tenants[slot])) {
			matching->occupied |= 1U << slot;
			matching->tenants[slot] = event;
			return true;
		}
	}
	return false;
}

/* As many events as any arrangement has room for. The first that must wait begins the next turn. */
static inline void hprof_plan_turn(struct hprof_plan *plan, unsigned int first,
				   const __u32 *allowed, __u32 available)
{
	struct hprof_matching matching = { .allowed = allowed, .available = available };
	struct hprof_turn *turn = &plan->turns[first];

	turn->next = first;
	for (unsigned int i = 0; i < HPROF_MAX_EVENTS; i++) {
		unsigned int event = (first + i) % HPROF_MAX_EVENTS;

		matching.tried = 0;
		if (!allowed[event] || hprof_match(&matching, event))
			continue;
		turn->slots[event] = HPROF_NO_SLOT;
		plan->multiplexed |= 1U << event;
		if (turn->next == first)
			turn->next = event;
	}
	for (unsigned int slot = 0; slot < HPROF_SLOTS; slot++)
		if (matching.occupied & 1U << slot)
			turn->slots[matching.tenants[slot]] = slot;
	plan->slots |= matching.occupied;
}

/*
 * @allowed has each event's slots, or 0 if it needs none. Start with turn 0 and follow `next`:
 * every event that has an @available slot then runs again and again.
 */
static inline void hprof_plan(struct hprof_plan *plan, const __u32 allowed[HPROF_MAX_EVENTS],
			      __u32 available)
{
	__u32 planned = 0;

	*plan = (struct hprof_plan){};
	for (unsigned int turn = 0; !(planned & 1U << turn); turn = plan->turns[turn].next) {
		hprof_plan_turn(plan, turn, allowed, available);
		planned |= 1U << turn;
	}
}

#endif /* HPROF_SCHEDULE_H */
