// SPDX-License-Identifier: GPL-2.0-only
/* Adds one recording to a profile. */
#include "profile/contexts.h"
#include "profile/ledger.h"
#include "profile/load.h"
#include "profile/ranks.h"
#include "profile/regions.h"
#include "profile/run_images.h"
#include "profile/runs.h"
#include "recording/job.h"
#include "recording/reader.h"

/* For a recording that does not say. */
#define USUAL_CACHE_LINE 64
#define USUAL_PAGE 4096

#define SAMPLE_BATCH 32 /* whose costs are fetched together */
#define RECENT_ACCOUNTS 256

/* One CPU's share of one event, by the recorder's count and by ours. */
struct account {
	uint32_t cpu, event; /* the recording's numbers */

	bool has_ledger;
	struct hprof_ledger ledger;
	struct ledger_witness held;
};

struct event_traits {
	bool off_cpu, has_addresses, summed;
	bool restates; /* the samples of an earlier event */
};

/* What one of the recording's numbers for a thread stands for. */
struct origin {
	uint32_t thread, region;
	uint32_t stand_in; /* the thread that gets its costs */
};

struct loader {
	struct profile *profile;
	const char *path;
	const struct load_options *options;
	uint32_t run; /* as other tables name it */
	struct run_images images;

	/* Ours, by the recording's numbers. */
	uint32_t events[RECORDING_MAX_EVENTS];
	VECTOR(struct origin) threads;
	VECTOR(uint32_t) frames, nodes;
	struct region_reader regions;

	struct map stand_ins; /* for the threads of a process, if they are merged */
	uint32_t event_count;
	bool has_waits; /* which are shown with each thread's wall time */
	struct event_traits traits[RECORDING_MAX_EVENTS];
	INTERNED(struct account) accounts;
	uint32_t recent_accounts[RECENT_ACCOUNTS]; /* by a hash of their keys */
	struct time_windows windows;
	struct recording_pause pause; /* the last that changed something */
};

static void loader_free(struct loader *loader)
{
	run_images_free(&loader->images);
	map_free(&loader->stand_ins);
	region_reader_free(&loader->regions);
	vector_free(&loader->threads);
	vector_free(&loader->frames);
	vector_free(&loader->nodes);
	interned_free(&loader->accounts);
}

static struct error *on_segment(void *context)
{
	struct loader *loader = context;

	loader->threads.count = loader->frames.count = loader->nodes.count = 0;
	TRY_ALLOC(vector_push(&loader->threads, (struct origin){ 0 }) &&
		  vector_push(&loader->frames, 0) && vector_push(&loader->nodes, 0));
	return NULL;
}

static uint64_t datum_size_of(const struct recording_run *run, uint64_t asked)
{
	uint64_t size = asked;

	if (asked == DATUM_CACHE_LINE)
		size = run->cache_line_size ?: USUAL_CACHE_LINE;
	else if (asked == DATUM_PAGE)
		size = run->page_size ?: USUAL_PAGE;
	return size & -size;
}

static struct error *prepare_choice(struct loader *loader, const struct recording_run *recorded)
{
	const struct load_options *options = loader->options;

	for (size_t i = 0; i < recorded->event_count; i++)
		if (recorded->events[i].summed && (options->times || options->cpus))
			return error_new("%s has sums of %s, which have no %s; leave out %s",
					 loader->path, recorded->events[i].name,
					 options->times ? "times" : "CPUs",
					 options->times ? "--time" : "--cpu");
	if (!options->times || options->only_times)
		return NULL;

	const struct recording_run *first = &loader->profile->runs.items[loader->run].about;

	time_spans_place(options->times, first->start_ns,
			 profile_run_duration_ns(options->first_reading, loader->run),
			 &loader->windows);
	if (options->times_from_wall_ns && first->start_wall_ns > options->times_from_wall_ns)
		time_windows_advance(&loader->windows,
				     first->start_wall_ns - options->times_from_wall_ns);
	return NULL;
}

static struct error *on_run(void *context, const struct recording_run *recorded)
{
	struct loader *loader = context;
	struct profile *profile = loader->profile;
	struct recording_rank rank;

	TRY(profile_add_run(profile, loader->path, recorded, loader->events));
	loader->event_count = recorded->event_count;
	loader->run = profile->runs.items[profile->runs.count - 1].first_part;
	TRY(prepare_choice(loader, recorded));
	if (job_rank_of_run(recorded, &rank))
		TRY(profile_add_rank(profile, loader->run, &rank));
	for (size_t i = 0, summed = 0; i < recorded->event_count; i++) {
		const struct recording_event *event = &recorded->events[i];

		loader->traits[i] = (struct event_traits){
			.off_cpu = event->off_cpu,
			.has_addresses = event->data_addresses && loader->options->datum_size,
			.summed = event->summed,
			.restates = event->summed && summed++,
		};
		loader->has_waits |= event->off_cpu;
		if (loader->traits[i].has_addresses && !profile->datum_size)
			profile->datum_size = datum_size_of(recorded, loader->options->datum_size);
	}
	return on_segment(loader);
}

static struct error *on_rank(void *context, const struct recording_rank *rank)
{
	struct loader *loader = context;

	/* An MPI program that a rank of some job runs by itself stays that rank. */
	return rank->size > 1 ? profile_add_rank(loader->profile, loader->run, rank) : NULL;
}

static struct error *on_image(void *context, const struct recording_image *image)
{
	return run_images_describe(&((struct loader *)context)->images, image);
}

static struct error *on_symbol(void *context, uint32_t image, const struct symbol *symbol)
{
	return run_images_add_symbol(&((struct loader *)context)->images, image, symbol);
}

static struct error *on_place(void *context, const struct recording_place *place)
{
	return run_images_add_place(&((struct loader *)context)->images, place);
}

static struct error *on_blob(void *context, const struct recording_blob *blob)
{
	return run_images_add_blob(&((struct loader *)context)->images, blob);
}

static struct error *on_thread(void *context, const struct recording_thread *recorded)
{
	struct loader *loader = context;
	uint32_t number = profile_add_thread(loader->profile, loader->run, recorded);
	const uint32_t own = number,
		       region = region_reader_find(&loader->regions, recorded->region_path);

	TRY_ALLOC(number);
	if (loader->options->merges_threads && !loader->has_waits) {
		uint32_t process = loader->profile->threads.items[number].process;

		number = map_get(&loader->stand_ins, process, recorded->idle) ?: number;
		TRY_ALLOC(map_put(&loader->stand_ins, process, recorded->idle, number));
	}
	TRY_ALLOC(vector_push(&loader->threads, (struct origin){ own, region, number }));
	return NULL;
}

static struct error *on_region(void *context, const struct recording_region *region)
{
	return region_reader_define(&((struct loader *)context)->regions, region);
}

static struct error *on_region_path(void *context, const struct recording_region_path *path)
{
	return region_reader_add_path(&((struct loader *)context)->regions, path);
}

static struct error *on_region_sum(void *context, const struct recording_region_sum *sum)
{
	struct loader *loader = context;

	return region_reader_add_sum(&loader->regions, loader->threads.items[sum->thread].thread,
				     sum);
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
	uint32_t number = profile_add_context(loader->profile, node);

	TRY_ALLOC(number && vector_push(&loader->nodes, number));
	return NULL;
}

static struct account *account_of(struct loader *loader, uint32_t cpu, uint32_t event)
{
	uint32_t *recent =
		&loader->recent_accounts[(cpu * loader->event_count + event) % RECENT_ACCOUNTS];
	struct account *accounts = loader->accounts.items;

	if (!*recent || accounts[*recent].cpu != cpu || accounts[*recent].event != event)
		*recent = intern(&loader->accounts,
				 (&(struct account){ .cpu = cpu, .event = event }), event);
	return *recent ? &loader->accounts.items[*recent] : NULL;
}

static void extend_span(struct profile *profile, const struct profile_cost *cost, uint64_t end_ns)
{
	struct profile_thread *thread = &profile->threads.items[cost->thread];
	bool is_time = profile->events.items[cost->event].is_time;
	uint64_t start_ns = is_time ? end_ns - MIN(cost->amount.weight, end_ns) : end_ns;

	thread->first_ns = thread->last_ns ? MIN(thread->first_ns, start_ns) : start_ns;
	thread->last_ns = MAX(thread->last_ns, end_ns);
}

static uint64_t count_of(const struct loader *loader, const struct recording_sample *sample)
{
	return loader->traits[sample->event].summed ? sample->count ?: 1 : 1;
}

/* A wait is cut to the chosen times. It ends at its sample's time, with the runnable part. */
static bool choose(const struct loader *loader, const struct recording_sample *sample,
		   struct amount *amount)
{
	const struct load_options *options = loader->options;
	uint64_t end_ns = sample->time_ns;

	if (options->cpus &&
	    !CPU_ISSET_S(sample->cpu, CPU_ALLOC_SIZE(LOAD_MAX_CPUS), options->cpus))
		return false;
	if (!options->times)
		return true;
	if (!loader->traits[sample->event].off_cpu)
		return time_windows_overlap(&loader->windows, end_ns, end_ns + 1);
	amount->weight = time_windows_overlap(&loader->windows,
					      end_ns - MIN(amount->weight, end_ns), end_ns);
	amount->runnable_ns = time_windows_overlap(
		&loader->windows, end_ns - MIN(amount->runnable_ns, end_ns), end_ns);
	return amount->weight;
}

static struct profile_cost cost_of(const struct loader *loader,
				   const struct recording_sample *sample)
{
	const struct event_traits *traits = &loader->traits[sample->event];
	bool has_cpu = loader->options->by_cpu && !traits->summed && sample->cpu != CPU_UNKNOWN;

	return (struct profile_cost){
		.node = loader->nodes.items[sample->stack],
		.thread = loader->threads.items[sample->thread].stand_in,
		.region = loader->threads.items[sample->thread].region,
		.cpu_plus_one = has_cpu ? sample->cpu + 1 : 0,
		.event = loader->events[sample->event],
		.is_copy = traits->restates,
		.stop = sample->stop,
		.amount = { count_of(loader, sample), sample->weight, 0 },
	};
}

static struct error *add_sample(struct loader *loader, const struct recording_sample *sample)
{
	struct profile *profile = loader->profile;
	const struct event_traits *traits = &loader->traits[sample->event];
	const struct load_listener *listener = loader->options->listener;
	struct profile_cost cost = cost_of(loader, sample);

	if (traits->off_cpu)
		cost.amount.runnable_ns = MIN(sample->runnable_ns, sample->weight);
	if (profile->is_excerpt && !choose(loader, sample, &cost.amount)) {
		profile->samples_left_out++;
		return NULL;
	}
	if (traits->has_addresses && sample->data_address) {
		struct profile_datum datum = { sample->data_address & -profile->datum_size };

		TRY_ALLOC(cost.datum = intern(&profile->data, &datum, address));
	}
	if (sample->coalesced) {
		struct profile_tally *own = profile_tally(profile, cost.thread, cost.event);

		TRY_ALLOC(own);
		own->tally.coalesced += sample->coalesced;
	}
	if (!traits->summed)
		extend_span(profile, &cost, sample->time_ns);
	if (listener && !traits->summed)
		TRY(listener->sample(listener->context, &cost, sample->time_ns));
	return profile_add_cost(profile, &cost);
}

static void prefetch_costs(const struct loader *loader, const struct recording_sample *samples,
			   size_t count)
{
	const struct profile *profile = loader->profile;
	struct profile_cost costs[SAMPLE_BATCH];
	uint64_t hashes[SAMPLE_BATCH];

	for (size_t i = 0; i < count; i++)
		costs[i] = cost_of(loader, &samples[i]);
	for (size_t i = 0; i < count; i++)
		hashes[i] = intern_prefetch_slot(&profile->costs.index, &costs[i],
						 offsetof(struct profile_cost, stop) +
							 sizeof(costs->stop));
	for (size_t i = 0; i < count; i++)
		intern_prefetch_item(&profile->costs.index, profile->costs.items,
				     sizeof(struct profile_cost), hashes[i]);
}

static struct error *on_samples(void *context, const struct recording_sample *samples, size_t count)
{
	struct loader *loader = context;

	for (size_t i = 0; i < count; i++) {
		if (i % SAMPLE_BATCH == 0 && count > 1)
			prefetch_costs(loader, &samples[i], MIN(count - i, (size_t)SAMPLE_BATCH));

		struct error *error = add_sample(loader, &samples[i]);

		if (error)
			return error_wrap(error, "%s", loader->path);

		struct account *account = account_of(loader, samples[i].cpu, samples[i].event);

		TRY_ALLOC(account);
		account->held.samples += count_of(loader, &samples[i]);
		account->held.coalesced += samples[i].coalesced;
	}
	return NULL;
}

static struct error *on_trace(void *context, const struct recording_trace_event *events,
			      size_t count)
{
	struct loader *loader = context;
	const struct load_listener *listener = loader->options->listener;

	for (const struct recording_trace_event *event = events; event < events + count; event++)
		TRY(listener->trace(listener->context, loader->threads.items[event->thread].thread,
				    event,
				    event->kind <= HPROF_TRACE_LEAVE
					    ? &loader->regions.regions.items[event->region - 1]
					    : NULL));
	return NULL;
}

static struct error *on_clock_offset(void *context, const struct recording_clock_offset *offset)
{
	struct loader *loader = context;
	const struct load_listener *listener = loader->options->listener;

	return listener->clock_offset(listener->context, loader->run, offset);
}

static struct error *on_ledger(void *context, const struct recording_ledger *ledger)
{
	struct account *account = account_of(context, ledger->cpu, ledger->event);

	TRY_ALLOC(account);
	account->has_ledger = true;
	account->ledger = ledger->totals;
	return NULL;
}

static struct error *on_thread_ledger(void *context, const struct recording_thread_ledger *ledger)
{
	struct loader *loader = context;
	struct tally tally = tally_of(ledger);
	uint32_t thread = profile_add_thread(loader->profile, loader->run, &ledger->thread);
	struct profile_tally *own =
		profile_tally(loader->profile, thread, loader->events[ledger->event]);

	TRY_ALLOC(thread && own);
	tally_add(&own->tally, &tally);
	own->has_count = true;
	return NULL;
}

static struct error *on_pause(void *context, const struct recording_pause *pause)
{
	struct loader *loader = context;
	struct profile *profile = loader->profile;
	struct profile_run *run = &profile->runs.items[profile->runs.count - 1];
	uint64_t last_ns = MAX(loader->pause.time_ns, run->about.start_ns);
	uint64_t time_ns = MAX(pause->time_ns, last_ns);

	if (pause->paused == loader->pause.paused)
		return NULL;
	loader->pause = (struct recording_pause){ time_ns, pause->paused };
	if (pause->paused)
		return NULL;
	run->paused_ns += time_ns - last_ns;
	TRY_ALLOC(vector_push(&profile->pauses,
			      (struct profile_pause){ loader->run, last_ns, time_ns }));
	return NULL;
}

static struct error *on_note(void *context, const char *text)
{
	struct profile *profile = ((struct loader *)context)->profile;
	struct profile_note note = { strings_intern(&profile->strings, text) };

	TRY_ALLOC(note.text && intern(&profile->notes, &note, text));
	return NULL;
}

static struct error *add_ledger(struct loader *loader, const struct account *account,
				const struct hprof_ledger *recorded, bool whole)
{
	struct profile *profile = loader->profile;
	struct profile_ledger empty = { .is_copy = loader->traits[account->event].restates,
					.event = loader->events[account->event],
					.cpu = account->cpu };
	struct hprof_ledger settled = ledger_settle(recorded, &account->held, whole);
	uint32_t number = intern(&profile->ledgers, &empty, cpu);
	struct profile_run_event *run_event = profile_run_event(profile, loader->run, empty.event);

	TRY_ALLOC(number && run_event);
	if (loader->traits[account->event].off_cpu)
		settled.count = HPROF_UNKNOWN; /* waits have no counter */
	run_event->incomplete |= !whole;
	ledger_add(&run_event->totals, &settled);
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

static struct loader loader_for(struct profile *profile, const char *path,
				const struct load_options *options)
{
	return (struct loader){
		.profile = profile,
		.path = path,
		.options = options,
		.regions = { .profile = profile, .of_all_kinds = options->all_regions },
		.images = { .profile = profile,
			    .keep_embedded = options->keep_embedded,
			    .first_frame = profile->frames.count },
	};
}

static struct error *end_run(struct loader *loader, const struct recording_summary *summary)
{
	struct profile *profile = loader->profile;

	if (!loader->event_count)
		return error_new("%s ends before its first whole chunk; record it again",
				 loader->path);

	struct profile_run *run = &profile->runs.items[profile->runs.count - 1];

	run->format_version = summary->version;
	run->file_size = summary->file_size;
	run->duration_ns = summary->end_ns - MIN(run->about.start_ns, summary->end_ns);
	TRY(on_pause(loader, &(struct recording_pause){ summary->end_ns, false }));
	run->paused_ns = MIN(run->paused_ns, run->duration_ns);
	run->finished = summary->finished;
	run->skipped_bytes = summary->skipped_bytes;
	for (uint32_t event = 0; event < loader->event_count; event++)
		TRY(settle_event(loader, event, summary->finished && !summary->skipped_bytes));
	TRY(run_images_finish(&loader->images));
	return *summary->warning ? profile_warn(profile, "%s", summary->warning) : NULL;
}

static struct error *on_next_run(void *context, const struct recording_summary *ended)
{
	struct loader *loader = context;

	TRY(end_run(loader, ended));
	loader_free(loader);
	*loader = loader_for(loader->profile, loader->path, loader->options);
	return NULL;
}

struct error *profile_read_recording(struct profile *profile, int fd, const char *path,
				     const struct load_options *options)
{
	const struct recording_visitor visitor = {
		.run = on_run,
		.segment = on_segment,
		.image = on_image,
		.symbol = on_symbol,
		.place = on_place,
		.thread = on_thread,
		.frame = on_frame,
		.stack = on_stack,
		.samples = on_samples,
		.ledger = on_ledger,
		.blob = on_blob,
		.note = on_note,
		.thread_ledger = on_thread_ledger,
		.pause = on_pause,
		.rank = on_rank,
		.region = on_region,
		.region_path = on_region_path,
		.region_sum = on_region_sum,
		.trace = options->listener ? on_trace : NULL,
		.clock_offset = options->listener ? on_clock_offset : NULL,
		.next_run = on_next_run,
	};
	static const struct recording_visitor timer = { .run = on_run, .next_run = on_next_run };
	SCOPED(loader_free) struct loader loader = loader_for(profile, path, options);
	struct recording_summary summary;

	TRY(inputs_read(options->formats, fd, path, options->only_times ? &timer : &visitor,
			&loader, &summary));
	return end_run(&loader, &summary);
}
