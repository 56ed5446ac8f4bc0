// SPDX-License-Identifier: GPL-2.0-only
/*
 * Threads that share one descriptor of /dev/hprof make random requests, sound and damaged, while
 * they map code, fork and read the rings. Each thread's choices follow from the seed.
 *
 *	module_random SEED STEPS [starve]
 *
 * With `starve`, allocations and user copies fail too: first each one of a session in turn, and
 * then at random. It prints how often each request worked, and exits with 1 at a wrong answer.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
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
#define CPUS 2
#define PAGE 4096
#define REQUESTS (HPROF_IOC_UPLOAD_TABLE - HPROF_IOC_INFO + 1)
#define TABLE_PAGES 512

struct table {
	struct hprof_unwind_table header;
	__u32 pages[TABLE_PAGES + 1], row;
	struct hprof_unwind_rule rule;
	struct hprof_unwind_op op;
} __attribute__((packed, aligned(4)));

static const struct hprof_event events[] = {
	{ PERF_TYPE_SOFTWARE, HPROF_EVENT_FREQUENCY, PERF_COUNT_SW_CPU_CLOCK, 200 },
	{ PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_PAGE_FAULTS, 3 },
	{ HPROF_TYPE_OFF_CPU },
	{ PERF_TYPE_SOFTWARE, HPROF_EVENT_EXCLUDE_KERNEL, PERF_COUNT_SW_TASK_CLOCK, 3000000 },
	{ PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_CONTEXT_SWITCHES, 2 },
	{ PERF_TYPE_HARDWARE, HPROF_EVENT_FREQUENCY, PERF_COUNT_HW_CPU_CYCLES, 200 },
};

/* Descriptors are replaced with dup2(), so their numbers never come to mean something else. */
static int device, rings[CPUS];
static unsigned int steps, starving;
static _Atomic unsigned int worked[REQUESTS], refused, records;

static __thread unsigned int seed;
static __thread int fail_nth;
static __thread __u64 buffer[HPROF_MIN_READ / 8];
static __thread union {
	__u32 words[PAGE];
	struct hprof_config config;
	struct hprof_open_ring ring;
	struct hprof_scan scan;
	struct hprof_read_ledger ledger;
	struct hprof_file_request file;
	struct hprof_upload upload;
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

/* Makes this thread's @nth allocation or user copy fail. Returns what was left of the last count.
 */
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

static size_t make_config(unsigned int first, unsigned int count, __u32 flags, __u32 pid)
{
	request.config = (struct hprof_config){ sizeof(request.config), flags, pid,
						HPROF_MIN_RING_BYTES, count };
	for (unsigned int i = 0; i < count; i++)
		request.config.events[i] = events[(first + i) % COUNT(events)];
	return offsetof(struct hprof_config, events[count]);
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
		return make_config(below(COUNT(events)), 1 + below(3),
				   below(2) ? HPROF_CONFIG_STACKS : below(8), pid);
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

static void ask(void)
{
	unsigned int number = below(REQUESTS + 1), command = HPROF_IOCTL(number);
	int result;

	if (command == HPROF_IOC_STOP && below(8))
		return;
	damage(request.words, make_request(command));
	result = ioctl(device, command, below(32) ? &request : NULL);
	if (result < 0) {
		if (!strerrorname_np(errno))
			errx(1, "request %u gave the kernel's private error %d", number, errno);
		refused++;
		return;
	}
	if (number == REQUESTS)
		errx(1, "a request that does not exist has worked");
	worked[number]++;
	if (command == HPROF_IOC_SCAN)
		check_records(request.scan.used);
	else if (command == HPROF_IOC_OPEN_RING && request.ring.flags)
		replace(rings[request.ring.cpu], result);
	else if (command == HPROF_IOC_OPEN_RING || command == HPROF_IOC_OPEN_FILE)
		close(result);
}

static void read_ring(void)
{
	ssize_t size = read(rings[below(CPUS)], below(8) ? buffer : NULL, sizeof(buffer));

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

static void check_ledgers(int session)
{
	for (unsigned int i = 0; i < CPUS * HPROF_MAX_EVENTS; i++) {
		struct hprof_read_ledger books = { sizeof(books), i % CPUS, i / CPUS };
		__u64 sum;

		if (ioctl(session, HPROF_IOC_LEDGER, &books))
			return;
		sum = books.ledger.stored + books.ledger.coalesced;
		for (int cause = 0; cause < HPROF_LOSS_SLOTS; cause++)
			sum += books.ledger.lost[cause];
		if (sum != books.ledger.overflows)
			errx(1, "%llu overflows, %llu accounted for", books.ledger.overflows, sum);
	}
}

static void reopen(void)
{
	int old = dup(device);

	replace(device, open(HPROF_DEVICE, O_RDWR));
	if (below(2) && !ioctl(old, HPROF_IOC_STOP))
		check_ledgers(old);
	close(old);
}

/* Fails each allocation of a session in turn. Runs of them that fill one buffer are sampled. */
static void starve_each(void)
{
	unsigned int failures = 0;

	for (unsigned int nth = 1, left = 0; !left; nth += 1 + nth / 64) {
		int session = open(HPROF_DEVICE, O_RDWR), error;

		make_config(0, 3, HPROF_CONFIG_STACKS, getpid());
		fail_at(nth);
		error = ioctl(session, HPROF_IOC_CONFIGURE, &request) ? errno : 0;
		if (!error && ioctl(session, HPROF_IOC_START))
			error = errno;
		left = fail_at(0);
		close(session);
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
		unsigned int choice = below(200);

		if (starving)
			fail_at(below(3) ? 0 : 1 + below(12));
		if (choice < 1)
			reopen();
		else if (choice < 4)
			run_child();
		else if (choice < 20)
			map_code();
		else if (choice < 50)
			read_ring();
		else
			ask();
	}
	if (starving)
		fail_at(0);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	if (argc < 3)
		errx(2, "usage: module_random SEED STEPS [starve]");
	steps = atoi(argv[2]);
	starving = argc > 3;
	device = open(HPROF_DEVICE, O_RDWR);
	if (device < 0)
		err(1, HPROF_DEVICE);
	for (int cpu = 0; cpu < CPUS; cpu++)
		rings[cpu] = open("/dev/null", O_RDONLY);
	if (starving) {
		open_fail_nth();
		starve_each();
	}

	for (long i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, act, (void *)(atol(argv[1]) * THREADS + i)))
			errx(1, "no thread");
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (unsigned int number = 0; number < REQUESTS; number++)
		printf("request%u %u\n", number, worked[number]);
	printf("refused %u\nrecords %u\n", refused, records);
	return 0;
}
