// SPDX-License-Identifier: GPL-2.0-only
/* The perf source against the running kernel, with a sink that checks what it is given. */
#include <linux/perf_event.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "harness.h"
#include "recorder/validate.h"
#include "source/perf.h"

#define PAGES 20000
#define OK(call) assert_no_error(call, __LINE__)

static void assert_no_error(const struct error *error, int line)
{
	ck_assert_msg(!error, "line %d: %s", line, error ? error->message : "");
}

static struct {
	struct source_sink sink;
	struct source *source;
	struct loop *loop;
	uint64_t *times_ns;
	uint64_t counts[HPROF_RECORD_THREAD_LEDGER + 1], copies, weight, gap_ns;
	uint64_t on_page, off_page; /* samples, by their data addresses */
	uint64_t walked_ns;	    /* the latest sample that was offered for a walk */
	cpu_set_t cpus;
	pid_t child;
} run;

static char touched[64 * KIB] __attribute__((aligned(64 * KIB)));

static void count_sample(const struct hprof_sample *sample)
{
	ck_assert_int_eq(sample->pid, run.child);
	run.weight += sample->weight;
	CPU_SET(sample->cpu, &run.cpus);
	if (sample->record.flags & HPROF_SAMPLE_ADDRESS)
		++*(sample_address(sample) == (uintptr_t)&touched[5] ? &run.on_page
								     : &run.off_page);
	if (sample->record.flags & HPROF_SAMPLE_COPY && sample_copy(sample)->size)
		run.copies++;
}

static struct error *deliver(UNUSED struct source_sink *sink, unsigned int stream,
			     const void *records, size_t size)
{
	for (size_t at = 0; at < size;) {
		const struct hprof_record *record = (const void *)((const char *)records + at);

		ck_assert(validate_record(record, size - at, 1));
		ck_assert_uint_ge(record->time_ns, run.times_ns[stream]);
		run.times_ns[stream] = record->time_ns;
		run.counts[record->type]++;
		if (record->type == HPROF_RECORD_SAMPLE)
			count_sample((const void *)record);
		if (record->type == HPROF_RECORD_MAP)
			ck_assert_uint_ge(record->time_ns, run.walked_ns);
		if (record->type == HPROF_RECORD_GAP && !run.gap_ns)
			run.gap_ns = record->time_ns;
		at += record->size;
	}
	return NULL;
}

static struct error *deliver_scan(UNUSED struct source_sink *sink, UNUSED const void *records,
				  UNUSED size_t size)
{
	return NULL;
}

static struct error *decline_walk(UNUSED struct source_sink *sink,
				  const struct hprof_sample *sample,
				  UNUSED const struct hprof_stack_copy *copy,
				  UNUSED const uint8_t *bytes, UNUSED struct source_walk *walk)
{
	run.walked_ns = MAX(run.walked_ns, sample->record.time_ns);
	return NULL;
}

static void touch_pages(void)
{
	for (int i = 0; i < PAGES; i++) {
		*(volatile char *)&touched[5] = 1;
		madvise(touched, getpagesize(), MADV_DONTNEED);
	}
}

static void touch_pages_between_stops(void)
{
	for (int i = 0; i < 3; i++) {
		touch_pages();
		raise(SIGSTOP);
	}
}

/* One that we may run on, counting from 0; or -1. */
static int nth_cpu(int n)
{
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !n--)
			return cpu;
	return -1;
}

static void touch_pages_on_two_cpus(void)
{
	const int cpus[] = { nth_cpu(0), nth_cpu(1) };

	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
		cpu_set_t one = { 0 };

		CPU_SET(cpus[i], &one);
		sched_setaffinity(0, sizeof(one), &one);
		touch_pages();
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	}
}

static void map_code(void)
{
	for (int i = 0; i < PAGES; i++)
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static void map_and_touch_on_two_cpus(void)
{
	const int cpus[] = { nth_cpu(0), MAX(nth_cpu(0), nth_cpu(1)) };

	for (int i = 0; i < 1000; i++) {
		cpu_set_t one = { 0 };

		CPU_SET(cpus[i / 100 % 2], &one);
		sched_setaffinity(0, sizeof(one), &one);
		*(volatile char *)mmap(NULL, 1, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
				       -1, 0) = 1;
	}
}

static void do_nothing(void)
{
}

static void run_shell_loop(void)
{
	execl("/bin/sh", "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done", NULL);
}

/* Starts `work` in a child that the source follows: as a command, or else by its ID. */
static void begin(struct source_request request, const char *event, bool as_command,
		  void (*work)(void))
{
	run.child = fork();
	if (!run.child) {
		raise(SIGSTOP);
		work();
		_exit(0);
	}
	waitpid(run.child, NULL, WUNTRACED);

	uint64_t period = request.events[0].period;

	OK(event_parse(event, &request.events[0]));
	request.events[0].period = period;
	request.event_count = 1;
	request.pid = as_command ? 0 : run.child;
	run.sink = (struct source_sink){ .deliver = deliver, .deliver_scan = deliver_scan };
	OK(perf_source_open(&request, &run.source));
	run.times_ns = calloc(run.source->stream_count, sizeof(uint64_t));
	OK(loop_open(64, &run.loop));
	OK(run.source->ops->attach(run.source, run.loop, &run.sink, as_command ? run.child : 0));
	OK(run.source->ops->start(run.source));
	kill(run.child, SIGCONT);
}

static void read_while_it_runs(void)
{
	while (!waitpid(run.child, NULL, WNOHANG)) {
		OK(loop_run(run.loop, monotonic_ns() + 10 * NS_PER_MS));
		OK(run.source->ops->tick(run.source));
	}
}

static struct hprof_ledger finish(void)
{
	struct hprof_ledger sum = { 0 }, part;

	OK(run.source->ops->stop(run.source));
	for (unsigned int i = 0; i < run.source->ledger_parts; i++) {
		OK(run.source->ops->read_ledger(run.source, i, 0, &part));
		sum.stored += part.stored;
		sum.lost[HPROF_LOSS_RING_FULL] += part.lost[HPROF_LOSS_RING_FULL];
		sum.lost[PERF_LOSS_UNNAMED] += part.lost[PERF_LOSS_UNNAMED];
		sum.lost_weight += part.lost_weight;
		sum.count += part.count;
		ck_assert(!part.enabled_ns && !part.running_ns && !part.head_start);
	}
	ck_assert_uint_eq(sum.stored, run.counts[HPROF_RECORD_SAMPLE]);
	return sum;
}

static void tear_down(void)
{
	run.source->ops->close(run.source);
	loop_close(run.loop);
	free(run.times_ns);
}

/* Besides the pages, the child has a few faults of its own, and each CPU keeps a remainder. */
static void assert_all_faults_accounted(struct hprof_ledger ledger)
{
	const uint64_t detuned_period = 5,
		       remainders = (detuned_period - 1) * run.source->ledger_parts;

	ck_assert_uint_ge(run.weight + ledger.lost_weight, PAGES - remainders);
	ck_assert_uint_le(run.weight + ledger.lost_weight, PAGES + 100);
	ck_assert_uint_ge(ledger.count, run.weight + ledger.lost_weight);
	ck_assert_uint_le(ledger.count, PAGES + 100);
}

START_TEST(a_command_gives_its_exec_its_mappings_and_its_stacks)
{
	begin((struct source_request){ .stacks = true }, "cpu-clock", true, run_shell_loop);
	read_while_it_runs();
	finish();
	ck_assert_uint_eq(run.counts[HPROF_RECORD_EXEC], 1);
	ck_assert_uint_eq(run.counts[HPROF_RECORD_EXIT], 1);
	ck_assert_uint_ge(run.counts[HPROF_RECORD_MAP], 3);
	ck_assert_uint_eq(run.counts[HPROF_RECORD_GAP], 0);
	ck_assert_uint_gt(run.copies, run.counts[HPROF_RECORD_SAMPLE] / 2);
}
END_TEST

START_TEST(no_walk_is_offered_before_the_mappings_that_precede_it)
{
	begin((struct source_request){ .stacks = true, .events[0].period = 1 }, "page-faults",
	      false, map_and_touch_on_two_cpus);
	run.sink.walk = decline_walk;
	read_while_it_runs();
	finish();
	ck_assert_uint_ge(run.counts[HPROF_RECORD_MAP], 1000);
	ck_assert_uint_gt(run.walked_ns, 0);
}
END_TEST

START_TEST(weights_add_up_to_a_known_count)
{
	begin((struct source_request){ .events[0].period = 3 }, "page-faults", false, touch_pages);
	read_while_it_runs();

	struct hprof_ledger ledger = finish();

	ck_assert_uint_eq(ledger.lost_weight, 0);
	assert_all_faults_accounted(ledger);
}
END_TEST

START_TEST(only_what_falls_between_pauses_is_counted)
{
	begin((struct source_request){ .events[0].period = 3, .paused = true }, "page-faults",
	      false, touch_pages_between_stops);
	for (int part = 0; part < 3; part++) {
		waitpid(run.child, NULL, WUNTRACED);
		OK(run.source->ops->set_paused(run.source, part != 0));
		OK(run.source->ops->tick(run.source));
		kill(run.child, SIGCONT);
	}
	read_while_it_runs();
	assert_all_faults_accounted(finish());
	ck_assert_uint_eq(run.counts[HPROF_RECORD_EXIT], 1);
}
END_TEST

START_TEST(a_command_that_starts_paused_gives_only_its_mappings)
{
	begin((struct source_request){ .paused = true }, "cpu-clock", true, run_shell_loop);
	read_while_it_runs();
	ck_assert_uint_eq(finish().stored, 0);
	ck_assert_uint_ge(run.counts[HPROF_RECORD_MAP], 3);
}
END_TEST

START_TEST(other_cpus_give_mappings_and_no_samples)
{
	cpu_set_t second = { 0 };

	CPU_SET(nth_cpu(1), &second);
	begin((struct source_request){ .events[0].period = 3,
				       .cpus = &second,
				       .cpus_size = sizeof(second) },
	      "page-faults", false, touch_pages_on_two_cpus);
	read_while_it_runs();
	assert_all_faults_accounted(finish());
	ck_assert(CPU_EQUAL(&run.cpus, &second));
	ck_assert_uint_eq(run.counts[HPROF_RECORD_MAP], 2);
}
END_TEST

static void check_addresses(bool stacks)
{
	begin((struct source_request){ .events[0].period = 97,
				       .data_addresses = true,
				       .stacks = stacks },
	      "page-faults", false, touch_pages);
	read_while_it_runs();
	ck_assert_uint_eq(finish().stored, run.on_page + run.off_page);
	ck_assert_uint_gt(run.on_page, 10 * run.off_page);
	ck_assert(!run.copies == !stacks);
}

START_TEST(a_fault_gives_its_address)
{
	check_addresses(false);
}
END_TEST

START_TEST(an_address_follows_the_copy_of_the_stack)
{
	check_addresses(true);
}
END_TEST

START_TEST(what_a_congested_sink_misses_is_counted_and_loses_no_mapping)
{
	begin((struct source_request){ .events[0].period = 3, .ring_bytes = 16 * KIB },
	      "page-faults", false, touch_pages);
	run.sink.congested = true;
	read_while_it_runs();
	ck_assert_uint_eq(run.counts[HPROF_RECORD_SAMPLE], 0);

	struct hprof_ledger ledger = finish();

	ck_assert_uint_gt(ledger.lost[HPROF_LOSS_RING_FULL], 0);
	ck_assert_uint_eq(ledger.lost[PERF_LOSS_UNNAMED], 0);
	ck_assert_uint_eq(run.counts[HPROF_RECORD_GAP], 0);
	ck_assert_ptr_nonnull(strstr(run.source->note, "overflowed"));
	assert_all_faults_accounted(ledger);
}
END_TEST

/* No kernel drops samples on demand, so a pipe stands in for one more counter. */
static struct hprof_ledger review_with_more_lost(uint64_t lost)
{
	struct perf_source *perf = container_of(run.source, struct perf_source, source);
	struct perf_cpu *cpu = perf->cpus.items;
	const struct perf_reading reading = { .lost = lost };
	struct hprof_ledger ledger;
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_int_eq(write(ends[1], &reading, sizeof(reading)), sizeof(reading));
	ck_assert(vector_push(&cpu->counters, (struct perf_counter){ ends[0], 0 }));
	perf->counts_losses = true;
	perf->read_ns = 0;
	perf_review(perf);
	perf_ledger(perf, cpu, 0, &ledger);
	cpu->counters.count--;
	close(ends[0]);
	close(ends[1]);
	return ledger;
}

START_TEST(a_ring_is_blamed_only_for_what_is_lost_once_it_has_been_full)
{
	begin((struct source_request){ .events[0].period = 1 }, "page-faults", false, do_nothing);
	read_while_it_runs();
	finish();

	struct hprof_ledger ledger = review_with_more_lost(3);

	ck_assert_uint_eq(ledger.lost[HPROF_LOSS_RING_FULL], 0);
	ck_assert_uint_eq(ledger.lost[PERF_LOSS_UNNAMED], 3);
	ck_assert_uint_eq(ledger.overflows, ledger.stored + 3);
	ck_assert_uint_eq(ledger.lost_weight, 3);
	ck_assert_ptr_null(strstr(run.source->note ?: "", "overflowed"));

	container_of(run.source, struct perf_source, source)->cpus.items->samples.stream.lost = 7;
	ledger = review_with_more_lost(10);
	ck_assert_uint_eq(ledger.lost[HPROF_LOSS_RING_FULL], 7);
	ck_assert_uint_eq(ledger.lost[PERF_LOSS_UNNAMED], 3);
	ck_assert_ptr_nonnull(strstr(run.source->note, "overflowed"));
}
END_TEST

START_TEST(lost_mappings_leave_a_gap_though_no_record_follows)
{
	begin((struct source_request){ .ring_bytes = 16 * KIB }, "cpu-clock", false, map_code);
	waitpid(run.child, NULL, 0);

	uint64_t end_ns = monotonic_ns();

	finish();
	ck_assert_uint_lt(run.counts[HPROF_RECORD_MAP], PAGES);
	ck_assert_uint_gt(run.gap_ns, 0);
	ck_assert_uint_lt(run.gap_ns, end_ns);
}
END_TEST

START_TEST(idle_streams_move_on)
{
	uint64_t start_ns = monotonic_ns();

	begin((struct source_request){ 0 }, "cpu-clock", false, do_nothing);
	read_while_it_runs();
	usleep(20000);
	OK(run.source->ops->tick(run.source));
	for (unsigned int i = 0; i < run.source->stream_count; i++) {
		ck_assert_uint_gt(run.times_ns[i], start_ns);
		ck_assert_uint_lt(run.times_ns[i], monotonic_ns());
	}
	finish();
}
END_TEST

START_TEST(a_refusal_leaves_the_request_as_it_was)
{
	struct source_request request = { .event_count = 2, .events[0] = event_default() };
	struct source *source;

	OK(event_parse("cpu-clock", &request.events[1]));
	request.events[1].period = 1;

	SCOPED(drop_error) struct error *error = perf_source_open(&request, &source);

	ck_assert_ptr_nonnull(error);
	ck_assert_ptr_nonnull(strstr(error->message, "longer period"));
	ck_assert_str_eq(request.events[0].name, "cycles");
	ck_assert_uint_eq(request.events[0].frequency_hz, 0);
}
END_TEST

/* The share of 2,000 samples that a tenth of a cycle gets, where it is furthest from a tenth. */
static double worst_tenth(uint64_t period, uint64_t cycle)
{
	unsigned int hits[10] = { 0 };
	double worst = 0;

	for (uint64_t i = 0; i < 2000; i++)
		hits[i * period % cycle * 10 / cycle]++;
	for (size_t i = 0; i < ARRAY_SIZE(hits); i++)
		worst = fmax(worst, fabs(hits[i] / 2000.0 - 0.1));
	return worst;
}

START_TEST(a_detuned_period_covers_every_round_cycle)
{
	static const uint64_t periods[] = { 100000, 250000, 500000, 1000000 };
	static const uint64_t cycles[] = { 100000,  125000,  200000,  250000,	500000,
					   1000000, 2000000, 4000000, 10000000, 16666667 };

	ck_assert_double_gt(worst_tenth(500000, 1000000), 0.3);
	for (size_t p = 0; p < ARRAY_SIZE(periods); p++) {
		for (unsigned int variant = 0; variant < 200; variant++) {
			uint64_t period = perf_detune(periods[p], variant);

			ck_assert_double_lt(fabs((double)period / (double)periods[p] - 1), 0.021);
			for (size_t c = 0; c < ARRAY_SIZE(cycles); c++)
				ck_assert_msg(worst_tenth(period, cycles[c]) < 0.05,
					      "period %lu, cycle %lu", period, cycles[c]);
		}
	}
	ck_assert_uint_eq(perf_detune(1, 0), 1);
}
END_TEST

START_TEST(a_small_count_meets_every_event_of_a_loop_as_long)
{
	for (uint64_t count = 2; count < 200; count++) {
		for (unsigned int variant = 0; variant < 200; variant++) {
			uint64_t period = perf_detune(count, variant), turn = 1;

			while (turn * period % count)
				turn++;
			ck_assert_msg(turn == count, "-c %lu became %lu", count, period);
		}
	}
}
END_TEST

static bool perf_events_allowed(void)
{
	const struct perf_event_attr idle = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_DUMMY,
					      .exclude_kernel = true };
	SCOPED(drop_fd) int fd = perf_open(idle, 0, -1);

	return fd >= 0;
}

Suite *test_suite(void)
{
	Suite *suite = suite_create("perf_source");
	TCase *rates = tcase_create("rates");

	tcase_add_test(rates, a_detuned_period_covers_every_round_cycle);
	tcase_add_test(rates, a_small_count_meets_every_event_of_a_loop_as_long);
	suite_add_tcase(suite, rates);

	const char *obstacle = perf_events_allowed() ? NULL : "perf events are not allowed here";
	TCase *opening = tcase_create("opening"), *running = tcase_create("running");

	add_test_unless(obstacle, opening, a_refusal_leaves_the_request_as_it_was);
	suite_add_tcase(suite, opening);
	tcase_add_checked_fixture(running, NULL, tear_down);
	add_test_unless(obstacle, running, a_command_gives_its_exec_its_mappings_and_its_stacks);
	add_test_unless(obstacle, running, no_walk_is_offered_before_the_mappings_that_precede_it);
	add_test_unless(obstacle, running, weights_add_up_to_a_known_count);
	add_test_unless(obstacle, running,
			what_a_congested_sink_misses_is_counted_and_loses_no_mapping);
	add_test_unless(obstacle, running,
			a_ring_is_blamed_only_for_what_is_lost_once_it_has_been_full);
	add_test_unless(obstacle, running, lost_mappings_leave_a_gap_though_no_record_follows);
	add_test_unless(obstacle, running, only_what_falls_between_pauses_is_counted);
	add_test_unless(obstacle, running, a_command_that_starts_paused_gives_only_its_mappings);
	add_test_unless(nth_cpu(1) < 0 ? "it takes two CPUs" : obstacle, running,
			other_cpus_give_mappings_and_no_samples);
	add_test_unless(obstacle, running, a_fault_gives_its_address);
	add_test_unless(obstacle, running, an_address_follows_the_copy_of_the_stack);
	add_test_unless(obstacle, running, idle_streams_move_on);
	suite_add_tcase(suite, running);
	return suite;
}
