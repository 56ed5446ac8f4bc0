// SPDX-License-Identifier: GPL-2.0-only
/* The server's cache and pool, and the workers' sandbox. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "harness.h"
#include "recorder/resolver_sandbox.h"
#include "web/pool.h"
#include "web/served_cache.h"

#define SEEDS 8

struct held {
	struct held *needed;
	unsigned int users;
};

static size_t held_count;

static void release_held(void *value)
{
	struct held *held = value;

	REQUIRE(!held->users);
	if (held->needed)
		held->needed->users--;
	held_count--;
	free(held);
}

static struct held *use(struct served_cache *cache, enum cached_kind kind, const char *key,
			struct held *needed)
{
	struct held *held = served_cache_find(cache, kind, key);

	if (held)
		return held;
	REQUIRE(held = malloc(sizeof(*held)));
	*held = (struct held){ .needed = needed };
	if (needed)
		needed->users++;
	held_count++;
	REQUIRE(!served_cache_keep(cache, kind, key, held, release_held));
	return held;
}

START_TEST(the_cache_is_bounded_and_releases_nothing_that_is_needed)
{
	struct served_cache cache = { 0 };
	unsigned int seed = _i;
	size_t most = 0;

	for (int request = 0; request < 5000; request++) {
		char key[CACHED_KINDS + 1] = "";
		struct held *held = NULL;

		for (enum cached_kind kind = 0; kind < CACHED_KINDS; kind++) {
			key[kind] = (char)('a' + rand_r(&seed) % (2 + _i));
			if (rand_r(&seed) % 8)
				held = use(&cache, kind, key, held);
		}
		served_cache_trim(&cache);
		most = MAX(most, held_count);
	}
	ck_assert_uint_ge(most, 12);
	ck_assert_uint_le(most, 32);
	served_cache_free(&cache);
	ck_assert_uint_eq(held_count, 0);
}
END_TEST

static int released;

static void release_number(void *item)
{
	released += *(int *)item;
}

/* Returns what the item held. */
static int borrow_and_fill(struct pool *pool, const char *key, int number)
{
	struct pool_slot *slot;

	ck_assert(!pool_borrow(pool, key, 0, &slot));

	int found = *(int *)slot->item;

	*(int *)slot->item = number;
	pool_return(pool, slot, true);
	usleep(1); /* so that no two are returned at one time */
	return found;
}

static void assert_busy(struct pool *pool, const char *key)
{
	struct pool_slot *slot;
	SCOPED(drop_error) struct error *error = pool_borrow(pool, key, 0, &slot);

	ck_assert(error && error->code == EAGAIN);
}

START_TEST(a_pool_keeps_what_was_used_last_and_lends_it_to_one)
{
	struct pool pool;
	struct pool_slot *slot;

	ck_assert(!pool_init(&pool, 2, sizeof(int), release_number));
	ck_assert_int_eq(borrow_and_fill(&pool, "a", 1), 0);
	ck_assert_int_eq(borrow_and_fill(&pool, "b", 10), 0);
	ck_assert_int_eq(borrow_and_fill(&pool, "a", 1), 1);
	ck_assert_int_eq(borrow_and_fill(&pool, "c", 100), 0);
	ck_assert_int_eq(released, 10);

	ck_assert(!pool_borrow(&pool, "a", 0, &slot));
	assert_busy(&pool, "a");
	pool_expire(&pool, 0);
	ck_assert_int_eq(released, 110);
	pool_return(&pool, slot, true);

	pool_close(&pool);
	assert_busy(&pool, "a");
	pool_free(&pool);
	ck_assert_int_eq(released, 111);
}
END_TEST

/* Returns the number of the first thing that is not as it should be, or 0. */
static int try_in_sandbox(const char *path, int fd)
{
	struct stat status;
	char byte;

	if (!sandbox_enter_reader(GIB))
		return 1;
	if (read(fd, &byte, 1) != 1 || fstat(fd, &status))
		return 2;
	if (open(path, O_RDONLY) >= 0 || errno != ENOENT || !stat(path, &status) || errno != ENOENT)
		return 3;
	if (socket(AF_INET, SOCK_STREAM, 0) >= 0)
		return 4;
	return unlink(path) ? 0 : 5;
}

START_TEST(a_reader_has_its_descriptors_and_nothing_else)
{
	const char *path = scratch_file("public", "x", 1);
	SCOPED(drop_fd) int fd = open(path, O_RDONLY);
	int status;

	/* So that it is not for want of permission. */
	ck_assert(!chmod(path, 0666) && !chmod(scratch_dir(), 0777) && !chdir(scratch_dir()));

	pid_t child = fork();

	/* Before an _exit(), ASan makes a call that the sandbox forbids. */
	if (!child)
		syscall(SYS_exit_group, try_in_sandbox("public", fd));
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("web");
	TCase *tests = tcase_create("server");

	tcase_add_loop_test(tests, the_cache_is_bounded_and_releases_nothing_that_is_needed, 0,
			    SEEDS);
	tcase_add_test(tests, a_pool_keeps_what_was_used_last_and_lends_it_to_one);
	tcase_add_test(tests, a_reader_has_its_descriptors_and_nothing_else);
	suite_add_tcase(suite, tests);
	return suite;
}
