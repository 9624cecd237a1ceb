"""The versions of Python that the tests run on.

PYTHONS   a directory with a prefix for each version of conda-forge, such as 3.10. Without one that version's tests skip
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness import FULL, JobTest
from stacks import Stack, Word

SYSTEM_PYTHON = "/usr/bin/python3"  # the one that Debian's mpi4py is built for, with Open MPI 4
MPI4PY_STACKS = ("ompi4", "ompi4-ucx")
VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.15") if FULL else ("3.10", "3.15")


def with_mpi4py(ranks: int, *words: str, arguments: Sequence[Word] = ()) -> Callable[[Stack, Path], Sequence[Word]]:
    return lambda stack, program: stack.launch(ranks, SYSTEM_PYTHON, "-B", *words, program, *arguments)


def conda_python(test: JobTest, version: str) -> Path:
    python = Path(os.environ.get("PYTHONS", "")) / version / "bin" / "python"
    if not python.exists():
        test.skip(f"PYTHONS is not set to a directory that has the prefix {version}")
    return python


class on_pythons:
    """Makes a test for Debian's Python and for each of VERSIONS, of a method that takes the interpreter's path."""

    def __init__(self, method: Callable[[Any, Word], None]) -> None:
        self._method = method

    def __set_name__(self, owner: type, name: str) -> None:
        delattr(owner, name)
        setattr(owner, f"{name}_on_debian", lambda test: self._method(test, SYSTEM_PYTHON))
        for version in VERSIONS:
            setattr(owner, f"{name}_on_{version.replace('.', '_')}",
                    lambda test, version=version: self._method(test, conda_python(test, version)))
