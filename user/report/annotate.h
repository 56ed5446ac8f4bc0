/* SPDX-License-Identifier: GPL-2.0-only */
/* hprof-annotate's views: the hottest functions, and the listing of one. */
#pragma once

#include "profile/annotation.h"
#include "report/output.h"
#include "report/source_files.h"
#include "report/table.h"

struct annotate_view {
	struct annotator annotator;
	struct selection selection;
	struct source_files sources;
	VECTOR(struct annotation) annotations;
	bool is_listing; /* of the one annotation */
	bool whole;	 /* without leaving cold code or lines out */
};

MUST_CHECK struct error *annotate_print(struct output *output, struct annotate_view *view);
MUST_CHECK struct error *annotate_print_json(struct output *output, struct annotate_view *view);

/* For annotate_print(). */
void listing_print(struct output *output, struct annotate_view *view,
		   const struct annotation *annotation);

/* For annotate_print(): the loops and inlined calls as an outline, or else the hottest loops. */
MUST_CHECK struct error *structure_print(struct output *output, struct annotate_view *view,
					 const struct annotation *annotation);
void structure_add_hot_loops(struct table *table, const struct annotate_view *view,
			     const struct annotation *annotation);

/* Of the instructions that the samples fell in, or without samples of all. */
double structure_vector_percent(const struct hot_loop *loop);

/* "loop at heat.c:17", or without a line by its address. */
const char *structure_put_loop(struct buffer *to, const struct hot_loop *loop);

/* The instruction, with the name of its target; "" if there is no code. */
const char *listing_put_instruction(struct buffer *to,
				    const struct annotated_instruction *instruction);

/* Where an inlined line comes from; "" for a line of the function itself. */
const char *listing_put_inlining(struct buffer *to, const struct code_origin *origin);
