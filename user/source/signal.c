// SPDX-License-Identifier: GPL-2.0-only
/* The source that samples from inside the job, with user/runtime. See docs/source-signal.md. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "source/signal_inbox.h"
#include "source/signal_plan.h"

#define LIBRARY "%s/../lib/hprof/libhprof-%s.so"

/* A round for each message would make a job of many processes cost their number squared. */
#define ROUND_NS (20 * NS_PER_MS)
#define MIN_ROUND_NS (2 * NS_PER_MS)

struct signal_source {
	struct source source;
	struct signal_plan plan;
	struct signal_tables tables;
	struct signal_job job;
	struct signal_inbox inbox;

	struct loop *loop;
	struct source_sink *sink;
	struct loop_request knocked, timed;
	int timer_fd, library_fd;
	uint64_t used_before_ns;

	struct buffer preload, variable, note;
	char *environment[3];
};

static struct signal_source *self_of(struct source *source)
{
	return container_of(source, struct signal_source, source);
}

static struct error *run_round(struct signal_source *self)
{
	uint64_t now_ns = monotonic_ns();

	signal_job_find_ended(&self->job);
	TRY(signal_inbox_empty(&self->inbox, &self->job));
	TRY(signal_job_drain(&self->job, now_ns));
	return signal_job_deliver(&self->job, now_ns, self->sink);
}

static void schedule_round(const struct signal_source *self, uint64_t time_ns)
{
	const struct itimerspec setting = { .it_value = { (time_t)(time_ns / NS_PER_S),
							  (long)(time_ns % NS_PER_S) } };

	timerfd_settime(self->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

static struct error *on_knock(struct loop_request *request, long events UNUSED)
{
	struct signal_source *self = container_of(request, struct signal_source, knocked);

	schedule_round(self, self->job.delivered_ns + MIN_ROUND_NS);
	return NULL;
}

static struct error *on_timer(struct loop_request *request, long events UNUSED)
{
	struct signal_source *self = container_of(request, struct signal_source, timed);

	schedule_round(self, monotonic_ns() + ROUND_NS);
	if (self->sink->congested) {
		TRY(signal_inbox_empty(&self->inbox, &self->job));
	} else {
		TRY(run_round(self));
		if (!self->knocked.in_flight)
			TRY(loop_await(self->loop, &self->knocked, self->inbox.fd));
	}
	return loop_await(self->loop, request, self->timer_fd);
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

static uint64_t children_used_ns(const struct signal_source *self)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	return timeval_ns(usage.ru_utime) +
	       (self->plan.event.exclude_kernel ? 0 : timeval_ns(usage.ru_stime));
}

static struct error *signal_attach(struct source *source, struct loop *loop,
				   struct source_sink *sink, pid_t command UNUSED)
{
	struct signal_source *self = self_of(source);

	self->loop = loop;
	self->sink = sink;
	self->knocked.done = on_knock;
	self->timed.done = on_timer;
	self->used_before_ns = children_used_ns(self);
	return signal_inbox_open(&self->inbox, self->tables.directory->socket_name);
}

static struct error *signal_start(struct source *source)
{
	return on_timer(&self_of(source)->timed, 0);
}

static void note_pause(struct signal_source *self, bool paused)
{
	__atomic_store_n(&self->tables.directory->paused, paused, __ATOMIC_RELEASE);
	self->job.paused = paused;
	self->job.has_paused |= paused;
}

static struct error *signal_set_paused(struct source *source, bool paused)
{
	struct signal_source *self = self_of(source);

	/* The threads that are waiting have their time settled up to now. */
	TRY(run_round(self));
	note_pause(self, paused);
	return NULL;
}

static struct error *signal_tick(struct source *source UNUSED)
{
	return NULL;
}

static struct error *signal_stop(struct source *source)
{
	struct signal_source *self = self_of(source);

	__atomic_store_n(&self->tables.directory->stopped, true, __ATOMIC_RELEASE);
	loop_cancel(self->loop, &self->knocked);
	loop_cancel(self->loop, &self->timed);
	/* A round notices the end only of processes that were known before it. */
	TRY(signal_inbox_empty(&self->inbox, &self->job));
	TRY(run_round(self));
	TRY(signal_job_deliver(&self->job, monotonic_ns(), self->sink));
	signal_job_stop(&self->job);
	signal_inbox_close(&self->inbox);
	source->note_is_routine =
		signal_describe(&self->plan, &self->job,
				children_used_ns(self) - self->used_before_ns, &self->note);
	source->note = self->note.size ? buffer_text(&self->note) : NULL;
	source->note_is_urgent = source->note && self->plan.event.kind == EVENT_HEAP;
	return NULL;
}

static struct error *signal_open_file(struct source *source, uint32_t file, int *fd)
{
	return files_open(self_of(source)->job.files, file, fd);
}

static void signal_release_file(struct source *source, uint32_t file, uint64_t as_of_ns)
{
	files_release(self_of(source)->job.files, file, as_of_ns);
}

static struct error *signal_upload_table(struct source *source, uint32_t file, const void *table,
					 size_t size)
{
	return signal_tables_upload(&self_of(source)->tables, file, table, size);
}

static struct error *signal_read_ledger(struct source *source, unsigned int part UNUSED,
					unsigned int event UNUSED, struct hprof_ledger *ledger)
{
	const struct signal_job *job = &self_of(source)->job;
	const struct signal_totals *totals = &job->totals;

	*ledger = (struct hprof_ledger){
		.interrupts = totals->counts.interrupts,
		.overflows = totals->stored + totals->coalesced,
		.stored = totals->stored,
		.coalesced = totals->coalesced,
		.lost_weight = totals->counts.lost_weight,
		.remainder = HPROF_UNKNOWN,
		.other_weight = totals->counts.own_weight,
		.backoffs = totals->counts.backoffs,
		.count = HPROF_UNKNOWN,
	};
	/* perf may have given the counter to its other users in turns. */
	if (signal_plan_has_counter(&self_of(source)->plan))
		ledger->enabled_ns = ledger->running_ns = HPROF_UNKNOWN;
	for (int cause = 0; cause < HPROF_LOSS_CAUSES; cause++) {
		ledger->lost[cause] = totals->counts.lost[cause];
		ledger->overflows += ledger->lost[cause];
	}
	/* Blocks are stored as sums, and not one by one. */
	if (self_of(source)->plan.event.kind == EVENT_HEAP)
		ledger->overflows = ledger->stored = HPROF_UNKNOWN;
	if (job->complaints[SIGNAL_TROUBLE_OVERWRITTEN].count ||
	    job->complaints[SIGNAL_TROUBLE_HEAP_CUT].count)
		ledger->overflows = ledger->lost[HPROF_LOSS_RING_FULL] = ledger->lost_weight =
			HPROF_UNKNOWN;
	return NULL;
}

static void signal_close(struct source *source)
{
	struct signal_source *self = self_of(source);

	signal_inbox_close(&self->inbox);
	signal_job_free(&self->job);
	drop_files(&self->job.files);
	signal_tables_close(&self->tables);
	drop_fd(&self->plan.event_fd);
	drop_fd(&self->timer_fd);
	drop_fd(&self->library_fd);
	buffer_free(&self->preload);
	buffer_free(&self->variable);
	buffer_free(&self->note);
	free(self);
}

static const struct source_ops signal_ops = {
	.attach = signal_attach,
	.start = signal_start,
	.set_paused = signal_set_paused,
	.tick = signal_tick,
	.stop = signal_stop,
	.open_file = signal_open_file,
	.release_file = signal_release_file,
	.upload_table = signal_upload_table,
	.read_ledger = signal_read_ledger,
	.close = signal_close,
};

static struct error *find_library(struct signal_source *self, char path[PATH_MAX])
{
	SCOPED(drop_memory) char *program = realpath("/proc/self/exe", NULL);
	SCOPED(buffer_free) struct buffer wanted = { 0 };

	if (!program)
		return error_os(errno, "cannot find hprof's own file through /proc");
	buffer_printf(&wanted, LIBRARY, dirname(program),
		      self->plan.event.kind == EVENT_HEAP ? "heap" : "runtime");
	if (realpath(buffer_text(&wanted), path))
		self->library_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (self->library_fd < 0)
		return error_coded(errno, "cannot open %s: %s; install it together with hprof",
				   buffer_text(&wanted), strerror(errno));
	/* LD_PRELOAD has no way to quote these. */
	if (strpbrk(path, " :$"))
		snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), self->library_fd);
	return NULL;
}

static struct error *make_environment(struct signal_source *self)
{
	const struct signal_directory *directory = self->tables.directory;
	const char *others = getenv("LD_PRELOAD") ?: "";
	const bool leads = signal_library_leads(&directory->settings);

	buffer_printf(&self->preload, "LD_PRELOAD=%s%s%s", leads ? directory->library : others,
		      *others ? ":" : "", leads ? others : directory->library);
	buffer_printf(&self->variable, SIGNAL_VARIABLE "=%x:%" PRIx64, self->tables.segment,
		      directory->token);
	self->environment[0] = (char *)buffer_text(&self->preload);
	self->environment[1] = (char *)buffer_text(&self->variable);
	TRY_ALLOC(!self->preload.failed && !self->variable.failed);
	return NULL;
}

static struct error *set_up(struct signal_source *self, const struct source_request *request)
{
	uint64_t random[2];

	TRY(signal_plan(request, &self->plan));
	TRY(signal_tables_open(&self->tables));
	TRY(files_create(0, &self->job.files));
	self->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (self->timer_fd < 0 || getrandom(random, sizeof(random), 0) != sizeof(random))
		return error_os(errno, "cannot set up the signal source");

	struct signal_directory *directory = self->tables.directory;

	/* Anyone can read a socket's name, so that is not the secret. */
	snprintf(directory->socket_name, sizeof(directory->socket_name), "hprof-%" PRIx64,
		 random[0]);
	directory->token = self->job.token = random[1];
	directory->settings = self->plan.settings;
	self->job.settings = &self->plan.settings;
	self->job.tables = &self->tables;
	note_pause(self, request->paused);
	TRY(find_library(self, directory->library));
	return make_environment(self);
}

struct error *signal_source_open(struct source_request *request, struct source **source)
{
	struct signal_source *self = calloc(1, sizeof(*self));

	TRY_ALLOC(self);
	self->inbox.fd = self->timer_fd = self->library_fd = -1;
	self->source = (struct source){
		.ops = &signal_ops,
		.name = "signal",
		.backend = "signal",
		.stream_count = 1,
		.ledger_parts = 1,
		.environment = self->environment,
	};

	struct error *error = set_up(self, request);

	if (error) {
		signal_close(&self->source);
		return error;
	}
	request->events[0] = self->plan.event;
	*source = &self->source;
	return NULL;
}
