// SPDX-License-Identifier: GPL-2.0-only
/* Replays the tracks' events in step with the source's records, and ends what has gone. */
#include "base/clock.h"
#include "base/text.h"
#include "recorder/regions_parts.h"

#define NOTEWORTHY_WAIT_NS NS_PER_S

/* Replaying a tick's events can take longer than filling a ring, so rings are drained meanwhile. */
static struct error *replay_queue(struct regions *regions, struct track *track, uint64_t until_ns)
{
	size_t taken, left = track_queued(track); /* what comes meanwhile may never end */

	do {
		const size_t before = track_queued(track);

		TRY(track_replay(track, until_ns));
		taken = before - track_queued(track);
		left -= MIN(left, taken);
		regions->queued_bytes -= taken;
		regions->replayed_bytes += taken;
		if (regions->replayed_bytes >= TRACK_SLICE_BYTES)
			TRY(regions_drain_boards(regions));
	} while (taken >= TRACK_SLICE_BYTES && left);
	return NULL;
}

static struct error *advance(struct regions *regions, struct track *track, uint64_t until_ns)
{
	TRY(replay_queue(regions, track, until_ns));
	if (!track_queued(track) && track->view && !track->left_ns) {
		struct lane_view *lane = &track->view->lanes.items[track->lane];

		if (read_once(lane->slot->owner) == lane->owner)
			TRY(regions_drain_lane(regions, track->view, lane));
	}
	TRY(replay_queue(regions, track, until_ns));
	if (likely(!track->kept_plus_one) || track_queued(track))
		return NULL;
	return visits_cut_to(&track->visits, track->kept_plus_one - 1);
}

/* `current` is the last of the chain that has begun and not ended by then, if one has. */
static struct error *advance_chain(struct regions *regions, struct track *track, uint64_t until_ns,
				   struct track **current)
{
	for (; track; track = track->next) {
		TRY(advance(regions, track, until_ns));
		if (track->has_begun && !track->has_ended)
			*current = track;
	}
	return NULL;
}

static struct error *advance_thread(struct regions *regions, uint32_t pid, uint32_t tid,
				    uint64_t until_ns, struct track **current)
{
	*current = NULL;
	TRY(advance_chain(regions, first_track(regions, tid, pid | OF_MARKS), until_ns, current));
	return advance_chain(regions, first_track(regions, tid, pid), until_ns, current);
}

bool regions_find_path(struct regions *regions, const struct thread *thread, uint64_t time_ns,
		       uint32_t *path)
{
	struct track *track = NULL;
	struct error *error = advance_thread(regions, thread->pid, thread->tid, time_ns, &track);

	*path = track ? visits_sample_path(&track->visits) : thread->process->region_path;
	error = error ?: region_book_describe_path(&regions->book, *path);
	if (error)
		*path = 0;
	if (regions->failure)
		error_free(error);
	else
		regions->failure = error;
	return first_track(regions, thread->tid, thread->pid) ||
	       first_track(regions, thread->tid, thread->pid | OF_MARKS);
}

static struct error *end_track(struct track *track, uint64_t time_ns, bool has_exited)
{
	/* If its last events were dropped, it may have left its regions in good order. */
	if (track->kept_plus_one)
		TRY(visits_cut_to(&track->visits, track->kept_plus_one - 1));
	track->visits.time_ns = MAX(track->visits.time_ns, time_ns);
	if (track->kept_plus_one)
		TRY(visits_cut_to(&track->visits, 0));
	track->has_ended = true;
	return visits_end(&track->visits,
			  has_exited || !track->view || read_once(track->view->board->has_exited));
}

static struct error *end_chain(struct regions *regions, struct track *track, uint64_t time_ns)
{
	for (; track; track = track->next) {
		TRY(advance(regions, track, time_ns));
		if (track->has_begun && !track->has_ended)
			TRY(end_track(track, time_ns, false));
	}
	return NULL;
}

/* A track's thread may be gone from the board's lanes, and still be waiting for its turn. */
static struct error *advance_process(struct regions *regions, const struct thread *thread,
				     uint64_t until_ns)
{
	struct track *current;

	for (struct link *link = thread ? thread->process->threads.first : NULL; link;
	     link = link->next) {
		thread = container_of(link, struct thread, sibling);
		TRY(advance_thread(regions, thread->pid, thread->tid, until_ns, &current));
	}
	return NULL;
}

/* The new program runs inside the regions that its thread was in, as a script's commands do. */
static struct error *before_exec(struct regions *regions, const struct hprof_name *exec)
{
	const uint64_t time_ns = exec->record.time_ns;
	struct thread *thread = tasks_find(regions->book.tasks, exec->pid, exec->tid);
	struct track *track;

	TRY(advance_process(regions, thread, time_ns));
	TRY(advance_thread(regions, exec->pid, exec->tid, time_ns, &track));
	if (thread && track && !track->view)
		thread->process->region_path = visits_sample_path(&track->visits);

	/* The signal source tells of an exec late, perhaps after the new program's first events. */
	for (track = first_track(regions, exec->tid, exec->pid); track; track = track->next) {
		if (!track->has_begun || track->has_ended)
			continue;
		if (!track->next && track_queued(track))
			break;
		track->visits.time_ns = MAX(track->visits.time_ns, time_ns);
		TRY(visits_cut_to(&track->visits, 0));
		TRY(visits_write_sums(&track->visits, time_ns, true));
		if (thread)
			track->visits.sums.base_path = thread->process->region_path;
	}
	return NULL;
}

struct error *regions_before(struct regions *regions, const struct hprof_record *record)
{
	const struct hprof_task *task = (const void *)record;
	const struct hprof_fork *fork = (const void *)record;
	struct track *current;

	if (!regions->tracks.first)
		return NULL;
	switch (record->type) {
	case HPROF_RECORD_FORK:
		return advance_thread(regions, fork->parent_pid, fork->parent_tid, record->time_ns,
				      &current);
	case HPROF_RECORD_EXEC:
		return record->flags & HPROF_RECORD_SCANNED
			       ? NULL
			       : before_exec(regions, (const void *)record);
	case HPROF_RECORD_MAP:
		if (!regions->book.request->keeps_events)
			return NULL;
		return advance_process(regions,
				       tasks_find(regions->book.tasks, task->pid, task->tid),
				       record->time_ns);
	case HPROF_RECORD_EXIT:
		TRY(end_chain(regions, first_track(regions, task->tid, task->pid),
			      record->time_ns));
		return end_chain(regions, first_track(regions, task->tid, task->pid | OF_MARKS),
				 record->time_ns);
	default:
		return NULL;
	}
}

static void after_fork(struct regions *regions, const struct hprof_fork *fork)
{
	const struct tasks *tasks = regions->book.tasks;
	const struct thread *creator = tasks_find(tasks, fork->parent_pid, fork->parent_tid);
	const struct thread *child = tasks_find(tasks, fork->pid, fork->tid);
	struct track *track = NULL;

	if (!creator || !child || child->process == creator->process)
		return;
	error_free(
		advance_thread(regions, creator->pid, creator->tid, fork->record.time_ns, &track));

	struct process *process = child->process;

	process->region_path =
		track ? visits_sample_path(&track->visits) : creator->process->region_path;
	process->region_base = track ? track->visits.sums.base_path : creator->process->region_base;
}

void regions_after(struct regions *regions, const struct hprof_record *record)
{
	const struct hprof_task *task = (const void *)record;

	if (!regions->book.regions.count)
		return;
	if (record->type == HPROF_RECORD_FORK)
		after_fork(regions, (const void *)record);
	if (record->type != HPROF_RECORD_NAME && record->type != HPROF_RECORD_EXEC)
		return;
	for (struct track *track = first_track(regions, task->tid, task->pid); track;
	     track = track->next)
		track->visits.numbered_in = 0;
}

static void note_refusals(struct regions *regions, const struct board_view *view)
{
	struct region_book *book = &regions->book;
	const struct board *board = view->board;
	const int counter_error = read_once(board->counter_error);

	if (read_once(board->refused_regions))
		region_book_note(
			book,
			"a process has more than %d regions, or %zu MiB of their names, so later ones are left out; give them iteration numbers instead of names",
			BOARD_MAX_REGIONS, BOARD_DEFINITION_BYTES / MIB);
	if (read_once(board->refused_depth))
		region_book_note(
			book,
			"regions are nested deeper than %d, so the deeper ones are left out; check that each begin has an end, or filter out the recursive function",
			HPROF_MAX_REGION_DEPTH);
	if (read_once(board->refused_threads))
		region_book_note(
			book,
			"the regions of some threads are left out, as they got no memory to share; stay below %d threads, raise ulimit -v and -f, and do not close the library's descriptor",
			BOARD_MAX_THREADS);
	if (counter_error)
		region_book_note(
			book,
			"the counters of some regions are missing: %s; ask for fewer, or for ones that `hprof stat` can count here",
			strerror(counter_error));
}

struct error *regions_replay(struct regions *regions, uint64_t until_ns)
{
	for_each_in(track, struct track, &regions->tracks)
	{
		TRY(advance(regions, track, until_ns));
		if (track->is_broken)
			region_book_note(
				&regions->book,
				"process %u has overwritten the memory of its regions, so the rest of one thread's are left out; look for a wild pointer in it",
				track->visits.pid);
		if (!track->left_ns || track->left_ns > until_ns || track_queued(track))
			continue;
		TRY(track->has_ended ? visits_end(&track->visits, true)
				     : end_track(track, track->left_ns, false));
		regions_remove_track(regions, track);
	}
	for_each_in(view, struct board_view, &regions->boards)
	{
		if (!view->gone_ns || view->track_count)
			continue;
		note_refusals(regions, view);
		if (!regions_has_board(regions, view->pid))
			region_book_forget_rank(&regions->book, view->pid);
		regions_remove_board(regions, view);
	}
	return take(regions->failure);
}

struct error *regions_suspend(struct regions *regions, bool suspended, uint64_t time_ns)
{
	if (suspended == regions->book.is_suspended)
		return NULL;
	regions->book.is_suspended = suspended;
	for_each_in(track, struct track, &regions->tracks)
	{
		track->visits.time_ns = MAX(track->visits.time_ns, time_ns);
		TRY(suspended ? visits_suspend(&track->visits) : visits_resume(&track->visits));
	}
	return NULL;
}

void regions_show_pause(struct regions *regions, bool paused)
{
	regions->settings.is_paused = paused;
	for_each_in(view, struct board_view, &regions->boards)
		__atomic_store_n(&view->board->settings.is_paused, paused, __ATOMIC_RELAXED);
}

static void write_last_notes(struct regions *regions)
{
	struct region_book *book = &regions->book;
	SCOPED(buffer_free) struct buffer count = { 0 };

	/* However many faults came before, these are told. */
	book->note_count = 0;
	for_each_in(view, struct board_view, &regions->boards) note_refusals(regions, view);
	if (regions->lost)
		region_book_note(
			book,
			"%s events of regions were lost, in a full ring or a signal handler, so visits and times are too low; record with a larger --trace-buffer, or mark fewer regions",
			text_put_count(&count, regions->lost));
	if (regions->waited_ns >= NOTEWORTHY_WAIT_NS)
		region_book_note(
			book,
			"threads waited %.1f s for the recorder to take their events, which is in their regions' times; mark fewer regions, or leave the recorder a CPU",
			(double)regions->waited_ns / NS_PER_S);
	if (book->paths.overflowed)
		region_book_note(
			book,
			"regions nest in more than %d ways, so later ones count only in the region around them; filter out some functions",
			TRACE_MAX_PATHS);
	regions->lost = regions->waited_ns = 0;
	book->paths.overflowed = false;
	region_book_forget_notes(book);
}

struct error *regions_write_sums(struct regions *regions, uint64_t time_ns, bool is_last)
{
	if (is_last)
		TRY(regions_suspend(regions, true, time_ns));
	for_each_in(track, struct track, &regions->tracks)
		TRY(visits_write_sums(&track->visits, time_ns, is_last));
	if (is_last)
		write_last_notes(regions);
	return NULL;
}

struct error *regions_end(struct regions *regions, uint64_t time_ns)
{
	TRY(regions_take_census(regions));
	TRY(regions_replay(regions, time_ns));
	for_each_in(track, struct track, &regions->tracks) if (track->left_ns && track->has_begun &&
							       !track->has_ended &&
							       !track_queued(track))
		TRY(end_track(track, time_ns, false));
	TRY(regions_write_sums(regions, time_ns, true));
	for_each_in(view, struct board_view, &regions->boards)
		__atomic_store_n(&view->board->session, 0, __ATOMIC_RELAXED);
	return NULL;
}
