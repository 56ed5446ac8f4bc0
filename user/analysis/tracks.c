// SPDX-License-Identifier: GPL-2.0-only
/* Listens to a second loading of the profile, and keeps a mark wherever a thread's path changes. */
#include "analysis/tracks.h"

#include <errno.h>

#include "analysis/attribution.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/ranks.h"
#include "profile/regions.h"
#include "trace/clock_line.h"

/* In both layers. A context's path in the functions' is PATH_ROOT plus its node. */
enum {
	PATH_NONE,
	PATH_OFF_CPU,
	PATH_ROOT
};

#define USUAL_REACH_NS NS_PER_MS

struct growing_track {
	struct track_marks calls, sampled_regions, traced_regions;
	int64_t usual_gap_ns; /* between samples that are no times */
	uint32_t open;	      /* the path of its traced regions */
	uint32_t too_deep;    /* regions that are open beyond that */
};

struct process_clock {
	uint32_t run, pid;

	struct recording_clock_offset first, last;
};

struct listener {
	struct tracks *tracks;
	struct profile profile;
	uint32_t event;
	size_t mark_count;
	VECTOR(struct growing_track) growing; /* by life */
	VECTOR(uint32_t) sampled_paths;	      /* by the profile's region */
	struct map labels;		      /* by a profile's string and the kind */
	struct map region_paths;	      /* by parent and label */
	INTERNED(struct process_clock) clocks;
	struct attribution attribution;
};

static void listener_free(struct listener *listener)
{
	vector_for_each(track, &listener->growing) {
		vector_free(&track->calls.all);
		vector_free(&track->sampled_regions.all);
		vector_free(&track->traced_regions.all);
	}
	vector_free(&listener->growing);
	vector_free(&listener->sampled_paths);
	map_free(&listener->labels);
	map_free(&listener->region_paths);
	interned_free(&listener->clocks);
	attribution_free(&listener->attribution);
	profile_free(&listener->profile);
}

/* This and the next two give 0 if memory ran out. */
static uint32_t label_of(struct listener *listener, const char *name, enum label_kind kind)
{
	struct tracks *tracks = listener->tracks;
	uint32_t number = map_get(&listener->labels, (uintptr_t)name, kind);

	if (number)
		return number;

	/* Samples see an MPI call by the name that the wrappers call. */
	struct track_label label = {
		strings_intern(&tracks->strings, name + text_starts_with(name, "PMPI_")), kind
	};

	number = label.name ? intern(&tracks->labels, &label, kind) : 0;
	return number && map_put(&listener->labels, (uintptr_t)name, kind, number) ? number : 0;
}

static uint32_t region_label(struct listener *listener, const char *name, uint32_t kind)
{
	return label_of(listener, name,
			kind == HPROF_REGION_MPI	? LABEL_MPI
			: kind == HPROF_REGION_FUNCTION ? LABEL_FUNCTION
							: LABEL_REGION);
}

static uint32_t region_path(struct listener *listener, uint32_t parent, uint32_t label)
{
	__auto_type paths = &listener->tracks->paths[LAYER_REGIONS];
	uint32_t number = map_get(&listener->region_paths, parent, label);

	if (number || !label)
		return number;

	const struct track_path fresh = { parent, label, paths->items[parent].depth + 1, label };

	number = paths->count;
	return vector_push(paths, fresh) && map_put(&listener->region_paths, parent, label, number)
		       ? number
		       : 0;
}

static struct error *add_first_paths(struct listener *listener, enum track_layer layer,
				     const char *root_name, enum label_kind root_kind)
{
	const uint32_t labels[] = { [PATH_OFF_CPU] =
					    label_of(listener, "[off the CPU]", LABEL_OFF_CPU),
				    [PATH_ROOT] = label_of(listener, root_name, root_kind) };

	TRY_ALLOC(labels[PATH_OFF_CPU] && labels[PATH_ROOT]);
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		TRY_ALLOC(vector_push(&listener->tracks->paths[layer],
				      (struct track_path){ 0, labels[i], 0, labels[i] }));
	return NULL;
}

static struct growing_track *track_of(struct listener *listener, uint32_t thread)
{
	const uint32_t life = listener->profile.threads.items[thread].life;

	while (listener->growing.count <= life)
		if (!vector_push(&listener->growing, (struct growing_track){ .open = PATH_ROOT }))
			return NULL;
	return &listener->growing.items[life];
}

static uint32_t last_path(const struct track_marks *marks)
{
	return marks->all.count ? marks->all.items[marks->all.count - 1].path : PATH_NONE;
}

static struct error *add_mark(struct listener *listener, struct track_marks *marks, int64_t ns,
			      uint32_t path)
{
	marks->end_ns = MAX(ns, marks->end_ns);
	if (path == last_path(marks))
		return NULL;
	if (++listener->mark_count > TRACKS_MAX_MARKS)
		return error_coded(
			ENOTSUP,
			"a timeline holds up to %d changes of what a thread does; open the files of fewer ranks",
			TRACKS_MAX_MARKS);
	TRY_ALLOC(vector_push(&marks->all, (struct track_mark){ marks->end_ns, path }));
	return NULL;
}

/* A sample stands for the time before it. Periods are jittered, so a short gap is none. */
static struct error *add_span(struct listener *listener, struct track_marks *marks, int64_t end_ns,
			      int64_t reach_ns, uint32_t path)
{
	if (end_ns <= marks->end_ns)
		return NULL;
	if (marks->all.count && end_ns - marks->end_ns <= 2 * reach_ns) {
		TRY(add_mark(listener, marks, marks->end_ns, path));
	} else {
		TRY(add_mark(listener, marks, marks->end_ns, PATH_NONE));
		TRY(add_mark(listener, marks, end_ns - reach_ns, path));
	}
	marks->end_ns = end_ns;
	return NULL;
}

static int64_t as_time(uint64_t ns)
{
	return (int64_t)MIN(ns, (uint64_t)TRACE_MAX_NS);
}

/* A count of events says nothing of time, so that is learnt from the gaps between samples. */
static int64_t reach_of(struct growing_track *track, const struct profile_event *event,
			uint64_t weight, int64_t ns)
{
	if (event->is_time)
		return as_time(weight);
	if (event->frequency_hz)
		return (int64_t)MAX(NS_PER_S / event->frequency_hz, 1);
	if (!track->calls.all.count)
		return USUAL_REACH_NS;

	const int64_t gap = MAX(ns - track->calls.end_ns, 1), usual = track->usual_gap_ns ?: gap;

	track->usual_gap_ns = usual + (MIN(gap / 4, usual) * 4 - usual) / 8;
	return MIN(track->usual_gap_ns, TRACE_MAX_NS / 2) * 2;
}

static struct error *find_sampled_path(struct listener *listener, uint32_t region, uint32_t *path)
{
	while (listener->sampled_paths.count <= region) {
		uint32_t fresh = PATH_ROOT;

		if (listener->sampled_paths.count) {
			const struct profile_region *next =
				&listener->profile.regions.items[listener->sampled_paths.count];

			fresh = region_path(listener, listener->sampled_paths.items[next->parent],
					    region_label(listener, next->name, next->kind));
		}
		TRY_ALLOC(fresh && vector_push(&listener->sampled_paths, fresh));
	}
	*path = listener->sampled_paths.items[region];
	return NULL;
}

static struct error *on_sample(void *context, const struct profile_cost *cost, uint64_t time_ns)
{
	struct listener *listener = context;
	const struct profile_event *event = &listener->profile.events.items[cost->event];
	const int64_t ns = as_time(time_ns);
	uint32_t region = PATH_NONE;

	if (listener->profile.threads.items[cost->thread].idle ||
	    (!event->off_cpu && (event->sum ?: cost->event) != listener->event))
		return NULL;

	struct growing_track *track = track_of(listener, cost->thread);

	TRY_ALLOC(track);

	const int64_t reach_ns = reach_of(track, event, cost->amount.weight, ns);

	TRY(find_sampled_path(listener, cost->region, &region));
	TRY(add_span(listener, &track->sampled_regions, ns, reach_ns, region));
	return add_span(listener, &track->calls, ns, reach_ns,
			event->off_cpu ? PATH_OFF_CPU : PATH_ROOT + cost->node);
}

/* Only damage leaves a region that is not the innermost, and that has had its warning. */
static void leave_region(const struct listener *listener, struct growing_track *track,
			 uint32_t label)
{
	const struct track_path *paths = listener->tracks->paths[LAYER_REGIONS].items;

	if (track->too_deep) {
		track->too_deep--;
		return;
	}
	for (uint32_t path = track->open; path != PATH_ROOT; path = paths[path].parent)
		if (paths[path].label == label) {
			track->open = paths[path].parent;
			return;
		}
}

static struct error *on_trace(void *context, uint32_t thread,
			      const struct recording_trace_event *event,
			      const struct recording_region *region)
{
	struct listener *listener = context;
	struct growing_track *track = track_of(listener, thread);
	const int64_t ns = as_time(event->time_ns);

	TRY_ALLOC(track);
	if (event->kind == HPROF_TRACE_GAP)
		return add_mark(listener, &track->traced_regions, ns, PATH_NONE);
	if (!region)
		return NULL;

	const uint32_t label = region_label(listener, region->name, region->kind);

	TRY_ALLOC(label);
	if (event->kind == HPROF_TRACE_LEAVE)
		leave_region(listener, track, label);
	else if (listener->tracks->paths[LAYER_REGIONS].items[track->open].depth >=
		 PROFILE_MAX_REGION_DEPTH)
		track->too_deep++;
	else
		TRY_ALLOC(track->open = region_path(listener, track->open, label));

	/* At a cut, such as a pause, nothing is known until the next event. */
	return add_mark(listener, &track->traced_regions, ns,
			event->is_cut && track->open == PATH_ROOT ? PATH_NONE : track->open);
}

static struct error *on_clock_offset(void *context, uint32_t run,
				     const struct recording_clock_offset *offset)
{
	struct listener *listener = context;
	const struct process_clock fresh = { run, offset->pid, *offset, *offset };
	const uint32_t number = intern(&listener->clocks, &fresh, pid);

	TRY_ALLOC(number);

	struct process_clock *clock = &listener->clocks.items[number];

	if (offset->time_ns < clock->first.time_ns)
		clock->first = *offset;
	if (offset->time_ns > clock->last.time_ns)
		clock->last = *offset;
	return NULL;
}

static uint32_t call_label(struct listener *listener, const char *name, bool is_mpi)
{
	return label_of(listener, name, is_mpi ? LABEL_MPI : LABEL_FUNCTION);
}

/* As the other views name it: it may be inlined, but not from a system header. */
static const char *own_function(const struct profile *profile,
				const struct attribution *attribution, uint32_t frame)
{
	const struct profile_scope *scopes =
		profile_scopes_of(profile, &profile->frames.items[frame]);

	return scope_function(profile, &scopes[attribution->frames[frame].scope])->name;
}

static struct error *add_call_paths(struct listener *listener, struct profile *profile)
{
	__auto_type paths = &listener->tracks->paths[LAYER_FUNCTIONS];
	struct attribution *attribution = &listener->attribution;

	TRY(add_first_paths(listener, LAYER_FUNCTIONS, "[unknown]", LABEL_FUNCTION));
	TRY(attribution_build(profile, attribution));
	TRY_ALLOC(vector_reserve(paths, PATH_ROOT + profile->nodes.count));
	interned_for_each(node, &profile->nodes) {
		const struct node_traits *traits = &attribution->nodes[node - profile->nodes.items];
		const char *name = frame_function(profile, node->frame)->name;
		const uint32_t above = paths->items[PATH_ROOT + node->parent].depth;
		const bool starts =
			!above && (!strcmp(name, "_start") ||
				   attribution->frames[node->frame].owner == OWNER_RUNTIME);
		const bool is_mpi = traits->activity == ACTIVITY_MPI;
		const char *gist = traits->activity && traits->doer ? traits->doer
				   : traits->place
					   ? own_function(profile, attribution, traits->place)
					   : name;
		const struct track_path path = { PATH_ROOT + node->parent,
						 call_label(listener, name, is_mpi),
						 starts ? 0 : above + 1,
						 call_label(listener, gist, is_mpi) };

		TRY_ALLOC(path.label && path.gist && vector_push(paths, path));
	}
	return NULL;
}

/* What is added to the times of a run's own clock. */
static int64_t shift_of_run(const struct profile *profile, uint32_t run, uint64_t job_start_ns)
{
	const struct recording_run *about = &profile->runs.items[run].about;

	return (job_start_ns ? as_time(about->start_wall_ns - job_start_ns) : 0) -
	       as_time(about->start_ns);
}

/* MPI's measurements lead to rank 0's clock, more closely than the hosts' wall clocks do. */
static struct clock_line measured_line(const struct process_clock *clock, int64_t shift_ns)
{
	const int64_t at_ns = as_time(clock->first.time_ns);
	const int64_t offset_ns = clock_clamp(clock->first.offset_ns);

	return (struct clock_line){ at_ns, clock_clamp(offset_ns + shift_ns),
				    clock_rate(clock_clamp(clock->last.offset_ns) - offset_ns,
					       as_time(clock->last.time_ns) - at_ns) };
}

static struct error *finish_marks(struct listener *listener, struct track_marks *marks,
				  const struct clock_line *line)
{
	TRY(add_mark(listener, marks, marks->end_ns, PATH_NONE));
	vector_for_each(mark, &marks->all) {
		mark->ns = clock_clamp(mark->ns + clock_line_offset(line, mark->ns));
		listener->tracks->duration_ns = MAX(listener->tracks->duration_ns, mark->ns);
	}
	return NULL;
}

static int64_t busy_ns_of(const struct track_marks *marks)
{
	int64_t sum = 0;

	for (size_t i = 1; i < marks->all.count; i++)
		if (marks->all.items[i - 1].path >= PATH_ROOT)
			sum += marks->all.items[i].ns - marks->all.items[i - 1].ns;
	return sum;
}

/* Before its first timed event and after its last, a thread that runs is outside of all regions. */
static struct error *widen_to_samples(struct track_marks *traced, const struct track_marks *calls)
{
	if (!calls->all.count)
		return NULL;
	if (last_path(traced) == PATH_ROOT)
		traced->end_ns = MAX(traced->end_ns, calls->end_ns);

	const struct track_mark first = { calls->all.items[0].ns, PATH_ROOT };

	if (first.ns >= traced->all.items[0].ns)
		return NULL;
	TRY_ALLOC(vector_reserve(&traced->all, traced->all.count + 1));
	memmove(traced->all.items + 1, traced->all.items, traced->all.count++ * sizeof(first));
	traced->all.items[0] = first;
	return NULL;
}

static struct error *add_track(struct listener *listener, uint32_t life,
			       const struct clock_line *line)
{
	struct tracks *tracks = listener->tracks;
	const struct profile *profile = &listener->profile;
	const uint32_t thread = profile->lives.items[life].latest;
	const struct profile_process *process = profile_process_of(profile, thread);
	struct growing_track *grown = &listener->growing.items[life];
	const bool is_traced = grown->traced_regions.all.count;
	struct track_marks *regions = is_traced ? &grown->traced_regions : &grown->sampled_regions;

	if (is_traced)
		TRY(widen_to_samples(regions, &grown->calls));
	TRY(finish_marks(listener, &grown->calls, line));
	TRY(finish_marks(listener, regions, line));

	const struct track track = {
		.name = strings_intern(&tracks->strings, profile->threads.items[thread].name),
		.host = strings_intern(&tracks->strings,
				       profile->runs.items[process->run].about.host),
		.run = process->run,
		.pid = process->pid,
		.tid = profile->threads.items[thread].tid,
		.rank_plus_one = process->rank_plus_one,
		.is_traced = is_traced,
		.busy_ns = MAX(busy_ns_of(&grown->calls), busy_ns_of(regions)),
		.layers = { [LAYER_REGIONS] = *regions, [LAYER_FUNCTIONS] = grown->calls },
	};

	TRY_ALLOC(track.name && track.host && vector_push(&tracks->all, track));
	tracks->has[LAYER_FUNCTIONS] |= grown->calls.all.count > 0;
	*regions = grown->calls = (struct track_marks){ 0 };
	return NULL;
}

static struct error *add_tracks(struct listener *listener)
{
	const struct profile *profile = &listener->profile;
	const uint64_t job_start_ns = profile_job_start_wall_ns(profile);
	const struct profile_process *reference = NULL;
	SCOPED(map_free) struct map clocks = { 0 };

	interned_for_each(process, &profile->processes)
		if (process->rank_plus_one == 1)
			reference = process;
	interned_for_each(clock, &listener->clocks)
		TRY_ALLOC(!reference || map_put_pointer(&clocks, clock->run, clock->pid, clock));
	for (uint32_t life = 1; life < listener->growing.count; life++) {
		const struct growing_track *grown = &listener->growing.items[life];

		if (!grown->calls.all.count && !grown->traced_regions.all.count)
			continue;

		const struct profile_process *process =
			profile_process_of(profile, profile->lives.items[life].latest);
		const struct process_clock *clock =
			map_get_pointer(&clocks, process->run, process->pid);
		struct clock_line line = { .offset_ns = shift_of_run(profile, process->run,
								     job_start_ns) };

		if (clock && reference)
			line = measured_line(clock,
					     shift_of_run(profile, reference->run, job_start_ns));
		TRY(add_track(listener, life, &line));
	}
	return NULL;
}

static int compare_tracks(const void *left, const void *right)
{
	const struct track *a = left, *b = right;

	return COMPARE(a->rank_plus_one - 1, b->rank_plus_one - 1) ?: COMPARE(a->run, b->run) ?:
		COMPARE(a->pid, b->pid) ?: COMPARE(a->tid != a->pid, b->tid != b->pid) ?:
		COMPARE(a->tid, b->tid);
}

static uint32_t choose_event(const struct profile *profile)
{
	interned_for_each(event, &profile->events)
		if (event->busy.samples && !event->off_cpu && !event->summed)
			return event->sum ?: (uint32_t)(event - profile->events.items);
	return 0;
}

struct error *tracks_read(struct tracks *tracks, struct profile *profile, const char *const *paths,
			  size_t path_count, const struct load_options *options)
{
	SCOPED(listener_free)
	struct listener listener = { .tracks = tracks, .event = choose_event(profile) };
	const struct load_listener hooks = { on_sample, on_trace, on_clock_offset, &listener };
	const struct load_options again = { .all_regions = true,
					    .formats = options->formats,
					    .with_loops = options->with_loops,
					    .times = options->times,
					    .cpus = options->cpus,
					    .listener = &hooks };

	TRY(add_first_paths(&listener, LAYER_REGIONS, NO_REGION_NAME, LABEL_OUTSIDE));
	TRY(profile_load_all(&listener.profile, paths, path_count, &again));

	/* The first has what the images tell, and the same numbers unless the input has grown. */
	const bool is_same = profile->nodes.count == listener.profile.nodes.count &&
			     profile->frames.count == listener.profile.frames.count &&
			     !options->by_region;

	TRY(add_call_paths(&listener, is_same ? profile : &listener.profile));
	TRY(add_tracks(&listener));
	vector_sort(&tracks->all, compare_tracks);
	tracks->has[LAYER_REGIONS] =
		tracks->all.count && tracks->paths[LAYER_REGIONS].count > PATH_ROOT + 1;
	tracks->has_ranks = listener.profile.rank_count;
	if (listener.event)
		TRY_ALLOC(tracks->event = strings_intern(
				  &tracks->strings, profile->events.items[listener.event].name));
	return NULL;
}

size_t track_seek(const struct track_marks *marks, int64_t ns)
{
	size_t low = 0, high = marks->all.count;

	while (high - low > 1) {
		const size_t middle = low + (high - low) / 2;

		if (marks->all.items[middle].ns <= ns)
			low = middle;
		else
			high = middle;
	}
	return low;
}

uint32_t *tracks_label_paths(const struct tracks *tracks, enum track_layer layer, uint32_t depth)
{
	uint32_t *labels = calloc(tracks->paths[layer].count, sizeof(*labels));

	for (size_t i = 1; labels && i < tracks->paths[layer].count; i++) {
		const struct track_path *path = &tracks->paths[layer].items[i];

		labels[i] = !depth		   ? path->gist
			    : path->depth <= depth ? path->label
						   : labels[path->parent];
	}
	return labels;
}

void tracks_free(struct tracks *tracks)
{
	for (int layer = 0; layer < TRACK_LAYERS; layer++) {
		vector_for_each(track, &tracks->all)
			vector_free(&track->layers[layer].all);
		vector_free(&tracks->paths[layer]);
	}
	vector_free(&tracks->all);
	interned_free(&tracks->labels);
	strings_free(&tracks->strings);
}
