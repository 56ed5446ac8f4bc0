// SPDX-License-Identifier: GPL-2.0-only
/* The child waits at a gate, a socket that also carries back the error of a failed exec. */
#include "recorder/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/vector.h"

#define EXIT_BY_SIGNAL 128

/* Else a file of ours would get the number, and messages with it. The command finds it closed. */
static void occupy_standard_descriptors(void)
{
	int fd;

	do
		fd = open(_PATH_DEVNULL, O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	drop_fd(&fd);
}

void launch_init(struct launch *launch, const sigset_t *signals)
{
	*launch = (struct launch){ .gate = -1 };
	occupy_standard_descriptors();
	sigprocmask(SIG_BLOCK, signals, &launch->signal_mask);

	/* Were it ignored, the command's status would be thrown away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &launch->on_child);

	getrlimit(RLIMIT_NOFILE, &launch->open_files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ launch->open_files.rlim_max, launch->open_files.rlim_max });
}

/* Returns 0 or an errno. */
static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno;
	if (S_ISDIR(status.st_mode))
		return EISDIR;
	return eaccess(path, X_OK) ? errno : 0;
}

static struct error *cannot_run(const char *name, int code)
{
	errno = code;
	return error_coded(code, "cannot run %s: %m; %s", name,
			   code == ENOENT ? "check its path, and that of its interpreter"
					  : "give the path of an executable file");
}

static struct error *search_path(const char *name, char **path)
{
	const char *folders = getenv("PATH");
	bool denied = false;

	for (const char *at = folders ? folders : _PATH_DEFPATH; at;) {
		SCOPED(buffer_free) struct buffer candidate = { 0 };
		int length = (int)strcspn(at, ":");

		buffer_printf(&candidate, "%.*s/%s", length ? length : 1, length ? at : ".", name);

		int code = check_executable(buffer_text(&candidate));

		if (!code) {
			TRY_ALLOC(*path = strdup(buffer_text(&candidate)));
			return NULL;
		}
		denied |= code == EACCES && !access(buffer_text(&candidate), F_OK);
		at = at[length] ? at + length + 1 : NULL;
	}
	if (denied)
		return cannot_run(name, EACCES);
	if (!check_executable(name))
		return error_coded(ENOENT, "%s is not on PATH; write ./%s for the one here", name,
				   name);
	return error_coded(ENOENT, "%s: command not found; check its name and PATH", name);
}

struct error *launch_find(const char *name, char **path)
{
	if (!strchr(name, '/'))
		return search_path(name, path);

	int code = check_executable(name);

	if (code)
		return cannot_run(name, code);
	TRY_ALLOC(*path = strdup(name));
	return NULL;
}

static bool is_overridden(const char *variable, char **settings)
{
	for (; settings && *settings; settings++)
		if (!strncmp(variable, *settings, strcspn(*settings, "=") + 1))
			return true;
	return false;
}

/* The parent has threads, so only what is async-signal-safe may be called. */
__attribute__((noreturn)) static void become_command(const struct launch *launch, int gate,
						     const char *path, char **arguments,
						     char **environment)
{
	char go;
	ssize_t got;

	do
		got = read(gate, &go, 1);
	while (got < 0 && errno == EINTR);
	if (got != 1)
		_exit(EXIT_FAILURE);

	setrlimit(RLIMIT_NOFILE, &launch->open_files);
	sigaction(SIGCHLD, &launch->on_child, NULL);
	sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL);
	execvpe(path, arguments, environment);

	int code = errno;

	send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

struct error *launch_fork(struct launch *launch, const char *path, char **arguments,
			  char **settings)
{
	SCOPED(drop_vector) VECTOR(char *) environment = { 0 };
	int ends[2];

	for (char **variable = environ; variable && *variable; variable++)
		if (!is_overridden(*variable, settings))
			TRY_ALLOC(vector_push(&environment, *variable));
	for (char **setting = settings; setting && *setting; setting++)
		TRY_ALLOC(vector_push(&environment, *setting));
	TRY_ALLOC(vector_push(&environment, NULL));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_os(errno, "cannot start %s", path);

	SCOPED(drop_fd) int childs_end = ends[1];
	pid_t pid = fork();

	launch->gate = ends[0];
	if (pid < 0)
		return error_os(errno, "cannot start %s", path);
	if (!pid) {
		close(launch->gate);
		become_command(launch, childs_end, path, arguments, environment.items);
	}
	launch->pid = pid;
	return NULL;
}

void launch_release(struct launch *launch)
{
	send(launch->gate, "", 1, MSG_NOSIGNAL);
	launch->released = true;
}

/* Whether a shell has stopped and continued us. Without one, the kernel drops the signal. */
static bool stop_until_continued(void)
{
	sigset_t resume, before;

	sigemptyset(&resume);
	sigaddset(&resume, SIGCONT);
	sigprocmask(SIG_BLOCK, &resume, &before);
	raise(SIGTSTP);

	bool continued = sigtimedwait(&resume, NULL, &(struct timespec){ 0 }) == SIGCONT;

	sigprocmask(SIG_SETMASK, &before, NULL);
	return continued;
}

/* An editor that suspends itself stops alone, and the shell takes the terminal back only from us.
 */
static void stop_with_command(pid_t command)
{
	SCOPED(drop_fd) int terminal = open(_PATH_TTY, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	pid_t group = getpgid(command);

	/* A parent in our own group is a script, which would not know to resume us. */
	if (getpgid(getppid()) == getpgrp())
		return;
	if (terminal < 0 || tcgetpgrp(terminal) != group || !stop_until_continued() ||
	    group == getpgrp())
		return;
	if (tcgetpgrp(terminal) == getpgrp())
		tcsetpgrp(terminal, group);
	killpg(group, SIGCONT);
}

bool launch_reap(struct launch *launch)
{
	int status;

	if (!launch->pid)
		return true;
	if (!launch->released)
		shutdown(launch->gate, SHUT_WR);
	if (waitpid(launch->pid, &status, launch->released ? WNOHANG | WUNTRACED : 0) <= 0)
		return false;
	if (WIFSTOPPED(status)) {
		stop_with_command(launch->pid);
		return false;
	}
	launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	launch->pid = 0;
	launch->status =
		WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

struct error *launch_failure(const struct launch *launch, const char *path)
{
	int code;

	if (recv(launch->gate, &code, sizeof(code), MSG_DONTWAIT) != sizeof(code))
		return NULL;
	return cannot_run(path, code);
}

void launch_share_interruption(const struct launch *launch)
{
	sigset_t interrupt;

	if (launch->signal != SIGINT)
		return;
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	raise(SIGINT);
	sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

void launch_free(struct launch *launch)
{
	drop_fd(&launch->gate);
}
