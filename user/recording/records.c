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

/* A part with a size of its own can grow. */
static void put_sized(struct buffer *to, const struct buffer *part)
{
	buffer_put_varint(to, part->size);
	buffer_put(to, part->bytes, part->size);
	to->failed |= part->failed;
}

static void encode_event(struct buffer *to, const struct recording_event *event)
{
	SCOPED(buffer_free) struct buffer body = { 0 };

	encode_name(&body, event->name);
	encode_name(&body, event->unit);
	buffer_put_varint(&body, event->frequency_hz);
	buffer_put_varint(&body, event->period);
	buffer_put_varint(&body, (event->off_cpu ? EVENT_FLAG_OFF_CPU : 0) |
					 (event->data_addresses ? EVENT_FLAG_DATA_ADDRESSES : 0) |
					 (event->summed ? EVENT_FLAG_SUMMED : 0) |
					 (event->exact ? EVENT_FLAG_EXACT : 0));
	buffer_put_varint(&body, event->precise);
	encode_name(&body, event->part_of);
	buffer_put_varint(&body, zigzag_encode((int64_t)event->factor));
	if (event->decimals)
		buffer_put_varint(&body, event->decimals);
	put_sized(to, &body);
}

static void decode_event(struct cursor *from, struct recording_event *event)
{
	struct cursor body = cursor_part(from, cursor_varint(from));

	event->name = cursor_string(&body);
	event->unit = cursor_string(&body);
	event->frequency_hz = cursor_varint(&body);
	event->period = cursor_varint(&body);

	uint64_t flags = cursor_varint(&body);

	event->off_cpu = flags & EVENT_FLAG_OFF_CPU;
	event->data_addresses = flags & EVENT_FLAG_DATA_ADDRESSES && !event->off_cpu;
	event->summed = flags & EVENT_FLAG_SUMMED && !event->off_cpu && !event->data_addresses;
	event->exact = flags & EVENT_FLAG_EXACT && event->summed;
	event->part_of = "";
	if (cursor_left(&body)) {
		event->precise = decode_at_most(&body, MAX_PRECISE);
		event->part_of = cursor_string(&body);
		event->factor = (int32_t)zigzag_decode(decode_u32(&body));
	}
	if (cursor_left(&body))
		event->decimals = decode_at_most(&body, MAX_DECIMALS);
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
	encode_name(to, run->cpus);
	encode_name(to, run->cgroup);
	buffer_put_varint(to, run->part);
	buffer_put_varint(to, run->page_size);
	buffer_put_varint(to, run->cache_line_size);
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

static void decode_optional_fields(struct cursor *from, struct recording_run *run)
{
	run->cpus = run->cgroup = "";
	if (!cursor_left(from))
		return;
	run->cpus = cursor_string(from);
	run->cgroup = cursor_string(from);
	run->part = decode_u32(from);
	run->page_size = decode_u32(from);
	run->cache_line_size = decode_u32(from);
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

	TRY(decode_count(from, "events", RECORDING_MAX_EVENTS, &run->event_count));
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
	decode_optional_fields(from, run);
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

void encode_place(struct buffer *to, const struct recording_place *place)
{
	buffer_put_varint(to, place->image);
	buffer_put_varint(to, place->offset);
	buffer_put_varint(to, place->scope_count);
	for (size_t i = 0; i < place->scope_count; i++) {
		const struct recording_scope *scope = &place->scopes[i];

		buffer_put_varint(to, scope->is_loop ? SCOPE_LOOP : 0);
		encode_name(to, scope->name);
		encode_name(to, scope->file);
		buffer_put_varint(to, scope->line);
	}
}

void decode_place(struct cursor *from, struct recording_place *place,
		  struct recording_scope scopes[RECORDING_MAX_SCOPES])
{
	*place = (struct recording_place){ .image = decode_u32(from), .scopes = scopes };
	place->offset = cursor_varint(from);
	place->scope_count = decode_at_most(from, RECORDING_MAX_SCOPES);
	for (size_t i = 0; i < place->scope_count && !from->failed; i++) {
		scopes[i].is_loop = cursor_varint(from) & SCOPE_LOOP;
		scopes[i].name = cursor_string(from);
		scopes[i].file = cursor_string(from);
		scopes[i].line = decode_u32(from);
	}
	if (!place->scope_count || scopes[0].is_loop)
		cursor_fail(from);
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
	buffer_put_varint(to, thread->process_start_ns);
	buffer_put_varint(to, thread->start_ns - thread->process_start_ns);
	if (thread->region_path)
		buffer_put_varint(to, thread->region_path);
}

void decode_thread(struct cursor *from, struct recording_thread *thread)
{
	thread->pid = decode_u32(from);
	thread->tid = decode_u32(from);
	thread->idle = cursor_varint(from) & THREAD_IDLE;
	thread->process_name = cursor_string(from);
	thread->name = cursor_string(from);
	thread->start_ns = thread->process_start_ns = thread->region_path = 0;
	if (!cursor_left(from))
		return;
	thread->process_start_ns = cursor_varint(from);
	thread->start_ns = thread->process_start_ns + cursor_varint(from);
	if (cursor_left(from))
		thread->region_path = decode_u32(from);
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

static void encode_losses(struct buffer *to, const __u64 *lost)
{
	size_t causes = HPROF_LOSS_SLOTS;

	while (causes && !lost[causes - 1])
		causes--;
	buffer_put_varint(to, causes);
	for (size_t cause = 0; cause < causes; cause++)
		encode_figure(to, lost[cause]);
}

/* `lost` is all zeros. */
static void decode_losses(struct cursor *from, __u64 *lost)
{
	size_t causes = decode_at_most(from, HPROF_LOSS_SLOTS);

	for (size_t cause = 0; cause < causes; cause++)
		lost[cause] = decode_figure(from);
}

void encode_ledger(struct buffer *to, const struct recording_ledger *ledger)
{
	const struct hprof_ledger *totals = &ledger->totals;

	buffer_put_varint(to, ledger->cpu);
	buffer_put_varint(to, ledger->event);
	encode_figure(to, totals->interrupts);
	encode_figure(to, totals->overflows);
	encode_figure(to, totals->stored);
	encode_figure(to, totals->coalesced);
	encode_losses(to, totals->lost);
	encode_figure(to, totals->lost_weight);
	encode_figure(to, totals->remainder);
	encode_figure(to, totals->other_weight);
	encode_figure(to, totals->backoffs);
	encode_figure(to, totals->count);
	encode_figure(to, totals->head_start);
	encode_figure(to, totals->enabled_ns);
	encode_figure(to, totals->running_ns);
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
	decode_losses(from, totals->lost);
	totals->lost_weight = decode_figure(from);
	totals->remainder = decode_figure(from);
	totals->other_weight = decode_figure(from);
	totals->backoffs = decode_figure(from);
	if (!cursor_left(from)) {
		totals->count = totals->head_start = HPROF_UNKNOWN;
		return;
	}
	totals->count = decode_figure(from);
	totals->head_start = decode_figure(from);
	totals->enabled_ns = decode_figure(from);
	totals->running_ns = decode_figure(from);
}

void encode_thread_ledger(struct buffer *to, const struct recording_thread_ledger *ledger)
{
	SCOPED(buffer_free) struct buffer thread = { 0 };

	encode_thread(&thread, &ledger->thread);
	put_sized(to, &thread);
	buffer_put_varint(to, ledger->event);
	encode_figure(to, ledger->count);
	encode_losses(to, ledger->lost);
	encode_figure(to, ledger->lost_weight);
}

void decode_thread_ledger(struct cursor *from, struct recording_thread_ledger *ledger)
{
	struct cursor thread = cursor_part(from, cursor_varint(from));

	*ledger = (struct recording_thread_ledger){ .event = decode_u32(from) };
	ledger->count = decode_figure(from);
	decode_losses(from, ledger->lost);
	ledger->lost_weight = decode_figure(from);
	decode_thread(&thread, &ledger->thread);
	ledger->thread.region_path = 0;
	if (thread.failed)
		cursor_fail(from);
}

void encode_pause(struct buffer *to, const struct recording_pause *pause)
{
	buffer_put_varint(to, pause->time_ns);
	buffer_put_varint(to, pause->paused);
}

void decode_pause(struct cursor *from, struct recording_pause *pause)
{
	pause->time_ns = cursor_varint(from);
	pause->paused = cursor_varint(from);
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
