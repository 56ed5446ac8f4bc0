/* SPDX-License-Identifier: GPL-2.0-only */
/* Arithmetic on events, as in ipc=instructions/cycles. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define EXPRESSION_MAX_STEPS 128
#define EXPRESSION_MAX_DEPTH 32

enum expression_operation {
	EXPRESSION_NUMBER,
	EXPRESSION_EVENT,
	EXPRESSION_NEGATE,
	EXPRESSION_ADD = '+',
	EXPRESSION_SUBTRACT = '-',
	EXPRESSION_MULTIPLY = '*',
	EXPRESSION_DIVIDE = '/',
};

struct expression_step {
	enum expression_operation operation;
	double number;
	const char *event; /* not terminated */
	size_t event_length;
	size_t column; /* the event's place among the values, which the caller sets */
};

/* It points into the text that it was parsed from. Operators follow their operands. */
struct expression {
	const char *name, *text; /* the name is not terminated */
	size_t name_length;
	struct expression_step steps[EXPRESSION_MAX_STEPS];
	size_t step_count;
};

/* NAME=EXPRESSION, of numbers, events, + - * / and parentheses. */
MUST_CHECK struct error *expression_parse(const char *text, struct expression *formula);

/* NaN after a division by zero, an overflow, or a value that is NaN. */
double expression_evaluate(const struct expression *formula, const double *values);
