/* SPDX-License-Identifier: GPL-2.0-only */
/* Records for the rig's source to deliver. */
#pragma once

#include "recorder_rig.h"

#define A 0x10000
#define B 0x20000
#define C 0x30000

#define FRAMES(...) (const __u64[]){ __VA_ARGS__ }, sizeof((__u64[]){ __VA_ARGS__ }) / sizeof(__u64)
#define HEADER(of, kind, time)                                                     \
	{                                                                          \
		.size = sizeof(of), .type = HPROF_RECORD_##kind, .time_ns = (time) \
	}

static inline void emit(unsigned int stream, const struct hprof_record *record)
{
	struct error *error = rig.sink->deliver(rig.sink, stream, record, record->size);

	if (error)
		expect_success(error);
}

static inline void watermark(unsigned int stream, uint64_t time)
{
	emit(stream, &(struct hprof_record)HEADER(struct hprof_record, WATERMARK, time));
}

static inline void exec_as(unsigned int stream, uint64_t time, uint32_t pid, const char *name)
{
	struct hprof_name exec = { HEADER(exec, EXEC, time), pid, pid, "" };

	snprintf(exec.name, sizeof(exec.name), "%s", name);
	emit(stream, &exec.record);
}

/* The file's number follows from its name's first letter. */
static inline void map_flagged(unsigned int stream, uint64_t time, uint32_t pid, uint64_t at,
			       const char *name, uint16_t flags)
{
	struct {
		struct hprof_map map;
		char path[32];
	} record = { .map = { HEADER(record, MAP, time), pid, pid, at, at + CODE_SIZE,
			      .file = HPROF_FILE_FIRST + name[0], .path_at = sizeof(record.map) } };

	snprintf(record.path, sizeof(record.path), "/%s", name);
	record.map.record.flags = flags;
	emit(stream, &record.map.record);
}

static inline void map(unsigned int stream, uint64_t time, uint32_t pid, uint64_t at,
		       const char *name)
{
	map_flagged(stream, time, pid, at, name, 0);
}

static inline void fork_as(unsigned int stream, uint64_t time, uint32_t pid, uint32_t parent)
{
	struct hprof_fork fork = { HEADER(fork, FORK, time), pid, pid, parent, parent };

	emit(stream, &fork.record);
}

static inline void send_sample(unsigned int stream, const struct hprof_sample *head,
			       const __u64 *frames, size_t count)
{
	__u64 room[32];
	struct hprof_sample *sample = (void *)room;

	*sample = *head;
	sample->record.type = HPROF_RECORD_SAMPLE;
	sample->record.size = sizeof(*sample) + count * sizeof(*frames);
	sample->tid = sample->pid;
	sample->stop = HPROF_STOP_ROOT;
	while (sample->kernel_frames < count && frames[sample->kernel_frames] >= KERNEL_AT)
		sample->kernel_frames++;
	sample->user_frames = count - sample->kernel_frames;
	memcpy(sample->frames, frames, count * sizeof(*frames));
	emit(stream, &sample->record);
}

static inline void sample_keeping(unsigned int stream, uint64_t time, uint32_t pid, uint16_t kept,
				  const __u64 *frames, size_t count)
{
	send_sample(stream,
		    &(struct hprof_sample){
			    .record.time_ns = time, .pid = pid, .weight = 2, .kept_frames = kept },
		    frames, count);
}

static inline void sample(unsigned int stream, uint64_t time, uint32_t pid, const __u64 *frames,
			  size_t count)
{
	sample_keeping(stream, time, pid, 0, frames, count);
}

static inline void leave_cpu(uint64_t time, uint64_t switches, uint16_t flags)
{
	send_sample(0,
		    &(struct hprof_sample){ .record = { .flags = flags, .time_ns = time },
					    .pid = 5,
					    .weight = switches,
					    .event = WAIT_EVENT },
		    FRAMES(KERNEL_AT, A));
}

static inline void switch_record(uint16_t type, uint64_t time, uint64_t switches)
{
	struct hprof_switch record = { { sizeof(record), type, 0, time }, 5, 5, switches };

	emit(1, &record.record);
}

/* Process 5, "job", with `main` at A and `old` at B. */
static inline void start_job(void)
{
	rig_open();
	exec_as(0, 1, 5, "job");
	map(0, 2, 5, A, "main");
	map(0, 3, 5, B, "old");
}
