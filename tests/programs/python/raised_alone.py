"""Ends with the kind of exception that the argument names. It needs no mpi4py."""
import atexit
import ctypes
import sys


class Unstable(Exception):
    def __str__(self):
        return f"la résolution a échoué: {self.args[0]}\x1b[2J\n" + "é" * 5000


class Witness:
    def __del__(self):
        print("freed")


def recurse(depth):
    witness = Witness() if depth == 0 else None
    if depth < 200:
        recurse(depth + 1)  # here: recursion
    try:
        {}["tolerance"]  # here: lookup
    except KeyError:
        raise Unstable(depth)  # here: cause


if sys.argv[1] == "syntax":
    exec(compile("\n\nx = (1 +* 2)", "/project/input.py", "exec"))  # here: compile
if sys.argv[1] == "printed":
    sys.excepthook = lambda *_: print("hook")
    atexit.register(print, "at exit")
    ctypes.pythonapi.PyRun_SimpleString(b"1 / 0")
    sys.exit(0)
atexit.register(print, "at exit")
recurse(0)
