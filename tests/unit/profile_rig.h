/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Recordings written from stacks such as "main a b", and the readers run on them. A frame that
 * begins with k_ is the kernel's, one that begins with ? is guessed, and - has no symbol.
 */
#pragma once

#include <fcntl.h>
#include <jansson.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "harness.h"
#include "recording/writer.h"

#define FUNCTION_SIZE 0x100
#define NAMELESS_OFFSET 0x10

enum {
	USER_IMAGE = 1,
	KERNEL_IMAGE
};
enum {
	CLOCK_EVENT,
	WAIT_EVENT
};

static struct {
	struct writer *writer;
	struct strings names;
	struct map offsets; /* by name */
	uint32_t thread;
	struct buffer out, err;
} rig;

static inline void expect_success(struct error *error)
{
	ck_assert_msg(!error, "%s", error ? error->message : "");
}

static inline void switch_to(const char *process, uint32_t pid, const char *name, uint32_t tid)
{
	rig.thread = writer_put_thread(
		rig.writer, &(struct recording_thread){ pid, tid, process, name, .idle = !pid });
}

/* Fills in the names of the machine and the recorder. */
static inline void begin_run(struct recording_run run)
{
	const struct image_id id = { IMAGE_ID_BUILD, 4, { 1, 2, 3, 4 } };

	run.host = "host";
	run.cpu_model = "model";
	run.kernel = "0.0";
	run.recorder = "rig";
	run.source = "module";
	run.backend = "timer";
	run.cpu_count = 2;
	expect_success(writer_open(&run, &rig.writer));
	writer_put_image(rig.writer,
			 &(struct recording_image){ USER_IMAGE, IMAGE_JIT, "/bin/app", id, "" });
	writer_put_image(rig.writer, &(struct recording_image){ KERNEL_IMAGE, IMAGE_KERNEL,
								"[kernel]", id, "" });
	switch_to("app", 10, "app", 10);
}

static inline void begin_recording(const char *architecture, size_t event_count, bool stacks)
{
	static const struct recording_event events[] = {
		{ "cpu-clock", "ns", .frequency_hz = 4000 }, { "off-cpu", "ns", .off_cpu = true }
	};

	begin_run((struct recording_run){ .architecture = architecture,
					  .stacks = stacks,
					  .events = events,
					  .event_count = event_count });
}

static inline uint64_t offset_of(const char *name)
{
	uintptr_t key = (uintptr_t)strings_intern(&rig.names, name);

	if (!map_get(&rig.offsets, key, 0))
		ck_assert(map_put(&rig.offsets, key, 0, (rig.offsets.count + 1) * FUNCTION_SIZE));
	return map_get(&rig.offsets, key, 0);
}

/* NAME+N is N bytes into NAME. */
static inline uint32_t frame_named(char *name)
{
	struct recording_frame frame = { .guessed = *name == '?', .offset = NAMELESS_OFFSET };
	char *distance = name += frame.guessed;
	bool is_new;

	strsep(&distance, "+");
	frame.image = text_starts_with(name, "k_") ? KERNEL_IMAGE : USER_IMAGE;
	if (strcmp(name, "-")) {
		frame.offset = offset_of(name) + strtoul(distance ?: "0", NULL, 0);
		writer_put_symbol(rig.writer, frame.image,
				  &(struct symbol){ offset_of(name), FUNCTION_SIZE, name });
	}
	return writer_intern_frame(rig.writer, &frame, &is_new);
}

static inline void put_sample(const char *stack, struct recording_sample sample)
{
	SCOPED(drop_memory) char *copy = strdup(stack);

	for (char *rest, *name = strtok_r(copy, " ", &rest); name;
	     name = strtok_r(NULL, " ", &rest)) {
		uint32_t frame = frame_named(name), step;

		sample.stack = writer_intern_stack(rig.writer, sample.stack, &frame, 1, &step);
	}
	sample.thread = rig.thread;
	writer_put_sample(rig.writer, &sample);
}

static inline void put_stack(const char *stack, uint64_t weight)
{
	put_sample(stack, (struct recording_sample){ .weight = weight, .stop = HPROF_STOP_ROOT });
}

static inline const char *end_recording_at(const char *name, enum writer_flush how, uint64_t end_ns)
{
	SCOPED(buffer_free) struct buffer bytes = { 0 };

	expect_success(writer_flush(rig.writer, how, end_ns, &bytes));
	writer_close(rig.writer);
	return scratch_file(name, bytes.bytes, bytes.size);
}

static inline const char *end_recording(const char *name, enum writer_flush how)
{
	return end_recording_at(name, how, 1);
}

static inline const char *finish_recording(void)
{
	return end_recording("run.data", WRITER_END_RECORDING);
}

static inline const char *read_back(struct buffer *to, const char *name)
{
	to->size = 0;
	expect_success(file_read(scratch_path(name), GIB, to));
	unlink(scratch_path(name));
	return buffer_text(to);
}

/* Returns what the command printed, and leaves its messages in rig.err. A failure returns those. */
static inline const char *run_command(int (*command)(int, char **), int expected_status,
				      const char *const *words)
{
	const char *arguments[16] = { "command", "-o", scratch_path("out") };
	SCOPED(drop_fd) int before = dup(STDERR_FILENO);
	SCOPED(drop_fd) int log = open(scratch_path("err"), O_WRONLY | O_CREAT, 0600);
	int count = 3;

	while (*words)
		arguments[count++] = *words++;
	setenv("LC_ALL", "C", true);
	dup2(log, STDERR_FILENO);

	int status = command(count, (char **)arguments);

	dup2(before, STDERR_FILENO);
	read_back(&rig.err, "err");
	ck_assert_msg(status == expected_status, "status %d: %s", status, buffer_text(&rig.err));
	return status ? buffer_text(&rig.err) : read_back(&rig.out, "out");
}

#define run(command, ...) run_command(command_##command, 0, (const char *[]){ __VA_ARGS__, NULL })
#define refusal(status, command, ...) \
	run_command(command_##command, status, (const char *[]){ __VA_ARGS__, NULL })

static inline json_t *parse_json(const char *text)
{
	json_error_t error;
	json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);

	ck_assert_msg(document, "line %d: %s", error.line, error.text);
	return document;
}

DEFINE_DROP(json, json_t, json_decref)

/* The value at a path such as "events.0.name", as JSON. */
static inline const char *value_at(json_t *value, const char *path)
{
	SCOPED(drop_memory) char *copy = strdup(path);

	for (char *rest = copy, *key; (key = strsep(&rest, "."));)
		value = json_is_array(value) ? json_array_get(value, atoi(key))
					     : json_object_get(value, key);

	SCOPED(drop_memory) char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);

	return strings_intern(&rig.names, text ?: "absent");
}

#define expect_value(document, path, text) ck_assert_str_eq(value_at(document, path), text)
#define expect_text(text, part) \
	ck_assert_msg(strstr(text, part), "no '%s' in:\n%.1500s", part, text)
