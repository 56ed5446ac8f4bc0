// SPDX-License-Identifier: GPL-2.0-only
/* Adds one recording to a profile. */
#include "profile/ledger.h"
#include "profile/load.h"
#include "profile/run_images.h"
#include "recording/reader.h"

/* One CPU's share of one event, by the recorder's count and by ours. */
struct account {
	uint32_t cpu, event; /* the recording's numbers */

	bool has_ledger;
	struct hprof_ledger ledger;
	struct ledger_witness held;
};

struct loader {
	struct profile *profile;
	const char *path;
	struct run_images images;
	VECTOR(uint32_t) events, threads, frames, nodes; /* ours, by the recording's numbers */
	INTERNED(struct account) accounts;
};

static void loader_free(struct loader *loader)
{
	run_images_free(&loader->images);
	vector_free(&loader->events);
	vector_free(&loader->threads);
	vector_free(&loader->frames);
	vector_free(&loader->nodes);
	interned_free(&loader->accounts);
}

static bool keep_text(struct profile *profile, const char **text)
{
	*text = strings_intern(&profile->strings, *text ?: "");
	return *text;
}

static struct error *keep_lists(struct profile *profile, const struct recording_run *from,
				struct recording_run *to)
{
	const char **command = calloc(from->command_count + 1, sizeof(*command));
	struct recording_tag *tags = calloc(from->tag_count + 1, sizeof(*tags));

	to->command = command;
	to->tags = tags;
	TRY_ALLOC(command && tags);
	for (size_t i = 0; i < from->command_count; i++) {
		command[i] = from->command[i];
		TRY_ALLOC(keep_text(profile, &command[i]));
	}
	for (size_t i = 0; i < from->tag_count; i++) {
		tags[i] = from->tags[i];
		TRY_ALLOC(keep_text(profile, &tags[i].key) && keep_text(profile, &tags[i].value));
	}
	return NULL;
}

static struct error *add_event(struct loader *loader, const struct recording_event *recorded)
{
	struct profile *profile = loader->profile;
	struct profile_event event = {
		.name = recorded->name,
		.unit = recorded->unit,
		.frequency_hz = recorded->frequency_hz,
		.period = recorded->period,
		.off_cpu = recorded->off_cpu,
		.is_time = !strcmp(recorded->unit, "ns"),
	};

	TRY_ALLOC(keep_text(profile, &event.name) && keep_text(profile, &event.unit));

	uint32_t number = intern(&profile->events, &event, name);

	if (number > UINT16_MAX)
		return error_new("%s brings the events to more than the limit of %d", loader->path,
				 UINT16_MAX);
	TRY_ALLOC(number && vector_push(&loader->events, number));
	return NULL;
}

static struct error *on_segment(void *context)
{
	struct loader *loader = context;

	loader->threads.count = loader->frames.count = loader->nodes.count = 0;
	TRY_ALLOC(vector_push(&loader->threads, 0) && vector_push(&loader->frames, 0) &&
		  vector_push(&loader->nodes, 0));
	return NULL;
}

static struct error *on_run(void *context, const struct recording_run *recorded)
{
	struct loader *loader = context;
	struct profile *profile = loader->profile;

	TRY_ALLOC(vector_push(&profile->runs,
			      (struct profile_run){ .path = loader->path, .about = *recorded }));

	struct profile_run *run = &profile->runs.items[profile->runs.count - 1];
	struct recording_run *about = &run->about;
	const char **texts[] = { &run->path,	       &about->host,	 &about->cpu_model,
				 &about->kernel,       &about->recorder, &about->source,
				 &about->architecture, &about->backend };

	about->events = NULL;
	about->event_count = 0;
	TRY(keep_lists(profile, recorded, about));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		TRY_ALLOC(keep_text(profile, texts[i]));
	for (size_t i = 0; i < recorded->event_count; i++)
		TRY(add_event(loader, &recorded->events[i]));
	return on_segment(loader);
}

static struct error *on_image(void *context, const struct recording_image *image)
{
	return run_images_describe(&((struct loader *)context)->images, image);
}

static struct error *on_symbol(void *context, uint32_t image, const struct symbol *symbol)
{
	return run_images_add_symbol(&((struct loader *)context)->images, image, symbol);
}

static struct error *on_blob(void *context, const struct recording_blob *blob)
{
	return run_images_add_blob(&((struct loader *)context)->images, blob);
}

static struct error *on_thread(void *context, const struct recording_thread *recorded)
{
	struct loader *loader = context;
	struct profile *profile = loader->profile;
	struct profile_process process = { *recorded->process_name ? recorded->process_name
								   : "[unknown]",
					   profile->runs.count - 1, recorded->pid };
	struct profile_thread thread = {
		.name = *recorded->name ? recorded->name : process.name,
		.tid = recorded->tid,
		.idle = recorded->idle,
	};

	TRY_ALLOC(keep_text(profile, &process.name) && keep_text(profile, &thread.name));
	TRY_ALLOC(thread.process = intern(&profile->processes, &process, pid));

	uint32_t number = intern(&profile->threads, &thread, idle);

	TRY_ALLOC(number && vector_push(&loader->threads, number));
	return NULL;
}

static struct error *on_frame(void *context, const struct recording_frame *frame)
{
	struct loader *loader = context;
	uint32_t number = run_images_add_frame(&loader->images, frame);

	TRY_ALLOC(number && vector_push(&loader->frames, number));
	return NULL;
}

static struct error *on_stack(void *context, const struct recording_stack *stack)
{
	struct loader *loader = context;
	struct profile_node node = { loader->nodes.items[stack->parent],
				     loader->frames.items[stack->frame] };
	struct profile *profile = loader->profile;
	uint32_t number = node.parent + 1;

	/* A first callee mostly follows its caller, which spares the index's two cache misses. */
	if (number >= profile->nodes.count ||
	    memcmp(&profile->nodes.items[number], &node, sizeof(node)))
		number = intern(&profile->nodes, &node, frame);

	TRY_ALLOC(number && vector_push(&loader->nodes, number));
	return NULL;
}

static struct account *account_of(struct loader *loader, uint32_t cpu, uint32_t event)
{
	struct account fresh = { .cpu = cpu, .event = event };
	uint32_t number = intern(&loader->accounts, &fresh, event);

	return number ? &loader->accounts.items[number] : NULL;
}

static void extend_span(struct profile *profile, const struct profile_cost *cost, uint64_t end_ns)
{
	struct profile_thread *thread = &profile->threads.items[cost->thread];
	bool is_time = profile->events.items[cost->event].is_time;
	uint64_t start_ns = is_time ? end_ns - MIN(cost->amount.weight, end_ns) : end_ns;

	thread->first_ns = thread->last_ns ? MIN(thread->first_ns, start_ns) : start_ns;
	thread->last_ns = MAX(thread->last_ns, end_ns);
}

static struct error *on_samples(void *context, const struct recording_sample *samples, size_t count)
{
	struct loader *loader = context;
	struct account *account = NULL;

	for (const struct recording_sample *sample = samples; sample < samples + count; sample++) {
		struct profile_cost cost = {
			.node = loader->nodes.items[sample->stack],
			.thread = loader->threads.items[sample->thread],
			.event = loader->events.items[sample->event],
			.stop = sample->stop,
			.amount = { 1, sample->weight, 0 },
		};

		if (loader->profile->events.items[cost.event].off_cpu)
			cost.amount.runnable_ns = MIN(sample->runnable_ns, sample->weight);

		struct error *error = profile_add_cost(loader->profile, &cost);

		if (error)
			return error_wrap(error, "%s", loader->path);
		extend_span(loader->profile, &cost, sample->time_ns);
		if (!account || account->cpu != sample->cpu || account->event != sample->event)
			TRY_ALLOC(account = account_of(loader, sample->cpu, sample->event));
		account->held.samples++;
		account->held.coalesced += sample->coalesced;
	}
	return NULL;
}

static struct error *on_ledger(void *context, const struct recording_ledger *ledger)
{
	struct account *account = account_of(context, ledger->cpu, ledger->event);

	TRY_ALLOC(account);
	account->has_ledger = true;
	account->ledger = ledger->totals;
	return NULL;
}

static struct error *on_note(void *context, const char *text)
{
	struct profile *profile = ((struct loader *)context)->profile;
	struct profile_note note = { text };

	TRY_ALLOC(keep_text(profile, &note.text) && intern(&profile->notes, &note, text));
	return NULL;
}

static struct error *add_ledger(struct loader *loader, const struct account *account,
				const struct hprof_ledger *recorded, bool whole)
{
	struct profile *profile = loader->profile;
	struct profile_ledger empty = { .event = loader->events.items[account->event],
					.cpu = account->cpu };
	struct hprof_ledger settled = ledger_settle(recorded, &account->held, whole);
	uint32_t number = intern(&profile->ledgers, &empty, cpu);

	TRY_ALLOC(number);
	ledger_add(&profile->ledgers.items[number].totals, &settled);
	return NULL;
}

static struct error *settle_event(struct loader *loader, uint32_t event, bool whole)
{
	struct account *all = account_of(loader, RECORDING_ALL_CPUS, event);
	bool by_cpu = false;

	TRY_ALLOC(all);
	interned_for_each(account, &loader->accounts) {
		if (account->event != event || account == all)
			continue;
		by_cpu |= account->has_ledger;
		all->held.samples += account->held.samples;
		all->held.coalesced += account->held.coalesced;
	}
	if (all->has_ledger || !by_cpu)
		return add_ledger(loader, all, all->has_ledger ? &all->ledger : NULL, whole);
	interned_for_each(account, &loader->accounts)
		if (account->event == event && account != all)
			TRY(add_ledger(loader, account, &account->ledger, whole));
	return NULL;
}

struct error *profile_read_recording(struct profile *profile, int fd, const char *path,
				     const struct load_options *options)
{
	static const struct recording_visitor visitor = {
		.run = on_run,
		.segment = on_segment,
		.image = on_image,
		.symbol = on_symbol,
		.thread = on_thread,
		.frame = on_frame,
		.stack = on_stack,
		.samples = on_samples,
		.ledger = on_ledger,
		.blob = on_blob,
		.note = on_note,
	};
	SCOPED(loader_free)
	struct loader loader = {
		.profile = profile,
		.path = path,
		.images = { .profile = profile,
			    .keep_embedded = options->keep_embedded,
			    .first_frame = profile->frames.count },
	};
	struct recording_summary summary;
	size_t index = profile->runs.count;

	TRY(recording_read(fd, path, &visitor, &loader, &summary));
	if (profile->runs.count == index)
		return error_new("%s ends before its first whole chunk; record it again", path);

	struct profile_run *run = &profile->runs.items[index];

	run->format_version = summary.version;
	run->file_size = summary.file_size;
	run->duration_ns = summary.end_ns - MIN(run->about.start_ns, summary.end_ns);
	run->finished = summary.finished;
	run->skipped_bytes = summary.skipped_bytes;
	for (uint32_t event = 0; event < loader.events.count; event++)
		TRY(settle_event(&loader, event, summary.finished && !summary.skipped_bytes));
	TRY(run_images_finish(&loader.images));
	return *summary.warning ? profile_warn(profile, "%s", summary.warning) : NULL;
}
