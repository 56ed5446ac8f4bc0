// SPDX-License-Identifier: GPL-2.0-only
/* Jobs that wait, in the calls that a signal would end early. */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "job.h"

#define MS 1000000

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void wait_in_one_way(int way)
{
	struct timespec time = { 0, 2 * MS };
	struct timeval timeout = { 0, 2000 };
	struct epoll_event event;
	int fds[2], word = 0;
	sem_t semaphore;

	switch (way) {
	case 0:
		CHECK(!nanosleep(&time, NULL) && !usleep(1000));
		break;
	case 1:
		CHECK(!poll(NULL, 0, 2) && !select(0, NULL, NULL, NULL, &timeout));
		break;
	case 2:
		CHECK(!epoll_wait(epoll_create1(0), &event, 1, 2));
		break;
	case 3:
		time.tv_sec = (now_ns() + 2 * MS) / 1000000000;
		time.tv_nsec = (now_ns() + 2 * MS) % 1000000000;
		sem_init(&semaphore, 0, 0);
		CHECK(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &time) && errno == ETIMEDOUT);
		break;
	case 4:
		CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
		CHECK(!setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
		CHECK(read(fds[0], &word, 1) < 0 && errno == EAGAIN);
		break;
	default:
		CHECK(syscall(SYS_futex, &word, FUTEX_WAIT, 0, &time) && errno == ETIMEDOUT);
	}
}

/* Long enough at work for the sampler to take the thread for one that never sleeps. */
static void never_interrupted(void)
{
	for (int way = 0; way < 6; way++) {
		WORK(0.7);
		for (int i = 0; i < 3; i++)
			wait_in_one_way(way);
	}
	WORK(0.7);
	CHECK(!posix_fallocate(memfd_create("shared", 0), 0, 16 << 20));
}

static int pipe_fds[2];

static void *read_slowly(void *unused)
{
	static char block[65536];

	while (read(pipe_fds[0], block, sizeof(block)) > 0)
		usleep(500);
	return unused;
}

static void writes_whole(void)
{
	static char bytes[1 << 20];

	CHECK(!pipe(pipe_fds));
	start_thread(read_slowly);
	WORK(1);
	CHECK(write(pipe_fds[1], bytes, sizeof(bytes)) == sizeof(bytes));
}

static void *compute(void *unused)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (;;)
		COUNT_DOWN(1000);
	return unused;
}

OWN_FRAME static void *in_endless_poll(void *unused)
{
	CHECK(!poll(NULL, 0, -1));
	return unused;
}

static void cancels_threads(void)
{
	for (int i = 0; i < 30; i++) {
		pthread_t thread = start_thread(i % 2 ? compute : in_endless_poll);
		void *result;

		usleep(1000);
		CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result));
		CHECK(result == PTHREAD_CANCELED);
	}
}

OWN_FRAME static void *in_endless_lock(void *unused)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&mutex);
	pthread_mutex_lock(&mutex);
	return unused;
}

OWN_FRAME static void in_sleep(void)
{
	CHECK(!usleep(300000));
}

/* Prints the time that it slept. */
static void sleeps(void)
{
	start_thread(in_endless_poll);
	start_thread(in_endless_lock);

	int64_t start_ns = now_ns();

	in_sleep();
	printf("%lld\n", (long long)(now_ns() - start_ns));
}

OWN_FRAME static void in_first_fifth(int64_t end_ns)
{
	while (now_ns() < end_ns)
		COUNT_DOWN(100);
}

OWN_FRAME static void in_the_rest(int64_t end_ns)
{
	while (now_ns() < end_ns)
		COUNT_DOWN(100);
}

/* A cycle of a millisecond, in step with the scheduler's tick and with a fixed period. */
static void keeps_time(void)
{
	FOR_TURNS(16)
	{
		int64_t cycle_ns = now_ns() / MS * MS;

		in_first_fifth(cycle_ns + MS / 5);
		in_the_rest(cycle_ns + MS);
	}
}

/* Says that it has begun, and then works before and after each line of its input. */
static void obeys(void)
{
	char line[16];

	do {
		puts("ready");
		fflush(stdout);
		WORK(1);
	} while (fgets(line, sizeof(line), stdin));
	await_success(fork() ?: execl(self, self, "writes-whole", NULL));
	puts("done");
}

WORKER(before_stopping)

OWN_FRAME static void descend(int depth, unsigned int path);

OWN_FRAME static void descend_otherwise(int depth, unsigned int path)
{
	descend(depth, path);
}

OWN_FRAME static void descend(int depth, unsigned int path)
{
	if (depth)
		(path >> depth % 8 & 1 ? descend : descend_otherwise)(depth - 1, path);
	else
		COUNT_DOWN(100000);
}

/* Deep stacks that share little fill the ring while its reader is stopped. */
static void stops_recorder(void)
{
	unsigned int path = 0;

	before_stopping();
	CHECK(!kill(getppid(), SIGSTOP));
	FOR_TURNS(6)
	descend(1000, path++);
	CHECK(!kill(getppid(), SIGCONT));
}

const struct job jobs[] = {
	{ "never-interrupted", never_interrupted },
	{ "writes-whole", writes_whole },
	{ "cancels-threads", cancels_threads },
	{ "sleeps", sleeps },
	{ "keeps-time", keeps_time },
	{ "obeys", obeys },
	{ "stops-recorder", stops_recorder },
	{},
};
