// SPDX-License-Identifier: GPL-2.0-only
/*
 * A cluster of stars under its own gravity, with one needlessly slow line for the manual to find.
 *
 *     cc -O2 -g orbits.c -lm -o orbits && ./orbits [STEPS]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define STARS 400
#define TIME_STEP 1e-3
#define SOFTENING 1e-4

struct star {
	double position[3], velocity[3];
};

static double distance_squared(const struct star *a, const struct star *b)
{
	double x = a->position[0] - b->position[0];
	double y = a->position[1] - b->position[1];
	double z = a->position[2] - b->position[2];

	return x * x + y * y + z * z;
}

void attract(struct star *star, const struct star *stars)
{
	for (int j = 0; j < STARS; j++) {
		double r2 = distance_squared(star, &stars[j]) + SOFTENING;
		double pull = TIME_STEP / STARS / pow(r2, 1.5);

		for (int k = 0; k < 3; k++)
			star->velocity[k] += pull * (stars[j].position[k] - star->position[k]);
	}
}

void advance(struct star *stars)
{
	for (int i = 0; i < STARS; i++)
		attract(&stars[i], stars);
	for (int i = 0; i < STARS; i++)
		for (int k = 0; k < 3; k++)
			stars[i].position[k] += TIME_STEP * stars[i].velocity[k];
}

long count_encounters(const struct star *stars)
{
	long count = 0;

	for (int i = 0; i < STARS; i++)
		for (int j = 0; j < i; j++)
			count += distance_squared(&stars[i], &stars[j]) < SOFTENING;
	return count;
}

int main(int argc, char **argv)
{
	static struct star stars[STARS];
	long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
	long encounters = 0;

	for (int i = 0; i < STARS; i++)
		for (int k = 0; k < 3; k++)
			stars[i].position[k] = drand48();
	for (long step = 0; step < steps; step++) {
		advance(stars);
		encounters += count_encounters(stars);
	}
	printf("%ld close encounters in %ld steps\n", encounters, steps);
	return 0;
}
