"""Prints the nanoseconds that a message of 8 bytes takes one way, in the fastest of many batches."""
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
BATCH = 2000
message = bytearray(8)


def with_buffers(peer):
    for _ in range(BATCH):
        if peer:
            world.Send(message, peer)
        world.Recv(message, peer)
        if not peer:
            world.Send(message, peer)


def with_objects(peer):
    for _ in range(BATCH):
        if peer:
            world.send(message, peer)
        world.recv(None, peer)
        if not peer:
            world.send(message, peer)


def seconds(exchange):
    began = time.perf_counter()
    exchange(1 - world.rank)
    return time.perf_counter() - began


least = min(seconds(globals()["with_" + sys.argv[1]]) for _ in range(100))
if world.rank == 0:
    print(f"figure {least / BATCH / 2 * 1e9:.1f}")
