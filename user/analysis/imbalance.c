// SPDX-License-Identifier: GPL-2.0-only
/*
 * Threads that share a job unevenly. A process's team is the threads that run its hottest function,
 * so that a main thread that only waits, or one that writes a log, is no sign of imbalance.
 */
#include <math.h>

#include "analysis/analysis.h"

#define IMBALANCE_PERCENT 20 /* of the busiest thread's work, which even shares would save */
#define TEAM_PERCENT 25	     /* of the profile */
#define MEMBER_PERCENT 10    /* of a thread's work, in the hottest function */

/* By life. */
struct worker {
	struct amount work;
	uint64_t shared_weight;
	uint64_t first_ns, last_ns;
	const struct profile_function *hottest; /* in a process */
};

struct member {
	uint32_t process, life;
	const struct worker *worker;
};

struct team {
	const struct member *busiest;
	size_t size; /* the most that were at work at once */
	struct amount work;
	double imbalance_percent;
};

/* Spinning fills a thread's time, and would hide that it has no work. NULL for such a cost. */
static const struct profile_function *function_at_work(const struct analysis *analysis,
						       const struct profile_cost *cost)
{
	const struct node_traits *node = &analysis->attribution.nodes[cost->node];
	uint32_t frame = node->place;

	if (!frame || node->activity == ACTIVITY_LOCKS || node->activity == ACTIVITY_OPENMP ||
	    node->activity == ACTIVITY_MPI || analysis->profile->threads.items[cost->thread].idle)
		return NULL;
	return frame_function(analysis->profile, frame);
}

static struct error *measure(const struct analysis *analysis, struct worker *workers)
{
	const struct profile *profile = analysis->profile;
	SCOPED(ranking_free) struct ranking functions = { 0 };

	analysis_for_each_cost(cost, analysis, &analysis->selection) {
		const struct profile_function *function = function_at_work(analysis, cost);

		if (function)
			TRY(ranking_add(&functions, profile_process_of(profile, cost->thread)->life,
					function - profile->functions.items, cost->node,
					&cost->amount));
	}
	ranking_sort(&functions);
	interned_for_each(row, &functions.rows)
		if (!workers[row->key].hottest)
			workers[row->key].hottest = &profile->functions.items[row->subkey];
	analysis_for_each_cost(cost, analysis, &analysis->selection) {
		const struct profile_function *function = function_at_work(analysis, cost);
		const struct profile_thread *thread = &profile->threads.items[cost->thread];
		struct worker *worker = &workers[thread->life];

		if (!function)
			continue;
		worker->first_ns = worker->work.samples ? MIN(worker->first_ns, thread->first_ns)
							: thread->first_ns;
		worker->last_ns = MAX(worker->last_ns, thread->last_ns);
		amount_add(&worker->work, &cost->amount);
		if (function == workers[profile_process_of(profile, cost->thread)->life].hottest)
			worker->shared_weight += cost->amount.weight;
	}
	return NULL;
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return COMPARE(a->process, b->process) ?: COMPARE(a->worker->first_ns, b->worker->first_ns) ?:
						  COMPARE(a->life, b->life);
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Threads that take over from each other fill one place. `members` are in order of their starts. */
static struct error *count_at_once(const struct member *members, size_t count, size_t *most)
{
	SCOPED(drop_vector) VECTOR(uint64_t) ends = { 0 };

	for (size_t i = 0; i < count; i++)
		TRY_ALLOC(vector_push(&ends, members[i].worker->last_ns));
	vector_sort(&ends, compare_times);
	for (size_t begun = 1, ended = 0; begun <= count; begun++) {
		while (ended + 1 < begun && ends.items[ended] < members[begun - 1].worker->first_ns)
			ended++;
		*most = MAX(*most, begun - ended);
	}
	return NULL;
}

/* Leaves the imbalance 0 unless it is beyond the threshold and the noise. */
static struct error *judge(const struct analysis *analysis, const struct member *members,
			   size_t count, struct team *team)
{
	*team = (struct team){ .busiest = members };
	for (size_t i = 0; i < count; i++) {
		amount_add(&team->work, &members[i].worker->work);
		if (members[i].worker->work.weight > team->busiest->worker->work.weight)
			team->busiest = &members[i];
	}
	if (count < 2 || !analysis_exceeds(analysis, team->work.weight, TEAM_PERCENT))
		return NULL;
	TRY(count_at_once(members, count, &team->size));

	const struct amount *most = &team->busiest->worker->work;
	double mean = (double)team->work.weight / (double)team->size;
	/* The greatest of many is high by chance alone. */
	double margin = sqrt(NOISE_MARGIN * NOISE_MARGIN + 2 * log((double)count));
	double noise = analysis->event->exact ? 0 : margin / sqrt((double)most->samples);

	if ((double)most->weight * (1 - noise) * (1 - IMBALANCE_PERCENT / 100.0) >= mean)
		team->imbalance_percent = 100 * (1 - mean / (double)most->weight);
	return NULL;
}

static double stake(const struct analysis *analysis, const struct team *team)
{
	return team->imbalance_percent * percent_of(team->work.weight, analysis->total.weight) /
	       100;
}

static struct error *report(struct analysis *analysis, const struct team *team)
{
	const struct profile *profile = analysis->profile;
	const struct profile_thread *busiest =
		&profile->threads.items[profile->lives.items[team->busiest->life].latest];
	SCOPED(ranking_free) struct ranking places = { 0 };
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = "imbalance",
					    .kind = FINDING_WASTE,
					    .measure = "percent",
					    .samples = team->work.samples,
					    .value = team->imbalance_percent,
					    .threshold = IMBALANCE_PERCENT,
					    .rank = stake(analysis, team) } };

	analysis_for_each_cost(cost, analysis, &analysis->selection)
		if (profile->threads.items[cost->thread].life == team->busiest->life &&
		    function_at_work(analysis, cost))
			TRY(places_add(&places, analysis, cost));
	draft_places(&draft, analysis, &places, analysis->total.weight);
	buffer_printf(&draft.title, "The threads' work is uneven");
	buffer_printf(
		&draft.evidence,
		"Of %zu threads that run the same code, %s (%u) does %.0f%% of the work, where "
		"an even share is %.0f%%. Even shares could end %.0f%% sooner.",
		team->size, busiest->name, busiest->tid,
		percent_of(team->busiest->worker->work.weight, team->work.weight),
		100.0 / (double)team->size, team->imbalance_percent);
	buffer_printf(&draft.advice,
		      "Hand out the work in smaller pieces as threads become free (OpenMP: "
		      "schedule(dynamic)).");
	draft.finding.look = (struct finding_look){ .what = "Each thread's share",
						    .command = "hprof report --threads" };
	return analysis_add(analysis, &draft);
}

struct error *find_imbalance(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	SCOPED(drop_memory)
	struct worker *workers = calloc(profile->lives.count + 1, sizeof(*workers));
	SCOPED(drop_vector) VECTOR(struct member) members = { 0 };
	struct team worst = { 0 }, team;

	TRY_ALLOC(workers);
	if (!analysis->measures_work)
		return NULL;
	TRY(measure(analysis, workers));
	for (uint32_t life = 1; life < profile->lives.count; life++)
		if (percent_of(workers[life].shared_weight, workers[life].work.weight) >=
		    MEMBER_PERCENT)
			TRY_ALLOC(vector_push(&members,
					      (struct member){ profile->lives.items[life].process,
							       life, &workers[life] }));
	vector_sort(&members, compare_members);
	for (size_t first = 0, end = 1; end <= members.count; end++) {
		if (end < members.count &&
		    members.items[end].process == members.items[first].process)
			continue;
		TRY(judge(analysis, members.items + first, end - first, &team));
		if (stake(analysis, &team) > stake(analysis, &worst))
			worst = team;
		first = end;
	}
	return worst.busiest ? report(analysis, &worst) : NULL;
}
