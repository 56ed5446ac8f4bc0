// SPDX-License-Identifier: GPL-2.0-only
/* Which perf maps the resolver reads, and which it refuses. */
#include <sys/wait.h>

#include "resolver_rig.h"

static struct resolver_job job = { .owner = 1 };
static char map_path[32];

/* The map is named after a child of the test, so it is nobody else's. */
static void start_process(void)
{
	rig_open((struct resolver_options){ 0 });
	job.pid = fork();
	if (!job.pid) {
		pause();
		_exit(EXIT_FAILURE);
	}
	snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", job.pid);
	unlink(map_path);
}

static void end_process(void)
{
	static bool ended;

	if (!ended && !kill(job.pid, SIGKILL))
		waitpid(job.pid, NULL, 0);
	ended = true;
}

static void clean_up(void)
{
	unlink(map_path);
	end_process();
	rig_close();
}

static void append_to(int fd, const char *lines)
{
	must(file_write_fd(fd, map_path, lines, strlen(lines)));
}

static int create_map(const char *lines)
{
	int fd = open(map_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	append_to(fd, lines);
	return fd;
}

static struct resolver_result *load(void)
{
	return rig_run(job, RESOLVER_LOAD_JIT);
}

static void assert_unchanged(void)
{
	SCOPED(drop_result) struct resolver_result *result = load();

	ck_assert(result->unchanged && !result->images.count && !result->problem);
}

START_TEST(a_map_is_followed_from_before_it_exists_until_after_it_is_deleted)
{
	assert_problem(load(), "ask the runtime for a perf map");
	assert_unchanged();

	SCOPED(drop_fd) int map = create_map("1000 10 first\n");

	assert_names(load(), "first");
	assert_unchanged();
	append_to(map, "2000 10 second\n");
	unlink(map_path);
	end_process();
	assert_names(load(), "second");
	resolver_result_free(rig_run(job, RESOLVER_FORGET_JIT));
	assert_problem(load(), map_path);
}
END_TEST

START_TEST(the_map_of_a_process_that_has_gone_is_read)
{
	close(create_map("1000 10 brief\n"));
	end_process();
	assert_names(load(), "brief");
}
END_TEST

static bool holds_tmp(void)
{
	char link[32], target[8];

	for (int fd = 0; fd < 1024; fd++) {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
		if (readlink(link, target, sizeof(target)) == 4 && !memcmp(target, "/tmp", 4))
			return true;
	}
	return false;
}

START_TEST(expecting_a_map_holds_its_folder_and_gives_no_result)
{
	resolver_expect_jit(rig.resolver, job.pid);
	while (!holds_tmp())
		poll(NULL, 0, 10);
	close(create_map("1000 10 expected\n"));
	end_process();
	assert_names(load(), "expected");
	ck_assert_ptr_null(resolver_next(rig.resolver));
}
END_TEST

START_TEST(bad_lines_are_counted_and_the_rest_is_used)
{
	close(create_map("1000 10 good\nnonsense\n"));

	SCOPED(drop_result) struct resolver_result *result = load();

	assert_mentions(result->problem->message, "skipped 1 line;");
	ck_assert(has_symbol(result->images.items, "good"));
}
END_TEST

START_TEST(a_map_from_an_earlier_process_is_refused)
{
	SCOPED(drop_fd) int map = create_map("1000 10 stale\n");
	const struct timespec earlier = { .tv_sec = time(NULL) - 3600 };

	ck_assert(!futimens(map, (struct timespec[]){ earlier, earlier }));
	assert_problem(load(), "older than the process");
}
END_TEST

START_TEST(a_link_is_refused)
{
	ck_assert(!symlink(scratch_file("other", "1000 10 other\n", 14), map_path));
	assert_problem(load(), "is a link");
}
END_TEST

START_TEST(a_fifo_is_refused)
{
	ck_assert(!mkfifo(map_path, 0600));
	assert_problem(load(), "not a regular file");
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("resolver_jit");
	TCase *tests = tcase_create("resolver_jit");

	tcase_add_checked_fixture(tests, start_process, clean_up);
	tcase_add_test(tests, a_map_is_followed_from_before_it_exists_until_after_it_is_deleted);
	tcase_add_test(tests, the_map_of_a_process_that_has_gone_is_read);
	tcase_add_test(tests, expecting_a_map_holds_its_folder_and_gives_no_result);
	tcase_add_test(tests, bad_lines_are_counted_and_the_rest_is_used);
	tcase_add_test(tests, a_map_from_an_earlier_process_is_refused);
	tcase_add_test(tests, a_link_is_refused);
	tcase_add_test(tests, a_fifo_is_refused);
	suite_add_tcase(suite, tests);
	return suite;
}
