// SPDX-License-Identifier: GPL-2.0-only
/*
 * Chrome's trace events, as JSON. PIDs recur among hosts, so a process and a thread go by their
 * numbers in the timeline.
 */
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "formats/escape.h"
#include "formats/timeline.h"

/* MPI keeps the order of its messages, so the nth that is sent is the nth that is received. */
struct channel {
	uint64_t communicator;
	int32_t sender, receiver, tag;

	uint32_t sends, receives;
};

/* What a thread has transferred since it last entered or left a region. */
struct transfers {
	uint64_t count, sent, received;
	int32_t peer, tag;
	bool is_collective;
};

struct writer {
	struct timeline *timeline;
	FILE *to;
	const char *separator;
	INTERNED(struct channel) channels;
	struct transfers *transfers; /* by thread */
};

static void writer_free(struct writer *writer)
{
	interned_free(&writer->channels);
	free(writer->transfers);
}

static void begin_record(struct writer *writer, char phase, uint32_t thread)
{
	fprintf(writer->to, "%s{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u", writer->separator, phase,
		writer->timeline->threads.items[thread].process, thread);
	writer->separator = ",\n";
}

static void begin_event(struct writer *writer, char phase,
			const struct recording_trace_event *event)
{
	begin_record(writer, phase, event->thread);
	fprintf(writer->to, ",\"ts\":%" PRIu64 ".%03" PRIu64, event->time_ns / NS_PER_US,
		event->time_ns % NS_PER_US);
}

static struct error *put_name(struct writer *writer, uint32_t thread, const char *what,
			      struct buffer *name)
{
	begin_record(writer, 'M', thread);
	fprintf(writer->to, ",\"name\":\"%s_name\",\"args\":{\"name\":", what);
	TRY_ALLOC(!name->failed);
	TRY(escape_json(writer->to, buffer_text(name)));
	fputs("}}", writer->to);
	name->size = 0;
	return NULL;
}

static struct error *put_names(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	SCOPED(buffer_free) struct buffer name = { 0 };

	interned_for_each(thread, &timeline->threads) {
		const struct timeline_process *process =
			&timeline->processes.items[thread->process];
		uint32_t number = thread - timeline->threads.items;

		if (!thread->event_count)
			continue;
		buffer_printf(&name, "%s (%u)", thread->name, thread->tid);
		TRY(put_name(writer, number, "thread", &name));
		if (process->main_thread != number)
			continue;
		if (process->rank != HPROF_NO_RANK) {
			begin_record(writer, 'M', number);
			fprintf(writer->to,
				",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%d}}",
				process->rank);
			buffer_printf(&name, "rank %d: ", process->rank);
		}
		buffer_printf(&name, "%s (%u%s%s)", process->name, process->pid,
			      *process->host ? " on " : "", process->host);
		TRY(put_name(writer, number, "process", &name));
	}
	return NULL;
}

static struct error *put_enter(struct writer *writer, const struct recording_trace_event *event)
{
	static const char *const categories[] = { [HPROF_REGION_USER] = "region",
						  [HPROF_REGION_FUNCTION] = "function",
						  [HPROF_REGION_MPI] = "mpi" };
	const struct timeline_region *region = &writer->timeline->regions.items[event->region];

	begin_event(writer, 'B', event);
	fprintf(writer->to, ",\"cat\":\"%s\",\"name\":", categories[region->kind]);
	TRY(escape_json(writer->to, region->shown_name));
	if (event->has_iteration)
		fprintf(writer->to, ",\"args\":{\"iteration\":%" PRIu64 "}", event->iteration);
	fputc('}', writer->to);
	return NULL;
}

static void put_leave(struct writer *writer, const struct recording_trace_event *event)
{
	struct transfers *done = &writer->transfers[event->thread];

	begin_event(writer, 'E', event);
	if (done->count) {
		fprintf(writer->to,
			",\"args\":{\"bytes_sent\":%" PRIu64 ",\"bytes_received\":%" PRIu64,
			done->sent, done->received);
		if (done->count == 1 && !done->is_collective)
			fprintf(writer->to, ",\"peer\":%d,\"tag\":%d", done->peer, done->tag);
		else if (done->count == 1 && done->peer != HPROF_NO_RANK)
			fprintf(writer->to, ",\"root\":%d", done->peer);
		fputc('}', writer->to);
	}
	fputc('}', writer->to);
	*done = (struct transfers){ 0 };
}

static void add_transfer(struct writer *writer, const struct recording_trace_event *event)
{
	struct transfers *done = &writer->transfers[event->thread];
	const struct hprof_message *message = &event->message;

	*done = (struct transfers){ done->count + 1,
				    done->sent + message->sent,
				    done->received + message->received,
				    message->peer,
				    message->tag,
				    event->kind == HPROF_TRACE_COLLECTIVE };
}

static struct error *put_flow(struct writer *writer, const struct recording_trace_event *event)
{
	const struct timeline *timeline = writer->timeline;
	const struct hprof_message *message = &event->message;
	int32_t own =
		timeline->processes.items[timeline->threads.items[event->thread].process].rank;
	bool sends = event->kind == HPROF_TRACE_SEND;
	struct channel wanted = { message->communicator, sends ? own : message->peer,
				  sends ? message->peer : own, .tag = message->tag };
	uint32_t number = intern(&writer->channels, &wanted, tag);

	TRY_ALLOC(number);

	struct channel *channel = &writer->channels.items[number];

	begin_event(writer, sends ? 's' : 'f', event);
	fprintf(writer->to, ",\"cat\":\"mpi\",\"name\":\"message\",\"id\":\"0x%x%08x\"%s}", number,
		sends ? channel->sends++ : channel->receives++, sends ? "" : ",\"bp\":\"e\"");
	return NULL;
}

static struct error *put_event(void *context, const struct recording_trace_event *event)
{
	struct writer *writer = context;

	if (ferror(writer->to))
		return error_coded(ECANCELED, "the output has failed");
	switch (event->kind) {
	case HPROF_TRACE_ENTER:
		return put_enter(writer, event);
	case HPROF_TRACE_LEAVE:
		put_leave(writer, event);
		return NULL;
	case HPROF_TRACE_GAP:
		begin_event(writer, 'i', event);
		fprintf(writer->to,
			",\"s\":\"t\",\"name\":\"gap\",\"args\":{\"lost\":%" PRIu64 "}}",
			event->lost);
		return NULL;
	case HPROF_TRACE_SEND:
	case HPROF_TRACE_RECEIVE:
		add_transfer(writer, event);
		return put_flow(writer, event);
	case HPROF_TRACE_COLLECTIVE:
		add_transfer(writer, event);
		return NULL;
	default:
		return NULL;
	}
}

static struct error *write_chrome(struct timeline *timeline, FILE *to)
{
	static const struct timeline_player player = { .event = put_event };
	SCOPED(writer_free) struct writer writer = { timeline, to, .separator = "" };

	TRY_ALLOC(writer.transfers = calloc(timeline->threads.count, sizeof(*writer.transfers)));
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", to);
	TRY(put_names(&writer));

	SCOPED(drop_error) struct error *error = timeline_play(timeline, &player, &writer);

	if (error)
		return ferror(to) ? NULL : take(error);
	fputs("\n]}\n", to);
	return NULL;
}

const struct exporter chrome_exporter = {
	.name = "chrome",
	.write_trace = write_chrome,
};
