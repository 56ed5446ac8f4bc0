// SPDX-License-Identifier: GPL-2.0-only
/* Threads' ledgers, scaled events, sums, data and rotations, on recordings with known figures. */
#include <sys/stat.h>

#include "profile_rig.h"

#define MS UINT64_C(1000000)
#define UNKNOWN HPROF_UNKNOWN
#define RING_FULL HPROF_LOSS_RING_FULL

#define EVENTS(...)                                                              \
	.events = (const struct recording_event[]){ __VA_ARGS__ },               \
	.event_count = sizeof((const struct recording_event[]){ __VA_ARGS__ }) / \
		       sizeof(struct recording_event)
#define COUNTER(event_name, ...)                               \
	{                                                      \
		event_name, "events", .period = 1, __VA_ARGS__ \
	}
#define begin(...) begin_run((struct recording_run){ __VA_ARGS__ })

#define put_ledger(event, ...)                                    \
	writer_put_ledger(rig.writer, &(struct recording_ledger){ \
					      RECORDING_ALL_CPUS, event, { __VA_ARGS__ } })
#define put_own(...) \
	writer_put_thread_ledger(rig.writer, &(struct recording_thread_ledger){ __VA_ARGS__ })
#define put(stack, ...) put_sample(stack, (struct recording_sample){ __VA_ARGS__ })

static struct recording_thread thread_of(const char *name, uint32_t tid)
{
	return (struct recording_thread){ 10, tid, "app", name, .idle = false };
}

static json_t *info_of(const char *path)
{
	json_t *info = parse_json(run(info, "--json", path));

	ck_assert_str_eq(buffer_text(&rig.err), "");
	return info;
}

START_TEST(each_thread_has_its_overflows_and_count)
{
	begin(EVENTS(COUNTER("cycles")));
	put("f", .weight = 300, .coalesced = 2);
	switch_to("app", 10, "worker", 11);
	put("f", .weight = 100);
	put_own(thread_of("app", 10), .count = 200, .lost[RING_FULL] = 1, .lost_weight = 100);
	put_own(thread_of("app", 10), .count = 350, .lost[HPROF_LOSS_NESTED] = 1,
		.lost_weight = 100);
	put_own(thread_of("worker", 11), .count = 120);
	put_own(thread_of("brief", 12), .count = 7);
	put_ledger(
		0, .overflows = 11, .stored = 2, .coalesced = 2, .count = 677, .lost_weight = 700,
		.remainder = 80, .head_start = 3,
		.lost = { [RING_FULL] = 1, [HPROF_LOSS_NESTED] = 1, [HPROF_LOSS_THROTTLED] = 5 });

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *info = info_of(path);
	SCOPED(drop_json) json_t *report = parse_json(run(report, "-T", "--json", path));
	SCOPED(drop_json) json_t *flat = parse_json(run(report, "-s", "thread", "--json", path));

	expect_text(
		run(report, "--threads", path),
		"  Share  Samples  Coalesced  Lost  Overflows  Count  Process and thread  Lost to\n"
		"100.00%        2          2     2          6    677  app (10)            ring_full 1, nested 1\n"
		" 75.00%        1          2     2          5    550    app (10)          ring_full 1, nested 1\n"
		" 25.00%        1          0     0          1    120    worker (11)\n"
		"               0          0     0          0      7    brief (12)\n"
		"                                5          5         [no thread's]       throttled 5\n");
	expect_text(run(report, "-T", "--tid", "12", path), "0      7  app (10)\n");
	expect_text(run(report, "-s", "thread", path), " 75.00%        1          5  app (10)\n");
	expect_text(run(info, path), "550    app (10)");
	expect_text(
		buffer_text(&rig.out),
		"Counter: 677 (in no sample: lost 700, remainder 80, other tasks 0; head start 3)");
	expect_value(info, "ledger.count", "677");
	expect_value(info, "ledger.head_start", "3");
	expect_value(info, "events.0.processes.0.ledger.overflows", "6");
	expect_value(info, "events.0.processes.0.threads.0.ledger.lost.nested", "1");
	expect_value(info, "events.0.processes.0.threads.0.ledger.lost_weight", "200");
	expect_value(info, "events.0.processes.0.threads.2.count", "7");
	expect_value(info, "events.0.unowned.lost.throttled", "5");
	expect_value(info, "events.0.unowned.lost_weight", "500");
	expect_value(info, "events.0.unowned.count", "0");
	expect_value(flat, "events.0.rows.0.overflows", "5");
	ck_assert_str_eq(value_at(report, "events.0.processes"),
			 value_at(info, "events.0.processes"));
}
END_TEST

START_TEST(what_a_source_gives_no_thread_is_unknown_in_each)
{
	begin(EVENTS(COUNTER("page-faults"), COUNTER("cycles"), COUNTER("migrations")));
	for (uint8_t event = 0; event < 3; event++)
		put("f", .weight = 1, .event = event);
	put_ledger(0, .overflows = 5, .stored = 1, .lost[RING_FULL] = 4, .count = 5);
	put_ledger(1, .overflows = UNKNOWN, .stored = 1, .coalesced = UNKNOWN,
		   .enabled_ns = UNKNOWN, .running_ns = UNKNOWN, .count = UNKNOWN);
	put_ledger(2, .overflows = 1, .stored = 1, .count = 1);

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *info = info_of(path);

	expect_value(info, "events.0.processes.0.threads.0.ledger.lost.ring_full", "null");
	expect_value(info, "events.0.processes.0.threads.0.ledger.lost.nested", "0");
	expect_value(info, "events.0.processes.0.ledger.overflows", "null");
	expect_value(info, "events.0.processes.0.count", "null");
	expect_value(info, "events.0.unowned.lost.ring_full", "4");
	expect_value(info, "events.1.processes.0.ledger.coalesced", "null");
	expect_value(info, "events.1.weight", "1");
	expect_value(info, "events.1.running_percent", "null");
	expect_value(info, "events.2.processes.0.ledger.overflows", "1");
	expect_value(info, "events.2.processes.0.count", "null");
	expect_text(run(report, "-T", path), "1          0  unknown    unknown  app (10)\n");
	expect_text(buffer_text(&rig.out), "4          4  [no thread's]       ring_full 4\n");
}
END_TEST

START_TEST(an_unfinished_file_has_no_exact_count)
{
	begin(EVENTS(COUNTER("cycles")));
	put("f", .weight = 1);
	put_own(thread_of("app", 10), .count = 5, .lost[RING_FULL] = 1);
	put_ledger(0, .overflows = 3, .stored = 1, .lost[RING_FULL] = 2, .count = 9);

	SCOPED(drop_json)
	json_t *info = parse_json(run(info, "--json", end_recording("cut", WRITER_END_CHUNK)));

	expect_value(info, "events.0.processes.0.count", "null");
	expect_value(info, "events.0.processes.0.ledger.overflows", "null");
}
END_TEST

START_TEST(a_reused_id_is_another_thread_and_a_new_name_is_not)
{
	struct recording_thread first = { 7, 7, "sh", "sh", .start_ns = 1, .process_start_ns = 1 };
	struct recording_thread second = { 7, 7, "cc", "cc", .start_ns = 2, .process_start_ns = 2 };

	begin(EVENTS(COUNTER("cycles")));
	rig.thread = writer_put_thread(rig.writer, &first);
	put("f", .weight = 30);
	first.name = first.process_name = "cc";
	rig.thread = writer_put_thread(rig.writer, &first);
	put("f", .weight = 30);
	rig.thread = writer_put_thread(rig.writer, &second);
	put("f", .weight = 40);
	put_own(first, .count = 61);
	put_own(second, .count = 42);
	put_ledger(0, .overflows = 3, .stored = 3, .count = 103);
	expect_text(run(report, "-T", finish_recording()),
		    " 60.00%        2          0     0          2     61  cc (7)\n"
		    " 40.00%        1          0     0          1     42  cc (7)\n");
}
END_TEST

static uint64_t figure_at(json_t *value, const char *path)
{
	const char *text = value_at(value, path);

	ck_assert_msg(*text >= '0' && *text <= '9', "%s is %s", path, text);
	return strtoull(text, NULL, 10);
}

START_TEST(threads_and_the_unowned_add_up_to_the_ledger)
{
	struct hprof_ledger all = { .lost[HPROF_LOSS_THROTTLED] = 3, .overflows = 3 };
	uint64_t overflows[12] = { 0 }, counts[12] = { 0 };
	unsigned int seed = _i;
	json_t *process, *thread;
	size_t i, j;

	begin(EVENTS(COUNTER("cycles")));
	for (int step = 0; step < 300; step++) {
		uint32_t tid = rand_r(&seed) % 12,
			 cause = rand_r(&seed) % 2 ? RING_FULL : HPROF_LOSS_NESTED;
		uint32_t number = rand_r(&seed) % 4;
		const char *name = rand_r(&seed) % 2 ? "a" : "b";
		struct recording_thread_ledger own = {
			{ 1 + tid % 3, tid, name, name, .idle = false }, .count = step
		};

		if (rand_r(&seed) % 2) {
			rig.thread = writer_put_thread(rig.writer, &own.thread);
			put("f", .weight = 1, .coalesced = number);
			all.stored++;
			all.coalesced += number++;
		} else {
			own.lost[cause] = number;
			writer_put_thread_ledger(rig.writer, &own);
			all.lost[cause] += number;
			all.count += step;
			counts[tid] += step;
		}
		all.overflows += number;
		overflows[tid] += number;
	}
	writer_put_ledger(rig.writer, &(struct recording_ledger){ RECORDING_ALL_CPUS, 0, all });

	SCOPED(drop_json) json_t *info = info_of(finish_recording());
	json_t *event = json_array_get(json_object_get(info, "events"), 0);

	json_array_foreach(json_object_get(event, "processes"), i, process) {
		all.overflows -= figure_at(process, "ledger.overflows");
		all.count -= figure_at(process, "count");
		json_array_foreach(json_object_get(process, "threads"), j, thread) {
			ck_assert_uint_eq(figure_at(thread, "ledger.overflows"),
					  overflows[figure_at(thread, "tid")]);
			ck_assert_uint_eq(figure_at(thread, "count"),
					  counts[figure_at(thread, "tid")]);
		}
	}
	ck_assert_uint_eq(all.count, 0);
	ck_assert_uint_eq(all.overflows, figure_at(event, "unowned.lost.throttled"));
}
END_TEST

START_TEST(events_that_took_turns_are_scaled_and_marked)
{
	begin(EVENTS(COUNTER("starved"), COUNTER("misses"), COUNTER("cycles")));
	put("f", .weight = 300, .event = 1);
	put("g", .weight = 100, .event = 1);
	put("g", .weight = 50, .event = 2);
	put_own(thread_of("app", 10), 1, .count = 410);
	put_ledger(0, .enabled_ns = 100 * MS);
	put_ledger(1, .overflows = 2, .stored = 2, .count = 410, .enabled_ns = 100 * MS,
		   .running_ns = 25 * MS);
	put_ledger(2, .overflows = 1, .stored = 1, .count = 50);

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *info = info_of(path);

	expect_value(info, "totals", "{\"starved\":null,\"misses\":1600,\"cycles\":50}");
	expect_value(info, "events.0.counted", "false");
	expect_value(info, "events.1.scaled", "true");
	expect_value(info, "events.1.running_percent", "25.0");
	expect_value(info, "events.1.ledger.running_ns", "25000000");
	expect_value(info, "events.1.processes.0.count", "1640");
	expect_value(info, "events.1.processes.0.ledger.count", "410");
	expect_value(info, "events.2.scaled", "false");
	expect_text(run(report, path),
		    "Event    Samples        Total\n"
		    "starved        0  not counted\n"
		    "misses         2        1,600  scaled: counted 25.00% of the time\n"
		    "cycles         1           50\n");
	expect_text(buffer_text(&rig.out), "starved: not counted\n");
	expect_text(
		run(report, "-g", path),
		"misses: 2 samples, 1,600 events (scaled)\n  Scaled: counted 25.00% of the time");
	expect_text(run(report, "-T", path), "Count (scaled)");
	expect_text(run(info, path), "Turns: on a counter for 25.0 ms of 100 ms");
	expect_text(run(report, "--group", "-s", "function", path),
		    "starved   misses   cycles  Function\n"
		    "          75.00%           f\n"
		    "          25.00%  100.00%  g\n");
	ck_assert_str_eq(run(export, "--format", "folded", path), "app;f 1200\napp;g 400\n");
	expect_text(buffer_text(&rig.err),
		    "misses was counted 25.00% of the time, so its values are scaled");
	ck_assert_str_eq(run(export, "--format", "folded", "-e", "starved", path), "");
	expect_text(buffer_text(&rig.err), "starved was not counted");
}
END_TEST

START_TEST(rounding_does_not_bias_small_weights)
{
	char name[16];

	begin(EVENTS(COUNTER("misses")));
	for (int i = 0; i < 100; i++) {
		snprintf(name, sizeof(name), "f%d", i);
		put(name, .weight = 1);
	}
	put_ledger(0, .overflows = 100, .stored = 100, .enabled_ns = 3, .running_ns = 2);

	SCOPED(drop_json) json_t *info = info_of(finish_recording());

	expect_value(info, "totals.misses", "150");
}
END_TEST

START_TEST(each_run_is_scaled_by_its_own_time)
{
	static const char *const names[] = { "ranks/0", "ranks/1", "ranks/2" };

	ck_assert_int_eq(mkdir(scratch_path("ranks"), 0700), 0);
	for (unsigned int i = 0; i < ARRAY_SIZE(names); i++) {
		begin(EVENTS(COUNTER("misses")));
		if (i)
			put(i == 1 ? "f" : "g", .weight = 10);
		put_ledger(0, .overflows = !!i, .stored = !!i, .enabled_ns = 4, .running_ns = i);
		end_recording(names[i], WRITER_END_RECORDING);
	}
	ck_assert_str_eq(run(export, "--format", "folded", scratch_path("ranks")),
			 "app;f 40\napp;g 20\n");
	expect_text(run(report, scratch_path("ranks")), "Too low: 1 run never got a counter");
}
END_TEST

START_TEST(a_scaled_weight_beyond_the_limit_is_refused)
{
	begin(EVENTS(COUNTER("misses")));
	put("f", .weight = INT64_MAX / 2);
	put_ledger(0, .overflows = 1, .stored = 1, .enabled_ns = 3, .running_ns = 1);
	expect_text(refusal(1, report, finish_recording()), "limit of 2^63");
}
END_TEST

START_TEST(parts_add_up_to_the_default_event)
{
	begin(EVENTS(COUNTER("cpu_core/flops/", .part_of = "flops", .factor = 1),
		     COUNTER("cpu_atom/flops/", .part_of = "flops", .factor = 4)));
	put("f", .weight = 10);
	put("f", .weight = 5, .event = 1);
	put("g", .weight = 1, .event = 1);
	put_own(thread_of("app", 10), 0, .count = 11);
	put_own(thread_of("app", 10), 1, .count = 7, .lost[RING_FULL] = 1);
	put_ledger(0, .overflows = 1, .stored = 1, .count = 11);
	put_ledger(1, .overflows = 3, .stored = 2, .lost[RING_FULL] = 1, .count = 7,
		   .enabled_ns = 2, .running_ns = 1);

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *info = info_of(path);

	expect_value(info, "totals",
		     "{\"flops\":58,\"cpu_core/flops/\":10,\"cpu_atom/flops/\":12}");
	expect_value(info, "samples", "3");
	expect_value(info, "ledger.overflows", "4");
	expect_value(info, "events.0.ledger.overflows", "4");
	expect_value(info, "events.0.scaled", "true");
	expect_value(info, "events.0.processes.0.count", "67");
	expect_value(info, "events.0.processes.0.ledger.lost.ring_full", "1");
	expect_value(info, "events.2.part_of", "\"flops\"");
	ck_assert_str_eq(run(export, "--format", "folded", path), "app;f 50\napp;g 8\n");
	ck_assert_ptr_null(strstr(buffer_text(&rig.err), "choose one"));
	expect_text(run(report, path), "The sum of cpu_core/flops/ + 4 x cpu_atom/flops/");
	ck_assert_ptr_null(strstr(buffer_text(&rig.out), "cpu_atom/flops/: "));
	expect_text(run(report, "-e", "cpu_atom/flops/", path),
		    "cpu_atom/flops/: 2 samples, 12 events");
}
END_TEST

START_TEST(a_difference_has_a_total_and_no_profile)
{
	begin(EVENTS(COUNTER("all", .part_of = "misses", .factor = 1),
		     COUNTER("hits", .part_of = "misses", .factor = -1), COUNTER("hits")));
	put("f", .weight = 10);
	put("g", .weight = 13, .event = 1);
	put("g", .weight = 12, .event = 2);

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *info = info_of(path);

	expect_value(info, "totals", "{\"all\":10,\"hits\":13,\"hits#2\":12,\"misses\":-3}");
	expect_text(run(report, path), "misses: -3 events\n");
	expect_text(refusal(1, report, "-e", "misses", path), "no profile; use one of all, hits");
}
END_TEST

START_TEST(data_rows_name_what_touched_them)
{
	begin(EVENTS(COUNTER("loads", .data_addresses = true, .precise = 2), COUNTER("cycles")),
	      .page_size = 0x10000, .cache_line_size = 128);
	put("main fill", .weight = 30, .data_address = 0x510008);
	put("main fill", .weight = 10, .data_address = 0x51ff00);
	put("main fill", .weight = 5);
	put("k_read", .weight = 2, .data_address = 0xffff000000000040);
	switch_to("app", 10, "worker", 11);
	put("sum", .weight = 10, .data_address = 0x510078);
	switch_to("other", 20, "other", 20);
	put("sum", .weight = 40, .data_address = 0x510008);
	put("k_read", .weight = 3, .data_address = 0xffff000000000048);

	const char *path = finish_recording();
	SCOPED(drop_json)
	json_t *lines = parse_json(run(report, "--json", "-s", "cacheline", path));

	expect_text(
		run(report, "--data", "page", path),
		"  Share  Samples  Threads       Data (64 KiB)  Process     Touched by\n"
		" 50.00%        3        2            0x510000  app (10)    fill 80.00%, sum 20.00%\n"
		" 40.00%        1        1            0x510000  other (20)  sum\n"
		"  5.00%        2        2  0xffff000000000000  [kernel]    k_read\n"
		"  5.00%  in 1 sample without an address\n");
	expect_value(lines, "events.0.data_size", "128");
	expect_value(lines, "events.0.data.0.weight", "40");
	expect_value(lines, "events.0.data.0.functions.1.function", "\"sum\"");
	expect_value(lines, "events.0.data.2.address", "\"0x51ff00\"");
	expect_value(lines, "events.0.without_address.weight", "5");
	expect_value(lines, "events.1", "absent");
	expect_text(run(report, "--data", "address", path), " 0x510078  app (10)");
	expect_text(run(report, "--data", "1M", path), " 0x500000  app (10)");
	expect_text(run(report, "--data", "16", path), " 0x510070  app (10)");
	expect_text(run(info, path), "Precise: level 2");
	expect_text(refusal(1, report, "--data", "page", "-e", "cycles", path),
		    "no data addresses for cycles; record with --data");
	expect_text(refusal(2, report, "--data", "100", path), "a power of two");
	expect_text(refusal(2, report, "--data", "", path), "a power of two");
	expect_text(refusal(2, report, "--data", "page", "-g", path), "give only one");
	expect_text(refusal(2, report, "-s", "page,function", path), "takes no other key");
}
END_TEST

static void put_pause(uint64_t time_ms, bool paused)
{
	writer_put_pause(rig.writer, &(struct recording_pause){ time_ms * MS, paused });
}

START_TEST(a_rotation_is_one_run)
{
	static const char *const names[] = { "day/a.1", "day/a.2" };

	ck_assert_int_eq(mkdir(scratch_path("day"), 0700), 0);
	for (unsigned int i = 0; i < ARRAY_SIZE(names); i++) {
		begin(EVENTS(COUNTER("cycles")), .part = i + 1, .start_ns = MS * 500 * i,
		      .architecture = "x86_64", .system_wide = true, .cgroup = "/jobs",
		      .cpus = "0-3");
		put("f", .weight = 1);
		put_pause(i ? 500 : 400, true);
		if (i) {
			put_pause(600, true);
			put_pause(700, false);
			put_own(thread_of("app", 10), .count = UNKNOWN, .lost[RING_FULL] = 2);
		}
		put_ledger(0, .overflows = 2, .stored = 1, .lost[RING_FULL] = 1, .count = 2);
		end_recording_at(names[i], WRITER_END_RECORDING, MS * 500 * (i + 1));
	}

	SCOPED(drop_json) json_t *info = info_of(scratch_path("day"));

	expect_value(info, "duration_ns", "1000000000");
	expect_value(info, "paused_ns", "300000000");
	expect_value(info, "runs.0.paused_ns", "100000000");
	expect_value(info, "cgroup", "\"/jobs\"");
	expect_value(info, "events.0.processes.0.ledger.overflows", "4");
	expect_value(info, "events.0.processes.1", "absent");
	expect_text(
		run(report, "-s", "process", scratch_path("day")),
		"day: 700 ms (and 300 ms paused) of cgroup /jobs, on host (x86_64), only CPUs 0-3\n");
	expect_text(buffer_text(&rig.out), "100.00%        2          4  app (10)\n");
}
END_TEST

START_TEST(a_pause_is_no_part_of_a_threads_elapsed_time)
{
	begin_recording("x86_64", 2, true);
	put("f", 1100 * MS, 100 * MS, .event = CLOCK_EVENT);
	put_pause(1100, true);
	put_pause(1800, false);
	put("nap", 2000 * MS, 200 * MS, .event = WAIT_EVENT);
	expect_text(run(report, finish_recording()), " 300 ms  300 ms   100 ms");
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("accounts");
	TCase *tests = tcase_create("views");

	tcase_add_test(tests, each_thread_has_its_overflows_and_count);
	tcase_add_test(tests, what_a_source_gives_no_thread_is_unknown_in_each);
	tcase_add_test(tests, an_unfinished_file_has_no_exact_count);
	tcase_add_test(tests, a_reused_id_is_another_thread_and_a_new_name_is_not);
	tcase_add_loop_test(tests, threads_and_the_unowned_add_up_to_the_ledger, 0, 4);
	tcase_add_test(tests, events_that_took_turns_are_scaled_and_marked);
	tcase_add_test(tests, rounding_does_not_bias_small_weights);
	tcase_add_test(tests, each_run_is_scaled_by_its_own_time);
	tcase_add_test(tests, a_scaled_weight_beyond_the_limit_is_refused);
	tcase_add_test(tests, parts_add_up_to_the_default_event);
	tcase_add_test(tests, a_difference_has_a_total_and_no_profile);
	tcase_add_test(tests, data_rows_name_what_touched_them);
	tcase_add_test(tests, a_rotation_is_one_run);
	tcase_add_test(tests, a_pause_is_no_part_of_a_threads_elapsed_time);
	suite_add_tcase(suite, tests);
	return suite;
}
