// SPDX-License-Identifier: GPL-2.0-only
/* A thread draws the line, so that it also moves during one long call of a library. */
#include "base/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/scoped.h"
#include "base/text.h"

#define TICK_US 250000
#define TICKS_PER_S 4
#define WIPE "\r\033[K"

static struct {
	pthread_mutex_t lock;
	bool enabled, shown;
	char step[256]; /* "" between steps */
	uint64_t total;
	_Atomic uint64_t done;
} progress = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Not through stdio, whose lock the main thread may hold. */
static void show(const char *text)
{
	UNUSED ssize_t written = write(STDERR_FILENO, text, strlen(text));
}

static void draw(unsigned int seconds)
{
	SCOPED(buffer_free) struct buffer line = { 0 };
	uint64_t done = MIN(progress.done, progress.total);
	struct winsize window = { 0 };

	buffer_printf(&line, WIPE "%u s", seconds);
	if (progress.total)
		buffer_printf(&line, ", %2.0f%%", 100.0 * (double)done / (double)progress.total);
	buffer_printf(&line, ": ");
	text_put_printable(&line, progress.step);

	/* A line that wraps cannot be wiped. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);

	size_t end = strlen(WIPE) + (window.ws_col ?: 80) - 1;

	while (end < line.size && (line.bytes[end] & 0xc0) == 0x80)
		end--;
	line.size = MIN(line.size, end);
	show(buffer_text(&line));
	progress.shown = true;
}

static void *keep_drawing(UNUSED void *nothing)
{
	for (unsigned int ticks = 1;; ticks++) {
		usleep(TICK_US);
		pthread_mutex_lock(&progress.lock);
		if (ticks >= TICKS_PER_S && *progress.step && tcgetpgrp(STDERR_FILENO) == getpgrp())
			draw(ticks / TICKS_PER_S);
		pthread_mutex_unlock(&progress.lock);
	}
	return NULL;
}

void progress_enable(void)
{
	const char *terminal = getenv("TERM");
	sigset_t all, before;
	pthread_t thread;

	if (progress.enabled || !isatty(STDERR_FILENO) || (terminal && !strcmp(terminal, "dumb")))
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	progress.enabled = !pthread_create(&thread, NULL, keep_drawing, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (progress.enabled)
		pthread_detach(thread);
}

void progress_begin(uint64_t total, const char *format, ...)
{
	va_list arguments;

	if (!progress.enabled)
		return;
	pthread_mutex_lock(&progress.lock);
	va_start(arguments, format);
	vsnprintf(progress.step, sizeof(progress.step), format, arguments);
	va_end(arguments);
	progress.total = total;
	progress.done = 0;
	pthread_mutex_unlock(&progress.lock);
}

void progress_at(uint64_t done)
{
	atomic_store_explicit(&progress.done, done, memory_order_relaxed);
}

void progress_end(void)
{
	pthread_mutex_lock(&progress.lock);
	if (progress.shown)
		show(WIPE);
	progress.shown = false;
	*progress.step = '\0';
	pthread_mutex_unlock(&progress.lock);
}

void progress_stop(void)
{
	progress_end();
	progress.enabled = false;
}
