! Two ranks add up their ranks, and then each receives from the other first.
program deadlock
  use mpi_f08
  implicit none
  type(MPI_Status) :: status
  integer :: rank, total, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Recv(total, 1, MPI_INTEGER, total - rank, 7, MPI_COMM_WORLD, status, error) ! here: recv
  call MPI_Finalize(error)
end program deadlock
