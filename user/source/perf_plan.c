// SPDX-License-Identifier: GPL-2.0-only
/* Fits a request to what this kernel, this machine and this user may do. */
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/perf.h"
#include "source/perf_registers.h"

#define SYSCTL(name) "/proc/sys/kernel/perf_event_" name

/* The kernel runs no timer faster. */
#define MIN_CLOCK_PERIOD_NS 10000

#define MIN_DETUNED_HZ 100

/* The kernel's list reads "0-3,8". Without /sys, the CPUs are taken to have no gaps. */
static struct error *find_cpus(struct perf_source *perf)
{
	SCOPED(buffer_free) struct buffer list = { 0 };

	error_free(file_read("/sys/devices/system/cpu/online", MIB, &list));
	if (!list.size)
		buffer_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	for (const char *at = buffer_text(&list); at; at = strchr(at, ',')) {
		char *end;
		long first = strtol(at + (*at == ','), &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		for (long number = first; number <= last && number < PERF_MAX_CPUS; number++)
			TRY_ALLOC(vector_push(&perf->cpus,
					      (struct perf_cpu){ .number = (int)number }));
		at = end;
	}
	return NULL;
}

static struct error *check_cpus(const struct perf_source *perf)
{
	const struct source_request *request = &perf->request;

	for (unsigned int i = 0; i < request->event_count; i++)
		vector_for_each(cpu, &perf->cpus)
			if (perf_samples_on(perf, &request->events[i], cpu))
				return NULL;
	if (request->events[0].pmu)
		return error_coded(ENODEV, "%s counts only on CPUs %s; name one of those with -C",
				   request->events[0].name, request->events[0].pmu->cpus);
	return error_coded(ENODEV, "none of those CPUs is online; name others with -C");
}

/* 0, or why the event cannot be opened on some CPU. */
static int probe(const struct perf_source *perf, struct perf_event_attr attributes, pid_t task)
{
	attributes.disabled = true;
	vector_for_each(cpu, &perf->cpus) {
		SCOPED(drop_fd) int fd = perf_open(attributes, task, cpu->number);

		if (fd < 0)
			return errno;
	}
	return 0;
}

static struct error *refusal(int code, const char *what, int needed_level)
{
	long level = file_read_number(SYSCTL("paranoid"), needed_level);

	if (code == ENOSYS)
		return error_coded(code, "this kernel or container has no perf events");
	if (code != EACCES && code != EPERM)
		return error_os(code, "cannot %s", what);
	if (level > needed_level)
		return error_coded(code,
				   "kernel.perf_event_paranoid is %ld, so only root may %s; "
				   "allow it with: sudo sysctl kernel.perf_event_paranoid=%d",
				   level, what, needed_level);
	return error_coded(code,
			   "a seccomp filter or security module does not let us %s; "
			   "a container needs CAP_PERFMON",
			   what);
}

/* Any thread will do, and the first may have ended. */
static struct error *check_process(struct perf_source *perf, struct perf_event_attr idle)
{
	SCOPED(drop_vector) pid_vector threads = { 0 };
	pid_t pid = perf->request.pid;
	int code = ESRCH;

	TRY(procfs_threads(pid, &threads));
	for (size_t i = 0; i < threads.count && code == ESRCH; i++)
		code = probe(perf, idle, threads.items[i]);
	if (code == ESRCH)
		return error_coded(code, "there is no process %d", pid);
	if (code == EACCES || code == EPERM)
		return error_coded(code,
				   "process %d is another user's, or may not be inspected; "
				   "run as its owner or as root",
				   pid);
	return code ? error_os(code, "cannot profile process %d", pid) : NULL;
}

static struct error *check_cgroup(struct perf_source *perf, struct perf_event_attr idle)
{
	TRY(request_open_cgroup(&perf->request, &perf->cgroup_fd));
	idle.disabled = true;

	SCOPED(drop_fd)
	int fd = perf_open_in_cgroup(idle, perf->cgroup_fd, perf->cpus.items[0].number);

	if (fd >= 0)
		return NULL;
	/* The kernel attaches its perf_event controller only along with some other. */
	if (errno == ENOENT)
		return error_coded(
			errno,
			"the cgroup %s has no perf_event controller; write +pids to the root's cgroup.subtree_control, unmount any perf_event of cgroup v1, or use the module",
			perf->request.cgroup);
	return error_coded(
		errno,
		"perf events cannot keep to the cgroup %s: %m; use a kernel with CONFIG_CGROUP_PERF, or the module",
		perf->request.cgroup);
}

static struct error *check_rights(struct perf_source *perf)
{
	struct perf_event_attr idle = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = true,
	};
	bool system_wide = perf->request.system_wide;
	int code = probe(perf, idle, system_wide ? -1 : 0);

	if (code)
		return system_wide ? refusal(code, "profile the whole machine", 0)
				   : refusal(code, "use perf events", 2);
	if (!system_wide && perf->request.pid)
		TRY(check_process(perf, idle));
	if (perf->request.cgroup)
		TRY(check_cgroup(perf, idle));

	idle.read_format = PERF_FORMAT_LOST;
	perf->counts_losses = !probe(perf, idle, 0);
	return NULL;
}

static bool may_sample_kernel(const struct perf_source *perf)
{
	const struct perf_event_attr idle = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_DUMMY };

	return !probe(perf, idle, 0);
}

static struct perf_event_attr common_attributes(const struct perf_source *perf)
{
	return (struct perf_event_attr){
		.inherit = !perf->request.system_wide,
		.exclude_hv = true,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			       (perf->counts_losses ? PERF_FORMAT_LOST : 0),
	};
}

static struct perf_event_attr idle_attributes(const struct perf_source *perf)
{
	struct perf_event_attr attributes = common_attributes(perf);

	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_DUMMY;
	attributes.exclude_kernel = true;
	return attributes;
}

static struct perf_event_attr side_band_attributes(const struct perf_source *perf)
{
	struct perf_event_attr attributes = idle_attributes(perf);

	attributes.mmap = attributes.mmap2 = attributes.task = true;
	attributes.comm = attributes.comm_exec = true;
	attributes.sample_id_all = true;
	attributes.sample_type = PERF_SAMPLE_TIME;
	return attributes;
}

static struct perf_event_attr event_attributes(const struct perf_source *perf,
					       const struct event *event, bool unfiltered)
{
	struct perf_event_attr attributes = common_attributes(perf);

	attributes.type = event->type;
	attributes.config = event->config;
	attributes.config1 = event->config1;
	attributes.config2 = event->config2;
	attributes.precise_ip = event->precise;
	attributes.exclude_hv = !unfiltered;
	attributes.exclude_user = event->exclude_user;
	attributes.exclude_kernel = event->exclude_kernel;
	attributes.exclude_guest = event->type != PERF_TYPE_SOFTWARE && !unfiltered;
	attributes.sample_type = PERF_SAMPLE_BASICS;
	if (request_wants_addresses(&perf->request, event))
		attributes.sample_type |= PERF_SAMPLE_ADDR;
	if (event->period) {
		attributes.sample_period = event->period;
	} else if (event_is_cpu_clock(event)) {
		attributes.sample_period = NS_PER_S / event->frequency_hz;
	} else {
		/* With a fixed period, PERIOD would make a software event sample every time. */
		attributes.freq = true;
		attributes.sample_freq = event->frequency_hz;
		attributes.sample_type |= PERF_SAMPLE_PERIOD;
	}
	if (!perf->request.stacks)
		return attributes;
	attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attributes.sample_regs_user = PERF_USER_REGISTERS;
	if (!event->exclude_kernel) {
		attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attributes.exclude_callchain_user = true;
	}
	return attributes;
}

static uint64_t max_rate_hz(void)
{
	return MAX(file_read_number(SYSCTL("max_sample_rate"), 100000), 1);
}

static int probe_as(const struct perf_source *perf, const struct event *event, bool unfiltered)
{
	struct perf_event_attr attributes = event_attributes(perf, event, unfiltered);

	attributes.disabled = true;
	if (attributes.freq)
		attributes.sample_freq = 1;
	vector_for_each(cpu, &perf->cpus) {
		if (!perf_samples_on(perf, event, cpu))
			continue;

		SCOPED(drop_fd)
		int fd = perf_open(attributes, perf->request.system_wide ? -1 : 0, cpu->number);

		if (fd < 0)
			return errno;
	}
	return 0;
}

/* AMD's IBS, which takes over precise events there, has no filters. */
static int probe_event(const struct perf_source *perf, const struct event *event, bool *unfiltered)
{
	int code = probe_as(perf, event, false);

	*unfiltered = (code == EINVAL || code == EOPNOTSUPP) && !probe_as(perf, event, true);
	return *unfiltered ? 0 : code;
}

static void limit_rate(struct perf_source *perf, struct event *event)
{
	if (event->frequency_hz > max_rate_hz()) {
		event->frequency_hz = max_rate_hz();
		perf_note(perf,
			  "%s is sampled at %" PRIu64
			  " Hz, the limit in sysctl kernel.perf_event_max_sample_rate",
			  event->name, event->frequency_hz);
	}
}

/* It stays cycles only if every kind of core can sample them. */
static struct error *settle_default(const struct perf_source *perf, struct event *event,
				    bool kernel_allowed)
{
	SCOPED(drop_vector) event_vector parts = { 0 };
	bool unfiltered;

	TRY(event_spread(event, &parts));
	vector_for_each(part, &parts) {
		part->exclude_kernel |= !kernel_allowed;
		if (probe_event(perf, part, &unfiltered))
			event_become_clock(event);
	}
	return NULL;
}

static struct error *refuse_event(const struct perf_source *perf, const struct event *event,
				  int code)
{
	struct event imprecise = *event;
	bool unfiltered;

	imprecise.precise = 0;
	if (code == ENODATA)
		return error_coded(
			code,
			"on this CPU, %s needs a second event in its group, and hprof makes no groups; use another precise event",
			event->name);
	if (event->precise && !probe_event(perf, &imprecise, &unfiltered))
		return error_coded(
			EOPNOTSUPP,
			"this machine cannot sample %s that precisely; use :P, which takes what it has",
			event->name);
	if (event->type >= PERF_TYPE_MAX && !event->pmu && code == EINVAL)
		return error_coded(
			EOPNOTSUPP,
			"the kernel does not sample %s, at least not so; count it with hprof stat",
			event->name);
	if (code == ENOENT || code == EOPNOTSUPP || code == ENODEV)
		return error_coded(code,
				   "this machine has no counter that samples %s; use -e cpu-clock",
				   event->name);
	if (code == EBUSY)
		return error_coded(code, "another profiler owns the counters; use -e cpu-clock");
	return error_os(code, "the kernel refuses to sample %s", event->name);
}

static struct error *settle_event(struct perf_source *perf, struct event *event, bool *unfiltered)
{
	int code;

	limit_rate(perf, event);
	if (event_is_cpu_clock(event) &&
	    event_attributes(perf, event, false).sample_period < MIN_CLOCK_PERIOD_NS)
		return error_coded(EINVAL,
				   "the kernel samples %s at most every %d ns; "
				   "give a longer period or a lower frequency",
				   event->name, MIN_CLOCK_PERIOD_NS);
	while ((code = probe_event(perf, event, unfiltered)) && event->or_less_precise &&
	       event->precise)
		event->precise--;
	if (code)
		return refuse_event(perf, event, code);

	const char *shortfall = request_drop_false_precision(event);

	if (shortfall)
		perf_note(perf, "%s %s", event->name, shortfall);
	return NULL;
}

static struct error *settle_events(struct perf_source *perf)
{
	struct source_request *request = &perf->request;
	bool kernel_allowed = may_sample_kernel(perf), kernel_missed = false;

	for (struct event *event = request->events; event < request->events + request->event_count;
	     event++) {
		if (!event->period && !event->frequency_hz)
			event->frequency_hz = EVENT_DEFAULT_HZ;
		if (event->is_default)
			TRY(settle_default(perf, event, kernel_allowed));
	}
	TRY(request_spread(request));
	perf_keep_own_cpus(perf);
	TRY(check_cpus(perf));
	for (unsigned int i = 0; i < request->event_count; i++) {
		struct event *event = &request->events[i];

		if (event->exclude_user && !kernel_allowed)
			return refusal(EACCES, "sample the kernel", 1);

		/* An event keeps the name that it was asked for by, though the kernel is left out.
		 */
		kernel_missed |= !kernel_allowed && !event->exclude_kernel;
		event->exclude_kernel |= !kernel_allowed;
		TRY(settle_event(perf, event, &perf->unfiltered[i]));
		perf->source.samples_kernel |= !event->exclude_kernel;
		perf->has_stopwatch |= event->type != PERF_TYPE_SOFTWARE && !request->system_wide;
	}
	if (kernel_missed)
		perf_note(perf, "the kernel is not sampled; that takes "
				"sysctl kernel.perf_event_paranoid=1");
	return NULL;
}

static bool is_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

/* Never 2, which divides too many loops. */
static uint64_t nearest_other_prime(uint64_t number)
{
	for (uint64_t distance = 1;; distance++) {
		if (is_prime(number + distance))
			return number + distance;
		if (number > distance + 2 && is_prime(number - distance))
			return number - distance;
	}
}

/*
 * The kernel has no jitter, and cannot change the period of a counter that was inherited. So the
 * rate is moved by 1/(n + the golden ratio) of itself. No fraction comes close to such a number,
 * so samples spread evenly over any cycle that is in a simple ratio to the rate asked for, within
 * some n samples. A prime does the same for a loop with a small whole number of events.
 */
uint64_t perf_detune(uint64_t rate, unsigned int variant)
{
	const double golden_ratio = 1.618033988749895;
	const unsigned int least_n = 48, n = least_n + variant / 2 % least_n;
	uint64_t shift = (uint64_t)((double)rate / (n + golden_ratio));

	if (rate < 2 || rate > UINT64_C(1) << 40)
		return rate;
	if (!shift)
		return nearest_other_prime(rate);

	uint64_t moved = variant % 2 ? rate + shift : rate - shift;

	while (!is_prime(moved) || moved == rate)
		moved++;
	return moved;
}

/* Each run and each CPU has its own rate, so that no rhythm meets the same one twice. */
static void settle_rates(struct perf_source *perf, unsigned int event)
{
	const struct perf_event_attr *attributes = &perf->attributes[event];
	uint64_t rate = attributes->sample_period, most = max_rate_hz();
	unsigned int variant = monotonic_ns();
	/* The kernel steers towards a frequency too loosely to hold so slow a beat. */
	bool fixed = perf->request.fixed_period || (attributes->freq && rate < MIN_DETUNED_HZ);

	vector_for_each(cpu, &perf->cpus) {
		uint64_t own = fixed ? rate : perf_detune(rate, variant++);

		if (attributes->freq)
			own = MIN(own, most);
		else if (event_is_cpu_clock(&perf->request.events[event]))
			own = MAX(own, MIN_CLOCK_PERIOD_NS);
		cpu->rates[event] = own;
		cpu->samples.stream.tallies[event].period = attributes->freq ? 0 : own;
	}
}

struct error *perf_plan(struct perf_source *perf)
{
	for (unsigned int i = 0; i < perf->request.event_count; i++)
		if (perf->request.events[i].kind != EVENT_COUNTER)
			return error_coded(
				EOPNOTSUPP,
				"perf events cannot sample %s, since they see only running "
				"threads; use the module, or -e wall with --source signal",
				perf->request.events[i].name);
	TRY(request_check_addresses(&perf->request));
	TRY(find_cpus(perf));
	TRY(check_rights(perf));
	TRY(settle_events(perf));
	TRY(perf_open_rings(perf));
	for (unsigned int i = 0; i < perf->request.event_count; i++) {
		perf->attributes[i] =
			event_attributes(perf, &perf->request.events[i], perf->unfiltered[i]);
		perf->decoder.sample_types[i] = perf->attributes[i].sample_type;
		settle_rates(perf, i);
	}
	perf->attributes[PERF_SIDE_BAND] = side_band_attributes(perf);
	perf->attributes[PERF_STOPWATCH] = idle_attributes(perf);
	return NULL;
}
