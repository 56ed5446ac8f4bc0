// SPDX-License-Identifier: GPL-2.0-only
/*
 * The reader, and the promises of reader.h. Checksums would stop nearly every mutation, so an input
 * is read as a file and then again as chunks to be sealed: a byte of flags, a u16 size, a payload.
 */
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "recording/chunk.h"
#include "recording/reader.h"

#define FOLLOWS_GAP 0x4

struct counts {
	size_t runs, events, threads, frames, stacks, regions, paths;
	volatile size_t text; /* so that strings are really read */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct error *require(bool promise)
{
	if (!promise)
		abort();
	return NULL;
}

static struct error *see_text(void *context, const char *text)
{
	struct counts *counts = context;

	counts->text += strlen(text);
	return require(counts->runs == 1);
}

static struct error *see_run(void *context, const struct recording_run *run)
{
	struct counts *counts = context;

	counts->runs++;
	counts->events = run->event_count;
	for (size_t i = 0; i < run->event_count; i++) {
		require(run->events[i].precise <= MAX_PRECISE &&
			!(run->events[i].off_cpu && run->events[i].data_addresses));
		see_text(counts, run->events[i].unit);
		see_text(counts, run->events[i].part_of);
	}
	see_text(counts, run->cpus);
	see_text(counts, run->cgroup);
	for (size_t i = 0; i < run->command_count; i++)
		see_text(counts, run->command[i]);
	for (size_t i = 0; i < run->tag_count; i++)
		see_text(counts, run->tags[i].value);
	return see_text(counts, run->backend);
}

static struct error *see_segment(void *context)
{
	struct counts *counts = context;

	counts->threads = counts->frames = counts->stacks = 0;
	return NULL;
}

static struct error *see_image(void *context, const struct recording_image *image)
{
	require(image->number && image->kind < IMAGE_KINDS && image->id.size <= IMAGE_ID_MAX_SIZE);
	return see_text(context, image->problem);
}

static struct error *see_symbol(void *context, UNUSED uint32_t image, const struct symbol *symbol)
{
	require(symbol->offset + symbol->size >= symbol->offset);
	return see_text(context, symbol->name);
}

static struct error *see_mapping(UNUSED void *context, const struct recording_mapping *mapping)
{
	return require(mapping->start <= mapping->end);
}

static struct error *see_thread(void *context, const struct recording_thread *thread)
{
	((struct counts *)context)->threads++;
	require(thread->region_path <= ((struct counts *)context)->paths);
	return see_text(context, thread->name);
}

static struct error *see_frame(void *context, UNUSED const struct recording_frame *frame)
{
	((struct counts *)context)->frames++;
	return NULL;
}

static struct error *see_stack(void *context, const struct recording_stack *stack)
{
	struct counts *counts = context;

	return require(stack->parent <= counts->stacks++ && stack->frame - 1 < counts->frames);
}

static struct error *see_samples(void *context, const struct recording_sample *samples,
				 size_t count)
{
	const struct counts *counts = context;

	for (const struct recording_sample *sample = samples; sample < samples + count; sample++)
		require(sample->thread - 1 < counts->threads && sample->stack <= counts->stacks &&
			sample->event < counts->events && sample->stop < HPROF_STOPS);
	return NULL;
}

static struct error *see_ledger(void *context, const struct recording_ledger *ledger)
{
	return require(ledger->event < ((struct counts *)context)->events);
}

static struct error *see_thread_ledger(void *context, const struct recording_thread_ledger *ledger)
{
	require(ledger->event < ((struct counts *)context)->events);
	see_text(context, ledger->thread.process_name);
	return see_text(context, ledger->thread.name);
}

static struct error *see_blob(void *context, const struct recording_blob *blob)
{
	((struct counts *)context)->text += chunk_checksum(blob->bytes, blob->size);
	return require(blob->kind == RECORDING_BLOB_CODE ||
		       (blob->kind < RECORDING_BLOB_KINDS &&
			blob->offset + blob->size <= blob->whole_size));
}

static struct error *see_region(void *context, const struct recording_region *region)
{
	require(region->number == ++((struct counts *)context)->regions &&
		region->kind < HPROF_REGION_KINDS);
	return see_text(context, region->file);
}

static struct error *see_region_path(void *context, const struct recording_region_path *path)
{
	struct counts *counts = context;

	return require(path->number == ++counts->paths && path->parent < path->number &&
		       path->region - 1 < counts->regions);
}

static struct error *see_region_sum(void *context, const struct recording_region_sum *sum)
{
	const struct counts *counts = context;

	for (size_t i = 0; i < sum->counter_count; i++)
		see_text(context, sum->counters[i].name);
	return require(sum->thread - 1 < counts->threads && sum->path - 1 < counts->paths);
}

static struct error *see_traffic(void *context, const struct recording_traffic *traffic)
{
	return require(traffic->thread - 1 < ((struct counts *)context)->threads);
}

static struct error *see_communicator(void *context, const struct recording_communicator *members)
{
	for (size_t i = 0; i < members->range_count; i++)
		require(members->ranges[i].count && members->ranges[i].first >= 0);
	return see_text(context, members->name);
}

static struct error *see_trace(void *context, const struct recording_trace_event *events,
			       size_t count)
{
	const struct counts *counts = context;

	for (const struct recording_trace_event *event = events; event < events + count; event++)
		require(event->thread - 1 < counts->threads && event->kind < HPROF_TRACE_KINDS &&
			(event->kind > HPROF_TRACE_LEAVE || (event->region - 1 < counts->regions &&
							     event->call_site <= counts->frames)));
	return NULL;
}

static void read_file(const void *bytes, size_t size)
{
	static const struct recording_visitor visitor = {
		.run = see_run,
		.segment = see_segment,
		.image = see_image,
		.symbol = see_symbol,
		.mapping = see_mapping,
		.thread = see_thread,
		.frame = see_frame,
		.stack = see_stack,
		.samples = see_samples,
		.ledger = see_ledger,
		.blob = see_blob,
		.note = see_text,
		.region = see_region,
		.region_path = see_region_path,
		.region_sum = see_region_sum,
		.traffic = see_traffic,
		.communicator = see_communicator,
		.trace = see_trace,
		.thread_ledger = see_thread_ledger,
	};
	SCOPED(drop_fd) int fd = memfd_create("recording", MFD_CLOEXEC);
	struct recording_summary summary;
	struct counts counts = { 0 };

	require(!file_write_fd(fd, "a memfd", bytes, size) && !lseek(fd, 0, SEEK_SET));
	error_free(recording_read(fd, "input", &visitor, &counts, &summary));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(buffer_free) struct buffer file = { 0 };
	struct chunk_header header = { .version = FORMAT_VERSION };

	read_file(data, size);
	file_header_put(&file, FORMAT_VERSION);
	for (struct cursor input = cursor_over(data, size); cursor_left(&input);
	     header.sequence++) {
		struct chunk_builder chunk = chunk_begin(&file, NULL);
		uint8_t flags = cursor_u8(&input);
		size_t payload_size = cursor_u16(&input);

		payload_size = MIN(payload_size, cursor_left(&input));
		buffer_put(&file, cursor_bytes(&input, payload_size), payload_size);
		header.flags = flags & (CHUNK_BEGINS_SEGMENT | CHUNK_ENDS_RECORDING);
		header.segment += !!(flags & CHUNK_BEGINS_SEGMENT);
		header.sequence += !!(flags & FOLLOWS_GAP);
		chunk_end(&chunk, header);
	}
	read_file(file.bytes, file.size);
	return 0;
}
