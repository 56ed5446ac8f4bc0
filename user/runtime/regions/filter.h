/* SPDX-License-Identifier: GPL-2.0-only */
/* The filter that this program's recorder was given. Neither call changes errno. */
#pragma once

#include "recorder/filter_rules.h"

/* In place of a number. It is not 0, so that callers cache it. */
#define FILTERED_REGION UINT32_MAX

/* NULL if there is none. */
const struct filter_rules *filter_of_program(void);

/* `number`, or FILTERED_REGION. A region is judged once, where it is first defined. */
uint32_t filter_user_region(uint32_t number, const char *name, size_t name_size, const char *file);
