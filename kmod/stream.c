// SPDX-License-Identifier: GPL-2.0-only
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uio.h>
#include <linux/vmalloc.h>

#include "compat/hrtimer.h"
#include "sample.h"
#include "stream.h"

#define FLUSH_INTERVAL_NS (100 * NSEC_PER_MSEC)
#define DEFAULT_BYTES SZ_2M
#define DEFAULT_BYTES_WITH_STACKS SZ_8M /* stack copies come until the tables do */

static bool append(struct hprof_cpu *cpu, struct hprof_record *record, enum hprof_ring_class class)
{
	struct hprof_ring *ring = &cpu->stream.ring;
	bool fits;
	u32 used;

	record->time_ns = hprof_ring_enter(ring, ktime_get_mono_fast_ns());
	used = hprof_ring_used(ring);
	fits = used + record->size <= hprof_ring_limit(ring, class);
	if (fits) {
		memcpy(hprof_ring_next(ring), record, record->size);
		hprof_stream_commit(&cpu->stream, record->size, used);
	} else if (class == HPROF_RING_TASK) {
		hprof_ring_write_gap(ring);
	}
	hprof_leave_ring(cpu);
	return fits;
}

bool hprof_emit(struct hprof_session *session, struct hprof_record *record)
{
	unsigned long flags;
	bool stored;

	local_irq_save(flags);
	stored = append(this_cpu_ptr(session->cpus), record, HPROF_RING_TASK);
	local_irq_restore(flags);
	return stored;
}

void hprof_emit_gap(struct hprof_session *session, u32 pid)
{
	struct hprof_task gap = {
		.record = { .size = sizeof(gap), .type = HPROF_RECORD_GAP },
		.pid = pid,
	};

	hprof_emit(session, &gap.record);
}

bool hprof_emit_if_room(struct hprof_session *session, struct hprof_record *record)
{
	return append(this_cpu_ptr(session->cpus), record, HPROF_RING_SWITCH);
}

void hprof_emit_switch(struct hprof_session *session, u16 type, const struct task_struct *task)
{
	struct hprof_switch change = {
		.record = { .size = sizeof(change), .type = type },
		.pid = task->tgid,
		.tid = task->pid,
		.switches = hprof_switches(task),
	};

	hprof_emit_if_room(session, &change.record);
}

static void wake_reader(struct irq_work *work)
{
	struct hprof_stream *stream = container_of(work, struct hprof_stream, wake);

	wake_up_interruptible_poll(&stream->readers, EPOLLIN | EPOLLRDNORM);
}

static void flush_now(struct hprof_session *session)
{
	unsigned int number;

	for_each_possible_cpu(number) {
		struct hprof_stream *stream = &per_cpu_ptr(session->cpus, number)->stream;

		WRITE_ONCE(stream->flushed, true);
		wake_reader(&stream->wake);
	}
}

static void flush_on_request(struct irq_work *work)
{
	flush_now(container_of(work, struct hprof_session, flush_work));
}

static enum hrtimer_restart flush_on_time(struct hrtimer *timer)
{
	flush_now(container_of(timer, struct hprof_session, flush_timer));
	hrtimer_forward_now(timer, FLUSH_INTERVAL_NS);
	return HRTIMER_RESTART;
}

void hprof_streams_flush(struct hprof_session *session)
{
	irq_work_queue(&session->flush_work);
}

static bool has_ended(struct hprof_cpu *cpu)
{
	/* END: pairs with hprof_streams_end(), so that the last record is seen. */
	return smp_load_acquire(&cpu->session->ended);
}

static bool is_readable(struct hprof_cpu *cpu)
{
	return READ_ONCE(cpu->stream.filled) || READ_ONCE(cpu->stream.flushed) || has_ended(cpu);
}

static ssize_t drain(struct hprof_cpu *cpu, struct iov_iter *to)
{
	struct hprof_record watermark = { .size = sizeof(watermark),
					  .type = HPROF_RECORD_WATERMARK };
	struct hprof_stream *stream = &cpu->stream;
	size_t capacity = iov_iter_count(to) - sizeof(watermark);
	bool ended = has_ended(cpu);
	struct hprof_ring_span span;
	size_t trailer;

	/* Before the look, so that a flush which comes after it is not forgotten. */
	WRITE_ONCE(stream->flushed, false);
	span = hprof_ring_peek(&stream->ring, ktime_get_mono_fast_ns(), capacity);
	if (ended && !span.size)
		return 0;
	watermark.time_ns = span.watermark_ns;
	trailer = span.complete ? sizeof(watermark) : 0;

	if (copy_to_iter(span.data, span.size, to) != span.size ||
	    copy_to_iter(&watermark, trailer, to) != trailer) {
		WRITE_ONCE(stream->flushed, true);
		return -EFAULT;
	}
	hprof_ring_consume(&stream->ring, span.size);
	if (span.complete)
		WRITE_ONCE(stream->filled, false);
	else
		WRITE_ONCE(stream->flushed, true);
	return span.size + trailer;
}

static ssize_t stream_read_iter(struct kiocb *request, struct iov_iter *to)
{
	bool nowait = request->ki_flags & IOCB_NOWAIT || request->ki_filp->f_flags & O_NONBLOCK;
	struct hprof_cpu *cpu = request->ki_filp->private_data;
	struct hprof_stream *stream = &cpu->stream;
	ssize_t result;

	if (iov_iter_count(to) < HPROF_MIN_READ)
		return -EINVAL;
	if (nowait) {
		if (!is_readable(cpu) || !mutex_trylock(&stream->read_lock))
			return -EAGAIN;
	} else if (wait_event_interruptible(stream->readers, is_readable(cpu)) ||
		   mutex_lock_interruptible(&stream->read_lock)) {
		return -ERESTARTSYS;
	}
	result = drain(cpu, to);
	mutex_unlock(&stream->read_lock);
	return result;
}

static __poll_t stream_poll(struct file *file, poll_table *table)
{
	struct hprof_cpu *cpu = file->private_data;

	poll_wait(file, &cpu->stream.readers, table);
	return is_readable(cpu) ? EPOLLIN | EPOLLRDNORM : 0;
}

/* io_uring cancels a dead process's read when it is next woken: see await_last_reads(). */
static int stream_flush(struct file *file, fl_owner_t owner)
{
	struct hprof_cpu *cpu = file->private_data;

	if (current->flags & PF_EXITING)
		wake_up_all(&cpu->stream.readers);
	return 0;
}

static int stream_release(struct inode *inode, struct file *file)
{
	struct hprof_cpu *cpu = file->private_data;

	hprof_session_put(cpu->session);
	return 0;
}

static const struct file_operations stream_operations = {
	.owner = THIS_MODULE,
	.read_iter = stream_read_iter,
	.poll = stream_poll,
	.flush = stream_flush,
	.release = stream_release,
};

static int install(struct hprof_cpu *cpu, int flags)
{
	int descriptor = get_unused_fd_flags(O_CLOEXEC);
	struct file *file;

	if (descriptor < 0)
		return descriptor;
	file = anon_inode_getfile("[hprof-ring]", &stream_operations, cpu, flags);
	if (IS_ERR(file)) {
		put_unused_fd(descriptor);
		return PTR_ERR(file);
	}
	stream_open(file_inode(file), file);
	file->f_mode |= FMODE_NOWAIT;
	kref_get(&cpu->session->references);
	cpu->stream.opened = true;
	fd_install(descriptor, file);
	return descriptor;
}

int hprof_stream_open(struct hprof_session *session, const struct hprof_open_ring *request)
{
	int flags = O_RDONLY | (request->flags & HPROF_RING_NONBLOCK ? O_NONBLOCK : 0);
	struct hprof_cpu *cpu;
	int result;

	if (request->flags & ~HPROF_RING_NONBLOCK || request->reserved ||
	    request->cpu >= nr_cpu_ids || !cpu_possible(request->cpu))
		return -EINVAL;
	cpu = per_cpu_ptr(session->cpus, request->cpu);
	mutex_lock(&session->lock);
	result = cpu->stream.opened ? -EBUSY : install(cpu, flags);
	mutex_unlock(&session->lock);
	return result;
}

static int allocate_ring(struct hprof_stream *stream, u32 bytes, int node)
{
	size_t count = bytes >> PAGE_SHIFT;

	stream->pages = kvcalloc(2 * count, sizeof(*stream->pages), GFP_KERNEL);
	if (!stream->pages)
		return -ENOMEM;
	hprof_ring_init(&stream->ring, NULL, bytes);
	for (size_t i = 0; i < count; i++) {
		/* Zeroed, so that a record's padding can never show what the page held before. */
		stream->pages[i] = alloc_pages_node(
			node, GFP_KERNEL | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN, 0);
		if (!stream->pages[i])
			return -ENOMEM;
		stream->pages[count + i] = stream->pages[i];
		cond_resched();
	}
	stream->ring.data = vmap(stream->pages, 2 * count, VM_MAP, PAGE_KERNEL);
	return stream->ring.data ? 0 : -ENOMEM;
}

static void free_ring(struct hprof_stream *stream)
{
	vunmap(stream->ring.data);
	for (size_t i = 0; i < stream->ring.size >> PAGE_SHIFT && stream->pages[i]; i++)
		__free_page(stream->pages[i]);
	kvfree(stream->pages);
}

void hprof_streams_init(struct hprof_session *session)
{
	unsigned int number;

	for_each_possible_cpu(number) {
		struct hprof_stream *stream = &per_cpu_ptr(session->cpus, number)->stream;

		init_irq_work(&stream->wake, wake_reader);
		init_waitqueue_head(&stream->readers);
		mutex_init(&stream->read_lock);
	}
	init_irq_work(&session->flush_work, flush_on_request);
	hrtimer_setup(&session->flush_timer, flush_on_time, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

static int choose_size(struct hprof_config *config)
{
	u64 budget = (u64)totalram_pages() / 4 * PAGE_SIZE / num_present_cpus();
	u32 bytes = config->ring_bytes;

	if (!bytes) {
		bytes = config->flags & HPROF_CONFIG_STACKS ? DEFAULT_BYTES_WITH_STACKS
							    : DEFAULT_BYTES;
		while (bytes > HPROF_MIN_RING_BYTES && bytes > budget / 4)
			bytes /= 2;
	}
	if (bytes < HPROF_MIN_RING_BYTES || bytes > HPROF_MAX_RING_BYTES)
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT,
				    "a ring has between %u KiB and %u MiB",
				    HPROF_MIN_RING_BYTES >> 10, HPROF_MAX_RING_BYTES >> 20);
	bytes = roundup_pow_of_two(bytes);
	if (bytes > budget)
		return hprof_refuse(
			config, -ENOMEM, HPROF_NO_EVENT,
			"rings of %u KiB would take over a quarter of the machine's memory: ask for smaller ones",
			bytes >> 10);
	config->ring_bytes = bytes;
	return 0;
}

int hprof_streams_create(struct hprof_session *session, struct hprof_config *config)
{
	int error = choose_size(config);
	unsigned int number;

	if (error)
		return error;
	for_each_possible_cpu(number) {
		/* Firmware often declares hundreds of sockets' worth of CPUs that never come. */
		u32 bytes = cpu_present(number) ? config->ring_bytes : HPROF_MIN_RING_BYTES;

		error = allocate_ring(&per_cpu_ptr(session->cpus, number)->stream, bytes,
				      cpu_to_node(number));
		if (error)
			return error;
	}
	hrtimer_start(&session->flush_timer, FLUSH_INTERVAL_NS, HRTIMER_MODE_REL);
	return 0;
}

void hprof_streams_end(struct hprof_session *session)
{
	hrtimer_cancel(&session->flush_timer);
	/* END: pairs with has_ended(). */
	smp_store_release(&session->ended, true);
	flush_now(session);
}

void hprof_streams_free(struct hprof_session *session)
{
	unsigned int number;

	irq_work_sync(&session->flush_work);
	for_each_possible_cpu(number) {
		struct hprof_stream *stream = &per_cpu_ptr(session->cpus, number)->stream;

		irq_work_sync(&stream->wake);
		free_ring(stream);
	}
}
