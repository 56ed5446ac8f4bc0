// SPDX-License-Identifier: GPL-2.0-only
/*
 * A thread's location is its number less 1, and so for regions and communicators. Ranks
 * without events get empty locations after those.
 */
#include "base/clock.h"
#include "formats/otf2_library.h"
#include "formats/timeline.h"

#if HAVE_OTF2

#define BYTES_FOR_A_MEMBER 10 /* a group must fit in one chunk of definitions */

enum {
	ATTRIBUTE_ITERATION,
	ATTRIBUTE_CUT
};

/* Each other communicator's group follows. */
enum {
	GROUP_OF_LOCATIONS,
	FIRST_COMMUNICATOR_GROUP
};

struct location {
	OTF2_EvtWriter *events;
	uint64_t count, last_ns;
};

struct writer {
	struct timeline *timeline;
	const char *name;
	OTF2_Archive *archive;
	OTF2_AttributeList *attributes;
	OTF2_GlobalDefWriter *definitions;
	struct location *locations; /* by thread */
	OTF2_RegionRole *roles;	    /* by region, for MPI's */
	struct strings strings;
	struct map texts, hosts; /* from strings to references, plus one */
	VECTOR(uint64_t) members;
	uint64_t location_count;
	uint32_t process_count;
	bool failed; /* sticky, while definitions are written */
};

/* An archive that has failed stays open: after a failed write, libotf2 crashes in closing it. */
static void writer_free(struct writer *writer)
{
	if (writer->attributes)
		otf2.AttributeList_Delete(writer->attributes);
	free(writer->locations);
	free(writer->roles);
	strings_free(&writer->strings);
	map_free(&writer->texts);
	map_free(&writer->hosts);
	vector_free(&writer->members);
}

/* Some failures, such as a full disk at a file's end, show only as a complaint. */
static struct error *check(const struct writer *writer, bool failed)
{
	const char *complaint = otf2_take_complaint();

	if (likely(!failed && !*complaint))
		return NULL;
	return error_new("cannot write %s: %s", writer->name,
			 *complaint ? complaint : "memory ran out");
}

static OTF2_FlushType always_flush(UNUSED void *context, UNUSED OTF2_FileType type,
				   UNUSED OTF2_LocationRef location, UNUSED void *caller,
				   UNUSED bool is_final)
{
	return OTF2_FLUSH;
}

/* Refusing a second chunk makes libotf2 write the first. It would keep 128 MiB of each thread. */
static void *lend_chunk(UNUSED void *context, UNUSED OTF2_FileType type,
			UNUSED OTF2_LocationRef location, void **chunk, uint64_t size)
{
	return *chunk ? NULL : (*chunk = malloc(size));
}

static void free_chunk(UNUSED void *context, UNUSED OTF2_FileType type,
		       UNUSED OTF2_LocationRef location, void **chunk, UNUSED bool is_final)
{
	free(take(*chunk));
}

static OTF2_RegionRole role_of(const struct recording_trace_event *event)
{
	if (event->kind < HPROF_TRACE_COLLECTIVE_POSTED)
		return OTF2_REGION_ROLE_POINT2POINT;
	switch (event->message.operation) {
	case HPROF_COLLECTIVE_BARRIER:
		return OTF2_REGION_ROLE_BARRIER;
	case HPROF_COLLECTIVE_BCAST:
	case HPROF_COLLECTIVE_SCATTER ... HPROF_COLLECTIVE_SCATTERV:
		return OTF2_REGION_ROLE_COLL_ONE2ALL;
	case HPROF_COLLECTIVE_GATHER ... HPROF_COLLECTIVE_GATHERV:
	case HPROF_COLLECTIVE_REDUCE:
		return OTF2_REGION_ROLE_COLL_ALL2ONE;
	case HPROF_COLLECTIVE_ALLGATHER ... HPROF_COLLECTIVE_ALLREDUCE:
	case HPROF_COLLECTIVE_REDUCE_SCATTER ... HPROF_COLLECTIVE_REDUCE_SCATTER_BLOCK:
		return OTF2_REGION_ROLE_COLL_ALL2ALL;
	default:
		return OTF2_REGION_ROLE_COLL_OTHER;
	}
}

static bool put_visit(struct writer *writer, OTF2_EvtWriter *to,
		      const struct recording_trace_event *event)
{
	OTF2_AttributeList *more = writer->attributes;

	return (event->has_iteration &&
		otf2.AttributeList_AddUint64(more, ATTRIBUTE_ITERATION, event->iteration)) ||
	       (event->is_cut && otf2.AttributeList_AddUint64(more, ATTRIBUTE_CUT, true)) ||
	       (event->kind == HPROF_TRACE_ENTER ? otf2.EvtWriter_Enter : otf2.EvtWriter_Leave)(
		       to, more, event->time_ns, event->region - 1);
}

static bool put_message(struct writer *writer, const struct location *location,
			const struct recording_trace_event *event)
{
	const struct hprof_message *message = &event->message;
	const struct timeline_thread *thread = &writer->timeline->threads.items[event->thread];
	OTF2_EvtWriter *to = location->events;
	OTF2_CollectiveOp operation = otf2_operation(message->operation);
	OTF2_CommRef on =
		message->communicator
			? timeline_communicator(writer->timeline, message->communicator) - 1
			: OTF2_UNDEFINED_COMM;
	uint64_t ns = event->time_ns, request = message->request - 1;
	uint32_t peer = message->peer, tag = message->tag;

	if (thread->open.count && (event->kind != HPROF_TRACE_COLLECTIVE || !message->request))
		writer->roles[thread->open.items[thread->open.count - 1]] = role_of(event);
	switch (event->kind) {
	case HPROF_TRACE_SEND:
		return message->request
			       ? otf2.EvtWriter_MpiIsend(to, NULL, ns, peer, on, tag, message->sent,
							 request)
			       : otf2.EvtWriter_MpiSend(to, NULL, ns, peer, on, tag, message->sent);
	case HPROF_TRACE_RECEIVE:
		return message->request ? otf2.EvtWriter_MpiIrecv(to, NULL, ns, peer, on, tag,
								  message->received, request)
					: otf2.EvtWriter_MpiRecv(to, NULL, ns, peer, on, tag,
								 message->received);
	case HPROF_TRACE_SEND_DONE:
		return otf2.EvtWriter_MpiIsendComplete(to, NULL, ns, request);
	case HPROF_TRACE_RECEIVE_POSTED:
		return otf2.EvtWriter_MpiIrecvRequest(to, NULL, ns, request);
	case HPROF_TRACE_CANCELLED:
		return otf2.EvtWriter_MpiRequestCancelled(to, NULL, ns, request);
	case HPROF_TRACE_COLLECTIVE_POSTED:
		return otf2.EvtWriter_NonBlockingCollectiveRequest(to, NULL, ns, request);
	default:
		if (message->request)
			return otf2.EvtWriter_NonBlockingCollectiveComplete(
				to, NULL, ns, operation, on, peer, message->sent, message->received,
				request);
		return otf2.EvtWriter_MpiCollectiveBegin(to, NULL, location->last_ns) ||
		       otf2.EvtWriter_MpiCollectiveEnd(to, NULL, ns, operation, on, peer,
						       message->sent, message->received);
	}
}

static struct error *put_event(void *context, const struct recording_trace_event *event)
{
	struct writer *writer = context;
	struct location *location = &writer->locations[event->thread];
	bool failed;

	if (!location->events) {
		location->events = otf2.Archive_GetEvtWriter(writer->archive, event->thread - 1);
		location->last_ns = event->time_ns;
		TRY(check(writer, !location->events));
	}
	if (event->kind <= HPROF_TRACE_LEAVE)
		failed = put_visit(writer, location->events, event);
	else if (event->kind == HPROF_TRACE_GAP)
		failed = otf2.EvtWriter_MeasurementOnOff(location->events, NULL, location->last_ns,
							 OTF2_MEASUREMENT_OFF) ||
			 otf2.EvtWriter_MeasurementOnOff(location->events, NULL, event->time_ns,
							 OTF2_MEASUREMENT_ON);
	else
		failed = put_message(writer, location, event);
	location->last_ns = event->time_ns;
	return check(writer, failed);
}

/* Readers want both of a location's files, even if they are empty. */
static bool close_location(struct writer *writer, OTF2_LocationRef reference, uint64_t *count)
{
	OTF2_EvtWriter *events = otf2.Archive_GetEvtWriter(writer->archive, reference);
	OTF2_DefWriter *definitions = otf2.Archive_GetDefWriter(writer->archive, reference);

	return !events || !definitions || otf2.EvtWriter_GetNumberOfEvents(events, count) ||
	       otf2.Archive_CloseEvtWriter(writer->archive, events) ||
	       otf2.Archive_CloseDefWriter(writer->archive, definitions);
}

static struct error *end_thread(void *context, uint32_t thread)
{
	struct writer *writer = context;

	return check(writer, close_location(writer, thread - 1, &writer->locations[thread].count));
}

/* Defines it if it is new. */
static OTF2_StringRef string(struct writer *writer, const char *text)
{
	uintptr_t key = (uintptr_t)strings_intern(&writer->strings, text);
	uint64_t number = map_get(&writer->texts, key, 0);

	if (!number) {
		number = writer->texts.count + 1;
		writer->failed |=
			!key || !map_put(&writer->texts, key, 0, number) ||
			otf2.GlobalDefWriter_WriteString(writer->definitions, number - 1, text);
	}
	return number - 1;
}

#define DEFINE(writer, what, ...)                                                         \
	do {                                                                              \
		if (otf2.GlobalDefWriter_Write##what((writer)->definitions, __VA_ARGS__)) \
			(writer)->failed = true;                                          \
	} while (0)

static OTF2_LocationGroupRef define_process(struct writer *writer,
					    const struct timeline_process *process)
{
	uint64_t node = map_get(&writer->hosts, (uintptr_t)process->host, 0);
	char name[64];

	if (!node) {
		node = writer->hosts.count + 1;
		writer->failed |= !map_put(&writer->hosts, (uintptr_t)process->host, 0, node);
		DEFINE(writer, SystemTreeNode, node, string(writer, process->host),
		       string(writer, "node"), 0);
	}
	if (process->calls_mpi)
		snprintf(name, sizeof(name), "MPI Rank %d", process->rank);
	else
		snprintf(name, sizeof(name), "%s %u", process->name, process->pid);
	DEFINE(writer, LocationGroup, writer->process_count, string(writer, name),
	       OTF2_LOCATION_GROUP_TYPE_PROCESS, node, OTF2_UNDEFINED_LOCATION_GROUP);
	return writer->process_count++;
}

static struct error *define_system(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	SCOPED(drop_memory)
	OTF2_LocationGroupRef *groups = calloc(timeline->processes.count, sizeof(*groups));

	TRY_ALLOC(groups && vector_reserve(&writer->members, timeline->rank_count));
	DEFINE(writer, SystemTreeNode, 0, string(writer, "machine"), string(writer, "machine"),
	       OTF2_UNDEFINED_SYSTEM_TREE_NODE);
	interned_for_each(process, &timeline->processes)
		if (process->main_thread)
			groups[process - timeline->processes.items] =
				define_process(writer, process);
	for (uint32_t i = 1; i < timeline->threads.count; i++) {
		const struct timeline_thread *thread = &timeline->threads.items[i];

		if (thread->event_count)
			DEFINE(writer, Location, i - 1, string(writer, thread->name),
			       OTF2_LOCATION_TYPE_CPU_THREAD, writer->locations[i].count,
			       groups[thread->process]);
	}
	for (uint32_t rank = 0; rank < timeline->rank_count && !writer->failed; rank++) {
		uint32_t thread =
			timeline->processes.items[map_get(&timeline->ranks, rank, 0)].main_thread;
		uint64_t location = thread ? thread - 1 : writer->location_count++;
		struct timeline_process absent = { .host = "unknown",
						   .rank = (int32_t)rank,
						   .calls_mpi = true };

		writer->members.items[rank] = location;
		if (thread)
			continue;
		writer->failed |= close_location(writer, location, &(uint64_t){ 0 });
		DEFINE(writer, Location, location, string(writer, "not recorded"),
		       OTF2_LOCATION_TYPE_CPU_THREAD, 0, define_process(writer, &absent));
	}
	if (timeline->rank_count)
		DEFINE(writer, Group, GROUP_OF_LOCATIONS, string(writer, ""),
		       OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
		       timeline->rank_count, writer->members.items);
	return NULL;
}

static void define_regions(struct writer *writer)
{
	static const OTF2_Paradigm paradigms[] = { [HPROF_REGION_USER] = OTF2_PARADIGM_USER,
						   [HPROF_REGION_FUNCTION] = OTF2_PARADIGM_COMPILER,
						   [HPROF_REGION_MPI] = OTF2_PARADIGM_MPI };

	for (uint32_t i = 1; i < writer->timeline->regions.count; i++) {
		const struct timeline_region *region = &writer->timeline->regions.items[i];
		OTF2_RegionRole role = region->kind == HPROF_REGION_USER ? OTF2_REGION_ROLE_CODE
				       : region->kind == HPROF_REGION_MPI && writer->roles[i]
					       ? writer->roles[i]
					       : OTF2_REGION_ROLE_FUNCTION;
		OTF2_StringRef name = string(writer, region->shown_name);
		OTF2_StringRef linker_name = string(writer, region->name);

		DEFINE(writer, Region, i - 1, name, linker_name, string(writer, ""), role,
		       paradigms[region->kind], OTF2_REGION_FLAG_NONE,
		       *region->file ? string(writer, region->file) : OTF2_UNDEFINED_STRING,
		       region->line, 0);
	}
}

/* One that no run describes has all ranks. Events name ranks of the world, as the flag says. */
static struct error *define_communicators(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	const struct hprof_ranks all = { 0, 1, timeline->rank_count };

	for (uint32_t i = 0; timeline->rank_count && i < interned_count(&timeline->communicators);
	     i++) {
		const struct timeline_communicator *own = &timeline->communicators.items[i + 1];
		const struct hprof_ranks *ranges =
			own->range_count ? &timeline->ranges.items[own->first_range] : &all;
		bool is_world = own->identity == HPROF_WORLD;

		writer->members.count = 0;
		for (const struct hprof_ranks *range = ranges;
		     range < ranges + MAX(own->range_count, 1); range++)
			for (int64_t n = 0; n < range->count && writer->members.count < all.count;
			     n++)
				TRY_ALLOC(vector_push(&writer->members,
						      range->first + n * range->stride));
		DEFINE(writer, Group, FIRST_COMMUNICATOR_GROUP + i, string(writer, ""),
		       OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
		       is_world ? OTF2_GROUP_FLAG_NONE : OTF2_GROUP_FLAG_GLOBAL_MEMBERS,
		       writer->members.count, writer->members.items);
		DEFINE(writer, Comm, i, string(writer, is_world ? "MPI_COMM_WORLD" : own->name),
		       FIRST_COMMUNICATOR_GROUP + i, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
	}
	return NULL;
}

static struct error *define_all(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	uint64_t wall_shift_ns = timeline->processes.items[timeline->reference].wall_shift_ns;

	writer->definitions = otf2.Archive_GetGlobalDefWriter(writer->archive);
	TRY(check(writer, !writer->definitions));
	DEFINE(writer, ClockProperties, NS_PER_S, 0, timeline->length_ns + 1,
	       wall_shift_ns ? timeline->origin_ns + wall_shift_ns : OTF2_UNDEFINED_TIMESTAMP);

	OTF2_StringRef empty = string(writer, "");

	if (timeline->rank_count)
		DEFINE(writer, Paradigm, OTF2_PARADIGM_MPI, string(writer, "MPI"),
		       OTF2_PARADIGM_CLASS_PROCESS);
	DEFINE(writer, Attribute, ATTRIBUTE_ITERATION, string(writer, OTF2_ITERATION_NAME), empty,
	       OTF2_TYPE_UINT64);
	DEFINE(writer, Attribute, ATTRIBUTE_CUT, string(writer, OTF2_CUT_NAME), empty,
	       OTF2_TYPE_UINT64);
	TRY(define_system(writer));
	define_regions(writer);
	TRY(define_communicators(writer));
	return check(writer, writer->failed);
}

static struct error *write_otf2(struct timeline *timeline, const char *directory, const char *name)
{
	static const OTF2_FlushCallbacks flushing = { .otf2_pre_flush = always_flush };
	static const OTF2_MemoryCallbacks memory = { lend_chunk, free_chunk };
	static const struct timeline_player player = { put_event, end_thread };
	SCOPED(writer_free)
	struct writer writer = { timeline, name,
				 .location_count = interned_count(&timeline->threads) };
	uint64_t chunk_size =
		OTF2_CHUNK_SIZE_MIN + (uint64_t)timeline->rank_count * BYTES_FOR_A_MEMBER;

	TRY(otf2_load());
	TRY_ALLOC((writer.locations = calloc(timeline->threads.count, sizeof(*writer.locations))) &&
		  (writer.roles = calloc(timeline->regions.count + 1, sizeof(*writer.roles))) &&
		  (writer.attributes = otf2.AttributeList_New()));
	if (chunk_size > OTF2_CHUNK_SIZE_MAX)
		return error_new("%u ranks are more than OTF2 holds; use --format chrome",
				 timeline->rank_count);

	OTF2_Archive *archive = writer.archive = otf2.Archive_Open(
		directory, EXPORT_ARCHIVE_NAME, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
		chunk_size, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);

	TRY(check(&writer, !archive || otf2.Archive_SetFlushCallbacks(archive, &flushing, NULL) ||
				   otf2.Archive_SetMemoryCallbacks(archive, &memory, NULL) ||
				   otf2.Archive_SetSerialCollectiveCallbacks(archive) ||
				   otf2.Archive_SetCreator(archive, "hprof " HPROF_VERSION) ||
				   otf2.Archive_OpenEvtFiles(archive) ||
				   otf2.Archive_OpenDefFiles(archive)));
	TRY(timeline_play(timeline, &player, &writer));
	TRY(define_all(&writer));
	return check(&writer, otf2.Archive_CloseEvtFiles(archive) ||
				      otf2.Archive_CloseDefFiles(archive) ||
				      otf2.Archive_Close(archive));
}

#else

static struct error *write_otf2(UNUSED struct timeline *timeline, UNUSED const char *directory,
				UNUSED const char *name)
{
	return otf2_load();
}

#endif

const struct exporter otf2_exporter = {
	.name = "otf2",
	.write_archive = write_otf2,
};
