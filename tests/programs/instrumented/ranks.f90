! SPDX-License-Identifier: GPL-2.0-only
! Computation, and a path to MPI.
module field
  implicit none
contains
  real function square(x)
    real, intent(in) :: x
    square = x * x
  end function
end module

subroutine exchange()
  use mpi
  integer :: status
  call MPI_Barrier(MPI_COMM_WORLD, status)
end subroutine

program ranks
  use mpi
  use field
  use hprof
  integer :: status, i
  real :: total = 0
  call MPI_Init(status)
  call hprof_region_begin('solve')
  do i = 1, 5000
    total = total + square(real(i))
  end do
  do i = 1, 3
    call exchange()
  end do
  call hprof_region_end('solve')
  call MPI_Finalize(status)
end program
