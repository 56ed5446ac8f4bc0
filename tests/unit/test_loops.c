// SPDX-License-Identifier: GPL-2.0-only
/* Loop forests against their definition, and loops in code that only a recording has. */
#include <elf.h>

#include "image/loops.h"
#include "profile/hot_loops.h"
#include "profile/load.h"
#include "profile/sources.h"
#include "profile_rig.h"

#define MAX_NODES 24
#define MAX_DEGREE 3
#define GRAPHS 3000
#define BIT(node) (1U << (node))

struct small_graph {
	struct graph graph;
	uint32_t first_edge[MAX_NODES + 1], targets[MAX_NODES * MAX_DEGREE];
	uint32_t successors[MAX_NODES];
};

/* Most edges lead a little ahead, as in code. Else nearly every graph is one tangle. */
static void make_graph(struct small_graph *small, unsigned int *seed)
{
	uint32_t count = 1 + rand_r(seed) % MAX_NODES, wildness = 2 + rand_r(seed) % 8, edges = 0;

	small->graph = (struct graph){ count, small->first_edge, small->targets };
	for (uint32_t node = 0; node < count; node++) {
		small->first_edge[node] = edges;
		small->successors[node] = 0;
		for (int left = 1 + rand_r(seed) % MAX_DEGREE; left--;) {
			uint32_t to = rand_r(seed) % wildness ? node + 1 + rand_r(seed) % 4 / 3
							      : rand_r(seed) % count;

			if (to >= count)
				continue;
			small->targets[edges++] = to;
			small->successors[node] |= BIT(to);
		}
	}
	small->first_edge[count] = edges;
}

/* By one edge or more, through `allowed` nodes alone. */
static uint32_t reached_from(const struct small_graph *small, uint32_t start, uint32_t allowed)
{
	uint32_t reached = small->successors[start] & allowed;

	for (uint32_t before = 0; before != reached;) {
		before = reached;
		for (uint32_t node = 0; node < small->graph.node_count; node++)
			if (reached & BIT(node))
				reached |= small->successors[node] & allowed;
	}
	return reached;
}

static uint32_t cycles_through(const struct small_graph *small, uint32_t head, uint32_t allowed)
{
	uint32_t ahead = reached_from(small, head, allowed), both = 0;

	for (uint32_t node = 0; node < small->graph.node_count; node++)
		if ((ahead & BIT(node)) && (reached_from(small, node, allowed) & BIT(head)))
			both |= BIT(node);
	return both;
}

static uint32_t members(const struct loop_forest *forest, const struct graph *graph, uint32_t loop)
{
	uint32_t nodes = 0;

	for (uint32_t node = 0; node < graph->node_count; node++)
		if (loop == NO_NODE || loop_forest_holds(forest, loop, node))
			nodes |= BIT(node);
	return nodes;
}

/* The loops in a loop are the strongly connected parts of what is left without its head. */
static void check_components(const struct small_graph *small, const struct loop_forest *forest,
			     uint32_t outer)
{
	uint32_t allowed = members(forest, &small->graph, outer);

	if (outer != NO_NODE)
		allowed &= ~BIT(forest->loops.items[outer].head);
	for (uint32_t node = 0; node < small->graph.node_count; node++) {
		uint32_t loop = forest->loop_of[node];

		if (!(allowed & BIT(node)))
			continue;
		while (loop != outer && forest->loops.items[loop].parent != outer)
			loop = forest->loops.items[loop].parent;
		REQUIRE(cycles_through(small, node, allowed) ==
			(loop == outer ? 0 : members(forest, &small->graph, loop)));
	}
}

/* Those that node 0 cannot reach without passing `head`. */
static uint32_t dominated_by(const struct small_graph *small, uint32_t head)
{
	uint32_t live = reached_from(small, 0, ~0U) | BIT(0);

	return head ? live & ~(reached_from(small, 0, ~BIT(head)) | BIT(0)) : live;
}

START_TEST(random_graphs_have_the_loops_that_brute_force_finds)
{
	unsigned int seed = 1, natural = 0, irreducible = 0, nested = 0;

	for (int i = 0; i < GRAPHS; i++) {
		SCOPED(loop_forest_free) struct loop_forest forest = { 0 };
		struct small_graph small;
		bool is_reducible = true;

		make_graph(&small, &seed);
		REQUIRE(!loop_forest_find(&small.graph, 0, &forest));
		check_components(&small, &forest, NO_NODE);
		for (uint32_t loop = 0; loop < forest.loops.count; loop++) {
			uint32_t nodes = members(&forest, &small.graph, loop);

			check_components(&small, &forest, loop);
			nested += forest.loops.items[loop].parent != NO_NODE;
			is_reducible &= !(nodes & dominated_by(&small, 0) &
					  ~dominated_by(&small, forest.loops.items[loop].head));
		}
		irreducible += !is_reducible;

		/* Each natural loop is there, and the same if no loop has a second entry. */
		for (uint32_t head = 0; head < small.graph.node_count; head++) {
			uint32_t body = cycles_through(&small, head, dominated_by(&small, head));
			uint32_t loop = forest.loop_of[head];

			if (!body)
				continue;
			natural++;
			REQUIRE(loop != NO_NODE && forest.loops.items[loop].head == head);
			REQUIRE(is_reducible ? body == members(&forest, &small.graph, loop)
					     : !(body & ~members(&forest, &small.graph, loop)));
		}
	}
	ck_assert(natural > GRAPHS && nested > GRAPHS / 4);
	ck_assert(irreducible > GRAPHS / 20 && irreducible < GRAPHS / 2);
}
END_TEST

/* Each loop of the nest is also entered at its middle, which makes simpler methods quadratic. */
START_TEST(a_huge_tangled_nest_takes_neither_stack_nor_ages)
{
	const uint32_t depth = 200000, count = 2 * depth + 1;
	SCOPED(drop_memory) uint32_t *first_edge = calloc(count + 1, sizeof(*first_edge));
	SCOPED(drop_memory) uint32_t *targets = calloc(3 * (size_t)count, sizeof(*targets));
	SCOPED(loop_forest_free) struct loop_forest forest = { 0 };
	uint32_t edges = 0;

	for (uint32_t node = 0; node < count; first_edge[++node] = edges) {
		if (node + 1 < count)
			targets[edges++] = node + 1;
		if (node > depth)
			targets[edges++] = count - node;
		for (uint32_t i = 0; !node && i < depth; i++)
			targets[edges++] = depth + 1;
	}
	expect_success(loop_forest_find(&(struct graph){ count, first_edge, targets }, 0, &forest));
	ck_assert_uint_eq(forest.loops.count, depth);
	ck_assert_uint_eq(forest.loop_of[depth + 1], depth - 1);
	ck_assert_uint_eq(forest.loop_of[count - 1], 0);
}
END_TEST

#define ARM64_FMUL_VECTOR 0x6e61dc00
#define ARM64_FDIV 0x1e611800
#define ARM64_BLR 0xd63f0020
#define ARM64_RET 0xd65f03c0
#define ARM64_CBNZ(instructions) (0xb5000000 | ((uint32_t)(instructions)&0x7ffff) << 5)

START_TEST(loops_past_the_limit_of_depth_count_as_the_one_around_them)
{
	uint32_t code[2 * (MAX_LOOP_DEPTH + 5)];
	SCOPED(drop_disassembler) struct disassembler *disassembler = NULL;
	SCOPED(function_loops_free) struct function_loops loops = { 0 };

	for (int i = 0, count = ARRAY_SIZE(code); i < count; i++)
		code[i] = i < count / 2 ? ARM64_FDIV : ARM64_CBNZ(count - 1 - 2 * i);
	expect_success(disassembler_open(EM_AARCH64, SYNTAX_ATT, &disassembler));
	expect_success(function_loops_find(&(struct code_reader){ .disassembler = disassembler },
					   &(struct code_range){ 0, sizeof(code), (uint8_t *)code },
					   &loops));
	expect_success(
		function_loops_nest(&loops, sizeof(code) / 2, &(struct source_frame){ 0 }, 1));
	ck_assert_uint_eq(loops.loops.count, MAX_LOOP_DEPTH);
	ck_assert_uint_eq(loops.levels.count, 1 + MAX_LOOP_DEPTH);
}
END_TEST

static void record_kernel_loops(void)
{
	static const uint32_t code[] = { ARM64_FDIV, ARM64_FMUL_VECTOR, ARM64_CBNZ(-1), ARM64_BLR,
					 ARM64_BLR,  ARM64_CBNZ(-5),	ARM64_RET };

	begin_recording("aarch64", 1, true);
	put_stack("k_nest+8", 8);
	put_stack("k_nest+15 k_nest+19 k_nest", 2);
	put_stack("k_nest+19 k_callee", 16);
	put_stack("k_nest+24", 1);
	writer_put_blob(rig.writer, &(struct recording_blob){ KERNEL_IMAGE, RECORDING_BLOB_CODE,
							      offset_of("k_nest"), sizeof(code),
							      code, sizeof(code) });
}

START_TEST(embedded_code_has_loops_whose_recursion_counts_once)
{
	SCOPED(profile_free) struct profile profile = { 0 };
	SCOPED(hot_code_free) struct hot_code code = { 0 };
	SCOPED(hot_loops_free) struct hot_loops found = { 0 };

	record_kernel_loops();
	expect_success(profile_load(&profile, finish_recording(),
				    &(struct load_options){ .keep_embedded = true }));
	expect_success(hot_code_find(&profile, &(struct selection){ .event = 1 }, &code));
	expect_success(hot_loops_find(&profile, &(struct image_search){ 0 }, &code,
				      code.functions.rows.items[1].function, &found));
	ck_assert_uint_eq(found.loops.count, 2);

	const struct hot_loop *outer = found.loops.items, *inner = outer + 1;

	ck_assert(outer->depth == 1 && !outer->is_innermost && inner->parent == 1);
	ck_assert(outer->self.weight == 10 && outer->own_weight == 2 && outer->total_weight == 26);
	ck_assert(inner->self.weight == 8 && inner->total_weight == 8 && inner->is_innermost);
	ck_assert(outer->code.all == 6 && outer->code.calls == 2 && outer->code.divisions == 1);
	ck_assert(inner->code.all == 2 && inner->code.vector_float == 1 &&
		  inner->vector_bits == 128);

	/* The samples fell on the branch, and its block is half vector code. */
	ck_assert(inner->sampled.all == 8 && inner->sampled.vector == 4);
	ck_assert(outer->sampled.all == 10 && outer->sampled.scalar_float == 2);
}
END_TEST

START_TEST(a_tree_has_the_loops_of_embedded_code)
{
	record_kernel_loops();

	SCOPED(drop_json)
	json_t *tree = parse_json(run(report, "--loops", "--json", finish_recording()));

	expect_value(tree, "events.0.tree.2.name", "\"loop at 0x100\"");
	expect_value(tree, "events.0.tree.2.total_weight", "26");
	expect_value(tree, "events.0.tree.3.name", "\"k_callee\"");
	expect_value(tree, "events.0.tree.4.name", "\"loop at 0x104\"");
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("loops");
	TCase *tests = tcase_create("nests");

	tcase_add_test(tests, random_graphs_have_the_loops_that_brute_force_finds);
	tcase_add_test(tests, a_huge_tangled_nest_takes_neither_stack_nor_ages);
	tcase_add_test(tests, loops_past_the_limit_of_depth_count_as_the_one_around_them);
	tcase_add_test(tests, embedded_code_has_loops_whose_recursion_counts_once);
	tcase_add_test(tests, a_tree_has_the_loops_of_embedded_code);
	suite_add_tcase(suite, tests);
	return suite;
}
