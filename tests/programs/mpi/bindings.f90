! SPDX-License-Identifier: GPL-2.0-only
! The same exchange through mpif.h, the mpi module and mpi_f08.
subroutine with_header(rank, total)
   implicit none
   include 'mpif.h'
   integer :: rank, total, got(3), requests(2), error
   call MPI_Irecv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, requests(1), error)
   call MPI_Isend(rank, 1, MPI_INTEGER, 1 - rank, 1, MPI_COMM_WORLD, requests(2), error)
   call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
   total = total + got(1)
   call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
end subroutine

subroutine with_module(rank, total)
   use mpi
   implicit none
   integer :: rank, total, comm, status(MPI_STATUS_SIZE), error
   double precision :: values(2)
   values = rank + 1
   call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
   call MPI_Comm_set_name(comm, 'from Fortran', error)
   call MPI_Sendrecv_replace(values, 2, MPI_DOUBLE_PRECISION, 1 - rank, 2, MPI_ANY_SOURCE, &
                             MPI_ANY_TAG, comm, status, error)
   total = total + int(values(2)) + status(MPI_TAG)
   call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, comm, error)
   call MPI_Comm_free(comm, error)
end subroutine

subroutine with_f08(rank, total)
   use mpi_f08
   implicit none
   integer :: rank, total, sent(5), got(5)
   type(MPI_Request) :: request
   type(MPI_Status) :: status
   sent = rank + 10
   call MPI_Issend(sent, 5, MPI_INTEGER, 1 - rank, 3, MPI_COMM_WORLD, request)
   call MPI_Recv(got, 5, MPI_INTEGER, MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, status)
   call MPI_Wait(request, MPI_STATUS_IGNORE)
   total = total + got(5) + status%MPI_SOURCE
   call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
   call MPI_Barrier(MPI_COMM_WORLD)
end subroutine

program bindings
   use mpi_f08
   implicit none
   integer :: rank, total = 0
   call MPI_Init()
   call MPI_Comm_rank(MPI_COMM_WORLD, rank)
   call with_header(rank, total)
   call with_module(rank, total)
   call with_f08(rank, total)
   if (rank == 0) print '(i0)', total
   call MPI_Finalize()
end program
