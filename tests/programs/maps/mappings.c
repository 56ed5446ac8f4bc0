// SPDX-License-Identifier: GPL-2.0-only
/* MAP records, pinned files and the scan. ./other is a program to execute, of any word size. */
#include "rig.h"

#include <pthread.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define MAX_FILES 32768

static void follow_self(void)
{
	open_session(0, getpid(), 0);
}

static bool has_text(uint32_t file, const char *text)
{
	char found[64] = "";
	int fd = open_file(file);

	EXPECT(read(fd, found, sizeof(found) - 1) > 0 && !close(fd));
	return !strcmp(found, text);
}

static void a_file_is_described(void)
{
	int fd = create_file("/mnt/a b", "text");
	const struct hprof_map *map;
	struct stat status;
	void *data, *code;

	follow_self();
	data = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
	code = map_code(fd, 2 * PAGE);
	map = await_map(code);
	EXPECT(!map_at(data) && !fstat(fd, &status));
	EXPECT(map->start == (uintptr_t)code && map->end == map->start + PAGE);
	EXPECT(map->offset == 2 * PAGE && map->file_size == 4 * PAGE && !map->record.flags);
	EXPECT(map->file_mtime_ns ==
	       status.st_mtim.tv_sec * 1000000000ULL + status.st_mtim.tv_nsec);
	EXPECT(map->file >= HPROF_FILE_FIRST && !strcmp(path_of(map), "/mnt/a b"));
}

static void mprotect_and_mremap_are_mappings(void)
{
	char *code = mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE, create_file("/mnt/a", "a"), 0);
	char *target = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct hprof_map before, after;

	follow_self();
	EXPECT(!mprotect(code + PAGE, PAGE, PROT_READ | PROT_EXEC));
	before = *await_map(code + PAGE);
	EXPECT(before.offset == PAGE && before.end - before.start == PAGE);
	after = *await_map(mremap(code + PAGE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target));
	EXPECT(after.start == (uintptr_t)target && after.offset == PAGE &&
	       after.file == before.file);
}

static void anonymous_memory_and_devices_are_no_files(void)
{
	int zero = open("/dev/zero", O_RDWR);
	const struct {
		int flags, fd;
	} kinds[] = { { MAP_PRIVATE | MAP_ANONYMOUS, -1 },
		      { MAP_SHARED | MAP_ANONYMOUS, -1 },
		      { MAP_PRIVATE, zero },
		      { MAP_SHARED, zero } };

	follow_self();
	for (size_t i = 0; i < COUNT(kinds); i++) {
		void *code =
			mmap(NULL, PAGE, PROT_READ | PROT_EXEC, kinds[i].flags, kinds[i].fd, 0);

		EXPECT(await_map(code)->file == HPROF_FILE_NONE);
	}
}

static void exec_maps_its_program_and_its_vdso(void)
{
	uint32_t program = 0, vdso = 0, expected;
	char identity[5];
	pid_t child;

	EXPECT(read(open("other", O_RDONLY), identity, sizeof(identity)) == sizeof(identity));
	expected = identity[4] == 1 ? HPROF_FILE_VDSO32 : HPROF_FILE_VDSO;
	follow_self();
	child = fork();
	if (!child)
		_exit(execl("other", "other", NULL));
	await_child(child);
	EXPECT(!ioctl(rig.device, HPROF_IOC_STOP));
	read_rings();
	for_each_record(hprof_map, map, HPROF_RECORD_MAP)
	{
		EXPECT(map->pid == (uint32_t)child);
		if (!strcmp(path_of(map), "/lab/other"))
			program = map->file;
		if (!strcmp(path_of(map), "[vdso]"))
			vdso = map->file;
	}
	EXPECT(open_file(program) >= 0 && vdso == expected);
}

static void a_deleted_file_opens_read_only(void)
{
	int fd = create_file("/mnt/a", "gone"), opened;
	const struct hprof_map *map;

	follow_self();
	EXPECT(!unlink("/mnt/a"));
	map = await_map(map_code(fd, 0));
	EXPECT(!munmap((void *)map->start, PAGE) && !close(fd));
	EXPECT(!strcmp(path_of(map), "/mnt/a") && has_text(map->file, "gone"));
	opened = open_file(map->file);
	EXPECT((fcntl(opened, F_GETFL) & O_ACCMODE) == O_RDONLY);
	EXPECT(fcntl(opened, F_GETFD) == FD_CLOEXEC);

	create_file("/mnt/b (deleted)", "here");
	visit("/mnt/b (deleted)");
}

static void a_number_means_one_content(void)
{
	int fd = create_file("/mnt/a", "old");
	struct stat before, now;
	struct timespec times[2];
	uint32_t first;

	follow_self();
	first = visit("/mnt/a").file;
	EXPECT(visit("/mnt/a").file == first && !fstat(fd, &before));

	/* As `cp -p` does. File times move only with the kernel's tick. */
	EXPECT(pwrite(fd, "new", 3, 0) == 3);
	times[0] = times[1] = before.st_mtim;
	EVENTUALLY(!futimens(fd, times) && !fstat(fd, &now) &&
		   now.st_ctim.tv_nsec != before.st_ctim.tv_nsec);
	EXPECT(visit("/mnt/a").file != first);
}

static void a_pin_lasts_until_its_release(void)
{
	struct hprof_map map;

	close(create_file("/mnt/a", "a"));
	follow_self();
	map = visit("/mnt/a");
	REFUSED(umount("/mnt"), EBUSY);
	EXPECT(!release_file(map.file, map.record.time_ns - 1) && has_text(map.file, "a"));
	EXPECT(!release_file(map.file, map.record.time_ns));
	REFUSED(open_file(map.file), ESTALE);

	EXPECT(visit("/mnt/a").file == map.file && has_text(map.file, "a"));
	EXPECT(!release_file(map.file, UINT64_MAX) && !umount("/mnt"));

	REFUSED(open_file(map.file + 1), ENOENT);
	REFUSED(open_file(HPROF_FILE_VDSO), ENOENT);
	REFUSED(release_file(HPROF_FILE_NONE, 1), ENOENT);
}

static void closing_the_session_unpins(void)
{
	close(create_file("/mnt/a", "a"));
	follow_self();
	visit("/mnt/a");
	REFUSED(umount("/mnt"), EBUSY);
	EXPECT(!close(rig.device) && !umount("/mnt"));
}

static void a_pin_keeps_no_lock_and_no_right_to_write(void)
{
	int fd = create_file("/mnt/a", "a");
	void *code;

	follow_self();
	code = map_code(fd, 0);
	await_map(code);
	EXPECT(!flock(fd, LOCK_EX) && !munmap(code, PAGE) && !close(fd));
	EXPECT(!flock(open("/mnt/a", O_RDONLY), LOCK_EX | LOCK_NB));
	REFUSED(execl("/mnt/a", "a", NULL), ENOEXEC); /* not ETXTBSY */
}

static void a_lost_record_leaves_no_pin(void)
{
	int fd = create_file("/mnt/a", "a"), self = open("/proc/self/exe", O_RDONLY);
	bool gap = false;

	open_session(0, getpid(), HPROF_MIN_RING_BYTES);
	for (size_t i = 0; i < HPROF_MIN_RING_BYTES / sizeof(struct hprof_map); i++)
		munmap(map_code(self, 0), PAGE);
	EXPECT(!munmap(map_code(fd, 0), PAGE) && !close(fd));
	EVENTUALLY(!umount("/mnt"));
	read_rings();
	for_each_record(hprof_task, task, HPROF_RECORD_GAP) gap = true;
	EXPECT(gap);
}

static void an_overlay_has_its_own_path_and_the_contents_underneath(void)
{
	static const char *const folders[] = { "lower", "upper", "work", "merged" };
	struct hprof_map below, above;

	EXPECT(!chdir("/mnt"));
	for (size_t i = 0; i < COUNT(folders); i++)
		mkdir(folders[i], 0755);
	close(create_file("lower/a", "below"));
	EXPECT(!mount("none", "merged", "overlay", 0,
		      "lowerdir=lower,upperdir=upper,workdir=work"));
	follow_self();
	below = visit("/mnt/merged/a");
	EXPECT(has_text(below.file, "below"));
	close(create_file("merged/a", "above"));
	above = visit("/mnt/merged/a");
	EXPECT(above.file != below.file && !unlink("merged/a") && has_text(above.file, "above"));
	EXPECT(!release_file(below.file, UINT64_MAX) && !release_file(above.file, UINT64_MAX));
	EXPECT(!umount("merged"));
}

static void *map_as_new_file(int fd, void *address)
{
	static struct timespec times[2];

	times[1].tv_sec++;
	EXPECT(!futimens(fd, times));
	return mmap(address, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0);
}

static void files_are_bounded_and_released_ones_make_room(void)
{
	int fd = create_file("/mnt/a", "a");
	void *code = map_code(fd, 0);
	uint32_t first, last;

	open_session(0, getpid(), 8 << 20);
	first = await_map(map_as_new_file(fd, code))->file;
	for (int i = 1; i < MAX_FILES; i++)
		map_as_new_file(fd, code);
	last = await_map(code)->file;
	EXPECT(last == first + MAX_FILES - 1);
	EXPECT(await_map(map_as_new_file(fd, code))->file == HPROF_FILE_UNTRACKED);

	EXPECT(!release_file(first, UINT64_MAX));
	EVENTUALLY(await_map(map_as_new_file(fd, code))->file == last + 1);
	REFUSED(open_file(first), ENOENT);
	EXPECT(has_text(first + 1, "a"));
}

static void *rest(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static int count_names(uint16_t type, pid_t pid)
{
	int count = 0;

	for_each_record(hprof_name, name, type) count +=
		name->pid == (uint32_t)pid && name->record.flags == HPROF_RECORD_SCANNED;
	return count;
}

static int count_maps(pid_t pid)
{
	int count = 0;

	for_each_record(hprof_map, map, HPROF_RECORD_MAP) count += map->pid == (uint32_t)pid;
	return count;
}

static void a_scan_spans_calls_and_agrees_with_proc(void)
{
	enum {
		THREADS = 2700,
		MAPPINGS = 3000
	};
	int fd = create_file("/mnt/a", "a"), listed = 0;
	char *stacks = malloc(THREADS * PAGE), line[512], rights[5];
	const struct hprof_map *map;
	unsigned long start, end, offset;
	FILE *proc;

	for (int i = 1; i < THREADS; i++)
		EXPECT(clone((int (*)(void *))(void *)pause, stacks + i * PAGE,
			     CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES, NULL) > 0);
	for (int i = 0; i < MAPPINGS; i++)
		map_code(fd, PAGE);
	open_session(HPROF_CONFIG_STACKS, getpid(), 0);
	EXPECT(scan(0) > 3 && count_names(HPROF_RECORD_EXEC, getpid()) == 1);
	EXPECT(count_names(HPROF_RECORD_NAME, getpid()) == THREADS);
	EXPECT(!count_names(HPROF_RECORD_EXEC, 1));

	proc = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof(line), proc)) {
		EXPECT(sscanf(line, "%lx-%lx %4s %lx", &start, &end, rights, &offset) == 4);
		if (rights[2] != 'x' || strstr(line, "[vsyscall]"))
			continue;
		listed++;
		if (strstr(line, "/mnt/a") && listed % 100)
			continue;
		map = map_at((void *)start);
		EXPECT(map && map->start == start && map->end == end && map->offset == offset);
		EXPECT(strstr(line, path_of(map)));
	}
	EXPECT(listed > MAPPINGS && count_maps(getpid()) == listed);
}

static bool is_zombie(pid_t pid)
{
	char path[32], state = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "r");
	EXPECT(fscanf(file, "%*d %*s %c", &state) == 1 && !fclose(file));
	return state == 'Z';
}

static void a_scan_finds_every_process(void)
{
	pid_t children[300], zombie, headless;
	pthread_t thread;
	int own;

	for (size_t i = 0; i < COUNT(children); i++)
		if (!(children[i] = fork()))
			rest((void *)(long)prctl(PR_SET_PDEATHSIG, SIGKILL));
	if (!(zombie = fork()))
		_exit(0);
	if (!(headless = fork())) {
		pthread_create(&thread, NULL, rest, NULL);
		syscall(SYS_exit, 0);
	}
	EVENTUALLY(is_zombie(zombie) && is_zombie(headless));

	open_session(HPROF_CONFIG_STACKS, 0, 0);
	EXPECT(scan(0) > 1);
	kill(headless, SIGKILL);
	own = count_maps(getpid());
	for (size_t i = 0; i < COUNT(children); i++)
		EXPECT(count_names(HPROF_RECORD_EXEC, children[i]) == 1 &&
		       count_maps(children[i]) == own);
	EXPECT(own && count_maps(headless) == own && !count_names(HPROF_RECORD_EXEC, zombie));
	EXPECT(count_names(HPROF_RECORD_NAME, 2) == 1 && !count_maps(2)); /* kthreadd */

	scan(children[7]);
	EXPECT(count_maps(children[7]) == own && !count_maps(children[8]));
	EXPECT(scan(UINT32_MAX) == 1 && !rig.used);
}

static void a_scan_refuses_a_bad_buffer(void)
{
	struct hprof_scan request = { .size = sizeof(request), .capacity = HPROF_MIN_READ };

	follow_self();
	REFUSED(ioctl(rig.device, HPROF_IOC_SCAN, &request), EFAULT);
	request.buffer = (uintptr_t)rig.log;
	request.capacity--;
	REFUSED(ioctl(rig.device, HPROF_IOC_SCAN, &request), EINVAL);
	request.capacity++;
	request.next_pid = getpid();
	request.next_thread = request.next_address = UINT64_MAX;
	EXPECT(!ioctl(rig.device, HPROF_IOC_SCAN, &request) && request.done && !request.used);
}

int main(int argc, char **argv)
{
	static const struct check checks[] = {
		CHECK(a_file_is_described),
		CHECK(mprotect_and_mremap_are_mappings),
		CHECK(anonymous_memory_and_devices_are_no_files),
		CHECK(exec_maps_its_program_and_its_vdso),
		CHECK(a_deleted_file_opens_read_only),
		CHECK(a_number_means_one_content),
		CHECK(a_pin_lasts_until_its_release),
		CHECK(closing_the_session_unpins),
		CHECK(a_pin_keeps_no_lock_and_no_right_to_write),
		CHECK(a_lost_record_leaves_no_pin),
		CHECK(an_overlay_has_its_own_path_and_the_contents_underneath),
		CHECK(files_are_bounded_and_released_ones_make_room),
		CHECK(a_scan_spans_calls_and_agrees_with_proc),
		CHECK(a_scan_finds_every_process),
		CHECK(a_scan_refuses_a_bad_buffer),
	};

	return run_checks(checks, COUNT(checks), argv + 1);
}
