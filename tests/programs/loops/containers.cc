// SPDX-License-Identifier: GPL-2.0-only
/* Loops over containers, marked as in nests.c. */
#include <list>
#include <vector>

#define INLINE inline __attribute__((always_inline))

void use(int value);

struct Guard {
	~Guard();
};

template <typename Body> INLINE void each(int n, Body body)
{
	for (int i = 0; i < n; i++) /* loop each */
		body(i);
}

void ranges(const std::vector<std::list<int>> &rows)
{
	for (const auto &row : rows)  /* loop rows */
		for (int value : row) /* loop values */
			use(value);   /* in rows values */
}

void iterators(std::vector<double> &values)
{
	for (auto at = values.begin(); at != values.end(); ++at) /* loop iterators */
		*at = *at * 3 + 1;				 /* in iterators */
}

struct Twice {
	INLINE void operator()(int i)
	{
		use(2 * i); /* in each() each operator()() */
	}
};

void generic(int n)
{
	each(n, Twice());
}

void throwing(const std::vector<int> &values, int n)
{
	Guard guard;

	for (int i = 0; i < n; i++) { /* loop throwing */
		int value = values.at(i);

		use(value); /* in throwing */
	}
	use(0); /* in */
}
