// SPDX-License-Identifier: GPL-2.0-only
/* Namespaces, templates, an operator and a lambda, and a throw through all of them. */
#include <functional>

#include "work.h"

namespace physics
{
template <typename Number, int size> struct Grid {
	OWN_FRAME void relax(Number turns)
	{
		WORK(turns);
	}

	OWN_FRAME void operator()(const std::function<void()> &step)
	{
		step();
	}
};

OWN_FRAME void give_up()
{
	throw 1;
}

OWN_FRAME void retry()
{
	FOR_TURNS(1)
	{
		try {
			give_up();
		} catch (int) {
		}
	}
}
} // namespace physics

int main()
{
	physics::Grid<double, 3> grid;

	grid([&] { grid.relax(2); });
	physics::retry();
	return 0;
}
