// SPDX-License-Identifier: GPL-2.0-only
/* Event names, and the processor's. */
#include <linux/perf_event.h>

#include "events/event.h"
#include "harness.h"
#include "recorder/describe.h"

static const struct {
	const char *typed, *name, *unit;
	uint32_t type;
	uint64_t config;
} known[] = {
	{ "cycles", "cycles", "events", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "CPU-Cycles:U", "cycles:u", "events", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "branches:uk", "branches", "events", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "task-clock:k", "task-clock:k", "ns", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "r1A8", "r1a8", "events", PERF_TYPE_RAW, 0x1a8 },
};

START_TEST(known_events_get_one_name)
{
	struct event event;

	ck_assert_ptr_null(event_parse(known[_i].typed, &event));
	ck_assert_str_eq(event.name, known[_i].name);
	ck_assert_str_eq(event_unit(&event), known[_i].unit);
	ck_assert_uint_eq(event.type, known[_i].type);
	ck_assert_uint_eq(event.config, known[_i].config);
}
END_TEST

static const char *const unknown[] = { "cycels",  "r",	     "r11g", "r11111111111111111",
				       "cycles:", "cycles:x" };

START_TEST(unknown_events_get_a_remedy)
{
	struct event event;
	SCOPED(drop_error) struct error *error = event_parse(unknown[_i], &event);

	ck_assert_ptr_nonnull(error);
	ck_assert_ptr_nonnull(strstr(error->message, unknown[_i]));
	ck_assert_ptr_nonnull(strstr(error->message, "; use "));
}
END_TEST

static const char *const processors[][2] = {
	{ "processor\t: 0\nmodel\t\t: 1\nmodel name\t: Some CPU @ 2GHz\nflags\t: fpu\n",
	  "Some CPU @ 2GHz" },
	{ "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: 0xd08\n",
	  "Arm implementer 0x41 part 0xd08 variant 0x0" },
	{ "model name", "unknown" },
};

START_TEST(the_processor_is_named)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	describe_cpu(processors[_i][0], &name);
	ck_assert_str_eq(buffer_text(&name), processors[_i][1]);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("events");
	TCase *tests = tcase_create("names");

	tcase_add_loop_test(tests, known_events_get_one_name, 0, ARRAY_SIZE(known));
	tcase_add_loop_test(tests, unknown_events_get_a_remedy, 0, ARRAY_SIZE(unknown));
	tcase_add_loop_test(tests, the_processor_is_named, 0, ARRAY_SIZE(processors));
	suite_add_tcase(suite, tests);
	return suite;
}
