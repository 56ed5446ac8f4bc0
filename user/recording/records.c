// SPDX-License-Identifier: GPL-2.0-only
/* The fields of the plain records. */
#include "recording/records.h"

#include <errno.h>

#include "recording/format.h"

static uint32_t decode_u32(struct cursor *from)
{
	return decode_at_most(from, UINT32_MAX);
}

void encode_name(struct buffer *to, const char *text)
{
	if (text)
		buffer_put(to, text, strnlen(text, MAX_NAME_SIZE));
	buffer_put_u8(to, 0);
}

static void encode_event(struct buffer *to, const struct recording_event *event)
{
	SCOPED(buffer_free) struct buffer body = { 0 };

	encode_name(&body, event->name);
	encode_name(&body, event->unit);
	buffer_put_varint(&body, event->frequency_hz);
	buffer_put_varint(&body, event->period);
	buffer_put_varint(&body, event->off_cpu ? EVENT_OFF_CPU : 0);

	buffer_put_varint(to, body.size);
	buffer_put(to, body.bytes, body.size);
	to->failed |= body.failed;
}

static void decode_event(struct cursor *from, struct recording_event *event)
{
	struct cursor body = cursor_part(from, cursor_varint(from));

	event->name = cursor_string(&body);
	event->unit = cursor_string(&body);
	event->frequency_hz = cursor_varint(&body);
	event->period = cursor_varint(&body);
	event->off_cpu = cursor_varint(&body) & EVENT_OFF_CPU;
	if (body.failed)
		cursor_fail(from);
}

void encode_run(struct buffer *to, const struct recording_run *run)
{
	encode_name(to, run->host);
	encode_name(to, run->cpu_model);
	encode_name(to, run->kernel);
	encode_name(to, run->architecture);
	encode_name(to, run->recorder);
	encode_name(to, run->source);
	encode_name(to, run->backend);
	buffer_put_varint(to, run->cpu_count);
	buffer_put_varint(to, (run->stacks ? RUN_STACKS : 0) |
				      (run->system_wide ? RUN_SYSTEM_WIDE : 0));
	buffer_put_varint(to, run->start_ns);
	buffer_put_varint(to, run->start_wall_ns);

	buffer_put_varint(to, run->event_count);
	for (size_t i = 0; i < run->event_count; i++)
		encode_event(to, &run->events[i]);
	buffer_put_varint(to, run->command_count);
	for (size_t i = 0; i < run->command_count; i++)
		encode_name(to, run->command[i]);
	buffer_put_varint(to, run->tag_count);
	for (size_t i = 0; i < run->tag_count; i++) {
		encode_name(to, run->tags[i].key);
		encode_name(to, run->tags[i].value);
	}
}

static struct error *decode_count(struct cursor *from, const char *what, int limit, size_t *count)
{
	uint64_t value = cursor_varint(from);

	if (value > (uint64_t)limit)
		return error_coded(EBADMSG, "the run has more than the limit of %d %s", limit,
				   what);
	*count = value;
	return NULL;
}

struct error *decode_run(struct cursor *from, struct decoded_run *decoded)
{
	struct recording_run *run = &decoded->run;
	size_t cpu_count = 0;

	run->host = cursor_string(from);
	run->cpu_model = cursor_string(from);
	run->kernel = cursor_string(from);
	run->architecture = cursor_string(from);
	run->recorder = cursor_string(from);
	run->source = cursor_string(from);
	run->backend = cursor_string(from);
	TRY(decode_count(from, "CPUs", MAX_CPUS, &cpu_count));
	run->cpu_count = cpu_count;

	uint64_t flags = cursor_varint(from);

	run->stacks = flags & RUN_STACKS;
	run->system_wide = flags & RUN_SYSTEM_WIDE;
	run->start_ns = cursor_varint(from);
	run->start_wall_ns = cursor_varint(from);

	TRY(decode_count(from, "events", HPROF_MAX_EVENTS, &run->event_count));
	if (!run->event_count)
		cursor_fail(from);
	for (size_t i = 0; i < run->event_count; i++)
		decode_event(from, &decoded->events[i]);
	TRY(decode_count(from, "words in its command", MAX_RUN_STRINGS, &run->command_count));
	for (size_t i = 0; i < run->command_count && !from->failed; i++)
		TRY_ALLOC(vector_push(&decoded->command, cursor_string(from)));
	TRY(decode_count(from, "tags", MAX_RUN_STRINGS, &run->tag_count));
	for (size_t i = 0; i < run->tag_count && !from->failed; i++) {
		struct recording_tag tag;

		tag.key = cursor_string(from);
		tag.value = cursor_string(from);
		TRY_ALLOC(vector_push(&decoded->tags, tag));
	}
	run->events = decoded->events;
	run->command = decoded->command.items;
	run->tags = decoded->tags.items;
	return NULL;
}

void decoded_run_free(struct decoded_run *decoded)
{
	vector_free(&decoded->command);
	vector_free(&decoded->tags);
}

void encode_image(struct buffer *to, const struct recording_image *image)
{
	buffer_put_varint(to, image->number);
	buffer_put_varint(to, image->kind);
	encode_name(to, image->path);
	buffer_put_varint(to, image->id.kind);
	buffer_put_varint(to, image->id.size);
	buffer_put(to, image->id.bytes, image->id.size);
	encode_name(to, image->problem);
}

void decode_image(struct cursor *from, struct recording_image *image)
{
	*image = (struct recording_image){ .number = decode_u32(from) };
	if (!image->number)
		cursor_fail(from);

	uint64_t kind = cursor_varint(from);

	image->kind = kind < IMAGE_KINDS ? kind : IMAGE_UNKNOWN;
	image->path = cursor_string(from);

	uint64_t id_kind = cursor_varint(from), id_size = decode_at_most(from, IMAGE_ID_MAX_SIZE);
	const uint8_t *id = cursor_bytes(from, id_size);

	if (id && id_size && (id_kind == IMAGE_ID_BUILD || id_kind == IMAGE_ID_HASH)) {
		image->id.kind = id_kind;
		image->id.size = id_size;
		memcpy(image->id.bytes, id, id_size);
	}
	image->problem = cursor_string(from);
}

void encode_symbol(struct buffer *to, uint32_t image, const struct symbol *symbol)
{
	buffer_put_varint(to, image);
	buffer_put_varint(to, symbol->offset);
	buffer_put_varint(to, symbol->size);
	encode_name(to, symbol->name);
}

void decode_symbol(struct cursor *from, uint32_t *image, struct symbol *symbol)
{
	*image = decode_u32(from);
	symbol->offset = cursor_varint(from);
	symbol->size = cursor_varint(from);
	symbol->size = MIN(symbol->size, UINT64_MAX - symbol->offset);
	symbol->name = cursor_string(from);
}

void encode_mapping(struct buffer *to, const struct recording_mapping *mapping)
{
	buffer_put_varint(to, mapping->time_ns);
	buffer_put_varint(to, mapping->pid);
	buffer_put_varint(to, mapping->image);
	buffer_put_varint(to, mapping->start);
	buffer_put_varint(to, mapping->end - mapping->start);
	buffer_put_varint(to, mapping->offset);
}

void decode_mapping(struct cursor *from, struct recording_mapping *mapping)
{
	mapping->time_ns = cursor_varint(from);
	mapping->pid = decode_u32(from);
	mapping->image = decode_u32(from);
	mapping->start = cursor_varint(from);

	uint64_t size = cursor_varint(from);

	mapping->end = mapping->start + MIN(size, UINT64_MAX - mapping->start);
	mapping->offset = cursor_varint(from);
}

void encode_thread(struct buffer *to, const struct recording_thread *thread)
{
	buffer_put_varint(to, thread->pid);
	buffer_put_varint(to, thread->tid);
	buffer_put_varint(to, thread->idle ? THREAD_IDLE : 0);
	encode_name(to, thread->process_name);
	encode_name(to, thread->name);
}

void decode_thread(struct cursor *from, struct recording_thread *thread)
{
	thread->pid = decode_u32(from);
	thread->tid = decode_u32(from);
	thread->idle = cursor_varint(from) & THREAD_IDLE;
	thread->process_name = cursor_string(from);
	thread->name = cursor_string(from);
}

/* One is added, so that HPROF_UNKNOWN takes one byte. */
static void encode_figure(struct buffer *to, uint64_t figure)
{
	buffer_put_varint(to, figure + 1);
}

static uint64_t decode_figure(struct cursor *from)
{
	return cursor_varint(from) - 1;
}

void encode_ledger(struct buffer *to, const struct recording_ledger *ledger)
{
	const struct hprof_ledger *totals = &ledger->totals;
	size_t causes = HPROF_LOSS_SLOTS;

	while (causes && !totals->lost[causes - 1])
		causes--;
	buffer_put_varint(to, ledger->cpu);
	buffer_put_varint(to, ledger->event);
	encode_figure(to, totals->interrupts);
	encode_figure(to, totals->overflows);
	encode_figure(to, totals->stored);
	encode_figure(to, totals->coalesced);
	buffer_put_varint(to, causes);
	for (size_t cause = 0; cause < causes; cause++)
		encode_figure(to, totals->lost[cause]);
	encode_figure(to, totals->lost_weight);
	encode_figure(to, totals->remainder);
	encode_figure(to, totals->other_weight);
	encode_figure(to, totals->backoffs);
}

void decode_ledger(struct cursor *from, struct recording_ledger *ledger)
{
	struct hprof_ledger *totals = &ledger->totals;

	*ledger = (struct recording_ledger){ .cpu = decode_u32(from) };
	if (ledger->cpu >= MAX_CPUS && ledger->cpu != RECORDING_ALL_CPUS)
		cursor_fail(from);
	ledger->event = decode_u32(from);
	totals->interrupts = decode_figure(from);
	totals->overflows = decode_figure(from);
	totals->stored = decode_figure(from);
	totals->coalesced = decode_figure(from);

	size_t causes = decode_at_most(from, HPROF_LOSS_SLOTS);

	for (size_t cause = 0; cause < causes; cause++)
		totals->lost[cause] = decode_figure(from);
	totals->lost_weight = decode_figure(from);
	totals->remainder = decode_figure(from);
	totals->other_weight = decode_figure(from);
	totals->backoffs = decode_figure(from);
}

void encode_blob(struct buffer *to, const struct recording_blob *blob)
{
	buffer_put_varint(to, blob->image);
	buffer_put_varint(to, blob->kind);
	buffer_put_varint(to, blob->offset);
	buffer_put_varint(to, blob->whole_size);
	buffer_put_varint(to, blob->size);
	buffer_put(to, blob->bytes, blob->size);
}

bool decode_blob(struct cursor *from, struct recording_blob *blob)
{
	blob->image = decode_u32(from);

	uint64_t kind = cursor_varint(from);

	if (kind >= RECORDING_BLOB_KINDS)
		return false;
	blob->kind = kind;
	blob->offset = cursor_varint(from);
	blob->whole_size = cursor_varint(from);
	blob->size = decode_at_most(from, RECORDING_MAX_BLOB_PIECE);
	blob->bytes = cursor_bytes(from, blob->size);

	uint64_t end = kind == RECORDING_BLOB_CODE ? UINT64_MAX : blob->whole_size;

	if (blob->offset > end || blob->size > end - blob->offset)
		cursor_fail(from);
	return true;
}
