// SPDX-License-Identifier: GPL-2.0-only
/* Numerical methods. */
#include "profile/statistics.h"

#include <math.h>
#include <stdint.h>

#include "base/vector.h"

#define MAX_TERMS 2000
#define PRECISION 1e-12
#define TINY 1e-300
#define NEARLY_NORMAL 1e5 /* degrees of freedom */
#define BISECTIONS 48

static int by_value(const void *left, const void *right)
{
	return COMPARE(((const struct weighted *)left)->value,
		       ((const struct weighted *)right)->value);
}

void weighted_sort(struct weighted *items, size_t count)
{
	if (count)
		qsort(items, count, sizeof(*items), by_value);
}

double weighted_median(struct weighted *items, size_t count)
{
	double whole = 0, below = 0;

	if (!count)
		return 0;
	weighted_sort(items, count);
	for (size_t i = 0; i < count; i++)
		whole += items[i].weight;
	for (size_t i = 0; i + 1 < count; i++) {
		below += items[i].weight;
		if (2 * below >= whole)
			return items[i].value;
	}
	return items[count - 1].value;
}

/* Hoare's selection, with pivots from places that no pattern in the values follows. */
double quantile_of(double *values, size_t count, double part)
{
	const size_t wanted = MIN((size_t)(part * (double)count), count - 1);
	size_t low = 0, high = count;
	uint64_t random = count;

	while (high - low > 1) {
		size_t less = low, more = high;

		random = random * 6364136223846793005 + 1442695040888963407;

		const double pivot = values[low + (random >> 33) % (high - low)];

		for (size_t at = low; at < more;) {
			const double value = values[at];

			if (value < pivot) {
				values[at++] = values[less];
				values[less++] = value;
			} else if (value > pivot) {
				values[at] = values[--more];
				values[more] = value;
			} else {
				at++;
			}
		}
		if (wanted >= less && wanted < more)
			return pivot;
		*(wanted < less ? &high : &low) = wanted < less ? less : more;
	}
	return count ? values[low] : 0;
}

/* The regularized incomplete beta function, by a continued fraction that suits x below the mean. */
static double beta_tail(double a, double b, double x)
{
	double fraction = 1, upper = 1, lower = 0;

	for (int term = 1; term < MAX_TERMS; term++) {
		double m = floor(term / 2.0);
		double factor = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);

		factor *= x / ((a + term - 1) * (a + term));
		lower = 1 / ((1 + factor * lower) ?: TINY);
		upper = (1 + factor / upper) ?: TINY;
		fraction *= upper * lower;
		if (fabs(upper * lower - 1) < PRECISION)
			break;
	}
	return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) /
	       (a * fraction);
}

double student_chance_beyond(double t, double freedom)
{
	if (freedom > NEARLY_NORMAL)
		return erfc(t / M_SQRT2);

	double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t);

	return x < (a + 1) / (a + b + 2) ? beta_tail(a, b, x) : 1 - beta_tail(b, a, 1 - x);
}

double student_critical_value(double chance, double freedom)
{
	double low = 1e-6, high = 1e30;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = sqrt(low * high);

		*(student_chance_beyond(middle, freedom) > chance ? &low : &high) = middle;
	}
	return high;
}

/* The trigamma function of half the freedom: its recurrence, and then its asymptotic series. */
double log_variance_spread(double freedom)
{
	const int steps = 8;
	double x = freedom / 2, sum = 0;

	for (int i = 0; i < steps; i++)
		sum += 1 / ((x + i) * (x + i));
	x += steps;
	return sum + 1 / x + 1 / (2 * x * x) + 1 / (6 * x * x * x);
}
