// SPDX-License-Identifier: GPL-2.0-only
/*
 * Jobs are simulated step by step. The simulation knows who waited for whom without matching
 * anything, and the analysis must find the same from the events alone.
 */
#include <math.h>

#include "base/clock.h"
#include "job_rig.h"

#define SEEDS 12
#define STEPS 120
#define LATENCY_NS 2000
#define MS ((int64_t)NS_PER_MS)
#define EVEN_RANKS 77 /* a communicator */

struct simulation {
	struct made_job job;
	unsigned int seed;
	uint64_t waited_ns[MAX_RANKS][WAIT_PATTERNS], caused_ns[MAX_RANKS], useful_ns[MAX_RANKS];
};

static void simulation_free(struct simulation *world)
{
	made_job_free(&world->job);
}

static int draw(struct simulation *world, int below)
{
	return rand_r(&world->seed) % below;
}

static struct made_rank *rank_of(struct simulation *world, int rank)
{
	return &world->job.ranks[rank];
}

static void work(struct simulation *world, int rank, enum region region, int64_t ns)
{
	spend(rank_of(world, rank), region, ns);
	world->useful_ns[rank] += ns;
}

/* `rank` is in a call, which goes on until `late` has done something at `until_ns`. */
static void block(struct simulation *world, int rank, enum wait_pattern pattern, int late,
		  int64_t until_ns)
{
	int64_t ns = MAX(until_ns - rank_of(world, rank)->now_ns, 0);

	world->waited_ns[rank][pattern] += ns;
	world->caused_ns[late] += ns;
	rank_of(world, rank)->now_ns += ns + LATENCY_NS;
}

static struct hprof_message letter(int peer, int tag, uint64_t request)
{
	return (struct hprof_message){ HPROF_WORLD, request, .peer = peer, .tag = tag };
}

/* A send that is buffered ends at once, and one that is not waits for the receive. */
static void send_and_receive(struct simulation *world, int from, int to, bool is_buffered)
{
	struct made_rank *sender = rank_of(world, from), *receiver = rank_of(world, to);
	int64_t sent_ns = sender->now_ns, posted_ns = receiver->now_ns;
	int tag = draw(world, 2);

	enter(sender, SEND);
	tell(sender, HPROF_TRACE_SEND, letter(to, tag, 0));
	if (!is_buffered)
		block(world, from, WAIT_LATE_RECEIVER, to, posted_ns);
	leave(sender, SEND);
	enter(receiver, RECV);
	block(world, to, WAIT_LATE_SENDER, from, sent_ns);
	tell(receiver, HPROF_TRACE_RECEIVE, letter(from, tag, 0));
	leave(receiver, RECV);
}

static uint64_t start_request(struct simulation *world, int rank, enum region region, int peer)
{
	uint64_t request = ++world->job.requests;

	enter(rank_of(world, rank), region);
	tell(rank_of(world, rank), region == ISEND ? HPROF_TRACE_SEND : HPROF_TRACE_RECEIVE_POSTED,
	     letter(peer, 0, request));
	leave(rank_of(world, rank), region);
	return request;
}

/* Two alike are completed in reverse, with one that is cancelled posted between them. */
static void overtake(struct simulation *world, int from, int to)
{
	struct made_rank *receiver = rank_of(world, to);
	uint64_t requests[3];
	int64_t sent_ns[2];

	for (int i = 0; i < 3; i++)
		requests[i] = start_request(world, to, IRECV, HPROF_NO_RANK);
	for (int i = 0; i < 2; i++) {
		work(world, from, WORK, 1 + draw(world, MS));
		sent_ns[i] = rank_of(world, from)->now_ns;
		start_request(world, from, ISEND, to);
	}
	for (size_t i = 2; i--;) {
		enter(receiver, WAITALL);
		block(world, to, WAIT_LATE_SENDER, from, sent_ns[i]);
		if (i)
			tell(receiver, HPROF_TRACE_CANCELLED,
			     letter(HPROF_NO_RANK, 0, requests[1]));
		tell(receiver, HPROF_TRACE_RECEIVE, letter(from, 0, requests[2 * i]));
		leave(receiver, WAITALL);
	}
}

static int latest_but(struct simulation *world, const int64_t *times, int stride, int but)
{
	int latest = -1;

	for (int rank = 0; rank < world->job.size; rank += stride)
		if (rank != but && (latest < 0 || times[rank] > times[latest]))
			latest = rank;
	return latest < 0 ? but : latest;
}

static void wait_for_all(struct simulation *world, int to)
{
	uint64_t requests[MAX_RANKS] = { 0 };
	int64_t sent_ns[MAX_RANKS] = { 0 };

	for (int from = 0; from < world->job.size; from++) {
		if (from == to)
			continue;
		requests[from] = start_request(world, to, IRECV, HPROF_NO_RANK);
		sent_ns[from] = rank_of(world, from)->now_ns;
		start_request(world, from, ISEND, to);
	}

	int late = latest_but(world, sent_ns, 1, to);

	enter(rank_of(world, to), WAITALL);
	block(world, to, WAIT_LATE_SENDER, late, sent_ns[late]);
	for (int from = 0; from < world->job.size; from++)
		if (from != to)
			tell(rank_of(world, to), HPROF_TRACE_RECEIVE,
			     letter(from, 0, requests[from]));
	leave(rank_of(world, to), WAITALL);
}

static void collective(struct simulation *world, enum wait_pattern pattern, int stride, int root,
		       bool blocks)
{
	static const enum hprof_collective operations[] = {
		[WAIT_BARRIER] = HPROF_COLLECTIVE_BARRIER,
		[WAIT_N_TO_N] = HPROF_COLLECTIVE_ALLREDUCE,
		[WAIT_LATE_BROADCAST] = HPROF_COLLECTIVE_BCAST,
		[WAIT_EARLY_REDUCE] = HPROF_COLLECTIVE_REDUCE,
	};
	struct hprof_message message = { stride == 1 ? HPROF_WORLD : EVEN_RANKS,
					 blocks ? 0 : ++world->job.requests,
					 8,
					 8,
					 pattern >= WAIT_LATE_BROADCAST ? root : HPROF_NO_RANK,
					 0,
					 operations[pattern] };
	int64_t came_ns[MAX_RANKS] = { 0 };

	for (int rank = 0; rank < world->job.size; rank += stride) {
		came_ns[rank] = rank_of(world, rank)->now_ns;
		if (blocks)
			continue;
		enter(rank_of(world, rank), COLLECTIVE);
		tell(rank_of(world, rank), HPROF_TRACE_COLLECTIVE_POSTED, message);
		leave(rank_of(world, rank), COLLECTIVE);
		work(world, rank, WORK, draw(world, MS));
	}
	for (int rank = 0; rank < world->job.size; rank += stride) {
		int late = pattern == WAIT_LATE_BROADCAST
				   ? root
				   : latest_but(world, came_ns, stride, rank);

		enter(rank_of(world, rank), blocks ? COLLECTIVE : WAITALL);
		block(world, rank, pattern, late,
		      pattern == WAIT_EARLY_REDUCE && rank != root ? 0 : came_ns[late]);
		tell(rank_of(world, rank), HPROF_TRACE_COLLECTIVE, message);
		leave(rank_of(world, rank), blocks ? COLLECTIVE : WAITALL);
	}
}

static void begin(struct simulation *world, int size)
{
	world->job.size = size;
	for (int rank = 0; rank < size; rank++)
		spend(rank_of(world, rank), INIT, MS);
}

static void end(struct simulation *world)
{
	for (int rank = 0; rank < world->job.size; rank++)
		spend(rank_of(world, rank), FINALIZE, MS);
}

static void take_step(struct simulation *world, bool has_collectives)
{
	int size = world->job.size, from = draw(world, size);
	int to = (from + 1 + draw(world, size - 1)) % size;
	int kind = draw(world, has_collectives ? 7 : 4), stride = 1 + draw(world, 2);

	for (int rank = 0; rank < size; rank++)
		work(world, rank, WORK + draw(world, 2), 1 + draw(world, MS));
	if (kind < 2) {
		send_and_receive(world, from, to, kind);
	} else if (kind == 2) {
		overtake(world, from, to);
	} else if (kind == 3) {
		wait_for_all(world, to);
	} else {
		enum wait_pattern pattern = WAIT_BARRIER + draw(world, 4);

		collective(world, pattern, stride, from / stride * stride, kind != 4);
	}
}

static void simulate(struct simulation *world, bool has_collectives)
{
	begin(world, 3 + draw(world, MAX_RANKS - 2));
	for (int step = 0; step < STEPS; step++)
		take_step(world, has_collectives);
	end(world);
}

static void check_waits(const struct simulation *world, const struct waits *waits, double tolerance)
{
	ck_assert_int_eq(waits->ranks.count, world->job.size);
	vector_for_each(rank, &waits->ranks)
		for (int pattern = 0; pattern < WAIT_PATTERNS; pattern++) {
			double expected = (double)world->waited_ns[rank->rank][pattern];

			ck_assert_double_eq_tol((double)rank->waited_ns[pattern], expected,
						tolerance * (expected + MS) + 0.5);
		}
}

static void check_same(const struct waits *alone, const char *path, uint32_t processes,
		       bool corrects_time)
{
	SCOPED(waits_free) struct waits shared = analyse_with(processes, path, corrects_time);
	SCOPED(drop_memory) char *expected = json_of(alone), *found = json_of(&shared);

	/* All but the path, which comes first. */
	ck_assert(!strcmp(strstr(found, "\"size\""), strstr(expected, "\"size\"")));
}

static bool warns_of(const struct waits *waits, const char *words)
{
	interned_for_each(warning, &waits->trace.profile.warnings)
		if (strstr(warning->text, words))
			return true;
	return false;
}

START_TEST(finds_what_the_simulation_did)
{
	SCOPED(simulation_free) struct simulation world = { .seed = _i };
	uint64_t longest_ns = 0;

	simulate(&world, true);

	const char *path = write_job(&world.job, "job");
	SCOPED(waits_free) struct waits waits = analyse_with(1, path, false);

	check_waits(&world, &waits, 0);
	vector_for_each(rank, &waits.ranks) {
		ck_assert_uint_eq(rank->caused_ns, world.caused_ns[rank->rank]);
		ck_assert_uint_eq(rank->runtime_ns - rank->mpi_ns, world.useful_ns[rank->rank]);
		longest_ns =
			MAX(longest_ns, (uint64_t)rank_of(&world, rank->rank)->now_ns - 2 * MS);
	}
	ck_assert_uint_eq(waits.critical_ns, longest_ns);
	ck_assert_uint_eq(interned_count(&waits.trace.profile.warnings), 0);
	/* With no waiting on it, the path is all work and a few latencies. */
	ck_assert_double_gt(waits.efficiency.transfer, 0.99);
	check_same(&waits, path, 2 + _i % 4, false);
	check_same(&waits, merge_job(path), 1 + _i % 4, false);
}
END_TEST

static void skew(struct simulation *world, double most_drift, bool is_measured)
{
	for (int rank = 1; rank < world->job.size; rank++) {
		rank_of(world, rank)->skew_ns =
			(draw(world, 2001) - 1000) * MS * (rank % 2 ? 500 : 1);
		rank_of(world, rank)->drift = most_drift * (draw(world, 201) - 100) / 100;
		rank_of(world, rank)->is_measured = is_measured;
	}
}

START_TEST(measured_offsets_undo_skew_and_drift)
{
	SCOPED(simulation_free) struct simulation world = { .seed = _i };

	simulate(&world, true);
	skew(&world, 0.01, true);

	SCOPED(waits_free)
	struct waits waits = analyse_with(2, write_job(&world.job, "job"), false);

	check_waits(&world, &waits, 1e-4);
	ck_assert_uint_eq(waits.trace.clocks.early, 0);
}
END_TEST

/* Without collective operations there are only messages to go by, and those show no drift. */
START_TEST(correction_undoes_unmeasured_skew)
{
	SCOPED(simulation_free) struct simulation world = { .seed = _i };

	simulate(&world, _i % 2);
	skew(&world, _i % 4 == 1 ? 0.001 : 0, false);

	const char *path = write_job(&world.job, "job");
	SCOPED(waits_free) struct waits raw = analyse_with(1, path, false);
	SCOPED(waits_free) struct waits corrected = analyse_with(1, path, true);

	ck_assert(warns_of(&raw, "add --time-correct"));
	ck_assert_uint_eq(corrected.trace.clocks.still_early, 0);
	check_waits(&world, &corrected, 0.1);
	check_same(&corrected, path, 3, true);
}
END_TEST

START_TEST(logical_clock_orders_what_offsets_cannot)
{
	SCOPED(simulation_free) struct simulation world = { .seed = _i };

	simulate(&world, false);
	skew(&world, 0.002, false);

	const char *path = write_job(&world.job, "job");
	SCOPED(waits_free) struct waits waits = analyse_with(1, path, true);

	ck_assert_uint_gt(waits.trace.clocks.early, 0);
	ck_assert_uint_eq(waits.trace.clocks.still_early, 0);
	check_same(&waits, path, 4, true);
}
END_TEST

START_TEST(small_error_of_a_clock_hides_no_late_receiver)
{
	SCOPED(simulation_free) struct simulation world = { 0 };

	begin(&world, 2);
	send_and_receive(&world, 1, 0, true);
	work(&world, 1, WORK, 100 * MS);
	send_and_receive(&world, 0, 1, false);
	end(&world);
	rank_of(&world, 1)->skew_ns = MS;

	SCOPED(waits_free)
	struct waits waits = analyse_with(1, write_job(&world.job, "job"), false);

	ck_assert_uint_eq(waits.pattern_ns[WAIT_LATE_RECEIVER], 100 * MS);
}
END_TEST

static const char *name_at(const struct waits *waits, uint32_t place)
{
	return step_at(&waits->trace.steps, place)->name;
}

/* Rank 0 is 3 ms late, and runs what all run while rank 1 waits. Rank 2 waits for rank 1. */
static void play_pipeline(struct simulation *world)
{
	begin(world, 3);
	for (int lap = 0; lap < 10; lap++) {
		work(world, 0, EXTRA, 3 * MS);
		for (int rank = 0; rank < 3; rank++)
			work(world, rank, WORK, 6 * MS);
		send_and_receive(world, 0, 1, true);
		send_and_receive(world, 1, 2, true);
		collective(world, WAIT_BARRIER, 1, 0, true);
	}
	end(world);
}

START_TEST(blames_the_excess_and_follows_it_down_a_pipeline)
{
	SCOPED(simulation_free) struct simulation world = { 0 };

	play_pipeline(&world);

	SCOPED(waits_free)
	struct waits waits = analyse_with(3, write_job(&world.job, "job"), false);
	const struct wait_site *site = waits.sites.items;
	const struct wait_cause *passed_on = &site->causes[0], *direct = &site->causes[1];

	ck_assert_str_eq(name_at(&waits, site->path), "MPI_Recv");
	ck_assert_str_eq(name_at(&waits, direct->place), "extra");
	ck_assert(direct->late_rank == 0 && direct->ns == 30 * MS && !direct->origin);
	ck_assert_str_eq(name_at(&waits, passed_on->place), "MPI_Recv");
	ck_assert(passed_on->late_rank == 1 && passed_on->origin == direct);

	const struct critical_part *common = &waits.critical.items[0], *uneven = common + 1;

	ck_assert(common->rank == 0 && common->ns == 60 * MS && !critical_imbalance_ns(common));
	ck_assert_str_eq(name_at(&waits, uneven->place), "extra");
	ck_assert_uint_eq(critical_imbalance_ns(uneven), 20 * MS);
	ck_assert_double_eq_tol(waits.efficiency.load_balance, 7.0 / 9, 1e-6);
	ck_assert_double_eq_tol(waits.efficiency.serialisation, 1, 1e-6);
}
END_TEST

START_TEST(slow_exit_from_a_barrier_is_not_taken_for_waiting)
{
	SCOPED(simulation_free) struct simulation world = { 0 };

	begin(&world, 2);
	work(&world, 0, EXTRA, 50 * MS);
	collective(&world, WAIT_BARRIER, 1, 0, true);

	struct made_rank *slow = rank_of(&world, 1);

	slow->events.items[slow->events.count - 1].time_ns = slow->now_ns += 10 * MS;
	collective(&world, WAIT_BARRIER, 1, 0, true);
	end(&world);

	SCOPED(waits_free)
	struct waits waits = analyse_with(1, write_job(&world.job, "job"), false);
	const struct wait_cause *cause = &waits.sites.items->causes[1];

	ck_assert(cause->late_rank == 1 && cause->place == cause->path && !cause->origin);
}
END_TEST

START_TEST(ranks_that_take_turns_are_balanced_but_serial)
{
	SCOPED(simulation_free) struct simulation world = { 0 };

	begin(&world, 2);
	for (int lap = 0; lap < 10; lap++) {
		work(&world, lap % 2, WORK, 10 * MS);
		send_and_receive(&world, lap % 2, !(lap % 2), true);
	}
	end(&world);

	SCOPED(waits_free)
	struct waits waits = analyse_with(1, write_job(&world.job, "job"), false);

	ck_assert_double_eq_tol(waits.efficiency.load_balance, 1, 1e-6);
	ck_assert_double_eq_tol(waits.efficiency.serialisation, 0.5, 1e-6);
	ck_assert_double_eq_tol(waits.efficiency.transfer, 1e8 / (1e8 + 10 * LATENCY_NS), 1e-6);
}
END_TEST

static const struct {
	const char *warning;
	uint64_t laps; /* in which rank 1 is known to wait for rank 0 */
} mishaps[] = {
	{ "rank 2 of 3 has no recording", 10 },
	{ "rank 0 of 3 has no MPI_Finalize", 5 },
	{ "rank 0 of 3 has lost events", 5 },
	{ "rank 2 of 3 has no timed events", 10 },
};

START_TEST(mishap_is_named_and_the_rest_analysed)
{
	SCOPED(simulation_free) struct simulation world = { 0 };
	struct made_rank *first = rank_of(&world, 0);

	play_pipeline(&world);

	struct recording_trace_event *middle = first->events.items + first->events.count / 2;

	if (_i == 0)
		rank_of(&world, 2)->is_missing = true;
	else if (_i == 1)
		first->events.count /= 2;
	else if (_i == 2)
		*middle =
			(struct recording_trace_event){ middle->time_ns, .kind = HPROF_TRACE_GAP };
	else
		rank_of(&world, 2)->events.count = 0;

	const char *path = write_job(&world.job, "job");
	SCOPED(waits_free) struct waits waits = analyse_with(1, path, false);

	ck_assert(warns_of(&waits, mishaps[_i].warning) && warns_of(&waits, "unmatched messages"));
	ck_assert_uint_eq(waits.ranks.items[1].waited_ns[WAIT_LATE_SENDER],
			  mishaps[_i].laps * 3 * MS);
	check_same(&waits, path, 2, false);
}
END_TEST

START_TEST(one_thread_completes_what_another_posted)
{
	SCOPED(simulation_free) struct simulation world = { .seed = 1 };
	struct made_rank *receiver = rank_of(&world, 1);

	begin(&world, 2);
	overtake(&world, 0, 1);
	for (size_t i = 2 + 3 * 3; i < receiver->events.count; i++)
		receiver->events.items[i].thread = 1;
	end(&world);

	SCOPED(waits_free)
	struct waits waits = analyse_with(2, write_job(&world.job, "job"), false);

	ck_assert_uint_gt(waits.waited_ns, 0);
	check_waits(&world, &waits, 0);
}
END_TEST

/* As a program does that learns all sizes first. It receives in another order than it probed. */
START_TEST(each_probe_waits_for_its_own_sender)
{
	SCOPED(simulation_free) struct simulation world = { 0 };
	struct made_rank *receiver = rank_of(&world, 0);

	begin(&world, 4);
	for (int from = 1; from < 4; from++) {
		work(&world, from, WORK, MS * from * from);

		int64_t sent_ns = rank_of(&world, from)->now_ns;

		start_request(&world, from, ISEND, 0);
		enter(receiver, PROBE);
		block(&world, 0, WAIT_LATE_SENDER, from, sent_ns);
		leave(receiver, PROBE);
	}
	for (int from = 1; from < 4; from++) {
		enter(receiver, RECV);
		tell(receiver, HPROF_TRACE_RECEIVE, letter(from, 0, 0));
		leave(receiver, RECV);
	}
	end(&world);

	SCOPED(waits_free)
	struct waits waits = analyse_with(1, write_job(&world.job, "job"), false);

	check_waits(&world, &waits, 0);
	vector_for_each(rank, &waits.ranks)
		ck_assert_uint_eq(rank->caused_ns, world.caused_ns[rank->rank]);
}
END_TEST

START_TEST(unsampled_stretches_of_the_critical_path_stay_apart)
{
	SCOPED(simulation_free) struct simulation world = { 0 };

	begin(&world, 2);
	rank_of(&world, 0)->now_ns += 30 * MS;
	send_and_receive(&world, 0, 1, true);
	rank_of(&world, 1)->now_ns += 20 * MS;
	end(&world);

	SCOPED(waits_free)
	struct waits waits = analyse_with(2, write_job(&world.job, "job"), false);
	const struct critical_part *first = &waits.critical.items[0], *second = first + 1;

	ck_assert(first->rank == 0 && first->ns == 30 * MS);
	ck_assert(second->rank == 1 && second->ns == 20 * MS);
	ck_assert_str_eq(step_at(&waits.trace.steps, second->place)->name,
			 "[not sampled, before MPI_Finalize]");
	ck_assert_uint_eq(critical_imbalance_ns(second), 10 * MS);
}
END_TEST

static void garble(struct simulation *world, struct recording_trace_event *event)
{
	if (!draw(world, 3))
		event->thread = 1;
	else if (event->kind <= HPROF_TRACE_LEAVE)
		event->region = 1 + draw(world, REGIONS - 1);
	else if (draw(world, 2))
		event->message.peer = draw(world, MAX_RANKS + 2) - 1;
	else
		event->kind = HPROF_TRACE_SEND + draw(world, HPROF_TRACE_KINDS - HPROF_TRACE_SEND);
}

START_TEST(nonsense_gives_sums_that_agree)
{
	SCOPED(simulation_free) struct simulation world = { .seed = _i };
	uint64_t caused_ns = 0;

	simulate(&world, true);
	skew(&world, 0.5, _i % 2);
	for (int rank = 0; rank < world.job.size; rank++)
		vector_for_each(event, &rank_of(&world, rank)->events)
			if (!draw(&world, 20 << _i % 5))
				garble(&world, event);

	const char *path = write_job(&world.job, "job");
	SCOPED(waits_free) struct waits waits = analyse_with(1, path, _i % 3);

	vector_for_each(cause, &waits.causes)
		caused_ns += cause->ns;
	ck_assert_uint_eq(caused_ns, waits.waited_ns);
	check_same(&waits, path, 2, _i % 3);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("waits");
	TCase *tests = tcase_create("waits");

	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, finds_what_the_simulation_did, 0, SEEDS);
	tcase_add_loop_test(tests, measured_offsets_undo_skew_and_drift, 0, SEEDS / 2);
	tcase_add_loop_test(tests, correction_undoes_unmeasured_skew, 0, SEEDS);
	tcase_add_loop_test(tests, logical_clock_orders_what_offsets_cannot, 0, SEEDS / 2);
	tcase_add_test(tests, small_error_of_a_clock_hides_no_late_receiver);
	tcase_add_test(tests, blames_the_excess_and_follows_it_down_a_pipeline);
	tcase_add_test(tests, slow_exit_from_a_barrier_is_not_taken_for_waiting);
	tcase_add_test(tests, ranks_that_take_turns_are_balanced_but_serial);
	tcase_add_loop_test(tests, mishap_is_named_and_the_rest_analysed, 0, ARRAY_SIZE(mishaps));
	tcase_add_test(tests, one_thread_completes_what_another_posted);
	tcase_add_test(tests, each_probe_waits_for_its_own_sender);
	tcase_add_test(tests, unsampled_stretches_of_the_critical_path_stay_apart);
	tcase_add_loop_test(tests, nonsense_gives_sums_that_agree, 0, SEEDS);
	suite_add_tcase(suite, tests);
	return suite;
}
