// SPDX-License-Identifier: GPL-2.0-only
/*
 * Threads that share a few descriptors of /dev/hprof make random requests, sound and damaged, while
 * they map code, fork and read the rings. Each thread's choices follow from the seed.
 *
 *	module_random SEED STEPS CGROUP [starve]
 *
 * CGROUP is a directory of the cgroup2 file system. With `starve`, allocations and user copies fail
 * too: first each one of a session in turn, and then at random. It prints how often each request
 * and each kind of session worked, and exits with 1 at a wrong answer.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hprof/abi.h>
#include <hprof/unwind_table.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define THREADS 3
#define SESSIONS 3
#define CPUS 2
#define PAGE 4096
#define REQUESTS (HPROF_IOC_THREADS - HPROF_IOC_INFO + 1)
#define CONFIG_FLAGS 6
#define TABLE_PAGES 512

struct table {
	struct hprof_unwind_table header;
	__u32 pages[TABLE_PAGES + 1], row;
	struct hprof_unwind_rule rule;
	struct hprof_unwind_op op;
} __attribute__((packed, aligned(4)));

static const struct hprof_event software[] = {
	{ PERF_TYPE_SOFTWARE, HPROF_EVENT_FREQUENCY, PERF_COUNT_SW_CPU_CLOCK, 200 },
	{ PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_PAGE_FAULTS, 3 },
	{ HPROF_TYPE_OFF_CPU },
	{ PERF_TYPE_SOFTWARE, HPROF_EVENT_EXCLUDE_KERNEL, PERF_COUNT_SW_TASK_CLOCK, 3000000 },
	{ PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_CONTEXT_SWITCHES, 2 },
	{ PERF_TYPE_SOFTWARE, HPROF_EVENT_ADDRESS, PERF_COUNT_SW_PAGE_FAULTS_MIN, 5 },
};

static const struct hprof_event hardware[] = {
	{ PERF_TYPE_HARDWARE, HPROF_EVENT_FREQUENCY, PERF_COUNT_HW_CPU_CYCLES, 100 },
	{ PERF_TYPE_HARDWARE, 0, PERF_COUNT_HW_INSTRUCTIONS, 3000000 },
	{ PERF_TYPE_HARDWARE, HPROF_EVENT_EXCLUDE_USER, PERF_COUNT_HW_CPU_CYCLES, 2000000 },
};

/* Descriptors are replaced with dup2(), so their numbers never come to mean something else. */
static struct session {
	int device, rings[CPUS];
} sessions[SESSIONS];

static int cgroup;
static unsigned int steps, starving;
static bool has_counters;
static _Atomic unsigned int worked[REQUESTS], flagged[CONFIG_FLAGS];
static _Atomic unsigned int refused, records, masked, multiplexed, ledgers;

static __thread unsigned int seed;
static __thread int fail_nth;
static __thread __u64 cpu_mask, buffer[HPROF_MIN_READ / 8];
static __thread union {
	__u32 words[PAGE];
	struct hprof_config config;
	struct hprof_open_ring ring;
	struct hprof_scan scan;
	struct hprof_read_ledger ledger;
	struct hprof_file_request file;
	struct hprof_upload upload;
	struct hprof_read_threads threads;
} request;

static unsigned int below(unsigned int limit)
{
	return rand_r(&seed) % limit;
}

static void damage(__u32 *words, size_t size)
{
	static const __u32 odd[] = { 0,	  1,	2,	  7,	    16,	      17,
				     255, PAGE, PAGE + 1, ~0U >> 1, 1U << 31, ~0U };

	while (!below(4))
		words[below(size / sizeof(*words))] = odd[below(COUNT(odd))];
}

static void replace(int descriptor, int fresh)
{
	if (fresh >= 0) {
		dup2(fresh, descriptor);
		close(fresh);
	}
}

/* Makes this thread's @nth allocation or user copy fail. Returns the rest of the last count. */
static int fail_at(unsigned int nth)
{
	char text[16] = "";
	int left;

	while (pread(fail_nth, text, sizeof(text) - 1, 0) < 0)
		;
	left = atoi(text);
	while (pwrite(fail_nth, text, sprintf(text, "%u", nth), 0) < 0)
		;
	return left;
}

static void add_event(struct hprof_event event)
{
	if (request.config.flags & HPROF_CONFIG_COUNT) {
		event.flags &= HPROF_EVENT_EXCLUDE_USER | HPROF_EVENT_EXCLUDE_KERNEL;
		event.rate = 0;
	}
	request.config.events[request.config.event_count++] = event;
}

static void begin_config(__u32 flags, __u32 pid)
{
	request.config =
		(struct hprof_config){ sizeof(request.config), flags, pid, HPROF_MIN_RING_BYTES };
	if (flags & HPROF_CONFIG_CGROUP)
		request.config.cgroup_fd = cgroup;
}

/* Mostly one that can be granted. Some have more events than any PMU has counters. */
static void make_any_config(void)
{
	static const __u32 kinds[] = { 0, HPROF_CONFIG_STACKS, HPROF_CONFIG_STACKS,
				       HPROF_CONFIG_COUNT };
	static const __u32 scopes[] = { 0, 0, HPROF_CONFIG_CGROUP, HPROF_CONFIG_FROM_EXEC };
	__u32 scope = scopes[below(COUNT(scopes))];
	__u32 flags = kinds[below(COUNT(kinds))] | scope;
	unsigned int first = below(COUNT(software));

	flags |= below(64) & (HPROF_CONFIG_NO_JITTER | HPROF_CONFIG_PAUSED);
	begin_config(flags, scope == HPROF_CONFIG_FROM_EXEC || (!scope && below(2)) ? getpid() : 0);
	for (unsigned int left = below(4); left; left--)
		add_event(software[(first + left) % COUNT(software)]);
	if (has_counters || !below(8))
		for (unsigned int left = below(3) ? below(3) : 12; left; left--)
			add_event(hardware[below(COUNT(hardware))]);
	if (request.config.event_count && !below(16))
		request.config.events[0].flags |= below(4) << HPROF_EVENT_PRECISE_SHIFT;
	if (!below(3)) {
		cpu_mask = below(2 + (1 << CPUS));
		request.config.cpu_mask = (unsigned long)&cpu_mask;
		request.config.cpu_mask_size = 1 + below(sizeof(cpu_mask));
	}
}

/* One arbitrary rule for all of a file's code, which the walk then follows. */
static size_t make_table(void)
{
	struct table *table = (void *)buffer;

	*table = (struct table){
		.header = { HPROF_UNWIND_MAGIC, HPROF_UNWIND_NATIVE, 0, TABLE_PAGES, 1, 1, 1 },
		.rule.summary = { 8 * below(4), -8, -8 * below(3), below(HPROF_UNWIND_KINDS),
				  below(8), below(8), 1 },
		.op = { -8, below(HPROF_UNWIND_HOWS), HPROF_UNWIND_PC, HPROF_UNWIND_CFA },
	};
	for (unsigned int page = 1; page <= TABLE_PAGES; page++)
		table->pages[page] = 1;
	damage((__u32 *)buffer, below(2) ? sizeof(table->header) : sizeof(*table));
	return sizeof(*table);
}

/* Returns how many of the request's bytes matter. */
static size_t make_request(unsigned int command)
{
	__u32 file = HPROF_FILE_FIRST - 1 + below(8), pid = below(2) ? getpid() : 0;

	memset(&request, 0, sizeof(request));
	switch (command) {
	case HPROF_IOC_CONFIGURE:
		make_any_config();
		/* The events that are not in use would take most of the damage. */
		damage((__u32 *)&request.config.cpu_mask,
		       sizeof(request.config) - offsetof(struct hprof_config, cpu_mask));
		return offsetof(struct hprof_config, events[request.config.event_count]);
	case HPROF_IOC_OPEN_RING:
		request.ring.flags = HPROF_RING_NONBLOCK;
		request.ring.cpu = below(CPUS);
		return request.ring.size = sizeof(request.ring);
	case HPROF_IOC_SCAN:
		request.scan.pid = pid;
		request.scan.buffer = (unsigned long)buffer;
		request.scan.capacity = sizeof(buffer);
		return request.scan.size = sizeof(request.scan);
	case HPROF_IOC_LEDGER:
		request.ledger.size = sizeof(request.ledger);
		return offsetof(struct hprof_read_ledger, ledger);
	case HPROF_IOC_OPEN_FILE:
	case HPROF_IOC_RELEASE_FILE:
		request.file.file = file;
		request.file.as_of_ns = command == HPROF_IOC_OPEN_FILE ? 0 : ~0ULL;
		return request.file.size = sizeof(request.file);
	case HPROF_IOC_UPLOAD_TABLE:
		request.upload.file = file;
		request.upload.table = (unsigned long)buffer;
		request.upload.table_size = below(8) ? make_table() : 0;
		return request.upload.size = sizeof(request.upload);
	case HPROF_IOC_THREADS:
		request.threads.buffer = (unsigned long)buffer;
		request.threads.capacity = sizeof(buffer);
		return request.threads.size = sizeof(request.threads);
	}
	request.words[0] = sizeof(struct hprof_info);
	return offsetof(struct hprof_info, owner_name);
}

static void check_records(size_t size)
{
	for (size_t at = 0; at < size; records++) {
		const struct hprof_record *record = (void *)buffer + at;

		if (record->size < sizeof(*record) || record->size % 8 ||
		    record->size > size - at || !record->type)
			errx(1, "a record of type %u has %u bytes", record->type, record->size);
		at += record->size;
	}
}

static void note_session(const struct hprof_config *config)
{
	for (int bit = 0; bit < CONFIG_FLAGS; bit++)
		flagged[bit] += config->flags >> bit & 1;
	masked += config->cpu_mask != 0;
	multiplexed += config->multiplexed != 0;
}

static void ask(struct session *session)
{
	unsigned int number = below(REQUESTS + 1), command = HPROF_IOCTL(number);
	int result;

	if (command == HPROF_IOC_STOP && below(8))
		return;
	damage(request.words, make_request(command));
	result = ioctl(session->device, command, below(32) ? &request : NULL);
	if (result < 0) {
		if (!strerrorname_np(errno))
			errx(1, "request %u gave the kernel's private error %d", number, errno);
		refused++;
		return;
	}
	if (number == REQUESTS)
		errx(1, "a request that does not exist has worked");
	worked[number]++;
	if (command == HPROF_IOC_CONFIGURE)
		note_session(&request.config);
	else if (command == HPROF_IOC_SCAN)
		check_records(request.scan.used);
	else if (command == HPROF_IOC_THREADS)
		check_records(request.threads.used);
	else if (command == HPROF_IOC_OPEN_RING && request.ring.flags)
		replace(session->rings[request.ring.cpu], result);
	else if (command == HPROF_IOC_OPEN_RING || command == HPROF_IOC_OPEN_FILE)
		close(result);
}

static void read_ring(struct session *session)
{
	ssize_t size = read(session->rings[below(CPUS)], below(8) ? buffer : NULL, sizeof(buffer));

	if (size > 0)
		check_records(size);
}

static void map_code(void)
{
	int file = memfd_create("code", 0);
	char *code = mmap(NULL, 3 * PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);

	close(file);
	if (code == MAP_FAILED)
		return;
	mremap(code, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code + 2 * PAGE);
	munmap(code + PAGE, 2 * PAGE);
}

static void run_child(void)
{
	pid_t child = vfork();

	if (!child) {
		execlp("true", "true", NULL);
		_exit(0);
	}
	child = child > 0 && waitpid(child, NULL, 0) == child ? fork() : -1;
	if (!child)
		_exit(prctl(PR_SET_NAME, "child"));
	if (child > 0)
		waitpid(child, NULL, 0);
}

static void check_ledgers(int device)
{
	for (unsigned int i = 0; i < CPUS * HPROF_MAX_EVENTS; i++, ledgers++) {
		struct hprof_read_ledger books = { sizeof(books), i % CPUS, i / CPUS };
		__u64 sum;

		if (ioctl(device, HPROF_IOC_LEDGER, &books))
			return;
		sum = books.ledger.stored + books.ledger.coalesced;
		for (int cause = 0; cause < HPROF_LOSS_SLOTS; cause++)
			sum += books.ledger.lost[cause];
		if (sum != books.ledger.overflows)
			errx(1, "%llu overflows, %llu accounted for", books.ledger.overflows, sum);
		if (books.ledger.running_ns > books.ledger.enabled_ns)
			errx(1, "an event ran for %llu of %llu ns", books.ledger.running_ns,
			     books.ledger.enabled_ns);
	}
}

static void reopen(struct session *session)
{
	int old = dup(session->device);

	replace(session->device, open(HPROF_DEVICE, O_RDWR));
	if (below(2) && !ioctl(old, HPROF_IOC_STOP))
		check_ledgers(old);
	close(old);
}

static int open_device(void)
{
	int device = open(HPROF_DEVICE, O_RDWR);

	if (device < 0)
		err(1, HPROF_DEVICE);
	return device;
}

/* No refused, failed or closed session may have kept its place. */
static void fill_every_place(void)
{
	int devices[HPROF_MAX_SESSIONS + 1];

	for (int i = 0; i <= HPROF_MAX_SESSIONS; i++) {
		int error;

		devices[i] = open_device();
		begin_config(HPROF_CONFIG_COUNT, 0);
		add_event(software[0]);
		error = ioctl(devices[i], HPROF_IOC_CONFIGURE, &request) ? errno : 0;
		if (error != (i < HPROF_MAX_SESSIONS ? 0 : EBUSY))
			errx(1, "session %d: %s: %s", i, strerror(error), request.config.reason);
	}
	for (int i = 0; i <= HPROF_MAX_SESSIONS; i++)
		close(devices[i]);
}

/* Fails each allocation of a session in turn. Runs of them that fill one buffer are sampled. */
static void starve_each(void)
{
	unsigned int failures = 0;

	for (unsigned int nth = 1, left = 0; !left; nth += 1 + nth / 16) {
		int device = open_device(), error;

		begin_config(HPROF_CONFIG_STACKS, getpid());
		for (int i = 0; i < 3; i++)
			add_event(software[i]);
		if (has_counters)
			add_event(hardware[0]);
		cpu_mask = (1 << CPUS) - 1;
		request.config.cpu_mask = (unsigned long)&cpu_mask;
		request.config.cpu_mask_size = sizeof(cpu_mask);
		fail_at(nth);
		error = ioctl(device, HPROF_IOC_CONFIGURE, &request) ? errno : 0;
		if (!error && ioctl(device, HPROF_IOC_START))
			error = errno;
		left = fail_at(0);
		close(device);
		if (error && (left || error == EBUSY))
			errx(1, "allocation %u: %s", nth, strerror(error));
		failures += error != 0;
	}
	printf("starved %u\n", failures);
}

static void open_fail_nth(void)
{
	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	if (fail_nth < 0)
		err(1, "fail-nth");
}

static void *act(void *first_seed)
{
	seed = (unsigned long)first_seed;
	if (starving)
		open_fail_nth();
	for (unsigned int step = 0; step < steps; step++) {
		struct session *session = &sessions[below(SESSIONS)];
		unsigned int choice = below(200);

		if (starving)
			fail_at(below(3) ? 0 : 1 + below(12));
		if (choice < 3)
			reopen(session);
		else if (choice < 6)
			run_child();
		else if (choice < 20)
			map_code();
		else if (choice < 50)
			read_ring(session);
		else
			ask(session);
	}
	if (starving)
		fail_at(0);
	return NULL;
}

static void open_sessions(void)
{
	struct hprof_info info = { sizeof(info) };

	for (int i = 0; i < SESSIONS; i++) {
		sessions[i].device = open_device();
		for (int cpu = 0; cpu < CPUS; cpu++)
			sessions[i].rings[cpu] = open("/dev/null", O_RDONLY);
	}
	if (ioctl(sessions[0].device, HPROF_IOC_INFO, &info))
		err(1, "INFO");
	has_counters = info.flags & HPROF_INFO_COUNTERS;
}

static void print_counts(void)
{
	for (unsigned int number = 0; number < REQUESTS; number++)
		printf("request%u %u\n", number, worked[number]);
	for (unsigned int bit = 0; bit < CONFIG_FLAGS; bit++)
		printf("flag%u %u\n", bit, flagged[bit]);
	printf("refused %u\nrecords %u\nmasked %u\nledgers %u\n", refused, records, masked,
	       ledgers);
	if (has_counters)
		printf("multiplexed %u\n", multiplexed);
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	if (argc < 4)
		errx(2, "usage: module_random SEED STEPS CGROUP [starve]");
	steps = atoi(argv[2]);
	cgroup = open(argv[3], O_RDONLY);
	if (cgroup < 0)
		err(1, "%s", argv[3]);
	starving = argc > 4;
	open_sessions();
	if (starving) {
		open_fail_nth();
		starve_each();
	}

	for (long i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, act, (void *)(atol(argv[1]) * THREADS + i)))
			errx(1, "no thread");
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < SESSIONS; i++)
		close(sessions[i].device);
	fill_every_place();
	print_counts();
	return 0;
}
