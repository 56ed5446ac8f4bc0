// SPDX-License-Identifier: GPL-2.0-only
/* The resolver's jobs for files, its parsers' confinement, and what a crash or a hang costs. */
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "image/cache.h"
#include "recorder/resolver_block.h"
#include "recorder/resolver_sandbox.h"
#include "resolver_rig.h"

#define WITH_STACKS ((struct resolver_options){ .stacks = true })
#define IMPATIENT ((struct resolver_options){ .stacks = true, .patience_ns = 3 * NS_PER_S })

static void assert_holds_file(struct resolver_block block, const char *name)
{
	SCOPED(buffer_free) struct buffer file = { 0 };

	must(file_read(scratch_path(name), 16 * MIB, &file));
	ck_assert_uint_eq(block.size, file.size);
	ck_assert(!memcmp(block.bytes, file.bytes, file.size));
}

static void assert_still_works(void)
{
	assert_names(rig_run(rig_map(scratch_path("library"))->job, RESOLVER_LOAD_FILE), "hidden");
}

START_TEST(a_deleted_file_gives_identity_symbols_and_table)
{
	build_libraries();
	rig_open(WITH_STACKS);

	struct rig_file *file = rig_map(scratch_path("library"));

	unlink(file->job.path);

	struct resolver_result *result = rig_run(file->job, RESOLVER_LOAD_FILE);

	must(result->problem);
	ck_assert_int_eq(result->images.items[0].id.kind, IMAGE_ID_BUILD);
	ck_assert_uint_gt(file->table_size, 0);
	ck_assert_uint_eq(result->images.items[0].unwind_table.size, file->table_size);
	ck_assert_int_eq(file->uploads, 1);
	assert_names(result, "hidden");
	ck_assert_ptr_null(resolver_next(rig.resolver));
	ck_assert_int_eq(poll(&(struct pollfd){ resolver_fd(rig.resolver), POLLIN, 0 }, 1, 0), 0);
	rig_close();
}
END_TEST

START_TEST(a_debug_file_is_used_cached_and_embedded)
{
	build_libraries();
	rig_open((struct resolver_options){ .embed = true });

	struct rig_file *file = rig_map(scratch_path("stripped"));

	assert_names(rig_run(file->job, RESOLVER_LOAD_FILE), "hidden");
	ck_assert_int_eq(file->uploads, 0);

	SCOPED(drop_result) struct resolver_result *kept = rig_run(file->job, RESOLVER_KEEP_FILE);

	must(kept->problem);
	shell("cp stripped was && : > stripped && cmp cache/*.image was && cmp cache/*.debug *.debug");
	assert_holds_file(kept->images.items[0].contents, "was");
	assert_holds_file(kept->images.items[0].debug_contents, "stripped.debug");
	rig_close();
}
END_TEST

START_TEST(a_debug_file_that_is_a_fifo_is_not_opened)
{
	build_libraries();
	shell("rm stripped.debug && mkfifo stripped.debug");
	rig_open(WITH_STACKS);

	struct resolver_result *result =
		rig_run(rig_map(scratch_path("stripped"))->job, RESOLVER_LOAD_FILE);

	ck_assert(!has_symbol(result->images.items, "hidden"));
	assert_names(result, "shown");
	rig_close();
}
END_TEST

START_TEST(a_file_that_cannot_be_used_gets_an_empty_table)
{
	static const char *const problems[] = { "overwritten", "not an ELF file", "it is gone" };

	build_libraries();
	rig_open(WITH_STACKS);

	struct rig_file *files[] = { rig_map(scratch_path("stripped")),
				     rig_map(scratch_file("text", "#!/bin/sh\n", 10)),
				     rig_map(scratch_path("library")) };

	shell("cat library > stripped");
	drop_fd(&files[2]->fd);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		assert_problem(rig_run(files[i]->job, RESOLVER_LOAD_FILE), problems[i]);
		assert_problem(rig_run(files[i]->job, RESOLVER_KEEP_FILE), problems[i]);
		ck_assert(files[i]->uploads == 1 && files[i]->table_size == 0);
	}
	assert_still_works();
	rig_close();
}
END_TEST

START_TEST(corrupt_files_each_get_a_result)
{
	SCOPED(buffer_free) struct buffer whole = { 0 };
	unsigned int seed = 1, problems = 0;

	build_libraries();
	must(file_read(scratch_path("library"), 16 * MIB, &whole));
	rig_open(WITH_STACKS);
	for (int round = 0; round < 100; round++) {
		SCOPED(buffer_free) struct buffer bytes = { 0 };

		buffer_put(&bytes, whole.bytes,
			   round % 4 ? whole.size : 1 + rand_r(&seed) % whole.size);
		for (int i = 0; i < 100; i++)
			bytes.bytes[rand_r(&seed) % bytes.size] = rand_r(&seed);

		struct rig_file *file = rig_map(scratch_file("corrupt", bytes.bytes, bytes.size));
		SCOPED(drop_result)
		struct resolver_result *got = rig_run(file->job, RESOLVER_LOAD_FILE);

		ck_assert(got->problem || got->images.count == 1);
		ck_assert_int_eq(file->uploads, round + 1);
		problems += !!got->problem;
		drop_fd(&file->fd);
		rig.file_count--;
	}
	ck_assert_uint_gt(problems, 0);
	assert_still_works();
	rig_close();
}
END_TEST

START_TEST(a_large_file_is_hashed_rightly_while_its_pages_are_shed)
{
	SCOPED(buffer_free) struct buffer whole = { 0 };

	shell("echo 'int shown(void) { return 1; }' | cc -shared -Wl,--build-id=none -xc - -o large &&"
	      "yes | head -c 40000000 >> large");
	rig_open(WITH_STACKS);
	must(file_read(scratch_path("large"), GIB, &whole));

	struct image_id id = image_id_from_contents(whole.bytes, whole.size);
	struct resolver_result *result =
		rig_run(rig_map(scratch_path("large"))->job, RESOLVER_LOAD_FILE);

	must(result->problem);
	ck_assert(image_id_equal(&result->images.items[0].id, &id));
	assert_names(result, "shown");
	rig_close();
}
END_TEST

START_TEST(the_vdso_has_names_a_table_and_contents)
{
	rig_open(WITH_STACKS);

	struct resolver_job job = { .file = HPROF_FILE_VDSO, .path = "[vdso]" };
	struct resolver_result *result = rig_run(job, RESOLVER_LOAD_FILE);

	must(result->problem);
	ck_assert_int_eq(result->images.items[0].kind, IMAGE_VDSO);
	ck_assert_mem_eq(result->images.items[0].contents.bytes, "\177ELF", 4);
	ck_assert_uint_gt(rig.files[HPROF_FILE_VDSO].table_size, 0);
	assert_names(result, "clock_gettime");
	rig_close();
}
END_TEST

static void signal_parsers(const pid_list *parsers, int number, const char *states)
{
	vector_for_each(pid, parsers) {
		kill(*pid, number);
		await_state(*pid, states);
	}
}

START_TEST(a_parser_that_dies_idle_costs_nothing)
{
	build_libraries();
	rig_open(WITH_STACKS);

	SCOPED(drop_vector) pid_list parsers = idle_parsers_of(getpid());

	signal_parsers(&parsers, SIGKILL, "Z");
	assert_still_works();
	rig_close();
}
END_TEST

/* Then a worker that has opened its file is waiting for its parser. */
static void await_threads_asleep(void)
{
	DIR *threads = opendir("/proc/self/task");

	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (tid && tid != getpid())
			await_state(tid, "S");
	}
	ck_assert(threads && !closedir(threads));
}

START_TEST(a_crash_costs_one_image)
{
	build_libraries();
	rig_open(WITH_STACKS);

	SCOPED(drop_vector) pid_list parsers = idle_parsers_of(getpid());
	struct rig_file *file = rig_map(scratch_path("library"));

	signal_parsers(&parsers, SIGSTOP, "T");
	must(resolver_submit(rig.resolver, &file->job));
	sem_wait(&rig.entered);
	await_threads_asleep();
	signal_parsers(&parsers, SIGKILL, "Z");
	assert_problem(rig_next(), "crashed");
	ck_assert(file->uploads == 1 && file->table_size == 0);
	assert_still_works();
	rig_close();
}
END_TEST

START_TEST(a_parser_that_hangs_is_killed)
{
	build_libraries();
	rig_open(IMPATIENT);

	SCOPED(drop_vector) pid_list parsers = idle_parsers_of(getpid());

	signal_parsers(&parsers, SIGSTOP, "T");
	for (size_t i = 0; i < parsers.count; i++)
		must(resolver_submit(rig.resolver, &rig_map(scratch_path("library"))->job));
	for (size_t i = 0; i < parsers.count; i++)
		assert_problem(rig_next(), "got nowhere for 3 s");
	vector_for_each(pid, &parsers)
		await_state(*pid, "");
	assert_still_works();
	rig_close();
}
END_TEST

static void submit_hanging(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct rig_file *file = rig_map(scratch_path("library"));

		file->hangs = true;
		must(resolver_submit(rig.resolver, &file->job));
	}
	for (size_t i = 0; i < count; i++)
		sem_wait(&rig.entered);
}

START_TEST(a_hung_file_system_holds_up_no_other_job)
{
	build_libraries();
	rig_open((struct resolver_options){ .patience_ns = 30 * NS_PER_S });
	submit_hanging(2);
	assert_still_works();
	for (int i = 0; i < 2; i++) {
		sem_post(&rig.thaw);
		assert_names(rig_next(), "hidden");
	}
	rig_close();
}
END_TEST

START_TEST(a_hung_job_gets_one_result_and_does_not_block_the_end)
{
	build_libraries();
	rig_open(IMPATIENT);
	submit_hanging(5);
	for (int i = 0; i < 5; i++)
		assert_problem(rig_next(), "check that its file system responds");
	sem_post(&rig.thaw);
	assert_still_works();
	ck_assert(!resolver_close(rig.resolver));
}
END_TEST

START_TEST(urgent_jobs_go_first)
{
	static const int order[] = { 1, 2, 0 };
	struct rig_file *files[ARRAY_SIZE(order)];

	build_libraries();
	rig_open((struct resolver_options){ .patience_ns = 100000 * NS_PER_S });
	submit_hanging(2);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		files[i] = rig_map(scratch_path("library"));
		files[i]->job.urgent = i == 1;
		must(resolver_submit(rig.resolver, &files[i]->job));
	}
	resolver_hurry(rig.resolver, files[2]->job.owner);
	sem_post(&rig.thaw);
	resolver_result_free(rig_next());
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		SCOPED(drop_result) struct resolver_result *result = rig_next();

		ck_assert_uint_eq(result->owner, files[order[i]]->job.owner);
	}
	sem_post(&rig.thaw);
	resolver_result_free(rig_next());
	rig_close();
}
END_TEST

START_TEST(parsers_hold_no_stream_and_are_not_waited_for)
{
	int stream[2];
	char byte;

	ck_assert_int_eq(pipe(stream), 0);
	dup2(stream[1], STDIN_FILENO);
	rig_open(WITH_STACKS);

	SCOPED(drop_vector) pid_list parsers = idle_parsers_of(getpid());

	close(stream[1]);
	close(STDIN_FILENO);
	ck_assert_int_eq(read(stream[0], &byte, 1), 0);
	ck_assert(wait(NULL) == -1 && errno == ECHILD);
	vector_for_each(pid, &parsers) {
		ck_assert_str_eq(status_of(*pid, "\nCapPrm:\t"), "0000000000000000");
		ck_assert_str_eq(status_of(*pid, "\nSeccomp:\t"), "2");
		ck_assert_int_ne(*status_of(*pid, "\nUid:\t"), '0');
		ck_assert_int_ne(getpgid(*pid), getpgrp());
	}
	rig_close();
	vector_for_each(pid, &parsers)
		await_state(*pid, "");
}
END_TEST

START_TEST(parsers_die_with_a_recorder_that_is_killed)
{
	int opened[2];
	char byte;

	scratch_dir();
	ck_assert_int_eq(pipe(opened), 0);

	pid_t recorder = fork();

	if (!recorder) {
		rig_open(WITH_STACKS);
		close(opened[1]);
		pause();
	}
	close(opened[1]);
	ck_assert_int_eq(read(opened[0], &byte, 1), 0);

	SCOPED(drop_vector) pid_list all = idle_parsers_of(recorder);

	ck_assert(vector_push(&all, spawner_of(recorder)));
	signal_parsers(&all, SIGSTOP, "T");
	kill(recorder, SIGKILL);
	waitpid(recorder, NULL, 0);
	vector_for_each(pid, &all)
		await_state(*pid, "Z");
}
END_TEST

START_TEST(a_host_may_refuse_every_kind_of_confinement)
{
	static const int calls[] = { SCMP_SYS(seccomp),	  SCMP_SYS(setresuid),
				     SCMP_SYS(setresgid), SCMP_SYS(setgroups),
				     SCMP_SYS(capset),	  SCMP_SYS(close_range),
				     SCMP_SYS(openat2) };
	scmp_filter_ctx host = seccomp_init(SCMP_ACT_ALLOW);

	build_libraries();
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		ck_assert(!seccomp_rule_add(host, SCMP_ACT_ERRNO(EPERM), calls[i], 0));
	ck_assert(!seccomp_load(host));
	seccomp_release(host);
	rig_open(WITH_STACKS);
	assert_still_works();
	rig_close();
}
END_TEST

START_TEST(a_limit_on_file_size_costs_no_names)
{
	rig_open(WITH_STACKS);

	SCOPED(drop_vector) pid_list parsers = idle_parsers_of(getpid());
	struct rig_file *file = rig_map("/proc/self/exe");

	/* Their successors inherit it. */
	ck_assert(!prlimit(spawner_of(getpid()), RLIMIT_FSIZE, &(struct rlimit){ 100, 100 }, NULL));
	signal_parsers(&parsers, SIGKILL, "Z");
	assert_names(rig_run(file->job, RESOLVER_LOAD_FILE), "resolver_submit");
	ck_assert_uint_gt(file->table_size, 100);
	rig_close();
}
END_TEST

static bool maps(size_t size, int protection, int flags)
{
	return mmap(NULL, size, protection, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) !=
	       MAP_FAILED;
}

/* The number of the first thing that the sandbox gets wrong, or 0. */
static int try_sandbox(void)
{
	const bool right[] = {
		open("/dev/null", O_RDONLY) < 0,
		socket(AF_UNIX, SOCK_STREAM, 0) < 0,
		syscall(SYS_getpid) < 0,
		!maps(MIB, PROT_READ | PROT_EXEC, MAP_PRIVATE),
		!maps(MIB, PROT_READ | PROT_WRITE, MAP_SHARED),
		!maps((SANDBOX_MEMORY_LIMIT_MIB + 64) * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE),
		maps(SANDBOX_MEMORY_LIMIT_MIB / 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE),
	};

	for (size_t i = 0; i < ARRAY_SIZE(right); i++)
		if (!right[i])
			return (int)i + 1;
	return 0;
}

START_TEST(the_sandbox_refuses_files_sockets_code_and_memory)
{
	pid_t child = fork();
	int status;

	if (!child) {
		sandbox_enter();
		syscall(SYS_exit_group, try_sandbox());
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert(WIFEXITED(status));
	ck_assert_int_eq(WEXITSTATUS(status), 0);
}
END_TEST

START_TEST(a_block_that_could_change_is_refused)
{
	SCOPED(drop_fd) int unsealed = memfd_create("block", MFD_ALLOW_SEALING);
	SCOPED(drop_fd) int file = open(scratch_file("file", "x", 1), O_RDONLY);
	const int fds[] = { unsealed, file, -1 };
	struct resolver_block block = { 0 };

	must(file_write_fd(unsealed, "a memfd", "x", 1));
	ck_assert(!fcntl(unsealed, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		SCOPED(drop_error) struct error *error = block_map(fds[i], &block);

		ck_assert(error && !block.size);
	}
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("resolver");
	TCase *tests = tcase_create("resolver");

	tcase_add_test(tests, a_deleted_file_gives_identity_symbols_and_table);
	tcase_add_test(tests, a_debug_file_is_used_cached_and_embedded);
	tcase_add_test(tests, a_debug_file_that_is_a_fifo_is_not_opened);
	tcase_add_test(tests, a_file_that_cannot_be_used_gets_an_empty_table);
	tcase_add_test(tests, corrupt_files_each_get_a_result);
	tcase_add_test(tests, a_large_file_is_hashed_rightly_while_its_pages_are_shed);
	tcase_add_test(tests, the_vdso_has_names_a_table_and_contents);
	tcase_add_test(tests, a_parser_that_dies_idle_costs_nothing);
	tcase_add_test(tests, a_crash_costs_one_image);
	tcase_add_test(tests, a_parser_that_hangs_is_killed);
	tcase_add_test(tests, a_hung_file_system_holds_up_no_other_job);
	tcase_add_test(tests, a_hung_job_gets_one_result_and_does_not_block_the_end);
	tcase_add_test(tests, urgent_jobs_go_first);
	tcase_add_test(tests, parsers_hold_no_stream_and_are_not_waited_for);
	tcase_add_test(tests, parsers_die_with_a_recorder_that_is_killed);
	tcase_add_test(tests, a_host_may_refuse_every_kind_of_confinement);
	tcase_add_test(tests, a_limit_on_file_size_costs_no_names);
	tcase_add_test(tests, the_sandbox_refuses_files_sockets_code_and_memory);
	tcase_add_test(tests, a_block_that_could_change_is_refused);
	suite_add_tcase(suite, tests);
	return suite;
}
