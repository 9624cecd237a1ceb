"""The MPI stacks on this machine: how to build the interpreter for each, and how to start it."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
INTERPRETER = "interpreter"
ENVIRONMENT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_CC": "gcc", "MPICH_CC": "gcc"}
ROTATION = ("ompi4", "mpich", "ompi4-ucx", "ompi5", "mpich", "ompi5-ucx")
# The stacks that start fastest come most often.
FAST_ROTATION = tuple("mpich ompi4 mpich ompi5 ompi4 mpich ompi4-ucx mpich ompi4 ompi5-ucx".split())
FURTHER = ("mpich5", "mpich5-ofi", "mpich5-abi")  # only with --stack

# Unbound, because jobs that run side by side would all be bound to the first cores.
OPEN_MPI = ("--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1")
OWN_TRANSPORT = ("--mca", "pml", "ob1", "--mca", "btl", "self,vader")
UCX = ("--mca", "pml", "ucx", "--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any")
LIBFABRIC = ("-genv", "MPIR_CVAR_NOLOCAL", "1", "-genv", "MPIR_CVAR_CH4_NETMOD", "ofi", "-genv", "FI_PROVIDER", "tcp")


@dataclass(frozen=True)
class Stack:
    name: str
    library: str
    compiler: str
    launcher: tuple[str, ...]
    flags: tuple[str, ...] = ()

    def executable(self, build: Path) -> Path:
        return build / self.library / INTERPRETER

    def run_compiler(self, directory: Path, *arguments: str | Path) -> None:
        command = [self.compiler, "-g", "-O0", "-Wall", "-Wextra", *arguments, *self.flags]
        subprocess.run(command, cwd=directory, env={**os.environ, **ENVIRONMENT}, check=True, timeout=120)

    def compile(self, build: Path) -> None:
        executable = self.executable(build)
        if executable.exists():
            return
        executable.parent.mkdir(parents=True)
        self.run_compiler(executable.parent, "-o", executable, HERE / "interpreter.c", HERE / "calls.c")

    def command(self, build: Path, ranks: int, scripts: Path) -> list[str]:
        return [*self.launcher, "-n", str(ranks), str(self.executable(build)), str(scripts)]


def open_mpi(library: str, compiler: str, launcher: str) -> list[Stack]:
    return [
        Stack(library, library, compiler, (launcher, *OPEN_MPI, *OWN_TRANSPORT)),
        Stack(f"{library}-ucx", library, compiler, (launcher, *OPEN_MPI, *UCX)),
    ]


def installed_stacks() -> dict[str, Stack]:
    stacks = [
        *open_mpi("ompi4", "mpicc.openmpi", "mpirun.openmpi"),
        Stack("mpich", "mpich", "mpicc.mpich", ("mpirun.mpich",)),
    ]
    stacks = [stack for stack in stacks if shutil.which(stack.compiler) and shutil.which(stack.launcher[0])]
    if prefix := os.environ.get("OMPI5"):
        stacks += open_mpi("ompi5", f"{prefix}/bin/mpicc", f"{prefix}/bin/mpirun")
    if (prefix := Path(os.environ.get("STACKS", "/nowhere"), "mpich5")).is_dir():
        launcher, libraries = f"{prefix}/bin/mpiexec", (f"-Wl,-rpath,{prefix}/lib",)
        stacks += [
            Stack("mpich5", "mpich5", f"{prefix}/bin/mpicc", (launcher,), libraries),
            Stack("mpich5-ofi", "mpich5", f"{prefix}/bin/mpicc", (launcher, *LIBFABRIC), libraries),
            Stack("mpich5-abi", "mpich5-abi", f"{prefix}/bin/mpicc_abi", (launcher,), libraries),
        ]
    return {stack.name: stack for stack in stacks}


def stack_for(seed: int, stacks: dict[str, Stack], rotation: tuple[str, ...] = ROTATION) -> Stack:
    """A seed keeps its stack when another stack is missing."""
    name = rotation[seed % len(rotation)]
    return stacks.get(name) or stacks.get(name.replace("ompi5", "ompi4")) or next(iter(stacks.values()))
