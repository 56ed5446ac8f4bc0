// SPDX-License-Identifier: GPL-2.0-only
/* The counter scheduler, against an exhaustive search. */
#include <stdlib.h>

#include <hprof/schedule.h>

#include "harness.h"

#define SMALL_SLOTS 6

/* The most events that any arrangement places. Each set of slots is reached or not. */
static int most_that_fit(const __u32 *allowed, __u32 available)
{
	bool reached[1 << SMALL_SLOTS] = { true };
	int most = 0;

	for (int event = 0; event < HPROF_MAX_EVENTS; event++)
		for (int used = (1 << SMALL_SLOTS) - 1; used >= 0; used--)
			for (int slot = 0; slot < SMALL_SLOTS && reached[used]; slot++)
				if (allowed[event] & available & 1U << slot)
					reached[used | 1 << slot] = true;
	for (int used = 0; used < 1 << SMALL_SLOTS; used++)
		if (reached[used] && __builtin_popcount(used) > most)
			most = __builtin_popcount(used);
	return most;
}

/* Returns the events that run in it. */
static __u32 check_turn(const struct hprof_plan *plan, unsigned int turn, const __u32 *allowed,
			__u32 available)
{
	__u32 used = 0, running = 0;

	for (int event = 0; event < HPROF_MAX_EVENTS; event++) {
		unsigned int slot = plan->turns[turn].slots[event];

		if (slot == HPROF_NO_SLOT) {
			REQUIRE(allowed[event] && plan->multiplexed & 1U << event);
		} else if (allowed[event]) {
			REQUIRE(allowed[event] & available & plan->slots & ~used & 1U << slot);
			used |= 1U << slot;
			running |= 1U << event;
		}
	}
	REQUIRE(__builtin_popcount(used) == most_that_fit(allowed, available));
	return running;
}

START_TEST(every_turn_is_as_full_as_can_be_and_no_event_starves)
{
	unsigned int seed = _i;

	for (int round = 0; round < 200; round++) {
		__u32 allowed[HPROF_MAX_EVENTS] = {}, wanted = 0, ran = 0;
		int count = 1 + rand_r(&seed) % HPROF_MAX_EVENTS;
		__u32 available = rand_r(&seed) % (1 << SMALL_SLOTS) | 1;
		struct hprof_plan plan;
		unsigned int turn = 0;

		for (int event = 0; event < count; event++) {
			allowed[event] = rand_r(&seed) % (1 << SMALL_SLOTS);
			allowed[event] &= round % 2 ? ~0U : (__u32)rand_r(&seed);
			if (!(allowed[event] & available))
				allowed[event] = 0;
			wanted |= (__u32) !!allowed[event] << event;
		}
		hprof_plan(&plan, allowed, available);
		REQUIRE(!plan.multiplexed ==
			(most_that_fit(allowed, available) == __builtin_popcount(wanted)));
		for (int step = 0; step < 2 * HPROF_MAX_EVENTS; step++) {
			__u32 running = check_turn(&plan, turn, allowed, available);

			ran |= step < HPROF_MAX_EVENTS ? 0 : running;
			turn = plan.turns[turn].next;
		}
		REQUIRE(ran == wanted);
	}
}
END_TEST

START_TEST(an_event_with_a_counter_of_its_own_never_waits)
{
	__u32 allowed[HPROF_MAX_EVENTS] = { 0x3, 0x3, 0x3 | 1U << 31, 0x3 };
	struct hprof_plan plan;

	hprof_plan(&plan, allowed, ~0U);
	ck_assert_uint_eq(plan.multiplexed, 0xb);
	ck_assert_uint_eq(plan.turns[0].slots[2], 31);
}
END_TEST

START_TEST(the_counters_that_few_events_can_use_are_left_for_the_next_session)
{
	__u32 allowed[HPROF_MAX_EVENTS] = { 0xff, 0xff };
	struct hprof_plan plan;

	hprof_plan(&plan, allowed, ~0U);
	ck_assert_uint_eq(plan.slots, 0xc0);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("schedule");
	TCase *tests = tcase_create("schedule");

	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, every_turn_is_as_full_as_can_be_and_no_event_starves, 0, 4);
	tcase_add_test(tests, an_event_with_a_counter_of_its_own_never_waits);
	tcase_add_test(tests, the_counters_that_few_events_can_use_are_left_for_the_next_session);
	suite_add_tcase(suite, tests);
	return suite;
}
