// SPDX-License-Identifier: GPL-2.0-only
/* Two passes over the files, the second through a heap. */
#include "formats/perf_data_order.h"

#include <errno.h>
#include <fcntl.h>

#include "base/progress.h"
#include "formats/perf_data_sample.h"

#define BLOCK_RECORDS 128

struct perf_held {
	uint64_t time_ns, sequence, offset;
	const uint8_t *bytes;
	uint32_t part;
	uint16_t size;
	bool is_copy;
};

static struct error *add_part(struct perf_order *order, const struct import *import,
			      struct perf_part **part)
{
	SCOPED(drop_memory) struct perf_part *added = calloc(1, sizeof(*added));

	TRY_ALLOC(added && vector_push(&order->parts, added));
	added->import = *import;
	added->stream.import = &added->import;
	added->stream.big_endian = order->header->big_endian;
	*part = take(added);
	return NULL;
}

/* data.0, data.1 and so on lie beside `data`, and hold nothing but records. */
static struct error *add_numbered_parts(struct perf_order *order, const struct import *import)
{
	for (;;) {
		SCOPED(drop_memory) char *path = NULL;
		struct import sibling = *import;
		struct perf_part *part;

		if (asprintf(&path, "%s.%zu", import->path, order->parts.count - 1) < 0) {
			path = NULL;
			return error_no_memory();
		}

		SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

		if (fd < 0 && errno == ENOENT && order->parts.count > 1)
			return NULL;
		if (fd < 0)
			return import_refused(
				import, 0,
				"its samples are in %s, which cannot be opened (%m); give the whole directory that `perf record --threads` wrote",
				path);
		if (order->parts.count > PERF_DATA_MAX_FILES)
			return import_refused(
				import, 0,
				"it has more than the limit of %d files; record with fewer --threads",
				PERF_DATA_MAX_FILES);
		sibling.name = sibling.path = path;
		sibling.file = (struct input_file){ 0 };
		TRY(add_part(order, &sibling, &part));
		path = NULL;
		TRY(input_file_map(&part->import.file, fd, sibling.path, &(struct buffer){ 0 }));
		part->stream.end = part->import.file.size;
	}
}

struct error *perf_order_open(struct perf_order *order, const struct import *import,
			      const struct perf_header *header)
{
	struct perf_part *part;

	order->header = header;
	TRY(add_part(order, import, &part));
	part->stream.start = header->data_start;
	part->stream.end = header->data_end;
	part->stream.has_known_end = !header->is_pipe && !header->was_killed;
	return header->is_directory && !header->is_pipe ? add_numbered_parts(order, import) : NULL;
}

static bool is_replayed(uint32_t type)
{
	return type == PERF_RECORD_SAMPLE || type == PERF_RECORD_MMAP ||
	       type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
	       type == PERF_RECORD_EXIT || type == PERF_RECORD_KSYMBOL;
}

/* What perf found when it started has time 0, and so comes first wherever it stands. */
static uint64_t time_of(const struct perf_header *header, struct perf_part *part,
			struct perf_record record)
{
	struct perf_sample sample;
	bool has_time;

	if (record.type == PERF_RECORD_SAMPLE)
		has_time = perf_sample_read_head(header, &record, &sample) &&
			   sample.event->sample_type & PERF_SAMPLE_TIME;
	else
		has_time = perf_trailer_read(header, &record, &sample.event, &sample.time_ns);
	if (has_time && sample.time_ns != UINT64_MAX)
		part->time_ns = sample.time_ns;
	return part->time_ns;
}

static uint64_t total_size(const struct perf_order *order)
{
	uint64_t size = 0;

	vector_for_each(part, &order->parts)
		size += (*part)->import.file.size;
	return size;
}

static void rewind_part(struct perf_part *part)
{
	perf_records_rewind(&part->stream);
	part->time_ns = 0;
}

static struct error *survey_part(struct perf_order *order, struct perf_part *part, uint64_t done,
				 perf_record_handler *handle, void *context)
{
	struct perf_record record;
	bool is_transient;

	for (size_t count = 0;;) {
		TRY(perf_records_next(&part->stream, &record, &is_transient));
		if (!record.size)
			return NULL;
		if (is_replayed(record.type)) {
			uint64_t time_ns = time_of(order->header, part, record);

			if (count++ % BLOCK_RECORDS == 0) {
				TRY_ALLOC(vector_push(&part->earliest, time_ns));
				progress_at(done + part->stream.at);
			}

			uint64_t *earliest = &part->earliest.items[part->earliest.count - 1];

			*earliest = MIN(*earliest, time_ns);
		}
		TRY(handle(context, &part->import, &record, part->time_ns));
	}
}

struct error *perf_order_survey(struct perf_order *order, perf_record_handler *handle,
				void *context)
{
	uint64_t done = 0;

	progress_begin(total_size(order), "scanning %s", order->parts.items[0]->import.name);
	vector_for_each(slot, &order->parts) {
		struct perf_part *part = *slot;

		rewind_part(part);
		TRY(survey_part(order, part, done, handle, context));
		perf_records_free(&part->stream);
		for (size_t i = part->earliest.count; i > 1; i--)
			part->earliest.items[i - 2] =
				MIN(part->earliest.items[i - 2], part->earliest.items[i - 1]);
		done += part->import.file.size;
	}
	return NULL;
}

static bool precedes(const struct perf_held *a, const struct perf_held *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->sequence < b->sequence;
}

static void sift_up(struct perf_held *heap, size_t at, struct perf_held held)
{
	for (; at && precedes(&held, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = held;
}

static struct perf_held take_oldest(struct perf_order *order)
{
	struct perf_held *heap = order->heap.items, oldest = heap[0];
	size_t count = --order->heap.count, at = 0;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		heap[at] = heap[child];
	}
	sift_up(heap, at, heap[count]);
	order->held_bytes -= sizeof(oldest) + (oldest.is_copy ? oldest.size : 0);
	return oldest;
}

static struct error *hold_block(struct perf_order *order, uint32_t index)
{
	struct perf_part *part = order->parts.items[index];

	part->next_block++;
	for (size_t count = 0; count < BLOCK_RECORDS;) {
		struct perf_held held = { .sequence = order->sequence++, .part = index };
		struct perf_record record;

		TRY(perf_records_next(&part->stream, &record, &held.is_copy));
		if (!record.size)
			break;
		if (!is_replayed(record.type))
			continue;
		held.time_ns = time_of(order->header, part, record);
		held.offset = record.offset;
		held.size = record.size;
		held.bytes = record.body.cursor.start - sizeof(struct perf_event_header);
		TRY_ALLOC(vector_reserve(&order->heap, order->heap.count + 1));
		if (held.is_copy) {
			void *copy = malloc(held.size);

			TRY_ALLOC(copy);
			held.bytes = memcpy(copy, held.bytes, held.size);
		}
		order->held_bytes += sizeof(held) + (held.is_copy ? held.size : 0);
		sift_up(order->heap.items, order->heap.count++, held);
		count++;
	}
	return NULL;
}

static struct error *release(struct perf_order *order, uint64_t until_ns,
			     perf_record_handler *handle, void *context)
{
	while (order->heap.count && (order->heap.items->time_ns <= until_ns ||
				     order->held_bytes > PERF_DATA_MAX_HELD_BYTES)) {
		struct perf_held held = take_oldest(order);
		SCOPED(drop_memory) void *copy = held.is_copy ? (void *)held.bytes : NULL;
		struct perf_bytes bytes = { cursor_over(copy ?: held.bytes, held.size),
					    order->header->big_endian };
		struct perf_record record = perf_record_at(bytes, held.offset);

		order->late += held.time_ns < order->released_ns;
		order->released_ns = MAX(order->released_ns, held.time_ns);
		TRY(handle(context, &order->parts.items[held.part]->import, &record, held.time_ns));
	}
	return NULL;
}

/* The part whose unread records begin earliest. False if all have been read. */
static bool find_laggard(const struct perf_order *order, uint32_t *index, uint64_t *time_ns)
{
	uint64_t done = 0;

	*time_ns = UINT64_MAX;
	for (uint32_t i = 0; i < order->parts.count; i++) {
		const struct perf_part *part = order->parts.items[i];

		done += part->stream.at;
		if (part->next_block < part->earliest.count &&
		    part->earliest.items[part->next_block] < *time_ns) {
			*time_ns = part->earliest.items[part->next_block];
			*index = i;
		}
	}
	progress_at(done);
	return *time_ns != UINT64_MAX;
}

struct error *perf_order_replay(struct perf_order *order, perf_record_handler *handle,
				void *context)
{
	uint64_t until_ns;
	uint32_t index = 0;

	progress_begin(total_size(order), "reading %s", order->parts.items[0]->import.name);
	vector_for_each(part, &order->parts)
		rewind_part(*part);
	while (find_laggard(order, &index, &until_ns)) {
		TRY(release(order, until_ns, handle, context));
		TRY(hold_block(order, index));
	}
	return release(order, UINT64_MAX, handle, context);
}

void perf_order_free(struct perf_order *order)
{
	vector_for_each(held, &order->heap)
		if (held->is_copy)
			free((void *)held->bytes);
	vector_free(&order->heap);
	vector_for_each(slot, &order->parts) {
		struct perf_part *part = *slot;

		if (slot != order->parts.items) {
			input_file_free(&part->import.file);
			free((void *)part->import.path);
		}
		perf_records_free(&part->stream);
		vector_free(&part->earliest);
		free(part);
	}
	vector_free(&order->parts);
}
