// SPDX-License-Identifier: GPL-2.0-only
/* Events, their names and their losses. */
#include "formats/perf_data_run.h"

#include "base/clock.h"
#include "base/text.h"
#include "events/generic.h"
#include "formats/perf_data_registers.h"
#include "formats/perf_data_stacks.h"

#define LOST_BY_FILTER (1 << 15)

static struct error *survey_sample(struct perf_run *run, const struct import *import,
				   struct perf_record *record)
{
	struct perf_sample sample;
	uint64_t id, value;

	if (!perf_sample_read_head(run->header, record, &sample))
		return NULL;
	sample.event->records++;
	sample.event->has_addresses |= sample.address != 0;
	run->has_idle |= !sample.pid;
	if (sample.time_ns && sample.time_ns != UINT64_MAX) {
		run->first_ns = MIN(run->first_ns ?: UINT64_MAX, sample.time_ns);
		run->last_ns = MAX(run->last_ns, sample.time_ns);
	}
	if (!perf_event_reads_counters(sample.event))
		return NULL;
	perf_sample_read_rest(record, &sample);
	while (perf_sample_next_counter(&sample, &id, &value)) {
		struct perf_data_event *member = perf_header_event(run->header, id);

		if (member && value)
			member->records++;
	}
	return perf_record_check(import, record);
}

/*
 * The kernel reports what the hardware dropped. Since Linux 6.1, perf ends a file with records of
 * the same type and no time, which restate for each event what its rings had no room for.
 */
static void survey_lost_samples(struct perf_run *run, struct perf_record *record)
{
	struct perf_data_event *event;
	uint64_t time_ns;
	bool is_restated = perf_trailer_read(run->header, record, &event, &time_ns) && !time_ns;
	uint64_t lost = perf_u64(&record->body);

	if (record->misc & LOST_BY_FILTER)
		run->filtered += lost;
	else if (event)
		*(is_restated ? &event->lost_in_ring : &event->lost_in_hardware) += lost;
	run->counts_losses |= is_restated && !(record->misc & LOST_BY_FILTER);
}

struct error *perf_run_survey(struct perf_run *run, const struct import *import,
			      struct perf_record *record)
{
	struct perf_data_event *event;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return survey_sample(run, import, record);
	case PERF_RECORD_LOST:
		perf_u64(&record->body); /* the ID of whichever counter came next */
		run->lost_records += perf_u64(&record->body);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		survey_lost_samples(run, record);
		break;
	case PERF_RECORD_THROTTLE:
		perf_u64(&record->body); /* the time */
		event = run->header->events.count == 1
				? run->header->events.items
				: perf_header_event(run->header, perf_u64(&record->body));
		if (event)
			event->throttles++;
		break;
	default:
		TRY(perf_header_add(run->header, import, record));
		break;
	}
	return perf_record_check(import, record);
}

static bool is_software(const struct perf_data_event *event, uint64_t config)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == config;
}

static bool is_clock(const struct perf_data_event *event)
{
	return is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
	       is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

uint64_t perf_event_period(const struct perf_data_event *event)
{
	if (!event->by_frequency)
		return event->rate;
	return is_clock(event) && event->rate ? NS_PER_S / event->rate : 1;
}

/* On a machine with several kinds of core, the upper half of a generic event says which. */
static bool is_for_one_core(const struct perf_data_event *event)
{
	return (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE) &&
	       event->config >> 32;
}

/* NULL without memory. */
static const char *usual_name(struct perf_header *header, const struct perf_data_event *event)
{
	uint64_t config = is_for_one_core(event) ? (uint32_t)event->config : event->config;
	struct generic_event generic;
	char name[64];

	for (size_t i = 0; generic_event_at(i, &generic); i++)
		if (generic.type == event->type && generic.config == config)
			return strings_intern(&header->strings, generic.name);
	if (event->type == PERF_TYPE_RAW)
		snprintf(name, sizeof(name), "r%jx", (uintmax_t)config);
	else if (event->type == PERF_TYPE_TRACEPOINT)
		snprintf(name, sizeof(name), "tracepoint-%ju", (uintmax_t)config);
	else
		snprintf(name, sizeof(name), "pmu-%u/config=%#jx/", event->type, (uintmax_t)config);
	return strings_intern(&header->strings, name);
}

/* Whether it is one of several that count the same on different kinds of core, each once. */
static bool is_part_of_sum(const struct perf_header *header, const struct perf_data_event *event)
{
	size_t others = 0;

	vector_for_each(other, &header->events) {
		if (other == event || other->type != event->type ||
		    (uint32_t)other->config != (uint32_t)event->config)
			continue;
		if (other->config == event->config || !is_for_one_core(other))
			return false;
		others++;
	}
	return others && is_for_one_core(event);
}

static struct error *describe_event(struct perf_header *header, struct perf_data_event *event,
				    struct recording_event *described)
{
	TRY_ALLOC(event->name = event->name ?: usual_name(header, event));
	event->has_addresses &= !is_clock(event);
	*described = (struct recording_event){
		.name = event->name,
		.unit = is_clock(event) ? "ns" : "events",
		.frequency_hz = event->by_frequency ? event->rate : 0,
		.period = event->by_frequency ? 0 : event->rate,
		.data_addresses = event->has_addresses,
		.precise = event->precise,
	};
	if (is_part_of_sum(header, event)) {
		TRY_ALLOC(described->part_of = usual_name(header, event));
		described->factor = 1;
	}
	return NULL;
}

/* Those with samples come first, as readers show the first. Those with none fill what is left. */
static struct error *number_events(struct perf_header *header, const struct import *import,
				   struct recording_event *events, size_t *count)
{
	vector_for_each(event, &header->events) {
		event->number = PERF_DATA_LEFT_OUT;
		if (!event->records)
			continue;
		if (*count == RECORDING_MAX_EVENTS)
			return import_refused(
				import, header->data_start,
				"more than the limit of %d events have samples; record fewer",
				RECORDING_MAX_EVENTS);
		event->number = (*count)++;
		TRY(describe_event(header, event, &events[event->number]));
	}
	vector_for_each(event, &header->events) {
		if (event->records || *count == RECORDING_MAX_EVENTS ||
		    is_software(event, PERF_COUNT_SW_DUMMY))
			continue;
		event->number = (*count)++;
		TRY(describe_event(header, event, &events[event->number]));
	}
	return NULL;
}

/* perf's own words go up to a "--", if there is one, and the program's follow. */
static void describe_command(const struct perf_header *header, struct recording_run *run)
{
	run->command = header->command.items;
	run->command_count = header->command.count;
	for (size_t i = 0; i < header->command.count; i++) {
		const char *word = header->command.items[i];

		if (!strcmp(word, "--")) {
			run->command += i + 1;
			run->command_count -= i + 1;
			return;
		}
		run->system_wide |= !strcmp(word, "-a") || !strcmp(word, "--all-cpus");
	}
}

static uint64_t start_wall_ns(const struct perf_run *run)
{
	const struct perf_header *header = run->header;

	return header->wall_ns && run->first_ns ? header->wall_ns + run->first_ns - header->clock_ns
						: header->wall_ns;
}

struct error *perf_run_begin(struct perf_run *run, struct builder *builder)
{
	struct perf_header *header = run->header;
	struct recording_event events[RECORDING_MAX_EVENTS];
	char recorder[128];
	struct recording_run described = {
		.host = header->host,
		.cpu_model = header->cpu_model,
		.kernel = header->release,
		.architecture = header->architecture,
		.recorder = recorder,
		.cpu_count = header->cpu_count,
		.system_wide = run->has_idle,
		.start_ns = run->first_ns,
		.start_wall_ns = start_wall_ns(run),
		.events = events,
		.cache_line_size = header->cache_line_size,
	};

	snprintf(recorder, sizeof(recorder), "perf%s%s",
		 header->version && *header->version ? " " : "", header->version ?: "");
	describe_command(header, &described);
	TRY(number_events(header, builder->import, events, &described.event_count));
	vector_for_each(event, &header->events)
		described.stacks |= event->records && perf_event_has_stacks(event);
	return builder_begin(builder, &described);
}

static size_t count_sampled(const struct perf_header *header)
{
	size_t count = 0;

	vector_for_each(event, &header->events)
		count += event->number != PERF_DATA_LEFT_OUT;
	return count;
}

/* A ring reports its losses along with its next record, for all its events together. */
static uint64_t lost_in_ring(const struct perf_run *run, const struct perf_data_event *event,
			     bool is_alone)
{
	if (event->overwrites)
		return HPROF_UNKNOWN;
	if (run->counts_losses)
		return event->lost_in_ring;
	return is_alone || !run->lost_records ? run->lost_records : HPROF_UNKNOWN;
}

/* Only an event that the kernel counts one by one, such as a page fault, is never late. */
static struct hprof_ledger ledger_of(const struct perf_run *run,
				     const struct perf_data_event *event, bool is_alone,
				     bool is_whole)
{
	const bool punctual = event->type == PERF_TYPE_TRACEPOINT ||
			      (event->type == PERF_TYPE_SOFTWARE && !is_clock(event));
	const uint64_t in_ring = is_whole ? lost_in_ring(run, event, is_alone) : HPROF_UNKNOWN;
	uint64_t lost, weight;
	const bool all_known = in_ring != HPROF_UNKNOWN && !event->throttles &&
			       !__builtin_add_overflow(in_ring, event->lost_in_hardware, &lost);
	const bool weight_known = all_known && (!lost || !event->by_frequency || is_clock(event)) &&
				  !__builtin_mul_overflow(lost, perf_event_period(event), &weight);

	return (struct hprof_ledger){
		.interrupts = HPROF_UNKNOWN,
		.overflows = punctual && all_known ? event->stored + lost : HPROF_UNKNOWN,
		.stored = event->stored,
		.coalesced = punctual ? 0 : HPROF_UNKNOWN,
		.lost[HPROF_LOSS_RING_FULL] = in_ring,
		.lost[HPROF_LOSS_THROTTLED] = event->throttles ? HPROF_UNKNOWN : 0,
		.lost[HPROF_LOSS_NESTED] = event->lost_in_hardware,
		.lost_weight = weight_known ? weight : HPROF_UNKNOWN,
		.remainder = HPROF_UNKNOWN,
		.count = HPROF_UNKNOWN,
	};
}

static struct error *note_unread_fields(const struct perf_header *header,
					const struct import *import)
{
	static const struct {
		uint64_t bits;
		const char *name;
	} fields[] = {
		{ PERF_SAMPLE_RAW, "the fields of tracepoints" },
		{ PERF_SAMPLE_BRANCH_STACK, "branch records" },
		{ PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, "latencies" },
		{ PERF_SAMPLE_AUX, "pieces of hardware traces" },
	};
	SCOPED(buffer_free) struct buffer names = { 0 };
	uint64_t present = 0;

	vector_for_each(event, &header->events) {
		bool has_calls = event->branch_type & PERF_SAMPLE_BRANCH_CALL_STACK;

		if (event->stored)
			present |= event->sample_type & ~(has_calls ? PERF_SAMPLE_BRANCH_STACK : 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (present & fields[i].bits)
			buffer_printf(&names, "%s%s", names.size ? ", " : "", fields[i].name);
	return names.size ? import_note(import, "left out of the samples: %s", buffer_text(&names))
			  : NULL;
}

struct error *perf_run_end(const struct perf_run *run, const struct import *import)
{
	const bool is_alone = count_sampled(run->header) == 1;

	vector_for_each(event, &run->header->events) {
		const struct recording_ledger ledger = { RECORDING_ALL_CPUS, event->number,
							 ledger_of(run, event, is_alone,
								   import->summary->finished) };

		if (event->number != PERF_DATA_LEFT_OUT)
			TRY(IMPORT_VISIT(import, ledger, &ledger));
	}
	TRY(perf_note_count(
		import, run->lost_records, "record",
		"did not fit in perf's rings, and any mapping among them is unknown; record with a larger -m"));
	TRY(perf_note_count(import, run->filtered, "sample", "dropped by perf's BPF filter"));
	TRY(perf_note_count(import, run->strangers, "sample",
			    "of no event that the file describes: left out"));
	return note_unread_fields(run->header, import);
}

struct error *perf_note_count(const struct import *import, uint64_t count, const char *noun,
			      const char *rest)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	return count ? import_note(import, "%s %s%s %s", text_put_count(&text, count), noun,
				   count == 1 ? "" : "s", rest)
		     : NULL;
}
