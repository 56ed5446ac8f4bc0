// SPDX-License-Identifier: GPL-2.0-only
/* OTF2 defines everything before it is named, so each definition is resolved as it comes. */
#include "formats/otf2_archive.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/text.h"

struct error *otf2_damaged(const struct import *import, const char *cause, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, cause);
	vsnprintf(text, sizeof(text), cause, arguments);
	va_end(arguments);
	return error_coded(
		EBADMSG,
		"%s is a damaged OTF2 archive: %s; copy it again with all its files, or have its tool write it again",
		import->name, text);
}

#if HAVE_OTF2

#define FILE_END "\x02\x01"

/* Adds an item to a table, and gives what the callback returns. */
#define DEFINE(archive, table, reference, ...)                                        \
	otf2_outcome(archive, vector_push(&(archive)->table, __VA_ARGS__) &&          \
					      map_put(&(archive)->numbers, reference, \
						      (uintptr_t) & (archive)->table, \
						      (archive)->table.count)         \
				      ? NULL                                          \
				      : error_no_memory())

OTF2_CallbackCode otf2_outcome(struct otf2_archive *archive, struct error *error)
{
	if (likely(!error))
		return OTF2_CALLBACK_SUCCESS;
	error_free(archive->error);
	archive->error = error;
	return OTF2_CALLBACK_INTERRUPT;
}

static OTF2_CallbackCode put(struct otf2_archive *archive, struct map *map, uint64_t key,
			     uint64_t subkey, uint64_t value)
{
	return otf2_outcome(archive,
			    value && map_put(map, key, subkey, value) ? NULL : error_no_memory());
}

static const char *text_of(const struct otf2_archive *archive, OTF2_StringRef reference)
{
	return map_get_pointer(&archive->texts, reference, 0) ?: "";
}

static OTF2_CallbackCode on_String(void *context, OTF2_StringRef self, const char *text)
{
	struct otf2_archive *archive = context;

	return put(archive, &archive->texts, self, 0,
		   (uintptr_t)strings_intern(&archive->strings, text));
}

static OTF2_CallbackCode on_ClockProperties(void *context, uint64_t resolution, uint64_t offset,
					    uint64_t length, uint64_t wall_ns)
{
	struct otf2_archive *archive = context;

	archive->ticks_per_second = resolution;
	archive->first_tick = offset;
	archive->ticks = length;
	archive->wall_ns = wall_ns == OTF2_UNDEFINED_TIMESTAMP ? 0 : wall_ns;
	return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_Attribute(void *context, OTF2_AttributeRef self, OTF2_StringRef name,
				      UNUSED OTF2_StringRef description, UNUSED OTF2_Type type)
{
	struct otf2_archive *archive = context;

	if (!strcmp(text_of(archive, name), OTF2_ITERATION_NAME))
		archive->iteration_attribute = self;
	if (!strcmp(text_of(archive, name), OTF2_CUT_NAME))
		archive->cut_attribute = self;
	return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_SystemTreeNode(void *context, OTF2_SystemTreeNodeRef self,
					   OTF2_StringRef name, UNUSED OTF2_StringRef class,
					   UNUSED OTF2_SystemTreeNodeRef parent)
{
	struct otf2_archive *archive = context;

	return put(archive, &archive->hosts, self, 0, (uintptr_t)text_of(archive, name));
}

static OTF2_CallbackCode on_LocationGroup(void *context, OTF2_LocationGroupRef self,
					  OTF2_StringRef name, UNUSED OTF2_LocationGroupType type,
					  OTF2_SystemTreeNodeRef node,
					  UNUSED OTF2_LocationGroupRef creator)
{
	struct otf2_archive *archive = context;

	return DEFINE(archive, processes, self,
		      (struct otf2_process){ text_of(archive, name),
					     map_get_pointer(&archive->hosts, node, 0) ?: "",
					     .rank = HPROF_NO_RANK });
}

static OTF2_CallbackCode on_Location(void *context, OTF2_LocationRef self, OTF2_StringRef name,
				     UNUSED OTF2_LocationType type, uint64_t event_count,
				     OTF2_LocationGroupRef group)
{
	struct otf2_archive *archive = context;

	if (map_get(&archive->numbers, self, (uintptr_t)&archive->locations))
		return otf2_outcome(archive,
				    otf2_damaged(archive->import,
						 "location %" PRIu64 " is defined twice", self));
	return DEFINE(archive, locations, self,
		      (struct otf2_location){ self, event_count, text_of(archive, name), group });
}

static OTF2_CallbackCode on_Region(void *context, OTF2_RegionRef self, OTF2_StringRef name,
				   OTF2_StringRef linker_name, UNUSED OTF2_StringRef description,
				   UNUSED OTF2_RegionRole role, OTF2_Paradigm paradigm,
				   UNUSED OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t line,
				   UNUSED uint32_t last_line)
{
	struct otf2_archive *archive = context;
	bool is_compiled = paradigm == OTF2_PARADIGM_COMPILER && *text_of(archive, linker_name);
	struct recording_region region = {
		.kind = paradigm == OTF2_PARADIGM_MPI	 ? HPROF_REGION_MPI
			: paradigm == OTF2_PARADIGM_USER ? HPROF_REGION_USER
							 : HPROF_REGION_FUNCTION,
		.name = text_of(archive, is_compiled ? linker_name : name),
		.file = paradigm == OTF2_PARADIGM_MPI ? "" : text_of(archive, file),
		.line = line == OTF2_UNDEFINED_UINT32 ? 0 : line,
	};

	return DEFINE(archive, regions, self, region);
}

static OTF2_CallbackCode on_CallingContext(void *context, OTF2_CallingContextRef self,
					   OTF2_RegionRef region,
					   UNUSED OTF2_SourceCodeLocationRef source,
					   UNUSED OTF2_CallingContextRef parent)
{
	struct otf2_archive *archive = context;

	return put(archive, &archive->contexts, self, 0, region + UINT64_C(1));
}

static OTF2_CallbackCode on_Group(void *context, OTF2_GroupRef self, UNUSED OTF2_StringRef name,
				  OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
				  uint32_t size, const uint64_t *members)
{
	struct otf2_archive *archive = context;
	struct otf2_group group = { size, archive->members.count, type == OTF2_GROUP_TYPE_COMM_SELF,
				    flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS };

	if (paradigm != OTF2_PARADIGM_MPI || type < OTF2_GROUP_TYPE_COMM_LOCATIONS)
		return OTF2_CALLBACK_SUCCESS;
	for (uint32_t i = 0; i < size; i++)
		if (!vector_push(&archive->members, members[i]))
			return otf2_outcome(archive, error_no_memory());
	if (type != OTF2_GROUP_TYPE_COMM_LOCATIONS)
		return DEFINE(archive, groups, self, group);
	archive->first_rank = group.first;
	archive->rank_count = size;
	return OTF2_CALLBACK_SUCCESS;
}

static uint32_t group_number(struct otf2_archive *archive, OTF2_GroupRef reference)
{
	const struct otf2_group *group = otf2_find(archive, groups, reference);

	return group ? group - archive->groups.items + 1 : 0;
}

static OTF2_CallbackCode on_InterComm(void *context, OTF2_CommRef self, OTF2_StringRef name,
				      OTF2_GroupRef group, OTF2_GroupRef other,
				      UNUSED OTF2_CommRef common, UNUSED OTF2_CommFlag flags)
{
	struct otf2_archive *archive = context;
	struct otf2_communicator communicator = {
		.name = text_of(archive, name),
		.groups = { group_number(archive, group), group_number(archive, other) },
		.identity = HPROF_WORLD + 1 + (uint64_t)self,
	};

	if (!communicator.groups[0])
		return OTF2_CALLBACK_SUCCESS;
	if (!archive->has_world && !strcmp(communicator.name, "MPI_COMM_WORLD")) {
		archive->has_world = true;
		communicator.identity = HPROF_WORLD;
	}
	return DEFINE(archive, communicators, self, communicator);
}

static OTF2_CallbackCode on_Comm(void *context, OTF2_CommRef self, OTF2_StringRef name,
				 OTF2_GroupRef group, OTF2_CommRef parent, OTF2_CommFlag flags)
{
	return on_InterComm(context, self, name, group, OTF2_UNDEFINED_GROUP, parent, flags);
}

static OTF2_CallbackCode on_MetricMember(void *context, OTF2_MetricMemberRef self,
					 OTF2_StringRef name, UNUSED OTF2_StringRef description,
					 UNUSED OTF2_MetricType type, OTF2_MetricMode mode,
					 OTF2_Type value_type, UNUSED OTF2_Base base,
					 int64_t exponent, OTF2_StringRef unit)
{
	struct otf2_archive *archive = context;
	struct otf2_counter counter = { text_of(archive, name), text_of(archive, unit), 0 };

	archive->metric_count++;
	if (mode != OTF2_METRIC_ACCUMULATED_START || exponent || !*counter.name ||
	    (value_type != OTF2_TYPE_UINT64 && value_type != OTF2_TYPE_INT64))
		return OTF2_CALLBACK_SUCCESS;
	if (!strcmp(counter.unit, "#"))
		counter.unit = "";
	return DEFINE(archive, members_of_metrics, self, counter);
}

static OTF2_CallbackCode on_MetricClass(void *context, OTF2_MetricRef self, uint8_t count,
					const OTF2_MetricMemberRef *members,
					OTF2_MetricOccurrence occurrence,
					UNUSED OTF2_RecorderKind recorder)
{
	struct otf2_archive *archive = context;

	for (size_t i = 0; occurrence == OTF2_METRIC_SYNCHRONOUS_STRICT && i < count; i++) {
		struct otf2_counter *counter = otf2_find(archive, members_of_metrics, members[i]);

		if (counter && !counter->number && archive->counters.count < OTF2_MAX_COUNTERS) {
			if (!vector_push(&archive->counters, *counter))
				return otf2_outcome(archive, error_no_memory());
			counter->number = archive->counters.count;
		}
		if (counter && counter->number &&
		    !map_put(&archive->metrics, self, i, counter->number))
			return otf2_outcome(archive, error_no_memory());
	}
	return OTF2_CALLBACK_SUCCESS;
}

/* One of an archive's files. */
struct part {
	struct buffer path;
	uint64_t size; /* 0 if it is missing */
};

static void part_free(struct part *part)
{
	buffer_free(&part->path);
}

/* libotf2 reads on past the end of a file that is cut short. */
static struct error *inspect(struct otf2_archive *archive, const struct otf2_location *location,
			     const char *suffix, struct part *part)
{
	const char *anchor = archive->import->path;
	char end[sizeof(FILE_END) - 1];
	struct stat status;

	buffer_put(&part->path, anchor, strlen(anchor) - strlen(OTF2_ANCHOR_SUFFIX));
	if (location)
		buffer_printf(&part->path, "/%" PRIu64, location->reference);
	buffer_printf(&part->path, "%s", suffix);

	const char *path = buffer_text(&part->path);
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || fstat(fd, &status))
		return errno == ENOENT ? NULL : error_os(errno, "cannot open %s", path);
	part->size = status.st_size;
	archive->size += part->size;
	if (pread(fd, end, sizeof(end), status.st_size - (off_t)sizeof(end)) != sizeof(end) ||
	    memcmp(end, FILE_END, sizeof(end)))
		return otf2_damaged(archive->import, "%s is cut short at offset %" PRIu64, path,
				    part->size);
	return NULL;
}

static struct error *missing(const struct otf2_archive *archive, struct part *part)
{
	return otf2_damaged(archive->import, "%s is missing", buffer_text(&part->path));
}

/* A record takes at least a byte, so more of them than that mean that libotf2 goes in circles. */
static struct error *judge(struct otf2_archive *archive, struct part *part, bool failed,
			   uint64_t count, uint64_t expected)
{
	const char *path = buffer_text(&part->path);

	if (archive->error)
		return take(archive->error);
	if (failed || count >= part->size)
		return otf2_damaged(archive->import, "libotf2 cannot read %s: %s", path,
				    failed ? otf2_take_complaint() : "it has no end");
	if (count < expected)
		return otf2_damaged(archive->import,
				    "%s has %" PRIu64 " of its %" PRIu64 " records", path, count,
				    expected);
	return NULL;
}

static struct error *read_definitions(struct otf2_archive *archive)
{
	SCOPED(part_free) struct part part = { 0 };
	uint64_t count = 0, expected = 0;

	TRY(inspect(archive, NULL, ".def", &part));
	if (!part.size)
		return missing(archive, &part);

	OTF2_Reader *reader = archive->reader;
	OTF2_GlobalDefReader *definitions = otf2.Reader_GetGlobalDefReader(reader);
	OTF2_GlobalDefReaderCallbacks *callbacks = otf2.GlobalDefReaderCallbacks_New();

	TRY_ALLOC(callbacks);
#define SET(name) otf2.GlobalDefReaderCallbacks_Set##name##Callback(callbacks, on_##name);
	OTF2_DEFINITIONS_READ(SET)

	bool failed =
		!definitions || otf2.Reader_GetNumberOfGlobalDefinitions(reader, &expected) ||
		otf2.Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, archive) ||
		otf2.Reader_ReadGlobalDefinitions(reader, definitions, part.size, &count);

	otf2.GlobalDefReaderCallbacks_Delete(callbacks);
	return judge(archive, &part, failed, count, expected);
}

static struct error *seat_ranks(struct otf2_archive *archive)
{
	vector_for_each(location, &archive->locations) {
		struct otf2_process *process = otf2_find(archive, processes, location->process);

		if (!process)
			return otf2_damaged(archive->import, "location %" PRIu64 " is in no group",
					    location->reference);
		process->pid = process->pid ?: location - archive->locations.items + 1;
	}
	for (uint32_t rank = 0; rank < archive->rank_count; rank++) {
		const struct otf2_location *location = otf2_find(
			archive, locations, archive->members.items[archive->first_rank + rank]);
		struct otf2_process *process =
			location ? otf2_find(archive, processes, location->process) : NULL;

		if (!process || process->rank != HPROF_NO_RANK || rank >= RECORDING_MAX_RANKS)
			return otf2_damaged(archive->import,
					    "rank %" PRIu32 " has no process of its own", rank);
		process->rank = (int32_t)rank;
	}
	vector_for_each(group, &archive->groups)
		for (uint32_t i = 0; i < group->size; i++)
			if (archive->members.items[group->first + i] >= archive->rank_count)
				return otf2_damaged(archive->import,
						    "a group has a member that is no rank");
	return NULL;
}

struct error *otf2_archive_open(struct otf2_archive *archive)
{
	archive->iteration_attribute = archive->cut_attribute = OTF2_UNDEFINED_ATTRIBUTE;
	archive->reader = otf2.Reader_Open(archive->import->path);
	if (!archive->reader || otf2.Reader_SetSerialCollectiveCallbacks(archive->reader) ||
	    otf2.Reader_GetCreator(archive->reader, &archive->creator))
		return otf2_damaged(archive->import, "libotf2 cannot read its anchor file: %s",
				    otf2_take_complaint());
	TRY(read_definitions(archive));
	if (!archive->ticks_per_second)
		return otf2_damaged(archive->import, "its clock is not defined");
	TRY(seat_ranks(archive));
	vector_for_each(location, &archive->locations)
		otf2.Reader_SelectLocation(archive->reader, location->reference);
	if (otf2.Reader_OpenDefFiles(archive->reader) || otf2.Reader_OpenEvtFiles(archive->reader))
		return otf2_damaged(archive->import, "libotf2 cannot open its files: %s",
				    otf2_take_complaint());
	return NULL;
}

/* They are optional, but Score-P's events would get wrong names without them. */
static struct error *read_own_definitions(struct otf2_archive *archive,
					  const struct otf2_location *location)
{
	SCOPED(part_free) struct part part = { 0 };
	uint64_t count = 0;

	TRY(inspect(archive, location, ".def", &part));
	if (!part.size)
		return text_starts_with(archive->creator ?: "", "Score-P") ? missing(archive, &part)
									   : NULL;

	OTF2_DefReader *reader = otf2.Reader_GetDefReader(archive->reader, location->reference);
	bool failed =
		!reader ||
		otf2.Reader_ReadLocalDefinitions(archive->reader, reader, part.size, &count) ||
		otf2.Reader_CloseDefReader(archive->reader, reader);

	return judge(archive, &part, failed, count, 0);
}

struct error *otf2_archive_read_events(struct otf2_archive *archive,
				       const struct otf2_location *location,
				       const OTF2_EvtReaderCallbacks *callbacks, void *context,
				       uint64_t *count)
{
	SCOPED(part_free) struct part part = { 0 };
	uint64_t expected =
		location->event_count == OTF2_UNDEFINED_UINT64 ? 0 : location->event_count;

	*count = 0;
	TRY(inspect(archive, location, ".evt", &part));
	if (!part.size)
		return expected ? missing(archive, &part) : NULL;
	TRY(read_own_definitions(archive, location));

	OTF2_EvtReader *reader = otf2.Reader_GetEvtReader(archive->reader, location->reference);
	bool failed =
		!reader ||
		otf2.Reader_RegisterEvtCallbacks(archive->reader, reader, callbacks, context) ||
		otf2.Reader_ReadLocalEvents(archive->reader, reader, part.size, count) ||
		otf2.Reader_CloseEvtReader(archive->reader, reader);

	return judge(archive, &part, failed, *count, expected);
}

void otf2_archive_free(struct otf2_archive *archive)
{
	if (archive->reader)
		otf2.Reader_Close(archive->reader);
	error_free(archive->error);
	free(archive->creator);
	strings_free(&archive->strings);
	map_free(&archive->texts);
	map_free(&archive->hosts);
	map_free(&archive->contexts);
	map_free(&archive->metrics);
	map_free(&archive->numbers);
	vector_free(&archive->locations);
	vector_free(&archive->processes);
	vector_free(&archive->regions);
	vector_free(&archive->groups);
	vector_free(&archive->communicators);
	vector_free(&archive->members_of_metrics);
	vector_free(&archive->counters);
	vector_free(&archive->members);
}

#endif
