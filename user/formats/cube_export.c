// SPDX-License-Identifier: GPL-2.0-only
/*
 * CUBE4, with an exclusive metric for each event. Cube's parser knows only the XML that Cube
 * writes, so the order and spelling here are not free.
 */
#include <math.h>

#include "formats/cube_rows.h"
#include "formats/cube_tar.h"
#include "formats/escape.h"
#include "formats/shared_tree.h"

#define ROOT_NAME "[all]"
#define NS_DECIMALS 9

struct writer {
	const struct profile *profile;
	const struct export_options *options;
	struct shared_tree tree;
	struct archive *tar;

	/* Some readers take only one root. If the tree has just one, node 0 is left out. */
	uint32_t root;
	uint32_t *preorder, *sizes; /* by node: its number below the root, and its count of nodes */
	VECTOR(uint32_t) threads;   /* by column */
};

static void writer_free(struct writer *writer)
{
	shared_tree_free(&writer->tree);
	drop_written_tar(&writer->tar);
	free(writer->preorder);
	free(writer->sizes);
	vector_free(&writer->threads);
}

static size_t node_count(const struct writer *writer)
{
	return interned_count(&writer->tree.nodes) + 1;
}

static struct error *number_nodes(struct writer *writer)
{
	const struct shared_node *nodes = writer->tree.nodes.items;
	size_t count = node_count(writer);
	SCOPED(drop_memory)
	uint32_t *taken = calloc(count, sizeof(*taken)); /* by children so far */

	TRY_ALLOC(taken && (writer->preorder = calloc(count, sizeof(uint32_t))) &&
		  (writer->sizes = calloc(count, sizeof(uint32_t))));
	for (size_t node = count; node--;) {
		writer->sizes[node]++;
		if (node)
			writer->sizes[nodes[node].parent] += writer->sizes[node];
	}
	writer->root = count > 1 && writer->sizes[1] == count - 1;
	vector_for_each(cost, &writer->tree.costs)
		writer->root &= cost->node != 0;
	for (size_t node = writer->root + 1; node < count; node++) {
		uint32_t parent = nodes[node].parent;

		writer->preorder[node] = writer->preorder[parent] + 1 + taken[parent];
		taken[parent] += writer->sizes[node];
	}
	return NULL;
}

static int by_process(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	const struct profile_thread *a = &profile->threads.items[*(const uint32_t *)left];
	const struct profile_thread *b = &profile->threads.items[*(const uint32_t *)right];
	const struct profile_process *p = &profile->processes.items[a->process];
	const struct profile_process *q = &profile->processes.items[b->process];

	if (p != q)
		return COMPARE(p->rank_plus_one - 1, q->rank_plus_one - 1) ?: COMPARE(p->run, q->run) ?: COMPARE(p->pid, q->pid) ?: COMPARE(p, q);
	return COMPARE(a->tid, b->tid) ?: COMPARE(a, b);
}

static int by_row(const void *left, const void *right)
{
	const struct shared_cost *a = left, *b = right;

	return COMPARE(a->event, b->event) ?: COMPARE(a->node, b->node);
}

/* Afterwards a cost's thread is its column, and its node is its row. */
static struct error *arrange_costs(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	SCOPED(drop_memory)
	uint32_t *columns = calloc(profile->threads.count + 1, sizeof(*columns));

	TRY_ALLOC(columns);
	vector_for_each(cost, &writer->tree.costs) {
		if (!columns[cost->thread])
			TRY_ALLOC(vector_push(&writer->threads, cost->thread));
		columns[cost->thread] = true;
	}
	if (!writer->threads.count)
		return error_new("a CUBE4 file cannot be empty, and no chosen thread has a cost");
	qsort_r(writer->threads.items, writer->threads.count, sizeof(uint32_t), by_process,
		(void *)profile);
	for (size_t column = 0; column < writer->threads.count; column++)
		columns[writer->threads.items[column]] = column;
	vector_for_each(cost, &writer->tree.costs) {
		cost->thread = columns[cost->thread];
		cost->node = writer->preorder[cost->node];
	}
	vector_sort(&writer->tree.costs, by_row);
	return NULL;
}

/* Cube has times in seconds, and then as doubles. */
static int decimals_of(const struct writer *writer, uint32_t event)
{
	bool is_time = event >= writer->profile->events.count /* a wait */ ||
		       writer->profile->events.items[event].is_time;

	return is_time && !writer->options->count_samples ? NS_DECIMALS : 0;
}

static struct error *put_element(FILE *to, const char *name, const char *text)
{
	fprintf(to, "<%s>", name);
	TRY(escape_xml(to, text));
	fprintf(to, "</%s>", name);
	return NULL;
}

static struct error *put_metrics(const struct writer *writer, FILE *to)
{
	struct selection one;
	uint32_t id = 0;

	selection_for_each_event(&one, &writer->options->selection, writer->profile) {
		const struct profile_event *event = &writer->profile->events.items[one.event];
		bool is_count = writer->options->count_samples || !strcmp(event->unit, "events");
		bool in_seconds = decimals_of(writer, one.event);

		fprintf(to, "<metric id=\"%u\" type=\"EXCLUSIVE\">", id++);
		TRY(put_element(to, "disp_name", event->name));
		TRY(put_element(to, "uniq_name", event->name));
		TRY(put_element(to, "dtype", in_seconds ? "DOUBLE" : "UINT64"));
		TRY(put_element(to, "uom", in_seconds ? "sec" : is_count ? "occ" : event->unit));
		fputs("<url></url><descr></descr></metric>\n", to);
	}
	vector_for_each(metric, &writer->options->waits.all) {
		fprintf(to, "<metric id=\"%u\" type=\"EXCLUSIVE\">", id++);
		TRY(put_element(to, "disp_name", metric->name));
		TRY(put_element(to, "uniq_name", metric->key));
		fputs("<dtype>DOUBLE</dtype><uom>sec</uom><url></url>", to);
		TRY(put_element(to, "descr", metric->meaning));
		fputs("</metric>\n", to);
	}
	return NULL;
}

static struct error *put_region(FILE *to, size_t id, const struct shared_function *function,
				const char *image)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	int line = function->first_line ? (int)MIN(function->first_line, INT32_MAX) : -1;
	const char *role = function->kind == TREE_LOOP ? "loop" : "function";

	export_put_name(&name, function->name, function->guessed);
	fprintf(to, "<region id=\"%zu\" mod=\"", id);
	TRY(escape_xml(to, function->file ?: basename(image)));
	fprintf(to, "\" begin=\"%d\" end=\"-1\">", line);
	TRY(put_element(to, "name", buffer_text(&name)));
	TRY(put_element(to, "mangled_name", buffer_text(&name)));
	TRY(put_element(to, "paradigm", "sampling"));
	TRY(put_element(to, "role", function->image ? role : "artificial"));
	TRY(put_element(to, "url", ""));
	TRY(put_element(to, "descr", image));
	fputs("</region>\n", to);
	return NULL;
}

/* A function's region is its number less 1, and the root's comes last. */
static struct error *put_program(const struct writer *writer, FILE *to)
{
	const struct shared_tree *tree = &writer->tree;
	size_t count = writer->sizes[writer->root], regions = 0;
	SCOPED(drop_memory) uint32_t *node_at = calloc(count, sizeof(*node_at));

	TRY_ALLOC(node_at);
	interned_for_each(function, &tree->functions)
		TRY(put_region(to, regions++, function,
			       function->image ? writer->profile->images.items[function->image].path
					       : ""));
	if (!writer->root)
		TRY(put_region(to, regions, &(struct shared_function){ .name = ROOT_NAME }, ""));
	for (size_t node = writer->root; node < node_count(writer); node++)
		node_at[writer->preorder[node]] = node;
	for (size_t id = 0; id < count; id++) {
		uint32_t node = node_at[id];

		fprintf(to, "<cnode id=\"%zu\" calleeId=\"%zu\">\n", id,
			node ? tree->frames.items[tree->nodes.items[node].frame].function - 1
			     : regions);
		for (;
		     node != writer->root && writer->preorder[node] + writer->sizes[node] == id + 1;
		     node = tree->nodes.items[node].parent)
			fputs("</cnode>\n", to);
	}
	fputs("</cnode>\n", to);
	return NULL;
}

static bool are_one_group(const struct profile_process *a, const struct profile_process *b)
{
	return a == b || (a->rank_plus_one && a->rank_plus_one == b->rank_plus_one);
}

/*
 * Its threads are those from `*column` on. All processes of an MPI rank are one. Cube's ranks are
 * dense, so they are MPI's only if none is missing.
 */
static struct error *put_process(const struct writer *writer, FILE *to, size_t rank, size_t *column)
{
	const struct profile *profile = writer->profile;
	const uint32_t *threads = writer->threads.items;
	const struct profile_process *process = profile_process_of(profile, threads[*column]);

	fprintf(to, "<locationgroup Id=\"%zu\"><name>", rank);
	TRY(escape_xml(to, process->rank_plus_one ? "MPI Rank" : process->name));
	fprintf(to, " %zu</name><rank>%zu</rank><type>process</type>",
		process->rank_plus_one ? process->rank_plus_one - 1 : rank, rank);
	fprintf(to, "<attr key=\"pid\" value=\"%u\"/>\n", process->pid);
	for (size_t first = *column;
	     *column < writer->threads.count &&
	     are_one_group(profile_process_of(profile, threads[*column]), process);
	     ++*column) {
		const struct profile_thread *thread = &profile->threads.items[threads[*column]];

		fprintf(to, "<location Id=\"%zu\">", *column);
		TRY(put_element(to, "name", thread->name));
		fprintf(to, "<rank>%zu</rank><type>thread</type>", *column - first);
		fprintf(to, "<attr key=\"tid\" value=\"%u\"/></location>\n", thread->tid);
	}
	fputs("</locationgroup>\n", to);
	return NULL;
}

static const char *host_of(const struct writer *writer, size_t column)
{
	const struct profile *profile = writer->profile;
	uint32_t run = profile_process_of(profile, writer->threads.items[column])->run;

	return profile->runs.items[run].about.host;
}

static struct error *put_system(const struct writer *writer, FILE *to)
{
	fputs("<systemtreenode Id=\"0\"><name>machine</name><class>machine</class>\n", to);
	for (size_t column = 0, rank = 0, id = 1; column < writer->threads.count; id++) {
		const char *host = host_of(writer, column);

		fprintf(to, "<systemtreenode Id=\"%zu\">", id);
		TRY(put_element(to, "name", *host ? host : "node"));
		fputs("<class>node</class>\n", to);
		while (column < writer->threads.count && host_of(writer, column) == host)
			TRY(put_process(writer, to, rank++, &column));
		fputs("</systemtreenode>\n", to);
	}
	fputs("</systemtreenode>\n<topologies></topologies>\n", to);
	return NULL;
}

/* It is the last member, because Cube loses those behind one that fills its last block. */
static struct error *put_anchor(const struct writer *writer)
{
	SCOPED(drop_memory) char *text = NULL;
	size_t size = 0;
	SCOPED(drop_stream) FILE *to = open_memstream(&text, &size);

	TRY_ALLOC(to);
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<cube version=\"4.4\">\n"
	      "<attr key=\"Creator\" value=\"hprof " HPROF_VERSION "\"/>\n"
	      "<attr key=\"CUBE_CT_AGGR\" value=\"SUM\"/>\n"
	      "<doc><mirrors></mirrors></doc>\n<metrics>\n",
	      to);
	TRY(put_metrics(writer, to));
	fputs("</metrics>\n<program>\n", to);
	TRY(put_program(writer, to));
	fputs("</program>\n<system>\n", to);
	TRY(put_system(writer, to));
	fputs("</system>\n</cube>\n", to);
	TRY_ALLOC(!fflush(to) && !ferror(to));
	TRY(cube_tar_add(writer->tar, CUBE_ANCHOR, size));
	return cube_tar_write(writer->tar, text, size);
}

/* In this machine's byte order, which the index declares. */
static struct error *put_index(const struct writer *writer, uint32_t id,
			       const struct shared_cost *costs, size_t count, uint32_t *row_count)
{
	SCOPED(drop_vector) VECTOR(uint32_t) rows = { 0 };
	SCOPED(buffer_free) struct buffer index = { 0 };
	char name[32];

	for (size_t i = 0; i < count; i++)
		if (!i || costs[i].node != costs[i - 1].node)
			TRY_ALLOC(vector_push(&rows, costs[i].node));
	*row_count = rows.count;
	buffer_printf(&index, CUBE_INDEX_MAGIC);
	buffer_put(&index, &(uint32_t){ 1 }, sizeof(uint32_t));
	buffer_put(&index, &(uint16_t){ 0 }, sizeof(uint16_t)); /* the version */
	buffer_put_u8(&index, CUBE_INDEX_SPARSE);
	buffer_put(&index, row_count, sizeof(*row_count));
	buffer_put(&index, rows.items, rows.count * sizeof(*rows.items));
	TRY_ALLOC(!index.failed);
	snprintf(name, sizeof(name), "%u.index", id);
	TRY(cube_tar_add(writer->tar, name, index.size));
	return cube_tar_write(writer->tar, index.bytes, index.size);
}

union value {
	uint64_t count;
	double real;
};

static struct error *put_rows(const struct writer *writer, uint32_t id,
			      const struct shared_cost *costs, size_t count, FILE *stream)
{
	size_t columns = writer->threads.count, row_size = columns * sizeof(union value);
	SCOPED(drop_memory) union value *row = malloc(row_size);
	double scale = pow(10, decimals_of(writer, costs->event));
	uint32_t row_count = 0;
	char name[32];

	TRY_ALLOC(row);
	TRY(put_index(writer, id, costs, count, &row_count));
	if (row_count > (CUBE_MAX_WRITTEN_MEMBER - strlen(CUBE_DATA_MAGIC)) / row_size)
		return error_new(
			"%u call paths by %zu threads are past the limit of 8 GiB for a CUBE4 metric; choose threads with --pid or --comms",
			row_count, columns);
	snprintf(name, sizeof(name), "%u.data", id);
	TRY(cube_tar_add(writer->tar, name, strlen(CUBE_DATA_MAGIC) + row_count * row_size));
	TRY(cube_tar_write(writer->tar, CUBE_DATA_MAGIC, strlen(CUBE_DATA_MAGIC)));
	for (size_t i = 0; i < count && !ferror(stream);) {
		memset(row, 0, row_size);
		for (uint32_t node = costs[i].node; i < count && costs[i].node == node; i++)
			row[costs[i].thread].count += costs[i].value;
		for (size_t column = 0; scale > 1 && column < columns; column++)
			row[column].real = (double)row[column].count / scale;
		TRY(cube_tar_write(writer->tar, row, row_size));
	}
	return NULL;
}

static struct error *write_cube(const struct profile *profile, const struct export_options *options,
				FILE *to)
{
	SCOPED(writer_free) struct writer writer = { .profile = profile, .options = options };

	TRY(shared_tree_build(profile, options, false, &writer.tree));
	TRY(rank_metrics_graft(&options->waits, profile, &options->selection, &writer.tree));
	TRY(number_nodes(&writer));
	TRY(arrange_costs(&writer));
	TRY(cube_tar_create(to, &writer.tar));

	const struct shared_cost *costs = writer.tree.costs.items;

	for (size_t first = 0, end = 0; first < writer.tree.costs.count; first = end) {
		while (end < writer.tree.costs.count && costs[end].event == costs[first].event)
			end++;
		TRY(put_rows(&writer, costs[first].event - (options->selection.event ?: 1),
			     costs + first, end - first, to));
		if (ferror(to))
			return NULL;
	}
	TRY(put_anchor(&writer));
	return cube_tar_finish(writer.tar);
}

const struct exporter cube_exporter = {
	.name = "cube",
	.all_events = true,
	.binary = true,
	.takes_waits = true,
	.write = write_cube,
};
