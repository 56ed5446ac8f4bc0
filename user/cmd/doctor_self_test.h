/* SPDX-License-Identifier: GPL-2.0-only */
/* Records the workload through one source, and holds the recording against what is known of it. */
#pragma once

#include "cmd/doctor_workload.h"
#include "source/probe.h"

#define SELF_TEST_EVENTS 3
#define SELF_TEST_CHECKS (SOURCE_KINDS * SELF_TEST_EVENTS)

enum check_result {
	CHECK_PASSED,
	CHECK_FAILED,
	CHECK_SKIPPED,
	CHECK_RESULTS
};

extern const char *const check_results[CHECK_RESULTS];

struct measurement {
	uint64_t samples;		 /* in the file */
	uint64_t weight;		 /* under the workload's parts */
	uint64_t witness;		 /* what that should be, or HPROF_UNKNOWN */
	double percents[WORKLOAD_PARTS]; /* of that weight */
	uint64_t other_weight;		 /* of the samples under none of them */
	struct hprof_ledger ledger;
};

struct check {
	const struct source_kind *source;
	struct source_offer offer;
	const char *event;
	enum check_result result;
	struct error *reason; /* unless it passed; the caller frees it */
	bool measured;
	struct measurement found;
};

/* `index` is below SELF_TEST_CHECKS. */
struct check self_test_run(unsigned int index);

/* The first thing that is wrong with it, or NULL. */
MUST_CHECK struct error *self_test_judge(const struct measurement *found);
