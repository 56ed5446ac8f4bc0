// SPDX-License-Identifier: GPL-2.0-only
/* Refuses what cannot be sampled from inside, chooses the driver, and reports on the result. */
#include "source/signal_plan.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/text.h"
#include "events/cores.h"
#include "source/heap_request.h"
#include "source/signal_program.h"

#define DEFAULT_RING (512U << 10)
#define EXACT_HEAP_RING (2U << 20)

/* A signal costs some microseconds, and the job needs most of a period for itself. */
#define MAX_HZ 20000

/* Starting and ending a process is never sampled, so a small shortfall is no news. */
#define USUAL_COVERAGE 0.85
#define USUAL_SHORTFALL_NS (50 * NS_PER_MS)

/* The witness also counts the signals, which take up to this long in a virtual machine. */
#define SIGNAL_COST_NS (50 * NS_PER_US)

static const struct {
	const char *what, *why;
} troubles[SIGNAL_TROUBLES] = {
	[SIGNAL_TROUBLE_STATIC] = { "not sampled", "is statically linked" },
	[SIGNAL_TROUBLE_FOREIGN] = { "not sampled", "is 32-bit or for another architecture" },
	[SIGNAL_TROUBLE_OTHER_LIBC] = { "not sampled", "uses another C library" },
	[SIGNAL_TROUBLE_PRIVILEGED] = { "not sampled", "is setuid, setgid or has capabilities" },
	[SIGNAL_TROUBLE_UNREACHABLE] = { "not sampled", "ran as another user or in a sandbox" },
	[SIGNAL_TROUBLE_CUT_OFF] = { "not sampled",
				     "started a program out of the recorder's reach" },
	[SIGNAL_TROUBLE_NO_THREAD] = { "threads not sampled",
				       "is at its limit of descriptors, memory or file size" },
	[SIGNAL_TROUBLE_NO_EVENT] = { "sampled by timers", "could not open a perf event" },
	[SIGNAL_TROUBLE_NO_MAPS] = { "names may be missing", "could not read its maps in /proc" },
	[SIGNAL_TROUBLE_SIGNAL_TAKEN] = { "sampling paused", "kept a SIGURG of its own blocked" },
	[SIGNAL_TROUBLE_OVERWRITTEN] = { "samples lost", "overwrote the sampler's memory" },
	[SIGNAL_TROUBLE_OWN_MALLOC] = { "blocks are missing",
					"has a malloc of its own; link its allocator as a shared library" },
	[SIGNAL_TROUBLE_HEAP_CUT] = { "the heap's record ends early",
				      "ran out of memory or descriptors, or lost the recorder" },
	[SIGNAL_TROUBLE_KILLED] = { "blocks count as live and not as leaked", "was killed" },
	[SIGNAL_TROUBLE_RUNNING] = { "blocks count as live and not as leaked",
				     "was still running" },
};

static struct error *check_target(const struct source_request *request)
{
	if ((request->system_wide || request->pid) && request->events[0].kind == EVENT_WALL)
		return error_new(
			"-e wall needs a command that hprof record starts; for what is running already, use --off-cpu, with the module");
	if (request->system_wide)
		return error_new(
			"the signal source samples only a command that it starts; for the whole machine, use hprofd or --source perf, as root");
	if (request->pid || !request->program)
		return error_new(
			"the signal source cannot enter a process that is running; start it under hprof record, or use --source perf");
	if (request->cpus)
		return error_new(
			"the signal source samples a thread wherever it runs; use --source perf, or keep the command on those CPUs with taskset");

	enum signal_trouble trouble = signal_inspect_program(request->program);

	if (!trouble)
		return NULL;
	if (request_is_of_heap(request))
		return error_new(
			"%s %s, so --heap cannot load its library into it; %s", request->program,
			troubles[trouble].why,
			trouble == SIGNAL_TROUBLE_PRIVILEGED
				? "record a plain copy of it"
				: "build it for this machine, and link it dynamically with glibc");
	return error_new("%s %s, so the signal source cannot load its library into it; %s",
			 request->program, troubles[trouble].why,
			 trouble == SIGNAL_TROUBLE_PRIVILEGED ? "record it as root with the module"
			 : trouble == SIGNAL_TROUBLE_STATIC
				 ? "link it dynamically, or use --source perf"
				 : "use --source perf");
}

static struct error *check_event(const struct source_request *request)
{
	const struct event *event = &request->events[0];

	for (unsigned int i = 0; i < request->event_count; i++)
		if (request->events[i].kind == EVENT_OFF_CPU)
			return error_new(
				"--off-cpu needs the module; use -e wall, which samples blocked threads too");
	if (request->event_count != 1 && *event->part_of)
		return error_new(
			"the signal source samples one event at a time, and %s is several; use --source perf, or one such as -e %s",
			event->part_of, event->name);
	if (request->event_count != 1)
		return error_new(
			"the signal source samples one event at a time; record once for each");
	if (!event->is_default && core_event_is_portable(event) && pmu_is_hybrid())
		return error_new(
			"the signal source samples one event at a time, and each kind of core has its own %s; use --source perf, or one such as -e %s/%.*s/",
			event->name, pmu_next(NULL)->name, (int)strcspn(event->name, ":"),
			event->name);
	if (event->exclude_user)
		return error_new(
			"%s is counted only in the kernel, which the signal source cannot sample; use the module, or --source perf with sysctl kernel.perf_event_paranoid=1",
			event->name);
	if (event->precise && !event->or_less_precise)
		return error_new(
			"a signal comes too late to sample %s precisely; use --source perf, or the module with backend=shared",
			event->name);
	if (request->data_addresses)
		return error_new(
			"the signal source has no data addresses; use --source perf, or the module");
	return NULL;
}

static void choose_ring(const struct source_request *request, struct signal_settings *settings)
{
	settings->ring_bytes = request->ring_bytes ? SIGNAL_MIN_RING : DEFAULT_RING;
	while (settings->ring_bytes < MIN(request->ring_bytes, SIGNAL_MAX_RING))
		settings->ring_bytes *= 2;
}

static bool counts_time(const struct event *event)
{
	return event->kind == EVENT_WALL || event_is_cpu_clock(event);
}

static struct error *choose_period(const struct event *event, struct signal_settings *settings)
{
	uint64_t hz = event->frequency_hz ?: EVENT_DEFAULT_HZ;

	settings->period = event->period ?: counts_time(event) ? NS_PER_S / hz : 0;
	if (hz > MAX_HZ || (counts_time(event) && settings->period < NS_PER_S / MAX_HZ))
		return error_new("the signal source takes at most %d samples a second; lower -F",
				 MAX_HZ);
	settings->attr = (struct perf_event_attr){
		.size = PERF_ATTR_SIZE_VER1,
		.type = event->type,
		.config = event->config,
		.config1 = event->config1,
		.config2 = event->config2,
		.sample_period = settings->period ?: hz,
		.freq = !settings->period,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
	return NULL;
}

static struct error *choose_driver(struct signal_plan *plan)
{
	struct signal_settings *settings = &plan->settings;
	struct event *event = &plan->event;

	if (event->kind == EVENT_WALL) {
		settings->driver = SIGNAL_DRIVER_WALL_TIMERS;
		return NULL;
	}
	plan->event_fd =
		(int)syscall(SYS_perf_event_open, &settings->attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	event->exclude_kernel = plan->event_fd >= 0;
	if (event_is_cpu_clock(event))
		settings->driver =
			plan->event_fd < 0 ? SIGNAL_DRIVER_CPU_TIMERS : SIGNAL_DRIVER_CLOCK_EVENT;
	else if (plan->event_fd < 0)
		return error_coded(errno, "cannot count %s here: %s; use -e cpu-clock", event->name,
				   errno == ENOENT ? "there is no such counter" : strerror(errno));
	else
		settings->driver = SIGNAL_DRIVER_COUNTER;
	return NULL;
}

static void plan_heap(const struct source_request *request, struct signal_settings *settings)
{
	settings->driver = SIGNAL_DRIVER_HEAP;
	settings->period = request->events[0].period;
	choose_ring(request, settings);
	if (!request->ring_bytes && !settings->period)
		settings->ring_bytes = EXACT_HEAP_RING;
}

struct error *signal_plan(const struct source_request *request, struct signal_plan *plan)
{
	*plan = (struct signal_plan){
		.settings = { .stacks = request->stacks, .jitter = !request->fixed_period },
		.event = request->events[0],
		.event_fd = -1,
	};
	TRY(check_target(request));
	if (request_is_of_heap(request)) {
		plan_heap(request, &plan->settings);
		return NULL;
	}
	TRY(check_event(request));
	/* Any thread may have to fall back on timers, which count nothing else. */
	if (plan->event.is_default)
		event_become_clock(&plan->event);
	plan->event.precise = 0;
	choose_ring(request, &plan->settings);
	TRY(choose_period(&plan->event, &plan->settings));
	return choose_driver(plan);
}

static void describe_rate(const struct signal_plan *plan, const struct signal_totals *totals,
			  struct buffer *note)
{
	static const char *const drivers[] = {
		[SIGNAL_DRIVER_CLOCK_EVENT] = "user time by perf events",
		[SIGNAL_DRIVER_COUNTER] = "user mode by perf events",
		[SIGNAL_DRIVER_CPU_TIMERS] = "CPU time by timers",
		[SIGNAL_DRIVER_WALL_TIMERS] = "wall time by timers",
	};
	const struct signal_settings *settings = &plan->settings;

	if (settings->driver == SIGNAL_DRIVER_HEAP)
		return;
	buffer_printf(note, "sampled %s", drivers[settings->driver]);
	if (settings->driver != SIGNAL_DRIVER_COUNTER && totals->weight)
		buffer_printf(note, ", at %.0f Hz of the %.0f asked for",
			      (double)totals->stored * NS_PER_S / (double)totals->weight,
			      (double)NS_PER_S / (double)settings->period);
}

/* The kernel's own account is a witness to whatever escaped the runtime unseen. */
static void describe_coverage(const struct signal_plan *plan, const struct signal_totals *totals,
			      uint64_t used_ns, struct buffer *note)
{
	uint64_t seen_ns = totals->weight + totals->counts.lost_weight + totals->counts.own_weight;
	uint64_t excused_ns = USUAL_SHORTFALL_NS + totals->counts.interrupts * SIGNAL_COST_NS;

	if (plan->settings.driver == SIGNAL_DRIVER_COUNTER || seen_ns + excused_ns > used_ns ||
	    (double)seen_ns > USUAL_COVERAGE * (double)used_ns)
		return;
	buffer_printf(note, "; the samples cover only %.0f%% of the command's %.2f s of CPU time",
		      100 * (double)seen_ns / (double)used_ns, (double)used_ns / NS_PER_S);
}

bool signal_describe(const struct signal_plan *plan, const struct signal_job *job, uint64_t used_ns,
		     struct buffer *note)
{
	if (job->heard)
		describe_rate(plan, &job->totals, note);
	else
		buffer_printf(note, "the command never loaded the sampler");

	size_t routine_size = job->heard ? note->size : 0;

	if (!job->has_paused && plan->event.kind != EVENT_HEAP)
		describe_coverage(plan, &job->totals, used_ns, note);
	if (signal_plan_has_counter(plan) && job->heard && !job->totals.counts.interrupts &&
	    used_ns > USUAL_SHORTFALL_NS)
		buffer_printf(note,
			      "; %s never overflowed: it is rare, or others hold every counter",
			      plan->event.name);
	for (size_t i = 0; i < ARRAY_SIZE(troubles); i++) {
		const struct signal_complaint *complaint = &job->complaints[i];

		if (!complaint->count)
			continue;
		buffer_printf(note, "%s%s: ", note->size ? "; " : "", troubles[i].what);
		text_put_printable(note, complaint->program);
		buffer_printf(note, " %s", troubles[i].why);
		if (complaint->count > 1)
			buffer_printf(note, " (and %" PRIu64 " more like it)",
				      complaint->count - 1);
	}
	return note->size == routine_size;
}
