// SPDX-License-Identifier: GPL-2.0-only
/* Who sends how much to whom: figures for a few ranks, and a map of shades for many. */
#include "report/figures.h"
#include "report/mpi_view.h"
#include "report/table.h"

#define MAX_RANKS_IN_FIGURES 8
#define MAP_CELLS 32 /* a side; each is two characters wide */
#define CELLS_A_LABEL 8
#define SHADES 4
#define SHADE_FACTOR 10
#define HEAVIEST_PAIRS 10

static struct error *print_figures(struct output *output, const struct mpi_summary *summary,
				   bool in_bytes)
{
	SCOPED(table_free) struct table table = { 0 };
	struct figure headings[MAX_RANKS_IN_FIGURES];
	uint64_t cells[MAX_RANKS_IN_FIGURES][MAX_RANKS_IN_FIGURES] = { 0 };
	bool is_used[MAX_RANKS_IN_FIGURES][MAX_RANKS_IN_FIGURES] = { 0 };

	vector_for_each(pair, &summary->pairs) {
		cells[pair->from][pair->to] = in_bytes ? pair->bytes : pair->messages;
		is_used[pair->from][pair->to] = true;
	}
	table_add_column(&table, in_bytes ? "   Bytes" : "Messages", ALIGN_RIGHT);
	for (uint32_t to = 0; to < summary->size; to++) {
		snprintf(headings[to].text, sizeof(headings[to].text), "to %u", to);
		table_add_column(&table, headings[to].text, ALIGN_RIGHT);
	}
	for (uint32_t from = 0; from < summary->size; from++) {
		table_add(&table, STYLE_HEADING, "from %u", from);
		for (uint32_t to = 0; to < summary->size; to++)
			table_add(&table, is_used[from][to] ? STYLE_PLAIN : STYLE_FAINT, "%s",
				  is_used[from][to]
					  ? (in_bytes ? as_size : as_count)(cells[from][to]).text
					  : ".");
	}
	output_end_line(output);
	return table_print(&table, output, 0);
}

static const char *shade_text(const struct output *output, int shade)
{
	static const char *const blocks[SHADES] = { "██", "▓▓", "▒▒", "░░" };
	static const char *const letters[SHADES] = { "##", "++", "--", ".." };

	return (output->unicode ? blocks : letters)[shade];
}

static int shade_of(uint64_t bytes, uint64_t most)
{
	int shade = 0;

	while (shade < SHADES - 1 && bytes <= (most /= SHADE_FACTOR))
		shade++;
	return shade;
}

static void print_legend(struct output *output, uint64_t most, uint32_t block)
{
	for (int shade = 0; shade < SHADES; shade++, most /= SHADE_FACTOR)
		output_printf(output, STYLE_FAINT, "%s%s up to %s", shade ? "   " : "",
			      shade_text(output, shade), as_size(most).text);
	output_end_line(output);
	if (block > 1)
		output_paragraph(output, STYLE_FAINT, 0,
				 "A cell adds up %u senders and %u receivers", block, block);
}

static void print_map(struct output *output, const struct mpi_summary *summary)
{
	const uint32_t block = (summary->size + MAP_CELLS - 1) / MAP_CELLS;
	const uint32_t side = (summary->size + block - 1) / block;
	const int margin = snprintf(NULL, 0, "from %u", summary->size);
	uint64_t bytes[MAP_CELLS][MAP_CELLS] = { 0 }, most = 0;
	bool is_used[MAP_CELLS][MAP_CELLS] = { 0 };

	vector_for_each(pair, &summary->pairs) {
		const uint64_t sum = bytes[pair->from / block][pair->to / block] += pair->bytes;

		is_used[pair->from / block][pair->to / block] = true;
		most = MAX(most, sum);
	}
	output_end_line(output);
	output_printf(output, STYLE_HEADING, "%*s  ", margin, "to");
	for (uint32_t to = 0; to < side; to += CELLS_A_LABEL)
		output_printf(output, STYLE_HEADING, "%-*u", 2 * CELLS_A_LABEL, to * block);
	output_end_line(output);
	for (uint32_t from = 0; from < side; from++) {
		output_printf(output, STYLE_HEADING, "%s%*u", from ? "     " : "from ",
			      margin - (int)strlen("from "), from * block);
		output_text(output, STYLE_FAINT, " |");
		for (uint32_t to = 0; to < side; to++)
			output_text(output, STYLE_PLAIN,
				    is_used[from][to]
					    ? shade_text(output, shade_of(bytes[from][to], most))
					    : "  ");
		output_text(output, STYLE_FAINT, "|");
		output_end_line(output);
	}
	print_legend(output, most, block);
}

static int by_bytes(const void *left, const void *right)
{
	const struct mpi_pair *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes)	   ?:
	       COMPARE(b->messages, a->messages) ?:
	       COMPARE(a->from, b->from)	   ?:
						     COMPARE(a->to, b->to);
}

static struct error *print_pairs(struct output *output, const struct mpi_summary *summary,
				 uint64_t all_bytes, size_t limit)
{
	static const char *const headings[] = { "Share", "From",     "To",
						"Bytes", "Messages", "Mean size" };
	const size_t count = summary->pairs.count;
	SCOPED(table_free) struct table table = { 0 };
	SCOPED(drop_memory) struct mpi_pair *pairs = calloc(count, sizeof(*pairs));

	TRY_ALLOC(pairs);
	memcpy(pairs, summary->pairs.items, count * sizeof(*pairs));
	qsort(pairs, count, sizeof(*pairs), by_bytes);
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_add_column(&table, headings[i], ALIGN_RIGHT);
	for (const struct mpi_pair *pair = pairs; pair < pairs + MIN(count, limit); pair++) {
		table_add_percent(&table, pair->bytes, all_bytes);
		table_add(&table, STYLE_PLAIN, "%u", pair->from);
		table_add(&table, STYLE_PLAIN, "%u", pair->to);
		table_add(&table, STYLE_PLAIN, "%s", as_size(pair->bytes).text);
		table_add(&table, STYLE_PLAIN, "%s", as_count(pair->messages).text);
		table_add(&table, STYLE_PLAIN, "%s",
			  as_size(pair->bytes / (pair->messages ?: 1)).text);
	}
	output_end_line(output);
	TRY(table_print(&table, output, 0));
	if (count > limit)
		output_paragraph(output, STYLE_FAINT, 0, "--mpi=matrix lists all %s",
				 as_count_of(count, "pair").text);
	return NULL;
}

struct error *mpi_matrix_print(struct output *output, const struct mpi_summary *summary,
			       bool with_every_pair)
{
	uint64_t messages = 0, bytes = 0;

	vector_for_each(pair, &summary->pairs) {
		messages += pair->messages;
		bytes += pair->bytes;
	}
	output_end_line(output);
	if (!summary->pairs.count) {
		output_paragraph(output, STYLE_PLAIN, 0, "Point to point: no messages");
		return NULL;
	}
	output_paragraph(output, STYLE_PLAIN, 0, "Point to point: %s in %s, between %s of ranks",
			 as_size(bytes).text, as_count_of(messages, "message").text,
			 as_count_of(summary->pairs.count, "pair").text);
	if (summary->size > MAX_RANKS_IN_FIGURES) {
		print_map(output, summary);
	} else {
		TRY(print_figures(output, summary, true));
		TRY(print_figures(output, summary, false));
		if (!with_every_pair)
			return NULL;
	}
	return print_pairs(output, summary, bytes, with_every_pair ? SIZE_MAX : HEAVIEST_PAIRS);
}
