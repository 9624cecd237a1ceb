"""Rank 0 posts receives from two lines, by turns. The last from the second line has a tag that is never sent."""
from mpi4py import MPI

world = MPI.COMM_WORLD
halo = bytearray(8)


for step in range(300):
    if world.rank == 0:
        world.Irecv(halo, 1, 1).Wait()  # here: first
        request = world.Irecv(halo, 1, 1 if step < 299 else 2)  # here: posted
        request.Wait()  # here: cause
    else:
        world.Send(halo, 0, 1)
        world.Send(halo, 0, 1)  # here: sent
world.Barrier()
