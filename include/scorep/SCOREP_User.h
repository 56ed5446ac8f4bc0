/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * Score-P's user macros, on hprof's regions. As with Score-P they need -DSCOREP_USER_ENABLE, and
 * no semicolon after them. Types of region are alike here, a rewind keeps what was recorded, and
 * parameters, metrics and topologies are not recorded.
 */
#ifndef HPROF_SCOREP_USER_H
#define HPROF_SCOREP_USER_H

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t SCOREP_User_RegionHandle;
typedef uint32_t SCOREP_User_RegionType;

#define SCOREP_USER_INVALID_REGION 0

#define SCOREP_USER_REGION_TYPE_COMMON 0
#define SCOREP_USER_REGION_TYPE_FUNCTION 1
#define SCOREP_USER_REGION_TYPE_LOOP 2
#define SCOREP_USER_REGION_TYPE_DYNAMIC 4
#define SCOREP_USER_REGION_TYPE_PHASE 8

#ifdef SCOREP_USER_ENABLE
#include <hprof/region.h>
#define HPROF_IF_SCOREP_(...) __VA_ARGS__
#define SCOREP_RECORDING_IS_ON() (hprof_is_recording() != 0)
#else
#define HPROF_IF_SCOREP_(...)
#define SCOREP_RECORDING_IS_ON() false
#endif

#ifdef __cplusplus
#define SCOREP_USER_FUNCTION_NAME __PRETTY_FUNCTION__
#define SCOREP_USER_REGION(name, type) \
	HPROF_IF_SCOREP_(HPROF_GUARD_ = hprof_region_entered_(HPROF_REGION_OF_(name));)
#else
#define SCOREP_USER_FUNCTION_NAME __func__
#endif

#define SCOREP_USER_GLOBAL_REGION_DEFINE(handle) \
	HPROF_IF_SCOREP_(SCOREP_User_RegionHandle handle = SCOREP_USER_INVALID_REGION;)
#define SCOREP_USER_GLOBAL_REGION_EXTERNAL(handle) \
	HPROF_IF_SCOREP_(extern SCOREP_User_RegionHandle handle;)
#define SCOREP_USER_REGION_DEFINE(handle) \
	HPROF_IF_SCOREP_(static SCOREP_USER_GLOBAL_REGION_DEFINE(handle))

#define HPROF_HANDLE_(handle) __atomic_load_n(&(handle), __ATOMIC_ACQUIRE)
#define HPROF_NAME_HANDLE_(handle, name)                                                      \
	(HPROF_HANDLE_(handle)                                                                \
		 ? (void)0                                                                    \
		 : __atomic_store_n(&(handle), hprof_region_define(name, __FILE__, __LINE__), \
				    __ATOMIC_RELEASE))

#define SCOREP_USER_REGION_INIT(handle, name, type) \
	HPROF_IF_SCOREP_(HPROF_NAME_HANDLE_(handle, name);)
#define SCOREP_USER_REGION_ENTER(handle) \
	HPROF_IF_SCOREP_(hprof_region_enter(HPROF_HANDLE_(handle));)
#define SCOREP_USER_REGION_BEGIN(handle, name, type) \
	HPROF_IF_SCOREP_(                            \
		hprof_region_enter((HPROF_NAME_HANDLE_(handle, name), HPROF_HANDLE_(handle)));)
#define SCOREP_USER_REGION_END(handle) HPROF_IF_SCOREP_(hprof_region_leave(HPROF_HANDLE_(handle));)

#define SCOREP_USER_REGION_BY_NAME_BEGIN(name, type) HPROF_IF_SCOREP_(hprof_region_begin(name);)
#define SCOREP_USER_REGION_BY_NAME_END(name) HPROF_IF_SCOREP_(hprof_region_end(name);)

#define SCOREP_USER_FUNC_DEFINE()
#define SCOREP_USER_FUNC_BEGIN()                          \
	SCOREP_USER_REGION_DEFINE(hprof_function_region_) \
	SCOREP_USER_REGION_BEGIN(hprof_function_region_, SCOREP_USER_FUNCTION_NAME, 0)
#define SCOREP_USER_FUNC_END() SCOREP_USER_REGION_END(hprof_function_region_)

#define SCOREP_USER_OA_PHASE_BEGIN SCOREP_USER_REGION_BEGIN
#define SCOREP_USER_OA_PHASE_END SCOREP_USER_REGION_END
#define SCOREP_USER_REWIND_DEFINE SCOREP_USER_REGION_DEFINE
#define SCOREP_USER_REWIND_POINT(handle, name) SCOREP_USER_REGION_BEGIN(handle, name, 0)
#define SCOREP_USER_REWIND_CHECK(handle, value) SCOREP_USER_REGION_END(handle)

#define SCOREP_RECORDING_ON() HPROF_IF_SCOREP_(hprof_resume();)
#define SCOREP_RECORDING_OFF() HPROF_IF_SCOREP_(hprof_pause();)

/* A value may have effects that the program counts on, and its variables stay in use. */
#define HPROF_UNRECORDED_(value) HPROF_IF_SCOREP_((void)(value);)

#define SCOREP_USER_PARAMETER_INT64(name, value) HPROF_UNRECORDED_(value)
#define SCOREP_USER_PARAMETER_UINT64(name, value) HPROF_UNRECORDED_(value)
#define SCOREP_USER_PARAMETER_STRING(name, value) HPROF_UNRECORDED_(value)
#define SCOREP_USER_METRIC_INT64(handle, value) HPROF_UNRECORDED_(value)
#define SCOREP_USER_METRIC_UINT64(handle, value) HPROF_UNRECORDED_(value)
#define SCOREP_USER_METRIC_DOUBLE(handle, value) HPROF_UNRECORDED_(value)
#define SCOREP_USER_METRIC_LOCAL(...)
#define SCOREP_USER_METRIC_GLOBAL(...)
#define SCOREP_USER_METRIC_EXTERNAL(...)
#define SCOREP_USER_METRIC_INIT(...)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(...)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(...)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(...)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(...)

#endif /* HPROF_SCOREP_USER_H */
