/* SPDX-License-Identifier: GPL-2.0-only */
/* What perf.data says of its run: in a file's header and features, or in a pipe's records. */
#pragma once

#include "base/strings.h"
#include "base/vector.h"
#include "formats/importer.h"
#include "formats/perf_data_bytes.h"

#define PERF_DATA_MAX_EVENTS 4096 /* of which RECORDING_MAX_EVENTS may have samples */
#define PERF_DATA_MAX_IDS (1 << 22)
#define PERF_DATA_NO_CPU UINT16_MAX

struct perf_data_event {
	const char *name; /* NULL if the file does not say */
	uint32_t type, max_stack;
	uint64_t config, rate, sample_type, read_format, branch_type, user_registers;
	bool inherited, by_frequency, has_trailer, overwrites;
	uint8_t precise;

	/* Tallies of the whole file. */
	uint64_t records, stored, throttles, lost_in_ring, lost_in_hardware;
	bool has_addresses;
	uint32_t number; /* among the run's events */
};

/* Zeroed, it knows nothing. Strings are NULL if the file does not have them. */
struct perf_header {
	bool big_endian, is_pipe, is_directory;
	bool was_killed;	       /* so the size of the data is unknown, and features absent */
	uint64_t data_start, data_end; /* the end may lie beyond that of the file */
	uint64_t missing_at;	       /* where the file should go on after its data, or 0 */

	VECTOR(struct perf_data_event) events;
	struct map event_by_id, cpu_by_id; /* both plus 1 */

	const char *host, *release, *version, *architecture, *cpu_model;
	VECTOR(const char *) command;
	uint32_t cpu_count, cache_line_size;
	uint64_t clock_ns, wall_ns; /* one moment, or 0 */

	VECTOR(struct image_id) build_ids; /* of kind IMAGE_ID_NONE where a path has several */
	struct map build_id_by_path;	   /* plus 1 */
	struct strings strings;
};

bool perf_header_recognises(const uint8_t *head, size_t size);
MUST_CHECK struct error *perf_header_read(struct perf_header *header, const struct import *import);

/* Takes in a record that describes the run, and ignores any other. */
MUST_CHECK struct error *perf_header_add(struct perf_header *header, const struct import *import,
					 struct perf_record *record);

/* What is left of `bytes` up to a terminator, among the header's strings. NULL without memory. */
const char *perf_header_string(struct perf_header *header, const struct perf_bytes *bytes);

/* `path` is among the header's strings. NULL if the file lists no build ID for it. */
const struct image_id *perf_header_build_id(const struct perf_header *header, const char *path);

/* In the list of build IDs. In its mapping, the name of a symbol follows. */
#define PERF_KERNEL_NAME "[kernel.kallsyms]"

/* NULL for an ID that no event has. */
struct perf_data_event *perf_header_event(const struct perf_header *header, uint64_t id);

void perf_header_free(struct perf_header *header);
