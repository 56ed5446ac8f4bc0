// SPDX-License-Identifier: GPL-2.0-only
/* The layouts are those in <linux/perf_event.h>. */
#include "source/perf_decode.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "source/perf_registers.h"

#define MAX_REMEMBERED_TASKS 65536

/* The kernel's own mark for a task that has no ID any more. */
#define NO_TASK UINT32_MAX

static struct perf_event_header read_header(struct cursor *record)
{
	struct perf_event_header header;

	header.type = cursor_u32(record);
	header.misc = cursor_u16(record);
	header.size = cursor_u16(record);
	return header;
}

/*
 * The kernel reads the clock before it takes room in the ring, so a record can be overtaken. Moving
 * it forward is safe: its thread did nothing else until it was written.
 */
static uint64_t advance(struct perf_stream *stream, uint64_t time_ns)
{
	stream->time_ns = MAX(stream->time_ns, time_ns);
	return stream->time_ns;
}

static uint64_t take_time(struct perf_stream *stream, struct cursor *record)
{
	return advance(stream, cursor_u64(record) + stream->clock_offset_ns);
}

static bool remember(struct map *tasks, uint64_t key, uint64_t subkey, uint64_t value)
{
	if (tasks->count >= MAX_REMEMBERED_TASKS)
		map_clear(tasks);
	return map_put(tasks, key, subkey, value);
}

/* Listens to the first counter that fires for each thread, CPU and event. */
static struct error *choose_twin(struct perf_decoder *decoder, const struct hprof_sample *sample,
				 uint64_t id, bool *wanted)
{
	uint64_t place = (uint64_t)sample->tid << 32 | (uint64_t)sample->cpu << 8 | sample->event;
	uint64_t birth_ns = map_get(&decoder->births, sample->tid, 0);
	uint64_t chosen = map_get(&decoder->chosen, place, birth_ns);

	*wanted = !chosen || chosen == id;
	if (!chosen && id)
		TRY_ALLOC(remember(&decoder->chosen, place, birth_ns, id));
	return NULL;
}

struct sample {
	struct hprof_sample *head;
	__u64 ip, *kernel_frames;
	const __u64 *user_frames;
	bool in_kernel, has_copy;
	struct hprof_stack_copy *copy;
	const uint8_t *stack;
	uint64_t data_address; /* or 0 */
};

static void read_kernel_frames(struct cursor *record, struct sample *sample)
{
	for (uint64_t left = cursor_u64(record); left && !record->failed; left--) {
		uint64_t address = cursor_u64(record);
		unsigned int count = sample->head->kernel_frames;

		if (address < PERF_CONTEXT_MAX && count < HPROF_MAX_KERNEL_FRAMES)
			sample->kernel_frames[sample->head->kernel_frames++] =
				address - (count > 0);
	}
}

static void read_user_side(struct cursor *record, struct sample *sample)
{
	uint64_t abi = cursor_u64(record);

	*sample->copy = (struct hprof_stack_copy){ 0 };
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	perf_registers_read(record, abi == PERF_SAMPLE_REGS_ABI_32, sample->in_kernel,
			    sample->copy);

	uint64_t room = cursor_u64(record);

	sample->stack = cursor_bytes(record, room);

	uint64_t filled = room ? cursor_u64(record) : 0;

	sample->copy->size = MIN(filled, room);
	/* A worker that the kernel runs within a process has registers, all zero. */
	sample->has_copy = !sample->in_kernel || sample->copy->size ||
			   (sample->copy->pc && !perf_registers_left_behind(sample->copy));
}

static void read_frames(struct cursor *record, uint64_t type, struct sample *sample)
{
	struct hprof_sample *head = sample->head;

	if (type & PERF_SAMPLE_CALLCHAIN)
		read_kernel_frames(record, sample);
	if (type & PERF_SAMPLE_REGS_USER) {
		read_user_side(record, sample);
		head->stop = sample->has_copy	 ? HPROF_STOP_NO_TABLE
			     : sample->in_kernel ? HPROF_STOP_ROOT
						 : HPROF_STOP_UNREADABLE;
	}
	if (head->kernel_frames || (sample->has_copy && !sample->in_kernel))
		return;
	sample->kernel_frames[0] = sample->ip;
	sample->user_frames = &sample->ip;
	head->kernel_frames = sample->in_kernel;
	head->user_frames = !sample->in_kernel;
}

/* Leaves out the outermost frames that the stream's last stack had too. */
static struct error *keep_frames(struct perf_stream *stream, const struct source_walk *walk,
				 struct hprof_sample *head)
{
	const size_t count = walk->count, most = MIN(count, stream->last_path.count);
	size_t kept = 0;

	TRY_ALLOC(vector_reserve(&stream->last_path, count));
	while (kept < most && stream->last_path.items[kept] == walk->frames[count - 1 - kept])
		kept++;
	for (size_t i = kept; i < count; i++)
		stream->last_path.items[i] = walk->frames[count - 1 - i];
	stream->last_path.count = count;
	head->kept_frames = kept;
	head->user_frames = count - kept;
	return NULL;
}

/* A walk reads a few lines of the stack, where a sample that waits would copy all of it. */
static struct error *walk_in_place(struct source_sink *walker, struct perf_stream *stream,
				   struct sample *sample)
{
	struct source_walk walk = { 0 };

	TRY(walker->walk(walker, sample->head, sample->copy, sample->stack, &walk));
	if (!walk.frames)
		return NULL;
	sample->has_copy = false;
	sample->user_frames = walk.frames;
	sample->head->stop = walk.stop;
	return keep_frames(stream, &walk, sample->head);
}

static void put_sample(struct buffer *records, struct sample *sample)
{
	struct hprof_sample *head = sample->head;
	size_t frame_bytes = (head->kernel_frames + head->user_frames) * sizeof(uint64_t);

	head->record.type = HPROF_RECORD_SAMPLE;
	head->record.size = sizeof(*head) + frame_bytes;
	if (sample->has_copy) {
		head->record.flags |= HPROF_SAMPLE_COPY;
		head->record.size += sizeof(*sample->copy) + ALIGN_UP(sample->copy->size, 8);
	}
	if (sample->data_address) {
		head->record.flags |= HPROF_SAMPLE_ADDRESS;
		head->record.size += sizeof(sample->data_address);
	}
	buffer_put(records, head, sizeof(*head));
	buffer_put(records, sample->kernel_frames, head->kernel_frames * sizeof(uint64_t));
	buffer_put(records, sample->user_frames, head->user_frames * sizeof(uint64_t));
	if (sample->has_copy) {
		buffer_put(records, sample->copy, sizeof(*sample->copy));
		buffer_put(records, sample->stack, sample->copy->size);
		buffer_put(records, &(uint64_t){ 0 }, -sample->copy->size % 8);
	}
	if (sample->data_address)
		buffer_put(records, &sample->data_address, sizeof(sample->data_address));
}

static struct error *decode_sample(struct perf_decoder *decoder, struct perf_stream *stream,
				   uint16_t misc, struct cursor *record)
{
	uint64_t id = cursor_u64(record), ip = cursor_u64(record);
	uint64_t event = map_get(&decoder->events, id, 0) - 1;
	struct hprof_sample head = { .cpu = stream->cpu, .event = event };
	struct hprof_stack_copy copy;
	__u64 kernel_frames[HPROF_MAX_KERNEL_FRAMES];
	struct sample sample = {
		.head = &head, .ip = ip, .kernel_frames = kernel_frames, .copy = &copy
	};
	bool wanted = true;

	if (event >= HPROF_MAX_EVENTS) {
		cursor_fail(record);
		return NULL;
	}

	struct perf_tally *tally = &stream->tallies[event];
	uint64_t type = decoder->sample_types[event];

	head.pid = cursor_u32(record);
	head.tid = cursor_u32(record);
	head.record.time_ns = take_time(stream, record);
	sample.data_address = type & PERF_SAMPLE_ADDR ? cursor_u64(record) : 0;
	head.weight = type & PERF_SAMPLE_PERIOD ? cursor_u64(record) : tally->period;
	sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
	read_frames(record, type, &sample);
	if (decoder->twins)
		TRY(choose_twin(decoder, &head, id, &wanted));
	if (record->failed || !wanted)
		return NULL;

	/* Tasks outside our PID namespace share the idle task's ID. */
	if (!head.pid && (!sample.in_kernel || sample.has_copy))
		head.pid = head.tid = NO_TASK;
	if (!head.pid)
		head.record.flags = HPROF_SAMPLE_IDLE;
	else if (head.pid != NO_TASK)
		TRY_ALLOC(remember(&decoder->sampled, head.pid, 0, true));
	if (head.user_frames)
		stream->last_path.count = 0;
	if (sample.has_copy && decoder->walker)
		TRY(walk_in_place(decoder->walker, stream, &sample));
	put_sample(&decoder->records, &sample);
	tally->stored++;
	tally->weight += head.weight;
	return NULL;
}

static void decode_throttle(struct perf_decoder *decoder, struct perf_stream *stream,
			    struct cursor *record)
{
	cursor_u64(record); /* the time */

	uint64_t event = map_get(&decoder->events, cursor_u64(record), 0) - 1;

	if (event < HPROF_MAX_EVENTS)
		stream->tallies[event].throttles++;
}

static uint64_t trailing_time(struct perf_stream *stream, struct cursor *record)
{
	cursor_bytes(record, cursor_left(record) - sizeof(uint64_t));
	return take_time(stream, record);
}

static struct error *decode_map(struct perf_decoder *decoder, struct perf_stream *stream,
				struct cursor *record)
{
	struct mapping mapping = { 0 };

	mapping.pid = (pid_t)cursor_u32(record);
	mapping.tid = (pid_t)cursor_u32(record);
	mapping.start = cursor_u64(record);
	mapping.end = mapping.start + cursor_u64(record);
	mapping.offset = cursor_u64(record);

	uint32_t major = cursor_u32(record), minor = cursor_u32(record);

	mapping.device = makedev(major, minor);
	mapping.inode = cursor_u64(record);
	mapping.generation = cursor_u64(record);
	cursor_u64(record); /* protection and flags */
	mapping.path = cursor_string(record);
	mapping.time_ns = trailing_time(stream, record);
	if (record->failed || mapping.pid <= 0 || mapping.end <= mapping.start)
		return NULL;
	return files_put_map(decoder->files, &mapping, -1, &decoder->records);
}

static void decode_name(struct perf_decoder *decoder, struct perf_stream *stream, uint16_t misc,
			struct cursor *record)
{
	struct hprof_name name = { .record.size = sizeof(name) };

	name.record.type =
		misc & PERF_RECORD_MISC_COMM_EXEC ? HPROF_RECORD_EXEC : HPROF_RECORD_NAME;
	decoder->has_seen_exec |= name.record.type == HPROF_RECORD_EXEC;
	name.pid = cursor_u32(record);
	name.tid = cursor_u32(record);
	snprintf(name.name, sizeof(name.name), "%s", cursor_string(record));
	name.record.time_ns = trailing_time(stream, record);
	if (!record->failed && name.pid)
		buffer_put(&decoder->records, &name, sizeof(name));
}

/* A struct hprof_task is the start of a struct hprof_fork. */
static struct error *decode_task(struct perf_decoder *decoder, struct perf_stream *stream,
				 bool is_fork, struct cursor *record)
{
	struct hprof_fork task = {
		.record.size = is_fork ? sizeof(struct hprof_fork) : sizeof(struct hprof_task),
		.record.type = is_fork ? HPROF_RECORD_FORK : HPROF_RECORD_EXIT,
	};

	task.pid = cursor_u32(record);
	task.parent_pid = cursor_u32(record);
	task.tid = cursor_u32(record);
	task.parent_tid = cursor_u32(record);
	task.record.time_ns = trailing_time(stream, record);
	if (record->failed || !task.pid)
		return NULL;
	if (is_fork && decoder->twins && task.record.time_ns)
		TRY_ALLOC(remember(&decoder->births, task.tid, 0, task.record.time_ns));
	buffer_put(&decoder->records, &task, task.record.size);
	return NULL;
}

void perf_decode_overrun(struct perf_decoder *decoder, struct perf_stream *stream)
{
	const struct hprof_task gap = {
		.record = { sizeof(gap), HPROF_RECORD_GAP, 0, stream->time_ns },
	};

	if (stream->side_band && !stream->overran)
		buffer_put(&decoder->records, &gap, sizeof(gap));
	stream->overran = true;
}

struct error *perf_decode(struct perf_decoder *decoder, struct perf_stream *stream,
			  struct cursor record)
{
	struct perf_event_header header = read_header(&record);

	switch (header.type) {
	case PERF_RECORD_SAMPLE:
		TRY(decode_sample(decoder, stream, header.misc, &record));
		break;
	case PERF_RECORD_THROTTLE:
		decode_throttle(decoder, stream, &record);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(&record); /* the ID of whichever counter came next */
		stream->lost += cursor_u64(&record);
		perf_decode_overrun(decoder, stream);
		break;
	case PERF_RECORD_MMAP2:
		TRY(decode_map(decoder, stream, &record));
		break;
	case PERF_RECORD_COMM:
		decode_name(decoder, stream, header.misc, &record);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		TRY(decode_task(decoder, stream, header.type == PERF_RECORD_FORK, &record));
		break;
	default:
		break;
	}
	stream->overran = false;
	if (record.failed)
		return error_new("the perf ring of CPU %u holds a malformed record of type %u; "
				 "try --source signal",
				 stream->cpu, header.type);
	TRY_ALLOC(!decoder->records.failed);
	return NULL;
}

void perf_decode_watermark(struct perf_decoder *decoder, struct perf_stream *stream,
			   uint64_t time_ns)
{
	const struct hprof_record mark = { sizeof(mark), HPROF_RECORD_WATERMARK, 0,
					   advance(stream, time_ns) };

	buffer_put(&decoder->records, &mark, sizeof(mark));
}

uint64_t perf_sample_time(struct cursor record)
{
	if (read_header(&record).type != PERF_RECORD_SAMPLE)
		return 0;
	cursor_bytes(&record, 3 * sizeof(uint64_t)); /* ID, address, process and thread */
	return cursor_u64(&record);
}

void perf_stream_free(struct perf_stream *stream)
{
	vector_free(&stream->last_path);
}

void perf_decoder_free(struct perf_decoder *decoder)
{
	drop_files(&decoder->files);
	map_free(&decoder->events);
	map_free(&decoder->chosen);
	map_free(&decoder->births);
	map_free(&decoder->sampled);
	buffer_free(&decoder->records);
}
