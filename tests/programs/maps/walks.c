// SPDX-License-Identifier: GPL-2.0-only
/*
 * Table uploads and the walk in the handler. The code that is sampled is a loop in a file of its
 * own, which runs on whatever stack pointer it is given. Its table says that every frame is FRAME
 * bytes and ends with the return address, so a check can lay out any stack as an array.
 */
#include "rig.h"

#include <hprof/unwind_table.h>

#define FRAME 16
#define TABLE_PAGES 5 /* an odd number keeps the table free of padding */
#define SAMPLES 4
#define TABLE_MIB "/sys/module/hprof/parameters/table_mib"

/* spin(sp, turns) */
#ifdef __aarch64__
asm(".pushsection .rodata\n.balign 4\nspin_code: mov x2, sp\nmov sp, x0\n"
    "spin_loop: subs x1, x1, 1\nb.ne spin_loop\n"
    "spin_done: mov sp, x2\nret\nspin_end:\n.popsection");
#else
asm(".pushsection .rodata\nspin_code: mov %rsp, %rdx\nmov %rdi, %rsp\n"
    "spin_loop: dec %rsi\njnz spin_loop\n"
    "spin_done: mov %rdx, %rsp\nret\nspin_end:\n.popsection");
#endif
__attribute__((visibility("hidden"))) extern const char spin_code[], spin_loop[], spin_done[],
	spin_end[];

struct table {
	struct hprof_unwind_table head;
	uint32_t pages[TABLE_PAGES + 1], rows[1];
	struct hprof_unwind_rule rule;
	struct hprof_unwind_op ops[4];
};

struct frame {
	uint64_t unused, return_address;
};

/* A sample in the loop, as the recorder would see it. */
struct seen {
	const struct hprof_sample *sample;
	const struct hprof_stack_copy *copy;
	uint64_t frames[2 * HPROF_MAX_USER_FRAMES]; /* root first */
	uint32_t count;
};

static char *code;
static uint32_t code_file;
static struct seen remembered, seen;

static struct table table_for_frames(int32_t size)
{
	return (struct table){
		.head = { HPROF_UNWIND_MAGIC, HPROF_UNWIND_NATIVE, 0, TABLE_PAGES, 1, 1, 4 },
		.pages = { 0, 1, 1, 1, 1, 1 },
		.rule.summary = { size, -8, 0, HPROF_UNWIND_BY_SP,
				  hprof_unwind_sp_number(HPROF_UNWIND_NATIVE), 0, 1 },
		.ops = { { -8, HPROF_UNWIND_LOAD, HPROF_UNWIND_PC, HPROF_UNWIND_CFA } },
	};
}

static int upload(uint32_t file, const void *table, uint64_t size)
{
	struct hprof_upload request = { sizeof(request), file, (uintptr_t)table, size };

	return ioctl(rig.device, HPROF_IOC_UPLOAD_TABLE, &request);
}

static void upload_table(uint32_t file, struct table table)
{
	EXPECT(!upload(file, &table, hprof_unwind_table_size(&table.head)));
}

/* Notes a sample, and says whether it is one of this process in the loop. */
static bool take(const struct hprof_sample *sample)
{
	const uint64_t *frames = (const uint64_t *)sample->frames + sample->kernel_frames;
	bool copied = sample->record.flags & HPROF_SAMPLE_COPY;
	uint64_t pc;

	if (copied) {
		seen.count = 0;
		seen.copy = (const void *)(frames + sample->user_frames);
		EXPECT(!sample->kept_frames);
	} else if (sample->user_frames + sample->kept_frames) {
		EXPECT(sample->kept_frames <= remembered.count);
		remembered.count = sample->kept_frames;
		for (int i = sample->user_frames; i--;)
			remembered.frames[remembered.count++] = frames[i];
		seen = remembered;
	} else {
		return false;
	}
	seen.sample = sample;
	pc = sample->user_frames ? frames[0] : copied ? seen.copy->pc : seen.frames[seen.count - 1];
	return !sample->kernel_frames &&
	       pc - (uintptr_t)code - (spin_loop - spin_code) < (size_t)(spin_done - spin_loop);
}

static void catch_up(void)
{
	read_rings();
	for_each_record(hprof_sample, sample, HPROF_RECORD_SAMPLE) take(sample);
}

/* Replaces the code by that of a new file, at the same address if there was one. */
static void load_code(void)
{
	int fd = memfd_create("code", 0), fixed = code ? MAP_FIXED : 0;

	EXPECT(write(fd, spin_code, spin_end - spin_code) > 0 && !ftruncate(fd, 2 * PAGE));
	code = mmap(code, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | fixed, fd, 0);
	EVENTUALLY((catch_up(), map_at(code)));
	code_file = map_at(code)->file;
	close(fd);
}

static void begin(uint32_t ring_bytes)
{
	open_session(HPROF_CONFIG_STACKS, getpid(), ring_bytes);
	scan(0);
	for_each_record(hprof_map, map, HPROF_RECORD_MAP) upload(map->file, NULL, 0);
	load_code();
	EXPECT(!ioctl(rig.device, HPROF_IOC_START));
}

static void begin_with_table(void)
{
	begin(0);
	upload_table(code_file, table_for_frames(FRAME));
}

static void spin(const void *sp)
{
	((void (*)(const void *, long))code)(sp, 300000);
}

/* Runs on a stack until there are enough samples, each of which must satisfy @condition. */
#define SAMPLE(sp, condition)                                                     \
	for (int taken = 0, tries = 0; taken < SAMPLES; tries++) {                \
		EXPECT(tries < 100 * PATIENCE);                                   \
		spin(sp);                                                         \
		read_rings();                                                     \
		for_each_record(hprof_sample, sample,                             \
				HPROF_RECORD_SAMPLE) if (take(sample) && ++taken) \
			EXPECT(condition);                                        \
	}

#define ENDS(reason, frames) (!seen.copy && sample->stop == (reason) && seen.count == (frames))

/* The loop's frame, and callers at different addresses up to a root. */
static struct frame *lay_stack(size_t frames)
{
	struct frame *stack = mmap(NULL, (frames * FRAME / PAGE + 1) * PAGE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i + 1 < frames; i++)
		stack[i].return_address = (uintptr_t)code + 101 + i % 1000;
	stack[frames - 1].return_address = 0;
	return stack;
}

static bool frames_match(const struct frame *stack)
{
	for (uint32_t i = 1; i < seen.count; i++)
		if (seen.frames[seen.count - 1 - i] != stack[i - 1].return_address - 1)
			return false;
	return true;
}

static void a_stack_is_copied_until_its_table_comes(void)
{
	struct frame *stack;

	begin(0);
	stack = lay_stack(500);
	SAMPLE(stack, seen.copy && sample->stop == HPROF_STOP_NO_TABLE &&
			      seen.copy->address == (uintptr_t)stack &&
			      seen.copy->size >= 500 * FRAME &&
			      !memcmp(seen.copy->bytes, stack, 500 * FRAME));
	upload_table(code_file, table_for_frames(FRAME));
	SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 500) && frames_match(stack));

	load_code();
	EXPECT(!upload(code_file, NULL, 0));
	SAMPLE(stack, ENDS(HPROF_STOP_NO_TABLE, 1));
}

static void a_copy_starts_after_an_untouched_page(void)
{
	struct frame *stack;

	begin(0);
	stack = lay_stack(500);
	EXPECT(!madvise(stack, PAGE, MADV_DONTNEED));
	SAMPLE(stack + 1, seen.copy && seen.copy->address == (uintptr_t)stack + PAGE &&
				  seen.copy->size >= PAGE);
}

static void a_copy_has_untouched_pages_as_zeros(void)
{
	struct frame *stack;
	uint8_t expected[1000 * FRAME];

	begin(0);
	stack = lay_stack(1000);
	memcpy(expected, stack, sizeof(expected));
	memset(expected + PAGE, 0, 2 * PAGE);
	EXPECT(!madvise((char *)stack + PAGE, 2 * PAGE, MADV_DONTNEED));
	SAMPLE(stack, seen.copy && seen.copy->size >= sizeof(expected) &&
			      !memcmp(seen.copy->bytes, expected, sizeof(expected)));
}

static void only_changed_frames_are_sent(void)
{
	struct frame *stack;
	bool kept = false;

	begin_with_table();
	stack = lay_stack(100);
	SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 100));
	EVENTUALLY(({
		SAMPLE(stack, (kept |= sample->user_frames <= 1, frames_match(stack)));
		kept;
	}));

	/* The same PC and SP under other callers. */
	for (int changed = 98; changed >= 0; changed -= 7) {
		stack[changed].return_address += 1000;
		SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 100) && frames_match(stack));
	}
}

static uint64_t samples_lost(void)
{
	struct hprof_read_ledger request = { .size = sizeof(request) };

	EXPECT(!ioctl(rig.device, HPROF_IOC_LEDGER, &request));
	return request.ledger.lost[HPROF_LOSS_RING_FULL];
}

static void stacks_are_right_after_a_loss(void)
{
	struct frame *stack;

	begin(HPROF_MIN_RING_BYTES);
	upload_table(code_file, table_for_frames(FRAME));
	stack = lay_stack(2000);
	while (samples_lost() < 10) {
		stack[1998].return_address ^= 1;
		spin(stack);
	}
	catch_up();
	SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 2000) && frames_match(stack));
}

static void depth_is_bounded(void)
{
	struct frame *stack;

	begin_with_table();
	stack = lay_stack(HPROF_MAX_USER_FRAMES + 2);
	SAMPLE(stack + 3, ENDS(HPROF_STOP_ROOT, HPROF_MAX_USER_FRAMES - 1));
	SAMPLE(stack, ENDS(HPROF_STOP_DEPTH, HPROF_MAX_USER_FRAMES) && frames_match(stack));
}

static void a_wild_stack_pointer_ends_the_stack(void)
{
	static const uint64_t wild[] = {
		PAGE,
		0x10001,
		0x00007ffffffff000,
		0x0000800000000000,
		0x0000fffffffffff4,
		0x0040000000000000,
		0x8000000000000000,
		0xdeadbeefdeadbeef,
		0xffff000000100000,
		0xffff800080010000,
		0xffff888000100000,
		0xffffffff81000000,
		0xffffffffff600000,
		0xfffffffffffffff0,
	};

	begin_with_table();
	for (size_t i = 0; i < COUNT(wild); i++)
		SAMPLE((void *)wild[i], ENDS(HPROF_STOP_UNREADABLE, 1));
	load_code();
	for (size_t i = 0; i < COUNT(wild); i++)
		SAMPLE((void *)wild[i], seen.copy && (!seen.copy->size || wild[i] >> 48 == 0));
}

static void a_wild_return_address_ends_the_stack(void)
{
	struct frame *stack;

	begin_with_table();
	stack = lay_stack(10);
	stack[4].return_address = 0x1235;
	SAMPLE(stack, ENDS(HPROF_STOP_NO_MAPPING, 6) && seen.frames[0] == 0x1234);
}

static void a_page_that_is_not_in_memory_ends_the_stack(void)
{
	struct frame *stack;

	begin_with_table();
	stack = lay_stack(1000);
	EXPECT(!madvise((char *)stack + PAGE, PAGE, MADV_DONTNEED));
	SAMPLE(stack, ENDS(HPROF_STOP_UNREADABLE, PAGE / FRAME + 1));
}

/* PROT_NONE makes the same page table entries as NUMA balancing, and fork makes old ones. */
static void a_page_that_is_only_hidden_is_read(void)
{
	struct frame *stack;
	pid_t child;

	begin_with_table();
	stack = lay_stack(1000);
	child = fork();
	if (!child) {
		SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 1000));
		EXPECT(!mprotect(stack, 2 * PAGE, PROT_NONE));
		SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 1000));
		_exit(0);
	}
	await_child(child);
}

static void rules_belong_to_the_file_not_to_the_address(void)
{
	struct frame *stack;
	pid_t child;

	begin_with_table();
	stack = lay_stack(100);
	SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 100));
	child = fork();
	if (!child) {
		load_code();
		upload_table(code_file, table_for_frames(2 * FRAME));
		SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 50));
		_exit(0);
	}
	await_child(child);

	/* The child has read some of the stream. A new stack is whole. */
	stack[98].return_address++;
	remembered.count = HPROF_MAX_USER_FRAMES;
	SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 100));
}

static void thousands_of_mappings_leave_the_walk_whole(void)
{
	int fd = create_file("/mnt/a", "a");
	struct frame *stack;
	char *area;

	begin_with_table();
	stack = lay_stack(100);
	area = mmap(NULL, 2 * 9000 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < 1500; i++)
		EXPECT(!mprotect(area + 2 * i * PAGE, PAGE, PROT_EXEC));
	for (int i = 1500; i < 3000; i++)
		munmap(mmap(area + 2 * i * PAGE, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0),
		       PAGE);
	SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 100));
}

static bool has_gap(void)
{
	for_each_record(hprof_task, gap,
			HPROF_RECORD_GAP) if (gap->pid == (uint32_t)getpid()) return true;
	return false;
}

/* No hook sees mremap grow a mapping in place. */
static void unreported_code_asks_for_a_scan(void)
{
	char *area = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = create_file("/mnt/a", "a");
	struct frame *stack;

	EXPECT(pwrite(fd, spin_code, spin_end - spin_code, PAGE) > 0);
	begin(0);
	EXPECT(mmap(area, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) == area);
	EXPECT(!munmap(area + PAGE, PAGE) && mremap(area, PAGE, 2 * PAGE, 0) == area);
	code = area + PAGE;
	stack = lay_stack(10);
	EVENTUALLY((spin(stack), catch_up(), has_gap()));

	scan(getpid());
	upload_table(map_at(code)->file, table_for_frames(FRAME));
	catch_up();
	SAMPLE(stack, ENDS(HPROF_STOP_ROOT, 10));
}

/* Whatever the module accepts must be safe to follow, over a stack of pointers into itself. */
static void damaged_tables_are_refused_or_harmless(void)
{
	struct frame *stack;
	int accepted = 0, refused = 0;

	begin(0);
	stack = lay_stack(1000);
	for (int i = 0; i < 1000; i++)
		stack[i].unused = (uintptr_t)&stack[random() % 1000];
	while (accepted < 60) {
		struct table table = table_for_frames(FRAME);
		size_t size = hprof_unwind_table_size(&table.head);
		bool valid;

		table.rule.summary.kind = random() % HPROF_UNWIND_KINDS;
		table.rule.summary.op_count = random() % 5;
		for (int i = 1; i < 4; i++)
			table.ops[i] = (struct hprof_unwind_op){ random() % 64 - 32, random() % 4,
								 random() % 34, random() % 33 };
		for (int flips = random() % 3; flips; flips--)
			((uint8_t *)&table)[random() % size] ^= 1 << random() % 8;
		valid = hprof_unwind_table_valid(&table, size);
		EXPECT(upload(code_file, &table, size) == (valid ? 0 : -1));
		refused += !valid;
		if (!valid)
			continue;
		accepted++;
		SAMPLE(stack, !seen.copy && sample->stop && sample->stop < HPROF_STOPS);
		load_code();
	}
	EXPECT(refused);
}

static void uploads_are_checked(void)
{
	struct table table = table_for_frames(FRAME);
	size_t size = hprof_unwind_table_size(&table.head);

	open_session(0, getpid(), 0);
	REFUSED(upload(HPROF_FILE_VDSO, &table, size), EINVAL);
	close(rig.device);

	begin(0);
	for (size_t short_size = 1; short_size < size; short_size++)
		REFUSED(upload(code_file, &table, short_size), EINVAL);
	REFUSED(upload(code_file, &table, HPROF_UNWIND_MAX_SIZE + 1ULL), EINVAL);
	REFUSED(upload(code_file, &table, UINT64_MAX), EINVAL);
	REFUSED(upload(code_file, NULL, size), EFAULT);
	REFUSED(upload(code_file + 1, &table, size), ENOENT);
	REFUSED(upload(HPROF_FILE_NONE, &table, size), ENOENT);
	REFUSED(upload(HPROF_FILE_UNTRACKED, NULL, 0), ENOENT);
	EXPECT(!ioctl(rig.device, HPROF_IOC_STOP));
	EXPECT(!upload(code_file, &table, size) && !upload(HPROF_FILE_VDSO32, &table, size));
	REFUSED(upload(code_file, &table, size), EEXIST);
	REFUSED(upload(code_file, NULL, 0), EEXIST);
}

static void set_table_mib(const char *text)
{
	int fd = open(TABLE_MIB, O_WRONLY);

	EXPECT(write(fd, text, strlen(text)) > 0 && !close(fd));
}

static void tables_are_capped_and_unused_ones_make_room(void)
{
	struct hprof_unwind_table head = { HPROF_UNWIND_MAGIC, .page_count = 150000 };
	size_t size = hprof_unwind_table_size(&head);
	void *big = memcpy(calloc(1, size), &head, sizeof(head));
	uint32_t first;

	begin(0);
	set_table_mib("1");
	first = code_file;
	EXPECT(!upload(first, big, size) && !release_file(first, UINT64_MAX));
	REFUSED(upload(HPROF_FILE_VDSO32, big, size), ENOSPC); /* released, but still mapped */
	load_code();
	EXPECT(!upload(code_file, big, size));
	REFUSED(upload(first, big, size), ENOENT);
	set_table_mib("256");
}

static long live_mm_structs(void)
{
	FILE *slabs = fopen("/proc/slabinfo", "r");
	long count = -1;
	char line[256];

	while (fgets(line, sizeof(line), slabs))
		sscanf(line, "mm_struct %ld", &count);
	EXPECT(count > 0 && !fclose(slabs));
	return count;
}

static void churn(int cpu, int processes)
{
	run_on_cpu(cpu);
	for (int i = 0; i < processes; i++) {
		pid_t child = i % 2 ? fork() : vfork();

		if (!child)
			_exit(execl("other", "other", NULL));
		await_child(child);
	}
	_exit(0);
}

/* The recorder's requests race with the hooks and the samples. */
static void short_processes_leave_nothing_behind(void)
{
	long before = live_mm_structs();
	int running = 0, status;

	open_session(HPROF_CONFIG_STACKS, 0, 0);
	EXPECT(!ioctl(rig.device, HPROF_IOC_START));
	for (unsigned int cpu = 0; cpu < rig.cpus; cpu++, running++)
		if (!fork())
			churn(cpu, 80);
	while (running) {
		usleep(20000);
		scan(0);
		read_rings();
		for_each_record(hprof_map, map, HPROF_RECORD_MAP)
		{
			close(open_file(map->file));
			upload(map->file, NULL, 0);
			release_file(map->file, map->record.time_ns);
		}
		if (waitpid(-1, &status, WNOHANG) > 0) {
			EXPECT(!status);
			running--;
		}
	}
	/* The figure counts whole slabs of each CPU, until the cache is shrunk. */
	EVENTUALLY((write(open("/sys/kernel/slab/mm_struct/shrink", O_WRONLY), "1", 1) == 1 &&
		    live_mm_structs() < before + 60));
}

int main(int argc, char **argv)
{
	static const struct check checks[] = {
		CHECK(a_stack_is_copied_until_its_table_comes),
		CHECK(a_copy_starts_after_an_untouched_page),
		CHECK(a_copy_has_untouched_pages_as_zeros),
		CHECK(only_changed_frames_are_sent),
		CHECK(stacks_are_right_after_a_loss),
		CHECK(depth_is_bounded),
		CHECK(a_wild_stack_pointer_ends_the_stack),
		CHECK(a_wild_return_address_ends_the_stack),
		CHECK(a_page_that_is_not_in_memory_ends_the_stack),
		CHECK(a_page_that_is_only_hidden_is_read),
		CHECK(rules_belong_to_the_file_not_to_the_address),
		CHECK(thousands_of_mappings_leave_the_walk_whole),
		CHECK(unreported_code_asks_for_a_scan),
		CHECK(damaged_tables_are_refused_or_harmless),
		CHECK(uploads_are_checked),
		CHECK(tables_are_capped_and_unused_ones_make_room),
		CHECK(short_processes_leave_nothing_behind),
	};

	return run_checks(checks, COUNT(checks), argv + 1);
}
