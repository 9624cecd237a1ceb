! Makes an ordinary call, and brings Fortran's bindings along, which import all functions of MPI 4.
subroutine communicate() bind(c)
  use mpi_f08
  implicit none
  call MPI_Barrier(MPI_COMM_SELF)
end subroutine
