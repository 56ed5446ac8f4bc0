// SPDX-License-Identifier: GPL-2.0-only
/*
 * A detector's event loop, with its phases named. A long start-up hides what the events cost, and
 * one event has far more hits than the others.
 *
 *     hprof cc --no-functions cc -O2 -g events.c -lm -o events
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <hprof/region.h>

#define CHANNELS 4096
#define EVENTS 200
#define MAX_HITS 6000

static double gains[CHANNELS];
static double hits[MAX_HITS];

void calibrate(void)
{
	for (int channel = 0; channel < CHANNELS; channel++) {
		double gain = 1 + drand48();

		for (int pass = 0; pass < 15000; pass++)
			gain = 0.5 * (gain + 2 / gain);
		gains[channel] = gain;
	}
}

int read_hits(long event)
{
	int count = event == 117 ? MAX_HITS : 400;

	for (int i = 0; i < count; i++)
		hits[i] = gains[i % CHANNELS] * drand48();
	return count;
}

double pair_hits(int count)
{
	double score = 0;

	for (int i = 0; i < count; i++)
		for (int j = 0; j < i; j++)
			score = score / 2 + 1 / (1 + fabs(hits[i] - hits[j]));
	return score;
}

int main(void)
{
	double score = 0;

	HPROF_REGION_BEGIN("setup");
	calibrate();
	HPROF_REGION_END("setup");

	for (long event = 0; event < EVENTS; event++) {
		HPROF_REGION_ITERATION("event", event);
		score += pair_hits(read_hits(event));
	}
	printf("mean score %.3f\n", score / EVENTS);
	return 0;
}
