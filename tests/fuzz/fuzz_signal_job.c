// SPDX-License-Identifier: GPL-2.0-only
/* Whatever a job sends, or writes in its channel, the recorder gets valid records in time order. */
#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "recorder/validate.h"
#include "source/signal_job.h"

#define RING_BYTES (4 * KIB)
#define CHANNEL_BYTES (sizeof(struct signal_channel) + RING_BYTES)

/* The input is a series of steps: one of these, a length in words, and that many words. */
enum step {
	STEP_APPEND,
	STEP_SCRIBBLE,
	STEP_PARK,
	STEP_SEND,
	STEP_ROUND,
	STEPS
};

struct checker {
	struct source_sink sink;
	uint64_t time_ns, samples;
};

static struct error *check(struct source_sink *sink, UNUSED unsigned int stream,
			   const void *records, size_t size)
{
	struct checker *checker = container_of(sink, struct checker, sink);

	for (size_t at = 0; at < size;) {
		const struct hprof_record *record = (const void *)((const uint8_t *)records + at);

		assert(validate_record(record, size - at, 1));
		assert(record->time_ns >= checker->time_ns);
		checker->time_ns = record->time_ns;
		checker->samples += record->type == HPROF_RECORD_SAMPLE;
		at += record->size;
	}
	return NULL;
}

static void must(const struct error *error)
{
	assert(!error);
}

static void send_message(struct signal_job *job, uint32_t type, const uint8_t *body, size_t size,
			 int fd)
{
	const struct signal_message message = { .type = type, .pid = 1, .detail = size % 16 };
	SCOPED(drop_memory) uint8_t *bytes = malloc(sizeof(message) + size);
	struct signal_letter letter = { getpid(), bytes, sizeof(message) + size, { 0 } };

	memcpy(bytes, &message, sizeof(message));
	/* No path begins with a slash, so none of this machine's files is looked at. */
	for (size_t i = 0; i < size; i++)
		bytes[sizeof(message) + i] = body[i] == '/' ? '_' : body[i];
	memset(letter.fds, -1, sizeof(letter.fds));
	letter.fds[0] = fd;
	must(signal_job_receive(job, &letter));
}

static void run_round(struct signal_job *job, struct checker *checker)
{
	uint64_t now_ns = monotonic_ns();

	signal_job_find_ended(job);
	must(signal_job_drain(job, now_ns));
	must(signal_job_deliver(job, now_ns, &checker->sink));
}

static void take_step(struct cursor *input, struct signal_job *job, struct signal_channel *channel,
		      struct checker *checker)
{
	unsigned int choice = cursor_u8(input);
	size_t size = cursor_u8(input) * sizeof(uint64_t);
	const uint8_t *bytes = cursor_bytes(input, size);

	if (!bytes || choice % STEPS == STEP_ROUND) {
		run_round(job, checker);
	} else if (choice % STEPS == STEP_APPEND) {
		for (size_t i = 0; i < size; i++)
			channel->ring[channel->head++ % RING_BYTES] = bytes[i];
	} else if (choice % STEPS == STEP_SCRIBBLE) {
		memcpy((uint64_t *)channel + choice / STEPS, bytes, size);
	} else if (choice % STEPS == STEP_PARK) {
		memcpy(channel->parked, bytes, size);
		channel->park_count++;
		channel->reported_ns = 0;
	} else {
		send_message(job, choice / STEPS, bytes, size, -1);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct signal_settings settings = {
		.period = 1,
		.driver = SIGNAL_DRIVER_WALL_TIMERS,
		.ring_bytes = RING_BYTES,
		.stacks = true,
	};
	SCOPED(signal_tables_close) struct signal_tables tables;
	SCOPED(drop_files) struct files *files = NULL;
	SCOPED(drop_fd) int fd = memfd_create("channel", MFD_ALLOW_SEALING);
	struct checker checker = { .sink.deliver = check };

	must(signal_tables_open(&tables));
	must(files_create(1, &files));
	if (ftruncate(fd, CHANNEL_BYTES) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		abort();

	SCOPED(signal_job_free)
	struct signal_job job = { .settings = &settings, .files = files, .tables = &tables };
	struct signal_channel *channel =
		mmap(NULL, CHANNEL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	channel->magic = SIGNAL_MAGIC;
	send_message(&job, SIGNAL_MESSAGE_EXEC, NULL, 0, -1);
	send_message(&job, SIGNAL_MESSAGE_CHANNEL, NULL, 0, fd);
	for (struct cursor input = cursor_over(bytes, size); cursor_left(&input);)
		take_step(&input, &job, channel, &checker);
	munmap(channel, CHANNEL_BYTES);
	drop_fd(&fd);
	run_round(&job, &checker);
	run_round(&job, &checker);
	assert(checker.samples == job.totals.stored);
	return 0;
}
