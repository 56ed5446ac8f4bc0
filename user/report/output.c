// SPDX-License-Identifier: GPL-2.0-only
/* Streams, colour and the pager. */
#include "report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <wchar.h>

#include "base/file.h"
#include "base/formatted.h"
#include "base/message.h"
#include "base/progress.h"
#include "base/text.h"
#include "profile/profile.h"
#include "report/figures.h"

#define PARAGRAPH_COLUMNS 100
#define HANGING_INDENT 2
#define HELD_BYTES MIB
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define SHELL_CANNOT_RUN 126 /* and 127, for what it cannot find */

static const char *const escape_sequences[] = {
	[STYLE_HEADING] = "\033[1m", [STYLE_FAINT] = "\033[2m",	  [STYLE_WARM] = "\033[32m",
	[STYLE_HOT] = "\033[1;31m",  [STYLE_SOURCE] = "\033[36m", [STYLE_WARNING] = "\033[33m",
};

static const char *pager_command(void)
{
	const char *command = getenv("HPROF_PAGER") ?: getenv("PAGER");

	return command ?: "if command -v less >/dev/null; then exec less; else exec cat; fi";
}

/* Returns the descriptor that feeds it, or -1. */
static int start_pager(struct output *output)
{
	const char *arguments[] = { "sh", "-c", pager_command(), NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (!*arguments[2] || pipe2(ends, O_CLOEXEC))
		return -1;
	/* Quit if it fits one screen, show colour, and leave the text there. */
	setenv("LESS", "FRX", false);
	posix_spawn_file_actions_init(&actions);
	if (posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO) ||
	    posix_spawn(&output->pager, "/bin/sh", &actions, NULL, (char **)arguments, environ)) {
		output->pager = 0;
		drop_fd(&ends[1]);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	return ends[1];
}

static struct error *wait_for_pager(pid_t pager)
{
	int status = 0;

	while (waitpid(pager, &status, 0) < 0 && errno == EINTR)
		;
	if (!WIFEXITED(status) || (WEXITSTATUS(status) | 1) != (SHELL_CANNOT_RUN | 1))
		return NULL;
	return error_new("cannot run the pager '%s'; correct PAGER, or give --no-pager",
			 pager_command());
}

static struct error *open_file(struct output *output, const char *path, int *fd)
{
	SCOPED(drop_memory) char *moved_to = NULL;
	struct error *error = file_create(path, 0666, fd, &moved_to);

	if (moved_to)
		message("the earlier %s is now %s", path, moved_to);
	output->name = path;
	return error;
}

static void note_terminal(struct output *output, const struct output_options *options)
{
	const char *terminal = getenv("TERM") ?: "", *no_colour = getenv("NO_COLOR") ?: "";
	struct winsize size;

	if (!isatty(STDOUT_FILENO) || !strcmp(terminal, "dumb"))
		return;
	output->colour |= options->colour == COLOUR_AUTO && !*no_colour;
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		output->columns = size.ws_col;
	output->wants_pager = !options->no_pager;
}

static int open_standard_output(struct output *output)
{
	/* The pager would inherit that we ignore it. */
	sighandler_t before = signal(SIGPIPE, SIG_DFL);
	int fd = output->wants_pager ? start_pager(output) : -1;

	signal(SIGPIPE, before);
	/* An interrupt is for the pager, which must not be left behind with the terminal. */
	if (output->pager)
		signal(SIGINT, SIG_IGN);
	return fd >= 0 ? fd : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static ssize_t write_held(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;
	size_t done = 0;

	progress_stop();
	if (output->held_fd < 0)
		output->held_fd = open_standard_output(output);
	while (done < size) {
		ssize_t written = write(output->held_fd, bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			break;
		done += MAX(written, 0);
	}
	return (ssize_t)done;
}

static int close_held(void *cookie)
{
	drop_fd(&((struct output *)cookie)->held_fd);
	return 0;
}

static struct error *open_held(struct output *output)
{
	TRY_ALLOC(output->held = malloc(HELD_BYTES));
	output->stream = fopencookie(
		output, "w", (cookie_io_functions_t){ .write = write_held, .close = close_held });
	if (!output->stream) {
		free(output->held);
		return error_no_memory();
	}
	setvbuf(output->stream, output->held, _IOFBF, HELD_BYTES);
	return NULL;
}

static bool is_file(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode);
}

static bool locale_is_unicode(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	bool unicode = locale && !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");

	if (locale)
		freelocale(locale);
	return unicode;
}

struct error *output_open(struct output *output, const struct output_options *options)
{
	SCOPED(drop_fd) int fd = -1;

	*output = (struct output){ .name = "standard output",
				   .unicode = locale_is_unicode(),
				   .colour = options->colour == COLOUR_ALWAYS,
				   .held_fd = -1 };
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (options->path && strcmp(options->path, "-")) {
		TRY(open_file(output, options->path, &fd));
	} else {
		note_terminal(output, options);
		if (options->holds_back && !is_file(STDOUT_FILENO))
			return open_held(output);
		fd = open_standard_output(output);
	}
	if (!is_file(fd))
		progress_stop();
	if (fd < 0 || !(output->stream = fdopen(fd, "w")))
		return error_os(errno, "cannot write %s", output->name);
	take_fd(&fd);
	return NULL;
}

bool output_failed(struct output *output)
{
	if (!output->failure && ferror(output->stream))
		output->failure = errno ?: EIO;
	return output->failure;
}

struct error *output_close(struct output *output, struct error *error)
{
	output_failed(output);
	if (fclose(output->stream) && !output->failure)
		output->failure = errno;
	buffer_free(&output->escaped);
	free(output->held);

	SCOPED(drop_error)
	struct error *pager_error = output->pager ? wait_for_pager(output->pager) : NULL;

	if (error || pager_error)
		return error ?: take(pager_error);
	if (!output->failure || output->failure == EPIPE)
		return NULL;
	return error_os(output->failure, "cannot write %s", output->name);
}

void output_text(struct output *output, enum style style, const char *text)
{
	const char *sequence = output->colour ? escape_sequences[style] : NULL;

	if (!*text || output_failed(output))
		return;
	output->escaped.size = 0;
	text = text_put_printable(&output->escaped, text);
	if (output->escaped.failed)
		output->failure = ENOMEM;
	fprintf(output->stream, "%*s%s%s%s", (int)output->spaces, "", sequence ?: "", text,
		sequence ? "\033[m" : "");
	output->spaces = 0;
	output_failed(output);
}

PRINTF_LIKE(2, 0)
static char *format_text(struct output *output, const char *format, va_list arguments)
{
	char *text = formatted_list(format, arguments);

	if (!text)
		output->failure = ENOMEM;
	return text;
}

void output_printf(struct output *output, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	SCOPED(drop_memory) char *text = format_text(output, format, arguments);

	va_end(arguments);
	output_text(output, style, text ?: "");
}

void output_spaces(struct output *output, size_t count)
{
	output->spaces += count;
}

void output_end_line(struct output *output)
{
	output->spaces = 0;
	if (!output_failed(output))
		fputc('\n', output->stream);
	output_failed(output);
}

/* The space at which to break `text`, or NULL to leave it whole. */
static char *line_break(char *text, size_t room)
{
	if (strnlen(text, room + 1) <= room)
		return NULL;
	return memrchr(text, ' ', room + 1) ?: strchr(text, ' ');
}

void output_paragraph(struct output *output, enum style style, size_t indent, const char *format,
		      ...)
{
	size_t columns = MIN(output->columns, PARAGRAPH_COLUMNS);
	va_list arguments;

	va_start(arguments, format);

	SCOPED(drop_memory) char *text = format_text(output, format, arguments);

	va_end(arguments);
	for (char *line = text, *end; line; line = end ? end + 1 : NULL) {
		size_t margin = line == text ? indent : indent + HANGING_INDENT;

		/* Outside a terminal a sentence stays on one line, for grep. */
		end = columns > 2 * margin ? line_break(line, columns - margin) : NULL;
		if (end)
			*end = '\0';
		output_spaces(output, margin);
		output_text(output, style, line);
		output_end_line(output);
	}
}

size_t output_width(const char *text)
{
	static locale_t utf8;
	SCOPED(buffer_free) struct buffer escaped = { 0 };
	mbstate_t state = { 0 };
	size_t width = 0;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) ?: LC_GLOBAL_LOCALE;

	locale_t before = uselocale(utf8);

	for (const char *at = text_put_printable(&escaped, text); *at;) {
		wchar_t character;
		ssize_t length = mbrtowc(&character, at, MB_CUR_MAX, &state);

		width += length > 0 ? abs(wcwidth(character)) : (*at & 0xc0) != 0x80;
		at += MAX(length, 1);
	}
	uselocale(before);
	return width;
}

enum style style_of_percent(double percent)
{
	if (percent >= HOT_PERCENT)
		return STYLE_HOT;
	return percent >= WARM_PERCENT ? STYLE_WARM : STYLE_PLAIN;
}

void output_percent(struct output *output, uint64_t part, uint64_t whole)
{
	struct figure figure = as_percent(part, whole);
	const char *text = part ? figure.text : "";

	output_spaces(output, PERCENT_WIDTH - MIN(strlen(text), PERCENT_WIDTH));
	output_text(output, style_of_percent(percent_of(part, whole)), text);
}
