/* SPDX-License-Identifier: GPL-2.0-only */
/* What every view says of how far it can be trusted: losses, cut stacks, and recorders' notes. */
#pragma once

#include "profile/completeness.h"
#include "report/json.h"

/* The event and its samples, then scaling, idle time, losses and cut stacks if there are any. */
MUST_CHECK struct error *quality_print_event(struct output *output, const struct profile *profile,
					     const struct selection *selection);

/* The same, as members of the object that is open. */
MUST_CHECK struct error *quality_put_event(struct json_stream *json, const struct profile *profile,
					   const struct selection *selection);

/* False for another tool's event, unless it tells of losses. */
bool quality_has_ledger(const struct profile *profile, uint32_t event);

/* HPROF_UNKNOWN for an event that was not counted. */
uint64_t quality_weight(const struct profile_event *event, const struct amount *amount);

void quality_print_notes(struct output *output, const struct profile *profile);

json_t *quality_ledger_json(const struct hprof_ledger *ledger);
json_t *quality_stacks_json(const struct profile *profile, const struct completeness *stacks);

/* The members `notes` and `warnings`. */
void quality_put_notes(struct json_stream *json, const struct profile *profile);
