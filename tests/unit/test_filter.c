// SPDX-License-Identifier: GPL-2.0-only
/* The matcher and the compiled rules, against fnmatch() over the rules in their order. */
#include <fnmatch.h>

#include "harness.h"
#include "recorder/filter_file.h"

#define SEEDS 8
#define RULES 12
#define TEXT_SIZE 128

static const char *const pattern_parts[] = { "a",   "b",    "c",	   "a",	    "*",
					     "?",   "[ab]", "[!a]",	   "[a-b]", "[]a]",
					     "\\*", "\\ ",  "[^]b]",	   "[\\]]", "[a-]",
					     "]",   "\\[]", "[[:punct:]c]" };
static const char *const name_parts[] = { "a", "b", "c", "a", "b", "*", " ", "]", "[]", "-" };

static void make_text(char *to, const char *const *parts, size_t count, unsigned int *seed)
{
	for (int left = 1 + rand_r(seed) % 4; left; left--)
		to = stpcpy(to, parts[rand_r(seed) % count]);
}

START_TEST(the_last_rule_that_fnmatch_accepts_holds)
{
	unsigned int seed = _i, excluded = 0;

	for (int round = 0; round < 100; round++) {
		SCOPED(buffer_free) struct buffer text = { 0 };
		SCOPED(filter_free) struct filter filter = { 0 };
		char patterns[RULES][TEXT_SIZE], name[TEXT_SIZE];

		buffer_printf(&text, "SCOREP_REGION_NAMES_BEGIN\n");
		for (int i = 0; i < RULES; i++) {
			make_text(patterns[i], pattern_parts, ARRAY_SIZE(pattern_parts), &seed);
			buffer_printf(&text, "%s %s\n", i % 2 ? "EXCLUDE" : "INCLUDE", patterns[i]);
		}
		buffer_printf(&text, "SCOREP_REGION_NAMES_END");
		REQUIRE(!filter_parse(&filter, "made", text.bytes, text.size));
		for (int trial = 0; trial < 50; trial++) {
			bool expected = false;

			make_text(name, name_parts, ARRAY_SIZE(name_parts), &seed);
			for (int i = 0; i < RULES; i++)
				expected = fnmatch(patterns[i], name, 0) ? expected : i % 2;
			REQUIRE(filter_excludes(filter_rules_of(&filter),
						&(struct filter_names){ .spellings = { name } }) ==
				expected);
			excluded += expected;
		}
	}
	ck_assert_uint_gt(excluded, 100);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("filter");
	TCase *tests = tcase_create("properties");

	tcase_add_loop_test(tests, the_last_rule_that_fnmatch_accepts_holds, 0, SEEDS);
	suite_add_tcase(suite, tests);
	return suite;
}
