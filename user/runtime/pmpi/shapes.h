/* SPDX-License-Identifier: GPL-2.0-only */
/* What is done before and after the calls of each shape, inside the call's region. */
#pragma once

#include "runtime/pmpi/arguments.h"

/* job.c */
void before_init(struct visit *visit);
void after_init(struct visit *visit);
void before_finalize(struct visit *visit);
void after_finalize(struct visit *visit);
void before_abort(struct visit *visit);

/* transfers.c */
void before_transfer(struct visit *visit);
void after_transfer(struct visit *visit);
void after_persistent(struct visit *visit);
void after_match(struct visit *visit);
void before_matched(struct visit *visit);
void after_matched(struct visit *visit);

/* completions.c */
void before_start(struct visit *visit);
void before_complete(struct visit *visit);
void after_complete(struct visit *visit);
void before_forget(struct visit *visit);

/* collectives.c */
void after_collective(struct visit *visit);
void after_derive(struct visit *visit);
void after_assemble(struct visit *visit);
void before_dissolve(struct visit *visit);
void after_dissolve(struct visit *visit);
void after_rename(struct visit *visit);
