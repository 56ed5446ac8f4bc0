// SPDX-License-Identifier: GPL-2.0-only
/* Turns a job's messages and channels into one stream of records. */
#include "source/signal_job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "source/heap_protocol.h"
#include "source/procfs.h"

struct process {
	pid_t pid, inner_pid;
	uint64_t start_ns;
	char name[HPROF_NAME_SIZE];
	int life_fd; /* see watch_life() */
	uint32_t heap;
	bool ended;
	VECTOR(struct signal_reader *) readers;
};

static void complain(struct signal_job *job, enum signal_trouble trouble, const char *program)
{
	struct signal_complaint *complaint = &job->complaints[trouble];

	if (!complaint->count++)
		snprintf(complaint->program, sizeof(complaint->program), "%s", basename(program));
}

static size_t channel_size(const struct signal_job *job)
{
	return sizeof(struct signal_channel) + job->settings->ring_bytes;
}

static void free_process(const struct signal_job *job, struct process *process)
{
	vector_for_each(reader, &process->readers) {
		munmap((*reader)->shared, channel_size(job));
		free(*reader);
	}
	vector_free(&process->readers);
	drop_fd(&process->life_fd);
	free(process);
}

static void drain_process(struct signal_job *job, struct process *process)
{
	vector_for_each(reader, &process->readers) {
		uint64_t cut_off = (*reader)->counts.cut_off;

		if ((*reader)->broken)
			continue;
		signal_reader_drain(*reader, &job->records, &job->totals);
		if ((*reader)->broken)
			complain(job, SIGNAL_TROUBLE_OVERWRITTEN, process->name);
		if ((*reader)->counts.cut_off != cut_off)
			complain(job, SIGNAL_TROUBLE_CUT_OFF, process->name);
	}
}

static bool has_heap(const struct process *process)
{
	vector_for_each(reader, &process->readers)
		if ((*reader)->has_heap)
			return true;
	return false;
}

/* Stamped with the present, so that it follows all the heap's records. */
static void end_heap(struct signal_job *job, const struct process *process)
{
	struct heap_record end = {
		.record = { sizeof(end), HEAP_RECORD, HEAP_END, monotonic_ns() },
		.pid = process->pid,
		.heap = process->heap,
	};

	vector_for_each(reader, &process->readers) {
		uint32_t fate = __atomic_load_n(&(*reader)->shared->fate, __ATOMIC_RELAXED);

		end.stop = MAX(end.stop, (*reader)->broken ? SIGNAL_FATE_CUT : fate);
	}
	if (end.stop == SIGNAL_FATE_UNKNOWN)
		complain(job, SIGNAL_TROUBLE_KILLED, process->name);
	buffer_put(&job->records, &end, sizeof(end));
}

static void remove_process(struct signal_job *job, struct process *process)
{
	if (has_heap(process))
		end_heap(job, process);
	map_remove(&job->processes, process->pid, 0);
	free_process(job, process);
}

static void put_start(struct signal_job *job, const struct process *process,
		      const struct signal_message *message)
{
	struct hprof_name exec = {
		.record = { sizeof(exec), HPROF_RECORD_EXEC, 0, message->time_ns },
		.pid = process->pid,
		.tid = process->pid,
	};
	const struct hprof_fork fork = {
		.record = { sizeof(fork), HPROF_RECORD_FORK, 0, message->time_ns },
		.pid = process->pid,
		.tid = process->pid,
		.parent_pid = message->detail,
		.parent_tid = message->detail,
	};

	memcpy(exec.name, process->name, sizeof(exec.name));
	/* In another PID namespace the parent's ID means nothing here. */
	if (message->type == SIGNAL_MESSAGE_FORK && process->pid == process->inner_pid)
		buffer_put(&job->records, &fork, sizeof(fork));
	else
		buffer_put(&job->records, &exec, sizeof(exec));
}

static struct error *add_process(struct signal_job *job, pid_t pid,
				 const struct signal_message *message, const char *name)
{
	struct process *process = map_get_pointer(&job->processes, pid, 0);

	if (process) {
		drain_process(job, process);
		remove_process(job, process);
	}
	TRY_ALLOC(process = malloc(sizeof(*process)));
	*process = (struct process){ pid, (pid_t)message->pid, message->time_ns, .life_fd = -1 };
	process->heap = ++job->heaps;
	snprintf(process->name, sizeof(process->name), "%s", name);
	if (!map_put_pointer(&job->processes, pid, 0, process)) {
		free(process);
		return error_no_memory();
	}
	job->heard = true;
	put_start(job, process, message);
	return NULL;
}

/*
 * A lock on the job's own open file lasts as long as the job has it mapped: until it exits or
 * execs, however it does so and whoever reaps it. Returns another open file, to try the lock with.
 */
static int watch_life(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return flock(fd, LOCK_EX | LOCK_NB) ? -1 : open(path, O_RDWR | O_CLOEXEC);
}

static bool has_ended(const struct process *process)
{
	if (process->life_fd >= 0)
		return !flock(process->life_fd, LOCK_SH | LOCK_NB);
	return kill(process->pid, 0) && errno == ESRCH;
}

/* One that could shrink would fault the recorder. */
static bool is_channel(const struct signal_job *job, int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	return seals >= 0 && seals & F_SEAL_SHRINK && !fstat(fd, &status) &&
	       (size_t)status.st_size == channel_size(job);
}

static struct error *add_channel(struct signal_job *job, struct process *process, int fd)
{
	SCOPED(drop_memory) struct signal_reader *reader = calloc(1, sizeof(*reader));

	TRY_ALLOC(reader && vector_reserve(&process->readers, process->readers.count + 1));
	reader->shared = MAP_FAILED;
	if (is_channel(job, fd)) {
		if (!process->readers.count && process->life_fd < 0 &&
		    (process->life_fd = watch_life(fd)) >= 0)
			fd = process->life_fd;
		reader->shared =
			mmap(NULL, channel_size(job), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	}
	if (reader->shared == MAP_FAILED) {
		complain(job, SIGNAL_TROUBLE_NO_THREAD, process->name);
		return NULL;
	}
	reader->settings = job->settings;
	reader->heap = process->heap;
	reader->pid = process->pid;
	reader->inner_pid = process->inner_pid;
	reader->opened_ns = process->start_ns;
	process->readers.items[process->readers.count++] = take(reader);
	return NULL;
}

static struct error *add_maps(struct signal_job *job, struct signal_letter *letter,
			      struct cursor *body, uint64_t time_ns)
{
	struct mapping mapping = { .pid = letter->sender, .tid = letter->sender };
	unsigned int fds_used = 0;

	mapping.time_ns = time_ns;
	while (cursor_left(body)) {
		uint64_t key = cursor_u64(body);
		bool has_fd = cursor_u8(body) && fds_used < SIGNAL_MAX_DESCRIPTORS;
		char *line = (char *)cursor_string(body);
		SCOPED(drop_fd) int fd = has_fd ? take_fd(&letter->fds[fds_used++]) : -1;
		size_t at = job->records.size;

		if (body->failed || !procfs_parse_mapping(line, &mapping))
			continue;
		TRY(files_put_map(job->files, &mapping, take_fd(&fd), &job->records));

		const struct hprof_map *map = (const void *)(job->records.bytes + at);

		TRY(signal_tables_bind(job->tables, key, map->file));
	}
	return NULL;
}

/* The table of files keeps hold of it, and finds it by its inode when it is mapped. */
static struct error *pin_file(struct signal_job *job, struct signal_letter *letter,
			      const char *path)
{
	const struct mapping mapping = { .path = path, .time_ns = monotonic_ns() };
	SCOPED(buffer_free) struct buffer unused = { 0 };

	if (letter->fds[0] < 0)
		return NULL;
	return files_put_map(job->files, &mapping, take_fd(&letter->fds[0]), &unused);
}

struct error *signal_job_receive(struct signal_job *job, struct signal_letter *letter)
{
	struct process *process = map_get_pointer(&job->processes, letter->sender, 0);
	struct cursor body = cursor_over(letter->bytes, letter->size);
	struct signal_message message;

	if (!cursor_bytes(&body, sizeof(message)))
		return NULL;
	memcpy(&message, letter->bytes, sizeof(message));
	if (message.token != job->token || letter->sender <= 0)
		return NULL;
	switch (message.type) {
	case SIGNAL_MESSAGE_EXEC:
	case SIGNAL_MESSAGE_FORK:
		return add_process(job, letter->sender, &message, cursor_string(&body));
	case SIGNAL_MESSAGE_CHANNEL:
		return process ? add_channel(job, process, letter->fds[0]) : NULL;
	case SIGNAL_MESSAGE_MAPS:
		return process ? add_maps(job, letter, &body, MIN(message.time_ns, monotonic_ns()))
			       : NULL;
	case SIGNAL_MESSAGE_PIN:
		return pin_file(job, letter, cursor_string(&body));
	case SIGNAL_MESSAGE_TROUBLE:
		if (message.detail && message.detail < SIGNAL_TROUBLES)
			complain(job, message.detail, cursor_string(&body));
		return NULL;
	default:
		return NULL;
	}
}

void signal_job_find_ended(struct signal_job *job)
{
	map_for_each(entry, &job->processes) {
		struct process *process = map_entry_pointer(entry);

		process->ended = has_ended(process);
	}
}

static void put_exit(struct signal_job *job, pid_t pid, uint32_t tid, uint64_t time_ns)
{
	const struct hprof_task exit = { { sizeof(exit), HPROF_RECORD_EXIT, 0, time_ns },
					 pid,
					 tid };

	buffer_put(&job->records, &exit, sizeof(exit));
}

struct error *signal_job_drain(struct signal_job *job, uint64_t now_ns)
{
	SCOPED(drop_vector) VECTOR(struct process *) ended = { 0 };
	bool wall = job->settings->driver == SIGNAL_DRIVER_WALL_TIMERS;

	map_for_each(entry, &job->processes) {
		struct process *process = map_entry_pointer(entry);

		drain_process(job, process);
		vector_for_each(reader, &process->readers) {
			if (process->ended && (*reader)->tid && (*reader)->tid != (*reader)->pid)
				put_exit(job, process->pid, (*reader)->tid, now_ns);
			else if (!process->ended && wall)
				signal_reader_sample_parked(*reader, now_ns, job->paused,
							    &job->records, &job->totals);
		}
		if (process->ended)
			TRY_ALLOC(vector_push(&ended, process));
	}
	vector_for_each(process, &ended) {
		put_exit(job, (*process)->pid, (*process)->pid, now_ns);
		remove_process(job, *process);
	}
	TRY_ALLOC(!job->records.failed);
	return NULL;
}

struct place {
	uint64_t time_ns;
	size_t at;
};

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->at, b->at);
}

struct error *signal_job_deliver(struct signal_job *job, uint64_t now_ns, struct source_sink *sink)
{
	const struct hprof_record mark = { sizeof(mark), HPROF_RECORD_WATERMARK, 0, now_ns };
	SCOPED(buffer_free) struct buffer all = job->records, due = { 0 };
	SCOPED(drop_vector) VECTOR(struct place) places = { 0 };
	uint64_t latest_ns = monotonic_ns(), last_ns = 0;
	bool in_order = true;

	job->records = (struct buffer){ 0 };
	for (size_t at = 0; at < all.size;) {
		struct hprof_record *record = (void *)(all.bytes + at);

		record->time_ns = MAX(MIN(record->time_ns, latest_ns), job->delivered_ns);
		TRY_ALLOC(vector_push(&places, (struct place){ record->time_ns, at }));
		in_order &= record->time_ns >= last_ns;
		last_ns = record->time_ns;
		at += record->size;
	}
	if (!in_order)
		vector_sort(&places, compare_places);
	vector_for_each(place, &places) {
		const struct hprof_record *record = (const void *)(all.bytes + place->at);

		buffer_put(place->time_ns <= now_ns ? &due : &job->records, record, record->size);
	}
	buffer_put(&due, &mark, sizeof(mark));
	TRY_ALLOC(!due.failed && !job->records.failed);
	job->delivered_ns = now_ns;
	return sink->deliver(sink, 0, due.bytes, due.size);
}

void signal_job_stop(struct signal_job *job)
{
	map_for_each(entry, &job->processes) {
		const struct process *process = map_entry_pointer(entry);

		if (has_heap(process))
			complain(job, SIGNAL_TROUBLE_RUNNING, process->name);
	}
}

void signal_job_free(struct signal_job *job)
{
	map_for_each(entry, &job->processes)
		free_process(job, map_entry_pointer(entry));
	map_free(&job->processes);
	buffer_free(&job->records);
}
