// SPDX-License-Identifier: GPL-2.0-only
/* It uses only sequences that every terminal since the VT100 obeys or ignores. */
#include "report/screen.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/file.h"

/* The alternate screen, no cursor and no wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"

static const struct screen_size customary_size = { 24, 80 };
static const int crashes[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS, SIGTRAP };

static const struct {
	const char *ending;
	int key;
} sequences[] = {
	{ "A", KEY_UP },    { "B", KEY_DOWN },	   { "H", KEY_HOME },
	{ "1~", KEY_HOME }, { "5~", KEY_PAGE_UP }, { "6~", KEY_PAGE_DOWN },
};

static struct termios settings_before;
static volatile sig_atomic_t entered;

bool screen_is_possible(void)
{
	const char *terminal = getenv("TERM") ?: "";

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && *terminal &&
	       strcmp(terminal, "dumb") != 0;
}

/* Async-signal-safe. */
void screen_leave(void)
{
	sigset_t background, before;

	if (!entered)
		return;
	entered = false;

	/* A script around us may have stopped first, and its shell have the terminal back. */
	sigemptyset(&background);
	sigaddset(&background, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &background, &before);
	if (write(STDOUT_FILENO, LEAVE, strlen(LEAVE)) >= 0 && tcgetpgrp(STDIN_FILENO) == getpgrp())
		tcsetattr(STDIN_FILENO, TCSANOW, &settings_before);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void leave_and_crash(int signal)
{
	screen_leave();
	raise(signal);
}

struct error *screen_enter(void)
{
	struct sigaction on_crash = { .sa_handler = leave_and_crash, .sa_flags = SA_RESETHAND };

	/* In the background this stops us until `fg`, so the settings read are not the shell's. */
	if (tcdrain(STDIN_FILENO) || (!entered && tcgetattr(STDIN_FILENO, &settings_before)))
		return error_os(errno, "cannot use the terminal");

	struct termios settings = settings_before;

	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		sigaction(crashes[i], &on_crash, NULL);
	settings.c_lflag &= ~(ICANON | ECHO);
	settings.c_cc[VMIN] = 1;
	settings.c_cc[VTIME] = 0;
	if (tcsetattr(STDIN_FILENO, TCSANOW, &settings))
		return error_os(errno, "cannot use the terminal");
	if (entered)
		return NULL;
	entered = true;
	return file_write_fd(STDOUT_FILENO, "the terminal", ENTER, strlen(ENTER));
}

struct screen_size screen_size(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col)
		return customary_size;
	return (struct screen_size){ size.ws_row, size.ws_col };
}

struct error *screen_show(const char *lines)
{
	SCOPED(buffer_free) struct buffer frame = { 0 };

	buffer_printf(&frame, HOME);
	for (unsigned int left = screen_size().rows; left && *lines;) {
		int length = (int)strcspn(lines, "\n");

		buffer_printf(&frame, "%.*s" ERASE_LINE "%s", length, lines, --left ? "\r\n" : "");
		lines += length + !!lines[length];
	}
	buffer_printf(&frame, ERASE_BELOW);
	TRY_ALLOC(!frame.failed);
	return file_write_fd(STDOUT_FILENO, "the terminal", frame.bytes, frame.size);
}

int screen_next_key(const char **at, const char *end)
{
	unsigned char first = *(*at)++;

	if (first != KEY_ESCAPE || *at == end || (**at != '[' && **at != 'O'))
		return first == '\b' ? KEY_BACKSPACE : first;

	const char *ending = ++*at;

	/* Parameters come before the final byte, which is a letter or a tilde. */
	while (*at < end && *(*at)++ < '@')
		;
	for (size_t i = 0; i < ARRAY_SIZE(sequences); i++)
		if (strlen(sequences[i].ending) == (size_t)(*at - ending) &&
		    !memcmp(sequences[i].ending, ending, *at - ending))
			return sequences[i].key;
	return KEY_NONE;
}
