// SPDX-License-Identifier: GPL-2.0-only
/* Keeps boards and tracks, and moves events from the rings of the one into the other. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "recorder/regions_parts.h"

/* Past the first, events stay in their rings until they are needed; past the second, even then. */
#define MAX_QUEUED (32 * MIB)
#define MAX_QUEUED_EVER (512 * MIB)

#define MAX_LANES (1 << 15)

/* Each takes a descriptor, and the recorder must be left enough for its files. */
#define MAX_BOARDS 8192
#define BOARDS_SHARE_OF_FILES 4

/* Of another user's events, which take about a tenth of a CPU at that rate. */
#define RATION_PER_S (8 * MIB)
#define RATION_AT_ONCE (64 * MIB)

#define CENSUS_NS (100 * NS_PER_MS)

void regions_init(struct regions *regions, struct tasks *tasks, struct stacks *stacks,
		  const struct trace_request *request, const char *socket, bool waits)
{
	struct board_settings *settings = &regions->settings;
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	regions->max_boards = MIN(files.rlim_cur / BOARDS_SHARE_OF_FILES, MAX_BOARDS);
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

/* NULL if memory ran out. */
static struct track *add_track(struct regions *regions, struct board_view *view, uint32_t pid,
			       uint32_t tid)
{
	struct track *track = calloc(1, sizeof(*track));

	if (!track)
		return NULL;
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
	else if (!map_put_pointer(&regions->by_thread, tid, subkey_of(track), track))
		return NULL;

	/* So that its next sample asks for its path. */
	if (thread)
		thread->numbered_in = 0;
	return track;
}

void regions_remove_track(struct regions *regions, struct track *track)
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
	TRY_ALLOC(lane->track = add_track(regions, view, view->pid, tid));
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

/* Its threads are in no region once what is queued has been replayed. */
static void cut_off(struct regions *regions, struct board_view *view)
{
	view->is_cut_off = true;
	write_once(view->board->session, 0);
	vector_for_each(lane, &view->lanes)
		if (lane->track)
			lane->track->kept_plus_one = 1;
	region_book_note(
		&regions->book,
		"the later regions of process %u are left out, as those of user %u come at more than %zu MiB/s; record it with hprof record, or mark fewer regions",
		view->pid, view->user, RATION_PER_S / MIB);
}

static struct error *charge(struct regions *regions, struct board_view *view, uint64_t bytes)
{
	if (likely(!regions->rations_others) || view->user == geteuid())
		return NULL;

	const uint64_t now_ns = monotonic_ns(), ns_per_byte = NS_PER_S / RATION_PER_S;
	const uint64_t whole_ns = MAX(map_get(&regions->rations, view->user, 0), now_ns) +
				  MIN(bytes, BOARD_MAX_RING_BYTES) * ns_per_byte;

	if (whole_ns - now_ns > RATION_AT_ONCE * ns_per_byte)
		cut_off(regions, view);
	else
		TRY_ALLOC(map_put(&regions->rations, view->user, 0, whole_ns));
	return NULL;
}

struct error *regions_drain_lane(struct regions *regions, struct board_view *view,
				 struct lane_view *lane)
{
	if (view->is_cut_off)
		return NULL;

	const uint64_t head = read_once(lane->slot->head); /* PUBLISH */
	const uint32_t owner = read_once(lane->slot->owner);
	const uint32_t shown = read_once(lane->slot->kept_plus_one);

	/* It is of what follows `head` only if nothing has been written meanwhile. */
	const uint32_t kept_plus_one = read_once(lane->slot->head) == head ? shown : 0;

	count_losses(regions, lane);
	if (regions->queued_bytes > MAX_QUEUED_EVER)
		return NULL;
	if (lane->track && owner == lane->owner)
		lane->track->kept_plus_one = kept_plus_one;
	if (head == lane->tail)
		return NULL;
	TRY(charge(regions, view, head - lane->tail));
	if (view->is_cut_off)
		return NULL;
	if (owner != lane->owner)
		leave_lane(lane);
	lane->owner = owner;
	if (!lane->track && !lane->is_broken)
		TRY(follow_lane(regions, view, lane));
	if (!lane->track || lane->track->is_broken)
		return board_view_drain(view, lane, head, NULL);

	struct track *track = lane->track;
	const size_t before = track_queued(track);

	track_compact(track);
	TRY(board_view_drain(view, lane, head, &track->queue));
	track->queued_ns = monotonic_ns();
	track->is_broken |= lane->is_broken;
	track->kept_plus_one = kept_plus_one;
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
			TRY(regions_drain_lane(regions, view, lane));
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
	if (regions->boards_by_inode.count >= regions->max_boards) {
		region_book_note(
			&regions->book,
			"more than %zu processes use regions at once, so the regions of some are left out; record fewer, or raise ulimit -Hn up to %d",
			regions->max_boards, MAX_BOARDS * BOARDS_SHARE_OF_FILES);
		return NULL;
	}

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

static struct track *find_marks(const struct regions *regions, uint32_t pid)
{
	struct track *track = first_track(regions, pid, pid | OF_MARKS);

	while (track && track->left_ns)
		track = track->next;
	return track;
}

bool regions_has_marks(const struct regions *regions, uint32_t pid)
{
	return find_marks(regions, pid);
}

struct error *regions_mark(struct regions *regions, uint32_t pid,
			   const struct board_message *message)
{
	const struct recording_region region = { .name = message->text, .file = "" };
	struct track *track = find_marks(regions, pid);
	uint32_t number;

	if (!track)
		TRY_ALLOC(track = add_track(regions, NULL, pid, pid));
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

struct error *regions_take_census(struct regions *regions)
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

struct error *regions_drain_boards(struct regions *regions)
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
	TRY(regions_drain_boards(regions));
	return monotonic_ns() < regions->census_ns ? NULL : regions_take_census(regions);
}

void regions_remove_board(struct regions *regions, struct board_view *view)
{
	vector_for_each(lane, &view->lanes)
		regions->lane_count -= lane->is_counted;
	map_remove(&regions->boards_by_inode, view->inode, 0);
	list_remove(&regions->boards, &view->link);
	board_view_close(view);
}

void regions_free(struct regions *regions)
{
	for_each_in(track, struct track, &regions->tracks) track_free(track);
	for_each_in(view, struct board_view, &regions->boards) board_view_close(view);
	map_free(&regions->boards_by_inode);
	map_free(&regions->boards_by_pid);
	map_free(&regions->by_thread);
	map_free(&regions->rations);
	region_book_free(&regions->book);
	error_free(regions->failure);
	*regions = (struct regions){ 0 };
}
