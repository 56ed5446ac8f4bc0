// SPDX-License-Identifier: GPL-2.0-only
/* The trees, keys, groups, selections and CSV of hprof report. */
#include <math.h>

#include "profile/expression.h"
#include "profile/load.h"
#include "profile/tree.h"
#include "profile_rig.h"

#define SECOND UINT64_C(1000000000)

static const char *write_calls(void)
{
	begin_recording("x86_64", 1, true);
	put_stack("main a leaf", 40);
	put_stack("main b leaf+4", 20);
	put_stack("main a", 10);
	put_stack("main b a b a a k_read", 30);
	return finish_recording();
}

START_TEST(bottom_up_tree_has_callers)
{
	const char *path = write_calls();
	const char *expected = "   Self    Total  Functions and their callers\n"
			       " 60.00%   60.00%  leaf  in app\n"
			       " 40.00%   40.00%  |- a\n"
			       " 40.00%   40.00%  |  main\n"
			       " 40.00%   40.00%  |  app (process)\n"
			       " 20.00%   20.00%  `- b\n";

	expect_text(run(report, "--bottom-up", path), expected);
	expect_text(run(report, "-g", "graph,0.5,callee", path), expected);
	expect_text(run(report, "--call-graph=callee", path), expected);
	expect_text(run(report, "-G", path), "  Total     Self  Calls\n");
	expect_text(refusal(2, report, "--call-graph=fractal", path),
		    "takes graph, caller, callee");
	expect_text(refusal(2, report, "-g", "--bottom-up", path), "give only one");
}
END_TEST

START_TEST(butterfly_counts_recursion_once)
{
	const char *path = write_calls();

	expect_text(run(report, "--butterfly", "A", path), "  Total     Self  Called by\n"
							   " 80.00%   10.00%  a  in app\n"
							   " 50.00%   10.00%  |- main\n");
	expect_text(buffer_text(&rig.out), " 30.00%           `- b\n");
	expect_text(buffer_text(&rig.out), "  Total     Self  Calls\n"
					   " 80.00%   10.00%  a  in app\n"
					   " 40.00%   40.00%  |- leaf\n"
					   " 30.00%           `- b\n"
					   " 30.00%              a (2 deep)\n");
	ck_assert(!strstr(run(report, "--callers", "a", path), "leaf"));
	expect_text(run(report, "--callees", "b", "--csv", path),
		    "\ncpu-clock,callees,0,function,b,");
	expect_text(refusal(1, report, "--callers", "lea", path), "these are similar:\n  leaf\n");
}
END_TEST

#define STACKS 40
#define DEPTH 9

struct known_stack {
	char calls[DEPTH + 1]; /* a letter for each function, without direct recursion */
	uint64_t weight;
};

static void put_random_stack(struct known_stack *known, unsigned int *seed)
{
	char words[4 * DEPTH + 1] = "";
	size_t length = 0;

	*known = (struct known_stack){ .weight = 1 + rand_r(seed) % 1000 };
	for (int i = 0, depth = 1 + rand_r(seed) % DEPTH; i < depth; i++) {
		char letter = (char)('a' + rand_r(seed) % 3);

		snprintf(words + strlen(words), 5, "%c+%c ", letter, "01"[rand_r(seed) % 2]);
		if (!length || known->calls[length - 1] != letter)
			known->calls[length++] = letter;
	}
	put_stack(words, known->weight);
}

/* Against the definition: the stacks that hold a node's chain, and those that end with it. */
START_TEST(bottom_up_tree_agrees_with_its_stacks)
{
	SCOPED(profile_free) struct profile profile = { 0 };
	SCOPED(tree_view_free) struct tree_view view = { 0 };
	struct known_stack stacks[STACKS];
	unsigned int seed = _i;
	uint64_t roots_self = 0;

	begin_recording("x86_64", 1, true);
	for (size_t i = 0; i < STACKS; i++)
		put_random_stack(&stacks[i], &seed);
	expect_success(profile_load(&profile, finish_recording(), &(struct load_options){ 0 }));
	expect_success(tree_view_build_as(&profile, &(struct selection){ .event = 1 },
					  &(struct tree_request){ .bottom_up = true,
								  .by_total = _i % 2,
								  .other_events = (uint32_t[]){ 1 },
								  .other_count = 1 },
					  &view));
	for (uint32_t at = 0; (at = tree_view_next(&view, at, true));) {
		const struct tree_node *nodes = view.nodes.items;
		uint64_t self = 0, total = 0;
		char chain[DEPTH + 2] = "";

		if (nodes[at].kind == TREE_PROCESS)
			continue;
		for (uint32_t node = at, length = 0; node; node = nodes[node].parent)
			chain[length++] = *nodes[node].name;
		for (size_t i = 0; i < STACKS; i++) {
			self += text_ends_with(stacks[i].calls, chain) ? stacks[i].weight : 0;
			total += strstr(stacks[i].calls, chain) ? stacks[i].weight : 0;
		}
		for (size_t column = 0; column < 2; column++)
			REQUIRE(tree_view_weights(&view, at, column).self == self &&
				tree_view_weights(&view, at, column).total == total);
		roots_self += nodes[at].depth ? 0 : self;
	}
	ck_assert_uint_eq(roots_self, view.nodes.items[0].total.weight);
}
END_TEST

/* Copying each of these stacks would take 200 million nodes. */
START_TEST(deep_mutual_recursion_stays_small)
{
	uint32_t frames[2], stack = 0;

	begin_recording("x86_64", 1, true);
	frames[0] = frame_named((char[]){ "f" });
	frames[1] = frame_named((char[]){ "g" });
	for (int depth = 0; depth < 20000; depth++) {
		uint32_t step;

		stack = writer_intern_stack(rig.writer, stack, &frames[depth % 2], 1, &step);
		put_sample("", (struct recording_sample){ .weight = 1, .stack = stack });
	}
	expect_text(run(report, "--bottom-up", finish_recording()),
		    " 50.00%  100.00%  f  in app\n");
	expect_text(buffer_text(&rig.out), "Chains end after 128 callers");
}
END_TEST

/* In each second, one sample in a function of its own. The run lasts ten. */
static const char *write_timeline(void)
{
	begin_recording("x86_64", 2, true);
	for (uint64_t i = 0; i < 10; i++) {
		char stack[16];

		snprintf(stack, sizeof(stack), "main f%d", (int)i);
		put_sample(stack, (struct recording_sample){ i * SECOND, 1 << i, .cpu = i % 3 });
	}
	put_sample("main k_wait", (struct recording_sample){ 10 * SECOND - 1000, 4 * SECOND - 1000,
							     .runnable_ns = 2 * SECOND - 1000,
							     .event = WAIT_EVENT });
	return end_recording_at("run.data", WRITER_END_RECORDING, 10 * SECOND);
}

static void expect_weight(const char *path, const char *option, const char *value,
			  const char *weight)
{
	SCOPED(drop_json) json_t *info = parse_json(run(info, "--json", option, value, path));

	expect_value(info, "totals.cpu-clock", weight);
	expect_value(info, "warnings", "[]");
}

START_TEST(samples_are_chosen_by_time_and_cpu)
{
	const char *path = write_timeline();

	expect_weight(path, "--time", "1,3", "6");
	expect_weight(path, "--time", ",1500ms", "3");
	expect_weight(path, "--time", "8,", "768");
	expect_weight(path, "--time", "0,2 1,3", "7");
	expect_weight(path, "--time", "10%-30%", "6");
	expect_weight(path, "--time", "10%/1,10%/10", "513");
	expect_weight(path, "--cpu", "1", "146");
	expect_weight(path, "-C", "0,2", "877");
	expect_text(run(report, "--time", "1,3", path), "the selection: 20.00% of the recording's");
	expect_text(run(report, "-e", "off-cpu", "--time", "7,8.5", path),
		    "1.00 s blocked and 500 ms runnable");
	expect_text(run(report, "-e", "cpu-clock", "--sort", "cpu", path), " 57.18%        4  0\n");
	expect_text(refusal(1, report, "--time", "11,12", path), "it lasts 10.0 s");
	expect_text(refusal(1, report, "--cpu", "7", path), "no sample on those CPUs");
	expect_text(refusal(1, report, "--time", "0%-5%", "/dev/null"), "reads its input twice");
	expect_text(refusal(2, report, "--time", "3,1", path), "does not end after it begins");
	expect_text(refusal(2, report, "--time", "3", path), "seconds from the start");
	expect_text(refusal(2, report, "--time", "50%/3", path), "seconds from the start");
	expect_text(refusal(2, report, "--time", "1,2", "--threads", path), "use --sort thread");
	expect_text(refusal(1, report, "--time", "1,2", scratch_file("a.folded", "a;b 1\n", 6)),
		    "which have no times");
}
END_TEST

START_TEST(stacks_are_chosen_by_pattern_and_image)
{
	const char *path = write_calls();

	expect_weight(path, "--focus", "^b$", "50");
	expect_weight(path, "--ignore", "^b$", "50");
	expect_weight(path, "--focus", "leaf|^k_", "90");
	expect_weight(path, "--dsos", "[kernel]", "30");
	ck_assert_str_eq(run(export, "--format", "folded", "--focus", "^b", "--ignore", "^a", path),
			 "app;main;b;leaf 20\n");
	expect_text(refusal(1, report, "--focus", "nothing", path), "matches 'nothing'");
	expect_text(refusal(1, report, "--ignore", "main", path), "no sample of");
	expect_text(refusal(1, report, "--dsos", "libc", path), "has no image 'libc'");
	expect_text(refusal(2, report, "--focus", "(", path), "is no regular expression");
	expect_text(refusal(2, report, "--focus", "(a{999}){999}", path), "repetitions");
}
END_TEST

START_TEST(rows_by_run_and_instruction)
{
	const char *first = write_calls();

	begin_recording("x86_64", 1, true);
	put_stack("main leaf+4", 300);

	const char *second = end_recording("second.data", WRITER_END_RECORDING);

	expect_text(run(report, "--sort", "run", first, second), "1: second.data on host\n");
	expect_text(run(report, "--sort", "instruction", first),
		    " 20.00%   20.00%        1  leaf+0x4");
	expect_text(run(report, "--run", "second.data", first, second), "1 sample, 300 ns");
	expect_text(run(report, "--run", "0", first, second), "4 samples, 100 ns");
	expect_text(refusal(1, report, "--run", "2", first, second), "has no run '2'");
}
END_TEST

static void put_place(uint64_t offset, const struct recording_scope *scopes, size_t count,
		      uint64_t weight)
{
	bool is_new;
	uint32_t frame = writer_intern_frame(
		rig.writer, &(struct recording_frame){ 3, offset, false }, &is_new);

	writer_put_place(rig.writer, &(struct recording_place){ 3, offset, scopes, count });
	put_sample("", (struct recording_sample){
			       .weight = weight,
			       .stack = writer_intern_stack(rig.writer, 0, &frame, 1, &frame) });
}

START_TEST(loops_and_files_have_self_and_total)
{
	const struct recording_scope nest[] = { { "f", "/a.c", 10, false },
						{ "", "/a.c", 11, true },
						{ "", "/a.c", 12, true },
						{ "g", "/b.h", 3, false } };

	begin_recording("x86_64", 1, true);
	writer_put_image(rig.writer,
			 &(struct recording_image){ 3, IMAGE_NAMED, "x", .problem = "" });
	put_place(1, nest, 1, 10);
	put_place(2, nest, 2, 20);
	put_place(3, nest, 4, 70);

	const char *path = finish_recording();

	expect_text(run(report, "--sort", "loop", path),
		    " 70.00%   70.00%        1  loop at a.c:11  f\n"
		    " 20.00%   90.00%        1  loop at a.c:10  f\n"
		    " 10.00%   10.00%        1  [no loop]       f\n");
	expect_text(run(report, "--sort", "file", path), " 70.00%   70.00%        1  /b.h\n"
							 " 30.00%  100.00%        2  /a.c\n");
	expect_text(run(report, "--loops", path), "100.00%   10.00%  f  in x\n"
						  " 90.00%   20.00%  loop at a.c:10\n"
						  " 70.00%           loop at a.c:11\n"
						  " 70.00%   70.00%  g (inlined)\n");
	ck_assert(!strstr(run(report, "-g", path), "loop"));
}
END_TEST

static const char *write_counters(void)
{
	static const struct recording_event events[] = {
		{ "cycles:u", "events", .period = 1 },
		{ "instructions:u", "events", .period = 1 },
		{ "cache-misses", "events", .period = 1 }
	};
	static const struct {
		const char *stack;
		int counts[3];
	} rows[] = { { "main fast", { 100, 300, 0 } },
		     { "main slow", { 300, 150, 30 } },
		     { "main rare", { 0, 50, 0 } } };

	begin_run((struct recording_run){
		.architecture = "x86_64", .stacks = true, .events = events, .event_count = 3 });
	for (size_t row = 0; row < ARRAY_SIZE(rows); row++)
		for (uint8_t event = 0; event < 3; event++)
			for (int i = 0; i < rows[row].counts[event]; i++)
				put_sample(rows[row].stack, (struct recording_sample){
								    .weight = 10, .event = event });
	return finish_recording();
}

START_TEST(events_stand_side_by_side_with_metrics)
{
	const char *path = write_counters();

	expect_text(run(report, "--group", "-e", "cycles,instructions", "-s", "sym", path),
		    "cycles:u  instructions:u      ipc  Function\n"
		    "  75.00%          30.00%    0.500  slow\n"
		    "  25.00%          60.00%     3.00  fast\n"
		    "                  10.00%           rare\n");
	expect_text(buffer_text(&rig.out), "ipc = instructions:u / cycles:u: 1.25 overall");

	/* The misses include the kernel's, and the instructions do not. */
	ck_assert(!strstr(run(report, "--group", path), "mpki"));
	expect_text(run(report, "-g", "--metric", "m = 1000*cache-misses/instructions", path),
		    "     100.00%          30.00%   ~200  |- slow\n");
	expect_text(run(report, "--bottom-up", "--group", path),
		    "10.00%                       rare");

	SCOPED(drop_json)
	json_t *report = parse_json(
		run(report, "--json", "-e", "cycles", "--metric", "x=instructions - cycles", path));

	expect_value(report, "group.metrics.0.value", "1000.0");
	expect_value(report, "group.rows.0.function", "\"slow\"");
	expect_value(report, "group.rows.0.metrics.x.self", "-1500.0");
	expect_value(report, "group.rows.0.events.instructions:u.weight", "1500");
	expect_text(refusal(1, report, "--metric", "x=cycles-instructions", path),
		    "between spaces");
	expect_text(refusal(2, report, "--metric", "x=cycles/", path), "missing at its end");
}
END_TEST

static double value_of(const char *text)
{
	struct expression expression;

	expect_success(expression_parse(text, &expression));
	return expression_evaluate(&expression, (double[]){ 7 });
}

static void expect_bad_formula(const char *text, const char *cause)
{
	struct expression expression;
	SCOPED(drop_error) struct error *error = expression_parse(text, &expression);

	ck_assert_msg(error, "%s was accepted", text);
	expect_text(error->message, cause);
}

START_TEST(formulas_follow_arithmetic)
{
	char text[400] = "x=";

	ck_assert_double_eq(value_of("x=1+2*3"), 7);
	ck_assert_double_eq(value_of("x = 8 - 2 - 1"), 5);
	ck_assert_double_eq(value_of("x=8/2/2"), 2);
	ck_assert_double_eq(value_of("x=-(1+2)*-1e1"), 30);
	ck_assert_double_eq(value_of("x=a-b * 'cpu/c=1/' - -1"), 50);
	ck_assert(isnan(value_of("x=1/(1/(a - a))")));
	expect_bad_formula("a/b", "needs a name");
	expect_bad_formula("x=(a", "')' is missing");
	expect_bad_formula("x=a)", "has no '('");
	expect_bad_formula("x=a b", "missing before 'b'");
	expect_bad_formula("x=1e999", "too large");
	memset(text + 2, '(', 300);
	expect_bad_formula(text, "limit of 32");
	memset(text + 2, '-', 300);
	expect_bad_formula(text, "limit of 128");
}
END_TEST

START_TEST(csv_keeps_names_as_text)
{
	begin_recording("x86_64", 1, true);
	put_stack("=cmd()", 4);
	put_stack("pair<a,\"b\">", 3);
	put_stack("1e5", 2);
	put_stack("x\ny", 1);
	ck_assert_str_eq(
		run(report, "--csv", "-s", "function", finish_recording()),
		"event,image,function,symbol,inlined,samples,weight,percent,total_weight,total_percent\n"
		"cpu-clock,app,'=cmd(),'=cmd(),false,1,4,40,4,40\n"
		"cpu-clock,app,\"pair<a,\"\"b\"\">\",\"pair<a,\"\"b\"\">\",false,1,3,30,3,30\n"
		"cpu-clock,app,'1e5,'1e5,false,1,2,20,2,20\n"
		"cpu-clock,app,x\\x0ay,x\\x0ay,false,1,1,10,1,10\n");
}
END_TEST

START_TEST(every_csv_row_has_the_same_columns)
{
	static const char *const views[] = { "-n",
					     "-g",
					     "--bottom-up",
					     "--butterfly=main",
					     "--group",
					     "--threads",
					     "--sort=run,cpu,thread,file,loop,instruction" };
	SCOPED(drop_memory) char *text = strdup(run(report, "--csv", views[_i], write_timeline()));
	size_t lines = 0, commas = 0, expected = 0;

	for (const char *at = text; *at; at++) {
		commas += *at == ',';
		if (*at != '\n')
			continue;
		expected = expected ?: commas;
		ck_assert_uint_eq(commas, expected);
		commas = 0;
		lines++;
	}
	ck_assert_uint_ge(lines, 3);
}
END_TEST

START_TEST(another_tools_metrics_read_plainly)
{
	static const char callgrind[] = "# callgrind format\nevents: Ir Dr\nfn=f\n1 3000 20\n";
	const char *path = scratch_file("callgrind.out", callgrind, strlen(callgrind));

	expect_text(run(report, path), "Ir     3,000\nDr        20\n");
	expect_text(buffer_text(&rig.out), "Ir: 3,000 events, counted and not sampled\n");
	ck_assert(!strstr(buffer_text(&rig.out), "Dr: "));
	ck_assert(!strstr(run(info, path), "unknown") && !strstr(buffer_text(&rig.out), "Ledger"));

	SCOPED(drop_json) json_t *info = parse_json(run(info, "--json", path));

	expect_value(info, "format_version", "null");
	expect_value(info, "host", "null");
	expect_value(info, "duration_ns", "null");
	expect_value(info, "events.0.exact", "true");
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("views");
	TCase *tests = tcase_create("views");

	tcase_add_test(tests, bottom_up_tree_has_callers);
	tcase_add_test(tests, butterfly_counts_recursion_once);
	tcase_add_loop_test(tests, bottom_up_tree_agrees_with_its_stacks, 0, 6);
	tcase_add_test(tests, deep_mutual_recursion_stays_small);
	tcase_add_test(tests, samples_are_chosen_by_time_and_cpu);
	tcase_add_test(tests, stacks_are_chosen_by_pattern_and_image);
	tcase_add_test(tests, rows_by_run_and_instruction);
	tcase_add_test(tests, loops_and_files_have_self_and_total);
	tcase_add_test(tests, events_stand_side_by_side_with_metrics);
	tcase_add_test(tests, formulas_follow_arithmetic);
	tcase_add_test(tests, csv_keeps_names_as_text);
	tcase_add_loop_test(tests, every_csv_row_has_the_same_columns, 0, 7);
	tcase_add_test(tests, another_tools_metrics_read_plainly);
	suite_add_tcase(suite, tests);
	return suite;
}
