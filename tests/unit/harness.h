/* SPDX-License-Identifier: GPL-2.0-only */
/* What every libcheck program shares. Tests run from the top of the source tree. */
#pragma once

#include <check.h>
#include <stddef.h>

/* For inner loops: libcheck's assertions cost a system call each, even when they hold. */
#define REQUIRE(condition) ((condition) ? (void)0 : (void)ck_abort_msg("%s", #condition))

/* Each test_NAME.c defines this; the harness has main(). */
Suite *test_suite(void);

/* Adds the test, or with an `obstacle`, which says why it cannot run here, counts it as skipped. */
void add_test_unless(const char *obstacle, TCase *tests, const TTest *test);

/* The running test's own directory: empty at first, and removed when the program ends. */
const char *scratch_dir(void);

/* The path of @name in scratch_dir(). The harness owns the string. */
const char *scratch_path(const char *name);

/* Writes @size bytes to scratch_path(@name), and returns that path. */
const char *scratch_file(const char *name, const void *data, size_t size);
