// SPDX-License-Identifier: GPL-2.0-only
#include <linux/jiffies.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "events.h"
#include "filter.h"
#include "maps.h"
#include "stream.h"
#include "tasks.h"
#include "threads.h"

#define KNOWN_FLAGS                                                              \
	(HPROF_CONFIG_STACKS | HPROF_CONFIG_NO_JITTER | HPROF_CONFIG_FROM_EXEC | \
	 HPROF_CONFIG_COUNT | HPROF_CONFIG_CGROUP | HPROF_CONFIG_PAUSED)
#define LAST_READS_MS 200

/* Held for every change of a session's state, so that a new one sees which counters are free. */
static DEFINE_MUTEX(sessions_lock);
static unsigned int session_count;
LIST_HEAD(hprof_sessions);

static struct hprof_session *oldest_session(void)
{
	return list_first_entry_or_null(&hprof_sessions, struct hprof_session, node);
}

u32 hprof_session_owner(char name[HPROF_NAME_SIZE])
{
	u32 pid = 0;

	mutex_lock(&sessions_lock);
	if (oldest_session()) {
		pid = oldest_session()->owner_pid;
		strscpy(name, oldest_session()->owner_name, HPROF_NAME_SIZE);
	}
	mutex_unlock(&sessions_lock);
	return pid;
}

int hprof_refuse(struct hprof_config *config, int error, u32 event, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(config->reason, sizeof(config->reason), format, arguments);
	va_end(arguments);
	config->refused_event = event;
	return error;
}

static int check_config(struct hprof_config *config)
{
	if (config->flags & ~KNOWN_FLAGS)
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT,
				    "this module does not know the flags %#x",
				    config->flags & ~KNOWN_FLAGS);
	if (config->reserved)
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT, "the reserved field is not 0");
	if (config->flags & HPROF_CONFIG_COUNT && config->flags & HPROF_CONFIG_STACKS)
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT,
				    "a session that only counts has no stacks");
	if (config->flags & HPROF_CONFIG_FROM_EXEC && !config->pid)
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT,
				    "waiting for an exec needs a process");
	if (!config->event_count || config->event_count > HPROF_MAX_EVENTS)
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT,
				    "a session has 1 to %u events, not %u", HPROF_MAX_EVENTS,
				    config->event_count);
	if (task_active_pid_ns(current) != &init_pid_ns)
		return hprof_refuse(
			config, -EXDEV, HPROF_NO_EVENT,
			"the module reports the host's process IDs: record from outside the container");
	if (session_count == HPROF_MAX_SESSIONS)
		return hprof_refuse(
			config, -EBUSY, HPROF_NO_EVENT,
			"the module has its %u sessions already, the oldest for %s (process %u): wait for one, or stop it",
			HPROF_MAX_SESSIONS, oldest_session()->owner_name,
			oldest_session()->owner_pid);
	return 0;
}

static struct hprof_session *allocate(const struct hprof_config *config)
{
	struct hprof_session *session = kzalloc(sizeof(*session), GFP_KERNEL);
	unsigned int number;

	if (!session)
		return NULL;
	session->cpus = alloc_percpu(struct hprof_cpu);
	if (!session->cpus) {
		kfree(session);
		return NULL;
	}
	for_each_possible_cpu(number) {
		per_cpu_ptr(session->cpus, number)->session = session;
		per_cpu_ptr(session->cpus, number)->number = number;
	}
	session->flags = config->flags;
	session->pid = config->pid;
	session->event_count = config->event_count;
	memcpy(session->events, config->events, sizeof(session->events));
	session->owner_pid = current->tgid;
	get_task_comm(session->owner_name, current->group_leader);
	kref_init(&session->references);
	mutex_init(&session->lock);
	hprof_streams_init(session);
	return session;
}

static void release(struct kref *references)
{
	struct hprof_session *session = container_of(references, struct hprof_session, references);

	hprof_streams_free(session);
	free_percpu(session->cpus);
	kfree(session);
}

void hprof_session_put(struct hprof_session *session)
{
	kref_put(&session->references, release);
}

/* Here and in dismantle(), each step copes with a session whose creation did not get that far. */
static void stop_locked(struct hprof_session *session)
{
	if (session->state == HPROF_STOPPED)
		return;
	mutex_lock(&session->lock);
	session->state = HPROF_STOPPED;
	hprof_counters_run(session, false);
	hprof_tasks_detach(session);
	hprof_counters_close(session);
	hprof_threads_close(session);
	hprof_maps_stop(session);
	hprof_streams_end(session);
	mutex_unlock(&session->lock);
}

static void dismantle(struct hprof_session *session)
{
	stop_locked(session);
	hprof_maps_destroy(session);
	hprof_threads_free(session);
	hprof_tasks_free(session);
	hprof_counters_free(session);
	hprof_filter_free(session);
	hprof_session_put(session);
}

static int assemble(struct hprof_session *session, struct hprof_config *config)
{
	int error = hprof_filter_create(session, config);

	if (!error)
		error = hprof_events_plan(session, config);
	if (!error)
		error = hprof_tasks_create(session, config);
	if (!error)
		error = hprof_counters_create(session, config);
	if (!error)
		error = hprof_streams_create(session, config);
	if (!error)
		error = hprof_threads_create(session);
	if (!error && !(config->flags & HPROF_CONFIG_COUNT))
		error = hprof_maps_create(session, config);
	return error ?: hprof_tasks_attach(session);
}

static int create_locked(struct hprof_config *config, struct hprof_session **out)
{
	struct hprof_session *session;
	int error = check_config(config);

	if (error)
		return error;
	session = allocate(config);
	if (!session)
		return -ENOMEM;
	error = assemble(session, config);
	if (error) {
		dismantle(session);
		return error;
	}
	list_add_tail(&session->node, &hprof_sessions);
	session_count++;
	*out = session;
	return 0;
}

struct hprof_session *hprof_session_create(struct hprof_config *config)
{
	struct hprof_session *session = NULL;
	int error;

	config->refused_event = HPROF_NO_EVENT;
	config->multiplexed = 0;
	memset(config->reason, 0, sizeof(config->reason));

	mutex_lock(&sessions_lock);
	error = create_locked(config, &session);
	mutex_unlock(&sessions_lock);

	if (error && !config->reason[0])
		hprof_refuse(config, error, HPROF_NO_EVENT,
			     error == -ENOMEM ? "the kernel has no memory for a session (%pe)"
					      : "the kernel refused the session (%pe)",
			     ERR_PTR(error));
	return error ? ERR_PTR(error) : session;
}

int hprof_session_start(struct hprof_session *session)
{
	int error = -EALREADY;

	mutex_lock(&sessions_lock);
	if (session->state == HPROF_CONFIGURED)
		error = hprof_tasks_start(session);
	if (!error) {
		session->state = HPROF_STARTED;
		hprof_counters_run(session, !(session->flags & HPROF_CONFIG_PAUSED));
	}
	mutex_unlock(&sessions_lock);
	return error;
}

int hprof_session_pause(struct hprof_session *session, bool paused)
{
	int error = 0;

	mutex_lock(&sessions_lock);
	if (session->state == HPROF_STARTED)
		hprof_counters_run(session, !paused);
	else
		error = -EINVAL;
	mutex_unlock(&sessions_lock);
	return error;
}

void hprof_session_stop(struct hprof_session *session)
{
	mutex_lock(&sessions_lock);
	stop_locked(session);
	mutex_unlock(&sessions_lock);
}

/*
 * io_uring may leave a killed recorder's reads to a worker, and they hold the module. Whoever has
 * waited for the process expects rmmod to succeed. Others may have rings open, so this is bounded.
 */
static void await_last_reads(struct hprof_session *session)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(LAST_READS_MS);

	while (kref_read(&session->references) > 1 && time_before(jiffies, deadline))
		schedule_timeout_uninterruptible(1);
}

void hprof_session_close(struct hprof_session *session)
{
	kref_get(&session->references);
	mutex_lock(&sessions_lock);
	list_del(&session->node);
	session_count--;
	dismantle(session);
	mutex_unlock(&sessions_lock);
	if (current->flags & PF_EXITING)
		await_last_reads(session);
	hprof_session_put(session);
}
