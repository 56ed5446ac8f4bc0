// SPDX-License-Identifier: GPL-2.0-only
/* The table of mapped files and the scan of /proc, on mappings of this process. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "harness.h"
#include "source/procfs.h"

static struct files *files;
static struct buffer records;

static void set_up(void)
{
	ck_assert_ptr_null(files_create(2, &files));
}

static void tear_down(void)
{
	files_destroy(files);
	buffer_free(&records);
}

/* As the kernel would report a mapping that is made now. */
static struct mapping mapping_of(const char *path)
{
	struct stat status;

	ck_assert_int_eq(stat(path, &status), 0);
	return (struct mapping){ .pid = getpid(),
				 .tid = getpid(),
				 .start = 0x1000,
				 .end = 0x2000,
				 .device = status.st_dev,
				 .inode = status.st_ino,
				 .path = path,
				 .time_ns = monotonic_ns() };
}

static uint32_t number_of(struct mapping mapping)
{
	records.size = 0;
	ck_assert_ptr_null(files_put_map(files, &mapping, -1, &records));
	return ((const struct hprof_map *)records.bytes)->file;
}

static const char *make(const char *name, const char *text)
{
	return scratch_file(name, text, strlen(text));
}

/* NULL for a file that must be refused. */
static void assert_contents(uint32_t file, const char *expected)
{
	SCOPED(buffer_free) struct buffer contents = { 0 };
	SCOPED(drop_fd) int fd = -1;
	SCOPED(drop_error) struct error *error = files_open(files, file, &fd);

	ck_assert_msg(!error == !!expected, "%s", error ? error->message : "it was opened");
	if (!expected)
		return;
	ck_assert_ptr_null(file_read_fd(fd, "file", KIB, &contents));
	ck_assert_str_eq(buffer_text(&contents), expected);
}

START_TEST(a_file_outlives_its_replacement)
{
	uint32_t old = number_of(mapping_of(make("a", "old")));

	ck_assert_uint_eq(number_of(mapping_of(scratch_path("a"))), old);
	ck_assert_int_eq(rename(make("b", "new"), scratch_path("a")), 0);
	assert_contents(number_of(mapping_of(scratch_path("a"))), "new");
	assert_contents(old, "old");
}
END_TEST

START_TEST(a_file_replaced_before_it_is_found_is_not_mistaken)
{
	struct mapping mapping = mapping_of(make("a", "old"));

	ck_assert_int_eq(rename(make("b", "new"), scratch_path("a")), 0);
	assert_contents(number_of(mapping), NULL);
}
END_TEST

START_TEST(a_file_overwritten_in_place_gets_another_number)
{
	uint32_t old = number_of(mapping_of(make("a", "old")));

	assert_contents(number_of(mapping_of(make("a", "newer"))), "newer");
	assert_contents(old, NULL);
}
END_TEST

START_TEST(a_file_overwritten_before_it_is_found_is_not_mistaken)
{
	struct mapping mapping = mapping_of(make("a", "old"));

	usleep(50000); /* a file's time moves in ticks */
	make("a", "new");
	assert_contents(number_of(mapping), NULL);
}
END_TEST

START_TEST(a_deleted_file_is_found_among_the_descriptors)
{
	struct mapping mapping = mapping_of(make("a", "old"));
	SCOPED(drop_fd) int fd = open(mapping.path, O_RDONLY);

	ck_assert_int_ge(fd, 0);
	unlink(mapping.path);
	mapping.path = scratch_path("a (deleted)");
	assert_contents(number_of(mapping), "old");

	const struct hprof_map *map = (const void *)records.bytes;

	ck_assert_str_eq((const char *)map + map->path_at, scratch_path("a"));
}
END_TEST

START_TEST(a_file_that_was_let_go_is_found_by_its_path_or_not_at_all)
{
	uint32_t first = number_of(mapping_of(make("a", "first")));

	number_of(mapping_of(make("b", "second")));
	number_of(mapping_of(make("c", "third")));
	assert_contents(first, "first");
	ck_assert_int_eq(rename(scratch_path("b"), scratch_path("a")), 0);
	assert_contents(first, NULL);
}
END_TEST

START_TEST(a_release_spares_a_file_that_was_mapped_again)
{
	struct mapping mapping = mapping_of(make("a", "kept"));
	uint32_t file = number_of(mapping);

	unlink(mapping.path);
	files_release(files, file, mapping.time_ns - 1);
	assert_contents(file, "kept");
	files_release(files, file, mapping.time_ns);
	assert_contents(file, NULL);
}
END_TEST

START_TEST(a_line_of_maps_is_read_whatever_its_path)
{
	char line[] = "7f0000-7f2000 r-xp 00003000 103:0a 42     /a b/c\\012d (deleted)";
	char anonymous[] = "1000-2000 rwxp 00000000 00:00 0 ";
	char data[] = "1000-2000 rw-p 00000000 08:01 42 /x";
	struct mapping mapping;

	ck_assert(procfs_parse_mapping(line, &mapping));
	ck_assert(mapping.start == 0x7f0000 && mapping.end == 0x7f2000 && mapping.offset == 0x3000);
	ck_assert(mapping.device == makedev(0x103, 10) && mapping.inode == 42);
	ck_assert_str_eq(mapping.path, "/a b/c\nd (deleted)");
	ck_assert(procfs_parse_mapping(anonymous, &mapping) && !*mapping.path);
	ck_assert(!procfs_parse_mapping(data, &mapping));
}
END_TEST

static struct error *keep_scan(UNUSED struct source_sink *sink, const void *bytes, size_t size)
{
	buffer_put(&records, bytes, size);
	return NULL;
}

START_TEST(a_scan_begins_afresh_and_finds_a_mapping)
{
	SCOPED(drop_fd) int fd = open("/proc/self/exe", O_RDONLY);
	void *address = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	uint32_t file = HPROF_FILE_NONE;

	ck_assert_ptr_null(
		procfs_scan(getpid(), files, &(struct source_sink){ .deliver_scan = keep_scan }));
	ck_assert_uint_eq(((struct hprof_record *)records.bytes)->type, HPROF_RECORD_EXEC);
	for (size_t at = 0; at < records.size;) {
		const struct hprof_map *map = (const void *)(records.bytes + at);

		if (map->record.type == HPROF_RECORD_MAP && map->start == (uintptr_t)address)
			file = map->file;
		at += map->record.size;
	}
	ck_assert_uint_ge(file, HPROF_FILE_FIRST);
}
END_TEST

START_TEST(only_the_latest_released_files_are_remembered)
{
	const char *again = make("again", "again");
	uint32_t first = 0, kept = number_of(mapping_of(again));

	files_release(files, kept, UINT64_MAX);
	ck_assert_uint_eq(number_of(mapping_of(again)), kept);
	for (int i = 0; i <= FILES_REMEMBERED; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", i);

		uint32_t number = number_of(mapping_of(make(name, name)));

		files_release(files, number, UINT64_MAX);
		first = first ?: number;
	}
	assert_contents(first, NULL);
	assert_contents(first + 1, "1");
	assert_contents(kept, "again");
	ck_assert_uint_eq(number_of(mapping_of(scratch_path("0"))), first + FILES_REMEMBERED + 1);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("source_files");
	TCase *tests = tcase_create("files");

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_file_outlives_its_replacement);
	tcase_add_test(tests, a_file_replaced_before_it_is_found_is_not_mistaken);
	tcase_add_test(tests, a_file_overwritten_in_place_gets_another_number);
	tcase_add_test(tests, a_file_overwritten_before_it_is_found_is_not_mistaken);
	tcase_add_test(tests, a_deleted_file_is_found_among_the_descriptors);
	tcase_add_test(tests, a_file_that_was_let_go_is_found_by_its_path_or_not_at_all);
	tcase_add_test(tests, a_release_spares_a_file_that_was_mapped_again);
	tcase_add_test(tests, only_the_latest_released_files_are_remembered);
	tcase_add_test(tests, a_line_of_maps_is_read_whatever_its_path);
	tcase_add_test(tests, a_scan_begins_afresh_and_finds_a_mapping);
	suite_add_tcase(suite, tests);
	return suite;
}
