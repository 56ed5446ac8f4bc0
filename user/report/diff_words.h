/* SPDX-License-Identifier: GPL-2.0-only */
/* What a comparison found, in plain words. Each appends, and returns the buffer's text. */
#pragma once

#include "profile/diff.h"
#include "report/figures.h"

/* One sentence. */
const char *diff_put_verdict(struct buffer *to, const struct diff *diff);

/* Why the gate did not simply pass. */
const char *diff_put_gate(struct buffer *to, const struct diff *diff, const struct diff_gate *gate);

/* As "heat.c:19". */
const char *diff_put_place(struct buffer *to, const struct diff_row *row);

/* 0.123 as "12.3%", with more digits only where it would be 0. */
struct figure as_part(double part);

/* The same with a sign. */
struct figure as_change(double part);

/* A cost of one run, in the diff's unit. */
struct figure as_cost(const struct diff *diff, double cost);
