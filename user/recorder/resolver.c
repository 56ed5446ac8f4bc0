// SPDX-License-Identifier: GPL-2.0-only
/*
 * The queue of jobs, its workers and their watchdog.
 *
 * Two jobs run at a time, which bounds memory. A job that uses no CPU time for a tick is stalled,
 * and another worker takes its place. When it has been so for too long, the watchdog gives its
 * result, and whatever the worker brings later is dropped. Time is counted in ticks, so that
 * suspending the recorder expires nothing.
 */
#include "recorder/resolver.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "recorder/resolver_jobs.h"

#define MAX_ACTIVE_WORKERS 2
#define MAX_WORKERS 256
#define THREAD_STACK_SIZE (256 * KIB)

#define DEFAULT_PATIENCE_NS (10 * NS_PER_S)
#define PATIENCE_TICKS 40
#define TIME_LIMIT_TICKS (12 * PATIENCE_TICKS)
#define CLOSE_WAIT_NS NS_PER_S
#define SWEEP_NS NS_PER_S

/* Made with its job, so that giving a result cannot fail. */
struct outcome {
	struct resolver_result result;
	STAILQ_ENTRY(outcome) link;
};

struct task {
	struct resolver_job job;
	struct outcome *outcome; /* NULL once it has been given */
	TAILQ_ENTRY(task) link;
	char path[];
};

struct worker {
	struct resolver *resolver;
	struct parser parser;
	clockid_t clock;
	LIST_ENTRY(worker) link;

	struct task *task; /* NULL while it is free */
	uint64_t cpu_ns;
	unsigned int ticks, stalled_ticks;
};

TAILQ_HEAD(task_queue, task);

struct resolver {
	struct job_context context;
	struct spawner spawner;
	int event_fd;
	pid_t expected_jits[EXPECTED_JITS];

	pthread_mutex_t lock; /* for all that follows, and for each worker's task and counts */
	pthread_cond_t work_changed, watch_changed;
	struct task_queue urgent, ordinary;
	struct task_queue foreseen; /* files that no sample has needed yet */
	STAILQ_HEAD(, outcome) outcomes;
	size_t unanswered;
	LIST_HEAD(, worker) workers;
	pthread_t watchdog;
	bool has_watchdog, watchdog_asleep, winding_down, closing;
};

struct census {
	unsigned int all, free, active;
	unsigned int lost; /* their jobs have been given up */
};

static job_function *const job_functions[] = {
	[RESOLVER_EXPECT_JIT] = job_expect_jit,
	[RESOLVER_LOAD_FILE] = job_load_file,
	[RESOLVER_KEEP_FILE] = job_keep_file,
	[RESOLVER_LOAD_KERNEL] = job_load_kernel,
	[RESOLVER_LOAD_JIT] = job_load_jit,
	[RESOLVER_FORGET_JIT] = job_forget_jit,
	[RESOLVER_READ_KERNEL_CODE] = job_read_kernel_code,
};

static struct census take_census(const struct resolver *resolver)
{
	struct census census = { 0 };
	const struct worker *worker;

	LIST_FOREACH(worker, &resolver->workers, link)
	{
		census.all++;
		if (!worker->task)
			census.free++;
		else if (!worker->task->outcome)
			census.lost++;
		else if (!worker->stalled_ticks)
			census.active++;
	}
	return census;
}

/* False at the deadline. */
static bool wait_until(struct resolver *resolver, pthread_cond_t *condition, uint64_t deadline_ns)
{
	const struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
					   (long)(deadline_ns % NS_PER_S) };

	return !pthread_cond_clockwait(condition, &resolver->lock, CLOCK_MONOTONIC, &deadline);
}

static bool has_queued(const struct resolver *resolver)
{
	return !TAILQ_EMPTY(&resolver->urgent) || !TAILQ_EMPTY(&resolver->ordinary) ||
	       (!TAILQ_EMPTY(&resolver->foreseen) && !resolver->winding_down);
}

static struct task *dequeue(struct resolver *resolver)
{
	struct task_queue *queue = &resolver->urgent;

	if (TAILQ_EMPTY(queue))
		queue = &resolver->ordinary;
	if (TAILQ_EMPTY(queue) && !resolver->winding_down)
		queue = &resolver->foreseen;

	struct task *task = TAILQ_FIRST(queue);

	if (task)
		TAILQ_REMOVE(queue, task, link);
	return task;
}

static void give_result(struct resolver *resolver, struct task *task, struct error *problem)
{
	struct outcome *outcome = take(task->outcome);

	outcome->result.kind = task->job.kind;
	outcome->result.owner = task->job.owner;
	outcome->result.problem = problem;
	resolver->unanswered--;
	if (task->job.kind == RESOLVER_EXPECT_JIT) {
		resolver_result_free(&outcome->result);
		return;
	}
	if (STAILQ_EMPTY(&resolver->outcomes))
		eventfd_write(resolver->event_fd, 1);
	STAILQ_INSERT_TAIL(&resolver->outcomes, outcome, link);
}

/* Called with the lock, which it gives up meanwhile. */
static void do_task(struct worker *worker, struct task *task)
{
	struct resolver *resolver = worker->resolver;
	struct resolver_result result = { 0 };

	worker->task = task;
	worker->ticks = worker->stalled_ticks = 0;
	pthread_mutex_unlock(&resolver->lock);

	struct error *problem = job_functions[task->job.kind](&resolver->context, &worker->parser,
							      &task->job, &result);

	pthread_mutex_lock(&resolver->lock);
	if (task->outcome) {
		task->outcome->result = result;
		give_result(resolver, task, problem);
	} else {
		error_free(problem);
		resolver_result_drop_images(&result);
		parser_stop(&worker->parser);
		parser_set_interrupted(&worker->parser, false);
	}
	free(take(worker->task));
}

/* Closing a folder may block, so it is a worker's business. Says whether any is still held. */
static bool sweep_folders(struct resolver *resolver)
{
	pthread_mutex_unlock(&resolver->lock);

	uint64_t now_ns = monotonic_ns();
	bool any_left = known_roots_expire(&resolver->context.roots, now_ns);

	any_left |= perf_maps_expire(&resolver->context.perf_maps, now_ns);
	pthread_mutex_lock(&resolver->lock);
	return any_left;
}

static void work_until_spare(struct worker *worker)
{
	struct resolver *resolver = worker->resolver;
	bool holds_folders = false;

	while (!resolver->closing) {
		struct census census = take_census(resolver);

		if (has_queued(resolver) && census.active < MAX_ACTIVE_WORKERS)
			do_task(worker, dequeue(resolver));
		else if (census.free + census.active > MAX_ACTIVE_WORKERS)
			return;
		else if (holds_folders)
			wait_until(resolver, &resolver->work_changed, monotonic_ns() + SWEEP_NS);
		else
			pthread_cond_wait(&resolver->work_changed, &resolver->lock);
		holds_folders = sweep_folders(resolver);
	}
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct resolver *resolver = worker->resolver;

	pthread_mutex_lock(&resolver->lock);
	pthread_getcpuclockid(pthread_self(), &worker->clock);

	bool at_leisure = !has_queued(resolver);

	pthread_mutex_unlock(&resolver->lock);
	/* Before sampling starts, this costs no sample anything. */
	if (at_leisure)
		error_free(parser_start(&worker->parser));

	pthread_mutex_lock(&resolver->lock);
	work_until_spare(worker);
	parser_stop(&worker->parser);
	LIST_REMOVE(worker, link);
	free(worker);
	if (resolver->closing)
		pthread_cond_broadcast(&resolver->watch_changed);
	pthread_mutex_unlock(&resolver->lock);
	return NULL;
}

/* The thread takes none of the program's signals. Returns an errno value. */
static int start_thread(pthread_t *thread, void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(thread, &attributes, function, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (!code)
		pthread_setname_np(*thread, "hprof-resolver");
	return code;
}

static bool add_worker(struct resolver *resolver)
{
	SCOPED(drop_memory) struct worker *worker = calloc(1, sizeof(*worker));
	pthread_t thread;

	if (!worker)
		return false;
	worker->resolver = resolver;
	parser_init(&worker->parser, &resolver->spawner);
	if (start_thread(&thread, work, worker))
		return false;
	pthread_detach(thread);
	LIST_INSERT_HEAD(&resolver->workers, worker, link);
	return take(worker);
}

static const char *subject_of(const struct task *task)
{
	if (task->job.kind == RESOLVER_LOAD_FILE || task->job.kind == RESOLVER_KEEP_FILE)
		return task->path;
	return task->job.kind == RESOLVER_LOAD_JIT ? "a perf map" : "the kernel's symbols or code";
}

/* Tops up the workers that are free or getting somewhere. With none to wait for, jobs fail. */
static void staff(struct resolver *resolver)
{
	struct census census = take_census(resolver);

	for (; census.free + census.active < MAX_ACTIVE_WORKERS; census.free++, census.all++)
		if (census.all == MAX_WORKERS || !add_worker(resolver))
			break;
	for (struct task *task; census.all == census.lost && (task = dequeue(resolver)); free(task))
		give_result(
			resolver, task,
			error_coded(
				EAGAIN,
				"no thread could be started to read %s; check for a hung file system, and `ulimit -u`",
				subject_of(task)));
}

static void check_progress(struct resolver *resolver, struct worker *worker)
{
	uint64_t cpu_ns = clock_ns(worker->clock) + parser_cpu_ns(&worker->parser);

	worker->ticks++;
	worker->stalled_ticks = cpu_ns == worker->cpu_ns ? worker->stalled_ticks + 1 : 0;
	worker->cpu_ns = cpu_ns;
	if (worker->stalled_ticks < PATIENCE_TICKS && worker->ticks < TIME_LIMIT_TICKS)
		return;

	double seconds = (double)resolver->context.options.patience_ns / NS_PER_S;
	const char *subject = subject_of(worker->task);

	give_result(
		resolver, worker->task,
		worker->ticks < TIME_LIMIT_TICKS
			? error_coded(
				  ETIMEDOUT,
				  "reading %s got nowhere for %g s; check that its file system responds",
				  subject, seconds)
			: error_coded(
				  ETIMEDOUT,
				  "reading %s took more than the limit of %g s; check that it is whole",
				  subject, seconds * TIME_LIMIT_TICKS / PATIENCE_TICKS));
	parser_set_interrupted(&worker->parser, true);
}

static void tick(struct resolver *resolver)
{
	struct worker *worker;

	LIST_FOREACH(worker, &resolver->workers, link)
	if (worker->task && worker->task->outcome)
		check_progress(resolver, worker);
	if (!has_queued(resolver))
		return;
	staff(resolver);
	pthread_cond_broadcast(&resolver->work_changed);
}

static void *watch(void *argument)
{
	struct resolver *resolver = argument;
	uint64_t tick_ns = resolver->context.options.patience_ns / PATIENCE_TICKS;

	pthread_mutex_lock(&resolver->lock);
	while (!resolver->closing) {
		resolver->watchdog_asleep = !resolver->unanswered;
		if (resolver->watchdog_asleep)
			pthread_cond_wait(&resolver->watch_changed, &resolver->lock);
		else if (!wait_until(resolver, &resolver->watch_changed, monotonic_ns() + tick_ns))
			tick(resolver);
	}
	pthread_mutex_unlock(&resolver->lock);
	return NULL;
}

struct error *resolver_open(const struct resolver_options *options, struct resolver **opened)
{
	SCOPED(drop_fd) int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (event_fd < 0)
		return error_os(errno, "cannot make an eventfd");

	SCOPED(drop_memory) struct resolver *resolver = malloc(sizeof(*resolver));

	TRY_ALLOC(resolver);
	*resolver = (struct resolver){
		.context.options = *options,
		.context.roots.lock = PTHREAD_MUTEX_INITIALIZER,
		.context.perf_maps.lock = PTHREAD_MUTEX_INITIALIZER,
		.context.perf_maps.since_wall_ns = clock_ns(CLOCK_REALTIME),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.work_changed = PTHREAD_COND_INITIALIZER,
		.watch_changed = PTHREAD_COND_INITIALIZER,
	};
	if (!options->patience_ns)
		resolver->context.options.patience_ns = DEFAULT_PATIENCE_NS;
	TAILQ_INIT(&resolver->urgent);
	TAILQ_INIT(&resolver->ordinary);
	TAILQ_INIT(&resolver->foreseen);
	STAILQ_INIT(&resolver->outcomes);
	TRY(spawner_start(&resolver->spawner));
	resolver->event_fd = take_fd(&event_fd);
	*opened = take(resolver);
	return NULL;
}

void resolver_use_source(struct resolver *resolver, struct source *source)
{
	pthread_mutex_lock(&resolver->lock);
	resolver->context.source = source;
	staff(resolver);
	pthread_mutex_unlock(&resolver->lock);
}

struct error *resolver_submit(struct resolver *resolver, const struct resolver_job *job)
{
	size_t path_size = strlen(job->path ?: "") + 1;
	SCOPED(drop_memory) struct task *task = malloc(sizeof(*task) + path_size);

	TRY_ALLOC(task);
	if (!resolver->has_watchdog) {
		int code = start_thread(&resolver->watchdog, watch, resolver);

		if (code)
			return error_os(code, "cannot start a thread to read symbols");
		resolver->has_watchdog = true;
	}
	TRY_ALLOC(task->outcome = calloc(1, sizeof(*task->outcome)));
	task->job = *job;
	task->job.path = memcpy(task->path, job->path ?: "", path_size);

	struct task_queue *queue = job->urgent			     ? &resolver->urgent
				   : job->kind == RESOLVER_LOAD_FILE ? &resolver->foreseen
								     : &resolver->ordinary;

	pthread_mutex_lock(&resolver->lock);
	TAILQ_INSERT_TAIL(queue, task, link);
	task = NULL;
	resolver->unanswered++;
	if (resolver->watchdog_asleep)
		pthread_cond_signal(&resolver->watch_changed);
	pthread_mutex_unlock(&resolver->lock);
	pthread_cond_signal(&resolver->work_changed);
	return NULL;
}

void resolver_hurry(struct resolver *resolver, uint32_t owner)
{
	struct task *task;

	pthread_mutex_lock(&resolver->lock);
	TAILQ_FOREACH(task, &resolver->foreseen, link)
	if (task->job.owner == owner)
		break;
	if (task) {
		TAILQ_REMOVE(&resolver->foreseen, task, link);
		TAILQ_INSERT_TAIL(&resolver->urgent, task, link);
		pthread_cond_signal(&resolver->work_changed);
	}
	pthread_mutex_unlock(&resolver->lock);
}

void resolver_wind_down(struct resolver *resolver)
{
	pthread_mutex_lock(&resolver->lock);
	resolver->winding_down = true;
	pthread_mutex_unlock(&resolver->lock);
}

void resolver_expect_jit(struct resolver *resolver, pid_t pid)
{
	const struct resolver_job job = { .kind = RESOLVER_EXPECT_JIT, .urgent = true, .pid = pid };
	pid_t *last = &resolver->expected_jits[(size_t)pid % EXPECTED_JITS];

	if (*last != pid)
		error_free(resolver_submit(resolver, &job));
	*last = pid;
}

int resolver_fd(const struct resolver *resolver)
{
	return resolver->event_fd;
}

struct resolver_result *resolver_next(struct resolver *resolver)
{
	eventfd_t count;

	pthread_mutex_lock(&resolver->lock);

	struct outcome *outcome = STAILQ_FIRST(&resolver->outcomes);

	if (outcome)
		STAILQ_REMOVE_HEAD(&resolver->outcomes, link);
	if (outcome && STAILQ_EMPTY(&resolver->outcomes))
		eventfd_read(resolver->event_fd, &count);
	pthread_mutex_unlock(&resolver->lock);
	return outcome ? &outcome->result : NULL;
}

void resolver_result_free(struct resolver_result *result)
{
	if (!result)
		return;
	error_free(result->problem);
	resolver_result_drop_images(result);
	free(container_of(result, struct outcome, result));
}

/* Says whether every worker has ended. */
static bool dismiss_threads(struct resolver *resolver)
{
	uint64_t deadline_ns = monotonic_ns() + CLOSE_WAIT_NS;
	struct worker *worker;

	pthread_mutex_lock(&resolver->lock);
	resolver->closing = true;
	TAILQ_CONCAT(&resolver->ordinary, &resolver->foreseen, link);
	for (struct task *task; (task = dequeue(resolver)); free(task))
		free(task->outcome);
	LIST_FOREACH(worker, &resolver->workers, link)
	{
		parser_set_interrupted(&worker->parser, true);
		if (worker->task)
			free(take(worker->task->outcome));
	}
	pthread_cond_broadcast(&resolver->work_changed);
	pthread_cond_broadcast(&resolver->watch_changed);
	while (!LIST_EMPTY(&resolver->workers) &&
	       wait_until(resolver, &resolver->watch_changed, deadline_ns))
		;

	bool all_ended = LIST_EMPTY(&resolver->workers);

	pthread_mutex_unlock(&resolver->lock);
	if (resolver->has_watchdog)
		pthread_join(resolver->watchdog, NULL);
	return all_ended;
}

bool resolver_close(struct resolver *resolver)
{
	if (!resolver)
		return true;

	bool all_ended = dismiss_threads(resolver);

	spawner_stop(&resolver->spawner);
	for (struct resolver_result *result; (result = resolver_next(resolver));)
		resolver_result_free(result);
	drop_fd(&resolver->event_fd);
	if (!all_ended)
		return false;
	drop_fd(&resolver->spawner.channel);
	known_roots_expire(&resolver->context.roots, UINT64_MAX);
	perf_maps_free(&resolver->context.perf_maps);
	free(resolver);
	return true;
}
