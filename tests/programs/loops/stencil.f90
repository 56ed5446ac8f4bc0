! SPDX-License-Identifier: GPL-2.0-only
! Loops marked as in nests.c.
subroutine smooth(n, a, b)
  integer :: n, i, j
  real(8) :: a(n, n), b(n, n)

  do j = 2, n - 1 ! loop columns
    do i = 2, n - 1 ! loop rows
      a(i, j) = (b(i - 1, j) + b(i + 1, j) + b(i, j - 1) + b(i, j + 1)) / 4 ! in columns rows
    end do
  end do
end subroutine

subroutine two_lines(n, x, y, z)
  integer :: n, i
  real(8) :: x(n), y(n), z(n)

  do i = 1, n ! loop pair
    x(i) = x(i) + 2 * z(i) ! in pair
    y(i) = y(i) * z(i) ! in pair
  end do
end subroutine

subroutine converge(n, x, y)
  integer :: n
  real(8) :: x(n), y(n)
  logical, external :: done

  do while (.not. done()) ! loop until
    call prepare(x)
    x = x * y + 1 ! loop array
    call finish(x) ! in until
  end do
end subroutine
