// SPDX-License-Identifier: GPL-2.0-only
/* hprof cc: runs a compiler with what instruments functions, and names them after a link. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>
#undef ARRAY_SIZE

#include "base/file.h"
#include "base/message.h"
#include "base/strings.h"
#include "base/text.h"
#include "cmd/cc_line.h"
#include "cmd/cc_table.h"
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "recorder/filter_file.h"

#define EXIT_NOT_RUN 127
#define EXIT_SIGNALLED 128
#define PRIVATE_HEADERS "lib/hprof/include"

static const char help[] =
	"Usage: hprof cc [OPTION]... COMPILER [ARGUMENT]...\n"
	"Compiles and links so that hprof record counts and times every call of every function.\n"
	"COMPILER is gcc, g++, gfortran, clang, clang++, or an MPI wrapper of one. Use the prefix\n"
	"for linking too, as in: make CC='hprof cc mpicc'. Then see hprof score.\n\n"
	"      --dry-run        print the compiler's command, and do not run it\n"
	"      --no-functions   only add the headers and the library for regions\n"
	"      --user           enable Score-P's user macros (-DSCOREP_USER_ENABLE)\n"
	"  -v, --verbose        print the command, and run it\n"
	"  -h, --help           show this\n";

struct build {
	bool is_dry, is_verbose, without_functions, with_macros;
	char **given;	 /* the compiler and its arguments */
	char **expanded; /* the same, with the contents of response files */
	char *prefix;
	struct cc_line line;
	VECTOR(const char *) words;
	struct strings pool;
	bool failed; /* for lack of memory */
};

static void build_free(struct build *build)
{
	freeargv(build->expanded);
	free(build->prefix);
	vector_free(&build->words);
	strings_free(&build->pool);
}

static void add(struct build *build, const char *word)
{
	build->failed |= !vector_push(&build->words, word);
}

static void add_path(struct build *build, const char *option, const char *path)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	buffer_printf(&text, "%s%s/%s", option, build->prefix, path);

	const char *word = strings_intern(&build->pool, buffer_text(&text));

	build->failed |= text.failed || !word;
	add(build, word);
}

/* -Wl, would split a path at its commas, and a plain one would fall under an earlier -x. */
static void add_for_linker(struct build *build, const char *option, const char *path)
{
	add(build, "-Xlinker");
	add_path(build, option, path);
}

static int await(pid_t child)
{
	int status = 0;

	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

static int refuse_program(const char *program, int code)
{
	message("cannot run %s: %s; check its name, and PATH", program, strerror(code));
	return EXIT_NOT_RUN;
}

static int run(const char *program, const char *const *words)
{
	pid_t child;
	const int code = posix_spawnp(&child, program, NULL, NULL, (char **)words, environ);

	return code ? refuse_program(program, code) : await(child);
}

static bool says_it_is_clang(char *compiler)
{
	SCOPED(buffer_free) struct buffer answer = { 0 };
	SCOPED(drop_fd) int fd = file_open_scratch();
	posix_spawn_file_actions_t actions;
	pid_t child;

	if (fd < 0 || posix_spawn_file_actions_init(&actions))
		return false;
	if (!posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO) &&
	    !posix_spawn_file_actions_adddup2(&actions, fd, STDERR_FILENO) &&
	    !posix_spawnp(&child, compiler, &actions, NULL,
			  (char *[]){ compiler, "--version", NULL }, environ))
		await(child);
	posix_spawn_file_actions_destroy(&actions);
	lseek(fd, 0, SEEK_SET);
	error_free(file_read_some(fd, compiler, KIB, &answer));
	return strcasestr(buffer_text(&answer), "clang") || strstr(buffer_text(&answer), "oneAPI");
}

/* A name that does not tell, such as cc or mpicc, costs one more process. */
static bool is_clang(char **words)
{
	if ((text_ends_with(*words, "ccache") || text_ends_with(*words, "distcc")) && words[1])
		words++;

	const char *name = strrchr(*words, '/') ?: *words;

	if (strstr(name, "clang"))
		return true;
	return !strstr(name, "gcc") && !strstr(name, "g++") && !strstr(name, "gfortran") &&
	       says_it_is_clang(*words);
}

static void add_instrumentation(struct build *build)
{
	add(build, "-finstrument-functions");
	if (!is_clang(build->given))
		add(build, "-finstrument-functions-exclude-file-list=" SYSTEM_HEADERS);

	/* The hooks tell by the frame which calls a longjmp() has ended. */
	add(build, "-fno-omit-frame-pointer");
	add(build, "-fno-optimize-sibling-calls");
	if (!build->line.says_debug)
		add(build, "-g");
}

static void add_libraries(struct build *build)
{
	add(build, "-Wl,--push-state,-Bdynamic,--as-needed");
	if (!build->without_functions) {
		add_for_linker(build, "", "lib/hprof/hooks.o");
		add_for_linker(build, "", "lib/hprof/libhprof-functions.so");
	}
	add_for_linker(build, "", "lib/hprof/libhprof.so.0");
	add_for_linker(build, "-rpath=", "lib/hprof");
	add(build, "-Wl,--pop-state");
}

/* Once installed, what would clash with Score-P or suits one compiler is in a place of its own. */
static void add_headers(struct build *build)
{
	SCOPED(buffer_free) struct buffer path = { 0 };

	add_path(build, "-I", "include");
	buffer_printf(&path, "%s/" PRIVATE_HEADERS, build->prefix);
	if (!access(buffer_text(&path), F_OK))
		add_path(build, "-I", PRIVATE_HEADERS);
}

static bool needs_table(const struct build *build)
{
	return build->line.links && !build->without_functions;
}

static struct error *compose(struct build *build, int count)
{
	SCOPED(drop_memory) char *program = realpath("/proc/self/exe", NULL);

	if (!program)
		return error_os(errno, "cannot find hprof's own file through /proc");
	TRY_ALLOC(build->prefix = strdup(dirname(dirname(program))));
	build->expanded = dupargv(build->given);
	expandargv(&count, &build->expanded);
	build->line = cc_line_read(build->expanded + 1);
	if (build->line.links && build->line.unsupported)
		return error_new(
			"%s cannot be linked with hprof's libraries, which are shared and 64-bit; leave it out",
			build->line.unsupported);

	/* The table is made from the symbols, so they are stripped after it. */
	for (char **word = build->given; *word; word++)
		if (!needs_table(build) || !cc_word_strips(*word))
			add(build, *word);
	if (build->line.has_inputs && (build->line.compiles || !build->line.links))
		add_headers(build);
	if (build->line.has_inputs && build->with_macros)
		add(build, "-DSCOREP_USER_ENABLE");
	if (build->line.compiles && !build->without_functions)
		add_instrumentation(build);
	if (build->line.links)
		add_libraries(build);
	add(build, NULL);
	TRY_ALLOC(!build->failed);
	return NULL;
}

static const char *put_command(struct buffer *to, const char *const *words)
{
	for (; *words; words++) {
		text_put_shell_word(to, *words);
		buffer_put_u8(to, words[1] ? ' ' : '\n');
	}
	return buffer_text(to);
}

/* Without its table, make must not take the output for done. */
static int finish_link(const struct cc_line *line)
{
	const char *strip = getenv("STRIP") ?: "strip";
	struct error *error = cc_add_table(line->output);

	if (error) {
		unlink(line->output);
		return message_outcome(
			error_wrap(error, "cannot name the functions of %s", line->output));
	}
	if (!line->strips || text_starts_with(line->output, "/dev/"))
		return EXIT_SUCCESS;
	return run(strip, (const char *[]){ strip, "--", line->output, NULL });
}

static bool take_option(struct build *build, const char *word)
{
	if (!strcmp(word, "--dry-run"))
		return build->is_dry = true;
	if (!strcmp(word, "--verbose") || !strcmp(word, "-v"))
		return build->is_verbose = true;
	if (!strcmp(word, "--no-functions") || !strcmp(word, "--nocompiler"))
		return build->without_functions = true;
	if (!strcmp(word, "--user"))
		return build->with_macros = true;
	return !strcmp(word, "--");
}

int command_cc(int argc, char **argv)
{
	SCOPED(build_free) struct build build = { 0 };
	SCOPED(buffer_free) struct buffer shown = { 0 };
	int at = 1;

	for (; at < argc && *argv[at] == '-'; at++) {
		if (!strcmp(argv[at], "--help") || !strcmp(argv[at], "-h"))
			return print_and_finish("%s", help);
		if (!strcmp(argv[at], "--version"))
			return print_and_finish("hprof %s\n", HPROF_VERSION);
		if (!take_option(&build, argv[at]))
			return message_usage(
				"unknown option %s; the compiler comes before its own, as in hprof cc gcc %s",
				argv[at], argv[at]);
	}
	if (at == argc)
		return message_usage("the compiler is missing; try hprof cc gcc -O2 app.c");
	build.given = argv + at;

	struct error *error = compose(&build, argc - at);

	if (error)
		return message_outcome(error);
	if (build.is_dry)
		return print_and_finish("%s", put_command(&shown, build.words.items));
	if (build.is_verbose)
		fputs(put_command(&shown, build.words.items), stderr);
	if (needs_table(&build))
		return run(argv[at], build.words.items) ?: finish_link(&build.line);
	execvp(argv[at], (char **)build.words.items);
	return refuse_program(argv[at], errno);
}
