"""One rank hands a bad pointer to C."""
import ctypes

from mpi4py import MPI


def peek(address):
    return ctypes.string_at(address)  # here: cause


if MPI.COMM_WORLD.rank == 1:
    peek(8)  # here: caller
MPI.COMM_WORLD.barrier()
