/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * What libhprof.so offers hprof's other libraries. Programs use <hprof/region.h>.
 *
 * Any thread may call these at any time, recorded or not. They keep errno, never call malloc(), and
 * are no cancellation points. A call from a signal handler that has interrupted another is dropped,
 * and counted as lost.
 */
#ifndef HPROF_EMIT_H
#define HPROF_EMIT_H

#include <stdbool.h>
#include <stddef.h>

#include <hprof/trace.h>

#pragma GCC visibility push(default)

/*
 * Copies its strings; `file` may be NULL. The same kind and name, and for a function the same file,
 * give the same number, also after a fork. It is 0 past the limits, and may be passed on even so.
 */
uint32_t hprof_define_region(enum hprof_region_kind kind, const char *name, const char *file,
			     uint32_t line);

/* `return_address` is NULL, or as __builtin_return_address() gives it: the call site. */
void hprof_emit_enter(uint32_t region, const void *return_address);
void hprof_emit_enter_iteration(uint32_t region, uint64_t iteration);

/* Also leaves the regions that are still open inside it, as after longjmp(). */
void hprof_emit_leave(uint32_t region);

/* For the kinds from HPROF_TRACE_SEND on. */
void hprof_emit_message(enum hprof_trace_kind kind, const struct hprof_message *message);

/* `ranks` are the members' ranks in the world, in the order of their own. `name` may be NULL. */
void hprof_emit_communicator(uint64_t identity, const char *name, const int *ranks, size_t count);

/* `job` is the same in all of its ranks, or 0 if unknown. */
void hprof_emit_rank(uint32_t rank, uint32_t size, uint64_t job);

/* At `time_ns` on this CLOCK_MONOTONIC, rank 0's read that plus `offset_ns`, within `error_ns`. */
void hprof_emit_clock_offset(uint64_t time_ns, int64_t offset_ns, uint64_t error_ns);

/* Something that every reader of the recording should be told, as "cause; remedy". */
void hprof_emit_note(const char *text);

/* Whether a recorder takes this process's events now, and whether it keeps each of them. */
bool hprof_is_recorded(void);
bool hprof_is_traced(void);

#pragma GCC visibility pop

#endif /* HPROF_EMIT_H */
