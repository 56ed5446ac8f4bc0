// SPDX-License-Identifier: GPL-2.0-only
/* Two names with one ID are one task that was renamed. Without IDs, start times keep them apart. */
#include "formats/named_threads.h"

struct error *named_threads_find(struct named_threads *threads, struct builder *builder,
				 struct named_thread wanted, uint32_t *number)
{
	uint32_t index = intern(&threads->all, &wanted, tid);

	TRY_ALLOC(index);
	*number = threads->all.items[index].number;
	if (*number)
		return NULL;

	struct recording_thread thread = { .pid = wanted.pid,
					   .tid = wanted.tid,
					   .process_name = wanted.process_name,
					   .name = wanted.name ?: wanted.process_name,
					   .start_ns = wanted.tid ? 0 : index };

	if (!wanted.pid && wanted.process_name && strcmp(wanted.process_name, UNKNOWN_PROCESS)) {
		uintptr_t key = (uintptr_t)wanted.process_name;

		thread.process_start_ns = map_get(&threads->processes, key, 0) ?: index;
		TRY_ALLOC(map_put(&threads->processes, key, 0, thread.process_start_ns));
	}
	TRY(builder_thread(builder, &thread, number));
	threads->all.items[index].number = *number;
	return NULL;
}

void named_threads_free(struct named_threads *threads)
{
	interned_free(&threads->all);
	map_free(&threads->processes);
}
