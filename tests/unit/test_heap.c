// SPDX-License-Identifier: GPL-2.0-only
/* A heap's accounts, against a model that copies them all at each new peak. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "recorder/heap_book.h"

#define ADDRESSES 200
#define ACCOUNTS 7
#define STEPS 5000

struct model {
	struct {
		uint64_t size, account;
	} blocks[ADDRESSES];
	uint64_t allocated[ACCOUNTS], live[ACCOUNTS], at_peak[ACCOUNTS];
	uint64_t peak;
};

static void model_set(struct model *model, size_t address, uint64_t account, uint64_t size)
{
	uint64_t total = 0;

	model->live[model->blocks[address].account] -= model->blocks[address].size;
	model->blocks[address].size = size;
	model->blocks[address].account = account;
	model->live[account] += size;
	model->allocated[account] += size;
	for (size_t i = 0; i < ACCOUNTS; i++)
		total += model->live[i];
	if (total > model->peak) {
		model->peak = total;
		memcpy(model->at_peak, model->live, sizeof(model->live));
	}
}

START_TEST(accounts_match_the_model_at_every_step)
{
	struct heap_book book = { 0 };
	struct model model = { 0 };
	unsigned int seed = _i;

	for (int step = 0; step < STEPS; step++) {
		size_t address = rand_r(&seed) % ADDRESSES;
		uint64_t key = rand_r(&seed) % ACCOUNTS, size = rand_r(&seed) % 1000;

		if (rand_r(&seed) % 2) {
			REQUIRE(!heap_book_add(&book, key, 0, address, size, size));
			model_set(&model, address, key, size);
		} else {
			heap_book_remove(&book, address);
			model_set(&model, address, key, 0);
		}
		vector_for_each(account, &book.accounts)
			REQUIRE(account->allocated.bytes == model.allocated[account->key] &&
				account->live.bytes == model.live[account->key] &&
				heap_book_at_peak(&book, account).bytes ==
					model.at_peak[account->key]);
	}
	ck_assert_uint_eq(book.accounts.count, ACCOUNTS);
	ck_assert_uint_eq(book.peak_bytes, model.peak);
	ck_assert_uint_le(book.blocks.count, ADDRESSES);
	heap_book_free(&book);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("heap");
	TCase *tests = tcase_create("book");

	tcase_add_loop_test(tests, accounts_match_the_model_at_every_step, 0, 8);
	suite_add_tcase(suite, tests);
	return suite;
}
