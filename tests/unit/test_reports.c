// SPDX-License-Identifier: GPL-2.0-only
/* info, report and export, on recordings whose every figure is known. */
#include <sys/stat.h>

#include "profile_rig.h"
#include "recording/stops.h"
#include "report/job_notes.h"

#define MS UINT64_C(1000000)

static void begin(void)
{
	begin_recording("x86_64", 1, true);
}

static void put_cut(const char *stack, enum hprof_stop stop)
{
	put_sample(stack, (struct recording_sample){ .weight = 1, .stop = stop });
}

START_TEST(folded_stacks_follow_the_contract)
{
	begin();
	put_stack("_start main work+1", 30);
	put_stack("_start main work+2", 20);
	put_stack("_start main read k_entry k_read", 9);
	put_stack("_start ?main - -", 8);
	put_stack("_start a;b\n\033[2J", 7);
	put_cut("main work", HPROF_STOP_NO_RULE);
	switch_to("x;y", 11, "thread", 12);
	put_stack("", 2);

	const char *path = finish_recording();

	ck_assert_str_eq(run(export, "--format", "folded", path),
			 "app;_start;main;work 50\n"
			 "app;_start;main;read;k_entry;k_read 9\n"
			 "app;_start;main [guessed];[app];[app] 8\n"
			 "app;_start;a:b\\x0a\\x1b[2J 7\n"
			 "app;[cut];main;work 1\n"
			 "x:y 2\n");
	expect_text(run(export, "--format", "folded", "--samples", path),
		    "app;_start;main;work 2\n");
	ck_assert_str_eq(run(export, "--format", "folded", "--tid", "12", path), "x:y 2\n");
}
END_TEST

START_TEST(recursion_counts_once)
{
	begin();
	put_stack("main f g f g f", 60);
	put_stack("main f g", 30);
	put_stack("main h", 10);

	const char *path = finish_recording();

	expect_text(run(report, path), "   Self    Total  Samples  Image  Function\n"
				       " 60.00%   90.00%        1  app    f\n"
				       " 30.00%   90.00%        1  app    g\n"
				       " 10.00%   10.00%        1  app    h\n"
				       "         100.00%           app    main\n");
	expect_text(run(report, "--children", "-s", "sym", path),
		    "Function\n         100.00%           main\n");
}
END_TEST

#define NAMES 6
#define MOST_DEPTH 12

/* Random stacks, against sums made the slow way. */
START_TEST(totals_are_those_of_the_stacks)
{
	uint64_t self[NAMES] = { 0 }, total[NAMES] = { 0 };
	unsigned int seed = _i;

	begin();
	for (int sample = 0; sample < 500; sample++) {
		SCOPED(buffer_free) struct buffer stack = { 0 };
		unsigned int weight = 1 + rand_r(&seed) % 1000, present = 0, name = 0;

		switch_to(rand_r(&seed) % 2 ? "a" : "b", 1 + rand_r(&seed) % 3, "t",
			  1 + rand_r(&seed) % 9);
		for (int depth = rand_r(&seed) % MOST_DEPTH; depth >= 0; depth--) {
			name = rand_r(&seed) % NAMES;
			present |= 1 << name;
			buffer_printf(&stack, "%u+%d ", name, rand_r(&seed) % 3);
		}
		put_stack(buffer_text(&stack), weight);
		self[name] += weight;
		for (name = 0; name < NAMES; name++)
			total[name] += present >> name & 1 ? weight : 0;
	}

	SCOPED(drop_json)
	json_t *report =
		parse_json(run(report, "--json", "-s", _i % 2 ? "function" : "thread,function",
			       finish_recording()));
	json_t *rows = json_object_get(json_array_get(json_object_get(report, "events"), 0),
				       "rows"),
	       *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		int name = atoi(json_string_value(json_object_get(row, "function")));

		self[name] -= json_integer_value(json_object_get(row, "weight"));
		total[name] -= json_integer_value(json_object_get(row, "total_weight"));
	}
	for (int name = 0; name < NAMES; name++)
		ck_assert(!self[name] && !total[name]);
}
END_TEST

START_TEST(the_tree_indents_only_where_it_branches)
{
	begin();
	put_stack("main solve dive dive dive leaf", 500);
	put_stack("main solve dive dive", 100);
	put_stack("main solve ?other k_fault", 299);
	put_stack("main solve tiny", 1);
	put_sample("lost", (struct recording_sample){ .weight = 100, .stop = HPROF_STOP_DEPTH });
	expect_text(run(report, "-g", finish_recording()),
		    "100.00%           app (process)\n"
		    " 90.00%           |- main  in app\n"
		    " 90.00%           |  solve\n"
		    " 60.00%   10.00%  |  |- dive (3 deep)\n"
		    " 50.00%   50.00%  |  |  leaf\n"
		    " 29.90%           |  `- other [guessed]\n"
		    " 29.90%   29.90%  |     k_fault  in [kernel]\n"
		    " 10.00%           `- [cut]\n"
		    " 10.00%   10.00%     lost  in app\n\n"
		    "Calls below 0.5% are left out");
}
END_TEST

START_TEST(the_deepest_stack_is_whole_in_every_view)
{
	SCOPED(buffer_free) struct buffer stack = { 0 };

	for (int depth = 0; depth < HPROF_MAX_USER_FRAMES; depth++)
		buffer_printf(&stack, "%c ", "ab"[depth % 2]);
	begin();
	put_stack(buffer_text(&stack), 1);

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *report = parse_json(run(report, "-g", "--json", path));

	expect_value(report, "events.0.tree.2048.depth", "2048");
	ck_assert_uint_eq(strlen(run(export, "--format", "folded", path)),
			  strlen("app 1\n") + stack.size);
}
END_TEST

START_TEST(idle_time_is_shown_apart)
{
	begin();
	put_stack("work", 25);
	switch_to("[idle]", 0, "[idle]", 0);
	put_stack("k_idle", 75);

	const char *path = finish_recording(), *text = run(report, path);

	expect_text(text, "Idle: 75.00% of the recording (1 sample), left out");
	expect_text(text, "100.00%  100.00%");
	ck_assert_ptr_null(strstr(text, "k_idle"));
	expect_text(run(report, "--idle", path), " 75.00%   75.00%        1  [idle]");
	ck_assert_str_eq(run(export, "--format", "folded", path),
			 "[idle];k_idle 75\napp;work 25\n");
	ck_assert_str_eq(run(export, "--format", "folded", "--no-idle", path), "app;work 25\n");
}
END_TEST

static void put_ledger(uint32_t cpu, struct hprof_ledger totals)
{
	writer_put_ledger(rig.writer, &(struct recording_ledger){ cpu, CLOCK_EVENT, totals });
}

START_TEST(losses_are_in_every_report)
{
	begin();
	for (int sample = 0; sample < 3; sample++)
		put_sample("f", (struct recording_sample){
					.weight = 5, .cpu = sample % 2, .coalesced = 1 });
	put_ledger(0, (struct hprof_ledger){ 1, 1, 1, .lost = { 0 } });
	put_ledger(0, (struct hprof_ledger){ 2, 5, 2, 2, .lost = { [HPROF_LOSS_RING_FULL] = 1 } });
	put_ledger(1, (struct hprof_ledger){ 1, 2, 1, 1, .lost = { 0 } });

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *info = parse_json(run(info, "--json", path));

	ck_assert_str_eq(buffer_text(&rig.err), "");
	expect_value(info, "backend", "\"timer\"");
	expect_value(info, "samples", "3");
	expect_value(info, "totals", "{\"cpu-clock\":15}");
	expect_value(info, "ledger.interrupts", "3");
	expect_value(info, "ledger.overflows", "7");
	expect_value(info, "ledger.stored", "3");
	expect_value(info, "ledger.coalesced", "3");
	expect_value(info, "ledger.lost.ring_full", "1");
	expect_value(info, "events.0.cpus.1.ledger.overflows", "2");
	expect_text(run(info, path), "overflows 7 = stored 3 + coalesced 3 + lost 1");
	expect_text(run(report, path),
		    "Lost: 1 sample (25.00%)\n    1: the recorder fell behind; lower");
	expect_text(run(report, "-g", path), "Lost: 1 sample");
	run(export, "--format", "folded", path);
	expect_text(buffer_text(&rig.err), "lost 1 sample (25.00%)");
}
END_TEST

START_TEST(unknown_is_never_zero)
{
	begin();
	put_stack("f", 1);
	put_ledger(RECORDING_ALL_CPUS,
		   (struct hprof_ledger){ HPROF_UNKNOWN, HPROF_UNKNOWN, 1, 0,
					  .lost = { [HPROF_LOSS_THROTTLED] = HPROF_UNKNOWN } });

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *info = parse_json(run(info, "--json", path));

	expect_value(info, "ledger.overflows", "null");
	expect_value(info, "ledger.lost.throttled", "null");
	expect_value(info, "ledger.lost.ring_full", "0");
	expect_text(run(info, path), "overflows unknown = stored 1 + coalesced 0 + lost unknown");
	expect_text(run(report, path), "unknown: throttled");
}
END_TEST

START_TEST(samples_that_never_reached_the_file_are_a_loss)
{
	begin();
	put_stack("f", 1);
	put_ledger(0, (struct hprof_ledger){ 4, 4, 4, .lost = { 0 } });

	SCOPED(drop_json)
	json_t *info = parse_json(run(info, "--json", end_recording("cut", WRITER_END_CHUNK)));

	expect_value(info, "finished", "false");
	expect_value(info, "ledger.stored", "1");
	expect_value(info, "ledger.lost.not_in_file", "3");
	expect_value(info, "warnings.1", "absent");
}
END_TEST

START_TEST(a_ledger_that_does_not_add_up_is_pointed_out)
{
	begin();
	put_stack("f", 1);
	put_ledger(0, (struct hprof_ledger){ 1, 2, 1, .lost = { 0 } });
	run(info, finish_recording());
	expect_text(buffer_text(&rig.err), "does not add up");
}
END_TEST

START_TEST(cut_stacks_name_their_image_and_remedy)
{
	begin();
	put_stack("_start main", 1);
	put_stack("_start main k_call", 1);
	put_stack("_start ?main f", 1);
	put_stack("k_thread", 1);
	put_cut("f k_call", HPROF_STOP_COPY_ENDED);

	const char *path = finish_recording();
	SCOPED(drop_json) json_t *info = parse_json(run(info, "--json", path));

	expect_value(info, "stacks.walked", "5");
	expect_value(info, "stacks.complete", "4");
	expect_value(info, "stacks.guessed", "1");
	expect_value(info, "stacks.user", "4");
	expect_value(info, "stacks.user_exact", "2");
	expect_value(info, "stacks.stops.copy_ended", "1");
	expect_value(info, "stacks.cuts.0.image", "\"app\"");
	expect_text(run(report, path), "Stacks: 80.00% complete (20.00% by way of a frame pointer");
	expect_text(buffer_text(&rig.out), "20.00% cut in app: there was no unwind table");
	expect_text(buffer_text(&rig.out), "; record for longer");
}
END_TEST

START_TEST(generated_code_gets_a_remedy_of_its_own)
{
	begin();
	put_cut("f", HPROF_STOP_NO_RULE);
	expect_text(run(report, finish_recording()), "have its runtime keep one");
	ck_assert(strstr(stop_advice(HPROF_STOP_NO_RULE, "perf", false).remedy, "build it"));
	ck_assert(!strstr(stop_advice(HPROF_STOP_COPY_ENDED, "signal", false).remedy, "signal"));
}
END_TEST

START_TEST(a_generated_function_is_one_however_often_it_was_compiled)
{
	begin();
	put_stack("hot", 1);
	put_stack("again", 1);
	writer_put_symbol(rig.writer, USER_IMAGE,
			  &(struct symbol){ offset_of("again") - 1, FUNCTION_SIZE, "hot" });

	SCOPED(drop_json) json_t *flat = parse_json(run(report, "--json", finish_recording()));

	expect_value(flat, "events.0.rows.0.function", "\"hot\"");
	expect_value(flat, "events.0.rows.0.samples", "2");
}
END_TEST

static void put_wait(const char *stack, uint64_t end_ms, uint64_t blocked_ms, uint64_t runnable_ms)
{
	put_sample(stack,
		   (struct recording_sample){ end_ms * MS, (blocked_ms + runnable_ms) * MS,
					      .runnable_ns = runnable_ms * MS, .event = WAIT_EVENT,
					      .stop = HPROF_STOP_ROOT });
}

START_TEST(wall_time_adds_up_across_a_rename)
{
	begin_recording("x86_64", 2, true);
	put_wait("main nap k_sleep k_schedule", 1600, 590, 10);
	switch_to("app", 10, "renamed", 10);
	put_sample("main work",
		   (struct recording_sample){ 1900 * MS, 300 * MS, .stop = HPROF_STOP_ROOT });
	put_wait("main work k_tick k_schedule", 2000, 0, 100);

	const char *path = finish_recording(), *text = run(report, path);

	expect_text(text, "Elapsed     Sum  Running  Runnable  Blocked  Thread\n"
			  " 1.00 s  1.00 s   300 ms    110 ms   590 ms  renamed (10)\n");
	expect_text(text, " 85.71%  app: 590 ms blocked and 10.0 ms runnable, in 1 wait\n"
			  "         nap <- main\n"
			  "         kernel: k_schedule <- k_sleep\n");

	SCOPED(drop_json) json_t *report = parse_json(run(report, "--json", "-e", "OFF-CPU", path));

	expect_value(report, "events.0.threads.0.wall_ns", "1000000000");
	expect_value(report, "events.0.waits.1.stack",
		     "[\"main\",\"work\",\"k_tick\",\"k_schedule\"]");
	expect_value(report, "events.0.waits.1.runnable_ns", "100000000");
	expect_text(run(report, "-e", "off-cpu", "-g", path), "590 ms   10.0 ms  ");
	ck_assert_str_eq(run(export, "--format", "folded", path), "app;main;work 300000000\n");
	expect_text(buffer_text(&rig.err), "choose one with -e");
}
END_TEST

START_TEST(a_directory_is_the_sum_of_its_recordings)
{
	static const char *const names[] = { "ranks/0.data", "ranks/1.data", "ranks/1.data.old" };

	ck_assert_int_eq(mkdir(scratch_path("ranks"), 0700), 0);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		begin();
		put_stack("main f", 1 << i);
		end_recording(names[i], WRITER_END_RECORDING);
	}
	scratch_file("ranks/job.log", "a job's output\n", 15);

	const char *path = scratch_path("ranks");

	ck_assert_str_eq(run(export, "--format", "folded", path), "app;main;f 3\n");
	expect_text(buffer_text(&rig.err), "job.log");
	expect_text(run(report, "-s", "process", path), " 66.67%        1  app (10 in 1.data)\n");
	expect_text(run(report, path), "100.00%  100.00%        2  app    f\n");
}
END_TEST

START_TEST(each_kind_of_note_of_a_job_is_said_once)
{
	SCOPED(buffer_free) struct buffer line = { 0 };
	struct job_notes notes = { 0 };
	char texts[12][2][40];

	for (int rank = 0; rank < 12; rank++) {
		sprintf(texts[rank][0], "%d,000 were lost; do less", 5 + rank);
		sprintf(texts[rank][1], "rank %d died%s", rank, rank == 3 ? " twice" : "");
		job_notes_add(&notes, texts[rank][0]);
		job_notes_add(&notes, texts[rank][1]);
	}
	ck_assert_str_eq(job_notes_line(&notes, 0, &line),
			 "5,000 were lost (and 11 more like it); do less");
	ck_assert_str_eq(job_notes_line(&notes, 1, &line),
			 "rank 0 died (likewise ranks 1, 2, 4, 5, 6, 7, 8, 9 and 2 more)");
	ck_assert_str_eq(job_notes_line(&notes, 2, &line), "rank 3 died twice");
	ck_assert_ptr_null(job_notes_line(&notes, 3, &line));

	for (const char *text = "abcdefghi"; *text; text++)
		job_notes_add(&notes, text);
	expect_text(job_notes_line(&notes, JOB_NOTES_MAX_KINDS, &line), "left 2 more notes");
}
END_TEST

START_TEST(namesakes_are_told_apart)
{
	begin();
	put_stack("_Z1fi", 3);
	put_stack("_Z1fd", 2);
	put_stack("_Z1gd", 1);
	expect_text(run(report, "-s", "function", finish_recording()),
		    "1  f(int)\n"
		    " 33.33%   33.33%        1  f(double)\n"
		    " 16.67%   16.67%        1  g\n");
}
END_TEST

START_TEST(no_name_reaches_the_output_raw)
{
	static const char *const views[] = { "--sort=thread,image,line", "-g", "--inline" };

	begin_recording("\033[x", 2, true);
	switch_to("\033]0;p\a", 1, "\xff\xfe\r", 1);
	writer_put_note(rig.writer, "note\033[m\n");
	put_stack("\033[2J \xc2\x9b\"\\ \xe2\x80\xae%n", 1);
	put_wait("\033[2J k_\x80", 1, 1, 0);

	const char *path = finish_recording();

	for (size_t i = 0; i < 2 * ARRAY_SIZE(views); i++) {
		const char *text = run(report, views[i / 2], i % 2 ? "--json" : "--stdio", path);

		expect_text(text, "x1b");
		for (const char *at = text; *at; at++)
			ck_assert_msg(*at == '\n' || (*at >= ' ' && *at <= '~'), "%s", text);
		if (i % 2)
			json_decref(parse_json(text));
	}
	json_decref(parse_json(run(info, "--json", path)));
	ck_assert_ptr_null(strchr(run(info, path), '\033'));
}
END_TEST

START_TEST(wide_characters_keep_the_columns)
{
	begin();
	put_stack("計算", 2);
	put_stack("größe", 1);
	expect_text(run(report, "-s", "function,image", finish_recording()),
		    "1  計算      app\n"
		    " 33.33%   33.33%        1  größe     app\n");
}
END_TEST

START_TEST(an_empty_recording_reports_nothing)
{
	begin_recording("x86_64", 2, false);

	const char *path = finish_recording();

	expect_text(run(report, path), "cpu-clock: 0 samples");
	ck_assert_str_eq(run(export, "--format", "folded", path), "");
	json_decref(parse_json(run(report, "--json", path)));
	json_decref(parse_json(run(report, "--json", "-g", path)));
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("reports");
	TCase *tests = tcase_create("views");

	tcase_add_test(tests, folded_stacks_follow_the_contract);
	tcase_add_test(tests, recursion_counts_once);
	tcase_add_loop_test(tests, totals_are_those_of_the_stacks, 0, 4);
	tcase_add_test(tests, the_tree_indents_only_where_it_branches);
	tcase_add_test(tests, the_deepest_stack_is_whole_in_every_view);
	tcase_add_test(tests, idle_time_is_shown_apart);
	tcase_add_test(tests, losses_are_in_every_report);
	tcase_add_test(tests, unknown_is_never_zero);
	tcase_add_test(tests, samples_that_never_reached_the_file_are_a_loss);
	tcase_add_test(tests, a_ledger_that_does_not_add_up_is_pointed_out);
	tcase_add_test(tests, cut_stacks_name_their_image_and_remedy);
	tcase_add_test(tests, generated_code_gets_a_remedy_of_its_own);
	tcase_add_test(tests, a_generated_function_is_one_however_often_it_was_compiled);
	tcase_add_test(tests, wall_time_adds_up_across_a_rename);
	tcase_add_test(tests, a_directory_is_the_sum_of_its_recordings);
	tcase_add_test(tests, each_kind_of_note_of_a_job_is_said_once);
	tcase_add_test(tests, namesakes_are_told_apart);
	tcase_add_test(tests, no_name_reaches_the_output_raw);
	tcase_add_test(tests, wide_characters_keep_the_columns);
	tcase_add_test(tests, an_empty_recording_reports_nothing);
	suite_add_tcase(suite, tests);
	return suite;
}
