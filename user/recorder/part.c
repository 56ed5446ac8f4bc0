// SPDX-License-Identifier: GPL-2.0-only
/* One file of a recording, and what becomes of it on a full disk. */
#include "recorder/part.h"

#include "base/clock.h"

/* Marks are about a last chunk apart, so that ending a file on a full disk gives up little. */
#define MARK_SPACING 256
#define MARK_SPACING_PER_LEDGER 32
#define MARKS_ON_DISK 64

static struct error *open_writer(struct part *part, uint64_t start_ns)
{
	const struct part_setup *setup = &part->setup;
	struct run_labels labels = *setup->labels;
	struct writer *writer;

	part->number++;
	labels.part = labels.part ? part->number : 0;
	labels.start_ns = start_ns;
	TRY(describe_run(setup->source, setup->request, &labels, &writer));
	writer_close(part->writer);
	part->writer = writer;
	writer_tally_samples(writer, part->ledgers.given, setup->source->ledger_parts);

	part->start_ns = start_ns;
	part->end_ns = 0;
	part->segment_has_ledger = part->is_void = false;
	part->latest.offset = 0;
	part->latest.position = writer_position(writer);
	ledgers_tally_kept(&part->ledgers, part->latest.kept);
	return NULL;
}

struct error *part_open_first(struct part *part, const struct part_setup *setup)
{
	*part = (struct part){ .setup = *setup };
	output_init(&part->output, setup->loop, setup->series);
	TRY(ledgers_init(&part->ledgers, setup->source, setup->request->event_count));
	TRY_ALLOC(part->latest.kept = calloc(part->ledgers.count, sizeof(*part->latest.kept)));
	return open_writer(part, monotonic_ns());
}

static void forget_oldest_marks(struct part *part, size_t count)
{
	struct part_mark *marks = part->marks.items;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		free(marks[i].kept);
	part->marks.count -= count;
	memmove(marks, marks + count, part->marks.count * sizeof(*marks));
}

void part_free(struct part *part)
{
	output_free(&part->output);
	forget_oldest_marks(part, part->marks.count);
	vector_free(&part->marks);
	free(part->latest.kept);
	ledgers_free(&part->ledgers);
	writer_close(part->writer);
}

uint64_t part_size(const struct part *part)
{
	return part->output.written + output_backlog(&part->output);
}

static size_t marks_on_disk(const struct part *part)
{
	size_t count = 0;

	while (count < part->marks.count && part->marks.items[count].offset <= part->output.written)
		count++;
	return count;
}

static struct error *keep_latest_mark(struct part *part)
{
	const size_t spacing = MARK_SPACING + MARK_SPACING_PER_LEDGER * part->ledgers.count;
	const size_t size = part->ledgers.count * sizeof(*part->latest.kept);
	struct part_mark mark = part->latest;

	forget_oldest_marks(part, MAX(marks_on_disk(part), MARKS_ON_DISK) - MARKS_ON_DISK);
	if (part->marks.count &&
	    mark.offset < part->marks.items[part->marks.count - 1].offset + spacing)
		return NULL;
	TRY_ALLOC(vector_reserve(&part->marks, part->marks.count + 1));
	TRY_ALLOC(mark.kept = malloc(size));
	memcpy(mark.kept, part->latest.kept, size);
	part->marks.items[part->marks.count++] = mark;
	return NULL;
}

static void put_pause(struct part *part)
{
	if (part->pause.time_ns)
		writer_put_pause(part->writer, &(struct recording_pause){
						       MAX(part->pause.time_ns, part->start_ns),
						       part->pause.paused });
}

void part_set_pause(struct part *part, struct recording_pause pause)
{
	part->pause = pause;
	put_pause(part);
}

static uint64_t flush_time(const struct part *part)
{
	return part->end_ns ?: monotonic_ns();
}

static void begin_segment(struct part *part)
{
	part->segment_has_ledger = false;
	put_pause(part);
}

static void go_back(struct part *part, const struct part_mark *mark)
{
	writer_rewind(part->writer, mark->position, flush_time(part));
	ledgers_keep_only(&part->ledgers, mark->kept);
	begin_segment(part);
}

static void put_ledgers(struct part *part)
{
	if (!part->has_ledger)
		return;
	ledgers_write(&part->ledgers, part->writer, !part->segment_has_ledger);
	part->segment_has_ledger = true;
}

static struct error *queue_chunk(struct part *part, enum writer_flush how)
{
	TRY(keep_latest_mark(part));
	put_ledgers(part);
	TRY(writer_flush(part->writer, how, flush_time(part), &part->output.pending));
	if (how == WRITER_END_SEGMENT)
		begin_segment(part);
	part->latest.offset = part_size(part);
	part->latest.position = writer_position(part->writer);
	ledgers_tally_kept(&part->ledgers, part->latest.kept);
	budget_enforce(&part->setup.series->budget, part_size(part));
	return NULL;
}

struct error *part_flush(struct part *part, enum writer_flush how, bool *new_segment)
{
	struct output *output = &part->output;

	if (how == WRITER_END_CHUNK && writer_segment_is_full(part->writer))
		how = WRITER_END_SEGMENT;
	*new_segment = part->dropping || how == WRITER_END_SEGMENT;
	if (part->dropping) {
		go_back(part, &part->latest);
		put_ledgers(part);
	}
	if (!part->dropping || how == WRITER_END_RECORDING)
		TRY(queue_chunk(part, how));
	part->dropping = output->full &&
			 (part->dropping || output_backlog(output) > part->setup.max_backlog);
	return output_send(output);
}

/*
 * Ends the file at the latest mark that leaves room for a last chunk. If even bytes that the file
 * has cannot be overwritten, giving up more would not help, and it stays unfinished.
 */
static struct error *cut_back(struct part *part)
{
	SCOPED(buffer_free) struct buffer end = { 0 };
	uint64_t offset = 0;

	for (size_t i = marks_on_disk(part); i--; end.size = 0) {
		offset = part->marks.items[i].offset;
		go_back(part, &part->marks.items[i]);
		put_ledgers(part);
		TRY(writer_flush(part->writer, WRITER_END_RECORDING, part->end_ns, &end));
		if (output_replace_end(&part->output, offset, &end))
			return NULL;
		if (offset + end.size <= part->output.written)
			break;
	}
	part->is_void = !offset;
	return NULL;
}

struct error *part_close(struct part *part, bool is_last, bool *closed)
{
	struct output *output = &part->output;
	struct series *series = part->setup.series;

	*closed = false;
	if (output_is_stuck(output) && output->made_room)
		return output_send(output);
	if (output_is_stuck(output) && series->fd >= 0 && !series->is_file)
		return output_error(output, output->full);
	if (output_is_stuck(output))
		TRY(cut_back(part));
	else if (output_backlog(output))
		return NULL;
	*closed = true;
	if (!part->is_void)
		return series_finish_file(series, is_last);
	series_abandon_file(series);
	output->written = 0;
	return NULL;
}

struct error *part_open_next(struct part *part)
{
	if (!part->is_void)
		ledgers_book(&part->ledgers);
	part->ledgers.settled = part->dropping = false;
	part->earlier_bytes += part->output.written;
	output_free(&part->output);
	output_init(&part->output, part->setup.loop, part->setup.series);
	forget_oldest_marks(part, part->marks.count);
	TRY(open_writer(part, part->is_void ? part->start_ns : part->end_ns));
	put_pause(part);
	return NULL;
}
