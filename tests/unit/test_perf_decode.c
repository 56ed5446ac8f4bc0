// SPDX-License-Identifier: GPL-2.0-only
/* Records that a running kernel does not give on demand. */
#include "harness.h"
#include "recorder/validate.h"
#include "source/perf.h"
#include "source/perf_registers.h"

#define TASK(pid, tid) ((uint64_t)(tid) << 32 | (pid))
#define KERNEL_TEXT UINT64_C(0xffffffff81000000)
#define FIRST_ID 11
#define TWIN_ID 12

#define DECODE(type, misc, ...)                               \
	decode(type, misc, (const uint64_t[]){ __VA_ARGS__ }, \
	       sizeof((const uint64_t[]){ __VA_ARGS__ }))

static struct perf_decoder decoder;
static struct perf_stream stream;

static void set_up(void)
{
	decoder = (struct perf_decoder){ .sample_types[0] = PERF_SAMPLE_BASICS };
	stream = (struct perf_stream){ .tallies[0].period = 1000 };
	ck_assert(map_put(&decoder.events, FIRST_ID, 0, 1));
	ck_assert(map_put(&decoder.events, TWIN_ID, 0, 1));
}

static void tear_down(void)
{
	perf_stream_free(&stream);
	perf_decoder_free(&decoder);
}

/* The one record that results, or NULL. */
static const void *decode(uint32_t type, uint16_t misc, const void *body, size_t size)
{
	SCOPED(buffer_free) struct buffer record = { 0 };
	const struct perf_event_header header = { type, misc, sizeof(header) + size };

	buffer_put(&record, &header, sizeof(header));
	buffer_put(&record, body, size);
	decoder.records.size = 0;
	ck_assert_ptr_null(perf_decode(&decoder, &stream, cursor_over(record.bytes, record.size)));
	if (!decoder.records.size)
		return NULL;
	ck_assert(validate_record((void *)decoder.records.bytes, decoder.records.size, 1));
	return decoder.records.bytes;
}

static const struct hprof_sample *flat(uint64_t id, uint32_t tid, uint64_t time_ns)
{
	return DECODE(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, id, 0x1000, TASK(7, tid), time_ns);
}

/* In the kernel, with all user registers equal, and room for 32 bytes of stack. */
static const struct hprof_sample *with_stack(uint64_t registers, uint64_t filled)
{
	SCOPED(buffer_free) struct buffer body = { 0 };
	const uint64_t head[] = { FIRST_ID,
				  KERNEL_TEXT,
				  TASK(7, 7),
				  1,
				  3,
				  PERF_CONTEXT_KERNEL,
				  KERNEL_TEXT,
				  KERNEL_TEXT + 0x100,
				  PERF_SAMPLE_REGS_ABI_64 };
	const uint64_t stack[] = { 32, 1, 2, 3, 4, filled };

	decoder.sample_types[0] |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
	buffer_put(&body, head, sizeof(head));
	for (int i = 0; i < __builtin_popcountll(PERF_USER_REGISTERS); i++)
		buffer_put_u64(&body, registers);
	buffer_put(&body, stack, sizeof(stack));
	return decode(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, body.bytes, body.size);
}

START_TEST(a_copy_has_only_the_bytes_that_were_filled)
{
	const struct hprof_sample *sample = with_stack(0x7000, 12);
	const struct hprof_stack_copy *copy = sample_copy(sample);

	ck_assert_uint_eq(sample->kernel_frames, 2);
	ck_assert_uint_eq(sample->frames[0], KERNEL_TEXT);
	ck_assert_uint_eq(sample->frames[1], KERNEL_TEXT + 0xff);
	ck_assert_uint_eq(copy->address, 0x7000);
	ck_assert_uint_eq(copy->size, 12);
	ck_assert_uint_eq(copy->bytes[8], 2);
	ck_assert_ptr_eq(copy->bytes + 16, (const uint8_t *)sample + sample->record.size);
}
END_TEST

static struct source_walk next_walk;

static struct error *walk_as_told(UNUSED struct source_sink *sink,
				  const struct hprof_sample *sample,
				  const struct hprof_stack_copy *copy, const uint8_t *bytes,
				  struct source_walk *walk)
{
	ck_assert(sample->tid == 7 && copy->size == 12 && bytes[8] == 2);
	*walk = next_walk;
	return NULL;
}

#define WALKED(kept, ...)                                   \
	expect_walked(kept, (const __u64[]){ __VA_ARGS__ }, \
		      ARRAY_SIZE(((const __u64[]){ __VA_ARGS__ })))

static void expect_walked(size_t kept, const __u64 *frames, size_t count)
{
	next_walk = (struct source_walk){ frames, count, HPROF_STOP_NO_RULE };

	const struct hprof_sample *sample = with_stack(0x7000, 12);

	ck_assert(!sample->record.flags && sample->stop == HPROF_STOP_NO_RULE);
	ck_assert(sample->kernel_frames == 2 && sample->frames[0] == KERNEL_TEXT);
	ck_assert_uint_eq(sample->kept_frames, kept);
	ck_assert_uint_eq(sample->user_frames, count - kept);
	ck_assert_mem_eq(sample->frames + 2, frames, (count - kept) * sizeof(*frames));
	next_walk.frames = NULL;
}

START_TEST(a_stack_that_is_walked_in_place_gives_the_frames_that_changed)
{
	decoder.walker = &(struct source_sink){ .walk = walk_as_told };
	WALKED(0, 3, 2, 1);
	WALKED(3, 3, 2, 1);
	WALKED(1, 5, 3, 4, 1);
	WALKED(2, 4, 1);
	WALKED(2, 5, 3, 4, 1);

	/* One that must wait takes its copy along, and is not what frames are kept from. */
	ck_assert_uint_eq(sample_copy(with_stack(0x7000, 12))->bytes[8], 2);
	WALKED(3, 6, 3, 4, 1);

	/* One with no registers has a user frame all the same. */
	const struct hprof_sample *bare =
		DECODE(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, FIRST_ID, 0x1000, TASK(7, 7), 1,
		       0, PERF_SAMPLE_REGS_ABI_NONE);

	ck_assert(bare->user_frames == 1 && bare->frames[0] == 0x1000);
	WALKED(0, 6, 3, 4, 1);
}
END_TEST

START_TEST(an_unreadable_stack_is_whole_only_without_a_user_side)
{
	ck_assert_uint_ne(with_stack(0x7000, 0)->stop, HPROF_STOP_ROOT);
	ck_assert_uint_eq(with_stack(0, 0)->stop, HPROF_STOP_ROOT);
}
END_TEST

#ifdef __x86_64__
static uint32_t flags_with_r11(uint64_t r11)
{
	const uint64_t registers[18] = { [2] = 0x4000, [8] = 0x4000, [9] = 0x246, [13] = r11 };
	struct cursor sample = cursor_over(registers, sizeof(registers));
	struct hprof_stack_copy copy = { 0 };

	perf_registers_read(&sample, false, true, &copy);
	ck_assert(!sample.failed && copy.pc == 0x4000 && copy.registers[11] == r11);
	return copy.flags;
}

START_TEST(a_fault_after_a_jump_through_rcx_is_no_system_call)
{
	ck_assert_uint_eq(flags_with_r11(0x246), HPROF_COPY_CALLER);
	ck_assert_uint_eq(flags_with_r11(7), 0);
}
END_TEST
#endif

START_TEST(a_record_that_was_overtaken_moves_forward)
{
	perf_decode_watermark(&decoder, &stream, 500);
	ck_assert_uint_eq(flat(FIRST_ID, 7, 400)->record.time_ns, 500);
	ck_assert_uint_eq(flat(FIRST_ID, 7, 600)->record.time_ns, 600);
}
END_TEST

START_TEST(a_thread_with_two_counters_is_heard_through_one)
{
	decoder.twins = true;
	ck_assert_ptr_nonnull(flat(TWIN_ID, 8, 1));
	ck_assert_ptr_null(flat(FIRST_ID, 8, 2));
	ck_assert_ptr_nonnull(flat(FIRST_ID, 9, 3));
	ck_assert_ptr_nonnull(flat(TWIN_ID, 8, 4));
	DECODE(PERF_RECORD_FORK, 0, TASK(7, 7), TASK(8, 7), 5, 5);
	ck_assert_ptr_nonnull(flat(FIRST_ID, 8, 6));
	ck_assert_uint_eq(stream.tallies[0].stored, 4);
}
END_TEST

START_TEST(a_task_of_another_namespace_is_not_idle)
{
	const struct hprof_sample *sample =
		DECODE(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, FIRST_ID, 0x1000, 0, 1);

	ck_assert(sample->pid && !(sample->record.flags & HPROF_SAMPLE_IDLE));
	sample = DECODE(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, FIRST_ID, KERNEL_TEXT, 0, 2);
	ck_assert(!sample->pid && sample->record.flags & HPROF_SAMPLE_IDLE);
}
END_TEST

START_TEST(a_gap_begins_at_the_last_record_before_the_loss)
{
	stream.side_band = true;
	DECODE(PERF_RECORD_EXIT, 0, TASK(7, 1), TASK(7, 1), 100, 100);

	const struct hprof_task *gap = DECODE(PERF_RECORD_LOST, 0, 1, 5, 900);

	ck_assert_uint_eq(gap->record.type, HPROF_RECORD_GAP);
	ck_assert_uint_eq(gap->record.time_ns, 100);
	ck_assert_uint_eq(gap->pid, 0);
	perf_decode_overrun(&decoder, &stream);
	ck_assert_ptr_null(DECODE(PERF_RECORD_LOST, 0, 1, 5, 1900));
}
END_TEST

static struct hprof_ledger ledger_of_an_old_kernel(void)
{
	static struct perf_source perf = { .stopped = true, .request.event_count = 1 };
	const struct perf_cpu cpu = { .samples.stream = stream };
	struct hprof_ledger ledger;

	ck_assert_ptr_null(event_parse("page-faults", &perf.request.events[0]));
	perf_ledger(&perf, &cpu, 0, &ledger);
	return ledger;
}

START_TEST(a_loss_is_unknown_until_the_kernel_announces_it)
{
	flat(FIRST_ID, 7, 1);
	perf_decode_overrun(&decoder, &stream);
	ck_assert_uint_eq(ledger_of_an_old_kernel().lost[HPROF_LOSS_RING_FULL], HPROF_UNKNOWN);
	ck_assert_ptr_null(DECODE(PERF_RECORD_LOST, 0, FIRST_ID, 5));
	ck_assert_uint_eq(ledger_of_an_old_kernel().overflows, 6);
	ck_assert_uint_eq(ledger_of_an_old_kernel().lost_weight, 5000);
}
END_TEST

START_TEST(what_throttling_costs_is_unknown)
{
	ck_assert_uint_eq(ledger_of_an_old_kernel().lost[HPROF_LOSS_THROTTLED], 0);
	DECODE(PERF_RECORD_THROTTLE, 0, 1, FIRST_ID, 99);

	struct hprof_ledger ledger = ledger_of_an_old_kernel();

	ck_assert_uint_eq(ledger.lost[HPROF_LOSS_THROTTLED], HPROF_UNKNOWN);
	ck_assert_uint_eq(ledger.overflows, HPROF_UNKNOWN);
	ck_assert_uint_eq(ledger.lost_weight, HPROF_UNKNOWN);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("perf_decode");
	TCase *tests = tcase_create("records");

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_copy_has_only_the_bytes_that_were_filled);
	tcase_add_test(tests, a_stack_that_is_walked_in_place_gives_the_frames_that_changed);
	tcase_add_test(tests, an_unreadable_stack_is_whole_only_without_a_user_side);
#ifdef __x86_64__
	tcase_add_test(tests, a_fault_after_a_jump_through_rcx_is_no_system_call);
#endif
	tcase_add_test(tests, a_record_that_was_overtaken_moves_forward);
	tcase_add_test(tests, a_thread_with_two_counters_is_heard_through_one);
	tcase_add_test(tests, a_task_of_another_namespace_is_not_idle);
	tcase_add_test(tests, a_gap_begins_at_the_last_record_before_the_loss);
	tcase_add_test(tests, a_loss_is_unknown_until_the_kernel_announces_it);
	tcase_add_test(tests, what_throttling_costs_is_unknown);
	suite_add_tcase(suite, tests);
	return suite;
}
