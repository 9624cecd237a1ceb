"""Rank 1 raises in the way that the argument names, in the third of four steps."""
import json
import os
import sys
import threading

way = sys.argv[1]
if way == "early" and os.environ["OMPI_COMM_WORLD_RANK"] == "1":
    import no_such_solver  # here: import

from mpi4py import MPI

world = MPI.COMM_WORLD


def load(text):
    try:
        return json.loads(text)  # here: parse
    except ValueError as error:
        raise RuntimeError("bad input") from error  # here: chained


def fail():
    if way == "chained":
        load("{")
    if way == "invalid":
        world.Send(b"", dest=99)  # here: send
    raise ValueError("no such column")  # here: cause


def survive():
    try:
        fail()
    except ValueError:
        sys.excepthook(*sys.exc_info())
    thread = threading.Thread(target=fail)
    thread.start()
    thread.join()
    os.system(f"{sys.executable} -c 'import no_such_helper'")


if way == "hook":
    sys.excepthook = lambda *_: world.Abort(3)
if way == "excused":
    sys.excepthook = lambda *_: sys.exit(0)
for step in range(4):
    world.Barrier()
    if way == "survived":
        survive()
    elif way == "all" or (world.rank == 1 and step == (3 if way == "excused" else 2)):
        fail()
sys.exit(0)
