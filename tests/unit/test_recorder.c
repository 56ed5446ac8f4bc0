// SPDX-License-Identifier: GPL-2.0-only
/* Samples are resolved as of their own moment, whatever order their records arrive in. */
#include "recorder_script.h"

/* More distinct frames than a segment holds, on the other stream. */
static uint64_t fill_segment(uint64_t time)
{
	for (int i = 0; i < 130000; i++)
		send_sample(
			1,
			&(struct hprof_sample){ .record.time_ns = ++time, .pid = 5, .weight = 1 },
			FRAMES(0x1000000 + i));
	return time + 1;
}

START_TEST(a_late_stream_holds_the_others_back)
{
	sample(0, 10, 5, FRAMES(B, A));
	sample(0, 30, 5, FRAMES(B, A));
	watermark(0, 100);
	rig_step();
	map(1, 20, 5, B, "new");
	ck_assert_str_eq(rig_finish(), "job: old main|job: new main|");
	ck_assert_uint_eq(rig.summary.samples, 2);
	ck_assert_uint_eq(rig.summary.ledger.lost, UINT64_C(7) * STREAMS);
}
END_TEST

START_TEST(a_child_inherits_and_then_goes_its_own_way)
{
	fork_as(0, 10, 6, 5);
	sample(1, 11, 6, FRAMES(B));
	map(1, 12, 6, B, "new");
	sample(0, 13, 5, FRAMES(B));
	sample(1, 14, 6, FRAMES(B));
	exec_as(1, 15, 6, "other");
	sample(1, 16, 6, FRAMES(A));
	ck_assert_str_eq(rig_finish(), "job: old|job: old|job: new|other: ?|");
}
END_TEST

START_TEST(a_reused_pid_keeps_nothing_of_its_namesake)
{
	exec_as(0, 10, 9, "shell");
	fork_as(0, 11, 5, 9);
	sample(0, 12, 5, FRAMES(A));
	ck_assert_str_eq(rig_finish(), "shell: ?|");
}
END_TEST

START_TEST(the_run_ends_when_sampling_does)
{
	struct recording_summary summary;

	rig_finish();
	lseek(rig.fd, 0, SEEK_SET);
	expect_success(recording_read(rig.fd, "recording", &(struct recording_visitor){ 0 }, NULL,
				      &summary));
	ck_assert_uint_le(summary.end_ns, rig.stopped_ns);
}
END_TEST

START_TEST(a_gap_makes_names_unknown_until_a_rescan)
{
	struct hprof_task gap = { HEADER(gap, GAP, 10), 0, 0 };

	emit(1, &gap.record);
	sample(0, 11, 5, FRAMES(A));
	watermark(0, 20);
	watermark(1, 20);
	rig_step();
	ck_assert_uint_eq(rig.rescans, 1);
	map(0, 21, 5, A, "main");
	sample(0, 22, 5, FRAMES(A));
	ck_assert_str_eq(rig_finish(), "job: ?|job: main|");
	ck_assert_uint_eq(rig.summary.gaps, 1);
}
END_TEST

START_TEST(kept_frames_are_resolved_anew_in_another_space)
{
	sample(0, 10, 5, FRAMES(A, B, A));
	sample(0, 11, 5, FRAMES(KERNEL_AT));
	sample_keeping(0, 12, 5, 2, FRAMES(KERNEL_AT, C));
	map(1, 13, 5, B, "new");
	sample_keeping(0, 14, 5, 2, FRAMES(A));
	sample_keeping(1, 15, 5, 2, FRAMES(A));
	ck_assert_str_eq(rig_finish(), "job: main old main|job: kernel|job: kernel ? old main|"
				       "job: main new main|job: main cut|");
	ck_assert_uint_eq(rig.summary.incomplete_stacks, 1);
}
END_TEST

/* Short and long ones, one that keeps too much, and one that is too deep for the path's room. */
START_TEST(a_streak_of_kept_frames_gives_each_sample_its_own_stack)
{
	sample(0, 10, 5, FRAMES(A, B, A));
	sample_keeping(0, 11, 5, 1, FRAMES(B, A));
	sample_keeping(0, 12, 5, 3, FRAMES(C));
	sample_keeping(0, 13, 5, 1, FRAMES(B + 1));
	sample_keeping(0, 14, 5, 2, FRAMES(A, A, A, A, A, A, A, B));
	sample_keeping(0, 15, 5, 3, FRAMES(A));
	sample_keeping(0, 16, 5, 5, FRAMES(B));
	ck_assert_str_eq(rig_finish(), "job: main old main|job: old main main|job: ? old main main|"
				       "job: old main|"
				       "job: main main main main main main main old old main|"
				       "job: main old old main|job: old cut|");
}
END_TEST

START_TEST(kept_frames_and_waits_outlast_a_segment)
{
	sample(0, 10, 5, FRAMES(B, A));
	leave_cpu(11, 1, 0);

	uint64_t time = fill_segment(11);

	fill_segment(time);
	switch_record(HPROF_RECORD_SWITCH_IN, 1000011, 1);
	sample_keeping(0, 1000012, 5, 1, FRAMES(B));
	ck_assert_str_eq(rig_finish(),
			 "job: old main|job: kernel main waited 1000000/0|job: old main|");
	ck_assert_uint_gt(seen.segments, 1);
}
END_TEST

START_TEST(a_wait_is_split_at_its_wakeup)
{
	leave_cpu(100, 1, 0);
	switch_record(HPROF_RECORD_WAKEUP, 170, 1);
	switch_record(HPROF_RECORD_SWITCH_IN, 200, 1);
	leave_cpu(300, 2, HPROF_SAMPLE_PREEMPTED);
	switch_record(HPROF_RECORD_SWITCH_IN, 340, 2);
	ck_assert_str_eq(rig_finish(),
			 "job: kernel main waited 100/30|job: kernel main waited 40/40|");
}
END_TEST

START_TEST(a_wait_never_takes_the_end_of_another)
{
	leave_cpu(100, 1, 0);
	switch_record(HPROF_RECORD_SWITCH_IN, 900, 2);
	ck_assert_str_eq(rig_finish(), "job: kernel main waited 0/0|");
}
END_TEST

static struct error *see_note(void *context UNUSED, const char *text)
{
	buffer_printf(&seen.text, "%s", text);
	return NULL;
}

START_TEST(attaching_says_that_earlier_waits_are_missing)
{
	rig.request.pid = _i ? 5 : 0;
	rig_finish();
	rig_read(&(struct recording_visitor){ .note = see_note });
	ck_assert_int_eq(!!strstr(buffer_text(&seen.text), "began before the recording"), _i);
}
END_TEST

START_TEST(a_module_never_takes_its_predecessors_name)
{
	sample(0, 10, 5, FRAMES(MODULE_AT));
	rig.module = "second_module";
	emit(1, &(struct hprof_record)HEADER(struct hprof_record, KERNEL_CODE, 11));
	sample(0, 12, 5, FRAMES(MODULE_AT, KERNEL_AT));
	ck_assert_str_eq(rig_finish(), "job: first_module|job: second_module kernel|");
}
END_TEST

START_TEST(the_end_waits_for_no_image_without_samples)
{
	map(0, 4, 5, C, "slow");
	sample(0, 10, 5, FRAMES(A));
	ck_assert_str_eq(rig_finish(), "job: main|");
	ck_assert_ptr_nonnull(rig.withheld);
}
END_TEST

static void sample_with_copy(uint64_t time, uint64_t pc)
{
	__u64 room[(sizeof(struct hprof_sample) + sizeof(struct hprof_stack_copy)) / 8] = { 0 };
	struct hprof_sample *sample = (void *)room;

	*sample = (struct hprof_sample){
		.record = { sizeof(room), HPROF_RECORD_SAMPLE, HPROF_SAMPLE_COPY, time },
		.pid = 5,
		.tid = 5,
		.weight = 1,
	};
	*(struct hprof_stack_copy *)sample->frames =
		(struct hprof_stack_copy){ .pc = pc, .known_registers = UINT32_MAX };
	emit(0, &sample->record);
}

START_TEST(one_slow_table_does_not_delay_the_asking_for_others)
{
	map_flagged(0, 4, 5, B, "slow", HPROF_RECORD_SCANNED);
	map_flagged(0, 5, 5, C, "later", HPROF_RECORD_SCANNED);
	map_flagged(0, 6, 5, C + CODE_SIZE, "unsampled", HPROF_RECORD_SCANNED);
	sample_with_copy(10, B);
	watermark(1, 100);
	rig_step();
	sample_with_copy(11, C);
	rig_step();
	ck_assert_str_eq(buffer_text(&rig.asked), "/main /old /slow /later ");
	rig_answer(take(rig.withheld));
	rig_finish();
	ck_assert_uint_eq(rig.summary.samples, 2);
}
END_TEST

/* The rig's files have no tables, so it is the frame pointer that leads from `pc` to A. */
static bool walks_early(uint32_t pid, uint64_t pc)
{
	const uint64_t stack[] = { 0, A + 1 };
	struct hprof_stack_copy copy = {
		.pc = pc, .address = 0x7000, .known_registers = UINT32_MAX, .size = sizeof(stack)
	};
	struct source_walk walk = { 0 };

	for (int i = 0; i < HPROF_REGISTERS; i++)
		copy.registers[i] = copy.address;
	expect_success(rig.sink->walk(rig.sink, &(struct hprof_sample){ .pid = pid, .tid = pid },
				      &copy, (const uint8_t *)stack, &walk));
	if (!walk.frames)
		return false;
	ck_assert_uint_eq(walk.frames[0], pc);
	if (walk.stop != HPROF_STOP_NO_MAPPING) {
		ck_assert_uint_eq(walk.count, 2);
		ck_assert_uint_eq(walk.frames[1], A | HPROF_FRAME_GUESSED);
	}
	return true;
}

static void replay_to(uint64_t time)
{
	watermark(0, time);
	watermark(1, time);
	rig_step();
}

/* Each change comes once at the very time that has been replayed, and once after it. */
START_TEST(no_walk_overtakes_a_change_of_mappings)
{
	const uint64_t time = _i % 2 ? 20 : 25;
	const struct hprof_task gap = { HEADER(gap, GAP, time), _i / 2 == 3 ? 5 : 0, 0 };

	fork_as(0, 4, 6, 5);
	ck_assert(!walks_early(5, B) && !walks_early(6, B));
	replay_to(20);
	ck_assert(walks_early(5, B) && walks_early(6, B) && !walks_early(7, B));

	if (_i / 2 == 0)
		map(1, time, 5, B, "new");
	else if (_i / 2 == 1)
		exec_as(1, time, 5, "next");
	else if (_i / 2 == 2)
		fork_as(1, time, 5, 6);
	else
		emit(1, &gap.record);
	ck_assert(!walks_early(5, B));
	ck_assert(walks_early(6, B) == (_i / 2 < 4));
	watermark(1, 30);
	rig_step();
	ck_assert(!walks_early(5, B));
	replay_to(30);
	ck_assert(walks_early(5, B));
}
END_TEST

START_TEST(no_walk_is_early_without_its_table)
{
	map(0, 4, 5, C, "slow");
	replay_to(20);
	ck_assert(walks_early(5, B) && !walks_early(5, C));
	rig_answer(take(rig.withheld));
	rig_step();
	ck_assert(walks_early(5, C));
}
END_TEST

static void task_record(uint16_t type, uint64_t time, uint32_t pid, uint32_t tid)
{
	struct hprof_fork record = { { sizeof(record), type, 0, time }, pid, tid, 5, 5 };

	emit(0, &record.record);
}

static void thread_ledger(uint64_t time, uint32_t pid, uint32_t tid, uint64_t count, uint16_t flags)
{
	struct hprof_thread_ledger ledger = { HEADER(ledger, THREAD_LEDGER, time), pid, tid,
					      .count = count };

	ledger.record.flags = flags;
	expect_success(rig.sink->deliver_scan(rig.sink, &ledger, sizeof(ledger)));
}

static struct error *see_thread_ledger(void *context UNUSED,
				       const struct recording_thread_ledger *ledger)
{
	buffer_printf(&seen.text, "%s %u since %" PRIu64 ": %" PRIu64 "|",
		      ledger->thread.process_name, ledger->thread.tid, ledger->thread.start_ns,
		      ledger->count);
	return NULL;
}

static const char *finish_with_thread_ledgers(void)
{
	rig_finish();
	rig_read(&(struct recording_visitor){ .thread_ledger = see_thread_ledger });
	return buffer_text(&seen.text);
}

/* As a thread of the job, and as a process. */
START_TEST(a_late_ledger_goes_to_the_earlier_owner_of_its_id)
{
	uint32_t pid = _i ? 6 : 5;

	task_record(HPROF_RECORD_FORK, 10, pid, 6);
	task_record(HPROF_RECORD_EXIT, 20, pid, 6);
	thread_ledger(25, pid, 6, 1, 0);
	task_record(HPROF_RECORD_FORK, 30, pid, 6);
	thread_ledger(40, pid, 6, 2, HPROF_THREAD_ENDED);
	thread_ledger(41, pid, 6, 3, 0);
	task_record(HPROF_RECORD_EXIT, 50, pid, 6);
	thread_ledger(60, pid, 6, 4, HPROF_THREAD_ENDED);
	thread_ledger(61, 99, 99, 5, 0);
	ck_assert_str_eq(
		finish_with_thread_ledgers(),
		"job 6 since 10: 1|job 6 since 10: 2|job 6 since 30: 3|job 6 since 30: 4| 99 since 0: 5|");
}
END_TEST

START_TEST(a_malformed_record_is_refused)
{
	static const struct hprof_sample samples[] = {
		{ .record = { .size = 0, .type = HPROF_RECORD_WATERMARK } },
		{ .record = { .size = 48, .type = HPROF_RECORD_SAMPLE } },
		{ .record = { .size = 36, .type = HPROF_RECORD_WATERMARK } },
		{ .record = { .size = 40, .type = HPROF_RECORD_SAMPLE }, .user_frames = 1 },
		{ .record = { .size = 40, .type = HPROF_RECORD_SAMPLE }, .event = 2 },
		{ .record = { .size = 40, .type = HPROF_RECORD_SAMPLE }, .stop = HPROF_STOPS },
		{ .record = { .size = 40, .type = HPROF_RECORD_SAMPLE },
		  .kept_frames = HPROF_MAX_USER_FRAMES + 1 },
		{ .record = { .size = 40,
			      .type = HPROF_RECORD_SAMPLE,
			      .flags = HPROF_SAMPLE_COPY } },
		{ .record = { .size = 40,
			      .type = HPROF_RECORD_SAMPLE,
			      .flags = HPROF_SAMPLE_ADDRESS } },
		{ .record = { .size = 40, .type = HPROF_RECORD_THREAD_LEDGER } },
		{ .record = { .size = 40, .type = HPROF_RECORD_MAP } },
		{ .record = { .size = 16, .type = HPROF_RECORD_FORK } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		struct hprof_sample sample = samples[i];
		size_t size = sample.record.size == 48 ? 40 : MAX(sample.record.size, 16);
		SCOPED(drop_error)
		struct error *error = rig.sink->deliver(rig.sink, 0, &sample, size);

		ck_assert_msg(error && strstr(error->message, "malformed"), "record %zu passed", i);
	}
	ck_assert_str_eq(rig_finish(), "");
}
END_TEST

/* Samples that are alike take a shorter way through the checks. */
START_TEST(a_flaw_after_sound_samples_is_refused)
{
	enum {
		WORDS = sizeof(struct hprof_sample) / sizeof(__u64) + 1,
		FLAWS = 8
	};
	const struct hprof_sample sound = {
		.record = { .size = WORDS * sizeof(__u64), .type = HPROF_RECORD_SAMPLE },
		.stop = _i ? HPROF_STOP_ROOT : HPROF_STOP_NOT_WALKED,
		.user_frames = 1,
	};

	for (int flaw = 0; flaw < FLAWS; flaw++) {
		struct hprof_sample flawed = sound;
		__u64 records[3][WORDS] = { 0 };

		flawed.record.size += flaw == 0 ? sizeof(__u64) : 0;
		flawed.record.flags = flaw == 1 ? HPROF_SAMPLE_COPY : 0;
		flawed.event = flaw == 2 ? HPROF_MAX_EVENTS : 0;
		flawed.stop = flaw == 3 ? HPROF_STOPS : sound.stop;
		flawed.kernel_frames = flaw == 4;
		flawed.user_frames += flaw == 5;
		flawed.kept_frames = flaw == 6 ? HPROF_MAX_USER_FRAMES : 0;
		memcpy(records[0], &sound, sizeof(sound));
		memcpy(records[1], &sound, sizeof(sound));
		memcpy(records[2], &flawed, sizeof(flawed));

		SCOPED(drop_error)
		struct error *error = rig.sink->deliver(
			rig.sink, 0, records, sizeof(records) - (flaw == 7 ? sizeof(__u64) : 0));

		ck_assert_msg(error && strstr(error->message, "malformed"), "flaw %d passed", flaw);
	}
	ck_assert_str_eq(rig_finish(), "");
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("recorder");
	TCase *tests = tcase_create("replay");

	tcase_add_checked_fixture(tests, start_job, rig_close);
	tcase_add_test(tests, a_late_stream_holds_the_others_back);
	tcase_add_test(tests, a_child_inherits_and_then_goes_its_own_way);
	tcase_add_test(tests, a_reused_pid_keeps_nothing_of_its_namesake);
	tcase_add_test(tests, the_run_ends_when_sampling_does);
	tcase_add_test(tests, a_gap_makes_names_unknown_until_a_rescan);
	tcase_add_test(tests, kept_frames_are_resolved_anew_in_another_space);
	tcase_add_test(tests, a_streak_of_kept_frames_gives_each_sample_its_own_stack);
	tcase_add_test(tests, kept_frames_and_waits_outlast_a_segment);
	tcase_add_test(tests, a_wait_is_split_at_its_wakeup);
	tcase_add_test(tests, a_wait_never_takes_the_end_of_another);
	tcase_add_loop_test(tests, attaching_says_that_earlier_waits_are_missing, 0, 2);
	tcase_add_test(tests, a_module_never_takes_its_predecessors_name);
	tcase_add_test(tests, the_end_waits_for_no_image_without_samples);
	tcase_add_test(tests, one_slow_table_does_not_delay_the_asking_for_others);
	tcase_add_loop_test(tests, no_walk_overtakes_a_change_of_mappings, 0, 10);
	tcase_add_test(tests, no_walk_is_early_without_its_table);
	tcase_add_loop_test(tests, a_late_ledger_goes_to_the_earlier_owner_of_its_id, 0, 2);
	tcase_add_test(tests, a_malformed_record_is_refused);
	tcase_add_loop_test(tests, a_flaw_after_sound_samples_is_refused, 0, 2);
	suite_add_tcase(suite, tests);
	return suite;
}
