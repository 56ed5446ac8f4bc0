// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: sample_code FILE > RECORDING
 *
 * Writes a recording of any architecture's program as if it had run. Each line of standard input is
 * a stack of hexadecimal addresses, the root first, and becomes a sample of weight 1.
 */
#include <fcntl.h>

#include "base/file.h"
#include "base/message.h"
#include "image/elf_symbols.h"
#include "recording/writer.h"

#define IMAGE 1

static struct error *put_symbols(struct writer *writer, const struct elf_file *file)
{
	SCOPED(buffer_free) struct buffer block = { 0 };
	struct symbol_table table;
	struct symbol symbol;

	TRY(elf_symbols_build_by_address(file, NULL, &block));
	TRY(symbol_table_view(block.bytes, block.size, &table));
	for (size_t i = 0; symbol_table_at(&table, i, &symbol); i++)
		if (elf_file_offset(file, symbol.offset, &symbol.offset))
			writer_put_symbol(writer, IMAGE, &symbol);
	return NULL;
}

static struct error *put_samples(struct writer *writer, const struct elf_file *file)
{
	struct recording_thread thread = { 1, 1, "program", "program", false, 0, 0 };
	struct recording_sample sample = { .weight = 1,
					   .thread = writer_put_thread(writer, &thread),
					   .stop = HPROF_STOP_ROOT };
	SCOPED(drop_memory) char *line = NULL;

	for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0; sample.stack = 0) {
		for (char *at = line; *at && *at != '\n';) {
			struct recording_frame frame = { .image = IMAGE };
			uint32_t number, step;
			bool is_new;

			if (!elf_file_offset(file, strtoull(at, &at, 16), &frame.offset))
				return error_new("no such address in: %s", line);
			number = writer_intern_frame(writer, &frame, &is_new);
			sample.stack = writer_intern_stack(writer, sample.stack, &number, 1, &step);
		}
		writer_put_sample(writer, &sample);
	}
	return NULL;
}

static struct error *write_recording(const char *path)
{
	static const struct recording_event event = { "cycles", "events", .period = 1 };
	static const struct recording_run run = { .host = "",
						  .cpu_model = "",
						  .kernel = "",
						  .architecture = "",
						  .recorder = "sample_code",
						  .source = "",
						  .backend = "",
						  .cpu_count = 1,
						  .stacks = true,
						  .events = &event,
						  .event_count = 1 };
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	SCOPED(drop_elf_file) struct elf_file *file = NULL;
	SCOPED(drop_writer) struct writer *writer = NULL;
	SCOPED(buffer_free) struct buffer bytes = { 0 };

	TRY(elf_file_open(fd, path, &file));
	TRY(writer_open(&run, &writer));
	writer_put_image(writer, &(struct recording_image){ IMAGE, IMAGE_FILE, path,
							    elf_file_identity(file), "" });
	TRY(put_symbols(writer, file));
	TRY(put_samples(writer, file));
	TRY(writer_flush(writer, WRITER_END_RECORDING, 1, &bytes));
	return file_write_fd(STDOUT_FILENO, "standard output", bytes.bytes, bytes.size);
}

int main(int count, char **words)
{
	return count == 2 ? message_outcome(write_recording(words[1]))
			  : message_usage("give a FILE");
}
