// SPDX-License-Identifier: GPL-2.0-only
/* The merge of streams and the address space, each against a plain model. */
#include <stdlib.h>

#include "harness.h"
#include "recorder/order.h"
#include "recorder/space.h"

#define SEEDS 20
#define STREAMS 7
#define PAGES 64
#define IMAGES 4

/* Releases what is due, checking that time never goes back, and returns how many there were. */
static size_t release(struct order *order, uint64_t limit_ns, uint64_t *last_ns)
{
	const struct hprof_record *record;
	struct order_run run;
	size_t count = 0;

	while (order_next_run(order, limit_ns, &run)) {
		for (; (record = order_run_peek(&run)); count++) {
			ck_assert_uint_ge(record->time_ns, *last_ns);
			ck_assert_uint_le(record->time_ns, limit_ns);
			*last_ns = record->time_ns;
			order_run_skip(&run, record);
		}
		order_end_run(order, &run);
	}
	return count;
}

START_TEST(every_record_is_released_once_and_in_order)
{
	unsigned int seed = _i;
	uint64_t clocks[STREAMS] = { 0 }, last_ns = 0;
	size_t added = 0, released = 0;
	struct order order;

	ck_assert_ptr_null(order_init(&order, STREAMS));
	for (int round = 0; round < 300; round++) {
		unsigned int stream = rand_r(&seed) % STREAMS, count = rand_r(&seed) % 8;
		struct hprof_record records[8];

		for (unsigned int i = 0; i < count; i++)
			records[i] = (struct hprof_record){
				.size = sizeof(records[i]),
				.time_ns = clocks[stream] += rand_r(&seed) % 5,
			};
		ck_assert_ptr_null(order_add(&order, stream, records, count * sizeof(*records),
					     clocks[stream]));
		added += count;
		released += release(&order, order_complete_ns(&order), &last_ns);
	}
	ck_assert_uint_gt(released, added / 2);
	ck_assert_uint_eq(released + release(&order, UINT64_MAX, &last_ns), added);
	ck_assert_uint_eq(order.queued_bytes, 0);
	order_free(&order);
}
END_TEST

struct page {
	struct recorded_image *image;
	uint64_t offset;
};

static void compare(const struct space *space, const struct page *model)
{
	for (uint64_t page = 0; page < PAGES; page++) {
		const struct mapping *mapping = space_find(space, page);

		ck_assert_ptr_eq(mapping ? mapping->image : NULL, model[page].image);
		if (mapping)
			ck_assert_uint_eq(mapping_offset(mapping, page), model[page].offset);
	}
}

START_TEST(a_mapping_replaces_what_it_overlaps_and_spares_shared_copies)
{
	unsigned int seed = _i;
	struct images images = { 0 };
	struct recorded_image files[IMAGES] = { [0 ... IMAGES - 1] = { .holders = 1 } };
	struct page model[PAGES] = { 0 }, older_model[PAGES] = { 0 };
	struct space *space = NULL, *older = NULL;

	for (int round = 0; round < 40; round++) {
		uint64_t start = rand_r(&seed) % PAGES, length = rand_r(&seed) % 12;
		const struct mapping mapping = { start, MIN(start + length, PAGES),
						 rand_r(&seed) % 3,
						 &files[rand_r(&seed) % IMAGES] };

		if (round % 8 == 0) {
			space_leave(&older, &images);
			older = space_share(space);
			memcpy(older_model, model, sizeof(model));
		}
		ck_assert_ptr_null(space_map(&space, &images, &mapping));
		for (uint64_t page = start; page < mapping.end; page++)
			model[page] = (struct page){ mapping.image, mapping.offset + page - start };
		compare(space, model);
		compare(older, older_model);
	}
	space_leave(&space, &images);
	space_leave(&older, &images);
	for (int i = 0; i < IMAGES; i++)
		ck_assert_uint_eq(files[i].holders, 1);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("order");
	TCase *tests = tcase_create("properties");

	tcase_add_loop_test(tests, every_record_is_released_once_and_in_order, 0, SEEDS);
	tcase_add_loop_test(tests, a_mapping_replaces_what_it_overlaps_and_spares_shared_copies, 0,
			    SEEDS);
	suite_add_tcase(suite, tests);
	return suite;
}
