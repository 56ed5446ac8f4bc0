// SPDX-License-Identifier: GPL-2.0-only
/* The module's ring protocol. A thread stands for the reader's CPU, and a signal for an NMI. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <hprof/ring.h>

#include "base/macros.h"
#include "harness.h"

#define RING_BYTES 65536U
#define LARGEST 2048U
#define RACED_RECORDS 300000
#define RACED_SIGNALS 200

/* Its bytes after `number` all equal that number's lowest. */
struct numbered {
	struct hprof_record record;
	__u64 number;
	unsigned char filling[];
};

static struct hprof_ring ring;
static __u64 written, seen, gaps_seen, seen_ns;

static void create_ring(void)
{
	int memory = memfd_create("ring", 0);
	char *data = mmap(NULL, 2UL * RING_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_int_eq(ftruncate(memory, RING_BYTES), 0);
	for (size_t half = 0; half < 2; half++)
		ck_assert(mmap(data + half * RING_BYTES, RING_BYTES, PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_FIXED, memory, 0) != MAP_FAILED);
	close(memory);
	hprof_ring_init(&ring, data, RING_BYTES);
	written = seen = gaps_seen = seen_ns = 0;
}

/* The ring has been entered. */
static bool put(__u32 size, enum hprof_ring_class class)
{
	struct numbered *next = hprof_ring_next(&ring);

	if (hprof_ring_used(&ring) + size > hprof_ring_limit(&ring, class)) {
		if (class == HPROF_RING_TASK)
			hprof_ring_write_gap(&ring);
		return false;
	}
	next->record = (struct hprof_record){ size, HPROF_RECORD_SAMPLE, 0, ring.time_ns };
	next->number = written++;
	memset(next->filling, (unsigned char)next->number, size - sizeof(*next));
	hprof_ring_commit(&ring, size);
	return true;
}

static bool write_at(__u64 now_ns, __u32 size, enum hprof_ring_class class)
{
	bool stored;

	hprof_ring_enter(&ring, now_ns);
	stored = put(size, class);
	hprof_ring_leave(&ring);
	return stored;
}

static void check_record(const struct hprof_record *record)
{
	const struct numbered *numbered = (const void *)record;

	REQUIRE(record->time_ns >= seen_ns);
	seen_ns = record->time_ns;
	if (record->type == HPROF_RECORD_GAP) {
		gaps_seen++;
		return;
	}
	REQUIRE(numbered->number == seen);
	for (size_t i = 0; i < record->size - sizeof(*numbered); i++)
		REQUIRE(numbered->filling[i] == (unsigned char)seen);
	seen++;
}

/* Checks that records come whole, once and in order, and that times never go back. */
static struct hprof_ring_span read_at(__u64 now_ns, __u64 capacity)
{
	struct hprof_ring_span span = hprof_ring_peek(&ring, now_ns, capacity);
	__u32 at = 0;

	REQUIRE(span.size <= capacity);
	while (at < span.size) {
		const struct hprof_record *record = (const void *)((const char *)span.data + at);

		check_record(record);
		at += record->size;
	}
	REQUIRE(at == span.size);
	if (span.complete) {
		REQUIRE(span.watermark_ns >= seen_ns);
		seen_ns = span.watermark_ns;
	}
	hprof_ring_consume(&ring, span.size);
	return span;
}

static __u32 any_size(unsigned int *seed)
{
	return sizeof(struct numbered) + rand_r(seed) % (LARGEST / 8 - 2) * 8;
}

START_TEST(records_pass_whole_and_in_order_though_the_clock_stumbles)
{
	unsigned int seed = _i;
	__u64 now_ns = 1000, refused = 0;

	for (int step = 0; step < 20000; step++) {
		now_ns += rand_r(&seed) % 100 - 30;
		if (rand_r(&seed) % 64)
			refused += !write_at(now_ns, any_size(&seed), rand_r(&seed) % 3);
		else
			read_at(now_ns, LARGEST + rand_r(&seed) % (2 * RING_BYTES));
		REQUIRE(hprof_ring_used(&ring) <= RING_BYTES);
	}
	ck_assert(read_at(now_ns, RING_BYTES).complete);
	ck_assert_uint_eq(seen, written);
	ck_assert(refused && gaps_seen && ring.head > 10ULL * RING_BYTES);
}
END_TEST

static __u32 fill(enum hprof_ring_class class)
{
	while (write_at(1, 32, class))
		;
	return hprof_ring_used(&ring);
}

START_TEST(samples_are_dropped_first_and_a_gap_always_fits)
{
	ck_assert_uint_eq(fill(HPROF_RING_SAMPLE), RING_BYTES / 4 * 3);
	ck_assert_uint_eq(fill(HPROF_RING_SWITCH), RING_BYTES / 8 * 7);
	ck_assert_uint_eq(fill(HPROF_RING_TASK), RING_BYTES - 32 + sizeof(struct hprof_task));
	ck_assert_uint_eq(fill(HPROF_RING_TASK), RING_BYTES - 32 + sizeof(struct hprof_task));
	read_at(2, RING_BYTES);
	ck_assert_uint_eq(gaps_seen, 1);

	ck_assert(!write_at(3, RING_BYTES, HPROF_RING_TASK));
	read_at(4, RING_BYTES);
	ck_assert_uint_eq(gaps_seen, 2);
}
END_TEST

START_TEST(an_idle_ring_has_the_readers_time_and_keeps_its_word)
{
	ck_assert_uint_eq(read_at(500, RING_BYTES).watermark_ns, 500);
	ck_assert_uint_eq(hprof_ring_enter(&ring, 400), 500);
}
END_TEST

START_TEST(a_watermark_waits_for_a_record_in_the_making)
{
	hprof_ring_enter(&ring, 100);
	ck_assert_uint_eq(read_at(900, RING_BYTES).watermark_ns, 100);
	put(32, HPROF_RING_SAMPLE);
	hprof_ring_leave(&ring);
	ck_assert_uint_eq(read_at(950, RING_BYTES).watermark_ns, 950);
	ck_assert_uint_eq(seen, 1);
}
END_TEST

static __u64 ticks, offered, dropped, signals, deferrals, owed;
static bool finished;

static __u64 tick(void)
{
	return __atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED);
}

static void offer(__u32 size)
{
	offered++;
	dropped += !put(size, HPROF_RING_SAMPLE);
}

static void write_with_debts(__u32 size)
{
	hprof_ring_enter(&ring, tick());
	offer(size);
	while (hprof_ring_leave(&ring)) {
		hprof_ring_enter(&ring, tick());
		for (__u64 debts = __atomic_exchange_n(&owed, 0, __ATOMIC_RELAXED); debts; debts--)
			offer(32);
	}
}

static void interrupt(int number UNUSED)
{
	__atomic_add_fetch(&signals, 1, __ATOMIC_RELAXED);
	if (!hprof_ring_entered(&ring)) {
		write_with_debts(32);
		return;
	}
	__atomic_add_fetch(&deferrals, 1, __ATOMIC_RELAXED);
	__atomic_add_fetch(&owed, 1, __ATOMIC_RELAXED);
	hprof_ring_defer(&ring);
}

static void *keep_reading(void *argument UNUSED)
{
	while (!__atomic_load_n(&finished, __ATOMIC_ACQUIRE))
		read_at(tick(), RING_BYTES / 2);
	return NULL;
}

START_TEST(a_writer_races_its_reader_and_its_own_interrupts)
{
	struct itimerval often = { { 0, 100 }, { 0, 100 } };
	unsigned int seed = 1;
	pthread_t reader;
	sigset_t alarms;
	__u64 own = 0;

	sigemptyset(&alarms);
	sigaddset(&alarms, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarms, NULL);
	ck_assert_int_eq(pthread_create(&reader, NULL, keep_reading, NULL), 0);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);

	pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
	for (; own < RACED_RECORDS || ring_load(deferrals) < RACED_SIGNALS; own++)
		write_with_debts(sizeof(struct numbered) + rand_r(&seed) % 8 * 8);
	pthread_sigmask(SIG_BLOCK, &alarms, NULL);

	__atomic_store_n(&finished, true, __ATOMIC_RELEASE);
	pthread_join(reader, NULL);
	read_at(tick(), RING_BYTES);
	ck_assert_uint_eq(offered, own + signals);
	ck_assert_uint_eq(seen + dropped, offered);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("ring");
	TCase *tests = tcase_create("ring");

	tcase_add_checked_fixture(tests, create_ring, NULL);
	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, records_pass_whole_and_in_order_though_the_clock_stumbles, 0, 8);
	tcase_add_test(tests, samples_are_dropped_first_and_a_gap_always_fits);
	tcase_add_test(tests, an_idle_ring_has_the_readers_time_and_keeps_its_word);
	tcase_add_test(tests, a_watermark_waits_for_a_record_in_the_making);
	tcase_add_test(tests, a_writer_races_its_reader_and_its_own_interrupts);
	suite_add_tcase(suite, tests);
	return suite;
}
