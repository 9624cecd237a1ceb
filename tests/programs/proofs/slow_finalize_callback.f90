! Rank 0 sends from a callback of MPI_Finalize, long after rank 1 has begun to wait.
subroutine send_late(comm, key, value, extra, error)
  use mpi
  implicit none
  integer :: comm, key, error
  integer(kind=MPI_ADDRESS_KIND) :: value, extra
  call sleep(4)
  call MPI_Send(key, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, error)
end subroutine

program slow_finalize_callback
  use mpi
  implicit none
  external :: send_late
  integer :: rank, key, error
  integer(kind=MPI_ADDRESS_KIND) :: nothing = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) then
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_late, key, nothing, error)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, nothing, error)
  else
    call MPI_Recv(key, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end if
  call MPI_Finalize(error)
end program
