"""Parks a thread under each kind of Python frame, and prints what faulthandler sees. It needs no mpi4py.

A thread says that it is ready and then waits within one line, so its frames are the same from then on.
"""
import asyncio
import ctypes
import faulthandler
import functools
import os
import sys
import threading

ready, announce = os.pipe()
never = threading.Lock()
never.acquire()
libc = ctypes.CDLL(None)


def park(*_):
    os.write(announce, b"x") and never.acquire()


def recursion(depth=60):
    return recursion(depth - 1) if depth else park()


def generator():
    def inner():
        yield 1
        yield park()

    def outer():
        yield from inner()

    return [item for item in outer()]


def coroutine():
    async def inner():
        await asyncio.sleep(0)
        park()

    async def outer():
        await inner()

    asyncio.run(outer())


def constructor():
    class Slow:
        def __init__(self, is_last):
            if is_last:
                self.field

        @property
        def field(self):
            park()

    for count in range(2000):  # by then the interpreter has specialized the call
        Slow(count == 1999)


def handler():
    try:
        raise KeyError
    except KeyError:
        with open(os.devnull):
            functools.reduce(lambda first, second: park(
                first,
                second,
            ), [1, 2])


def größe_大小_𠀀():
    lines = "\n" * 5000 + "for turn in (0, 1):\n" + "\n" * 300 + "  turn and park()"
    exec(compile(lines, "/données/计算/😀.py", "exec"))


def under_c():
    def compare(first, second):
        park()

    compare_type = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, compare_type(compare))


def main():
    shapes = [recursion, generator, coroutine, constructor, handler, größe_大小_𠀀, under_c]
    for shape in shapes:
        threading.Thread(target=shape, daemon=True).start()
        os.read(ready, 1)
    faulthandler.dump_traceback(1), os.write(1, b"parked as %d\n" % os.getpid()), os.read(0, 1)


main()
