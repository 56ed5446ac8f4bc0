! SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note
!
! Names the phases of a program for hprof: `use hprof`, and link with -lhprof.
! It holds only interfaces, so compiling it gives hprof.mod and no code that needs linking.
module hprof
  implicit none
  private
  public :: hprof_region_begin, hprof_region_end, hprof_pause, hprof_resume

  integer, parameter :: int32 = selected_int_kind(9), int64 = selected_int_kind(18)

  interface hprof_region_begin
    subroutine hprof_region_begin(name)
      character(*), intent(in) :: name
    end subroutine

    subroutine hprof_region_begin_iteration(name, iteration)
      import :: int32
      character(*), intent(in) :: name
      integer(int32), intent(in) :: iteration
    end subroutine

    subroutine hprof_region_begin_iteration8(name, iteration)
      import :: int64
      character(*), intent(in) :: name
      integer(int64), intent(in) :: iteration
    end subroutine
  end interface

  interface
    subroutine hprof_region_end(name)
      character(*), intent(in) :: name
    end subroutine

    subroutine hprof_pause()
    end subroutine

    subroutine hprof_resume()
    end subroutine
  end interface
end module
