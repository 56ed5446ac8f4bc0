// SPDX-License-Identifier: GPL-2.0-only
// Scope guards, also through an exception, beside Score-P's macros.
#include <stdexcept>
#include <string>

#include <hprof/region.h>
#include <scorep/SCOREP_User.h>

SCOREP_USER_GLOBAL_REGION_DEFINE(global)

static void step(int number)
{
	SCOREP_USER_FUNC_BEGIN()
	SCOREP_USER_PARAMETER_INT64("number", number)
	SCOREP_USER_FUNC_END()

	HPROF_REGION_ITERATION("step", number);
	hprof::region named(("odd" + std::to_string(number % 2)).c_str());

	if (number == 2)
		throw std::runtime_error("early");
}

int main()
{
	SCOREP_USER_REGION("main", SCOREP_USER_REGION_TYPE_FUNCTION)
	SCOREP_USER_REGION_DEFINE(loop)

	SCOREP_USER_REGION_BEGIN(loop, "loop", SCOREP_USER_REGION_TYPE_LOOP)
	try {
		for (int i = 0; i < 5; i++)
			step(i);
	} catch (const std::exception &) {
		SCOREP_USER_REGION_BY_NAME_BEGIN("caught", SCOREP_USER_REGION_TYPE_COMMON)
		SCOREP_USER_REGION_BY_NAME_END("caught")
	}
	SCOREP_USER_REGION_END(loop)
	SCOREP_USER_REGION_INIT(global, "global", SCOREP_USER_REGION_TYPE_PHASE)
	SCOREP_USER_REGION_ENTER(global)
	SCOREP_USER_REGION_END(global)
}
