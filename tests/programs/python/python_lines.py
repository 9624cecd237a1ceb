"""Calls MPI from several lines, through libffi, so that its native frames are the same each time. It needs no mpi4py."""
import ctypes

ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL)
mpi = ctypes.CDLL(None)
WORLD = 0x44000000


def meet():
    mpi.MPI_Barrier(WORLD)  # here: meet


def steps():
    for _ in range(2):
        yield mpi.MPI_Barrier(WORLD)  # here: generator


class Solver:
    def __init__(self):
        mpi.MPI_Barrier(WORLD)  # here: constructor


mpi.MPI_Init(None, None)
for turn in range(100):
    meet()
    list(steps())
    Solver()
    for name in ("first", "second"):  # the second's code may get the memory of the first's
        exec(compile("mpi.MPI_Barrier(WORLD)", name, "exec"))
mpi.MPI_Finalize()
