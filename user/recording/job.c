// SPDX-License-Identifier: GPL-2.0-only
/* Reads what recorders say of their job: in a run's tags, and in an experiment directory. */
#include "recording/job.h"

#include <fcntl.h>
#include <string.h>

#include "base/text.h"

#define HEADER_START "# hprof experiment: job "
#define MAX_RANGES_NAMED 8

void experiment_put_header(struct buffer *to, const struct experiment_header *header)
{
	buffer_printf(to, HEADER_START JOB_FORMAT ", ranks %u, turn %u\n", header->job,
		      header->size, header->turn);
}

static bool skip(char **text, const char *words)
{
	if (!text_starts_with(*text, words))
		return false;
	*text += strlen(words);
	return true;
}

static bool take_count(char **text, const char *label, uint32_t most, uint32_t *count)
{
	const uint64_t value = skip(text, label) ? strtoull(*text, text, 10) : 0;

	*count = (uint32_t)value;
	return value && value <= most;
}

bool experiment_read_header(int directory_fd, struct experiment_header *header)
{
	SCOPED(drop_fd)
	int fd = openat(directory_fd, EXPERIMENT_CONFIGURATION, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char line[128] = "", *text = line;

	if (fd < 0 || read(fd, line, sizeof(line) - 1) < 0 || !skip(&text, HEADER_START))
		return false;
	header->job = strtoull(text, &text, 16);
	return take_count(&text, ", ranks ", RECORDING_MAX_RANKS, &header->size) &&
	       take_count(&text, ", turn ", INT32_MAX, &header->turn);
}

bool experiment_is_description(const char *name)
{
	return !strcmp(name, EXPERIMENT_CONFIGURATION) || !strcmp(name, EXPERIMENT_FILTER);
}

/* Returns how many are missing. */
static uint32_t put_missing(struct buffer *to, const bool *present, uint32_t size)
{
	uint32_t missing = 0, ranges = 0;

	for (uint32_t rank = 0; rank < size; rank++) {
		const uint32_t first = rank;

		while (rank < size && !present[rank])
			rank++;
		if (rank == first)
			continue;
		missing += rank - first;
		if (++ranges > MAX_RANGES_NAMED)
			continue;
		buffer_printf(to, "%s%u", ranges > 1 ? "," : "", first);
		if (rank - first > 1)
			buffer_printf(to, "-%u", rank - 1);
	}
	if (ranges > MAX_RANGES_NAMED)
		buffer_printf(to, ",...");
	return missing;
}

struct error *experiment_check_ranks(const char *directory, char *const *paths, size_t count)
{
	SCOPED(drop_fd) int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	SCOPED(buffer_free) struct buffer list = { 0 };
	struct experiment_header header;

	if (!experiment_read_header(fd, &header))
		return NULL;

	SCOPED(drop_memory) bool *present = calloc(header.size, sizeof(*present));

	TRY_ALLOC(present);
	for (size_t i = 0; i < count; i++) {
		char *name = basename(paths[i]);
		uint64_t rank =
			skip(&name, EXPERIMENT_RANK_PREFIX) ? strtoull(name, NULL, 10) : UINT64_MAX;

		if (rank < header.size)
			present[rank] = true;
	}

	const uint32_t missing = put_missing(&list, present, header.size);

	if (!missing)
		return NULL;
	return error_new(
		"%s has no file of rank%s %s, so all figures are those of %u of its %u ranks; if the nodes share no file system, copy their files into it, and otherwise see the job's log",
		directory, missing > 1 ? "s" : "", buffer_text(&list), header.size - missing,
		header.size);
}

bool job_rank_of_run(const struct recording_run *run, struct recording_rank *rank)
{
	uint64_t number = UINT64_MAX, size = 0, job = 0;

	for (size_t i = 0; i < run->tag_count; i++) {
		const struct recording_tag *tag = &run->tags[i];

		if ((!strcmp(tag->key, RANK_TAG) && !text_to_count(tag->value, &number)) ||
		    (!strcmp(tag->key, RANKS_TAG) && !text_to_count(tag->value, &size)))
			return false;
		if (!strcmp(tag->key, JOB_TAG))
			job = strtoull(tag->value, NULL, 16);
	}
	if (number >= size || size > RECORDING_MAX_RANKS)
		return false;
	*rank = (struct recording_rank){ .rank = number, .size = size, .job = job };
	return true;
}
