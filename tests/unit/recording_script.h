/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Writes seeded random recordings, and reads recordings, into transcripts that can be compared.
 * A sample's line spells out its thread and frames, so it does not depend on their numbers.
 */
#pragma once

#include <sys/mman.h>

#include "base/file.h"
#include "base/vector.h"
#include "harness.h"
#include "recording/reader.h"
#include "recording/writer.h"

#define MAX_DEPTH 40

enum topic {
	RUNS,
	IMAGES,
	SYMBOLS,
	MAPPINGS,
	SAMPLES,
	LEDGERS,
	BLOBS,
	NOTES,
	FIXTURE_TOPICS,
	EXTRAS = FIXTURE_TOPICS, /* of runs and threads: fields that the fixture lacks */
	ACCOUNTS,
	TOPICS
};

struct transcript {
	struct buffer of[TOPICS];
	size_t samples;

	/* Of the segment that is being read. A stack is summed up by a hash of its frames. */
	VECTOR(uint64_t) threads, frames, stacks;
};

static inline void must(struct error *error)
{
	ck_assert_msg(!error, "%s", error ? error->message : "");
}

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 1;
	return hash ^ hash >> 29;
}

static inline uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = mix(hash, ((const uint8_t *)bytes)[i]);
	return mix(hash, size);
}

static inline void transcript_free(struct transcript *seen)
{
	for (int topic = 0; topic < TOPICS; topic++)
		buffer_free(&seen->of[topic]);
	vector_free(&seen->threads);
	vector_free(&seen->frames);
	vector_free(&seen->stacks);
}

static inline struct error *see_run(void *context, const struct recording_run *run)
{
	struct buffer *to = &((struct transcript *)context)->of[RUNS];

	buffer_printf(to, "%s|%s|%s|%s|%s|%s|%s|%u|%d%d|%lu|%lu", run->host, run->cpu_model,
		      run->kernel, run->architecture, run->recorder, run->source, run->backend,
		      run->cpu_count, run->stacks, run->system_wide, run->start_ns,
		      run->start_wall_ns);
	for (const struct recording_event *e = run->events; e < run->events + run->event_count; e++)
		buffer_printf(to, "|%s,%s,%lu,%lu,%d", e->name, e->unit, e->frequency_hz, e->period,
			      e->off_cpu);
	for (size_t i = 0; i < run->command_count; i++)
		buffer_printf(to, "|'%s'", run->command[i]);
	for (size_t i = 0; i < run->tag_count; i++)
		buffer_printf(to, "|%s=%s", run->tags[i].key, run->tags[i].value);

	to = &((struct transcript *)context)->of[EXTRAS];
	buffer_printf(to, "%s|%s|%u|%u|%u", run->cpus, run->cgroup, run->part, run->page_size,
		      run->cache_line_size);
	for (const struct recording_event *e = run->events; e < run->events + run->event_count; e++)
		buffer_printf(to, "|%d,%d,%s,%d", e->data_addresses, e->precise, e->part_of,
			      e->factor);
	return NULL;
}

static inline struct error *see_segment(void *context)
{
	struct transcript *seen = context;

	seen->threads.count = seen->frames.count = seen->stacks.count = 0;
	TRY_ALLOC(vector_push(&seen->stacks, 0));
	return NULL;
}

static inline struct error *see_image(void *context, const struct recording_image *image)
{
	buffer_printf(&((struct transcript *)context)->of[IMAGES], "%u %d %s %d:%s %s\n",
		      image->number, image->kind, image->path, image->id.kind,
		      image_id_hex(&image->id).text, image->problem);
	return NULL;
}

static inline struct error *see_symbol(void *context, uint32_t image, const struct symbol *symbol)
{
	buffer_printf(&((struct transcript *)context)->of[SYMBOLS], "%u %lx+%lx %s\n", image,
		      symbol->offset, symbol->size, symbol->name);
	return NULL;
}

static inline struct error *see_mapping(void *context, const struct recording_mapping *map)
{
	buffer_printf(&((struct transcript *)context)->of[MAPPINGS], "%lu %u %u %lx-%lx %lx\n",
		      map->time_ns, map->pid, map->image, map->start, map->end, map->offset);
	return NULL;
}

static inline struct error *see_thread(void *context, const struct recording_thread *thread)
{
	uint64_t hash = mix(mix(thread->pid, thread->idle), thread->tid);

	hash = mix_bytes(hash, thread->process_name, strlen(thread->process_name));
	hash = mix_bytes(hash, thread->name, strlen(thread->name));
	buffer_printf(&((struct transcript *)context)->of[EXTRAS], "%lu %lu\n", thread->start_ns,
		      thread->process_start_ns);
	TRY_ALLOC(vector_push(&((struct transcript *)context)->threads, hash));
	return NULL;
}

static inline uint64_t frame_hash(const struct recording_frame *frame)
{
	return mix(mix(mix(0, frame->image), frame->offset), frame->guessed);
}

static inline struct error *see_frame(void *context, const struct recording_frame *frame)
{
	TRY_ALLOC(vector_push(&((struct transcript *)context)->frames, frame_hash(frame)));
	return NULL;
}

static inline struct error *see_stack(void *context, const struct recording_stack *stack)
{
	struct transcript *seen = context;

	if (stack->parent >= seen->stacks.count || stack->frame - 1 >= seen->frames.count)
		ck_abort_msg("a stack names what is not defined");

	uint64_t hash =
		mix(seen->stacks.items[stack->parent], seen->frames.items[stack->frame - 1]);

	TRY_ALLOC(vector_push(&seen->stacks, hash));
	return NULL;
}

/* Of fixed size, so that a sample can be found by its index. */
struct sample_line {
	uint64_t time_us, weight, runnable_ns, thread, stack, coalesced, cpu, event, stop;
};

static inline void note_sample(struct transcript *seen, const struct recording_sample *sample,
			       uint64_t stack_hash)
{
	const struct sample_line line = { sample->time_ns / 1000,
					  sample->weight,
					  sample->runnable_ns,
					  seen->threads.items[sample->thread - 1],
					  stack_hash,
					  sample->coalesced,
					  sample->cpu,
					  sample->event,
					  sample->stop };

	buffer_put(&seen->of[SAMPLES], &line, sizeof(line));
	seen->samples++;
}

static inline struct error *see_samples(void *context, const struct recording_sample *samples,
					size_t count)
{
	struct transcript *seen = context;

	for (const struct recording_sample *sample = samples; sample < samples + count; sample++) {
		if (sample->stack >= seen->stacks.count ||
		    sample->thread - 1 >= seen->threads.count)
			ck_abort_msg("a sample names what is not defined");
		note_sample(seen, sample, seen->stacks.items[sample->stack]);
	}
	return NULL;
}

static inline struct error *see_ledger(void *context, const struct recording_ledger *ledger)
{
	struct buffer *to = &((struct transcript *)context)->of[LEDGERS];
	const struct hprof_ledger *totals = &ledger->totals;

	buffer_printf(to, "%u %u %llu %llu %llu %llu %llu %llu %llu %llu", ledger->cpu,
		      ledger->event, totals->interrupts, totals->overflows, totals->stored,
		      totals->coalesced, totals->lost_weight, totals->remainder,
		      totals->other_weight, totals->backoffs);
	buffer_put(to, totals->lost, sizeof(totals->lost));
	buffer_put(&((struct transcript *)context)->of[ACCOUNTS], totals, sizeof(*totals));
	return NULL;
}

static inline struct error *see_thread_ledger(void *context,
					      const struct recording_thread_ledger *ledger)
{
	struct buffer *to = &((struct transcript *)context)->of[ACCOUNTS];
	const struct recording_thread *thread = &ledger->thread;

	buffer_printf(to, "%u %u %s %s %d %lu %lu %u %lu %lu", thread->pid, thread->tid,
		      thread->process_name, thread->name, thread->idle, thread->start_ns,
		      thread->process_start_ns, ledger->event, ledger->count, ledger->lost_weight);
	buffer_put(to, ledger->lost, sizeof(ledger->lost));
	return NULL;
}

static inline struct error *see_pause(void *context, const struct recording_pause *pause)
{
	buffer_printf(&((struct transcript *)context)->of[ACCOUNTS], "%lu %d\n", pause->time_ns,
		      pause->paused);
	return NULL;
}

static inline struct error *see_blob(void *context, const struct recording_blob *blob)
{
	buffer_printf(&((struct transcript *)context)->of[BLOBS], "%u %d %lu+%zu/%lu %lx\n",
		      blob->image, blob->kind, blob->offset, blob->size, blob->whole_size,
		      mix_bytes(0, blob->bytes, blob->size));
	return NULL;
}

static inline struct error *see_note(void *context, const char *text)
{
	buffer_printf(&((struct transcript *)context)->of[NOTES], "%s\n", text);
	return NULL;
}

static const struct recording_visitor transcriber = {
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
	.note = see_note,
	.thread_ledger = see_thread_ledger,
	.pause = see_pause,
};

static inline struct error *transcribe(const void *bytes, size_t size, struct transcript *seen,
				       struct recording_summary *summary)
{
	SCOPED(drop_fd) int fd = memfd_create("recording", MFD_CLOEXEC);

	TRY(file_write_fd(fd, "a memfd", bytes, size));
	lseek(fd, 0, SEEK_SET);
	return recording_read(fd, "run.hprof", &transcriber, seen, summary);
}

struct chunk_mark {
	size_t end, samples; /* the file's size and its samples so far */
	bool ends_segment;
};

struct script {
	uint64_t random, now_ns;
	struct recording_run run;
	struct recording_event events[HPROF_MAX_EVENTS];
	struct writer *writer;
	struct buffer file;
	struct transcript written;
	VECTOR(struct chunk_mark) chunks;
};

static inline void script_free(struct script *script)
{
	writer_close(script->writer);
	buffer_free(&script->file);
	transcript_free(&script->written);
	vector_free(&script->chunks);
}

static inline uint64_t below(struct script *script, uint64_t limit)
{
	script->random = mix(script->random, 0x1234567);
	return script->random % limit;
}

/* As likely to have few bits as many. */
static inline uint64_t any_number(struct script *script)
{
	uint64_t number = below(script, 20) ? below(script, UINT64_MAX) : UINT64_MAX;

	return number >> below(script, 64);
}

static inline const char *any_name(struct script *script)
{
	static const char *const names[] = { "",	 "main",  "a;b c\n",
					     "\xff\x01", "größe", "_ZN3foo3barEv" };

	return names[below(script, ARRAY_SIZE(names))];
}

static inline void script_begin(struct script *script, uint64_t seed)
{
	static const char *const command[] = { "./solve", "", "--size=3" };
	static const struct recording_tag tags[] = { { "commit", "abc" }, { "empty", "" } };
	static const uint32_t cpu_counts[] = { 1, 2, 7, 300, 65536 };

	*script = (struct script){ .random = seed, .now_ns = 5000000 + seed };
	script->run = (struct recording_run){ .host = "host",
					      .cpu_model = "model",
					      .kernel = "6.12",
					      .architecture = "aarch64",
					      .recorder = "hprofd 1",
					      .source = "module",
					      .backend = "native",
					      .start_ns = script->now_ns,
					      .events = script->events,
					      .command = command,
					      .tags = tags };
	script->run.cpu_count = cpu_counts[below(script, ARRAY_SIZE(cpu_counts))];
	script->run.stacks = below(script, 2);
	script->run.system_wide = below(script, 2);
	script->run.start_wall_ns = any_number(script);
	script->run.event_count = below(script, 4) ? 1 + below(script, 3) : HPROF_MAX_EVENTS;
	script->run.command_count = below(script, ARRAY_SIZE(command) + 1);
	script->run.tag_count = below(script, ARRAY_SIZE(tags) + 1);
	script->run.cpus = any_name(script);
	script->run.cgroup = any_name(script);
	script->run.part = any_number(script);
	script->run.page_size = any_number(script);
	script->run.cache_line_size = any_number(script);
	for (size_t i = 0; i < script->run.event_count; i++) {
		struct recording_event *event = &script->events[i];

		*event = (struct recording_event){ "event", "ns", .off_cpu = i % 3 == 2,
						   .data_addresses = i % 3 == 1 };
		event->period = any_number(script);
		event->precise = below(script, 4);
		event->part_of = any_name(script);
		event->factor = (int32_t)any_number(script);
	}
	must(writer_open(&script->run, &script->writer));
	must(see_run(&script->written, &script->run));
}

static inline void script_description(struct script *script)
{
	struct recording_image image = { .number = 1 + below(script, 1000) };
	struct symbol symbol = { .offset = below(script, 1ULL << 60) };
	struct recording_mapping mapping = { .time_ns = script->now_ns, .image = image.number };

	image.kind = below(script, IMAGE_KINDS);
	image.path = any_name(script);
	image.problem = any_name(script);
	image.id.kind = below(script, 3);
	image.id.size = image.id.kind ? 1 + below(script, IMAGE_ID_MAX_SIZE) : 0;
	for (size_t i = 0; i < image.id.size; i++)
		image.id.bytes[i] = below(script, 256);
	writer_put_image(script->writer, &image);
	must(see_image(&script->written, &image));

	symbol.size = any_number(script) >> 1;
	symbol.name = any_name(script);
	for (int twice = 0; twice < 2; twice++)
		writer_put_symbol(script->writer, image.number, &symbol);
	must(see_symbol(&script->written, image.number, &symbol));

	mapping.pid = any_number(script);
	mapping.end = any_number(script);
	mapping.start = mapping.end / 2;
	mapping.offset = any_number(script);
	writer_put_mapping(script->writer, &mapping);
	must(see_mapping(&script->written, &mapping));
}

static inline struct recording_thread any_thread(struct script *script)
{
	struct recording_thread thread = { .pid = any_number(script) };

	thread.tid = any_number(script);
	thread.process_name = any_name(script);
	thread.name = any_name(script);
	thread.idle = below(script, 2);
	thread.start_ns = any_number(script);
	thread.process_start_ns = any_number(script);
	return thread;
}

static inline void script_aside(struct script *script)
{
	struct recording_ledger ledger = { .cpu = below(script, 2) ? RECORDING_ALL_CPUS : 0 };
	struct recording_blob blob = { .image = 1, .whole_size = 5, .bytes = "\177ELF", .size = 5 };
	uint64_t figures[sizeof(ledger.totals) / sizeof(uint64_t)];
	const char *note = any_name(script);

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		figures[i] = below(script, 3)	? 0
			     : below(script, 3) ? any_number(script)
						: HPROF_UNKNOWN;
	memcpy(&ledger.totals, figures, sizeof(figures));
	ledger.event = below(script, script->run.event_count);
	writer_put_ledger(script->writer, &ledger);
	must(see_ledger(&script->written, &ledger));

	struct recording_thread_ledger own = { any_thread(script), ledger.event,
					       ledger.totals.count,
					       .lost_weight = ledger.totals.lost_weight };
	struct recording_pause pause = { script->now_ns, below(script, 2) };

	memcpy(own.lost, ledger.totals.lost, sizeof(own.lost));
	writer_put_thread_ledger(script->writer, &own);
	must(see_thread_ledger(&script->written, &own));
	writer_put_pause(script->writer, &pause);
	must(see_pause(&script->written, &pause));

	blob.kind = below(script, RECORDING_BLOB_KINDS);
	writer_put_blob(script->writer, &blob);
	must(see_blob(&script->written, &blob));
	writer_put_note(script->writer, note);
	must(see_note(&script->written, note));
}

static inline uint32_t script_thread(struct script *script)
{
	if (script->written.threads.count && below(script, 30))
		return below(script, 4) ? 1 : 1 + below(script, script->written.threads.count);

	struct recording_thread thread = any_thread(script);

	must(see_thread(&script->written, &thread));
	return writer_put_thread(script->writer, &thread);
}

/* Mostly a few ways on from each frame, as in a program, and now and then any at all. */
static inline uint32_t script_stack(struct script *script, uint64_t *hash)
{
	uint32_t frames[MAX_DEPTH], stacks[MAX_DEPTH];
	size_t depth = below(script, below(script, 8) ? 6 : MAX_DEPTH);
	size_t split = below(script, depth + 1);
	struct recording_frame frame = { 0 };
	bool is_new;

	*hash = 0;
	for (size_t i = 0; i < depth; i++) {
		frame.offset = mix(frame.offset, below(script, 6)) % 500;
		frame.image = 1 + frame.offset % 3;
		frame.guessed = !below(script, 50);
		if (!below(script, 50)) {
			frame.offset = any_number(script);
			frame.image = any_number(script);
		}
		frames[i] = writer_intern_frame(script->writer, &frame, &is_new);
		*hash = mix(*hash, frame_hash(&frame));
	}
	return writer_intern_stack(script->writer,
				   writer_intern_stack(script->writer, 0, frames, split, stacks),
				   frames + split, depth - split, stacks + split);
}

static inline void script_sample(struct script *script)
{
	struct recording_sample sample = { .thread = script_thread(script),
					   .stop = HPROF_STOP_ROOT };
	uint64_t stack_hash;

	sample.stack = script_stack(script, &stack_hash);
	sample.weight = 200000 + below(script, 100000);
	sample.time_ns = script->now_ns += sample.weight;
	sample.cpu = below(script, script->run.cpu_count);
	sample.event = below(script, script->run.event_count);
	if (!below(script, 10)) {
		sample.weight = any_number(script);
		sample.time_ns = below(script, 4) ? sample.time_ns - below(script, 1000000)
						  : any_number(script);
		sample.coalesced = any_number(script);
		sample.runnable_ns = any_number(script);
		sample.stop = below(script, HPROF_STOPS);
	}
	if (script->events[sample.event].data_addresses && below(script, 4))
		sample.data_address = any_number(script);
	writer_put_sample(script->writer, &sample);
	note_sample(&script->written, &sample, stack_hash);
}

static inline void script_chunk(struct script *script, size_t steps, enum writer_flush how)
{
	for (; steps; steps--) {
		uint64_t choice = below(script, 40);

		if (choice == 0)
			script_description(script);
		else if (choice == 1)
			script_aside(script);
		else
			script_sample(script);
	}
	must(writer_flush(script->writer, how, script->now_ns, &script->file));
	ck_assert(vector_push(&script->chunks,
			      (struct chunk_mark){ script->file.size, script->written.samples,
						   how != WRITER_END_CHUNK }));
	if (how != WRITER_END_CHUNK)
		script->written.threads.count = 0;
}
