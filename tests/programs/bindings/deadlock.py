"""Two ranks each receive from the other first."""

import mpi4py

mpi4py.rc.thread_level = "single"

from mpi4py import MPI

MPI.COMM_WORLD.Recv(bytearray(4), source=1 - MPI.COMM_WORLD.rank, tag=7)
