"""Prints the nanoseconds that a message of 8 bytes takes one way, in the fastest of many batches: between the main
threads, and between two others."""
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI

world = MPI.COMM_WORLD
BATCH = 200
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


exchange = globals()["with_" + sys.argv[1]]
with ThreadPoolExecutor(1) as pool:
    turns = [(seconds(exchange), pool.submit(seconds, exchange).result()) for _ in range(300)]
if world.rank == 0:
    print("figures", *(min(times) / BATCH / 2 * 1e9 for times in zip(*turns)))
