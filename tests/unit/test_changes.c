// SPDX-License-Identifier: GPL-2.0-only
/* Change points, on generated histories. Each scene is played with several seeds. */
#include "base/buffer.h"
#include "harness.h"
#include "history_rig.h"
#include "profile/statistics.h"

#define SEEDS 3
#define RUNS 120
#define FUNCTIONS 60
#define SAMPLES 1e6

static struct rig rig;

static void begin(int seed)
{
	rig_begin(&rig, seed + 1, RUNS, FUNCTIONS, SAMPLES);
}

static void end(void)
{
	rig_end(&rig);
}

static const char *name_of(const struct change *change)
{
	return change->row		      ? change->row->name
	       : change->scope == SCOPE_TOTAL ? "total"
					      : "run-wide";
}

/* As "f0+@60 f1-~": a step with its place, and a drift. */
static void expect_with_fate(enum change_fate fate, const char *expected)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	vector_for_each(change, &rig.changes.items) {
		if (change->fate != fate)
			continue;
		buffer_printf(&text, "%s%s%c", text.size ? " " : "", name_of(change),
			      change_size(change) > 0 ? '+' : '-');
		if (change->point.is_gradual)
			buffer_printf(&text, "~");
		else
			buffer_printf(&text, "@%zu", change->point.at);
	}
	ck_assert_str_eq(buffer_text(&text), expected);
}

static void expect(const char *expected)
{
	rig_judge(&rig);
	expect_with_fate(CHANGE_LASTS, expected);
}

static void expect_measured(const char *expected)
{
	rig_measure(&rig, RIG_POISSON);
	expect(expected);
}

static const struct change *lasting(size_t index)
{
	vector_for_each(change, &rig.changes.items)
		if (change->fate == CHANGE_LASTS && !index--)
			return change;
	ck_abort_msg("too few changes");
	return NULL;
}

static double percent(size_t index)
{
	return 100 * change_size(lasting(index)) / lasting(index)->point.before;
}

static void multiply_all(size_t from, size_t to, double factor)
{
	for (size_t f = 0; f < rig.history.row_count; f++)
		rig_multiply(&rig, f, from, to, factor);
}

static void move(size_t from, size_t to, size_t at, double part)
{
	for (size_t run = at; run < rig.history.run_count; run++) {
		rig.rows[to].costs[run] += part * rig.rows[from].costs[run];
		rig.rows[from].costs[run] *= 1 - part;
	}
}

START_TEST(small_steps_are_found_and_little_else)
{
	struct trial_score score = { 0 };

	for (uint64_t seed = 0; seed < 14; seed++)
		rig_trial(seed, 240000, RIG_POISSON, &score);
	ck_assert_uint_ge(100 * score.near, 95 * score.planted);
	ck_assert_uint_le(1000 * score.false_flags, score.runs);
}
END_TEST

START_TEST(awkward_noise_raises_few_false_flags)
{
	struct trial_score score = { 0 };

	for (uint64_t seed = 0; seed < 4; seed++)
		rig_trial(seed, 240000, _i, &score);
	ck_assert_uint_ge(100 * score.flagged, 90 * score.planted);
	ck_assert_uint_le(1000 * score.false_flags, score.runs);
}
END_TEST

START_TEST(a_step_has_its_place_and_size)
{
	begin(_i);

	const double cost = rig.rows[1].costs[0] * RIG_QUANTUM;

	rig_multiply(&rig, 1, 70, 0, 1.1);
	rig_multiply(&rig, 2, 30, 0, 0.8);
	expect_measured("f2-@30 f1+@70");
	ck_assert_double_eq_tol(percent(0), -20, 0.5);
	ck_assert_double_eq_tol(percent(1), 10, 0.5);
	ck_assert_double_eq_tol(lasting(1)->point.before / cost, 1, 0.01);
}
END_TEST

START_TEST(one_function_may_have_several_steps)
{
	begin(_i);
	rig_multiply(&rig, 0, 20, 0, 1.05);
	rig_multiply(&rig, 0, 50, 0, 10);
	rig_multiply(&rig, 0, 55, 0, 1.05);
	rig_multiply(&rig, 0, 90, 0, 1.05);
	expect_measured("f0+@20 f0+@50 f0+@55 f0+@90");
}
END_TEST

START_TEST(a_run_wide_slowdown_is_one_flag)
{
	begin(_i);
	multiply_all(60, 0, 1.1);
	expect_measured("run-wide+@60");
	ck_assert_double_eq_tol(percent(0), 10, 1);
	ck_assert_double_eq_tol(lasting(0)->point.before / SAMPLES / RIG_QUANTUM, 1, 0.01);
}
END_TEST

START_TEST(functions_feel_a_new_machine_differently)
{
	begin(_i);
	for (size_t f = 0; f < FUNCTIONS; f++)
		rig_multiply(&rig, f, 60, 0,
			     f == 3   ? 2
			     : f == 4 ? 1
				      : 1.15 + 0.1 * rig_uniform(&rig));
	expect_measured("run-wide+@60 f3+@60");
}
END_TEST

START_TEST(a_step_shows_beside_a_run_wide_one)
{
	begin(_i);
	multiply_all(60, 0, 1.2);
	rig_multiply(&rig, 0, 60, 0, 1.05);
	expect_measured("run-wide+@60 f0+@60");
}
END_TEST

START_TEST(light_functions_do_not_speak_for_the_run)
{
	begin(_i);
	rig_multiply(&rig, 0, 0, 0, 2000);
	for (size_t f = 1; f < FUNCTIONS; f++)
		rig_multiply(&rig, f, 60, 0, 1.1);
	expect_measured("");
}
END_TEST

START_TEST(many_tiny_changes_show_in_the_total)
{
	rig_begin(&rig, _i, 40, 1000, SAMPLES);
	for (size_t f = 300; f < 1000; f++)
		rig_multiply(&rig, f, 20, 0, 1.5);
	expect_measured("total+@20");
}
END_TEST

START_TEST(spikes_and_bumps_pass)
{
	begin(_i);
	rig_multiply(&rig, 0, 0, 1, 3);
	rig_multiply(&rig, 0, 40, 41, 3);
	rig_multiply(&rig, 1, 50, 52, 1.5);
	rig_multiply(&rig, 2, 30, 36, 1.5);
	rig_multiply(&rig, 3, 60, 66, 0.5);
	rig_multiply(&rig, 4, 20, 100, 1.2);
	multiply_all(80, 84, 1.5);
	expect_measured("");
	expect_with_fate(CHANGE_WENT_AWAY,
			 "f4+@20 f2+@30 f2-@36 f3-@60 f3+@66 run-wide+@80 run-wide-@84 f4-@100");
}
END_TEST

START_TEST(what_comes_back_or_stays_behind_is_flagged)
{
	begin(_i);
	rig_multiply(&rig, 0, 20, 60, 1.2);
	rig_multiply(&rig, 0, 65, 0, 1.2);
	rig_multiply(&rig, 1, 30, 35, 2);
	rig_multiply(&rig, 1, 35, 0, 1.05);
	rig_multiply(&rig, 2, 10, 80, 0.8);
	expect_measured("f0+@20 f1+@30 f2+@80");
	ck_assert_double_eq_tol(percent(1), 5, 0.5);
}
END_TEST

START_TEST(the_newest_runs_wait_for_confirmation)
{
	begin(_i);
	rig_multiply(&rig, 0, RUNS - 1, 0, 1.5);
	rig_multiply(&rig, 1, RUNS - 2, 0, 1.5);
	rig_multiply(&rig, 2, RUNS - 3, 0, 1.5);
	expect_measured("f2+@117");
	expect_with_fate(CHANGE_UNCONFIRMED, "f1+@118 f0+@119");
}
END_TEST

START_TEST(renaming_and_inlining_only_move_cost)
{
	begin(_i);
	rig_multiply(&rig, 10, 0, 0, 0);
	move(0, 10, 30, 1);
	move(6, 1, 50, 0.5);
	move(6, 2, 50, 1);
	rig_multiply(&rig, 11, 0, 0, 0);
	move(3, 11, 80, 0.4);
	expect_measured("");
	vector_for_each(change, &rig.changes.items)
		if (change->row == &rig.rows[10])
			ck_assert(change->fate == CHANGE_MOVED && change->partner == &rig.rows[0]);
}
END_TEST

START_TEST(a_move_hides_no_regression)
{
	begin(_i);
	rig_multiply(&rig, 0, 10, 0, 1.2);
	rig_multiply(&rig, 10, 0, 0, 0);
	move(0, 10, 30, 1);
	rig_multiply(&rig, 4, 30, 0, 1.1);
	rig_multiply(&rig, 11, 0, 0, 0);
	move(1, 11, 60, 1);
	rig_multiply(&rig, 11, 60, 0, 1.5);
	expect_measured("f0+@10 f4+@30 f11+@60");
	ck_assert_double_eq_tol(percent(2), 50, 1);
	ck_assert_ptr_eq(lasting(2)->partner, &rig.rows[1]);
}
END_TEST

/* Function 1 calls 0. With callees it stays as it was, while 2 really gains what 3 loses. */
START_TEST(costs_with_callees_tell_moves_from_trades)
{
	double with_callees[RUNS];

	begin(_i);
	move(0, 1, 40, 0.5);
	move(3, 2, 80, 0.5);
	rig_measure(&rig, RIG_POISSON);
	for (size_t f = 0; f < FUNCTIONS; f++)
		rig.rows[f].with_callees = rig.rows[f].costs;
	for (size_t run = 0; run < RUNS; run++)
		with_callees[run] = rig.rows[0].costs[run] + rig.rows[1].costs[run];
	rig.rows[1].with_callees = with_callees;
	rig_judge(&rig);
	ck_assert(lasting(0)->point.at == 80 && lasting(1)->point.at == 80);
	ck_assert(percent(0) * percent(1) < 0);
}
END_TEST

START_TEST(functions_appear_and_vanish)
{
	begin(_i);
	rig_multiply(&rig, 0, 0, 40, 0);
	rig_multiply(&rig, 1, 80, 0, 0);
	expect_measured("f0+@40 f1-@80");
	ck_assert(lasting(0)->appears && !lasting(0)->vanishes && lasting(1)->vanishes);
}
END_TEST

START_TEST(a_drift_blames_no_commit)
{
	begin(_i / 2);
	for (size_t run = 0; run < RUNS; run++)
		rig_multiply(&rig, 0, run, 0, 1.002);
	for (size_t run = 70; run < 100; run++)
		rig_multiply(&rig, 1, run, 0, 1.005);
	rig_measure(&rig, _i % 2 ? RIG_POISSON : RIG_NONE);
	expect("f0+~ f1+~");
	ck_assert_double_eq_tol(percent(0), 26, 3);
	ck_assert_double_eq_tol(percent(1), 16, 1);
	ck_assert_double_eq_tol((double)lasting(1)->point.earliest, 70, 4);
}
END_TEST

START_TEST(small_steps_add_up)
{
	begin(0);
	for (size_t run = 20; run < RUNS; run += 20)
		rig_multiply(&rig, 0, run, 0, 1.007);
	rig_multiply(&rig, 1, 60, 0, 1.007);
	rig_measure(&rig, RIG_NONE);
	expect("f0+~");
	ck_assert_double_eq_tol(percent(0), 3.5, 0.3);
}
END_TEST

START_TEST(no_noise_and_no_sample_counts)
{
	rig_begin(&rig, 0, 6, _i, SAMPLES);
	rig_multiply(&rig, 0, 3, 0, 1.03);
	rig_measure(&rig, RIG_NONE);
	rig.history.quanta = NULL;
	expect("f0+@3");
	ck_assert_double_eq_tol(percent(0), 3, 0.01);
}
END_TEST

START_TEST(sparse_functions_without_counts_are_quiet)
{
	rig_begin(&rig, _i, 60, 300, 500);
	rig_measure(&rig, RIG_POISSON);
	rig.history.quanta = NULL;
	expect("");
}
END_TEST

START_TEST(a_short_history_without_counts_is_judged_as_with_them)
{
	rig_begin(&rig, _i, 15, 300, 500);
	rig_multiply(&rig, 0, 8, 0, 4);
	rig_measure(&rig, RIG_POISSON);
	rig.history.quanta = NULL;
	expect("f0+@8");
}
END_TEST

START_TEST(a_dozen_runs_of_a_small_program)
{
	rig_begin(&rig, _i, 12, _i, 20000);
	rig_multiply(&rig, 0, 7, 0, 1.6);
	expect_measured("f0+@7");
}
END_TEST

START_TEST(one_of_few_functions_does_not_sway_the_others)
{
	rig_begin(&rig, _i, 200, 4, SAMPLES);
	rig_multiply(&rig, 0, 100, 0, 1.04);
	rig_measure(&rig, RIG_OVER_DISPERSED);
	rig_judge(&rig);
	ck_assert_str_eq(name_of(lasting(0)), "f0");
	ck_assert_double_eq_tol(percent(0), 4, 0.6);
	vector_for_each(change, &rig.changes.items)
		ck_assert(change == lasting(0) || change->fate != CHANGE_LASTS);
}
END_TEST

START_TEST(builds_differ_more_than_their_runs)
{
	bool begins_commit[RUNS];

	begin(_i);
	for (size_t run = 0; run < RUNS; run++)
		begins_commit[run] = run % 4 == 0;
	for (size_t f = 0; f < FUNCTIONS; f++)
		for (size_t run = 0; run < RUNS; run += 4)
			rig_multiply(&rig, f, run, run + 4, 1 + 0.02 * rig_normal(&rig));
	rig_multiply(&rig, 0, 64, 0, 1.2);
	rig.history.begins_commit = begins_commit;
	expect_measured("f0+@64");
}
END_TEST

START_TEST(a_noisier_machine_is_no_change)
{
	begin(_i);
	for (size_t f = 0; f < FUNCTIONS; f++)
		for (size_t run = RUNS - 15; run < RUNS; run++)
			rig_multiply(&rig, f, run, run + 1, 1 + 0.05 * rig_normal(&rig));
	expect_measured("");
}
END_TEST

START_TEST(the_innermost_region_is_flagged)
{
	static const char *const paths[] = { "step", "step/solve", "write" };

	begin(_i);
	for (size_t f = 0; f < ARRAY_SIZE(paths); f++)
		rig.rows[f] =
			(struct history_row){ paths[f], SCOPE_REGION, rig.rows[f].costs, NULL };
	rig_multiply(&rig, 1, 60, 0, 1.2);
	for (size_t run = 0; run < RUNS; run++)
		rig.rows[0].costs[run] += rig.rows[1].costs[run];
	expect_measured("step/solve+@60");
}
END_TEST

/* Costs that jump between nothing and the most that is stored, in histories of every length. */
START_TEST(wild_histories_give_sound_figures)
{
	for (size_t runs = 1; runs < 60; runs++) {
		rig_begin(&rig, 100 * _i + runs, runs, 6, 1000);
		for (int i = 0; i < 10; i++) {
			const size_t f = (size_t)(rig_uniform(&rig) * 7),
				     at = (size_t)(rig_uniform(&rig) * (double)runs);
			const double factor = i % 4 ? exp(3 * rig_normal(&rig)) : 0;

			if (f < 6)
				rig_multiply(&rig, f, at, i % 2 ? 0 : MIN(at + 4, runs), factor);
			else
				multiply_all(at, 0, factor);
		}
		rig_measure(&rig, runs % 2 ? RIG_NONE : RIG_HEAVY_TAILED);
		rig.history.quanta = runs % 3 ? rig.quanta : NULL;
		rig_judge(&rig);
		vector_for_each(change, &rig.changes.items) {
			const struct change_point *point = &change->point;

			REQUIRE(point->from < point->earliest && point->earliest <= point->at);
			REQUIRE(point->at <= point->latest && point->latest < point->to &&
				point->to <= runs);
			REQUIRE(point->before >= 0 && point->after >= 0 &&
				isfinite(change_size(change)));
			REQUIRE(isfinite(point->before_error + point->after_error + change->total));
		}
		end();
	}
	begin(0);
}
END_TEST

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

START_TEST(quantiles_are_those_of_the_sorted_values)
{
	begin(0);
	for (size_t count = 1; count < 100; count++) {
		const double part = rig_uniform(&rig);
		double values[100], found;

		for (size_t i = 0; i < count; i++)
			values[i] = floor(20 * rig_uniform(&rig));
		found = quantile_of(values, count, part);
		qsort(values, count, sizeof(*values), by_value);
		REQUIRE(found == values[(size_t)(part * (double)count)]);
	}
}
END_TEST

Suite *test_suite(void)
{
	const TTest *const seeded[] = {
		a_step_has_its_place_and_size,
		one_function_may_have_several_steps,
		a_run_wide_slowdown_is_one_flag,
		functions_feel_a_new_machine_differently,
		a_step_shows_beside_a_run_wide_one,
		light_functions_do_not_speak_for_the_run,
		many_tiny_changes_show_in_the_total,
		spikes_and_bumps_pass,
		what_comes_back_or_stays_behind_is_flagged,
		the_newest_runs_wait_for_confirmation,
		renaming_and_inlining_only_move_cost,
		a_move_hides_no_regression,
		costs_with_callees_tell_moves_from_trades,
		functions_appear_and_vanish,
		a_drift_blames_no_commit,
		sparse_functions_without_counts_are_quiet,
		a_short_history_without_counts_is_judged_as_with_them,
		one_of_few_functions_does_not_sway_the_others,
		builds_differ_more_than_their_runs,
		a_noisier_machine_is_no_change,
		the_innermost_region_is_flagged,
		wild_histories_give_sound_figures,
	};
	Suite *suite = suite_create("changes");
	TCase *scenes = tcase_create("scenes"), *rates = tcase_create("rates");

	tcase_add_checked_fixture(scenes, NULL, end);
	for (size_t i = 0; i < ARRAY_SIZE(seeded); i++)
		tcase_add_loop_test(scenes, seeded[i], 0, SEEDS);
	tcase_add_loop_test(scenes, no_noise_and_no_sample_counts, 1, 7);
	tcase_add_loop_test(scenes, a_dozen_runs_of_a_small_program, 1, 7);
	tcase_add_test(scenes, small_steps_add_up);
	tcase_add_test(scenes, quantiles_are_those_of_the_sorted_values);
	tcase_add_test(rates, small_steps_are_found_and_little_else);
	tcase_add_loop_test(rates, awkward_noise_raises_few_false_flags, RIG_OVER_DISPERSED,
			    RIG_CORRELATED + 1);
	suite_add_tcase(suite, scenes);
	suite_add_tcase(suite, rates);
	return suite;
}
