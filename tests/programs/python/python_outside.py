"""One rank computes for ever, in pure Python."""
from mpi4py import MPI


def converge(error):
    while error > 0: error = error / 2 + 1  # here: cause


if MPI.COMM_WORLD.rank == 1:
    converge(1.0)
MPI.COMM_WORLD.allreduce(1)
