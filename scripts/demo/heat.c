// SPDX-License-Identifier: GPL-2.0-only
/* The demo's example: heat spreads through a plate whose top edge is kept hot. */
#include <math.h>
#include <stdio.h>

#define SIZE 128
#define STEPS 1000
#define EDGE_TEMPERATURE 100.0

typedef double plate[SIZE][SIZE];

__attribute__((noinline)) static void diffuse(plate from, plate to)
{
	for (int y = 1; y < SIZE - 1; y++) {
		for (int x = 1; x < SIZE - 1; x++) {
			double vertical = from[y - 1][x] + from[y + 1][x];
			double horizontal = from[y][x - 1] + from[y][x + 1];

			to[y][x] = (vertical + horizontal) / 4;
		}
	}
}

__attribute__((noinline)) static double distance(plate a, plate b)
{
	double sum = 0;

	for (int y = 0; y < SIZE; y++)
		for (int x = 0; x < SIZE; x++)
			sum += fabs(a[y][x] - b[y][x]);
	return sum;
}

int main(void)
{
	static plate even, odd;
	double change = 0;

	for (int x = 0; x < SIZE; x++)
		even[0][x] = odd[0][x] = EDGE_TEMPERATURE;
	for (int step = 0; step < STEPS; step += 2) {
		diffuse(even, odd);
		diffuse(odd, even);
		change += distance(even, odd);
	}
	printf("heat: %.1f degrees at the centre, %.0f of change\n", even[SIZE / 2][SIZE / 2],
	       change);
	return 0;
}
