// SPDX-License-Identifier: GPL-2.0-only
/* Takes /dev/hprof through a session, with every mistake on the way. Prints each that it lets by.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hprof/abi.h>

#define FAILS(error, call) expect((call) < 0 ? errno : 0, error, __LINE__, #call)
#define WORKS(call) FAILS(0, call)
#define HOLDS(condition) expect(!(condition), 0, __LINE__, #condition)

/* A good configuration, but for the change. */
#define REFUSED(error, event, change)                                       \
	do {                                                                \
		struct hprof_config config = good;                          \
		change;                                                     \
		FAILS(error, ioctl(device, HPROF_IOC_CONFIGURE, &config));  \
		HOLDS(config.reason[0] && config.refused_event == (event)); \
	} while (0)

static const struct hprof_event off_cpu = { .type = HPROF_TYPE_OFF_CPU };
static const struct hprof_config good = {
	.size = sizeof(good),
	.event_count = 1,
	.events = { { PERF_TYPE_SOFTWARE, HPROF_EVENT_FREQUENCY, PERF_COUNT_SW_CPU_CLOCK, 100 } },
};
static char buffer[1 << 20];
static int device, checks;

static void expect(int got, int wanted, int line, const char *what)
{
	checks++;
	if (got != wanted)
		printf("line %d: %s gave %d, not %d\n", line, what, got, wanted);
}

static void each_capability_is_needed(void)
{
	static const int needed[] = { CAP_PERFMON, CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH };
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct all[2], fewer[2];

	WORKS(syscall(SYS_capget, &header, all));
	for (int dropped = 0; dropped <= 3; dropped++) {
		memcpy(fewer, all, sizeof(all));
		fewer[0].effective = fewer[1].effective = 0;
		for (int i = 0; i < 3; i++)
			if (i != dropped)
				fewer[CAP_TO_INDEX(needed[i])].effective |= CAP_TO_MASK(needed[i]);
		WORKS(syscall(SYS_capset, &header, fewer));
		FAILS(dropped < 3 ? EPERM : 0, device = open(HPROF_DEVICE, O_RDWR));
	}
	WORKS(syscall(SYS_capset, &header, all));
}

static void structs_may_grow(void)
{
	struct {
		struct hprof_info info;
		__u64 later;
	} longer = { .info.size = sizeof(longer) };
	struct hprof_info info = { .size = 8, .cpu_count = 12345 };

	WORKS(ioctl(device, HPROF_IOC_INFO, &longer));
	longer.later = 1;
	FAILS(E2BIG, ioctl(device, HPROF_IOC_INFO, &longer));
	WORKS(ioctl(device, HPROF_IOC_INFO, &info));
	HOLDS(info.abi_version == HPROF_ABI_VERSION && info.cpu_count == 12345);
	info.size = 4;
	FAILS(EINVAL, ioctl(device, HPROF_IOC_INFO, &info));
	info.size = ~0U;
	FAILS(E2BIG, ioctl(device, HPROF_IOC_INFO, &info));
	FAILS(EFAULT, ioctl(device, HPROF_IOC_INFO, NULL));
	FAILS(ENOTTY, ioctl(device, HPROF_IOCTL(100), &info));
	FAILS(ENOTTY, ioctl(device, HPROF_IOCTL(-1), &info));
	FAILS(EINVAL, ioctl(device, HPROF_IOC_START));
}

static void bad_configurations_say_why(void)
{
	REFUSED(EINVAL, HPROF_NO_EVENT, config.flags = 0x100);
	REFUSED(EINVAL, HPROF_NO_EVENT, config.flags = HPROF_CONFIG_FROM_EXEC);
	REFUSED(EINVAL, HPROF_NO_EVENT, config.event_count = 0);
	REFUSED(EINVAL, HPROF_NO_EVENT, config.event_count = HPROF_MAX_EVENTS + 1);
	REFUSED(EINVAL, HPROF_NO_EVENT, config.ring_bytes = HPROF_MIN_RING_BYTES - 1);
	REFUSED(EINVAL, HPROF_NO_EVENT, config.ring_bytes = HPROF_MAX_RING_BYTES + 1);
	REFUSED(ENOMEM, HPROF_NO_EVENT, config.ring_bytes = HPROF_MAX_RING_BYTES);
	REFUSED(ESRCH, HPROF_NO_EVENT, config.pid = 4000000);
	REFUSED(ESRCH, HPROF_NO_EVENT, config.pid = ~0U);
	REFUSED(EINVAL, HPROF_NO_EVENT, config.reserved = 1);
	REFUSED(EINVAL, HPROF_NO_EVENT, config.flags = HPROF_CONFIG_COUNT | HPROF_CONFIG_STACKS);
	REFUSED(EINVAL, 0, config.flags = HPROF_CONFIG_COUNT);
}

static void bad_filters_say_why(void)
{
	static const unsigned long none, third = 1 << 2;

	REFUSED(EINVAL, HPROF_NO_EVENT,
		(config.cpu_mask = (unsigned long)&none, config.cpu_mask_size = sizeof(none)));
	REFUSED(EINVAL, HPROF_NO_EVENT,
		(config.cpu_mask = (unsigned long)&third, config.cpu_mask_size = sizeof(third)));
	REFUSED(EINVAL, HPROF_NO_EVENT,
		(config.cpu_mask = (unsigned long)buffer, config.cpu_mask_size = sizeof(buffer)));
	REFUSED(EFAULT, HPROF_NO_EVENT, (config.cpu_mask = 1, config.cpu_mask_size = 8));
	REFUSED(EBADF, HPROF_NO_EVENT,
		(config.flags = HPROF_CONFIG_CGROUP, config.cgroup_fd = device));
	REFUSED(EINVAL, HPROF_NO_EVENT, (config.flags = HPROF_CONFIG_CGROUP, config.pid = 1));
}

static void bad_events_are_named(void)
{
	REFUSED(EINVAL, 0, config.events[0].rate = 0);
	REFUSED(EINVAL, 0, config.events[0].rate = HPROF_MAX_FREQUENCY + 1);
	REFUSED(EINVAL, 0, config.events[0].flags = 0);
	REFUSED(EINVAL, 0, (config.events[0].flags = 0, config.events[0].rate = ~0ULL));
	REFUSED(EINVAL, 0, config.events[0].flags |= 0x100);
	REFUSED(EINVAL, 0,
		config.events[0].flags |= HPROF_EVENT_EXCLUDE_USER | HPROF_EVENT_EXCLUDE_KERNEL);
	REFUSED(EINVAL, 0, config.events[0].config1 = 1);
	REFUSED(EINVAL, 0, config.events[0].type = HPROF_TYPE_OFF_CPU);
	REFUSED(EINVAL, 2, (config.event_count = 3, config.events[1] = config.events[2] = off_cpu));
	REFUSED(EOPNOTSUPP, 0, config.events[0].type = PERF_TYPE_TRACEPOINT);
	REFUSED(EOPNOTSUPP, 0, config.events[0].config = 9999);
	REFUSED(EOPNOTSUPP, 0,
		(config.events[0].type = PERF_TYPE_HARDWARE, config.events[0].config = 9999));
}

static void a_container_is_refused(void)
{
	int status;

	if (!fork()) {
		struct hprof_config config = good;

		if (unshare(CLONE_NEWPID))
			_exit(0);
		if (!fork())
			_exit(ioctl(device, HPROF_IOC_CONFIGURE, &config) ? errno : 0);
		wait(&status);
		_exit(WEXITSTATUS(status));
	}
	wait(&status);
	HOLDS(WEXITSTATUS(status) == EXDEV);
}

static void a_descriptor_has_one_session(void)
{
	struct hprof_info info = { .size = sizeof(info) };
	struct hprof_config config = good;

	config.ring_bytes = HPROF_MIN_RING_BYTES + 1;
	WORKS(ioctl(device, HPROF_IOC_CONFIGURE, &config));
	HOLDS(config.ring_bytes == 2 * HPROF_MIN_RING_BYTES);
	FAILS(EBUSY, ioctl(device, HPROF_IOC_CONFIGURE, &config));
	FAILS(EINVAL, ioctl(device, HPROF_IOC_PAUSE));
	WORKS(ioctl(device, HPROF_IOC_INFO, &info));
	HOLDS(info.owner_pid == (__u32)getpid() && !strcmp(info.owner_name, "module_requests"));
}

static void sessions_are_limited(void)
{
	struct hprof_scan scan = { sizeof(scan), 0, (unsigned long)buffer, sizeof(buffer) };
	struct hprof_config config = good;
	int others[HPROF_MAX_SESSIONS];

	config.flags = HPROF_CONFIG_COUNT;
	config.ring_bytes = HPROF_MIN_RING_BYTES;
	config.events[0].flags = config.events[0].rate = 0;
	for (int i = 0; i < HPROF_MAX_SESSIONS; i++) {
		others[i] = open(HPROF_DEVICE, O_RDWR);
		FAILS(i + 1 < HPROF_MAX_SESSIONS ? 0 : EBUSY,
		      ioctl(others[i], HPROF_IOC_CONFIGURE, &config));
	}
	HOLDS(strstr(config.reason, "module_requests"));
	FAILS(EINVAL, ioctl(others[0], HPROF_IOC_SCAN, &scan));
	for (int i = 0; i < HPROF_MAX_SESSIONS; i++)
		close(others[i]);
}

static int read_threads(__u32 capacity, __u32 reserved)
{
	struct hprof_read_threads request = { sizeof(request), capacity, (unsigned long)buffer,
					      .reserved = reserved };

	return ioctl(device, HPROF_IOC_THREADS, &request);
}

static int open_ring(__u32 flags, __u32 cpu, __u32 reserved)
{
	struct hprof_open_ring request = { sizeof(request), flags, cpu, reserved };

	return ioctl(device, HPROF_IOC_OPEN_RING, &request);
}

static int read_ledger(__u32 cpu, __u32 event)
{
	struct hprof_read_ledger request = { .size = sizeof(request), .cpu = cpu, .event = event };

	return ioctl(device, HPROF_IOC_LEDGER, &request);
}

static int ends_with_watermark(ssize_t size)
{
	struct hprof_record last;

	if (size < (ssize_t)sizeof(last))
		return 0;
	memcpy(&last, buffer + size - sizeof(last), sizeof(last));
	return last.type == HPROF_RECORD_WATERMARK;
}

static void rings_outlive_the_device(void)
{
	struct pollfd ready = { .fd = open_ring(HPROF_RING_NONBLOCK, 1, 0), .events = POLLIN };
	int ring = open_ring(0, 0, 0);
	ssize_t size;

	HOLDS(fcntl(ring, F_GETFD) == FD_CLOEXEC);
	FAILS(EBUSY, open_ring(0, 0, 0));
	FAILS(EINVAL, open_ring(0, 2, 0));
	FAILS(EINVAL, open_ring(2, 0, 0));
	FAILS(EINVAL, open_ring(0, 0, 1));
	FAILS(EINVAL, read_ledger(2, 0));
	FAILS(EINVAL, read_ledger(0, 1));
	WORKS(read_ledger(1, 0));

	FAILS(EINVAL, read(ring, buffer, HPROF_MIN_READ - 1));
	FAILS(EFAULT, syscall(SYS_read, ring, NULL, HPROF_MIN_READ));
	HOLDS(ends_with_watermark(read(ring, buffer, HPROF_MIN_READ)));
	HOLDS(poll(&ready, 1, -1) == 1 &&
	      ends_with_watermark(read(ready.fd, buffer, sizeof(buffer))));
	while ((size = read(ready.fd, buffer, sizeof(buffer))) > 0)
		;
	FAILS(EAGAIN, size);

	WORKS(ioctl(device, HPROF_IOC_START));
	FAILS(EALREADY, ioctl(device, HPROF_IOC_START));
	WORKS(ioctl(device, HPROF_IOC_PAUSE));
	WORKS(ioctl(device, HPROF_IOC_PAUSE));
	WORKS(ioctl(device, HPROF_IOC_RESUME));
	WORKS(ioctl(device, HPROF_IOC_RESUME));
	FAILS(EINVAL, read_threads(HPROF_MIN_READ - 1, 0));
	FAILS(EINVAL, read_threads(HPROF_MIN_READ, 1));
	WORKS(read_threads(HPROF_MIN_READ, 0));
	usleep(200000);
	WORKS(ioctl(device, HPROF_IOC_STOP));
	WORKS(ioctl(device, HPROF_IOC_STOP));
	FAILS(EALREADY, ioctl(device, HPROF_IOC_START));
	FAILS(EINVAL, ioctl(device, HPROF_IOC_RESUME));

	close(device);
	size = read(ring, buffer, sizeof(buffer));
	HOLDS(size > (ssize_t)sizeof(struct hprof_sample) && ends_with_watermark(size));
	HOLDS(read(ring, buffer, sizeof(buffer)) == 0);
}

int main(void)
{
	struct hprof_config config = good;

	setbuf(stdout, NULL);
	each_capability_is_needed();
	structs_may_grow();
	bad_configurations_say_why();
	bad_events_are_named();
	a_container_is_refused();
	bad_filters_say_why();
	a_descriptor_has_one_session();
	sessions_are_limited();
	rings_outlive_the_device();
	/* The old rings are still open. */
	WORKS(ioctl(open(HPROF_DEVICE, O_RDWR), HPROF_IOC_CONFIGURE, &config));
	printf("%d checks\n", checks);
	return 0;
}
