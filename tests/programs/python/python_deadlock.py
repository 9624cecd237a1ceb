"""Two ranks receive an object before they send one."""
from mpi4py import MPI

world = MPI.COMM_WORLD


def trade(peer):
    theirs = world.recv(source=peer, tag=3)  # here: cause
    world.send([world.rank], dest=peer, tag=3)
    return theirs


if world.rank < 2:
    trade(1 - world.rank)  # here: caller
world.barrier()  # here: barrier
