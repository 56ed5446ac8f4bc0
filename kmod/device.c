// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/security.h>
#include <linux/uaccess.h>

#include "device.h"
#include "maps.h"
#include "pmu/backend.h"
#include "stream.h"
#include "threads.h"

/* Every request begins with its size. */
union request {
	u32 size;
	struct hprof_info info;
	struct hprof_config config;
	struct hprof_open_ring ring;
	struct hprof_scan scan;
	struct hprof_read_ledger ledger;
	struct hprof_file_request file;
	struct hprof_upload upload;
	struct hprof_read_threads threads;
};

/* The sizes of the first version of each struct are the shortest that are accepted. */
static const struct request_shape {
	u32 shortest, size;
	bool answered;
} shapes[] = {
#define SHAPE(command, type, last, answered) \
	[(command)-HPROF_IOC_INFO] = { offsetofend(type, last), sizeof(type), answered }
	SHAPE(HPROF_IOC_INFO, struct hprof_info, abi_version, true),
	SHAPE(HPROF_IOC_CONFIGURE, struct hprof_config, reason, true),
	SHAPE(HPROF_IOC_OPEN_RING, struct hprof_open_ring, reserved, false),
	SHAPE(HPROF_IOC_SCAN, struct hprof_scan, next_address, true),
	SHAPE(HPROF_IOC_LEDGER, struct hprof_read_ledger, ledger, true),
	SHAPE(HPROF_IOC_OPEN_FILE, struct hprof_file_request, as_of_ns, false),
	SHAPE(HPROF_IOC_RELEASE_FILE, struct hprof_file_request, as_of_ns, false),
	SHAPE(HPROF_IOC_UPLOAD_TABLE, struct hprof_upload, table_size, false),
	SHAPE(HPROF_IOC_THREADS, struct hprof_read_threads, reserved, true),
#undef SHAPE
};

static int fetch_request(union request *request, const struct request_shape *shape,
			 const void __user *argument)
{
	u32 size;
	int error;

	if (get_user(size, (const u32 __user *)argument))
		return -EFAULT;
	if (size < shape->shortest)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	error = copy_struct_from_user(request, shape->size, argument, size);
	request->size = size; /* the caller may have changed it since it was checked */
	return error;
}

static int describe(struct hprof_info *info)
{
	if (info->reserved)
		return -EINVAL;
	*info = (struct hprof_info){
		.size = info->size,
		.abi_version = HPROF_ABI_VERSION,
		.cpu_count = nr_cpu_ids,
	};
	info->owner_pid = hprof_session_owner(info->owner_name);
	hprof_backend_describe(info);
	return 0;
}

static int configure(struct file *file, struct hprof_config *config)
{
	if (!READ_ONCE(file->private_data)) {
		struct hprof_session *session = hprof_session_create(config);

		if (IS_ERR(session))
			return PTR_ERR(session);
		/* SESSION: pairs with dispatch(). Another thread may have been quicker. */
		if (!cmpxchg(&file->private_data, NULL, session))
			return 0;
		hprof_session_close(session);
	}
	return hprof_refuse(config, -EBUSY, HPROF_NO_EVENT,
			    "this descriptor has had its session: open another");
}

static int dispatch_to_maps(struct hprof_session *session, unsigned int command,
			    union request *request)
{
	if (!session->maps)
		return -EINVAL;
	switch (command) {
	case HPROF_IOC_SCAN:
		return hprof_maps_scan(session, &request->scan);
	case HPROF_IOC_OPEN_FILE:
		return hprof_maps_open_file(session, &request->file);
	case HPROF_IOC_RELEASE_FILE:
		return hprof_maps_release_file(session, &request->file);
	case HPROF_IOC_UPLOAD_TABLE:
		return hprof_maps_upload_table(session, &request->upload);
	}
	return -ENOTTY;
}

static int dispatch(struct file *file, unsigned int command, union request *request)
{
	/* SESSION: pairs with configure(). */
	struct hprof_session *session = smp_load_acquire(&file->private_data);

	if (command == HPROF_IOC_INFO)
		return describe(&request->info);
	if (command == HPROF_IOC_CONFIGURE)
		return configure(file, &request->config);
	if (!session)
		return -EINVAL;

	switch (command) {
	case HPROF_IOC_OPEN_RING:
		return hprof_stream_open(session, &request->ring);
	case HPROF_IOC_START:
		return hprof_session_start(session);
	case HPROF_IOC_PAUSE:
	case HPROF_IOC_RESUME:
		return hprof_session_pause(session, command == HPROF_IOC_PAUSE);
	case HPROF_IOC_STOP:
		hprof_session_stop(session);
		return 0;
	case HPROF_IOC_LEDGER:
		return hprof_counter_read_ledger(session, &request->ledger);
	case HPROF_IOC_THREADS:
		return hprof_threads_read(session, &request->threads);
	}
	return dispatch_to_maps(session, command, request);
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long value)
{
	void __user *argument = (void __user *)value;
	unsigned int number = command - HPROF_IOC_INFO;
	const struct request_shape *shape;
	union request request; /* not allocated: a recorder must outlast a shortage */
	int result;

	if (number >= ARRAY_SIZE(shapes))
		return -ENOTTY;
	shape = &shapes[array_index_nospec(number, ARRAY_SIZE(shapes))];
	result = shape->size ? fetch_request(&request, shape, argument) : 0;
	if (result)
		return result;
	result = dispatch(file, command, &request);
	/* A refused configuration carries its reason. */
	if (shape->answered && (!result || command == HPROF_IOC_CONFIGURE) &&
	    copy_to_user(argument, &request, min(request.size, shape->size)))
		return -EFAULT;
	return result;
}

/* A session shows every process's stack and hands out its files. */
static int device_open(struct inode *inode, struct file *file)
{
	if (!perfmon_capable() || !capable(CAP_SYS_PTRACE) || !capable(CAP_DAC_READ_SEARCH))
		return -EPERM;
	if (security_locked_down(LOCKDOWN_PERF) || security_locked_down(LOCKDOWN_KPROBES))
		return -EPERM;
	file->private_data = NULL;
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		hprof_session_close(file->private_data);
	return 0;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "hprof",
	.mode = 0600,
	.fops = &device_operations,
};

int hprof_device_register(void)
{
	return misc_register(&device);
}

void hprof_device_unregister(void)
{
	misc_deregister(&device);
}
