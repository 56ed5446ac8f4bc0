// SPDX-License-Identifier: GPL-2.0-only
/* Each check runs hprof record as a user would, into a file in memory. */
#include "cmd/doctor_self_test.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "profile/ledger.h"
#include "profile/load.h"

#define FREQUENCY_HZ "1000"
#define MIN_SAMPLES 100

/* A share may be off by this many points, and by as many standard errors as chance never gives. */
#define SHARE_POINTS 2
#define SHARE_ERRORS 5

/* A thread's CPU time and a sampling clock differ over interrupts and a hypervisor's time. */
#define TOTAL_PERCENT 20

/* Starting and ending the workload's process is not under any of its parts. */
#define OTHER_PERCENT 10

enum witness {
	WITNESS_NONE,
	WITNESS_CPU_TIME,
	WITNESS_INSTRUCTIONS,
};

static const struct {
	const char *name;
	enum witness witness;
} events[SELF_TEST_EVENTS] = {
	{ "cpu-clock", WITNESS_CPU_TIME },
	{ "cycles", WITNESS_NONE },
	{ "instructions:u", WITNESS_INSTRUCTIONS },
};

const char *const check_results[CHECK_RESULTS] = { "passed", "failed", "skipped" };

/* Files in memory. */
struct run_files {
	int recording, account, messages;
};

static void run_files_close(struct run_files *files)
{
	drop_fd(&files->recording);
	drop_fd(&files->account);
	drop_fd(&files->messages);
}

static struct error *recorder_failed(int messages, int status)
{
	SCOPED(buffer_free) struct buffer said = { 0 };

	lseek(messages, 0, SEEK_SET);
	TRY(file_read_fd(messages, "the recorder's messages", MIB, &said));
	if (WIFSIGNALED(status))
		return error_new("the recorder died: %s", strsignal(WTERMSIG(status)));

	const char *text = buffer_text(&said);

	return error_new("the recorder exited with %d: %.*s", WEXITSTATUS(status),
			 (int)strcspn(text, "\n"), text);
}

static struct error *record(const struct check *check, const struct run_files *files,
			    const char *output)
{
	SCOPED(drop_memory) char *self = realpath("/proc/self/exe", NULL);
	const char *const words[] = { self,	"record",	 "--source", check->source->name,
				      "-e",	check->event,	 "-F",	     FREQUENCY_HZ,
				      "-gqo",	output,		 "--",	     self,
				      "doctor", WORKLOAD_OPTION, NULL };
	posix_spawn_file_actions_t actions;
	int status;
	pid_t pid;

	if (!self)
		return error_os(errno, "cannot find hprof's own file through /proc");

	/* The user's cache is for the user's programs, and an ignored SIGCHLD leaves no status. */
	TRY_ALLOC(!setenv("HPROF_CACHE_SIZE", "0", true) && !unsetenv("HPROF_UPLOAD"));
	signal(SIGCHLD, SIG_DFL);
	TRY_ALLOC(!posix_spawn_file_actions_init(&actions));

	int code = posix_spawn_file_actions_adddup2(&actions, files->account, STDOUT_FILENO);

	code = code ?: posix_spawn_file_actions_adddup2(&actions, files->messages, STDERR_FILENO);
	code = code ?: posix_spawn(&pid, self, &actions, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (code)
		return error_os(code, "cannot run %s", self);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_os(errno, "cannot wait for the recorder");
	return status ? recorder_failed(files->messages, status) : NULL;
}

/* The part that a stack runs through, or -1. */
static int part_of(const struct profile *profile, uint32_t node)
{
	for (; node; node = profile->nodes.items[node].parent) {
		const struct profile_frame *frame =
			&profile->frames.items[profile->nodes.items[node].frame];
		const char *symbol =
			profile->functions.items[profile_scopes_of(profile, frame)->function]
				.symbol;

		for (int part = 0; symbol && part < WORKLOAD_PARTS; part++)
			if (!strcmp(symbol, workload_parts[part].symbol))
				return part;
	}
	return -1;
}

static struct error *measure(const char *path, struct measurement *found)
{
	SCOPED(profile_free) struct profile profile = { 0 };
	uint64_t weights[WORKLOAD_PARTS] = { 0 };

	TRY(profile_load(&profile, path, &(struct load_options){ 0 }));
	interned_for_each(warning, &profile.warnings)
		return error_new("%s", warning->text);
	interned_for_each(cost, &profile.costs) {
		if (cost->is_copy)
			continue;

		int part = part_of(&profile, cost->node);

		found->samples += cost->amount.samples;
		*(part < 0 ? &found->other_weight : &weights[part]) += cost->amount.weight;
	}
	for (int part = 0; part < WORKLOAD_PARTS; part++)
		found->weight += weights[part];
	for (int part = 0; part < WORKLOAD_PARTS; part++)
		found->percents[part] = percent_of(weights[part], found->weight);
	found->ledger = profile_ledger(&profile, 0);
	return NULL;
}

static struct error *judge_ledger(const struct measurement *found)
{
	const struct hprof_ledger *ledger = &found->ledger;
	const bool is_healthy = ledger_lost_only_a_trace(ledger);

	for (int cause = 0; cause < LOSS_KINDS && !is_healthy; cause++)
		if (ledger->lost[cause] && ledger->lost[cause] != HPROF_UNKNOWN &&
		    cause != HPROF_LOSS_STOPPED)
			return error_new("%llu samples were lost: %s", ledger->lost[cause],
					 loss_names[cause].cause);
	if (!ledger_balances(ledger))
		return error_new("the ledger does not add up to its %llu overflows",
				 ledger->overflows);
	if (ledger->stored != found->samples)
		return error_new("the ledger has %llu samples, and the file %" PRIu64,
				 ledger->stored, found->samples);
	return NULL;
}

struct error *self_test_judge(const struct measurement *found)
{
	double outside = percent_of(found->other_weight, found->weight + found->other_weight);

	if (found->samples < MIN_SAMPLES)
		return error_new("fewer than %d samples arrived", MIN_SAMPLES);
	TRY(judge_ledger(found));
	if (outside > OTHER_PERCENT)
		return error_new("%.0f%% of the weight is on stacks that miss the workload",
				 outside);
	for (int part = 0; part < WORKLOAD_PARTS; part++) {
		double expected = workload_parts[part].percent;
		double error = sqrt(expected * (100 - expected) / (double)found->samples);

		if (fabs(found->percents[part] - expected) > SHARE_POINTS + SHARE_ERRORS * error)
			return error_new("a share of %.0f%% came out as %.1f%%", expected,
					 found->percents[part]);
	}
	if (found->witness != HPROF_UNKNOWN &&
	    fabs(percent_of(found->weight, found->witness) - 100) > TOTAL_PERCENT)
		return error_new("the weights add up to %" PRIu64 ", and should to %" PRIu64,
				 found->weight, found->witness);
	return NULL;
}

static struct error *examine(struct check *check, enum witness witness)
{
	SCOPED(run_files_close)
	struct run_files files = {
		.recording = memfd_create("recording", 0),
		.account = memfd_create("account", MFD_CLOEXEC),
		.messages = memfd_create("messages", MFD_CLOEXEC),
	};
	struct workload_account account;
	char path[32];

	if (files.recording < 0 || files.account < 0 || files.messages < 0)
		return error_os(errno, "cannot create a file in memory");
	snprintf(path, sizeof(path), "/proc/self/fd/%d", files.recording);
	TRY(record(check, &files, path));
	if (pread(files.account, &account, sizeof(account), 0) != sizeof(account))
		return error_new("the workload did not run to its end");
	TRY(measure(path, &check->found));
	check->found.witness = HPROF_UNKNOWN;
	if (witness == WITNESS_CPU_TIME)
		check->found.witness =
			check->offer.samples_kernel ? account.cpu_ns : account.user_ns;
	if (witness == WITNESS_INSTRUCTIONS)
		check->found.witness = account.instructions;
	check->measured = true;
	return self_test_judge(&check->found);
}

struct check self_test_run(unsigned int index)
{
	struct check check = {
		.source = &source_kinds[index / SELF_TEST_EVENTS],
		.event = events[index % SELF_TEST_EVENTS].name,
		.result = CHECK_SKIPPED,
	};

	check.reason = source_probe(check.source, check.event, &check.offer);
	if (check.reason)
		return check;
	check.reason = examine(&check, events[index % SELF_TEST_EVENTS].witness);
	check.result = check.reason ? CHECK_FAILED : CHECK_PASSED;
	return check;
}
