! SPDX-License-Identifier: GPL-2.0-only
! A module procedure, run by OpenMP's threads.
module lattice
  implicit none
contains
  subroutine sweep(until)
    real, intent(in) :: until
    real :: now
    integer :: i
    integer, volatile :: total
    now = 0
    do while (now < until)
      do i = 1, 200000
        total = i
      end do
      call cpu_time(now)
    end do
  end subroutine
end module

program simulate
  use lattice
  implicit none
  real :: start
  call cpu_time(start)
  !$omp parallel num_threads(2)
  call sweep(start + 0.2)
  !$omp end parallel
end program
