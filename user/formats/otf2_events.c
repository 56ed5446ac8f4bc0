// SPDX-License-Identifier: GPL-2.0-only
/* Translates an archive's events. */
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/progress.h"
#include "formats/otf2_archive.h"
#include "formats/otf2_playback.h"

#if HAVE_OTF2

/* Where the archive's time begins. A corrected clock may read a little less than that. */
#define START_NS NS_PER_S
#define LATEST_NS (INT64_C(1) << 61)

struct reader {
	struct otf2_archive archive;
	struct playback playback;
	struct map defined;	  /* communicators, by identity */
	struct map remote_groups; /* by an inter-communicator's identity and a rank */
	uint64_t left_out, end_ns;

	/* Of the location in hand. */
	const struct otf2_location *location;
	int32_t rank;
	uint64_t position; /* of the last event that was taken, from 1 */
	uint64_t readings[OTF2_MAX_COUNTERS];
	bool has_reading[OTF2_MAX_COUNTERS];
};

/* What libotf2 gives every callback. */
#define EVENT                                                                                    \
	UNUSED OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position, void *context, \
		UNUSED OTF2_AttributeList *attributes

/* A callback's whole body. The expression gives an error, and may use `reader`. */
#define HANDLE(...)                                                 \
	do {                                                        \
		struct reader *reader = context;                    \
		arrive(reader, time, position);                     \
		return otf2_outcome(&reader->archive, __VA_ARGS__); \
	} while (0)

static void reader_free(struct reader *reader)
{
	playback_free(&reader->playback);
	otf2_archive_free(&reader->archive);
	map_free(&reader->defined);
	map_free(&reader->remote_groups);
}

static uint64_t as_ns(const struct otf2_archive *archive, uint64_t tick)
{
	__int128 ns = START_NS +
		      ((__int128)tick - archive->first_tick) * NS_PER_S / archive->ticks_per_second;

	return MAX(MIN(ns, LATEST_NS), 1);
}

/* Events of kinds that have no callback show as a jump of the position. */
static void count_events(struct reader *reader, uint64_t position, bool is_taken)
{
	if (position <= reader->position)
		return;
	reader->left_out += position - reader->position - is_taken;
	playback_count(&reader->playback, PLAYBACK_EVENTS, position - reader->position);
	reader->position = position;
}

static void arrive(struct reader *reader, OTF2_TimeStamp time, uint64_t position)
{
	playback_advance(&reader->playback, as_ns(&reader->archive, time));
	count_events(reader, position, true);
}

static struct error *undefined(const struct reader *reader, const char *what, uint64_t reference)
{
	return otf2_damaged(reader->archive.import,
			    "event %" PRIu64 " of location %" PRIu64 " names %s %" PRIu64
			    ", which is not defined",
			    reader->position, reader->location->reference, what, reference);
}

static bool has_attribute(OTF2_AttributeList *attributes, uint32_t attribute, uint64_t *value)
{
	return attribute != OTF2_UNDEFINED_ATTRIBUTE &&
	       otf2.AttributeList_TestAttributeByID(attributes, attribute) &&
	       !otf2.AttributeList_GetUint64(attributes, attribute, value);
}

static struct error *visit(struct reader *reader, enum hprof_trace_kind kind, uint64_t reference,
			   OTF2_AttributeList *attributes)
{
	struct otf2_archive *archive = &reader->archive;
	struct recording_region *region = otf2_find(archive, regions, reference);
	struct recording_trace_event event = { .kind = kind };

	if (!region)
		return undefined(reader, "region", reference);
	TRY(playback_define_region(&reader->playback, region));
	event.region = region->number;
	event.has_iteration =
		has_attribute(attributes, archive->iteration_attribute, &event.iteration);
	event.is_cut = has_attribute(attributes, archive->cut_attribute, &(uint64_t){ 0 });
	return playback_take(&reader->playback, event);
}

static struct error *visit_context(struct reader *reader, enum hprof_trace_kind kind,
				   OTF2_CallingContextRef reference, OTF2_AttributeList *attributes)
{
	uint64_t region = map_get(&reader->archive.contexts, reference, 0);

	return region ? visit(reader, kind, region - 1, attributes)
		      : undefined(reader, "calling context", reference);
}

typedef VECTOR(struct hprof_ranks) rank_ranges;

static bool add_rank(rank_ranges *ranges, int32_t rank)
{
	struct hprof_ranks *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;

	if (last && last->count == 1)
		last->stride = rank - last->first;
	if (!last || rank != last->first + (int64_t)last->count * last->stride)
		return vector_push(ranges, (struct hprof_ranks){ rank, 1, 1 });
	last->count++;
	return true;
}

static struct error *define_communicator(struct reader *reader,
					 const struct otf2_communicator *communicator,
					 uint64_t identity)
{
	const struct otf2_archive *archive = &reader->archive;
	SCOPED(drop_vector) rank_ranges ranges = { 0 };

	TRY_ALLOC(map_put(&reader->defined, identity, 0, true));
	for (size_t side = 0; side < 2 && communicator->groups[side]; side++) {
		const struct otf2_group *group =
			&archive->groups.items[communicator->groups[side] - 1];

		TRY_ALLOC(!group->is_self || add_rank(&ranges, reader->rank));
		for (uint32_t i = 0; i < group->size; i++) {
			uint64_t rank = archive->members.items[group->first + i];

			TRY_ALLOC(add_rank(&ranges, (int32_t)rank));
			TRY_ALLOC(!communicator->groups[1] ||
				  map_put(&reader->remote_groups, identity, rank,
					  communicator->groups[!side]));
		}
	}
	if (ranges.count > RECORDING_MAX_RANK_RANGES)
		return error_coded(
			ENOTSUP,
			"%s has a communicator of more than %d separate ranges of ranks; trace a smaller job",
			archive->import->name, RECORDING_MAX_RANK_RANGES);
	return IMPORT_VISIT(archive->import, communicator,
			    &(struct recording_communicator){ identity, communicator->name,
							      ranges.items, ranges.count });
}

/* Sets the communicator, and the peer as a rank of the world. */
static struct error *address(struct reader *reader, OTF2_CommRef reference, uint32_t peer,
			     struct recording_trace_event *event)
{
	struct otf2_archive *archive = &reader->archive;
	const struct otf2_communicator *communicator = otf2_find(archive, communicators, reference);
	bool is_collective = event->kind == HPROF_TRACE_COLLECTIVE;
	struct hprof_message *message = &event->message;

	if (!communicator || reader->rank == HPROF_NO_RANK)
		return undefined(reader, "this rank's communicator", reference);

	const struct otf2_group *group = &archive->groups.items[communicator->groups[0] - 1];

	message->communicator =
		communicator->identity + (group->is_self ? (uint64_t)(reader->rank + 1) << 33 : 0);
	if (unlikely(!map_get(&reader->defined, message->communicator, 0)))
		TRY(define_communicator(reader, communicator, message->communicator));

	uint64_t remote = communicator->groups[1] ? map_get(&reader->remote_groups,
							    message->communicator, reader->rank)
						  : 0;

	if (remote)
		group = &archive->groups.items[remote - 1];
	if (remote && is_collective)
		message->operation = HPROF_COLLECTIVE_OTHER;
	if (is_collective && (remote || peer >= OTF2_COLLECTIVE_ROOT_THIS_GROUP))
		message->peer = HPROF_NO_RANK;
	else if (group->is_self)
		message->peer = reader->rank;
	else if (peer >= (group->has_world_ranks ? archive->rank_count : group->size))
		return undefined(reader, "rank", peer);
	else
		message->peer = (int32_t)(group->has_world_ranks
						  ? peer
						  : archive->members.items[group->first + peer]);
	return NULL;
}

static struct error *communicate(struct reader *reader, enum hprof_trace_kind kind,
				 OTF2_CommRef communicator, uint32_t peer,
				 struct hprof_message message)
{
	struct recording_trace_event event = { .kind = kind, .message = message };

	TRY(address(reader, communicator, peer, &event));
	return playback_take(&reader->playback, event);
}

/* Here request 0 means a call that blocks. */
static uint64_t own_request(uint64_t request)
{
	return request + 1 ?: UINT64_MAX;
}

static struct error *mark_request(struct reader *reader, enum hprof_trace_kind kind,
				  uint64_t request)
{
	return playback_take(
		&reader->playback,
		(struct recording_trace_event){
			.kind = kind,
			.message = { .request = own_request(request), .peer = HPROF_NO_RANK } });
}

static struct error *send_to(struct reader *reader, uint32_t peer, OTF2_CommRef communicator,
			     uint32_t tag, uint64_t size, uint64_t request)
{
	return communicate(
		reader, HPROF_TRACE_SEND, communicator, peer,
		(struct hprof_message){ .request = request, .sent = size, .tag = (int32_t)tag });
}

static struct error *receive_from(struct reader *reader, uint32_t peer, OTF2_CommRef communicator,
				  uint32_t tag, uint64_t size, uint64_t request)
{
	return communicate(reader, HPROF_TRACE_RECEIVE, communicator, peer,
			   (struct hprof_message){
				   .request = request, .received = size, .tag = (int32_t)tag });
}

static struct error *take_readings(struct reader *reader, OTF2_MetricRef metric, uint8_t count,
				   const OTF2_MetricValue *values)
{
	bool is_taken = false;

	for (size_t i = 0; i < count; i++) {
		size_t counter = map_get(&reader->archive.metrics, metric, i);

		if (!counter--)
			continue;
		if (reader->has_reading[counter] &&
		    values[i].unsigned_int > reader->readings[counter])
			playback_count(&reader->playback, PLAYBACK_METRICS + counter,
				       values[i].unsigned_int - reader->readings[counter]);
		reader->readings[counter] = values[i].unsigned_int;
		reader->has_reading[counter] = is_taken = true;
	}
	reader->left_out += !is_taken;
	return NULL;
}

static OTF2_CallbackCode on_Enter(EVENT, OTF2_RegionRef region)
{
	HANDLE(visit(reader, HPROF_TRACE_ENTER, region, attributes));
}

static OTF2_CallbackCode on_Leave(EVENT, OTF2_RegionRef region)
{
	HANDLE(visit(reader, HPROF_TRACE_LEAVE, region, attributes));
}

static OTF2_CallbackCode on_CallingContextEnter(EVENT, OTF2_CallingContextRef callee,
						UNUSED uint32_t distance)
{
	HANDLE(visit_context(reader, HPROF_TRACE_ENTER, callee, attributes));
}

static OTF2_CallbackCode on_CallingContextLeave(EVENT, OTF2_CallingContextRef callee)
{
	HANDLE(visit_context(reader, HPROF_TRACE_LEAVE, callee, attributes));
}

static OTF2_CallbackCode on_MeasurementOnOff(EVENT, OTF2_MeasurementMode mode)
{
	struct recording_trace_event gap = { .kind = HPROF_TRACE_GAP };

	HANDLE(mode == OTF2_MEASUREMENT_OFF ? playback_take(&reader->playback, gap) : NULL);
}

static OTF2_CallbackCode on_MpiSend(EVENT, uint32_t peer, OTF2_CommRef communicator, uint32_t tag,
				    uint64_t size)
{
	HANDLE(send_to(reader, peer, communicator, tag, size, 0));
}

static OTF2_CallbackCode on_MpiIsend(EVENT, uint32_t peer, OTF2_CommRef communicator, uint32_t tag,
				     uint64_t size, uint64_t request)
{
	HANDLE(send_to(reader, peer, communicator, tag, size, own_request(request)));
}

static OTF2_CallbackCode on_MpiRecv(EVENT, uint32_t peer, OTF2_CommRef communicator, uint32_t tag,
				    uint64_t size)
{
	HANDLE(receive_from(reader, peer, communicator, tag, size, 0));
}

static OTF2_CallbackCode on_MpiIrecv(EVENT, uint32_t peer, OTF2_CommRef communicator, uint32_t tag,
				     uint64_t size, uint64_t request)
{
	HANDLE(receive_from(reader, peer, communicator, tag, size, own_request(request)));
}

static OTF2_CallbackCode on_MpiIsendComplete(EVENT, uint64_t request)
{
	HANDLE(mark_request(reader, HPROF_TRACE_SEND_DONE, request));
}

static OTF2_CallbackCode on_MpiIrecvRequest(EVENT, uint64_t request)
{
	HANDLE(mark_request(reader, HPROF_TRACE_RECEIVE_POSTED, request));
}

static OTF2_CallbackCode on_MpiRequestCancelled(EVENT, uint64_t request)
{
	HANDLE(mark_request(reader, HPROF_TRACE_CANCELLED, request));
}

static OTF2_CallbackCode on_NonBlockingCollectiveRequest(EVENT, uint64_t request)
{
	HANDLE(mark_request(reader, HPROF_TRACE_COLLECTIVE_POSTED, request));
}

static OTF2_CallbackCode on_MpiCollectiveEnd(EVENT, OTF2_CollectiveOp operation,
					     OTF2_CommRef communicator, uint32_t root,
					     uint64_t sent, uint64_t received)
{
	struct hprof_message message = { .sent = sent,
					 .received = received,
					 .operation = otf2_own_operation(operation) };

	HANDLE(communicate(reader, HPROF_TRACE_COLLECTIVE, communicator, root, message));
}

static OTF2_CallbackCode on_NonBlockingCollectiveComplete(EVENT, OTF2_CollectiveOp operation,
							  OTF2_CommRef communicator, uint32_t root,
							  uint64_t sent, uint64_t received,
							  uint64_t request)
{
	struct hprof_message message = { .request = own_request(request),
					 .sent = sent,
					 .received = received,
					 .operation = otf2_own_operation(operation) };

	HANDLE(communicate(reader, HPROF_TRACE_COLLECTIVE, communicator, root, message));
}

static OTF2_CallbackCode on_Metric(EVENT, OTF2_MetricRef metric, uint8_t count,
				   UNUSED const OTF2_Type *types, const OTF2_MetricValue *values)
{
	HANDLE(take_readings(reader, metric, count, values));
}

/* These tell only that time has passed. */
static OTF2_CallbackCode on_MpiCollectiveBegin(EVENT)
{
	HANDLE(NULL);
}

static OTF2_CallbackCode on_MpiRequestTest(EVENT, UNUSED uint64_t request)
{
	HANDLE(NULL);
}

static OTF2_CallbackCode on_ProgramBegin(EVENT, UNUSED OTF2_StringRef name, UNUSED uint32_t count,
					 UNUSED const OTF2_StringRef *arguments)
{
	HANDLE(NULL);
}

static OTF2_CallbackCode on_ProgramEnd(EVENT, UNUSED int64_t status)
{
	HANDLE(NULL);
}

static struct error *describe_run(struct reader *reader)
{
	const struct otf2_archive *archive = &reader->archive;
	struct recording_event counters[OTF2_MAX_COUNTERS];

	for (size_t i = 0; i < archive->counters.count; i++)
		counters[i] = (struct recording_event){ .name = archive->counters.items[i].name,
							.unit = archive->counters.items[i].unit };
	return playback_begin(
		&reader->playback,
		&(struct recording_run){
			.host = archive->processes.count ? archive->processes.items->host : "",
			.recorder = archive->creator,
			.stacks = true,
			.start_ns = START_NS,
			.start_wall_ns = archive->wall_ns,
			.events = counters,
			.event_count = archive->counters.count,
		});
}

static struct error *read_location(struct reader *reader, const OTF2_EvtReaderCallbacks *callbacks)
{
	struct otf2_archive *archive = &reader->archive;
	const struct otf2_location *location = reader->location;
	const struct otf2_process *process = otf2_find(archive, processes, location->process);
	struct recording_thread thread = { .pid = process->pid,
					   .tid = location - archive->locations.items + 1,
					   .process_name = process->name,
					   .name = location->name };
	uint64_t count;

	reader->rank = process->rank;
	reader->position = 0;
	memset(reader->has_reading, 0, sizeof(reader->has_reading));
	if (process->rank != HPROF_NO_RANK)
		TRY(IMPORT_VISIT(archive->import, rank,
				 &(struct recording_rank){ process->pid, process->rank,
							   archive->rank_count, 0 }));
	TRY(playback_begin_thread(&reader->playback, &thread));
	TRY(otf2_archive_read_events(archive, location, callbacks, reader, &count));
	count_events(reader, count, false);
	reader->end_ns = MAX(reader->end_ns, reader->playback.now_ns);
	progress_at(thread.tid);
	return playback_end_thread(&reader->playback);
}

static struct error *tell_omissions(const struct reader *reader)
{
	const struct import *import = reader->archive.import;

	if (reader->left_out)
		TRY(import_note(
			import,
			"%" PRIu64
			" of the archive's events are only counted, as they are no regions, MPI messages or counters (but OpenMP, I/O, one-sided calls, samples or the like)",
			reader->left_out));
	if (reader->archive.metric_count > reader->archive.counters.count)
		TRY(import_note(
			import,
			"%zu of the archive's metrics are left out; only up to %d counters that are read at each region's start and end are taken",
			reader->archive.metric_count - reader->archive.counters.count,
			OTF2_MAX_COUNTERS));
	if (reader->playback.unbalanced)
		TRY(import_note(
			import,
			"%" PRIu64
			" of the archive's regions were not entered and left in order; they end where the region around them or their thread does",
			reader->playback.unbalanced));
	if (reader->playback.paths.overflowed)
		TRY(import_note(
			import,
			"the archive has more than %d call paths, and the others count for their callers",
			TRACE_MAX_PATHS));
	return NULL;
}

DEFINE_DROP(callbacks, OTF2_EvtReaderCallbacks, otf2.EvtReaderCallbacks_Delete)

struct error *otf2_read_archive(struct import *import)
{
	SCOPED(reader_free)
	struct reader reader = { .archive.import = import,
				 .playback.builder.import = import,
				 .end_ns = START_NS };
	SCOPED(drop_callbacks) OTF2_EvtReaderCallbacks *callbacks = otf2.EvtReaderCallbacks_New();

	TRY_ALLOC(callbacks);
#define SET(name) otf2.EvtReaderCallbacks_Set##name##Callback(callbacks, on_##name);
	OTF2_EVENTS_READ(SET)
	TRY(otf2_archive_open(&reader.archive));
	TRY(describe_run(&reader));
	progress_begin(reader.archive.locations.count, "reading %s", import->name);
	vector_for_each(location, &reader.archive.locations) {
		reader.location = location;
		TRY(read_location(&reader, callbacks));
	}
	import->summary->file_size = import->file.size + reader.archive.size;
	import->summary->end_ns = reader.end_ns;
	return tell_omissions(&reader);
}

#else

struct error *otf2_read_archive(UNUSED struct import *import)
{
	return otf2_load();
}

#endif
