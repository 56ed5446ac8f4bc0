// SPDX-License-Identifier: GPL-2.0-only
/* Keeps boards and tracks, and replays their events in step with the source's records. */
#include "recorder/regions.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"

/* Past the first, events stay in their rings until they are needed; past the second, even then. */
#define MAX_QUEUED (32 * MIB)
#define MAX_QUEUED_EVER (512 * MIB)

/* Each has a mapping, of which Linux allows a process about twice as many. */
#define MAX_LANES (1 << 15)

#define CENSUS_NS (100 * NS_PER_MS)
#define NOTEWORTHY_WAIT_NS NS_PER_S

/* In a key of `by_thread`, beside the PID. */
#define OF_MARKS (UINT64_C(1) << 32)

#define read_once(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

#define for_each_in(item, type, list)                                   \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                \
	for (type *item = list_item((list)->first, type, link), *next_; \
	     (item) && (next_ = list_item((item)->link.next, type, link), true); (item) = next_)

void regions_init(struct regions *regions, struct tasks *tasks, struct stacks *stacks,
		  const struct trace_request *request, const char *socket, bool waits)
{
	struct board_settings *settings = &regions->settings;

	regions->book =
		(struct region_book){ .tasks = tasks, .stacks = stacks, .request = request };
	*settings = (struct board_settings){
		.ring_bytes = request->ring_bytes ? BOARD_MIN_RING_BYTES : 0,
		.keeps_events = request->keeps_events,
		.waits = waits,
		.counter_count = request->counter_count,
	};
	snprintf(settings->socket, sizeof(settings->socket), "%s", socket);
	while (settings->ring_bytes < MIN(request->ring_bytes, BOARD_MAX_RING_BYTES))
		settings->ring_bytes *= 2;
	for (unsigned int i = 0; i < request->counter_count; i++) {
		const struct event *event = &request->counters[i];

		regions->book.counter_names[i] = event->name;
		settings->counters[i] =
			(struct board_counter){ event->config,	     event->config1,
						event->config2,	     event->type,
						event->exclude_user, event->exclude_kernel };
	}
}

static uint64_t subkey_of(const struct track *track)
{
	return track->visits.pid | (track->view ? 0 : OF_MARKS);
}

static struct track *first_track(const struct regions *regions, uint32_t tid, uint64_t subkey)
{
	return map_get_pointer(&regions->by_thread, tid, subkey);
}

static struct error *add_track(struct regions *regions, struct board_view *view, uint32_t pid,
			       uint32_t tid, struct track **added)
{
	struct track *track = calloc(1, sizeof(*track));

	TRY_ALLOC(track);
	visits_init(&track->visits, &regions->book, pid, tid);
	track->view = view;
	list_append(&regions->tracks, &track->link);
	if (view)
		view->track_count++;

	struct track *last = first_track(regions, tid, subkey_of(track));
	struct thread *thread = tasks_find(regions->book.tasks, pid, tid);

	while (last && last->next)
		last = last->next;
	if (last)
		last->next = track;
	else
		TRY_ALLOC(map_put_pointer(&regions->by_thread, tid, subkey_of(track), track));

	/* So that its next sample asks for its path. */
	if (thread)
		thread->numbered_in = 0;
	*added = track;
	return NULL;
}

static void remove_track(struct regions *regions, struct track *track)
{
	struct map_entry *entry =
		map_probe(&regions->by_thread, track->visits.tid, subkey_of(track));
	struct track *before = map_entry_pointer(entry);

	while (before != track && before->next != track)
		before = before->next;
	if (before != track)
		before->next = track->next;
	else if (track->next)
		entry->value = (uintptr_t)track->next;
	else
		map_remove(&regions->by_thread, track->visits.tid, subkey_of(track));
	if (track->view && !track->left_ns)
		track->view->lanes.items[track->lane].track = NULL;
	if (track->view)
		track->view->track_count--;
	regions->queued_bytes -= track_queued(track);
	list_remove(&regions->tracks, &track->link);
	track_free(track);
}

static void leave_lane(struct lane_view *lane)
{
	if (lane->track)
		take(lane->track)->left_ns = monotonic_ns();
}

/* Leaves the lane without a track if its thread cannot be told. */
static struct error *follow_lane(struct regions *regions, struct board_view *view,
				 struct lane_view *lane)
{
	const uint32_t tid = board_view_tid(view, lane);

	if (!lane->is_counted && regions->lane_count == MAX_LANES) {
		region_book_note(
			&regions->book,
			"more than %d threads use regions at once, so the regions of some are left out; record fewer processes",
			MAX_LANES);
		return NULL;
	}
	if (!tid) {
		region_book_note(
			&regions->book,
			"the regions of a thread of process %u are left out, as it ended in a PID namespace before it was seen; record inside the container",
			view->pid);
		return NULL;
	}
	regions->lane_count += !lane->is_counted;
	lane->is_counted = true;
	TRY(add_track(regions, view, view->pid, tid, &lane->track));
	lane->track->lane = lane - view->lanes.items;
	return NULL;
}

static void count_losses(struct regions *regions, struct lane_view *lane)
{
	const uint64_t lost = read_once(lane->slot->lost);
	const uint64_t waited_ns = read_once(lane->slot->waited_ns);

	regions->lost += lost - lane->lost;
	regions->waited_ns += waited_ns - lane->waited_ns;
	lane->lost = lost;
	lane->waited_ns = waited_ns;
}

static struct error *drain_lane(struct regions *regions, struct board_view *view,
				struct lane_view *lane)
{
	const uint64_t head = read_once(lane->slot->head); /* PUBLISH */
	const uint32_t owner = read_once(lane->slot->owner);

	count_losses(regions, lane);
	if (lane->track && owner == lane->owner)
		lane->track->kept_plus_one = read_once(lane->slot->kept_plus_one);
	if (head == lane->tail || regions->queued_bytes > MAX_QUEUED_EVER)
		return NULL;
	if (owner != lane->owner)
		leave_lane(lane);
	lane->owner = owner;
	if (!lane->track && !lane->is_broken)
		TRY(follow_lane(regions, view, lane));
	if (!lane->track)
		return board_view_drain(view, lane, head, NULL);

	struct track *track = lane->track;
	const size_t before = track_queued(track);

	track_compact(track);
	TRY(board_view_drain(view, lane, head, &track->queue));
	track->queued_ns = monotonic_ns();
	track->is_broken |= lane->is_broken;
	track->kept_plus_one = read_once(lane->slot->kept_plus_one);
	regions->queued_bytes += track_queued(track) - before;
	return NULL;
}

/* A lane that has no track yet, or another thread's, is always drained: its samples need that. */
static struct error *drain_board(struct regions *regions, struct board_view *view, bool all)
{
	TRY(board_view_update(view));
	vector_for_each(lane, &view->lanes)
		if (all || regions->queued_bytes < MAX_QUEUED || !lane->track ||
		    !track_queued(lane->track))
			TRY(drain_lane(regions, view, lane));
	return NULL;
}

static struct error *let_go(struct regions *regions, struct board_view *view)
{
	TRY(drain_board(regions, view, true));
	vector_for_each(lane, &view->lanes) {
		if (read_once(lane->slot->head) != lane->tail &&
		    regions->queued_bytes > MAX_QUEUED_EVER)
			region_book_note(
				&regions->book,
				"the last events of process %u are left out, as the recorder was %zu MiB behind; mark fewer regions",
				view->pid, MAX_QUEUED_EVER / MIB);
		leave_lane(lane);
	}
	view->gone_ns = monotonic_ns();
	map_remove(&regions->boards_by_pid, view->pid, 0);
	return NULL;
}

static struct error *take_stacks(struct regions *regions, struct board_view *view)
{
	const uint64_t now_ns = monotonic_ns();

	vector_for_each(lane, &view->lanes) {
		lane->owner = read_once(lane->slot->owner);
		if (read_once(lane->slot->depth))
			TRY(follow_lane(regions, view, lane));
		if (!lane->track)
			continue;
		board_view_put_stack(view, lane, now_ns, &lane->track->queue);
		TRY_ALLOC(!lane->track->queue.failed);
		lane->track->queued_ns = now_ns;
		regions->queued_bytes += track_queued(lane->track);
	}
	return NULL;
}

static void note_refusal(struct regions *regions, uint32_t pid, const struct error *error)
{
	if (error->code == EWOULDBLOCK)
		region_book_note(
			&regions->book,
			"the regions of process %u are left out, as another recorder has them; end that one first",
			pid);
	else if (error->code == EPROTO)
		region_book_note(
			&regions->book,
			"the regions of process %u are left out, as its libhprof.so is of another version; run it with the one that came with this hprof",
			pid);
	else
		region_book_note(&regions->book, "the regions of process %u are left out: %s", pid,
				 error->message);
}

struct error *regions_adopt(struct regions *regions, int fd, uint32_t pid)
{
	struct board_view *view, *earlier = map_get_pointer(&regions->boards_by_pid, pid, 0);
	uint64_t inode;

	if (board_identify(fd, &inode) && map_get(&regions->boards_by_inode, inode, 0))
		return NULL;

	SCOPED(drop_error) struct error *refusal = board_view_open(fd, pid, &view);

	if (refusal) {
		note_refusal(regions, pid, refusal);
		return NULL;
	}
	list_append(&regions->boards, &view->link);
	if (earlier)
		TRY(let_go(regions, earlier));
	TRY_ALLOC(map_put_pointer(&regions->boards_by_inode, view->inode, 0, view) &&
		  map_put_pointer(&regions->boards_by_pid, pid, 0, view));
	TRY(board_view_listen(view, &regions->settings));
	return take_stacks(regions, view);
}

struct error *regions_mark(struct regions *regions, uint32_t pid,
			   const struct board_message *message)
{
	const struct recording_region region = { .name = message->text, .file = "" };
	struct track *track = first_track(regions, pid, pid | OF_MARKS);
	uint32_t number;

	while (track && track->left_ns)
		track = track->next;
	if (!track)
		TRY(add_track(regions, NULL, pid, pid, &track));
	TRY(region_book_add(&regions->book, &region, &number));
	regions->queued_bytes -= track_queued(track);
	TRY(track_mark(track, message, number, monotonic_ns()));
	regions->queued_bytes += track_queued(track);
	return NULL;
}

static bool has_gone(uint32_t pid)
{
	return kill((pid_t)pid, 0) && errno == ESRCH;
}

static struct error *take_census(struct regions *regions)
{
	const uint64_t now_ns = monotonic_ns();

	regions->census_ns = now_ns + CENSUS_NS;
	for_each_in(view, struct board_view,
		    &regions->boards) if (!view->gone_ns && has_gone(view->pid))
		TRY(let_go(regions, view));
	for_each_in(track, struct track, &regions->tracks) if (!track->view && !track->left_ns &&
							       has_gone(track->visits.pid))
		track->left_ns = now_ns;
	return NULL;
}

static struct error *drain_boards(struct regions *regions)
{
	regions->replayed_bytes = 0;
	for_each_in(view, struct board_view, &regions->boards) if (!view->gone_ns)
		TRY(drain_board(regions, view, false));
	return NULL;
}

struct error *regions_drain(struct regions *regions)
{
	if (!regions->boards.first && !regions->tracks.first)
		return NULL;
	TRY(drain_boards(regions));
	return monotonic_ns() < regions->census_ns ? NULL : take_census(regions);
}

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
			TRY(drain_boards(regions));
	} while (taken >= TRACK_SLICE_BYTES && left);
	return NULL;
}

static struct error *advance(struct regions *regions, struct track *track, uint64_t until_ns)
{
	TRY(replay_queue(regions, track, until_ns));
	if (!track_queued(track) && track->view && !track->left_ns) {
		struct lane_view *lane = &track->view->lanes.items[track->lane];

		if (read_once(lane->slot->owner) == lane->owner)
			TRY(drain_lane(regions, track->view, lane));
	}
	return replay_queue(regions, track, until_ns);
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

static void remove_board(struct regions *regions, struct board_view *view)
{
	vector_for_each(lane, &view->lanes)
		regions->lane_count -= lane->is_counted;
	map_remove(&regions->boards_by_inode, view->inode, 0);
	list_remove(&regions->boards, &view->link);
	board_view_close(view);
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
		remove_track(regions, track);
	}
	for_each_in(view, struct board_view, &regions->boards)
	{
		if (!view->gone_ns || view->track_count)
			continue;
		note_refusals(regions, view);
		if (!regions_has_board(regions, view->pid))
			region_book_forget_rank(&regions->book, view->pid);
		remove_board(regions, view);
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
	TRY(take_census(regions));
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

void regions_free(struct regions *regions)
{
	for_each_in(track, struct track, &regions->tracks) track_free(track);
	for_each_in(view, struct board_view, &regions->boards) board_view_close(view);
	map_free(&regions->boards_by_inode);
	map_free(&regions->boards_by_pid);
	map_free(&regions->by_thread);
	region_book_free(&regions->book);
	error_free(regions->failure);
	*regions = (struct regions){ 0 };
}
