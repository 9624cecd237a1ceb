"""A healthy job that sends objects and buffers."""

from mpi4py import MPI

world = MPI.COMM_WORLD
buffer = bytearray(b"tape" if world.rank == 0 else b"....")
if world.rank == 0:
    world.Send(buffer, dest=1)
else:
    world.Recv(buffer, source=0)
gathered = world.gather(buffer.decode())
if world.rank == 0:
    print(*gathered)
