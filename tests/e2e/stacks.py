"""The MPI stacks that the tests run on, and how to compile and launch a program for each."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
PROGRAMS = TESTS / "programs"
BUILD = Path(os.environ.get("RANKTAPE_TEST_BUILD") or TESTS.parent / "build").resolve()
OMPI5 = os.environ.get("OMPI5", "")
FURTHER = os.environ.get("STACKS", "")  # the folder that scripts/stacks has filled

Word = str | int | Path

MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # conda's wrappers name compilers that are not installed with them.
    "OMPI_CC": "gcc",
    "OSHMEM_CC": "gcc",
    "OMPI_CXX": "g++",
    "MPICH_CC": "gcc",
    "MPICH_CXX": "g++",
    "OMPI_FC": "gfortran",
}
OWN_MEMORY = "--oversubscribe --mca pml ob1 --mca osc ^ucx"
UCX = "--oversubscribe --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca osc ucx"
# Without the patcher, because with it even a correct program crashes in Debian's OpenSHMEM.
SHMEM = "--oversubscribe --mca memory ^patcher"
ON_LIBFABRIC = "--oversubscribe --mca pml cm --mca mtl ofi --mca osc ^ucx --mca {}_provider_include tcp;ofi_rxm"
# Without it, MPICH keeps traffic within a host away from UCX and libfabric.
NOT_LOCAL = "-genv MPIR_CVAR_NOLOCAL 1"
WRAPPERS = {".c": "mpicc", ".cpp": "mpicxx", ".f90": "mpif90"}
COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}


def source_of(source: Word) -> Path:
    """The file of this name in tests/programs, whatever its family. An absolute path stands for itself."""
    if Path(str(source)).is_absolute():
        return Path(str(source))
    found = list(PROGRAMS.rglob(str(source)))
    if len(found) != 1:
        raise AssertionError(f"{PROGRAMS} has {len(found)} files called {source}")
    return found[0]


def build(compiler: str, source: Word, flags: tuple[Word, ...], name: str | None) -> Path:
    """Compiles once for each compiler, flags and contents of the source and of the headers that it may include."""
    path = source_of(source)
    command = [compiler, "-g", "-O0", "-pthread", str(path), *map(str, flags)]
    key = hashlib.sha256(repr(command).encode())
    for part in [path, *sorted(path.parent.glob("*.h")), *sorted(PROGRAMS.glob("*.h"))]:
        key.update(part.read_bytes())
    output = BUILD / "test-programs" / key.hexdigest()[:16] / (name or path.stem)
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
            done = subprocess.run([*command, "-o", output.name], cwd=scratch, text=True, capture_output=True,
                                  env={**os.environ, **MPI_ENVIRONMENT}, check=False)
            if done.returncode != 0:
                raise AssertionError(f"{' '.join(command)} failed:\n{done.stderr}")
            Path(scratch, output.name).replace(output)
    return output


def compile_plain(source: Word, *flags: Word, name: str | None = None) -> Path:
    """Like Stack.compile, for code that does not use MPI."""
    return build(COMPILERS[Path(str(source)).suffix], source, flags, name)


def line_of(source: Word, marker: str) -> int:
    """The number of the one line whose comment says `here: MARKER`."""
    pattern = re.compile(rf"\bhere: {re.escape(marker)}(?![\w-])")
    lines = source_of(source).read_text().splitlines()
    numbers = [number for number, line in enumerate(lines, 1) if pattern.search(line)]
    if len(numbers) != 1:
        raise AssertionError(f"{source} has {len(numbers)} lines marked 'here: {marker}'")
    return numbers[0]


@dataclass(frozen=True)
class Stack:
    name: str
    mpi: str  # ompi4, ompi5 or mpich
    options: str

    def tool(self, name: str) -> str:
        if self.mpi == "ompi5":
            return f"{OMPI5}/bin/{name}"
        if name == "oshcc":
            return name
        return f"{name}.openmpi" if self.mpi == "ompi4" else f"{name}.mpich"

    @property
    def why_missing(self) -> str | None:
        if self.mpi == "ompi5" and not OMPI5:
            return "OMPI5 is not set to the prefix of an Open MPI 5"
        return None

    def compile(self, source: Word, *flags: Word, name: str | None = None) -> Path:
        """Builds a C, C++ or Fortran source, given by absolute path or by its name in tests/programs.

        The result is shared between tests: copy it before changing it.
        """
        wrapper = "oshcc" if self.name in SHMEM_STACKS else WRAPPERS[Path(str(source)).suffix]
        return build(self.tool(wrapper), source, flags, name)

    def launch(self, ranks: int, *command: Word) -> list[Word]:
        """The launcher's command line. More options of the launcher may precede the program."""
        return [self.tool("mpirun"), *self.options.split(), "-n", ranks, *command]

    def export(self, name: str, value: Word) -> list[Word]:
        """The launcher's options that set a variable in the ranks."""
        return ["-genv", name, value] if self.mpi == "mpich" else ["-x", f"{name}={value}"]


class FurtherStack(Stack):
    """One of MPICH's family, in the folder of FURTHER that its name begins with."""

    @property
    def prefix(self) -> str:
        return f"{FURTHER}/{self.name.partition('-')[0]}"

    def tool(self, name: str) -> str:
        return f"{self.prefix}/bin/{'mpiexec' if name == 'mpirun' else name}"

    @property
    def why_missing(self) -> str | None:
        if FURTHER and Path(self.prefix, "bin").is_dir():
            return None
        return f"STACKS is not set to a folder in which scripts/stacks has installed {Path(self.prefix).name}"

    def compile(self, source: Word, *flags: Word, name: str | None = None) -> Path:
        suffix, libraries = Path(str(source)).suffix, (f"-L{self.prefix}/lib", f"-Wl,-rpath,{self.prefix}/lib")
        # Intel's package has no headers, and its ABI is that of MPICH. The wrappers name the place where they were
        # installed, which must not get into a saved recording.
        if suffix == ".c" and not self.name.endswith("-abi"):
            headers = "/usr/include/x86_64-linux-gnu/mpich" if self.name == "impi" else f"{self.prefix}/include"
            return compile_plain(source, *flags, f"-I{headers}", *libraries, "-lmpi", name=name)
        return build(self.tool(WRAPPERS[suffix] + ("_abi" if self.name.endswith("-abi") else "")), source, (*flags, *libraries), name)

    def launch(self, ranks: int, *command: Word) -> list[Word]:
        settings = ["env", f"I_MPI_ROOT={self.prefix}", f"FI_PROVIDER_PATH={self.prefix}/lib"] if self.name == "impi" else []
        return [*settings, *super().launch(ranks, *command)]


STACKS = {
    stack.name: stack
    for stack in (
        Stack("ompi4", "ompi4", OWN_MEMORY),
        Stack("ompi5-ucx", "ompi5", UCX),
        Stack("mpich", "mpich", NOT_LOCAL),
        Stack("ompi4-ucx", "ompi4", UCX),
        Stack("ompi5", "ompi5", OWN_MEMORY),
        Stack("shmem4", "ompi4", SHMEM),
        Stack("shmem5", "ompi5", SHMEM),
        Stack("ompi4-ofi", "ompi4", ON_LIBFABRIC.format("mtl_ofi")),
        Stack("ompi5-ofi", "ompi5", ON_LIBFABRIC.format("opal_common_ofi")),
        FurtherStack("mpich5", "mpich", NOT_LOCAL),
        FurtherStack("mpich5-ofi", "mpich", f"{NOT_LOCAL} -genv MPIR_CVAR_CH4_NETMOD ofi -genv FI_PROVIDER tcp"),
        FurtherStack("mpich5-abi", "mpich", ""),
        FurtherStack("mvapich", "mpich", ""),
        FurtherStack("impi", "mpich", "-genv I_MPI_FABRICS ofi -genv FI_PROVIDER tcp"),
        FurtherStack("torch", "", ""),
    )
}
SHMEM_STACKS = ("shmem4", "shmem5")
MPI_STACKS = ("ompi4", "ompi5-ucx", "mpich", "ompi4-ucx", "ompi5")
# A test runs on these only if it names them, or if RANKTAPE_TEST_STACK does.
FURTHER_MPI_STACKS = ("mpich5", "mpich5-ofi", "mpich5-abi", "ompi4-ofi", "ompi5-ofi", "mvapich", "impi")
FULL_ONLY_STACKS = ("mvapich", "impi", "torch")
UCX_STACKS = ("ompi4-ucx", "ompi5-ucx", "mpich")
OPEN_MPI_STACKS = ("ompi4", "ompi5-ucx", "ompi4-ucx", "ompi5")
