// SPDX-License-Identifier: GPL-2.0-only
/* Whatever a program writes on its board, the recording is readable, nested and balanced. */
#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "recorder/regions.h"

#define LANES 2
#define LANE_BYTES (BOARD_STACK_BYTES + BOARD_MIN_RING_BYTES)
#define FILE_BYTES (BOARD_SIZE + LANES * LANE_BYTES)

/* The input is a series of steps: one of these for a lane, a length, and that many bytes. */
enum step {
	STEP_APPEND,
	STEP_SYNC, /* the bytes follow the session's number, which no input could know */
	STEP_DEFINE,
	STEP_SCRIBBLE,
	STEP_NEW_OWNER,
	STEP_REPLAY,
	STEP_PAUSE,
	STEP_SEGMENT,
	STEP_MARK,
	STEPS
};

struct rig {
	struct board *board;
	struct images images;
	struct embedder embedder;
	struct tasks tasks;
	struct stacks stacks;
	struct regions regions;
	struct buffer file;
};

static void must(const struct error *error)
{
	assert(!error);
}

static void append(struct rig *rig, unsigned int lane, const uint8_t *bytes, size_t size)
{
	uint8_t *ring = (uint8_t *)rig->board + BOARD_SIZE + lane * LANE_BYTES + BOARD_STACK_BYTES;

	for (size_t i = 0; i < size; i++)
		ring[rig->board->slots[lane].head++ % BOARD_MIN_RING_BYTES] = bytes[i];
}

static void define(struct board *board, uint32_t number, const char *name)
{
	struct board_definition *fresh = (void *)&board->definitions[board->definition_bytes];

	*fresh = (struct board_definition){ .number = number,
					    .name_size = strlen(name),
					    .kind = number % HPROF_REGION_KINDS };
	memcpy(fresh->text, name, fresh->name_size + 1);
	board->definition_bytes += board_definition_size(fresh->name_size, 0);
}

static void replay(struct rig *rig)
{
	must(regions_drain(&rig->regions));
	must(regions_replay(&rig->regions, monotonic_ns()));
}

static void take_step(struct rig *rig, struct cursor *input)
{
	const unsigned int choice = cursor_u8(input), lane = choice / STEPS % LANES;
	const size_t size = cursor_u8(input);
	const uint8_t *bytes = cursor_bytes(input, size);
	struct board *board = rig->board;
	uint8_t sync[2 + VARINT_MAX_BYTES] = { RING_SYNC };

	if (!bytes)
		return;
	switch (choice % STEPS) {
	case STEP_SYNC:
		append(rig, lane, sync, varint_encode(sync + 2, board->session) - sync);
		__attribute__((fallthrough));
	case STEP_APPEND:
		append(rig, lane, bytes, size);
		break;
	case STEP_DEFINE:
		memcpy(&board->definitions[board->definition_bytes], bytes, size);
		board->definition_bytes += size;
		break;
	case STEP_SCRIBBLE:
		memcpy(&board->slots[lane], bytes, MIN(size, offsetof(struct board_slot, tid)));
		break;
	case STEP_NEW_OWNER:
		board->slots[lane].owner++;
		board->slots[lane].tid += LANES;
		break;
	case STEP_PAUSE:
		replay(rig);
		must(regions_suspend(&rig->regions, lane, monotonic_ns()));
		break;
	case STEP_SEGMENT:
		must(regions_write_sums(&rig->regions, monotonic_ns(), false));
		must(writer_flush(rig->images.writer, WRITER_END_SEGMENT, 0, &rig->file));
		rig->images.segment++;
		stacks_forget(&rig->stacks);
		break;
	case STEP_MARK:
		must(regions_mark(&rig->regions, getpid(),
				  &(struct board_message){ .request = BOARD_BEGIN + lane,
							   .flags = size,
							   .text = { (char)('a' + size % 3) } }));
		break;
	default:
		replay(rig);
	}
}

struct checker {
	VECTOR(uint32_t) tids; /* by number */
	struct map depths;     /* by ID, plus one */
	size_t open;
};

static struct error *on_segment(void *context)
{
	((struct checker *)context)->tids.count = 0;
	return NULL;
}

static struct error *on_thread(void *context, const struct recording_thread *thread)
{
	TRY_ALLOC(vector_push(&((struct checker *)context)->tids, thread->tid));
	return NULL;
}

static struct error *on_trace(void *context, const struct recording_trace_event *events,
			      size_t count)
{
	struct checker *checker = context;

	for (const struct recording_trace_event *event = events; event < events + count; event++) {
		const uint32_t tid = checker->tids.items[event->thread - 1];
		const int step =
			(event->kind == HPROF_TRACE_ENTER) - (event->kind == HPROF_TRACE_LEAVE);
		const uint64_t depth = (map_get(&checker->depths, tid, 0) ?: 1) + step;

		assert(depth);
		checker->open += step;
		TRY_ALLOC(map_put(&checker->depths, tid, 0, depth));
	}
	return NULL;
}

static void check(const struct buffer *file)
{
	static const struct recording_visitor visitor = { .segment = on_segment,
							  .thread = on_thread,
							  .trace = on_trace };
	SCOPED(drop_fd) int nothing = open("/dev/null", O_RDONLY);
	struct checker checker = { 0 };
	struct recording_summary summary;

	must(recording_read_rest(file, nothing, "the recording", &visitor, &checker, &summary));
	assert(!checker.open && !*summary.warning);
	vector_free(&checker.tids);
	map_free(&checker.depths);
}

static struct board *make_board(int fd)
{
	if (ftruncate(fd, FILE_BYTES) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		abort();

	struct board *board = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	board->magic = BOARD_MAGIC;
	board->pid = getpid();
	board->slot_count = LANES;
	for (unsigned int lane = 0; lane < LANES; lane++)
		board->slots[lane] = (struct board_slot){ .offset = BOARD_SIZE + lane * LANE_BYTES,
							  .ring_bytes = BOARD_MIN_RING_BYTES,
							  .owner = 1,
							  .tid = lane + 1 };
	for (uint32_t number = 1; number <= 4; number++)
		define(board, number, &"abcd"[number - 1]);
	return board;
}

static void thread_ends(UNUSED struct tasks *tasks, UNUSED struct thread *thread)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct trace_request request = { .keeps_events = true,
						      .counters = { { .name = "counter" } },
						      .counter_count = 1 };
	static const struct recording_event event = { .name = "event" };
	static struct source source;
	SCOPED(drop_fd) int fd = memfd_create(BOARD_NAME, MFD_ALLOW_SEALING);
	struct rig rig = { .board = make_board(fd) };

	must(images_init(&rig.images, &source, NULL, &rig.embedder));
	must(writer_open(&(struct recording_run){ .events = &event, .event_count = 1 },
			 &rig.images.writer));
	must(stacks_init(&rig.stacks, &rig.images));
	rig.tasks = (struct tasks){ .images = &rig.images, .thread_ends = thread_ends };
	regions_init(&rig.regions, &rig.tasks, &rig.stacks, &request, "", false);
	must(regions_adopt(&rig.regions, fd, getpid()));
	assert(rig.board->session);

	for (struct cursor input = cursor_over(bytes, size); cursor_left(&input);)
		take_step(&rig, &input);
	replay(&rig);
	must(regions_end(&rig.regions, monotonic_ns()));
	must(writer_flush(rig.images.writer, WRITER_END_RECORDING, 0, &rig.file));
	check(&rig.file);

	struct writer *writer = rig.images.writer;

	regions_free(&rig.regions);
	tasks_free(&rig.tasks);
	stacks_free(&rig.stacks);
	images_free(&rig.images);
	writer_close(writer);
	buffer_free(&rig.file);
	munmap(rig.board, FILE_BYTES);
	return 0;
}
