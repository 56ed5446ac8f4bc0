// SPDX-License-Identifier: GPL-2.0-only
/* A recorder over many files, on a clock and a disk that the tests control. */
#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "recorder/recorder_state.h"
#include "recorder_script.h"

/* Above the kernel's limit, so that no such process exists. */
#define UNUSED_PID 5000000

static uint64_t now_ns;
static off_t room; /* on the disk */
static struct hprof_ledger source_totals[STREAMS][2];

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC || !now_ns)
		return (int)syscall(SYS_clock_gettime, clock, time);
	*time = (struct timespec){ (time_t)(now_ns / NS_PER_S), (long)(now_ns % NS_PER_S) };
	return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int fd, const void *bytes, size_t size, off_t at)
{
	const off_t before = lseek(fd, 0, SEEK_END);

	size = MIN(size, (size_t)MAX(before + room - at, 0));
	errno = ENOSPC;
	if (!size)
		return -1;
	room -= MAX(at + (off_t)size - before, 0);
	return syscall(SYS_pwrite64, fd, bytes, size, at);
}

static void set_up(void)
{
	setenv("HPROF_NO_IO_URING", "1", true);
	now_ns = NS_PER_S;
	room = INT32_MAX;
	rig.ledgers = source_totals;
	rig.rotation.enabled = true;
	rig.labels.part = 1;
	rig.max_backlog = 2000;
	start_job();
}

static void steps(void)
{
	for (int i = 0; i < 6; i++)
		rig_step();
}

static void pass(uint64_t duration_ns)
{
	now_ns += duration_ns;
	watermark(0, now_ns);
	watermark(1, now_ns);
	steps();
}

static void count(unsigned int cpu, unsigned int event, uint32_t coalesced)
{
	source_totals[cpu][event].overflows += 1 + coalesced;
	source_totals[cpu][event].stored++;
	source_totals[cpu][event].coalesced += coalesced;
}

static void lose(unsigned int cpu, uint64_t overflows)
{
	source_totals[cpu][CLOCK_EVENT].overflows += overflows;
	source_totals[cpu][CLOCK_EVENT].lost[HPROF_LOSS_RING_FULL] += overflows;
}

static void counted_sample(uint64_t time, uint64_t address)
{
	count(0, CLOCK_EVENT, 0);
	sample(0, time, 5, FRAMES(address));
}

static void cut(void)
{
	expect_success(recorder_cut(rig.recorder, &(uint32_t){ 0 }));
	rig_step();
}

struct contents {
	struct hprof_ledger ledgers[STREAMS][2];
	struct sample_tally held[STREAMS][2];
	uint64_t start_ns, end_ns;
};

static struct error *see_run(void *contents, const struct recording_run *run)
{
	((struct contents *)contents)->start_ns = run->start_ns;
	return NULL;
}

static struct error *see_ledger(void *contents, const struct recording_ledger *ledger)
{
	((struct contents *)contents)->ledgers[ledger->cpu][ledger->event] = ledger->totals;
	return NULL;
}

static struct error *tally(void *contents, const struct recording_sample *samples, size_t count)
{
	for (const struct recording_sample *sample = samples; sample < samples + count; sample++) {
		struct sample_tally *held =
			&((struct contents *)contents)->held[sample->cpu][sample->event];

		held->samples++;
		held->coalesced += sample->coalesced;
		held->weight += sample->weight;
	}
	return NULL;
}

static void forget_names(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(seen.functions); i++)
		free((char *)take(seen.functions[i]));
}

/* Adds its samples to `seen.text`, and checks that it is whole and that its ledger is true. */
static struct contents read_file(const char *path)
{
	static const struct recording_visitor counter = { .run = see_run,
							  .ledger = see_ledger,
							  .samples = tally };
	struct contents contents = { 0 };
	struct recording_summary summary;

	close(rig.fd);
	rig.fd = open(path, O_RDONLY);
	expect_success(recording_read(rig.fd, path, &counter, &contents, &summary));
	contents.end_ns = summary.end_ns;
	forget_names();
	rig_read_samples();
	for (int i = 0; i < STREAMS * 2; i++) {
		const struct hprof_ledger *ledger = &contents.ledgers[i / 2][i % 2];

		REQUIRE(ledger->stored == contents.held[i / 2][i % 2].samples);
		REQUIRE(ledger->coalesced == contents.held[i / 2][i % 2].coalesced);
		REQUIRE(ledger->overflows == ledger->stored + ledger->coalesced +
						     ledger->lost[HPROF_LOSS_RING_FULL] +
						     ledger->lost[HPROF_LOSS_DISK_FULL]);
	}
	return contents;
}

static struct {
	size_t files;
	uint64_t overflows, ring_full, disk_full, weight; /* of the clock, with what was lost */
} all;

/* Ends the recording. Each file's samples follow a "#". */
static const char *finish(void)
{
	uint64_t end_ns = 0;
	glob_t found = { 0 };

	expect_success(recorder_finish(rig.recorder, &rig.summary));
	glob(scratch_path("recording.*"), 0, NULL, &found);
	for (all.files = 0; all.files < found.gl_pathc; all.files++) {
		buffer_printf(&seen.text, "#");

		const struct contents file = read_file(found.gl_pathv[all.files]);

		REQUIRE(!end_ns || file.start_ns == end_ns);
		end_ns = file.end_ns;
		for (int cpu = 0; cpu < STREAMS; cpu++) {
			const struct hprof_ledger *ledger = &file.ledgers[cpu][CLOCK_EVENT];

			all.overflows += ledger->overflows;
			all.ring_full += ledger->lost[HPROF_LOSS_RING_FULL];
			all.disk_full += ledger->lost[HPROF_LOSS_DISK_FULL];
			all.weight += file.held[cpu][CLOCK_EVENT].weight + ledger->lost_weight;
		}
	}
	globfree(&found);
	return buffer_text(&seen.text);
}

START_TEST(a_file_gets_its_own_samples_however_late_and_names_them)
{
	const uint64_t cut_ns = now_ns += 100;

	counted_sample(cut_ns - 1, A);
	lose(1, 3);
	cut();
	steps();
	counted_sample(cut_ns, B);
	counted_sample(cut_ns + 1, A);
	lose(1, 4);
	pass(NS_PER_S);
	ck_assert_str_eq(finish(), "#job: main|job: old|#job: main|");
	ck_assert_uint_eq(all.ring_full, 7);
	ck_assert_uint_eq(rig.summary.ledger.lost, 7);
}
END_TEST

START_TEST(each_file_is_scaled_for_its_own_turns)
{
	/* Enabled, running, and running as written. All together miss less than the error. */
	static const uint64_t times[][3] = { { 100000, 99900, 100000 },
					     { 1000, 500, 500 },
					     { 1000, 995, 1000 } };
	struct hprof_ledger *totals = &source_totals[0][CLOCK_EVENT];
	glob_t found = { 0 };

	rig.source.turns_error = 0.01;
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		totals->enabled_ns += times[i][0];
		totals->running_ns += times[i][1];
		now_ns++;
		cut();
		pass(NS_PER_S);
	}
	finish();
	glob(scratch_path("recording.*"), 0, NULL, &found);
	ck_assert_uint_gt(found.gl_pathc, ARRAY_SIZE(times));
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		const struct contents file = read_file(found.gl_pathv[i]);

		ck_assert_uint_eq(file.ledgers[0][CLOCK_EVENT].enabled_ns, times[i][0]);
		ck_assert_uint_eq(file.ledgers[0][CLOCK_EVENT].running_ns, times[i][2]);
	}
	globfree(&found);
}
END_TEST

START_TEST(a_file_waits_for_its_names)
{
	map(0, now_ns, 5, C, "slow");
	counted_sample(++now_ns, C);
	cut();
	counted_sample(++now_ns, A);
	pass(NS_PER_S);
	ck_assert_uint_eq(rig.series.finished, 0);
	rig_answer(take(rig.withheld));
	steps();
	ck_assert_uint_eq(rig.series.finished, 1);
	ck_assert_str_eq(finish(), "#job: slow|#job: main|");
}
END_TEST

START_TEST(a_snapshot_asked_for_during_another_gets_the_next_file)
{
	uint32_t number;

	now_ns++;
	cut();
	counted_sample(++now_ns, A);
	expect_success(recorder_cut(rig.recorder, &number));
	ck_assert_uint_eq(number, 2);
	ck_assert_str_eq(finish(), "##job: main|#");
}
END_TEST

START_TEST(a_wait_is_shared_among_the_files_that_it_spans)
{
	count(0, WAIT_EVENT, 0);
	leave_cpu(now_ns, 1, 0);
	pass(100);
	cut();
	switch_record(HPROF_RECORD_WAKEUP, now_ns + 150, 1);
	pass(200);
	cut();
	switch_record(HPROF_RECORD_SWITCH_IN, now_ns + 30, 1);
	pass(400);
	ck_assert_str_eq(finish(), "#job: kernel main waited 100/0|#job: kernel main waited 200/50|"
				   "#job: kernel main waited 30/30|");
}
END_TEST

START_TEST(a_pause_is_no_wait_and_makes_no_files)
{
	rig.series.rotation.interval_ns = NS_PER_S;
	rig.recorder->cut_ns = now_ns + NS_PER_S;
	count(0, WAIT_EVENT, 0);
	leave_cpu(now_ns, 1, 0);
	now_ns += 100;
	expect_success(recorder_set_paused(rig.recorder, true));
	ck_assert(rig.paused);
	for (int i = 0; i < 10; i++)
		pass(NS_PER_S);
	expect_success(recorder_set_paused(rig.recorder, false));
	switch_record(HPROF_RECORD_SWITCH_IN, now_ns, 1);
	ck_assert_str_eq(finish(), "#job: kernel main waited 100/0|#");
}
END_TEST

static uint64_t sent_weight;

static void random_samples(unsigned int *seed, int most)
{
	for (int left = rand_r(seed) % most; left--;) {
		const struct hprof_sample head = { .record.time_ns = now_ns += 1000,
						   .pid = 5,
						   .cpu = rand_r(seed) % STREAMS,
						   .coalesced = rand_r(seed) % 8 == 0,
						   .weight = 2 + rand_r(seed) % 100000 };

		count(head.cpu, CLOCK_EVENT, head.coalesced);
		sent_weight += head.weight;
		send_sample(head.cpu, &head, FRAMES(B + rand_r(seed) % 64, A));
	}
}

START_TEST(a_short_lack_of_room_loses_nothing_and_a_long_one_is_counted)
{
	unsigned int seed = 1;

	room = 0;
	for (int second = 0; second < (_i ? 30 : 2); second++) {
		random_samples(&seed, 40);
		pass(NS_PER_S);
		ck_assert(recorder_disk_full(rig.recorder) && !rig.sink->congested);
		ck_assert_uint_lt(output_backlog(&rig.recorder->part.output), 2 * rig.max_backlog);
	}
	room = INT32_MAX;
	pass(NS_PER_S);
	pass(NS_PER_S);
	counted_sample(++now_ns, B);
	ck_assert(text_ends_with(finish(), "main|job: old|"));
	ck_assert_int_eq(all.disk_full > 0, _i);
	ck_assert_uint_eq(rig.summary.ledger.lost_to_full_disk, all.disk_full);
	ck_assert_int_eq(rig.summary.disk_full, 0);
}
END_TEST

START_TEST(the_files_add_up_to_the_source_whenever_the_disk_fills)
{
	unsigned int seed = _i;
	uint64_t lost = 0;

	for (int round = 0; round < 60; round++) {
		const int dice = rand_r(&seed) % 12;

		random_samples(&seed, 100);
		if (dice < 3)
			error_free(recorder_cut(rig.recorder, &(uint32_t){ 0 }));
		if (dice == 2 || dice == 3)
			room = rand_r(&seed) % 1500;
		if (dice == 4 || dice == 5)
			room = INT32_MAX;
		lose(round % STREAMS, dice);
		lost += dice;
		rig_step();
		random_samples(&seed, 10);
		pass(rand_r(&seed) % (2 * NS_PER_S));
	}
	/* A last file that has no room at all can tell only the closing line. */
	room = INT32_MAX;
	for (int second = 0; second < 3; second++)
		pass(NS_PER_S);
	random_samples(&seed, 100);
	room = _i * 20;
	finish();
	ck_assert_uint_eq(all.overflows, source_totals[0][CLOCK_EVENT].overflows +
						 source_totals[1][CLOCK_EVENT].overflows);
	ck_assert_uint_eq(all.ring_full, lost);
	ck_assert_uint_eq(all.weight, sent_weight);
	ck_assert_uint_eq(all.disk_full, rig.summary.ledger.lost_to_full_disk);
	ck_assert_ptr_null(strchr(buffer_text(&seen.text), '?'));
}
END_TEST

static void short_process(uint32_t number, bool loses_its_exit)
{
	const uint32_t pid = UNUSED_PID + number;
	struct hprof_task end = { HEADER(end, EXIT, now_ns), pid, pid };
	struct {
		struct hprof_map map;
		char path[16];
	} own = { { HEADER(own, MAP, now_ns), pid, pid, C, C + CODE_SIZE, .file = 1000 + number,
		    .path_at = sizeof(own.map) },
		  "/own" };

	fork_as(0, now_ns, pid, 5);
	exec_as(0, now_ns, pid, "brief");
	emit(0, &own.map.record);
	map(0, now_ns, pid, B, "old");
	sample(0, now_ns, pid, FRAMES(C, B));
	if (loses_its_exit)
		end.record.type = HPROF_RECORD_GAP;
	emit(0, &end.record);
}

static size_t live_objects(void)
{
	const struct recorder *recorder = rig.recorder;

	return recorder->replay.tasks.processes.count + recorder->replay.tasks.threads.count +
	       recorder->images.by_number.count + recorder->images.by_file.count +
	       recorder->embedder.sizes.count + recorder->part.marks.count;
}

START_TEST(nothing_is_left_of_processes_and_programs_that_have_gone)
{
	size_t early = 0;

	for (uint32_t second = 1; second <= 160; second++) {
		for (uint32_t i = 0; i < 20; i++)
			short_process(second * 20 + i, i % 4 == 0);
		pass(NS_PER_S);
		if (second == 80)
			early = live_objects();
	}
	ck_assert_uint_eq(rig.recorder->replay.samples, UINT64_C(160) * 20);
	ck_assert_uint_le(live_objects(), early);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("rotation");
	TCase *tests = tcase_create("files");

	tcase_add_checked_fixture(tests, set_up, rig_close);
	tcase_add_test(tests, a_file_gets_its_own_samples_however_late_and_names_them);
	tcase_add_test(tests, each_file_is_scaled_for_its_own_turns);
	tcase_add_test(tests, a_file_waits_for_its_names);
	tcase_add_test(tests, a_snapshot_asked_for_during_another_gets_the_next_file);
	tcase_add_test(tests, a_wait_is_shared_among_the_files_that_it_spans);
	tcase_add_test(tests, a_pause_is_no_wait_and_makes_no_files);
	tcase_add_loop_test(tests, a_short_lack_of_room_loses_nothing_and_a_long_one_is_counted, 0,
			    2);
	tcase_add_loop_test(tests, the_files_add_up_to_the_source_whenever_the_disk_fills, 0, 30);
	tcase_add_test(tests, nothing_is_left_of_processes_and_programs_that_have_gone);
	suite_add_tcase(suite, tests);
	return suite;
}
