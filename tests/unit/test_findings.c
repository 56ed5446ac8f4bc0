// SPDX-License-Identifier: GPL-2.0-only
/* Each finding on a written recording, and its absence below the threshold or within the noise. */
#include "analysis/build_options.h"
#include "base/clock.h"
#include "profile_rig.h"

#define PERIOD_NS 250000

static void begin(struct recording_run run)
{
	static const struct recording_event clock = { "cpu-clock", "ns", .period = PERIOD_NS };

	run.architecture = "x86_64";
	run.events = run.events ?: &clock;
	run.event_count = run.event_count ?: 1;
	begin_run(run);
	writer_put_image(
		rig.writer,
		&(struct recording_image){
			USER_IMAGE, IMAGE_JIT, "/home/prog", { IMAGE_ID_BUILD, 1, { 1 } }, "" });
}

static void begin_with_stacks(void)
{
	begin((struct recording_run){ .stacks = true });
}

static void put_many(const char *stack, unsigned int count, struct recording_sample sample)
{
	sample.weight = sample.weight ?: PERIOD_NS;
	sample.stop = sample.stop ?: HPROF_STOP_ROOT;
	while (count--)
		put_sample(stack, sample);
}

static void put(const char *stack, unsigned int count)
{
	put_many(stack, count, (struct recording_sample){ 0 });
}

static json_t *explained;

/* The keys of all findings but the hot spots, in their order. */
static const char *alarms_in(const char *path)
{
	SCOPED(buffer_free) struct buffer keys = { 0 };
	json_t *finding;
	size_t index;

	json_decref(explained);
	explained = parse_json(run(explain, "--json", path));
	json_array_foreach(json_object_get(explained, "findings"), index, finding)
		if (strcmp(value_at(finding, "kind"), "\"hot_spot\""))
			buffer_printf(&keys, "%s%s", keys.size ? " " : "",
				      json_string_value(json_object_get(finding, "key")));
	return strings_intern(&rig.names, buffer_text(&keys));
}

#define expect_alarms(keys) ck_assert_str_eq(alarms_in(finish_recording()), keys)

static const struct {
	const char *stack, *key;
	unsigned int threshold_percent;
} overheads[] = {
	{ "main caller _Znwm __GI___libc_malloc memset", "allocator", 10 },
	{ "main caller __memmove_avx_unaligned_erms", "copies", 10 },
	{ "main caller pow@plt", "maths", 15 },
	{ "main caller __cxa_throw _Unwind_RaiseException malloc", "exceptions", 5 },
	{ "main caller _gfortran_transfer_real_write", "formatting", 10 },
	{ "main caller pthread_mutex_lock __lll_lock_wait k_futex", "locks", 10 },
	{ "main caller my_spin_lock", "locks", 10 },
	{ "main caller GOMP_barrier", "openmp", 15 },
	{ "main caller MPI_Recv progress memcpy", "mpi", 20 },
	{ "main caller dlopen _dl_map_object", "loader", 10 },
	{ "main caller k_unknown", "kernel", 20 },
	{ "main caller printf entry_SYSCALL_64_[k] k_write", "system_calls", 15 },
	{ "main caller memset asm_exc_page_fault_[k] k_zero", "page_faults", 10 },
};

START_TEST(an_overhead_needs_its_threshold)
{
	unsigned int at_threshold = 20 * overheads[_i].threshold_percent;

	begin_with_stacks();
	put(overheads[_i].stack, at_threshold);
	put("main work", 2000 - at_threshold);
	expect_alarms("");

	begin_with_stacks();
	put(overheads[_i].stack, at_threshold + 60);
	put("main work", 2000 - at_threshold - 60);
	expect_alarms(overheads[_i].key);
	expect_value(explained, "findings.0.title", "\"The function work\"");
	expect_value(explained, "findings.1.places.0.function", "\"caller\"");
}
END_TEST

START_TEST(a_share_within_the_noise_is_no_finding)
{
	for (unsigned int scale = 1; scale <= 100; scale *= 100) {
		begin_with_stacks();
		put("main malloc", 4 * scale);
		put("main work", 16 * scale);
		expect_alarms(scale == 1 ? "few_samples" : "allocator");
	}
}
END_TEST

START_TEST(what_a_runtime_calls_back_is_the_users)
{
	begin_with_stacks();
	put("main GOMP_barrier task", 500);
	put("main dlopen constructor", 500);
	put("main free_energy", 500);
	put("main logistic", 500);
	expect_alarms("");
}
END_TEST

START_TEST(a_flat_profile_says_so)
{
	begin_with_stacks();
	for (char name[] = "main a"; name[5] <= 'z'; name[5]++)
		put(name, 40);
	expect_alarms("");
	expect_value(explained, "findings.0.key", "\"flat\"");
}
END_TEST

static void put_thread(uint32_t tid, const char *stack, unsigned int count, uint64_t start_ns)
{
	switch_to("app", 10, "worker", tid);
	for (unsigned int i = 1; i <= count; i++)
		put_many(
			stack, 1,
			(struct recording_sample){ .time_ns = start_ns + (uint64_t)i * PERIOD_NS });
}

START_TEST(imbalance_shows_through_spinning)
{
	begin_with_stacks();
	put_thread(11, "start work", 1000, 0);
	put_thread(12, "start work", 200, 0);
	put_thread(12, "start GOMP_barrier", 800, 0);
	expect_alarms("openmp imbalance");
	ck_assert_str_eq(value_at(explained, "findings.2.value"), "40.0");
}
END_TEST

START_TEST(other_jobs_shifts_and_chance_are_no_imbalance)
{
	begin_with_stacks();
	put_thread(11, "start work", 1000, 0);
	put_thread(12, "start write_log", 50, 0);
	for (uint32_t shift = 0; shift < 10; shift++)
		put_thread(20 + shift, "start work", 99, (uint64_t)shift * 100 * PERIOD_NS);
	expect_alarms("");

	begin_with_stacks();
	for (uint32_t tid = 11; tid < 60; tid++)
		put_thread(tid, "start work", tid == 11 ? 20 : 10, 0);
	expect_alarms("");
}
END_TEST

static const struct {
	const char *stack;
	uint64_t wait_ms, runnable_ms;
	bool in_helper;
	const char *alarms;
} waits[] = {
	{ "main load __read", 500, 0, false, "blocked" },
	{ "main load __read", 40, 0, false, "" },
	{ "main work", 500, 500, false, "no_cpu" },
	{ "main pthread_join", 500, 0, false, "" },
	{ "start pthread_cond_wait", 500, 0, true, "" },
};

START_TEST(only_the_working_threads_waits_count)
{
	static const struct recording_event events[] = { { "cpu-clock", "ns", .period = PERIOD_NS },
							 { "off-cpu", "ns", .off_cpu = true } };

	begin((struct recording_run){ .stacks = true, .events = events, .event_count = 2 });
	put("main work", 1000);
	if (waits[_i].in_helper)
		switch_to("app", 10, "helper", 11);
	put_many(waits[_i].stack, 1,
		 (struct recording_sample){ .event = WAIT_EVENT,
					    .weight = waits[_i].wait_ms * 1000000,
					    .runnable_ns = waits[_i].runnable_ms * 1000000 });
	expect_alarms(waits[_i].alarms);
	if (!strcmp(waits[_i].alarms, "blocked"))
		expect_value(explained, "findings.1.places.0.function", "\"load\"");
}
END_TEST

START_TEST(the_wall_clock_shows_blocking_in_system_calls)
{
	static const struct recording_event wall = { "wall", "ns", .period = PERIOD_NS };

	begin((struct recording_run){ .stacks = true, .events = &wall });
	put("main work", 400);
	put("main nap usleep clock_nanosleep", 600);
	expect_alarms("blocked");
	expect_value(explained, "findings.0.places.0.function", "\"nap\"");
}
END_TEST

START_TEST(a_run_that_is_longer_than_its_samples_was_waiting)
{
	for (unsigned int samples = 1000; samples <= 3000; samples += 2000) {
		begin_with_stacks();
		put("main work", samples);
		ck_assert_str_eq(
			alarms_in(end_recording_at("run.data", WRITER_END_RECORDING, NS_PER_S)),
			samples == 1000 ? "not_running" : "");
	}
}
END_TEST

/* Beside 1,000 stored samples. Any other loss may be the time that is missing. */
static const struct {
	unsigned int slot, lost;
	const char *alarms;
} losses_in_a_long_run[] = {
	{ HPROF_LOSS_SLOTS - 1, 10, "not_running" },
	{ HPROF_LOSS_SLOTS - 1, 11, "losses" },
	{ HPROF_LOSS_RING_FULL, 1, "" },
};

START_TEST(only_a_trace_of_loss_with_no_cause_leaves_waiting_certain)
{
	struct recording_ledger ledger = {
		RECORDING_ALL_CPUS,
		.totals = { .overflows = 1000 + losses_in_a_long_run[_i].lost, .stored = 1000 },
	};

	ledger.totals.lost[losses_in_a_long_run[_i].slot] = losses_in_a_long_run[_i].lost;
	begin_with_stacks();
	put("main work", 1000);
	writer_put_ledger(rig.writer, &ledger);
	ck_assert_str_eq(alarms_in(end_recording_at("run.data", WRITER_END_RECORDING, NS_PER_S)),
			 losses_in_a_long_run[_i].alarms);
}
END_TEST

/* Against 1,000 samples of the first event, each of weight 1,000. */
static const struct {
	const char *base, *name;
	unsigned int samples, weight;
	const char *alarms;
} counters[] = {
	{ "cycles", "instructions", 400, 1000, "low_ipc" },
	{ "cycles", "instructions", 2000, 1000, "" },
	{ "cycles", "instructions", 20, 25000, "" },
	{ "cycles", "instructions:u", 400, 1000, "" },
	{ "cpu/cycles/u", "instructions:up", 400, 1000, "low_ipc" },
	{ "instructions", "cache-misses", 400, 25, "cache_misses" },
	{ "instructions", "cache-misses", 400, 10, "" },
	{ "cycles", "L1-dcache-load-misses", 400, 250, "l1_misses" },
	{ "cycles", "L1-dcache-load-misses", 400, 100, "" },
	{ "instructions", "dTLB-load-misses", 400, 10, "tlb_misses" },
	{ "instructions", "dTLB-load-misses", 400, 4, "" },
	{ "PAPI_TOT_INS", "PAPI_BR_MSP", 400, 50, "branch_misses" },
	{ "instructions", "branch-misses", 400, 20, "" },
};

START_TEST(counters_need_a_partner_and_a_threshold)
{
	const struct recording_event events[] = { { counters[_i].base, "events", .period = 1000 },
						  { counters[_i].name, "events", .period = 1000 } };

	begin((struct recording_run){ .stacks = true, .events = events, .event_count = 2 });
	put_many("main work", 1000, (struct recording_sample){ .weight = 1000 });
	put_many("main chase", counters[_i].samples,
		 (struct recording_sample){ .event = 1, .weight = counters[_i].weight });
	expect_alarms(counters[_i].alarms);
	if (strstr(counters[_i].alarms, "misses"))
		expect_value(explained, "findings.1.places.0.function", "\"chase\"");
}
END_TEST

START_TEST(bytes_that_malloc_gave_are_not_its_time)
{
	static const struct recording_event bytes = { "alloc_space", "bytes", .period = 1 };

	begin((struct recording_run){ .stacks = true, .events = &bytes });
	put("main grow malloc", 1000);
	expect_alarms("");
	expect_value(explained, "findings.0.title", "\"The function grow\"");
}
END_TEST

static const struct {
	unsigned int cut, nameless, lost, running_percent;
	const char *alarms;
} doubts[] = {
	{ 40, 90, 9, 96, "" },		{ 100, 0, 0, 100, "cut_stacks" },
	{ 0, 200, 0, 100, "no_names" }, { 0, 0, 20, 100, "losses" },
	{ 0, 0, 0, 50, "scaled" },
};

START_TEST(doubts_need_their_thresholds)
{
	struct recording_ledger ledger = {
		RECORDING_ALL_CPUS,
		.totals = { .overflows = 1000 + doubts[_i].lost,
			    .stored = 1000,
			    .lost = { doubts[_i].lost },
			    .enabled_ns = 100,
			    .running_ns = doubts[_i].running_percent },
	};

	begin_with_stacks();
	put_many("work", doubts[_i].cut, (struct recording_sample){ .stop = HPROF_STOP_NO_RULE });
	put("main -", doubts[_i].nameless);
	put("main work", 1000 - doubts[_i].cut - doubts[_i].nameless);
	writer_put_ledger(rig.writer, &ledger);
	expect_alarms(doubts[_i].alarms);
}
END_TEST

START_TEST(an_empty_or_unfinished_recording_is_doubtful)
{
	begin_with_stacks();
	expect_alarms("few_samples");
	expect_text(run(explain, scratch_path("run.data")), "Nothing stands out");

	begin_with_stacks();
	put("main work", 1000);
	ck_assert_str_eq(alarms_in(end_recording("run.data", WRITER_END_CHUNK)), "damaged");
}
END_TEST

START_TEST(only_gccs_own_record_of_options_is_believed)
{
	static const struct {
		const char *compiler;
		unsigned int level;
	} cases[] = {
		{ "GNU C17 12.2.0 -mtune=generic -march=x86-64 -g", LEVEL_NONE },
		{ "GNU Fortran2008 12.2.0 -g -O2 -O0", LEVEL_NONE },
		{ "GNU C++17 12.2.0 -g -O0 -Os", LEVEL_SOME },
		{ "GNU C17 12.2.0 -g -Ofast", LEVEL_FULL },
		{ "GNU C17 12.2.0", LEVEL_UNKNOWN },
		{ "GNU AS 2.40", LEVEL_UNKNOWN },
		{ "GNU GIMPLE 12.2.0 -g -fltrans", LEVEL_UNKNOWN },
		{ "Debian clang version 14.0.6", LEVEL_UNKNOWN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_uint_eq(build_options_parse(cases[i].compiler).level, cases[i].level);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("findings");
	TCase *tests = tcase_create("rules");

	tcase_add_loop_test(tests, an_overhead_needs_its_threshold, 0, ARRAY_SIZE(overheads));
	tcase_add_test(tests, a_share_within_the_noise_is_no_finding);
	tcase_add_test(tests, what_a_runtime_calls_back_is_the_users);
	tcase_add_test(tests, a_flat_profile_says_so);
	tcase_add_test(tests, imbalance_shows_through_spinning);
	tcase_add_test(tests, other_jobs_shifts_and_chance_are_no_imbalance);
	tcase_add_loop_test(tests, only_the_working_threads_waits_count, 0, ARRAY_SIZE(waits));
	tcase_add_test(tests, the_wall_clock_shows_blocking_in_system_calls);
	tcase_add_test(tests, a_run_that_is_longer_than_its_samples_was_waiting);
	tcase_add_loop_test(tests, only_a_trace_of_loss_with_no_cause_leaves_waiting_certain, 0,
			    ARRAY_SIZE(losses_in_a_long_run));
	tcase_add_loop_test(tests, counters_need_a_partner_and_a_threshold, 0,
			    ARRAY_SIZE(counters));
	tcase_add_test(tests, bytes_that_malloc_gave_are_not_its_time);
	tcase_add_loop_test(tests, doubts_need_their_thresholds, 0, ARRAY_SIZE(doubts));
	tcase_add_test(tests, an_empty_or_unfinished_recording_is_doubtful);
	tcase_add_test(tests, only_gccs_own_record_of_options_is_believed);
	suite_add_tcase(suite, tests);
	return suite;
}
