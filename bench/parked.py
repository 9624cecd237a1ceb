"""All ranks but the last wait in a barrier, under twenty frames. The last one reads its gate."""
from mpi4py import MPI

world = MPI.COMM_WORLD


def descend(depth):
    if depth:
        return descend(depth - 1)
    print("is ready", flush=True)
    if world.rank == world.size - 1:
        open("gate").read(1)
    world.Barrier()


descend(18)
