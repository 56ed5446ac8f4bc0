// SPDX-License-Identifier: GPL-2.0-only
/* What a process's board may cost the recorder, and when one may be taken. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "harness.h"
#include "recorder/regions.h"

#define FILE_BYTES (BOARD_SIZE + BOARD_STACK_BYTES + BOARD_MAX_RING_BYTES)

static struct images images;
static struct tasks tasks;
static struct stacks stacks;
static struct regions regions;
static char said[1024];

static void warn(const char *text)
{
	snprintf(said, sizeof(said), "%s", text);
}

static void start_recorder(void)
{
	static const struct trace_request request;
	static const struct recording_event event = { .name = "event" };
	static struct source source;
	static struct embedder embedder;

	REQUIRE(!images_init(&images, &source, NULL, &embedder));
	REQUIRE(!writer_open(&(struct recording_run){ .events = &event, .event_count = 1 },
			     &images.writer));
	REQUIRE(!stacks_init(&stacks, &images));
	tasks.images = &images;
	regions_init(&regions, &tasks, &stacks, &request, "", false);
	regions.book.warn = warn;
	*said = 0;
}

/* Its one ring is of the largest size, and has never been written. */
static struct board *make_board(int *fd, uint32_t pid)
{
	*fd = memfd_create(BOARD_NAME, MFD_ALLOW_SEALING);
	REQUIRE(!ftruncate(*fd, FILE_BYTES) && !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK));

	struct board *board = mmap(NULL, BOARD_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);

	board->magic = BOARD_MAGIC;
	board->pid = pid;
	board->slot_count = 1;
	board->slots[0] = (struct board_slot){
		.offset = BOARD_SIZE, .ring_bytes = BOARD_MAX_RING_BYTES, .owner = 1, .tid = pid
	};
	return board;
}

static struct board *adopt(int *fd, uint32_t pid)
{
	struct board *board = make_board(fd, pid);

	REQUIRE(!regions_adopt(&regions, *fd, pid));
	return board;
}

START_TEST(a_search_leaves_a_board_until_its_process_has_offered_it)
{
	int fd;
	struct board *board = make_board(&fd, getpid());

	ck_assert(!board_is_ready(fd, getpid()));
	board->was_offered = true;
	ck_assert(board_is_ready(fd, getpid()));
}
END_TEST

START_TEST(the_recorder_fills_no_hole_in_a_ring)
{
	struct stat before, after;
	int fd;

	start_recorder();
	adopt(&fd, getpid())->slots[0].head = 8 * MIB;
	fstat(fd, &before);
	REQUIRE(!regions_drain(&regions));
	fstat(fd, &after);
	ck_assert_uint_eq(regions.queued_bytes, 8 * MIB);
	ck_assert_int_eq(after.st_blocks, before.st_blocks);
	regions_free(&regions);
}
END_TEST

START_TEST(a_user_past_the_ration_costs_no_other_user_anything)
{
	struct board *boards[3];
	int fd;

	start_recorder();
	regions.rations_others = true;
	for (uint32_t i = 0; i < ARRAY_SIZE(boards); i++) {
		const uint32_t pid = i + 1;

		boards[i] = adopt(&fd, pid);
		((struct board_view *)map_get_pointer(&regions.boards_by_pid, pid, 0))->user =
			geteuid() + 1 + i / 2;
	}
	boards[0]->slots[0].head = boards[2]->slots[0].head = MIB;
	boards[1]->slots[0].head = 65 * MIB;
	REQUIRE(!regions_drain(&regions));
	ck_assert_uint_eq(regions.queued_bytes, 2 * MIB);
	ck_assert(boards[0]->session && !boards[1]->session && boards[2]->session);
	ck_assert_ptr_nonnull(strstr(said, "come at more than 8 MiB/s"));
	regions_free(&regions);
}
END_TEST

START_TEST(boards_leave_the_recorder_most_of_its_descriptors)
{
	struct rlimit files;
	int fd, taken = 0;

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, files.rlim_max });
	start_recorder();
	for (uint32_t pid = 1; pid <= 64; pid++) {
		taken += !!adopt(&fd, pid)->session;
		close(fd);
	}
	ck_assert_int_eq(taken, 16);
	ck_assert_ptr_nonnull(strstr(said, "more than 16 processes use regions at once"));
	regions_free(&regions);
	setrlimit(RLIMIT_NOFILE, &files);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("boards");
	TCase *tests = tcase_create("limits");

	tcase_add_test(tests, a_search_leaves_a_board_until_its_process_has_offered_it);
	tcase_add_test(tests, the_recorder_fills_no_hole_in_a_ring);
	tcase_add_test(tests, a_user_past_the_ration_costs_no_other_user_anything);
	tcase_add_test(tests, boards_leave_the_recorder_most_of_its_descriptors);
	suite_add_tcase(suite, tests);
	return suite;
}
