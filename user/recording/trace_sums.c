// SPDX-License-Identifier: GPL-2.0-only
/* Each thread has a tree of sums, so that a visit costs one look-up. */
#include "recording/trace_sums.h"

struct path_sum {
	uint32_t path;
	bool has_changed;
	uint64_t visits, time_ns, sent, received;
	uint64_t counts[HPROF_MAX_REGION_COUNTERS];

	/* Deviations are taken from the first lap, which keeps them small and needs no division. */
	struct recording_spread spread;
	uint64_t first_ns;

	/* The iteration that further visits may add to. */
	uint64_t lap, lap_ns, iteration;
	bool lap_is_cut;

	/* As its last visit with an iteration of its own had them. */
	uint64_t own_lap, own_iteration, outer_lap;
};

static struct error *find_path(struct region_paths *paths, uint32_t parent, uint32_t region,
			       uint32_t *path)
{
	*path = map_get(&paths->by_step, parent, region);
	if (*path || paths->all.count == TRACE_MAX_PATHS)
		return NULL;
	*path = paths->all.count + 1;
	TRY_ALLOC(
		vector_push(&paths->all, (struct recording_region_path){ *path, parent, region }));
	TRY_ALLOC(map_put(&paths->by_step, parent, region, *path));
	return NULL;
}

static struct error *add_sum(struct thread_sums *sums, uint32_t region, struct open_visit *visit)
{
	struct region_paths *paths = sums->paths;
	uint32_t path = 0;

	if (paths->sum_count < TRACE_MAX_PATHS)
		TRY(find_path(paths, visit->path, region, &path));
	if (!path) {
		paths->overflowed = true;
		return NULL;
	}
	TRY_ALLOC(vector_push(&sums->sums, (struct path_sum){ .path = path }));
	paths->sum_count++;
	visit->sum = sums->sums.count;
	TRY_ALLOC(map_put(&sums->by_step, visit->path, region, visit->sum));
	return NULL;
}

static inline struct error *mark_changed(struct thread_sums *sums, struct path_sum *sum)
{
	if (likely(sum->has_changed))
		return NULL;
	sum->has_changed = true;
	TRY_ALLOC(vector_push(&sums->changed, sum - sums->sums.items));
	return NULL;
}

static void begin_iteration(struct thread_sums *sums, struct path_sum *sum,
			    struct open_visit *visit, uint64_t iteration)
{
	if (!sum->own_lap || sum->own_iteration != iteration || sum->outer_lap != visit->lap)
		sum->own_lap = ++sums->laps;
	sum->outer_lap = visit->lap;
	visit->lap = sum->own_lap;
	visit->iteration = sum->own_iteration = iteration;
}

struct error *thread_sums_enter(struct thread_sums *sums, const struct recording_trace_event *event,
				bool is_new)
{
	TRY_ALLOC(vector_reserve(&sums->open, sums->open.count + 1));

	struct open_visit *visit = &sums->open.items[sums->open.count++];

	*visit = sums->open.count > 1 ? visit[-1] : (struct open_visit){ .path = sums->base_path };
	visit->start_ns = visit->summed_ns = event->time_ns;
	visit->is_cut = event->is_cut;
	for (size_t i = 0; i < sums->counter_count; i++)
		TRY_ALLOC(vector_push(&sums->start_counts, sums->counts[i]));
	if (unlikely(sums->open.count > 1 && !visit->sum))
		return NULL;
	visit->sum = map_get(&sums->by_step, visit->path, event->region);
	if (unlikely(!visit->sum))
		TRY(add_sum(sums, event->region, visit));
	if (unlikely(!visit->sum))
		return NULL;

	struct path_sum *sum = &sums->sums.items[visit->sum - 1];

	visit->path = sum->path;
	sum->visits += is_new;
	if (event->has_iteration)
		begin_iteration(sums, sum, visit, event->iteration);
	return mark_changed(sums, sum);
}

static inline void add_lap(struct path_sum *sum, uint64_t lap_ns, bool by_iteration)
{
	struct recording_spread *spread = &sum->spread;

	if (!spread->laps++)
		sum->first_ns = spread->min_ns = lap_ns;
	if (lap_ns > spread->max_ns || spread->laps == 1) {
		spread->max_ns = lap_ns;
		spread->by_iteration = by_iteration;
		spread->slowest = by_iteration ? sum->iteration : 0;
	}

	const double deviation = (double)(int64_t)(lap_ns - sum->first_ns);

	spread->min_ns = MIN(spread->min_ns, lap_ns);
	spread->total_ns += lap_ns;
	spread->squares += deviation * deviation;
}

static void end_iteration(struct path_sum *sum)
{
	if (sum->lap && !sum->lap_is_cut)
		add_lap(sum, sum->lap_ns, true);
	sum->lap = sum->lap_ns = 0;
	sum->lap_is_cut = false;
}

static inline struct error *catch_up(struct thread_sums *sums, size_t depth, uint64_t time_ns)
{
	struct open_visit *visit = &sums->open.items[depth];
	struct path_sum *sum = &sums->sums.items[visit->sum - 1];

	time_ns = MAX(time_ns, visit->summed_ns);
	sum->time_ns += time_ns - visit->summed_ns;
	visit->summed_ns = time_ns;
	for (size_t i = 0; i < sums->counter_count; i++) {
		uint64_t *start = &sums->start_counts.items[depth * sums->counter_count + i];

		sum->counts[i] += sums->counts[i] - MIN(*start, sums->counts[i]);
		*start = sums->counts[i];
	}
	return mark_changed(sums, sum);
}

struct error *thread_sums_leave(struct thread_sums *sums, uint64_t time_ns, bool is_cut)
{
	if (!sums->open.count)
		return NULL;

	const struct open_visit *visit = &sums->open.items[--sums->open.count];

	sums->start_counts.count -= sums->counter_count;
	if (unlikely(!visit->sum))
		return NULL;
	TRY(catch_up(sums, sums->open.count, time_ns));

	struct path_sum *sum = &sums->sums.items[visit->sum - 1];
	const uint64_t visit_ns = visit->summed_ns - visit->start_ns;

	is_cut |= visit->is_cut;
	if (sum->lap != visit->lap)
		end_iteration(sum);
	sum->lap = visit->lap;
	if (visit->lap) {
		sum->iteration = visit->iteration;
		sum->lap_ns += visit_ns;
		sum->lap_is_cut |= is_cut;
	} else if (!is_cut) {
		add_lap(sum, visit_ns, false);
	}
	return NULL;
}

static struct error *add_traffic(struct thread_sums *sums, bool is_send,
				 const struct hprof_message *message)
{
	size_t number = map_get(&sums->by_peer, message->peer, 0);

	if (!number) {
		TRY_ALLOC(vector_push(&sums->traffic,
				      (struct recording_traffic){ .peer = message->peer }));
		TRY_ALLOC(map_put(&sums->by_peer, message->peer, 0, number = sums->traffic.count));
	}

	struct recording_traffic *traffic = &sums->traffic.items[number - 1];

	traffic->sends += is_send;
	traffic->receives += !is_send;
	traffic->sent += is_send ? message->sent : 0;
	traffic->received += is_send ? 0 : message->received;
	return NULL;
}

/* A non-blocking collective operation's bytes are those of the call that posts it. */
static struct error *add_message(struct thread_sums *sums, uint8_t kind,
				 const struct hprof_message *message)
{
	const bool is_single = kind == HPROF_TRACE_SEND || kind == HPROF_TRACE_RECEIVE;
	const uint32_t innermost =
		sums->open.count ? sums->open.items[sums->open.count - 1].sum : 0;

	if (!is_single && kind != HPROF_TRACE_COLLECTIVE_POSTED &&
	    (kind != HPROF_TRACE_COLLECTIVE || message->request))
		return NULL;
	if (innermost) {
		struct path_sum *sum = &sums->sums.items[innermost - 1];

		sum->sent += message->sent;
		sum->received += message->received;
		TRY(mark_changed(sums, sum));
	}
	if (!is_single || message->peer < 0)
		return NULL;
	return add_traffic(sums, kind == HPROF_TRACE_SEND, message);
}

struct error *thread_sums_take(struct thread_sums *sums, const struct recording_trace_event *event)
{
	switch (event->kind) {
	case HPROF_TRACE_ENTER:
		return thread_sums_enter(sums, event, !event->is_cut);
	case HPROF_TRACE_LEAVE:
		return thread_sums_leave(sums, event->time_ns, event->is_cut);
	case HPROF_TRACE_GAP:
		return NULL;
	default:
		return add_message(sums, event->kind, &event->message);
	}
}

static struct recording_region_sum take_sum(const struct thread_sums *sums, struct path_sum *sum)
{
	struct recording_region_sum taken = {
		.path = sum->path,
		.visits = sum->visits,
		.time_ns = sum->time_ns,
		.sent = sum->sent,
		.received = sum->received,
		.spread = sum->spread,
		.counter_count = sums->counter_count,
	};
	struct recording_spread *spread = &taken.spread;

	if (spread->laps) {
		const double shift =
			(double)(int64_t)(spread->total_ns - spread->laps * sum->first_ns);

		spread->squares = MAX(spread->squares - shift * shift / (double)spread->laps, 0);
	}
	for (size_t i = 0; i < sums->counter_count; i++)
		taken.counters[i] = (struct recording_count){ sums->counters[i], sum->counts[i] };
	sum->visits = sum->time_ns = sum->sent = sum->received = 0;
	sum->spread = (struct recording_spread){ 0 };
	memset(sum->counts, 0, sizeof(sum->counts));
	sum->has_changed = false;
	return taken;
}

static struct error *end_iterations(struct thread_sums *sums)
{
	vector_for_each(sum, &sums->sums) {
		if (sum->lap)
			TRY(mark_changed(sums, sum));
		end_iteration(sum);
	}
	return NULL;
}

struct error *thread_sums_give(struct thread_sums *sums, uint32_t thread, uint64_t time_ns,
			       bool is_last, const struct recording_visitor *visitor, void *context)
{
	for (size_t depth = 0; depth < sums->open.count && sums->open.items[depth].sum; depth++)
		TRY(catch_up(sums, depth, time_ns));
	if (is_last)
		TRY(end_iterations(sums));
	vector_for_each(index, &sums->changed) {
		struct recording_region_sum sum = take_sum(sums, &sums->sums.items[*index]);

		sum.thread = thread;
		TRY(visitor->region_sum ? visitor->region_sum(context, &sum) : NULL);
	}
	vector_for_each(traffic, &sums->traffic) {
		traffic->thread = thread;
		TRY(visitor->traffic ? visitor->traffic(context, traffic) : NULL);
	}
	sums->changed.count = sums->traffic.count = 0;
	map_clear(&sums->by_peer);
	return NULL;
}

void thread_sums_free(struct thread_sums *sums)
{
	if (sums->sums.count)
		sums->paths->sum_count -= sums->sums.count;
	vector_free(&sums->open);
	vector_free(&sums->sums);
	vector_free(&sums->changed);
	vector_free(&sums->start_counts);
	vector_free(&sums->traffic);
	map_free(&sums->by_step);
	map_free(&sums->by_peer);
}

void region_paths_free(struct region_paths *paths)
{
	vector_free(&paths->all);
	map_free(&paths->by_step);
}
