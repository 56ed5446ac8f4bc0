// SPDX-License-Identifier: GPL-2.0-only
/* Containers, text, files and the loop. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/map.h"
#include "base/strings.h"
#include "base/text.h"
#include "harness.h"

#define KEYS 200

START_TEST(a_map_agrees_with_an_array)
{
	SCOPED(map_free) struct map map = { 0 };
	uint64_t model[KEYS] = { 0 };
	unsigned int seed = _i;
	size_t count = 0;

	for (int round = 1; round < 3000; round++) {
		int key = rand_r(&seed) % KEYS;

		model[key] = rand_r(&seed) % 2 ? round : 0;
		if (model[key])
			ck_assert(map_put(&map, key / 8, key % 8, model[key]));
		else
			map_remove(&map, key / 8, key % 8);
	}
	for (int key = 0; key < KEYS; key++) {
		ck_assert_uint_eq(map_get(&map, key / 8, key % 8), model[key]);
		count += !!model[key];
	}
	ck_assert_uint_eq(map.count, count);
}
END_TEST

START_TEST(equal_strings_are_one)
{
	SCOPED(strings_free) struct strings pool = { 0 };
	const char *first = strings_intern(&pool, "solve");

	ck_assert_ptr_eq(strings_intern_bytes(&pool, "solver", 5), first);
	ck_assert_str_eq(strings_intern(&pool, "solver"), "solver");
}
END_TEST

START_TEST(a_cursor_reads_what_a_buffer_wrote_and_no_more)
{
	SCOPED(buffer_free) struct buffer buffer = { 0 };

	for (int bit = 0; bit < 64; bit++)
		buffer_put_varint(&buffer, UINT64_MAX >> bit);
	buffer_put_string(&buffer, "end");
	for (size_t size = buffer.size - 8; size <= buffer.size; size++) {
		struct cursor cursor = cursor_over(buffer.bytes, size);

		for (int bit = 0; bit < 64; bit++) {
			uint64_t value = cursor_varint(&cursor);

			ck_assert_uint_eq(value, cursor.failed ? 0 : UINT64_MAX >> bit);
		}

		const char *text = cursor_string(&cursor);

		ck_assert_str_eq(text, size == buffer.size ? "end" : "");
		ck_assert_int_eq(cursor.failed, size != buffer.size);
	}
}
END_TEST

static const struct {
	const char *text, *printable, *word;
} texts[] = {
	{ "a/b.c", "a/b.c", "a/b.c" },
	{ "", "", "''" },
	{ "it's $HOME", "it's $HOME", "'it'\\''s $HOME'" },
	{ "données", "données", "'données'" },
	{ "\033[2J'", "\\x1b[2J'", "$'\\x1b[2J\\x27'" },
	{ "\xc0\xaf", "\\xc0\\xaf", "$'\\xc0\\xaf'" },
	{ "\xc2\x9b", "\\xc2\\x9b", "$'\\xc2\\x9b'" },
};

START_TEST(outside_text_stays_text)
{
	SCOPED(buffer_free) struct buffer printable = { 0 };
	SCOPED(buffer_free) struct buffer word = { 0 };

	ck_assert_str_eq(text_put_printable(&printable, texts[_i].text), texts[_i].printable);
	ck_assert_str_eq(text_put_shell_word(&word, texts[_i].text), texts[_i].word);
}
END_TEST

START_TEST(counts_are_whole_and_in_range)
{
	static const char *const wrong[] = {
		"", "-1", "1.5", "1kk", " 1", "18446744073709551616", "20000000000G"
	};
	uint64_t count;

	ck_assert(text_to_count("25k", &count));
	ck_assert_uint_eq(count, 25000);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		ck_assert_msg(!text_to_count(wrong[i], &count), "'%s' passed", wrong[i]);
}
END_TEST

static void expect_contents(const char *name, const char *expected)
{
	SCOPED(buffer_free) struct buffer contents = { 0 };

	ck_assert_ptr_null(file_read(scratch_path(name), KIB, &contents));
	ck_assert_str_eq(buffer_text(&contents), expected);
}

static void create(const char *path, const char *contents)
{
	SCOPED(drop_memory) char *moved_to = NULL;
	SCOPED(drop_fd) int fd = -1;

	ck_assert_ptr_null(file_create(path, 0600, &fd, &moved_to));
	ck_assert_ptr_null(file_write_fd(fd, path, contents, strlen(contents)));
}

START_TEST(creating_a_file_destroys_none)
{
	create(scratch_path("run"), "first");
	create(scratch_path("run"), "second");
	create(scratch_path("run"), "third");
	expect_contents("run.old", "second");
	create(scratch_path("run"), "fourth");
	expect_contents("run.old.2", "first");
	expect_contents("run.old.3", "second");
	expect_contents("run.old", "third");
	expect_contents("run", "fourth");
}
END_TEST

START_TEST(a_descriptor_that_leads_to_a_file_is_appended_to)
{
	SCOPED(drop_fd) int fd = open(scratch_file("log", "kept ", 5), O_WRONLY);
	char path[32];

	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	create(path, "added");
	expect_contents("log", "kept added");
}
END_TEST

static long last_result;

static struct error *note_result(struct loop_request *request UNUSED, long result)
{
	last_result = result;
	return NULL;
}

START_TEST(the_loop_reads_when_there_is_something_and_cancels)
{
	SCOPED(drop_loop) struct loop *loop = NULL;
	struct loop_request request = { .done = note_result };
	char bytes[8] = "";
	int ends[2];

	if (_i)
		setenv("HPROF_NO_IO_URING", "1", 1);
	ck_assert_ptr_null(loop_open(2, &loop));
	ck_assert(!_i || !loop_uses_io_uring(loop));
	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_ptr_null(loop_read(loop, &request, ends[0], bytes, sizeof(bytes)));
	ck_assert_ptr_null(loop_run(loop, 0));
	ck_assert(request.in_flight);
	ck_assert_int_eq(write(ends[1], "abc", 3), 3);
	while (request.in_flight)
		ck_assert_ptr_null(loop_run(loop, monotonic_ns() + NS_PER_S));
	ck_assert_int_eq(last_result, 3);
	ck_assert_str_eq(bytes, "abc");

	ck_assert_ptr_null(loop_read(loop, &request, ends[0], bytes, sizeof(bytes)));
	ck_assert_ptr_null(loop_run(loop, 0));
	loop_cancel(loop, &request);
	ck_assert_int_eq(write(ends[1], "z", 1), 1);
	ck_assert_ptr_null(loop_run(loop, 0));
	ck_assert_int_eq(last_result, 3);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("base");
	TCase *tests = tcase_create("base");

	tcase_add_loop_test(tests, a_map_agrees_with_an_array, 0, 5);
	tcase_add_test(tests, equal_strings_are_one);
	tcase_add_test(tests, a_cursor_reads_what_a_buffer_wrote_and_no_more);
	tcase_add_loop_test(tests, outside_text_stays_text, 0, ARRAY_SIZE(texts));
	tcase_add_test(tests, counts_are_whole_and_in_range);
	tcase_add_test(tests, creating_a_file_destroys_none);
	tcase_add_test(tests, a_descriptor_that_leads_to_a_file_is_appended_to);
	tcase_add_loop_test(tests, the_loop_reads_when_there_is_something_and_cancels, 0, 2);
	suite_add_tcase(suite, tests);
	return suite;
}
