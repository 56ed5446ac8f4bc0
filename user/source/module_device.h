/* SPDX-License-Identifier: GPL-2.0-only */
/* The requests that recording and counting both make of the module's device. */
#pragma once

#include <hprof/abi.h>

#include "base/error.h"
#include "source/source.h"

#define MODULE_READ_BYTES (2 * (size_t)HPROF_MIN_READ)

/* `instead` ends a remedy that begins with "or". The caller closes `*device` even on failure. */
MUST_CHECK struct error *module_device_open(int *device, struct hprof_info *info,
					    const char *instead);

/* What is counted and in which modes, without a rate. */
struct hprof_event module_device_event(const struct event *event);

/* If the module gave a reason, that is the message, and `reason` is not empty. */
MUST_CHECK struct error *module_device_configure(int device, struct hprof_config *config);

MUST_CHECK struct error *module_device_open_ring(int device, unsigned int cpu, uint32_t flags,
						 int *ring);
MUST_CHECK struct error *module_device_read_ledger(int device, unsigned int cpu, unsigned int event,
						   struct hprof_ledger *ledger, bool *disturbed);
