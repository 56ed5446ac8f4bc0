// SPDX-License-Identifier: GPL-2.0-only
/* Limits, identity, capabilities and the system-call filter. */
#include "recorder/resolver_sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "recorder/resolver_block.h"

#define NOBODY 65534
#define MAX_DESCRIPTORS 32
#define STATM_DATA_FIELD 5

static void set_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, most);
	setrlimit(resource, &limit);
}

static size_t data_size(void)
{
	SCOPED(buffer_free) struct buffer statm = { 0 };
	unsigned long pages = 0;

	error_free(file_read("/proc/self/statm", KIB, &statm));

	char *at = (char *)buffer_text(&statm);

	for (int field = 0; field <= STATM_DATA_FIELD; field++)
		pages = strtoul(at, &at, 10);
	return pages * getpagesize();
}

/* The limit is on private writable memory, so that a debug file of any size can be mapped. */
static void limit_memory(size_t memory_bytes)
{
	set_limit(RLIMIT_DATA, data_size() + memory_bytes);
	set_limit(RLIMIT_CORE, 0);
}

static void drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
	const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* Without CAP_KILL, the parent could not end a parser that belongs to another user. */
	if (!syscall(SYS_capget, &header, held) && held[0].effective & CAP_TO_MASK(CAP_KILL)) {
		UNUSED bool refused = setgroups(0, NULL);

		refused = setresgid(NOBODY, NOBODY, NOBODY);
		refused = setresuid(NOBODY, NOBODY, NOBODY);
	}
	syscall(SYS_capset, &header, none);
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static int allow_calls(scmp_filter_ctx filter)
{
	static const int calls[] = {
		SCMP_SYS(read),	      SCMP_SYS(pread64),      SCMP_SYS(write),
		SCMP_SYS(lseek),      SCMP_SYS(fstat),	      SCMP_SYS(close),
		SCMP_SYS(recvmsg),    SCMP_SYS(sendmsg),      SCMP_SYS(memfd_create),
		SCMP_SYS(brk),	      SCMP_SYS(munmap),	      SCMP_SYS(mremap),
		SCMP_SYS(madvise),    SCMP_SYS(sysinfo),      SCMP_SYS(futex),
		SCMP_SYS(exit_group), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
	};
	static const int commands[] = { F_DUPFD_CLOEXEC, F_GETFD, F_ADD_SEALS };
	const struct scmp_arg_cmp no_code = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);
	int failed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
					   SCMP_A1(SCMP_CMP_EQ, commands[i], 0));
	/* This is how glibc makes fstat(). */
	failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(newfstatat), 1,
				   SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0));
	/* Shared memory would escape the limit. */
	failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 2, no_code,
				   SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0));
	return failed | seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mprotect), 1, no_code);
}

static int allow_reader_calls(scmp_filter_ctx filter)
{
	static const int calls[] = { SCMP_SYS(clock_gettime), SCMP_SYS(getrandom),
				     SCMP_SYS(uname) };
	static const int by_path[] = { SCMP_SYS(open),	SCMP_SYS(openat),   SCMP_SYS(stat),
				       SCMP_SYS(lstat), SCMP_SYS(readlink), SCMP_SYS(readlinkat) };
	int failed = allow_calls(filter);

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(by_path); i++)
		failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOENT), by_path[i], 0);
	return failed | seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOENT), SCMP_SYS(newfstatat), 1,
					 SCMP_A3(SCMP_CMP_NE, AT_EMPTY_PATH, 0));
}

/* Other calls fail rather than kill, since a newer libc may try one that it can do without. */
static bool filter_system_calls(int (*allow)(scmp_filter_ctx filter))
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	bool is_loaded = filter && !allow(filter) && !seccomp_load(filter);

	seccomp_release(filter);
	return is_loaded;
}

bool sandbox_give_up_privileges(size_t memory)
{
	pid_t parent = getppid();

	limit_memory(memory);
	drop_privileges();

	/* A change of user would have cleared it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	return geteuid();
}

void sandbox_enter(void)
{
	sandbox_give_up_privileges(SANDBOX_MEMORY_LIMIT_MIB * MIB);
	set_limit(RLIMIT_FSIZE, BLOCK_MAX_SIZE);
	set_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS);
	filter_system_calls(allow_calls);
}

bool sandbox_enter_reader(size_t memory_bytes)
{
	limit_memory(memory_bytes);
	set_limit(RLIMIT_FSIZE, memory_bytes);
	drop_privileges();
	return filter_system_calls(allow_reader_calls);
}
