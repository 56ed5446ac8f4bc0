/* SPDX-License-Identifier: GPL-2.0-only */
/* Each CPU's stream of records: its memory, its descriptor, and the records that are no samples. */
#ifndef HPROF_STREAM_H
#define HPROF_STREAM_H

#include "session.h"

/*
 * Copies a task or mapping record into this CPU's ring, after setting its `time_ns`. If it does not
 * fit, a GAP for every process takes its place and the result is false. Any context but NMI and the
 * stack walk.
 */
bool hprof_emit(struct hprof_session *session, struct hprof_record *record);

/* Reports that records of process @pid, or of any if it is 0, are missing. Context as above. */
void hprof_emit_gap(struct hprof_session *session, u32 pid);

/* With interrupts off, for a record whose loss needs no GAP. */
bool hprof_emit_if_room(struct hprof_session *session, struct hprof_record *record);

/* For WAKEUP and SWITCH_IN, with interrupts off. The recorder sees a loss by their numbers. */
void hprof_emit_switch(struct hprof_session *session, u16 type, const struct task_struct *task);

/* Makes every ring readable now, so that the recorder can get past this moment. Any context. */
void hprof_streams_flush(struct hprof_session *session);

/* Any context, on the stream's own CPU. The ring had @used bytes before this record. */
static inline void hprof_stream_commit(struct hprof_stream *stream, u32 size, u32 used)
{
	hprof_ring_commit(&stream->ring, size);
	if (unlikely(used + size >= stream->ring.size / 4) && !READ_ONCE(stream->filled)) {
		WRITE_ONCE(stream->filled, true);
		/*
		 * A CPU still switches tasks once it is offline, but would never run the work, and
		 * irq_work_sync() would spin. The flush timer wakes that ring's reader.
		 */
		if (cpu_online(smp_processor_id()))
			irq_work_queue(&stream->wake);
	}
}

/* These sleep. The last two need only the first. */
void hprof_streams_init(struct hprof_session *session);
int hprof_streams_create(struct hprof_session *session, struct hprof_config *config);
int hprof_stream_open(struct hprof_session *session, const struct hprof_open_ring *request);
/* After the last record: the rings read to their end. */
void hprof_streams_end(struct hprof_session *session);
void hprof_streams_free(struct hprof_session *session);

#endif /* HPROF_STREAM_H */
