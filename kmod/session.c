// SPDX-License-Identifier: GPL-2.0-only
#include <linux/jiffies.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "maps.h"
#include "stream.h"
#include "tasks.h"

#define KNOWN_FLAGS (HPROF_CONFIG_STACKS | HPROF_CONFIG_NO_JITTER | HPROF_CONFIG_FROM_EXEC)
#define LAST_READS_MS 200

/* Held while a session is created or closed, so that the next one finds the counters free. */
static DEFINE_MUTEX(owner_lock);
static u32 owner_pid;
static char owner_name[HPROF_NAME_SIZE];

u32 hprof_session_owner(char name[HPROF_NAME_SIZE])
{
	u32 pid;

	mutex_lock(&owner_lock);
	pid = owner_pid;
	if (pid)
		strscpy(name, owner_name, HPROF_NAME_SIZE);
	mutex_unlock(&owner_lock);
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
	if (owner_pid)
		return hprof_refuse(
			config, -EBUSY, HPROF_NO_EVENT,
			"%s (process %u) is already recording with the module: wait for it, or stop it",
			owner_name, owner_pid);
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

/* Each step copes with a session whose creation did not get that far. */
static void dismantle(struct hprof_session *session)
{
	hprof_session_stop(session);
	hprof_maps_destroy(session);
	hprof_tasks_free(session);
	hprof_counters_free(session);
	hprof_session_put(session);
}

static int assemble(struct hprof_session *session, struct hprof_config *config)
{
	int error;

	error = hprof_counters_create(session, config);
	if (error)
		return error;
	error = hprof_streams_create(session, config);
	if (error)
		return error;
	error = hprof_tasks_create(session, config);
	if (error)
		return error;
	error = hprof_maps_create(session, config);
	if (error)
		return error;
	return hprof_tasks_attach(session);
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
	owner_pid = current->tgid;
	get_task_comm(owner_name, current->group_leader);
	*out = session;
	return 0;
}

struct hprof_session *hprof_session_create(struct hprof_config *config)
{
	struct hprof_session *session = NULL;
	int error;

	config->refused_event = HPROF_NO_EVENT;
	memset(config->reason, 0, sizeof(config->reason));

	mutex_lock(&owner_lock);
	error = create_locked(config, &session);
	mutex_unlock(&owner_lock);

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

	mutex_lock(&session->lock);
	if (session->state == HPROF_CONFIGURED) {
		error = hprof_tasks_start(session);
		if (!error)
			hprof_counters_start(session);
	}
	mutex_unlock(&session->lock);
	return error;
}

void hprof_session_stop(struct hprof_session *session)
{
	mutex_lock(&session->lock);
	if (session->state != HPROF_STOPPED) {
		hprof_counters_stop(session);
		hprof_tasks_detach(session);
		hprof_maps_stop(session);
		hprof_streams_end(session);
	}
	mutex_unlock(&session->lock);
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
	mutex_lock(&owner_lock);
	dismantle(session);
	owner_pid = 0;
	mutex_unlock(&owner_lock);
	if (current->flags & PF_EXITING)
		await_last_reads(session);
	hprof_session_put(session);
}
