// SPDX-License-Identifier: GPL-2.0-only
/* The records here are those by which tasks_replay() changes a process's space. */
#include "recorder/unsettled.h"

#include "base/macros.h"

static bool changes_mappings(const struct hprof_task *task)
{
	switch (task->record.type) {
	case HPROF_RECORD_MAP:
	case HPROF_RECORD_EXEC:
	case HPROF_RECORD_GAP:
		return true;
	case HPROF_RECORD_FORK:
		return task->pid == task->tid;
	default:
		return false;
	}
}

void unsettled_note(struct unsettled *unsettled, const struct hprof_record *record,
		    uint64_t replayed_ns)
{
	const struct hprof_task *task = (const void *)record; /* all of those begin as one */

	if (!changes_mappings(task))
		return;

	uint64_t *until_ns = task->pid ? &unsettled->until_ns[task->pid % UNSETTLED_SLOTS]
				       : &unsettled->all_until_ns;

	*until_ns = MAX(*until_ns, record->time_ns);
	*until_ns = MAX(*until_ns, replayed_ns);
}
