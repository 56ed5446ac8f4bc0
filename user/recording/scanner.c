// SPDX-License-Identifier: GPL-2.0-only
/* Tells recordings from other files, and whole chunks from damage. */
#include "recording/scanner.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define READ_STEP (256 * KIB)

/* How far a file that does not begin as a recording is searched for a chunk. */
#define FOREIGN_SEARCH_LIMIT (64 * MIB)

#define MAKE_ONE "give a file that `hprof record` or hprofd wrote"

static size_t available(const struct scanner *scanner)
{
	return scanner->window.size - scanner->at;
}

static const uint8_t *here(const struct scanner *scanner)
{
	return scanner->window.bytes + scanner->at;
}

static void advance(struct scanner *scanner, size_t size)
{
	scanner->at += size;
	scanner->offset += size;
}

/* Afterwards fewer than `wanted` bytes are available only at the end of the file. */
static struct error *fill(struct scanner *scanner, size_t wanted)
{
	struct buffer *window = &scanner->window;

	while (available(scanner) < wanted && !scanner->at_end) {
		if (window->bytes && scanner->at >= available(scanner)) {
			memmove(window->bytes, here(scanner), available(scanner));
			window->size -= scanner->at;
			scanner->at = 0;
		}

		uint8_t *room = buffer_room(window, READ_STEP);

		TRY_ALLOC(room);

		ssize_t got = read(scanner->fd, room, READ_STEP);

		if (got < 0 && errno == EISDIR)
			return error_coded(EISDIR, "%s is a directory, not a recording; " MAKE_ONE,
					   scanner->name);
		if (got < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = scanner->fd, .events = POLLIN }, 1, -1);
		else if (got < 0 && errno != EINTR)
			return error_os(errno, "cannot read %s", scanner->name);
		window->size += MAX(got, 0);
		scanner->at_end = !got;
	}
	return NULL;
}

static void note_damage(struct scanner *scanner, const char *cause)
{
	if (scanner->damage)
		return;
	scanner->damage = cause;
	scanner->damage_offset = scanner->offset;
}

static void skip(struct scanner *scanner, size_t size, const char *cause)
{
	note_damage(scanner, cause);
	scanner->skipped_bytes += size;
	advance(scanner, size);
}

/* Passes at least one byte, and stops at the next marker or where one could begin. */
static void skip_to_marker(struct scanner *scanner, const char *cause)
{
	size_t size = available(scanner);
	const uint8_t *marker = memmem(here(scanner) + 1, size - 1, CHUNK_MARKER, MAGIC_SIZE);

	if (marker)
		size = marker - here(scanner);
	else if (!scanner->at_end)
		size -= MAGIC_SIZE - 1;
	skip(scanner, size, cause);
}

static bool could_be(const struct scanner *scanner, const char *magic)
{
	return !memcmp(here(scanner), magic, MIN(available(scanner), (size_t)MAGIC_SIZE));
}

static struct error *check_version(const struct scanner *scanner, uint32_t version)
{
	if (version == FORMAT_VERSION)
		return NULL;
	return error_coded(
		ENOTSUP,
		"%s is a recording of format version %u, and this hprof reads version %d; use a newer hprof",
		scanner->name, version, FORMAT_VERSION);
}

struct error *scanner_begin(struct scanner *scanner)
{
	uint32_t version;

	TRY(fill(scanner, FILE_HEADER_SIZE));
	if (!available(scanner))
		return error_coded(ENODATA, "%s is empty, not a recording; " MAKE_ONE,
				   scanner->name);
	scanner->has_header = could_be(scanner, FILE_MAGIC);
	if (available(scanner) < FILE_HEADER_SIZE) {
		scanner->cut_short = true;
	} else if (file_header_parse(here(scanner), &version)) {
		advance(scanner, FILE_HEADER_SIZE);
		return check_version(scanner, version);
	}
	note_damage(scanner, "its header is wrong");
	return NULL;
}

static struct error *refuse_without_chunks(const struct scanner *scanner)
{
	if (!scanner->has_header)
		return error_coded(ENOEXEC, "%s is not an hprof recording; " MAKE_ONE,
				   scanner->name);
	if (scanner->cut_short || !scanner->damage)
		return error_coded(
			ENODATA,
			"%s is cut short at offset %ju, before the end of its first chunk; wait if it is being written, or else copy or record it again",
			scanner->name, (uintmax_t)scanner->offset);
	return error_coded(
		EBADMSG,
		"%s is damaged from offset %ju (%s) and has no whole chunk; copy or record it again",
		scanner->name, (uintmax_t)scanner->damage_offset, scanner->damage);
}

/* A chunk that lost bytes has the next one inside it, but looking there must not be quadratic. */
static void skip_bad_payload(struct scanner *scanner, size_t size)
{
	const char *cause = "a chunk's checksum is wrong";

	scanner->futile_bytes += size;
	if (scanner->futile_bytes <= 4 * (scanner->offset + size))
		skip_to_marker(scanner, cause);
	else
		skip(scanner, size, cause);
}

static void skip_unfinished(struct scanner *scanner)
{
	scanner->cut_short |= !scanner->damage;
	skip_to_marker(scanner, "a chunk is incomplete");
}

/* NULL if a whole chunk belongs where it is. */
static const char *why_misplaced(const struct scanner *scanner, const struct chunk_header *header)
{
	if (!scanner->chunk_count)
		return NULL;
	if (header->run_id != scanner->last.run_id)
		return "a chunk is from another recording";
	return header->sequence <= scanner->last.sequence ? "a chunk is out of order" : NULL;
}

static bool begins_next_run(const struct scanner *scanner, const struct chunk_header *header)
{
	return scanner->chunk_count && header->flags & CHUNK_FOLLOWS_RUN &&
	       header->run_id - scanner->last.run_id - 1 <= MAX_MISSING_RUNS;
}

static bool skips_run(const struct scanner *scanner, const struct chunk_header *header)
{
	return !scanner->chunk_count && header->flags & CHUNK_FOLLOWS_RUN &&
	       (!scanner->run_offset || header->run_id != scanner->last.run_id + 1);
}

/* Takes the chunk that begins here, or else skips some bytes. */
static struct error *try_chunk(struct scanner *scanner, struct scanned_chunk *chunk)
{
	struct chunk_header *header = &chunk->header;

	if (available(scanner) < CHUNK_HEADER_SIZE && could_be(scanner, CHUNK_MARKER)) {
		skip_unfinished(scanner);
		return NULL;
	}
	if (available(scanner) < CHUNK_HEADER_SIZE || !chunk_header_parse(here(scanner), header)) {
		skip_to_marker(scanner,
			       (scanner->last.flags &
				(CHUNK_ENDS_RECORDING | CHUNK_PRECEDES_RUN)) == CHUNK_ENDS_RECORDING
				       ? "more follows the end of the recording"
				       : "a chunk's header is wrong");
		return NULL;
	}
	TRY(check_version(scanner, header->version));
	if (header->size > MAX_CHUNK_SIZE)
		return error_coded(
			EBADMSG,
			"%s: the chunk at offset %ju is over the limit of %zu MiB; hprof did not write it, so record again",
			scanner->name, (uintmax_t)scanner->offset, MAX_CHUNK_SIZE / MIB);

	size_t size = CHUNK_HEADER_SIZE + header->size;

	TRY(fill(scanner, size));

	const uint8_t *payload = here(scanner) + CHUNK_HEADER_SIZE;
	const char *misplaced = why_misplaced(scanner, header);

	if (available(scanner) < size) {
		skip_unfinished(scanner);
	} else if (chunk_checksum(payload, header->size) != header->checksum) {
		skip_bad_payload(scanner, size);
	} else if (begins_next_run(scanner, header)) {
		scanner->at_next_run = true;
	} else if (misplaced) {
		skip(scanner, size, misplaced);
	} else {
		chunk->payload = payload;
		chunk->offset = scanner->offset;
		chunk->follows_gap =
			header->sequence != (scanner->chunk_count ? scanner->last.sequence + 1 : 0);
		if (chunk->follows_gap)
			note_damage(scanner, "chunks are missing");
		if (skips_run(scanner, header))
			note_damage(scanner, "a whole run is missing");
		scanner->cut_short = false;
		scanner->chunk_count++;
		scanner->last = *header;
		advance(scanner, size);
	}
	return NULL;
}

struct error *scanner_next(struct scanner *scanner, struct scanned_chunk *chunk)
{
	for (chunk->payload = NULL; !chunk->payload && !scanner->at_next_run;) {
		TRY(fill(scanner, CHUNK_HEADER_SIZE));
		if (!scanner->chunk_count &&
		    (!available(scanner) ||
		     (!scanner->has_header && scanner->offset > FOREIGN_SEARCH_LIMIT)))
			return refuse_without_chunks(scanner);
		if (!available(scanner) && scanner->last.flags & CHUNK_PRECEDES_RUN)
			note_damage(scanner, "it ends before its last run");
		if (!available(scanner))
			break;
		TRY(try_chunk(scanner, chunk));
	}
	return NULL;
}

void scanner_begin_next_run(struct scanner *scanner)
{
	scanner->at_next_run = scanner->cut_short = false;
	scanner->has_header = true;
	scanner->run_offset = scanner->offset;
	scanner->chunk_count = scanner->skipped_bytes = 0;
	scanner->damage = NULL;
}

void scanner_free(struct scanner *scanner)
{
	buffer_free(&scanner->window);
}
