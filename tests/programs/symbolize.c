// SPDX-License-Identifier: GPL-2.0-only
/*
 * user/image as a command, for tests and benchmarks. Fields of the output are parted by tabs.
 *
 *   symbolize symbols FILE          START END NAME of each function and stub, by address
 *   symbolize identity FILE         the identity, as the next two take it
 *   symbolize cache IDENTITY FILE   stores the file in the cache
 *   symbolize perf-map FILE         START END NAME of each range
 *   symbolize lines IDENTITY PATH [OPTION VALUE]...
 *
 * The last reads a question a line: ADDRESS, "declared ADDRESS", or "offset OFFSET [START SIZE
 * NAME]". Each answer is a line of the address, symbol and first byte of code, then a line of
 * FUNCTION FILE LINE for each frame, then an empty line. Problems go to standard error.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/message.h"
#include "image/cache.h"
#include "image/elf_symbols.h"
#include "image/image.h"
#include "image/perf_map.h"

#define MAX_DIRECTORIES 8

static struct error *open_file(const char *path, struct elf_file **file)
{
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_os(errno, "%s", path) : elf_file_open(fd, path, file);
}

static struct error *print_table(const struct buffer *block)
{
	struct symbol_table table;
	struct symbol symbol;

	TRY(symbol_table_view(block->bytes, block->size, &table));
	for (size_t i = 0; symbol_table_at(&table, i, &symbol); i++)
		printf("%" PRIx64 "\t%" PRIx64 "\t%s\n", symbol.offset, symbol.offset + symbol.size,
		       symbol.name);
	return NULL;
}

static struct error *print_symbols(const char *path)
{
	SCOPED(drop_elf_file) struct elf_file *file = NULL;
	SCOPED(buffer_free) struct buffer block = { 0 };

	TRY(open_file(path, &file));
	TRY(elf_symbols_build_by_address(file, NULL, &block));
	return print_table(&block);
}

static struct error *print_perf_map(const char *path)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(buffer_free) struct buffer block = { 0 };
	size_t bad_lines;

	TRY(file_read(path, PERF_MAP_MAX_SIZE, &text));
	TRY(perf_map_parse((const char *)text.bytes, text.size, &block, &bad_lines));
	if (bad_lines)
		message("%zu bad lines", bad_lines);
	return print_table(&block);
}

static struct error *print_identity(const char *path)
{
	SCOPED(drop_elf_file) struct elf_file *file = NULL;

	TRY(open_file(path, &file));

	struct image_id id = elf_file_identity(file);

	printf("%s:%s\n", id.kind == IMAGE_ID_BUILD ? "build" : "hash", image_id_hex(&id).text);
	return NULL;
}

static struct image_id parse_identity(const char *text)
{
	struct image_id id = { .kind = *text == 'b' ? IMAGE_ID_BUILD : IMAGE_ID_HASH };

	for (text = strchrnul(text, ':') + 1; text[0] && text[1]; text += 2)
		id.bytes[id.size++] = strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	return id;
}

static struct error *store(const char *identity, const char *path)
{
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct image_id id = parse_identity(identity);

	return image_cache_store(&id, IMAGE_CACHE_IMAGE, fd);
}

static bool place_offset(struct image *image, char *question, uint64_t *address)
{
	uint64_t offset = strtoull(question, &question, 16);
	struct symbol recorded;

	recorded.offset = strtoull(question, &question, 16);
	recorded.size = strtoull(question, &question, 16);
	recorded.name = question + strspn(question, " ");
	return image_address(image, offset, *recorded.name ? &recorded : NULL, address);
}

static struct error *answer(struct image *image, char *question)
{
	char *operands = strchrnul(question, ' ');
	uint64_t address = strtoull(*operands ? operands : question, NULL, 16);
	struct source_frame declared;
	const struct source_frame *frames = &declared;
	struct symbol symbol;
	size_t count = 1;

	if (*question == 'o' && !place_offset(image, operands, &address)) {
		printf("\t\t\n\n");
		return NULL;
	}
	if (*operands && *question == 'd')
		TRY(image_function(image, address, &declared));
	else
		TRY(image_frames(image, address, &frames, &count));

	const uint8_t *code = image_code(image, address, 1);

	printf("%" PRIx64 "\t%s\t", address,
	       image_symbol(image, address, &symbol) ? symbol.name : "");
	printf(code ? "%02x\n" : "\n", code ? *code : 0);
	for (size_t i = 0; i < count; i++)
		printf("%s\t%s\t%u\n", frames[i].function ?: "", frames[i].file ?: "",
		       frames[i].line);
	putchar('\n');
	return NULL;
}

static enum image_kind kind_of(const char *path)
{
	if (*path != '[')
		return IMAGE_FILE;
	return strcmp(path, "[kernel]") ? IMAGE_MODULE : IMAGE_KERNEL;
}

static struct error *print_lines(const char *identity, const char *path, char **options)
{
	const char *directories[MAX_DIRECTORIES];
	struct image_search search = { .debug_directories = directories };
	struct image_request request = {
		kind_of(path), path, parse_identity(identity), NULL, -1, -1, -1
	};
	SCOPED(drop_image) struct image *image = NULL;
	SCOPED(drop_memory) char *question = NULL;
	size_t capacity = 0;

	for (; options[0] && options[1]; options += 2) {
		if (!strcmp(options[0], "--sysroot"))
			search.sysroot = options[1];
		else if (!strcmp(options[0], "--release"))
			request.kernel_release = options[1];
		else if (!strcmp(options[0], "--embedded"))
			request.image_fd = open(options[1], O_RDONLY | O_CLOEXEC);
		else if (!strcmp(options[0], "--embedded-debug"))
			request.debug_fd = open(options[1], O_RDONLY | O_CLOEXEC);
		else if (!strcmp(options[0], "--debug-dir") &&
			 search.debug_directory_count < MAX_DIRECTORIES)
			directories[search.debug_directory_count++] = options[1];
		else
			return error_new("unknown option %s", options[0]);
	}
	TRY(image_open(&request, &search, &image));
	while (getline(&question, &capacity, stdin) > 0) {
		*strchrnul(question, '\n') = '\0';
		TRY(answer(image, question));
	}
	if (image_code_problem(image))
		message("%s", image_code_problem(image));
	if (image_lines_problem(image))
		message("%s", image_lines_problem(image));
	return NULL;
}

int main(int count, char **words)
{
	if (count == 3 && !strcmp(words[1], "symbols"))
		return message_outcome(print_symbols(words[2]));
	if (count == 3 && !strcmp(words[1], "identity"))
		return message_outcome(print_identity(words[2]));
	if (count == 3 && !strcmp(words[1], "perf-map"))
		return message_outcome(print_perf_map(words[2]));
	if (count == 4 && !strcmp(words[1], "cache"))
		return message_outcome(store(words[2], words[3]));
	if (count >= 4 && !strcmp(words[1], "lines"))
		return message_outcome(print_lines(words[2], words[3], words + 4));
	return message_usage("unknown command");
}
