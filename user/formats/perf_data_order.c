// SPDX-License-Identifier: GPL-2.0-only
/* Two passes over the files, the second through a heap of ascending lists. */
#include "formats/perf_data_order.h"

#include <errno.h>
#include <fcntl.h>

#include "base/progress.h"
#include "formats/perf_data_sample.h"

#define BLOCK_RECORDS 128

struct perf_held {
	uint64_t time_ns, sequence, offset;
	const uint8_t *bytes;
	uint32_t next;
	uint16_t part, size;
	bool is_copy;
};

/* NULL without memory. */
static struct perf_part *add_part(struct perf_order *order, const struct import *import)
{
	SCOPED(drop_memory) struct perf_part *added = calloc(1, sizeof(*added));

	if (!added || !vector_push(&order->parts, added))
		return NULL;
	added->import = *import;
	added->stream.import = &added->import;
	added->stream.big_endian = order->header->big_endian;
	return take(added);
}

/* data.0, data.1 and so on lie beside `data`, and hold nothing but records. */
static struct error *add_numbered_parts(struct perf_order *order, const struct import *import)
{
	TRY(import_check_siblings(import));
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
		TRY_ALLOC(part = add_part(order, &sibling));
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
	TRY_ALLOC(part = add_part(order, import));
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

static struct perf_held *held_at(const struct perf_order *order, uint32_t link)
{
	return &order->held.items[link - 1];
}

static bool precedes(const struct perf_order *order, uint32_t one, uint32_t other)
{
	const struct perf_held *a = held_at(order, one), *b = held_at(order, other);

	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->sequence < b->sequence;
}

static size_t size_held(const struct perf_held *held)
{
	return sizeof(*held) + (held->is_copy ? held->size : 0);
}

/* There is room for it, and for one more list. */
static void put_newest(struct perf_order *order, const struct perf_held *held)
{
	const uint32_t link = order->first_unused ?: ++order->held.count;
	const uint32_t before = order->newest;
	uint32_t *heap = order->heap.items;

	if (order->first_unused)
		order->first_unused = held_at(order, link)->next;
	*held_at(order, link) = *held;
	order->held_bytes += size_held(held);
	order->newest = link;
	if (before && precedes(order, before, link)) {
		held_at(order, before)->next = link;
		return;
	}

	size_t at = order->heap.count++;

	for (; at && precedes(order, link, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = link;
}

static struct perf_held take_oldest(struct perf_order *order)
{
	uint32_t *heap = order->heap.items;
	const uint32_t link = heap[0];
	const struct perf_held oldest = *held_at(order, link);
	const uint32_t sinking = oldest.next ?: heap[--order->heap.count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < order->heap.count; at = child) {
		child += child + 1 < order->heap.count &&
			 precedes(order, heap[child + 1], heap[child]);
		if (precedes(order, sinking, heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = sinking;
	*held_at(order, link) = (struct perf_held){ .next = order->first_unused };
	order->first_unused = link;
	order->newest = order->newest == link ? 0 : order->newest;
	order->held_bytes -= size_held(&oldest);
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
		TRY_ALLOC(vector_reserve(&order->held, order->held.count + 1) &&
			  vector_reserve(&order->heap, order->heap.count + 1));
		if (held.is_copy) {
			void *copy = malloc(held.size);

			TRY_ALLOC(copy);
			held.bytes = memcpy(copy, held.bytes, held.size);
		}
		put_newest(order, &held);
		count++;
	}
	return NULL;
}

static struct error *release(struct perf_order *order, uint64_t until_ns,
			     perf_record_handler *handle, void *context)
{
	while (order->heap.count && (held_at(order, *order->heap.items)->time_ns <= until_ns ||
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
	vector_for_each(held, &order->held)
		if (held->is_copy)
			free((void *)held->bytes);
	vector_free(&order->held);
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
