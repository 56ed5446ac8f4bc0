! SPDX-License-Identifier: GPL-2.0-only
#include "scorep/SCOREP_User.inc"
program steps
  use hprof
  implicit none
  character(20) :: padded = "step"
  integer :: i
  logical :: is_on
  SCOREP_USER_REGION_DEFINE(loop)

  call hprof_region_begin("main")
  SCOREP_USER_REGION_BEGIN(loop, "loop", SCOREP_USER_REGION_TYPE_LOOP)
  do i = 1, 3
    call hprof_region_begin(padded, i)
    call hprof_region_end("step")
  end do
  call hprof_region_begin("step", 5000000000_8)
  call hprof_region_end(padded)
  SCOREP_USER_REGION_END(loop)
  call hprof_pause()
  SCOREP_RECORDING_IS_ON(is_on)
  print *, is_on
  call hprof_resume()
  call hprof_region_end("main")
end program
