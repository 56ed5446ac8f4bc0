// SPDX-License-Identifier: GPL-2.0-only
/* What became of the overflows, as far as the kernel tells. */
#include <inttypes.h>
#include <stdarg.h>

#include "base/clock.h"
#include "source/perf.h"

/* Below this share of the counted events, the note says what is missing. */
#define NOTABLE_SHARE 0.9

/* Reading interrupts the threads that are running, so one round serves every CPU's ledger. */
#define FRESH_NS (50 * NS_PER_MS)

void perf_note(struct perf_source *perf, const char *format, ...)
{
	char sentence[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sentence, sizeof(sentence), format, arguments);
	va_end(arguments);
	buffer_printf(&perf->note, "%s%s", perf->note.size ? ". Also, " : "", sentence);
	perf->source.note = buffer_text(&perf->note);
}

/*
 * Each counter's figures include those of its heirs. It goes backwards, since a stopwatch that was
 * read after its events would show them to have missed the time in between.
 */
static bool read_cpu(struct perf_cpu *cpu)
{
	memset(cpu->readings, 0, sizeof(cpu->readings));
	for (size_t i = cpu->counters.count; i--;) {
		const struct perf_counter *counter = &cpu->counters.items[i];
		struct perf_reading reading = { 0 }, *total = &cpu->readings[counter->event];

		if (counter->event == PERF_SIDE_BAND)
			continue;
		if (read(counter->fd, &reading, sizeof(reading)) <= 0)
			return false;
		total->count += reading.count;
		total->enabled_ns += reading.enabled_ns;
		total->running_ns += reading.running_ns;
		total->lost += reading.lost;
	}

	/* Asked after the reading, so that no loss to a full ring is ever among these. */
	if (!perf_may_have_overflowed(&cpu->samples))
		for (unsigned int event = 0; event < HPROF_MAX_EVENTS; event++)
			cpu->lost_with_room[event] = cpu->readings[event].lost;
	return true;
}

/* For how long the event was to count on that CPU. */
static uint64_t wanted_ns(const struct perf_source *perf, const struct perf_cpu *cpu,
			  unsigned int event)
{
	if (!perf_samples_on(perf, &perf->request.events[event], cpu))
		return 0;
	return perf->has_stopwatch ? cpu->readings[PERF_STOPWATCH].running_ns
				   : cpu->readings[event].enabled_ns;
}

static void read_counters(struct perf_source *perf)
{
	if (perf->read_ns && (perf->stopped || monotonic_ns() < perf->read_ns + FRESH_NS))
		return;
	perf->read_failed = false;
	vector_for_each(cpu, &perf->cpus)
		perf->read_failed |= !read_cpu(cpu);
	perf->read_ns = monotonic_ns();
}

/* Twins count twice, and a clock counts on in the mode that is left out. */
static bool count_is_known(const struct perf_source *perf, const struct event *event)
{
	return !perf->read_failed && !perf->decoder.twins &&
	       !(event_is_cpu_clock(event) && (event->exclude_user || event->exclude_kernel));
}

static uint64_t count_lost(const struct perf_source *perf, const struct perf_cpu *cpu,
			   unsigned int event)
{
	const struct perf_stream *stream = &cpu->samples.stream;

	if (perf->counts_losses)
		return perf->read_failed ? HPROF_UNKNOWN : cpu->readings[event].lost;
	/* Before Linux 6.0 there is one figure for the ring, which comes with its next record. */
	if (stream->overran || (stream->lost && perf->request.event_count > 1))
		return HPROF_UNKNOWN;
	return stream->lost;
}

/* Linux 7.3 now and then counts a clock's samples as lost while their ring has room. */
static uint64_t count_lost_to_ring(const struct perf_source *perf, const struct perf_cpu *cpu,
				   unsigned int event)
{
	const uint64_t lost = count_lost(perf, cpu, event);

	return lost == HPROF_UNKNOWN ? lost : lost - cpu->lost_with_room[event];
}

/*
 * The kernel does not say how many periods a late interrupt missed, how many passed while it was
 * throttling, or what was left in the counter of a thread that ended. Only an event that the kernel
 * counts one by one, such as a page fault, is never late.
 */
void perf_ledger(struct perf_source *perf, const struct perf_cpu *cpu, unsigned int event,
		 struct hprof_ledger *ledger)
{
	read_counters(perf);

	const struct event *asked = &perf->request.events[event];
	const struct perf_tally *tally = &cpu->samples.stream.tallies[event];
	bool punctual = asked->type == PERF_TYPE_SOFTWARE && !event_is_cpu_clock(asked);
	uint64_t lost = count_lost(perf, cpu, event);
	bool all_known = lost != HPROF_UNKNOWN && !tally->throttles && !perf->away_ns;

	*ledger = (struct hprof_ledger){
		.interrupts = HPROF_UNKNOWN,
		.overflows = punctual && all_known ? tally->stored + lost : HPROF_UNKNOWN,
		.stored = tally->stored,
		.coalesced = punctual ? 0 : HPROF_UNKNOWN,
		.lost[HPROF_LOSS_RING_FULL] = count_lost_to_ring(perf, cpu, event),
		.lost[HPROF_LOSS_THROTTLED] = tally->throttles ? HPROF_UNKNOWN : 0,
		.lost[HPROF_LOSS_OTHER_CPU] = perf->away_ns ? HPROF_UNKNOWN : 0,
		.lost[PERF_LOSS_UNNAMED] = cpu->lost_with_room[event],
		.lost_weight = all_known && (tally->period || !lost) ? lost * tally->period
								     : HPROF_UNKNOWN,
		.remainder = HPROF_UNKNOWN,
		.count = count_is_known(perf, asked) ? cpu->readings[event].count : HPROF_UNKNOWN,
	};
	if (asked->type != PERF_TYPE_SOFTWARE && !perf->read_failed) {
		ledger->enabled_ns = wanted_ns(perf, cpu, event);
		ledger->running_ns = MIN(cpu->readings[event].running_ns, ledger->enabled_ns);
	}
}

/* Holds the samples against the kernel's own count. Returns whether any were lost to a ring. */
static bool review_event(struct perf_source *perf, unsigned int event)
{
	const struct event *asked = &perf->request.events[event];
	uint64_t counted = 0, stored = 0, weight = 0, throttles = 0;
	bool lost = false;

	vector_for_each(cpu, &perf->cpus) {
		const struct perf_tally *tally = &cpu->samples.stream.tallies[event];

		counted += cpu->readings[event].count;
		stored += tally->stored;
		weight += tally->weight;
		throttles += tally->throttles;
		lost |= count_lost_to_ring(perf, cpu, event) != 0;
	}

	/* A clock counts on in the mode that is left out, and an idle CPU may skip its timer. */
	bool comparable = !perf->decoder.twins && !perf->request.system_wide && stored >= 100 &&
			  !(event_is_cpu_clock(asked) && asked->exclude_user);
	double sampled = (double)weight / (double)MAX(counted, 1);

	if (throttles)
		perf_note(perf,
			  "the kernel throttled %s %" PRIu64 " times; sample less often, or raise "
			  "sysctl kernel.perf_event_max_sample_rate",
			  asked->name, throttles);
	else if (comparable && !lost && sampled < NOTABLE_SHARE)
		perf_note(perf, "the samples hold %.0f%% of the %s counted; the rest fell %s",
			  100 * sampled, asked->name,
			  event_is_cpu_clock(asked) && asked->exclude_kernel
				  ? "in the kernel, or after a thread's last sample"
				  : "after a thread's last sample, or before a late interrupt");
	return lost;
}

void perf_review(struct perf_source *perf)
{
	bool lost = false;

	perf_note_departure(perf);
	read_counters(perf);
	for (unsigned int event = 0; event < perf->request.event_count; event++)
		lost |= review_event(perf, event);
	if (lost)
		perf_note(perf, "the rings overflowed; sample less often, or %s",
			  perf_ring_remedy(perf));
	if (sysconf(_SC_NPROCESSORS_ONLN) > (long)(perf->cpus.count + perf->cpus_left_out))
		perf_note(perf, "CPUs that came online during the run were not sampled");
}
