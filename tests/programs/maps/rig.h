/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs checks of the module's ABI, each in a process and a session of its own. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/perf_event.h>

#include <hprof/abi.h>

#define PAGE 4096
#define MAX_CPUS 8
#define LOG_BYTES (64 << 20)
#define PATIENCE 6000 /* naps of 10 ms, which only end a hang */
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define REFUSED(call, code) EXPECT((call) == -1 && errno == (code))
#define EVENTUALLY(condition)                                   \
	for (int naps = 0; !(condition); naps++, usleep(10000)) \
	EXPECT(naps < PATIENCE && #condition)

#define for_each_record(kind, item, type_number)                                           \
	for (const struct kind *item = (void *)rig.log; (char *)item < rig.log + rig.used; \
	     item = (const void *)((const char *)item + item->record.size))                \
		if (item->record.type == (type_number))

struct check {
	const char *name;
	void (*run)(void);
};

static struct {
	int device, rings[MAX_CPUS];
	unsigned int cpus;
	char *log; /* the records read so far */
	size_t used;
} rig;

static void fail(int line, const char *condition)
{
	printf("line %d: %s (errno %d)", line, condition, errno);
	exit(1);
}

static void open_session(uint32_t flags, pid_t pid, uint32_t ring_bytes)
{
	struct hprof_info info = { .size = sizeof(info) };
	struct hprof_config config = {
		.size = sizeof(config),
		.flags = flags,
		.pid = pid,
		.ring_bytes = ring_bytes,
		.event_count = 1,
		.events = { { PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_CPU_CLOCK, 1000000 } },
	};

	rig.log = rig.log ?: malloc(LOG_BYTES);
	rig.device = open(HPROF_DEVICE, O_RDWR | O_CLOEXEC);
	EXPECT(!ioctl(rig.device, HPROF_IOC_INFO, &info) && info.cpu_count <= MAX_CPUS);
	EXPECT(!ioctl(rig.device, HPROF_IOC_CONFIGURE, &config));
	for (rig.cpus = 0; rig.cpus < info.cpu_count; rig.cpus++) {
		struct hprof_open_ring ring = { sizeof(ring), HPROF_RING_NONBLOCK, rig.cpus };

		EXPECT((rig.rings[rig.cpus] = ioctl(rig.device, HPROF_IOC_OPEN_RING, &ring)) >= 0);
	}
}

/* Replaces the log by what the rings hold. */
static void read_rings(void)
{
	rig.used = 0;
	for (unsigned int cpu = 0; cpu < rig.cpus; cpu++) {
		ssize_t size = read(rig.rings[cpu], rig.log + rig.used, LOG_BYTES - rig.used);

		EXPECT(size >= 0 || errno == EAGAIN);
		rig.used += size > 0 ? size : 0;
	}
}

/* Replaces the log by a scan, and returns the number of calls that it took. */
static int scan(pid_t pid)
{
	struct hprof_scan request = { .size = sizeof(request), .pid = pid };
	int calls = 0;

	for (rig.used = 0; !request.done; rig.used += request.used, calls++) {
		request.buffer = (uintptr_t)rig.log + rig.used;
		request.capacity = HPROF_MIN_READ;
		EXPECT(!ioctl(rig.device, HPROF_IOC_SCAN, &request));
	}
	return calls;
}

static const char *path_of(const struct hprof_map *map)
{
	return (const char *)map + map->path_at;
}

/* The log's last record of this process that covers an address, or NULL. */
static const struct hprof_map *map_at(const void *address)
{
	const struct hprof_map *last = NULL;
	uint32_t pid = getpid();

	for_each_record(hprof_map, map,
			HPROF_RECORD_MAP) if (map->pid == pid && (uintptr_t)address - map->start <
									 map->end - map->start)
		last = map;
	return last;
}

static const struct hprof_map *await_map(const void *address)
{
	EXPECT(address != MAP_FAILED);
	EVENTUALLY((read_rings(), map_at(address)));
	return map_at(address);
}

static int create_file(const char *path, const char *text)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);

	EXPECT(write(fd, text, strlen(text)) > 0 && !ftruncate(fd, 4 * PAGE));
	return fd;
}

static void *map_code(int fd, off_t offset)
{
	return mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, offset);
}

/* Maps a file for a moment, and returns its record. */
static struct hprof_map visit(const char *path)
{
	int fd = open(path, O_RDONLY);
	void *code = map_code(fd, 0);
	struct hprof_map map = *await_map(code);

	EXPECT(!strcmp(path_of(map_at(code)), path));
	EXPECT(!munmap(code, PAGE) && !close(fd));
	return map;
}

static int open_file(uint32_t file)
{
	return ioctl(rig.device, HPROF_IOC_OPEN_FILE,
		     &(struct hprof_file_request){ sizeof(struct hprof_file_request), file });
}

static int release_file(uint32_t file, uint64_t as_of_ns)
{
	struct hprof_file_request request = { sizeof(request), file, as_of_ns };

	return ioctl(rig.device, HPROF_IOC_RELEASE_FILE, &request);
}

static void await_child(pid_t child)
{
	int status;

	EXPECT(waitpid(child, &status, 0) == child && !status);
}

static void run_on_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	EXPECT(!sched_setaffinity(0, sizeof(set), &set));
}

/* Each has a fresh /mnt, and one CPU, so that its records are in order. */
static void run_check(const struct check *check)
{
	run_on_cpu(0);
	mkdir("/mnt", 0755);
	EXPECT(!unshare(CLONE_NEWNS) && !mount("none", "/mnt", "tmpfs", 0, NULL));
	check->run();
	printf("ok");
	exit(0);
}

/* Prints "NAME: ok" or "NAME: the fault" for each check that @names has, or else for all. */
static int run_checks(const struct check *checks, size_t count, char **names)
{
	setbuf(stdout, NULL);
	for (const struct check *check = checks; check < checks + count; check++) {
		bool chosen = !*names;
		pid_t child;

		for (char **name = names; *name; name++)
			chosen |= !strcmp(*name, check->name);
		if (!chosen)
			continue;
		printf("%s: ", check->name);
		child = fork();
		if (!child)
			run_check(check);
		waitpid(child, NULL, 0);
		printf("\n");
	}
	return 0;
}

#define CHECK(function)             \
	{                           \
#function, function \
	}
