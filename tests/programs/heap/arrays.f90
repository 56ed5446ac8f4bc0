! SPDX-License-Identifier: GPL-2.0-only
! One array that Fortran frees, and one that it cannot.
subroutine work(n)
  integer, intent(in) :: n
  real(8), allocatable, volatile :: freed(:)
  real(8), pointer, volatile :: lost(:)
  allocate(freed(n), lost(2 * n))
  freed = 1
  lost = 2
end subroutine

program arrays
  call work(1000)
end program
