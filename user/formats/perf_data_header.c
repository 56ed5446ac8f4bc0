// SPDX-License-Identifier: GPL-2.0-only
/* The layouts are those of Linux's tools/perf/Documentation/perf.data-file-format.txt. */
#include "formats/perf_data_header.h"

#define MAGIC_SIZE 8
#define PIPE_HEADER_SIZE 16
#define SECTION_SIZE 16
#define FEATURE_WORDS 4
#define BUILD_ID_SIZE 20
#define BUILD_ID_HAS_SIZE (1 << 15)
#define UPDATE_NAME 2
#define DEFAULT_MAX_STACK 127
#define MAX_CPUS 8192

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOST = 3,
	FEATURE_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCHITECTURE = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_MODEL = 8,
	FEATURE_COMMAND = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_STAT = 19,
	FEATURE_CACHES = 20,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
};

/* Positions among the bit fields of struct perf_event_attr. */
enum {
	FLAG_INHERIT = 1,
	FLAG_FREQUENCY = 10,
	FLAG_PRECISE = 15,
	FLAG_SAMPLE_ID_ALL = 18,
	FLAG_WRITE_BACKWARD = 27,
};

static bool has_magic(const uint8_t *head, const char *magic)
{
	return !memcmp(head, magic, MAGIC_SIZE);
}

bool perf_header_recognises(const uint8_t *head, size_t size)
{
	return size >= MAGIC_SIZE && (has_magic(head, "PERFILE2") || has_magic(head, "2ELIFREP") ||
				      has_magic(head, "PERFFILE"));
}

const char *perf_header_string(struct perf_header *header, const struct perf_bytes *bytes)
{
	const char *text = perf_left(bytes) ? (const char *)bytes->cursor.at : "";

	return strings_intern_bytes(&header->strings, text, strnlen(text, perf_left(bytes)));
}

static struct error *read_string(struct perf_header *header, struct perf_bytes *bytes,
				 const char **text)
{
	struct perf_bytes padded = perf_array(bytes, perf_u32(bytes), 1);

	TRY_ALLOC(*text = perf_header_string(header, &padded));
	return NULL;
}

struct perf_data_event *perf_header_event(const struct perf_header *header, uint64_t id)
{
	/* The records that perf makes up have ID 0. */
	uint64_t number = id ? map_get(&header->event_by_id, id, 0) : !!header->events.count;

	return number ? &header->events.items[number - 1] : NULL;
}

/* A big-endian compiler allots bit fields from the top. */
static unsigned int bit_field(uint64_t word, bool big_endian, unsigned int at, unsigned int width)
{
	return word >> (big_endian ? 64 - at - width : at) & ((1U << width) - 1);
}

/* What an older, shorter structure lacks reads as zero. */
static struct perf_data_event read_attributes(struct perf_bytes bytes)
{
	struct perf_data_event event = { .type = perf_u32(&bytes) };

	perf_u32(&bytes); /* the size */
	event.config = perf_u64(&bytes);
	event.rate = perf_u64(&bytes);
	event.sample_type = perf_u64(&bytes);
	event.read_format = perf_u64(&bytes);

	uint64_t flags = perf_u64(&bytes);

	event.inherited = bit_field(flags, bytes.big_endian, FLAG_INHERIT, 1);
	event.by_frequency = bit_field(flags, bytes.big_endian, FLAG_FREQUENCY, 1);
	event.precise = bit_field(flags, bytes.big_endian, FLAG_PRECISE, 2);
	event.has_trailer = bit_field(flags, bytes.big_endian, FLAG_SAMPLE_ID_ALL, 1);
	event.overwrites = bit_field(flags, bytes.big_endian, FLAG_WRITE_BACKWARD, 1);
	perf_skip(&bytes, 3 * sizeof(uint64_t)); /* wake-ups, and two more configurations */
	event.branch_type = perf_u64(&bytes);
	event.user_registers = perf_u64(&bytes);
	perf_skip(&bytes, 20); /* the stack's size, the clock, registers, the AUX watermark */
	event.max_stack = perf_u16(&bytes) ?: DEFAULT_MAX_STACK;
	return event;
}

static struct error *put_id(struct map *ids, const struct import *import, uint64_t offset,
			    uint64_t id, uint64_t value)
{
	if (ids->count == PERF_DATA_MAX_IDS)
		return import_refused(
			import, offset,
			"it has more than the limit of %d counters; record fewer events",
			PERF_DATA_MAX_IDS);
	TRY_ALLOC(map_put(ids, id, 0, value));
	return NULL;
}

static struct error *add_event(struct perf_header *header, const struct import *import,
			       uint64_t offset, struct perf_bytes attributes, struct perf_bytes ids)
{
	if (perf_left(&attributes) < PERF_ATTR_SIZE_VER0)
		return import_damaged(import, offset, "an event's description is too short");
	if (header->events.count == PERF_DATA_MAX_EVENTS)
		return import_refused(import, offset,
				      "it has more than the limit of %d events; record fewer",
				      PERF_DATA_MAX_EVENTS);
	TRY_ALLOC(vector_push(&header->events, read_attributes(attributes)));
	while (perf_left(&ids) >= sizeof(uint64_t))
		TRY(put_id(&header->event_by_id, import, offset, perf_u64(&ids),
			   header->events.count));
	return NULL;
}

/* Before Linux 5.10 a shorter ID was only padded with zeros. */
static size_t unpadded_size(const uint8_t *id)
{
	size_t size = BUILD_ID_SIZE;

	while (size && !memcmp(id + size - 4, "\0\0\0", 4))
		size -= 4;
	return size;
}

static struct error *add_build_id(struct perf_header *header, struct perf_record *record)
{
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct image_id id = { .kind = IMAGE_ID_BUILD };

	perf_u32(&record->body); /* the virtual machine */

	const uint8_t *bytes = cursor_bytes(&record->body.cursor, BUILD_ID_SIZE + 4);
	const char *path = perf_header_string(header, &record->body);

	TRY_ALLOC(path);
	if (!bytes || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	id.size = record->misc & BUILD_ID_HAS_SIZE ? MIN(bytes[BUILD_ID_SIZE], BUILD_ID_SIZE)
						   : unpadded_size(bytes);
	memcpy(id.bytes, bytes, id.size);
	if (!id.size)
		return NULL;
	/* With --vmlinux, the kernel is listed under the path of that file. */
	if (mode == PERF_RECORD_MISC_KERNEL && *path != '[' && !strstr(path, ".ko"))
		TRY_ALLOC(path = strings_intern(&header->strings, PERF_KERNEL_NAME));

	size_t known = map_get(&header->build_id_by_path, (uintptr_t)path, 0);

	if (!known)
		TRY_ALLOC(vector_push(&header->build_ids, id) &&
			  map_put(&header->build_id_by_path, (uintptr_t)path, 0,
				  header->build_ids.count));
	else if (!image_id_equal(&header->build_ids.items[known - 1], &id))
		header->build_ids.items[known - 1] = (struct image_id){ 0 };
	return NULL;
}

const struct image_id *perf_header_build_id(const struct perf_header *header, const char *path)
{
	size_t number = map_get(&header->build_id_by_path, (uintptr_t)path, 0);
	const struct image_id *id = number ? &header->build_ids.items[number - 1] : NULL;

	return id && id->kind != IMAGE_ID_NONE ? id : NULL;
}

static struct error *read_build_ids(struct perf_header *header, struct perf_bytes *bytes)
{
	while (perf_left(bytes)) {
		struct perf_record record = perf_record_at(*bytes, 0);

		if (!perf_record_is_whole(&record)) {
			cursor_fail(&bytes->cursor);
			break;
		}
		TRY(add_build_id(header, &record));
		perf_skip(bytes, record.size);
	}
	return NULL;
}

static struct error *read_command(struct perf_header *header, struct perf_bytes *bytes)
{
	header->command.count = 0;
	for (uint32_t left = perf_u32(bytes); left && !bytes->cursor.failed; left--) {
		const char *word;

		TRY(read_string(header, bytes, &word));
		TRY_ALLOC(vector_push(&header->command, word));
	}
	return NULL;
}

static struct error *read_event_names(struct perf_header *header, struct perf_bytes *bytes)
{
	uint32_t count = perf_u32(bytes), attributes_size = perf_u32(bytes);

	for (uint32_t i = 0; i < count && !bytes->cursor.failed; i++) {
		const char *name;

		perf_skip(bytes, attributes_size);

		uint32_t id_count = perf_u32(bytes);

		TRY(read_string(header, bytes, &name));

		struct perf_bytes ids = perf_array(bytes, id_count, sizeof(uint64_t));
		struct perf_data_event *event = id_count ? perf_header_event(header, perf_u64(&ids))
						: i < header->events.count
							? &header->events.items[i]
							: NULL;

		if (event && *name)
			event->name = name;
	}
	return NULL;
}

static struct error *read_feature(struct perf_header *header, uint64_t feature,
				  struct perf_bytes *bytes)
{
	switch (feature) {
	case FEATURE_BUILD_ID:
		return read_build_ids(header, bytes);
	case FEATURE_HOST:
		return read_string(header, bytes, &header->host);
	case FEATURE_RELEASE:
		return read_string(header, bytes, &header->release);
	case FEATURE_VERSION:
		return read_string(header, bytes, &header->version);
	case FEATURE_ARCHITECTURE:
		return read_string(header, bytes, &header->architecture);
	case FEATURE_CPU_MODEL:
		return read_string(header, bytes, &header->cpu_model);
	case FEATURE_COMMAND:
		return read_command(header, bytes);
	case FEATURE_EVENT_NAMES:
		return read_event_names(header, bytes);
	case FEATURE_CPU_COUNT:
		perf_u32(bytes); /* those present; then those online */
		header->cpu_count = perf_u32(bytes);
		if (header->cpu_count > MAX_CPUS)
			cursor_fail(&bytes->cursor);
		break;
	case FEATURE_CACHES:
		perf_u32(bytes);      /* the version */
		if (!perf_u32(bytes)) /* their number */
			break;
		perf_u32(bytes); /* the first's level */
		header->cache_line_size = perf_u32(bytes);
		break;
	case FEATURE_CLOCK:
		perf_u64(bytes); /* the version, and which clock */
		header->wall_ns = perf_u64(bytes);
		header->clock_ns = perf_u64(bytes);
		break;
	default:
		break;
	}
	return NULL;
}

static struct error *add_feature(struct perf_header *header, const struct import *import,
				 uint64_t offset, uint64_t feature, struct perf_bytes bytes)
{
	if (feature == FEATURE_STAT && !header->is_pipe)
		return import_refused(
			import, offset,
			"it holds the counts of `perf stat record`, and no samples; read it with `perf stat report`");
	/* perf leaves empty what it could not find out. */
	if (perf_left(&bytes))
		TRY(read_feature(header, feature, &bytes));
	if (bytes.cursor.failed)
		return import_damaged(import, offset, "header feature %ju is malformed",
				      (uintmax_t)feature);
	return NULL;
}

static struct error *add_piped_event(struct perf_header *header, const struct import *import,
				     struct perf_record *record)
{
	struct perf_bytes start = record->body;

	perf_u32(&start); /* the type */

	struct perf_bytes attributes =
		perf_array(&record->body, perf_u32(&start) ?: PERF_ATTR_SIZE_VER0, 1);

	return add_event(header, import, record->offset, attributes, record->body);
}

static struct error *name_tracepoints(struct perf_header *header, struct perf_bytes *bytes)
{
	uint64_t config = perf_u64(bytes);

	vector_for_each(event, &header->events)
		if (event->type == PERF_TYPE_TRACEPOINT && event->config == config && !event->name)
			TRY_ALLOC(event->name = perf_header_string(header, bytes));
	return NULL;
}

static struct error *update_event(struct perf_header *header, struct perf_bytes *bytes)
{
	uint64_t what = perf_u64(bytes);
	struct perf_data_event *event = perf_header_event(header, perf_u64(bytes));

	if (event && what == UPDATE_NAME)
		TRY_ALLOC(event->name = perf_header_string(header, bytes));
	return NULL;
}

static struct error *index_ids(struct perf_header *header, const struct import *import,
			       struct perf_record *record)
{
	struct perf_bytes entries =
		perf_array(&record->body, perf_u64(&record->body), 4 * sizeof(uint64_t));

	while (perf_left(&entries)) {
		uint64_t id = perf_u64(&entries);

		perf_u64(&entries); /* the ring */

		uint64_t cpu = perf_u64(&entries);

		perf_u64(&entries); /* the thread */
		if (cpu < PERF_DATA_NO_CPU)
			TRY(put_id(&header->cpu_by_id, import, record->offset, id, cpu + 1));
	}
	return NULL;
}

struct error *perf_header_add(struct perf_header *header, const struct import *import,
			      struct perf_record *record)
{
	uint64_t feature;

	switch (record->type) {
	case PERF_DATA_ATTR:
		return add_piped_event(header, import, record);
	case PERF_DATA_EVENT_TYPE:
		return name_tracepoints(header, &record->body);
	case PERF_DATA_EVENT_UPDATE:
		return update_event(header, &record->body);
	case PERF_DATA_BUILD_ID:
		return add_build_id(header, record);
	case PERF_DATA_ID_INDEX:
		return index_ids(header, import, record);
	case PERF_DATA_FEATURE:
		feature = perf_u64(&record->body);
		return add_feature(header, import, record->offset, feature, record->body);
	default:
		return NULL;
	}
}

/* The part of the file that the next offset and size name. It has failed if that is not there. */
static struct perf_bytes read_section(const struct import *import, struct perf_bytes *bytes)
{
	struct perf_bytes file = { cursor_over(import->file.bytes, import->file.size),
				   bytes->big_endian };

	perf_skip(&file, perf_u64(bytes));

	struct perf_bytes section = perf_array(&file, perf_u64(bytes), 1);

	if (file.cursor.failed || bytes->cursor.failed)
		cursor_fail(&section.cursor);
	return section;
}

static uint64_t offset_of(const struct import *import, const struct perf_bytes *bytes)
{
	return bytes->cursor.at ? (uint64_t)(bytes->cursor.at - import->file.bytes)
				: import->file.size;
}

static struct error *read_events(struct perf_header *header, const struct import *import,
				 struct perf_bytes table, uint64_t entry_size)
{
	uint64_t id_bytes = 0;

	while (perf_left(&table)) {
		uint64_t offset = offset_of(import, &table);
		struct perf_bytes attributes = perf_array(&table, entry_size - SECTION_SIZE, 1);
		struct perf_bytes ids = read_section(import, &table);

		id_bytes += perf_left(&ids);
		if (ids.cursor.failed || id_bytes > import->file.size)
			return import_damaged(import, offset, "an event's IDs are not in the file");
		TRY(add_event(header, import, offset, attributes, ids));
	}
	return NULL;
}

/* A bitmap of longs, whose halves a big-endian machine with 32-bit longs has the other way round.
 */
static void read_feature_bits(struct perf_bytes *bytes, uint64_t words[FEATURE_WORDS])
{
	for (int i = 0; i < FEATURE_WORDS; i++)
		words[i] = perf_u64(bytes);
	if (!bytes->big_endian || (uint32_t)words[0] >> FEATURE_HOST & 1 ||
	    !(words[0] >> (32 + FEATURE_HOST) & 1))
		return;
	for (int i = 0; i < FEATURE_WORDS; i++)
		words[i] = words[i] << 32 | words[i] >> 32;
}

static struct error *read_features(struct perf_header *header, const struct import *import,
				   struct perf_bytes bits)
{
	struct perf_bytes table = { cursor_over(import->file.bytes, import->file.size),
				    header->big_endian };
	uint64_t words[FEATURE_WORDS];

	read_feature_bits(&bits, words);
	header->is_directory = words[0] >> FEATURE_DIRECTORY & 1;
	perf_skip(&table, header->data_end);
	for (unsigned int feature = 0; !header->was_killed && feature < 64 * FEATURE_WORDS;
	     feature++) {
		if (!(words[feature / 64] >> feature % 64 & 1))
			continue;

		struct perf_bytes section = read_section(import, &table);

		if (section.cursor.failed)
			header->missing_at = import->file.size;
		else
			TRY(add_feature(header, import, offset_of(import, &section), feature,
					section));
	}
	return NULL;
}

struct error *perf_header_read(struct perf_header *header, const struct import *import)
{
	const struct input_file *file = &import->file;

	if (!perf_header_recognises(file->bytes, file->size))
		return import_damaged(import, 0, "it does not begin with PERFILE2");
	if (has_magic(file->bytes, "PERFFILE"))
		return import_refused(
			import, 0,
			"it has the format of Linux 3.3 and before; convert it with `perf inject`");
	header->big_endian = has_magic(file->bytes, "2ELIFREP");

	struct perf_bytes bytes = { cursor_over(file->bytes, file->size), header->big_endian };

	perf_skip(&bytes, MAGIC_SIZE);

	uint64_t size = perf_u64(&bytes);

	if (size == PIPE_HEADER_SIZE) {
		header->is_pipe = true;
		header->data_start = size;
		header->data_end = file->size;
		return NULL;
	}

	struct perf_bytes rest = perf_array(&bytes, size - PIPE_HEADER_SIZE, 1);
	uint64_t entry_size = perf_u64(&rest);
	struct perf_bytes table = read_section(import, &rest);

	header->data_start = perf_u64(&rest);

	uint64_t data_size = perf_u64(&rest);

	perf_skip(&rest, SECTION_SIZE); /* names of tracepoints, which a feature has too */
	if (rest.cursor.failed)
		return import_damaged(import, MAGIC_SIZE, "its header is cut short");
	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || table.cursor.failed ||
	    perf_left(&table) % entry_size)
		return import_damaged(import, PIPE_HEADER_SIZE,
				      "its table of events is malformed or not in the file");
	if (header->data_start < size || header->data_start > file->size ||
	    __builtin_add_overflow(header->data_start, data_size, &header->data_end))
		return import_damaged(import, PIPE_HEADER_SIZE, "its data is not in the file");
	header->was_killed = !data_size;
	if (header->was_killed)
		header->data_end = file->size;
	TRY(read_events(header, import, table, entry_size));
	return read_features(header, import, rest);
}

void perf_header_free(struct perf_header *header)
{
	vector_free(&header->events);
	map_free(&header->event_by_id);
	map_free(&header->cpu_by_id);
	vector_free(&header->command);
	vector_free(&header->build_ids);
	map_free(&header->build_id_by_path);
	strings_free(&header->strings);
}
