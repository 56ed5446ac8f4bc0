// SPDX-License-Identifier: GPL-2.0-only
/* Numbers regions through the run, and describes each in the segments that use it. */
#include "recorder/region_book.h"

#include <stdarg.h>

#define MAX_REGIONS (1 << 20)
#define MAX_TEXT_BYTES (256 * MIB)
#define MAX_RANKS 65536 /* alive under one recorder */
#define MAX_NOTES 20

static struct error *add(struct region_book *book, struct recording_region region, uint32_t *number)
{
	TRY_ALLOC(region.name = strings_intern(&book->texts, region.name));
	TRY_ALLOC(region.file = strings_intern(&book->texts, region.file));

	const uint64_t subkey =
		region.kind == HPROF_REGION_FUNCTION ? (uintptr_t)region.file : region.kind;

	*number = map_get(&book->by_name, (uintptr_t)region.name, subkey);
	if (*number)
		return NULL;
	*number = region.number = book->regions.count + 1;
	book->text_bytes += strlen(region.name) + strlen(region.file);
	TRY_ALLOC(vector_push(&book->regions, (struct booked_region){ region, 0 }));
	TRY_ALLOC(map_put(&book->by_name, (uintptr_t)region.name, subkey, *number));
	return NULL;
}

struct error *region_book_add(struct region_book *book, const struct recording_region *region,
			      uint32_t *number)
{
	if (book->texts.by_hash.count < 2 * (size_t)MAX_REGIONS &&
	    book->regions.count < MAX_REGIONS && book->text_bytes < MAX_TEXT_BYTES)
		return add(book, *region, number);
	region_book_note(
		book,
		"there are more regions than the limit of %d, or %zu MiB of names, so later ones are [too many]; give them iteration numbers instead of names",
		MAX_REGIONS, MAX_TEXT_BYTES / MIB);
	return add(
		book,
		(struct recording_region){ .kind = region->kind, .name = "[too many]", .file = "" },
		number);
}

struct error *region_book_describe_path(struct region_book *book, uint32_t path)
{
	if (!path)
		return NULL;

	const uint32_t segment = book->tasks->images->segment;
	const struct recording_region_path *paths = book->paths.all.items;

	while (book->paths_described_in.count < book->paths.all.count)
		TRY_ALLOC(vector_push(&book->paths_described_in, 0));
	for (; path && book->paths_described_in.items[path - 1] != segment;
	     path = paths[path - 1].parent)
		TRY_ALLOC(vector_push(&book->undescribed, path));
	while (book->undescribed.count) {
		path = book->undescribed.items[--book->undescribed.count];
		book->paths_described_in.items[path - 1] = segment;
		region_book_describe(book, paths[path - 1].region);
		writer_put_region_path(region_book_writer(book), &paths[path - 1]);
	}
	return NULL;
}

void region_book_describe_ranks(struct region_book *book)
{
	if (book->ranks_described_in == book->tasks->images->segment)
		return;
	book->ranks_described_in = book->tasks->images->segment;
	vector_for_each(rank, &book->ranks)
		writer_put_rank(region_book_writer(book), rank);
}

const struct recording_rank *region_book_rank(const struct region_book *book, uint32_t pid)
{
	vector_for_each(rank, &book->ranks)
		if (rank->pid == pid)
			return rank;
	return NULL;
}

void region_book_forget_rank(struct region_book *book, uint32_t pid)
{
	const struct recording_rank *rank = region_book_rank(book, pid);

	if (rank)
		book->ranks.items[rank - book->ranks.items] =
			book->ranks.items[--book->ranks.count];
}

struct error *region_book_add_rank(struct region_book *book, const struct recording_rank *rank)
{
	region_book_describe_ranks(book);
	region_book_forget_rank(book, rank->pid);
	TRY_ALLOC(book->ranks.count == MAX_RANKS || vector_push(&book->ranks, *rank));
	writer_put_rank(region_book_writer(book), rank);
	return NULL;
}

void region_book_note(struct region_book *book, const char *format, ...)
{
	const size_t known = book->notes.by_hash.count;
	char text[1024];
	va_list arguments;

	if (book->note_count > MAX_NOTES)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (strings_intern(&book->notes, text) && book->notes.by_hash.count == known)
		return;
	if (book->note_count++ == MAX_NOTES)
		snprintf(text, sizeof(text),
			 "there are more faults in regions than these; mend these first");
	writer_put_note(region_book_writer(book), text);
	if (book->warn)
		book->warn(text);
}

void region_book_forget_notes(struct region_book *book)
{
	strings_free(&book->notes);
	book->note_count = 0;
}

void region_book_free(struct region_book *book)
{
	vector_free(&book->regions);
	map_free(&book->by_name);
	strings_free(&book->texts);
	region_paths_free(&book->paths);
	vector_free(&book->paths_described_in);
	vector_free(&book->undescribed);
	vector_free(&book->ranks);
	strings_free(&book->notes);
}
