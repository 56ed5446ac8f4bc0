! SPDX-License-Identifier: GPL-2.0-only
! Module procedures, a contained one, and an OpenMP region.
module solver
  real, volatile :: total
contains
  subroutine halo(i)
    integer :: i
    total = total + i
  end subroutine

  subroutine relax(n)
    integer :: n, i
    !$omp parallel do
    do i = 1, n
      call halo(i)
    end do
    call finish()
  contains
    subroutine finish()
      total = total * n
    end subroutine
  end subroutine
end module

program heat
  use solver
  call relax(command_argument_count())
  total = total / 3
end program
