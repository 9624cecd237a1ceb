! Three readers share a header; their leader has a private error path.
program header
  use mpi_f08
  implicit none
  type(MPI_Comm) :: readers
  integer :: rank, colour, subrank, length, file

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  colour = merge(MPI_UNDEFINED, 1, rank == 0)
  ! The negative key reverses the order: world rank 3 leads the readers.
  call MPI_Comm_split(MPI_COMM_WORLD, colour, -rank, readers)
  if (rank /= 0) then
    call MPI_Comm_rank(readers, subrank)
    do file = 1, 4
      length = 64 * file
      if (subrank == 0 .and. file == 3) length = -1
      if (length >= 0) then
        call MPI_Bcast(length, 1, MPI_INTEGER, 0, readers)
      end if
      call MPI_Barrier(readers) ! here: cause
    end do
  end if
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Finalize()
end program header
