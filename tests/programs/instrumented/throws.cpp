// SPDX-License-Identifier: GPL-2.0-only
// Exceptions, the standard library, and names that are hard to put in a filter.
#include <stdexcept>
#include <string>
#include <vector>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static volatile int sink;

namespace geo
{
template <typename T, int N> struct Grid {
	T cells[N];

	T &operator[](int i)
	{
		return cells[i % N];
	}
	T operator*(int i) const
	{
		return cells[0] * i;
	}
};

__attribute__((noinline)) void fail(int depth)
{
	if (!depth)
		throw std::runtime_error(std::string("no") + "pe");
	fail(depth - 1);
}
} // namespace geo

static void recover()
{
	std::vector<int> cells(3, 1);

	sink = cells[1];
#ifdef __x86_64__
	sink = _mm_cvtss_f32(_mm_set1_ps(sink));
#endif
}

extern "C" void EXCLUDE()
{
	sink = 1;
}

int main()
{
	geo::Grid<double, 3> grid = {};

	for (int i = 0; i < 10; i++) {
		try {
			geo::fail(1);
		} catch (const std::exception &) {
			recover();
		}
	}
	for (int i = 0; i < 20000; i++) {
		grid[i] = grid * 2;
		EXCLUDE();
	}
}
