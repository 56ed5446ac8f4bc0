// SPDX-License-Identifier: GPL-2.0-only
/* One counter for each event and CPU, or for each event and thread with all that it starts. */
#include "source/counting_perf.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "source/procfs.h"

#define EVERY_TASK (-1)

/* The times of a task on each CPU need not add up to the last nanosecond. */
#define SKEW_PARTS 1000

static bool is_denied(int code)
{
	return code == EACCES || code == EPERM;
}

static bool counts_for_cpus(const struct counting *counting, size_t event)
{
	return !counting->request.pid || event_is_uncore(&counting->request.events[event]);
}

static struct perf_event_attr attributes_of(const struct counting *counting, size_t index)
{
	const struct count_request *request = &counting->request;
	const struct event *event = &request->events[index];
	bool for_tasks = !counts_for_cpus(counting, index);

	return (struct perf_event_attr){
		.type = event->type,
		.config = event->config,
		.config1 = event->config1,
		.config2 = event->config2,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = true,
		.inherit = for_tasks,
		.inherit_stat = for_tasks && request->from_exec && request->per_thread,
		.enable_on_exec = for_tasks && request->from_exec,
		.exclude_user = event->exclude_user,
		.exclude_kernel = event->exclude_kernel || counting->counters[index].user_only,
		.exclude_guest = counting_needs_core(event),
	};
}

static int open_event(const struct counting *counting, size_t event, pid_t task, int cpu)
{
	struct perf_event_attr attributes = attributes_of(counting, event);

	if (task != EVERY_TASK || counting->cgroup_fd < 0 ||
	    event_is_uncore(&counting->request.events[event]))
		return perf_open(attributes, task, cpu);
	attributes.size = sizeof(attributes);
	return (int)syscall(SYS_perf_event_open, &attributes, counting->cgroup_fd, cpu, -1,
			    PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
}

/* An uncore PMU is read on the CPUs that it names, whichever are being watched. */
static bool is_counted_on(const struct counting *counting, size_t index, int cpu)
{
	const struct event *event = &counting->request.events[index];

	return event_runs_on(event, cpu) &&
	       (event_is_uncore(event) || counting_has_cpu(counting, cpu));
}

/* 0, or why this user cannot have the event. */
static int probe(const struct counting *counting, size_t event)
{
	SCOPED(drop_fd) int fd = -1;

	if (!counts_for_cpus(counting, event))
		return (fd = open_event(counting, event, 0, COUNT_NO_CPU)) < 0 ? errno : 0;
	vector_for_each(cpu, &counting->cpus)
		if (is_counted_on(counting, event, *cpu))
			return (fd = open_event(counting, event, EVERY_TASK, *cpu)) < 0 ? errno : 0;
	return 0;
}

static struct error *denial(const struct counting *counting, size_t event)
{
	long level = file_read_number("/proc/sys/kernel/perf_event_paranoid", 0);
	int needed = counts_for_cpus(counting, event) ? 0 : level > 2 ? 2 : 1;

	if (level <= needed)
		return error_coded(EACCES, "a seccomp filter or security module forbids it; "
					   "a container needs CAP_PERFMON");
	return error_coded(EACCES,
			   "only root may while kernel.perf_event_paranoid is %ld; allow it with: "
			   "sudo sysctl kernel.perf_event_paranoid=%d",
			   level, needed);
}

static struct error *refusal(const struct counting *counting, size_t event, int code)
{
	if (is_denied(code))
		return denial(counting, event);
	if (code == ENOSYS)
		return error_coded(code, "this kernel or container has no perf events");
	if (code == EBUSY)
		return error_coded(code, "another profiler owns the counters; see hprof doctor");
	if (code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == ENXIO)
		return error_coded(code, "the kernel has no such counter here; see hprof doctor");
	errno = code;
	return error_coded(code, "the kernel refuses it: %m; see hprof list");
}

static void settle(struct counting *counting, size_t index)
{
	const struct event *event = &counting->request.events[index];
	struct counter *counter = &counting->counters[index];
	int code = probe(counting, index);

	if (is_denied(code) && !event->exclude_kernel && !event->exclude_user &&
	    !counts_for_cpus(counting, index)) {
		counter->user_only = true;

		int second = probe(counting, index);

		/* Some PMUs cannot leave the kernel out, and then permission is what is missing. */
		code = second == EINVAL ? code : second;
		counter->user_only = !code;
	}
	if (code)
		counter_refuse(counter, refusal(counting, index, code));
	else
		counter->source = "perf";
	counter->spans_core_types = !code && counting->request.pid && event_is_of_core_type(event);
}

static bool is_ours(const struct counting *counting, size_t event)
{
	return !strcmp(counting->counters[event].source ?: "", "perf");
}

static struct error *add_counter(struct counting *counting, struct open_counter counter)
{
	const struct count_request *request = &counting->request;
	struct perf_counting *perf = counting->perf;

	TRY_ALLOC(vector_reserve(&perf->counters, perf->counters.count + 1));
	counter.fd = open_event(counting, counter.event, counter.tid ?: EVERY_TASK, counter.cpu);
	if (counter.fd < 0 && errno == EMFILE)
		return error_coded(EMFILE, "there are not enough descriptors for the counters; "
					   "raise ulimit -Hn, or count fewer events");
	if (counter.fd < 0)
		return error_os(errno, "cannot count %s", request->events[counter.event].name);
	perf->counters.items[perf->counters.count++] = counter;
	if (!counter.tid || !request->from_exec || !request->per_thread)
		return NULL;
	return perf_threads_watch_ends(counting, &counter, attributes_of(counting, counter.event));
}

static struct error *open_for_cpus(struct counting *counting, size_t event)
{
	vector_for_each(cpu, &counting->cpus)
		if (is_counted_on(counting, event, *cpu))
			TRY(add_counter(counting,
					(struct open_counter){ .cpu = *cpu, .event = event }));
	return NULL;
}

/*
 * A task's counter on one CPU is enabled wherever the task runs. So with -C the other CPUs get
 * counters too, or time spent there could not be told from time spent waiting for a counter. An
 * inherited counter also has to be on one CPU if it is to have a ring.
 */
static struct error *open_for_thread(struct counting *counting, pid_t pid, pid_t tid)
{
	const struct count_request *request = &counting->request;

	for (size_t event = 0; event < request->event_count; event++) {
		struct open_counter counter = { -1, COUNT_NO_CPU, pid, tid, event };

		if (!is_ours(counting, event) || counts_for_cpus(counting, event))
			continue;
		if (!request->cpus && !(request->from_exec && request->per_thread)) {
			TRY(add_counter(counting, counter));
			continue;
		}
		vector_for_each(cpu, &counting->cpus) {
			counter.cpu = *cpu;
			if (event_runs_on(&request->events[event], *cpu))
				TRY(add_counter(counting, counter));
		}
	}
	return NULL;
}

static struct error *open_for_process(struct counting *counting, pid_t pid)
{
	SCOPED(drop_vector) pid_vector threads = { 0 };

	TRY(procfs_threads(pid, &threads));
	vector_for_each(tid, &threads) {
		SCOPED(drop_error) struct error *error = open_for_thread(counting, pid, *tid);

		if (error && error->code != ESRCH)
			return take(error);
	}
	return NULL;
}

static struct error *open_for_family(struct counting *counting)
{
	SCOPED(drop_vector) pid_vector family = { 0 };
	pid_t root = counting->request.pid;

	TRY_ALLOC(vector_push(&family, root));
	TRY(procfs_descendants(&family));
	vector_for_each(pid, &family) {
		/* Our own child is the command that times the count. */
		if (*pid != root && (*pid == getpid() || procfs_status(*pid, "PPid") == getpid()))
			continue;

		SCOPED(drop_error) struct error *error = open_for_process(counting, *pid);

		if (error && !is_denied(error->code))
			return take(error);
		if (error && *pid == root)
			return error_coded(EACCES,
					   "process %d is another user's, or may not be inspected; "
					   "run as its owner or as root",
					   root);
		if (error)
			counting_note(counting,
				      "its descendant %d is left out; only root may count it",
				      *pid);
	}
	return NULL;
}

struct error *perf_counting_open(struct counting *counting)
{
	const struct count_request *request = &counting->request;
	bool for_tasks = false;

	TRY_ALLOC(counting->perf = calloc(1, sizeof(*counting->perf)));
	for (size_t event = 0; event < request->event_count; event++) {
		if (counting->counters[event].source ||
		    (request->source == COUNT_BY_MODULE && counting->counters[event].refusal &&
		     counting_needs_core(&request->events[event])))
			continue;
		settle(counting, event);
		if (is_ours(counting, event) && counts_for_cpus(counting, event))
			TRY(open_for_cpus(counting, event));
		else
			for_tasks |= is_ours(counting, event);
	}
	if (!for_tasks)
		return NULL;
	if (!request->from_exec)
		return open_for_family(counting);
	if (request->per_thread)
		TRY(perf_threads_watch_names(counting));
	return open_for_thread(counting, request->pid, request->pid);
}

/* Stopping goes backwards: see read_task(). */
struct error *perf_counting_enable(struct counting *counting, bool enable)
{
	const struct perf_counting *perf = counting->perf;

	for (size_t i = 0, count = perf->counters.count; i < count; i++) {
		const struct open_counter *counter =
			&perf->counters.items[enable ? i : count - 1 - i];

		if (enable && counter->tid && counting->request.from_exec)
			continue;
		if (ioctl(counter->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
			return error_os(errno, "cannot %s the counters", enable ? "start" : "stop");
	}
	return NULL;
}

static struct error *read_counter(const struct open_counter *counter, struct count_reading *reading)
{
	uint64_t values[3];

	if (read(counter->fd, values, sizeof(values)) != sizeof(values))
		return error_os(errno, "cannot read a counter");
	*reading = (struct count_reading){ values[0], values[1], values[2], true };
	return NULL;
}

/*
 * Reads one task's counters of one event, and moves past them. The last is started last, and is
 * stopped and read first, so all the others are on for as long as it is. Held against its time, a
 * delay between two of our calls never looks like waiting for a counter.
 */
static struct error *read_task(struct counting *counting, const struct open_counter **next,
			       struct count_reading *sum)
{
	const struct perf_counting *perf = counting->perf;
	const struct open_counter *first = *next,
				  *end = perf->counters.items + perf->counters.count;

	while (*next < end && (*next)->tid == first->tid && (*next)->event == first->event)
		++*next;

	const size_t count = (size_t)(*next - first);

	for (size_t i = count; i--;) {
		struct count_reading one = { 0 };

		TRY(read_counter(&first[i], &one));
		if (first[i].cpu == COUNT_NO_CPU || counting_has_cpu(counting, first[i].cpu))
			sum->count += one.count;
		if (i == count - 1)
			sum->enabled_ns = one.enabled_ns;
		sum->running_ns += one.running_ns;
	}
	if (count > 1 && sum->running_ns + sum->enabled_ns / SKEW_PARTS >= sum->enabled_ns)
		sum->running_ns = sum->enabled_ns;
	return NULL;
}

static struct error *credit_place(struct counting *counting, const struct open_counter *counter,
				  const struct count_reading *reading)
{
	const struct count_request *request = &counting->request;
	struct count_reading *own;

	if (!counter->tid && request->per_cpu)
		own = counting_of_cpu(counting, counter->cpu, counter->event);
	else if (!counter->tid || !request->per_thread)
		return NULL;
	else if (request->from_exec)
		return perf_threads_credit_first(counting, counter->event, reading->count);
	else
		own = counting_of_thread(counting, counter->pid, counter->tid, counter->event);
	TRY_ALLOC(own);
	count_reading_add(own, reading);
	return NULL;
}

struct error *perf_counting_read(struct counting *counting)
{
	const struct perf_counting *perf = counting->perf;
	const struct open_counter *next = perf->counters.items;

	while (next && next < perf->counters.items + perf->counters.count) {
		const struct open_counter *counter = next;
		struct count_reading reading = { 0 };

		TRY(counter->tid ? read_task(counting, &next, &reading)
				 : read_counter(next++, &reading));
		count_reading_add(&counting->totals[counter->event], &reading);
		TRY(credit_place(counting, counter, &reading));
	}
	return NULL;
}

void perf_counting_close(struct counting *counting)
{
	struct perf_counting *perf = take(counting->perf);

	if (!perf)
		return;
	vector_for_each(counter, &perf->counters)
		close(counter->fd);
	vector_for_each(fd, &perf->name_fds)
		close(*fd);
	vector_for_each(ring, &perf->rings)
		perf_ring_close(&ring->ring);
	vector_free(&perf->counters);
	vector_free(&perf->name_fds);
	vector_free(&perf->rings);
	free(perf);
}
