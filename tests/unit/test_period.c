// SPDX-License-Identifier: GPL-2.0-only
/* The module's period arithmetic, over a model of a counter. */
#include <stdlib.h>

#include <hprof/period.h>

#include "harness.h"

#define US 1000ULL

struct model {
	struct hprof_period period;
	__u64 count;	/* all events so far */
	__u64 overflow; /* the count at which the next one comes */
	__u64 weights, overflows;
	double now_ns, ns_per_event;
};

static struct model start(__u64 events, __u64 interval_ns, bool jitter, double ns_per_event)
{
	struct model model = { .ns_per_event = ns_per_event };

	hprof_period_init(&model.period, events, interval_ns, jitter, events);
	hprof_period_start(&model.period, 0);
	model.overflow = model.period.armed;
	return model;
}

/* Runs until @late events after the next overflow, and re-arms as a driver does. */
static struct hprof_overflow interrupt(struct model *model, __u64 late)
{
	__u64 was_armed = model->period.armed;
	struct hprof_overflow overflow;

	REQUIRE(model->period.base);
	model->now_ns += (double)(model->overflow + late - model->count) * model->ns_per_event;
	model->count = model->overflow + late;
	struct hprof_period shortcut = model->period;

	overflow = hprof_period_overflow(&model->period, late, (__u64)model->now_ns);
	if (hprof_period_is_routine(&shortcut, late, (__u64)model->now_ns)) {
		hprof_period_routine(&shortcut, was_armed);
		REQUIRE(overflow.weight == was_armed && !overflow.coalesced);
		REQUIRE(!memcmp(&shortcut, &model->period, offsetof(struct hprof_period, jitter)));
	}
	model->overflow += overflow.weight - was_armed + model->period.armed;
	model->weights += overflow.weight;
	model->overflows += 1 + overflow.coalesced;

	REQUIRE(model->overflow > model->count);
	REQUIRE(model->weights <= model->count);
	REQUIRE(model->weights + model->period.armed == model->overflow);
	REQUIRE(model->period.base >= 1 && model->period.base <= HPROF_MAX_PERIOD);
	return overflow;
}

/* Returns the interrupts a second. */
static double run(struct model *model, int interrupts, bool stalled)
{
	double began_ns = model->now_ns;

	for (int i = 0; i < interrupts; i++) {
		if (stalled)
			hprof_period_stalled(&model->period);
		interrupt(model, 0);
	}
	return interrupts * 1e9 / (model->now_ns - began_ns);
}

static __u64 any_magnitude(unsigned int *seed, int bits)
{
	__u64 random = (__u64)rand_r(seed) << 31 | (__u64)rand_r(seed);

	return random & ((2ULL << rand_r(seed) % bits) - 1);
}

START_TEST(weights_add_up_to_the_count_whatever_happens)
{
	unsigned int seed = _i;
	__u64 interval_ns = _i % 2 ? 10 * US + any_magnitude(&seed, 29) : 0;
	struct model model = start(1 + any_magnitude(&seed, 40), interval_ns, _i % 3, 1);

	for (int i = 0; i < 5000; i++) {
		if (i % 100 == 0)
			model.ns_per_event = (double)(1 + any_magnitude(&seed, 20)) / 4096;
		if (i / 500 % 2)
			hprof_period_stalled(&model.period);
		interrupt(&model, rand_r(&seed) % 2 ? any_magnitude(&seed, 40) : 0);
	}
}
END_TEST

START_TEST(late_interrupts_conserve_the_overflows)
{
	struct model model = start(10000, 0, false, 1);
	struct hprof_overflow overflow = interrupt(&model, 35000);
	unsigned int seed = 1;

	ck_assert_uint_eq(overflow.coalesced, 3);
	ck_assert_uint_eq(overflow.weight, 40000);
	ck_assert_uint_eq(model.overflow, 50000);
	for (int i = 0; i < 10000; i++)
		interrupt(&model, any_magnitude(&seed, 18));
	ck_assert_uint_eq(model.overflows, model.count / 10000);
}
END_TEST

START_TEST(jitter_keeps_the_mean_and_breaks_a_programs_rhythm)
{
	enum {
		PERIOD = 10000,
		PHASES = 10,
		SAMPLES = 100000
	};
	struct model model = start(PERIOD, 0, true, 1);
	int in_phase[PHASES] = { 0 };

	for (int i = 0; i < SAMPLES; i++) {
		__u64 weight = interrupt(&model, 0).weight;

		REQUIRE(weight >= PERIOD - PERIOD / 4 && weight <= PERIOD + PERIOD / 4);
		in_phase[model.count % PERIOD / (PERIOD / PHASES)]++;
	}
	ck_assert_double_eq_tol((double)model.weights / SAMPLES, PERIOD, PERIOD * 0.002);
	for (int phase = 0; phase < PHASES; phase++)
		ck_assert_double_eq_tol((double)in_phase[phase] / SAMPLES, 1.0 / PHASES, 0.01);
}
END_TEST

START_TEST(jitter_leaves_lockstep_within_a_few_samples)
{
	enum {
		SAMPLES = 10000,
		LATER = 8
	};
	const __u64 period = 65535 + _i; /* on either side of a power of two */
	struct model model = start(period, 0, true, 1);
	int near = 0;

	for (int i = 0; i < SAMPLES; i++) {
		__u64 before = model.count;

		for (int later = 0; later < LATER; later++)
			interrupt(&model, 0);
		near += (model.count - before + period / 4) % period < period / 2;
	}
	ck_assert_double_eq_tol((double)near / SAMPLES, 0.5, 0.05);
}
END_TEST

START_TEST(a_frequency_is_found_from_any_guess)
{
	static const double ns_per_event[] = { 0.05, 0.3, 40, 2000 };
	static const __u64 guesses[] = { 1, 1000, 250000 };
	struct model model = start(guesses[_i / 4], 250 * US, true, ns_per_event[_i % 4]);

	run(&model, 200, false);
	ck_assert_double_eq_tol(run(&model, 1000, false), 4000, 80);
	ck_assert_uint_eq(model.period.backoffs, 0);
}
END_TEST

START_TEST(a_long_sleep_does_not_collapse_the_period)
{
	struct model model = start(250000, 250 * US, false, 1);

	model.now_ns += 60e9;
	interrupt(&model, 0);
	ck_assert_uint_eq(model.period.base, 125000);
	run(&model, HPROF_PERIOD_WINDOW, false);
	ck_assert_double_eq_tol(run(&model, 100, false), 4000, 80);
}
END_TEST

START_TEST(throttling_backs_off_and_is_not_taken_for_slower_events)
{
	struct model model = start(10000, 10 * US, false, 1);

	run(&model, 2, false);
	for (int i = 0; i < 3; i++) {
		hprof_period_throttled(&model.period, (__u64)model.now_ns);
		model.overflow = model.count + model.period.armed;
		model.now_ns += 4000 * US;
		interrupt(&model, 0);
		hprof_period_resumed(&model.period, (__u64)model.now_ns);
	}
	ck_assert(model.period.pace_ns == 10000 && model.period.pace_events == 10000);
	run(&model, 100, false);
	ck_assert_uint_eq(model.period.wanted, 10000);
	ck_assert_uint_eq(model.period.base, 80000);
}
END_TEST

START_TEST(the_guard_lets_the_highest_frequency_be)
{
	struct model model = start(10 * US, 0, true, 1);

	run(&model, 100000, false);
	ck_assert_uint_eq(model.period.backoffs, 0);
}
END_TEST

START_TEST(the_guard_slows_a_flood)
{
	struct model model = start(1, 0, true, 0.3);

	run(&model, 1000, false);
	ck_assert_double_lt(run(&model, 10000, false), 1e9 / HPROF_PERIOD_STORM_PACE_NS);
}
END_TEST

START_TEST(the_guard_backs_off_while_stalled_and_then_recovers)
{
	struct model model = start(10 * US, 0, false, 1);

	run(&model, 3 * HPROF_PERIOD_WINDOW, true);
	ck_assert_uint_eq(model.period.base, 80 * US);
	run(&model, 3 * HPROF_PERIOD_CALM_WINDOWS * HPROF_PERIOD_WINDOW, false);
	ck_assert_uint_eq(model.period.base, 10 * US);
	ck_assert_uint_eq(model.period.backoffs, 3);
}
END_TEST

START_TEST(a_counter_that_another_reloads_weighs_what_it_counted)
{
	struct model model = start(1000, 0, false, 1);
	struct hprof_overflow early = hprof_period_measured(&model.period, 990, 1000, 1);
	struct hprof_overflow late = hprof_period_measured(&model.period, 3100, 1000, 2);

	ck_assert(early.weight == 990 && early.coalesced == 0);
	ck_assert(late.weight == 3100 && late.coalesced == 2);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("period");
	TCase *tests = tcase_create("period");

	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, weights_add_up_to_the_count_whatever_happens, 0, 48);
	tcase_add_test(tests, late_interrupts_conserve_the_overflows);
	tcase_add_test(tests, jitter_keeps_the_mean_and_breaks_a_programs_rhythm);
	tcase_add_loop_test(tests, jitter_leaves_lockstep_within_a_few_samples, 0, 2);
	tcase_add_loop_test(tests, a_frequency_is_found_from_any_guess, 0, 12);
	tcase_add_test(tests, a_long_sleep_does_not_collapse_the_period);
	tcase_add_test(tests, throttling_backs_off_and_is_not_taken_for_slower_events);
	tcase_add_test(tests, the_guard_lets_the_highest_frequency_be);
	tcase_add_test(tests, the_guard_slows_a_flood);
	tcase_add_test(tests, the_guard_backs_off_while_stalled_and_then_recovers);
	tcase_add_test(tests, a_counter_that_another_reloads_weighs_what_it_counted);
	suite_add_tcase(suite, tests);
	return suite;
}
