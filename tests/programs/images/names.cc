// SPDX-License-Identifier: GPL-2.0-only
// Inlined functions in every kind of scope. gcc gives the local ones no mangled name.
#include "marks.h"

volatile int counter;

namespace geo
{
template <typename T, int N> struct Grid {
	INLINE void sweep(T)
	{
		MARK(method);
	}
	void relax(T);
};

template <typename T, int N> OUT_OF_LINE void Grid<T, N>::relax(T value) // relax begins
{
	sweep(value);
	counter = N;
}

static INLINE void helper()
{
	MARK(static);
}

namespace
{
struct Hidden {
	void step();
};

INLINE void Hidden::step()
{
	MARK(anonymous);
}
} // namespace

OUT_OF_LINE void solve()
{
	struct Local {
		static OUT_OF_LINE void apart()
		{
			MARK(local);
		}
	};
	auto lambda = []() __attribute__((always_inline))
	{
		MARK(lambda);
	};

	helper();
	Hidden().step();
	Local::apart();
	lambda();
}
} // namespace geo

int main(int count, char **)
{
	geo::Grid<double, 3>().relax(count);
	geo::solve();
}
