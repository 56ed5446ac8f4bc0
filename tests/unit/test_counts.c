// SPDX-License-Identifier: GPL-2.0-only
/* The arithmetic of hprof stat, on readings that no machine here could give. */
#include <math.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "harness.h"
#include "report/counts_view.h"

#define MAX_EVENTS 16
#define FULL(count)                     \
	{                               \
		count, 1000, 1000, true \
	}

struct rig {
	struct count_plan plan;
	struct counts counts;
	struct counter counters[MAX_EVENTS];
};

static struct rig rig;

static void must(struct error *error)
{
	ck_assert_msg(!error, "%s", error ? error->message : "");
}

static void put_file(const char *pmu, const char *name, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "bus/event_source/devices/%s/%s", pmu, name);
	for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(scratch_path(path), 0700);
	}
	scratch_file(path, text, strlen(text));
}

static void make_hybrid(void)
{
	put_file("cpu_core", "type", "4\n");
	put_file("cpu_core", "cpus", "0\n");
	put_file("cpu_atom", "type", "10\n");
	put_file("cpu_atom", "cpus", "1\n");
}

static void plan(const char *names)
{
	setenv("SYSFS_PATH", scratch_dir(), true);
	must(count_plan_add(&rig.plan, names));
	rig.counts.plan = &rig.plan;
	for (size_t i = 0; i < rig.plan.events.count; i++)
		rig.counters[i] = (struct counter){
			.source = "perf",
			.spans_core_types = event_is_of_core_type(&rig.plan.events.items[i]),
		};
}

static void add_run(struct count_reading *readings)
{
	struct counting counting = { .counters = rig.counters, .totals = readings };

	must(counts_add(&rig.counts, &counting, NS_PER_S));
}

#define ADD_RUN(...) add_run((struct count_reading[MAX_EVENTS]){ __VA_ARGS__ })

static size_t row(const char *name)
{
	for (size_t i = 0; i < rig.plan.rows.count; i++)
		if (!strcmp(rig.counts.facts[i].name, name))
			return i;
	ck_abort_msg("there is no row %s", name);
}

static const struct count_value *value(const char *name)
{
	return &rig.counts.total.values[row(name)];
}

static void check_metric(const char *name, const char *key, double expected)
{
	struct count_metric metric = count_metric_of(&rig.counts, &rig.counts.total, row(name));

	ck_assert_pstr_eq(metric.key, key);
	ck_assert_double_eq_tol(metric.value, expected, 1e-9);
}

static void check_text(const char *part)
{
	SCOPED(drop_memory) char *text = NULL;
	size_t size;
	struct output output = { .stream = open_memstream(&text, &size) };
	struct counts_view view = { .counts = &rig.counts, .subject = "a test" };

	must(output_close(&output, counts_print_text(&view, &output)));
	ck_assert_msg(strstr(text, part), "'%s' is not in\n%s", part, text);
}

static void free_rig(void)
{
	counts_free(&rig.counts);
	count_plan_free(&rig.plan);
}

START_TEST(ratios_pair_rows_that_count_the_same_code)
{
	plan("task-clock,cycles,PAPI_TOT_INS,instructions:u,branches,branch-misses,cache-misses");
	ADD_RUN(FULL(500000000), FULL(1500000000), FULL(3000000000), FULL(7000), FULL(600000000),
		FULL(6000000), FULL(9000000));
	check_metric("task-clock", "cpus", 0.5);
	check_metric("cycles", "ghz", 3);
	check_metric("PAPI_TOT_INS", "ipc", 2);
	check_metric("instructions:u", "per_second", 7000);
	check_metric("branches", "instruction_percent", 20);
	check_metric("branch-misses", "branch_miss_percent", 1);
	check_metric("cache-misses", "mpki", 3);
}
END_TEST

START_TEST(an_event_with_two_names_takes_one_counter)
{
	plan("cycles,PAPI_TOT_CYC,cpu-cycles,cycles:u");
	ck_assert_uint_eq(rig.plan.events.count, 2);
	ck_assert_uint_eq(rig.plan.rows.count, 3);
}
END_TEST

START_TEST(turns_are_scaled_and_no_turn_is_no_number)
{
	plan("cycles,instructions,branches,branch-misses");
	ADD_RUN(FULL(1000), { 500, 1000, 250, true }, { 0, 1000, 0, true }, FULL(5));
	ck_assert(value("instructions")->value.mean == 2000 && value("instructions")->scaled);
	ck_assert(!value("cycles")->scaled);
	ck_assert_int_eq(value("branches")->status, COUNT_NOT_COUNTED);
	check_metric("branches", NULL, 0);
	check_metric("branch-misses", "mpki", 2.5);
	check_text("~2,000");
	check_text("~2.000  instructions per cycle");
	check_text("scaled from 25.0% of the time");
	check_text("not counted");

	ADD_RUN(FULL(1000), FULL(4000), FULL(70), FULL(5));
	ck_assert(value("instructions")->value.mean == 3000 && value("branches")->value.mean == 70);
	check_text("in 1 of 2 runs");
}
END_TEST

START_TEST(large_counts_keep_their_last_digit_and_their_spread)
{
	const uint64_t large = UINT64_C(1) << 60;

	plan("cycles");
	for (uint64_t run = 0; run < 3; run++)
		ADD_RUN(FULL(large + 1 + 2 * run));
	ck_assert((uint64_t)value("cycles")->value.mean == large + 3);
	ck_assert_double_eq_tol(series_deviation(&value("cycles")->value), 2, 1e-9);
	check_text("1,152,921,504,606,846,979");
}
END_TEST

#ifdef __x86_64__
/* Scalar operations, and those on 2, 4 and 8 doubles. */
START_TEST(a_derived_preset_is_the_sum_of_its_terms_or_nothing)
{
	setenv("LIBPFM_FORCE_PMU", "skx", true);
	plan("PAPI_DP_OPS");
	ADD_RUN(FULL(1), FULL(10), FULL(100), { 500, 1000, 500, true });
	ck_assert(value("PAPI_DP_OPS")->value.mean == 8421 && value("PAPI_DP_OPS")->scaled);
	check_text("+ 8 x FP_ARITH");

	counts_free(&rig.counts);
	ADD_RUN(FULL(1), FULL(10), FULL(100), { 0, 1000, 0, true });
	ck_assert_int_eq(value("PAPI_DP_OPS")->status, COUNT_NOT_COUNTED);

	counts_free(&rig.counts);
	rig.counters[1] = (struct counter){ .refusal = &(struct error){ .message = "no" } };
	ADD_RUN(FULL(1), { 0 }, FULL(100), FULL(1000));
	ck_assert_int_eq(value("PAPI_DP_OPS")->status, COUNT_NOT_SUPPORTED);
}
END_TEST
#endif

START_TEST(time_on_the_other_kind_of_core_is_not_scaled)
{
	make_hybrid();
	plan("cycles,instructions,branches,cpu_atom/cache-misses/");
	ADD_RUN({ 700, 1000, 700, true }, { 300, 1000, 300, true }, { 1050, 1000, 350, true },
		{ 75, 1000, 150, true }, { 9, 1000, 1000, true }, { 0, 1000, 0, true },
		{ 6, 1000, 300, true });
	ck_assert(value("cycles")->value.mean == 1000 && !value("cycles")->scaled);
	ck_assert(value("instructions")->value.mean == 2250 && value("instructions")->scaled);
	check_metric("cpu_core/instructions/", "ipc", 3);
	check_metric("cpu_atom/instructions/", "ipc", 0.5);
	ck_assert(value("branches")->status == COUNT_COUNTED && value("branches")->value.mean == 9);
	ck_assert_int_eq(value("cpu_atom/branches/")->status, COUNT_NOT_COUNTED);
	ck_assert(value("cpu_atom/cache-misses/")->value.mean == 6);
	check_text("counted 30.0% of the time");
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("counts");
	TCase *tests = tcase_create("counts");

	tcase_add_checked_fixture(tests, NULL, free_rig);
	tcase_add_test(tests, ratios_pair_rows_that_count_the_same_code);
	tcase_add_test(tests, an_event_with_two_names_takes_one_counter);
	tcase_add_test(tests, turns_are_scaled_and_no_turn_is_no_number);
	tcase_add_test(tests, large_counts_keep_their_last_digit_and_their_spread);
#ifdef __x86_64__
	tcase_add_test(tests, a_derived_preset_is_the_sum_of_its_terms_or_nothing);
#endif
	tcase_add_test(tests, time_on_the_other_kind_of_core_is_not_scaled);
	suite_add_tcase(suite, tests);
	return suite;
}
