// SPDX-License-Identifier: GPL-2.0-only
/* main() and scratch directories for the libcheck programs. */
#include "harness.h"

#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A test's time limit only ends a hang: it must not fail a loaded machine. */
#define TIMEOUT_SECONDS "300"
#define MAX_OPEN_DIRECTORIES 16

struct kept_path {
	struct kept_path *next;
	char text[];
};

static char scratch_root[PATH_MAX];
static struct kept_path *kept_paths;
static FILE *skips;
static char *skipped;

static char *kept_join(const char *dir, const char *name)
{
	size_t size = strlen(dir) + strlen(name) + sizeof("/");
	struct kept_path *path = malloc(sizeof(*path) + size);

	if (!path)
		abort();
	snprintf(path->text, size, "%s/%s", dir, name);
	path->next = kept_paths;
	kept_paths = path;
	return path->text;
}

const char *scratch_dir(void)
{
	/* libcheck forks for each test, so each starts without one. */
	static const char *dir;

	if (!dir)
		dir = mkdtemp(kept_join(scratch_root, "XXXXXX"));
	ck_assert_msg(dir, "cannot make a directory in %s", scratch_root);
	return dir;
}

const char *scratch_path(const char *name)
{
	return kept_join(scratch_dir(), name);
}

const char *scratch_file(const char *name, const void *data, size_t size)
{
	const char *path = scratch_path(name);
	FILE *file = fopen(path, "we");

	ck_assert_msg(file, "cannot create %s", path);
	if (size)
		ck_assert_uint_eq(fwrite(data, 1, size, file), size);
	ck_assert_int_eq(fclose(file), 0);
	return path;
}

void add_test_unless(const char *obstacle, TCase *tests, const TTest *test)
{
	if (!obstacle) {
		tcase_add_test(tests, test);
		return;
	}
	printf("skipped %s: %s\n", test->name, obstacle);
	fprintf(skips, "ok - %s # SKIP %s\n", test->name, obstacle);
	fflush(NULL);
}

/* libcheck knows no skips, so they follow what it has logged. */
static bool log_skips(const char *text)
{
	const char *path = getenv("CK_TAP_LOG_FILE_NAME");

	if (!path)
		return true;

	FILE *log = fopen(path, "ae");

	if (log)
		fputs(text, log);
	return log && !fclose(log);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

int main(void)
{
	const char *tmp = getenv("TMPDIR");
	SRunner *runner;
	size_t skipped_size;
	int ran, failed;

	snprintf(scratch_root, sizeof(scratch_root), "%s/hprof-unit-XXXXXX", tmp ? tmp : "/tmp");
	if (!mkdtemp(scratch_root)) {
		perror(scratch_root);
		return EXIT_FAILURE;
	}
	setenv("CK_DEFAULT_TIMEOUT", TIMEOUT_SECONDS, 0);

	skips = open_memstream(&skipped, &skipped_size);
	if (!skips)
		abort();
	runner = srunner_create(test_suite());
	fclose(skips);
	srunner_run_all(runner, CK_ENV);
	ran = srunner_ntests_run(runner);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	failed += !log_skips(skipped);

	nftw(scratch_root, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
	return ran && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
