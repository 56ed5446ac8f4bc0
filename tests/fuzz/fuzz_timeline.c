// SPDX-License-Identifier: GPL-2.0-only
/* The timeline and the balance, of recordings whose times, clocks and nesting are absurd. */
#include <sys/mman.h>

#include "base/file.h"
#include "recording/writer.h"
#include "web/route.h"

#define REGIONS 3
#define EVENTS 3

struct script {
	const uint8_t *at, *end;
	struct writer *writer;
	uint32_t thread, stack;
};

static uint8_t next(struct script *script)
{
	return script->at < script->end ? *script->at++ : 0;
}

static uint64_t next_time(struct script *script)
{
	static const uint64_t bases[] = { 0, 1000000000, INT64_MAX - 32, UINT64_MAX - 63 };
	const uint8_t byte = next(script);

	return bases[byte / 64] + byte % 64;
}

static void take_step(struct script *script)
{
	const uint8_t step = next(script), choice = step / 8;
	const uint64_t time_ns = next_time(script), figure = next_time(script);
	struct writer *writer = script->writer;
	uint32_t frame, unused;
	bool is_new;

	if (step % 8 == 0) {
		script->thread = writer_put_thread(
			writer, &(struct recording_thread){ 1 + choice % 3, 1 + choice / 8, "p",
							    .name = "t" });
	} else if (step % 8 == 1) {
		frame = writer_intern_frame(
			writer, &(struct recording_frame){ 1, .offset = choice }, &is_new);
		script->stack = writer_intern_stack(writer, script->stack, &frame, 1, &unused);
	} else if (step % 8 == 2) {
		writer_put_rank(writer,
				&(struct recording_rank){ 1 + choice % 3, choice / 8, 4, 1 });
	} else if (step % 8 == 3) {
		writer_put_clock_offset(writer,
					&(struct recording_clock_offset){ 1 + choice % 3, time_ns,
									  (int64_t)figure, 1 });
	} else if (step % 8 < 6) {
		writer_put_trace_event(writer, &(struct recording_trace_event){
						       .time_ns = time_ns,
						       .thread = script->thread,
						       .kind = choice % (HPROF_TRACE_GAP + 1),
						       .is_cut = figure % 2,
						       .region = 1 + choice / 8 % REGIONS });
	} else {
		writer_put_sample(writer, &(struct recording_sample){ .time_ns = time_ns,
								      .weight = figure >> choice,
								      .thread = script->thread,
								      .stack = script->stack,
								      .event = choice % EVENTS });
	}
}

static struct error *write_recording(struct script *script, int fd)
{
	static const struct recording_event events[EVENTS] = {
		{ "cycles", "events", .period = 1, .part_of = "" },
		{ "cpu-clock", "ns", .frequency_hz = 1, .part_of = "" },
		{ "off-cpu", "ns", .off_cpu = true, .part_of = "" },
	};
	struct recording_run run = { .events = events, .event_count = EVENTS };
	SCOPED(buffer_free) struct buffer bytes = { 0 };
	SCOPED(drop_writer) struct writer *writer = NULL;

	run.start_ns = next_time(script);
	run.start_wall_ns = next_time(script);
	TRY(writer_open(&run, &writer));
	script->writer = writer;
	script->thread =
		writer_put_thread(writer, &(struct recording_thread){ 1, 1, "p", .name = "t" });
	for (uint32_t kind = 0; kind < REGIONS; kind++)
		writer_put_region(writer, &(struct recording_region){ kind + 1, kind, "r", "", 0 });
	while (script->at < script->end)
		take_step(script);
	TRY(writer_flush(writer, WRITER_END_RECORDING, 1, &bytes));
	return file_write_fd(fd, "memory", bytes.bytes, bytes.size);
}

static struct error *answer_all(const char *path)
{
	static const char *const requests[][2] = {
		{ "timeline", "columns=7" },
		{ "timeline", "columns=3&rows=2&layer=functions&by=thread&depth=2&from=1&to=1.1" },
		{ "ranks", "" },
		{ "ranks", "by=thread&self=1&time=0,1" },
	};
	SCOPED(served_free) struct served served = { .side_count = 1 };
	struct served_side *side = served.sides;

	side->paths = &path;
	side->path_count = 1;
	TRY(profile_load(&side->profile, path, &side->load));
	TRY(served_finish_side(side));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		SCOPED(buffer_free) struct buffer answer = { 0 };

		error_free(route_answer(&served, requests[i][0], requests[i][1], &answer));
	}
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	SCOPED(drop_fd) int recording = memfd_create("recording", 0);
	struct script script = { bytes, .end = bytes + size };
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", recording);
	if (write_recording(&script, recording))
		abort();
	error_free(answer_all(path));
	return 0;
}
