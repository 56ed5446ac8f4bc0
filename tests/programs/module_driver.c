// SPDX-License-Identifier: GPL-2.0-only
/*
 * Records a command through /dev/hprof, with nothing between the test and the module's ABI.
 *
 *	module_driver [OPTION]... PREFIX [COMMAND...]
 *
 * PREFIX.json gets the module's description of itself, and the refusal or the ledgers. PREFIX.N
 * gets CPU N's stream, and PREFIX.threads what is left to tell of threads at the end. Without a
 * command it only describes.
 *
 *	-e TYPE,CONFIG,FLAGS,RATE
 *	-f CONFIG_FLAGS
 *	-r RING_BYTES
 *	-C MASK		of CPUs, in decimal
 *	-G DIRECTORY	of a cgroup
 *	-k		leave the device to the command, for `module_driver -i`
 *	-i NUMBER	only make that request, which has no argument, of the inherited device
 *	-p PID		follow that process, or the command if PID is 0
 *	-s		read nothing until the session has stopped
 *	-w FILE		read a number from FILE just before START and just before STOP
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hprof/abi.h>

#define MAX_CPUS 16
#define INHERITED_DEVICE 99
#define CHECK(call) checked(call, #call)

static struct hprof_info info = { .size = sizeof(info) };
static struct hprof_config config = { .size = sizeof(config) };
static struct pollfd watched[MAX_CPUS + 1]; /* the rings, then the command */
static FILE *streams[MAX_CPUS], *report;
static bool follow_command, stall, bequeath;
static unsigned long cpu_mask;
static char buffer[1 << 20];
static int device, witness = -1;
static unsigned long wakeups;

static long checked(long result, const char *call)
{
	if (result < 0)
		err(1, "%s", call);
	return result;
}

static FILE *create(const char *prefix, const char *suffix)
{
	char path[256];
	FILE *file;

	snprintf(path, sizeof(path), "%s.%s", prefix, suffix);
	file = fopen(path, "we");
	if (!file)
		err(1, "%s", path);
	return file;
}

static void parse_options(int argc, char **argv)
{
	struct hprof_event *event;
	int option;

	while ((option = getopt(argc, argv, "+e:f:r:p:sw:C:G:ki:")) != -1) {
		switch (option) {
		case 'e':
			event = &config.events[config.event_count++];
			if (sscanf(optarg, "%u,%llu,%u,%llu", &event->type, &event->config,
				   &event->flags, &event->rate) != 4)
				errx(2, "bad event %s", optarg);
			break;
		case 'f':
			config.flags = atoi(optarg);
			break;
		case 'r':
			config.ring_bytes = atoi(optarg);
			break;
		case 'p':
			config.pid = atoi(optarg);
			follow_command = !config.pid;
			break;
		case 's':
			stall = true;
			break;
		case 'w':
			witness = CHECK(open(optarg, O_RDONLY));
			break;
		case 'C':
			cpu_mask = atol(optarg);
			config.cpu_mask = (unsigned long)&cpu_mask;
			config.cpu_mask_size = sizeof(cpu_mask);
			break;
		case 'G':
			config.cgroup_fd = CHECK(open(optarg, O_RDONLY | O_CLOEXEC));
			break;
		case 'k':
			bequeath = true;
			break;
		case 'i':
			exit(CHECK(ioctl(INHERITED_DEVICE, HPROF_IOCTL(atoi(optarg)))));
		default:
			exit(2);
		}
	}
}

static unsigned long long read_witness(void)
{
	char text[32] = "";

	if (witness >= 0)
		CHECK(pread(witness, text, sizeof(text) - 1, 0));
	return strtoull(text, NULL, 10);
}

/* The child waits for a byte on @gate, and leaves if there is none. */
static pid_t spawn(char **command, int *gate)
{
	int ends[2];
	pid_t child;
	char byte;

	CHECK(pipe2(ends, O_CLOEXEC));
	child = CHECK(fork());
	if (!child) {
		close(ends[1]);
		if (bequeath)
			dup2(device, INHERITED_DEVICE);
		close(device);
		if (read(ends[0], &byte, 1) == 1)
			execvp(command[0], command);
		_exit(127);
	}
	close(ends[0]);
	*gate = ends[1];
	return child;
}

/* Returns false once there is no more for now. */
static bool copy_records(unsigned int cpu)
{
	ssize_t size = read(watched[cpu].fd, buffer, sizeof(buffer));

	if (size < 0 && errno == EAGAIN)
		return false;
	fwrite(buffer, 1, CHECK(size), streams[cpu]);
	return size;
}

static void open_rings(const char *prefix)
{
	for (unsigned int cpu = 0; cpu < info.cpu_count; cpu++) {
		struct hprof_open_ring ring = { sizeof(ring), HPROF_RING_NONBLOCK, cpu, 0 };
		char number[16];

		snprintf(number, sizeof(number), "%u", cpu);
		streams[cpu] = create(prefix, number);
		watched[cpu].fd = CHECK(ioctl(device, HPROF_IOC_OPEN_RING, &ring));
		watched[cpu].events = stall ? 0 : POLLIN;
	}
}

static void read_until_exit(pid_t child)
{
	struct pollfd *command = &watched[info.cpu_count];

	*command =
		(struct pollfd){ .fd = CHECK(syscall(SYS_pidfd_open, child, 0)), .events = POLLIN };
	while (!command->revents) {
		CHECK(poll(watched, info.cpu_count + 1, -1));
		wakeups++;
		for (unsigned int cpu = 0; cpu < info.cpu_count; cpu++)
			if (watched[cpu].revents)
				copy_records(cpu);
	}
}

static void copy_threads(const char *prefix)
{
	struct hprof_read_threads request = { sizeof(request), sizeof(buffer),
					      (unsigned long)buffer };
	FILE *file = create(prefix, "threads");

	while (!request.done) {
		CHECK(ioctl(device, HPROF_IOC_THREADS, &request));
		fwrite(buffer, 1, request.used, file);
	}
}

static void print_ledger(unsigned int cpu, unsigned int event)
{
	struct hprof_read_ledger request = { .size = sizeof(request), .cpu = cpu, .event = event };
	const struct hprof_ledger *ledger = &request.ledger;

	CHECK(ioctl(device, HPROF_IOC_LEDGER, &request));
	fprintf(report,
		"%s\n{\"cpu\": %u, \"event\": %u, \"interrupts\": %llu, \"overflows\": %llu, "
		"\"stored\": %llu, \"coalesced\": %llu, \"lost_weight\": %llu, \"remainder\": %llu, "
		"\"other_weight\": %llu, \"backoffs\": %llu, \"count\": %llu, "
		"\"head_start\": %llu, \"enabled_ns\": %llu, \"running_ns\": %llu, \"lost\": [",
		cpu || event ? "," : "", cpu, event, ledger->interrupts, ledger->overflows,
		ledger->stored, ledger->coalesced, ledger->lost_weight, ledger->remainder,
		ledger->other_weight, ledger->backoffs, ledger->count, ledger->head_start,
		ledger->enabled_ns, ledger->running_ns);
	for (int cause = 0; cause < HPROF_LOSS_SLOTS; cause++)
		fprintf(report, "%s%llu", cause ? ", " : "", ledger->lost[cause]);
	fputs("]}", report);
}

static void record(const char *prefix, char **command)
{
	unsigned long long before, after;
	int gate, status;
	pid_t child = spawn(command, &gate);

	if (follow_command)
		config.pid = child;
	if (ioctl(device, HPROF_IOC_CONFIGURE, &config)) {
		fprintf(report, ", \"errno\": %d, \"reason\": \"%s\", \"refused_event\": %d", errno,
			config.reason, (int)config.refused_event);
		return;
	}
	open_rings(prefix);

	before = read_witness();
	CHECK(ioctl(device, HPROF_IOC_START));
	CHECK(write(gate, "", 1));
	read_until_exit(child);
	/* STOP waits for hooks to drain after it has stopped the counters. */
	after = read_witness();
	CHECK(ioctl(device, HPROF_IOC_STOP));

	for (unsigned int cpu = 0; cpu < info.cpu_count; cpu++)
		while (copy_records(cpu))
			;
	copy_threads(prefix);
	CHECK(waitpid(child, &status, 0));
	fprintf(report,
		", \"errno\": 0, \"pid\": %d, \"status\": %d, \"ring_bytes\": %u, \"wakeups\": %lu, "
		"\"multiplexed\": %u, \"witness\": [%llu, %llu], \"ledgers\": [",
		child, status, config.ring_bytes, wakeups, config.multiplexed, before, after);
	for (unsigned int cpu = 0; cpu < info.cpu_count; cpu++)
		for (unsigned int event = 0; event < config.event_count; event++)
			print_ledger(cpu, event);
	fputs("]", report);
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	if (optind == argc)
		errx(2, "no prefix");
	device = CHECK(open(HPROF_DEVICE, O_RDWR | O_CLOEXEC));
	CHECK(ioctl(device, HPROF_IOC_INFO, &info));
	if (info.cpu_count > MAX_CPUS)
		errx(1, "too many CPUs");

	report = create(argv[optind], "json");
	fprintf(report,
		"{\"backend\": \"%s\", \"why\": \"%s\", \"pmu_holder\": \"%s\", \"flags\": %u, "
		"\"cpus\": %u, \"owner_pid\": %u, \"owner_name\": \"%s\"",
		info.backend, info.why, info.pmu_holder, info.flags, info.cpu_count, info.owner_pid,
		info.owner_name);
	if (argv[optind + 1])
		record(argv[optind], argv + optind + 1);
	fputs("}\n", report);
	return 0;
}
