// SPDX-License-Identifier: GPL-2.0-only
/* The source that needs no module: it drains the rings of perf_event_open(). */
#include "source/perf.h"

#include <limits.h>
#include <sys/resource.h>

#include "base/clock.h"

/* An event and its stopwatch are not switched in and out at quite the same moment. */
#define TURNS_ERROR 0.01

/* The kernel stamps and writes a record without being preempted, in far less time than this. */
#define WRITE_NS (10 * NS_PER_MS)

/* The recorder holds samples until every stream has moved on, and their stacks are large. */
#define SWEEP_NS (20 * NS_PER_MS)

#define BATCH_BYTES (256 * KIB)

/* What a record may need besides its path or stack, with the kernel's notice of a loss. */
#define MAP_OVERHEAD 128
#define SAMPLE_OVERHEAD (2 * KIB)

static struct perf_source *perf_of(struct source *source)
{
	return container_of(source, struct perf_source, source);
}

static struct error *deliver(struct perf_channel *channel)
{
	struct perf_source *perf = channel->perf;
	struct buffer *records = &perf->decoder.records;
	size_t cpu = channel->cpu - perf->cpus.items;
	size_t size = records->size;

	TRY_ALLOC(!records->failed);
	records->size = 0;
	if (!size)
		return NULL;
	return perf->sink->deliver(perf->sink, 2 * cpu + channel->stream.side_band, records->bytes,
				   size);
}

/* The side band is small and dear, so it is never left to overflow. */
static bool must_wait(const struct perf_channel *channel)
{
	return channel->perf->sink->congested && !channel->perf->stopped &&
	       !channel->stream.side_band;
}

static size_t largest_record(const struct perf_channel *channel)
{
	return channel->stream.side_band ? PATH_MAX + MAP_OVERHEAD
					 : channel->cpu->stack_bytes + SAMPLE_OVERHEAD;
}

/* Whether the ring may have been too full for a record. */
static bool release(struct perf_channel *channel)
{
	const bool was_full = perf_ring_release(&channel->ring) < largest_record(channel);

	channel->has_been_full |= was_full;
	return was_full;
}

bool perf_may_have_overflowed(const struct perf_channel *channel)
{
	const struct perf_ring *ring = &channel->ring;

	return channel->has_been_full || channel->stream.lost ||
	       perf_ring_head(ring) - ring->tail + largest_record(channel) > ring->size;
}

/* Reads up to `head`, unless the sink becomes congested. */
static struct error *read_to(struct perf_channel *channel, uint64_t head, bool *was_full)
{
	struct perf_source *perf = channel->perf;
	struct perf_ring *ring = &channel->ring;

	while (ring->tail != head && !must_wait(channel)) {
		struct cursor record = perf_ring_peek(ring, head, perf->spare);

		perf->decoder.walker = ring->tail < channel->mapped_to ? perf->sink : NULL;
		TRY(perf_decode(&perf->decoder, &channel->stream, record));
		ring->tail += cursor_left(&record);
		if (perf->decoder.records.size >= BATCH_BYTES) {
			*was_full |= release(channel);
			TRY(deliver(channel));
		}
	}
	*was_full |= release(channel);
	return NULL;
}

/* Delivers what is in the ring, and a watermark of at most `complete_ns`. */
static struct error *drain(struct perf_channel *channel, uint64_t complete_ns)
{
	struct perf_source *perf = channel->perf;
	struct perf_ring *ring = &channel->ring;
	uint64_t head = perf_ring_head(ring);
	bool was_full = false, full_again = false;

	TRY(read_to(channel, head, &was_full));
	if (was_full) {
		/* The loss follows whatever was written while we read. */
		uint64_t announced = channel->stream.lost;

		head = perf_ring_head(ring);
		TRY(read_to(channel, head, &full_again));
		if (full_again || channel->stream.lost == announced)
			perf_decode_overrun(&perf->decoder, &channel->stream);
	}
	if (ring->tail != head) {
		uint64_t next_ns = perf_sample_time(perf_ring_peek(ring, head, perf->spare)) +
				   channel->stream.clock_offset_ns;

		complete_ns = MIN(complete_ns, next_ns);
	}
	if (complete_ns > channel->stream.time_ns)
		perf_decode_watermark(&perf->decoder, &channel->stream, complete_ns);
	return deliver(channel);
}

/*
 * Code cannot run before the record of its mapping is in a ring. So the samples that were written
 * before every side band was read have had their mappings delivered, and may be walked at once.
 */
static void mark_samples(struct perf_channel *samples)
{
	const struct perf_source *perf = samples->perf;

	if (perf->request.stacks && perf->sink->walk)
		samples->mapped_to = perf_ring_head(&samples->ring);
}

static struct error *drain_side_bands(struct perf_source *perf)
{
	vector_for_each(cpu, &perf->cpus)
		if (perf_ring_head(&cpu->side_band.ring) != cpu->side_band.ring.tail)
			TRY(drain(&cpu->side_band, 0));
	return NULL;
}

static struct error *drain_alone(struct perf_channel *channel)
{
	if (!channel->stream.side_band) {
		mark_samples(channel);
		TRY(drain_side_bands(channel->perf));
	}
	return drain(channel, 0);
}

static struct error *sweep(struct perf_source *perf)
{
	perf->swept_ns = monotonic_ns();

	uint64_t complete_ns = perf->swept_ns - (perf->stopped ? 0 : WRITE_NS);

	vector_for_each(cpu, &perf->cpus)
		mark_samples(&cpu->samples);
	vector_for_each(cpu, &perf->cpus)
		TRY(drain(&cpu->side_band, complete_ns));
	vector_for_each(cpu, &perf->cpus)
		TRY(drain(&cpu->samples, complete_ns));
	return NULL;
}

static struct error *woken(struct loop_request *request, long result)
{
	struct perf_channel *channel = container_of(request, struct perf_channel, wakeup);
	struct perf_source *perf = channel->perf;

	if (result < 0)
		return error_os((int)-result, "cannot wait for a perf ring");
	TRY(monotonic_ns() - perf->swept_ns >= SWEEP_NS ? sweep(perf) : drain_alone(channel));
	return loop_await(perf->loop, request, channel->ring.fd);
}

static struct error *watch(struct perf_source *perf, struct perf_cpu *cpu,
			   struct perf_channel *channel)
{
	channel->perf = perf;
	channel->cpu = cpu;
	channel->stream.cpu = cpu->number;
	channel->stream.clock_offset_ns = procfs_clock_offset_ns();
	channel->stream.side_band = channel == &cpu->side_band;
	channel->wakeup.done = woken;
	return loop_await(perf->loop, &channel->wakeup, channel->ring.fd);
}

static void stop_watching(struct perf_source *perf)
{
	if (!perf->loop)
		return;
	vector_for_each(cpu, &perf->cpus) {
		loop_cancel(perf->loop, &cpu->samples.wakeup);
		loop_cancel(perf->loop, &cpu->side_band.wakeup);
	}
	perf->loop = NULL;
}

static struct error *attach(struct source *source, struct loop *loop, struct source_sink *sink,
			    pid_t command)
{
	struct perf_source *perf = perf_of(source);

	perf->loop = loop;
	perf->sink = sink;
	perf_limit_raise(RLIMIT_NOFILE);
	TRY(files_create(0, &perf->decoder.files));
	vector_for_each(cpu, &perf->cpus) {
		TRY(watch(perf, cpu, &cpu->samples));
		TRY(watch(perf, cpu, &cpu->side_band));
	}
	return perf_attach(perf, command);
}

/* A thread that is being created just now can inherit a counter as it was before. */
static struct error *set_paused(struct source *source, bool paused)
{
	struct perf_source *perf = perf_of(source);

	perf->paused = paused;
	perf->unsettled = !perf->request.system_wide;
	return perf_enable(perf, !paused);
}

static bool has_command(const struct perf_source *perf)
{
	return !perf->request.system_wide && !perf->request.pid;
}

static struct error *start(struct source *source)
{
	struct perf_source *perf = perf_of(source);

	/* A command's exec starts its counters. */
	return has_command(perf) ? NULL : set_paused(source, perf->request.paused);
}

static struct error *tick(struct source *source)
{
	struct perf_source *perf = perf_of(source);

	TRY(sweep(perf));
	TRY(perf_check_departure(perf));
	if (!perf->unsettled || perf->stopped)
		return NULL;
	/* The exec would undo a pause that came before it. */
	perf->unsettled = has_command(perf) && !perf->decoder.has_seen_exec;
	return perf_enable(perf, !perf->paused);
}

static struct error *stop(struct source *source)
{
	struct perf_source *perf = perf_of(source);

	stop_watching(perf);
	perf->stopped = true;
	perf->read_ns = 0;
	TRY(perf_check_departure(perf));
	TRY(perf_enable(perf, false));
	TRY(sweep(perf));
	perf_review(perf);
	return NULL;
}

static struct error *rescan(struct source *source, pid_t pid)
{
	struct perf_source *perf = perf_of(source);

	return pid ? procfs_scan(pid, perf->decoder.files, perf->sink) : perf_scan(perf);
}

static struct error *open_file(struct source *source, uint32_t file, int *fd)
{
	return files_open(perf_of(source)->decoder.files, file, fd);
}

static void release_file(struct source *source, uint32_t file, uint64_t as_of_ns)
{
	files_release(perf_of(source)->decoder.files, file, as_of_ns);
}

/* A CPU that was offline has an empty ledger. */
static struct error *read_ledger(struct source *source, unsigned int part, unsigned int event,
				 struct hprof_ledger *ledger)
{
	struct perf_source *perf = perf_of(source);

	*ledger = (struct hprof_ledger){ 0 };
	vector_for_each(cpu, &perf->cpus)
		if (cpu->number == (int)part)
			perf_ledger(perf, cpu, event, ledger);
	return NULL;
}

static void destroy(struct perf_source *perf)
{
	stop_watching(perf);
	vector_for_each(cpu, &perf->cpus) {
		vector_for_each(counter, &cpu->counters)
			drop_fd(&counter->fd);
		vector_free(&cpu->counters);
		perf_stream_free(&cpu->samples.stream);
		perf_ring_close(&cpu->samples.ring);
		perf_ring_close(&cpu->side_band.ring);
	}
	vector_free(&perf->cpus);
	drop_fd(&perf->cgroup_fd);
	drop_fd(&perf->anywhere_fd);
	perf_decoder_free(&perf->decoder);
	buffer_free(&perf->note);
	free(perf);
}

DEFINE_DROP(perf, struct perf_source, destroy)

static void close_source(struct source *source)
{
	destroy(perf_of(source));
}

static const struct source_ops perf_ops = {
	.attach = attach,
	.start = start,
	.set_paused = set_paused,
	.tick = tick,
	.stop = stop,
	.rescan = rescan,
	.open_file = open_file,
	.release_file = release_file,
	.read_ledger = read_ledger,
	.close = close_source,
};

struct error *perf_source_open(struct source_request *request, struct source **source)
{
	SCOPED(drop_perf) struct perf_source *perf = calloc(1, sizeof(*perf));

	TRY_ALLOC(perf);
	perf->request = *request;
	perf->cgroup_fd = perf->anywhere_fd = -1;
	perf->source = (struct source){
		.ops = &perf_ops,
		.name = "perf",
		.backend = "perf",
		.ledger_by_cpu = true,
		.turns_error = TURNS_ERROR,
	};
	TRY(perf_plan(perf));
	perf->source.stream_count = 2 * perf->cpus.count;
	perf->source.ledger_parts = perf->cpus.items[perf->cpus.count - 1].number + 1;
	*request = perf->request;
	*source = &take(perf)->source;
	return NULL;
}
