// SPDX-License-Identifier: GPL-2.0-only
/* Visits a region by each of the installed C headers. */
#include <hprof/region.h>

#ifndef HPROF_DISABLE
#define SCOREP_USER_ENABLE
#include <scorep/SCOREP_User.h>
#endif

int main(void)
{
	HPROF_REGION("own");
#ifndef HPROF_DISABLE
	SCOREP_USER_REGION_BY_NAME_BEGIN("borrowed", SCOREP_USER_REGION_TYPE_COMMON)
	SCOREP_USER_REGION_BY_NAME_END("borrowed")
#endif
	return 0;
}
