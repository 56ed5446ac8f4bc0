// SPDX-License-Identifier: GPL-2.0-only
/* The model behind hprof top, fed with recordings whose every sample is known. */
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "harness.h"
#include "recording/writer.h"
#include "report/screen.h"
#include "report/top_view.h"

#define START_NS (100 * NS_PER_S)
#define SAMPLES_A_SECOND 10
#define PERIOD_NS (NS_PER_S / SAMPLES_A_SECOND)

/* ASan has it, and GCC ships no header for it. */
size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT */

static struct rig {
	struct writer *writer;
	struct buffer stream;
	uint64_t sampled_ns, flushed_ns;
	struct recording_ledger ledger;

	struct top_state state;
	struct live_view view;
	size_t pages, early_bytes, late_bytes;
} rig;

static void must(struct error *error)
{
	ck_assert_msg(!error, "%s", error ? error->message : "");
}

static void begin(void)
{
	const struct recording_event event = { .name = "cpu-clock", .unit = "ns" };
	const struct recording_run run = { .cpu_count = 1,
					   .stacks = true,
					   .start_ns = START_NS,
					   .events = &event,
					   .event_count = 1 };

	rig.sampled_ns = rig.flushed_ns = START_NS;
	rig.state = (struct top_state){ .subject = "a test",
					.source = "none",
					.events = { { "cpu-clock", true, 0 } },
					.event_count = 1,
					.stacks = true };
	must(writer_open(&run, &rig.writer));
	must(writer_flush(rig.writer, WRITER_END_CHUNK, START_NS, &rig.stream));
}

static void end(void)
{
	writer_close(rig.writer);
	buffer_free(&rig.stream);
	buffer_free(&rig.state.news);
	live_view_free(&rig.view);
	live_history_clear(&rig.state.history);
}

/* A second of process `pid` in `function`, called from main, in an image of that process's own. */
static void run_a_second(uint32_t pid, const char *function)
{
	struct recording_image image = { pid, IMAGE_FILE, "/bin/program", .problem = "" };
	const struct symbol symbols[] = { { 0, 16, "main" },
					  { (uint8_t)*function << 4, 16, function } };
	uint32_t thread = writer_put_thread(
		rig.writer, &(struct recording_thread){ .pid = pid, pid, "program", "thread" });
	uint32_t frames[2];
	bool is_new;

	writer_put_image(rig.writer, &image);
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		writer_put_symbol(rig.writer, pid, &symbols[i]);
		frames[i] = writer_intern_frame(
			rig.writer, &(struct recording_frame){ pid, symbols[i].offset, false },
			&is_new);
	}

	struct recording_sample sample = {
		.weight = PERIOD_NS,
		.thread = thread,
		.stack = writer_intern_stack(rig.writer, 0, frames, ARRAY_SIZE(frames), frames),
	};

	for (int i = 0; i < SAMPLES_A_SECOND; i++) {
		sample.time_ns = rig.sampled_ns += PERIOD_NS;
		writer_put_sample(rig.writer, &sample);
	}
}

/* The source has taken a second's samples, whether or not they have been written. */
static void flush(enum writer_flush how)
{
	rig.ledger.totals.stored += SAMPLES_A_SECOND;
	writer_put_ledger(rig.writer, &rig.ledger);
	must(writer_flush(rig.writer, how, rig.flushed_ns += NS_PER_S, &rig.stream));
}

static struct error *take_run(void *context UNUSED, const struct recording_run *run UNUSED)
{
	return NULL;
}

static struct error *take_excerpt(void *context UNUSED, const struct live_excerpt *excerpt)
{
	size_t *peak = rig.pages < 200 ? &rig.early_bytes : &rig.late_bytes;
	struct live_slice *slice;

	TRY(live_slice_make(excerpt, &slice));
	rig.pages += excerpt->is_due;
	rig.state.ledger = excerpt->ledger;
	rig.state.has_ledger = true;
	rig.state.events[0].turns = excerpt->turns[0];
	*peak = MAX(*peak, __sanitizer_get_current_allocated_bytes());
	return live_history_add(&rig.state.history, slice);
}

static void watch(uint64_t interval_ns)
{
	static const struct live_listener listener = { take_run, take_excerpt };
	SCOPED(drop_fd) int fd = memfd_create("stream", 0);

	must(file_write_fd(fd, "the stream", rig.stream.bytes, rig.stream.size));
	lseek(fd, 0, SEEK_SET);
	must(live_feed_read(fd, interval_ns, &listener, NULL));
	must(live_view_build(&rig.state.history, &rig.state.query, &rig.view));
}

static void check_row(size_t index, const char *name, double self_seconds, double total_seconds)
{
	ck_assert_uint_lt(index, rig.view.rows.count);
	ck_assert_str_eq(rig.view.rows.items[index].name, name);
	ck_assert_double_eq_tol(rig.view.rows.items[index].self, self_seconds * NS_PER_S, 1);
	ck_assert_double_eq_tol(rig.view.rows.items[index].total, total_seconds * NS_PER_S, 1);
}

/* The caller frees it. */
static char *page(unsigned int rows, unsigned int columns)
{
	char *text;
	size_t size;
	struct output output = { .stream = open_memstream(&text, &size), .columns = columns };

	must(output_close(&output, top_print_screen(&rig.state, 0, rows, &output)));
	return text;
}

static void run_three_functions(void)
{
	run_a_second(1, "a");
	flush(WRITER_END_CHUNK);
	run_a_second(1, "b");
	flush(WRITER_END_SEGMENT);
	run_a_second(2, "c");
	flush(WRITER_END_CHUNK);
}

START_TEST(samples_count_half_after_each_half_life)
{
	rig.state.history.half_life_ns = NS_PER_S;
	run_three_functions();
	watch(NS_PER_S);
	check_row(0, "c", 1, 1);
	check_row(1, "b", 0.5, 0.5);
	check_row(2, "a", 0.25, 0.25);
	check_row(3, "main", 0, 1.75);
	ck_assert_double_eq_tol(rig.view.seconds, 1.75, 1e-9);
}
END_TEST

START_TEST(a_window_holds_its_last_seconds)
{
	rig.state.history.window_ns = 2 * NS_PER_S;
	run_three_functions();
	watch(NS_PER_S);
	check_row(0, "b", 1, 1);
	check_row(1, "c", 1, 1);
	ck_assert_uint_eq(rig.view.rows.count, 3);
}
END_TEST

START_TEST(an_interval_may_span_segments)
{
	rig.state.history.window_ns = 3 * NS_PER_S;
	rig.state.query.by_total = true;
	run_three_functions();
	watch(3 * NS_PER_S);
	ck_assert_uint_eq(rig.pages, 1);
	check_row(0, "main", 0, 3);
}
END_TEST

START_TEST(samples_that_were_held_back_do_not_bend_the_rate)
{
	rig.state.history.window_ns = NS_PER_S;
	flush(WRITER_END_CHUNK);
	run_a_second(1, "a");
	run_a_second(1, "a");
	flush(WRITER_END_CHUNK);
	watch(NS_PER_S);
	ck_assert_double_eq_tol(rig.view.samples / rig.view.seconds, SAMPLES_A_SECOND, 1e-9);
}
END_TEST

START_TEST(losses_and_turns_are_in_view)
{
	rig.state.history.window_ns = NS_PER_S;
	rig.ledger.totals.lost[HPROF_LOSS_RING_FULL] = 1200;
	rig.ledger.totals.lost[HPROF_LOSS_SLOTS - 1] = 3;
	rig.ledger.totals.enabled_ns = 4;
	rig.ledger.totals.running_ns = 1;
	rig.state.events[0].is_time = false;
	run_three_functions();
	watch(NS_PER_S);

	SCOPED(drop_memory) char *text = page(24, 100);

	ck_assert_msg(strstr(text, "\n1,203 lost (1,200 ring_full) (3 other)"), "%s", text);
	ck_assert_msg(strstr(text, "~4.00G events/s, scaled from 25.0% of the time"), "%s", text);
}
END_TEST

START_TEST(memory_stays_flat_under_churn)
{
	rig.state.history.half_life_ns = NS_PER_S;
	for (uint32_t pid = 1; pid <= 3000; pid++) {
		char name[32];

		snprintf(name, sizeof(name), "function_%u", pid);
		run_a_second(pid, name);
		flush(pid % 60 ? WRITER_END_CHUNK : WRITER_END_SEGMENT);
	}
	watch(NS_PER_S);
	ck_assert_uint_eq(rig.pages, 3000);

	/* The reader's window doubles once. Keeping 300 bytes of each second would go beyond that.
	 */
	ck_assert_uint_le(rig.late_bytes, rig.early_bytes + 512 * KIB);
}
END_TEST

START_TEST(any_keys_at_any_size_give_a_page_that_fits)
{
	static const char keys[] = "\033\033[[O56~AB/\n\177 s1234teKUh?jk\xe6\xbc\xa2\xff";
	unsigned int seed = 1;

	rig.state.history.window_ns = 9 * NS_PER_S;
	run_a_second(1, "wide_\xe6\xbc\xa2\xe6\xbc\xa2\xe6\xbc\xa2_and_\033[2J_hostile\n");
	run_three_functions();
	watch(NS_PER_S);
	for (int round = 0; round < 500; round++) {
		unsigned int rows = 1 + rand_r(&seed) % 20, columns = 1 + rand_r(&seed) % 90,
			     lines = 0;
		char typed[4];

		for (size_t i = 0; i < sizeof(typed); i++)
			typed[i] = keys[rand_r(&seed) % (sizeof(keys) - 1)];
		for (const char *at = typed; at < typed + sizeof(typed);)
			top_press(&rig.state, screen_next_key(&at, typed + sizeof(typed)));

		SCOPED(drop_memory) char *text = page(rows, columns);

		REQUIRE(!strchr(text, '\033'));
		for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest; lines++)
			REQUIRE(output_width(line) < columns);
		REQUIRE(lines == MAX(rows, 7));
	}
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("live");
	TCase *tests = tcase_create("live");

	tcase_add_checked_fixture(tests, begin, end);
	tcase_add_test(tests, samples_count_half_after_each_half_life);
	tcase_add_test(tests, a_window_holds_its_last_seconds);
	tcase_add_test(tests, an_interval_may_span_segments);
	tcase_add_test(tests, samples_that_were_held_back_do_not_bend_the_rate);
	tcase_add_test(tests, losses_and_turns_are_in_view);
	tcase_add_test(tests, memory_stays_flat_under_churn);
	tcase_add_test(tests, any_keys_at_any_size_give_a_page_that_fits);
	suite_add_tcase(suite, tests);
	return suite;
}
