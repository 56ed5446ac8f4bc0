/* SPDX-License-Identifier: GPL-2.0-only */
/* Arithmetic on events, as in ipc=instructions/cycles. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define FORMULA_MAX_STEPS 128
#define FORMULA_MAX_DEPTH 32

enum formula_operation {
	FORMULA_NUMBER,
	FORMULA_EVENT,
	FORMULA_NEGATE,
	FORMULA_ADD = '+',
	FORMULA_SUBTRACT = '-',
	FORMULA_MULTIPLY = '*',
	FORMULA_DIVIDE = '/',
};

struct formula_step {
	enum formula_operation operation;
	double number;
	const char *event; /* not terminated */
	size_t event_length;
	size_t column; /* the event's place among the values, which the caller sets */
};

/* It points into the text that it was parsed from. Operators follow their operands. */
struct formula {
	const char *name, *expression; /* the name is not terminated */
	size_t name_length;
	struct formula_step steps[FORMULA_MAX_STEPS];
	size_t step_count;
};

/* NAME=EXPRESSION, of numbers, events, + - * / and parentheses. */
MUST_CHECK struct error *formula_parse(const char *text, struct formula *formula);

/* NaN after a division by zero, an overflow, or a value that is NaN. */
double formula_evaluate(const struct formula *formula, const double *values);
