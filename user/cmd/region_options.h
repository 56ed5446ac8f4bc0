/* SPDX-License-Identifier: GPL-2.0-only */
/* The values of the recorder's options for regions. */
#pragma once

#include "recorder/trace_request.h"

MUST_CHECK struct error *region_option_buffer(const char *text, struct trace_request *request);

/* Adds to the counters. Each is tried on this process, so that a refusal comes before the run. */
MUST_CHECK struct error *region_option_counters(const char *text, struct trace_request *request);

/* Of each counter that was slow to read when it was tried. */
void region_options_warn_of_costs(const struct trace_request *request);
